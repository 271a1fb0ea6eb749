/* The operation `path`: the bands of any rasters, on the job's grid. */
#include "base/text.h"
#include "catalog/catalog.h"
#include "cluster/cluster.h"
#include "graph/inputs.h"
#include "graph/node.h"
#include "raster/crs.h"

#include <math.h>

// clang-format off
static const TwOption OPTIONS[] = {
    {"path", TW_PATH, TW_LIST | TW_REQUIRED, .help = "Any rasters that GDAL reads. Files that cover the same ground are stacked as bands, and others are joined as tiles."},
    {"combine", TW_CHOICE, .choices = "bands|tiles", .help = "What all the files are. It is needed where two overlap by 50 to 90 %, or some tiles lie on others."},
    {"bands", TW_TEXT, TW_LIST, .help = "A name for each band. By default their descriptions, or b1, b2 and so on."},
    {"exclude", TW_RANGE, TW_LIST, .least = 1, .greatest = 65535, .help = "Bands to leave out, by number, such as 104-108."},
    {"type", TW_CHOICE, .fallback = "value", .choices = "value|class", .help = "Classes are resampled to the nearest pixel."},
    {"resample", TW_CHOICE, .choices = "nearest|bilinear|average", .help = "By default a finer raster is averaged and any other is interpolated, but complex bands take the nearest pixel."},
    {"scale", TW_NUMBER, .help = "Multiplies the values, after any scale that the file declares."},
    {"offset", TW_NUMBER, .help = "Is then added."},
    {"nodata", TW_NUMBER, .help = "A value that means no data, besides what the file declares."},
    {"crs", TW_TEXT, .help = "The CRS of a file that has coordinates but no CRS."},
    {0},
};
// clang-format on

enum { MOST_OPEN_TILES = 16, VALUES_AT_ONCE = 8 << 20 };

typedef struct {
    guint view; /* in a tile */
    int band;
} Origin;

typedef struct {
    GPtrArray *views; /* tile after tile */
    guint stack;      /* the views in a tile */
    bool tiled;
    GArray *origins; /* of each band */
} Raster;

static TwView *view_at(const Raster *raster, guint index)
{
    return raster->views->pdata[index];
}

/* Sets tiles[i] to the first view that covers the same ground as view i. */
static bool find_tiles(const TwNode *node, guint *tiles, GError **error)
{
    const Raster *raster = node->state;
    const char *combine = tw_json_text(node->settings, "combine");
    g_autofree TwWindow *places = g_new(TwWindow, raster->views->len);
    for (guint i = 0; i < raster->views->len; i++) {
        const TwGrid *own = &view_at(raster, i)->header.grid;
        places[i] = tw_crs_window(&view_at(raster, 0)->header.grid, own->crs, tw_grid_box(own, own->extent));
        tiles[i] = g_strcmp0(combine, "bands") == 0 ? 0 : i;
        for (guint k = 0; !combine && k < i && tiles[i] == i; k++) {
            double overlap = (double)tw_window_pixels(tw_window_intersection(places[i], places[k])) /
                             (double)MAX(tw_window_pixels(places[i]), tw_window_pixels(places[k]));
            if (overlap > 0.5 && overlap < 0.9)
                return tw_node_fail(node, "combine", error,
                                    "%s and %s overlap by %.0f %%; say whether the files are `bands` or `tiles`",
                                    view_at(raster, k)->path, view_at(raster, i)->path, 100 * overlap);
            tiles[i] = overlap > 0.5 ? tiles[k] : i;
        }
    }
    return true;
}

/* Files pair off by their places in the stacks, so their names must run in the same order. */
static bool is_like_first_tile(const Raster *raster, guint index)
{
    guint model = index % raster->stack;
    return view_at(raster, index)->header.band_count == view_at(raster, model)->header.band_count &&
           (model == 0 || (strcmp(view_at(raster, index - 1)->path, view_at(raster, index)->path) < 0) ==
                              (strcmp(view_at(raster, model - 1)->path, view_at(raster, model)->path) < 0));
}

