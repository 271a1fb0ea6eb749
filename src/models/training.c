#include "models/training.h"

#include "base/random.h"

#include <math.h>

size_t tw_bag_size(const TwModelSettings *settings, size_t row_count)
{
    size_t size = (size_t)CLAMP(floor(settings->sample_fraction * (double)row_count + 1e-6), 1, (double)row_count);
    return settings->max_rows > 0 ? MIN(size, (size_t)settings->max_rows) : size;
}

/* A row's chance is in proportion to the weight of its class. */
static void draw_by_weight(const TwTrainingSet *set, size_t size, TwRandom *random, uint8_t *counts)
{
    g_autofree double *ends = g_new(double, set->row_count);
    for (size_t i = 0; i < set->row_count; i++)
        ends[i] = (i ? ends[i - 1] : 0) + set->class_weights[(int)set->labels[set->rows[i]]];
    for (size_t drawn = 0; drawn < size; drawn++) {
        double place = tw_random_uniform(random) * ends[set->row_count - 1];
        size_t row = 0;
        for (size_t left = set->row_count; left > 1; left -= left / 2)
            row += ends[row + left / 2 - 1] <= place ? left / 2 : 0;
        counts[row] += counts[row] < UINT8_MAX;
    }
}

uint8_t *tw_draw_bag(const TwModelSettings *settings, const TwTrainingSet *set, int member)
{
    size_t row_count = set->row_count, size = tw_bag_size(settings, row_count);
    uint8_t *counts = g_new0(uint8_t, row_count);
    TwRandom random = tw_random(settings->seed, TW_DRAW_BAG, (uint64_t)member);
    if (set->class_weights && !tw_row_weights(settings, set)) {
        draw_by_weight(set, size, &random, counts);
        return counts;
    }
    /* Without replacement this is Floyd's algorithm. */
    for (size_t last = row_count - size; last < row_count; last++) {
        uint32_t row = tw_random_below(&random, (uint32_t)(settings->replace ? row_count : last + 1));
        counts[settings->replace || !counts[row] ? row : last]++;
    }
    return counts;
}

uint32_t *tw_draw_rows(const TwModelSettings *settings, const TwTrainingSet *set, int member, size_t *size)
{
    g_autofree uint8_t *counts = tw_draw_bag(settings, set, member);
    uint32_t *rows = g_new(uint32_t, tw_bag_size(settings, set->row_count) + 1), *next = rows;
    for (size_t i = 0; i < set->row_count; i++) {
        *next = set->rows[i];
        for (int again = 1; again < counts[i]; again++)
            next[again] = set->rows[i];
        next += counts[i];
    }
    *size = (size_t)(next - rows);
    return rows;
}

TwDenseSet tw_dense_set(const TwModelSettings *settings, const TwTrainingSet *set, int member)
{
    size_t count = 0;
    g_autofree uint32_t *rows = tw_draw_rows(settings, set, member, &count);
    g_autofree uint32_t *stored = g_new(uint32_t, count);
    TwDenseSet dense = {count, g_new(float, count * set->feature_count), g_new(float, count), g_new(float, count)};
    for (size_t f = 0; f < set->feature_count; f++) {
        TwColumn own = set->features[f];
        own.data = stored;
        tw_column_gather(own, set->features[f], rows, count);
        tw_column_to_float(own, count, dense.labels);
        for (size_t i = 0; i < count; i++)
            dense.values[i * set->feature_count + f] = dense.labels[i];
    }
    for (size_t i = 0; i < count; i++) {
        dense.labels[i] = set->labels[rows[i]];
        dense.weights[i] = tw_row_weights(settings, set) ? (float)set->class_weights[(int)dense.labels[i]] : 1;
    }
    return dense;
}

void tw_dense_set_clear(TwDenseSet *dense)
{
    g_free(dense->values);
    g_free(dense->labels);
    g_free(dense->weights);
}
