#include "graph/region.h"

#include "base/message.h"
#include "cluster/cluster.h"
#include "graph/inputs.h"
#include "raster/crs.h"

#include <math.h>

enum {
    BLOCK_SIDE = 256,
    UNALIGNED_SIDE = 1024, /* a file's blocks on the rim of a window are inflated twice, so the window must be large */
    WIDEST_STRIP = 8192,
    MOST_VALUES = 16 << 20,   /* of all bands in a block */
    CACHED_VALUES = 12 << 20, /* that fit GDAL's cache */
    CELL_SIDE = 1024,
    MOST_BLOCKS = 4000000,
    LONGEST_SIDE = 2000000,
};

static TwView *open_one_view(const json_t *path, GError **error)
{
    json_auto_t *patterns = json_pack("[O]", path);
    g_autoptr(GPtrArray) paths = tw_find_files(patterns, TW_RASTER_ENDINGS, error);
    if (paths && paths->len > 1)
        return tw_fail_null(error, TW_ERROR_USAGE, "%s: matches %u files, and one is needed here",
                            json_string_value(path), paths->len);
    g_autoptr(GPtrArray) views = paths ? tw_open_views(paths, NULL, NULL, error) : NULL;
    return views ? g_ptr_array_steal_index(views, 0) : NULL;
}

/* A grid of another CRS or resolution over the same ground, with pixel edges on multiples of the resolution. */
static bool derive_grid(const TwConfig *config, const char *crs, TwGrid *grid, GError **error)
{
    TwGrid from = *grid;
    TwBox box = tw_grid_box(&from, from.extent);
    double x[2] = {(box.left + box.right) / 2, (box.left + box.right) / 2 + from.size_x},
           y[2] = {(box.top + box.bottom) / 2, (box.top + box.bottom) / 2 + from.size_y};
    crs = crs ? crs : from.crs;
    tw_crs_transform(from.crs, crs, 2, x, y);
    double own = hypot(x[1] - x[0], y[1] - y[0]) / G_SQRT2, digit = pow(10, floor(log10(own)) - 1);
    double size = tw_json_number(config->values, "region.resolution", round(own / digit) * digit);
    if (isnan(own) || !tw_grid_init(grid, crs, (double[]){floor(x[0] / size) * size, floor(y[0] / size) * size},
                                    (double[]){size, size}, 1, 1))
        return tw_config_fail(config, "region", error, "the input does not lie on a grid of that CRS and resolution");
    *grid = tw_grid_with_extent(grid, tw_crs_window(grid, from.crs, box));
    return true;
}

static bool choose_grid(const TwConfig *config, TwGrid *grid, GError **error)
{
    const json_t *like = tw_json_at(config->values, "region.grid");
    g_autoptr(TwView) view = like ? open_one_view(like, error) : NULL;
    const char *crs = NULL;
    if ((like && !view) ||
        !tw_config_crs(config, "region.crs", tw_json_text(config->values, "region.crs"), &crs, error))
        return false;
    if (view)
        *grid = view->header.grid;
    crs = crs && *grid->crs && tw_crs_same(crs, grid->crs) ? NULL : crs;
    bool same_size = tw_json_number(config->values, "region.resolution", grid->size_x) == grid->size_x;
    return (!crs && same_size) || derive_grid(config, crs, grid, error);
}

static bool crop_to_box(const TwConfig *config, const char *key, const char *crs, const TwGrid *grid, TwWindow *extent,
                        GError **error)
{
    const json_t *numbers = tw_json_at(config->values, key);
    TwBox box = {json_number_value(json_array_get(numbers, 0)), json_number_value(json_array_get(numbers, 1)),
                 json_number_value(json_array_get(numbers, 2)), json_number_value(json_array_get(numbers, 3))};
    if (!numbers)
        return true;
    if (json_array_size(numbers) != 4 || box.left >= box.right || box.bottom >= box.top)
        return tw_config_fail(config, key, error, "give four numbers: left, bottom, right and top");
    *extent = tw_window_intersection(*extent, tw_crs_window(grid, crs ? crs : tw_crs_degrees(), box));
    TwBox own = tw_grid_box(grid, grid->extent);
    return !tw_window_is_empty(*extent) ||
           tw_config_fail(config, key, error,
                          "lies outside the input, which covers [%.10g, %.10g, %.10g, %.10g] in %s. Degrees go in "
                          "region.lonlat, longitude first",
                          own.left, own.bottom, own.right, own.top, tw_crs_name(grid->crs));
}

