/* Points and polygons from any OGR format or a CSV table, put on a grid. */
#pragma once

#include "base/error.h"
#include "base/grid.h"
#include "raster/table.h"

/* What to look for in a folder or archive. */
#define TW_SHAPE_ENDINGS ".gpkg|.shp|.geojson|.json|.kml|.kmz|.gml|.fgb|.sqlite|.gdb|.tab|.mif|.gpx|.geojsonl"
#define TW_X_NAMES "longitude|lon|long|lng|x|easting"
#define TW_Y_NAMES "latitude|lat|y|northing"

enum { TW_SHAPE_FIELDS = 3 };

typedef struct {
    void *geometry; /* an OGRGeometryH in the grid's CRS; NULL for a point, which is all in `reach` */
    TwWindow reach; /* the pixels that it may cover; empty if it lies where the grid's CRS does not reach */
    const char *fields[TW_SHAPE_FIELDS]; /* "" where there is no value */
} TwShape;

typedef struct {
    const char *layer;                   /* NULL for the only one */
    const char *crs;                     /* for a file that has none */
    const char *x, *y;                   /* the columns of a table, if they do not have the usual names */
    const char *fields[TW_SHAPE_FIELDS]; /* any may be NULL */
    bool numeric;                        /* the first field holds numbers */
} TwShapeQuery;

typedef struct {
    TwGrid grid;
    GArray *items;  /* TwShape, in the order of the files */
    size_t empty;   /* features with no geometry */
    size_t outside; /* of the grid's extent */
    size_t swapped; /* of those, how many would be inside with x and y exchanged */
    TwKey stamp;
    GStringChunk *texts;
    void *index;
} TwShapes;

TwShapes *tw_shapes_new(const TwGrid *grid);
void tw_shapes_free(TwShapes *shapes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwShapes, tw_shapes_free)

/* Whether OGR, rather than the raster drivers, should read a file. */
bool tw_is_vector_file(const char *path);

/* Adds the features of a file, or the rows of a table. */
TW_CHECKED bool tw_shapes_read(TwShapes *shapes, const char *path, const TwShapeQuery *query, GError **error);

/* All the files that a pattern matches. */
TwShapes *tw_shapes_load(const TwGrid *grid, const char *pattern, const TwShapeQuery *query, GError **error);

static inline const TwShape *tw_shape(const TwShapes *shapes, size_t index)
{
    return &g_array_index(shapes->items, TwShape, index);
}

/* The numbers (uint32_t, ascending) of the shapes whose reach meets a window. Nothing may be added afterwards. */
GArray *tw_shapes_in(TwShapes *shapes, TwWindow window);

/* Sets covered[] to 1 or 0 over a window: whether the shape holds the pixel's centre. */
void tw_shape_burn(const TwShapes *shapes, const TwShape *shape, TwWindow window, uint8_t *covered);

/* Sets owner[] over a window to the number of the last shape that covers each pixel, or to -1. */
void tw_shapes_burn(TwShapes *shapes, TwWindow window, int32_t *owner);
