/* The features of a block, worked out or taken from the cache. */
#include "base/bytes.h"
#include "base/message.h"
#include "pipeline/job.h"

TwBlockTasks tw_block_tasks(const TwJob *job, const TwSelection *selection)
{
    size_t count = job->region->blocks->len;
    TwBlockTasks tasks = {g_new(TwKey, count), g_new(double, count), g_new(uint32_t, count), count};
    for (size_t i = 0; i < count; i++) {
        tasks.keys[i] = tw_selection_key(selection, tw_region_block(job->region, i)->window, &tasks.costs[i]);
        tasks.groups[i] = tw_region_block(job->region, i)->group;
    }
    return tasks;
}

void tw_block_tasks_clear(TwBlockTasks *tasks)
{
    g_free(tasks->keys);
    g_free(tasks->costs);
    g_free(tasks->groups);
}

void tw_put_columns(GByteArray *record, const TwColumn *columns, size_t column_count, size_t pixels)
{
    for (size_t i = 0; i < column_count; i++)
        tw_put(record, columns[i].data, pixels * tw_type_size(columns[i].type));
}

void tw_count_valid(const TwSelection *selection, const TwColumn *columns, uint8_t *valid, size_t pixels,
                    uint64_t *tallies)
{
    size_t before = 0, after = 0;
    for (size_t i = 0; i < pixels; i++)
        before += valid[i];
    for (size_t f = 0; f < selection->feature_count; f++)
        if (columns[f].data)
            tw_column_mask(columns[f], pixels, valid);
    for (size_t i = 0; i < pixels; i++)
        after += valid[i];
    tallies[TW_INSIDE] += before;
    tallies[TW_VALID] += after;
}

void tw_summarise_pixels(TwJob *job, uint64_t inside, uint64_t valid)
{
    const char *cause =
        tw_inputs_selection(job->inputs, 0)->observations >= 0 ? "too_few_observations" : "missing_features";
    json_object_set_new(job->summary, "pixels",
                        json_pack("{sI sI sI}", "in_region", (json_int_t)inside, "mapped", (json_int_t)valid, cause,
                                  (json_int_t)(inside - valid)));
    if (valid < inside / 2)
        tw_warn("%.0f %% of the region is nodata, for %s", 100 - 100.0 * (double)valid / (double)inside,
                *cause == 't' ? "lack of usable observations; see series.min_observations" : "lack of some feature");
}

bool tw_cache_admits(TwJob *job, const TwSelection *selection, TwWindow window, TwKey key)
{
    uint64_t size = 0;
    for (guint i = 0; i < selection->bands->len; i++)
        size += tw_window_pixels(window) * tw_type_size(tw_selection_bands(selection)[i].column.type);
    /* Plain rasters read as fast as the cache would. */
    if (!selection->costly || job->cache_used + size > (uint64_t)tw_json_integer(job->given->values, "cache", 0))
        return false;
    job->cache_used += size;
    return !tw_journal_find(job->journals[TW_FEATURES_JOURNAL], key);
}

static TwColumn *new_columns(const TwSelection *selection, size_t pixels, const bool *wanted, GBytes *record)
{
    TwColumn *columns = g_new(TwColumn, selection->bands->len);
    TwCursor cursor = record ? tw_cursor(record) : (TwCursor){0};
    for (guint i = 0; i < selection->bands->len; i++) {
        columns[i] = tw_selection_bands(selection)[i].column;
        size_t size = pixels * tw_type_size(columns[i].type);
        const void *stored = tw_take_view(&cursor, size);
        if (wanted && !wanted[i])
            continue;
        tw_column_alloc(&columns[i], pixels);
        if (stored)
            memcpy(columns[i].data, stored, size);
        else
            tw_column_set_nodata(columns[i], pixels);
    }
    return columns;
}

static void blank_outside(const TwSelection *selection, const TwColumn *columns, const uint8_t *inside, size_t pixels)
{
    for (size_t first = 0, end = 0; first < pixels; first = end) {
        while (end < pixels && inside[end] == inside[first])
            end++;
        for (guint i = 0; !inside[first] && i < selection->bands->len; i++)
            if (columns[i].data)
                tw_column_set_nodata(tw_column_from(columns[i], first), end - first);
    }
}

TwColumn *tw_block_features(TwJob *job, const TwSelection *selection, TwWindow window, const bool *wanted, bool keep,
                            uint8_t *inside, GError **error)
{
    size_t pixels = tw_window_pixels(window);
    TwJournal *cache = job->journals[TW_FEATURES_JOURNAL];
    TwKey key = tw_selection_key(selection, window, NULL);
    if (!tw_region_inside(job->region, window, inside, error))
        return NULL;
    g_autoptr(GBytes) cached = cache && tw_journal_find(cache, key) ? tw_journal_read(cache, key, NULL) : NULL;
    if (cached || !memchr(inside, 1, pixels))
        return new_columns(selection, pixels, wanted, cached);
    TwColumn *columns = tw_selection_fill(selection, window, keep ? NULL : wanted, error);
    if (!columns)
        return NULL;
    blank_outside(selection, columns, inside, pixels);
    if (keep) {
        g_autoptr(GByteArray) record = g_byte_array_sized_new((guint)(pixels * selection->bands->len * 2));
        tw_put_columns(record, columns, selection->bands->len, pixels);
        g_autofree uint8_t *valid = g_memdup2(inside, pixels);
        uint64_t tallies[TW_TALLIES] = {0};
        tw_count_valid(selection, columns, valid, pixels, tallies);
        (void)!tw_journal_append(cache, key, record->data, record->len, tallies, NULL); /* a run can do without */
    }
    return columns;
}

void tw_apply_shift(const TwInputs *inputs, size_t epoch, size_t feature, TwColumn column, size_t count)
{
    enum { RUN = 1024 };
    const TwCurve *shift =
        inputs->shifts ? inputs->shifts + epoch * tw_inputs_selection(inputs, 0)->feature_count + feature : NULL;
    for (size_t first = 0; shift && column.data && shift->count > 0 && first < count; first += RUN) {
        float values[RUN], corrections[RUN];
        size_t run = MIN(RUN, count - first);
        tw_column_to_float(tw_column_from(column, first), run, values);
        tw_curve_apply(shift, values, run, corrections);
        for (size_t i = 0; i < run; i++)
            values[i] += corrections[i];
        tw_column_from_float(tw_column_from(column, first), run, values);
    }
}
