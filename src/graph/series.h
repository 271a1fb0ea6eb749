/* The operation `series`: statistics over time from a catalog of products. Private to graph/. */
#pragma once

#include "catalog/catalog.h"
#include "graph/node.h"

/* Bands that follow the features. The colours are medians for a false-colour picture, and may be features too. */
typedef enum {
    TW_SERIES_OBSERVATIONS,
    TW_SERIES_SNOW,
    TW_SERIES_RED,
    TW_SERIES_GREEN,
    TW_SERIES_BLUE,
    TW_SERIES_EXTRAS
} TwSeriesExtra;

size_t tw_series_band(const TwNode *node, TwSeriesExtra extra);
bool tw_series_blame(const TwNode *node, const char *message, json_t *damaged);

/* The products that share a footprint, and where they lie on the series' grid. */
typedef struct {
    const TwFootprint *footprint;
    TwWindow reach; /* exactly where they lie, unless they are warped */
    bool warped;
    GArray *products; /* uint32_t places in `usable`, ascending */
    TwKey key;
} TwCoverage;

typedef struct TwPlaneReader TwPlaneReader;

typedef struct {
    const json_t *settings;
    TwCatalog *catalog;
    GPtrArray *usable; /* the products with no problem that meet the region */
    GArray *coverages; /* TwCoverage */
    TwLayout layout;
    TwGrid grid; /* the map's, with each pixel cut into `fineness` by `fineness` */
    int32_t fineness;
    TwWindow map_extent;

    /* The request's planes are the bands, then the angles for NBAR, then these. An index is -1 if there is none. */
    size_t band_count;
    bool nbar;
    int choice_planes, quality_plane, saturation_plane;
    unsigned excluded;      /* a bit for each TwQaClass */
    bool reflectance;       /* or any other quantity, from a list */
    double least, greatest; /* physical values that are usable */

    GArray *series, *metrics; /* TwSeries, and a TwMetric for each of the node's first bands */
    TwBrdf brdf[TW_MOST_SERIES_BANDS];
    TwMetricsPlan plan;
    size_t extras[TW_SERIES_EXTRAS];
    TwPlaneReader *reader;
} TwSeriesState;

/* series_bands.c: sets the node's bands and the plan of its metrics. */
TW_CHECKED bool tw_series_define_bands(TwNode *node, TwSeriesState *state, const TwPlane *bands, GError **error);

/* series_places.c: the first finds the series' own grid and tiles, the second sets `usable` and `coverages`. */
TW_CHECKED bool tw_series_find_layout(TwNode *node, TwSeriesState *state, GError **error);
TW_CHECKED bool tw_series_place(TwNode *node, TwSeriesState *state, GError **error);

/* series_check.c, collective: looks at a few blocks, and fails if their reflectance cannot be right. */
TW_CHECKED bool tw_series_check_reflectance(TwNode *node, TwSeriesState *state, GError **error);

/* series_average.c: sets `grid`; gives a window of the map on that; and fills a window of the map. */
void tw_series_choose_grid(TwSeriesState *state, const TwGrid *map);
TwWindow tw_series_window(const TwSeriesState *state, TwWindow window);
TW_CHECKED bool tw_series_fill_map(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                                   GError **error);

/* series_fill.c: fills a window of `grid`. */
TW_CHECKED bool tw_series_fill(TwNode *node, TwWindow window, const TwColumn *columns, GError **error);
void tw_series_release(TwNode *node);
