/* The mosaic of a finished run, for the commands that take an output folder. */
#pragma once

#include "base/json.h"
#include "store/mosaic.h"

/* Collective. Every rank opens it. */
TwMosaic *tw_open_finished(const char *output, GError **error);

TW_CHECKED bool tw_find_finished_layer(const TwMosaic *mosaic, const char *name, size_t *layer, GError **error);
