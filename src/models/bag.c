#include "models/bag.h"

#include <math.h>

enum { ROWS_AT_ONCE = 256 };

/* bin = (value - start) x per_unit */
typedef struct {
    float start, per_unit;
} Binning;

static uint32_t *draw_rows(const TwModelSettings *settings, const TwTrainingSet *set, int member, size_t *size)
{
    g_autofree uint8_t *counts = tw_draw_bag(settings, set->row_count, member);
    *size = tw_bag_size(settings, set->row_count);
    uint32_t *rows = g_new(uint32_t, *size + 1), *next = rows;
    for (size_t i = 0; i < set->row_count; i++) {
        *next = set->rows[i];
        for (int again = 1; again < counts[i]; again++)
            next[again] = set->rows[i];
        next += counts[i];
    }
    return rows;
}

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
        labels[i] = (uint32_t)((set->labels[rows[i]] - scale.least) / scale.unit + 0.5);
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
static Binning choose_binning(TwColumn feature, const uint32_t *rows, size_t row_count)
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
    float per_unit = (TW_BINS - 16) / (highest[1] - lowest[1]);
    return isnormal(per_unit) ? (Binning){lowest[1], per_unit} : (Binning){lowest[1], 1};
}

static void copy_feature(TwBag *bag, size_t feature, size_t first, const float *values, size_t count, Binning binning)
{
    uint32_t keys[ROWS_AT_ONCE];
    int32_t bins[ROWS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        float bin = (values[i] - binning.start) * binning.per_unit + 8;
        bin = bin > 0 ? bin : 0;
        keys[i] = tw_order_key(values[i]);
        bins[i] = (int32_t)(bin < TW_BINS - 1 ? bin : TW_BINS - 1);
    }
    uint32_t *restrict to_keys = bag->keys + first * bag->features + feature;
    uint8_t *restrict to_bins = bag->bins + first * bag->features + feature;
    for (size_t i = 0, width = bag->features; i < count; i++) {
        to_keys[i * width] = keys[i];
        to_bins[i * width] = (uint8_t)bins[i];
    }
}

TwBag tw_bag_make(const TwModelSettings *settings, const TwTrainingSet *set, int member, TwLabelScale *scale)
{
    TwBag bag = {.features = set->feature_count,
                 .class_count = set->class_count,
                 .class_weights = set->class_weights,
                 .impurity = settings->impurity,
                 .min_leaf = settings->min_leaf};
    g_autofree uint32_t *rows = draw_rows(settings, set, member, &bag.rows);
    bag.keys = tw_alloc_aligned(bag.rows * bag.features, sizeof *bag.keys);
    bag.bins = tw_alloc_aligned(bag.rows * bag.features, sizeof *bag.bins);
    bag.labels = g_new(uint32_t, bag.rows);
    *scale = scale_labels(set, rows, bag.rows, bag.labels);

    g_autofree Binning *binnings = g_new(Binning, bag.features);
    for (size_t feature = 0; feature < bag.features; feature++)
        binnings[feature] = choose_binning(set->features[feature], rows, bag.rows);
    for (size_t first = 0; first < bag.rows; first += ROWS_AT_ONCE) {
        size_t count = MIN(ROWS_AT_ONCE, bag.rows - first);
        for (size_t feature = 0; feature < bag.features; feature++) {
            float values[ROWS_AT_ONCE];
            read_values(set->features[feature], rows + first, count, values);
            copy_feature(&bag, feature, first, values, count, binnings[feature]);
        }
    }
    return bag;
}

void tw_bag_clear(TwBag *bag)
{
    tw_free_aligned(bag->keys);
    tw_free_aligned(bag->bins);
    g_free(bag->labels);
}
