#include "pipeline/rules.h"

#include "base/json.h"
#include "base/message.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "layers/arithmetic.h"
#include "models/training.h"
#include "raster/table.h"

#include <math.h>

typedef struct {
    uint8_t *from; /* by code; NULL for any pixel, mapped or not */
    float *codes;  /* what it makes: one, or one for each shape. Infinity leaves a pixel alone */
    TwFormula *formula;
    size_t first_band;
    TwShapes *shapes;
    bool by_shape;
} Rule;

static void clear_rule(gpointer data)
{
    Rule *rule = data;
    g_free(rule->from);
    g_free(rule->codes);
    g_clear_pointer(&rule->formula, tw_formula_free);
    g_clear_pointer(&rule->shapes, tw_shapes_free);
}

/* A number that is new keeps its code, and a new name takes the next. -1 for a number that such a name has taken. */
static float code_of(TwRules *rules, const char *name)
{
    if (tw_match_choice(name, "nodata"))
        return NAN;
    size_t count = json_array_size(rules->classes), before = 0;
    const json_t *known = json_array_get(rules->classes, (size_t)tw_find_class(rules->classes, name));
    double code = NAN;
    bool numbered = tw_is_class_code(name, &code);
    if (known)
        return numbered && json_object_get(rules->new_names, tw_json_text(known, "name"))
                   ? -1
                   : (float)tw_json_integer(known, "code", 0);
    if (!numbered) {
        code = tw_json_number(json_array_get(rules->classes, count - 1), "code", 0) + 1;
        json_object_set(rules->new_names, name, json_true());
    }
    while (before < count && tw_json_number(json_array_get(rules->classes, before), "code", 0) < code)
        before++;
    json_array_insert_new(rules->classes, before,
                          json_pack("{sI so}", "code", (json_int_t)code, "name", tw_json_string(name)));
    return (float)code;
}

static bool open_shapes(TwRules *rules, Rule *rule, const json_t *settings, GError **error)
{
    const char *path = tw_json_text(settings, "inside"), *field = tw_json_text(settings, "field");
    rule->shapes = tw_shapes_load(&rules->job->region->grid, path,
                                  &(TwShapeQuery){tw_json_text(settings, "layer"), .fields = {field}}, error);
    if (!rule->shapes)
        return false;
    TW_KEY_ADD(&rules->key, rule->shapes->stamp);
    if (rule->shapes->items->len > 0 && rule->shapes->outside == rule->shapes->items->len)
        tw_warn("%s: none of its shapes lies in the region%s", path,
                rule->shapes->swapped ? "; its x and y are swapped" : "");
    rule->by_shape = field != NULL;
    rule->codes = g_renew(float, rule->codes, rule->shapes->items->len + 1);
    for (guint i = 0; field && i < rule->shapes->items->len && json_array_size(rules->classes) <= TW_MOST_CLASSES; i++)
        rule->codes[i] = tw_cell_is_blank(tw_shape(rule->shapes, i)->fields[0])
                             ? INFINITY
                             : code_of(rules, tw_shape(rule->shapes, i)->fields[0]);
    return true;
}

/* A rule with no condition leaves nothing of the classes that it takes. `gone` notes those by name. Reference of a
 * class that was divided first could have become either part, so it is merged into nodata and judges nothing. */
static void note_merge(TwRules *rules, const char *from, const char *to, json_t *gone)
{
    const char *name = NULL;
    json_t *target = NULL;
    json_object_foreach (rules->merges, name, target)
        if (g_ascii_strcasecmp(json_string_value(target), from) == 0)
            json_string_set(target, to);
    json_object_set(gone, from, json_true());
}

