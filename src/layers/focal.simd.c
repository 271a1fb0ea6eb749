/* The method of van Herk. A line is cut into segments as long as the square, so that any span is the end of one segment
 * and the start of the next. Segments start at fixed places on the ground, which fixes the order of every sum. */
#include "layers/focal.h"

#include "base/column.h"
#include "base/simd.h"

#include <math.h>

typedef enum { SUM, LEAST, GREATEST } Operation;

TW_INLINE double join(Operation operation, double a, double b)
{
    return operation == SUM ? a + b : operation == LEAST ? (a < b ? a : b) : (a > b ? a : b);
}

TW_INLINE void join_lanes(Operation operation, double *to, const double *a, const double *b, size_t lanes)
{
    _Pragma("GCC ivdep") for (size_t lane = 0; lane < lanes; lane++) to[lane] = join(operation, a[lane], b[lane]);
}

/* Joins each of `count` spans of `side` items. An item is `lanes` values, and the first lies at `place` on the ground.
 */
TW_INLINE void slide(Operation operation, const double *items, size_t lanes, int32_t place, int32_t count, int32_t side,
                     double *restrict spans, double *restrict running)
{
    for (int32_t start = tw_round_down(place, side) - place; start < count; start += side) {
        int32_t first = MAX(start, 0), last = start + side - 1;
        memcpy(running, items + last * lanes, lanes * sizeof *items);
        for (int32_t i = last; i >= first; i--) {
            if (i < last)
                join_lanes(operation, running, running, items + i * lanes, lanes);
            if (i < count)
                memcpy(spans + i * lanes, running, lanes * sizeof *items);
        }
        for (int32_t i = start + 1; i <= MIN(last, count - 1); i++) {
            if (i == start + 1)
                memcpy(running, items + (i + side - 1) * lanes, lanes * sizeof *items);
            else
                join_lanes(operation, running, running, items + (i + side - 1) * lanes, lanes);
            if (i >= 0)
                join_lanes(operation, spans + i * lanes, spans + i * lanes, running, lanes);
        }
    }
}

/* Along a row the segments take one value at a time, so a few whole passes are faster. */
enum { WIDEST_DIRECT_RADIUS = 5 };

TW_INLINE void join_directly(Operation operation, const double *row, size_t count, int32_t side, double *spans)
{
    memcpy(spans, row, count * sizeof *spans);
    for (int32_t k = 1; k < side; k++)
        join_lanes(operation, spans, spans, row + k, count);
}

/* `plane` covers the grown window, and is followed by as much room again. */
TW_INLINE void slide_square(Operation operation, double *plane, TwWindow window, int radius, double *result)
{
    TwWindow grown = tw_window_grow(window, radius);
    size_t width = (size_t)grown.width;
    double *columns = plane + tw_window_pixels(grown), running = 0;
    slide(operation, plane, width, grown.row, window.height, 2 * radius + 1, columns, columns + window.height * width);
    for (size_t row = 0; row < (size_t)window.height; row++, columns += width, result += window.width) {
        if (radius > WIDEST_DIRECT_RADIUS)
            slide(operation, columns, 1, grown.column, window.width, 2 * radius + 1, result, &running);
        else
            join_directly(operation, columns, (size_t)window.width, 2 * radius + 1, result);
    }
}

static void sum_square(double *plane, TwWindow window, int radius, double *result)
{
    slide_square(SUM, plane, window, radius, result);
}

static void find_moments(const float *values, TwWindow window, int radius, double *plane, const TwFocal *results)
{
    size_t all = tw_window_pixels(tw_window_grow(window, radius)), pixels = tw_window_pixels(window);
    double *count = results->count, *mean = results->mean, *squares = results->squares;
    int gaps = 0;
    for (size_t i = 0; i < all; i++)
        gaps |= values[i] != values[i];
    for (size_t i = 0; i < (gaps ? all : 0); i++)
        plane[i] = values[i] == values[i] ? 1 : 0;
    if (gaps)
        sum_square(plane, window, radius, count);
    for (size_t i = 0; i < (gaps ? 0 : pixels); i++)
        count[i] = (2 * radius + 1) * (2 * radius + 1);

    for (size_t i = 0; i < all; i++)
        plane[i] = values[i] == values[i] ? values[i] : 0;
    sum_square(plane, window, radius, mean);
    for (size_t i = 0; i < pixels; i++)
        mean[i] /= count[i];
    if (!squares)
        return;
    for (size_t i = 0; i < all; i++)
        plane[i] *= plane[i];
    sum_square(plane, window, radius, squares);
    for (size_t i = 0; i < pixels; i++) { /* what is left of a constant is rounding */
        double about_mean = squares[i] - count[i] * mean[i] * mean[i];
        squares[i] = about_mean > 4e-15 * squares[i] ? about_mean : 0;
    }
}

void TW_KERNEL(tw_focal)(const float *values, TwWindow window, int radius, const TwFocal *results)
{
    TwWindow grown = tw_window_grow(window, radius);
    size_t all = tw_window_pixels(grown);
    tw_autofree_aligned double *plane = tw_alloc_aligned(2 * all + (size_t)grown.width, sizeof *plane);
    if (results->mean)
        find_moments(values, window, radius, plane, results);
    if (results->least) {
        for (size_t i = 0; i < all; i++)
            plane[i] = values[i] == values[i] ? values[i] : INFINITY;
        slide_square(LEAST, plane, window, radius, results->least);
    }
    if (results->greatest) {
        for (size_t i = 0; i < all; i++)
            plane[i] = values[i] == values[i] ? values[i] : -INFINITY;
        slide_square(GREATEST, plane, window, radius, results->greatest);
    }
}
