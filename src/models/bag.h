/* Copies the rows of one tree out of the table, into the form that the split search reads. Private to the tree builder.
 */
#pragma once

#include "models/split.h"

/* label value = least + whole label x unit */
typedef struct {
    double least, unit;
} TwLabelScale;

TwBag tw_bag_make(const TwModelSettings *settings, const TwTrainingSet *set, int member, TwLabelScale *scale);

/* Turns rows of floats, which lie where their keys belong, into keys and bins. A value's bin is TW_OUTER_BINS +
 * (value - start) x per_unit, within the limits. */
enum { TW_OUTER_BINS = 8 };
TW_DECLARE_KERNEL(void, tw_encode_rows,
                  (TwBag * bag, size_t first, size_t count, const float *starts, const float *per_unit));

void tw_bag_clear(TwBag *bag);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwBag, tw_bag_clear)
