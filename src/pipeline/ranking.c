#include "pipeline/ranking.h"

#include "base/bytes.h"
#include "base/json.h"
#include "base/stop.h"
#include "base/text.h"
#include "pipeline/stages.h"

#include <math.h>

/* Forward selection goes this many features past its best before it gives up, since the error is noisy. */
enum { PATIENCE = 5, BATCHES_SET_ASIDE = 4, FOLDS = 5, ENOUGH_JUDGED = 5000 };

/* Judges a model on some batches of rows, drawn at random, and adds its share of the mean to the importance. */
static void shuffle_features(const TwFit *fit, const TwModel *model, GArray *rows, size_t batches, double share,
                             TwRandom *random, double *importance)
{
    uint32_t *all = (uint32_t *)(void *)rows->data;
    size_t count = MIN(rows->len, batches * TW_BATCH);
    for (size_t i = 0; i < count; i++) {
        size_t other = i + tw_random_below(random, (uint32_t)(rows->len - i));
        uint32_t row = all[other];
        all[other] = all[i];
        all[i] = row;
    }
    for (size_t first = 0; first < count; first += TW_BATCH) {
        g_autofree double *increase = g_new0(double, model->feature_count);
        TwQuery query = {fit->columns, all + first, MIN(TW_BATCH, count - first), NULL};
        tw_model_shuffle_features(model, &query, fit->set.labels, random, increase);
        for (size_t f = 0; f < model->feature_count; f++)
            importance[f] += increase[f] * share * (double)query.count / (double)count;
    }
}

/* As in Breiman (2001), each member is judged alone, on the rows that it did not see. */
static bool measure_out_of_bag(const TwFit *fit, const TwModelSettings *settings, TwRandom *random, double *importance,
                               GError **error)
{
    for (int member = 0; member < settings->trees; member++) {
        g_autoptr(GByteArray) records = g_byte_array_new();
        g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        if (!tw_carry_on(error) || !fit->kind->train(settings, &fit->set, member, records, error))
            return false;
        g_ptr_array_add(members, g_byte_array_free_to_bytes(g_steal_pointer(&records)));
        g_autoptr(TwModel) model = tw_model_new(fit->kind, fit->set.feature_count, fit->set.class_count, members);
        g_autofree uint8_t *counts = tw_draw_bag(settings, &fit->set, member);
        g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        for (size_t i = 0; i < fit->set.row_count; i++)
            if (!counts[i])
                g_array_append_vals(rows, &fit->set.rows[i], 1);
        if (model)
            shuffle_features(fit, model, rows, 1, 1.0 / settings->trees, random, importance);
    }
    return true;
}

static bool measure_set_aside(const TwFit *fit, uint64_t seed, TwRandom *random, double *importance, GError **error)
{
    g_autoptr(GArray) aside = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    tw_fit_set_aside(fit, false, aside, others);
    for (guint i = 0; i < aside->len; i++)
        g_array_index(aside, uint32_t, i) = fit->set.rows[g_array_index(aside, uint32_t, i)];
    g_autoptr(TwFit) own = tw_fit_new(fit->config, fit->samples, others, fit->features, error);
    if (own)
        own->settings.seed = seed;
    g_autoptr(TwModel) model = own ? tw_fit_model(own, error) : NULL;
    if (model)
        shuffle_features(fit, model, aside, BATCHES_SET_ASIDE, 1, random, importance);
    return model != NULL;
}

/* The result is a double for each feature. */
static bool measure(void *data, size_t repeat, GByteArray *result, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const TwFit *fit = data;
    TwModelSettings settings = fit->settings;
    TwRandom random = tw_random(settings.seed, TW_DRAW_PERMUTATION, repeat);
    settings.seed = tw_random_bits(&random);
    g_autofree double *importance = g_new0(double, fit->set.feature_count);
    bool measured = tw_fit_has_out_of_bag(fit) ? measure_out_of_bag(fit, &settings, &random, importance, error)
                                               : measure_set_aside(fit, settings.seed, &random, importance, error);
    tw_put(result, importance, fit->set.feature_count * sizeof *importance);
    return measured;
}

static gint compare_importance(gconstpointer a, gconstpointer b, gpointer importance)
{
    double first = ((const double *)importance)[*(const size_t *)a],
           second = ((const double *)importance)[*(const size_t *)b];
    return (first < second) - (first > second);
}

