/* The stage `compare`: a task for each case, which trains a model and scores it. Cases that differ only in their model
 * share their inputs, so imagery is read once for each distinct set of features. */
#include "base/bytes.h"
#include "base/message.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "pipeline/ranking.h"
#include "pipeline/stages.h"

#include <math.h>

typedef struct {
    TwConfig *config;
    TwInputs *inputs;
    json_t *ranking;
    TwKey labels;
    size_t mappable; /* reference pixels that have all its features */
} Case;

typedef struct {
    TwJob *job;
    json_t *rows; /* for each case: labels, changes, and in the end its scores */
    GArray *cases;
    GPtrArray *inputs; /* each once */
    TwDetail detail;
    bool selects;       /* some case chooses its features */
    TwSamples *samples; /* of the inputs in hand */
    GArray *in_hand;    /* size_t: their cases */
} Comparison;

static Case *case_at(const Comparison *comparison, size_t index)
{
    return &g_array_index(comparison->cases, Case, index);
}

static void clear_case(gpointer own)
{
    tw_config_free(((Case *)own)->config);
    json_decref(((Case *)own)->ranking);
}

static bool open_cases(Comparison *comparison, GError **error)
{
    TwJob *job = comparison->job;
    TW_JSON_EACH (row, comparison->rows) {
        Case own = {.config = tw_config_vary(job->config, json_object_get(row, "changes"), error)};
        if (!own.config)
            return false;
        own.inputs = tw_job_inputs(job, own.config, error);
        g_array_append_val(comparison->cases, own);
        if (!own.inputs)
            return false;
        if (!g_ptr_array_find(comparison->inputs, own.inputs, NULL))
            g_ptr_array_add(comparison->inputs, own.inputs);
    }
    for (guint i = 0; i < comparison->inputs->len; i++) {
        TwInputs *inputs = comparison->inputs->pdata[i];
        if (!tw_collect_samples(job, inputs, error) || !tw_measure_shifts(job, inputs, NULL, error))
            return false;
        if (inputs->reference->target != ((TwInputs *)comparison->inputs->pdata[0])->reference->target)
            return tw_config_fail(job->config, "compare", error, "the cases map different kinds of things");
    }
    return true;
}

/* Loading a table drops the rows that are not common so far, so after the last only those remain that all have. */
static bool find_common_places(Comparison *comparison, GError **error)
{
    TwJob *job = comparison->job;
    for (guint i = 0; comparison->inputs->len > 1 && i < comparison->inputs->len; i++) {
        g_autoptr(TwSamples) samples = tw_samples_load(job, comparison->inputs->pdata[i], error);
        if (!samples)
            return false;
        g_clear_pointer(&job->common_places, g_array_unref);
        job->common_places =
            g_array_set_size(g_array_new(FALSE, FALSE, sizeof(uint64_t)), (guint)samples->table->count);
        for (size_t row = 0; row < samples->table->count; row++)
            g_array_index(job->common_places, uint64_t, row) = tw_sample_place(job, samples->table, row);
        job->common_key = samples->key;
    }
    return true;
}

static bool score_case(void *data, size_t task, GByteArray *result, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const Comparison *comparison = data;
    const TwSamples *samples = comparison->samples;
    const GArray *holdout = samples->rows[TW_HOLDOUT];
    const Case *own = case_at(comparison, g_array_index(comparison->in_hand, size_t, task));
    g_autoptr(TwFit) fit = tw_fit_chosen(own->config, samples, own->ranking, error);
    g_autoptr(TwTrained) trained =
        fit ? tw_train_alone(fit, comparison->selects ? TW_DESCRIBE_BARE : comparison->detail, error) : NULL;
    json_auto_t *inner = !trained              ? NULL
                         : comparison->selects ? tw_score_choice(fit, error)
                                               : json_incref(json_object_get(trained->description, "inner_accuracy"));
    if (!inner)
        return false;
    g_auto(TwEstimates) estimates = tw_estimates_new(holdout->len);
    tw_estimate_samples(trained, samples->table, (const uint32_t *)(void *)holdout->data, holdout->len, &estimates);
    float *labels = estimates.spread;
    for (guint i = 0; i < holdout->len; i++)
        labels[i] = samples->table->labels[g_array_index(holdout, uint32_t, i)];
    json_auto_t *scores = json_pack("{sO so}", "inner", inner, "holdout",
                                    tw_accuracy_json(estimates.value, labels, holdout->len, samples->classes));
    for (const char *const *side = (const char *const[]){"inner", "holdout", NULL}; *side; side++) {
        json_object_del(json_object_get(scores, *side), "confusion");
        json_object_del(json_object_get(scores, *side), "classes");
    }
    g_autofree char *text = json_dumps(scores, JSON_COMPACT);
    tw_put_text(result, text);
    return true;
}

