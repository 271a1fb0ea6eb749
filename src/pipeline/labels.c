/* The labels that one source of reference gives to the pixels of a block. */
#include "base/bytes.h"
#include "base/message.h"
#include "cluster/records.h"
#include "cluster/tasks.h"
#include "pipeline/reference.h"
#include "raster/crs.h"

#include <math.h>

bool tw_labels_key(const TwReference *reference, const TwReferenceSource *source, TwWindow window, TwKey *key)
{
    g_autoptr(GByteArray) inputs = g_byte_array_new();
    for (guint i = 0; source->views && i < source->views->len; i++) {
        if (!tw_window_meets(source->rasters[i].reach, window))
            continue;
        TW_PUT(inputs, source->rasters[i].header.stamp);
        tw_put_text(inputs, source->rasters[i].header.grid.crs);
    }
    g_autoptr(GArray) shapes = source->shapes ? tw_shapes_in(source->shapes, window) : NULL;
    for (guint i = 0; shapes && i < shapes->len; i++) {
        uint32_t shape = g_array_index(shapes, uint32_t, i);
        TW_PUT(inputs, source->values[shape]);
        TW_PUT(inputs, source->groups[shape]);
        TW_PUT(inputs, tw_shape(source->shapes, shape)->reach);
    }
    g_autoptr(GArray) surveyed = source->surveyed ? tw_shapes_in(source->surveyed, window) : NULL;
    if (inputs->len == 0 && (isnan(source->background) || (surveyed && surveyed->len == 0)))
        return false;
    if (source->shapes)
        TW_PUT(inputs, source->shapes->stamp);
    if (source->surveyed)
        TW_PUT(inputs, source->surveyed->stamp);
    TW_PUT(inputs, source->background);
    TW_PUT(inputs, source->rule);
    TW_PUT(inputs, window);
    TW_PUT(inputs, reference->region->key);
    *key = tw_key("labels " TW_VERSION);
    tw_key_add(key, inputs->data, inputs->len);
    return true;
}

/* Shapes that share a pixel give it their mean. If they are classes and differ, the pixel teaches nothing. */
static void burn_shapes(const TwReference *reference, const TwReferenceSource *source, TwWindow window, float *values,
                        int32_t *groups, uint64_t *tallies)
{
    size_t count = tw_window_pixels(window);
    g_autoptr(GArray) numbers = tw_shapes_in(source->shapes, window);
    g_autofree uint8_t *covered = g_malloc(count);
    g_autofree uint8_t *touched = g_malloc0(count);
    g_autofree float *shares = g_new0(float, count);
    for (guint k = 0; k < numbers->len; k++) {
        uint32_t number = g_array_index(numbers, uint32_t, k);
        TwWindow part = tw_window_intersection(tw_shape(source->shapes, number)->reach, window);
        float value = source->values[number];
        tw_shape_burn(source->shapes, tw_shape(source->shapes, number), part, covered);
        for (size_t i = 0; i < tw_window_pixels(part); i++) {
            size_t pixel =
                tw_window_index(window, part.column + (int32_t)i % part.width, part.row + (int32_t)i / part.width);
            touched[pixel] |= covered[i];
            if (!covered[i] || isnan(value))
                continue;
            bool mixed = reference->target == TW_CLASS && shares[pixel] > 0 && values[pixel] != value;
            tallies[TW_MIXED] += mixed && !isnan(values[pixel]);
            groups[pixel] = shares[pixel] > 0 ? groups[pixel] : source->groups[number];
            values[pixel] = mixed               ? NAN
                            : shares[pixel] > 0 ? values[pixel] + (value - values[pixel]) / (shares[pixel] + 1)
                                                : value;
            shares[pixel]++;
        }
    }
    g_autofree int32_t *survey = source->surveyed ? g_new(int32_t, count) : NULL;
    if (survey)
        tw_shapes_burn(source->surveyed, window, survey);
    for (size_t i = 0; i < count; i++)
        values[i] = touched[i] || (survey && survey[i] < 0) ? values[i] : source->background;
}

