#include "stats/calibration.h"

#include <glib.h>
#include <gsl/gsl_sort_float.h>
#include <gsl/gsl_statistics_float.h>
#include <math.h>
#include <string.h>

enum { MOST_BINS = 12, FEWEST_DOUBTFUL = 50, ROWS_PER_BIN = 400 };

/* As a sum of ramps, one for each piece, which needs no search and vectorises. */
void tw_curve_apply(const TwCurve *curve, const float *x, size_t count, float *y)
{
    enum { RUN = 512 };
    for (size_t first = 0; first < count; first += RUN) {
        size_t run = MIN(RUN, count - first);
        float sums[RUN];
        for (size_t i = 0; i < run; i++)
            sums[i] = curve->count > 0 ? curve->y[0] : x[first + i];
        for (int knot = 1; knot < curve->count; knot++) {
            float start = curve->x[knot - 1], width = curve->x[knot] - start,
                  slope = (curve->y[knot] - curve->y[knot - 1]) / width;
            for (size_t i = 0; i < run; i++) {
                float along = x[first + i] - start;
                along = along > 0 ? along : 0;
                sums[i] += slope * (along < width ? along : width);
            }
        }
        memcpy(y + first, sums, run * sizeof *y);
    }
}

/* Points with the same x become one knot at their mean. */
static TwCurve curve_through(const float *x, const float *y, int count)
{
    TwCurve curve = {0};
    for (int first = 0, end = 0; first < count; first = end) {
        double sum = 0;
        for (; end < count && x[end] <= x[first]; end++)
            sum += y[end];
        curve.x[curve.count] = x[first];
        curve.y[curve.count++] = (float)(sum / (end - first));
    }
    return curve;
}

static float *sorted_copy(const float *values, size_t count)
{
    float *copy = g_memdup2(values, count * sizeof *values);
    gsl_sort_float(copy, 1, count);
    return copy;
}

static float quantile(const float *sorted, size_t count, double share)
{
    return (float)gsl_stats_float_quantile_from_sorted_data(sorted, 1, count, share);
}

TwCurve tw_match_quantiles(const float *predicted, const float *reference, size_t count, int knots, double trim)
{
    g_autofree float *from = sorted_copy(predicted, count);
    g_autofree float *to = sorted_copy(reference, count);
    float x[TW_MOST_KNOTS], y[TW_MOST_KNOTS];
    for (int i = 0; i < knots; i++) {
        x[i] = quantile(from, count, trim + (1 - 2 * trim) * i / (knots - 1));
        y[i] = quantile(to, count, trim + (1 - 2 * trim) * i / (knots - 1));
    }
    return curve_through(x, y, knots);
}

void tw_round_as_mapped(TwRounding rounding, float *values, size_t count)
{
    float shift_to_units = rounding.whole ? 0x1.8p23F : 0;
    for (size_t i = 0; i < count; i++) {
        float value = values[i] < rounding.least ? rounding.least : values[i];
        values[i] = (value > rounding.greatest ? rounding.greatest : value) + shift_to_units - shift_to_units;
    }
}

void tw_intervals_apply(const TwIntervals *intervals, TwRounding rounding, const float *values, const float *spread,
                        size_t count, float *low, float *high)
{
    float floor = intervals->below.count > 0 ? intervals->floor : NAN;
    tw_curve_apply(&intervals->below, values, count, low);
    tw_curve_apply(&intervals->above, values, count, high);
    for (size_t i = 0; i < count; i++) {
        low[i] = values[i] - low[i] * (spread[i] + floor);
        high[i] = values[i] + high[i] * (spread[i] + floor);
    }
    tw_round_as_mapped(rounding, low, count);
    tw_round_as_mapped(rounding, high, count);
}