/* All cases are judged on the same rows: out of bag if every one can be, and otherwise on rows set aside. Features that
 * were chosen on those rows would flatter a case, so then all are cross-validated. */
static bool choose_detail(Comparison *comparison, const TwInputs *inputs, GError **error)
{
    const TwSamples *samples = comparison->samples;
    for (guint i = 0; i < comparison->cases->len; i++) {
        const char *select = tw_json_text(case_at(comparison, i)->config->values, "model.select");
        comparison->selects |= select && !tw_match_choice(select, "all") && samples->chips.side == 0;
        if (case_at(comparison, i)->inputs != inputs &&
            tw_json_is(case_at(comparison, i)->config->values, "model.kind", "onnx")) {
            comparison->detail = TW_DESCRIBE_SCORED_ASIDE;
            continue;
        }
        g_autoptr(TwFit) fit = tw_fit_chosen(case_at(comparison, i)->config, samples, NULL, error);
        if (!fit)
            return false;
        comparison->detail = tw_fit_has_out_of_bag(fit) ? comparison->detail : TW_DESCRIBE_SCORED_ASIDE;
    }
    return true;
}

static bool read_scores(const Comparison *comparison, const TwKey *keys, GError **error)
{
    for (guint i = 0; i < comparison->in_hand->len; i++) {
        json_t *scores = tw_read_shared_json(comparison->job->journals[TW_MODELS_JOURNAL], keys[i], error);
        if (json_object_update_new(json_array_get(comparison->rows, g_array_index(comparison->in_hand, size_t, i)),
                                   scores) != 0)
            return false;
    }
    return true;
}

/* The first of equals. `among` is NULL for all cases that have the labels of the first. */
static size_t best_case(const Comparison *comparison, const TwInputs *among)
{
    size_t best = SIZE_MAX;
    double least = INFINITY;
    TW_JSON_EACH (row, comparison->rows) {
        double loss = tw_accuracy_loss(json_object_get(row, "inner"));
        const Case *own = case_at(comparison, row_index);
        if ((among ? own->inputs == among : tw_key_equal(&own->labels, &case_at(comparison, 0)->labels)) &&
            (best == SIZE_MAX || loss < least)) {
            best = row_index;
            least = loss;
        }
    }
    return best;
}

static bool score_inputs(Comparison *comparison, TwInputs *inputs, GError **error)
{
    TwJob *job = comparison->job;
    g_autoptr(TwSamples) samples = comparison->samples = tw_samples_load(job, inputs, error);
    g_autoptr(GArray) in_hand = comparison->in_hand = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autofree TwKey *keys = g_new(TwKey, comparison->cases->len);
    g_autofree double *costs = g_new(double, comparison->cases->len);
    if (!samples || !choose_detail(comparison, inputs, error))
        return false;
    TwKey labels = tw_key("labels");
    tw_key_add(&labels, samples->table->labels, samples->table->count * sizeof *samples->table->labels);
    for (size_t i = 0; i < comparison->cases->len; i++) {
        if (case_at(comparison, i)->inputs != inputs)
            continue;
        if (!(case_at(comparison, i)->ranking =
                  tw_rank_features(job, inputs, case_at(comparison, i)->config, samples, false, error)))
            return false;
        g_autoptr(TwFit) fit = tw_fit_chosen(case_at(comparison, i)->config, samples, NULL, NULL);
        keys[in_hand->len] = tw_model_key(job, inputs, case_at(comparison, i)->config);
        TW_KEY_ADD(&keys[in_hand->len], comparison->detail);
        TW_KEY_ADD(&keys[in_hand->len], comparison->selects);
        case_at(comparison, i)->labels = labels;
        case_at(comparison, i)->mappable =
            samples->table->count + (size_t)tw_json_integer(samples->counts, "dropped.not_in_every_case", 0);
        costs[in_hand->len] = (double)tw_fit_bag_size(fit) * MAX(fit->settings.trees, 1);
        g_array_append_val(in_hand, i);
    }
    TwJournal *journal = tw_job_journal(job, TW_MODELS_JOURNAL, error);
    if (!journal ||
        !tw_journal_map(journal, &(TwTasks){"compare", in_hand->len, costs, .context = comparison}, keys, score_case,
                        error) ||
        !read_scores(comparison, keys, error))
        return false;
    size_t best = best_case(comparison, inputs);
    g_autoptr(TwFit) fit =
        tw_fit_chosen(case_at(comparison, best)->config, samples, case_at(comparison, best)->ranking, NULL);
    return comparison->inputs->len < 2 ||
           tw_picture_detail(job, inputs, fit, json_object_get(json_array_get(comparison->rows, best), "labels"),
                             error);
}

