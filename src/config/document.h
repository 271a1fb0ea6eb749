/* YAML as a JSON tree in which every scalar is still a text. Private to config/. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* `lines`, if not NULL, gets the line of each key by its dotted path. `name` is for messages. */
json_t *tw_yaml_parse(const char *name, const void *text, size_t size, GHashTable *lines, GError **error);
