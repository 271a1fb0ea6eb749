/* A north-up grid of pixels on the ground.
 *
 * Columns and rows count from the origin of the CRS, not from the grid's corner, so a place keeps its numbers when a
 * region grows. Task keys and the hold-out split rest on that. */
#pragma once

#include "base/key.h"
#include "base/window.h"

typedef struct {
    const char *crs;       /* interned WKT; "" for a raster that has none */
    double left, top;      /* the outer corner of `extent` */
    double size_x, size_y; /* of a pixel, both positive */
    TwWindow extent;
} TwGrid;

typedef struct {
    double left, bottom, right, top;
} TwBox;

/* False if the pixel numbers would not fit in 31 bits. */
bool tw_grid_init(TwGrid *grid, const char *crs, const double corner[2], const double pixel_size[2], int width,
                  int height);

/* The same lattice with another extent. */
TwGrid tw_grid_with_extent(const TwGrid *grid, TwWindow extent);

/* Coordinates of a pixel's upper left corner, and back. Fractions lie inside the pixel. */
double tw_grid_x(const TwGrid *grid, double column);
double tw_grid_y(const TwGrid *grid, double row);
double tw_grid_column(const TwGrid *grid, double x);
double tw_grid_row(const TwGrid *grid, double y);

TwBox tw_grid_box(const TwGrid *grid, TwWindow window);

/* The pixels that a box touches, whether inside the extent or not. */
TwWindow tw_grid_window(const TwGrid *grid, TwBox box);

/* If the pixels of `other` are pixels of `grid`, sets where they lie. The CRS is not compared. */
bool tw_grid_place(const TwGrid *grid, const TwGrid *other, TwWindow *place);

/* GDAL's six numbers. */
void tw_grid_transform(const TwGrid *grid, double transform[6]);

/* Identifies the lattice, whatever the extent. */
TwKey tw_grid_key(const TwGrid *grid);
