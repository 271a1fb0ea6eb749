/* The names and codes of classes. */
#include "base/json.h"
#include "base/text.h"
#include "pipeline/reference.h"

#include <math.h>

bool tw_is_class_code(const char *text, double *code)
{
    return tw_parse_number(text, code) && *code == floor(*code) && *code >= 0 && *code <= TW_GREATEST_CLASS_CODE;
}

float tw_reference_class_code(const TwReference *reference, const char *name)
{
    double code = NAN;
    const char *number = NULL;
    json_t *known = NULL;
    json_object_foreach (reference->class_names, number, known)
        if (g_ascii_strcasecmp(json_string_value(known), name) == 0)
            return (float)g_ascii_strtod(number, NULL);
    return tw_is_class_code(name, &code) ? (float)code : NAN;
}

static bool note_class(const TwReferenceSource *source, const char *text, GHashTable *texts, GError **error)
{
    if (!text || tw_cell_is_blank(text) || g_hash_table_contains(texts, text))
        return true;
    if (!g_utf8_validate(text, -1, NULL))
        return tw_fail(error, TW_ERROR_INPUT, "%s: the name of a class is not UTF-8; save the file as \"CSV UTF-8\"",
                       source->first_path);
    g_hash_table_add(texts, (gpointer)text);
    return g_hash_table_size(texts) <= 1000 ||
           tw_fail(error, TW_ERROR_INPUT,
                   "%s: has more than %d classes; is `field` the right column, or should the type be `value`?",
                   source->first_path, 254);
}

static gint compare_names(gconstpointer a, gconstpointer b)
{
    int order = g_ascii_strcasecmp(a, b);
    return order ? order : strcmp(a, b);
}

/* A class that is a number keeps it as its code. Names take the next free codes in alphabetical order, but the
 * background of polygons takes 0 if it can, as in the masks that networks are trained on. */
bool tw_number_classes(TwReference *reference, GError **error)
{
    g_autoptr(GHashTable) texts = g_hash_table_new(g_str_hash, g_str_equal);
    double code = 0, next = 1;
    for (guint s = 0; s < reference->sources->len; s++) {
        const TwReferenceSource *source = tw_reference_source(reference, s);
        const char *number = NULL;
        json_t *name = NULL;
        json_object_foreach (json_object_get(source->settings, "classes"), number, name) {
            if (!tw_is_class_code(number, &code) || !json_is_string(name))
                return tw_source_fail(reference, source, "classes",
                                      "give a name for each number, as in {1: water, 2: forest}", error);
            g_autofree char *own = g_strdup_printf("%.0f", code);
            json_object_set(reference->class_names, own, name);
            next = MAX(next, code + 1);
        }
        for (size_t i = 0; i <= tw_label_count(source); i++)
            if (!note_class(source,
                            i < tw_label_count(source) ? tw_label_text(source, i)
                                                       : tw_json_text(source->settings, "background"),
                            texts, error))
                return false;
    }
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(texts), compare_names);
    for (const GList *name = names; name; name = name->next)
        next = tw_is_class_code(name->data, &code) ? MAX(next, code + 1) : next;
    const char *background = tw_json_text(tw_reference_source(reference, 0)->settings, "background");
    bool zero_is_free = reference->trains_map && !json_object_get(reference->class_names, "0");
    for (guint s = 0; s < reference->sources->len; s++)
        zero_is_free &= tw_reference_source(reference, s)->shapes != NULL;
    for (const GList *name = names; name; name = name->next)
        zero_is_free &= tw_reference_class_code(reference, name->data) != 0;
    if (zero_is_free && background && isnan(tw_reference_class_code(reference, background)))
        json_object_set_new(reference->class_names, "0", json_string(background));
    for (const GList *name = names; name; name = name->next) {
        g_autofree char *own = g_strdup_printf("%.0f", next);
        if (isnan(tw_reference_class_code(reference, name->data)))
            next += json_object_set_new(reference->class_names, own, json_string(name->data)) == 0;
    }
    return true;
}

int tw_find_class(const json_t *classes, const char *name)
{
    double code = NAN;
    int by_code = -1;
    TW_JSON_EACH (class, classes) {
        if (g_ascii_strcasecmp(tw_json_text(class, "name"), name) == 0)
            return (int)class_index;
        by_code =
            tw_is_class_code(name, &code) && code == tw_json_number(class, "code", NAN) ? (int)class_index : by_code;
    }
    return by_code;
}

char *tw_class_names(const json_t *classes)
{
    GString *names = g_string_new("");
    TW_JSON_EACH (class, classes)
        g_string_append_printf(names, "%s%s", class_index ? ", " : "", tw_json_text(class, "name"));
    return g_string_free(names, FALSE);
}

int tw_named_class(const TwConfig *config, const char *key, const json_t *classes, const char *name, GError **error)
{
    int place = tw_find_class(classes, name);
    g_autofree char *names = tw_class_names(classes);
    if (place < 0)
        tw_config_fail(config, key, error, "'%s' is not one of the classes: %s", name,
                       classes ? names : "the map has none");
    return place;
}

int tw_class_of_code(const TwReference *reference, const json_t *classes, float code)
{
    g_autofree char *number = g_strdup_printf("%.0f", code);
    const char *name = json_string_value(json_object_get(reference->class_names, number));
    return tw_find_class(classes, name ? name : number);
}

json_t *tw_list_classes(const TwReference *reference, float *labels, size_t count)
{
    g_autofree uint16_t *places = g_new0(uint16_t, UINT16_MAX + 1);
    json_t *classes = json_array();
    for (size_t i = 0; i < count; i++)
        places[isnan(labels[i]) ? UINT16_MAX : (uint16_t)labels[i]] = 1;
    for (int code = 0; code <= TW_GREATEST_CLASS_CODE; code++) {
        if (!places[code])
            continue;
        g_autofree char *number = g_strdup_printf("%d", code);
        const char *name = json_string_value(json_object_get(reference->class_names, number));
        int known = name ? tw_find_class(classes, name) : -1;
        places[code] = (uint16_t)(known < 0 ? json_array_size(classes) : (size_t)known);
        if (known < 0)
            json_array_append_new(classes, json_pack("{si ss}", "code", code, "name", name ? name : number));
    }
    for (size_t i = 0; i < count; i++)
        labels[i] = isnan(labels[i]) ? NAN : (float)places[(uint16_t)labels[i]];
    return classes;
}

void tw_codes_to_places(const json_t *classes, float *values, size_t count)
{
    g_autofree uint8_t *places = g_malloc0(UINT16_MAX + 1);
    TW_JSON_EACH (class, classes)
        places[tw_json_integer(class, "code", 0)] = (uint8_t)(class_index + 1);
    for (size_t i = 0; i < count; i++)
        values[i] = isnan(values[i]) || !places[(uint16_t)values[i]] ? NAN : (float)places[(uint16_t)values[i]] - 1;
}
