#include "config/config.h"

#include "base/json.h"
#include "base/text.h"
#include "config/document.h"
#include "config/options.h"

bool tw_config_fail(const TwConfig *config, const char *key, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    /* A key that is missing is blamed on the nearest section that is there. */
    g_autofree char *known = g_ascii_strdown(key, -1);
    gpointer line = NULL;
    bool found = false;
    for (char *end = known + strlen(known); end && !found; end = strrchr(known, '.')) {
        *end = '\0';
        found = g_hash_table_lookup_extended(config->lines, known, NULL, &line);
    }
    g_autofree char *place =
        line ? g_strdup_printf(":%zu", GPOINTER_TO_SIZE(line)) : g_strdup(found ? " (overridden)" : "");
    return tw_fail(error, TW_ERROR_USAGE, "%s%s: %s%s%s", config->path, place, key, *key ? ": " : "", message);
}

static json_t *resolve_one(const TwConfig *config, const char *key, const json_t *typed, const TwOption *option,
                           GError **error)
{
    if (option->type == TW_SECTION)
        return tw_config_resolve(config, key, typed, option->section, error);
    if (option->type == TW_OPEN)
        return json_deep_copy(typed);
    g_autofree char *expected = NULL;
    json_t *value = tw_option_parse(option, json_string_value(typed), config->folder, &expected);
    if (!value) {
        g_autofree char *found = tw_json_display(typed);
        tw_config_fail(config, key, error, "'%.200s' is not %s", found, expected);
    }
    return value;
}

/* One value stands for a list of one, and "a, b" for [a, b] unless it is a path. */
static json_t *as_list(const json_t *typed, const TwOption *option)
{
    if (json_is_array(typed))
        return json_incref((json_t *)typed);
    if (!json_is_string(typed) || option->type == TW_PATH || option->type == TW_SECTION || option->type == TW_OPEN)
        return json_pack("[O]", typed);
    g_auto(GStrv) items = g_strsplit_set(json_string_value(typed), ",;", -1);
    json_t *list = json_array();
    for (char **item = items; *item; item++)
        json_array_append_new(list, json_string(*item));
    return list;
}

static json_t *resolve_option(const TwConfig *config, const char *key, const json_t *typed, const TwOption *option,
                              GError **error)
{
    if (!(option->flags & TW_LIST))
        return resolve_one(config, key, typed, option, error);
    json_auto_t *items = as_list(typed, option);
    json_auto_t *list = json_array();
    for (size_t i = 0; i < json_array_size(items); i++) {
        bool numbered = json_is_array(typed) && option->type == TW_SECTION;
        g_autofree char *inner = numbered ? g_strdup_printf("%s.%zu", key, i) : g_strdup(key);
        if (json_array_append_new(list, resolve_one(config, inner, json_array_get(items, i), option, error)) != 0)
            return NULL;
    }
    if (json_array_size(list) == 0 && option->flags & TW_REQUIRED) {
        tw_config_fail(config, key, error, "the list is empty");
        return NULL;
    }
    return json_incref(list);
}

static char *join_key(const char *section, const char *name)
{
    return g_strconcat(section, *section ? "." : "", name, NULL);
}

/* The section's keys as the table spells them. */
static json_t *known_keys(const TwConfig *config, const char *key, const json_t *typed, const TwOption *options,
                          GError **error)
{
    json_auto_t *known = json_object();
    if (typed && !json_is_object(typed) && !json_is_null(typed))
        return json_pack("{sO}", options[0].name, typed);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)typed, name, value) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        const TwOption *option = options;
        for (; option->name && !tw_match_choice(name, option->name); option++)
            g_ptr_array_add(names, (gpointer)option->name);
        g_ptr_array_add(names, NULL);
        g_autofree char *inner = join_key(key, name);
        if (!option->name || json_object_get(known, option->name)) {
            tw_config_fail(config, inner, error,
                           option->name ? "given twice, also as '%s'" : "unknown key; the nearest is '%s'",
                           option->name ? option->name : tw_nearest_word(name, (const char *const *)names->pdata));
            return NULL;
        }
        json_object_set(known, option->name, value);
    }
    return json_incref(known);
}

json_t *tw_config_resolve(const TwConfig *config, const char *key, const json_t *typed, const TwOption *options,
                          GError **error)
{
    json_auto_t *given = known_keys(config, key, typed, options, error);
    json_auto_t *resolved = json_object();
    for (const TwOption *option = options; given && option->name; option++) {
        g_autofree char *inner = join_key(key, option->name);
        json_auto_t *fallback = option->flags & TW_ALWAYS ? json_object() : json_string(option->fallback);
        const json_t *value = json_object_get(given, option->name);
        value = value && !json_is_null(value) ? value : fallback;
        if (!value && option->flags & TW_REQUIRED) {
            tw_config_fail(config, inner, error, "this key is required%s%s. %s", option->choices ? ": " : "",
                           option->choices ? option->choices : "", option->help);
            return NULL;
        }
        if (value &&
            json_object_set_new(resolved, option->name, resolve_option(config, inner, value, option, error)) != 0)
            return NULL;
    }
    return given ? json_incref(resolved) : NULL;
}

static const TwOption *find_option(const TwOption *options, const char *name)
{
    while (options && options->name && !tw_match_choice(name, options->name))
        options++;
    return options && options->name ? options : NULL;
}

/* Returns `section` with a value set at the end of a path. A number picks an item of a list, and otherwise every item
 * is changed. Takes the section. */
