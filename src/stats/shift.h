/* How the same ground looks different at two times, for reasons other than change: another sensor, say. */
#pragma once

#include "stats/calibration.h"

/* base = other + correction(other). A sensor shifts dark and bright ground differently, so it is a curve. */
typedef struct {
    TwCurve correction;
    double mean; /* of other - base, on stable pixels */
} TwShift;

/* Both are [feature][pixel], with no NaN. Stable pixels are found along the way, so fewer than half may have changed.
 * Returns how many there are. */
size_t tw_fit_shifts(const float *base, const float *other, size_t features, size_t pixels, TwShift *shifts);
