/* Sums of the map over zones. Private to the stage `zones`. */
#pragma once

#include "pipeline/stages.h"

/* A zone's sums are areas in square metres: these, and then those of each epoch. */
typedef enum {
    TW_ZONE_PIXELS,
    TW_ZONE_AREA,
    TW_ZONE_MASKED,
    TW_ZONE_IN_BOTH,
    TW_ZONE_CHANGE,
    TW_ZONE_LOSS,
    TW_ZONE_GAIN,
    TW_ZONE_SUMS
} TwZoneSum;

/* For classes, TW_ZONE_WEIGHTED is the first of the area of each class. */
typedef enum { TW_ZONE_MAPPED, TW_ZONE_ABOVE, TW_ZONE_WEIGHTED } TwEpochSum;

typedef struct {
    TwJob *job;
    const TwMap *map;
    TwTarget target;
    TwShapes *shapes; /* may be NULL */
    double threshold; /* may be NaN */
    size_t epochs, epoch_width, width;
    double *sums; /* on the root: `width` for each shape, and last for the whole region */
} TwTotals;

static inline size_t tw_zone_count(const TwTotals *totals)
{
    return totals->shapes ? totals->shapes->items->len : 0;
}

static inline const double *tw_epoch_sums(const TwTotals *totals, size_t zone, size_t epoch)
{
    return totals->sums + zone * totals->width + TW_ZONE_SUMS + epoch * totals->epoch_width;
}

/* totals.c, collective: sets the widths and the sums. */
TW_CHECKED bool tw_add_up(TwTotals *totals, GError **error);

/* estimates.c, on the root: adds estimates from validation.sample to the rows of the zones and the region, and accuracy
 * to the summary. */
TW_CHECKED bool tw_add_estimates(const TwTotals *totals, json_t *rows, GError **error);