static bool open_rule(TwRules *rules, Rule *rule, const json_t *settings, const char *key, json_t *gone, GError **error)
{
    const TwConfig *config = rules->job->config;
    const char *class = tw_json_text(settings, "class"), *where = tw_json_text(settings, "where"),
               *inside = tw_json_text(settings, "inside");
    const json_t *from = json_object_get(settings, "from");
    if (!class == !tw_json_text(settings, "field") || (!class && !inside) || (!from && !where && !inside))
        return tw_config_fail(config, key, error,
                              "give `class` with any of `from`, `where` and `inside`, or polygons as `inside` with the "
                              "`field` that holds their class");
    rule->from = from ? g_malloc0(UINT16_MAX + 1) : NULL;
    TW_JSON_EACH (name, from) {
        int place = tw_named_class(config, key, rules->classes, json_string_value(name), error);
        if (place < 0)
            return false;
        rule->from[tw_json_integer(json_array_get(rules->classes, (size_t)place), "code", 0)] = 1;
        const char *own = tw_json_text(json_array_get(rules->classes, (size_t)place), "name");
        if ((where || inside) && !(class && tw_match_choice(class, "nodata")))
            json_object_set(rules->divided, own, json_true());
        if (!where && !inside)
            note_merge(rules, own, json_object_get(rules->divided, own) ? "nodata" : class, gone);
    }
    rule->codes = g_memdup2(&(float){class ? code_of(rules, class) : NAN}, sizeof(float));
    g_autofree char *problem = NULL;
    if (where && !(rule->formula = tw_formula_parse(where, &problem)))
        return tw_config_fail(config, key, error, "%s", problem);
    rule->first_band = json_array_size(rules->bands);
    for (guint i = 0; where && i < rule->formula->names->len; i++)
        json_array_append_new(rules->bands, json_string(rule->formula->names->pdata[i]));
    if (inside && !tw_agree(open_shapes(rules, rule, settings, error), error))
        return false;
    if (json_array_size(rules->classes) > TW_MOST_CLASSES ||
        tw_json_integer(json_array_get(rules->classes, json_array_size(rules->classes) - 1), "code", 0) >
            TW_GREATEST_CLASS_CODE)
        return tw_config_fail(config, key, error, "makes more than %d classes, or codes past %d", TW_MOST_CLASSES,
                              TW_GREATEST_CLASS_CODE);
    for (guint i = 0; i < (rule->by_shape ? rule->shapes->items->len : 1); i++)
        if (rule->codes[i] < 0)
            return tw_config_fail(
                config, key, error,
                "has a number that a new name has taken as its code; use only names or only numbers for new classes");
    TW_JSON_EACH (known, rules->classes)
        for (guint i = 0; i < (rule->by_shape ? rule->shapes->items->len : 1); i++)
            if (rule->codes[i] == tw_json_number(known, "code", NAN))
                json_object_del(gone, tw_json_text(known, "name"));
    return true;
}

TwRules *tw_rules_open(TwJob *job, const json_t *classes, GError **error)
{
    const json_t *settings = json_object_get(job->config->values, "rules");
    g_autoptr(TwRules) rules = g_new(TwRules, 1);
    *rules = (TwRules){job,
                       g_array_new(FALSE, TRUE, sizeof(Rule)),
                       json_deep_copy(classes),
                       json_object(),
                       json_array(),
                       json_object(),
                       json_object(),
                       tw_key("rules " TW_VERSION)};
    g_array_set_clear_func(g_array_set_size(rules->items, (guint)json_array_size(settings)), clear_rule);
    TW_JSON_EACH (class, classes)
        json_object_set_new(rules->merges, tw_json_text(class, "name"), json_copy(json_object_get(class, "name")));
    json_auto_t *gone = json_object();
    TW_JSON_EACH (own, settings) {
        g_autofree char *key = g_strdup_printf("rules.%zu", own_index);
        if (!open_rule(rules, &g_array_index(rules->items, Rule, own_index), own, key, gone, error))
            return NULL;
    }
    for (size_t i = json_array_size(rules->classes); i-- > 0;)
        if (json_object_get(gone, tw_json_text(json_array_get(rules->classes, i), "name")))
            json_array_remove(rules->classes, i);
    tw_key_add_json(&rules->key, settings);
    return g_steal_pointer(&rules);
}

void tw_rules_free(TwRules *rules)
{
    g_array_unref(rules->items);
    json_decref(rules->classes);
    json_decref(rules->merges);
    json_decref(rules->bands);
    json_decref(rules->new_names);
    json_decref(rules->divided);
    g_free(rules);
}

static void apply_rule(const Rule *rule, const float *bands, TwWindow window, const uint8_t *inside, float *codes)
{
    size_t pixels = tw_window_pixels(window);
    g_autofree float *holds = rule->formula ? g_new(float, pixels) : NULL;
    g_autofree int32_t *owner = rule->shapes ? g_new(int32_t, pixels) : NULL;
    if (holds) {
        g_autofree const float **inputs = g_new(const float *, rule->formula->names->len + 1);
        for (size_t i = 0; i < rule->formula->names->len; i++)
            inputs[i] = bands + (rule->first_band + i) * pixels;
        TW_CALL(tw_formula_evaluate)(rule->formula, inputs, pixels, holds);
    }
    if (owner)
        tw_shapes_burn(rule->shapes, window, owner);
    for (size_t i = 0; i < pixels; i++) {
        if (!inside[i] || (holds && !(fabsf(holds[i]) > 0)) || (owner && owner[i] < 0) ||
            (rule->from && (isnan(codes[i]) || !rule->from[(uint16_t)codes[i]])))
            continue;
        float code = rule->codes[owner && rule->by_shape ? owner[i] : 0];
        codes[i] = isinf(code) ? codes[i] : code;
    }
}

bool tw_rules_apply(const TwRules *rules, const TwSelection *bands, TwWindow window, float *codes, GError **error)
{
    g_autofree uint8_t *inside = g_malloc(tw_window_pixels(window));
    g_autofree float *values = bands ? tw_selection_values(bands, window, error) : NULL;
    if ((bands && !values) || !tw_region_inside(rules->job->region, window, inside, error))
        return false;
    for (guint i = 0; i < rules->items->len; i++)
        apply_rule(&g_array_index(rules->items, Rule, i), values, window, inside, codes);
    return true;
}
