/* Polygons of our own making, in a grid's CRS. Each is an OGRGeometryH. */
#pragma once

#include "layers/patches.h"
#include "raster/shapes.h"

/* The outline of the runs of one patch. */
void *tw_patch_polygon(const TwGrid *grid, const TwRun *runs, size_t count);
void tw_geometry_free(void *geometry);

/* In metres to the nearest of some shapes, wherever they lie; NaN if there are none. `reach` holds the polygon. */
double tw_distance_to_shapes(const TwShapes *shapes, void *polygon, TwWindow reach);