/* Puts the views tile after tile. Each tile must be a stack like the first. */
static bool arrange_tiles(const TwNode *node, json_t *bands_of_views, GError **error)
{
    Raster *raster = node->state;
    guint count = raster->views->len, placed = 0;
    g_autofree guint *tiles = g_new(guint, count);
    g_autofree TwView **views = g_memdup2(raster->views->pdata, count * sizeof *raster->views->pdata);
    if (!find_tiles(node, tiles, error))
        return false;
    for (guint i = count; i-- > 0;)
        if (tiles[i] != 0)
            json_array_remove(bands_of_views, i);
    raster->stack = (guint)json_array_size(bands_of_views);
    raster->tiled = raster->stack < count;
    const TwView *odd = NULL;
    for (guint tile = 0; tile < count; tile++) {
        guint first = placed;
        for (guint i = tile; tiles[tile] == tile && i < count; i++) {
            if (tiles[i] != tile)
                continue;
            raster->views->pdata[placed] = views[i];
            odd = is_like_first_tile(raster, placed++) ? odd : views[i];
        }
        odd = placed > first && placed - first != raster->stack ? views[tile] : odd;
    }
    return !odd ||
           tw_fail(
               error, TW_ERROR_INPUT,
               "%s: covers other ground than %s, so it is a tile of the same layer, but the two have other numbers of "
               "files or bands, or their files are in another order. If each file is a tile, set %s.combine: tiles",
               odd->path, views[0]->path, node->key);
}

/* Whole numbers that are neither scaled nor interpolated stay 16 bits wide; all else is a float. */
static TwColumn choose_column(const TwNode *node, const Raster *raster, guint view)
{
    const TwHeader *header = &view_at(raster, view)->header;
    bool small = header->samples == TW_SAMPLES_UINT8 || header->samples == TW_SAMPLES_INT16;
    bool plain = header->scale == 1 && header->offset == 0 && !tw_json_at(node->settings, "scale") &&
                 !tw_json_at(node->settings, "offset");
    return TW_COLUMN(small && plain && !raster->tiled && view_at(raster, view)->aligned ? TW_INT16 : TW_FLOAT32);
}

static char *default_name(const json_t *described, size_t index)
{
    const char *own = tw_json_text(json_array_get(described, index), "name");
    bool usable = g_regex_match_simple("^[A-Za-z][A-Za-z0-9_]{0,30}$", own, 0, 0);
    TW_JSON_EACH (other, described)
        usable &= other_index == index || g_ascii_strcasecmp(tw_json_text(other, "name"), own) != 0;
    return usable ? g_strdup(own) : g_strdup_printf("b%zu", index + 1);
}

static bool add_band(TwNode *node, const json_t *described, size_t index, Origin origin, GError **error)
{
    Raster *raster = node->state;
    const json_t *excluded = json_object_get(node->settings, "exclude");
    const char *given = tw_json_text_at(json_object_get(node->settings, "bands"), index);
    const TwHeader *header = &view_at(raster, origin.view)->header;
    g_autofree char *name = given ? g_strdup(given) : default_name(described, index);
    if (excluded && tw_ranges_hold(excluded, (int)index + 1))
        return true;
    if (given && (!g_regex_match_simple("^[\\p{L}\\p{N}_+-]+$", given, 0, 0) ||
                  tw_json_index(json_object_get(node->settings, "bands"), given) != (int)index))
        return tw_node_fail(node, "bands", error, "'%s' is given twice, or has more than letters, digits, '_' and '-'",
                            given);
    for (int part = 0; part < (header->samples == TW_SAMPLES_COMPLEX ? 2 : 1); part++) {
        g_autofree char *full = g_strconcat(name,
                                            header->samples != TW_SAMPLES_COMPLEX ? ""
                                            : part                                ? "_imaginary"
                                                                                  : "_real",
                                            NULL);
        g_array_append_val(raster->origins, ((Origin){origin.view, origin.band + part * header->band_count}));
        tw_node_add_band(node, full, TW_COLUMN(TW_FLOAT32));
        json_array_append(json_object_get(node->report, "wavelengths"),
                          json_object_get(json_array_get(described, index), "wavelength"));
        g_autofree char *file = g_path_get_basename(view_at(raster, origin.view)->path);
        json_array_append_new(node->band_files, tw_json_string(file));
    }
    return true;
}

