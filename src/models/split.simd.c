#include "models/split.h"

#include "base/simd.h"
#include "models/narrowing.h"

enum { BELOW_KEY = TW_LABEL_BITS + TW_COPY_BITS, COPIES = (1 << TW_COPY_BITS) - 1 };

/* Each lane holds one feature, or one bin of one. An entry has the feature's key above the row's label, under a prefix
 * that makes the bits a normal double: every instruction set has a minimum of doubles, and few have one of 64-bit
 * integers. */
static const int64_t PREFIX = (int64_t)1 << 61, TOP = (int64_t)0x7FE << 52, LABEL = (1 << BELOW_KEY) - 1;

#define SORT_VECTOR TwF64
#define SORT_MIN tw_min_f64
#define SORT_MAX tw_max_f64
#define SORT_TOP ((TwF64)(TOP - (TwI64){0}))
#include "base/sort_lanes.h"
#include <math.h>

/* Histograms pay off once a node has this many rows, and more for each class in it. */
enum { NARROWING_ROWS = 250, NARROWING_ROWS_PER_CLASS = 30 };

typedef struct {
    TwI64 *entries; /* sorted, and followed by TOP */
    size_t count, used;
    int features[TW_LANES64];
    TwF64 size_before, sum_before; /* of the rows that lie left of every entry, */
    TwF64 *slots_before;           /* and their weight in each slot */
    TwF64 gain;                    /* of the best split so far, */
    TwI64 last_left;               /* and the entry after which it falls */
} Lanes;

TW_INLINE TwF64 f64(double value)
{
    return value - (TwF64){0};
}

TW_INLINE TwF64 whole_to_double(TwI64 whole)
{
    return (TwF64)(whole | (TwI64)f64(0x1p52)) - 0x1p52;
}

TW_INLINE TwF64 where(TwI64 mask, TwF64 value)
{
    return (TwF64)(mask & (TwI64)value);
}

TW_INLINE TwF64 copies_of(TwI64 entry)
{
    return (TwF64)((entry & COPIES) | (TwI64)f64(0x1p52)) - (0x1p52 - 1);
}

TW_INLINE TwF64 label_of(TwI64 entry)
{
    return whole_to_double((TwI64)((TwU64)(entry & LABEL) >> TW_COPY_BITS));
}

/* Takes the split after entry `i` where it is allowed and better. */
TW_INLINE void consider(Lanes *lanes, size_t i, TwF64 gain, TwF64 left, TwF64 right, double min_leaf)
{
    TwI64 here = lanes->entries[i];
    gain = (TwF64)((TwI64)gain | ((TwF64)(here | LABEL) >= (TwF64)lanes->entries[i + 1]) |
                   (tw_min_f64(left, right) < min_leaf)); /* a NaN */
    lanes->last_left = TW_SELECT(gain > lanes->gain, here, lanes->last_left);
    lanes->gain = tw_max_f64(gain, lanes->gain);
}

static void scan_values(const TwBag *bag, double rows, double total, Lanes *result)
{
    Lanes lanes = {result->entries, .gain = f64(-1)};
    double min_leaf = bag->min_leaf;
    TwF64 left = result->size_before, sum = result->sum_before;
    for (size_t i = 0, count = result->count; i < count; i++) {
        left += copies_of(lanes.entries[i]);
        sum += copies_of(lanes.entries[i]) * label_of(lanes.entries[i]);
        TwF64 excess = sum * rows - total * left, right = rows - left;
        consider(&lanes, i, excess * excess / (left * right), left, right, min_leaf);
    }
    result->gain = lanes.gain / rows;
    result->last_left = lanes.last_left;
}

