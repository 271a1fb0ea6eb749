/* The stage `assess`: how the map agrees with reference that the model never saw. */
#include "base/bytes.h"
#include "cluster/cluster.h"
#include "pipeline/stages.h"

#include <math.h>

enum { ROWS_PER_TASK = 16384, DENSITY_BINS = 50, ERROR_BINS = 10 };

typedef struct {
    const TwTrained *trained;
    const TwSamples *samples;
    const GArray *rows;
} Context;

static size_t rows_in_task(const GArray *rows, size_t task)
{
    return MIN(ROWS_PER_TASK, rows->len - task * ROWS_PER_TASK);
}

static bool estimate_run(void *data, size_t task, GByteArray *result, GError **error)
{
    (void)error;
    const Context *context = data;
    size_t count = rows_in_task(context->rows, task);
    g_auto(TwEstimates) estimates = tw_estimates_new(count);
    tw_estimate_samples(context->trained, context->samples->table,
                        &g_array_index(context->rows, uint32_t, task * ROWS_PER_TASK), count, &estimates);
    tw_put(result, estimates.value, 5 * count * sizeof(float));
    return true;
}

bool tw_estimate_rows(const TwTrained *trained, const TwSamples *samples, const GArray *rows, TwEstimates *estimates,
                      GError **error)
{
    TwTasks tasks = {"assess", (rows->len + ROWS_PER_TASK - 1) / ROWS_PER_TASK, .run = estimate_run,
                     .context = &(Context){trained, samples, rows}, .root_only = true};
    g_autoptr(GPtrArray) results = tw_tasks_run(&tasks, error);
    *estimates = tw_estimates_new(tw_is_root() ? rows->len : 0);
    for (size_t task = 0; results && task < results->len; task++) {
        TwCursor cursor = tw_cursor(results->pdata[task]);
        for (size_t part = 0; part < 5; part++)
            tw_take(&cursor, estimates->value + part * rows->len + task * ROWS_PER_TASK,
                    rows_in_task(rows, task) * sizeof(float));
    }
    return results != NULL;
}

/* A model from elsewhere may know other classes than the reference. Returns the model's and then any others, and sets
 * each label to its place among them. */
static json_t *align_classes(const TwTrained *trained, const TwSamples *samples, float *labels, size_t count)
{
    json_t *classes = json_copy(json_object_get(trained->description, "classes"));
    float places[TW_MOST_CLASSES] = {0};
    TW_JSON_EACH (class, samples->classes) {
        int place = tw_find_class(classes, tw_json_text(class, "name"));
        if (place < 0) {
            place = (int)json_array_size(classes);
            json_array_append(classes, class);
        }
        places[class_index] = (float)place;
    }
    for (size_t i = 0; classes && i < count; i++)
        labels[i] = places[(int)labels[i]];
    return classes;
}

static json_t *interval_coverage(const TwEstimates *estimates, const float *labels, size_t count)
{
    double inside = 0, width = 0;
    for (size_t i = 0; i < count; i++) {
        inside += labels[i] >= estimates->low[i] && labels[i] <= estimates->high[i];
        width += estimates->high[i] - estimates->low[i];
    }
    return json_pack("{sf so so}", "nominal", 0.9, "coverage", tw_json_real(inside / (double)count), "mean_width",
                     tw_json_real(width / (double)count));
}

static int bin_of(float value, const float range[2], int bins)
{
    return (int)CLAMP((value - range[0]) / (range[1] - range[0]) * (float)bins, 0, (float)bins - 1);
}

static json_t *plot_density(const float *mapped, const float *labels, size_t count, const float range[2])
{
    int counts[DENSITY_BINS * DENSITY_BINS] = {0};
    json_t *cells = json_array();
    for (size_t i = 0; i < count; i++)
        counts[bin_of(mapped[i], range, DENSITY_BINS) * DENSITY_BINS + bin_of(labels[i], range, DENSITY_BINS)]++;
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        json_array_append_new(cells, json_integer(counts[i]));
    return json_pack("{s[ff] si so}", "range", range[0], range[1], "bins", DENSITY_BINS, "counts", cells);
}

/* [mean reference, mean error] for each bin of the reference. */
static json_t *plot_errors(const float *mapped, const float *labels, size_t count, const float range[2])
{
    double sums[ERROR_BINS][3] = {{0}};
    json_t *points = json_array();
    for (size_t i = 0; i < count; i++) {
        double *sum = sums[bin_of(labels[i], range, ERROR_BINS)];
        sum[0]++;
        sum[1] += labels[i];
        sum[2] += mapped[i] - labels[i];
    }
    for (int bin = 0; bin < ERROR_BINS; bin++)
        if (sums[bin][0] > 0)
            json_array_append_new(points, json_pack("[ff]", sums[bin][1] / sums[bin][0], sums[bin][2] / sums[bin][0]));
    return points;
}

