/* The layers of a map: which there are, and their values over a block. Nothing here is collective. */
#pragma once

#include "pipeline/trained.h"

/* What a model gives for each epoch, in the order of a block's record, and then what the epochs give together. */
typedef enum {
    TW_MAIN_LAYER,
    TW_LOW_LAYER,
    TW_HIGH_LAYER,
    TW_CONFIDENCE_LAYER,
    TW_NOVELTY_LAYER,
    TW_OBSERVATIONS_LAYER,
    TW_QUALITY_LAYER,
    TW_EPOCH_LAYERS,
    TW_CHANGE_LAYER = TW_EPOCH_LAYERS,
    TW_SIGNIFICANT_LAYER,
    TW_LOSS_EPOCH_LAYER,
    TW_LAYER_ROLES,
} TwLayerRole;

/* Whether the map has a layer in a role, and if so its name without any epoch, its type and its attributes. */
bool tw_layer_describe(const TwJob *job, const TwTrained *trained, TwLayerRole role, TwBand *band, json_t **attributes);

/* Sets values[role][pixel] for the layers of one epoch, NaN for nodata. `valid` holds the pixels inside the region. */
void tw_layers_estimate(const TwTrained *trained, const TwSelection *selection, const TwColumn *columns, uint8_t *valid,
                        size_t pixels, float *const *values, uint64_t *tallies);

/* Follows a block through its epochs. Start with all zeros, and clear it afterwards. */
typedef struct {
    size_t epochs;
    float *first[3], *previous[3]; /* the main, low and high layers */
    float *greatest_loss;
    size_t steps; /* that there will be from one epoch to the next */
} TwHistory;

/* Adds an epoch's layers, and updates the layers of change in values[]. */
void tw_history_add(TwHistory *history, size_t pixels, float *const *values);
void tw_history_clear(TwHistory *history);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwHistory, tw_history_clear)