static bool add_bands(TwNode *node, const json_t *bands_of_views, GError **error)
{
    Raster *raster = node->state;
    json_auto_t *described = json_array();

    for (guint view = 0; view < raster->stack; view++)
        json_array_extend(described, json_array_get(bands_of_views, view));
    const json_t *names = json_object_get(node->settings, "bands");
    if (names && json_array_size(names) != json_array_size(described))
        return tw_node_fail(node, "bands", error, "gives %zu names, but %s has %zu bands", json_array_size(names),
                            view_at(raster, 0)->path, json_array_size(described));
    size_t index = 0;
    for (guint view = 0; view < raster->stack; view++)
        for (int band = 0; band < view_at(raster, view)->header.band_count; band++)
            if (!add_band(node, described, index++, (Origin){view, band}, error))
                return false;
    node->meaning = json_pack("{sI sO* sO* sO*}", "bands", (json_int_t)json_array_size(described), "scale",
                              json_object_get(node->settings, "scale"), "offset",
                              json_object_get(node->settings, "offset"), "names", names);
    return node->bands->len > 0 || tw_node_fail(node, "exclude", error, "leaves no band");
}

static bool open_raster(TwNode *node, GError **error)
{
    const char *crs = NULL;
    g_autofree char *crs_key = g_strconcat(node->key, ".crs", NULL);
    if (!tw_config_crs(node->graph->config, crs_key, tw_json_text(node->settings, "crs"), &crs, error))
        return false;
    g_autoptr(GPtrArray) paths = tw_find_files(json_object_get(node->settings, "path"), TW_RASTER_ENDINGS, error);
    json_auto_t *bands = json_array();
    GPtrArray *views = paths ? tw_open_views(paths, crs, bands, error) : NULL;
    if (!views)
        return false;
    node->state = g_memdup2(&(Raster){views, .origins = g_array_new(FALSE, FALSE, sizeof(Origin))}, sizeof(Raster));
    node->report = json_pack("{s[] s[]}", "files", "wavelengths");
    node->band_files = json_array();
    for (guint i = 0; i < views->len; i++)
        json_array_append_new(json_object_get(node->report, "files"), tw_json_string(paths->pdata[i]));
    return arrange_tiles(node, bands, error) && add_bands(node, bands, error);
}

static void raster_layout(const TwNode *node, TwLayout *layout)
{
    const Raster *raster = node->state;
    const TwGrid *first = &view_at(raster, 0)->header.grid;
    TwWindow extent = {0};
    for (guint i = 0; i < raster->views->len; i += raster->stack) {
        const TwHeader *header = &view_at(raster, i)->header;
        TwTile tile = {.block_width = header->block_width, .block_height = header->block_height};
        tile.aligned = header->north_up && tw_grid_place(first, &header->grid, &tile.window) &&
                       tw_crs_close(&header->grid, first->crs);
        if (!tile.aligned)
            tile.window = tw_crs_window(first, header->grid.crs, tw_grid_box(&header->grid, header->grid.extent));
        extent = tw_window_union(extent, tile.window);
        g_array_append_val(layout->tiles, tile);
    }
    layout->grid = tw_grid_with_extent(first, extent);
}

