/* Where change is told from none, and how well that agrees with any reference. */
#include "base/bytes.h"
#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "pipeline/accuracy.h"
#include "pipeline/change.h"
#include "pipeline/sample.h"

#include <math.h>

#define UNCHANGED_NAMES "0|unchanged|no-change|nochange|none|stable|no|false"

/* k runs from 0.1 to 2.0. */
enum { STEPS = 20 };

/* [held out][mapped as changed][changed in the reference] */
typedef struct {
    uint64_t counts[2][2][2];
} Score;

typedef struct {
    const TwChange *change;
    const TwReference *reference;
    GArray *rules, *blocks;
    uint8_t *changed; /* by code */
} Trial;

/* The mean and standard deviation are those of all pixels. */
static TwChangeRule rule_of_variate(const TwChange *change, size_t variate, double k)
{
    size_t size = change->mad->size;
    const double *weights = change->mad->weights + variate * size;
    double mean = 0, variance = 0;
    for (size_t i = 0; i < size; i++) {
        mean += weights[i] * (change->plain->values[i] - change->mad->means[i]);
        for (size_t other = 0; other < size; other++)
            variance +=
                weights[i] * weights[other] * tw_scatter(change->plain)[i * size + other] / change->plain->weight;
    }
    double reach = k * sqrt(MAX(variance, 1e-8)); /* identical images have none */
    return (TwChangeRule){variate, mean - reach, mean + reach, k};
}

static bool score_block(void *data, size_t task, GByteArray *result, GError **error)
{
    const Trial *trial = data;
    const TwJob *job = trial->change->job;
    size_t block = g_array_index(trial->blocks, size_t, task);
    TwWindow window = tw_region_block(job->region, block)->window;
    size_t pixels = tw_window_pixels(window);
    g_autofree float *labels = tw_labels_of_window(trial->reference, 0, window, error);
    g_autofree float *values = labels ? tw_change_values(trial->change, block, error) : NULL;
    if (!values)
        return false;
    g_autofree float *layers = g_new(float, (trial->change->mad->count + 2) * pixels);
    g_autofree Score *scores = g_new0(Score, trial->rules->len);
    TW_CALL(tw_mad_transform)(trial->change->mad, values, pixels, layers);
    TwChipSplit split = tw_chip_split(job);
    for (size_t i = 0; i < pixels; i++) {
        if (isnan(labels[i]) || isnan(layers[i]))
            continue;
        bool held = tw_random_at(split.seed, TW_DRAW_HOLDOUT, window.column + (int32_t)i % window.width,
                                 window.row + (int32_t)i / window.width) < split.holdout;
        for (guint r = 0; r < trial->rules->len; r++) {
            const TwChangeRule *rule = &g_array_index(trial->rules, TwChangeRule, r);
            scores[r].counts[held][tw_change_code(rule, layers[rule->layer * pixels + i]) > 0]
                            [trial->changed[(uint16_t)labels[i]]]++;
        }
    }
    tw_put(result, scores, trial->rules->len * sizeof *scores);
    return true;
}

static Score *score_rules(const TwChange *change, GArray *rules, GError **error)
{
    TwJob *job = change->job;
    g_autoptr(TwReference) reference = tw_reference_open(job->config, json_object_get(change->settings, "reference"),
                                                         "change.reference", job->region, error);
    if (!reference)
        return NULL;
    const TwReferenceSource *first = tw_reference_source(reference, 0);
    if (reference->target != TW_CLASS || first->table) {
        tw_config_fail(job->config, "change.reference", error, "must be of the type `class`, and lie on the ground");
        return NULL;
    }
    g_autofree uint8_t *changed = memset(g_malloc(UINT16_MAX + 1), 1, UINT16_MAX + 1);
    const char *code = NULL;
    json_t *name = NULL;
    changed[0] = 0;
    json_object_foreach (reference->class_names, code, name)
        changed[strtoul(code, NULL, 10)] = !tw_match_choice(json_string_value(name), UNCHANGED_NAMES);
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t block = 0; block < job->region->blocks->len; block++)
        if (tw_reference_key(reference, tw_region_block(job->region, block)->window, &job->result_key))
            g_array_append_val(blocks, block);

    g_autoptr(GPtrArray) results =
        tw_tasks_run(&(TwTasks){"threshold", blocks->len, .run = score_block,
                                .context = &(Trial){change, reference, rules, blocks, changed}},
                     error);
    g_autofree Score *scores = g_new0(Score, rules->len);
    uint64_t of_class[2] = {0, 0};
    for (guint task = 0; results && task < results->len; task++) {
        const Score *own = g_bytes_get_data(results->pdata[task], NULL);
        for (size_t i = 0; i < 8 * (size_t)rules->len; i++) {
            scores[i / 8].counts[i / 4 % 2][i / 2 % 2][i % 2] += own[i / 8].counts[i / 4 % 2][i / 2 % 2][i % 2];
            of_class[i % 2] += own[i / 8].counts[i / 4 % 2][i / 2 % 2][i % 2];
        }
    }
    if (results && (of_class[0] == 0 || of_class[1] == 0))
        return tw_fail_null(error, TW_ERROR_INPUT,
                            "%s: labels no mapped pixel as %s. The class 0, or one named `unchanged`, is no change, "
                            "and any other is change",
                            first->first_path, of_class[0] ? "changed" : "unchanged");
    return results ? g_steal_pointer(&scores) : NULL;
}

