/* Layers that lie in a journal, a record for each block, and the mosaic that is made of them. */
#pragma once

#include "pipeline/job.h"

typedef struct {
    TwBand band;
    const TwKey *keys;   /* of each block's record */
    size_t bytes_before; /* for each pixel: the columns that come before it in the record */
} TwStoredLayer;

typedef struct {
    TwJournal *journal;
    GArray *layers;     /* TwStoredLayer; those with the same keys are side by side */
    json_t *attributes; /* by layer name */
} TwLayerSet;

static inline const TwStoredLayer *tw_stored_layer(const TwLayerSet *set, size_t index)
{
    return &g_array_index(set->layers, TwStoredLayer, index);
}

/* The place of a layer in the set, or -1. */
int tw_find_layer(const TwLayerSet *set, const char *name);

/* Not collective. Reads `count` layers from number `first` on, over any window, into columns that have room. */
TW_CHECKED bool tw_read_layers(const TwJob *job, const TwLayerSet *set, size_t first, size_t count, TwWindow window,
                               const TwColumn *columns, GError **error);

/* Covers the layers' names, attributes and contents, and the grid. */
TwKey tw_layer_set_key(const TwJob *job, const TwLayerSet *set);

/* Collective. Writes and publishes the mosaic, unless it is current. */
TW_CHECKED bool tw_assemble(TwJob *job, const TwLayerSet *set, const char *name, GError **error);
