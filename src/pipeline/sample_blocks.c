/* Labels the blocks that have reference, and reads the features of their labelled pixels. */
#include "base/bytes.h"
#include "base/message.h"
#include "base/random.h"
#include "pipeline/sample.h"
#include "raster/paths.h"

#include <math.h>

typedef struct {
    uint32_t source, block;
} LabelTask;

typedef struct {
    TwJob *job;
    TwInputs *inputs;
    GArray *label_tasks, *label_keys;
} Context;

static bool label_block(void *data, size_t index, GByteArray *labels, uint64_t *tallies, GError **error)
{
    const Context *context = data;
    LabelTask task = g_array_index(context->label_tasks, LabelTask, index);
    const TwReference *reference = context->inputs->reference;
    return tw_labels_make(reference, tw_reference_source(reference, task.source),
                          tw_region_block(context->job->region, task.block)->window, labels, tallies, error);
}

static bool label_blocks(Context *context, uint64_t *total, GError **error)
{
    TwReference *reference = context->inputs->reference;
    const TwRegion *region = context->job->region;
    for (LabelTask task = {0}; task.block < region->blocks->len; task.block++) {
        for (task.source = 0; task.source < reference->sources->len; task.source++) {
            TwKey key;
            if (!tw_labels_key(reference, tw_reference_source(reference, task.source),
                               tw_region_block(region, task.block)->window, &key))
                continue;
            g_array_append_val(context->label_tasks, task);
            g_array_append_val(context->label_keys, key);
        }
    }
    TwJournal *journal = tw_job_journal(context->job, TW_LABELS_JOURNAL, error);
    const TwKey *keys = (const TwKey *)(void *)context->label_keys->data;
    if (!journal || !tw_journal_map(journal, &(TwTasks){"reference", context->label_tasks->len, .context = context},
                                    keys, label_block, error))
        return false;
    for (guint source = 0; source < reference->sources->len; source++) {
        uint64_t tallies[TW_TALLIES] = {0};
        for (guint i = 0; i < context->label_tasks->len; i++)
            for (int k = 0; k < TW_TALLIES && g_array_index(context->label_tasks, LabelTask, i).source == source; k++)
                tallies[k] += tw_journal_find(journal, keys[i])->tallies[k];
        if (!tw_labels_check(reference, tw_reference_source(reference, source), tallies, error))
            return false;
        *total += tallies[TW_LABELLED];
    }
    return *total > 0 ||
           tw_fail(error, TW_ERROR_INPUT, "%s: the reference does not overlap the region, nor does any other",
                   tw_reference_source(reference, 0)->first_path);
}

/* The share moves in steps, so that more reference seldom makes it necessary to sample the old again. */
static double thinning_for(uint64_t total, int64_t most)
{
    double share = 1;
    while (share * (double)total > (double)most)
        share *= 0.875;
    return share;
}

static uint64_t job_seed(const TwJob *job)
{
    return (uint64_t)tw_json_integer(job->given->values, "seed", 1);
}

static void clear_task(gpointer task)
{
    g_array_unref(((TwSampleTask *)task)->label_keys);
}

static void plan_task(const Context *context, guint first, guint end, uint32_t epoch)
{
    TwJob *job = context->job;
    TwInputs *inputs = context->inputs;
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(TwKey));
    for (guint i = first; i < end; i++) {
        TwKey key = g_array_index(context->label_keys, TwKey, i);
        if (tw_reference_source(inputs->reference, g_array_index(context->label_tasks, LabelTask, i).source)->epoch ==
                (int)epoch &&
            tw_journal_find(job->journals[TW_LABELS_JOURNAL], key)->tallies[TW_LABELLED] > 0)
            g_array_append_val(keys, key);
    }
    if (keys->len == 0)
        return;
    TwSampleTask task = {g_array_index(context->label_tasks, LabelTask, first).block, epoch,
                         .label_keys = g_array_ref(keys)};
    TwWindow window = tw_region_block(job->region, task.block)->window;
    task.key = tw_selection_key(tw_inputs_selection(inputs, epoch), window, NULL);
    task.keep = tw_cache_admits(job, tw_inputs_selection(inputs, epoch), window, task.key);
    uint64_t seed = inputs->thinning < 1 ? job_seed(job) : 0;
    tw_key_add(&task.key, keys->data, keys->len * sizeof(TwKey));
    TW_KEY_ADD(&task.key, inputs->thinning);
    TW_KEY_ADD(&task.key, seed);
    g_array_append_val(inputs->tasks, task);
}

