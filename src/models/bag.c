#include "models/bag.h"

#include <math.h>

enum { ROWS_AT_ONCE = 128 };

/* The unit is a power of two, so labels that are whole numbers stay exact. */
static TwLabelScale scale_labels(const TwTrainingSet *set, const uint32_t *rows, size_t count, uint32_t *labels)
{
    TwLabelScale scale = {0, 1};
    if (set->class_count == 0) {
        float least = INFINITY, greatest = -INFINITY;
        for (size_t i = 0; i < count; i++) {
            least = MIN(least, set->labels[rows[i]]);
            greatest = MAX(greatest, set->labels[rows[i]]);
        }
        int exponent = 0;
        frexp(((double)greatest - least) * 1.001, &exponent);
        scale = (TwLabelScale){least, ldexp(1, exponent - TW_LABEL_BITS)};
    }
    for (size_t i = 0; i < count; i++)
        labels[i] |= (uint32_t)((set->labels[rows[i]] - scale.least) / scale.unit + 0.5) << TW_COPY_BITS;
    return scale;
}

static void read_values(TwColumn feature, const uint32_t *rows, size_t count, float *values)
{
    uint32_t stored[ROWS_AT_ONCE];
    TwColumn gathered = feature;
    gathered.data = stored;
    tw_column_gather(gathered, feature, rows, count);
    tw_column_to_float(gathered, count, values);
}

/* Bins span the bulk of a feature, judged from a few rows. Poor bins would cost time, never the best split. */
static void choose_binning(TwColumn feature, const uint32_t *rows, size_t row_count, float *start, float *per_unit)
{
    uint32_t chosen[ROWS_AT_ONCE] = {0};
    float values[ROWS_AT_ONCE], lowest[2] = {INFINITY, INFINITY}, highest[2] = {-INFINITY, -INFINITY};
    for (size_t i = 0; i < ROWS_AT_ONCE; i++)
        chosen[i] = rows[i * row_count / ROWS_AT_ONCE];
    read_values(feature, chosen, ROWS_AT_ONCE, values);
    for (size_t i = 0; i < ROWS_AT_ONCE; i++) {
        lowest[1] = MIN(lowest[1], MAX(lowest[0], values[i]));
        lowest[0] = MIN(lowest[0], values[i]);
        highest[1] = MAX(highest[1], MIN(highest[0], values[i]));
        highest[0] = MAX(highest[0], values[i]);
    }
    *start = lowest[1];
    *per_unit = (TW_BINS - 2 * TW_OUTER_BINS) / (highest[1] - lowest[1]);
    *per_unit = isnormal(*per_unit) ? *per_unit : 1;
}

static void copy_features(TwBag *bag, const TwTrainingSet *set, uint32_t *rows)
{
    size_t width = bag->features, row_bytes = set->stride * tw_type_size(set->by_row[0].type);
    g_autofree float *starts = g_new(float, width);
    g_autofree float *per_unit = g_new(float, width);
    for (size_t i = 0; i < bag->rows; i++)
        rows[i] *= (uint32_t)set->stride;
    for (size_t feature = 0; feature < width; feature++)
        choose_binning(set->by_row[feature], rows, bag->rows, &starts[feature], &per_unit[feature]);
    for (size_t first = 0; first < bag->rows; first += ROWS_AT_ONCE) {
        size_t count = MIN(ROWS_AT_ONCE, bag->rows - first);
        for (size_t i = first; i < first + count; i++)
            for (size_t byte = 0; byte < row_bytes + 63; byte += 64)
                __builtin_prefetch((const char *)tw_column_from(set->by_row[0], rows[i]).data + byte);
        for (size_t feature = 0; feature < width; feature++) {
            float values[ROWS_AT_ONCE];
            read_values(set->by_row[feature], rows + first, count, values);
            tw_column_spread((TwColumn){TW_FLOAT32, 1, 0, bag->keys + first * width + feature}, width,
                             (TwColumn){TW_FLOAT32, 1, 0, values}, count);
        }
        TW_CALL(tw_encode_rows)(bag, first, count, starts, per_unit);
    }
}

/* Keeps each row once, and starts its label with how often it counts. */
static size_t fold_copies(uint32_t *rows, size_t count, uint32_t *labels)
{
    size_t last = 0;
    labels[0] = 0;
    for (size_t i = 1; i < count; i++) {
        bool again = (rows[i] == rows[last]) & (tw_copies(labels[last]) < 1 << TW_COPY_BITS);
        uint32_t label = again ? labels[last] + 1 : 0;
        last += !again;
        rows[last] = rows[i];
        labels[last] = label;
    }
    return last + 1;
}

TwBag tw_bag_make(const TwModelSettings *settings, const TwTrainingSet *set, int member, TwLabelScale *scale)
{
    TwBag bag = {.features = set->feature_count,
                 .class_count = set->class_count,
                 .class_weights = tw_row_weights(settings, set),
                 .impurity = settings->impurity,
                 .min_leaf = settings->min_leaf};
    g_autofree uint32_t *rows = tw_draw_rows(settings, set, member, &bag.rows);
    bag.labels = g_new(uint32_t, bag.rows);
    bag.rows = fold_copies(rows, bag.rows, bag.labels);
    bag.keys = tw_alloc_aligned(bag.rows * bag.features, sizeof *bag.keys);
    bag.bins = tw_alloc_aligned(bag.rows * bag.features, sizeof *bag.bins);

    *scale = scale_labels(set, rows, bag.rows, bag.labels);

    copy_features(&bag, set, rows);
    return bag;
}

void tw_bag_clear(TwBag *bag)
{
    tw_free_aligned(bag->keys);
    tw_free_aligned(bag->bins);
    g_free(bag->labels);
}
