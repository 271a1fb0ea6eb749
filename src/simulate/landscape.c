#include "simulate/landscape.h"

#include "simulate/noise.h"

#include <math.h>

enum { BANDS = TW_SIMULATED_BANDS };

static const float CONIFER[BANDS] = {0.022F, 0.21F, 0.085F, 0.036F}, BROADLEAF[BANDS] = {0.03F, 0.38F, 0.16F, 0.065F};
static const float BARE_TWIGS[BANDS] = {0.075F, 0.19F, 0.21F, 0.125F}, GRASS[BANDS] = {0.05F, 0.36F, 0.2F, 0.095F};
static const float DRY_GROUND[BANDS] = {0.14F, 0.25F, 0.32F, 0.22F}, WATER[BANDS] = {0.018F, 0.01F, 0.004F, 0.002F};
static const float CLOUD[BANDS] = {0.62F, 0.66F, 0.46F, 0.34F}, SNOW[BANDS] = {0.7F, 0.64F, 0.06F, 0.05F};

/* Scattering by a standard haze, the depth of absorbing gases, and the reflectance of one step of an 8-bit sensor. */
static const float HAZE[BANDS] = {0.034F, 0.018F, 0.004F, 0.002F}, GASES[BANDS] = {0.07F, 0.1F, 0.12F, 0.14F};
static const float STEP[BANDS] = {0.0029F, 0.0036F, 0.0024F, 0.0034F};

/* OLI's narrower bands see the same ground differently from TM and ETM+. */
static const float OLI_GAIN[BANDS] = {0.93F, 1.06F, 0.99F, 0.97F},
                   OLI_OFFSET[BANDS] = {-0.005F, 0.004F, -0.003F, 0.003F};

TwLandscape tw_landscape(uint64_t seed, TwWindow window, bool cleared)
{
    TwLandscape land = {tw_noise_field(8 * seed, window, 150, 7), tw_noise_field(8 * seed + 1, window, 90, 4),
                        tw_noise_field(8 * seed + 2, window, 120, 5), tw_noise_field(8 * seed + 3, window, 170, 5),
                        tw_noise_field(8 * seed + 4, window, 14, 4)};
    g_autofree float *stands = tw_noise_field(8 * seed + 5, window, 22, 3);
    g_autofree float *felled = tw_noise_field(8 * seed + 6, window, 26, 2);
    for (size_t i = 0; i < tw_window_pixels(window); i++) {
        float lowness = land.water[i], open = tw_smooth_step((stands[i] - 1.15F) * 6);
        land.water[i] = tw_smooth_step((lowness - 1.75F) * 12);
        land.cover[i] = tw_smooth_step(0.62F * land.cover[i] + 0.2F) * (1 - 0.85F * open) * (1 - land.water[i]) *
                        (cleared && felled[i] > 1.2F ? 0.05F : 1);
        land.broadleaf[i] = tw_smooth_step(0.6F * land.broadleaf[i] + 0.3F * lowness - 0.2F);
        land.moisture[i] = tw_smooth_step(0.5F * land.moisture[i] + 0.3F * lowness);
        land.light[i] = 1 + 0.08F * land.light[i];
    }
    return land;
}

void tw_landscape_clear(TwLandscape *landscape)
{
    g_free(landscape->cover);
    g_free(landscape->broadleaf);
    g_free(landscape->moisture);
    g_free(landscape->water);
    g_free(landscape->light);
}

/* What is the same for every pixel of an overpass. */
typedef struct {
    float leaves, spring, frost, warmth, solar_zenith, solar_azimuth, cloud_base, haze;
} Day;

static Day describe_day(const TwOverpass *overpass)
{
    TwRandom random = tw_random(overpass->seed, TW_DRAW_SIMULATION, 0);
    float day = (float)overpass->day_of_year, summer = cosf((day - 172) * (float)(2 * G_PI / 365));
    float late = day + 6 * tw_random_normal(&random);
    return (Day){tw_smooth_step((late - 130) / 25) * tw_smooth_step((290 - late) / 25),
                 tw_smooth_step((late - 100) / 40) * tw_smooth_step((215 - late) / 50),
                 tw_smooth_step((fabsf(late - 205) - 115) / 20),
                 284 + 14 * summer + 2 * tw_random_normal(&random),
                 52 - 22 * summer,
                 150 - 14 * summer,
                 0.35F + 0.4F * summer + 1.7F * tw_random_normal(&random),
                 0.6F + 1.4F * (float)(tw_random_uniform(&random) * tw_random_uniform(&random))};
}

/* Degrees from nadir, negative west of the track. Beyond 7.5 the pixel is outside the swath. */
static float view_angle(const TwOverpass *overpass, int32_t column, int32_t row)
{
    TwWindow region = overpass->region;
    float span = (float)MIN(region.width, 6000), jitter = (float)(overpass->seed % 64) / 1600;
    float across = ((float)(column - region.column) + 0.22F * (float)((row - region.row) % 20000)) / span + jitter;
    across = fmodf(across, 1.4F);
    return overpass->eastern ? -7.5F + 6 * (across - 0.33F) : 7.5F - 6 * (0.93F - across);
}

