/* The passes of IR-MAD. A pass over the mosaic is a task for each block, whose moments are merged in order.
 *
 * It takes some 50 passes to converge. Most are therefore made on a sample in memory, whose moments are corrected by
 * how they differed from the mosaic's in the last whole pass. That ends at the same answer after a few whole passes. */
#include "base/bytes.h"
#include "base/json.h"
#include "base/message.h"
#include "base/random.h"
#include "cluster/cluster.h"
#include "pipeline/change.h"

#include <math.h>

enum { SAMPLE_VALUES = 1 << 22, MOST_SAMPLE_PASSES = 300, MOST_WHOLE_PASSES = 12 };

typedef struct {
    TwChange *change;
    double share, tolerance;
    int passes, whole_passes;
    bool converged;
    /* On the root: */
    float *sample; /* [band][pixel] */
    size_t sample_size;
    double distance; /* that the last whole pass moved the correlations */
} Fit;

float *tw_change_values(const TwChange *change, size_t block, GError **error)
{
    TwWindow window = tw_region_block(change->job->region, block)->window;
    size_t pixels = tw_window_pixels(window), size = change->bands->feature_count;
    g_autofree uint8_t *inside = g_malloc(pixels);
    TwColumn *columns =
        tw_block_features(change->job, change->bands, window, NULL, change->keep && change->keep[block], inside, error);
    if (!columns)
        return NULL;
    float *values = g_new(float, size *pixels);
    for (size_t band = 0; band < size; band++)
        tw_column_to_float(columns[band], pixels, values + band * pixels);
    tw_columns_free(columns, size);
    return values;
}

/* The record is the moments. In the first pass the sample follows, pixel by pixel. */
static bool weigh_block(void *data, size_t block, GByteArray *record, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const Fit *fit = data;
    const TwChange *change = fit->change;
    TwWindow window = tw_region_block(change->job->region, block)->window;
    size_t pixels = tw_window_pixels(window), size = change->bands->feature_count;
    g_autofree float *values = tw_change_values(change, block, error);
    g_autofree TwMoments *moments = tw_moments_new(size);
    if (!values)
        return false;
    TW_CALL(tw_mad_accumulate)(change->mad, values, pixels, moments);
    tw_put(record, moments, tw_moments_bytes(size));
    for (int32_t row = window.row; !change->mad && row < window.row + window.height; row++) {
        for (int32_t column = window.column; column < window.column + window.width; column++) {
            if (tw_random_at(0, TW_DRAW_THINNING, column, row) >= fit->share)
                continue;
            float pixel[2 * TW_MOST_MAD_BANDS], gap = 0;
            for (size_t band = 0; band < size; band++)
                gap += 0 * (pixel[band] = values[band * pixels + tw_window_index(window, column, row)]);
            tw_put(record, pixel, gap == 0 ? size * sizeof *pixel : 0);
        }
    }
    return true;
}

static TwMoments *merge_records(Fit *fit, const TwKey *keys, GError **error)
{
    const TwJob *job = fit->change->job;
    size_t size = fit->change->bands->feature_count;
    g_autofree TwMoments *moments = tw_moments_new(size);
    g_autoptr(GByteArray) pixels = g_byte_array_new();
    for (size_t block = 0; block < job->region->blocks->len; block++) {
        g_autoptr(GBytes) record = tw_journal_read(job->journals[TW_MAPS_JOURNAL], keys[block], error);
        if (!record)
            return NULL;
        TwCursor cursor = tw_cursor(record);
        tw_moments_merge(moments, tw_take_view(&cursor, tw_moments_bytes(size)));
        tw_put(pixels, cursor.at, cursor.left);
    }
    if (!fit->change->mad) {
        fit->sample_size = pixels->len / sizeof(float) / size;
        fit->sample = g_new(float, fit->sample_size *size + 1);
        for (size_t i = 0; i < fit->sample_size * size; i++)
            fit->sample[i % size * fit->sample_size + i / size] = ((const float *)(void *)pixels->data)[i];
    }
    return g_steal_pointer(&moments);
}

/* With a weight of 1, so that two can be subtracted. */
static TwMoments *normalised(TwMoments *moments)
{
    for (size_t i = 0; i < moments->size * moments->size; i++)
        tw_scatter(moments)[i] /= moments->weight;
    moments->weight = 1;
    return moments;
}

static TwMoments *weigh_sample(const Fit *fit, const TwMad *mad)
{
    TwMoments *moments = tw_moments_new(mad->size);
    TW_CALL(tw_mad_accumulate)(mad, fit->sample, fit->sample_size, moments);
    return normalised(moments);
}

/* Takes the next answer. False if it has lost a variate, as when the weights fall on ground that is all one value. */
static bool advance(Fit *fit, const TwMoments *moments, double *distance)
{
    TwChange *change = fit->change;
    g_autofree TwMad *next = tw_mad_solve(moments, change->before, change->mad != NULL);
    if (change->mad && next->count < change->mad->count)
        return false;
    *distance = change->mad ? tw_mad_distance(change->mad, next) : INFINITY;
    g_free(change->mad);
    change->mad = g_steal_pointer(&next);
    fit->passes++;
    return true;
}

/* `correction` may be NULL. */
static bool converge_on_sample(Fit *fit, const TwMoments *correction, double tolerance)
{
    double distance = INFINITY;
    for (int pass = 0; pass < MOST_SAMPLE_PASSES && distance >= tolerance; pass++) {
        g_autofree TwMoments *moments = weigh_sample(fit, fit->change->mad);
        for (size_t i = 0; correction && i < moments->size * (moments->size + 1); i++)
            moments->values[i] += correction->values[i];
        if (!advance(fit, moments, &distance))
            return false;
    }
    return distance < tolerance;
}

