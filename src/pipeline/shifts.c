/* A change of sensor must not pass for a change on the ground. The features of each epoch are compared with those of
 * the base epoch on a sample of pixels, and put on its scale. */
#include "base/bytes.h"
#include "base/message.h"
#include "base/random.h"
#include "base/text.h"
#include "catalog/families.h"
#include "cluster/cluster.h"
#include "pipeline/stages.h"
#include "stats/shift.h"

#include <gsl/gsl_sort.h>
#include <math.h>

enum { MOST_BLOCKS = 32, WANTED_PIXELS = 24000, FEWEST_PIXELS = 100 };

/* Water is darker than this in the near infrared. Its colour varies from year to year, and tells nothing of land. */
static const float DARKEST_LAND = 0.07F;

typedef struct {
    TwJob *job;
    TwInputs *inputs;
    size_t block_count, blocks[MOST_BLOCKS];
    TwKey keys[MOST_BLOCKS];
    bool *keep; /* [block][epoch] */
    double share;
} Context;

/* The record is [epoch][feature][pixel] as floats. */
static bool sample_block(void *data, size_t task, GByteArray *record, uint64_t *tallies, GError **error)
{
    const Context *context = data;
    TwWindow window = tw_region_block(context->job->region, context->blocks[task])->window;
    g_autofree uint32_t *pixels = g_new(uint32_t, tw_window_pixels(window));
    g_autofree uint8_t *inside = g_malloc(tw_window_pixels(window));
    size_t count = 0, epochs = context->inputs->selections->len;
    for (int32_t i = 0; i < window.width * window.height; i++)
        if (tw_random_at(0, TW_DRAW_THINNING, window.column + i % window.width, window.row + i / window.width) <
            context->share)
            pixels[count++] = (uint32_t)i;
    tallies[0] = count;
    g_autofree float *values = g_new(float, count + 1);
    g_autofree float *brightness = g_new(float, tw_window_pixels(window));
    for (size_t epoch = 0; epoch < epochs; epoch++) {
        const TwSelection *selection = tw_inputs_selection(context->inputs, epoch);
        TwColumn *columns = tw_block_features(context->job, selection, window, NULL,
                                              context->keep[task * epochs + epoch], inside, error);
        if (!columns)
            return false;
        if (selection->near_infrared >= 0)
            tw_column_to_float(columns[selection->near_infrared], tw_window_pixels(window), brightness);
        for (size_t f = 0; f < selection->feature_count; f++) {
            tw_column_gather(columns[f], columns[f], pixels, count);
            tw_column_to_float(columns[f], count, values);
            for (size_t i = 0; selection->near_infrared >= 0 && i < count; i++)
                values[i] = brightness[pixels[i]] < DARKEST_LAND ? NAN : values[i];
            tw_put(record, values, count * sizeof *values);
        }
        tw_columns_free(columns, selection->bands->len);
    }
    return true;
}

static void choose_blocks(Context *context)
{
    const TwRegion *region = context->job->region;
    size_t epochs = context->inputs->selections->len, pixels = 0;
    g_autofree double *chances = g_new(double, region->blocks->len);
    for (guint i = 0; i < region->blocks->len; i++)
        chances[i] = tw_random_at(0, TW_DRAW_SCORING, tw_region_block(region, i)->window.column,
                                  tw_region_block(region, i)->window.row);
    context->block_count = MIN(MOST_BLOCKS, region->blocks->len);
    gsl_sort_smallest_index(context->blocks, context->block_count, chances, 1, region->blocks->len);
    for (size_t i = 0; i < context->block_count; i++)
        pixels += tw_window_pixels(tw_region_block(region, context->blocks[i])->window);
    context->share = (double)WANTED_PIXELS / (double)pixels;
    for (size_t i = 0; i < context->block_count; i++) {
        TwWindow window = tw_region_block(region, context->blocks[i])->window;
        context->keys[i] = tw_key("shifts");
        TW_KEY_ADD(&context->keys[i], context->share);
        for (size_t epoch = 0; epoch < epochs; epoch++) {
            TwKey key = tw_selection_key(tw_inputs_selection(context->inputs, epoch), window, NULL);
            context->keep[i * epochs + epoch] =
                tw_cache_admits(context->job, tw_inputs_selection(context->inputs, epoch), window, key);
            TW_KEY_ADD(&context->keys[i], key);
        }
    }
}

