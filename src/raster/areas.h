/* True areas on the ellipsoid, in square metres, in any CRS. Without a CRS they are in the grid's own unit. */
#pragma once

#include "base/grid.h"

/* The area of each pixel of a window. */
void tw_pixel_areas(const TwGrid *grid, TwWindow window, float *areas);

/* Of an OGRGeometryH in the grid's CRS. */
double tw_geometry_area(const TwGrid *grid, void *geometry);
