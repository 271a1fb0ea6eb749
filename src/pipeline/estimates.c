/* Estimates from a probability sample. Each is the map's own total, corrected by the sample's estimate of the map's
 * error, so it is unbiased however poor the map is and the narrower the better it is. */
#include "base/message.h"
#include "base/text.h"
#include "graph/inputs.h"
#include "pipeline/totals.h"
#include "stats/estimation.h"

#include <math.h>

enum { FEWEST_POINTS = 30 }; /* in a zone: with fewer, an interval from the normal distribution would mislead */
static const double HECTARE = 10000, MOST_UNLABELLED = 0.2;

typedef struct {
    TwWindow pixel;
    double label, mapped; /* for classes, codes; `mapped` may be NaN */
} Point;

typedef struct {
    const TwTotals *totals;
    const json_t *settings;
    const char *path;
    size_t epoch;
    GArray *points, *strata, *weights;
    TwDesign design;
} Sample;

static Point point_at(const Sample *sample, size_t index)
{
    return g_array_index(sample->points, Point, index);
}

static bool parse_label(const Sample *sample, const char *text, double *label, GError **error)
{
    const json_t *classes = sample->totals->map->classes;
    *label = NAN;
    TW_JSON_EACH (class, classes)
        if (g_ascii_strcasecmp(tw_json_text(class, "name"), text) == 0)
            *label = tw_json_number(class, "code", NAN);
    if (tw_cell_is_blank(text) || !isnan(*label))
        return true;
    bool known = tw_parse_number(text, label) && !classes;
    TW_JSON_EACH (class, classes)
        known |= *label == tw_json_number(class, "code", NAN);
    if (known && (sample->totals->target != TW_COVER || (*label >= 0 && *label <= 100)))
        return true;
    return tw_fail(error, TW_ERROR_INPUT, "%s: the label '%.100s' is not %s", sample->path, text,
                   classes ? "a class of the map" : "a number that the map could have");
}

/* By a stratum's name: its number, the weight of all its points and of those with labels, and their count. */
static void note_stratum(json_t *strata, const char *name, double weight, bool labelled)
{
    if (!json_object_get(strata, name))
        json_object_set_new_nocheck(strata, name, json_pack("{sI}", "number", (json_int_t)json_object_size(strata)));
    json_t *own = json_object_get(strata, name);
    json_object_update_new(own, json_pack("{sf sf sI}", "all", tw_json_number(own, "all", 0) + weight, "labelled",
                                          tw_json_number(own, "labelled", 0) + (labelled ? weight : 0), "count",
                                          (json_int_t)tw_json_integer(own, "count", 0) + labelled));
}

/* The area of a stratum that the map defines, or NaN if its points carry their own weights. */
static double stratum_area(const Sample *sample, const char *name)
{
    const double *sums = tw_epoch_sums(sample->totals, tw_zone_count(sample->totals), sample->epoch);
    TW_JSON_EACH (class, tw_json_is(sample->settings, "design", "stratified") ? sample->totals->map->classes : NULL)
        if (tw_json_number(class, "code", NAN) == g_ascii_strtod(name, NULL))
            return sums[TW_ZONE_WEIGHTED + class_index];
    return tw_json_is(sample->settings, "design", "simple") ? sums[TW_ZONE_MAPPED] : NAN;
}

