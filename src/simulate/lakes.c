/* Mountains with glaciers, lakes and rivers, seen by Sentinel-2 through cloud and terrain shadow, and by Sentinel-1.
 * Lakes near a glacier are mostly of the glacial type, and milky. */
#include "base/text.h"
#include "simulate/scene.h"

#include <math.h>

#define BAND_NUMBERS "02|03|04|08|11"
enum { ROCK, MEADOW, ICE, RIVER, GLACIAL, CLEAR };
enum { BANDS = 5, DATES = 8, SPACING = 40 };

/* Blue, green, red, NIR and SWIR1; then VV as power, and the scene class. */
static const float LOOKS[][BANDS + 2] = {
    {0.11F, 0.13F, 0.15F, 0.19F, 0.24F, 0.16F, 5},  {0.04F, 0.07F, 0.06F, 0.3F, 0.2F, 0.11F, 4},
    {0.6F, 0.62F, 0.6F, 0.5F, 0.07F, 0.05F, 11},    {0.11F, 0.15F, 0.12F, 0.06F, 0.02F, 0.03F, 6},
    {0.13F, 0.18F, 0.13F, 0.04F, 0.01F, 0.008F, 6}, {0.03F, 0.04F, 0.025F, 0.015F, 0.008F, 0.008F, 6}};

static bool is_near_ice(const TwScene *scene, const float *ground, int32_t column, int32_t row)
{
    TwWindow near =
        tw_window_intersection((TwWindow){column - 45, row - 45, 91, 91}, (TwWindow){0, 0, scene->side, scene->side});
    for (int32_t i = 0; i < near.width * near.height; i++)
        if (ground[(near.row + i / near.width) * scene->side + near.column + i % near.width] == ICE)
            return true;
    return false;
}

/* It levels its bed, and blends that into the slopes around. */
static void dig_lake(TwScene *scene, const TwMountains *mountains, const float *shores, int32_t left, int32_t top,
                     float *ground)
{
    int32_t column = left + 16 + (int32_t)tw_random_below(&scene->random, 9),
            row = top + 16 + (int32_t)tw_random_below(&scene->random, 9), centre = row * scene->side + column;
    float radius = 2.5F + 8 * powf((float)tw_random_uniform(&scene->random), 2), level = mountains->height[centre];
    if (ground[centre] == ICE || tw_random_uniform(&scene->random) < 0.2)
        return;
    bool glacial = is_near_ice(scene, ground, column, row) != (tw_random_uniform(&scene->random) < 0.08);
    for (int32_t k = 0; k < SPACING * SPACING; k++) {
        int32_t x = left + k % SPACING, y = top + k / SPACING, i = y * scene->side + x;
        float distance = hypotf((float)(x - column), (float)(y - row)) - radius * (1 + 0.18F * shores[i]);
        mountains->height[i] += (level - mountains->height[i]) * (1 - tw_smooth_step(distance / 3 - 1.2F));
        ground[i] = distance > 0 ? ground[i] : glacial ? GLACIAL : CLEAR;
    }
}