static bool crop(const TwConfig *config, TwRegion *region, GError **error)
{
    TwWindow extent = region->grid.extent, outlined = {0};
    if (!crop_to_box(config, "region.box", region->grid.crs, &region->grid, &extent, error) ||
        !crop_to_box(config, "region.lonlat", NULL, &region->grid, &extent, error))
        return false;
    const char *path = tw_json_text(config->values, "region.path");
    if (path && !(region->outline = tw_shapes_load(&region->grid, path, &(TwShapeQuery){0}, error)))
        return false;
    for (guint i = 0; path && i < region->outline->items->len; i++)
        outlined = tw_window_union(outlined, tw_window_intersection(tw_shape(region->outline, i)->reach, extent));
    if (path && tw_window_is_empty(outlined))
        return tw_fail(error, TW_ERROR_INPUT, "%s: lies outside the input%s", path,
                       region->outline->swapped ? "; its x and y are swapped" : "");
    region->grid = tw_grid_with_extent(&region->grid, path ? outlined : extent);
    return true;
}

static bool open_mask(const TwConfig *config, TwRegion *region, GError **error)
{
    const json_t *mask = tw_json_at(config->values, "region.mask");
    if (!mask)
        return true;
    const char *path = json_string_value(mask);
    if (tw_is_vector_file(path) || g_str_has_suffix(path, ".zip")) {
        const TwShapes *shapes = region->mask_shapes = tw_shapes_load(&region->grid, path, &(TwShapeQuery){0}, error);
        if (!tw_agree(shapes != NULL, error))
            return false;
        if (shapes->outside == shapes->items->len && shapes->swapped > 0)
            return tw_fail(error, TW_ERROR_INPUT, "%s: misses the region; its x and y are swapped", path);
    } else if (!(region->mask_raster = open_one_view(mask, error)) ||
               !tw_view_place(region->mask_raster, &region->grid, &region->whole, "near", error)) {
        return false;
    }
    if (region->mask_raster ? !tw_window_meets(region->mask_raster->reach, region->grid.extent)
                            : region->mask_shapes->outside == region->mask_shapes->items->len)
        tw_warn("%s lies outside the region, and masks nothing", path);
    return true;
}

/* Adds what is left of a window outside some earlier tiles. */
static void add_uncovered(TwRegion *region, TwWindow window, uint32_t group, const TwWindow *earlier, size_t count)
{
    if (tw_window_is_empty(window))
        return;
    if (count == 0) {
        g_autoptr(GArray) outlined = region->outline ? tw_shapes_in(region->outline, window) : NULL;
        if (!outlined || outlined->len > 0)
            g_array_append_val(region->blocks, ((TwBlock){window, group}));
        return;
    }
    TwWindow hole = tw_window_intersection(window, *earlier);
    if (tw_window_is_empty(hole))
        hole = (TwWindow){window.column, window.row, 0, 0};
    int32_t right = hole.column + hole.width, bottom = hole.row + hole.height;
    TwWindow around[] = {{window.column, window.row, window.width, hole.row - window.row},
                         {window.column, hole.row, hole.column - window.column, hole.height},
                         {right, hole.row, window.column + window.width - right, hole.height},
                         {window.column, bottom, window.width, window.row + window.height - bottom}};
    for (size_t i = 0; i < G_N_ELEMENTS(around); i++)
        add_uncovered(region, around[i], group, earlier + 1, count - 1);
}

/* Blocks are whole blocks of the files where that can be. Strips are taken a few at a time. */
static TwWindow first_block(const TwTile *tile, bool is_series)
{
    if (!tile->aligned)
        return (TwWindow){0, 0, is_series ? UNALIGNED_SIDE : BLOCK_SIDE, is_series ? UNALIGNED_SIDE : BLOCK_SIDE};
    int32_t width = tile->block_width * MAX(BLOCK_SIDE / tile->block_width, 1);
    width = width > WIDEST_STRIP ? WIDEST_STRIP / 2 : width;
    int32_t rows = MAX(BLOCK_SIDE * BLOCK_SIDE / MAX(width, BLOCK_SIDE), 32),
            height = tile->block_height * MAX(rows / tile->block_height, 1);
    height = (int64_t)width * height > UNALIGNED_SIDE * UNALIGNED_SIDE ? rows : height;
    return (TwWindow){tile->window.column, tile->window.row, width, height};
}

