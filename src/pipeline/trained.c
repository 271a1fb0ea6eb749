#include "pipeline/trained.h"

#include "base/text.h"

#include <math.h>

static const double INTERVAL_COVERAGE = 0.9;
enum { FEWEST_TO_CALIBRATE = 20 };

static TwRounding rounding_of(TwTarget target)
{
    return target == TW_COVER ? (TwRounding){0, 100, true} : (TwRounding){-FLT_MAX, FLT_MAX, false};
}

json_t *tw_curve_to_json(const TwCurve *curve)
{
    json_t *knots = json_array();
    for (int i = 0; i < curve->count; i++)
        json_array_append_new(knots, json_pack("[ff]", curve->x[i], curve->y[i]));
    return knots;
}

TwCurve tw_curve_from_json(const json_t *knots)
{
    TwCurve curve = {.count = (int)MIN(json_array_size(knots), TW_MOST_KNOTS)};
    for (int i = 0; i < curve.count; i++) {
        curve.x[i] = (float)json_number_value(json_array_get(json_array_get(knots, (size_t)i), 0));
        curve.y[i] = (float)json_number_value(json_array_get(json_array_get(knots, (size_t)i), 1));
    }
    return curve;
}

static void calibrate(json_t *description, const TwFit *fit, TwJudgement *judged, TwDetail detail)
{
    TwRounding rounding = rounding_of(fit->samples->target);
    bool corrected = tw_json_flag(fit->config->values, "model.correction");
    if (fit->set.class_count > 0 || judged->count < FEWEST_TO_CALIBRATE || (!corrected && detail != TW_DESCRIBE_FULLY))
        return;
    TwCurve correction = tw_match_quantiles(judged->values, judged->labels, judged->count, TW_MOST_KNOTS, 0);
    json_object_set_new(description, "correction",
                        json_pack("{sb so}", "applied", corrected, "curve", tw_curve_to_json(&correction)));
    if (corrected)
        tw_curve_apply(&correction, judged->values, judged->count, judged->values);
    if (detail != TW_DESCRIBE_FULLY)
        return;
    TwIntervals intervals =
        tw_fit_intervals(judged->values, judged->spread, judged->labels, judged->count, INTERVAL_COVERAGE, rounding);
    json_object_set_new(description, "intervals",
                        json_pack("{sf so so sf}", "coverage", INTERVAL_COVERAGE, "below",
                                  tw_curve_to_json(&intervals.below), "above", tw_curve_to_json(&intervals.above),
                                  "floor", intervals.floor));
}

static json_t *feature_range(TwColumn column, const uint8_t *sides, size_t count)
{
    float range[2];
    tw_column_range(column, count, sides, range); /* TW_TRAINING is 0 */
    return json_pack("[ff]", range[0], range[1]);
}

json_t *tw_describe_split(const TwSampleTable *table)
{
    TwKey pixels = tw_key("pixels"), sides = tw_key("sides");
    tw_key_add(&pixels, table->columns, table->count * sizeof *table->columns);
    tw_key_add(&pixels, table->rows, table->count * sizeof *table->rows);
    tw_key_add(&pixels, table->labels, table->count * sizeof *table->labels);
    tw_key_add(&sides, table->sides, table->count * sizeof *table->sides);
    g_autofree char *first = tw_key_to_text(pixels);
    g_autofree char *second = tw_key_to_text(sides);
    return json_pack("{ss ss}", "pixels", first, "sides", second);
}

json_t *tw_describe_model(const TwFit *fit, const TwModel *model, TwDetail detail, GError **error)
{
    const TwSamples *samples = fit->samples;
    json_t *features = json_array();
    for (guint f = 0; f < fit->features->len; f++) {
        json_t *feature = json_copy(json_array_get(samples->features, g_array_index(fit->features, size_t, f)));
        json_object_set_new(feature, "importance", json_real(model->importance[f]));
        if (detail == TW_DESCRIBE_FULLY)
            json_object_set_new(feature, "range",
                                feature_range(fit->columns[f], samples->table->sides, samples->table->count));
        json_array_append_new(features, feature);
    }
    json_auto_t *description =
        json_pack("{ss ss so sO* so sI}", "kind", fit->kind->name, "target",
                  tw_choice(TW_TARGET_NAMES, (int)samples->target), "features", features, "classes", samples->classes,
                  "settings", tw_fit_describe(fit), "training_pixels", (json_int_t)fit->set.row_count);
    /* Classes have nothing to calibrate, so a sibling would double the training for one figure. */
    bool needless = detail == TW_DESCRIBE_FULLY && fit->set.class_count > 0 && !tw_fit_has_out_of_bag(fit);
    if (needless || (detail == TW_DESCRIBE_BARE && !tw_json_flag(fit->config->values, "model.correction")))
        return json_incref(description);
    g_auto(TwJudgement) judged = {0};
    if (!tw_fit_judge(fit, model, detail == TW_DESCRIBE_SCORED_ASIDE, &judged, error))
        return NULL;
    calibrate(description, fit, &judged, detail);
    json_t *accuracy = tw_accuracy_json(judged.values, judged.labels, judged.count, samples->classes);
    json_object_set_new(accuracy, "method", json_string(tw_fit_has_out_of_bag(fit) ? "out of bag" : "rows set aside"));
    json_object_set_new(description, "inner_accuracy", accuracy);
    return json_incref(description);
}

