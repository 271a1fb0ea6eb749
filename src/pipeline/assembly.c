#include "pipeline/assembly.h"

#include "base/files.h"
#include "base/meter.h"
#include "base/stop.h"
#include "cluster/cluster.h"
#include "raster/crs.h"
#include "store/mosaic.h"

#include <libdeflate.h>
#include <math.h>
#include <unistd.h>

/* Every rank takes part in placing every chunk, so a large mosaic has large ones. */
enum { SMALL_CHUNK = 256, LARGE_CHUNK = 1024, LARGE_MOSAIC = 100000000, PANEL_BYTES = 32 << 20 };

/* More than HDF5 needs besides the pixels. */
enum { DESCRIPTION_BYTES = 128 << 10, LAYER_BYTES = 16 << 10 };

/* A panel is the whole chunks that one rank writes in one round. */
typedef struct {
    TwJob *job;
    const TwLayerSet *set;
    const char *draft;
    TwMosaicLayout layout;
    GArray *panels;    /* TwWindow */
    TwColumn *columns; /* for one panel */
    GArray *checksums; /* uint32_t for each layer of each of this rank's panels */
} Assembly;

int tw_find_layer(const TwLayerSet *set, const char *name)
{
    for (guint i = 0; i < set->layers->len; i++)
        if (g_str_equal(tw_stored_layer(set, i)->band.name, name))
            return (int)i;
    return -1;
}

bool tw_read_layers(const TwJob *job, const TwLayerSet *set, size_t first, size_t count, TwWindow window,
                    const TwColumn *columns, GError **error)
{
    g_autoptr(GArray) blocks = tw_region_blocks_in(job->region, window);
    for (size_t i = 0; i < count; i++)
        tw_column_set_nodata(columns[i], tw_window_pixels(window));
    for (guint b = 0; b < blocks->len; b++) {
        uint32_t block = g_array_index(blocks, uint32_t, b);
        TwWindow own = tw_region_block(job->region, block)->window;
        g_autoptr(GBytes) record = NULL;
        for (size_t i = 0; i < count; i++) {
            const TwStoredLayer *layer = tw_stored_layer(set, first + i);
            if (i == 0 || layer->keys != layer[-1].keys) {
                g_clear_pointer(&record, g_bytes_unref);
                if (!(record = tw_journal_read(set->journal, layer->keys[block], error)))
                    return false;
            }
            size_t size = tw_type_size(layer->band.column.type), pixels = tw_window_pixels(own);
            if (g_bytes_get_size(record) < (layer->bytes_before + size) * pixels)
                return tw_fail(error, TW_ERROR_FAILED, "%s: a journal is damaged; delete this folder and run again",
                               job->folder->work);
            tw_window_copy(columns[i].data, window,
                           (const char *)g_bytes_get_data(record, NULL) + layer->bytes_before * pixels, own, size);
        }
    }
    return true;
}

/* The tiles, as pixels of the mosaic, and the period of the imagery. */
static json_t *mosaic_facts(const TwJob *job)
{
    json_t *facts = json_pack("{s{}}", "tiles"), *input = NULL;
    TwWindow extent = job->region->grid.extent;
    for (guint i = 0; i < job->region->tiles->len; i++) {
        const TwTile *tile = &g_array_index(job->region->tiles, TwTile, i);
        TwWindow part = tw_window_intersection(tile->window, extent);
        if (tile->name && *tile->name && !tw_window_is_empty(part))
            json_object_set_new(
                json_object_get(facts, "tiles"), tile->name,
                json_pack("[iiii]", part.column - extent.column, part.row - extent.row, part.width, part.height));
    }
    json_auto_t *inputs = tw_graph_report(job->inputs->graph);
    const char *name = NULL;
    json_object_foreach (inputs, name, input) {
        if (!tw_json_text(facts, "first_date") ||
            (tw_json_text(input, "first_date") &&
             strcmp(tw_json_text(input, "first_date"), tw_json_text(facts, "first_date")) < 0))
            json_object_set(facts, "first_date", json_object_get(input, "first_date"));
        if (g_strcmp0(tw_json_text(input, "last_date"), tw_json_text(facts, "last_date")) > 0)
            json_object_set(facts, "last_date", json_object_get(input, "last_date"));
    }
    return facts;
}

TwKey tw_layer_set_key(const TwJob *job, const TwLayerSet *set)
{
    TwKey key = job->region->key;
    TW_KEY_ADD(&key, job->region->grid.extent);
    tw_key_add_json(&key, set->attributes);
    for (guint i = 0; i < set->layers->len; i++) {
        const TwStoredLayer *layer = tw_stored_layer(set, i);
        tw_key_add_text(&key, layer->band.name);
        if (i == 0 || layer->keys != layer[-1].keys)
            tw_key_add(&key, layer->keys, job->region->blocks->len * sizeof(TwKey));
    }
    return key;
}

