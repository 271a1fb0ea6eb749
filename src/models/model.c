#include "models/model.h"

#include "models/combine.h"
#include "models/kinds.h"

#include <math.h>

static const TwModelKind *const KINDS[] = {&tw_bagged_trees,     &tw_random_forest,  &tw_regularised_forest,
                                           &tw_threshold,        &tw_boosted_trees,  &tw_support_vectors,
                                           &tw_learning_machine, &tw_bagged_splines, &tw_network_answers};

const TwModelKind *tw_model_kind(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (g_str_equal(KINDS[i]->name, name))
            return KINDS[i];
    return NULL;
}

size_t tw_model_record_size(const TwModelKind *kind)
{
    size_t size = 0;
    for (const TwBand *field = kind->fields; field->name; field++)
        size += tw_type_size(field->column.type);
    return size;
}

TwModel *tw_model_new(const TwModelKind *kind, size_t feature_count, int class_count, GPtrArray *members)
{
    if (feature_count < 1 || feature_count > TW_MOST_FEATURES || class_count < 0 || class_count > TW_MOST_CLASSES ||
        members->len < 1 || members->len > TW_MOST_MEMBERS)
        return NULL;
    g_autoptr(TwModel) model = g_new0(TwModel, 1);
    *model = (TwModel){kind,
                       feature_count,
                       class_count,
                       g_ptr_array_ref(members),
                       0,
                       g_new0(bool, feature_count),
                       g_new0(double, feature_count),
                       NULL};
    if (!kind->prepare(model))
        return NULL;
    double total = 0;
    for (size_t f = 0; f < feature_count; f++)
        total += model->importance[f];
    for (size_t f = 0; f < feature_count; f++)
        model->importance[f] = total > 0 && isfinite(total) ? model->importance[f] / total : 0;
    return g_steal_pointer(&model);
}

void tw_model_free(TwModel *model)
{
    if (model->state)
        model->kind->free_state(model->state);
    g_ptr_array_unref(model->members);
    g_free(model->used);
    g_free(model->importance);
    g_free(model);
}

static void fill_batch(const TwModel *model, const TwQuery *query, size_t first, TwBatch *batch)
{
    const uint32_t *rows = query->rows + first;
    bool consecutive = true;
    for (size_t i = 1; i < batch->count; i++)
        consecutive &= rows[i] == rows[i - 1] + 1;
    for (size_t f = 0; f < model->feature_count; f++) {
        if (!model->used[f])
            continue;
        uint32_t stored[TW_BATCH];
        TwColumn column = tw_column_from(query->features[f], rows[0]);
        if (!consecutive) {
            column.data = stored;
            tw_column_gather(column, query->features[f], rows, batch->count);
        }
        tw_column_to_float(column, batch->count, batch->values + f * TW_BATCH_STRIDE);
    }
}

static void leave_out(const TwModel *model, const uint8_t *in_bag, size_t stride, size_t count, float *restrict answers)
{
    for (size_t member = 0; member < model->answers; member++, in_bag += stride, answers += TW_BATCH_STRIDE)
        for (size_t i = 0; i < count; i++)
            answers[i] = in_bag[i] ? INFINITY : answers[i];
}

void tw_model_predict(const TwModel *model, const TwQuery *query, float *values, float *spread)
{
    tw_autofree_aligned float *features = tw_alloc_aligned(model->feature_count * TW_BATCH_STRIDE, sizeof(float));
    tw_autofree_aligned float *answers = tw_alloc_aligned(model->answers * TW_BATCH_STRIDE, sizeof(float));
    for (size_t first = 0; first < query->count; first += TW_BATCH) {
        TwBatch batch = {features, MIN(TW_BATCH, query->count - first)};
        float batch_values[TW_BATCH], batch_spread[TW_BATCH];
        fill_batch(model, query, first, &batch);
        model->kind->answer(model, &batch, answers);
        if (query->in_bag)
            leave_out(model, query->in_bag + first, query->count, batch.count, answers);
        TW_CALL(tw_combine)(model, answers, batch.count, batch_values, batch_spread);
        memcpy(values + first, batch_values, batch.count * sizeof *values);
        if (spread)
            memcpy(spread + first, batch_spread, batch.count * sizeof *spread);
    }
}

uint8_t *tw_model_bags(const TwModel *model, const TwModelSettings *settings, const TwTrainingSet *set,
                       const uint32_t *places, size_t count)
{
    uint8_t *in_bag = g_new(uint8_t, model->answers * count + 1);
    for (size_t member = 0; member < model->answers; member++) {
        g_autofree uint8_t *counts = tw_draw_bag(settings, set, (int)member);
        for (size_t i = 0; i < count; i++)
            in_bag[member * count + i] = counts[places[i]];
    }
    return in_bag;
}

static double batch_loss(const TwModel *model, const TwBatch *batch, float *answers, const float *labels)
{
    float values[TW_BATCH], spread[TW_BATCH];
    double loss = 0;
    model->kind->answer(model, batch, answers);
    if (model->answers > 1)
        TW_CALL(tw_combine)(model, answers, batch->count, values, spread);
    const float *mapped = model->answers > 1 ? values : answers;
    for (size_t i = 0; i < batch->count; i++)
        loss += model->class_count > 0 ? (float)(mapped[i] != labels[i])
                                       : (mapped[i] - labels[i]) * (mapped[i] - labels[i]);
    return loss / (double)batch->count;
}

void tw_model_shuffle_features(const TwModel *model, const TwQuery *query, const float *labels, TwRandom *random,
                               double *increase)
{
    size_t width = model->feature_count, count = query->count;
    tw_autofree_aligned float *features = tw_alloc_aligned(width * TW_BATCH_STRIDE, sizeof(float));
    tw_autofree_aligned float *answers = tw_alloc_aligned(model->answers * TW_BATCH_STRIDE, sizeof(float));
    TwBatch batch = {features, count};
    float own_labels[TW_BATCH], kept[TW_BATCH];
    uint32_t order[TW_BATCH] = {0};
    fill_batch(model, query, 0, &batch);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = tw_random_below(random, i + 1);
        own_labels[i] = labels[query->rows[i]];
        order[i] = order[other];
        order[other] = i;
    }
    double plain = batch_loss(model, &batch, answers, own_labels);
    for (size_t f = 0; f < width; f++) {
        if (!model->used[f])
            continue;
        float *column = features + f * TW_BATCH_STRIDE;
        memcpy(kept, column, count * sizeof *kept);
        for (size_t i = 0; i < count; i++)
            column[i] = kept[order[i]];
        increase[f] += batch_loss(model, &batch, answers, own_labels) - plain;
        memcpy(column, kept, count * sizeof *kept);
    }
}
