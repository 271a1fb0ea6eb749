/* The stage `change`: IR-MAD between two groups or epochs, and its layers. */
#include "pipeline/change.h"

#include "base/json.h"
#include "base/message.h"
#include "base/text.h"
#include "pipeline/stages.h"

#include <math.h>

enum { CHANGED = TW_SNOW + 1 };

static void clear_change(TwChange *change)
{
    g_clear_pointer(&change->bands, tw_selection_free);
    g_free(change->keys);
    g_free(change->mad);
    g_free(change->plain);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwChange, clear_change)

static bool check_settings(const TwChange *change, GError **error)
{
    const TwConfig *config = change->job->config;
    const char *threshold = tw_json_text(change->settings, "threshold");
    double k = 0;
    if (tw_parse_number(threshold, &k) ? k <= 0 || !tw_json_at(change->settings, "variate")
                                       : !tw_match_choice(threshold, "auto|automatic|best"))
        return tw_config_fail(
            config, "change.threshold", error,
            "is `auto`, `best`, or a number of standard deviations above 0 together with change.variate");
    return !tw_match_choice(threshold, "best") || tw_json_at(change->settings, "reference") ||
           tw_config_fail(config, "change.threshold", error, "`best` needs change.reference");
}

static bool open_bands(TwChange *change, int colours[2][3], GError **error)
{
    TwJob *job = change->job;
    json_auto_t *names = json_array();
    for (int after = 0; after < 2; after++) {
        const char *key = after ? "change.after" : "change.before";
        json_auto_t *own = tw_change_side(job->config, after);
        if (json_array_size(own) == 0)
            return tw_config_fail(job->config, key, error, "name a group of bands, or one of `epochs`");
        g_autoptr(TwSelection) date = tw_selection_plain(job->inputs->graph, own, NULL, key, error);
        if (!date)
            return false;
        if (date->feature_count > TW_MOST_MAD_BANDS)
            return tw_config_fail(job->config, key, error, "has %zu bands, and the limit is %d", date->feature_count,
                                  TW_MOST_MAD_BANDS);
        for (int colour = 0; colour < 3; colour++)
            colours[after][colour] = date->colours[colour] + (int)change->before;
        change->before = after ? change->before : date->feature_count;
        json_array_extend(names, own);
    }
    change->bands = tw_selection_plain(job->inputs->graph, names, NULL, "change", error);
    if (change->bands) {
        change->bands->costly = true; /* even plain files, since there are several passes */
        g_auto(TwBlockTasks) tasks = tw_block_tasks(job, change->bands);
        change->keys = g_steal_pointer(&tasks.keys);
    }
    return change->bands != NULL;
}

typedef struct {
    const TwChange *change;
    int colours[2][3];
} Context;

static bool map_block(void *data, size_t block, GByteArray *record, uint64_t *tallies, GError **error)
{
    const Context *context = data;
    const TwChange *change = context->change;
    TwWindow window = tw_region_block(change->job->region, block)->window;
    size_t pixels = tw_window_pixels(window), count = change->mad->count + 2;
    g_autofree uint8_t *inside = g_malloc(pixels);
    g_autofree float *values = tw_change_values(change, block, error);
    if (!values || !tw_region_inside(change->job->region, window, inside, error))
        return false;
    g_autofree float *layers = g_new(float, (count + 1) * pixels);
    float *codes = layers + count * pixels;
    TW_CALL(tw_mad_transform)(change->mad, values, pixels, layers);
    for (size_t i = 0; i < pixels; i++) {
        codes[i] = tw_change_code(&change->rule, layers[change->rule.layer * pixels + i]);
        tallies[TW_INSIDE] += inside[i];
        tallies[TW_VALID] += codes[i] >= 0;
        tallies[CHANGED] += codes[i] > 0;
    }
    tw_put_layer(record, TW_UINT8, codes, pixels);
    tw_put_layer(record, TW_FLOAT32, layers, count * pixels);
    for (int date = 0; date < 2; date++) {
        TwColumn colours[3];
        for (int colour = 0; colour < 3; colour++)
            colours[colour] = (TwColumn){TW_FLOAT32, 1, 0, values + (size_t)context->colours[date][colour] * pixels};
        tw_put_thumbnail(change->job, colours, window, record);
    }
    return true;
}

