/* Statistics over time for each pixel of a cube.
 *
 * The series are the bands, and then normalised differences of pairs of them. Each is rounded to a 16-bit key and
 * sorted. A band's key spans TwKeyRange; the key of a normalised difference has steps of 0.00003. */
#pragma once

#include "layers/cube.h"

enum { TW_MOST_SERIES_BANDS = 12, TW_MOST_OBSERVATIONS = 30000 };

typedef enum { TW_SOLAR_ZENITH, TW_VIEW_ZENITH, TW_SOLAR_AZIMUTH, TW_VIEW_AZIMUTH, TW_ANGLES } TwAngle;

typedef struct {
    float isotropic, volume, geometry;
} TwBrdf;

/* value = key x step + centre */
typedef struct {
    double step, centre;
} TwKeyRange;

/* Reflectance from -0.53 to 2.73. Whole steps of 0.0001, as in Collection 1, are kept exactly. */
#define TW_REFLECTANCE_KEYS ((TwKeyRange){0.00005, 1.1})
#define TW_DIFFERENCE_KEYS ((TwKeyRange){1.0 / 32766, 0})

/* A band if `minus` is negative, else (band - minus) / (band + minus). */
typedef struct {
    int band, minus;
} TwSeries;

typedef enum {
    TW_PERCENTILE,   /* at `low` percent, interpolated linearly */
    TW_MEAN_BETWEEN, /* of the observations from the rank nearest `low` percent to that nearest `high` */
    TW_DEVIATION,    /* the standard deviation, with divisor n */
    TW_AT_RANK,      /* on the date on which series `ranked_by` has the rank nearest `low` percent */
} TwStatistic;

typedef struct {
    TwStatistic statistic;
    int series, ranked_by;
    float low, high;
    double scale, offset; /* of the result, which is -32768 for too few observations */
    int16_t *result;      /* padded to a whole group; NULL if it is not wanted */
} TwMetric;

typedef struct {
    size_t band_count, series_count, metric_count;
    const TwSeries *series;
    const TwMetric *metrics;
    TwKeyRange band_keys;
    bool floats;               /* each band is two planes, from tw_split_floats() */
    const TwBrdf *brdf;        /* for each band, if the angles' planes follow those of the bands; else NULL */
    const TwScaling *scalings; /* [product][plane] */
    int min_observations;
} TwMetricsPlan;

/* `observations` gets the number of usable ones, and is padded to a whole group. */
TW_DECLARE_KERNEL(void, tw_metrics, (const TwMetricsPlan *plan, const TwCube *cube, uint16_t *observations));
