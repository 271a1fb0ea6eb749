/* Tallies of the layers over each object and the ring around it: a task for each block, merged in order. */
#include "base/bytes.h"
#include "base/elementary.h"
#include "base/json.h"
#include "cluster/cluster.h"
#include "graph/terrain.h"
#include "pipeline/inventory.h"
#include "raster/areas.h"

enum { OUTSIDE, INSIDE, RING };

/* A record is a list of entries, each its kind and number and then its figures. */
typedef enum { OF_OBJECT, OF_SHAPE, OF_STEP } Kind;
typedef struct {
    int32_t kind, number;
} Entry;

typedef struct {
    TwInventory *inventory;
    GArray **near; /* for each block, the objects (uint32_t) that reach it with their buffer; NULL for none */
} Context;

typedef struct {
    const TwInventory *inventory;
    TwWindow window;
    size_t pixels;
    float *bands, *areas;
    uint8_t *in_objects;
} Block;

static float *band_of(const Block *block, TwTalliedGroup group, size_t band)
{
    return block->bands + (block->inventory->first[group] + band) * block->pixels;
}

static bool read_terrain(const Block *block, GError **error)
{
    g_autofree float *heights =
        tw_selection_values(block->inventory->elevation, tw_window_grow(block->window, 1), error);
    if (!heights)
        return false;
    float *measures[TW_TERRAIN_MEASURES] = {[TW_ELEVATION] = band_of(block, TW_TALLIED_TERRAIN, 0),
                                            [TW_SLOPE] = band_of(block, TW_TALLIED_TERRAIN, 1),
                                            [TW_ASPECT] = band_of(block, TW_TALLIED_TERRAIN, 2)};
    float *sines = measures[TW_ASPECT], *cosines = band_of(block, TW_TALLIED_TERRAIN, 3);
    tw_terrain_on_grid(&block->inventory->job->region->grid, (TwTerrain){.radius = 1}, heights, block->window,
                       measures);
    for (size_t i = 0; i < block->pixels; i++) {
        double aspect = measures[TW_SLOPE][i] > 0 ? sines[i] * G_PI / 180 : NAN;
        sines[i] = (float)tw_sin(aspect);
        cosines[i] = (float)tw_cos(aspect);
    }
    return true;
}

/* Takes the places of the classes. */
static void flag_classes(const Block *block, TwTalliedGroup group, float *places)
{
    for (size_t k = 0; k < tw_tallied_count(block->inventory, group); k++)
        for (size_t i = 0; i < block->pixels; i++)
            band_of(block, group, k)[i] = places[i] == (float)k;
    g_free(places);
}

static bool read_types(const Block *block, GError **error)
{
    const TwInventory *inventory = block->inventory;
    float *labels = tw_labels_of_window(inventory->reference, 0, block->window, error), last = NAN, place = NAN;
    for (size_t i = 0; labels && i < block->pixels; i++) {
        if (!isnan(labels[i]) && labels[i] != last)
            place = (float)tw_class_of_code(inventory->reference, inventory->types, last = labels[i]);
        labels[i] = isnan(labels[i]) ? NAN : place;
    }
    bool read = labels != NULL;
    if (read)
        flag_classes(block, TW_TALLIED_TYPES, labels);
    return read;
}

static const char *model_layer(const TwInventory *inventory)
{
    return tw_job_layer_name(inventory->job, inventory->map->merges ? "model_class" : inventory->map->target,
                             inventory->epoch);
}

static bool read_bands(const Block *block, GError **error)
{
    const TwInventory *inventory = block->inventory;
    g_autofree float *statistics =
        inventory->statistics ? tw_selection_values(inventory->statistics, block->window, error) : NULL;
    if ((inventory->statistics && !statistics) || (inventory->elevation && !read_terrain(block, error)) ||
        (inventory->reference && !read_types(block, error)))
        return false;
    if (statistics)
        memcpy(block->bands, statistics,
               tw_tallied_count(inventory, TW_TALLIED_STATISTICS) * block->pixels * sizeof *statistics);
    float *classes = NULL;
    if (json_array_size(inventory->shares) == 0)
        return true;
    if (!tw_map_values(inventory->job, inventory->map, model_layer(inventory), block->window, &classes, error))
        return false;
    tw_codes_to_places(inventory->shares, classes, block->pixels);
    flag_classes(block, TW_TALLIED_SHARES, classes);
    return true;
}

/* Sets the pixels of `part` that lie within `reach` of the object. */
static void mark(const TwObject *object, int32_t reach, TwWindow part, uint8_t value, uint8_t *marks)
{
    size_t first = 0;
    for (size_t end = object->run_count; first < end;) {
        size_t middle = (first + end) / 2;
        *(object->runs[middle].row < part.row - reach ? &first : &end) =
            middle + (object->runs[middle].row < part.row - reach);
    }
    for (const TwRun *run = object->runs + first;
         run < object->runs + object->run_count && run->row < part.row + part.height + reach; run++) {
        for (int32_t row = MAX(run->row - reach, part.row); row <= MIN(run->row + reach, part.row + part.height - 1);
             row++) {
            int32_t aside = (int32_t)sqrt(reach * reach - (row - run->row) * (row - run->row));
            TwWindow span =
                tw_window_intersection(part, (TwWindow){run->column - aside, row, run->length + 2 * aside, 1});
            if (!tw_window_is_empty(span))
                memset(marks + tw_window_index(part, span.column, row), value, (size_t)span.width);
        }
    }
}

