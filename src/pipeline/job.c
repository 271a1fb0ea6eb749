#include "pipeline/job.h"

#include "base/meter.h"
#include "cluster/cluster.h"
#include "graph/network.h"
#include "raster/crs.h"

enum { MOST_EPOCHS = 100, FIRST_YEAR = 1900 };

static void free_inputs(gpointer data)
{
    TwInputs *inputs = data;
    g_ptr_array_unref(inputs->selections);
    g_clear_pointer(&inputs->reference, tw_reference_free);
    g_clear_pointer(&inputs->tasks, g_array_unref);
    g_clear_pointer(&inputs->graph, tw_graph_free);
    tw_config_free(inputs->config);
    g_free(inputs->shifts);
    json_decref(inputs->shift_report);
    g_free(inputs);
}

TwJob *tw_job_new(const TwConfig *config)
{
    TwJob *job = g_new(TwJob, 1);
    *job = (TwJob){.given = config,
                   .config = tw_config_vary(config, NULL, NULL),
                   .all_inputs = g_ptr_array_new_with_free_func(free_inputs),
                   .summary = json_pack("{ss s{}}", "tilewood", TW_VERSION, "seconds"),
                   .plots = json_object(),
                   .pictures = g_ptr_array_new_with_free_func((GDestroyNotify)tw_picture_free),
                   .epochs = tw_mapped_epochs(config),
                   .result_key = tw_key("result")};
    return job;
}

void tw_job_free(TwJob *job)
{
    for (int i = 0; i < TW_JOURNALS; i++)
        g_clear_pointer(&job->journals[i], tw_journal_close);
    g_ptr_array_unref(job->all_inputs);
    g_clear_pointer(&job->common_places, g_array_unref);
    g_clear_pointer(&job->region, tw_region_free);
    tw_config_free(job->config);
    json_decref(job->damaged);
    json_decref(job->summary);
    json_decref(job->plots);
    g_ptr_array_unref(job->pictures);
    g_free(job);
}

const char *tw_job_epoch(const TwJob *job, size_t epoch)
{
    return tw_json_text_at(job->epochs, epoch);
}

const char *tw_job_layer_name(const TwJob *job, const char *name, size_t epoch)
{
    g_autofree char *full = g_strconcat(name, tw_job_epoch(job, epoch) ? "_" : "", tw_job_epoch(job, epoch), NULL);
    return g_intern_string(full);
}

static bool check_epochs(const TwConfig *config, GError **error)
{
    const json_t *epochs = json_object_get(config->values, "epochs");
    TW_JSON_EACH (epoch, epochs)
        if (!g_regex_match_simple("^[A-Za-z0-9_-]+$", json_string_value(epoch), 0, 0) ||
            tw_json_index(epochs, json_string_value(epoch)) != (int)epoch_index)
            return tw_config_fail(config, "epochs", error,
                                  "'%s' is given twice, or has more than letters, digits, '_' and '-'",
                                  json_string_value(epoch));
    for (size_t i = 1; i < json_array_size(epochs); i++) {
        long year = strtol(tw_json_text_at(epochs, i), NULL, 10),
             before = strtol(tw_json_text_at(epochs, i - 1), NULL, 10);
        if (year >= FIRST_YEAR && year < before)
            return tw_config_fail(config, "epochs", error,
                                  "list them from the earliest to the latest, or loss would pass for gain");
    }
    return json_array_size(epochs) <= MOST_EPOCHS ||
           tw_config_fail(config, "epochs", error, "there may be at most %d", MOST_EPOCHS);
}

