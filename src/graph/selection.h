/* Some bands of a graph, and how to get them for any window. */
#pragma once

#include "graph/graph.h"

typedef struct {
    TwGraph *graph;
    GArray *refs;  /* TwBandRef */
    GArray *bands; /* TwBand, under the names that outputs use */
    size_t feature_count;
    /* After the features come the count of observations and the flag for snow, if the job has a series; else these are
     * -1. */
    int observations, snow;
    int near_infrared; /* the median of the series, by which water is known; or -1 */
    int colours[3];    /* the bands to show as red, green and blue */
    bool costly;       /* and so worth keeping in the cache */
    TwKey key;         /* of the settings, whatever the window */
} TwSelection;

/* Collective. Opens the nodes that some names need. `names` is a list as in the key `features`, or NULL for every
 * group; `key` is where it stands in the config. */
TW_CHECKED bool tw_graph_open(TwGraph *graph, const json_t *names, const char *epoch, const char *key, GError **error);

/* Collective. The same bands of a graph that is bound. */
TwSelection *tw_selection_new(TwGraph *graph, const json_t *names, const char *epoch, const char *key, GError **error);
/* Collective. Just the named bands, each as often as it is named. */
TwSelection *tw_selection_plain(TwGraph *graph, const json_t *names, const char *epoch, const char *key,
                                GError **error);

/* The same for a node that reads its inputs itself. */
TwSelection *tw_selection_of_inputs(const TwNode *node);

void tw_selection_free(TwSelection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwSelection, tw_selection_free)

static inline const TwBand *tw_selection_bands(const TwSelection *selection)
{
    return (const TwBand *)(void *)selection->bands->data;
}

/* A list with the name of each feature and what it means. The caller owns it. */
json_t *tw_selection_describe(const TwSelection *selection);

/* A feature's wavelength as its file gives it, or NaN. */
double tw_selection_wavelength(const TwSelection *selection, size_t feature);

/* Covers all that the bands depend on in a window. `cost`, if not NULL, gets the number of samples to read. */
TwKey tw_selection_key(const TwSelection *selection, TwWindow window, double *cost);

/* Sets wanted[] for the bands that a model needs: those it uses, and enough of the others to show where any is nodata.
 */
void tw_selection_needs(const TwSelection *selection, const bool *used, bool *wanted);

/* A column for each band, with no data for those that are not wanted; NULL wants all. Free with tw_columns_free(). */
TwColumn *tw_selection_fill(const TwSelection *selection, TwWindow window, const bool *wanted, GError **error);

/* The features one after another, in physical units with NaN for nodata. The caller frees them. */
float *tw_selection_values(const TwSelection *selection, TwWindow window, GError **error);