static bool add_point(Sample *sample, const TwShape *shape, json_t *strata, GError **error)
{
    const TwTotals *totals = sample->totals;
    bool drawn = tw_json_is(sample->settings, "design", "drawn");
    Point point = {shape->reach, NAN, NAN};
    double weight = 1;
    g_autofree float *mapped = NULL;
    if (shape->geometry || (drawn && (!tw_parse_number(shape->fields[2], &weight) || weight <= 0)))
        return tw_fail(error, TW_ERROR_INPUT, "%s: must hold points, each with a weight above 0", sample->path);
    if (!parse_label(sample, shape->fields[0], &point.label, error) ||
        (!tw_window_is_empty(point.pixel) &&
         !tw_map_values(totals->job, totals->map, tw_job_layer_name(totals->job, totals->map->target, sample->epoch),
                        point.pixel, &mapped, error)))
        return false;
    point.mapped = mapped ? *mapped : NAN;
    if (!drawn && isnan(point.mapped))
        return true;
    g_autofree char *stratum =
        drawn ? g_strdup(shape->fields[1])
              : g_strdup_printf("%g", tw_json_is(sample->settings, "design", "simple") ? 0 : point.mapped);
    note_stratum(strata, stratum, weight, !isnan(point.label));
    if (isnan(point.label))
        return true;
    g_array_append_val(sample->points, point);
    g_array_append_val(sample->weights, weight);
    g_array_append_val(sample->strata, (int){(int)tw_json_integer(json_object_get(strata, stratum), "number", 0)});
    return true;
}

/* Points without a label hand their weight to the others of their stratum. */
static bool finish_design(Sample *sample, json_t *strata, size_t all_points, GError **error)
{
    g_autofree double *factors = g_new(double, json_object_size(strata) + 1);
    double covered = 0, on_map = 0,
           mapped = tw_epoch_sums(sample->totals, tw_zone_count(sample->totals), sample->epoch)[TW_ZONE_MAPPED];
    const char *name = NULL;
    json_t *own = NULL;
    json_object_foreach (strata, name, own) {
        double area =
            isnan(stratum_area(sample, name)) ? tw_json_number(own, "all", 0) * HECTARE : stratum_area(sample, name);
        if (tw_json_integer(own, "count", 0) < 2 ||
            tw_json_number(own, "labelled", 0) < (1 - MOST_UNLABELLED) * tw_json_number(own, "all", 0))
            return tw_fail(
                error, TW_ERROR_INPUT,
                "%s: stratum %s has too few labels in its column '%s'. Each needs 2, and 80 %% of its points",
                sample->path, name, tw_json_text(sample->settings, "field"));
        factors[tw_json_integer(own, "number", 0)] = area / tw_json_number(own, "labelled", 0);
        covered += area;
    }
    if (covered < 0.95 * mapped)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: stands for %.0f ha, but the map has %.0f: points or strata are missing, or it was drawn "
                       "from another region",
                       sample->path, covered / HECTARE, mapped / HECTARE);
    if (sample->points->len < all_points)
        tw_warn("%s: %zu of its %zu points have no label, or no mapped value", sample->path,
                all_points - sample->points->len, all_points);
    for (guint i = 0; i < sample->points->len; i++) {
        g_array_index(sample->weights, double, i) *= factors[g_array_index(sample->strata, int, i)];
        on_map += isnan(point_at(sample, i).mapped) ? 0 : g_array_index(sample->weights, double, i);
    }
    if (on_map < mapped / 1.5 || on_map > mapped * 1.5)
        return tw_fail(error, TW_ERROR_INPUT, "%s: its points on the map stand for %.0f ha, but the map has %.0f: %s",
                       sample->path, on_map / HECTARE, mapped / HECTARE,
                       on_map < mapped ? "check their coordinates and CRS"
                                       : "two draws cannot be joined unless their weights are divided");
    sample->design = (TwDesign){sample->points->len, (const int *)(void *)sample->strata->data,
                                (const double *)(void *)sample->weights->data, (int)json_object_size(strata)};
    return true;
}