/* Sets pair[k] to [feature][pixel] of epochs[k], for the pixels that have every feature at both. */
static bool read_pair(const Context *context, const size_t epochs[2], GArray *pair[2], size_t *count, GError **error)
{
    size_t features = tw_inputs_selection(context->inputs, 0)->feature_count, room = 0;
    TwJournal *journal = context->job->journals[TW_SAMPLES_JOURNAL];
    for (size_t i = 0; i < context->block_count; i++)
        room += tw_journal_find(journal, context->keys[i])->tallies[0];
    g_autofree float *all = g_new(float, 2 * features * room + 1);
    for (size_t i = 0, done = 0; i < context->block_count; i++) {
        size_t own = tw_journal_find(journal, context->keys[i])->tallies[0];
        g_autoptr(GBytes) record = tw_journal_read(journal, context->keys[i], error);
        if (!record)
            return false;
        for (size_t list = 0; list < 2 * features && own > 0; list++)
            memcpy(all + list * room + done,
                   (const float *)g_bytes_get_data(record, NULL) +
                       (epochs[list / features] * features + list % features) * own,
                   own * sizeof *all);
        done += own;
    }
    g_autofree uint8_t *valid = memset(g_malloc(room + 1), 1, room);
    for (size_t list = 0; list < 2 * features; list++)
        tw_column_mask((TwColumn){TW_FLOAT32, 1, 0, all + list * room}, room, valid);
    for (size_t list = 0; list < 2 * features; list++)
        for (size_t i = 0; i < room; i++)
            g_array_append_vals(pair[list / features], all + list * room + i, valid[i]);
    *count = pair[0]->len / features;
    return true;
}

static json_t *measure(const Context *context, size_t base, size_t epoch, GError **error)
{
    const TwSelection *selection = tw_inputs_selection(context->inputs, 0);
    g_autoptr(GArray) first = g_array_new(FALSE, FALSE, sizeof(float));
    g_autoptr(GArray) second = g_array_new(FALSE, FALSE, sizeof(float));
    g_autofree TwShift *shifts = g_new(TwShift, selection->feature_count);
    size_t count = 0;
    if (!read_pair(context, (size_t[]){base, epoch}, (GArray *[]){first, second}, &count, error))
        return NULL;
    if (count < FEWEST_PIXELS) {
        tw_warn("epochs %s and %s share too few pixels to measure a shift between them",
                tw_job_epoch(context->job, base), tw_job_epoch(context->job, epoch));
        return json_object();
    }
    size_t stable = tw_fit_shifts((const float *)(void *)first->data, (const float *)(void *)second->data,
                                  selection->feature_count, count, shifts);
    json_t *features = json_object();
    for (size_t f = 0; f < selection->feature_count; f++)
        json_object_set_new(
            features, tw_selection_bands(selection)[f].name,
            json_pack("{sf so}", "shift", shifts[f].mean, "correction", tw_curve_to_json(&shifts[f].correction)));
    return json_pack("{sI sI so}", "pixels", (json_int_t)count, "stable_pixels", (json_int_t)stable, "features",
                     features);
}

/* Whether all that differs between two epochs is a series, and it has the same products from the same sensors. */
static bool have_same_sensors(const TwJob *job, const TwInputs *inputs, size_t base, size_t epoch)
{
    json_auto_t *report = tw_graph_report(inputs->graph);
    const char *name = NULL, *kind = NULL;
    json_t *own = NULL, *count = NULL;
    bool same = true;
    json_object_foreach (report, name, own) {
        const char *at = strchr(name, '@');
        if (!at || !g_str_equal(at + 1, tw_job_epoch(job, epoch)))
            continue;
        g_autofree char *base_name = g_strdup_printf("%.*s@%s", (int)(at - name), name, tw_job_epoch(job, base));
        const json_t *other = json_object_get(report, base_name);
        same &= json_object_get(own, "sensors") &&
                !json_object_get(json_object_get(own, "families"), TW_LISTED_FAMILY) &&
                !tw_json_at(own, "sensors.GLAD");
        for (const char *const *key = (const char *const[]){"sensors", "families", NULL}; *key; key++)
            json_object_foreach (json_object_get(own, *key), kind, count)
                same &= fabs(json_number_value(count) / tw_json_number(own, "products", 0) -
                             json_number_value(json_object_get(json_object_get(other, *key), kind)) /
                                 tw_json_number(other, "products", 0)) < 0.1;
    }
    return same;
}

static void adopt_shifts(const TwJob *job, TwInputs *inputs)
{
    const TwSelection *selection = tw_inputs_selection(inputs, 0);
    size_t count = inputs->selections->len * selection->feature_count;
    TwCurve *next = inputs->shifts = g_new(TwCurve, count);
    for (size_t epoch = 0; epoch < inputs->selections->len; epoch++) {
        const json_t *own = json_object_get(json_object_get(inputs->shift_report, "epochs"), tw_job_epoch(job, epoch));
        const json_t *features = tw_json_flag(own, "removed") ? json_object_get(own, "features") : NULL;
        for (size_t f = 0; f < selection->feature_count; f++)
            *next++ = tw_curve_from_json(
                tw_json_at(json_object_get(features, tw_selection_bands(selection)[f].name), "correction"));
    }
    tw_key_add(&inputs->shifts_key, inputs->shifts, count * sizeof(TwCurve));
}

