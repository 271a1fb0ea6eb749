#include "pipeline/reference.h"

#include "base/text.h"
#include "cluster/cluster.h"
#include "graph/inputs.h"
#include "pipeline/scope.h"
#include "raster/paths.h"

#include <math.h>

/* In metres. Canopy models dip a little below the ground; anything further out is a code, not a height. */
static const double LOWEST_HEIGHT = -8, TALLEST_TREE = 150;

void tw_count_dropped(json_t *dropped, const char *cause, uint64_t count)
{
    if (count > 0)
        json_object_set_new(dropped, cause, json_integer(tw_json_integer(dropped, cause, 0) + (json_int_t)count));
}

int32_t tw_group_number(const char *name)
{
    g_autofree char *folded = g_ascii_strdown(name, -1);
    return tw_cell_is_blank(name) ? -1 : (int32_t)(tw_key(folded).words[0] >> 33);
}

static void clear_source(gpointer data)
{
    TwReferenceSource *source = data;
    g_free(source->key);
    g_free(source->first_path);
    g_clear_pointer(&source->views, g_ptr_array_unref);
    g_clear_pointer(&source->shapes, tw_shapes_free);
    g_clear_pointer(&source->surveyed, tw_shapes_free);
    g_clear_pointer(&source->table, tw_table_free);
    g_free(source->rasters);
    g_free(source->values);
    g_free(source->groups);
}

static TwTarget target_of(const json_t *settings)
{
    return tw_json_is(settings, "type", "class")   ? TW_CLASS
           : tw_json_is(settings, "type", "value") ? TW_VALUE
                                                   : TW_COVER;
}

static TwSurveyRule make_rule(const json_t *settings)
{
    TwSurveyRule rule = {TW_SURVEY_MEAN,
                         (int)tw_json_integer(settings, "band", 1) - 1,
                         (float)tw_json_number(settings, "nodata", NAN),
                         (float)tw_json_number(settings, "scale", 1),
                         0,
                         -FLT_MAX,
                         FLT_MAX,
                         INFINITY,
                         (float)tw_json_number(settings, "min_surveyed", 0.5)};
    if (tw_json_is(settings, "type", "cover")) {
        rule.least = 0;
        rule.greatest = 100.001F; /* resampling and scaling leave 100.00001 */
    } else if (tw_json_is(settings, "type", "class")) {
        rule.method = TW_SURVEY_MAJORITY;
        rule.least = 0;
        rule.greatest = TW_GREATEST_CLASS_CODE;
    } else if (tw_json_is(settings, "type", "canopy-height")) {
        double unit = tw_json_number(settings, "tree_height.metres_per_unit", 1);
        rule.method = TW_SURVEY_PERCENT_ABOVE;
        rule.unit = tw_json_at(settings, "scale") ? 0 : (float)unit;
        rule.threshold = (float)tw_json_number(settings, "tree_height.value", 5);
        rule.least = (float)(LOWEST_HEIGHT / unit);
        rule.greatest = (float)(TALLEST_TREE / unit);
    }
    return rule;
}

bool tw_source_fail(const TwReference *reference, const TwReferenceSource *source, const char *key, const char *cause,
                    GError **error)
{
    g_autofree char *place = g_strconcat(source->key, ".", key, NULL);
    return tw_config_fail(reference->config, place, error, "%s", cause);
}

static bool find_epoch(const TwReference *reference, TwReferenceSource *source, GError **error)
{
    const json_t *epochs = reference->trains_map ? tw_mapped_epochs(reference->config) : NULL;
    source->epoch = tw_find_epoch(reference->config, tw_json_text(source->settings, "epoch"));
    if (source->epoch < 0 && epochs)
        return tw_source_fail(
            reference, source, "epoch",
            "with `epochs`, each reference must say which of them it describes, by its name or a year in it", error);
    source->epoch = epochs ? source->epoch : 0;
    return true;
}

static bool open_rasters(const TwReference *reference, TwReferenceSource *source, const GPtrArray *paths,
                         const char *crs, GError **error)
{
    source->views = tw_open_views(paths, crs, NULL, error);
    if (!source->views)
        return false;
    source->rasters = g_new(TwSurveyRaster, paths->len);
    for (guint i = 0; i < paths->len; i++) {
        TwView *view = source->views->pdata[i];
        if (source->rule.band >= view->header.band_count)
            return tw_fail(error, TW_ERROR_INPUT, "%s: has %d bands, and %s.band asks for band %d", view->path,
                           view->header.band_count, source->key, source->rule.band + 1);
        if (!tw_view_place(view, &reference->region->grid, &reference->region->whole, NULL, error))
            return false;
        source->rasters[i] = (TwSurveyRaster){view->path, view->header, view->reach};
        tw_count_dropped(reference->dropped, "files_outside_region",
                         !tw_window_meets(view->reach, reference->region->grid.extent));
    }
    return tw_check_percent(reference, source, error);
}

