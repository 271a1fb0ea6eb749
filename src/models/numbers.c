#include "models/numbers.h"

#include "models/scores.h"

#include <math.h>

const TwBand tw_number_fields[] = {{"value", {.type = TW_FLOAT32}}, {0}};

static void standardise_column(float *values, size_t count, size_t stride, GByteArray *records)
{
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i * stride];
    float centre = (float)(sum / (double)count);
    for (size_t i = 0; i < count; i++)
        squares += ((double)values[i * stride] - centre) * ((double)values[i * stride] - centre);
    float factor = (float)sqrt((double)count / squares);
    factor = isnormal(factor) ? factor : 1;
    for (size_t i = 0; i < count; i++)
        values[i * stride] = (values[i * stride] - centre) * factor;
    tw_put_number(records, centre);
    tw_put_number(records, factor);
}

void tw_standardise(TwDenseSet *dense, const TwTrainingSet *set, GByteArray *records)
{
    for (size_t f = 0; f < set->feature_count; f++)
        standardise_column(dense->values + f, dense->rows, set->feature_count, records);
    standardise_column(set->class_count > 0 ? &(float){0} : dense->labels, set->class_count > 0 ? 1 : dense->rows, 1,
                       records);
}

TwNumbers tw_member_numbers(const TwModel *model, size_t member)
{
    gsize size = 0;
    const float *all = g_bytes_get_data(model->members->pdata[member], &size);
    TwNumbers numbers = {all, size / sizeof *all, true, NULL};
    numbers.scaling = tw_take_numbers(&numbers, 2 * model->feature_count + 2);
    return numbers;
}

const float *tw_take_numbers(TwNumbers *numbers, size_t count)
{
    const float *taken = numbers->at;
    numbers->sound &= count <= numbers->left;
    for (size_t i = 0; numbers->sound && i < count; i++)
        numbers->sound = isfinite(taken[i]);
    if (!numbers->sound)
        return NULL;
    numbers->at += count;
    numbers->left -= count;
    return taken;
}

size_t tw_take_count(TwNumbers *numbers, size_t limit)
{
    const float *count = tw_take_numbers(numbers, 1);
    numbers->sound = count && *count >= 0 && *count < (double)limit;
    return numbers->sound ? (size_t)*count : 0;
}

float *tw_scaled_batch(const TwModel *model, const float *scaling, const TwBatch *batch)
{
    size_t count = batch->count, padded = (count + TW_STRIP - 1) / TW_STRIP * TW_STRIP;
    float *scaled = tw_alloc_aligned(model->feature_count * TW_BATCH_STRIDE, sizeof *scaled);
    for (size_t f = 0; f < model->feature_count; f++) {
        const float *values = batch->values + f * TW_BATCH_STRIDE, centre = scaling[2 * f], factor = scaling[2 * f + 1];
        float *own = scaled + f * TW_BATCH_STRIDE;
        if (!model->used[f])
            continue;
        for (size_t i = 0; i < count; i++)
            own[i] = (values[i] - centre) * factor;
        memset(own + count, 0, (padded - count) * sizeof *own);
    }
    return scaled;
}

void tw_conclude_scaled(const TwModel *model, const float *scaling, float *scores, size_t count, float *answers)
{
    const float *of_labels = scaling + 2 * model->feature_count;
    for (size_t i = 0; model->class_count == 0 && i < count; i++)
        scores[i] = scores[i] / of_labels[1] + of_labels[0];
    tw_scores_conclude(model, scores, count, TW_SHARES, answers);
}