static void describe_values(TwJob *job, const TwTrained *trained, const TwEstimates *estimates, const float *labels,
                            size_t count)
{
    float range[2] = {0, 100};
    for (size_t i = 0; trained->target == TW_VALUE && i < count; i++) {
        range[0] = i == 0 ? labels[i] : MIN(range[0], labels[i]);
        range[1] = i == 0 ? labels[i] : MAX(range[1], labels[i]);
    }
    range[1] = range[1] > range[0] ? range[1] : range[0] + 1 + fabsf(range[0]);
    json_object_set_new(job->plots, "density", plot_density(estimates->value, labels, count, range));
    tw_json_put(job->plots, "errors.uncorrected", plot_errors(estimates->uncorrected, labels, count, range));
    if (trained->intervals.below.count > 0)
        tw_json_put(job->summary, "accuracy.interval", interval_coverage(estimates, labels, count));
    if (trained->correction.count == 0)
        return;
    float *corrected = estimates->spread;
    tw_curve_apply(&trained->correction, estimates->uncorrected, count, corrected);
    tw_round_as_mapped(trained->rounding, corrected, count);
    tw_round_as_mapped(trained->rounding, estimates->uncorrected, count);
    tw_json_put(job->plots, "errors.corrected", plot_errors(corrected, labels, count, range));
    tw_json_put(job->summary, "accuracy.correction",
                json_pack("{sb so so}", "applied", trained->corrected, "without",
                          tw_accuracy_json(estimates->uncorrected, labels, count, NULL), "with",
                          tw_accuracy_json(corrected, labels, count, NULL)));
}

static bool assess_side(TwJob *job, const TwTrained *trained, const TwSamples *samples, TwSide side, GError **error)
{
    const GArray *rows = samples->rows[side];
    g_auto(TwEstimates) estimates = {0};
    if (!tw_estimate_rows(trained, samples, rows, &estimates, error))
        return false;
    if (!tw_is_root())
        return true;
    g_autofree float *labels = g_new(float, rows->len + 1);
    tw_column_gather((TwColumn){TW_FLOAT32, 1, 0, labels}, (TwColumn){TW_FLOAT32, 1, 0, samples->table->labels},
                     (const uint32_t *)(void *)rows->data, rows->len);
    json_auto_t *classes = align_classes(trained, samples, labels, rows->len);
    json_t *accuracy = tw_accuracy_json(estimates.value, labels, rows->len, classes);
    tw_json_put(job->summary, side == TW_HOLDOUT ? "accuracy.holdout" : "accuracy.spatial", accuracy);
    if (side == TW_HELD_OUT_AREA)
        json_object_set_new(accuracy, "method", json_string("held-out area"));
    else if (!classes && rows->len > 0)
        describe_values(job, trained, &estimates, labels, rows->len);
    return true;
}

static bool check_split(const TwJob *job, const TwTrained *trained, const TwSamples *samples, GError **error)
{
    json_auto_t *now = tw_describe_split(samples->table);
    const json_t *then = json_object_get(trained->description, "split");
    return samples->rows[TW_TRAINING]->len == samples->table->count ||
           !tw_json_is(then, "pixels", tw_json_text(now, "pixels")) || json_equal(then, now) ||
           tw_config_fail(
               job->config, "model.path", error,
               "the model was trained on this reference with another split, so it has seen much of this hold-out; "
               "use its `validation` and its seed, which is %" G_GINT64_FORMAT,
               tw_json_integer(trained->description, "settings.seed", 1));
}

bool tw_stage_assess(TwJob *job, TwTrained *trained, const TwSamples *samples, GError **error)
{
    tw_job_clock(job, "assess");
    const char *given = tw_json_text(job->config->values, "model.path"),
               *area = tw_json_text(job->given->values, "validation.region");
    if (trained->target != samples->target)
        return tw_config_fail(job->config, "reference.type", error, "the model %s maps another kind of thing", given);
    if (area && samples->rows[TW_HELD_OUT_AREA]->len == 0)
        return tw_fail(error, TW_ERROR_INPUT, "%s: holds no reference pixel, so there is nothing to hold out", area);
    if ((given && !check_split(job, trained, samples, error)) ||
        !tw_trained_bind(trained, samples->features, given ? given : "model.h5", error) ||
        !assess_side(job, trained, samples, TW_HOLDOUT, error))
        return false;
    if (tw_is_root() && samples->placed)
        tw_picture_reference(job, samples);
    if (tw_is_root() && samples->classes && !g_str_equal(trained->model->kind->name, "onnx"))
        tw_profile_features(job, samples);
    return area ? assess_side(job, trained, samples, TW_HELD_OUT_AREA, error)
                : given || tw_cross_validate(job, trained, samples, error);
}
