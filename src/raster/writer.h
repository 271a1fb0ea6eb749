/* Writing rasters through GDAL. */
#pragma once

#include "base/column.h"
#include "base/error.h"
#include "base/grid.h"

typedef struct TwWriter TwWriter;

/* A tiled Deflate GeoTIFF, encoded as USGS encodes ARD. `nodata` may be NaN for none. */
TwWriter *tw_writer_create(const char *path, const TwGrid *grid, TwType type, int band_count, double nodata,
                           GError **error);

/* Writes stored values to a window of the grid. Bands count from 0. */
TW_CHECKED bool tw_writer_write(TwWriter *writer, int band, TwWindow window, const void *values, GError **error);

/* `name` may be NULL, and `wavelength` 0. */
void tw_writer_name_band(TwWriter *writer, int band, const char *name, double wavelength);

/* Flushes and closes the file. The writer must still be freed. */
TW_CHECKED bool tw_writer_finish(TwWriter *writer, GError **error);
void tw_writer_free(TwWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwWriter, tw_writer_free)

/* How a layer of whole numbers is drawn: a colour (0xRRGGBB) and, for classes, a name for each value from 0. */
typedef struct {
    size_t count;
    uint32_t *colours;
    char **names; /* may be NULL, and so may any of them */
} TwLegend;

void tw_legend_clear(TwLegend *legend);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwLegend, tw_legend_clear)

/* The text of a VRT that shows a layer of an HDF5 file, which lies beside it unless its path is absolute. `legend` may
 * be NULL. */
char *tw_vrt_text(const char *file_name, const TwBand *layer, const TwGrid *grid, const TwLegend *legend);

/* Copies a window of a VRT, given as its text, to a Cloud Optimized GeoTIFF. Overviews of classes take the commonest.
 */
TW_CHECKED bool tw_write_cog(const char *vrt, TwWindow window, bool classes, const char *path, GError **error);

/* A PNG of red, green, blue and alpha bytes. */
GBytes *tw_png_encode(const uint8_t *pixels, int width, int height);
