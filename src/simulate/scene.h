/* The simulated examples of the jobs other than tree cover. Each is one small scene, made in memory by one rank. */
#pragma once

#include "base/column.h"
#include "base/error.h"
#include "base/grid.h"
#include "simulate/noise.h"

typedef struct {
    const char *folder;
    uint64_t seed;
    TwGrid grid;
    int32_t side;
    size_t pixels;
    TwRandom random;
} TwScene;

/* As tw_noise_field(), over the scene. `number` tells the fields apart. */
float *tw_scene_field(const TwScene *scene, uint64_t number, double size, int octaves);

typedef struct {
    const char *file;
    TwColumn encoding;
    int band_count;
    int32_t coarseness;        /* each of its pixels is the mean of this many a side; 0 for 1 */
    const char *names;         /* of the bands, separated by '|'; may be NULL */
    const double *wavelengths; /* may be NULL */
    bool codes;                /* then a coarse pixel takes the first, not the mean */
} TwSceneRaster;

/* `values` are [band][pixel]. */
TW_CHECKED bool tw_scene_raster(const TwScene *scene, TwSceneRaster raster, const float *values, GError **error);

/* A polygon for each patch of `values`. If there are `names`, `field` gets the one at that value's place. */
TW_CHECKED bool tw_scene_polygons(const TwScene *scene, const char *file, const float *values, const char *field,
                                  const char *names, GError **error);

/* The classes in small squares here and there, as an interpreter would draw them, and NaN elsewhere. The caller frees
 * them. */
float *tw_scene_plots(const TwScene *scene, const float *classes, int32_t side, int32_t spacing);

/* Each pixel's parcel, as a number of chance in [0, 1). The caller frees them. */
float *tw_scene_parcels(const TwScene *scene, int32_t size);

/* Ridges and valleys. `valley` is 0 on a valley's floor, and `light` is the sunshine from 0 to 1. */
typedef struct {
    float *height, *valley, *light;
} TwMountains;

TwMountains tw_scene_mountains(const TwScene *scene, double spacing);
void tw_mountains_light(const TwScene *scene, const TwMountains *mountains);
void tw_mountains_clear(TwMountains *mountains);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwMountains, tw_mountains_clear)

TW_CHECKED bool tw_simulate_crops(TwScene *scene, GError **error);
TW_CHECKED bool tw_simulate_glaciers(TwScene *scene, GError **error);
TW_CHECKED bool tw_simulate_change(TwScene *scene, GError **error);
TW_CHECKED bool tw_simulate_lakes(TwScene *scene, GError **error);
