#include "pipeline/totals.h"

#include "base/bytes.h"
#include "cluster/cluster.h"
#include "raster/areas.h"

#include <math.h>

typedef struct {
    const TwTotals *totals;
    TwWindow window;
    float *areas, *significant;
    uint8_t *inside;
    GPtrArray *values; /* of each epoch; a class is given as its place */
} Block;

/* `covered` is over `part`, and NULL for all of it. */
static void add_part(const Block *block, TwWindow part, const uint8_t *covered, double *restrict sums)
{
    const TwTotals *totals = block->totals;
    const float *first = block->values->pdata[0], *last = block->values->pdata[totals->epochs - 1];
    sums[TW_ZONE_PIXELS] = (double)tw_window_pixels(part);
    for (int32_t row = part.row; row < part.row + part.height; row++) {
        size_t i = tw_window_index(block->window, part.column, row);
        for (int32_t column = 0; column < part.width; column++, i++) {
            if (covered && !*covered++)
                continue;
            double area = block->areas[i], *own = sums + TW_ZONE_SUMS;
            sums[block->inside[i] ? TW_ZONE_AREA : TW_ZONE_MASKED] += area;
            for (size_t epoch = 0; epoch < totals->epochs; epoch++, own += totals->epoch_width) {
                float value = ((const float *)block->values->pdata[epoch])[i];
                if (isnan(value))
                    continue;
                own[TW_ZONE_MAPPED] += area;
                own[TW_ZONE_ABOVE] += value >= totals->threshold ? area : 0;
                own[TW_ZONE_WEIGHTED + (totals->target == TW_CLASS ? (size_t)value : 0)] +=
                    totals->target == TW_CLASS ? area : area * value;
            }
            if (totals->epochs < 2 || isnan(first[i] + last[i]))
                continue;
            sums[TW_ZONE_IN_BOTH] += area;
            sums[TW_ZONE_CHANGE] +=
                area * (totals->target == TW_CLASS ? (float)(last[i] != first[i]) : last[i] - first[i]);
            if (block->significant && block->significant[i] > 0)
                sums[block->significant[i] == 1 ? TW_ZONE_LOSS : TW_ZONE_GAIN] += area;
        }
    }
}

/* The result is a zone's number and its sums, for each zone that the block meets. */
static void put_zones(const Block *block, GByteArray *result)
{
    const TwTotals *totals = block->totals;
    g_autoptr(GArray) zones =
        totals->shapes ? tw_shapes_in(totals->shapes, block->window) : g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree uint8_t *covered = g_malloc(tw_window_pixels(block->window));
    g_array_append_val(zones, (uint32_t){(uint32_t)tw_zone_count(totals)});
    for (guint k = 0; k < zones->len; k++) {
        uint32_t zone = g_array_index(zones, uint32_t, k);
        const TwShape *shape = zone < tw_zone_count(totals) ? tw_shape(totals->shapes, zone) : NULL;
        TwWindow part = shape ? tw_window_intersection(shape->reach, block->window) : block->window;
        g_autofree double *sums = g_new0(double, totals->width);
        if (shape)
            tw_shape_burn(totals->shapes, shape, part, covered);
        add_part(block, part, shape ? covered : NULL, sums);
        TW_PUT(result, zone);
        tw_put(result, sums, totals->width * sizeof *sums);
    }
}

static bool add_block(void *context, size_t task, GByteArray *result, GError **error)
{
    const TwTotals *totals = context;
    TwJob *job = totals->job;
    Block block = {totals, tw_region_block(job->region, task)->window};
    size_t pixels = tw_window_pixels(block.window);
    g_autofree float *areas = block.areas = g_new(float, pixels);
    g_autofree uint8_t *inside = block.inside = g_malloc(pixels);
    g_autoptr(GPtrArray) values = block.values = g_ptr_array_new_with_free_func(g_free);
    if (!tw_region_inside(job->region, block.window, inside, error) ||
        !tw_map_values(job, totals->map, "change_significant", block.window, &block.significant, error))
        return false;
    g_autofree float *significant = block.significant;
    for (size_t epoch = 0; epoch < totals->epochs; epoch++) {
        float *own = NULL;
        if (!tw_map_values(job, totals->map, tw_job_layer_name(job, totals->map->target, epoch), block.window, &own,
                           error))
            return false;
        if (totals->target == TW_CLASS)
            tw_codes_to_places(totals->map->classes, own, pixels);
        g_ptr_array_add(values, own);
    }
    tw_pixel_areas(&job->region->grid, block.window, areas);
    put_zones(&block, result);
    return true;
}

bool tw_add_up(TwTotals *totals, GError **error)
{
    totals->epochs = totals->job->inputs->selections->len;
    totals->epoch_width = TW_ZONE_WEIGHTED + MAX(json_array_size(totals->map->classes), 1);
    totals->width = TW_ZONE_SUMS + totals->epochs * totals->epoch_width;
    g_autoptr(GPtrArray) results = tw_tasks_run(
        &(TwTasks){"zones", totals->job->region->blocks->len, .run = add_block, .context = totals, .root_only = true},
        error);
    if (!results || !tw_is_root())
        return results != NULL;
    totals->sums = g_new0(double, (tw_zone_count(totals) + 1) * totals->width);
    for (guint task = 0; task < results->len; task++) { /* in task order, so the sums do not depend on the ranks */
        for (TwCursor cursor = tw_cursor(results->pdata[task]); cursor.left > 0;) {
            uint32_t zone = 0;
            TW_TAKE(&cursor, zone);
            for (size_t k = 0; k < totals->width; k++) {
                double sum = 0;
                TW_TAKE(&cursor, sum);
                totals->sums[zone * totals->width + k] += sum;
            }
        }
    }
    return true;
}
