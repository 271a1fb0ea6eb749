/* The stage `features`: every feature of every pixel, in features.h5. */
#include "pipeline/assembly.h"

typedef struct {
    TwJob *job;
    const TwSelection *selection;
} Context;

static bool compute_block(void *data, size_t task, GByteArray *record, uint64_t *tallies, GError **error)
{
    const Context *context = data;
    const TwSelection *selection = context->selection;
    TwWindow window = tw_region_block(context->job->region, task)->window;
    g_autofree uint8_t *inside = g_malloc(tw_window_pixels(window));
    TwColumn *columns = tw_block_features(context->job, selection, window, NULL, false, inside, error);
    if (!columns)
        return false;
    tw_put_columns(record, columns, selection->bands->len, tw_window_pixels(window));
    tw_count_valid(selection, columns, inside, tw_window_pixels(window), tallies);
    tw_columns_free(columns, selection->bands->len);
    return true;
}

static void add_layers(const TwJob *job, TwLayerSet *set, size_t epoch, const TwKey *keys)
{
    const TwSelection *selection = tw_inputs_selection(job->inputs, epoch);
    size_t bytes_before = 0;
    for (size_t i = 0; i < selection->bands->len; i++) {
        TwBand band = tw_selection_bands(selection)[i];
        TwStoredLayer layer = {{tw_job_layer_name(job, band.name, epoch), band.column}, keys, bytes_before};
        if (i < selection->feature_count || (int)i == selection->observations)
            g_array_append_val(set->layers, layer);
        bytes_before += tw_type_size(band.column.type);
    }
}

bool tw_stage_features(TwJob *job, GError **error)
{
    if (!job->region)
        return tw_config_fail(job->config, "series", error,
                              "there are no features to write: give `series.path` or `layers`");
    tw_job_clock(job, "features");
    g_autoptr(GArray) layers = g_array_new(FALSE, FALSE, sizeof(TwStoredLayer));
    g_autoptr(GArray) tasks = g_array_new(FALSE, FALSE, sizeof(TwBlockTasks));
    g_array_set_clear_func(tasks, (GDestroyNotify)tw_block_tasks_clear);
    TwLayerSet set = {tw_job_journal(job, TW_FEATURES_JOURNAL, error), layers, NULL};
    if (!set.journal)
        return false;
    for (size_t epoch = 0; epoch < job->inputs->selections->len; epoch++) {
        TwBlockTasks own = tw_block_tasks(job, tw_inputs_selection(job->inputs, epoch));
        g_array_append_val(tasks, own);
        add_layers(job, &set, epoch, own.keys);
    }
    /* The journal of a large region is deleted once the file is written, so the file is looked at first. */
    TwKey key = tw_layer_set_key(job, &set);
    bool current = tw_folder_is_current(job->folder, "features.h5", key);
    uint64_t counts[2] = {0, 0};
    for (size_t epoch = 0; epoch < tasks->len; epoch++) {
        const TwBlockTasks *own = &g_array_index(tasks, TwBlockTasks, epoch);
        Context context = {job, tw_inputs_selection(job->inputs, epoch)};
        if (!current &&
            !tw_journal_map(set.journal,
                            &(TwTasks){"features", own->count, own->costs, own->groups, .context = &context}, own->keys,
                            compute_block, error))
            return false;
        for (size_t i = 0; i < own->count; i++) {
            const TwRecord *record = tw_journal_find(set.journal, own->keys[i]);
            job->cache_used += record ? record->size : 0;
            counts[TW_INSIDE] += record ? record->tallies[TW_INSIDE] : 0;
            counts[TW_VALID] += record ? record->tallies[TW_VALID] : 0;
        }
    }
    if (!current)
        tw_summarise_pixels(job, counts[TW_INSIDE], counts[TW_VALID]);
    tw_graph_release(job->inputs->graph);
    tw_job_clock(job, "mosaic");
    return tw_assemble(job, &set, "features.h5", error);
}
