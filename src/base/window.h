/* A rectangle of pixels. Rows run from north to south. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t column, row, width, height;
} TwWindow;

static inline size_t tw_window_pixels(TwWindow window)
{
    return (size_t)window.width * (size_t)window.height;
}

static inline bool tw_window_is_empty(TwWindow window)
{
    return window.width <= 0 || window.height <= 0;
}

static inline bool tw_window_equal(TwWindow a, TwWindow b)
{
    return a.column == b.column && a.row == b.row && a.width == b.width && a.height == b.height;
}

static inline TwWindow tw_window_intersection(TwWindow a, TwWindow b)
{
    int32_t column = MAX(a.column, b.column), row = MAX(a.row, b.row);
    int32_t right = MIN(a.column + a.width, b.column + b.width), bottom = MIN(a.row + a.height, b.row + b.height);
    return right > column && bottom > row ? (TwWindow){column, row, right - column, bottom - row} : (TwWindow){0};
}

static inline bool tw_window_meets(TwWindow a, TwWindow b)
{
    return !tw_window_is_empty(tw_window_intersection(a, b));
}

static inline TwWindow tw_window_union(TwWindow a, TwWindow b)
{
    if (tw_window_is_empty(a) || tw_window_is_empty(b))
        return tw_window_is_empty(a) ? b : a;
    int32_t column = MIN(a.column, b.column), row = MIN(a.row, b.row);
    return (TwWindow){column, row, MAX(a.column + a.width, b.column + b.width) - column,
                      MAX(a.row + a.height, b.row + b.height) - row};
}

static inline TwWindow tw_window_grow(TwWindow window, int32_t halo)
{
    return (TwWindow){window.column - halo, window.row - halo, window.width + 2 * halo, window.height + 2 * halo};
}

static inline bool tw_window_holds(TwWindow window, int32_t column, int32_t row)
{
    return tw_window_meets(window, (TwWindow){column, row, 1, 1});
}

/* Where a pixel lies in a row-major array that covers the window. */
static inline size_t tw_window_index(TwWindow window, int32_t column, int32_t row)
{
    return (size_t)(row - window.row) * (size_t)window.width + (size_t)(column - window.column);
}

/* The largest multiple of `step` that is not above `value`. */
static inline int32_t tw_round_down(int32_t value, int32_t step)
{
    return value - ((value % step) + step) % step;
}

/* Copies the pixels that two windows share. */
static inline void tw_window_copy(void *to, TwWindow to_window, const void *from, TwWindow from_window,
                                  size_t pixel_size)
{
    TwWindow shared = tw_window_intersection(to_window, from_window);
    for (int32_t row = shared.row; row < shared.row + shared.height; row++)
        memcpy((char *)to + tw_window_index(to_window, shared.column, row) * pixel_size,
               (const char *)from + tw_window_index(from_window, shared.column, row) * pixel_size,
               (size_t)shared.width * pixel_size);
}
