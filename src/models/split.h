/* The exact search for a node's best split. Private to the tree builder. */
#pragma once

#include "base/isa.h"
#include "models/training.h"

enum {
    TW_BINS = 256,
    TW_LABEL_BITS = 27,
    TW_COPY_BITS = 3,
};

/* The rows that one tree is grown on. A row that was drawn several times is there once, which saves a third. */
typedef struct {
    size_t rows, features;
    uint32_t *keys; /* [row][feature], from tw_order_key() */
    uint8_t *bins;  /* [row][feature], in the order of the keys */
    /* A class, or a value in whole units above the least, and below that how often the row counts, less 1. Sums of
     * these are exact, so they do not depend on order. */
    uint32_t *labels;
    int class_count;
    const double *class_weights;
    TwImpurity impurity;
    int min_leaf;
} TwBag;

static inline uint32_t tw_copies(uint32_t label)
{
    return (label & ((1 << TW_COPY_BITS) - 1)) + 1;
}

typedef struct {
    const uint32_t *rows;
    size_t count, size; /* without and with their copies */
    double sum;         /* of the labels, for values */
    double deviance;
    /* The classes that are there, each in a slot of its own. */
    int slots;
    uint8_t slot_of[TW_MOST_CLASSES];
    double classes[TW_MOST_CLASSES], weights[TW_MOST_CLASSES], totals[TW_MOST_CLASSES]; /* the totals are weighted */
} TwNodeRows;

typedef struct {
    int feature;        /* -1 if no split is allowed */
    uint32_t last_left; /* the greatest key that goes left */
    double gain;        /* the deviance that it removes */
} TwSplit;

/* Room for the widest vector and two numbers for each row, and for histograms with their bounds. */
static inline size_t tw_split_scratch_bytes(const TwBag *bag)
{
    return (bag->rows + 32) * (64 + 2 * sizeof(uint32_t)) + (size_t)TW_BINS * (512 + 144 * (size_t)bag->class_count);
}

/* Of equal gains, the earlier candidate and then the lower threshold wins. */
TW_DECLARE_KERNEL(TwSplit, tw_best_split,
                  (const TwBag *bag, const TwNodeRows *node, const int *candidates, size_t candidate_count,
                   void *scratch));
