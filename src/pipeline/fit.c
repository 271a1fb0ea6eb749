#include "pipeline/fit.h"

#include "base/random.h"
#include "base/stop.h"
#include "base/text.h"

#include <math.h>

enum { MOST_JUDGED_ROWS = 20000, SMALLEST_DEFAULT_BAG = 2000 };

/* What a key of `model` is when it is left out: for values, and if they differ for classes. docs/method.md has the same
 * table. */
static const struct {
    const char *kind;
    TwModelSettings values, classes;
    const char *features_per_split[2];
} DEFAULTS[] = {
    {"random-forest",
     {.trees = 100, .sample_fraction = 1, .max_rows = 20000, .replace = true, .min_leaf = 5, .min_split = 2},
     {.trees = 100, .sample_fraction = 1, .max_rows = 200000, .replace = true, .min_leaf = 1, .min_split = 2},
     {"third", "sqrt"}},
    {"bagged-trees",
     {.trees = 25, .min_gain = 0.001, .min_leaf = 5, .min_split = 10},
     {.trees = 25, .sample_fraction = 1, .max_rows = 200000, .replace = true, .min_leaf = 1, .min_split = 2},
     {"all", "all"}},
    {"regularised-forest",
     {.trees = 100,
      .sample_fraction = 1,
      .max_rows = 20000,
      .replace = true,
      .min_leaf = 5,
      .min_split = 2,
      .penalty = 0.8},
     {.trees = 100,
      .sample_fraction = 1,
      .max_rows = 20000,
      .replace = true,
      .min_leaf = 1,
      .min_split = 2,
      .penalty = 0.8},
     {"third", "sqrt"}},
    {"boosted-trees",
     {.trees = 200, .sample_fraction = 1, .max_rows = 500000, .min_leaf = 5, .max_depth = 6, .learning_rate = 0.05},
     {.trees = 100, .sample_fraction = 1, .max_rows = 500000, .min_leaf = 1, .max_depth = 6, .learning_rate = 0.1},
     {"all", "all"}},
    {"threshold", {.sample_fraction = 1, .max_rows = 200000}},
    {"svm", {.sample_fraction = 1, .max_rows = 10000, .cost = 10}},
    {"elm", {.sample_fraction = 1, .max_rows = 100000, .cost = 100, .units = 300, .activation = TW_TAN_SIGMOID}},
    {"bagged-mars", {.trees = 25, .sample_fraction = 1, .max_rows = 5000, .replace = true, .max_depth = 1}},
    {"onnx", {.sample_fraction = 1}},
};

/* 0 if the text makes no sense. */
static int features_per_split(const char *text, size_t feature_count)
{
    double count = (double)feature_count, number = 0;
    if (tw_match_choice(text, "all|none"))
        return (int)feature_count;
    if (tw_match_choice(text, "third"))
        return (int)CLAMP(floor(count / 3), MIN(count, 2), count);
    if (tw_parse_number(text, &number))
        return number >= 1 && number == floor(number) ? (int)MIN(number, count) : 0;
    g_auto(GStrv) parts =
        g_regex_split_simple("^(?:([0-9.]+)(?:/([0-9.]+))?[ *x]*)?(?:sqrt|square.root)(?:[ ]*/[ ]*([0-9.]+))?()$", text,
                             G_REGEX_CASELESS, 0);
    if (g_strv_length(parts) < 5)
        return 0;
    number = sqrt(count) * (*parts[1] ? g_ascii_strtod(parts[1], NULL) : 1);
    for (int i = 2; i <= 3; i++)
        number /= *parts[i] ? g_ascii_strtod(parts[i], NULL) : 1;
    return number > 0 ? (int)CLAMP(floor(number + 1e-9), 1, count) : 0;
}

bool tw_fit_check(const TwConfig *config, GError **error)
{
    const char *text = tw_json_text(config->values, "model.features_per_split");
    const TwModelKind *kind = tw_model_kind(tw_json_text(config->values, "model.kind"));
    const char *select = tw_json_text(config->values, "model.select");
    if (select && !tw_match_choice(select, "all|forward") &&
        !g_ascii_string_to_unsigned(select, 10, 1, TW_MOST_FEATURES, NULL, NULL))
        return tw_config_fail(config, "model.select", error, "'%s' is not a number of features, all or forward",
                              select);
    if (!kind->train && !tw_json_text(config->values, "model.path"))
        return tw_config_fail(
            config, "model.kind", error,
            "training %s needs %s, and this Tilewood was built without it; install it and build again", kind->name,
            kind->library);
    return !text || features_per_split(text, 1) > 0 ||
           tw_config_fail(config, "model.features_per_split", error,
                          "'%s' is not a whole number, all, third, sqrt, or a multiple such as 2 sqrt", text);
}

