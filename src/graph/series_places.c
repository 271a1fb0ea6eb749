/* Where the products of a series lie, and which of them can be used. */
#include "graph/series.h"

#include "base/message.h"
#include "catalog/census.h"
#include "catalog/names.h"
#include "raster/crs.h"

static TwProduct *product_at(const TwSeriesState *state, guint index)
{
    return state->catalog->products->pdata[index];
}

static void clear_coverage(gpointer coverage)
{
    g_array_unref(((TwCoverage *)coverage)->products);
}

/* A coverage for each footprint among some products, in order of first appearance. */
static GArray *find_coverages(const GPtrArray *products, const TwGrid *grid)
{
    GArray *coverages = g_array_new(FALSE, FALSE, sizeof(TwCoverage));
    g_array_set_clear_func(coverages, clear_coverage);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < products->len; i++) {
        const TwFootprint *footprint = ((const TwProduct *)products->pdata[i])->footprint;
        if (footprint && !g_hash_table_contains(places, footprint)) {
            TwCoverage coverage = {footprint, .products = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
            coverage.warped = grid && !(tw_grid_place(grid, &footprint->grid, &coverage.reach) &&
                                        tw_crs_close(&footprint->grid, grid->crs));
            if (coverage.warped)
                coverage.reach =
                    tw_crs_window(grid, footprint->grid.crs, tw_grid_box(&footprint->grid, footprint->grid.extent));
            g_hash_table_insert(places, (gpointer)footprint, GUINT_TO_POINTER(coverages->len));
            g_array_append_val(coverages, coverage);
        }
        if (footprint)
            g_array_append_val(
                g_array_index(coverages, TwCoverage, GPOINTER_TO_UINT(g_hash_table_lookup(places, footprint))).products,
                i);
    }
    return coverages;
}

/* The lattice that most products lie on. */
static const TwGrid *commonest_grid(const TwSeriesState *state)
{
    g_autoptr(GArray) coverages = find_coverages(state->catalog->products, NULL);
    g_autoptr(GHashTable) votes = g_hash_table_new_full(tw_key_hash, tw_key_equal, g_free, NULL);
    const TwGrid *best = NULL;
    guint most = 0;
    for (guint i = 0; i < coverages->len; i++) {
        const TwCoverage *coverage = &g_array_index(coverages, TwCoverage, i);
        TwKey key = tw_grid_key(&coverage->footprint->grid);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(votes, &key)) + coverage->products->len;
        g_hash_table_insert(votes, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(count));
        best = count > most ? &coverage->footprint->grid : best;
        most = MAX(most, count);
    }
    return best;
}

static void reject_off_grid(TwProduct *product, const TwGrid *grid)
{
    const TwGrid *own = &product->footprint->grid;
    g_autofree char *problem = g_strdup_printf(
        "its grid (pixels of %g at %.10g, %.10g) does not match that of the other products (pixels of %g at %.10g, "
        "%.10g)%s",
        own->size_x, own->left, own->top, grid->size_x, grid->left, grid->top,
        tw_crs_close(own, grid->crs) ? "" : ": it has another CRS. CU, AK and HI each need a run of their own");
    if (!product->files[0].problem)
        product->files[0].problem = g_intern_string(problem);
    product->footprint = NULL;
}

static gint compare_names(gconstpointer a, gconstpointer b, gpointer unused)
{
    (void)unused;
    return strcmp(a, b);
}

static void add_to_tile(GTree *tiles, const char *name, const TwCoverage *coverage)
{
    TwTile own = {coverage->reach, coverage->footprint->block_width, coverage->footprint->block_height,
                  !coverage->warped, name};
    TwTile *tile = g_tree_lookup(tiles, name);
    if (!tile) {
        g_tree_insert(tiles, (gpointer)name, g_memdup2(&own, sizeof own));
        return;
    }
    tile->aligned &= own.aligned && own.window.column == tile->window.column && own.window.row == tile->window.row;
    tile->window = tw_window_union(tile->window, own.window);
}

static gboolean append_tile(gpointer name, gpointer tile, gpointer state)
{
    (void)name;
    TwLayout *layout = &((TwSeriesState *)state)->layout;
    g_array_append_vals(layout->tiles, tile, 1);
    return FALSE;
}

static bool check_named_tiles(const TwNode *node, const TwSeriesState *state, GError **error)
{
    TW_JSON_EACH (typed, state->catalog->request.tiles) {
        const char *last = NULL;
        bool found = false;
        for (guint i = 0; i < state->catalog->products->len && !found; last = product_at(state, i++)->tile)
            found = product_at(state, i)->tile != last &&
                    tw_tile_matches(product_at(state, i)->tile, json_string_value(typed));
        if (!found)
            return tw_fail(error, TW_ERROR_INPUT, "%s: no product of %s lies in tile %s, which region.tiles names",
                           tw_json_text_at(json_object_get(state->settings, "path"), 0), node->group,
                           json_string_value(typed));
    }
    return true;
}

/* Tells of one bad file. False if that ends the run. */
static bool tell(const TwNode *node, const char *product, const char *message, GError **error)
{
    const TwGraph *graph = node->graph;
    if (graph->on_problem)
        graph->on_problem(graph->problem_context, message);
    else if (!tw_json_is(graph->config->values, "on_bad_input", "skip"))
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s. `tilewood plan` names every bad file; `on_bad_input: skip` leaves them out", message);
    else if (product)
        json_array_append_new(
            json_object_get(node->report, "skipped"),
            json_pack("{so so}", "product", tw_json_string(product), "problem", tw_json_string(message)));
    return true;
}

