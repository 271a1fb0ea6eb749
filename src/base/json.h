/* Short forms for Jansson. A path is keys joined by dots, such as "model.trees". */
#pragma once

#include "base/key.h"

#include <jansson.h>

/* NULL if any step of the path is missing. */
json_t *tw_json_at(const json_t *root, const char *path);

/* Takes the value, and makes any objects that are missing on the way. */
void tw_json_put(json_t *root, const char *path, json_t *value);

/* NULL if it is not a text. */
const char *tw_json_text(const json_t *root, const char *path);
bool tw_json_is(const json_t *root, const char *path, const char *text);
double tw_json_number(const json_t *root, const char *path, double absent);
int64_t tw_json_integer(const json_t *root, const char *path, int64_t absent);
bool tw_json_flag(const json_t *root, const char *path);

static inline const char *tw_json_text_at(const json_t *list, size_t index)
{
    return json_string_value(json_array_get(list, index));
}

/* The place of a text in a list, or -1. */
int tw_json_index(const json_t *list, const char *text);

/* JSON has no NaN, so that becomes null. */
json_t *tw_json_real(double number);

/* A text from bytes that may not be UTF-8, such as a path. */
json_t *tw_json_string(const char *bytes);

/* A text as it is, and anything else as JSON on one line. The caller frees it. */
char *tw_json_display(const json_t *value);

/* The order of an object's keys does not matter. `value` may be NULL. */
void tw_key_add_json(TwKey *key, const json_t *value);

/* For `TW_JSON_EACH(item, list) { ... }`; a NULL list is empty. */
#define TW_JSON_EACH(item, list)                                                                                       \
    for (size_t item##_index = 0; item##_index < json_array_size(list); item##_index++)                                \
        for (json_t *item = json_array_get(list, item##_index); item; item = NULL)