/* Where sources overlap, the first counts. */
static GArray *merge_labels(const Context *context, const TwSampleTask *task, TwWindow window, GError **error)
{
    size_t pixels = tw_window_pixels(window);
    g_autoptr(GArray) merged = g_array_sized_new(FALSE, FALSE, sizeof(TwLabel), (guint)pixels);
    TwLabel *labels = (TwLabel *)(void *)g_array_set_size(merged, (guint)pixels)->data;
    memset(labels, -1, pixels * sizeof *labels);
    for (guint k = task->label_keys->len; k-- > 0;) {
        g_autoptr(GBytes) record = tw_journal_read(context->job->journals[TW_LABELS_JOURNAL],
                                                   g_array_index(task->label_keys, TwKey, k), error);
        if (!record)
            return NULL;
        const TwLabel *own = g_bytes_get_data(record, NULL);
        for (size_t i = 0; i < g_bytes_get_size(record) / sizeof *own; i++)
            labels[MIN(own[i].pixel, pixels - 1)] = own[i];
    }
    size_t count = 0;
    double thinning = context->inputs->thinning;
    uint64_t seed = job_seed(context->job);
    for (size_t i = 0; i < pixels; i++)
        if (labels[i].pixel == i &&
            (thinning == 1 || tw_random_at(seed, TW_DRAW_THINNING, window.column + (int32_t)i % window.width,
                                           window.row + (int32_t)i / window.width) < thinning))
            labels[count++] = labels[i];
    return g_array_set_size(g_steal_pointer(&merged), (guint)count);
}

/* The record is the number of labels, the labels, and then each feature of their pixels. */
static bool sample_block(void *data, size_t index, GByteArray *record, uint64_t *tallies, GError **error)
{
    const Context *context = data;
    const TwSampleTask *task = &g_array_index(context->inputs->tasks, TwSampleTask, index);
    const TwSelection *selection = tw_inputs_selection(context->inputs, task->epoch);
    TwWindow block = tw_region_block(context->job->region, task->block)->window, window = {0};
    g_autoptr(GArray) labels = merge_labels(context, task, block, error);
    if (!labels)
        return false;
    uint64_t count = tallies[TW_LABELLED] = labels->len;
    TW_PUT(record, count);
    tw_put(record, labels->data, count * sizeof(TwLabel));
    if (count == 0)
        return true;
    g_autofree uint32_t *pixels = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        pixels[i] = g_array_index(labels, TwLabel, i).pixel;
        window = tw_window_union(window, (TwWindow){block.column + (int32_t)pixels[i] % block.width,
                                                    block.row + (int32_t)pixels[i] / block.width, 1, 1});
    }
    /* Unless the whole block is wanted for the map, only the part with labels is worked out. */
    if (task->keep ||
        tw_journal_find(context->job->journals[TW_FEATURES_JOURNAL], tw_selection_key(selection, block, NULL)))
        window = block;
    for (size_t i = 0; i < count && !tw_window_equal(window, block); i++)
        pixels[i] = (uint32_t)tw_window_index(window, block.column + (int32_t)pixels[i] % block.width,
                                              block.row + (int32_t)pixels[i] / block.width);
    g_autofree uint8_t *inside = g_malloc(tw_window_pixels(window));
    TwColumn *columns = tw_block_features(context->job, selection, window, NULL, task->keep, inside, error);
    if (!columns)
        return false;
    for (size_t f = 0; f < selection->feature_count; f++)
        tw_column_gather(columns[f], columns[f], pixels, count);
    tw_put_columns(record, columns, selection->feature_count, count);
    tw_columns_free(columns, selection->bands->len);
    return true;
}

