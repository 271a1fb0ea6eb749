/* The exact search for a node's best split. Private to the tree builder. */
#pragma once

#include "base/isa.h"
#include "models/training.h"

enum {
    TW_BINS = 256,
    TW_HISTOGRAM_BATCH = 8, /* features whose histograms fit the first-level cache together */
    TW_LABEL_BITS = 30,
};

/* The rows that one tree is grown on. */
typedef struct {
    size_t rows, features;
    uint32_t *keys; /* [row][feature], from tw_order_key() */
    uint8_t *bins;  /* [row][feature], in the order of the keys; only for values */
    /* A class, or a value in whole units above the least. Sums of these are exact, so they do not depend on order. */
    uint32_t *labels;
    int class_count;
    const double *class_weights;
    TwImpurity impurity;
    int min_leaf;
} TwBag;

typedef struct {
    const uint32_t *rows;
    size_t count;
    double sum; /* of the labels, for values */
    double deviance;
    const double *class_totals; /* weighted, for classes */
} TwNodeRows;

typedef struct {
    int feature;        /* -1 if no split is allowed */
    uint32_t last_left; /* the greatest key that goes left */
    double gain;        /* the deviance that it removes */
} TwSplit;

/* Room for the widest vector for each row, and for histograms with their bounds. */
static inline size_t tw_split_scratch_bytes(const TwBag *bag)
{
    return (bag->rows + 32) * 64 + TW_BINS * (18 * (size_t)TW_HISTOGRAM_BATCH + 17 * bag->features);
}

/* Of equal gains, the earlier candidate and then the lower threshold wins. */
TW_DECLARE_KERNEL(TwSplit, tw_best_split,
                  (const TwBag *bag, const TwNodeRows *node, const int *candidates, size_t candidate_count,
                   void *scratch));
