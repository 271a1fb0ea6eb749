/* The shape of the ground, from z = ax^2 + by^2 + cxy + dx + ey + f fitted to a moving square (Wood 1996). */
#pragma once

#include "base/isa.h"
#include "base/window.h"

#define TW_TERRAIN_NAMES                                                                                               \
    "elevation|slope|aspect|shade|profile|plan|longitudinal|cross_sectional|min_curvature|max_curvature|rms"
typedef enum {
    TW_ELEVATION,
    TW_SLOPE,
    TW_ASPECT,
    TW_SHADE,
    TW_PROFILE,
    TW_PLAN,
    TW_LONGITUDINAL,
    TW_CROSS_SECTIONAL,
    TW_LEAST_CURVATURE,
    TW_GREATEST_CURVATURE,
    TW_FIT_ERROR,
    TW_TERRAIN_MEASURES
} TwTerrainMeasure;

typedef struct {
    int radius;
    double sun_azimuth, sun_elevation; /* in degrees */
    const float (*spacing)[2];         /* for each row of the window: a pixel's width and height, in the unit of z */
} TwTerrain;

/* `heights` cover the window grown by the radius, and each measure that is not NULL covers the window. Beside nodata
 * the fit is to the valid heights, of which it needs three, and a curvature that they leave open is 0. */
TW_DECLARE_KERNEL(void, tw_terrain,
                  (const TwTerrain *terrain, const float *heights, TwWindow window, float *const *measures));