/* A table holds the features itself if there are no layers to take them from, or it has no coordinates. */
static bool open_table(const TwReference *reference, TwReferenceSource *source, const char *path, GError **error)
{
    const json_t *settings = source->settings;
    g_autoptr(TwTable) table = tw_table_read(path, (const char *[]){tw_json_text(settings, "field"), NULL}, error);
    if (!table)
        return false;
    bool placed = tw_json_text(settings, "x") ||
                  (tw_table_column(table, TW_X_NAMES) >= 0 && tw_table_column(table, TW_Y_NAMES) >= 0);
    if (!reference->region || !placed)
        source->table = g_steal_pointer(&table);
    return true;
}

static bool open_shapes(const TwReference *reference, TwReferenceSource *source, const GPtrArray *paths,
                        const char *crs, GError **error)
{
    const json_t *settings = source->settings;
    const char *field = tw_json_text(settings, "field"), *surveyed = tw_json_text(settings, "surveyed");
    if (!field && !tw_json_text(settings, "label"))
        return tw_source_fail(reference, source, "field",
                              "name the column that holds the value or class, or give all shapes one `label`", error);
    if (field && paths->len == 1 && tw_path_ends_in(paths->pdata[0], ".csv|.tsv|.txt") &&
        !open_table(reference, source, paths->pdata[0], error))
        return false;
    if (source->table)
        return true;
    if (!reference->region)
        return tw_config_fail(reference->config, "series", error,
                              "there is nothing to map from: give `series.path` or `layers`");
    TwShapeQuery query = {tw_json_text(settings, "layer"), crs,
                          tw_json_text(settings, "x"),     tw_json_text(settings, "y"),
                          {field, reference->group},       field && reference->target != TW_CLASS};
    source->shapes = tw_shapes_new(&reference->region->grid);
    for (guint i = 0; i < paths->len; i++)
        if (!tw_shapes_read(source->shapes, paths->pdata[i], &query, error))
            return false;
    tw_count_dropped(reference->dropped, "shapes_without_place", source->shapes->empty);
    tw_count_dropped(reference->dropped, "shapes_outside_region", source->shapes->outside - source->shapes->swapped);
    tw_count_dropped(reference->dropped, "shapes_with_swapped_coordinates", source->shapes->swapped);
    return !surveyed ||
           (source->surveyed = tw_shapes_load(&reference->region->grid, surveyed, &(TwShapeQuery){0}, error));
}

static bool open_source(TwReference *reference, TwReferenceSource *source, GError **error)
{
    const json_t *settings = source->settings;
    const char *crs = NULL;
    g_autofree char *crs_key = g_strconcat(source->key, ".crs", NULL);
    if (target_of(settings) != reference->target)
        return tw_source_fail(reference, source, "type",
                              "all sources must give the same thing: cover (or canopy height), a value, or classes",
                              error);
    if (!find_epoch(reference, source, error) ||
        !tw_config_crs(reference->config, crs_key, tw_json_text(settings, "crs"), &crs, error))
        return false;
    bool has_shapes = tw_json_text(settings, "field") || tw_json_text(settings, "label");
    g_autoptr(GPtrArray) paths = tw_find_files(json_object_get(settings, "path"),
                                               has_shapes ? TW_SHAPE_ENDINGS "|.csv" : TW_RASTER_ENDINGS, error);
    if (!paths)
        return false;
    source->first_path = g_strdup(paths->pdata[0]);
    source->rule = make_rule(settings);
    if (tw_is_vector_file(source->first_path) || !reference->region)
        return tw_agree(open_shapes(reference, source, paths, crs, error), error);
    if (reference->group)
        return tw_config_fail(reference->config, "validation.group", error, "%s is a raster, which has no columns",
                              source->first_path);
    return open_rasters(reference, source, paths, crs, error);
}

const char *tw_label_text(const TwReferenceSource *source, size_t index)
{
    const char *field = tw_json_text(source->settings, "field");
    if (source->table)
        return tw_table_cell(source->table, index, tw_table_column(source->table, field));
    return field ? tw_shape(source->shapes, index)->fields[0] : tw_json_text(source->settings, "label");
}

size_t tw_label_count(const TwReferenceSource *source)
{
    return source->table ? source->table->row_count : source->shapes ? source->shapes->items->len : 0;
}