static bool open_layers(TwJob *job, TwInputs *inputs, GError **error)
{
    json_auto_t *features = tw_feature_names(inputs->config);
    size_t epochs = MAX(json_array_size(job->epochs), 1);
    for (size_t epoch = 0; epoch < epochs; epoch++)
        if (!tw_graph_open(inputs->graph, features, tw_job_epoch(job, epoch), "features", error))
            return false;
    if (!job->region) {
        TwLayout layout = {0};
        tw_graph_layout(inputs->graph, &layout);
        layout.block_side = MAX(layout.block_side,
                                tw_network_block_side((int32_t)tw_json_integer(job->given->values, "chips.size", 0)));
        job->region = tw_region_new(job->given, &layout, error);
        g_array_unref(layout.tiles);
    }
    if (!job->region || !tw_graph_bind(inputs->graph, job->region, error))
        return false;
    for (size_t epoch = 0; epoch < epochs; epoch++) {
        TwSelection *selection = tw_selection_new(inputs->graph, features, tw_job_epoch(job, epoch), "features", error);
        if (!selection)
            return false;
        g_ptr_array_add(inputs->selections, selection);
        json_auto_t *own = tw_selection_describe(selection);
        json_auto_t *first = tw_selection_describe(tw_inputs_selection(inputs, 0));
        TW_JSON_EACH (feature, own) { /* only the files differ */
            json_object_del(feature, "file");
            json_object_del(json_array_get(first, feature_index), "file");
        }
        if (!json_equal(own, first))
            return tw_config_fail(inputs->config, "epochs", error, "the layers of %s have other bands than those of %s",
                                  tw_job_epoch(job, epoch), tw_job_epoch(job, 0));
    }
    return true;
}

static bool differ_only_in_model(const TwConfig *a, const TwConfig *b)
{
    json_auto_t *first = json_copy(a->values);
    json_auto_t *second = json_copy(b->values);
    for (const char *const *key = (const char *const[]){"model", "seed", NULL}; *key; key++) {
        json_object_del(first, *key);
        json_object_del(second, *key);
    }
    return json_equal(first, second);
}

TwInputs *tw_job_inputs(TwJob *job, const TwConfig *config, GError **error)
{
    for (guint i = 0; i < job->all_inputs->len; i++)
        if (differ_only_in_model(((TwInputs *)job->all_inputs->pdata[i])->config, config))
            return job->all_inputs->pdata[i];
    TwInputs *inputs = g_new0(TwInputs, 1);
    g_ptr_array_add(job->all_inputs, inputs);
    inputs->selections = g_ptr_array_new_with_free_func((GDestroyNotify)tw_selection_free);
    inputs->config = tw_config_vary(config, NULL, NULL);
    inputs->graph = check_epochs(config, error) ? tw_graph_new(inputs->config, error) : NULL;
    if (!inputs->graph)
        return NULL;
    inputs->graph->damaged = job->damaged;
    inputs->graph->on_problem = job->on_problem;
    inputs->graph->problem_context = job->problem_context;
    bool only_a_table = json_object_size(inputs->graph->groups) == 0 && json_object_get(config->values, "reference");
    return only_a_table || open_layers(job, inputs, error) ? inputs : NULL;
}

TwJournal *tw_job_journal(TwJob *job, TwJournalName name, GError **error)
{
    static const struct {
        const char *folder;
        TwJournalKind kind;
    } JOURNALS[TW_JOURNALS] = {{"labels", TW_JOURNAL_DURABLE},
                               {"features", TW_JOURNAL_BULK},
                               {"samples", TW_JOURNAL_DURABLE},
                               {"models", TW_JOURNAL_DURABLE},
                               {"maps", TW_JOURNAL_COMPRESSED}};
    g_autofree char *folder = g_build_filename(job->folder->work, JOURNALS[name].folder, NULL);
    if (!job->journals[name])
        job->journals[name] = tw_journal_open(folder, JOURNALS[name].kind, error);
    return job->journals[name];
}

json_t *tw_read_shared_json(TwJournal *journal, TwKey key, GError **error)
{
    g_autoptr(GBytes) text = tw_is_root() ? tw_journal_read(journal, key, error) : NULL;
    return tw_agree(text || !tw_is_root(), error)
               ? tw_broadcast_json(text ? json_loads(g_bytes_get_data(text, NULL), 0, NULL) : NULL)
               : NULL;
}

void tw_job_clock(TwJob *job, const char *stage)
{
    json_t *seconds = json_object_get(job->summary, "seconds");
    if (job->clock)
        json_object_set_new(seconds, job->clock,
                            json_real(tw_json_number(seconds, job->clock, 0) + tw_now() - job->clock_started));
    job->clock = stage;
    job->clock_started = tw_now();
}
