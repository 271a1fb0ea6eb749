/* Finding the files that a config names, once for all ranks. */
#pragma once

#include "config/config.h"
#include "raster/view.h"

/* Collective. Views of the rasters at some paths, each header read once. `bands`, if not NULL, gets a list
 * for each (see tw_view_new). */
GPtrArray *tw_open_views(const GPtrArray *paths, const char *crs, json_t *bands, GError **error);

/* Collective. The files that a list of patterns match, as tw_path_expand() gives them. */
GPtrArray *tw_find_files(const json_t *patterns, const char *endings, GError **error);

/* Parses the text of a `crs` key. A text that is NULL gives NULL. */
TW_CHECKED bool tw_config_crs(const TwConfig *config, const char *key, const char *text, const char **crs,
                              GError **error);
