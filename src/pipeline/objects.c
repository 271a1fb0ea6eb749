#include "pipeline/objects.h"

#include "base/bytes.h"
#include "cluster/cluster.h"
#include "raster/areas.h"
#include "raster/geometry.h"
#include "raster/rows.h"

enum { MOST_RUNS = 50000000, MOST_OBJECTS = 1000000 };

typedef struct {
    TwJob *job;
    TwMemberFunction members;
    void *context;
} Search;

static bool find_runs(void *data, size_t block, GByteArray *record, uint64_t *tallies, GError **error)
{
    const Search *search = data;
    TwWindow window = tw_region_block(search->job->region, block)->window;
    g_autofree float *values = search->members(search->context, window, error);
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(TwRun));
    if (!values)
        return false;
    tw_find_runs(values, window, runs);
    tw_pixel_areas(&search->job->region->grid, window, values);
    for (guint i = 0; i < runs->len; i++) {
        TwRun *run = &g_array_index(runs, TwRun, i);
        const float *areas = values + tw_window_index(window, run->column, run->row);
        run->area = (areas[0] + areas[run->length - 1]) / 2 * (float)run->length;
    }
    tallies[0] = runs->len;
    tw_put(record, runs->data, runs->len * sizeof(TwRun));
    return true;
}

/* The runs of the patches that are large enough, patch by patch. */
static GBytes *gather_runs(const TwJob *job, const TwKey *keys, double least_area, GError **error)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(TwRun));
    for (size_t block = 0; block < job->region->blocks->len; block++) {
        g_autoptr(GBytes) record = tw_journal_read(job->journals[TW_MAPS_JOURNAL], keys[block], error);
        if (!record)
            return NULL;
        g_array_append_vals(runs, g_bytes_get_data(record, NULL), (guint)(g_bytes_get_size(record) / sizeof(TwRun)));
    }
    tw_join_runs(runs);
    size_t count = tw_number_patches(runs), total = 0, kept = 0;
    g_autofree double *areas = g_new0(double, count + 1);
    g_autofree size_t *next = g_new0(size_t, count + 1);
    const TwRun *all = (const TwRun *)(void *)runs->data;
    for (const TwRun *run = all; run < all + runs->len; run++) {
        areas[run->patch] += run->area;
        next[run->patch]++;
    }
    for (size_t patch = 0; patch < count; patch++) {
        size_t own = areas[patch] >= least_area * (1 - 1e-6) ? next[patch] : 0;
        next[patch] = own ? total : SIZE_MAX;
        total += own;
        kept += own > 0;
    }
    if (kept > MOST_OBJECTS)
        return tw_fail_null(error, TW_ERROR_USAGE, "%s: %zu objects are past the limit of a million; raise min_area",
                            job->config->path, kept);
    TwRun *sorted = g_new(TwRun, total + 1);
    for (const TwRun *run = all; run < all + runs->len; run++)
        if (next[run->patch] != SIZE_MAX)
            sorted[next[run->patch]++] = *run;
    return g_bytes_new_take(sorted, total * sizeof *sorted);
}

TwObjects *tw_find_objects(TwJob *job, const TwKey *keys, TwMemberFunction members, void *context, double least_area,
                           GError **error)
{
    if (!tw_map_blocks(job, "objects", keys, find_runs, &(Search){job, members, context}, error))
        return NULL;
    if (tw_map_tally(job, keys, 0) > MOST_RUNS)
        return tw_fail_null(error, TW_ERROR_USAGE,
                            "%s: the objects' outlines cross the rows more than 100 million times, which is the limit; "
                            "sieve the map, or cut the region up",
                            job->config->path);
    GBytes *own = tw_is_root() ? gather_runs(job, keys, least_area, error) : NULL;
    if (!tw_agree(own || !tw_is_root(), error))
        return NULL;
    TwObjects *objects = g_new(TwObjects, 1);
    *objects =
        (TwObjects){job, tw_broadcast_bytes(own), g_array_new(FALSE, FALSE, sizeof(TwObject)), tw_key("objects")};
    tw_key_add(&objects->key, keys, job->region->blocks->len * sizeof *keys);
    TW_KEY_ADD(&objects->key, least_area);
    const TwRun *runs = g_bytes_get_data(objects->runs, NULL);
    for (size_t i = 0; i < g_bytes_get_size(objects->runs) / sizeof *runs; i++) {
        if (i == 0 || runs[i].patch != runs[i - 1].patch)
            g_array_append_val(objects->items, (TwObject){&runs[i]});
        TwObject *object = &g_array_index(objects->items, TwObject, objects->items->len - 1);
        object->run_count++;
        object->reach = tw_window_union(object->reach, (TwWindow){runs[i].column, runs[i].row, runs[i].length, 1});
        object->area += runs[i].area;
    }
    return objects;
}

void tw_objects_free(TwObjects *objects)
{
    g_bytes_unref(objects->runs);
    g_array_unref(objects->items);
    g_free(objects);
}

void *tw_object_polygon(const TwObjects *objects, size_t index)
{
    return tw_patch_polygon(&objects->job->region->grid, tw_object(objects, index)->runs,
                            tw_object(objects, index)->run_count);
}

bool tw_write_objects(const TwObjects *objects, const char *name, const json_t *rows, TwKey key, GError **error)
{
    g_autoptr(GPtrArray) polygons = g_ptr_array_new_with_free_func(tw_geometry_free);
    for (guint i = 0; tw_is_root() && i < objects->items->len; i++)
        g_ptr_array_add(polygons, tw_object_polygon(objects, i));
    g_ptr_array_add(polygons, NULL);
    return tw_publish_table(objects->job, name, rows, polygons->pdata, key, error);
}
