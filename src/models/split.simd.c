#include "models/split.h"

#include "base/simd.h"
#include "models/narrowing.h"

/* Each lane holds one feature. An entry has the feature's key above the row's label, under a prefix that makes the bits
 * a normal double: every instruction set has a minimum of doubles, and few have one of 64-bit integers. */
static const int64_t PREFIX = (int64_t)1 << 61, TOP = (int64_t)0x7FE << 52, LABEL = (1 << TW_LABEL_BITS) - 1;

#define SORT_VECTOR TwF64
#define SORT_MIN tw_min_f64
#define SORT_MAX tw_max_f64
#define SORT_TOP ((TwF64)(TOP - (TwI64){0}))
#include "base/sort_lanes.h"

/* Histograms pay off once a node has this many rows. */
enum { NARROWING_ROWS = 384 };

typedef struct {
    TwI64 *entries; /* sorted, and followed by TOP */
    size_t count;
    TwF64 rows_before, sum_before; /* of the rows that lie left of every entry */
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

TW_INLINE int64_t entry(uint32_t key, uint32_t label)
{
    return PREFIX + ((int64_t)key << TW_LABEL_BITS) + label;
}

static void gather_all(const TwBag *bag, const TwNodeRows *node, const TwContender *contenders, size_t count,
                       Lanes *lanes)
{
    size_t features[TW_LANES64], width = bag->features;
    for (size_t lane = 0; lane < TW_LANES64; lane++)
        features[lane] = (size_t)contenders[MIN(lane, count - 1)].feature;
    int64_t *restrict entries = (int64_t *)lanes->entries;
    for (size_t i = 0; i < node->count; i++) {
        const uint32_t *keys = bag->keys + node->rows[i] * width;
        TwI64 row;
        TW_UNROLL for (size_t lane = 0; lane < TW_LANES64; lane++) row[lane] = keys[features[lane]];
        TW_STORE(entries + i * TW_LANES64, (row << TW_LABEL_BITS) + entry(0, bag->labels[node->rows[i]]));
    }
    lanes->count = node->count;
}

static void gather_contended(const TwBag *bag, const TwNodeRows *node, const TwContender *contenders, size_t count,
                             Lanes *lanes)
{
    size_t width = bag->features;
    int64_t *entries = (int64_t *)lanes->entries, *ends[TW_LANES64];
    for (size_t lane = 0; lane < TW_LANES64; lane++)
        ends[lane] = entries + lane;
    for (size_t first = 0; first < count; first += 2) { /* first the rows' numbers, two lanes to a pass */
        TwContender a = contenders[first], b = contenders[MIN(first + 1, count - 1)];
        const uint8_t *a_bins = bag->bins + a.feature, *b_bins = bag->bins + b.feature;
        int64_t *a_end = ends[first], *b_end = ends[first + 1];
        for (const uint32_t *row = node->rows, *end = row + node->count; row < end; row++) {
            *a_end = *b_end = *row;
            a_end += (size_t)((uint8_t)(a_bins[*row * width] - a.first_bin) <= (uint8_t)(a.last_bin - a.first_bin)) *
                     TW_LANES64;
            b_end += (size_t)((uint8_t)(b_bins[*row * width] - b.first_bin) <= (uint8_t)(b.last_bin - b.first_bin)) *
                     TW_LANES64;
        }
        ends[first] = a_end;
        ends[first + 1] = first + 1 < count ? b_end : ends[first + 1];
    }
    for (size_t lane = 0; lane < count; lane++) {
        for (int64_t *at = entries + lane; at < ends[lane]; at += TW_LANES64)
            *at = entry(bag->keys[(size_t)*at * width + (size_t)contenders[lane].feature], bag->labels[*at]);
        lanes->rows_before[lane] = contenders[lane].rows_before;
        lanes->sum_before[lane] = (double)contenders[lane].sum_before;
        lanes->count = MAX(lanes->count, (size_t)(ends[lane] - entries) / TW_LANES64);
    }
    for (size_t lane = 0; lane < TW_LANES64; lane++)
        for (int64_t *at = ends[lane]; at < entries + lanes->count * TW_LANES64; at += TW_LANES64)
            *at = TOP;
}

/* Takes the split after entry `i` where it is allowed and better. */
TW_INLINE void consider(Lanes *lanes, size_t i, TwF64 gain, TwF64 left, TwF64 right, double min_leaf)
{
    TwI64 here = lanes->entries[i];
    TwI64 better = ((TwF64)(here | LABEL) < (TwF64)lanes->entries[i + 1]) & (tw_min_f64(left, right) >= min_leaf) &
                   (gain > lanes->gain);
    lanes->gain = TW_SELECT(better, gain, lanes->gain);
    lanes->last_left = TW_SELECT(better, here, lanes->last_left);
}

static void scan_values(const TwBag *bag, const TwNodeRows *node, Lanes *result)
{
    Lanes lanes = *result;
    double rows = (double)node->count, total = node->sum, min_leaf = bag->min_leaf;
    TwF64 left = lanes.rows_before, sum = lanes.sum_before;
    for (size_t i = 0; i < lanes.count; i++) {
        left += 1;
        sum += whole_to_double(lanes.entries[i] & LABEL);
        TwF64 excess = sum * rows - total * left, right = rows - left;
        consider(&lanes, i, excess * excess / (left * right), left, right, min_leaf);
    }
    lanes.gain /= rows;
    *result = lanes;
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

/* A side's impurity is, up to a constant, -purity(sum of term(class weight), all weight). */
TW_INLINE TwF64 term(TwImpurity impurity, TwF64 weight)
{
    if (impurity == TW_GINI)
        return weight * weight;
    return x_log_x(weight);
}

TW_INLINE TwF64 purity(TwImpurity impurity, TwF64 terms, TwF64 weight)
{
    return impurity == TW_GINI ? terms / weight : terms - x_log_x(weight);
}

TW_INLINE void scan_classes(const TwBag *bag, const TwNodeRows *node, TwImpurity impurity, Lanes *result)
{
    struct {
        TwF64 left;
        double label, weight, total;
    } classes[TW_MOST_CLASSES];
    int present = 0;
    TwF64 left_terms = {0}, right_terms = {0}, left_weight = {0}, all_weight = {0};
    for (int k = 0; k < bag->class_count; k++) {
        if (node->class_totals[k] <= 0)
            continue;
        classes[present].left = f64(0);
        classes[present].label = k;
        classes[present].weight = bag->class_weights ? bag->class_weights[k] : 1;
        classes[present++].total = node->class_totals[k];
        right_terms += term(impurity, f64(node->class_totals[k]));
        all_weight += node->class_totals[k];
    }
    Lanes lanes = *result;
    TwF64 before = purity(impurity, right_terms, all_weight);
    for (size_t i = 0; i + 1 < lanes.count; i++) {
        TwF64 label = whole_to_double(lanes.entries[i] & LABEL), weight = {0}, left = {0}, total = {0};
        for (int k = 0; k < present; k++) {
            TwI64 own = label == classes[k].label;
            weight = TW_SELECT(own, f64(classes[k].weight), weight);
            total = TW_SELECT(own, f64(classes[k].total), total);
            left = TW_SELECT(own, classes[k].left, left);
            classes[k].left = TW_SELECT(own, classes[k].left + classes[k].weight, classes[k].left);
        }
        left_terms += term(impurity, left + weight) - term(impurity, left);
        right_terms += term(impurity, total - left - weight) - term(impurity, total - left);
        left_weight += weight;
        TwF64 gain = purity(impurity, left_terms, left_weight) +
                     purity(impurity, right_terms, all_weight - left_weight) - before;
        consider(&lanes, i, gain, f64((double)i + 1), f64((double)(node->count - i - 1)), bag->min_leaf);
    }
    *result = lanes;
}

TwSplit TW_KERNEL(tw_best_split)(const TwBag *bag, const TwNodeRows *node, const int *candidates,
                                 size_t candidate_count, void *scratch)
{
    TwContender contenders[TW_MOST_FEATURES];
    bool narrowed = bag->class_count == 0 && node->count >= NARROWING_ROWS;
    size_t count = narrowed ? TW_KERNEL(tw_narrow_splits)(bag, node, candidates, candidate_count, scratch, contenders)
                            : candidate_count;
    for (size_t k = 0; k < count && !narrowed; k++)
        contenders[k].feature = candidates[k];

    TwSplit best = {.feature = -1, .gain = -1};
    for (size_t first = 0; first < count; first += TW_LANES64) {
        size_t used = MIN(TW_LANES64, count - first);
        Lanes lanes = {.entries = scratch, .gain = f64(-1)};
        (narrowed ? gather_contended : gather_all)(bag, node, contenders + first, used, &lanes);
        sort_lanes((TwF64 *)lanes.entries, lanes.count);
        lanes.entries[lanes.count] = (TwI64)SORT_TOP;
        if (bag->class_count == 0)
            scan_values(bag, node, &lanes);
        else if (bag->impurity == TW_GINI)
            scan_classes(bag, node, TW_GINI, &lanes);
        else
            scan_classes(bag, node, TW_ENTROPY, &lanes);
        for (size_t lane = 0; lane < used; lane++)
            if (lanes.last_left[lane] && lanes.gain[lane] > best.gain)
                best = (TwSplit){contenders[first + lane].feature,
                                 (uint32_t)((lanes.last_left[lane] - PREFIX) >> TW_LABEL_BITS), lanes.gain[lane]};
    }
    return best;
}
