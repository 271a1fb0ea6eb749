/* Mountains seen by Landsat. Debris on ice looks like rock, but is cooler, flatter and on the move. */
#include "simulate/scene.h"

#include <math.h>

#define CLASS_NAMES "clean ice|debris|rock|vegetation|water|shadow"
enum { ICE, DEBRIS, ROCK, VEGETATION, WATER, SHADOW, BANDS = 6 };

static const float SPECTRA[][BANDS] = {{0.72F, 0.74F, 0.72F, 0.62F, 0.06F, 0.04F},
                                       {0.12F, 0.15F, 0.17F, 0.21F, 0.26F, 0.22F},
                                       {0.12F, 0.15F, 0.18F, 0.22F, 0.27F, 0.23F},
                                       {0.04F, 0.07F, 0.05F, 0.32F, 0.18F, 0.09F},
                                       {0.10F, 0.13F, 0.09F, 0.03F, 0.01F, 0.01F}};

static int ground_at(float height, float valley, float chance)
{
    if (height > 5350 + 60 * chance || (valley < 0.3F && height > 4900))
        return ICE;
    if (valley < 0.3F && height > 4400)
        return DEBRIS;
    if (valley < 0.25F && height > 4150 && chance > 0.2F)
        return WATER;
    return height < 4450 + 90 * chance ? VEGETATION : ROCK;
}

/* The six reflectances, thermal radiance, and speed in metres a year. */
static void observe(TwScene *scene, const TwMountains *mountains, size_t i, int ground, float chance, float *values)
{
    float light = mountains->light[i],
          tone = (0.12F + 1.4F * light) *
                 (1 + 0.06F * chance + (ground == DEBRIS ? 0.1F : 0.06F) * tw_random_normal(&scene->random));
    for (size_t band = 0; band < BANDS; band++)
        values[band * scene->pixels + i] = SPECTRA[ground][band] * tone + 0.006F * tw_random_normal(&scene->random);
    float kelvin = 305 - 0.0065F * mountains->height[i] + 16 * light - (ground == DEBRIS ? 3.0F : 0) +
                   2.5F * tw_random_normal(&scene->random);
    kelvin = ground == ICE ? fminf(kelvin - 8, 273) : kelvin;
    values[BANDS * scene->pixels + i] =
        0.92F * (0.97F * 774.8853F / (expf(1321.0789F / kelvin) - 1) + 0.03F * 0.8F) + 0.45F;
    values[(BANDS + 1) * scene->pixels + i] =
        fabsf((ground <= DEBRIS ? 12 + 25 * fmaxf(1 - 3 * mountains->valley[i], 0) : 0) +
              6 * tw_random_normal(&scene->random));
}

bool tw_simulate_glaciers(TwScene *scene, GError **error)
{
    size_t pixels = scene->pixels;
    g_auto(TwMountains) mountains = tw_scene_mountains(scene, 90);
    g_autofree float *chances = tw_scene_field(scene, 4, 20, 3);
    g_autofree float *basins = tw_scene_parcels(scene, scene->side / 2);
    g_autofree float *values = g_new(float, (BANDS + 5) * pixels);
    float *classes = values + (BANDS + 2) * pixels, *outlines = classes + pixels, *shaded = outlines + pixels;
    for (size_t i = 0; i < pixels; i++) {
        int ground = ground_at(mountains.height[i], mountains.valley[i], chances[i]);
        observe(scene, &mountains, i, ground, chances[i], values);
        classes[i] = (float)(mountains.light[i] < 0.1F ? SHADOW : ground);
        outlines[i] = ground <= DEBRIS ? 0 : NAN;
        shaded[i] = classes[i] == SHADOW ? outlines[i] : NAN;
    }
    g_autofree float *plots = tw_scene_plots(scene, classes, 3, 8);
    return tw_scene_raster(scene, (TwSceneRaster){"scene.tif", {TW_INT16, 1e-4}, BANDS}, values, error) &&
           tw_scene_raster(scene, (TwSceneRaster){"thermal.tif", {TW_UINT16, 0.0003342, 0.1}, 1, 3},
                           values + BANDS * pixels, error) &&
           tw_scene_raster(scene, (TwSceneRaster){"velocity.tif", TW_COLUMN(TW_FLOAT32), 1, 4},
                           values + (BANDS + 1) * pixels, error) &&
           tw_scene_raster(scene, (TwSceneRaster){"dem.tif", TW_COLUMN(TW_INT16), 1}, mountains.height, error) &&
           tw_scene_polygons(scene, "training.gpkg", plots, "class", CLASS_NAMES, error) &&
           tw_scene_polygons(scene, "inventory.gpkg", outlines, "id", NULL, error) &&
           tw_scene_polygons(scene, "shadowed_ice.gpkg", shaded, "id", NULL, error) &&
           tw_scene_polygons(scene, "basins.gpkg", basins, "name", NULL, error);
}
