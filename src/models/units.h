/* The units that the learners without trees add up, each for a strip of TW_STRIP pixels whose features lie as in a
 * batch. Private to models/. */
#pragma once

#include "base/isa.h"
#include "models/numbers.h"

/* exp(-gamma x the squared distance to a centre). */
TW_DECLARE_KERNEL(void, tw_gaussian_unit,
                  (const float *features, size_t feature_count, const float *centre, float gamma, float *result));

/* An activation of the bias, which follows the weights, plus the weighted sum of the features. */
TW_DECLARE_KERNEL(void, tw_neuron_unit,
                  (const float *features, size_t feature_count, const float *weights, TwActivation activation,
                   float *result));

/* Multiplies the result by max(0, sign x (feature - knot)), or for a sign of 0 by the feature. */
TW_DECLARE_KERNEL(void, tw_hinge_unit, (const float *feature, float knot, float sign, float *result));

/* Adds the unit, times each of `count` weights, to strips that lie `stride` apart. */
TW_DECLARE_KERNEL(void, tw_add_unit,
                  (const float *unit, const float *weights, size_t count, float *sums, size_t stride));
