/* What the operations that look at a pixel's neighbours share. Private to graph/. */
#pragma once

#include "graph/node.h"

#define TW_WINDOW_OPTION(side)                                                                                         \
    {                                                                                                                  \
        "window", TW_TEXT, .fallback = side,                                                                           \
                           .help = "The side of the window: an odd number of pixels, or a length such as 100 m."       \
    }

/* Sets the node's halo from its `window`. */
TW_CHECKED bool tw_node_bind_window(TwNode *node, const TwRegion *region, GError **error);

/* Takes the node's main argument as its inputs, and gives each a float band for each name in the list under `key`, or
 * one band if `key` is NULL. */
TW_CHECKED bool tw_node_open_each(TwNode *node, const char *key, GError **error);

/* Puts the data of one input's columns at the places that their names have among `choices`. */
void tw_node_sort_columns(const TwNode *node, const char *key, const char *choices, const TwColumn *columns,
                          float **sorted);
