/* What the files of the stage `change` share. */
#pragma once

#include "pipeline/map.h"
#include "stats/mad.h"

/* A pixel has changed if a layer of tw_mad_transform() lies outside two limits. */
typedef struct {
    size_t layer;
    double low, high;
    double k; /* NaN for chi-square */
} TwChangeRule;

typedef struct {
    TwJob *job;
    const json_t *settings;
    TwSelection *bands; /* of both dates */
    size_t before;
    TwKey *keys;      /* of each block's bands */
    const bool *keep; /* in the first pass: the blocks to put in the cache */
    TwMad *mad;
    TwMoments *plain; /* with no weights */
    double automatic; /* the threshold of chi-square */
    TwChangeRule rule;
    json_t *report;
} TwChange;

/* 0 for no change, 1 above the limits and 2 below them. */
static inline float tw_change_code(const TwChangeRule *rule, float value)
{
    return value > rule->high ? 1 : value < rule->low ? 2 : value - value;
}

/* change_passes.c. The bands of a block as [band][pixel], NaN outside the region. The caller frees them. */
float *tw_change_values(const TwChange *change, size_t block, GError **error);

/* Collective. Sets `mad`, `plain` and `automatic`, and adds to the report. */
TW_CHECKED bool tw_change_fit(TwChange *change, GError **error);

/* change_rule.c, collective. Sets `rule`, and judges it if there is reference. */
TW_CHECKED bool tw_change_choose_rule(TwChange *change, GError **error);
