#include "pipeline/map.h"

#include "base/bytes.h"
#include "base/json.h"

TwMap *tw_map_new(TwJob *job, GError **error)
{
    if (!tw_job_journal(job, TW_FEATURES_JOURNAL, error) || !tw_job_journal(job, TW_MAPS_JOURNAL, error))
        return NULL;
    TwMap *map = g_new(TwMap, 1);
    *map = (TwMap){{job->journals[TW_MAPS_JOURNAL], g_array_new(FALSE, FALSE, sizeof(TwStoredLayer)), json_object()},
                   g_ptr_array_new_with_free_func(g_free),
                   g_array_new(FALSE, FALSE, sizeof(TwPictured))};
    return map;
}

void tw_map_free(TwMap *map)
{
    g_array_unref(map->set.layers);
    json_decref(map->set.attributes);
    g_ptr_array_unref(map->keys);
    g_array_unref(map->pictured);
    json_decref(map->classes);
    json_decref(map->model_classes);
    json_decref(map->merges);
    g_free(map);
}

TwKey *tw_map_keys(const TwJob *job, TwMap *map, TwKey settings, const char *const *layers)
{
    TwKey *keys = g_new(TwKey, job->region->blocks->len);
    g_ptr_array_add(map->keys, keys);
    for (size_t block = 0; block < job->region->blocks->len; block++) {
        keys[block] = settings;
        TW_KEY_ADD(&keys[block], tw_region_block(job->region, block)->window);
    }
    for (; layers && *layers; layers++) {
        const TwStoredLayer *layer = tw_stored_layer(&map->set, (size_t)tw_find_layer(&map->set, *layers));
        for (size_t block = 0; block < job->region->blocks->len; block++)
            tw_key_add(&keys[block],
                       (uint64_t[]){layer->keys[block].words[0], layer->keys[block].words[1], layer->bytes_before},
                       3 * sizeof(uint64_t));
    }
    return keys;
}

void tw_add_selection_keys(const TwJob *job, const TwSelection *selection, int32_t halo, TwKey *keys)
{
    for (size_t block = 0; selection && block < job->region->blocks->len; block++) {
        TwKey own =
            tw_selection_key(selection, tw_window_grow(tw_region_block(job->region, block)->window, halo), NULL);
        TW_KEY_ADD(&keys[block], own);
    }
}

bool tw_map_blocks(TwJob *job, const char *stage, const TwKey *keys, TwJournalledFunction run, void *context,
                   GError **error)
{
    size_t count = job->region->blocks->len;
    g_autofree uint32_t *groups = g_new(uint32_t, count);
    for (size_t block = 0; block < count; block++)
        groups[block] = tw_region_block(job->region, block)->group;
    bool made = tw_journal_map(job->journals[TW_MAPS_JOURNAL],
                               &(TwTasks){stage, count, NULL, groups, .context = context}, keys, run, error);
    tw_graph_release(job->inputs->graph);
    return made;
}

size_t tw_map_pixel_bytes(const TwMap *map, const TwKey *keys)
{
    size_t bytes = 0;
    for (guint i = 0; i < map->set.layers->len; i++)
        bytes += tw_stored_layer(&map->set, i)->keys == keys
                     ? tw_type_size(tw_stored_layer(&map->set, i)->band.column.type)
                     : 0;
    return bytes;
}

void tw_map_add_layer(TwMap *map, const char *name, TwType type, const TwKey *keys, json_t *attributes)
{
    TwStoredLayer layer = {{g_intern_string(name), TW_COLUMN(type)}, keys, tw_map_pixel_bytes(map, keys)};
    g_array_append_val(map->set.layers, layer);
    json_object_set_new(map->set.attributes, name, attributes);
}

uint64_t tw_map_tally(const TwJob *job, const TwKey *keys, int tally)
{
    uint64_t sum = 0;
    for (size_t block = 0; block < job->region->blocks->len; block++)
        sum += tw_journal_find(job->journals[TW_MAPS_JOURNAL], keys[block])->tallies[tally];
    return sum;
}

void tw_put_layer(GByteArray *record, TwType type, const float *values, size_t pixels)
{
    g_autofree void *stored = g_malloc(pixels * tw_type_size(type));
    tw_column_from_float((TwColumn){type, 1, 0, stored}, pixels, values);
    tw_put(record, stored, pixels * tw_type_size(type));
}

bool tw_map_values(const TwJob *job, const TwMap *map, const char *name, TwWindow window, float **values,
                   GError **error)
{
    int layer = tw_find_layer(&map->set, name);
    *values = NULL;
    if (layer < 0)
        return true;
    TwColumn column = tw_stored_layer(&map->set, (size_t)layer)->band.column;
    g_autofree void *stored = column.data = g_new(uint32_t, tw_window_pixels(window));
    if (!tw_read_layers(job, &map->set, (size_t)layer, 1, window, &column, error))
        return false;
    tw_column_to_float(column, tw_window_pixels(window), *values = g_new(float, tw_window_pixels(window)));
    return true;
}

/* CF wants the names as words; `legend` keeps them as they are. */
json_t *tw_class_attributes(const char *meaning, const json_t *classes)
{
    g_autoptr(GString) words = g_string_new("");
    json_t *codes = json_array();
    TW_JSON_EACH (class, classes) {
        g_autofree char *word = g_strdelimit(g_strdup(tw_json_text(class, "name")), " \t\n", '_');
        g_string_append_printf(words, "%s%s", words->len ? " " : "", word);
        json_array_append(codes, json_object_get(class, "code"));
    }
    g_autofree char *legend = json_dumps(classes, JSON_COMPACT | JSON_ENSURE_ASCII);
    return json_pack("{ss so ss ss}", "long_name", meaning, "flag_values", codes, "flag_meanings", words->str, "legend",
                     legend);
}

TwType tw_class_type(const json_t *classes)
{
    return tw_json_integer(json_array_get(classes, json_array_size(classes) - 1), "code", 0) >= UINT8_MAX ? TW_UINT16
                                                                                                          : TW_UINT8;
}

json_t *tw_numbered_classes(const char *const *names)
{
    json_t *classes = json_array();
    for (int code = 0; names[code]; code++)
        json_array_append_new(classes, json_pack("{si ss}", "code", code, "name", names[code]));
    return classes;
}