static void add_tally(TwTally *to, const TwTally *from)
{
    *to =
        (TwTally){to->count + from->count, to->sum + from->sum, to->squares + from->squares,
                  to->count == 0 || (from->count > 0 && from->least < to->least) ? from->least : to->least,
                  to->count == 0 || (from->count > 0 && from->greatest > to->greatest) ? from->greatest : to->greatest};
}

static void put_object(const Block *block, uint32_t number, GByteArray *record)
{
    const TwInventory *inventory = block->inventory;
    const TwObject *object = tw_object(inventory->objects, number);
    int32_t buffer = inventory->rings ? inventory->buffer : 0;
    TwWindow part = tw_window_intersection(tw_window_grow(object->reach, buffer), block->window);
    size_t bands = inventory->first[TW_TALLIED_GROUPS];
    g_autofree uint8_t *marks = g_malloc0(tw_window_pixels(part));
    g_autofree TwTally *tallies = g_new0(TwTally, 2 * bands);
    mark(object, buffer, part, RING, marks);
    mark(object, 0, part, INSIDE, marks);
    const uint8_t *own = marks;
    for (int32_t row = part.row; row < part.row + part.height; row++) {
        for (size_t i = tw_window_index(block->window, part.column, row), end = i + (size_t)part.width; i < end;
             i++, own++) {
            block->in_objects[i] |= *own == INSIDE;
            for (size_t band = 0; band < (*own == OUTSIDE ? 0 : bands); band++) {
                double value = block->bands[band * block->pixels + i];
                if (!isnan(value))
                    add_tally(&tallies[(*own == RING) * bands + band],
                              &(TwTally){1, value, value * value, value, value});
            }
        }
    }
    tw_put(record, &(Entry){OF_OBJECT, (int32_t)number}, sizeof(Entry));
    tw_put(record, tallies, 2 * bands * sizeof *tallies);
}

static gint compare_steps(gconstpointer a, gconstpointer b, gpointer unused)
{
    (void)unused;
    return (GPOINTER_TO_INT(a) > GPOINTER_TO_INT(b)) - (GPOINTER_TO_INT(a) < GPOINTER_TO_INT(b));
}

static double *area_of_step(GTree *steps, int32_t step)
{
    double *area = g_tree_lookup(steps, GINT_TO_POINTER(step));
    if (!area)
        g_tree_insert(steps, GINT_TO_POINTER(step), area = g_new0(double, 1));
    return area;
}

static gboolean put_step(gpointer step, gpointer area, gpointer record)
{
    tw_put(record, &(Entry){OF_STEP, GPOINTER_TO_INT(step)}, sizeof(Entry));
    tw_put(record, area, sizeof(double));
    return FALSE;
}

static void put_hypsometry(const Block *block, GByteArray *record)
{
    g_autoptr(GTree) steps = g_tree_new_full(compare_steps, NULL, NULL, g_free);
    double height = tw_length_metres(json_object_get(block->inventory->settings, "elevation_step")), *area = NULL,
           last = NAN;
    for (size_t i = 0; i < block->pixels; i++) {
        double step = floor(band_of(block, TW_TALLIED_TERRAIN, 0)[i] / height);
        if (!block->in_objects[i] || !(fabs(step) < 1e6))
            continue;
        area = step == last ? area : area_of_step(steps, (int32_t)(last = step));
        *area += block->areas[i];
    }
    g_tree_foreach(steps, put_step, record);
}

/* Only mapped pixels count. `tallies` gets how they agree. */
static bool put_covers(const Block *block, const int32_t *owners, GByteArray *record, uint64_t *tallies, GError **error)
{
    const TwInventory *inventory = block->inventory;
    g_autofree float *classes = NULL;
    if (!tw_map_values(inventory->job, inventory->map, model_layer(inventory), block->window, &classes, error))
        return false;
    for (size_t first = 0, end = 0; first < block->pixels; first = end) {
        TwCoverOfShape cover = {0, 0};
        for (; end < block->pixels && owners[end] == owners[first]; end++) {
            bool mapped = block->in_objects[end] || !isnan(classes[end]);
            tallies[2 * block->in_objects[end] + (owners[end] >= 0)] += mapped;
            cover.area += mapped ? block->areas[end] : 0;
            cover.in_objects += block->in_objects[end] ? block->areas[end] : 0;
        }
        if (owners[first] >= 0) {
            tw_put(record, &(Entry){OF_SHAPE, owners[first]}, sizeof(Entry));
            TW_PUT(record, cover);
        }
    }
    return true;
}