static void cut_tile(TwRegion *region, const TwTile *tiles, uint32_t index, const TwLayout *input)
{
    TwWindow part = tw_window_intersection(tiles[index].window, region->grid.extent),
             first = first_block(&tiles[index], input->is_series);
    if (input->block_side > 0)
        first = (TwWindow){0, 0, input->block_side, input->block_side};
    while (!input->is_series && !input->block_side && first.height > 8 &&
           tw_window_pixels(first) * input->band_count > MOST_VALUES)
        first.height = (first.height + 1) / 2;
    g_autoptr(GArray) earlier = g_array_new(FALSE, FALSE, sizeof(TwWindow));
    for (uint32_t i = 0; i < index; i++)
        if (tw_window_meets(tiles[i].window, part))
            g_array_append_val(earlier, tiles[i].window);
    /* A window with a halo needs the file's blocks all round it. In a swath, three rows of them stay in the cache. */
    size_t fitting = CACHED_VALUES / (3 * tw_window_pixels(first) * MAX(input->band_count, 1));
    int64_t swath =
        input->is_series ? INT32_MAX : (int64_t)CLAMP(fitting, 6, 34) * first.width - 2 * (int64_t)first.width;
    uint32_t group = region->blocks->len > 0 ? tw_region_block(region, region->blocks->len - 1)->group + 1 : 0;
    int32_t left = first.column + tw_round_down(part.column - first.column, first.width);
    TwWindow block = first;
    for (block.row = first.row + tw_round_down(part.row - first.row, first.height); block.row < part.row + part.height;
         block.row += block.height)
        for (block.column = left; block.column < part.column + part.width; block.column += block.width)
            add_uncovered(region, tw_window_intersection(block, part),
                          group + (uint32_t)((block.column - left) / swath), (const TwWindow *)(void *)earlier->data,
                          earlier->len);
}

static bool cut_into_blocks(const TwConfig *config, TwRegion *region, const TwLayout *input, GError **error)
{
    TwTile *tiles = (TwTile *)(void *)region->tiles->data;
    double pixels = 0;
    for (guint i = 0; i < input->tiles->len; i++) {
        TwGrid own = tw_grid_with_extent(&input->grid, tiles[i].window);
        if (!tw_grid_place(&region->grid, &own, &tiles[i].window) || !tw_crs_close(&own, region->grid.crs))
            tiles[i] = (TwTile){.window = tw_crs_window(&region->grid, own.crs, tw_grid_box(&own, own.extent)),
                                .name = tiles[i].name};
        pixels += (double)tw_window_pixels(tw_window_intersection(tiles[i].window, region->grid.extent));
    }
    TwWindow extent = region->grid.extent;
    if (MAX(extent.width, extent.height) > LONGEST_SIDE || pixels > (double)MOST_BLOCKS * BLOCK_SIDE * BLOCK_SIDE)
        return tw_config_fail(config, "region", error,
                              "a map of %d x %d pixels is past the limit of 2 million a side and 260 billion in all",
                              extent.width, extent.height);
    for (guint i = 0; i < input->tiles->len; i++)
        cut_tile(region, tiles, i, input);
    return region->blocks->len > 0 || tw_config_fail(config, "region", error, "no input lies in the region");
}

TwRegion *tw_region_new(const TwConfig *config, const TwLayout *first_input, GError **error)
{
    g_autoptr(TwRegion) region = g_new0(TwRegion, 1);
    region->grid = region->whole = first_input->grid;
    region->tiles = g_array_copy(first_input->tiles);
    region->blocks = g_array_new(FALSE, FALSE, sizeof(TwBlock));
    if (!choose_grid(config, &region->grid, error) || !tw_agree(crop(config, region, error), error) ||
        !open_mask(config, region, error) || !cut_into_blocks(config, region, first_input, error))
        return NULL;
    region->key = tw_grid_key(&region->grid);
    TwKey none = {{0, 0}};
    TwKey stamps[3] = {region->outline ? region->outline->stamp : none,
                       region->mask_shapes ? region->mask_shapes->stamp : none,
                       region->mask_raster ? region->mask_raster->header.stamp : none};
    TW_KEY_ADD(&region->key, stamps);
    return g_steal_pointer(&region);
}

