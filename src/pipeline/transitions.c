/* The stage `transitions`: from the classes of the first epoch to those of the last, and change that they do not show.
 */
#include "base/bytes.h"
#include "base/json.h"
#include "cluster/cluster.h"
#include "pipeline/objects.h"
#include "pipeline/stages.h"
#include "raster/areas.h"

#include <math.h>

static const double HECTARE = 10000;

typedef struct {
    TwJob *job;
    const TwMap *map;
    const char *layers[4]; /* the first and last classes, and any change; then NULL */
    size_t classes;
} Context;

/* The record is the layers, and then the area of each pair of classes. */
static bool cross_block(void *data, size_t block, GByteArray *record, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const Context *context = data;
    TwWindow window = tw_region_block(context->job->region, block)->window;
    size_t pixels = tw_window_pixels(window), size = context->classes;
    g_autofree float *from = NULL;
    g_autofree float *to = NULL;
    g_autofree float *change = NULL;
    if (!tw_map_values(context->job, context->map, context->layers[0], window, &from, error) ||
        !tw_map_values(context->job, context->map, context->layers[1], window, &to, error) ||
        !tw_map_values(context->job, context->map, "change", window, &change, error))
        return false;
    g_autofree float *areas = g_new(float, pixels);
    g_autofree double *matrix = g_new0(double, size *size);
    tw_pixel_areas(&context->job->region->grid, window, areas);
    tw_codes_to_places(context->map->classes, from, pixels);
    tw_codes_to_places(context->map->classes, to, pixels);
    for (size_t i = 0; i < pixels; i++) {
        float pair = from[i] * (float)size + to[i];
        if (!isnan(pair))
            matrix[(size_t)pair] += areas[i];
        if (change)
            change[i] = isnan(pair + change[i]) ? NAN : (float)(change[i] > 0 && from[i] == to[i]);
        from[i] = from[i] == to[i] ? 0 : pair;
    }
    tw_put_layer(record, TW_UINT16, from, pixels);
    if (change)
        tw_put_layer(record, TW_UINT8, change, pixels);
    tw_put(record, matrix, size * size * sizeof *matrix);
    return true;
}

static json_t *add_matrices(const Context *context, const TwKey *keys, GError **error)
{
    size_t cells = context->classes * context->classes;
    g_autofree double *matrix = g_new0(double, 2 * cells);
    for (size_t block = 0; block < context->job->region->blocks->len; block++) {
        g_autoptr(GBytes) record = tw_journal_read(context->map->set.journal, keys[block], error);
        if (!record)
            return NULL;
        memcpy(matrix + cells,
               (const char *)g_bytes_get_data(record, NULL) + g_bytes_get_size(record) - cells * sizeof *matrix,
               cells * sizeof *matrix);
        for (size_t i = 0; i < cells; i++)
            matrix[i] += matrix[cells + i];
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < cells; i++)
        json_array_append_new(
            rows,
            json_pack("{sO sO si sf}", "from",
                      json_object_get(json_array_get(context->map->classes, i / context->classes), "name"), "to",
                      json_object_get(json_array_get(context->map->classes, i % context->classes), "name"), "code",
                      i / context->classes == i % context->classes ? 0 : (int)i, "area_ha", matrix[i] / HECTARE));
    return rows;
}

static float *hidden_pixels(void *data, TwWindow window, GError **error)
{
    const Context *context = data;
    float *values = NULL;
    if (!tw_map_values(context->job, context->map, "hidden_change", window, &values, error))
        return NULL;
    for (size_t i = 0; i < tw_window_pixels(window); i++)
        values[i] = values[i] > 0 ? 1 : NAN;
    return values;
}