static bool measure_block(void *data, size_t number, GByteArray *record, uint64_t *tallies, GError **error)
{
    const Context *context = data;
    const TwInventory *inventory = context->inventory;
    const GArray *near = context->near[number];
    Block block = {inventory, tw_region_block(inventory->job->region, number)->window};
    if (!near && !inventory->known)
        return true;
    block.pixels = tw_window_pixels(block.window);
    g_autofree float *bands = block.bands = g_new(float, inventory->first[TW_TALLIED_GROUPS] * block.pixels);
    g_autofree float *areas = block.areas = g_new(float, block.pixels);
    g_autofree uint8_t *in_objects = block.in_objects = g_malloc0(block.pixels);
    g_autofree int32_t *owners = inventory->known ? g_new(int32_t, block.pixels) : NULL;
    if (near && !read_bands(&block, error))
        return false;
    tw_pixel_areas(&inventory->job->region->grid, block.window, areas);
    if (owners)
        tw_shapes_burn(inventory->known, block.window, owners);
    for (size_t i = 0; owners && i < block.pixels; i++)
        band_of(&block, TW_TALLIED_INVENTORY, 0)[i] = owners[i] >= 0;
    for (guint i = 0; near && i < near->len; i++)
        put_object(&block, g_array_index(near, uint32_t, i), record);
    if (near && inventory->elevation)
        put_hypsometry(&block, record);
    return !owners || put_covers(&block, owners, record, tallies, error);
}

static bool merge_records(TwInventory *inventory, const TwKey *keys, GError **error)
{
    size_t width = 2 * inventory->first[TW_TALLIED_GROUPS];
    for (size_t block = 0; block < inventory->job->region->blocks->len; block++) {
        g_autoptr(GBytes) record = tw_journal_read(inventory->map->set.journal, keys[block], error);
        if (!record)
            return false;
        for (TwCursor cursor = tw_cursor(record); cursor.left > 0;) {
            Entry entry;
            TW_TAKE(&cursor, entry);
            for (size_t i = 0; entry.kind == OF_OBJECT && i < width; i++)
                add_tally(&inventory->tallies[(size_t)entry.number * width + i],
                          tw_take_view(&cursor, sizeof(TwTally)));
            if (entry.kind == OF_STEP)
                *area_of_step(inventory->hypsometry, entry.number) +=
                    *(const double *)tw_take_view(&cursor, sizeof(double));
            if (entry.kind != OF_SHAPE)
                continue;
            const TwCoverOfShape *cover = tw_take_view(&cursor, sizeof *cover);
            inventory->covers[entry.number].area += cover->area;
            inventory->covers[entry.number].in_objects += cover->in_objects;
        }
    }
    for (int i = 0; i < 4; i++)
        inventory->agreement[i / 2][i % 2] = tw_map_tally(inventory->job, keys, i);
    return true;
}

static void free_list(gpointer list)
{
    if (list)
        g_array_unref(list);
}

bool tw_measure_objects(TwInventory *inventory, GError **error)
{
    TwJob *job = inventory->job;
    size_t count = inventory->objects->items->len, blocks = job->region->blocks->len,
           bands = inventory->first[TW_TALLIED_GROUPS];
    inventory->tallies = g_new0(TwTally, tw_is_root() ? 2 * bands * count : 0);
    inventory->covers = g_new0(TwCoverOfShape, inventory->known ? inventory->known->items->len : 0);
    inventory->hypsometry = g_tree_new_full(compare_steps, NULL, NULL, g_free);
    if (bands == 0)
        return true;
    g_autoptr(GPtrArray) near = g_ptr_array_new_with_free_func(free_list);
    g_ptr_array_set_size(near, (gint)blocks);
    for (uint32_t i = 0; i < count; i++) {
        g_autoptr(GArray) reached =
            tw_region_blocks_in(job->region, tw_window_grow(tw_object(inventory->objects, i)->reach,
                                                            inventory->rings ? inventory->buffer : 0));
        for (guint k = 0; k < reached->len; k++) {
            gpointer *list = &near->pdata[g_array_index(reached, uint32_t, k)];
            *list = g_array_append_val(*list ? *list : g_array_new(FALSE, FALSE, sizeof i), i);
        }
    }
    TwKey *keys = tw_map_keys(job, inventory->map, inventory->key, (const char *[]){model_layer(inventory), NULL});
    tw_add_selection_keys(job, inventory->statistics, 0, keys);
    tw_add_selection_keys(job, inventory->elevation, 1, keys);
    for (size_t block = 0; inventory->reference && block < blocks; block++)
        tw_reference_key(inventory->reference, tw_region_block(job->region, block)->window, &keys[block]);
    tw_key_add(&inventory->key, keys, blocks * sizeof *keys);
    return tw_map_blocks(job, "objects", keys, measure_block, &(Context){inventory, (GArray **)near->pdata}, error) &&
           tw_agree(!tw_is_root() || merge_records(inventory, keys, error), error);
}
