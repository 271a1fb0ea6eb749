#include "config/document.h"

#include <yaml.h>

enum { DEEPEST = 32, MOST_VALUES = 200000, LONGEST_KEY = 200 };

typedef struct {
    const char *name;
    yaml_parser_t parser;
    yaml_event_t event;
    GHashTable *lines;
    json_t *anchors; /* name: [value, number of values in it] */
    size_t values;
} Reader;

static bool fail_here(const Reader *reader, const char *cause, const char *detail, GError **error)
{
    return tw_fail(error, TW_ERROR_USAGE, "%s:%zu: %s%s", reader->name, reader->event.start_mark.line + 1, cause,
                   detail);
}

static bool advance(Reader *reader, GError **error)
{
    const yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    if (parser->error == YAML_READER_ERROR)
        return tw_fail(error, TW_ERROR_USAGE, "%s: %s at byte %zu; save the file as UTF-8 text", reader->name,
                       parser->problem, parser->problem_offset);
    return tw_fail(error, TW_ERROR_USAGE,
                   "%s:%zu: not valid YAML: %s. Indent with spaces, not tabs, and put a value that starts with *, { or "
                   "%% or holds ': ' in single quotes",
                   reader->name, parser->problem_mark.line + 1, parser->problem);
}

static json_t *read_value(Reader *reader, const char *path, int depth, GError **error);

static json_t *read_list(Reader *reader, const char *path, int depth, GError **error)
{
    json_auto_t *list = json_array();
    while (advance(reader, error)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return json_incref(list);
        g_autofree char *inner = g_strdup_printf("%s.%zu", path, json_array_size(list));
        if (json_array_append_new(list, read_value(reader, inner, depth + 1, error)) != 0)
            break;
    }
    return NULL;
}

static bool read_pair(Reader *reader, json_t *map, const char *path, int depth, GError **error)
{
    if (reader->event.type != YAML_SCALAR_EVENT || reader->event.data.scalar.length > LONGEST_KEY)
        return fail_here(reader, "a key must be a short text", "", error);
    g_autofree char *key = g_strdup((const char *)reader->event.data.scalar.value);
    g_autofree char *inner = g_strconcat(path, *path ? "." : "", key, NULL);
    if (json_object_get(map, key))
        return fail_here(reader, "this key is given twice: ", inner, error);
    if (reader->lines)
        g_hash_table_insert(reader->lines, g_ascii_strdown(inner, -1),
                            GSIZE_TO_POINTER(reader->event.start_mark.line + 1));
    json_t *value = advance(reader, error) ? read_value(reader, inner, depth + 1, error) : NULL;
    return value &&
           (json_object_set_new(map, key, value) == 0 || fail_here(reader, "a key is not valid text", "", error));
}

static json_t *read_map(Reader *reader, const char *path, int depth, GError **error)
{
    json_auto_t *map = json_object();
    while (advance(reader, error)) {
        if (reader->event.type == YAML_MAPPING_END_EVENT) {
            /* YAML takes `years: {epoch}` for a map. */
            bool placeholder = json_object_size(map) == 1 && json_is_null(json_object_get(map, "epoch"));
            return placeholder ? json_string("{epoch}") : json_incref(map);
        }
        if (!read_pair(reader, map, path, depth, error))
            break;
    }
    return NULL;
}

static json_t *read_scalar(const Reader *reader, GError **error)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    bool plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    json_t *value = plain && (!*text || g_str_equal(text, "~") || g_ascii_strcasecmp(text, "null") == 0)
                        ? json_null()
                        : json_string(text);
    if (!value)
        fail_here(reader, "a value is not valid text", "", error);
    return value;
}

static json_t *read_alias(Reader *reader, GError **error)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const json_t *anchor = json_object_get(reader->anchors, name);
    reader->values += (size_t)json_integer_value(json_array_get(anchor, 1));
    if (!anchor)
        fail_here(reader, "put a pattern that starts with * in quotes; there is no anchor named ", name, error);
    return json_deep_copy(json_array_get(anchor, 0));
}

static json_t *read_value(Reader *reader, const char *path, int depth, GError **error)
{
    const yaml_event_t *event = &reader->event;
    if (depth > DEEPEST || ++reader->values > MOST_VALUES) {
        fail_here(reader, depth > DEEPEST ? "nested more than 32 deep" : "more than 200,000 values", "", error);
        return NULL;
    }
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader, error);
    bool scalar = event->type == YAML_SCALAR_EVENT, list = event->type == YAML_SEQUENCE_START_EVENT;
    g_autofree char *anchor = g_strdup((const char *)(scalar ? event->data.scalar.anchor
                                                      : list ? event->data.sequence_start.anchor
                                                             : event->data.mapping_start.anchor));
    size_t before = reader->values;
    json_t *value = scalar ? read_scalar(reader, error) : (list ? read_list : read_map)(reader, path, depth, error);
    if (value && anchor)
        json_object_set_new(reader->anchors, anchor, json_pack("[OI]", value, (json_int_t)(reader->values - before)));
    return value;
}

static json_t *read_document(Reader *reader, GError **error)
{
    for (int event = 0; event < 2; event++) /* the start of the stream, and of the document */
        if (!advance(reader, error))
            return NULL;
    if (reader->event.type == YAML_STREAM_END_EVENT)
        return json_null();
    json_auto_t *value = advance(reader, error) ? read_value(reader, "", 0, error) : NULL;
    for (int event = 0; event < 2; event++) /* their ends */
        if (!value || !advance(reader, error))
            return NULL;
    if (reader->event.type == YAML_STREAM_END_EVENT)
        return json_incref(value);
    fail_here(reader, "a second YAML document starts here; a config is one", "", error);
    return NULL;
}

json_t *tw_yaml_parse(const char *name, const void *text, size_t size, GHashTable *lines, GError **error)
{
    Reader reader = {.name = name, .lines = lines, .anchors = json_object()};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, size ? text : "", size);
    json_t *value = read_document(&reader, error);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    json_decref(reader.anchors);
    return value;
}