static bool read_sample(Sample *sample, GError **error)
{
    const TwJob *job = sample->totals->job;
    bool drawn = tw_json_is(sample->settings, "design", "drawn");
    TwShapeQuery query = {
        .fields = {tw_json_text(sample->settings, "field"), drawn ? "stratum" : NULL, drawn ? "weight" : NULL},
        .numeric = !sample->totals->map->classes};
    int epoch = tw_job_epoch(job, 0) ? tw_find_epoch(job->given, tw_json_text(sample->settings, "epoch")) : 0;
    if (epoch < 0 || (tw_json_is(sample->settings, "design", "stratified") && !sample->totals->map->classes))
        return tw_config_fail(job->given, "validation.sample", error,
                              epoch < 0 ? "say which of `epochs` its labels describe"
                                        : "the design `stratified` is for a map of classes");
    sample->epoch = (size_t)epoch;
    TW_JSON_EACH (source, json_object_get(job->config->values, "reference"))
        if (tw_json_index(json_object_get(source, "path"), sample->path) >= 0 && !tw_is_pretrained(job->config))
            return tw_config_fail(job->given, "validation.sample", error,
                                  "is also the reference, and points that trained the model cannot judge it");
    if (!tw_config_crs(job->given, "validation.sample.crs", tw_json_text(sample->settings, "crs"), &query.crs, error))
        return false;
    g_autoptr(TwShapes) shapes = tw_shapes_load(&job->region->grid, sample->path, &query, error);
    json_auto_t *strata = json_object();
    double greatest = 0;
    for (guint i = 0; shapes && i < shapes->items->len; i++)
        if (!add_point(sample, tw_shape(shapes, i), strata, error))
            return false;
    for (guint i = 0; i < sample->points->len; i++)
        greatest = MAX(greatest, point_at(sample, i).label);
    if (shapes && sample->totals->target == TW_COVER && greatest > 0 && greatest <= 1)
        return tw_fail(error, TW_ERROR_INPUT, "%s: all its labels lie from 0 to 1; give cover in percent",
                       sample->path);
    return shapes && finish_design(sample, strata, shapes->items->len, error);
}

/* A quantity is a value itself, whether it reaches a threshold, or whether it is a class. */
typedef struct {
    enum { VALUE, ABOVE, IS_CLASS } kind;
    double argument;
} Quantity;

static double measure(Quantity quantity, double value)
{
    return quantity.kind == VALUE   ? value
           : quantity.kind == ABOVE ? value >= quantity.argument
                                    : value == quantity.argument;
}

static void add_estimate(const Sample *sample, const uint8_t *in_zone, bool part, Quantity quantity, double map_total,
                         double unit, const char *name, json_t *row)
{
    g_autofree double *errors = g_new0(double, sample->points->len);
    for (guint i = 0; i < sample->points->len; i++)
        errors[i] = in_zone[i]
                        ? measure(quantity, point_at(sample, i).label) - measure(quantity, point_at(sample, i).mapped)
                        : 0;
    TwEstimate correction = tw_estimate_total(&sample->design, errors);
    if (part && quantity.kind != VALUE)
        correction.standard_error = tw_allow_for_rare_errors(&sample->design, in_zone, correction.standard_error);
    bool signed_value = quantity.kind == VALUE && sample->totals->target == TW_VALUE;
    for (int end = 0; end < 3; end++) {
        g_autofree char *column = g_strconcat(name, (const char *[]){"_estimate", "_low", "_high"}[end], NULL);
        double total =
            map_total + correction.value + (double[]){0, -1, 1}[end] * TW_INTERVAL_95 * correction.standard_error;
        json_object_set_new(row, column,
                            tw_json_integer(row, "sample_points", 0) < FEWEST_POINTS
                                ? json_null()
                                : tw_json_real((end == 1 && !signed_value ? fmax(total, 0) : total) / unit));
    }
}

