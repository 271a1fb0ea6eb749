#include "models/narrowing.h"

#include "base/simd.h"

#include <math.h>

/* A split's gain is proportional to S^2 / (left rows x right rows), where S sums the residuals on the left. Between
 * bins S is known, which gives a gain that the best split must reach. Inside a bin S can move no further than the bin's
 * positive or negative residuals take it, which gives a gain that no split there can pass. */

/* Rows, their residuals, and the sizes of those, scaled to whole numbers. */
typedef int32_t Bin __attribute__((vector_size(16)));

enum { BATCH = TW_HISTOGRAM_BATCH };

static Bin *weigh_rows(const TwBag *bag, const TwNodeRows *node, Bin *weights)
{
    int64_t mean = (int64_t)(node->sum / (double)node->count), total = 1;
    for (size_t i = 0; i < node->count; i++)
        total += llabs(bag->labels[node->rows[i]] - mean) + 1;
    double exact_mean = node->sum / (double)node->count, scale = 0x1p30 / (double)total;
    for (size_t i = 0; i < node->count; i++) {
        int32_t residual = (int32_t)((bag->labels[node->rows[i]] - exact_mean) * scale);
        weights[i] = (Bin){1, residual, abs(residual), 0};
    }
    return weights;
}

static void fill_histograms(const TwBag *bag, const TwNodeRows *node, const Bin *weights, const int features[BATCH],
                            Bin histograms[restrict BATCH][TW_BINS])
{
    size_t own[BATCH];
    for (int k = 0; k < BATCH; k++)
        own[k] = (size_t)features[k];
    memset(histograms, 0, sizeof(Bin) * BATCH * TW_BINS);
    const uint8_t *all_bins = bag->bins;
    const uint32_t *rows = node->rows;
    for (size_t i = 0, count = node->count, width = bag->features; i < count; i++) {
        const uint8_t *bins = all_bins + rows[i] * width;
        Bin weight = weights[i];
        TW_UNROLL for (int k = 0; k < BATCH; k++) histograms[k][bins[own[k]]] += weight;
    }
}

/* Sets each bin's upper bound, which covers its upper edge too, and returns the best gain that is certain. */
static float bound_gains(const Bin *histogram, float rows, float min_leaf, float *restrict upper)
{
    int32_t counts[TW_BINS + 1] = {0}, sums[TW_BINS + 1] = {0}, sizes[TW_BINS];
    Bin running = {0};
    for (int bin = 0; bin < TW_BINS; bin++) {
        running += histogram[bin];
        counts[bin + 1] = running[0];
        sums[bin + 1] = running[1];
        sizes[bin] = histogram[bin][2];
    }
    float slack = rows + 1024; /* each residual was cut to a whole number, and the sums are now rounded to floats */
    TwF32 certain = {0};
    for (int bin = 0; bin < TW_BINS; bin += TW_LANES32) {
        TwF32 before = tw_to_float(TW_LOAD(TwI32, counts + bin)), after = tw_to_float(TW_LOAD(TwI32, counts + bin + 1));
        TwF32 start = tw_to_float(TW_LOAD(TwI32, sums + bin)), end = tw_to_float(TW_LOAD(TwI32, sums + bin + 1));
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
    Bin(*histograms)[TW_BINS] = scratch;
    float(*upper)[TW_BINS] = (void *)(histograms + BATCH);
    const Bin *weights = weigh_rows(bag, node, (void *)(upper + candidate_count));
    float certain = 0;
    for (size_t first = 0; first < candidate_count; first += BATCH) {
        int features[BATCH];
        for (size_t k = 0; k < BATCH; k++)
            features[k] = candidates[MIN(first + k, candidate_count - 1)];
        fill_histograms(bag, node, weights, features, histograms);
        for (size_t k = 0; k < MIN(BATCH, candidate_count - first); k++) {
            float gain = bound_gains(histograms[k], (float)node->count, (float)bag->min_leaf, upper[first + k]);
            certain = MAX(certain, gain);
        }
    }
    size_t count = 0;
    for (size_t k = 0; k < candidate_count; k++) {
        int first = TW_BINS, last = -1;
        for (int bin = 0; bin < TW_BINS; bin++) {
            first = MIN(first, upper[k][bin] >= certain ? bin : TW_BINS);
            last = MAX(last, upper[k][bin] >= certain ? bin : -1);
        }
        if (first <= last)
            contenders[count++] = (TwContender){candidates[k], (uint8_t)first, (uint8_t)last};
    }
    return count;
}