/* Of equals the earlier comes first, as the sort is stable. */
static GArray *most_important(const double *importance, size_t all, size_t count)
{
    GArray *order = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t f = 0; f < all; f++)
        g_array_append_val(order, f);
    g_array_sort_with_data(order, compare_importance, (gpointer)importance);
    return g_array_set_size(order, (guint)MIN(count, all));
}

TwTrained *tw_train_choosing(const TwFit *all, size_t count, GError **error)
{
    if (count >= all->set.feature_count)
        return tw_train_alone(all, TW_DESCRIBE_BARE, error);
    g_autoptr(GByteArray) importance = g_byte_array_new();
    if (!measure((void *)all, 0, importance, NULL, error))
        return NULL;
    g_autoptr(GArray) features =
        most_important((const double *)(void *)importance->data, all->set.feature_count, count);
    g_autoptr(TwFit) fit = tw_fit_new(all->config, all->samples, all->rows, features, error);
    if (fit)
        fit->settings.trees = all->settings.trees;
    return fit ? tw_train_alone(fit, TW_DESCRIBE_BARE, error) : NULL;
}

json_t *tw_score_choice(const TwFit *chosen, GError **error)
{
    const TwSampleTable *table = chosen->samples->table;
    g_autofree float *values = g_new(float, 2 * chosen->set.row_count);
    float *labels = values + chosen->set.row_count;
    size_t judged = 0;
    for (int fold = 0; fold < FOLDS && judged < ENOUGH_JUDGED; fold++) {
        g_autoptr(GArray) training = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_autoptr(GArray) testing = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        for (const uint32_t *row = chosen->set.rows; row < chosen->set.rows + chosen->set.row_count; row++) {
            bool inside =
                (int)(FOLDS * tw_random_at(0, TW_DRAW_SCORING, table->columns[*row], table->rows[*row])) == fold;
            g_array_append_vals(inside && training->len > 0 ? testing : training, row, 1);
        }
        g_autoptr(TwFit) all = tw_fit_new(chosen->config, chosen->samples, training, NULL, error);
        g_autoptr(TwTrained) trained = all ? tw_train_choosing(all, chosen->set.feature_count, error) : NULL;
        if (!trained)
            return NULL;
        g_auto(TwEstimates) estimates = tw_estimates_new(testing->len);
        tw_estimate_samples(trained, table, (const uint32_t *)(void *)testing->data, testing->len, &estimates);
        for (guint i = 0; i < testing->len; i++, judged++) {
            values[judged] = estimates.value[i];
            labels[judged] = table->labels[g_array_index(testing, uint32_t, i)];
        }
    }
    json_t *accuracy = tw_accuracy_json(values, labels, judged, chosen->samples->classes);
    json_object_set_new(accuracy, "method", json_string("cross-validation"));
    return accuracy;
}

/* Returns the fewest features that came within a standard error of the best, or 0 on failure. */
static size_t add_forward(const TwFit *all, const double *importance, json_t *steps, GError **error)
{
    size_t best = 1;
    double least = INFINITY, doubt = 0;
    for (size_t count = 1; count <= MIN(best + PATIENCE, all->set.feature_count); count++) {
        g_autoptr(GArray) features = most_important(importance, all->set.feature_count, count);
        g_autoptr(TwFit) fit = tw_fit_new(all->config, all->samples, all->rows, features, error);
        g_autoptr(TwModel) model = fit ? tw_fit_model(fit, error) : NULL;
        json_auto_t *description = model ? tw_describe_model(fit, model, TW_DESCRIBE_SCORED, error) : NULL;
        if (!description)
            return 0;
        double loss = tw_accuracy_loss(json_object_get(description, "inner_accuracy"));
        json_array_append_new(steps, json_pack("[io]", (int)count, tw_json_real(loss)));
        if (!(loss < least))
            continue;
        double judged = tw_json_number(description, "inner_accuracy.n", 0);
        doubt = all->set.class_count > 0 ? sqrt(loss * (1 - loss) / judged) + 1 / judged : loss / sqrt(2 * judged);
        best = count;
        least = loss;
    }
    TW_JSON_EACH (step, steps)
        if (json_number_value(json_array_get(step, 1)) <= least + doubt)
            return step_index + 1;
    return best;
}

