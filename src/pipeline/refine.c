/* The stage `refine`: rules, and then the sieve. Each makes a new layer of classes from the one before. */
#include "base/bytes.h"
#include "base/json.h"
#include "cluster/cluster.h"
#include "layers/patches.h"
#include "pipeline/rules.h"
#include "pipeline/stages.h"

#include <math.h>

enum { FIRST_HALO = 16 };

typedef struct {
    TwJob *job;
    const TwMap *map;
    const char *layer;
    const TwRules *rules;
    const TwSelection *bands;
} Context;

static bool rule_block(void *data, size_t block, GByteArray *record, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const Context *context = data;
    TwWindow window = tw_region_block(context->job->region, block)->window;
    g_autofree float *codes = NULL;
    if (!tw_map_values(context->job, context->map, context->layer, window, &codes, error) ||
        !tw_rules_apply(context->rules, context->bands, window, codes, error))
        return false;
    tw_put_layer(record, tw_class_type(context->map->classes), codes, tw_window_pixels(window));
    return true;
}

/* The window grows until the block's result cannot depend on anything beyond it. */
static bool sieve_block(void *data, size_t block, GByteArray *record, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const Context *context = data;
    const TwRegion *region = context->job->region;
    TwWindow core = tw_region_block(region, block)->window;
    for (int32_t halo = FIRST_HALO;; halo *= 2) {
        TwWindow window = tw_window_intersection(tw_window_grow(core, halo), tw_window_grow(region->grid.extent, 1));
        g_autofree float *codes = NULL;
        if (!tw_map_values(context->job, context->map, context->layer, window, &codes, error))
            return false;
        if (!tw_sieve(codes, window, core, (size_t)tw_json_integer(context->job->config->values, "sieve", 0)))
            continue;
        g_autofree float *own = g_new(float, tw_window_pixels(core));
        tw_window_copy(own, core, codes, window, sizeof *own);
        tw_put_layer(record, tw_class_type(context->map->classes), own, tw_window_pixels(core));
        return true;
    }
}

/* Puts new records behind a layer. */
static bool replace_layer(Context *context, const char *stage, const TwKey *keys, TwJournalledFunction run,
                          GError **error)
{
    const TwMap *map = context->map;
    if (!tw_map_blocks(context->job, stage, keys, run, context, error))
        return false;
    g_array_index(map->set.layers, TwStoredLayer, tw_find_layer(&map->set, context->layer)) =
        (TwStoredLayer){{context->layer, TW_COLUMN(tw_class_type(map->classes))}, keys, 0};
    json_object_set_new(map->set.attributes, context->layer, tw_class_attributes("class", map->classes));
    return true;
}

static bool refine_epoch(TwJob *job, TwMap *map, const TwRules *rules, size_t epoch, GError **error)
{
    g_autoptr(TwSelection) bands = NULL;
    if (json_array_size(rules->bands) > 0 &&
        !(bands = tw_selection_plain(job->inputs->graph, rules->bands, tw_job_epoch(job, epoch), "rules", error)))
        return false;
    Context context = {job, map, tw_job_layer_name(job, "class", epoch), rules, bands};
    TwStoredLayer original = *tw_stored_layer(&map->set, (size_t)tw_find_layer(&map->set, context.layer));
    original.band.name = tw_job_layer_name(job, "model_class", epoch);
    g_array_append_val(map->set.layers, original);
    json_object_set_new(map->set.attributes, original.band.name,
                        tw_class_attributes("class before rules and sieve", map->model_classes));

    TwKey *keys = tw_map_keys(job, map, rules->key, (const char *[]){context.layer, NULL});
    tw_add_selection_keys(job, bands, 0, keys);
    if (rules->items->len > 0 && !replace_layer(&context, "rules", keys, rule_block, error))
        return false;

    int64_t least = tw_json_integer(job->config->values, "sieve", 0);
    TwKey everywhere = tw_key("sieve"); /* any block may have a say in any other */
    tw_key_add(&everywhere, keys, job->region->blocks->len * sizeof *keys);
    TW_KEY_ADD(&everywhere, least);
    return least < 2 || replace_layer(&context, "sieve", tw_map_keys(job, map, everywhere, NULL), sieve_block, error);
}

