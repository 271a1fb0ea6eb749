#include "pipeline/forecast.h"

#include "base/meter.h"
#include "base/random.h"
#include "cluster/cluster.h"
#include "pipeline/stages.h"

#include <math.h>

enum { TRIAL_BLOCKS = 8, TRIAL_TREES = 3, TRIAL_ROWS = 30000 };
static const double TRIAL_SECONDS = 10;

/* Measured on the benchmark stacks: all layers of a map, once in the journal and once in the mosaic. */
static const double MAP_BYTES_PER_PIXEL = 5.5, FINISHING_SECONDS_PER_PIXEL = 1.6e-7;

typedef struct {
    TwJob *job;
    const TwSelection *selection;
    TwBlockTasks tasks;
    int trial_blocks;
    double seconds_per_cost, pixels, feature_bytes;
    double reference_pixels, labelling_seconds;
    double cached_bytes, cost_read_twice;
    TwSampleTable *rows; /* some valid pixels of the trial */
} Trial;

/* The i-th of some evenly spread places, in an order that is even at every length. */
static size_t spread(int i, size_t count)
{
    return (size_t)(fmod(0.31 + i * 0.6180339887, 1) * (double)count);
}

static void keep_rows(Trial *trial, const TwColumn *columns, uint8_t *valid, size_t pixels)
{
    uint64_t tallies[TW_TALLIES] = {0};
    tw_count_valid(trial->selection, columns, valid, pixels, tallies);
    TwSampleTable *table = trial->rows;
    g_autofree uint32_t *rows = g_new(uint32_t, pixels);
    size_t count = 0;
    for (uint32_t i = 0; i < pixels && table->count + count < TRIAL_ROWS; i++)
        if (valid[i])
            rows[count++] = i;
    for (size_t f = 0; f < table->feature_count; f++)
        tw_column_gather(tw_column_from(table->features[f], table->count), columns[f], rows, count);
    table->count += count;
}

static bool try_features(Trial *trial, GError **error)
{
    double started = tw_now(), seconds = 0, cost = 0;
    int wanted = (int)MIN(TRIAL_BLOCKS, trial->tasks.count / 3 + 1);
    for (; trial->trial_blocks < wanted && tw_now() - started < TRIAL_SECONDS; trial->trial_blocks++) {
        size_t block = spread(trial->trial_blocks, trial->tasks.count);
        TwWindow window = tw_region_block(trial->job->region, block)->window;
        g_autofree uint8_t *inside = g_malloc(tw_window_pixels(window));
        double before = tw_now();
        TwColumn *columns = tw_block_features(trial->job, trial->selection, window, NULL, false, inside, error);
        if (!columns)
            return false;
        seconds += tw_now() - before;
        cost += trial->tasks.costs[block];
        keep_rows(trial, columns, inside, tw_window_pixels(window));
        tw_columns_free(columns, trial->selection->bands->len);
    }
    trial->seconds_per_cost = seconds / cost;
    return true;
}

static bool try_labels(Trial *trial, const TwReference *reference, const TwReferenceSource *source, GError **error)
{
    g_autoptr(GArray) windows = g_array_new(FALSE, FALSE, sizeof(TwWindow));
    double pixels = 0, tried_pixels = 0, started = tw_now(),
           cap = (double)tw_json_integer(trial->job->given->values, "cache", 0);
    uint64_t labelled = 0;
    for (size_t block = 0; block < trial->tasks.count; block++) {
        TwWindow window = tw_region_block(trial->job->region, block)->window;
        TwKey key;
        if (!tw_labels_key(reference, source, window, &key))
            continue;
        g_array_append_val(windows, window);
        pixels += (double)tw_window_pixels(window);
        double bytes = (double)tw_window_pixels(window) * trial->feature_bytes;
        bool cached = trial->selection->costly && trial->cached_bytes + bytes <= cap;
        trial->cached_bytes += cached ? bytes : 0;
        trial->cost_read_twice += cached ? 0 : trial->tasks.costs[block];
    }
    for (int i = 0; i < (int)MIN(4 * TRIAL_BLOCKS, windows->len) && (i < 2 || tw_now() - started < TRIAL_SECONDS / 4);
         i++) {
        TwWindow window =
            g_array_index(windows, TwWindow, windows->len <= 4 * TRIAL_BLOCKS ? (size_t)i : spread(i, windows->len));
        g_autoptr(GByteArray) labels = g_byte_array_new();
        uint64_t tallies[TW_TALLIES] = {0};
        if (!tw_labels_make(reference, source, window, labels, tallies, error))
            return false;
        labelled += tallies[TW_LABELLED];
        tried_pixels += (double)tw_window_pixels(window);
    }
    trial->reference_pixels += (double)labelled * pixels / MAX(tried_pixels, 1);
    trial->labelling_seconds += (tw_now() - started) * pixels / MAX(tried_pixels, 1);
    return true;
}

typedef struct {
    double training_seconds, seconds_per_pixel, bytes;
} ModelCost;

