/* Rules out most thresholds of a large node from histograms, without ever losing the best. Private to the tree builder.
 */
#pragma once

#include "models/split.h"

/* The bins of a feature in which the best split may lie. */
typedef struct {
    int feature;
    uint8_t first_bin, last_bin;
    uint32_t rows_before; /* in the bins below those, */
    uint64_t sum_before;  /* and the sum of their labels */
} TwContender;

/* Returns how many contenders there are. They keep the order of the candidates. */
TW_DECLARE_KERNEL(size_t, tw_narrow_splits,
                  (const TwBag *bag, const TwNodeRows *node, const int *candidates, size_t candidate_count,
                   void *scratch, TwContender *contenders));
