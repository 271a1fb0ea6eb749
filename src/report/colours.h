/* The colours of maps, for the report, the VRTs and exported files alike. A colour is 0xRRGGBB. */
#pragma once

#include "raster/writer.h"

#include <jansson.h>

typedef enum { TW_COVER_RAMP, TW_PLAIN_RAMP, TW_CHANGE_RAMP, TW_DENSITY_RAMP } TwRamp;

/* `share` runs from 0 to 1. */
uint32_t tw_ramp_colour(TwRamp ramp, double share);

/* Colours that tell lines apart, also for readers who confuse red and green. */
uint32_t tw_series_colour(size_t index);

/* For each class of a list of {code, name}, at its code. Familiar names such as "water" get familiar colours. */
TwLegend tw_class_legend(const json_t *classes);

/* From a layer's attributes. Its count is 0 for a layer that has no colours of its own. */
TwLegend tw_layer_legend(const TwBand *layer, const json_t *attributes);