json_t *tw_epoch_of_scale(const TwJob *job)
{
    if (job->inputs->shift_report)
        return json_incref(json_object_get(job->inputs->shift_report, "base"));
    if (tw_job_epoch(job, 0))
        return json_string(tw_job_epoch(job, 0));
    json_auto_t *inputs = job->inputs->graph ? tw_graph_report(job->inputs->graph) : NULL;
    const char *name = NULL;
    json_t *input = NULL;
    json_object_foreach (inputs, name, input)
        if (tw_json_text(input, "first_date"))
            return json_sprintf("%ld", (strtol(tw_json_text(input, "first_date"), NULL, 10) +
                                        strtol(tw_json_text(input, "last_date"), NULL, 10)) /
                                           2);
    return NULL;
}

/* The epoch that a model was trained on, by its name or else by its file; or -1. */
static int epoch_of_model(const TwInputs *inputs, const json_t *description)
{
    int epoch = tw_find_epoch(inputs->config, tw_json_text(description, "epoch")), matches = 0, same_file = -1;
    const char *file = tw_json_text(json_array_get(json_object_get(description, "features"), 0), "file");
    for (guint i = 0; file && i < inputs->selections->len; i++) {
        json_auto_t *features = tw_selection_describe(tw_inputs_selection(inputs, i));
        TW_JSON_EACH (feature, features) {
            matches += tw_json_is(feature, "file", file) && same_file != (int)i;
            same_file = tw_json_is(feature, "file", file) ? (int)i : same_file;
        }
    }
    return epoch < 0 && matches == 1 ? same_file : epoch;
}

static bool choose_base(const TwInputs *inputs, const TwTrained *given, size_t *base, bool *removed, GError **error)
{
    const json_t *values = inputs->config->values;
    const char *text = tw_json_text(values, "harmonise"),
               *own = tw_json_text(json_array_get(json_object_get(values, "reference"), 0), "epoch");
    int named = tw_json_index(json_object_get(values, "epochs"), text),
        trained = given ? epoch_of_model(inputs, given->description) : tw_find_epoch(inputs->config, own);
    *removed = !tw_match_choice(text, "false|no|off");
    *base = (size_t)(named >= 0 ? named : MAX(trained, 0));
    if (named >= 0 || !*removed)
        return true;
    if (!tw_match_choice(text, "auto|true|yes|on"))
        return tw_config_fail(inputs->config, "harmonise", error, "'%s' is not auto, true, false or one of `epochs`",
                              text);
    return trained >= 0 || !given ||
           tw_config_fail(inputs->config, "harmonise", error,
                          "the model was trained on none of these epochs; name the one whose imagery is most like that "
                          "of its training, or set this to false");
}

bool tw_measure_shifts(TwJob *job, TwInputs *inputs, const TwTrained *given, GError **error)
{
    size_t epochs = inputs->selections->len, base = 0;
    bool removed = true;
    if (epochs < 2 || inputs->shift_report)
        return true;
    g_autofree bool *keep = g_new(bool, MOST_BLOCKS *epochs);
    Context context = {job, inputs, .keep = keep};
    if (!choose_base(inputs, given, &base, &removed, error) || !tw_job_journal(job, TW_FEATURES_JOURNAL, error) ||
        !tw_job_journal(job, TW_SAMPLES_JOURNAL, error))
        return false;
    choose_blocks(&context);
    bool sampled = tw_journal_map(job->journals[TW_SAMPLES_JOURNAL],
                                  &(TwTasks){"harmonise", context.block_count, .context = &context}, context.keys,
                                  sample_block, error);
    tw_graph_release(inputs->graph);
    if (!sampled || !tw_journal_share(job->journals[TW_FEATURES_JOURNAL], error))
        return false;
    json_auto_t *report = json_pack("{ss sb s{}}", "base", tw_job_epoch(job, base), "removed", false, "epochs");
    bool measured = true, automatic = tw_match_choice(tw_json_text(inputs->config->values, "harmonise"), "auto");
    for (size_t epoch = 0; tw_is_root() && measured && epoch < epochs; epoch++) {
        if (epoch == base)
            continue;
        json_t *own = measure(&context, base, epoch, error);
        bool removing = removed && !(automatic && have_same_sensors(job, inputs, base, epoch));
        json_object_set_new(own, "removed", json_boolean(removing));
        json_object_set_new(report, "removed", json_boolean(removing || tw_json_flag(report, "removed")));
        measured = json_object_set_new(json_object_get(report, "epochs"), tw_job_epoch(job, epoch), own) == 0;
    }
    if (!tw_agree(measured, error))
        return false;
    inputs->shift_report = tw_broadcast_json(tw_is_root() ? json_incref(report) : NULL);
    if (tw_json_flag(inputs->shift_report, "removed"))
        adopt_shifts(job, inputs);
    return true;
}