static bool has_names(const json_t *list)
{
    bool named = true;
    TW_JSON_EACH (item, list)
        named &= tw_json_text(item, "name") && tw_json_integer(item, "code", 0) >= 0 &&
                 tw_json_integer(item, "code", 0) < UINT16_MAX;
    return named;
}

TwTrained *tw_trained_new(GPtrArray *members, json_t *description)
{
    const char *kind = tw_json_text(description, "kind"), *target_name = tw_json_text(description, "target");
    const json_t *features = json_object_get(description, "features"),
                 *classes = json_object_get(description, "classes");
    int target = target_name ? tw_choice_index(target_name, TW_TARGET_NAMES) : -1;
    if (!kind || !tw_model_kind(kind) || target < 0 || (target == TW_CLASS) != (json_array_size(classes) > 0) ||
        !has_names(features) || !has_names(classes))
        return NULL;
    TwModel *model =
        tw_model_new(tw_model_kind(kind), json_array_size(features), (int)json_array_size(classes), members);
    if (!model)
        return NULL;
    TwTrained *trained = g_new(TwTrained, 1);
    *trained = (TwTrained){model,
                           json_incref(description),
                           (TwTarget)target,
                           rounding_of((TwTarget)target),
                           tw_curve_from_json(tw_json_at(description, "correction.curve")),
                           tw_json_flag(description, "correction.applied"),
                           {tw_curve_from_json(tw_json_at(description, "intervals.below")),
                            tw_curve_from_json(tw_json_at(description, "intervals.above")),
                            (float)tw_json_number(description, "intervals.floor", 0)},
                           g_new(size_t, model->feature_count)};
    for (size_t f = 0; f < model->feature_count; f++)
        trained->places[f] = f;
    return trained;
}

void tw_trained_free(TwTrained *trained)
{
    g_clear_pointer(&trained->next, tw_trained_free);
    tw_model_free(trained->model);
    json_decref(trained->description);
    g_free(trained->places);
    g_free(trained);
}

static TwTrained *train_part(const TwFit *fit, TwDetail detail, GError **error)
{
    g_autoptr(TwModel) model = tw_fit_model(fit, error);
    json_auto_t *description = model ? tw_describe_model(fit, model, detail, error) : NULL;
    TwTrained *trained = description ? tw_trained_new(model->members, description) : NULL;
    if (trained)
        memcpy(trained->places, fit->features->data, fit->features->len * sizeof(size_t));
    return trained;
}

TwTrained *tw_train_alone(const TwFit *fit, TwDetail detail, GError **error)
{
    g_autoptr(TwTrained) first = NULL;
    TwTrained **next = &first;
    for (size_t part = 0; part < tw_fit_parts(fit); part++, next = &(*next)->next) {
        g_autoptr(TwFit) own = tw_fit_part(fit, part, error);
        if (!own || !(*next = train_part(own, detail, error)))
            return NULL;
    }
    return g_steal_pointer(&first);
}

/* Bands that are only numbered look alike, but files that have changed places with each other give them away. */
static bool check_files(const TwTrained *trained, const json_t *features, const char *name, GError **error)
{
    json_auto_t *then = json_object();
    json_auto_t *now = json_object();
    const json_t *moved = NULL;
    TW_JSON_EACH (own, json_object_get(trained->description, "features")) {
        const char *before = tw_json_text(own, "file"),
                   *after = tw_json_text(json_array_get(features, trained->places[own_index]), "file");
        json_object_set(then, before, json_true());
        json_object_set(now, after, json_true());
        moved = g_strcmp0(before, after) != 0 ? own : moved;
    }
    return !moved || !json_equal(then, now) ||
           tw_fail(error, TW_ERROR_USAGE, "%s: was trained on these files in another order: its %s came from %s", name,
                   tw_json_text(moved, "name"), tw_json_text(moved, "file"));
}