bool tw_labels_make(const TwReference *reference, const TwReferenceSource *source, TwWindow window, GByteArray *labels,
                    uint64_t *tallies, GError **error)
{
    size_t count = tw_window_pixels(window);
    g_autofree float *values = g_new(float, count);
    g_autofree int32_t *groups = g_new(int32_t, count);
    g_autofree uint8_t *inside = g_malloc(count);
    TwSurveyTally survey = {0};
    tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, values}, count);
    memset(groups, -1, count * sizeof *groups);
    if (source->shapes)
        burn_shapes(reference, source, window, values, groups, tallies);
    else if (!tw_survey(source->rasters, source->views->len, &source->rule, &reference->region->grid, window, values,
                        &survey, error))
        return false;
    if (!tw_region_inside(reference->region, window, inside, error))
        return false;
    g_byte_array_set_size(labels, (guint)(count * sizeof(TwLabel)));
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i]))
            continue;
        if (reference->target == TW_CLASS && values[i] != floorf(values[i]))
            return tw_fail(error, TW_ERROR_INPUT,
                           "%s: holds %g, which is not the number of a class; should %s.type be `value`?",
                           source->first_path, values[i], source->key);
        tallies[TW_ABOVE_ONE] += values[i] > TW_GREATEST_FRACTION;
        tallies[TW_ABOVE_ZERO] += values[i] > 0;
        tallies[TW_LEFT_OUT] += !inside[i];
        if (inside[i])
            ((TwLabel *)(void *)labels->data)[tallies[TW_LABELLED]++] =
                (TwLabel){(uint32_t)i, reference->target == TW_COVER ? MIN(values[i], 100) : values[i], groups[i]};
    }
    g_byte_array_set_size(labels, (guint)(tallies[TW_LABELLED] * sizeof(TwLabel)));
    tallies[TW_UNSURVEYED] = survey.mostly_unsurveyed;
    tallies[TW_FLAGGED] = survey.flagged;
    tallies[TW_ABOVE_RANGE] = survey.above_range;
    return true;
}

float *tw_labels_of_window(const TwReference *reference, int epoch, TwWindow window, GError **error)
{
    g_autofree float *values = g_new(float, tw_window_pixels(window));
    tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, values}, tw_window_pixels(window));
    for (guint index = reference->sources->len; index-- > 0;) {
        const TwReferenceSource *source = tw_reference_source(reference, index);
        g_autoptr(GByteArray) labels = g_byte_array_new();
        uint64_t tallies[TW_TALLIES] = {0};
        TwKey key;
        if (source->epoch == epoch && tw_labels_key(reference, source, window, &key) &&
            !tw_labels_make(reference, source, window, labels, tallies, error))
            return NULL;
        for (size_t i = 0; i < labels->len / sizeof(TwLabel); i++)
            values[((const TwLabel *)(void *)labels->data)[i].pixel] = ((const TwLabel *)(void *)labels->data)[i].value;
    }
    return g_steal_pointer(&values);
}

bool tw_reference_key(const TwReference *reference, TwWindow window, TwKey *key)
{
    bool any = false;
    for (guint index = 0; index < reference->sources->len; index++) {
        TwKey own = {{0, 0}};
        any |= tw_labels_key(reference, tw_reference_source(reference, index), window, &own);
        TW_KEY_ADD(key, own);
    }
    tw_key_add_json(key, reference->class_names);
    return any;
}

static bool fail_no_labels(const TwReference *reference, const TwReferenceSource *source, const uint64_t *tallies,
                           GError **error)
{
    const char *path = source->first_path;
    if (source->shapes && source->shapes->swapped > 0)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: its coordinates are swapped: it misses the region, but would not with x and y (longitude "
                       "and latitude) exchanged",
                       path);
    if (tallies[TW_FLAGGED] > 0)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: all its values in the region are outside %g to %g; check %s.type and %s.scale", path,
                       source->rule.least, floorf(source->rule.greatest), source->key, source->key);
    if (tallies[TW_UNSURVEYED] + tallies[TW_LEFT_OUT] + tallies[TW_MIXED] > 0)
        return tw_fail(
            error, TW_ERROR_INPUT,
            "%s: labels no pixel of the region: each is masked, mixed, or less than %g %% surveyed (%s.min_surveyed)",
            path, 100 * source->rule.min_share, source->key);
    TwBox box = tw_grid_box(&reference->region->grid, reference->region->grid.extent);
    return tw_fail(error, TW_ERROR_INPUT,
                   "%s: the reference does not overlap the region, or has no value there. The region is [%.10g, %.10g, "
                   "%.10g, %.10g] in %s; check the file's CRS",
                   path, box.left, box.bottom, box.right, box.top, tw_crs_name(reference->region->grid.crs));
}

static bool is_percent(const TwReferenceSource *source)
{
    return tw_json_is(source->settings, "type", "cover") && !tw_json_at(source->settings, "scale");
}

