/* Sends pixels down trees. Private to models/. */
#pragma once

#include "base/isa.h"
#include "models/model.h"
#include "models/tree.h"

extern const TwBand tw_tree_fields[];

/* Pixels go down in groups, because one alone would wait for each of its loads. A group's keys lie together: a row of
 * zeros, then a row for each feature. */
enum { TW_GROUP = 8 };

/* A tree laid out so that a step is `node = (nodes[node] + key) >> 32`, with no branch. The high half of a split is its
 * left child, and the low half is minus its threshold, so a key that reaches the threshold carries over to the right
 * child. A leaf has itself in the high half and its value in the low, and takes its key from the row of zeros. */
typedef struct {
    uint64_t *nodes;
    uint16_t *key_rows; /* of each node: where its row starts among a group's keys */
    size_t node_count;
    size_t usual_depth; /* so many steps are taken without looking for leaves */
    bool deeper;        /* some leaf is further down */
    size_t answer;      /* that its leaves add to */
} TwTree;

/* The state of a model of trees is an array of TwTree. */
GArray *tw_trees_new(void);
void tw_trees_free(void *trees);

/* Appends a tree to the model's state, and adds to its `used` and `importance`. False if the nodes are not a tree. */
bool tw_add_tree(TwModel *model, const void *nodes, size_t count, size_t answer);

/* For each tree, adds the value of the leaf that pixel i reaches to sums[tree.answer x TW_BATCH_STRIDE + i]. */
TW_DECLARE_KERNEL(void, tw_descend, (const TwModel *model, const TwBatch *batch, float *sums));

/* Trees that are grown one after another are one member. Each follows a record that has -2 as its feature, the number
 * of its nodes as `left`, and its class as its value. The class is the tree's answer. */
void tw_put_in_sequence(GByteArray *records, const GByteArray *nodes, int class);
bool tw_prepare_sequence(TwModel *model);