/* Of the pixels that are held out, of the others, or of both. */
static json_t *describe_score(const Score *score, bool others, bool held)
{
    uint64_t counts[4];
    for (int i = 0; i < 4; i++)
        counts[i] = others * score->counts[0][i / 2][i % 2] + held * score->counts[1][i / 2][i % 2];
    json_auto_t *classes = tw_numbered_classes((const char *[]){"unchanged", "changed", NULL});
    json_t *accuracy = tw_confusion_json((TwConfusion){2, counts}, classes);
    json_object_update_new(accuracy, json_pack("{so so}", "false_detections",
                                               tw_json_real((double)counts[2] / (double)(counts[0] + counts[2])),
                                               "missed_detections",
                                               tw_json_real((double)counts[1] / (double)(counts[1] + counts[3]))));
    return accuracy;
}

static uint64_t right_in_training(const Score *score)
{
    return score->counts[0][0][0] + score->counts[0][1][1];
}

/* The first rule is the config's own. The steps of k follow for each variate that may be chosen. */
static bool judge_rules(TwChange *change, size_t first_variate, size_t end_variate, bool choose, GError **error)
{
    g_autoptr(GArray) rules = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(TwChangeRule)), &change->rule, 1);
    for (size_t variate = first_variate; variate < end_variate; variate++)
        for (int step = 1; step <= STEPS; step++)
            g_array_append_val(rules, (TwChangeRule[]){rule_of_variate(change, variate, step / 10.0)}[0]);
    g_autofree Score *scores = score_rules(change, rules, error);
    if (!scores)
        return false;
    size_t best = 1;
    for (size_t r = 1; r < rules->len; r++)
        best = right_in_training(&scores[r]) > right_in_training(&scores[best]) ? r : best;
    change->rule = g_array_index(rules, TwChangeRule, choose ? best : 0);
    json_t *curve = json_array();
    for (size_t r = best - (best - 1) % STEPS, end = r + STEPS; r < end; r++) {
        json_auto_t *own = describe_score(&scores[r], true, false);
        json_array_append_new(curve, json_pack("{sf sO sO sO}", "k", g_array_index(rules, TwChangeRule, r).k, "overall",
                                               json_object_get(own, "overall"), "false_detections",
                                               json_object_get(own, "false_detections"), "missed_detections",
                                               json_object_get(own, "missed_detections")));
    }
    json_object_update_new(change->report,
                           json_pack("{so s{si so}}", "accuracy",
                                     describe_score(&scores[choose ? best : 0], !choose, true), "curve", "variate",
                                     (int)g_array_index(rules, TwChangeRule, best).layer + 1, "points", curve));
    return true;
}

bool tw_change_choose_rule(TwChange *change, GError **error)
{
    const TwConfig *config = change->job->config;
    const char *threshold = tw_json_text(change->settings, "threshold");
    size_t count = change->mad->count, variate = (size_t)tw_json_integer(change->settings, "variate", 0);
    bool best = tw_match_choice(threshold, "best"), has_reference = json_object_get(change->settings, "reference");
    double k = 0;
    if (variate > count)
        return tw_config_fail(config, "change.variate", error, "there are only %zu", count);
    change->rule = tw_parse_number(threshold, &k) ? rule_of_variate(change, variate - 1, k)
                                                  : (TwChangeRule){count, -INFINITY, change->automatic, NAN};
    if (has_reference && !judge_rules(change, variate ? variate - 1 : 0, variate ? variate : count, best, error))
        return false;
    const TwChangeRule *rule = &change->rule;
    json_object_set_new(change->report, "threshold",
                        isnan(rule->k) ? json_pack("{sf}", "chi_square", rule->high)
                                       : json_pack("{si sf sf sf}", "variate", (int)rule->layer + 1, "k", rule->k,
                                                   "low", rule->low, "high", rule->high));
    return true;
}
