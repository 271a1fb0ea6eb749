/* A split's gain is S^2 x rows / (left rows x right rows), where S sums the residuals on the left. Gini's gain is the
 * same, summed over the classes. Between bins S is known, which gives a gain that the best split must reach. Inside a
 * bin S can move no further than the bin's positive or negative residuals take it, which gives a gain that no split
 * there can pass. */
#include "models/narrowing.h"

#include "base/simd.h"

#include <math.h>

enum { BATCH = TW_HISTOGRAM_BATCH };

/* The sum of the labels; and the rows in the low half, under the sum of their residuals' sizes. */
typedef uint64_t Bin __attribute__((vector_size(16)));

TW_INLINE TwF32 load_counts(const uint32_t *counts)
{
    return tw_to_float(TW_LOAD(TwI32, counts));
}

TW_INLINE float greatest_lane(TwF32 values)
{
    float best = 0;
    for (int lane = 0; lane < TW_LANES32; lane++)
        best = MAX(best, values[lane]);
    return best;
}

/* Sizes are in units of 2^shift, rounded up. */
TW_INLINE void fill_values(const TwBag *bag, const TwNodeRows *node, const int *features, size_t count, int shift,
                           Bin (*restrict histograms)[TW_PADDED_BINS])
{
    size_t own[BATCH];
    for (size_t k = 0; k < count; k++)
        own[k] = (size_t)features[k];
    memset(histograms, 0, count * sizeof *histograms);
    const uint8_t *all_bins = bag->bins;
    const uint32_t *labels = bag->labels;
    int64_t mean = (int64_t)(node->sum / (double)node->size);
    size_t width = bag->features;
    for (const uint32_t *row = node->rows, *end = row + node->count; row < end; row++) {
        const uint8_t *bins = all_bins + *row * width;
        int64_t label = labels[*row] >> TW_COPY_BITS, copies = tw_copies(labels[*row]);
        Bin weight = {(uint64_t)(label * copies),
                      (uint64_t)((((llabs(label - mean) + 1) * copies >> shift) + 1) << 32 | copies)};
        TW_UNROLL for (size_t k = 0; k < count; k++) histograms[k][bins[own[k]]] += weight;
    }
}

static float bound_values(const Bin *histogram, const TwNodeRows *node, double unit, float min_leaf,
                          TwBounds *restrict bounds)
{
    uint32_t sizes[TW_BINS];
    float sums[TW_BINS + 1];
    const uint32_t *counts = bounds->size_before;
    Bin running = {0};
    bounds->size_before[0] = bounds->sum_before[0] = 0;
    for (int bin = 0; bin < TW_BINS; bin++) {
        running += histogram[bin];
        bounds->sum_before[bin + 1] = running[0];
        bounds->size_before[bin + 1] = (uint32_t)running[1];
        sizes[bin] = (uint32_t)(histogram[bin][1] >> 32);
    }
    double mean = node->sum / (double)node->size, per_unit = 1 / unit;
    for (int bin = 0; bin <= TW_BINS; bin++)
        sums[bin] = (float)(((double)(int64_t)bounds->sum_before[bin] - mean * (int32_t)counts[bin]) * per_unit);

    float rows = (float)node->size, slack = 1024, scale = (float)(unit * unit) * rows; /* the slack is for rounding */
    TwF32 certain = {0};
    for (int bin = 0; bin < TW_BINS; bin += TW_LANES32) {
        TwF32 before = load_counts(counts + bin), after = load_counts(counts + bin + 1);
        TwF32 start = TW_LOAD(TwF32, sums + bin), end = TW_LOAD(TwF32, sums + bin + 1);
        TwF32 reach = (tw_abs(start + end) + load_counts(sizes + bin)) * 0.5F + slack;
        TwF32 fewest = tw_max_f32(before + 1, tw_f32(min_leaf)), most = tw_min_f32(after, tw_f32(rows - min_leaf));
        TwF32 bound = reach * reach / tw_min_f32(fewest * (rows - fewest), most * (rows - most));
        TW_STORE(bounds->upper + bin, TW_SELECT(fewest <= most, bound * (1.0001F * scale), tw_f32(-1)));
        TwF32 sure = tw_max_f32(tw_abs(end) - slack, tw_f32(0));
        certain = tw_max_f32(certain, TW_SELECT((after >= min_leaf) & (after <= rows - min_leaf),
                                                sure * sure / (after * (rows - after)), tw_f32(0)));
    }
    return greatest_lane(certain) * scale;
}

/* As [feature][slot][1 + bin]. */
TW_INLINE void fill_classes(const TwBag *bag, const TwNodeRows *node, const int *features, size_t count,
                            uint32_t *restrict histograms)
{
    size_t own[BATCH], stride = (size_t)node->slots * TW_PADDED_BINS, width = bag->features;
    for (size_t k = 0; k < count; k++)
        own[k] = (size_t)features[k];
    memset(histograms, 0, count * stride * sizeof *histograms);
    const uint8_t *all_bins = bag->bins;
    const uint32_t *labels = bag->labels;
    for (const uint32_t *row = node->rows, *end = row + node->count; row < end; row++) {
        const uint8_t *bins = all_bins + *row * width;
        uint32_t *counts = histograms + node->slot_of[labels[*row] >> TW_COPY_BITS] * TW_PADDED_BINS + 1,
                 copies = tw_copies(labels[*row]);
        TW_UNROLL for (size_t k = 0; k < count; k++) counts[k * stride + bins[own[k]]] += copies;
    }
}

