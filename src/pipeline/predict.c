/* The stage `predict`: a task for each block, which maps it at every epoch. */
#include "base/bytes.h"
#include "pipeline/layers.h"
#include "pipeline/stages.h"

enum { PICTURE_SIDE = 640 };

typedef struct {
    TwJob *job;
    const TwTrained *trained;
    TwBand bands[TW_LAYER_ROLES]; /* no name for a layer that the map does not have */
    bool *wanted;
} Context;

int32_t tw_picture_step(const TwJob *job)
{
    TwWindow extent = job->region->grid.extent;
    return (MAX(extent.width, extent.height) + PICTURE_SIDE - 1) / PICTURE_SIDE;
}

TwWindow tw_picture_window(TwWindow window, int32_t step)
{
    int32_t column = tw_round_down(window.column + step - 1, step) / step,
            row = tw_round_down(window.row + step - 1, step) / step;
    return (TwWindow){column, row, tw_round_down(window.column + window.width - 1, step) / step - column + 1,
                      tw_round_down(window.row + window.height - 1, step) / step - row + 1};
}

uint32_t *tw_picture_pixels(TwWindow window, int32_t step)
{
    TwWindow picture = tw_picture_window(window, step);
    uint32_t *pixels = g_new(uint32_t, tw_window_pixels(picture) + 1), *next = pixels;
    for (int32_t row = picture.row; row < picture.row + picture.height; row++)
        for (int32_t column = picture.column; column < picture.column + picture.width; column++)
            *next++ = (uint32_t)tw_window_index(window, column * step, row * step);
    return pixels;
}

static void put_thumbnail(const TwJob *job, const TwSelection *selection, const TwColumn *columns, TwWindow window,
                          GByteArray *record)
{
    TwThumbnail thumbnail = {tw_picture_step(job), tw_picture_window(window, tw_picture_step(job))};
    size_t count = tw_window_pixels(thumbnail.window);
    g_autofree uint32_t *pixels = tw_picture_pixels(window, thumbnail.step);
    g_autofree uint32_t *stored = g_new(uint32_t, count + 1);
    TW_PUT(record, thumbnail);
    for (int colour = 0; colour < 3; colour++) {
        TwColumn own = columns[selection->colours[colour]];
        own.data = stored;
        tw_column_gather(own, columns[selection->colours[colour]], pixels, count);
        tw_put_columns(record, &own, 1, count);
    }
}

static void put_layers(const Context *context, TwLayerRole first, TwLayerRole end, float *const *values, size_t pixels,
                       GByteArray *record)
{
    g_autofree uint32_t *stored = g_new(uint32_t, pixels);
    for (TwLayerRole role = first; role < end; role++) {
        TwColumn column = context->bands[role].column;
        column.data = stored;
        if (!context->bands[role].name)
            continue;
        tw_column_from_float(column, pixels, values[role]);
        tw_put_columns(record, &column, 1, pixels);
    }
}

static bool map_block(void *data, size_t task, GByteArray *record, uint64_t *tallies, GError **error)
{
    const Context *context = data;
    TwJob *job = context->job;
    TwWindow window = tw_region_block(job->region, task)->window;
    size_t pixels = tw_window_pixels(window), epochs = job->inputs->selections->len;
    g_autofree uint8_t *valid = g_malloc(pixels);
    g_autofree float *memory = g_new(float, TW_LAYER_ROLES *pixels);
    g_autoptr(GByteArray) thumbnail = g_byte_array_new();
    g_auto(TwHistory) history = {0};
    float *values[TW_LAYER_ROLES];
    for (size_t role = 0; role < TW_LAYER_ROLES; role++)
        values[role] = memory + role * pixels;
    for (size_t epoch = 0; epoch < epochs; epoch++) {
        const TwSelection *selection = tw_inputs_selection(job->inputs, epoch);
        TwColumn *columns = tw_block_features(job, selection, window, context->wanted, false, valid, error);
        if (!columns)
            return false;
        for (size_t f = 0; f < selection->feature_count; f++)
            tw_apply_shift(job->inputs, epoch, f, columns[f], pixels);
        tw_layers_estimate(context->trained, selection, columns, valid, pixels, values, tallies);
        put_layers(context, 0, TW_EPOCH_LAYERS, values, pixels, record);
        if (context->bands[TW_CHANGE_LAYER].name)
            tw_history_add(&history, pixels, values);
        if (epoch + 1 == epochs)
            put_thumbnail(job, selection, columns, window, thumbnail);
        tw_columns_free(columns, selection->bands->len);
    }
    put_layers(context, TW_EPOCH_LAYERS, TW_LAYER_ROLES, values, pixels, record);
    tw_put(record, thumbnail->data, thumbnail->len);
    return true;
}