bool tw_trained_bind(TwTrained *trained, const json_t *features, const char *name, GError **error)
{
    json_auto_t *places = json_object();
    TW_JSON_EACH (feature, features)
        json_object_set_new(places, tw_json_text(feature, "name"), json_integer((json_int_t)feature_index));
    TW_JSON_EACH (own, json_object_get(trained->description, "features")) {
        const char *feature = tw_json_text(own, "name");
        if (!json_object_get(places, feature))
            return tw_fail(error, TW_ERROR_USAGE,
                           "%s: was trained on the feature %s, which this config does not give; use the bands, "
                           "percentiles and layers that it was trained with",
                           name, feature);
        trained->places[own_index] = (size_t)json_integer_value(json_object_get(places, feature));
        const json_t *then = json_object_get(own, "meaning"),
                     *now = json_object_get(json_array_get(features, trained->places[own_index]), "meaning");
        if (then && now && !json_equal(then, now)) {
            g_autofree char *then_text = tw_json_display(then);
            g_autofree char *now_text = tw_json_display(now);
            return tw_fail(
                error, TW_ERROR_USAGE,
                "%s: was trained on other features than these: its %s came from %s, and here it comes from %s", name,
                feature, then_text, now_text);
        }
    }
    return check_files(trained, features, name, error) &&
           (!trained->next || tw_trained_bind(trained->next, features, name, error));
}

TwKey tw_trained_key(const TwTrained *trained)
{
    TwKey key = trained->next ? tw_trained_key(trained->next) : tw_key("model " TW_VERSION);
    tw_key_add_json(&key, trained->description);
    for (guint i = 0; i < trained->model->members->len; i++)
        tw_key_add(&key, g_bytes_get_data(trained->model->members->pdata[i], NULL),
                   g_bytes_get_size(trained->model->members->pdata[i]));
    return key;
}

TwEstimates tw_estimates_new(size_t count)
{
    float *all = g_new(float, 5 * count + 1);
    return (TwEstimates){all, all + count, all + 2 * count, all + 3 * count, all + 4 * count};
}

void tw_estimates_clear(TwEstimates *estimates)
{
    g_free(estimates->value);
}

void tw_trained_estimate(const TwTrained *trained, const TwColumn *features, const uint32_t *rows, size_t count,
                         const TwEstimates *estimates)
{
    g_autofree TwColumn *own = g_new(TwColumn, trained->model->feature_count);
    for (size_t f = 0; f < trained->model->feature_count; f++)
        own[f] = features[trained->places[f]];
    tw_model_predict(trained->model, &(TwQuery){own, rows, count, NULL}, estimates->uncorrected, estimates->spread);
    tw_curve_apply(trained->corrected ? &trained->correction : &(TwCurve){0}, estimates->uncorrected, count,
                   estimates->value);
    tw_intervals_apply(&trained->intervals, trained->rounding, estimates->value, estimates->spread, count,
                       estimates->low, estimates->high);
    tw_round_as_mapped(trained->rounding, estimates->value, count);
}

void tw_estimate_samples(const TwTrained *trained, const TwSampleTable *table, const uint32_t *rows, size_t count,
                         const TwEstimates *estimates)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && table->epochs[rows[end]] == table->epochs[rows[first]])
            end++;
        TwEstimates part = {estimates->value + first, estimates->uncorrected + first, estimates->spread + first,
                            estimates->low + first, estimates->high + first};
        tw_trained_estimate(tw_trained_of_epoch(trained, table->epochs[rows[first]]), table->features, rows + first,
                            end - first, &part);
    }
}

void tw_trained_name_classes(const TwTrained *trained, float *values, size_t count)
{
    float codes[TW_MOST_CLASSES] = {0};
    TW_JSON_EACH (class, json_object_get(trained->description, "classes"))
        codes[class_index] = (float)tw_json_integer(class, "code", 0);
    for (size_t i = 0; trained->target == TW_CLASS && i < count; i++)
        values[i] = values[i] >= 0 && values[i] < TW_MOST_CLASSES ? codes[(int)values[i]] : NAN;
}

void tw_trained_novelty(const TwTrained *trained, const TwColumn *features, size_t count, uint8_t *novelty)
{
    g_autofree uint16_t *outside = g_new0(uint16_t, count);
    size_t used = 0;
    TW_JSON_EACH (feature, json_object_get(trained->description, "features")) {
        const json_t *range = json_object_get(feature, "range");
        if (!trained->model->used[feature_index])
            continue;
        tw_column_count_outside(features[trained->places[feature_index]], count,
                                (float)json_number_value(json_array_get(range, 0)),
                                (float)json_number_value(json_array_get(range, 1)), outside);
        used++;
    }
    for (size_t i = 0; i < count; i++)
        novelty[i] = outside[i] ? (uint8_t)((100 * (size_t)outside[i] + used - 1) / used) : 0;
}
