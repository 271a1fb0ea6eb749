/* model.h5: a model's members, and a description that says what its features and answers mean. */
#pragma once

#include "models/model.h"

#include <jansson.h>

/* The description has at least "kind", "features" (a list) and, for classes, "classes" (a list). */
TW_CHECKED bool tw_model_save(const GPtrArray *members, const json_t *description, const char *path, GError **error);

/* Returns the members as GBytes, and a description whose kind is known. */
GPtrArray *tw_model_load(const char *path, json_t **description, GError **error);
