/* Reference rasters summed up in map pixels, from any CRS and resolution.
 *
 * Each map pixel is probed at a regular pattern of points, about one for each cell of the finest raster. A point takes
 * its value from the first raster that has one there, so overlapping strips count once. */
#pragma once

#include "raster/dataset.h"

typedef enum { TW_SURVEY_MEAN, TW_SURVEY_PERCENT_ABOVE, TW_SURVEY_MAJORITY } TwSurveyMethod;

typedef struct {
    TwSurveyMethod method;
    int band;
    float nodata;          /* besides that of the file; may be NaN */
    float scale;           /* applied before all that follows */
    float unit;            /* in metres, to convert rasters to that declare another; 0 for none */
    float least, greatest; /* values outside are flags, not measurements */
    float threshold;       /* for TW_SURVEY_PERCENT_ABOVE: a cell counts if it is at or above this */
    float min_share;       /* of a pixel's points that must have a value */
} TwSurveyRule;

typedef struct {
    const char *path;
    TwHeader header;
    TwWindow reach; /* the map pixels that it may touch */
} TwSurveyRaster;

/* Pixels left out for too few points or for flags, and pixels with many values above the range. */
typedef struct {
    uint64_t mostly_unsurveyed, flagged, above_range;
} TwSurveyTally;

/* Sets values[] over a window of the grid, NaN where there is none, and adds to the tally. */
TW_CHECKED bool tw_survey(const TwSurveyRaster *rasters, size_t count, const TwSurveyRule *rule, const TwGrid *grid,
                          TwWindow window, float *values, TwSurveyTally *tally, GError **error);