static void warn_of_unequal_cases(const Comparison *comparison, const Case *winner)
{
    size_t most = 0;
    for (guint i = 0; i < comparison->cases->len; i++) {
        most = MAX(most, case_at(comparison, i)->mappable);
        if (!tw_key_equal(&case_at(comparison, i)->labels, &winner->labels))
            tw_warn("compare: the cases give the reference different values, so their errors cannot be ranked; the "
                    "winner is the best of those with the first case's");
    }
    if (10 * winner->mappable < 9 * most)
        tw_warn("compare: the winner lacks some feature, and so is nodata, on %.0f %% of the reference that another "
                "case maps; it was judged only where all have theirs",
                100 - 100.0 * (double)winner->mappable / (double)most);
}

static bool compare_once(TwJob *job, json_t *rows, GError **error)
{
    g_autoptr(GArray) cases = g_array_new(FALSE, FALSE, sizeof(Case));
    g_autoptr(GPtrArray) inputs = g_ptr_array_new();
    g_array_set_clear_func(cases, clear_case);
    Comparison comparison = {job, rows, cases, inputs, TW_DESCRIBE_SCORED};
    tw_job_clock(job, "sample");
    if (!open_cases(&comparison, error))
        return false;
    tw_job_clock(job, "compare");
    if (!find_common_places(&comparison, error))
        return false;
    for (guint i = 0; i < inputs->len; i++)
        if (!score_inputs(&comparison, inputs->pdata[i], error))
            return false;
    size_t best = best_case(&comparison, NULL);
    warn_of_unequal_cases(&comparison, case_at(&comparison, best));
    TW_JSON_EACH (row, rows) {
        json_object_set_new(row, "chosen", json_boolean(row_index == best));
        json_object_del(row, "changes");
    }
    tw_config_free(job->config);
    job->config = tw_config_vary(case_at(&comparison, best)->config, NULL, NULL);
    job->inputs = case_at(&comparison, best)->inputs;
    g_autofree char *winner = tw_json_display(json_object_get(json_array_get(rows, best), "labels"));
    tw_say("compare: the best of %u cases is %s", cases->len, winner);
    return true;
}

static json_t *comparison_rows(const json_t *comparisons)
{
    json_t *rows = json_array();
    json_auto_t *columns = json_object();
    const char *name = NULL;
    json_t *unused = NULL;
    TW_JSON_EACH (comparison, comparisons)
        json_object_foreach (json_object_get(json_array_get(comparison, 0), "labels"), name, unused)
            json_object_set(columns, name, json_null());
    TW_JSON_EACH (comparison, comparisons) {
        TW_JSON_EACH (own, comparison) {
            json_t *row = json_pack("{sI}", "step", (json_int_t)comparison_index + 1),
                   *overall = tw_json_at(own, "inner.overall");
            json_object_update(row, columns);
            json_object_update(row, json_object_get(own, "labels"));
            json_object_update(row, json_object_get(own, "holdout"));
            json_object_set(row, overall ? "inner_overall" : "inner_rmse",
                            overall ? overall : tw_json_at(own, "inner.rmse"));
            json_object_set(row, "chosen", json_object_get(own, "chosen"));
            json_array_append_new(rows, row);
        }
    }
    return rows;
}

bool tw_stage_compare(TwJob *job, GError **error)
{
    const json_t *steps = json_object_get(job->given->values, "compare");
    json_auto_t *comparisons = json_array();
    if (tw_json_text(job->given->values, "model.path"))
        return tw_config_fail(job->given, "compare", error,
                              "a model from `model.path` is trained already, so there is nothing to compare");
    TW_JSON_EACH (step, steps)
        if (json_array_append_new(comparisons, tw_comparison_cases(job->given, step, error)) != 0)
            return false;
    TW_JSON_EACH (rows, comparisons)
        if (!compare_once(job, rows, error))
            return false;
    json_object_set(job->summary, "comparison", comparisons);
    TwKey key = tw_key("comparison");
    tw_key_add_json(&key, comparisons);
    json_auto_t *table = comparison_rows(comparisons);
    return tw_publish_table(job, "comparison", table, NULL, key, error);
}
