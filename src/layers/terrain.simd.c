#include "layers/terrain.h"

#include "base/column.h"
#include "base/elementary.h"
#include "base/simd.h"
#include "stats/moments.h"

/* The coefficients for steps of one pixel, and the mean square of the residuals: a list of each along a row. */
enum { A, B, C, D, E, RESIDUAL, TERMS };

typedef struct {
    const float *heights; /* at the corner of the row's first square */
    size_t stride, width;
    int radius;
    double *fit[TERMS], *columns[4];
} Row;

TW_INLINE void add_scaled(double *restrict sums, const double *restrict values, double weight, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * values[i];
}

/* In a whole square the terms x^2 - mean, y^2 - mean, xy, x and y are orthogonal, and each is a sum of sums. */
static void fit_whole_squares(const Row *row)
{
    int radius = row->radius;
    double side = 2 * radius + 1, mean = radius * (radius + 1) / 3.0, linear = side * mean, quadratic = 0;
    double *restrict plain = row->columns[0], *restrict sloped = row->columns[1], *restrict curved = row->columns[2],
                     *restrict squared = row->columns[3];
    memset(plain, 0, (4 + TERMS) * row->stride * sizeof(double));
    for (int step = -radius; step <= radius; step++) {
        const float *heights = row->heights + (size_t)(step + radius) * row->stride;
        double bend = 3 * step * step - 3 * mean;
        quadratic += bend * bend;
        for (size_t i = 0; i < row->stride; i++) {
            plain[i] += heights[i];
            sloped[i] -= step * (double)heights[i];
            curved[i] += bend * heights[i];
            squared[i] += (double)heights[i] * heights[i];
        }
    }
    for (int step = -radius; step <= radius; step++) {
        add_scaled(row->fit[A], plain + step + radius, 3 * step * step - 3 * mean, row->width);
        add_scaled(row->fit[B], curved + step + radius, 1, row->width);
        add_scaled(row->fit[C], sloped + step + radius, step, row->width);
        add_scaled(row->fit[D], plain + step + radius, step, row->width);
        add_scaled(row->fit[E], sloped + step + radius, 1, row->width);
        add_scaled(row->fit[RESIDUAL], squared + step + radius, 1, row->width);
    }
    memset(sloped, 0, row->width * sizeof(double));
    for (int step = 0; step <= 2 * radius; step++)
        add_scaled(sloped, plain + step, 1, row->width);
    double norms[RESIDUAL] = {side * quadratic, side * quadratic, linear * linear, side * linear, side * linear},
           *restrict left = row->fit[RESIDUAL];
    for (size_t i = 0; i < row->width; i++)
        left[i] = (left[i] - sloped[i] * sloped[i] / (side * side)) / (side * side);
    for (int term = A; term < RESIDUAL; term++) {
        double *restrict own = row->fit[term], share = 1 / (norms[term] * side * side),
                         scale = (term <= B ? 3 : 1) / norms[term];
        for (size_t i = 0; i < row->width; i++) {
            left[i] -= own[i] * own[i] * share;
            own[i] *= scale;
        }
    }
}

static void fit_broken_square(const Row *row, size_t x)
{
    enum { HEIGHT = RESIDUAL, CONSTANT, SIZE };
    double sums[SIZE][SIZE] = {{0}}, centre = row->heights[row->radius * (row->stride + 1) + x];
    for (int north = row->radius; north >= -row->radius; north--) {
        const float *heights = row->heights + (size_t)(row->radius - north) * row->stride + x;
        for (int east = -row->radius; east <= row->radius; east++, heights++) {
            double terms[SIZE] = {east * east, north * north, east * north, east, north, *heights - centre, 1};
            for (int i = 0; i < SIZE && !isnan(*heights); i++)
                for (int k = 0; k < SIZE; k++)
                    sums[i][k] += terms[i] * terms[k];
        }
    }
    double count = sums[CONSTANT][CONSTANT];
    bool fitted[SIZE] = {false};
    for (const int *term = (const int[]){CONSTANT, D, E, C, A, B, -1}; *term >= 0; term++)
        if ((fitted[*term] = sums[*term][*term] > 1e-4))
            tw_sweep(sums[0], SIZE, (size_t)*term);
    for (int term = A; term < RESIDUAL; term++)
        row->fit[term][x] = count < 3 ? NAN : fitted[term] ? sums[term][HEIGHT] : 0;
    row->fit[RESIDUAL][x] = count < 3 ? NAN : sums[HEIGHT][HEIGHT] / count;
}

