#include "base/json.h"

#include <math.h>

json_t *tw_json_at(const json_t *root, const char *path)
{
    size_t length = strcspn(path, ".");
    json_t *value = json_object_getn(root, path, length);
    return path[length] ? tw_json_at(value, path + length + 1) : value;
}

void tw_json_put(json_t *root, const char *path, json_t *value)
{
    size_t length = strcspn(path, ".");
    if (!path[length]) {
        json_object_set_new(root, path, value);
        return;
    }
    if (!json_is_object(json_object_getn(root, path, length)))
        json_object_setn_new(root, path, length, json_object());
    tw_json_put(json_object_getn(root, path, length), path + length + 1, value);
}

const char *tw_json_text(const json_t *root, const char *path)
{
    return json_string_value(tw_json_at(root, path));
}

bool tw_json_is(const json_t *root, const char *path, const char *text)
{
    return g_strcmp0(tw_json_text(root, path), text) == 0;
}

double tw_json_number(const json_t *root, const char *path, double absent)
{
    const json_t *value = tw_json_at(root, path);
    return json_is_number(value) ? json_number_value(value) : absent;
}

int64_t tw_json_integer(const json_t *root, const char *path, int64_t absent)
{
    const json_t *value = tw_json_at(root, path);
    return json_is_integer(value) ? json_integer_value(value) : absent;
}

bool tw_json_flag(const json_t *root, const char *path)
{
    const json_t *value = tw_json_at(root, path);
    return json_is_true(value);
}

int tw_json_index(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (g_strcmp0(tw_json_text_at(list, i), text) == 0)
            return (int)i;
    return -1;
}

json_t *tw_json_real(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *tw_json_string(const char *bytes)
{
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    return json_string(text);
}

char *tw_json_display(const json_t *value)
{
    if (!value || json_is_string(value))
        return g_strdup(value ? json_string_value(value) : "unset");
    return json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
}

void tw_key_add_json(TwKey *key, const json_t *value)
{
    g_autofree char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    tw_key_add_text(key, text ? text : "");
}