/* Errors are lopsided near the ends of a scale, so each side has a reach of its own for each bin of the predictions. */
static void fit_reaches(TwIntervals *intervals, const float *predicted, const float *spread, const float *reference,
                        size_t count, double coverage)
{
    g_autofree size_t *order = g_new(size_t, count);
    g_autofree float *errors = g_new(float, count);
    gsl_sort_float_index(order, predicted, 1, count);
    int bins = (int)CLAMP(count / ROWS_PER_BIN, 1, MOST_BINS);
    float centres[MOST_BINS], below[MOST_BINS], above[MOST_BINS];
    for (int bin = 0; bin < bins; bin++) {
        size_t first = count * (size_t)bin / (size_t)bins, size = count * (size_t)(bin + 1) / (size_t)bins - first;
        for (size_t i = 0; i < size; i++) {
            size_t row = order[first + i];
            errors[i] = (reference[row] - predicted[row]) / (spread[row] + intervals->floor);
        }
        gsl_sort_float(errors, 1, size);
        centres[bin] = predicted[order[first + size / 2]];
        below[bin] = MAX(-quantile(errors, size, (1 - coverage) / 2), 0);
        above[bin] = MAX(quantile(errors, size, (1 + coverage) / 2), 0);
    }
    intervals->below = curve_through(centres, below, bins);
    intervals->above = curve_through(centres, above, bins);
}

/* The factor by which one row's interval must widen to hold its reference value, once it is rounded. */
static float needed_factor(const TwIntervals *intervals, TwRounding rounding, float value, float spread,
                           float reference)
{
    float distance = reference - value;
    if (rounding.whole)
        distance =
            reference > value ? MAX(ceilf(reference) - 0.5F - value, 0) : MIN(floorf(reference) + 0.5F - value, 0);
    float reach = 0;
    tw_curve_apply(distance > 0 ? &intervals->above : &intervals->below, &value, 1, &reach);
    return distance == 0 ? 0 : MIN(fabsf(distance) / (MAX(reach, 0) * (spread + intervals->floor)), 100);
}

static TwIntervals fit_intervals(const float *predicted, const float *spread, const float *reference, size_t count,
                                 double coverage, TwRounding rounding)
{
    double errors = 0;
    for (size_t i = 0; i < count; i++)
        errors += fabsf(reference[i] - predicted[i]);
    TwIntervals intervals = {.floor = (float)MAX(errors / (double)count / 2, 1e-20)};
    fit_reaches(&intervals, predicted, spread, reference, count, coverage);

    g_autofree float *factors = g_new(float, count);
    for (size_t i = 0; i < count; i++)
        factors[i] = needed_factor(&intervals, rounding, predicted[i], spread[i], reference[i]);
    gsl_sort_float(factors, 1, count);
    float factor = factors[MIN((size_t)(coverage * (double)(count + 1)), count - 1)] * 1.00001F;
    for (int i = 0; i < intervals.below.count; i++) {
        intervals.below.y[i] *= factor;
        intervals.above.y[i] *= factor;
    }
    return intervals;
}

/* Where the members all say 0, as on water, they are right. Much of that would fill the coverage by itself, and leave
 * the other intervals far too narrow. */
TwIntervals tw_fit_intervals(const float *predicted, const float *spread, const float *reference, size_t count,
                             double coverage, TwRounding rounding)
{
    g_autofree float *doubtful = g_new(float, 3 * count);
    size_t kept = 0;
    bool has_spread = false;
    for (size_t i = 0; i < count; i++)
        has_spread |= spread[i] > 0;
    for (size_t i = 0; i < count; i++) {
        doubtful[kept] = predicted[i];
        doubtful[count + kept] = spread[i];
        doubtful[2 * count + kept] = reference[i];
        kept += predicted[i] >= rounding.least + 0.5F && (spread[i] > 0 || !has_spread);
    }
    return kept < FEWEST_DOUBTFUL
               ? fit_intervals(predicted, spread, reference, count, coverage, rounding)
               : fit_intervals(doubtful, doubtful + count, doubtful + 2 * count, kept, coverage, rounding);
}