static bool tell_problems(const TwNode *node, const TwSeriesState *state, const TwProduct *product, GError **error)
{
    g_autofree char *name = tw_product_name(product);
    for (const TwProductFile *file = product->files; file < product->files + state->catalog->request.plane_count;
         file++) {
        g_autofree char *message = file->problem ? tw_file_problem(file) : NULL;
        if (message && !tell(node, file == tw_product_problem(state->catalog, product) ? name : NULL, message, error))
            return false;
    }
    return true;
}

static bool fail_unreadable(TwNode *node, const TwSeriesState *state, GError **error)
{
    for (guint i = 0; node->graph->on_problem && i < state->catalog->products->len; i++)
        tell_problems(node, state, product_at(state, i), NULL);
    node->report = tw_census(state->catalog->products);
    g_autofree char *message = tw_file_problem(tw_product_problem(state->catalog, product_at(state, 0)));
    return tw_fail(error, TW_ERROR_INPUT, "%s. No product can be read", message);
}

bool tw_series_find_layout(TwNode *node, TwSeriesState *state, GError **error)
{
    const TwGrid *grid = commonest_grid(state);
    if (!grid)
        return fail_unreadable(node, state, error);
    g_autoptr(GArray) coverages = find_coverages(state->catalog->products, grid);
    g_autoptr(GTree) tiles = g_tree_new_full(compare_names, NULL, NULL, g_free);
    TwWindow extent = {0};
    for (guint i = 0; i < coverages->len; i++) {
        const TwCoverage *coverage = &g_array_index(coverages, TwCoverage, i);
        for (guint k = 0; k < coverage->products->len; k++) {
            TwProduct *product = product_at(state, g_array_index(coverage->products, uint32_t, k));
            if (coverage->warped && product->family->fixed_grid) {
                reject_off_grid(product, grid);
            } else if (!tw_product_problem(state->catalog, product)) {
                add_to_tile(tiles, product->tile, coverage);
                extent = tw_window_union(extent, coverage->reach);
            }
        }
    }
    if (tw_window_is_empty(extent))
        return fail_unreadable(node, state, error);
    state->layout = (TwLayout){tw_grid_with_extent(grid, extent), g_array_new(FALSE, FALSE, sizeof(TwTile)), true};
    g_tree_foreach(tiles, append_tile, state);
    return check_named_tiles(node, state, error);
}

/* By tile: whether any of its products meets the region. A tile of which no header could be read has no entry. */
static GHashTable *find_tiles_in_region(const TwSeriesState *state, TwWindow region, GHashTable *footprints_inside)
{
    GHashTable *inside = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) coverages = find_coverages(state->catalog->products, &state->grid);
    for (guint i = 0; i < coverages->len; i++) {
        const TwCoverage *coverage = &g_array_index(coverages, TwCoverage, i);
        bool meets = tw_window_meets(coverage->reach, region);
        if (meets)
            g_hash_table_add(footprints_inside, (gpointer)coverage->footprint);
        for (guint k = 0; k < coverage->products->len; k++) {
            gpointer tile = (gpointer)product_at(state, g_array_index(coverage->products, uint32_t, k))->tile;
            g_hash_table_insert(inside, tile, GINT_TO_POINTER(meets || g_hash_table_lookup(inside, tile)));
        }
    }
    return inside;
}

static bool find_usable(TwNode *node, TwSeriesState *state, GError **error)
{
    const TwCatalog *catalog = state->catalog;
    g_autoptr(GHashTable) footprints = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) tiles = find_tiles_in_region(state, state->grid.extent, footprints);
    state->usable = g_ptr_array_new();
    for (guint i = 0; i < catalog->unlistable->len; i++)
        if (!tell(node, "", catalog->unlistable->pdata[i], error))
            return false;
    for (guint i = 0; i < catalog->products->len; i++) {
        TwProduct *product = product_at(state, i);
        bool matters = g_hash_table_lookup(tiles, product->tile) || !g_hash_table_contains(tiles, product->tile);
        if (!tw_product_problem(catalog, product) && g_hash_table_contains(footprints, product->footprint))
            g_ptr_array_add(state->usable, product);
        else if (matters && !tell_problems(node, state, product, error))
            return false;
    }
    size_t skipped = json_array_size(json_object_get(node->report, "skipped"));
    if (skipped > 0)
        tw_warn("%zu damaged products are left out, among them %s", skipped,
                tw_json_text(json_array_get(json_object_get(node->report, "skipped"), 0), "problem"));
    return state->usable->len > 0 || tw_fail(error, TW_ERROR_INPUT, "%s: no product lies in the region",
                                             tw_json_text_at(json_object_get(state->settings, "path"), 0));
}

bool tw_series_place(TwNode *node, TwSeriesState *state, GError **error)
{
    if (!find_usable(node, state, error))
        return false;
    state->coverages = find_coverages(state->usable, &state->grid);
    for (guint i = 0; i < state->coverages->len; i++) {
        TwCoverage *coverage = &g_array_index(state->coverages, TwCoverage, i);
        g_autofree TwKey *stamps = g_new(TwKey, coverage->products->len);
        for (guint k = 0; k < coverage->products->len; k++) {
            const TwProduct *product = state->usable->pdata[g_array_index(coverage->products, uint32_t, k)];
            stamps[k] = product->stamp;
            for (size_t band = 0; band < state->band_count; band++)
                state->plan.floats |= product->files[band].encoding->samples >= TW_SAMPLES_OTHER;
        }
        tw_key_add(&coverage->key, stamps, coverage->products->len * sizeof *stamps);
    }
    return true;
}