static void measure_row(const TwTerrain *terrain, const Row *row, TwTerrainMeasure measure, float *restrict result)
{
    const double degrees = 180 / G_PI, up = tw_sin(terrain->sun_elevation / degrees),
                 level = tw_cos(terrain->sun_elevation / degrees);
    const double east = level * tw_sin(terrain->sun_azimuth / degrees),
                 north = level * tw_cos(terrain->sun_azimuth / degrees);
    const double *const as = row->fit[A], *const bs = row->fit[B], *const cs = row->fit[C], *const ds = row->fit[D],
                        *const es = row->fit[E];
    const double *residuals = row->fit[RESIDUAL];
    const float *centres = row->heights + row->radius * (row->stride + 1);

/* On level ground, where these divide by 0, they are 0. */
#define ALONG ((a * d * d + b * e * e + c * d * e) / (g + 1e-100))
#define ACROSS ((b * d * d + a * e * e - c * d * e) / (g + 1e-100))
#define MEASURE(name, value)                                                                                           \
    case name:                                                                                                         \
        for (size_t i = 0, count = row->width; i < count; i++) {                                                       \
            G_GNUC_UNUSED double a = as[i], b = bs[i], c = cs[i], d = ds[i], e = es[i], g = d * d + e * e;             \
            result[i] = (float)(value);                                                                                \
        }                                                                                                              \
        return
    switch (measure) {
        MEASURE(TW_ELEVATION, centres[i]);
        MEASURE(TW_SLOPE, degrees * tw_atan2(sqrt(g), 1) + 0 * g);
        MEASURE(TW_ASPECT, 180 + degrees * tw_atan2(d == 0 ? -0.0 : d, e) + 0 * g);
        MEASURE(TW_SHADE, (up - d * east - e * north < 0 ? 0 : up - d * east - e * north) / sqrt(1 + g));
        MEASURE(TW_PROFILE, -2 * ALONG / ((1 + g) * sqrt(1 + g)));
        MEASURE(TW_PLAN, 2 * ACROSS / sqrt(g + 1e-100));
        MEASURE(TW_LONGITUDINAL, -2 * ALONG);
        MEASURE(TW_CROSS_SECTIONAL, -2 * ACROSS);
        MEASURE(TW_LEAST_CURVATURE, -a - b - sqrt((a - b) * (a - b) + c * c));
        MEASURE(TW_GREATEST_CURVATURE, -a - b + sqrt((a - b) * (a - b) + c * c));
        MEASURE(TW_FIT_ERROR, sqrt(residuals[i] < 0 ? 0 : residuals[i]));
    default:
        return;
    }
}

static void to_ground_units(const Row *row, double across, double up)
{
    double sizes[RESIDUAL] = {across * across, up * up, across * up, across, up};
    for (int term = A; term < RESIDUAL; term++) {
        double *own = row->fit[term], scale = 1 / sizes[term];
        for (size_t i = 0; i < row->width;
             i++) /* less is left only by rounding, and would give level ground an aspect */
            own[i] = fabs(own[i]) < 1e-10 ? 0 : own[i] * scale;
    }
}

void TW_KERNEL(tw_terrain)(const TwTerrain *terrain, const float *heights, TwWindow window, float *const *measures)
{
    Row row = {heights, (size_t)window.width + 2 * (size_t)terrain->radius, (size_t)window.width, terrain->radius};
    tw_autofree_aligned double *memory = tw_alloc_aligned((4 + TERMS) * row.stride, sizeof *memory);
    for (size_t i = 0; i < 4 + TERMS; i++)
        *(i < 4 ? &row.columns[i] : &row.fit[i - 4]) = memory + i * row.stride;
    for (size_t y = 0; y < (size_t)window.height; y++, row.heights += row.stride) {
        fit_whole_squares(&row);
        for (size_t x = 0; x < row.width; x++)
            if (isnan(row.fit[RESIDUAL][x]) && !isnan(row.heights[row.radius * (row.stride + 1) + x]))
                fit_broken_square(&row, x);
        to_ground_units(&row, terrain->spacing[y][0], terrain->spacing[y][1]);
        for (int measure = 0; measure < TW_TERRAIN_MEASURES; measure++)
            if (measures[measure])
                measure_row(terrain, &row, (TwTerrainMeasure)measure, measures[measure] + y * row.width);
    }
}