/* Half of the products are of a baseline that has the offset. */
static bool write_optical(TwScene *scene, const TwMountains *mountains, const float *ground, int date, GError **error)
{
    g_autofree float *clouds = tw_scene_field(scene, 10 + (uint64_t)date, 110, 4);
    g_autofree float *tones = tw_scene_field(scene, 5, 12, 3);
    g_autofree float *values = g_new(float, scene->pixels);
    int day = 20210705 + date / 4 * 10000 + date % 4 / 2 * 100 + date % 2 * 15;
    bool written = true;
    for (int band = 0; written && band <= BANDS; band++) {
        for (size_t i = 0; i < scene->pixels; i++) {
            const float *look = LOOKS[(int)ground[i]];
            float cloud = tw_smooth_step(3 * (clouds[i] - 0.9F)),
                  light = (0.2F - 0.04F * (float)band) + 1.4F * mountains->light[i];
            values[i] = band == BANDS ? (cloud > 0.1F ? 9 : look[BANDS + 1])
                                      : fmaxf(cloud * 0.7F + (1 - cloud) * look[band] * light * (1 + 0.12F * tones[i]) +
                                                  0.008F * tw_random_normal(&scene->random),
                                              0.0002F);
        }
        int metres = band >= BANDS - 1 ? 20 : 10;
        g_autofree char *file = g_strdup_printf("s2/S2A_MSIL2A_%dT042711_N0%d00_R133_T46RFS_%dT080000.SAFE/GRANULE/L2A/"
                                                "IMG_DATA/R%dm/T46RFS_%dT042711_%s%s_%dm.tif",
                                                day, date < 4 ? 3 : 4, day, metres, day, band < BANDS ? "B" : "SCL",
                                                band < BANDS ? tw_choice(BAND_NUMBERS, band) : "", metres);
        TwColumn encoding = band < BANDS ? (TwColumn){TW_UINT16, 1e-4, date < 4 ? 0 : -0.1} : TW_COLUMN(TW_UINT8);
        written = tw_scene_raster(scene, (TwSceneRaster){file, encoding, 1, metres / 10, .codes = band == BANDS},
                                  values, error);
    }

    for (size_t i = 0; i < scene->pixels; i++) { /* slopes that face away from the radar are as dark as water */
        float facing = (mountains->height[i + ((i + 1) % (size_t)scene->side > 0)] - mountains->height[i]) / 10;
        values[i] =
            LOOKS[(int)ground[i]][BANDS] * expf(CLAMP(3 * facing, -3, 1.5F) + 0.45F * tw_random_normal(&scene->random));
    }
    g_autofree char *radar = g_strdup_printf("s1/S1A_IW_%dT115500_DVP_RTC10_G_gpuned_0000_VV.tif", day + 2);
    return written && tw_scene_raster(scene, (TwSceneRaster){radar, TW_COLUMN(TW_FLOAT32), 1}, values, error);
}

bool tw_simulate_lakes(TwScene *scene, GError **error)
{
    size_t pixels = scene->pixels;
    g_auto(TwMountains) mountains = tw_scene_mountains(scene, 220);
    g_autofree float *shores = tw_scene_field(scene, 4, 9, 2);
    g_autofree float *cirques = tw_scene_field(scene, 6, 90, 2);
    g_autofree float *ground = g_new(float, 3 * pixels);
    float *lakes = ground + pixels, *glaciers = lakes + pixels;
    for (size_t i = 0; i < pixels; i++)
        ground[i] = mountains.height[i] + 330 * cirques[i] > 5350 ? ICE
                    : mountains.valley[i] < 0.025F                ? RIVER
                    : mountains.height[i] < 4400 + 40 * shores[i] ? MEADOW
                                                                  : ROCK;
    for (int32_t top = 0; top + SPACING <= scene->side; top += SPACING)
        for (int32_t left = 0; left + SPACING <= scene->side; left += SPACING)
            dig_lake(scene, &mountains, shores, left, top, ground);
    tw_mountains_light(scene, &mountains);
    for (size_t i = 0; i < pixels; i++) {
        lakes[i] = ground[i] >= GLACIAL ? ground[i] - GLACIAL : NAN;
        glaciers[i] = ground[i] == ICE ? 0 : NAN;
    }
    for (int date = 0; date < DATES; date++)
        if (!write_optical(scene, &mountains, ground, date, error))
            return false;
    return tw_scene_raster(scene, (TwSceneRaster){"dem.tif", TW_COLUMN(TW_FLOAT32), 1, 3}, mountains.height, error) &&
           tw_scene_polygons(scene, "lakes.gpkg", lakes, "type", "glacial|non-glacial", error) &&
           tw_scene_polygons(scene, "glaciers.gpkg", glaciers, "id", NULL, error);
}
