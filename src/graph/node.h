/* What a layer operation implements. Each is one file here, and one row in the table in graph.c. */
#pragma once

#include "graph/graph.h"

typedef struct {
    /* Its first option has the operation's name and takes the main argument. */
    const TwOption *options;

    /* Collective. Declares the node's inputs, bands and halo from its settings. */
    bool (*open)(TwNode *node, GError **error);

    /* Fills the columns that have data, over `window`. The inputs cover the window grown by the node's halo, in
     * physical units with NaN for nodata; one that no wanted band needs is NULL. */
    bool (*fill)(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns, GError **error);

    void (*free_state)(void *state); /* this and all that follow may be NULL */

    /* Collective. Called once the job's grid is known. */
    bool (*bind)(TwNode *node, const TwRegion *region, GError **error);

    /* Only for an operation that reads files, or measures something when it is bound: */
    void (*layout)(const TwNode *node, TwLayout *layout);
    /* Adds the files under a window to a key, and returns how many samples they hold there. */
    double (*stamp)(const TwNode *node, TwWindow window, TwKey *key);
    /* Gives up the memory and files that fill() keeps from one window to the next. */
    void (*release)(TwNode *node);
} TwOperation;

struct TwNode {
    TwGraph *graph;
    const TwOperation *operation;
    const char *group, *epoch; /* interned; the epoch is NULL if the node is the same in all */
    char *key;                 /* of its settings in the config */
    json_t *settings;
    GArray *inputs;         /* TwBandRef */
    GArray *bands;          /* TwBand */
    size_t feature_count;   /* the first bands; any others are for the program's own use */
    size_t bands_per_input; /* if not 0, the bands come in runs of this many, each from one input */
    bool shared_nodata;     /* all features are nodata in the same pixels */
    bool reads_inputs;      /* itself, in windows of its own choosing within the halo */
    int halo;
    int32_t block_side; /* that it works best on; 0 for any */
    json_t *meaning;    /* the settings that give its values their meaning, for a model to check; by default all */
    json_t *report;     /* what it read, for the summary; NULL if it reads no files */
    json_t *band_files; /* the name of the file of each band; NULL unless it is a plain raster */
    void *state;
    TwKey settings_key; /* of its settings and those of its inputs, but not of where files lie */
    TwNode *series;     /* the first that it is made from, or NULL */
    size_t number;      /* from 1 once it is open; every node comes after its inputs */
    bool opening, bound;
};

extern const TwOperation tw_series_operation, tw_raster_operation, tw_difference_operation, tw_expression_operation,
    tw_focal_operation, tw_texture_operation, tw_terrain_operation, tw_temperature_operation, tw_backscatter_operation,
    tw_decibel_operation, tw_power_operation, tw_despeckle_operation, tw_decomposition_operation, tw_network_operation;

/* Adds a list of groups or bands, such as "scene" or "scene.red", to the node's inputs. */
TW_CHECKED bool tw_node_add_inputs(TwNode *node, const json_t *names, GError **error);

/* The same for a name that must mean a single band. */
TW_CHECKED bool tw_node_add_input(TwNode *node, const char *name, GError **error);

void tw_node_add_band(TwNode *node, const char *name, TwColumn column);

static inline const TwBand *tw_node_band(const TwNode *node, size_t band)
{
    return &g_array_index(node->bands, TwBand, band);
}

static inline TwBandRef tw_node_input(const TwNode *node, size_t input)
{
    return g_array_index(node->inputs, TwBandRef, input);
}

/* How many of its inputs, taken two at a time, are the real and imaginary parts of a complex band. */
size_t tw_node_complex_inputs(const TwNode *node);

/* Fails with the place in the config of one of the node's keys, or of the node for NULL. Always false. */
bool tw_node_fail(const TwNode *node, const char *key, GError **error, const char *format, ...) G_GNUC_PRINTF(4, 5);
