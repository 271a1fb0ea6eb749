/* A made-up forest landscape, and how Landsat would see it. Nothing here is fitted to real data. */
#pragma once

#include "base/window.h"

enum { TW_SIMULATED_BANDS = 4 }; /* red, NIR, SWIR1, SWIR2 */

/* For each pixel of a window. All but `light` run from 0 to 1. */
typedef struct {
    float *cover, *broadleaf, *moisture, *water;
    float *light; /* how much brighter than flat ground its slope and soil make it */
} TwLandscape;

/* With `cleared`, some patches have lost their trees. */
TwLandscape tw_landscape(uint64_t seed, TwWindow window, bool cleared);
void tw_landscape_clear(TwLandscape *landscape);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwLandscape, tw_landscape_clear)

typedef struct {
    uint64_t seed; /* of its weather */
    int satellite; /* 5, 7, 8 or 9 */
    int year, day_of_year;
    bool eastern;    /* which of the two overlapping paths it is on */
    TwWindow region; /* that the edges of the swaths cross */
} TwOverpass;

typedef enum {
    TW_SEEN_FILL,
    TW_SEEN_LAND,
    TW_SEEN_WATER,
    TW_SEEN_CLOUD,
    TW_SEEN_NEAR_CLOUD,
    TW_SEEN_SHADOW,
    TW_SEEN_SNOW,
    TW_SEEN_KINDS
} TwSeen;

/* One pixel of one overpass, in physical units. */
typedef struct {
    TwSeen seen;       /* as its QA has it, which misses thin cloud */
    uint8_t saturated; /* a bit for each band */
    float surface[TW_SIMULATED_BANDS], top[TW_SIMULATED_BANDS], temperature;
    float angles[4]; /* in the order of TwAngle */
} TwSighting;

void tw_observe(const TwLandscape *landscape, const TwOverpass *overpass, TwWindow window, TwSighting *sightings);