bool tw_stage_refine(TwJob *job, TwMap *map, GError **error)
{
    bool has_rules = json_array_size(json_object_get(job->config->values, "rules")) > 0;
    if (!has_rules && tw_json_integer(job->config->values, "sieve", 0) < 2)
        return true;
    if (!map->classes)
        return tw_config_fail(job->config, has_rules ? "rules" : "sieve", error, "is for maps of classes");
    tw_job_clock(job, "refine");
    g_autoptr(TwRules) rules = tw_rules_open(job, map->classes, error);
    if (!rules)
        return false;
    json_decref(map->classes);
    map->classes = json_incref(rules->classes);
    map->merges = json_incref(rules->merges);
    for (size_t epoch = 0; epoch < job->inputs->selections->len; epoch++)
        if (!refine_epoch(job, map, rules, epoch, error))
            return false;
    return true;
}

typedef struct {
    const TwJob *job;
    const TwMap *map;
    const TwSamples *samples;
    float merged[TW_MOST_CLASSES]; /* the place on the map of each class of the reference, or NaN */
} Judge;

/* The result is the mapped and the reference class of each hold-out pixel in the block. */
static bool judge_block(void *data, size_t index, GByteArray *result, GError **error)
{
    const Judge *judge = data;
    const TwJob *job = judge->job;
    const TwSampleTask *task = &g_array_index(job->inputs->tasks, TwSampleTask, index);
    const TwSampleTable *table = judge->samples->table;
    TwWindow window = tw_region_block(job->region, task->block)->window;
    g_autofree float *classes = NULL;
    if (!tw_map_values(job, judge->map, tw_job_layer_name(job, "class", task->epoch), window, &classes, error))
        return false;
    tw_codes_to_places(judge->map->classes, classes, tw_window_pixels(window));
    size_t row = 0;
    for (size_t end = table->count; row < end;) {
        size_t middle = (row + end) / 2;
        bool before = table->epochs[middle] != task->epoch ? table->epochs[middle] < task->epoch
                                                           : table->rows[middle] < window.row;
        *(before ? &row : &end) = middle + before;
    }
    for (; row < table->count && table->epochs[row] == task->epoch && table->rows[row] < window.row + window.height;
         row++) {
        float reference = judge->merged[(int)table->labels[row]];
        if (table->sides[row] == TW_HOLDOUT && !isnan(reference) &&
            tw_window_holds(window, table->columns[row], table->rows[row]))
            tw_put(result,
                   (float[]){classes[tw_window_index(window, table->columns[row], table->rows[row])], reference},
                   2 * sizeof(float));
    }
    return true;
}

bool tw_assess_refined(TwJob *job, const TwMap *map, const TwSamples *samples, GError **error)
{
    if (!map || !map->merges || !samples->placed)
        return true;
    Judge judge = {job, map, samples};
    TW_JSON_EACH (class, samples->classes) {
        const char *merged = json_string_value(json_object_get(map->merges, tw_json_text(class, "name")));
        int place = tw_find_class(map->classes, merged ? merged : tw_json_text(class, "name"));
        judge.merged[class_index] = place < 0 ? NAN : (float)place;
    }
    g_autoptr(GPtrArray) results = tw_tasks_run(
        &(TwTasks){"assess", job->inputs->tasks->len, .run = judge_block, .context = &judge, .root_only = true}, error);
    size_t size = json_array_size(map->classes);
    g_autofree uint64_t *counts = g_new0(uint64_t, size * size + 1);
    for (guint task = 0; results && task < results->len; task++) {
        for (TwCursor cursor = tw_cursor(results->pdata[task]); cursor.left > 0;) {
            float pair[2];
            TW_TAKE(&cursor, pair);
            counts[isnan(pair[0]) ? size * size : (size_t)pair[0] * size + (size_t)pair[1]]++;
        }
    }
    tw_json_put(job->summary, "accuracy.refined", tw_confusion_json((TwConfusion){size, counts}, map->classes));
    return results != NULL;
}
