/* What the config's `compare` asks for. */
#include "base/text.h"
#include "pipeline/stages.h"

enum { MOST_CASES = 2000 };

static bool check_key(const TwConfig *config, const char *key, GError **error)
{
    g_autofree char *section = g_strndup(key, strcspn(key, "."));
    if (tw_match_choice(section, "output|region|validation|epochs|compare|zones|report|memory|cache|on_bad_input|chips|"
                                 "rules|sieve|objects|change") ||
        tw_match_choice(key, "model.per_epoch"))
        return tw_config_fail(
            config, "compare", error,
            "%s cannot be compared: every case is trained, and judged on the same pixels with the same split", key);
    return true;
}

/* `model: {trees: 50}` means `model.trees: 50`, so that the other keys of `model` stay. */
static void flatten(const char *prefix, json_t *typed, json_t *flat)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (typed, name, value) {
        g_autofree char *key = g_strconcat(prefix, name, NULL);
        g_autofree char *inner = g_strconcat(key, ".", NULL);
        if (json_is_object(value) && tw_match_choice(key, "model|series|layers|reference"))
            flatten(inner, value, flat);
        else
            json_object_set(flat, key, value);
    }
}

/* Each case so far, once with each of the choices. A choice is {"name": text, "changes": {key: value}}. */
static json_t *multiply(const json_t *cases, const char *column, const json_t *choices)
{
    json_t *product = json_array();
    TW_JSON_EACH (before, cases) {
        TW_JSON_EACH (choice, choices) {
            json_t *own = json_deep_copy(before);
            json_object_set(json_object_get(own, "labels"), column, json_object_get(choice, "name"));
            json_object_update(json_object_get(own, "changes"), json_object_get(choice, "changes"));
            json_array_append_new(product, own);
        }
    }
    return product;
}

static char *label_of(const json_t *value)
{
    if (!json_is_array(value))
        return tw_json_display(value);
    GString *label = g_string_new("");
    TW_JSON_EACH (item, value) {
        g_autofree char *own = tw_json_display(item);
        g_string_append_printf(label, "%s%s", item_index ? ", " : "", own);
    }
    return g_string_free(label, FALSE);
}

static json_t *choices_of(const char *key, json_t *typed)
{
    json_t *choices = json_array(), *value = NULL;
    const char *name = NULL;
    json_object_foreach (tw_match_choice(key, "cases") ? typed : NULL, name, value) {
        json_t *changes = json_object();
        flatten("", value, changes);
        json_array_append_new(choices, json_pack("{ss so}", "name", name, "changes", changes));
        if (!json_is_object(value) && !json_is_null(value))
            return json_array_clear(choices), choices;
    }
    TW_JSON_EACH (item, tw_match_choice(key, "cases") ? NULL : typed) {
        g_autofree char *label = label_of(item);
        json_array_append_new(choices, json_pack("{ss s{sO}}", "name", label, "changes", key, item));
    }
    return choices;
}

json_t *tw_comparison_cases(const TwConfig *config, const json_t *typed, GError **error)
{
    json_auto_t *cases = json_pack("[{s{} s{}}]", "labels", "changes");
    json_auto_t *flat = json_object();
    flatten("", (json_t *)typed, flat);
    const char *key = NULL;
    json_t *value = NULL;
    bool sound =
        json_object_size(flat) > 0 ||
        tw_config_fail(config, "compare", error, "give keys with lists of values, as in {model.trees: [25, 100]}");
    json_object_foreach (flat, key, value) {
        json_auto_t *choices = choices_of(key, value);
        if (json_array_size(choices) == 0 || json_array_size(choices) * json_array_size(cases) > MOST_CASES) {
            tw_config_fail(config, "compare", error,
                           "%s needs a list of values, or for `cases` a set of keys under each name, and there may be "
                           "%d combinations at most",
                           key, MOST_CASES);
            return NULL;
        }
        json_t *product = multiply(cases, tw_match_choice(key, "cases") ? "case" : key, choices);
        json_decref(cases);
        cases = product;
    }
    TW_JSON_EACH (own, cases) {
        json_object_foreach (json_object_get(own, "changes"), key, value)
            sound = sound && check_key(config, key, error);
        g_autoptr(TwConfig) variant = sound ? tw_config_vary(config, json_object_get(own, "changes"), error) : NULL;
        g_autoptr(TwGraph) graph = variant ? tw_graph_new(variant, error) : NULL;
        sound = graph && tw_fit_check(variant, error) &&
                (!tw_json_at(variant->values, "model.path") ||
                 tw_config_fail(
                     config, "compare", error,
                     "a model.h5 may have been trained on the pixels that would judge it, so it cannot be compared"));
    }
    return sound ? json_incref(cases) : NULL;
}
