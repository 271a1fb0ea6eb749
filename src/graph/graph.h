/* The layers of a config as a graph. A node reads files or derives its bands from those of other nodes. */
#pragma once

#include "base/column.h"
#include "graph/region.h"

typedef struct TwNode TwNode;

typedef struct {
    TwNode *node;
    size_t band;
} TwBandRef;

typedef struct {
    const TwConfig *config;
    json_t *groups;   /* by name: the operation as typed */
    GPtrArray *nodes; /* those that have been asked for */
    size_t opened;
    const TwRegion *region;
    const json_t *damaged; /* see TwRequest */
    /* If set, it is told of every bad file and the product is left out, whatever `on_bad_input` says. */
    void (*on_problem)(void *context, const char *message);
    void *problem_context;
} TwGraph;

/* Checks the settings of every layer, and opens no file. The config must outlive the graph. */
TwGraph *tw_graph_new(const TwConfig *config, GError **error);
void tw_graph_free(TwGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwGraph, tw_graph_free)

/* Collective. Appends TwBandRefs for a name: "scene", "scene.red", "red_p50" or "scene@2007.red". Opens the nodes that
 * it takes. `epoch` is for a name that has none, and may be NULL; `key` is where the name stands in the config. */
TW_CHECKED bool tw_graph_find(TwGraph *graph, const char *name, const char *epoch, const char *key, GArray *bands,
                              GError **error);

/* The place among the config's epochs of a name, or of a year that lies in one. -1 for NULL or no such epoch. */
int tw_find_epoch(const TwConfig *config, const char *name);

/* Collective. How the first input that has been opened lies. The caller frees layout->tiles. */
void tw_graph_layout(const TwGraph *graph, TwLayout *layout);

/* Collective. Puts the nodes on the job's grid, and likewise any that are opened later. */
TW_CHECKED bool tw_graph_bind(TwGraph *graph, const TwRegion *region, GError **error);

/* Gives up what was kept from one window to the next. */
void tw_graph_release(TwGraph *graph);

/* What each input node read, by name. The caller owns it. */
json_t *tw_graph_report(const TwGraph *graph);

/* The layers with their defaults filled in, by name. The caller owns it. */
json_t *tw_graph_settings(const TwGraph *graph);

/* If an error message names a file of a series, adds its product to `damaged` and is true. */
bool tw_graph_blame(const TwGraph *graph, const char *message, json_t *damaged);

/* Appends the table rows of every operation to the reference page. */
void tw_operations_describe(GString *page);
