#include "raster/view.h"

#include "base/bytes.h"
#include "base/column.h"
#include "base/json.h"
#include "raster/crs.h"

#include <math.h>

/* How far outside the grid a window may reach, for the sake of a halo. */
enum { MARGIN = 1024 };

bool tw_view_inspect(const char *path, GByteArray *header, GError **error)
{
    g_autoptr(TwDataset) dataset = tw_dataset_open(path, error);
    TwHeader own;
    if (!dataset || !tw_dataset_header(dataset, NULL, &own, error))
        return false;
    own.stamp = tw_dataset_stamp(dataset);
    TW_PUT(header, own);
    tw_put_text(header, own.grid.crs);
    for (int band = 0; band < own.band_count; band++) {
        double wavelength = tw_dataset_wavelength(dataset, band);
        tw_put_text(header, tw_dataset_band_name(dataset, band));
        TW_PUT(header, wavelength);
    }
    return true;
}

TwView *tw_view_new(const char *path, GBytes *header, const char *crs, json_t **bands)
{
    TwView *view = g_new0(TwView, 1);
    TwCursor cursor = tw_cursor(header);
    view->path = g_strdup(path);
    view->nodata = NAN;
    TW_TAKE(&cursor, view->header);
    const char *own = g_intern_string(tw_take_text(&cursor));
    view->header.grid.crs = crs && !*own && view->header.georeferenced ? crs : own;
    if (bands)
        *bands = json_array();
    for (int band = 0; bands && band < view->header.band_count; band++) {
        json_t *name = tw_json_string(tw_take_text(&cursor));
        double wavelength = NAN;
        TW_TAKE(&cursor, wavelength);
        json_array_append_new(*bands, json_pack("{so so}", "name", name, "wavelength", tw_json_real(wavelength)));
    }
    return view;
}

void tw_view_free(TwView *view)
{
    if (view->dataset)
        tw_dataset_close(view->dataset);
    g_free(view->path);
    g_free(view);
}

/* Software that knows no place on the ground writes coordinates that count the pixels. */
static bool counts_pixels(const TwGrid *grid)
{
    return !*grid->crs && grid->size_x == 1 && grid->size_y == 1 && fabs(grid->left) <= 1;
}

/* Without a CRS on both sides, all that relates two rasters is the same size or the same coordinates. */
static bool relate_without_crs(TwView *view, const TwGrid *whole, GError **error)
{
    TwHeader *header = &view->header;
    bool same_size = header->width == whole->extent.width && header->height == whole->extent.height;
    TwWindow place = tw_grid_window(whole, tw_grid_box(&header->grid, header->grid.extent));
    if (header->georeferenced && tw_window_meets(place, whole->extent) && !*header->grid.crs && !*whole->crs)
        return true;
    const char *lacking = *header->grid.crs ? "the map has" : "it has";
    if (!same_size)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: %s no CRS, so their sizes must match, but it has %d x %d pixels and the map has %d x %d; "
                       "set `crs` if it has coordinates",
                       view->path, lacking, header->width, header->height, whole->extent.width, whole->extent.height);
    if (!counts_pixels(&header->grid) && !counts_pixels(whole) &&
        (tw_window_is_empty(place) ||
         !tw_window_equal(tw_window_intersection(place, tw_window_grow(whole->extent, 1)), place)))
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: %s no CRS, and their coordinates differ though their sizes match; set `crs`", view->path,
                       lacking);
    header->grid = *whole;
    header->north_up = true;
    tw_grid_transform(whole, header->transform);
    return true;
}

bool tw_view_place(TwView *view, const TwGrid *grid, const TwGrid *whole, const char *method, GError **error)
{
    TwHeader *header = &view->header;
    if ((!*header->grid.crs || !*whole->crs) && !relate_without_crs(view, whole, error))
        return false;
    view->grid = tw_grid_with_extent(grid, tw_window_grow(grid->extent, MARGIN));
    view->aligned =
        header->north_up && tw_grid_place(grid, &header->grid, &view->reach) && tw_crs_close(&header->grid, grid->crs);
    if (view->aligned)
        return true;
    TwWindow reach = tw_crs_window(&view->grid, header->grid.crs, tw_grid_box(&header->grid, header->grid.extent));
    bool finer = (double)header->width * header->height > 2 * (double)tw_window_pixels(reach);
    view->reach = tw_window_is_empty(reach) ? reach : tw_window_grow(reach, 2);
    /* The phase of radar is random from pixel to pixel, so a mean of complex values loses their power. */
    view->method = method ? method : header->samples == TW_SAMPLES_COMPLEX ? "near" : finer ? "average" : "bilinear";
    return true;
}

static bool open_view(TwView *view, GError **error)
{
    if (view->dataset)
        return true;
    view->dataset = tw_dataset_open(view->path, error);
    if (view->dataset)
        tw_dataset_set_nodata(view->dataset, view->nodata);
    if (view->dataset && !view->aligned)
        view->dataset = tw_dataset_warp(view->dataset, &view->header, &view->grid, view->method, error);
    return view->dataset != NULL;
}

bool tw_view_read(TwView *view, const int *bands, size_t band_count, TwWindow window, float *values, GError **error)
{
    TwWindow file = view->aligned ? view->reach : view->grid.extent;
    TwWindow part = tw_window_intersection(tw_window_intersection(window, view->reach), file);
    TwWindow in_file = {part.column - file.column, part.row - file.row, part.width, part.height};
    if (tw_window_equal(part, window))
        return open_view(view, error) && tw_dataset_read(view->dataset, bands, band_count, in_file, values, error);
    tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, values}, band_count * tw_window_pixels(window));
    if (tw_window_is_empty(part))
        return true;
    g_autofree float *own = g_new(float, band_count *tw_window_pixels(part));
    if (!open_view(view, error) || !tw_dataset_read(view->dataset, bands, band_count, in_file, own, error))
        return false;
    for (size_t band = 0; band < band_count; band++)
        tw_window_copy(values + band * tw_window_pixels(window), window, own + band * tw_window_pixels(part), part,
                       sizeof *own);
    return true;
}