void tw_region_free(TwRegion *region)
{
    g_clear_pointer(&region->outline, tw_shapes_free);
    g_clear_pointer(&region->mask_shapes, tw_shapes_free);
    g_clear_pointer(&region->mask_raster, tw_view_free);
    g_clear_pointer(&region->cells, g_hash_table_unref);
    g_array_unref(region->blocks);
    g_array_unref(region->tiles);
    g_free(region);
}

/* The cells of the index that a window meets. */
static TwWindow cells_under(const TwRegion *region, TwWindow window)
{
    TwWindow extent = region->grid.extent, part = tw_window_intersection(window, extent);
    if (tw_window_is_empty(part))
        return part;
    int32_t column = (part.column - extent.column) / CELL_SIDE, row = (part.row - extent.row) / CELL_SIDE;
    return (TwWindow){column, row, (part.column + part.width - 1 - extent.column) / CELL_SIDE - column + 1,
                      (part.row + part.height - 1 - extent.row) / CELL_SIDE - row + 1};
}

static gpointer cell_key(TwWindow cells, size_t index)
{
    return GUINT_TO_POINTER((guint)(cells.row + (int32_t)index / cells.width) << 16 |
                            (guint)(cells.column + (int32_t)index % cells.width));
}

static void index_blocks(TwRegion *region)
{
    region->cells = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (uint32_t block = 0; block < region->blocks->len; block++) {
        TwWindow cells = cells_under(region, tw_region_block(region, block)->window);
        for (size_t i = 0; i < tw_window_pixels(cells); i++) {
            if (!g_hash_table_contains(region->cells, cell_key(cells, i)))
                g_hash_table_insert(region->cells, cell_key(cells, i), g_array_new(FALSE, FALSE, sizeof block));
            g_array_append_val(g_hash_table_lookup(region->cells, cell_key(cells, i)), block);
        }
    }
}

GArray *tw_region_blocks_in(TwRegion *region, TwWindow window)
{
    if (!region->cells)
        index_blocks(region);
    GArray *found = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    TwWindow cells = cells_under(region, window);
    for (size_t i = 0; i < tw_window_pixels(cells); i++) {
        const GArray *blocks = g_hash_table_lookup(region->cells, cell_key(cells, i));
        for (guint k = 0; blocks && k < blocks->len; k++) {
            uint32_t block = g_array_index(blocks, uint32_t, k);
            TwWindow shared =
                cells_under(region, tw_window_intersection(tw_region_block(region, block)->window, window));
            if (!tw_window_is_empty(shared) && cell_key(shared, 0) == cell_key(cells, i)) /* so that it is found once */
                g_array_append_val(found, block);
        }
    }
    return found;
}

static void keep_where(TwShapes *shapes, bool covered, TwWindow window, uint8_t *inside)
{
    if (!shapes)
        return;
    g_autofree int32_t *owner = g_new(int32_t, tw_window_pixels(window));
    tw_shapes_burn(shapes, window, owner);
    for (size_t i = 0; i < tw_window_pixels(window); i++)
        inside[i] &= (owner[i] >= 0) == covered;
}

bool tw_region_inside(const TwRegion *region, TwWindow window, uint8_t *inside, GError **error)
{
    size_t count = tw_window_pixels(window);
    memset(inside, 1, count);
    keep_where(region->outline, true, window, inside);
    keep_where(region->mask_shapes, false, window, inside);
    if (!region->mask_raster)
        return true;
    g_autofree float *mask = g_new(float, count);
    if (!tw_view_read(region->mask_raster, (int[]){0}, 1, window, mask, error))
        return false;
    for (size_t i = 0; i < count; i++)
        inside[i] &= mask[i] == 0 || isnan(mask[i]);
    return true;
}