static void estimate_zone(const Sample *sample, size_t zone, json_t *row)
{
    const TwTotals *totals = sample->totals;
    const double *sums = tw_epoch_sums(totals, zone, sample->epoch);
    const TwShape *shape = zone < tw_zone_count(totals) ? tw_shape(totals->shapes, zone) : NULL;
    g_autofree uint8_t *in_zone = g_malloc(sample->points->len);
    int count = 0;
    for (guint i = 0; i < sample->points->len; i++) {
        in_zone[i] =
            !isnan(point_at(sample, i).mapped) && (!shape || tw_window_meets(shape->reach, point_at(sample, i).pixel));
        if (in_zone[i] && shape)
            tw_shape_burn(totals->shapes, shape, point_at(sample, i).pixel, &in_zone[i]);
        count += in_zone[i];
    }
    json_object_set_new(row, "sample_points", json_integer(count));
    TW_JSON_EACH (class, totals->map->classes) {
        g_autofree char *name = g_strconcat("class_", tw_json_text(class, "name"), "_ha", NULL);
        add_estimate(sample, in_zone, shape != NULL, (Quantity){IS_CLASS, tw_json_number(class, "code", 0)},
                     sums[TW_ZONE_WEIGHTED + class_index], HECTARE, name, row);
    }
    if (totals->target != TW_CLASS)
        add_estimate(sample, in_zone, shape != NULL, (Quantity){VALUE, 0}, sums[TW_ZONE_WEIGHTED], sums[TW_ZONE_MAPPED],
                     totals->target == TW_COVER ? "mean_cover" : "mean_value", row);
    if (totals->target == TW_COVER)
        add_estimate(sample, in_zone, shape != NULL, (Quantity){VALUE, 0}, sums[TW_ZONE_WEIGHTED], 100 * HECTARE,
                     "tree_covered_ha", row);
    if (!isnan(totals->threshold))
        add_estimate(sample, in_zone, shape != NULL, (Quantity){ABOVE, totals->threshold}, sums[TW_ZONE_ABOVE], HECTARE,
                     "above_threshold_ha", row);
}

typedef enum { AGREES, ERROR, SQUARED_ERROR } Numerator;

/* A weighted mean over the mapped points, or over those that are mapped or labelled as one class. */
static TwEstimate mean_of(const Sample *sample, Numerator numerator, double mapped_as, double labelled_as)
{
    g_autofree double *above = g_new(double, sample->points->len);
    g_autofree double *below = g_new(double, sample->points->len);
    for (guint i = 0; i < sample->points->len; i++) {
        Point point = point_at(sample, i);
        double error = point.mapped - point.label;
        below[i] = !isnan(point.mapped) && (isnan(mapped_as) || point.mapped == mapped_as) &&
                   (isnan(labelled_as) || point.label == labelled_as);
        above[i] = below[i] == 0 ? 0 : numerator == AGREES ? error == 0 : numerator == ERROR ? error : error * error;
    }
    return tw_estimate_ratio(&sample->design, above, below);
}

static json_t *with_margin(const char *name, TwEstimate estimate)
{
    g_autofree char *margin = g_strconcat(name, "_margin", NULL);
    return json_pack("{so so}", name, tw_json_real(estimate.value), margin,
                     tw_json_real(TW_INTERVAL_95 * estimate.standard_error));
}

static json_t *sample_accuracy(const Sample *sample)
{
    const json_t *classes = sample->totals->map->classes;
    json_t *accuracy = json_pack("{si}", "n", (int)sample->points->len);
    json_object_update_new(
        accuracy, with_margin(classes ? "overall" : "bias", mean_of(sample, classes ? AGREES : ERROR, NAN, NAN)));
    json_object_set_new(accuracy, classes ? "classes" : "rmse",
                        classes ? json_array() : tw_json_real(sqrt(mean_of(sample, SQUARED_ERROR, NAN, NAN).value)));
    TW_JSON_EACH (class, classes) {
        json_t *own = json_copy(class);
        json_object_update_new(own,
                               with_margin("users", mean_of(sample, AGREES, tw_json_number(class, "code", 0), NAN)));
        json_object_update_new(
            own, with_margin("producers", mean_of(sample, AGREES, NAN, tw_json_number(class, "code", 0))));
        json_array_append_new(json_object_get(accuracy, "classes"), own);
    }
    return accuracy;
}

bool tw_add_estimates(const TwTotals *totals, json_t *rows, GError **error)
{
    const json_t *settings = tw_json_at(totals->job->given->values, "validation.sample");
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(Point));
    g_autoptr(GArray) strata = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GArray) weights = g_array_new(FALSE, FALSE, sizeof(double));
    Sample sample = {totals, settings, tw_json_text(settings, "path"), 0, points, strata, weights};
    if (!read_sample(&sample, error))
        return false;
    TW_JSON_EACH (row, rows)
        estimate_zone(&sample, row_index, row);
    tw_json_put(totals->job->summary, "accuracy.sample", sample_accuracy(&sample));
    return true;
}