typedef struct {
    const TwFit *fit;
    TwJournal *journal;
    const TwKey *keys;
    size_t repeats;
    const char *select;
} Choice;

/* The result is the ranking as text. */
static bool choose(void *data, size_t task, GByteArray *result, uint64_t *tallies, GError **error)
{
    (void)task, (void)tallies;
    const Choice *choice = data;
    size_t all = choice->fit->set.feature_count, count = choice->select ? strtoul(choice->select, NULL, 10) : all;
    g_autofree double *importance = g_new0(double, all);
    for (size_t repeat = 0; repeat < choice->repeats; repeat++) {
        g_autoptr(GBytes) own = tw_journal_read(choice->journal, choice->keys[repeat], error);
        if (!own)
            return false;
        for (size_t f = 0; f < all; f++)
            importance[f] += ((const double *)g_bytes_get_data(own, NULL))[f] / (double)choice->repeats;
    }
    json_auto_t *ranking = json_pack("{si s[]}", "repeats", (int)choice->repeats, "importance");
    for (size_t f = 0; f < all; f++)
        json_array_append_new(json_object_get(ranking, "importance"), tw_json_real(importance[f]));
    if (count == 0 && (json_object_set_new(ranking, "steps", json_array()) != 0 ||
                       !(count = add_forward(choice->fit, importance, json_object_get(ranking, "steps"), error))))
        return false;
    g_autoptr(GArray) chosen = most_important(importance, all, count);
    json_object_set_new(ranking, "chosen", choice->select ? json_array() : NULL);
    for (guint i = 0; i < chosen->len; i++)
        json_array_append_new(json_object_get(ranking, "chosen"),
                              json_integer((json_int_t)g_array_index(chosen, size_t, i)));
    g_autofree char *text = json_dumps(ranking, JSON_COMPACT);
    tw_put_text(result, text);
    return true;
}

json_t *tw_rank_features(TwJob *job, const TwInputs *inputs, const TwConfig *config, const TwSamples *samples,
                         bool for_report, GError **error)
{
    g_autoptr(TwFit) fit = tw_fit_chosen(config, samples, NULL, error);
    TwJournal *journal = fit ? tw_job_journal(job, TW_MODELS_JOURNAL, error) : NULL;
    if (!journal)
        return NULL;
    const char *select = tw_json_text(config->values, "model.select");
    select = select && !tw_match_choice(select, "all") ? select : NULL;
    bool has_trees = fit->kind->fields == tw_model_kind("random-forest")->fields,
         network = g_str_equal(fit->kind->name, "onnx");
    size_t repeats = (size_t)MAX(tw_json_integer(config->values, "model.repeats", !has_trees), select != NULL);
    if (repeats == 0 || network || (!select && !for_report))
        return json_object();

    /* Cases that differ only in how many features they keep share the importance. */
    json_auto_t *changes = json_pack("{sn sn}", "model.select", "model.repeats");
    g_autoptr(TwConfig) plain = tw_config_vary(config, changes, NULL);
    g_autofree TwKey *keys = g_new(TwKey, repeats + 1);
    for (size_t i = 0; i <= repeats; i++) {
        keys[i] = tw_model_key(job, inputs, i < repeats ? plain : config);
        tw_key_add_text(&keys[i], i < repeats ? "importance" : "ranking");
        TW_KEY_ADD(&keys[i], i);
    }
    Choice choice = {fit, journal, keys, repeats, select};
    if (!tw_journal_map(journal, &(TwTasks){"importance", repeats, .context = fit}, keys, measure, error) ||
        !tw_journal_map(journal, &(TwTasks){NULL, 1, .context = &choice}, keys + repeats, choose, error))
        return NULL;
    return tw_read_shared_json(journal, keys[repeats], error);
}

TwFit *tw_fit_chosen(const TwConfig *config, const TwSamples *samples, const json_t *ranking, GError **error)
{
    g_autoptr(GArray) features = g_array_new(FALSE, FALSE, sizeof(size_t));
    TW_JSON_EACH (place, json_object_get(ranking, "chosen"))
        g_array_append_val(features, (size_t){(size_t)json_integer_value(place)});
    return tw_fit_new(config, samples, samples->rows[TW_TRAINING], features->len ? features : NULL, error);
}