/* The column `class` is left for the user to fill in. */
static bool export_hidden(Context *context, TwMap *map, GError **error)
{
    TwJob *job = context->job;
    const TwGrid *grid = &job->region->grid;
    float pixel = 0;
    tw_pixel_areas(grid, (TwWindow){grid->extent.column, grid->extent.row, 1, 1}, &pixel);
    double least = tw_json_number(job->config->values, "change.min_area", 9.5 * pixel), total = 0;
    g_autoptr(TwObjects) spots =
        tw_find_objects(job, tw_map_keys(job, map, tw_key("hidden"), (const char *[]){"hidden_change", NULL}),
                        hidden_pixels, context, least, error);
    json_auto_t *rows = json_array();
    for (guint i = 0; spots && i < spots->items->len; i++) {
        json_array_append_new(rows, json_pack("{si ss sf}", "id", (int)i + 1, "class", "", "area_ha",
                                              tw_object(spots, i)->area / HECTARE));
        total += tw_object(spots, i)->area / HECTARE;
    }
    tw_json_put(job->summary, "transitions.hidden",
                json_pack("{sI sf}", "spots", (json_int_t)json_array_size(rows), "area_ha", total));
    return spots && tw_write_objects(spots, "hidden_change", rows, spots->key, error);
}

/* Classes are crossed between the same epochs as IR-MAD compares. */
static size_t epoch_of_change(const TwJob *job, const char *key, size_t otherwise)
{
    const char *name = tw_json_text_at(tw_json_at(job->config->values, key), 0);
    int epoch = tw_find_epoch(job->config, name && strchr(name, '@') ? strchr(name, '@') + 1 : name);
    return epoch < 0 ? otherwise : (size_t)epoch;
}

bool tw_stage_transitions(TwJob *job, TwMap *map, GError **error)
{
    size_t count = job->inputs->selections->len;
    if (count == 1 || !map->model_classes)
        return true;
    size_t first = epoch_of_change(job, "change.before", 0), last = epoch_of_change(job, "change.after", count - 1);
    tw_job_clock(job, "transitions");
    bool has_change = tw_find_layer(&map->set, "change") >= 0;
    Context context = {
        job,
        map,
        {tw_job_layer_name(job, "class", first), tw_job_layer_name(job, "class", last), has_change ? "change" : NULL},
        json_array_size(map->classes)};
    const TwKey *keys = tw_map_keys(job, map, tw_key("transitions " TW_VERSION), context.layers);
    if (!tw_map_blocks(job, "transitions", keys, cross_block, &context, error))
        return false;
    json_t *own = tw_is_root() ? add_matrices(&context, keys, error) : NULL;
    if (!tw_agree(own || !tw_is_root(), error))
        return false;
    json_auto_t *rows = tw_broadcast_json(own);
    json_auto_t *classes = tw_numbered_classes((const char *[]){"unchanged", NULL});
    TW_JSON_EACH (row, rows)
        if (tw_json_integer(row, "code", 0) > 0 && tw_json_number(row, "area_ha", 0) > 0)
            json_array_append_new(classes, json_pack("{sO ss++}", "code", json_object_get(row, "code"), "name",
                                                     tw_json_text(row, "from"), " to ", tw_json_text(row, "to")));
    json_object_set_new(
        job->summary, "transitions",
        json_pack("{ss ss sO}", "from", tw_job_epoch(job, first), "to", tw_job_epoch(job, last), "areas", rows));
    tw_map_add_layer(map, "transition", TW_UINT16, keys,
                     tw_class_attributes("from the class of the earlier epoch to that of the later", classes));
    json_auto_t *flags = tw_numbered_classes((const char *[]){"none", "changed within its class", NULL});
    if (has_change)
        tw_map_add_layer(map, "hidden_change", TW_UINT8, keys,
                         tw_class_attributes("change by IR-MAD where the class stayed the same", flags));
    TwPictured pictured[] = {
        {"first", {context.layers[0]}}, {"transition", {"transition"}}, {"hidden", {"hidden_change"}}};
    g_array_append_vals(map->pictured, pictured, G_N_ELEMENTS(pictured));

    TwKey key = tw_key("matrix");
    tw_key_add_json(&key, rows);
    return tw_publish_table(job, "transitions", rows, NULL, key, error) &&
           (!has_change || export_hidden(&context, map, error));
}
