/* The order of the stages. */
#include "pipeline/run.h"

#include "base/message.h"
#include "base/meter.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "pipeline/stages.h"
#include "pipeline/status.h"
#include "raster/crs.h"
#include "raster/paths.h"

enum { LARGEST_CONFIG = 1 << 20 };

/* What the stages hand on. */
typedef struct {
    TwSamples *samples;
    TwTrained *trained;
    TwMap *map;
} Products;

static void clear_products(Products *products)
{
    g_clear_pointer(&products->samples, tw_samples_free);
    g_clear_pointer(&products->map, tw_map_free);
    g_clear_pointer(&products->trained, tw_trained_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Products, clear_products)

TwConfig *tw_load_config(const char *path, const char *const *overrides, GError **error)
{
    GBytes *own = tw_is_root() ? tw_path_read(path, LARGEST_CONFIG, error) : NULL;
    if (tw_is_root() && !own && error)
        (*error)->code = TW_ERROR_USAGE;
    if (!tw_agree(own || !tw_is_root(), error))
        return NULL;
    g_autoptr(GBytes) text = tw_broadcast_bytes(own);
    g_autoptr(TwConfig) config = tw_config_parse(path, text, overrides, error);
    g_autoptr(TwGraph) graph = config ? tw_graph_new(config, error) : NULL;
    return graph && tw_fit_check(config, error) && tw_check_scope(config, error) ? g_steal_pointer(&config) : NULL;
}

static bool make_model(TwJob *job, TwStage last, Products *products, GError **error)
{
    bool given = tw_is_pretrained(job->config);
    bool compared = json_array_size(json_object_get(job->given->values, "compare")) > 0 && last > TW_STAGE_SAMPLE;
    if (compared ? !tw_stage_compare(job, error) : !(job->inputs = tw_job_inputs(job, job->config, error)))
        return false;
    if (last == TW_STAGE_FEATURES)
        return tw_stage_features(job, error);
    if (tw_is_only_change(job->config) && last >= TW_STAGE_PREDICT)
        return true;
    /* A model from elsewhere is looked at first: it may not fit the features, and then nothing need be read. */
    if (given && last > TW_STAGE_SAMPLE && !(products->trained = tw_stage_train(job, &products->samples, error)))
        return false;
    bool sampled = !given || last == TW_STAGE_SAMPLE || (last >= TW_STAGE_ASSESS && tw_has_reference(job->config));
    tw_job_clock(job, "sample");
    if ((sampled && !tw_collect_samples(job, job->inputs, error)) ||
        !tw_measure_shifts(job, job->inputs, products->trained, error) ||
        (sampled && !tw_stage_sample(job, &products->samples, error)) ||
        (last == TW_STAGE_SAMPLE && !tw_stage_chips(job, &products->samples, error)))
        return false;
    return last == TW_STAGE_SAMPLE || products->trained ||
           (products->trained = tw_stage_train(job, &products->samples, error));
}

static bool make_map(TwJob *job, Products *products, GError **error)
{
    /* A large table and the imagery of a block do not fit in memory together, and loading it again costs little. */
    if (products->samples && (products->samples->table->count * products->samples->table->feature_count > 25000000 ||
                              tw_json_at(job->given->values, "memory")))
        g_clear_pointer(&products->samples, tw_samples_free);
    TwMap *map = products->map = tw_map_new(job, error);
    return map &&
           (!products->trained ||
            (tw_stage_predict(job, products->trained, map, error) && tw_stage_refine(job, map, error))) &&
           tw_stage_change(job, map, error) && tw_stage_transitions(job, map, error) &&
           tw_stage_mosaic(job, map, error);
}

static bool assess(TwJob *job, Products *products, GError **error)
{
    tw_job_clock(job, "assess");
    if (tw_has_reference(job->config) && !products->samples &&
        !(products->samples = tw_samples_load(job, job->inputs, error)))
        return false;
    if (products->samples && (!tw_stage_assess(job, products->trained, products->samples, error) ||
                              !tw_assess_refined(job, products->map, products->samples, error)))
        return false;
    g_clear_pointer(&products->samples, tw_samples_free);
    tw_job_clock(job, "report");
    return !products->map || tw_make_overview(job, products->map, error);
}

/* Settings that change no result are left out. */
static void complete_result_key(TwJob *job, TwStage last)
{
    json_auto_t *settings = json_copy(job->given->values);
    json_auto_t *inputs = tw_graph_report(job->inputs->graph);
    TwStage stage = MIN(last, TW_STAGE_ASSESS);
    for (const char *const *key = (const char *const[]){"memory", "cache", "output", NULL}; *key; key++)
        json_object_del(settings, *key);
    tw_key_add_json(&job->result_key, settings);
    tw_key_add_json(&job->result_key, inputs);
    TW_KEY_ADD(&job->result_key, stage);
}

static bool is_finished(TwJob *job, TwStage last)
{
    bool changed = job->folder->changed;
    tw_broadcast(&changed, sizeof changed);
    g_autofree char *summary = tw_folder_file(job->folder, "summary.json");
    bool summarised = g_file_test(summary, G_FILE_TEST_EXISTS);
    tw_broadcast(&summarised, sizeof summarised);
    /* An earlier stage that finds nothing to do leaves the summary of a whole run alone. */
    if (changed || last < TW_STAGE_ASSESS)
        return !changed && summarised;
    return tw_folder_is_current(job->folder, "report.html", job->result_key) &&
           tw_folder_is_current(job->folder, "summary.json", job->result_key);
}

static void tidy_up(TwJob *job, TwStage last)
{
    bool over_cap = job->cache_used > (uint64_t)tw_json_integer(job->given->values, "cache", 0);
    for (int i = 0; i < TW_JOURNALS; i++)
        if (job->journals[i])
            tw_journal_prune(job->journals[i], i == TW_FEATURES_JOURNAL && (over_cap || job->drop_cache));
    if (tw_is_root() && last >= TW_STAGE_ASSESS)
        tw_folder_remove_outdated(job->folder, ".csv|.gpkg");
    if (tw_is_root())
        (void)!tw_folder_save_state(job->folder, NULL);
}

static bool run_job(TwJob *job, TwStage last, GError **error)
{
    g_auto(Products) products = {0};
    tw_job_clock(job, "catalog");
    if ((last >= TW_STAGE_ASSESS && !tw_agree(!tw_is_root() || tw_check_late_files(job->given, error), error)) ||
        !make_model(job, last, &products, error) ||
        (last >= TW_STAGE_PREDICT && job->region && !make_map(job, &products, error)))
        return false;
    if (last >= TW_STAGE_ASSESS && products.map &&
        (!tw_stage_zones(job, products.map, error) || !tw_stage_objects(job, products.map, error)))
        return false;
    complete_result_key(job, last);
    if (is_finished(job, last)) {
        tw_say("nothing to do: %s is up to date", job->folder->path);
        return true;
    }
    if (last > TW_STAGE_FEATURES && last < TW_STAGE_ASSESS && tw_is_root() &&
        tw_folder_has(job->folder, last < TW_STAGE_PREDICT ? "mosaic.h5" : "report.html"))
        tw_warn("%s still holds the %s of an earlier run; `tilewood run` brings it up to date", job->folder->path,
                last < TW_STAGE_PREDICT ? "map" : "report");
    if (last >= TW_STAGE_ASSESS && tw_is_root())
        tw_folder_warn_of_leftovers(job->folder, "*model*.h5", NULL);
    bool beside_run = last == TW_STAGE_FEATURES && tw_is_root() && tw_folder_has(job->folder, "report.html");
    tw_broadcast(&beside_run, sizeof beside_run); /* then the summary stays that of the map */
    if ((last >= TW_STAGE_ASSESS && !assess(job, &products, error)) ||
        (!beside_run && !tw_stage_summary(job, tw_choice(TW_STAGE_NAMES, (int)last), last >= TW_STAGE_ASSESS, error)))
        return false;
    tidy_up(job, last);
    if (products.map)
        tw_say("map: %s/%s.vrt", job->folder->path,
               tw_job_layer_name(job, products.map->target, job->inputs->selections->len - 1));
    tw_say("%s: %s%s", last >= TW_STAGE_ASSESS ? "report" : "results", job->folder->path,
           last >= TW_STAGE_ASSESS ? "/report.html" : "");
    return true;
}

/* A product that turns out damaged deep inside must be left out everywhere, or the map would depend on which block
 * found it. Its tile then has other keys, and starting over redoes just that. */
static bool leave_out_damaged(const TwJob *job, const GError *failure, json_t *damaged)
{
    bool found = false;
    for (guint i = 0; failure->code == TW_ERROR_INPUT && !found && i < job->all_inputs->len; i++) {
        const TwInputs *inputs = job->all_inputs->pdata[i];
        found = inputs->graph && tw_graph_blame(inputs->graph, failure->message, damaged);
    }
    if (found && tw_is_root() && !g_str_has_prefix(failure->message, "/vsicurl") &&
        !g_str_has_prefix(failure->message, "/vsis3")) {
        json_object_set(job->folder->state, "damaged", damaged);
        (void)!tw_folder_save_state(job->folder, NULL);
    }
    return found;
}

static bool run_until_sound(const TwConfig *config, TwFolder *folder, TwStage last, GError **error)
{
    bool skipping = tw_json_is(config->values, "on_bad_input", "skip");
    json_t *known = skipping ? json_object_get(folder->state, "damaged") : NULL;
    json_auto_t *damaged = tw_broadcast_json(!tw_is_root()           ? NULL
                                             : json_is_object(known) ? json_deep_copy(known)
                                                                     : json_object());
    for (;;) {
        g_autoptr(TwJob) job = tw_job_new(config);
        job->folder = folder;
        job->damaged = json_incref(damaged);
        if (run_job(job, last, error))
            return true;
        if (!skipping || !leave_out_damaged(job, *error, damaged))
            return false;
        g_ptr_array_unref(tw_take_warnings());
        g_clear_error(error);
    }
}

bool tw_run_stages(const TwConfig *config, TwStage last, GError **error)
{
    tw_meter_reset();
    g_autoptr(TwFolder) folder = tw_cluster_check_launch(error) && tw_agree(tw_crs_check_database(error), error)
                                     ? tw_folder_open(tw_json_text(config->values, "output"), error)
                                     : NULL;
    if (!folder)
        return false;
    if (tw_is_root()) {
        g_autoptr(TwGraph) graph = tw_graph_new(config, NULL);
        json_auto_t *settings = json_pack("[Oo*]", config->values, graph ? tw_graph_settings(graph) : NULL);
        tw_folder_note_inputs(folder, settings);
        tw_status_begin(folder, tw_choice(TW_STAGE_NAMES, (int)last));
    }
    g_autoptr(GError) failure = NULL;
    bool finished = run_until_sound(config, folder, last, &failure);
    if (tw_is_root())
        tw_status_end(failure);
    g_ptr_array_unref(tw_take_warnings());
    return finished || tw_fail(error, failure->code, "%s", failure->message);
}
