#include "stats/shift.h"

#include <glib.h>
#include <gsl/gsl_statistics_float.h>
#include <math.h>
#include <stdint.h>

enum { ROUNDS = 4, KNOTS = 25 };

/* base = other x gain + offset, which is enough to tell which pixels are stable */
typedef struct {
    double gain, offset, mean;
} Line;

/* A pixel is stable if its mean squared residual is at most this many times the median of all pixels. */
static const float STABLE_DISTANCE = 3;

/* Matches mean and spread, which unlike least squares treats both times alike. */
static Line match(const float *base, const float *other, const uint8_t *stable, size_t pixels)
{
    double count = 0, sums[2] = {0, 0}, squares[2] = {0, 0};
    for (size_t i = 0; i < pixels; i++) {
        double b = stable[i] ? base[i] - base[0] : 0, o = stable[i] ? other[i] - other[0] : 0;
        count += stable[i];
        sums[0] += b;
        sums[1] += o;
        squares[0] += b * b;
        squares[1] += o * o;
    }
    double gain = sqrt((squares[0] - sums[0] * sums[0] / count) / (squares[1] - sums[1] * sums[1] / count));
    double base_mean = base[0] + sums[0] / count, other_mean = other[0] + sums[1] / count;
    gain = isnormal(gain) ? gain : 1;
    return (Line){gain, base_mean - gain * other_mean, other_mean - base_mean};
}

/* Adds each pixel's squared residual, in units of the median residual. */
static void add_distances(const float *base, const float *other, Line shift, size_t pixels, float *scratch,
                          float *distances)
{
    for (size_t i = 0; i < pixels; i++)
        scratch[i] = fabsf((float)(other[i] * shift.gain + shift.offset) - base[i]);
    float unit = (float)gsl_stats_float_median(scratch, 1, pixels);
    for (size_t i = 0; i < pixels; i++) {
        float residual = (float)(other[i] * shift.gain + shift.offset) - base[i];
        distances[i] += unit > 0 ? residual * residual / (unit * unit) : (float)(residual != 0);
    }
}

size_t tw_fit_shifts(const float *base, const float *other, size_t features, size_t pixels, TwShift *shifts)
{
    g_autofree float *scratch = g_new(float, pixels);
    g_autofree float *distances = g_new(float, pixels);
    g_autofree uint8_t *stable = g_malloc(pixels);
    g_autofree Line *lines = g_new(Line, features);
    size_t count = 0;
    for (size_t f = 0; f < features; f++) {
        for (size_t i = 0; i < pixels; i++)
            scratch[i] = base[f * pixels + i] - other[f * pixels + i];
        lines[f] = (Line){1, gsl_stats_float_median(scratch, 1, pixels), 0};
    }
    for (int round = 0; round < ROUNDS; round++) {
        memset(distances, 0, pixels * sizeof *distances);
        for (size_t f = 0; f < features; f++)
            add_distances(base + f * pixels, other + f * pixels, lines[f], pixels, scratch, distances);
        float limit = STABLE_DISTANCE *
                      (float)gsl_stats_float_median(memcpy(scratch, distances, pixels * sizeof *scratch), 1, pixels);
        count = 0;
        for (size_t i = 0; i < pixels; i++)
            count += stable[i] = distances[i] <= limit;
        for (size_t f = 0; f < features; f++)
            lines[f] = match(base + f * pixels, other + f * pixels, stable, pixels);
    }
    for (size_t f = 0; f < features; f++) {
        for (size_t i = 0, kept = 0; i < pixels; kept += stable[i++]) {
            scratch[kept] = other[f * pixels + i];
            distances[kept] = base[f * pixels + i];
        }
        TwCurve curve = tw_match_quantiles(scratch, distances, count, KNOTS, 0.005);
        for (int knot = 0; knot < curve.count; knot++)
            curve.y[knot] -= curve.x[knot];
        shifts[f] = (TwShift){curve, lines[f].mean};
    }
    return count;
}
