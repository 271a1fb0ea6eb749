/* Statistics in a moving square, at a cost that does not grow with it. */
#pragma once

#include "base/isa.h"
#include "base/window.h"

/* Each is over the valid pixels of the square, and NULL if it is not wanted. `squares` is their sum about the mean. */
typedef struct {
    double *count, *mean, *squares, *least, *greatest;
} TwFocal;

/* `values` cover the window grown by `radius`, with NaN for nodata. The results cover the window, and have the same
 * bits in whichever window a pixel is asked for. */
TW_DECLARE_KERNEL(void, tw_focal, (const float *values, TwWindow window, int radius, const TwFocal *results));

/* The pixels of the window itself, out of values that cover it grown by `radius`. */
static inline void tw_focal_centres(const float *values, TwWindow window, int radius, float *centres)
{
    tw_window_copy(centres, window, values, tw_window_grow(window, radius), sizeof *centres);
}