/* x ln x, and 0 for x <= 0. The logarithm comes from the exponent and the series of artanh. */
TW_INLINE TwF64 x_log_x(TwF64 x)
{
    TwI64 exponent = (TwI64)((TwU64)(x * G_SQRT2) >> 52);
    TwF64 mantissa = (TwF64)((TwU64)x - ((TwU64)(exponent - 1023) << 52));
    TwF64 z = (mantissa - 1) / (mantissa + 1), sum = f64(1.0 / 15);
    TW_UNROLL for (int power = 13; power > 0; power -= 2) sum = sum * z * z + 1.0 / power;
    return TW_SELECT(x > 1e-9, x * (2 * z * sum + (whole_to_double(exponent) - 1023) * G_LN2), f64(0));
}

/* A side's impurity is, up to a constant, minus its purity, which comes from a sum of a term for each class. */
TW_INLINE TwF64 term(TwImpurity impurity, TwF64 weight)
{
    if (impurity == TW_GINI)
        return weight * weight;
    return x_log_x(weight);
}

/* Of both sides together. */
TW_INLINE TwF64 purity(TwImpurity impurity, TwF64 left_terms, TwF64 left, TwF64 right_terms, TwF64 right)
{
    if (impurity == TW_GINI)
        return (left_terms * right + right_terms * left) / (left * right);
    return left_terms - x_log_x(left) + right_terms - x_log_x(right);
}

TW_INLINE void scan_classes(const TwBag *bag, const TwNodeRows *node, TwImpurity impurity, bool weighted, Lanes *result)
{
    TwF64 *restrict lefts = result->slots_before, left_terms = {0}, right_terms = {0}, left_weight = {0},
                    all_terms = {0}, all_weight = {0}, size = result->size_before;
    for (int slot = 0; slot < node->slots; slot++) {
        left_terms += term(impurity, lefts[slot]);
        right_terms += term(impurity, node->totals[slot] - lefts[slot]);
        all_terms += term(impurity, f64(node->totals[slot]));
        left_weight += lefts[slot];
        all_weight += node->totals[slot];
    }
    Lanes lanes = {result->entries, .gain = f64(-INFINITY)};
    for (size_t i = 0, count = result->count; i < count; i++) {
        TwF64 label = label_of(lanes.entries[i]), copies = copies_of(lanes.entries[i]);
        TwI64 weight = (TwI64)copies & (weighted ? 0 : -1), left = {0}, total = {0};
        for (int slot = 0; slot < node->slots; slot++) {
            TwI64 own = label == node->classes[slot];
            TwF64 added = where(own, copies * (weighted ? node->weights[slot] : 1));
            if (weighted)
                weight |= (TwI64)added;
            total |= own & (TwI64)f64(node->totals[slot]);
            left |= own & (TwI64)lefts[slot];
            lefts[slot] += added;
        }
        TwF64 right = (TwF64)total - (TwF64)left;
        left_terms += term(impurity, (TwF64)left + (TwF64)weight) - term(impurity, (TwF64)left);
        right_terms += term(impurity, right - (TwF64)weight) - term(impurity, right);
        left_weight += (TwF64)weight;
        size += copies;
        consider(&lanes, i, purity(impurity, left_terms, left_weight, right_terms, all_weight - left_weight), size,
                 (double)node->size - size, bag->min_leaf);
    }
    result->gain = lanes.gain - purity(impurity, all_terms, all_weight, f64(0), f64(1));
    result->last_left = lanes.last_left;
}

/* Gini's gain for two classes is twice that of a value of 0 or 1, which is quicker to scan. */
TW_INLINE bool is_binary(const TwBag *bag, const TwNodeRows *node)
{
    return node->slots == 2 && !bag->class_weights && bag->impurity == TW_GINI;
}

TW_INLINE int64_t entry_of(const TwBag *bag, const TwNodeRows *node, bool binary, uint32_t row)
{
    uint32_t label = bag->labels[row];
    return PREFIX +
           (binary ? (uint32_t)node->slot_of[label >> TW_COPY_BITS] << TW_COPY_BITS | (label & COPIES) : label);
}