static void choose_settings(TwFit *fit)
{
    const json_t *model = json_object_get(fit->config->values, "model");
    size_t row = 0;
    while (!tw_json_is(model, "kind", DEFAULTS[row].kind))
        row++;
    bool classes = fit->set.class_count > 0;
    TwModelSettings own = classes && DEFAULTS[row].classes.trees > 0 ? DEFAULTS[row].classes : DEFAULTS[row].values;
    if (own.sample_fraction == 0) /* the published 8 %, unless that is too few rows to grow a tree on */
        own.sample_fraction = CLAMP(SMALLEST_DEFAULT_BAG / (double)fit->set.row_count, 0.08, 0.632);
    const char *per_split = tw_json_text(model, "features_per_split"), *activation = tw_json_text(model, "activation");
    per_split =
        per_split && DEFAULTS[row].features_per_split[0] ? per_split : DEFAULTS[row].features_per_split[classes];
    fit->kind = tw_model_kind(DEFAULTS[row].kind);
    fit->settings = (TwModelSettings){
        .seed = (uint64_t)tw_json_integer(fit->config->values, "seed", 1),
        .trees = (int)tw_json_integer(model, "trees", own.trees),
        .sample_fraction = tw_json_number(model, "sample_fraction", own.sample_fraction),
        .max_rows = (int)tw_json_integer(model, "max_rows", tw_json_at(model, "sample_fraction") ? 0 : own.max_rows),
        .replace = tw_json_at(model, "replace") ? tw_json_flag(model, "replace") : own.replace,
        .min_gain = tw_json_number(model, "min_gain", own.min_gain),
        .min_leaf = (int)tw_json_integer(model, "min_leaf", own.min_leaf),
        .min_split = (int)tw_json_integer(model, "min_split", own.min_split),
        .max_depth = (int)tw_json_integer(model, per_split ? "max_depth" : "degree", own.max_depth),
        .features_per_split = per_split ? features_per_split(per_split, fit->set.feature_count) : 0,
        .impurity = tw_json_is(model, "criterion", "entropy") ? TW_ENTROPY : TW_GINI,
        .learning_rate = tw_json_number(model, "learning_rate", own.learning_rate),
        .penalty = tw_json_number(model, "penalty", own.penalty),
        .threshold = tw_json_number(model, "threshold", NAN),
        .cost = tw_json_number(model, "cost", own.cost),
        .gamma = tw_json_number(model, "gamma", 0),
        .units = (int)tw_json_integer(model, "units", own.units),
        .activation = activation ? (TwActivation)tw_choice_index(activation, TW_ACTIVATION_NAMES) : own.activation,
    };
}

static bool weigh_classes(TwFit *fit, GError **error)
{
    json_t *typed = tw_json_at(fit->config->values, "model.class_weights"), *value = NULL;
    const TwTrainingSet *set = &fit->set;
    if (!typed)
        return true;
    bool balanced = json_is_string(typed) && tw_match_choice(json_string_value(typed), "balanced");
    if (set->class_count == 0 || (!balanced && !json_is_object(typed)))
        return tw_config_fail(fit->config, "model.class_weights", error,
                              "is for classes, and is `balanced` or a weight for each name");
    double *weights = fit->weights = g_new0(double, set->class_count);
    for (size_t i = 0; i < set->row_count; i++)
        weights[(int)set->labels[set->rows[i]]]++;
    for (int k = 0; k < set->class_count; k++)
        weights[k] = balanced ? (double)set->row_count / (set->class_count * MAX(weights[k], 1)) : 1;
    const char *name = NULL;
    json_object_foreach (typed, name, value) {
        int k = tw_find_class(fit->samples->classes, name);
        if (k < 0 || !json_is_string(value) || !tw_parse_number(json_string_value(value), &weights[k]) ||
            weights[k] < 1e-6 || weights[k] > 1e6)
            return tw_config_fail(fit->config, "model.class_weights", error,
                                  "'%s' is not a class, or its weight is not a number above 0", name);
    }
    fit->set.class_weights = weights;
    return true;
}

static bool check_network(const TwFit *fit, GError **error)
{
    const json_t *meaning = json_object_get(json_array_get(fit->samples->features, 0), "meaning"),
                 *own = json_object_get(meaning, "classes");
    if (!tw_json_is(fit->config->values, "model.kind", "onnx") || !fit->samples->features)
        return true;
    if (!json_object_get(meaning, "network"))
        return tw_config_fail(fit->config, "model.kind", error,
                              "give the network's file as model.path, or a `network` layer as the only feature");
    bool same = fit->set.feature_count == (size_t)MAX(fit->set.class_count, 1);
    TW_JSON_EACH (class, own)
        same &= tw_find_class(fit->samples->classes, tw_json_text(class, "name")) == (int)class_index;
    g_autofree char *known = own ? tw_class_names(own) : g_strdup_printf("%zu outputs", fit->set.feature_count);
    g_autofree char *wanted = fit->samples->classes ? tw_class_names(fit->samples->classes) : g_strdup("one value");
    return same || tw_config_fail(fit->config, "model", error,
                                  "the network has %s, and the reference has %s. reference.classes sets their order, "
                                  "as in {0: land, 1: lake}",
                                  known, wanted);
}

