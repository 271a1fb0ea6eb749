/* Copies the rows of one tree out of the table, into the form that the split search reads. Private to the tree builder.
 */
#pragma once

#include "models/split.h"

/* label value = least + whole label x unit */
typedef struct {
    double least, unit;
} TwLabelScale;

TwBag tw_bag_make(const TwModelSettings *settings, const TwTrainingSet *set, int member, TwLabelScale *scale);
void tw_bag_clear(TwBag *bag);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwBag, tw_bag_clear)