static void search_lanes(const TwBag *bag, const TwNodeRows *node, Lanes *lanes, TwSplit *best)
{
    sort_lanes((TwF64 *)lanes->entries, lanes->count);
    lanes->entries[lanes->count] = (TwI64)SORT_TOP;
    if (is_binary(bag, node))
        lanes->sum_before = lanes->slots_before[1];
    if (bag->class_count == 0 || is_binary(bag, node))
        scan_values(bag, (double)node->size, bag->class_count ? node->totals[1] : node->sum, lanes);
    else if (bag->impurity == TW_GINI && !bag->class_weights)
        scan_classes(bag, node, TW_GINI, false, lanes);
    else if (bag->impurity == TW_GINI)
        scan_classes(bag, node, TW_GINI, true, lanes);
    else
        scan_classes(bag, node, TW_ENTROPY, true, lanes);
    for (size_t lane = 0; lane < lanes->used; lane++) {
        double gain = lanes->gain[lane] * (is_binary(bag, node) ? 2 : 1);
        if (lanes->last_left[lane] && gain > best->gain)
            *best = (TwSplit){lanes->features[lane], (uint32_t)((lanes->last_left[lane] - PREFIX) >> BELOW_KEY), gain};
    }
}

static void search_all(const TwBag *bag, const TwNodeRows *node, const int *features, size_t count, Lanes *lanes,
                       TwSplit *best)
{
    size_t own[TW_LANES64], width = bag->features;
    lanes->count = node->count;
    lanes->used = count;
    lanes->size_before = lanes->sum_before = f64(0);
    for (size_t lane = 0; lane < TW_LANES64; lane++)
        own[lane] = (size_t)(lanes->features[lane] = features[MIN(lane, count - 1)]);
    for (int slot = 0; slot < node->slots; slot++)
        lanes->slots_before[slot] = f64(0);
    int64_t *restrict entries = (int64_t *)lanes->entries;
    bool binary = is_binary(bag, node);
    for (size_t i = 0; i < node->count; i++) {
        const uint32_t *keys = bag->keys + node->rows[i] * width;
        TwI64 row;
        TW_UNROLL for (size_t lane = 0; lane < TW_LANES64; lane++) row[lane] = keys[own[lane]];
        TW_STORE(entries + i * TW_LANES64, (row << BELOW_KEY) + entry_of(bag, node, binary, node->rows[i]));
    }
    search_lanes(bag, node, lanes, best);
}

/* The bins that wait for a lane each. */
typedef struct {
    Lanes *lanes;
    uint32_t *listed, *sorted; /* room for the node's rows */
    size_t lengths[TW_LANES64];
} Queue;

static void flush(const TwBag *bag, const TwNodeRows *node, Queue *queue, TwSplit *best)
{
    Lanes *lanes = queue->lanes;
    for (size_t lane = 0; lane < TW_LANES64; lane++)
        for (size_t i = lane < lanes->used ? queue->lengths[lane] : 0; i < lanes->count; i++)
            lanes->entries[i][lane] = TOP;
    if (lanes->used > 0)
        search_lanes(bag, node, lanes, best);
    lanes->used = lanes->count = 0;
}

static void enqueue(const TwBag *bag, const TwNodeRows *node, int feature, const TwBounds *bounds, int bin,
                    const uint32_t *rows, size_t count, Queue *queue)
{
    Lanes *lanes = queue->lanes;
    size_t lane = lanes->used++;
    bool binary = is_binary(bag, node);
    for (size_t i = 0; i < count; i++)
        lanes->entries[i][lane] = ((int64_t)bag->keys[rows[i] * bag->features + (size_t)feature] << BELOW_KEY) +
                                  entry_of(bag, node, binary, rows[i]);
    lanes->features[lane] = feature;
    lanes->size_before[lane] = bounds->size_before[bin];
    lanes->sum_before[lane] = bag->class_count ? 0 : (double)bounds->sum_before[bin];
    for (int slot = 0; slot < node->slots; slot++)
        lanes->slots_before[slot][lane] = bounds->slots_before[slot][bin] * node->weights[slot];
    lanes->count = MAX(lanes->count, queue->lengths[lane] = count);
}