/* On the root, after a whole pass. Returns whether that was the last. */
static bool digest(Fit *fit, TwMoments *whole)
{
    TwChange *change = fit->change;
    int64_t most = tw_json_integer(change->settings, "passes", 0);
    g_autofree TwMoments *correction = change->mad ? weigh_sample(fit, change->mad) : NULL;
    double before = fit->distance;
    if (!advance(fit, normalised(whole), &fit->distance) || change->mad->count == 0)
        return true;
    fit->converged = fit->distance < fit->tolerance;
    if (fit->converged || most > 0 || fit->whole_passes == MOST_WHOLE_PASSES)
        return fit->converged || fit->passes >= most;
    if (fit->share >= 1) {
        fit->converged = converge_on_sample(fit, NULL, fit->tolerance);
        return true;
    }
    for (size_t i = 0; correction && i < whole->size * (whole->size + 1); i++)
        correction->values[i] = whole->values[i] - correction->values[i];
    if (fit->distance <= before)
        converge_on_sample(fit, correction, fit->tolerance / 4);
    return false;
}

static bool finish(Fit *fit, GError **error)
{
    TwChange *change = fit->change;
    const TwMad *mad = change->mad;
    if (change->plain->weight <= (double)mad->size || fit->sample_size == 0)
        return tw_config_fail(change->job->config, "change", error,
                              "only %.0f pixels have values at both dates, which is too few", change->plain->weight);
    if (mad->count == 0)
        return tw_config_fail(change->job->config, "change", error,
                              "every band of one date is constant, so there is nothing to compare");
    if (mad->count < MIN(change->before, mad->size - change->before))
        tw_warn("change: some bands are constant, or follow from others, so there are only %zu variates", mad->count);
    if (!fit->converged && !tw_json_at(change->settings, "passes"))
        tw_warn("change: IR-MAD did not converge in %d passes, and the last is mapped. If a border or cloud is not "
                "marked as nodata, mark or mask it",
                fit->passes);
    g_autofree float *layers = g_new(float, (mad->count + 2) * fit->sample_size);
    TW_CALL(tw_mad_transform)(mad, fit->sample, fit->sample_size, layers);
    change->automatic = tw_mad_threshold(mad, layers + mad->count * fit->sample_size, fit->sample_size);

    json_t *correlations = json_array();
    for (size_t v = 0; v < mad->count; v++)
        json_array_append_new(correlations, json_real(mad->correlations[v]));
    json_object_update_new(change->report,
                           json_pack("{so si si sb}", "correlations", correlations, "passes", fit->passes,
                                     "whole_passes", fit->whole_passes, "converged", fit->converged));
    return true;
}

/* Replaces every rank's memory by the root's. */
static void *share(void *memory, size_t size)
{
    g_autoptr(GBytes) bytes = tw_broadcast_bytes(tw_is_root() ? g_bytes_new(memory, size) : NULL);
    g_free(memory);
    return g_memdup2(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static bool whole_pass(Fit *fit, bool *last, GError **error)
{
    TwChange *change = fit->change;
    TwJob *job = change->job;
    TwKey pass = tw_key("change pass " TW_VERSION);
    tw_key_add(&pass, change->mad ? (void *)change->mad : &fit->share,
               change->mad ? tw_mad_bytes(change->mad) : sizeof fit->share);
    g_autofree TwKey *keys = g_memdup2(change->keys, job->region->blocks->len * sizeof *keys);
    for (size_t block = 0; block < job->region->blocks->len; block++)
        TW_KEY_ADD(&keys[block], pass);
    if (!tw_map_blocks(job, "change", keys, weigh_block, fit, error) ||
        !tw_journal_share(job->journals[TW_FEATURES_JOURNAL], error))
        return false;
    g_autofree TwMoments *whole = tw_is_root() ? merge_records(fit, keys, error) : NULL;
    if (whole && fit->whole_passes++ == 0)
        change->plain = g_memdup2(whole, tw_moments_bytes(whole->size));
    *last = whole && digest(fit, whole);
    if (!tw_agree(!tw_is_root() || (whole && (!*last || finish(fit, error))), error))
        return false;
    tw_broadcast(last, sizeof *last);
    change->mad = share(change->mad, tw_is_root() ? tw_mad_bytes(change->mad) : 0);
    return true;
}

bool tw_change_fit(TwChange *change, GError **error)
{
    TwJob *job = change->job;
    size_t size = change->bands->feature_count, blocks = job->region->blocks->len;
    double pixels = 0;
    g_autofree bool *keep = g_new(bool, blocks);
    for (size_t block = 0; block < blocks; block++) {
        pixels += (double)tw_window_pixels(tw_region_block(job->region, block)->window);
        keep[block] =
            tw_cache_admits(job, change->bands, tw_region_block(job->region, block)->window, change->keys[block]);
    }
    Fit fit = {change, MIN((double)SAMPLE_VALUES / (double)MAX(size, 16) / pixels, 1),
               tw_json_number(change->settings, "tolerance", 0), .distance = INFINITY};
    bool sound = true;
    change->keep = keep;
    for (bool last = false; sound && !last; change->keep = NULL)
        sound = whole_pass(&fit, &last, error);
    g_free(fit.sample);
    if (sound) {
        change->plain = share(change->plain, tw_moments_bytes(size));
        tw_broadcast(&change->automatic, sizeof change->automatic);
    }
    return sound;
}