TwFit *tw_fit_new(const TwConfig *config, const TwSamples *samples, const GArray *rows, const GArray *features,
                  GError **error)
{
    g_autoptr(TwFit) fit = g_new(TwFit, 1);
    *fit = (TwFit){config, samples, .rows = g_array_ref((GArray *)rows),
                   .features = features ? g_array_copy((GArray *)features) : g_array_new(FALSE, FALSE, sizeof(size_t))};
    for (size_t f = 0; !features && f < samples->table->feature_count; f++)
        g_array_append_val(fit->features, f);
    size_t count = fit->features->len;
    fit->columns = g_new(TwColumn, 2 * count);
    for (size_t f = 0; f < count; f++) {
        size_t place = g_array_index(fit->features, size_t, f);
        fit->columns[f] = samples->table->features[place];
        fit->columns[count + f] = samples->by_row ? samples->by_row[place] : fit->columns[f];
    }
    fit->set = (TwTrainingSet){fit->columns,
                               fit->features->len,
                               samples->table->labels,
                               (const uint32_t *)(void *)rows->data,
                               rows->len,
                               (int)json_array_size(samples->classes),
                               NULL,
                               fit->columns + count,
                               samples->by_row ? samples->table->feature_count : 1};
    if (!tw_fit_check(config, error) || !weigh_classes(fit, error) || !check_network(fit, error))
        return NULL;
    choose_settings(fit);
    return g_steal_pointer(&fit);
}

void tw_fit_free(TwFit *fit)
{
    g_array_unref(fit->rows);
    g_array_unref(fit->features);
    g_free(fit->columns);
    g_free(fit->weights);
    g_free(fit);
}

size_t tw_fit_parts(const TwFit *fit)
{
    return tw_json_flag(fit->config->values, "model.per_epoch") ? MAX(json_array_size(tw_mapped_epochs(fit->config)), 1)
                                                                : 1;
}

TwFit *tw_fit_part(const TwFit *fit, size_t part, GError **error)
{
    g_autoptr(GArray) rows =
        tw_fit_parts(fit) > 1 ? g_array_new(FALSE, FALSE, sizeof(uint32_t)) : g_array_ref(fit->rows);
    for (size_t i = 0; rows != fit->rows && i < fit->set.row_count; i++)
        if (fit->samples->table->epochs[fit->set.rows[i]] == part)
            g_array_append_vals(rows, &fit->set.rows[i], 1);
    if (rows->len < 2 && rows != fit->rows) {
        tw_config_fail(fit->config, "model.per_epoch", error, "there is too little reference of %s to train on",
                       tw_json_text_at(tw_mapped_epochs(fit->config), part));
        return NULL;
    }
    TwFit *own = tw_fit_new(fit->config, fit->samples, rows, fit->features, error);
    if (own)
        own->settings.trees = fit->settings.trees;
    return own;
}

size_t tw_fit_bag_size(const TwFit *fit)
{
    return tw_bag_size(&fit->settings, fit->set.row_count);
}

bool tw_fit_has_out_of_bag(const TwFit *fit)
{
    double share = (double)tw_fit_bag_size(fit) / (double)fit->set.row_count,
           left_out = 1 - share * (fit->settings.replace ? 0.632 : 1);
    bool drawn_evenly = !fit->set.class_weights || tw_row_weights(&fit->settings, &fit->set);
    return fit->kind->bagged && drawn_evenly && fit->samples->chips.side == 0 &&
           left_out * fit->settings.trees >= MIN(5, 0.75 * fit->settings.trees);
}

TwModel *tw_fit_model(const TwFit *fit, GError **error)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (int member = 0; member < tw_member_count(fit->kind, &fit->settings); member++) {
        g_autoptr(GByteArray) records = g_byte_array_new();
        if (!tw_carry_on(error) || !fit->kind->train(&fit->settings, &fit->set, member, records, error))
            return NULL;
        g_ptr_array_add(members, g_byte_array_free_to_bytes(g_steal_pointer(&records)));
    }
    TwModel *model = tw_model_new(fit->kind, fit->set.feature_count, fit->set.class_count, members);
    return model ? model
                 : tw_fail_null(error, TW_ERROR_FAILED, "%s did not converge on these samples", fit->kind->name);
}

