/* Pictures of the whole region for the report, from every n-th pixel of the blocks in the journal. */
#include "base/bytes.h"
#include "cluster/cluster.h"
#include "pipeline/stages.h"

#include <math.h>

enum { BLOCKS_PER_TASK = 32, PICTURED = 4 };

typedef struct {
    TwJob *job;
    const TwMap *map;
    int32_t step;
    int layers[PICTURED]; /* -1 for one that the map does not have */
} Context;

static float value_at(TwColumn column, const void *data, size_t index)
{
    uint32_t stored = 0;
    float value = NAN;
    size_t size = tw_type_size(column.type);
    column.data = memcpy(&stored, (const char *)data + index * size, size);
    tw_column_to_float(column, 1, &value);
    return value;
}

/* The thumbnail was made for the region as it was then, so its step may be another. */
static void put_colours(const Context *context, TwCursor tail, TwWindow picture, GByteArray *result)
{
    const TwSelection *selection = tw_inputs_selection(context->job->inputs, context->job->inputs->selections->len - 1);
    TwThumbnail thumbnail;
    TW_TAKE(&tail, thumbnail);
    TwWindow own = thumbnail.window;
    for (int colour = 0; colour < 3; colour++) {
        TwColumn column = tw_selection_bands(selection)[selection->colours[colour]].column;
        const void *data = tw_take_view(&tail, tw_window_pixels(own) * tw_type_size(column.type));
        for (int32_t i = 0; i < picture.width * picture.height; i++) {
            int64_t column_there =
                (int64_t)(picture.column + i % picture.width) * context->step / MAX(thumbnail.step, 1);
            int64_t row_there = (int64_t)(picture.row + i / picture.width) * context->step / MAX(thumbnail.step, 1);
            float value = !data || tw_window_is_empty(own)
                              ? NAN
                              : value_at(column, data,
                                         tw_window_index(
                                             own, (int32_t)CLAMP(column_there, own.column, own.column + own.width - 1),
                                             (int32_t)CLAMP(row_there, own.row, own.row + own.height - 1)));
            TW_PUT(result, value);
        }
    }
}

static bool picture_blocks(void *data, size_t task, GByteArray *result, GError **error)
{
    const Context *context = data;
    const TwMap *map = context->map;
    for (size_t block = task * BLOCKS_PER_TASK; block < MIN((task + 1) * BLOCKS_PER_TASK, map->tasks.count); block++) {
        TwWindow window = tw_region_block(context->job->region, block)->window,
                 picture = tw_picture_window(window, context->step);
        if (tw_window_is_empty(picture))
            continue;
        TW_PUT(result, picture);
        g_autofree float *values = g_new(float, tw_window_pixels(window));
        g_autofree uint32_t *stored = g_new(uint32_t, tw_window_pixels(window));
        g_autofree uint32_t *pixels = tw_picture_pixels(window, context->step);
        for (int k = 0; k < PICTURED; k++) {
            if (context->layers[k] < 0)
                continue;
            TwColumn column = tw_stored_layer(&map->set, (size_t)context->layers[k])->band.column;
            column.data = stored;
            if (!tw_read_layers(context->job, &map->set, (size_t)context->layers[k], 1, window, &column, error))
                return false;
            tw_column_gather(column, column, pixels, tw_window_pixels(picture));
            tw_column_to_float(column, tw_window_pixels(picture), values);
            tw_put(result, values, tw_window_pixels(picture) * sizeof *values);
        }
        g_autoptr(GBytes) record = tw_journal_read(map->set.journal, map->tasks.keys[block], error);
        if (!record)
            return false;
        TwCursor tail = tw_cursor(record);
        tw_take_view(&tail, map->pixel_bytes * tw_window_pixels(window));
        put_colours(context, tail, picture, result);
    }
    return true;
}

static TwPicture *add_picture(TwJob *job, const char *name, int bands)
{
    int32_t step = tw_picture_step(job);
    TwWindow window = tw_picture_window(job->region->grid.extent, step);
    TwPicture *picture = tw_picture_new(name, MAX(window.width, 1), MAX(window.height, 1), bands,
                                        *job->region->grid.crs ? step * tw_job_pixel_metres(job) : NAN);
    g_ptr_array_add(job->pictures, picture);
    return picture;
}

bool tw_make_overview(TwJob *job, const TwMap *map, GError **error)
{
    static const char *const NAMES[PICTURED] = {"map", "observations", "confidence", "change"};
    size_t last = job->inputs->selections->len - 1;
    g_autofree char *change = g_strconcat(map->target, "_change", NULL);
    Context context = {job,
                       map,
                       tw_picture_step(job),
                       {tw_find_layer(&map->set, tw_job_layer_name(job, map->target, last)),
                        tw_find_layer(&map->set, tw_job_layer_name(job, "observations", last)),
                        tw_find_layer(&map->set, tw_job_layer_name(job, "confidence", last)),
                        tw_find_layer(&map->set, change)}};
    TwTasks tasks = {"report", (map->tasks.count + BLOCKS_PER_TASK - 1) / BLOCKS_PER_TASK, .run = picture_blocks,
                     .context = &context, .root_only = true};
    g_autoptr(GPtrArray) results = tw_tasks_run(&tasks, error);
    if (!results || !tw_is_root())
        return results != NULL;
    guint first = job->pictures->len;
    for (int k = 0; k < PICTURED; k++)
        if (context.layers[k] >= 0)
            add_picture(job, NAMES[k], 1);
    add_picture(job, "composite", 3);
    TwWindow whole = tw_picture_window(job->region->grid.extent, context.step);
    for (guint task = 0; task < results->len; task++) {
        for (TwCursor cursor = tw_cursor(results->pdata[task]); cursor.left > 0;) {
            TwWindow part;
            TW_TAKE(&cursor, part);
            for (guint k = first; k < job->pictures->len; k++) {
                TwPicture *picture = job->pictures->pdata[k];
                for (int band = 0; band < picture->bands; band++)
                    tw_window_copy(picture->values + (size_t)band * tw_window_pixels(whole), whole,
                                   tw_take_view(&cursor, tw_window_pixels(part) * sizeof(float)), part, sizeof(float));
            }
        }
    }
    return true;
}

void tw_picture_reference(TwJob *job, const TwSamples *samples)
{
    const TwSampleTable *table = samples->table;
    TwPicture *picture = add_picture(job, "reference", 1);
    int32_t step = tw_picture_step(job), reach = table->count < 5000 ? 2 : 0; /* a few points need a larger dot */
    TwWindow whole = tw_picture_window(job->region->grid.extent, step);
    for (size_t row = 0; row < table->count; row++) {
        TwWindow dot = {tw_round_down(table->columns[row], step) / step, tw_round_down(table->rows[row], step) / step,
                        1, 1};
        dot = tw_window_intersection(tw_window_grow(dot, step > 1 ? reach : 0), whole);
        for (int32_t i = 0; i < dot.width * dot.height; i++)
            picture->values[tw_window_index(whole, dot.column + i % dot.width, dot.row + i / dot.width)] =
                table->sides[row] == TW_HELD_OUT_AREA;
    }
}
