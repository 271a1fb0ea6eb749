/* The stage `predict`: a task for each block, which maps it at every epoch. */
#include "base/bytes.h"
#include "pipeline/layers.h"
#include "pipeline/stages.h"

typedef struct {
    TwJob *job;
    const TwTrained *trained;
    TwBand bands[TW_LAYER_ROLES]; /* no name for a layer that the map does not have */
    bool *wanted;
} Context;

static void put_layers(const Context *context, TwLayerRole first, TwLayerRole end, float *const *values, size_t pixels,
                       GByteArray *record)
{
    for (TwLayerRole role = first; role < end; role++)
        if (context->bands[role].name)
            tw_put_layer(record, context->bands[role].column.type, values[role], pixels);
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
    g_auto(TwHistory) history = {.steps = context->job->inputs->selections->len - 1};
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
        tw_layers_estimate(tw_trained_of_epoch(context->trained, epoch), selection, columns, valid, pixels, values,
                           tallies);
        put_layers(context, 0, TW_EPOCH_LAYERS, values, pixels, record);
        if (context->bands[TW_CHANGE_LAYER].name)
            tw_history_add(&history, pixels, values);
        if (epoch + 1 == epochs)
            tw_put_thumbnail(job,
                             (TwColumn[]){columns[selection->colours[0]], columns[selection->colours[1]],
                                          columns[selection->colours[2]]},
                             window, thumbnail);
        tw_columns_free(columns, selection->bands->len);
    }
    put_layers(context, TW_EPOCH_LAYERS, TW_LAYER_ROLES, values, pixels, record);
    tw_put(record, thumbnail->data, thumbnail->len);
    return true;
}

static void list_layers(Context *context, TwMap *map, const TwKey *keys)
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
        tw_map_add_layer(map, role < TW_EPOCH_LAYERS ? tw_job_layer_name(context->job, band.name, epoch) : band.name,
                         band.column.type, keys, attributes);
    }
    map->target = context->bands[TW_MAIN_LAYER].name;
    map->kind = context->trained->target;
    map->classes = json_incref(json_object_get(context->trained->description, "classes"));
    map->model_classes = json_incref(map->classes);

    const TwJob *job = context->job;
    TwPictured pictured[] = {
        {"map", {tw_job_layer_name(job, map->target, epochs - 1)}},
        {"composite", .keys = keys, .pixel_bytes = tw_map_pixel_bytes(map, keys)},
        {"difference", {context->bands[TW_CHANGE_LAYER].name}},
        {"confidence", {tw_job_layer_name(job, "confidence", epochs - 1)}},
        {"observations", {tw_job_layer_name(job, "observations", epochs - 1)}},
        {"novelty", {tw_job_layer_name(job, "novelty", epochs - 1)}},
    };
    g_array_append_vals(map->pictured, pictured, G_N_ELEMENTS(pictured));
}

static bool *wanted_bands(const TwSelection *selection, const TwTrained *trained)
{
    g_autofree bool *used = g_new0(bool, selection->feature_count);
    bool *wanted = g_new(bool, selection->bands->len);
    for (; trained; trained = trained->next)
        for (size_t f = 0; f < trained->model->feature_count; f++)
            used[trained->places[f]] |= trained->model->used[f];
    tw_selection_needs(selection, used, wanted);
    for (int colour = 0; colour < 3; colour++)
        wanted[selection->colours[colour]] = true;
    return wanted;
}

static TwBlockTasks plan_tasks(const TwJob *job, const TwTrained *trained)
{
    TwBlockTasks tasks = {0};
    TwKey parts[3] = {tw_trained_key(trained), job->inputs->shifts_key};
    tw_key_add_json(&parts[0], job->epochs);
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

bool tw_stage_predict(TwJob *job, const TwTrained *trained, TwMap *map, GError **error)
{
    tw_job_clock(job, "predict");
    g_auto(TwBlockTasks) tasks = plan_tasks(job, trained);
    const TwKey *keys = tasks.keys;
    g_ptr_array_add(map->keys, g_steal_pointer(&tasks.keys));
    g_autofree bool *wanted = wanted_bands(tw_inputs_selection(job->inputs, 0), trained);
    Context context = {job, trained, .wanted = wanted};
    list_layers(&context, map, keys);
    bool mapped = tw_journal_map(map->set.journal,
                                 &(TwTasks){"predict", tasks.count, tasks.costs, tasks.groups, .context = &context},
                                 keys, map_block, error);
    tw_graph_release(job->inputs->graph);
    if (!mapped)
        return false;

    uint64_t snow = tw_map_tally(job, keys, TW_SNOW);
    tw_summarise_pixels(job, tw_map_tally(job, keys, TW_INSIDE), tw_map_tally(job, keys, TW_VALID) + snow);
    if (context.bands[TW_QUALITY_LAYER].name)
        tw_json_put(job->summary, "pixels.permanent_snow", json_integer((json_int_t)snow));
    return true;
}