json_t *tw_fit_describe(const TwFit *fit)
{
    const TwModelSettings *own = &fit->settings;
    bool trees = own->features_per_split > 0;
    const struct {
        const char *name;
        double value;
        bool whole, applies;
    } NUMBERS[] = {
        {"trees", own->trees, true, own->trees > 0},
        {"sample_fraction", own->sample_fraction, false, true},
        {"max_rows", own->max_rows, true, true},
        {"min_gain", own->min_gain, false, trees},
        {"min_leaf", own->min_leaf, true, trees},
        {"min_split", own->min_split, true, own->min_split > 0},
        {trees ? "max_depth" : "degree", own->max_depth, true, trees || own->max_depth > 0},
        {"features_per_split", own->features_per_split, true, trees},
        {"learning_rate", own->learning_rate, false, own->learning_rate > 0},
        {"penalty", own->penalty, false, own->penalty > 0},
        {"cost", own->cost, false, own->cost > 0},
        {"units", own->units, true, own->units > 0},
    };
    json_t *settings =
        json_pack("{sb ss*}", "replace", own->replace, "activation",
                  own->units > 0 && own->cost > 0 ? tw_choice(TW_ACTIVATION_NAMES, (int)own->activation) : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(NUMBERS); i++)
        if (NUMBERS[i].applies)
            json_object_set_new(settings, NUMBERS[i].name,
                                NUMBERS[i].whole ? json_integer((json_int_t)NUMBERS[i].value)
                                                 : json_real(NUMBERS[i].value));
    json_object_update_missing(settings, json_object_get(fit->config->values, "model"));
    json_object_set_new(settings, "seed", json_integer((json_int_t)own->seed));
    return settings;
}

static bool judge_by_sibling(const TwFit *fit, const GArray *others, TwJudgement *judgement, GError **error)
{
    g_autoptr(TwFit) own = tw_fit_new(fit->config, fit->samples, others, fit->features, error);
    g_autoptr(TwModel) sibling = own ? tw_fit_model(own, error) : NULL;
    if (sibling)
        tw_model_predict(sibling, &(TwQuery){fit->columns, judgement->rows, judgement->count, NULL}, judgement->values,
                         judgement->spread);
    return sibling != NULL;
}

void tw_fit_set_aside(const TwFit *fit, bool all, GArray *places, GArray *others)
{
    const TwSampleTable *table = fit->samples->table;
    TwChipSplit chips = fit->samples->chips;
    double share = MIN(all || chips.side > 0 ? 1 : TW_SHARE_SET_ASIDE,
                       MOST_JUDGED_ROWS / (double)fit->set.row_count / (chips.side > 0 ? TW_SHARE_SET_ASIDE : 1));
    for (uint32_t i = 0; i < fit->set.row_count; i++) {
        uint32_t row = fit->set.rows[i];
        bool drawn = tw_random_at(0, TW_DRAW_SCORING, table->columns[row], table->rows[row]) < share;
        bool aside =
            chips.side > 0 ? tw_chip_side(chips, table->columns[row], table->rows[row]) == TW_CHIP_ASIDE : drawn;
        if (others && (!aside || others->len == 0))
            g_array_append_val(others, row);
        else if (aside && drawn)
            g_array_append_val(places, i);
    }
}

bool tw_fit_judge(const TwFit *fit, const TwModel *model, bool set_aside, TwJudgement *judgement, GError **error)
{
    const TwTrainingSet *set = &fit->set;
    bool out_of_bag = tw_fit_has_out_of_bag(fit);
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    tw_fit_set_aside(fit, out_of_bag && !set_aside, places, out_of_bag ? NULL : others);
    size_t count = places->len;
    *judgement = (TwJudgement){count, g_new(uint32_t, count + 1), g_new(float, count + 1), g_new(float, count + 1),
                               g_new(float, count + 1)};
    for (size_t i = 0; i < count; i++)
        judgement->rows[i] = set->rows[g_array_index(places, uint32_t, i)];
    if (!out_of_bag && !judge_by_sibling(fit, others, judgement, error))
        return false;
    g_autofree uint8_t *in_bag =
        out_of_bag ? tw_model_bags(model, &fit->settings, set, (const uint32_t *)(void *)places->data, count) : NULL;
    if (out_of_bag)
        tw_model_predict(model, &(TwQuery){fit->columns, judgement->rows, count, in_bag}, judgement->values,
                         judgement->spread);
    judgement->count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t kept = judgement->count;
        judgement->count += !isnan(judgement->values[i]);
        judgement->labels[kept] = set->labels[judgement->rows[i]];
        judgement->rows[kept] = judgement->rows[i];
        judgement->values[kept] = judgement->values[i];
        judgement->spread[kept] = judgement->spread[i];
    }
    return true;
}

void tw_judgement_clear(TwJudgement *judgement)
{
    g_free(judgement->rows);
    g_free(judgement->values);
    g_free(judgement->spread);
    g_free(judgement->labels);
}
