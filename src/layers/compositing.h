/* The best observation of a week for each pixel, after WELD (Roy et al. 2010). docs/method.md states the rule. */
#pragma once

#include "layers/screening.h"

typedef enum { TW_CHOICE_RED, TW_CHOICE_NIR, TW_CHOICE_TEMPERATURE, TW_CHOICE_PLANES } TwChoicePlane;

/* What the best observation so far looked like, for each pixel in an order of the kernel's own. */
typedef struct {
    float *ndvi, *temperature;
    uint32_t *taken; /* the pixels that have one; all zero at the start of a week */
} TwBest;

/* Sets an observation against the best so far, on its top-of-atmosphere planes, and clears the bits in `usable` where
 * it loses. The caller takes the pixels that it won away from earlier observations. */
TW_DECLARE_KERNEL(void, tw_challenge_best,
                  (TwBest * best, uint16_t *const planes[TW_CHOICE_PLANES], const TwScaling scalings[TW_CHOICE_PLANES],
                   size_t groups, uint32_t *usable));
