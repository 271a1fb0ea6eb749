/* Sends pixels down trees. Private to models/. */
#pragma once

#include "models/model.h"
#include "models/tree.h"

extern const TwBand tw_tree_fields[];

/* A tree laid out for descent. */
typedef struct TwDescent TwDescent;

/* Checks the nodes, and adds to the model's `used` and `importance`. NULL if they are not a tree. Free with g_free().
 */
TwDescent *tw_descent_new(const void *nodes, size_t count, TwModel *model);

/* Turns the batch's values into the keys that tw_descend() compares. */
void tw_descent_prepare(const TwModel *model, TwBatch *batch);

/* Sets leaves[i] to the value of the leaf that pixel i reaches. */
void tw_descend(const TwDescent *tree, const TwBatch *batch, float *leaves);