static bool bind_raster(TwNode *node, const TwRegion *region, GError **error)
{
    Raster *raster = node->state;
    const char *method = tw_json_text(node->settings, "resample");
    method =
        g_strcmp0(method, "nearest") == 0 || (!method && tw_json_is(node->settings, "type", "class")) ? "near" : method;
    bool any = false;
    for (guint i = 0; i < raster->views->len; i++) {
        TwView *view = view_at(raster, i);
        view->nodata = tw_json_number(node->settings, "nodata", NAN);
        if (!tw_view_place(view, &region->grid, &region->whole, method, error))
            return false;
        any |= tw_window_meets(view->reach, region->grid.extent);
        if (!any && (!raster->tiled || i + 1 == raster->views->len))
            return tw_fail(error, TW_ERROR_INPUT, "%s: lies outside the region", view->path);
    }
    for (guint band = 0; band < node->bands->len; band++)
        g_array_index(node->bands, TwBand, band).column =
            choose_column(node, raster, g_array_index(raster->origins, Origin, band).view);
    return true;
}

static double stamp_raster(const TwNode *node, TwWindow window, TwKey *key)
{
    const Raster *raster = node->state;
    for (guint i = 0; i < raster->views->len; i++)
        if (tw_window_meets(view_at(raster, i)->reach, window))
            TW_KEY_ADD(key, view_at(raster, i)->header.stamp);
    return (double)tw_window_pixels(window) * node->bands->len;
}

/* The first tile that has a value gives it. */
static bool read_tiles(const Raster *raster, guint first, const int *bands, size_t band_count, TwWindow window,
                       float *values, GError **error)
{
    size_t count = band_count * tw_window_pixels(window);
    g_autofree float *own = g_new(float, count);
    tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, values}, count);
    for (guint i = first; i < raster->views->len; i += raster->stack) {
        TwView *view = view_at(raster, i);
        if (!tw_window_meets(view->reach, window)) {
            if (raster->views->len > MOST_OPEN_TILES)
                g_clear_pointer(&view->dataset, tw_dataset_close);
            continue;
        }
        if (!tw_view_read(view, bands, band_count, window, own, error))
            return false;
        for (size_t k = 0; k < count; k++)
            values[k] = isnan(values[k]) ? own[k] : values[k];
    }
    return true;
}

/* Bands of one file are read together, since a block of it may hold them all. */
static bool fill_raster(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                        GError **error)
{
    (void)inputs;
    const Raster *raster = node->state;
    const Origin *origins = (const Origin *)(void *)raster->origins->data;
    size_t pixels = tw_window_pixels(window), most = CLAMP(VALUES_AT_ONCE / pixels, 1, node->bands->len);
    float scale = (float)tw_json_number(node->settings, "scale", 1),
          offset = (float)tw_json_number(node->settings, "offset", 0);
    tw_autofree_aligned float *values = tw_alloc_aligned(most * pixels, sizeof *values);
    g_autofree int *bands = g_new(int, most);
    for (size_t first = 0, end = 0; first < node->bands->len; first = end) {
        size_t count = 0;
        for (; end < node->bands->len && origins[end].view == origins[first].view && count < most; end++)
            if (columns[end].data)
                bands[count++] = origins[end].band;
        if (count > 0 &&
            !(raster->tiled ? read_tiles(raster, origins[first].view, bands, count, window, values, error)
                            : tw_view_read(view_at(raster, origins[first].view), bands, count, window, values, error)))
            return false;
        for (size_t i = 0; i < (scale != 1 || offset != 0 ? count * pixels : 0); i++)
            values[i] = values[i] * scale + offset;
        for (size_t band = first, k = 0; band < end; band++)
            if (columns[band].data)
                tw_column_from_float(columns[band], pixels, values + k++ * pixels);
    }
    return true;
}

static void release_raster(TwNode *node)
{
    const Raster *raster = node->state;
    for (guint i = 0; i < raster->views->len; i++)
        g_clear_pointer(&view_at(raster, i)->dataset, tw_dataset_close);
}

static void free_raster(void *state)
{
    Raster *raster = state;
    g_ptr_array_unref(raster->views);
    g_array_unref(raster->origins);
    g_free(raster);
}

const TwOperation tw_raster_operation = {OPTIONS,     open_raster,   fill_raster,  free_raster,
                                         bind_raster, raster_layout, stamp_raster, release_raster};
