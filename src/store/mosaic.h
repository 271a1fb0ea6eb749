/* Layers on a grid, as an HDF5 file that is also CF netCDF-4. docs/outputs.md gives the layout. */
#pragma once

#include "base/column.h"
#include "base/error.h"
#include "base/grid.h"

#include <jansson.h>

typedef struct {
    TwGrid grid;
    bool geographic;
    const char *unit; /* of projected coordinates */
    bool writes_axes; /* true on one rank */
    const json_t *crs_attributes;
    const TwBand *layers;
    size_t layer_count;
    const json_t *layer_attributes; /* by layer name; may be NULL */
    const json_t *facts;            /* anything else for the description; may be NULL */
    int chunk;                      /* pixels along a side */
} TwMosaicLayout;

typedef struct TwMosaic TwMosaic;

/* With a communicator (see tw_communicator), creating, writing and finishing are collective. */
TwMosaic *tw_mosaic_create(const char *path, const TwMosaicLayout *layout, const void *communicator, GError **error);

/* Writes whole chunks of a layer. A rank that has none this round passes an empty window. */
TW_CHECKED bool tw_mosaic_write(TwMosaic *mosaic, size_t layer, TwWindow window, const void *values, GError **error);
TW_CHECKED bool tw_mosaic_finish(TwMosaic *mosaic, GError **error);

/* Opens a mosaic for reading, on one rank. */
TwMosaic *tw_mosaic_open(const char *path, GError **error);

/* Of a mosaic that was opened, only the grid, the facts and the layers with their attributes are filled in. */
const TwMosaicLayout *tw_mosaic_layout(const TwMosaic *mosaic);
TW_CHECKED bool tw_mosaic_read(TwMosaic *mosaic, size_t layer, TwWindow window, void *values, GError **error);

void tw_mosaic_free(TwMosaic *mosaic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwMosaic, tw_mosaic_free)