/* A block that two panels share is read twice, so panels are large, and wide for blocks that are strips. */
static void cut_panels(Assembly *assembly, size_t pixel_bytes)
{
    TwRegion *region = assembly->job->region;
    TwWindow extent = region->grid.extent, block = tw_region_block(region, 0)->window;
    bool large = tw_window_pixels(extent) > LARGE_MOSAIC && pixel_bytes * LARGE_CHUNK * LARGE_CHUNK <= PANEL_BYTES;
    int32_t chunk = assembly->layout.chunk = large ? LARGE_CHUNK : SMALL_CHUNK;
    double fitting = (double)PANEL_BYTES / (double)pixel_bytes,
           share = (double)tw_window_pixels(extent) / tw_rank_count();
    double chunks = MAX(MIN(MIN(fitting, share), 4 << 20) / chunk / chunk, 1);
    int32_t across = (int32_t)CLAMP(sqrt(chunks * block.width / block.height), 1, chunks),
            down = (int32_t)(chunks / across);
    TwWindow panel = {0, 0, across * chunk, down * chunk};
    for (panel.row = extent.row; panel.row < extent.row + extent.height; panel.row += panel.height) {
        for (panel.column = extent.column; panel.column < extent.column + extent.width; panel.column += panel.width) {
            TwWindow part = tw_window_intersection(panel, extent);
            g_autoptr(GArray) blocks = tw_region_blocks_in(region, part);
            if (blocks->len > 0)
                g_array_append_val(assembly->panels, part);
        }
    }
    for (size_t i = 0; i < assembly->layout.layer_count; i++)
        tw_column_alloc(&assembly->columns[i],
                        tw_window_pixels(tw_window_intersection(
                            extent, (TwWindow){extent.column, extent.row, panel.width, panel.height})));
}

static TwWindow own_panel(const Assembly *assembly, size_t round)
{
    size_t index = round * (size_t)tw_rank_count() + (size_t)tw_rank();
    return index < assembly->panels->len ? g_array_index(assembly->panels, TwWindow, index) : (TwWindow){0};
}

static uint32_t checksum(TwColumn column, TwWindow panel)
{
    return libdeflate_crc32(0, column.data, tw_window_pixels(panel) * tw_type_size(column.type));
}

/* A rank whose collective call failed has left the others inside theirs, where no message can reach them. */
static bool collective(bool ok, const Assembly *assembly, GError **error)
{
    if (!ok && tw_communicator()) {
        unlink(assembly->draft);
        tw_cluster_abort(*error);
    }
    return ok;
}

/* A full disk inside a collective write can leave the ranks waiting for each other, so the root first finds room for a
 * round that does not compress at all. */
static bool reserve_round(const Assembly *assembly, size_t round, GError **error)
{
    uint64_t size = DESCRIPTION_BYTES, ranks = (uint64_t)tw_rank_count();
    for (size_t i = round * ranks; i < MIN((round + 1) * ranks, assembly->panels->len); i++)
        for (size_t layer = 0; layer < assembly->layout.layer_count; layer++)
            size += tw_window_pixels(g_array_index(assembly->panels, TwWindow, i)) *
                        tw_type_size(assembly->columns[layer].type) * 33 / 32 +
                    LAYER_BYTES;
    return !tw_communicator() || !tw_is_root() || tw_reserve_room(assembly->draft, size, error);
}

static bool write_rounds(Assembly *assembly, TwMosaic *mosaic, GError **error)
{
    size_t rounds = (assembly->panels->len + (size_t)tw_rank_count() - 1) / (size_t)tw_rank_count();
    double started = tw_now();
    for (size_t round = 0; round < rounds; round++) {
        TwWindow panel = own_panel(assembly, round);
        if (!tw_agree(tw_carry_on(error) && reserve_round(assembly, round, error) &&
                          tw_read_layers(assembly->job, assembly->set, 0, assembly->layout.layer_count, panel,
                                         assembly->columns, error),
                      error))
            return false;
        for (size_t i = 0; i < assembly->layout.layer_count; i++) {
            if (!collective(tw_mosaic_write(mosaic, i, panel, assembly->columns[i].data, error), assembly, error))
                return false;
            g_array_append_val(assembly->checksums,
                               (uint32_t){tw_communicator() ? checksum(assembly->columns[i], panel) : 0});
        }
        tw_report_progress("mosaic", (double)(round + 1) / (double)rounds,
                           (tw_now() - started) * (double)(rounds - round - 1) / (double)(round + 1));
    }
    return true;
}