/* The trial's pixels may have no reference, so trees are timed on a noisy copy of one feature. */
static ModelCost try_model(const Trial *trial)
{
    TwSampleTable *table = trial->rows;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    TwRandom random = tw_random(0, TW_DRAW_SIMULATION, 0);
    tw_column_to_float(table->features[0], table->count, table->labels);
    for (uint32_t row = 0; row < table->count; row++) {
        table->labels[row] *= 0.8F + 0.4F * (float)tw_random_uniform(&random);
        g_array_append_val(rows, row);
    }
    json_auto_t *changes = json_pack("{sn}", "model.class_weights");
    g_autoptr(TwConfig) config = tw_config_vary(trial->job->config, changes, NULL);
    g_autoptr(TwFit) fit = rows->len > 1 ? tw_fit_new(config, &(TwSamples){.table = table}, rows, NULL, NULL) : NULL;
    if (!fit)
        return (ModelCost){0, 0, 0};
    double share = 1 - tw_json_number(config->values, "validation.holdout", 0), trees = MAX(fit->settings.trees, 1);
    double bag = (double)tw_bag_size(&fit->settings, (size_t)MAX(trial->reference_pixels * share, 1)),
           tried = MIN(bag, rows->len);
    int fold_count = (int)tw_json_integer(config->values, "validation.folds", 0);
    double folds = fold_count * (fit->kind->bagged ? MIN(tw_fold_members(fit, fold_count), 25) / trees : 1);
    fit->settings.trees = MIN(fit->settings.trees, TRIAL_TREES);
    fit->settings.sample_fraction = tried / rows->len;
    double started = tw_now(), scale = trees / MAX(fit->settings.trees, 1);
    g_autoptr(TwModel) model = tw_fit_model(fit, NULL);
    if (!model)
        return (ModelCost){0, 0, 0};
    double trained = tw_now();
    tw_model_predict(model, &(TwQuery){fit->columns, fit->set.rows, rows->len, NULL}, table->labels, NULL);
    return (ModelCost){(trained - started) * scale * bag / tried * (1 + folds),
                       (tw_now() - trained) / rows->len * pow(scale, 0.8),
                       (double)g_bytes_get_size(model->members->pdata[0]) * (fit->kind->bagged ? trees : scale) *
                           (fit->settings.min_gain > 0 ? 1 : bag / tried)};
}

/* Enough ranks for about half an hour, with several blocks for each. */
static char *suggest_sbatch(const TwJob *job, double seconds, double memory)
{
    double ranks = CLAMP(ceil(seconds / 1800), 1, MIN(ceil(job->region->blocks->len / 8.0), 4096));
    int minutes = (int)ceil((1.5 * seconds / ranks + 600) / 60);
    g_autofree char *config = g_shell_quote(job->given->path);
    return g_strdup_printf("sbatch --ntasks=%.0f --mem-per-cpu=%.0fM --time=%d:%02d:00 jobs/production.sbatch %s",
                           ranks, ceil(1.25 * memory / 0x1p26) * 64, minutes / 60, minutes % 60, config);
}

json_t *tw_forecast(TwJob *job, GError **error)
{
    const TwSelection *selection = tw_inputs_selection(job->inputs, 0);
    const TwReference *reference = job->inputs->reference;
    double seconds = tw_meter_read().cpu_seconds * tw_rank_count(), cost = 0, epochs = job->inputs->selections->len;
    g_autoptr(TwSampleTable) rows =
        tw_sample_table_new(TRIAL_ROWS, tw_selection_bands(selection), selection->feature_count);
    g_auto(TwBlockTasks) tasks = tw_block_tasks(job, selection);
    Trial trial = {job, selection, tasks, .rows = rows};
    rows->count = 0;
    for (guint i = 0; i < selection->bands->len; i++)
        trial.feature_bytes += (double)tw_type_size(tw_selection_bands(selection)[i].column.type);
    for (size_t block = 0; block < tasks.count; block++) {
        trial.pixels += (double)tw_window_pixels(tw_region_block(job->region, block)->window) * epochs;
        cost += tasks.costs[block] * epochs;
    }
    for (guint i = 0; reference && i < reference->sources->len; i++)
        if (!tw_reference_source(reference, i)->table &&
            !try_labels(&trial, reference, tw_reference_source(reference, i), error))
            return NULL;
    double resting = (double)tw_meter_read().peak_memory;
    if (!try_features(&trial, error))
        return NULL;
    trial.reference_pixels = MIN(trial.reference_pixels, tw_json_number(job->given->values, "max_samples", 0));
    double reading = (double)tw_meter_read().peak_memory, table = trial.reference_pixels * (trial.feature_bytes + 24);
    tw_graph_release(job->inputs->graph);
    ModelCost model = try_model(&trial);
    seconds += trial.seconds_per_cost * (cost + trial.cost_read_twice) + trial.labelling_seconds +
               (reference ? model.training_seconds : 0) +
               (trial.pixels + trial.reference_pixels) * (model.seconds_per_pixel + FINISHING_SECONDS_PER_PIXEL);
    double memory = MAX(1.1 * reading, resting + 1.2 * table) + 4 * model.bytes;
    g_autofree char *sbatch = suggest_sbatch(job, seconds, memory);
    return json_pack(
        "{si sf sI sI sI so}", "trial_blocks", trial.trial_blocks, "core_hours", seconds / 3600, "memory_bytes",
        (json_int_t)memory, "disk_bytes",
        (json_int_t)(trial.cached_bytes + 2.1 * table + 2 * model.bytes + MAP_BYTES_PER_PIXEL * trial.pixels),
        "reference_pixels", (json_int_t)trial.reference_pixels, "sbatch", tw_json_string(sbatch));
}
