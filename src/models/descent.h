/* Sends pixels down trees. Private to models/. */
#pragma once

#include "base/isa.h"
#include "models/model.h"
#include "models/tree.h"

extern const TwBand tw_tree_fields[];

enum { TW_LARGEST_CROWN = 64 };

/* A step is `node = left + (key > threshold)`, with no branch. A leaf is its own left child, with a threshold that no
 * key passes. */
typedef struct {
    uint32_t threshold;
    uint32_t link; /* the left child, above the feature */
} TwStepNode;

/* A tree laid out for descent. */
typedef struct {
    size_t node_count, split_count;
    int feature_bits;
    /* The splits with the most below them, and so the most pixels through them, each after its parent. */
    uint32_t crown[TW_LARGEST_CROWN];
    float *values; /* of each node that is a leaf */
    TwStepNode nodes[];
} TwDescent;

/* Checks the nodes, and adds to the model's `used` and `importance`. NULL if they are not a tree. Free it with
 * tw_free_aligned(). */
TwDescent *tw_descent_new(const void *nodes, size_t count, TwModel *model);

/* Turns the batch's values into the keys that tw_descend() compares. */
TW_DECLARE_KERNEL(void, tw_descent_prepare, (const TwModel *model, TwBatch *batch));

/* Sets leaves[i] to the value of the leaf that pixel i reaches. */
TW_DECLARE_KERNEL(void, tw_descend, (const TwDescent *tree, const TwBatch *batch, float *leaves));

/* The state of a model of trees is an array of these. */
typedef struct {
    TwDescent *descent;
    int class; /* that a boosted tree speaks for */
} TwTree;

GArray *tw_trees_new(void);
void tw_trees_free(void *trees);

/* Trees that are grown one after another are one member. Each follows a record that has -2 as its feature, the number
 * of its nodes as `left`, and its class as its value. */
void tw_put_in_sequence(GByteArray *records, const GByteArray *nodes, int class);
bool tw_prepare_sequence(TwModel *model);
