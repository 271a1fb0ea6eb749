/* The band files of a series, read as stored and as fast as they inflate.
 *
 * A Deflate TIFF is read block by block from its table of offsets; any other file goes through GDAL. A source stays
 * open while the limit on open files allows, and is otherwise opened for each read. */
#pragma once

#include "raster/dataset.h"

typedef struct TwSource TwSource;

/* Opens nothing yet. */
TwSource *tw_source_new(const char *path);
void tw_source_free(TwSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwSource, tw_source_free)

/* Also checks that the file is not cut short. Files with the same tags cost GDAL's time only once. */
TW_CHECKED bool tw_source_header(TwSource *source, TwHeader *header, GError **error);

/* Whether anything in a part of the window is wanted. A block that is not stays unread, and its samples undefined. */
typedef struct {
    bool (*test)(const void *context, TwWindow part);
    const void *context;
} TwWanted;

/* Reads a window, which lies within the file, as 16-bit samples into rows `stride` samples apart. `wanted` may be NULL.
 */
TW_CHECKED bool tw_source_read(TwSource *source, int band, TwWindow window, const TwWanted *wanted, uint16_t *samples,
                               size_t stride, GError **error);

TW_CHECKED bool tw_source_read_float(TwSource *source, int band, TwWindow window, float *samples, size_t stride,
                                     GError **error);
