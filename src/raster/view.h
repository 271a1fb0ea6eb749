/* A raster file as seen on the job's grid: read as it is where its pixels are the grid's, and resampled otherwise. */
#pragma once

#include "raster/dataset.h"

#include <jansson.h>

/* What to look for in a folder or archive. */
#define TW_RASTER_ENDINGS ".tif|.tiff|.img|.vrt|.jp2|.asc|.nc|.hgt|.bil|.bsq|.bip"

typedef struct {
    char *path;
    TwHeader header;
    TwWindow reach; /* the pixels of the grid that it may touch */
    bool aligned;   /* then `reach` is exactly where it lies */
    const char *method;
    double nodata; /* a stored number that the file does not declare, or NaN */
    TwGrid grid;
    TwDataset *dataset; /* opened at the first read */
} TwView;

/* Reads a file's header as bytes that any rank can make a view of. */
TW_CHECKED bool tw_view_inspect(const char *path, GByteArray *header, GError **error);

/* `crs` is for a file that has none, and may be NULL. Sets `bands` to a list of {name, wavelength} if it is not NULL.
 */
TwView *tw_view_new(const char *path, GBytes *header, const char *crs, json_t **bands);
void tw_view_free(TwView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwView, tw_view_free)

/* Finds where the raster lies on a grid. One with no CRS must have the size of `whole`, the grid before any cropping.
 * `method` is near, bilinear or average, or NULL to average finer rasters and interpolate others that are not complex.
 */
TW_CHECKED bool tw_view_place(TwView *view, const TwGrid *grid, const TwGrid *whole, const char *method,
                              GError **error);

/* As tw_dataset_read(), for any window of the grid. */
TW_CHECKED bool tw_view_read(TwView *view, const int *bands, size_t band_count, TwWindow window, float *values,
                             GError **error);
