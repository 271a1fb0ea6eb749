/* The one tree builder: CART with exact splits, for values and for classes. */
#pragma once

#include "models/training.h"

/* Node 0 is the root. Children follow their parent, the right one straight after the left. */
typedef struct {
    int32_t feature; /* -1 in a leaf */
    int32_t left;
    float value; /* a row goes left if its feature, in physical units, is below this; in a leaf, the prediction */
    float gain;  /* the deviance that the split removed */
} TwTreeNode;

/* Grows tree number `member` on its own bag of rows, and appends its nodes. With `taken`, a split tries every feature
 * that is marked there, and a few others whose gain counts for less. It marks those that it takes. */
void tw_grow_tree(const TwModelSettings *settings, const TwTrainingSet *set, int member, bool *taken,
                  GByteArray *nodes);