/* Searches the bins of a feature in which a split might reach a gain. */
static void search_bins(const TwBag *bag, const TwNodeRows *node, int feature, const TwBounds *bounds, float gain,
                        Queue *queue, TwSplit *best)
{
    uint8_t wanted[TW_BINS], any = 0;
    for (int bin = 0; bin < TW_BINS; bin++)
        any |= wanted[bin] = bounds->upper[bin] >= gain;
    if (!any)
        return;
    const uint8_t *bins = bag->bins + feature;
    uint32_t *listed = queue->listed, ends[TW_BINS + 1] = {0};
    size_t count = 0, width = bag->features;
    for (const uint32_t *row = node->rows, *end = row + node->count; row < end; row++) {
        listed[count] = *row;
        count += wanted[bins[*row * width]];
    }
    for (size_t i = 0; i < count; i++)
        ends[bins[listed[i] * width] + 1]++;
    int first = (int)((const uint8_t *)memchr(wanted, 1, TW_BINS) - wanted),
        last = (int)((const uint8_t *)memrchr(wanted, 1, TW_BINS) - wanted);
    for (int bin = first; bin < last; bin++)
        ends[bin + 1] += ends[bin];
    for (size_t i = 0; i < count; i++)
        queue->sorted[ends[bins[listed[i] * width]]++] = listed[i];
    for (int bin = first, start = 0; bin <= last; start = (int)ends[bin++]) {
        if (wanted[bin])
            enqueue(bag, node, feature, bounds, bin, queue->sorted + start, ends[bin] - (size_t)start, queue);
        if (queue->lanes->used == TW_LANES64)
            flush(bag, node, queue, best);
    }
}

TwSplit TW_KERNEL(tw_best_split)(const TwBag *bag, const TwNodeRows *node, const int *candidates,
                                 size_t candidate_count, void *scratch)
{
    TwF64 slots_before[TW_MOST_CLASSES];
    Lanes lanes; /* clearing all of it would take as long as a small node */
    lanes.entries = scratch;
    lanes.slots_before = slots_before;
    TwSplit best = {.feature = -1, .gain = -1};
    if (node->count < NARROWING_ROWS + NARROWING_ROWS_PER_CLASS * (size_t)node->slots ||
        (bag->class_count > 0 && bag->impurity != TW_GINI)) {
        for (size_t first = 0; first < candidate_count; first += TW_LANES64)
            search_all(bag, node, candidates + first, MIN(TW_LANES64, candidate_count - first), &lanes, &best);
        return best;
    }
    lanes = (Lanes){scratch, .slots_before = slots_before};
    memset(slots_before, 0, (size_t)node->slots * sizeof *slots_before);
    size_t room = (node->count + 32) / 16 * 16;
    Queue queue = {&lanes, (uint32_t *)(lanes.entries + room), (uint32_t *)(lanes.entries + room) + room};
    TwBounds bounds[TW_BOUNDED_AT_ONCE];
    double certain = 0;
    for (size_t first = 0; first < candidate_count; first += TW_BOUNDED_AT_ONCE) {
        size_t count = MIN(TW_BOUNDED_AT_ONCE, candidate_count - first);
        for (size_t k = 0; k < count; k += TW_HISTOGRAM_BATCH) {
            double own =
                TW_KERNEL(tw_bound_splits)(bag, node, candidates + first + k, MIN(TW_HISTOGRAM_BATCH, count - k),
                                           queue.sorted + room + k * (size_t)node->slots * TW_PADDED_BINS, bounds + k);
            certain = MAX(certain, own);
        }
        for (size_t k = 0; k < count; k++)
            search_bins(bag, node, candidates[first + k], &bounds[k], (float)certain, &queue, &best);
    }
    flush(bag, node, &queue, &best);
    return best;
}