static bool fail_fraction(const TwReferenceSource *source, const char *path, GError **error)
{
    return tw_fail(error, TW_ERROR_INPUT,
                   "%s: all its cover lies from 0 to 1, so it looks like a fraction, not percent. Set %s.scale: "
                   "100, or 1 if it really is percent; files that differ in this need a reference each",
                   path, source->key);
}

typedef struct {
    const TwReferenceSource *source;
    const TwGrid *grid;
} PercentCheck;

/* Nearly every raster of percent shows it in the first window that has values. One with few trees passes too. */
static bool check_raster(void *data, size_t index, GByteArray *result, GError **error)
{
    enum { SIDE = 64, FEWEST_FRACTIONS = 500 };
    (void)result;
    const PercentCheck *check = data;
    const TwSurveyRaster *raster = &check->source->rasters[index];
    TwWindow reach = tw_window_intersection(raster->reach, check->grid->extent);
    bool whole = raster->header.samples < TW_SAMPLES_OTHER && raster->header.scale == 1;
    size_t fractions = 0;
    for (int32_t row = reach.row, rows = 1; !whole && row < reach.row + reach.height;
         row += rows, rows = MIN(4 * rows, SIDE)) {
        TwWindow window = tw_window_intersection((TwWindow){reach.column, row, reach.width, rows}, reach);
        g_autofree float *values = g_new(float, tw_window_pixels(window));
        if (!tw_survey(raster, 1, &check->source->rule, check->grid, window, values, &(TwSurveyTally){0}, error))
            return false;
        for (size_t i = 0; i < tw_window_pixels(window); i++) {
            if (values[i] > TW_GREATEST_FRACTION)
                return true;
            fractions += values[i] > 0.1F;
        }
    }
    return fractions < FEWEST_FRACTIONS || fail_fraction(check->source, raster->path, error);
}

bool tw_check_percent(const TwReference *reference, const TwReferenceSource *source, GError **error)
{
    TwTasks tasks = {.count = is_percent(source) ? source->views->len : 0,
                     .run = check_raster,
                     .context = &(PercentCheck){source, &reference->region->grid}};
    g_autoptr(GPtrArray) results = tw_tasks_run(&tasks, error);
    return results != NULL;
}

bool tw_labels_check(TwReference *reference, const TwReferenceSource *source, const uint64_t *tallies, GError **error)
{
    const char *path = source->first_path;
    bool heights = source->rule.method == TW_SURVEY_PERCENT_ABOVE;
    if (heights && 20 * tallies[TW_ABOVE_RANGE] > tallies[TW_LABELLED])
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: many cells are higher than any tree. Give %s.tree_height in the unit of the rasters, such "
                       "as 500 cm, or set %s.nodata if they are a code",
                       path, source->key, source->key);
    if (tallies[TW_LABELLED] == 0 && !source->table &&
        (reference->sources->len == 1 || (source->shapes && source->shapes->swapped > 0)))
        return fail_no_labels(reference, source, tallies, error);
    if (tallies[TW_LABELLED] == 0)
        tw_warn("%s labels no pixel of the region", path);
    if (heights && tallies[TW_ABOVE_ZERO] == 0 && reference->sources->len == 1)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: no cell reaches the tree height of %g; is %s.tree_height in the unit of the rasters?", path,
                       source->rule.threshold, source->key);
    bool percent = is_percent(source);
    if (percent && tallies[TW_ABOVE_ONE] == 0 && tallies[TW_ABOVE_ZERO] > 0)
        return fail_fraction(source, path, error);
    if (percent && tallies[TW_ABOVE_RANGE] > 2 * tallies[TW_ABOVE_ZERO] &&
        tallies[TW_ABOVE_ONE] < tallies[TW_LABELLED] / 10)
        tw_warn("%s: most of its values are above 100 and are left out as flags; if it is not in percent, set %s.scale",
                path, source->key);
    if (source->shapes && source->shapes->swapped > 0)
        tw_warn("%s: %zu shapes are left out whose x and y seem to be swapped", path, source->shapes->swapped);
    tw_count_dropped(reference->dropped, "mostly_unsurveyed", tallies[TW_UNSURVEYED]);
    tw_count_dropped(reference->dropped, "flagged", tallies[TW_FLAGGED]);
    tw_count_dropped(reference->dropped, "masked", tallies[TW_LEFT_OUT]);
    tw_count_dropped(reference->dropped, "mixed_classes", tallies[TW_MIXED]);
    return true;
}