static const char *variate_name(size_t variate)
{
    g_autofree char *name = g_strdup_printf("mad_%zu", variate + 1);
    return g_intern_string(name);
}

static void add_layers(const TwChange *change, TwMap *map, const TwKey *keys)
{
    size_t count = change->mad->count;
    json_auto_t *classes =
        tw_numbered_classes(isnan(change->rule.k) ? (const char *[]){"unchanged", "changed", NULL}
                                                  : (const char *[]){"unchanged", "variate high", "variate low", NULL});
    tw_map_add_layer(map, "change", TW_UINT8, keys, tw_class_attributes("change by IR-MAD", classes));
    for (size_t variate = 0; variate < count; variate++)
        tw_map_add_layer(map, variate_name(variate), TW_FLOAT32, keys,
                         json_pack("{ss sf}", "long_name", "MAD variate, before minus after", "correlation",
                                   change->mad->correlations[variate]));
    tw_map_add_layer(map, "chi_square", TW_FLOAT32, keys,
                     json_pack("{ss}", "long_name", "sum of the squared standardised variates"));
    tw_map_add_layer(map, "no_change", TW_FLOAT32, keys, json_pack("{ss}", "long_name", "probability of no change"));
    TwPictured pictured[] = {
        {"before", .keys = keys, .pixel_bytes = tw_map_pixel_bytes(map, keys)},
        {"after", .keys = keys, .pixel_bytes = tw_map_pixel_bytes(map, keys), .thumbnails_before = 1},
        {"variates",
         {variate_name(count - 1), variate_name(count - MIN(count, 2)), variate_name(count - MIN(count, 3))}},
        {"change", {"change"}},
    };
    g_array_append_vals(map->pictured, pictured, G_N_ELEMENTS(pictured));
    if (map->target)
        return;
    map->target = "change";
    map->kind = TW_CLASS;
    map->classes = json_incref(classes);
    tw_summarise_pixels(change->job, tw_map_tally(change->job, keys, TW_INSIDE),
                        tw_map_tally(change->job, keys, TW_VALID));
}

bool tw_stage_change(TwJob *job, TwMap *map, GError **error)
{
    g_auto(TwChange) change = {job, json_object_get(job->config->values, "change")};
    Context context = {&change};
    if (!change.settings)
        return true;
    tw_job_clock(job, "change");
    json_object_set_new(job->summary, "change", change.report = json_object());
    if (!check_settings(&change, error) || !open_bands(&change, context.colours, error) ||
        !tw_change_fit(&change, error) || !tw_change_choose_rule(&change, error))
        return false;

    TwKey answer = tw_key("change " TW_VERSION);
    tw_key_add(&answer, change.mad, tw_mad_bytes(change.mad));
    TW_KEY_ADD(&answer, change.rule);
    TwKey *keys = tw_map_keys(job, map, answer, NULL);
    tw_add_selection_keys(job, change.bands, 0, keys);
    if (!tw_map_blocks(job, "change", keys, map_block, &context, error))
        return false;
    add_layers(&change, map, keys);
    job->drop_cache = !tw_inputs_selection(job->inputs, 0)->costly;
    double share = (double)tw_map_tally(job, keys, CHANGED) / (double)tw_map_tally(job, keys, TW_VALID);
    json_object_set_new(change.report, "changed_share", tw_json_real(share));
    tw_say("change: %.3g %% of the pixels, after %d passes", 100 * share,
           (int)tw_json_integer(change.report, "passes", 0));
    return true;
}