static void accumulate_slots(int slots, TwBounds *bounds)
{
    uint32_t *restrict all = memset(bounds->size_before, 0, sizeof bounds->size_before);
    for (int slot = 0; slot < slots; slot++) {
        uint32_t *restrict own = bounds->slots_before[slot], running = 0;
        TW_UNROLL for (int bin = 1; bin <= TW_BINS; bin++) own[bin] = running += own[bin];
        for (int bin = 1; bin <= TW_BINS; bin++)
            all[bin] += own[bin];
    }
}

/* The gain is convex in the rows that go left, so in a bin of one class it is greatest at an edge. */
static float bound_classes(const TwNodeRows *node, float min_leaf, TwBounds *bounds)
{
    float total = 0, lightest = INFINITY, weights[TW_MOST_CLASSES], shares[TW_MOST_CLASSES], rows = (float)node->size;
    for (int slot = 0; slot < node->slots; slot++) {
        total += (float)node->totals[slot];
        lightest = MIN(lightest, weights[slot] = (float)node->weights[slot]);
    }
    for (int slot = 0; slot < node->slots; slot++)
        shares[slot] = (float)node->totals[slot] / total;
    accumulate_slots(node->slots, bounds);
    TwF32 certain = {0};
    for (int bin = 0; bin < TW_BINS; bin += TW_LANES32) {
        TwF32 rows_before = load_counts(bounds->size_before + bin),
              rows_after = load_counts(bounds->size_before + bin + 1);
        TW_STORE(bounds->upper + bin, tw_f32(-1));
        if (rows_before[0] == rows_after[TW_LANES32 - 1])
            continue;
        TwF32 before = {0}, after = {0}, at_start = {0}, at_end = {0}, inside = {0}, most_of_one = {0};
        for (int slot = 0; slot < node->slots; slot++) {
            before += load_counts(bounds->slots_before[slot] + bin) * weights[slot];
            after += load_counts(bounds->slots_before[slot] + bin + 1) * weights[slot];
        }
        for (int slot = 0; slot < node->slots; slot++) {
            TwF32 first = load_counts(bounds->slots_before[slot] + bin),
                  last = load_counts(bounds->slots_before[slot] + bin + 1);
            TwF32 start = first * weights[slot] - before * shares[slot],
                  end = last * weights[slot] - after * shares[slot];
            TwF32 reach = tw_abs(start + end) + (last - first) * (weights[slot] * (1 - 2 * shares[slot])) +
                          (after - before) * shares[slot];
            at_start += start * start;
            at_end += end * end;
            inside += reach * reach;
            most_of_one = tw_max_f32(most_of_one, last - first);
        }
        float slack = 2e-6F * total; /* for rounding */
        TwF32 fewest = before + lightest, most = tw_min_f32(after, tw_f32(total - lightest)),
              sure = tw_max_f32(tw_sqrt(at_end) - slack, tw_f32(0));
        TwF32 start = tw_sqrt(at_start) + slack, end = sure + 2 * slack, reach = tw_sqrt(inside) * 0.5F + slack;
        TwF32 narrowest =
            tw_max_f32(tw_min_f32(fewest * (total - fewest), most * (total - most)), tw_f32(lightest * total / 2));
        TwF32 at_edges = tw_max_f32(start * start / tw_max_f32(before * (total - before), tw_f32(lightest * total / 2)),
                                    end * end / tw_max_f32(after * (total - after), tw_f32(lightest * total / 2)));
        TwF32 bound = TW_SELECT(most_of_one == rows_after - rows_before, at_edges, reach * reach / narrowest);
        TW_STORE(bounds->upper + bin, TW_SELECT(rows_after > rows_before, bound * (1.01F * total), tw_f32(-1)));
        certain = tw_max_f32(certain, TW_SELECT((rows_after >= min_leaf) & (rows_after <= rows - min_leaf),
                                                sure * sure / (after * (total - after + slack)), tw_f32(0)));
    }
    return greatest_lane(certain) * total;
}

double TW_KERNEL(tw_bound_splits)(const TwBag *bag, const TwNodeRows *node, const int *features, size_t count,
                                  void *scratch, TwBounds *bounds)
{
    /* In this unit the residuals' sizes add up to less than 2^31. */
    int shift = (int)g_bit_storage((gulong)(sqrt(node->deviance * (double)node->size) / 0x1p29) + 1);
    if (bag->class_count > 0)
        count == BATCH ? fill_classes(bag, node, features, BATCH, scratch)
                       : fill_classes(bag, node, features, MIN(count, BATCH), scratch);
    else
        count == BATCH ? fill_values(bag, node, features, BATCH, shift, scratch)
                       : fill_values(bag, node, features, MIN(count, BATCH), shift, scratch);
    float certain = 0;
    for (size_t k = 0; k < count; k++) {
        bounds[k].slots_before = (uint32_t(*)[TW_PADDED_BINS])scratch + k * (size_t)node->slots;
        float own = bag->class_count > 0
                        ? bound_classes(node, (float)bag->min_leaf, &bounds[k])
                        : bound_values((const Bin *)scratch + k * TW_PADDED_BINS, node, (double)((int64_t)1 << shift),
                                       (float)bag->min_leaf, &bounds[k]);
        certain = MAX(certain, own);
    }
    return certain;
}
