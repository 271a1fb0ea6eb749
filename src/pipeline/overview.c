/* Pictures of the whole region for the report, from every n-th pixel of the blocks in the journal. */
#include "base/bytes.h"
#include "base/json.h"
#include "cluster/cluster.h"
#include "pipeline/stages.h"
#include "raster/crs.h"

#include <math.h>

enum { PICTURE_SIDE = 640, BLOCKS_PER_TASK = 32 };

/* The pixels of a block whose column and row are multiples of `step`. Their red, green and blue follow, as floats. */
typedef struct {
    int32_t step;
    TwWindow window; /* in steps */
} Thumbnail;

typedef struct {
    TwJob *job;
    const TwMap *map;
    int32_t step;
    GArray *pictured; /* those of the map whose layers it has */
} Context;

static int32_t picture_step(const TwJob *job)
{
    TwWindow extent = job->region->grid.extent;
    return (MAX(extent.width, extent.height) + PICTURE_SIDE - 1) / PICTURE_SIDE;
}

static TwWindow picture_window(TwWindow window, int32_t step)
{
    int32_t column = tw_round_down(window.column + step - 1, step) / step,
            row = tw_round_down(window.row + step - 1, step) / step;
    return (TwWindow){column, row, tw_round_down(window.column + window.width - 1, step) / step - column + 1,
                      tw_round_down(window.row + window.height - 1, step) / step - row + 1};
}

/* Where each pixel of the picture lies in the window. The caller frees them. */
static uint32_t *picture_pixels(TwWindow window, int32_t step)
{
    TwWindow picture = picture_window(window, step);
    uint32_t *pixels = g_new(uint32_t, tw_window_pixels(picture) + 1), *next = pixels;
    for (int32_t row = picture.row; row < picture.row + picture.height; row++)
        for (int32_t column = picture.column; column < picture.column + picture.width; column++)
            *next++ = (uint32_t)tw_window_index(window, column * step, row * step);
    return pixels;
}

static void put_pixels(TwColumn column, const uint32_t *pixels, size_t count, GByteArray *result)
{
    g_autofree uint32_t *stored = g_new(uint32_t, count + 1);
    g_autofree float *values = g_new(float, count + 1);
    TwColumn own = column;
    own.data = stored;
    tw_column_gather(own, column, pixels, count);
    tw_column_to_float(own, count, values);
    tw_put(result, values, count * sizeof *values);
}

void tw_put_thumbnail(const TwJob *job, const TwColumn colours[3], TwWindow window, GByteArray *record)
{
    Thumbnail thumbnail = {picture_step(job), picture_window(window, picture_step(job))};
    g_autofree uint32_t *pixels = picture_pixels(window, thumbnail.step);
    TW_PUT(record, thumbnail);
    for (int colour = 0; colour < 3; colour++)
        put_pixels(colours[colour], pixels, tw_window_pixels(thumbnail.window), record);
}

/* The thumbnail was made for the region as it was then, so its step may be another. */
static bool put_colours(const Context *context, const TwPictured *pictured, size_t block, TwWindow picture,
                        GByteArray *result, GError **error)
{
    g_autoptr(GBytes) record = tw_journal_read(context->map->set.journal, pictured->keys[block], error);
    if (!record)
        return false;
    TwCursor tail = tw_cursor(record);
    tw_take_view(&tail, pictured->pixel_bytes * tw_window_pixels(tw_region_block(context->job->region, block)->window));
    Thumbnail thumbnail;
    const char *data = NULL;
    for (size_t i = 0; i <= pictured->thumbnails_before; i++) {
        TW_TAKE(&tail, thumbnail);
        data = tw_take_view(&tail, 3 * tw_window_pixels(thumbnail.window) * sizeof(float));
    }
    TwWindow own = thumbnail.window;
    size_t count = tw_window_pixels(picture);
    g_autofree float *values = g_new(float, 3 * count);
    tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, values}, 3 * count);
    for (int32_t i = 0; data && !tw_window_is_empty(own) && i < (int32_t)count; i++) {
        int64_t column = (int64_t)(picture.column + i % picture.width) * context->step / MAX(thumbnail.step, 1);
        int64_t row = (int64_t)(picture.row + i / picture.width) * context->step / MAX(thumbnail.step, 1);
        size_t there = tw_window_index(own, (int32_t)CLAMP(column, own.column, own.column + own.width - 1),
                                       (int32_t)CLAMP(row, own.row, own.row + own.height - 1));
        for (size_t colour = 0; colour < 3; colour++)
            memcpy(&values[colour * count + i], data + (colour * tw_window_pixels(own) + there) * sizeof(float),
                   sizeof(float));
    }
    tw_put(result, values, 3 * count * sizeof *values);
    return true;
}

