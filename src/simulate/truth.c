/* The true cover of the simulated landscape, and strips of canopy height over it as an aircraft would survey them. */
#include "base/files.h"
#include "raster/crs.h"
#include "raster/writer.h"
#include "simulate/archive.h"
#include "simulate/noise.h"

#include <math.h>

enum { BLOCK = 256, STRIP_WIDTH = 256, LONGEST_STRIP = 24000, CROWN = 4 }; /* the last three in metres */
static const float NO_RETURN = -9999;

bool tw_write_true_cover(const TwArchive *archive, bool cleared, GError **error)
{
    g_autofree char *path =
        g_build_filename(archive->folder, cleared ? "true_cover_cleared.tif" : "true_cover.tif", NULL);
    g_autoptr(TwWriter) writer = tw_writer_create(path, &archive->grid, TW_UINT8, 1, UINT8_MAX, error);
    TwWindow extent = archive->grid.extent;
    bool written = writer != NULL;
    for (int32_t row = extent.row; written && row < extent.row + extent.height; row += BLOCK) {
        TwWindow window = tw_window_intersection((TwWindow){extent.column, row, extent.width, BLOCK}, extent);
        g_auto(TwLandscape) land = tw_landscape(archive->seed, window, cleared);
        g_autofree uint8_t *percent = g_malloc(tw_window_pixels(window));
        tw_column_from_float((TwColumn){TW_UINT8, 0.01, 0, percent}, tw_window_pixels(window), land.cover);
        written = tw_writer_write(writer, 0, window, percent, error);
    }
    return written && tw_writer_finish(writer, error);
}

/* Three strips run north to south, and the last crosses them. */
static TwGrid strip_grid(const TwArchive *archive, int strip)
{
    TwWindow extent = g_array_index(archive->tiles, TwWindow, 0);
    for (guint i = 1; i < archive->tiles->len; i++) /* crops of more than two tiles in a row have gaps between them */
        if (tw_window_meets(tw_window_grow(extent, 1), g_array_index(archive->tiles, TwWindow, i)))
            extent = tw_window_union(extent, g_array_index(archive->tiles, TwWindow, i));
    bool crossing = strip == TW_LIDAR_STRIPS - 1;
    int length = (int)MIN(0.8 * 30 * (crossing ? extent.width : extent.height), LONGEST_STRIP);
    double x = tw_grid_x(&archive->grid, extent.column + extent.width * (crossing ? 0.5 : 0.22 + 0.28 * strip)),
           y = tw_grid_y(&archive->grid, extent.row + extent.height * (crossing ? 0.4 : 0.5));
    int width = crossing ? length : STRIP_WIDTH, height = crossing ? STRIP_WIDTH : length;
    const char *utm = tw_crs_parse("EPSG:32610");
    TwGrid grid;
    tw_crs_transform(archive->grid.crs, utm, 1, &x, &y);
    tw_grid_init(&grid, utm, (double[]){round(x - width / 2.0), round(y + height / 2.0)}, (double[]){1, 1}, width,
                 height);
    return grid;
}

/* Each square the size of a crown is a tree with a chance equal to the cover. */
static void grow_trees(const TwArchive *archive, const TwGrid *grid, TwWindow window, float *heights)
{
    TwBox box = tw_grid_box(grid, window);
    double x[3] = {box.left, box.right, box.left}, y[3] = {box.top, box.top, box.bottom};
    tw_crs_transform(grid->crs, archive->grid.crs, 3, x, y);
    TwWindow pixels = tw_window_grow(tw_crs_window(&archive->grid, grid->crs, box), 1);
    g_auto(TwLandscape) land = tw_landscape(archive->seed, pixels, false);
    for (int32_t i = 0; i < window.width * window.height; i++) {
        int32_t column = i % window.width, row = i / window.width;
        double across = (column + 0.5) / window.width, down = (row + 0.5) / window.height;
        float cover = land.cover[tw_window_index(
            pixels,
            (int32_t)floor(tw_grid_column(&archive->grid, x[0] + (x[1] - x[0]) * across + (x[2] - x[0]) * down)),
            (int32_t)floor(tw_grid_row(&archive->grid, y[0] + (y[1] - y[0]) * across + (y[2] - y[0]) * down)))];
        float chance =
            (float)tw_random_at(archive->seed, TW_DRAW_SIMULATION, tw_round_down(window.column + column, CROWN),
                                tw_round_down(window.row + row, CROWN));
        heights[i] = rintf(chance < cover ? 6 + 30 * (cover - chance) : 3 * (1 - chance));
    }
}

bool tw_write_lidar_strip(const TwArchive *archive, int strip, GError **error)
{
    TwGrid grid = strip_grid(archive, strip);
    TwWindow extent = grid.extent;
    g_autofree char *folder = g_build_filename(archive->folder, "lidar", NULL);
    g_autofree char *path = g_strdup_printf("%s/strip%d_CHM.tif", folder, strip + 1);
    g_autoptr(TwWriter) writer =
        tw_make_folder(folder, error) ? tw_writer_create(path, &grid, TW_FLOAT32, 1, NO_RETURN, error) : NULL;
    g_autofree float *heights = g_new(float, BLOCK *BLOCK);
    bool written = writer != NULL, crossing = extent.width > extent.height;
    for (int32_t along = 0; written && along < MAX(extent.width, extent.height); along += BLOCK) {
        TwWindow window = tw_window_intersection(
            (TwWindow){extent.column + (crossing ? along : 0), extent.row + (crossing ? 0 : along), BLOCK, BLOCK},
            extent);
        grow_trees(archive, &grid, window, heights);
        for (int32_t i = 0; i < window.width * window.height; i++) { /* the aircraft weaves */
            int32_t forward = along + (crossing ? i % window.width : i / window.width),
                    aside = crossing ? i / window.width : i % window.width;
            heights[i] = fabsf((float)aside - STRIP_WIDTH / 2.0F - 18 * sinf((float)forward / 400)) > 108 ? NO_RETURN
                                                                                                          : heights[i];
        }
        written = tw_writer_write(writer, 0, window, heights, error);
    }
    return written && tw_writer_finish(writer, error);
}
