/* Rules out most thresholds of a large node from histograms, without ever losing the best. Private to the tree builder.
 */
#pragma once

#include "models/split.h"

/* Histograms of this many features fit the first-level cache together. Similar features hit the same bin, and addresses
 * 4096 bytes apart would stall the processor, so each is padded. */
/* A batch of histograms fits the first cache. The more features are bounded together, the fewer bins are searched. */
enum { TW_HISTOGRAM_BATCH = 8, TW_BOUNDED_AT_ONCE = 4 * TW_HISTOGRAM_BATCH, TW_PADDED_BINS = TW_BINS + 20 };

/* Of one feature. */
typedef struct {
    float upper[TW_BINS];                     /* a gain that no split inside a bin, or at its upper edge, can pass */
    uint32_t size_before[TW_BINS + 1];        /* the rows, with their copies, in the bins below, */
    uint64_t sum_before[TW_BINS + 1];         /* the sum of their labels, */
    uint32_t (*slots_before)[TW_PADDED_BINS]; /* or how many are in each slot */
} TwBounds;

/* For up to a batch of features. Returns a gain that some split between their bins is sure to reach. `scratch` holds
 * the histograms, which the bounds may point into. */
TW_DECLARE_KERNEL(double, tw_bound_splits,
                  (const TwBag *bag, const TwNodeRows *node, const int *features, size_t count, void *scratch,
                   TwBounds *bounds));