/* NaN for a label that is blank or a flag. */
static bool parse_label(TwReference *reference, const TwReferenceSource *source, const char *text, double number,
                        float *value, GError **error)
{
    *value = NAN;
    if (text && !tw_cell_is_blank(text) && reference->target == TW_CLASS)
        number = tw_reference_class_code(reference, text);
    else if (text && !tw_cell_is_blank(text) && !tw_parse_number(text, &number))
        return tw_fail(error, TW_ERROR_INPUT, "%s: '%.100s' is not a number; for classes, set %s.type: class",
                       source->first_path, text, source->key);
    float scaled = (float)number * source->rule.scale;
    if (isnan(number) || (float)number == source->rule.nodata)
        tw_count_dropped(reference->dropped, "no_value", 1);
    else if (scaled < source->rule.least || scaled > source->rule.greatest)
        tw_count_dropped(reference->dropped, "flagged", 1);
    else
        *value = source->rule.method == TW_SURVEY_PERCENT_ABOVE ? 100.0F * (float)(scaled >= source->rule.threshold)
                                                                : scaled;
    return true;
}

static bool read_labels(TwReference *reference, TwReferenceSource *source, int32_t *next_polygon, GError **error)
{
    size_t count = tw_label_count(source);
    const char *background = tw_json_text(source->settings, "background"), *group = reference->group;
    int group_column = source->table && group ? tw_table_column(source->table, group) : -1;
    if (source->table && group && group_column < 0)
        return tw_fail(error, TW_ERROR_INPUT, "%s: has no column '%s', which validation.group names",
                       source->first_path, group);
    bool numbers_first = source->table && reference->target != TW_CLASS;
    g_autofree double *numbers =
        numbers_first ? tw_table_numbers(source->table,
                                         tw_table_column(source->table, tw_json_text(source->settings, "field")), error)
                      : NULL;
    if (numbers_first && !numbers)
        return false;
    source->values = g_new(float, count + 1);
    source->groups = g_new(int32_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        if (!parse_label(reference, source, numbers ? NULL : tw_label_text(source, i), numbers ? numbers[i] : NAN,
                         &source->values[i], error))
            return false;
        if (group)
            source->groups[i] = tw_group_number(source->table ? tw_table_cell(source->table, i, group_column)
                                                              : tw_shape(source->shapes, i)->fields[1]);
        else
            source->groups[i] = source->shapes && tw_shape(source->shapes, i)->geometry ? (*next_polygon)++ : -1;
    }
    source->background = NAN;
    if (background && !source->shapes)
        return tw_source_fail(reference, source, "background", "is for polygons", error);
    return !background || parse_label(reference, source, background, NAN, &source->background, error);
}

TwReference *tw_reference_open(const TwConfig *config, const json_t *settings, const char *key, const TwRegion *region,
                               GError **error)
{
    g_autoptr(TwReference) reference = g_new(TwReference, 1);
    *reference = (TwReference){config,
                               region,
                               target_of(json_array_get(settings, 0)),
                               g_array_new(FALSE, TRUE, sizeof(TwReferenceSource)),
                               json_object(),
                               json_object(),
                               .trains_map = g_str_equal(key, "reference")};
    reference->group = reference->trains_map ? tw_json_text(config->values, "validation.group") : NULL;
    g_array_set_clear_func(reference->sources, clear_source);
    for (size_t i = 0; i < json_array_size(settings); i++) {
        TwReferenceSource source = {.settings = json_array_get(settings, i),
                                    .key = json_array_size(settings) > 1 ? g_strdup_printf("%s.%zu", key, i)
                                                                         : g_strdup(key)};
        g_array_append_val(reference->sources, source);
        if (!open_source(reference, tw_reference_source(reference, i), error))
            return NULL;
        if (tw_reference_source(reference, i)->table && json_array_size(settings) > 1)
            return tw_fail_null(error, TW_ERROR_USAGE,
                                "%s: has no coordinates, so it must hold the features and be the only reference",
                                tw_reference_source(reference, i)->first_path);
    }
    if (reference->target == TW_CLASS && !tw_number_classes(reference, error))
        return NULL;
    int32_t next_polygon = 0;
    for (guint i = 0; i < reference->sources->len; i++)
        if (!read_labels(reference, tw_reference_source(reference, i), &next_polygon, error))
            return NULL;
    const char *area = region && reference->trains_map ? tw_json_text(config->values, "validation.region") : NULL;
    if (area &&
        !tw_agree((reference->held_out = tw_shapes_load(&region->grid, area, &(TwShapeQuery){0}, error)) != NULL,
                  error))
        return NULL;
    return g_steal_pointer(&reference);
}

void tw_reference_free(TwReference *reference)
{
    g_array_unref(reference->sources);
    json_decref(reference->class_names);
    json_decref(reference->dropped);
    g_clear_pointer(&reference->held_out, tw_shapes_free);
    g_free(reference);
}
