/* The stage `objects`: the patches of some classes as polygons, with their figures. */
#include "pipeline/inventory.h"

#include "base/bytes.h"
#include "base/json.h"
#include "base/message.h"
#include "cluster/cluster.h"
#include "pipeline/stages.h"
#include "raster/crs.h"
#include "raster/geometry.h"

#include <math.h>

enum { OBJECTS_PER_TASK = 64, WIDEST_BUFFER = 500 };

static void clear_inventory(TwInventory *inventory)
{
    g_clear_pointer(&inventory->objects, tw_objects_free);
    g_clear_pointer(&inventory->statistics, tw_selection_free);
    g_clear_pointer(&inventory->elevation, tw_selection_free);
    g_clear_pointer(&inventory->reference, tw_reference_free);
    g_clear_pointer(&inventory->basins, tw_shapes_free);
    g_clear_pointer(&inventory->known, tw_shapes_free);
    g_clear_pointer(&inventory->neighbours, tw_shapes_free);
    g_clear_pointer(&inventory->hypsometry, g_tree_unref);
    g_free(inventory->tallies);
    g_free(inventory->covers);
    json_decref(inventory->shares);
    json_decref(inventory->types);
    json_decref(inventory->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwInventory, clear_inventory)

int32_t tw_object_buffer(const TwJob *job)
{
    return (int32_t)CLAMP(round(tw_length_metres(tw_json_at(job->config->values, "objects.buffer")) /
                                tw_pixel_metres(&job->region->grid)),
                          1, WIDEST_BUFFER);
}

json_t *tw_object_types(const TwReference *reference)
{
    g_autoptr(GArray) codes = g_array_new(FALSE, FALSE, sizeof(float));
    for (guint i = 0; i < reference->sources->len; i++) {
        const TwReferenceSource *source = tw_reference_source(reference, i);
        g_array_append_vals(codes, source->values, (guint)tw_label_count(source));
        g_array_append_vals(codes, &source->background, 1);
    }
    return tw_list_classes(reference, (float *)(void *)codes->data, codes->len);
}

TwReference *tw_open_object_reference(const TwJob *job, GError **error)
{
    g_autoptr(TwReference) reference = tw_reference_open(
        job->config, tw_json_at(job->config->values, "objects.reference"), "objects.reference", job->region, error);
    json_auto_t *types = reference && reference->target == TW_CLASS ? tw_object_types(reference) : NULL;
    bool sound = json_array_size(types) >= 2 && json_array_size(types) <= TW_MOST_CLASSES;
    for (guint i = 0; sound && i < reference->sources->len; i++)
        sound = tw_reference_source(reference, i)->shapes != NULL;
    if (reference && !sound)
        tw_config_fail(job->config, "objects.reference", error, "must be points or polygons with 2 to %d classes",
                       TW_MOST_CLASSES);
    return sound ? g_steal_pointer(&reference) : NULL;
}

static bool load_shapes(TwInventory *inventory, const char *key, bool must_overlap, TwShapes **shapes, GError **error)
{
    const json_t *settings = json_object_get(inventory->settings, key);
    const char *path = tw_json_text(settings, "path");
    if (!path)
        return true;
    *shapes = tw_shapes_load(
        &inventory->job->region->grid, path,
        &(TwShapeQuery){tw_json_text(settings, "layer"), .fields = {tw_json_text(settings, "field")}}, error);
    if (*shapes)
        TW_KEY_ADD(&inventory->key, (*shapes)->stamp);
    return tw_agree(*shapes && (!must_overlap || (*shapes)->outside < (*shapes)->items->len ||
                                tw_fail(error, TW_ERROR_INPUT, "%s: none of its shapes lies in the region%s", path,
                                        (*shapes)->swapped ? "; its x and y are swapped" : "")),
                    error);
}

/* The classes that are named under a key, out of some. */
static json_t *named_classes(const TwInventory *inventory, const char *key, const json_t *classes, GError **error)
{
    json_auto_t *named = json_array();
    TW_JSON_EACH (name, tw_json_at(inventory->job->config->values, key))
        if (json_array_append(named,
                              json_array_get(classes, (size_t)tw_named_class(inventory->job->config, key, classes,
                                                                             json_string_value(name), error))) != 0)
            return NULL;
    return json_incref(named);
}

static bool select_bands(TwInventory *inventory, const char *key, TwSelection **selection, GError **error)
{
    TwJob *job = inventory->job;
    const json_t *names = tw_json_at(job->config->values, key);
    return !names || (*selection = tw_selection_plain(job->inputs->graph, names, tw_job_epoch(job, inventory->epoch),
                                                      key, error));
}

static bool open_inputs(TwInventory *inventory, GError **error)
{
    TwJob *job = inventory->job;
    const char *epoch = tw_json_text(inventory->settings, "epoch");
    inventory->epoch = epoch ? (size_t)tw_find_epoch(job->config, epoch) : job->inputs->selections->len - 1;
    if (inventory->epoch >= job->inputs->selections->len)
        return tw_config_fail(job->config, "objects.epoch", error, "'%s' is not one of the epochs that are mapped",
                              epoch);
    if (!load_shapes(inventory, "basins", true, &inventory->basins, error) ||
        !load_shapes(inventory, "inventory", true, &inventory->known, error) ||
        !load_shapes(inventory, "distance_to", false, &inventory->neighbours, error) ||
        !select_bands(inventory, "objects.statistics", &inventory->statistics, error) ||
        !select_bands(inventory, "objects.elevation", &inventory->elevation, error) ||
        !(inventory->shares = named_classes(inventory, "objects.shares", inventory->map->model_classes, error)))
        return false;
    if (inventory->elevation && inventory->elevation->feature_count != 1)
        return tw_config_fail(job->config, "objects.elevation", error, "name one band");
    if (tw_json_at(inventory->settings, "reference") && !(inventory->reference = tw_open_object_reference(job, error)))
        return false;
    inventory->types = inventory->reference ? tw_object_types(inventory->reference) : NULL;
    inventory->buffer = tw_object_buffer(job);
    inventory->rings = inventory->reference || tw_json_at(inventory->settings, "model");
    size_t counts[TW_TALLIED_GROUPS] = {inventory->statistics ? inventory->statistics->feature_count : 0,
                                        inventory->elevation ? 4 : 0, json_array_size(inventory->shares),
                                        json_array_size(inventory->types), inventory->known != NULL};
    for (int group = 0; group < TW_TALLIED_GROUPS; group++)
        inventory->first[group + 1] = inventory->first[group] + counts[group];
    return true;
}

typedef struct {
    const TwInventory *inventory;
    const char *layer;
    const json_t *classes;
} Members;

/* A pixel's value is its basin, or -1 outside all. */
static float *find_members(void *data, TwWindow window, GError **error)
{
    const Members *members = data;
    const TwInventory *inventory = members->inventory;
    size_t pixels = tw_window_pixels(window);
    float *values = NULL;
    if (!tw_map_values(inventory->job, inventory->map, members->layer, window, &values, error))
        return NULL;
    tw_codes_to_places(members->classes, values, pixels);
    g_autofree int32_t *basins = inventory->basins ? g_new(int32_t, pixels) : NULL;
    if (basins)
        tw_shapes_burn(inventory->basins, window, basins);
    for (size_t i = 0; i < pixels; i++)
        values[i] = isnan(values[i]) ? NAN : basins ? (float)basins[i] : -1;
    return values;
}

static bool find_objects(TwInventory *inventory, GError **error)
{
    TwJob *job = inventory->job;
    json_auto_t *classes = named_classes(inventory, "objects.class", inventory->map->classes, error);
    if (!classes)
        return false;
    Members members = {inventory, tw_job_layer_name(job, inventory->map->target, inventory->epoch), classes};
    TwKey key = inventory->basins ? inventory->basins->stamp : tw_key("no basins");
    tw_key_add_json(&key, classes);
    tw_key_add_json(&key, json_object_get(inventory->settings, "basins"));
    inventory->objects =
        tw_find_objects(job, tw_map_keys(job, inventory->map, key, (const char *[]){members.layer, NULL}), find_members,
                        &members, tw_json_number(inventory->settings, "min_area", 0), error);
    if (inventory->objects)
        TW_KEY_ADD(&inventory->key, inventory->objects->key);
    return inventory->objects != NULL;
}

static bool measure_distances(void *data, size_t task, GByteArray *result, GError **error)
{
    (void)error;
    const TwInventory *inventory = data;
    for (size_t i = task * OBJECTS_PER_TASK; i < MIN((task + 1) * OBJECTS_PER_TASK, inventory->objects->items->len);
         i++) {
        void *polygon = tw_object_polygon(inventory->objects, i);
        double distance =
            tw_distance_to_shapes(inventory->neighbours, polygon, tw_object(inventory->objects, i)->reach);
        TW_PUT(result, distance);
        tw_geometry_free(polygon);
    }
    return true;
}

/* The figures that need no layer. */
static bool start_rows(TwInventory *inventory, GError **error)
{
    size_t count = inventory->objects->items->len;
    TwTasks tasks = {"distances", inventory->neighbours ? (count + OBJECTS_PER_TASK - 1) / OBJECTS_PER_TASK : 0,
                     .run = measure_distances, .context = inventory, .root_only = true};
    g_autoptr(GPtrArray) distances = tw_tasks_run(&tasks, error);
    for (size_t i = 0; distances && tw_is_root() && i < count; i++) {
        const TwObject *object = tw_object(inventory->objects, i);
        json_t *row = json_pack("{sI sf}", "id", (json_int_t)i + 1, "area_km2", object->area / 1e6);
        int basin = (int)object->runs->value;
        const char *name = basin >= 0 ? tw_shape(inventory->basins, (size_t)basin)->fields[0] : "";
        if (inventory->basins)
            json_object_set_new(row, "basin",
                                basin < 0 || *name ? tw_json_string(name) : json_sprintf("%d", basin + 1));
        if (inventory->neighbours)
            json_object_set_new(row, "distance_m",
                                tw_json_real(((const double *)g_bytes_get_data(distances->pdata[i / OBJECTS_PER_TASK],
                                                                               NULL))[i % OBJECTS_PER_TASK]));
        json_array_append_new(inventory->rows, row);
    }
    return distances != NULL;
}

bool tw_stage_objects(TwJob *job, TwMap *map, GError **error)
{
    g_auto(TwInventory) inventory = {job, map, json_object_get(job->config->values, "objects"),
                                     .key = tw_key("inventory " TW_VERSION), .rows = json_array()};
    if (!inventory.settings)
        return true;
    tw_job_clock(job, "objects");
    tw_key_add_json(&inventory.key, inventory.settings);
    json_object_set_new(job->summary, "objects", inventory.report = json_object());
    if (!open_inputs(&inventory, error) || !find_objects(&inventory, error) || !start_rows(&inventory, error) ||
        !tw_measure_objects(&inventory, error))
        return false;
    json_auto_t *hypsometry = tw_is_root() ? tw_describe_objects(&inventory) : NULL;
    if (inventory.rings && !tw_type_objects(&inventory, error))
        return false;
    tw_say("objects: %u, of %.4g km2 in all", inventory.objects->items->len,
           tw_json_number(inventory.report, "area_km2", 0));
    return tw_write_objects(inventory.objects, "objects", inventory.rows, inventory.key, error) &&
           (!inventory.elevation || tw_publish_table(job, "hypsometry", hypsometry, NULL, inventory.key, error));
}
