/* Any raster that GDAL opens, read as physical values. */
#pragma once

#include "base/error.h"
#include "base/grid.h"

typedef enum {
    TW_SAMPLES_UINT8,
    TW_SAMPLES_UINT16,
    TW_SAMPLES_INT16,
    TW_SAMPLES_OTHER,
    TW_SAMPLES_COMPLEX
} TwSampleKind;

typedef struct {
    TwGrid grid;         /* of a raster that is rotated or south up: a north-up grid that covers it */
    double transform[6]; /* as in GDAL */
    int32_t width, height, band_count, block_width, block_height;
    TwSampleKind samples;
    bool north_up, georeferenced;
    double scale, offset; /* of the first band, as stored with it */
    double nodata;        /* NaN if there is none */
    double unit;          /* in metres, if the first band declares a length; otherwise 0 */
    TwKey stamp;          /* changes when the file does */
} TwHeader;

typedef struct TwDataset TwDataset;

TwDataset *tw_dataset_open(const char *path, GError **error);
void tw_dataset_close(TwDataset *dataset);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwDataset, tw_dataset_close)

/* All but the stamp. Reading a CRS is slow, so a caller that knows it passes it; otherwise NULL. */
TW_CHECKED bool tw_dataset_header(TwDataset *dataset, const char *crs, TwHeader *header, GError **error);

/* Makes a stored number nodata, besides what the file declares. NaN adds none. */
void tw_dataset_set_nodata(TwDataset *dataset, double nodata);

/* Covers every file that the dataset is made of. */
TwKey tw_dataset_stamp(TwDataset *dataset);

/* Bands count from 0. The description may be empty; the wavelength is in the file's unit, or NaN. */
const char *tw_dataset_band_name(TwDataset *dataset, int band);
double tw_dataset_wavelength(TwDataset *dataset, int band);

/* Reads bands one after another, each `window` pixels of the file, with its scale applied and NaN for nodata. A complex
 * band gives its real part, and its number plus the number of bands gives the imaginary part. */
TW_CHECKED bool tw_dataset_read(TwDataset *dataset, const int *bands, size_t band_count, TwWindow window, float *values,
                                GError **error);

/* Reads the stored numbers of one band into rows that lie `stride` samples apart: as float, or as 16 bits. */
TW_CHECKED bool tw_dataset_read_stored(TwDataset *dataset, int band, TwWindow window, bool as_float, void *samples,
                                       size_t stride, GError **error);

/* A view of the dataset on another grid, which then owns it. `method` is near, bilinear or average. */
TwDataset *tw_dataset_warp(TwDataset *dataset, const TwHeader *header, const TwGrid *grid, const char *method,
                           GError **error);
