/* Corrections and intervals for predicted values, fitted on predictions for rows that the model did not learn from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { TW_MOST_KNOTS = 51 };

/* Straight between its knots, and level beyond them. `x` rises. With no knots it is the identity. */
typedef struct {
    int count;
    float x[TW_MOST_KNOTS], y[TW_MOST_KNOTS];
} TwCurve;

/* `y` may be `x`. */
void tw_curve_apply(const TwCurve *curve, const float *x, size_t count, float *y);

/* Gives the predictions the distribution of the reference, which undoes their pull towards the middle. `trim` is the
 * share at each end that has no knots. */
TwCurve tw_match_quantiles(const float *predicted, const float *reference, size_t count, int knots, double trim);

/* How a value is put on the map. */
typedef struct {
    float least, greatest;
    bool whole;
} TwRounding;

void tw_round_as_mapped(TwRounding rounding, float *values, size_t count);

/* An interval reaches below(value) and above(value) times (spread + floor) from the value. */
typedef struct {
    TwCurve below, above;
    float floor;
} TwIntervals;

/* Fits intervals that, as mapped, hold `coverage` of the reference values wherever the prediction is in any doubt. */
TwIntervals tw_fit_intervals(const float *predicted, const float *spread, const float *reference, size_t count,
                             double coverage, TwRounding rounding);

/* Intervals with no knots give NaN. */
void tw_intervals_apply(const TwIntervals *intervals, TwRounding rounding, const float *values, const float *spread,
                        size_t count, float *low, float *high);
