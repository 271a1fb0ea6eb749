/* On a map with larger pixels than its products, a series works at their size and averages the results. A single pixel
 * would not describe the ground that the reference is averaged over. */
#include "graph/series.h"
#include "raster/crs.h"

#include <math.h>

enum { FINE_SIDE = 1024, MOST_FINENESS = 512 };

void tw_series_choose_grid(TwSeriesState *state, const TwGrid *map)
{
    double ratio = tw_pixel_metres(map) / tw_pixel_metres(&state->layout.grid);
    int fineness = ratio >= 1.5 && *map->crs ? (int)MIN(round(ratio), MOST_FINENESS) : 1;
    bool refined = fineness > 1 && (double)fineness * MAX(map->extent.width, map->extent.height) < 1e8 &&
                   tw_grid_init(&state->grid, map->crs, (double[]){map->left, map->top},
                                (double[]){map->size_x / fineness, map->size_y / fineness},
                                map->extent.width * fineness, map->extent.height * fineness);
    state->grid = refined ? state->grid : *map;
    state->fineness = refined ? fineness : 1;
    state->map_extent = map->extent;
}

TwWindow tw_series_window(const TwSeriesState *state, TwWindow window)
{
    TwWindow map = state->map_extent, own = state->grid.extent;
    return (TwWindow){own.column + (window.column - map.column) * state->fineness,
                      own.row + (window.row - map.row) * state->fineness, window.width * state->fineness,
                      window.height * state->fineness};
}

/* A pixel is nodata if most of its parts are. */
static void average(TwColumn fine, TwWindow part, int32_t fineness, TwColumn column, TwWindow window)
{
    size_t width = (size_t)part.width * (size_t)fineness, count = width * (size_t)fineness;
    g_autofree float *values = g_new(float, count);
    g_autofree float *means = g_new(float, part.width);
    for (int32_t row = 0; row < part.height; row++) {
        tw_column_to_float(tw_column_from(fine, (size_t)row * count), count, values);
        for (int32_t i = 0; i < part.width; i++) {
            double sum = 0;
            int32_t valid = 0;
            for (const float *line = values + (size_t)i * (size_t)fineness; line < values + count; line += width) {
                for (int32_t k = 0; k < fineness; k++) {
                    sum += isnan(line[k]) ? 0 : line[k];
                    valid += !isnan(line[k]);
                }
            }
            means[i] = 2 * valid >= fineness * fineness ? (float)(sum / valid) : NAN;
        }
        tw_column_from_float(tw_column_from(column, tw_window_index(window, part.column, part.row + row)),
                             (size_t)part.width, means);
    }
}

static bool fill_part(TwNode *node, TwWindow part, const TwColumn *columns, TwWindow window, GError **error)
{
    const TwSeriesState *state = node->state;
    TwWindow fine_window = tw_series_window(state, part);
    TwColumn *fine = g_memdup2(columns, node->bands->len * sizeof *columns);
    for (guint band = 0; band < node->bands->len; band++)
        if (columns[band].data)
            tw_column_alloc(&fine[band], tw_window_pixels(fine_window));
    bool filled = tw_series_fill(node, fine_window, fine, error);
    for (guint band = 0; filled && band < node->bands->len; band++)
        if (columns[band].data)
            average(fine[band], part, state->fineness, columns[band], window);
    tw_columns_free(fine, node->bands->len);
    return filled;
}

bool tw_series_fill_map(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                        GError **error)
{
    (void)inputs;
    const TwSeriesState *state = node->state;
    if (state->fineness == 1)
        return tw_series_fill(node, window, columns, error);
    int32_t side = FINE_SIDE / state->fineness;
    for (int32_t row = window.row; row < window.row + window.height; row += side)
        for (int32_t column = window.column; column < window.column + window.width; column += side)
            if (!fill_part(node, tw_window_intersection((TwWindow){column, row, side, side}, window), columns, window,
                           error))
                return false;
    return true;
}