static void list_layers(Context *context, TwMap *map)
{
    size_t epochs = context->job->inputs->selections->len;
    for (size_t i = 0; i < epochs * TW_EPOCH_LAYERS + (TW_LAYER_ROLES - TW_EPOCH_LAYERS); i++) {
        size_t epoch = MIN(i / TW_EPOCH_LAYERS, epochs - 1);
        TwLayerRole role = (TwLayerRole)(i - epoch * TW_EPOCH_LAYERS);
        TwBand band;
        json_t *attributes = NULL;
        if (!tw_layer_describe(context->job, context->trained, role, &band, &attributes))
            continue;
        context->bands[role] = band;
        band.name = role < TW_EPOCH_LAYERS ? tw_job_layer_name(context->job, band.name, epoch) : band.name;
        g_array_append_val(map->set.layers, ((TwStoredLayer){band, map->tasks.keys, map->pixel_bytes}));
        json_object_set_new(map->set.attributes, band.name, attributes);
        map->pixel_bytes += tw_type_size(band.column.type);
    }
    map->target = context->bands[TW_MAIN_LAYER].name;
}

static bool *wanted_bands(const TwSelection *selection, const TwTrained *trained)
{
    g_autofree bool *used = g_new0(bool, selection->feature_count);
    bool *wanted = g_new(bool, selection->bands->len);
    for (size_t f = 0; f < trained->model->feature_count; f++)
        used[trained->places[f]] = trained->model->used[f];
    tw_selection_needs(selection, used, wanted);
    for (int colour = 0; colour < 3; colour++)
        wanted[selection->colours[colour]] = true;
    return wanted;
}

static TwBlockTasks plan_tasks(const TwJob *job, const TwTrained *trained)
{
    TwBlockTasks tasks = {0};
    TwKey parts[3] = {tw_trained_key(trained), job->inputs->shifts_key};
    tw_key_add_json(&parts[0], json_object_get(job->given->values, "epochs"));
    for (size_t epoch = 0; epoch < job->inputs->selections->len; epoch++) {
        g_auto(TwBlockTasks) own = tw_block_tasks(job, tw_inputs_selection(job->inputs, epoch));
        if (epoch == 0)
            tasks = (TwBlockTasks){g_new0(TwKey, own.count), g_new0(double, own.count), g_steal_pointer(&own.groups),
                                   own.count};
        for (size_t i = 0; i < own.count; i++) {
            bool cached = tw_journal_find(job->journals[TW_FEATURES_JOURNAL], own.keys[i]);
            parts[2] = own.keys[i];
            tw_key_add(&tasks.keys[i], parts, sizeof parts);
            tasks.costs[i] += cached ? own.costs[i] / 20 : own.costs[i];
        }
    }
    return tasks;
}

TwMap *tw_stage_predict(TwJob *job, const TwTrained *trained, GError **error)
{
    tw_job_clock(job, "predict");
    if (!tw_job_journal(job, TW_FEATURES_JOURNAL, error) || !tw_job_journal(job, TW_MAPS_JOURNAL, error))
        return NULL;
    g_autoptr(TwMap) map = g_new(TwMap, 1);
    *map = (TwMap){{job->journals[TW_MAPS_JOURNAL], g_array_new(FALSE, FALSE, sizeof(TwStoredLayer)), json_object()},
                   plan_tasks(job, trained),
                   .classes = json_object_get(trained->description, "classes")};
    g_autofree bool *wanted = wanted_bands(tw_inputs_selection(job->inputs, 0), trained);
    Context context = {job, trained, .wanted = wanted};
    list_layers(&context, map);
    const TwBlockTasks *tasks = &map->tasks;
    bool mapped = tw_journal_map(map->set.journal,
                                 &(TwTasks){"predict", tasks->count, tasks->costs, tasks->groups, .context = &context},
                                 tasks->keys, map_block, error);
    tw_graph_release(job->inputs->graph);
    if (!mapped)
        return NULL;
    uint64_t totals[TW_TALLIES] = {0};
    for (size_t i = 0; i < tasks->count; i++) {
        const TwRecord *record = tw_journal_find(map->set.journal, tasks->keys[i]);
        for (int k = 0; k < TW_TALLIES; k++)
            totals[k] += record->tallies[k];
    }
    tw_summarise_pixels(job, totals[TW_INSIDE], totals[TW_VALID] + totals[TW_SNOW]);
    if (context.bands[TW_QUALITY_LAYER].name)
        tw_json_put(job->summary, "pixels.permanent_snow", json_integer((json_int_t)totals[TW_SNOW]));
    return g_steal_pointer(&map);
}

void tw_map_free(TwMap *map)
{
    g_array_unref(map->set.layers);
    json_decref(map->set.attributes);
    tw_block_tasks_clear(&map->tasks);
    g_free(map);
}
