#include "pipeline/scope.h"

#include "base/json.h"
#include "graph/graph.h"
#include "raster/paths.h"

bool tw_has_reference(const TwConfig *config)
{
    return json_array_size(json_object_get(config->values, "reference")) > 0;
}

bool tw_is_pretrained(const TwConfig *config)
{
    return tw_json_text(config->values, "model.path") ||
           (tw_json_is(config->values, "model.kind", "onnx") && !tw_has_reference(config));
}

bool tw_is_only_change(const TwConfig *config)
{
    return json_object_get(config->values, "change") && !tw_has_reference(config) && !tw_is_pretrained(config);
}

json_t *tw_change_side(const TwConfig *config, bool after)
{
    json_t *given = tw_json_at(config->values, after ? "change.after" : "change.before"),
           *epochs = json_object_get(config->values, "epochs");
    json_t *layers = json_object_get(config->values, "layers"), *features = json_object_get(config->values, "features");
    int epoch = given ? tw_find_epoch(config, tw_json_text_at(given, 0)) : after ? (int)json_array_size(epochs) - 1 : 0;
    if (!epochs || epoch < 0 || json_array_size(given) > 1 || json_object_get(layers, tw_json_text_at(given, 0)))
        return given ? json_incref(given) : json_array();

    json_t *chosen = tw_json_at(config->values, "change.layers"), *names = json_array();
    json_auto_t *all = chosen || features ? json_copy(chosen ? chosen : features) : tw_config_groups(config->values);
    TW_JSON_EACH (name, all) {
        const char *text = json_string_value(name);
        json_array_append_new(
            names, json_sprintf("%.*s@%s", (int)strcspn(text, "@"), text, tw_json_text_at(epochs, (size_t)epoch)));
    }
    return names;
}

json_t *tw_feature_names(const TwConfig *config)
{
    if (!tw_is_only_change(config))
        return json_incref(json_object_get(config->values, "features"));
    json_t *names = tw_change_side(config, false);
    json_auto_t *after = tw_change_side(config, true);
    json_array_extend(names, after);
    return names;
}

const json_t *tw_mapped_epochs(const TwConfig *config)
{
    json_auto_t *names = tw_feature_names(config);
    bool pinned = tw_is_only_change(config);
    TW_JSON_EACH (name, names)
        pinned |= strchr(json_string_value(name), '@') != NULL;
    return pinned ? NULL : json_object_get(config->values, "epochs");
}

bool tw_check_scope(const TwConfig *config, GError **error)
{
    const json_t *values = config->values;
    const char *refining = json_array_size(json_object_get(values, "rules")) > 0 ? "rules"
                           : tw_json_integer(values, "sieve", 0) > 1             ? "sieve"
                                                                                 : NULL;
    if (refining && tw_is_only_change(config))
        return tw_config_fail(config, refining, error,
                              "is for the classes of a model, and this job has none; objects.min_area leaves out small "
                              "patches of change");
    return !json_object_get(values, "chips") || tw_json_is(values, "validation.split", "pixel") ||
           tw_config_fail(config, "validation.split", error,
                          "with `chips` the hold-out is whole chips, so it cannot also go by polygon or group");
}

static void note_missing(const json_t *paths, GString *problems)
{
    TW_JSON_EACH (path, paths)
        note_missing(path, problems);
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) failure = NULL;
    if (json_is_string(paths) && !tw_path_glob(json_string_value(paths), found, &failure))
        g_string_append_printf(problems, "%s%s", problems->len ? "\n" : "", failure->message);
}

bool tw_check_late_files(const TwConfig *config, GError **error)
{
    static const char *const KEYS[][2] = {{"rules", "inside"},
                                          {"objects.basins", "path"},
                                          {"objects.inventory", "path"},
                                          {"objects.distance_to", "path"},
                                          {"objects.reference", "path"},
                                          {"change.reference", "path"},
                                          {"zones", "path"},
                                          {"validation.sample", "path"}};
    g_autoptr(GString) problems = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++) {
        const json_t *section = tw_json_at(config->values, KEYS[i][0]);
        note_missing(json_object_get(section, KEYS[i][1]), problems);
        TW_JSON_EACH (item, section)
            note_missing(json_object_get(item, KEYS[i][1]), problems);
    }
    return problems->len == 0 || tw_fail(error, TW_ERROR_INPUT, "%s", problems->str);
}
