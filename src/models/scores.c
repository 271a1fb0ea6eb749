#include "models/scores.h"

#include "base/elementary.h"

float *tw_scores_new(const TwModel *model)
{
    return g_new0(float, (size_t)MAX(model->class_count, 1) * TW_BATCH_STRIDE);
}

void tw_scores_conclude(const TwModel *model, const float *scores, size_t count, TwScoreKind kind, float *answers)
{
    float best[TW_BATCH], total[TW_BATCH] = {0};
    for (size_t i = 0; i < count; i++) {
        best[i] = scores[i];
        answers[i] = model->class_count > 0 ? 0 : scores[i];
    }
    for (int k = 1; k < model->class_count; k++) {
        const float *own = scores + (size_t)k * TW_BATCH_STRIDE;
        for (size_t i = 0; i < count; i++) {
            answers[i] = own[i] > best[i] ? (float)k : answers[i];
            best[i] = own[i] > best[i] ? own[i] : best[i];
        }
    }
    if (model->kind->combination != TW_FINAL)
        return;
    for (int k = 0; kind == TW_LOG_ODDS && k < model->class_count; k++)
        for (size_t i = 0; i < count; i++)
            total[i] += (float)tw_exp(scores[(size_t)k * TW_BATCH_STRIDE + i] - best[i]);
    for (size_t i = 0; i < count; i++)
        answers[TW_BATCH_STRIDE + i] = model->class_count == 0 ? 0
                                       : kind == TW_LOG_ODDS   ? 1 / total[i]
                                                               : CLAMP(best[i], 0, 1);
}
