/* Coordinate reference systems, which the rest of the program knows only as interned WKT. X is always east. */
#pragma once

#include "base/error.h"
#include "base/grid.h"

#include <jansson.h>

/* From "EPSG:5070", WKT or a PROJ string. NULL if it is none of these. */
const char *tw_crs_parse(const char *text);

/* Without its database, PROJ misreads the systems of files. */
bool tw_crs_check_database(GError **error);

/* From an OGRSpatialReferenceH, which may be NULL. */
const char *tw_crs_from_handle(void *handle);

/* An OGRSpatialReferenceH that lives as long as the process; NULL for "". */
void *tw_crs_handle(const char *crs);

/* Longitude and latitude on WGS 84. */
const char *tw_crs_degrees(void);

/* NULL for no CRS. The caller frees it. */
char *tw_crs_wkt2(const char *crs);

const char *tw_crs_name(const char *crs);
bool tw_crs_is_geographic(const char *crs);

/* Whether coordinates mean the same in both. A missing CRS is taken to be the other one. */
bool tw_crs_same(const char *a, const char *b);

/* Whether `crs` puts the pixels of `grid` within a fifth of a pixel of where its own CRS does. The ellipsoids of ARD
 * Collections 1 and 2 differ by less than that. */
bool tw_crs_close(const TwGrid *grid, const char *crs);

/* Transforms points in place; those that fail become NaN. */
void tw_crs_transform(const char *from, const char *to, size_t count, double *x, double *y);

/* An OGRCoordinateTransformationH that lives as long as the process, or NULL if there is none. */
void *tw_crs_transformation(const char *from, const char *to);

/* The pixels of `grid` that a box in another CRS may touch. Empty if it lies where the grid's CRS does not reach. */
TwWindow tw_crs_window(const TwGrid *grid, const char *crs, TwBox box);

/* The unit of a projected CRS, or 1. */
double tw_crs_unit_metres(const char *crs);

/* Where the y axis points at a place, in degrees clockwise from true north. */
double tw_crs_grid_north(const char *crs, double x, double y);

/* Metres on the ground for one unit of x and of y, at a given y. */
void tw_crs_metres_per_unit(const char *crs, double y, double metres[2]);

/* The width of a pixel at the middle of a grid; its own size if it has no CRS. */
double tw_pixel_metres(const TwGrid *grid);

/* The attributes of a CF grid mapping variable. The caller owns them. */
json_t *tw_crs_cf_attributes(const char *crs);
