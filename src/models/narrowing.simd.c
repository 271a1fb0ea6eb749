#include "models/narrowing.h"

#include "base/simd.h"

#include <math.h>

/* A split's gain is proportional to S^2 / (left rows x right rows), where S sums the residuals on the left. Between
 * bins S is known, which gives a gain that the best split must reach. Inside a bin S can move no further than the bin's
 * positive or negative residuals take it, which gives a gain that no split there can pass. */

/* The sum of the labels; and the rows in the low half, under the sum of their residuals' sizes in `unit`s. */
typedef uint64_t Bin __attribute__((vector_size(16)));

typedef struct {
    float upper[TW_BINS]; /* a gain that no split inside a bin, or at its upper edge, can pass */
    uint32_t rows_before[TW_BINS + 1];
    uint64_t sum_before[TW_BINS + 1];
} Bounds;

/* Similar features hit the same bin, and addresses 4096 bytes apart would stall the processor. */
enum { BATCH = TW_HISTOGRAM_BATCH, PADDED_BINS = TW_BINS + 20 };

/* Returns the unit: one in which the sizes, each rounded up, add up to less than 2^31. */
static double weigh_rows(const TwBag *bag, const TwNodeRows *node, Bin *restrict weights)
{
    int64_t mean = (int64_t)(node->sum / (double)node->count);
    int shift = (int)g_bit_storage((gulong)(sqrt(node->deviance * (double)node->count) / 0x1p29) + 1);
    for (size_t i = 0; i < node->count; i++) {
        int64_t label = bag->labels[node->rows[i]];
        weights[i] = (Bin){(uint64_t)label, ((uint64_t)((llabs(label - mean) + 1) >> shift) + 1) << 32 | 1};
    }
    return ldexp(1, shift);
}

static void fill_histograms(const TwBag *bag, const TwNodeRows *node, const Bin *weights, const int features[BATCH],
                            Bin histograms[restrict BATCH][PADDED_BINS])
{
    size_t own[BATCH];
    for (int k = 0; k < BATCH; k++)
        own[k] = (size_t)features[k];
    memset(histograms, 0, sizeof(Bin) * BATCH * PADDED_BINS);
    const uint8_t *all_bins = bag->bins;
    const uint32_t *rows = node->rows;
    for (size_t i = 0, count = node->count, width = bag->features; i < count; i++) {
        const uint8_t *bins = all_bins + rows[i] * width;
        Bin weight = weights[i];
        TW_UNROLL for (int k = 0; k < BATCH; k++) histograms[k][bins[own[k]]] += weight;
    }
}

/* Returns the best gain that is certain. */
static float bound_gains(const Bin *histogram, const TwNodeRows *node, double unit, float min_leaf,
                         Bounds *restrict bounds)
{
    uint32_t sizes[TW_BINS];
    float sums[TW_BINS + 1];
    const uint32_t *counts = bounds->rows_before;
    Bin running = {0};
    bounds->rows_before[0] = bounds->sum_before[0] = 0;
    for (int bin = 0; bin < TW_BINS; bin++) {
        running += histogram[bin];
        bounds->sum_before[bin + 1] = running[0];
        bounds->rows_before[bin + 1] = (uint32_t)running[1];
        sizes[bin] = (uint32_t)(histogram[bin][1] >> 32);
    }
    double mean = node->sum / (double)node->count, per_unit = 1 / unit;
    for (int bin = 0; bin <= TW_BINS; bin++)
        sums[bin] = (float)(((double)(int64_t)bounds->sum_before[bin] - mean * (int32_t)counts[bin]) * per_unit);
    float rows = (float)node->count, slack = 1024, *upper = bounds->upper; /* for rounding to floats */
    TwF32 certain = {0};
    for (int bin = 0; bin < TW_BINS; bin += TW_LANES32) {
        TwF32 before = tw_to_float(TW_LOAD(TwI32, counts + bin)), after = tw_to_float(TW_LOAD(TwI32, counts + bin + 1));
        TwF32 start = TW_LOAD(TwF32, sums + bin), end = TW_LOAD(TwF32, sums + bin + 1);
        TwF32 reach = (tw_abs(start + end) + tw_to_float(TW_LOAD(TwI32, sizes + bin))) * 0.5F + slack;
        TwF32 fewest = tw_max_f32(before + 1, tw_f32(min_leaf)), most = tw_min_f32(after, tw_f32(rows - min_leaf));
        TwF32 bound = reach * reach / tw_min_f32(fewest * (rows - fewest), most * (rows - most));
        TW_STORE(upper + bin, TW_SELECT(fewest <= most, bound * 1.0001F, tw_f32(-1)));
        TwF32 sure = tw_max_f32(tw_abs(end) - slack, tw_f32(0));
        TwI32 allowed = (after >= min_leaf) & (after <= rows - min_leaf);
        certain = tw_max_f32(certain, TW_SELECT(allowed, sure * sure / (after * (rows - after)), tw_f32(0)));
    }
    float best = 0;
    for (int lane = 0; lane < TW_LANES32; lane++)
        best = MAX(best, certain[lane]);
    return best;
}

size_t TW_KERNEL(tw_narrow_splits)(const TwBag *bag, const TwNodeRows *node, const int *candidates,
                                   size_t candidate_count, void *scratch, TwContender *contenders)
{
    Bin(*histograms)[PADDED_BINS] = scratch;
    Bin *weights = (Bin *)(histograms + BATCH);
    Bounds *bounds = (Bounds *)(weights + node->count);
    double unit = weigh_rows(bag, node, weights);
    float certain = 0;
    for (size_t first = 0; first < candidate_count; first += BATCH) {
        int features[BATCH];
        for (size_t k = 0; k < BATCH; k++)
            features[k] = candidates[MIN(first + k, candidate_count - 1)];
        fill_histograms(bag, node, weights, features, histograms);
        for (size_t k = 0; k < MIN(BATCH, candidate_count - first); k++) {
            float gain = bound_gains(histograms[k], node, unit, (float)bag->min_leaf, &bounds[first + k]);
            certain = MAX(certain, gain);
        }
    }
    size_t count = 0;
    for (size_t k = 0; k < candidate_count; k++) {
        int first = TW_BINS, last = -1;
        for (int bin = 0; bin < TW_BINS; bin++) {
            first = MIN(first, bounds[k].upper[bin] >= certain ? bin : TW_BINS);
            last = MAX(last, bounds[k].upper[bin] >= certain ? bin : -1);
        }
        if (first <= last)
            contenders[count++] = (TwContender){candidates[k], (uint8_t)first, (uint8_t)last,
                                                bounds[k].rows_before[first], bounds[k].sum_before[first]};
    }
    return count;
}
