/* Tropical land seen twice by an L-band radar, as complex HH and HV. Some forest is cleared, some ground is planted,
 * and some forest is thinned, which no class of the reference shows. */
#include "simulate/scene.h"

#include <math.h>

#define CLASS_NAMES "forest|plantation|grass|bare|water"
enum { FOREST, PLANTATION, GRASS, BARE, WATER, THINNED };

/* HH and HV in decibels, their coherence, and the spread of the texture in decibels. */
static const float SCATTERING[][4] = {{-7.5F, -12, 0.1F, 1.4F}, {-8, -15.5F, 0.45F, 0.3F}, {-14, -21, 0.2F, 0.5F},
                                      {-13, -26, 0.6F, 0.8F},   {-23, -31, 0.3F, 0.2F},    {-3, -11, 0.1F, 1.8F}};

static bool write_date(TwScene *scene, const char *year, const float *classes, float gain, GError **error)
{
    size_t pixels = scene->pixels;
    g_autofree float *texture = tw_scene_field(scene, 3, 3, 2);
    g_autofree float *parts = g_new(float, 4 * pixels);
    for (size_t i = 0; i < pixels; i++) {
        const float *own = SCATTERING[(int)classes[i]];
        float decibels = 115 + gain + own[3] * texture[i] - 3;
        for (size_t part = 0; part < 2; part++) {
            float shared = tw_random_normal(&scene->random), apart = tw_random_normal(&scene->random);
            parts[part * pixels + i] = powf(10, (own[0] + decibels) / 20) * shared;
            parts[(2 + part) * pixels + i] =
                powf(10, (own[1] + decibels) / 20) * (own[2] * shared + sqrtf(1 - own[2] * own[2]) * apart);
        }
    }
    g_autofree float *plots = tw_scene_plots(scene, classes, 4, 14);
    for (size_t i = 0; i < pixels; i++)
        plots[i] = plots[i] == THINNED ? FOREST : plots[i];
    g_autofree char *image = g_strdup_printf("palsar_%s.tif", year);
    g_autofree char *reference = g_strdup_printf("training_%s.gpkg", year);
    return tw_scene_raster(
               scene,
               (TwSceneRaster){image, TW_COLUMN(TW_FLOAT32), 4, .names = "hh_real|hh_imaginary|hv_real|hv_imaginary"},
               parts, error) &&
           tw_scene_polygons(scene, reference, plots, "class", CLASS_NAMES, error);
}

bool tw_simulate_change(TwScene *scene, GError **error)
{
    size_t pixels = scene->pixels;
    g_autofree float *parcels = tw_scene_parcels(scene, 28);
    g_autofree float *wild = tw_scene_field(scene, 1, 120, 3);
    g_autofree float *before = g_new(float, 3 * pixels);
    float *after = before + pixels, *changed = after + pixels;
    for (size_t i = 0; i < pixels; i++) {
        int class = wild[i] < -1.3F ? WATER : wild[i] > 0.2F ? FOREST : (int)(parcels[i] * 4);
        float fate = fmodf(parcels[i] * 97, 1);
        before[i] = (float)class;
        after[i] = (float)(class == FOREST && fate < 0.12F   ? BARE
                           : class == FOREST && fate < 0.22F ? THINNED
                           : class == BARE && fate < 0.3F    ? PLANTATION
                                                             : class);
        changed[i] = after[i] != before[i];
    }
    g_autofree float *plots = tw_scene_plots(scene, changed, 3, 10);
    return write_date(scene, "2007", before, 0, error) && write_date(scene, "2010", after, 0.4F, error) &&
           tw_scene_polygons(scene, "changes.gpkg", plots, "change", "unchanged|changed", error);
}