static bool picture_block(const Context *context, size_t block, GByteArray *result, GError **error)
{
    TwWindow window = tw_region_block(context->job->region, block)->window,
             picture = picture_window(window, context->step);
    if (tw_window_is_empty(picture))
        return true;
    TW_PUT(result, picture);
    g_autofree uint32_t *stored = g_new(uint32_t, tw_window_pixels(window));
    g_autofree uint32_t *pixels = picture_pixels(window, context->step);
    for (guint k = 0; k < context->pictured->len; k++) {
        const TwPictured *pictured = &g_array_index(context->pictured, TwPictured, k);
        if (pictured->keys && !put_colours(context, pictured, block, picture, result, error))
            return false;
        for (size_t band = 0; band < 3 && pictured->layers[band]; band++) {
            size_t layer = (size_t)tw_find_layer(&context->map->set, pictured->layers[band]);
            TwColumn column = tw_stored_layer(&context->map->set, layer)->band.column;
            column.data = stored;
            if (!tw_read_layers(context->job, &context->map->set, layer, 1, window, &column, error))
                return false;
            put_pixels(column, pixels, tw_window_pixels(picture), result);
        }
    }
    return true;
}

static bool picture_blocks(void *data, size_t task, GByteArray *result, GError **error)
{
    const Context *context = data;
    for (size_t block = task * BLOCKS_PER_TASK;
         block < MIN((task + 1) * BLOCKS_PER_TASK, context->job->region->blocks->len); block++)
        if (!picture_block(context, block, result, error))
            return false;
    return true;
}

static TwPicture *add_picture(TwJob *job, const char *name, int bands)
{
    int32_t step = picture_step(job);
    TwWindow window = picture_window(job->region->grid.extent, step);
    TwPicture *picture = tw_picture_new(name, MAX(window.width, 1), MAX(window.height, 1), bands,
                                        *job->region->grid.crs ? step * tw_pixel_metres(&job->region->grid) : NAN);
    g_ptr_array_add(job->pictures, picture);
    return picture;
}

bool tw_make_overview(TwJob *job, const TwMap *map, GError **error)
{
    g_autoptr(GArray) pictured = g_array_new(FALSE, FALSE, sizeof(TwPictured));
    for (guint k = 0; k < map->pictured->len; k++) {
        TwPictured own = g_array_index(map->pictured, TwPictured, k);
        if (own.keys || (own.layers[0] && tw_find_layer(&map->set, own.layers[0]) >= 0))
            g_array_append_val(pictured, own);
    }
    Context context = {job, map, picture_step(job), pictured};
    TwTasks tasks = {"report", (job->region->blocks->len + BLOCKS_PER_TASK - 1) / BLOCKS_PER_TASK,
                     .run = picture_blocks, .context = &context, .root_only = true};
    g_autoptr(GPtrArray) results = tw_tasks_run(&tasks, error);
    if (!results || !tw_is_root())
        return results != NULL;

    const TwSelection *selection = tw_inputs_selection(job->inputs, 0);
    const TwBand *bands = tw_selection_bands(selection);
    if (selection->observations < 0)
        tw_json_put(job->plots, "notes.composite",
                    json_sprintf("%s, %s and %s as red, green and blue.", bands[selection->colours[0]].name,
                                 bands[selection->colours[1]].name, bands[selection->colours[2]].name));
    guint first = job->pictures->len;
    for (guint k = 0; k < pictured->len; k++) {
        const TwPictured *own = &g_array_index(pictured, TwPictured, k);
        const char *legend =
            own->keys ? NULL : tw_json_text(json_object_get(map->set.attributes, own->layers[0]), "legend");
        add_picture(job, own->name, own->keys || own->layers[1] ? 3 : 1)->classes =
            legend ? json_loads(legend, 0, NULL) : NULL;
    }
    TwWindow whole = picture_window(job->region->grid.extent, context.step);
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
    picture->classes = tw_numbered_classes(
        (const char *[]){"reference", samples->rows[TW_HELD_OUT_AREA]->len ? "held-out area" : NULL, NULL});
    int32_t step = picture_step(job), reach = table->count < 5000 ? 2 : 0; /* a few points need a larger dot */
    TwWindow whole = picture_window(job->region->grid.extent, step);
    for (size_t row = 0; row < table->count; row++) {
        TwWindow dot = {tw_round_down(table->columns[row], step) / step, tw_round_down(table->rows[row], step) / step,
                        1, 1};
        dot = tw_window_intersection(tw_window_grow(dot, step > 1 ? reach : 0), whole);
        for (int32_t i = 0; i < dot.width * dot.height; i++)
            picture->values[tw_window_index(whole, dot.column + i % dot.width, dot.row + i / dot.width)] =
                table->sides[row] == TW_HELD_OUT_AREA;
    }
}