static json_t *with_value(json_t *section, const TwOption *options, char *const *path, const json_t *value)
{
    json_auto_t *before = section;
    guint64 index = 0;
    if (!*path)
        return json_deep_copy(value);
    if (json_is_array(section) && json_is_object(json_array_get(section, 0))) {
        bool one = g_ascii_string_to_unsigned(*path, 10, 0, json_array_size(section) - 1, &index, NULL);
        for (size_t i = index; i < (one ? index + 1 : json_array_size(section)); i++)
            json_array_set_new(section, i,
                               with_value(json_incref(json_array_get(section, i)), options, path + one, value));
        return json_incref(section);
    }
    json_t *map = json_is_object(section) ? json_incref(section) : json_object();
    if (map != section && section && !json_is_null(section))
        json_object_set(map, options ? options[0].name : "path", section);
    const char *name = NULL, *spelt = *path;
    json_t *unused = NULL;
    json_object_foreach (map, name, unused)
        spelt = !strchr(name, '|') && tw_match_choice(*path, name) ? name : spelt;
    const TwOption *option = find_option(options, *path);
    json_object_set_new(
        map, spelt,
        with_value(json_incref(json_object_get(map, spelt)), option ? option->section : NULL, path + 1, value));
    return map;
}

static void change(TwConfig *config, const char *key, const json_t *value)
{
    g_auto(GStrv) path = g_strsplit(key, ".", 16);
    config->typed = with_value(config->typed, tw_job_options, path, value);
    g_hash_table_insert(config->lines, g_ascii_strdown(key, -1), NULL);
}

static bool override(TwConfig *config, const char *setting, GError **error)
{
    const char *equals = strchr(setting, '=');
    if (!equals || equals == setting || !g_utf8_validate(setting, -1, NULL))
        return tw_fail(error, TW_ERROR_USAGE, "--set %s: write it as key=value, such as model.trees=50", setting);
    g_autofree char *key = g_strstrip(g_strndup(setting, (size_t)(equals - setting)));
    const char *text = equals + 1;
    bool is_yaml = strchr("[{'\"", *text) || g_str_equal(text, "null");
    json_auto_t *value = is_yaml ? tw_yaml_parse("--set", text, strlen(text), NULL, error) : json_string(text);
    if (value)
        change(config, key, value);
    return value != NULL;
}

static TwConfig *config_new(const char *path)
{
    TwConfig *config = g_new0(TwConfig, 1);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    config->path = g_strdup(path);
    config->folder = g_path_get_dirname(absolute);
    config->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return config;
}

json_t *tw_resolve_arguments(const char *command, const json_t *typed, const TwOption *options, GError **error)
{
    g_autoptr(TwConfig) config = config_new(command);
    return tw_config_resolve(config, "", typed, options, error);
}

json_t *tw_config_groups(const json_t *values)
{
    json_t *names = json_object_get(values, "series") ? json_pack("[s]", "metrics") : json_array(), *unused = NULL;
    const char *name = NULL;
    json_object_foreach (json_object_get(values, "layers"), name, unused)
        json_array_append_new(names, json_string(name));
    return names;
}

/* A network as `model.path` is short for a layer that runs it on the features, and a model that takes its answers. */
static void expand_network(json_t *values)
{
    const char *path = tw_json_text(values, "model.path");
    g_autofree char *lower = path ? g_ascii_strdown(path, -1) : NULL;
    if (!path || (!g_str_has_suffix(lower, ".onnx") && !tw_json_is(values, "model.kind", "onnx")))
        return;
    json_t *features = json_object_get(values, "features"),
           *reference = json_array_get(json_object_get(values, "reference"), 0);
    tw_json_put(values, "layers.network",
                json_pack("{ss so ss*}", "network", path, "inputs",
                          features ? json_incref(features) : tw_config_groups(values), "output",
                          reference && !tw_json_is(reference, "type", "class") ? "value" : NULL));
    json_object_set_new(values, "features", json_pack("[s]", "network"));
    json_object_set_new(values, "model", json_pack("{ss}", "kind", "onnx"));
}

static bool resolve_job(TwConfig *config, GError **error)
{
    config->values = tw_config_resolve(config, "", config->typed, tw_job_options, error);
    expand_network(config->values);
    return config->values != NULL;
}

TwConfig *tw_config_parse(const char *path, GBytes *text, const char *const *overrides, GError **error)
{
    g_autoptr(TwConfig) config = config_new(path);
    config->typed = tw_yaml_parse(path, g_bytes_get_data(text, NULL), g_bytes_get_size(text), config->lines, error);
    if (!config->typed)
        return NULL;
    if (!json_is_object(config->typed) && !json_is_null(config->typed))
        return tw_fail_null(
            error, TW_ERROR_USAGE,
            "%s: not a config: it should hold lines such as `output: out`; `tilewood init tree-cover` prints one",
            path);
    for (; overrides && *overrides; overrides++)
        if (!override(config, *overrides, error))
            return NULL;
    return resolve_job(config, error) ? g_steal_pointer(&config) : NULL;
}

TwConfig *tw_config_vary(const TwConfig *config, const json_t *changes, GError **error)
{
    g_autoptr(TwConfig) variant = config_new(config->path);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, config->lines);
    for (gpointer key = NULL, line = NULL; g_hash_table_iter_next(&iterator, &key, &line);)
        g_hash_table_insert(variant->lines, g_strdup(key), line);
    variant->typed = json_deep_copy(config->typed);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)changes, key, value) {
        change(variant, key, value);
        g_hash_table_insert(variant->lines, g_ascii_strdown(key, -1), g_hash_table_lookup(config->lines, "compare"));
    }
    return resolve_job(variant, error) ? g_steal_pointer(&variant) : NULL;
}

void tw_config_free(TwConfig *config)
{
    g_free(config->path);
    g_free(config->folder);
    g_hash_table_unref(config->lines);
    json_decref(config->typed);
    json_decref(config->values);
    g_free(config);
}