/* Since May 2003 Landsat 7 has left wedges unscanned, which widen away from the track. */
static bool in_scan_gap(const TwOverpass *overpass, int32_t column, int32_t row, float view)
{
    int32_t along = row - column / 5 + (int32_t)(overpass->seed % 32);
    return overpass->satellite == 7 && overpass->year * 1000 + overpass->day_of_year > 2003151 &&
           (float)(along & 31) < 1.5F * fabsf(view);
}

static float mix(float from, float to, float share)
{
    return from + (to - from) * share;
}

static void reflect(const TwLandscape *land, size_t i, const Day *day, float view, float reflectance[BANDS])
{
    float green = mix(0.6F * day->spring, 0.25F + 0.75F * day->leaves, land->moisture[i]);
    /* Canopies brighten towards the sun's side, the more the denser they are. No fixed kernel model fits this exactly.
     */
    float facing = 1 + view * (0.003F + 0.0045F * land->cover[i]) * (0.4F + day->solar_zenith / 70);
    for (int band = 0; band < BANDS; band++) {
        float trees = mix(CONIFER[band], mix(BARE_TWIGS[band], BROADLEAF[band], day->leaves), land->broadleaf[i]);
        float ground =
            mix(mix(DRY_GROUND[band], GRASS[band], green), trees, land->cover[i] * (1.35F - 0.35F * land->cover[i]));
        reflectance[band] = mix(ground * land->light[i] * facing, WATER[band], land->water[i]);
    }
}

/* The sensor rounds what reaches it. The correction to the surface then assumes a haze that is a little off. */
static void record(const TwOverpass *overpass, const float reflectance[BANDS], float haze, float view, TwRandom *random,
                   TwSighting *sighting)
{
    bool oli = overpass->satellite >= 8;
    for (int band = 0; band < BANDS; band++) {
        float own = oli ? reflectance[band] * OLI_GAIN[band] + OLI_OFFSET[band] : reflectance[band],
              step = STEP[band] / (oli ? 6 : 1);
        float path = HAZE[band] * haze * (1 + 0.012F * view), passing = 1 - GASES[band] - 2.2F * path;
        float top = step * rintf((path + passing * own) / step + 1.6F * tw_random_normal(random));
        sighting->saturated |= (uint8_t)((!oli && top > 0.62F + 0.2F * (float)band) << band);
        sighting->top[band] = top;
        float assumed = HAZE[band] * mix(1, haze, 0.85F);
        sighting->surface[band] =
            (top - assumed) / (1 - GASES[band] - 2.2F * assumed) + 0.0001F * rintf(0.6F * tw_random_normal(random));
    }
}

void tw_observe(const TwLandscape *land, const TwOverpass *overpass, TwWindow window, TwSighting *sightings)
{
    Day day = describe_day(overpass);
    g_autofree float *clouds = tw_noise_field(overpass->seed, window, 260, 6);
    g_autofree float *shadows = tw_noise_field(
        overpass->seed, (TwWindow){window.column + 9, window.row + 16, window.width, window.height}, 260, 6);
    g_autofree float *hazes = tw_noise_field(overpass->seed + 1, window, 400, 2);
    for (size_t i = 0; i < tw_window_pixels(window); i++) {
        int32_t column = window.column + (int32_t)i % window.width, row = window.row + (int32_t)i / window.width;
        float view = view_angle(overpass, column, row), cloud = clouds[i] - day.cloud_base,
              shade = shadows[i] - day.cloud_base, reflectance[BANDS];
        TwSighting *own = &sightings[i];
        *own = (TwSighting){TW_SEEN_FILL};
        if (fabsf(view) > 7.5F || in_scan_gap(overpass, column, row, view))
            continue;
        reflect(land, i, &day, view, reflectance);
        float snow =
            day.frost > 0 ? tw_smooth_step(8 * (hazes[i] + 3 * day.frost - 2.2F)) * (1 - 0.6F * land->cover[i]) : 0;
        float thickness = tw_smooth_step(2.2F * cloud - 0.55F), darkness = 1 - 0.6F * tw_smooth_step(6 * shade - 0.5F);
        for (int band = 0; band < BANDS; band++)
            reflectance[band] =
                mix(mix(reflectance[band], SNOW[band], snow) * darkness,
                    CLOUD[band] * (0.8F + 0.1F * MIN(cloud, 3) + 0.1F * shadows[i] - 0.1F * clouds[i]), thickness);
        own->seen = cloud > 0               ? TW_SEEN_CLOUD
                    : cloud > -0.08F        ? TW_SEEN_NEAR_CLOUD
                    : shade > 0             ? TW_SEEN_SHADOW
                    : snow > 0.15F          ? TW_SEEN_SNOW
                    : land->water[i] > 0.5F ? TW_SEEN_WATER
                                            : TW_SEEN_LAND;
        TwRandom random =
            tw_random(overpass->seed, TW_DRAW_SIMULATION, (uint64_t)(uint32_t)row << 32 | (uint32_t)column);
        record(overpass, reflectance, day.haze * (1 + 0.15F * hazes[i]), view, &random, own);
        own->temperature =
            0.5F *
            rintf(2 * (day.warmth + 9 * (1 - land->cover[i]) * (1 - land->water[i]) * darkness - 28 * thickness));
        memcpy(own->angles,
               (float[]){day.solar_zenith - 0.12F * view, fabsf(view), day.solar_azimuth + 0.2F * view,
                         view > 0 ? 102 : -78},
               sizeof own->angles);
    }
}
