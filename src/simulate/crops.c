/* Fields seen by an airborne spectrometer. The crops differ a little in pigment, leaf structure and water. */
#include "simulate/scene.h"

#include <math.h>

#define CROP_NAMES "maize|soybean|wheat|potato|sugar beet|alfalfa|grass|bare soil"
enum { BANDS = 450, CROPS = 8 };

/* The share of the ground under leaves, where the red edge lies, the height of the plateau beyond it, and leaf water.
 */
static const float TRAITS[CROPS][4] = {
    {0.80F, 722, 0.46F, 0.55F}, {0.78F, 716, 0.52F, 0.50F}, {0.70F, 708, 0.38F, 0.30F}, {0.75F, 714, 0.55F, 0.66F},
    {0.85F, 712, 0.50F, 0.75F}, {0.88F, 719, 0.54F, 0.58F}, {0.80F, 711, 0.44F, 0.45F}, {0.05F, 710, 0.40F, 0.40F}};

static float bell(float wavelength, float centre, float width)
{
    return expf(-(wavelength - centre) * (wavelength - centre) / (2 * width * width));
}

static float reflectance(float wavelength, const float *traits, float vigour, float moisture)
{
    float water =
        (traits[3] + 0.04F * moisture) * (0.12F * bell(wavelength, 970, 30) + 0.2F * bell(wavelength, 1190, 40) +
                                          bell(wavelength, 1450, 70) + 1.1F * bell(wavelength, 1940, 110));
    float leaf = 0.035F + 0.06F * bell(wavelength, 552, 28) +
                 traits[2] * tw_smooth_step((wavelength - traits[1] - 2 * vigour) / 38) *
                     (1 - 0.65F * tw_smooth_step((wavelength - 1850) / 700)) * fmaxf(1 - water, 0.08F);
    float soil = (0.08F + 0.24F * tw_smooth_step((wavelength - 700) / 900) - 0.04F * bell(wavelength, 2200, 30)) *
                 (1 - 0.1F * moisture);
    float cover = CLAMP(traits[0] + 0.06F * vigour, 0, 1);
    return cover * leaf + (1 - cover) * soil;
}

bool tw_simulate_crops(TwScene *scene, GError **error)
{
    g_autofree float *parcels = tw_scene_parcels(scene, 16);
    g_autofree float *vigour = tw_scene_field(scene, 1, 14, 3);
    g_autofree float *moisture = tw_scene_field(scene, 2, 40, 3);
    g_autofree float *values = g_new(float, BANDS * scene->pixels);
    double wavelengths[BANDS];
    for (size_t band = 0; band < BANDS; band++) {
        float wavelength = (float)(wavelengths[band] = 400 + 2100.0 * (double)band / (BANDS - 1));
        float noise = 0.022F + 0.3F * (bell(wavelength, 1385, 25) + bell(wavelength, 1875, 40) +
                                       bell(wavelength, 390, 15) + bell(wavelength, 2520, 40));
        for (size_t i = 0; i < scene->pixels; i++)
            values[band * scene->pixels + i] =
                reflectance(wavelength, TRAITS[(int)(parcels[i] * CROPS)], vigour[i], moisture[i]) +
                noise * tw_random_normal(&scene->random);
    }
    for (size_t i = scene->pixels; i-- > 0;) /* a track runs round each field */
        parcels[i] = i > (size_t)scene->side && parcels[i] == parcels[i - 1] && parcels[i] == parcels[i - scene->side]
                         ? floorf(parcels[i] * CROPS)
                         : NAN;
    return tw_scene_raster(scene, (TwSceneRaster){"image.tif", {TW_INT16, 1e-4}, BANDS, .wavelengths = wavelengths},
                           values, error) &&
           tw_scene_polygons(scene, "fields.gpkg", parcels, "crop", CROP_NAMES, error);
}