/* MPI-IO does not always report a failed write, so each rank reads its own back. */
static bool read_back(Assembly *assembly, GError **error)
{
    g_autoptr(TwMosaic) mosaic =
        tw_window_is_empty(own_panel(assembly, 0)) ? NULL : tw_mosaic_open(assembly->draft, NULL);
    for (size_t round = 0, k = 0; !tw_window_is_empty(own_panel(assembly, round)); round++) {
        TwWindow panel = own_panel(assembly, round);
        for (size_t i = 0; i < assembly->layout.layer_count; i++, k++) {
            TwWindow stored = mosaic ? tw_mosaic_layout(mosaic)->grid.extent : panel,
                     extent = assembly->layout.grid.extent;
            TwWindow there = {panel.column - extent.column + stored.column, panel.row - extent.row + stored.row,
                              panel.width, panel.height};
            if (!mosaic || !tw_mosaic_read(mosaic, i, there, assembly->columns[i].data, NULL) ||
                checksum(assembly->columns[i], panel) != g_array_index(assembly->checksums, uint32_t, k))
                return tw_fail(error, TW_ERROR_FAILED,
                               "%s: did not read back as it was written. If the disk is full, make room and run the "
                               "same command to carry on",
                               assembly->draft);
        }
    }
    return true;
}

static bool write_draft(Assembly *assembly, GError **error)
{
    TwWindow extent = assembly->layout.grid.extent;
    uint64_t empty = DESCRIPTION_BYTES + LAYER_BYTES * assembly->layout.layer_count +
                     sizeof(double) * (extent.width + extent.height);
    if (tw_communicator() && !tw_agree(!tw_is_root() || (tw_write_text(assembly->draft, "", error) &&
                                                         tw_reserve_room(assembly->draft, empty, error) &&
                                                         tw_reserve_room(assembly->draft, 0, error)),
                                       error))
        return false;
    g_autoptr(TwMosaic) mosaic = tw_mosaic_create(assembly->draft, &assembly->layout, tw_communicator(), error);
    if (!tw_agree(mosaic != NULL, error) || !write_rounds(assembly, mosaic, error) ||
        !collective(tw_mosaic_finish(mosaic, error), assembly, error))
        return false;
    return !tw_communicator() ||
           (tw_agree(true, error) &&
            tw_agree(read_back(assembly, error) && (!tw_is_root() || tw_reserve_room(assembly->draft, 0, error)),
                     error));
}

bool tw_assemble(TwJob *job, const TwLayerSet *set, const char *name, GError **error)
{
    TwKey key = tw_layer_set_key(job, set);
    TW_KEY_ADD(&job->result_key, key);
    if (tw_folder_is_current(job->folder, name, key))
        return true;
    size_t count = set->layers->len, pixel_bytes = 0;
    const TwGrid *grid = &job->region->grid;
    g_autofree TwBand *bands = g_new(TwBand, count);
    g_autofree char *draft = tw_folder_draft(job->folder, name);
    g_autoptr(GArray) panels = g_array_new(FALSE, FALSE, sizeof(TwWindow));
    g_autoptr(GArray) checksums = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    json_auto_t *crs = tw_crs_cf_attributes(grid->crs);
    json_auto_t *facts = mosaic_facts(job);

    Assembly assembly = {job,
                         set,
                         draft,
                         {*grid, tw_crs_is_geographic(grid->crs),
                          fabs(tw_crs_unit_metres(grid->crs) - 0.3048) < 1e-3 ? "ft" : "m", tw_is_root(), crs, bands,
                          count, set->attributes, facts, 0},
                         panels,
                         g_new(TwColumn, count),
                         checksums};
    for (size_t i = 0; i < count; i++) {
        bands[i] = tw_stored_layer(set, i)->band;
        assembly.columns[i] = bands[i].column;
        pixel_bytes += tw_type_size(bands[i].column.type);
    }
    cut_panels(&assembly, pixel_bytes);
    g_autoptr(GError) failure = NULL;
    if (tw_is_root())
        unlink(draft);
    bool written = tw_agree(true, &failure) && write_draft(&assembly, &failure);
    tw_columns_free(assembly.columns, count);
    if (!written && tw_is_root())
        unlink(draft);
    if (!written)
        return tw_fail(error, failure->code, "%s", failure->message);
    return tw_agree(!tw_is_root() || tw_folder_publish(job->folder, name, key, NULL, error), error);
}