static bool sample_blocks(Context *context, GError **error)
{
    TwJob *job = context->job;
    TwInputs *inputs = context->inputs;
    size_t count = inputs->tasks->len;
    g_auto(TwBlockTasks) tasks = {g_new(TwKey, count), g_new(double, count), g_new(uint32_t, count), count};
    for (size_t i = 0; i < count; i++) {
        const TwSampleTask *task = &g_array_index(inputs->tasks, TwSampleTask, i);
        tasks.keys[i] = task->key;
        tasks.groups[i] = tw_region_block(job->region, task->block)->group * inputs->selections->len + task->epoch;
        tw_selection_key(tw_inputs_selection(inputs, task->epoch), tw_region_block(job->region, task->block)->window,
                         &tasks.costs[i]);
    }
    tw_key_add(&inputs->samples_key, tasks.keys, count * sizeof(TwKey));
    TwJournal *journal = tw_job_journal(job, TW_SAMPLES_JOURNAL, error);
    bool sampled =
        journal && tw_journal_map(journal, &(TwTasks){"sample", count, tasks.costs, tasks.groups, .context = context},
                                  tasks.keys, sample_block, error);
    tw_graph_release(inputs->graph);
    return sampled && tw_journal_share(job->journals[TW_FEATURES_JOURNAL], error);
}

static bool collect_table(TwInputs *inputs, GError **error)
{
    const TwReferenceSource *source = tw_reference_source(inputs->reference, 0);
    uint64_t tallies[TW_TALLIES] = {0};
    for (size_t row = 0; row < source->table->row_count; row++) {
        tallies[TW_LABELLED] += !isnan(source->values[row]);
        tallies[TW_ABOVE_ZERO] += source->values[row] > 0;
        tallies[TW_ABOVE_ONE] += source->values[row] > TW_GREATEST_FRACTION;
    }
    tw_path_stamp(source->first_path, &inputs->samples_key);
    tw_key_add_json(&inputs->samples_key, source->settings);
    tw_key_add_json(&inputs->samples_key, json_object_get(inputs->config->values, "features"));
    if (inputs->selections->len > 0)
        TW_KEY_ADD(&inputs->samples_key, tw_inputs_selection(inputs, 0)->key);
    return tw_labels_check(inputs->reference, source, tallies, error);
}

bool tw_collect_samples(TwJob *job, TwInputs *inputs, GError **error)
{
    const json_t *settings = json_object_get(inputs->config->values, "reference");
    if (inputs->reference)
        return true;
    if (json_array_size(settings) == 0)
        return tw_config_fail(
            inputs->config, "reference", error,
            "this key is required, with `path` and `type`, unless `model.path` gives a trained model");
    inputs->reference = tw_reference_open(inputs->config, settings, "reference", job->region, error);
    if (!inputs->reference)
        return false;
    inputs->samples_key = tw_key("samples");
    if (tw_reference_source(inputs->reference, 0)->table)
        return collect_table(inputs, error);

    g_autoptr(GArray) label_tasks = g_array_new(FALSE, FALSE, sizeof(LabelTask));
    g_autoptr(GArray) label_keys = g_array_new(FALSE, FALSE, sizeof(TwKey));
    Context context = {job, inputs, label_tasks, label_keys};
    uint64_t total = 0;
    if (!label_blocks(&context, &total, error) || !tw_job_journal(job, TW_FEATURES_JOURNAL, error))
        return false;
    inputs->thinning = thinning_for(total, tw_json_integer(inputs->config->values, "max_samples", 0));
    inputs->tasks = g_array_new(FALSE, FALSE, sizeof(TwSampleTask));
    g_array_set_clear_func(inputs->tasks, clear_task);
    for (guint first = 0, end = 0; first < label_tasks->len; first = end) {
        while (end < label_tasks->len &&
               g_array_index(label_tasks, LabelTask, end).block == g_array_index(label_tasks, LabelTask, first).block)
            end++;
        for (uint32_t epoch = 0; epoch < inputs->selections->len; epoch++)
            plan_task(&context, first, end, epoch);
    }
    if (!sample_blocks(&context, error))
        return false;
    uint64_t labelled = total;
    for (guint i = 0; i < inputs->tasks->len; i++)
        total -= tw_journal_find(job->journals[TW_SAMPLES_JOURNAL], g_array_index(inputs->tasks, TwSampleTask, i).key)
                     ->tallies[TW_LABELLED];
    tw_count_dropped(inputs->reference->dropped, inputs->thinning < 1 ? "thinned" : "in_an_earlier_source", total);
    if (inputs->thinning == 1 && 4 * total > labelled)
        tw_warn("%" G_GUINT64_FORMAT " labels are left out because an earlier reference labels the same pixels; put "
                "first the one that should count",
                total);
    return true;
}
