/* `tilewood export`: Cloud Optimized GeoTIFFs, a task for each layer and tile, and a STAC item for each tile. */
#include "base/message.h"
#include "cluster/cluster.h"
#include "cluster/tasks.h"
#include "pipeline/finished.h"
#include "pipeline/folder.h"
#include "pipeline/run.h"
#include "raster/crs.h"
#include "raster/paths.h"
#include "report/colours.h"

#include <math.h>
#include <sys/stat.h>

enum { TILE_SIDE = 5000, EDGE_POINTS = 8 };

typedef struct {
    const TwMosaicLayout *layout;
    char *mosaic_path;
    TwFolder *folder;
    TwKey key;
    json_t *tiles;  /* each {name, window}; the whole map has the name "" */
    GArray *layers; /* size_t */
} Export;

static TwWindow window_of(const json_t *tile)
{
    int numbers[4] = {0};
    json_unpack(json_object_get(tile, "window"), "[iiii]", &numbers[0], &numbers[1], &numbers[2], &numbers[3]);
    return (TwWindow){numbers[0], numbers[1], numbers[2], numbers[3]};
}

/* The input's own tiles where it has them, and otherwise squares. */
static json_t *list_tiles(const TwMosaicLayout *layout, bool per_tile)
{
    TwWindow extent = layout->grid.extent;
    json_t *tiles = json_array(), *window = NULL;
    const char *name = NULL;
    json_object_foreach (per_tile ? json_object_get(layout->facts, "tiles") : NULL, name, window) {
        g_autofree char *safe = g_strcanon(g_strdup(name), G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-", '_');
        json_array_append_new(tiles, json_pack("{ss sO}", "name", safe, "window", window));
    }
    bool named = json_array_size(tiles) > 0;
    for (int row = 0; per_tile && !named && row < extent.height; row += TILE_SIDE)
        for (int column = 0; column < extent.width; column += TILE_SIDE)
            json_array_append_new(tiles, json_pack("{so s[iiii]}", "name",
                                                   json_sprintf("r%03dc%03d", row / TILE_SIDE, column / TILE_SIDE),
                                                   "window", column, row, MIN(TILE_SIDE, extent.width - column),
                                                   MIN(TILE_SIDE, extent.height - row)));
    if (!per_tile)
        json_array_append_new(tiles,
                              json_pack("{ss s[iiii]}", "name", "", "window", 0, 0, extent.width, extent.height));
    return tiles;
}

static char *file_name(const json_t *tile, const char *stem, const char *ending)
{
    return g_strconcat(stem, *tw_json_text(tile, "name") ? "_" : "", tw_json_text(tile, "name"), ending, NULL);
}

static const TwBand *layer_at(const Export *export, size_t index)
{
    return &export->layout->layers[g_array_index(export->layers, size_t, index)];
}

static bool write_layer(void *context, size_t task, GByteArray *result, GError **error)
{
    (void)result;
    const Export *export = context;
    const TwBand *layer = layer_at(export, task % export->layers->len);
    const json_t *tile = json_array_get(export->tiles, task / export->layers->len);
    g_auto(TwLegend) legend = tw_layer_legend(layer, json_object_get(export->layout->layer_attributes, layer->name));
    g_autofree char *vrt =
        tw_vrt_text(export->mosaic_path, layer, &export->layout->grid, legend.count ? &legend : NULL);
    g_autofree char *name = file_name(tile, layer->name, ".tif");
    g_autofree char *draft = tw_folder_draft(export->folder, name);
    return tw_write_cog(vrt, window_of(tile), legend.names != NULL, draft, error);
}

static json_t *ring_around(TwBox box)
{
    return json_pack("[[ff] [ff] [ff] [ff] [ff]]", box.left, box.bottom, box.right, box.bottom, box.right, box.top,
                     box.left, box.top, box.left, box.bottom);
}

/* Anticlockwise, as GeoJSON wants it. */
static void add_footprint(json_t *item, const char *crs, TwBox box)
{
    double x[4 * EDGE_POINTS + 1], y[4 * EDGE_POINTS + 1],
        corners[5][2] = {{box.left, box.bottom},
                         {box.right, box.bottom},
                         {box.right, box.top},
                         {box.left, box.top},
                         {box.left, box.bottom}};
    for (int i = 0; i <= 4 * EDGE_POINTS; i++) {
        const double *from = corners[i / EDGE_POINTS % 4], *to = corners[i / EDGE_POINTS % 4 + 1];
        x[i] = from[0] + (to[0] - from[0]) * (i % EDGE_POINTS) / EDGE_POINTS;
        y[i] = from[1] + (to[1] - from[1]) * (i % EDGE_POINTS) / EDGE_POINTS;
    }
    tw_crs_transform(crs, tw_crs_degrees(), G_N_ELEMENTS(x), x, y);
    json_auto_t *ring = json_array();
    TwBox bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (size_t i = 0; i < G_N_ELEMENTS(x); i++) {
        x[i] += i > 0 && fabs(x[i] - x[i - 1]) > 180 ? 360 * round((x[i - 1] - x[i]) / 360) : 0;
        json_array_append_new(ring, json_pack("[ff]", x[i], y[i]));
        bounds = (TwBox){fmin(bounds.left, x[i]), fmin(bounds.bottom, y[i]), fmax(bounds.right, x[i]),
                         fmax(bounds.top, y[i])};
    }
    bool around_pole = fabs(x[G_N_ELEMENTS(x) - 1] - x[0]) > 180, across = bounds.left < -180 || bounds.right > 180;
    if (around_pole)
        bounds = (TwBox){-180, bounds.top > 0 ? bounds.bottom : -90, 180, bounds.top > 0 ? 90 : bounds.top};
    bounds.left = remainder(bounds.left, 360);
    bounds.right = remainder(bounds.right, 360);
    /* No ring may cross 180 degrees, so there the footprint is its bounds. */
    json_t *geometry = around_pole ? json_pack("{ss s[o]}", "type", "Polygon", "coordinates", ring_around(bounds))
                       : across    ? json_pack("{ss s[[o] [o]]}", "type", "MultiPolygon", "coordinates",
                                               ring_around((TwBox){bounds.left, bounds.bottom, 180, bounds.top}),
                                               ring_around((TwBox){-180, bounds.bottom, bounds.right, bounds.top}))
                                   : json_pack("{ss s[O]}", "type", "Polygon", "coordinates", ring);
    json_object_update_new(item, json_pack("{so s[ffff]}", "geometry", geometry, "bbox", bounds.left, bounds.bottom,
                                           bounds.right, bounds.top));
}

static json_t *item_properties(const Export *export, TwWindow window, TwBox box)
{
    const TwGrid *grid = &export->layout->grid;
    struct stat status = {0};
    stat(export->mosaic_path, &status);
    g_autoptr(GDateTime) written = g_date_time_new_from_unix_utc(status.st_mtime);
    g_autofree char *created = g_date_time_format_iso8601(written);
    g_autofree char *wkt2 = tw_crs_wkt2(grid->crs);
    const char *first = tw_json_text(export->layout->facts, "first_date"),
               *last = tw_json_text(export->layout->facts, "last_date");
    return json_pack("{ss? so* so* ss sn ss? s[ii] s[ffffff]}", "datetime", first && last ? NULL : created,
                     "start_datetime", first && last ? json_sprintf("%sT00:00:00Z", first) : NULL, "end_datetime",
                     first && last ? json_sprintf("%sT23:59:59Z", last) : NULL, "created", created, "proj:epsg",
                     "proj:wkt2", wkt2, "proj:shape", window.height, window.width, "proj:transform", grid->size_x, 0.0,
                     box.left, 0.0, -grid->size_y, box.top);
}

static bool publish_tile(const Export *export, const json_t *tile, const char *title, GError **error)
{
    const TwGrid *grid = &export->layout->grid;
    TwWindow window = window_of(tile);
    TwBox box = tw_grid_box(grid, (TwWindow){grid->extent.column + window.column, grid->extent.row + window.row,
                                             window.width, window.height});
    g_autofree char *id = file_name(tile, title, "");
    json_auto_t *item =
        json_pack("{ss ss s[s] so sn so s[] s{}}", "type", "Feature", "stac_version", "1.0.0", "stac_extensions",
                  "https://stac-extensions.github.io/projection/v1.1.0/schema.json", "id", tw_json_string(id),
                  "geometry", "properties", item_properties(export, window, box), "links", "assets");
    if (*grid->crs)
        add_footprint(item, grid->crs, box);
    for (guint i = 0; i < export->layers->len; i++) {
        const char *layer = layer_at(export, i)->name;
        g_autofree char *name = file_name(tile, layer, ".tif");
        json_object_set_new(
            json_object_get(item, "assets"), layer,
            json_pack("{ss+ ss ss* s[s]}", "href", "./", name, "type",
                      "image/tiff; application=geotiff; profile=cloud-optimized", "title",
                      tw_json_text(json_object_get(export->layout->layer_attributes, layer), "long_name"), "roles",
                      "data"));
        if (!tw_folder_publish(export->folder, name, export->key, NULL, error))
            return false;
    }
    g_autofree char *name = file_name(tile, "item", ".json");
    g_autofree char *text = json_dumps(item, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    return tw_folder_write(export->folder, name, export->key, text, error);
}

bool tw_export(const char *output, const json_t *settings, GError **error)
{
    g_autoptr(TwMosaic) mosaic = tw_open_finished(output, error);
    if (!mosaic)
        return false;
    const TwMosaicLayout *layout = tw_mosaic_layout(mosaic);
    g_autoptr(GArray) layers = g_array_new(FALSE, FALSE, sizeof(size_t));
    const json_t *names = json_object_get(settings, "layers");
    for (size_t i = 0; i < (names ? json_array_size(names) : layout->layer_count); i++) {
        size_t layer = i;
        if (names && !tw_find_finished_layer(mosaic, tw_json_text_at(names, i), &layer, error))
            return false;
        if (!names || tw_json_index(names, tw_json_text_at(names, i)) == (int)i)
            g_array_append_val(layers, layer);
    }
    g_autofree char *whole = g_canonicalize_filename(output, NULL);
    g_autofree char *title = g_path_get_basename(whole);
    g_autofree char *path = g_build_filename(whole, "mosaic.h5", NULL);
    g_autofree char *to =
        tw_json_text(settings, "to") ? g_strdup(tw_json_text(settings, "to")) : g_build_filename(whole, "export", NULL);
    g_autoptr(TwFolder) folder = tw_folder_open(to, error);
    json_auto_t *tiles = list_tiles(layout, tw_json_flag(settings, "per-tile"));
    Export export = {layout, path, folder, tw_key("export"), tiles, layers};
    tw_path_stamp(path, &export.key);
    g_autoptr(GPtrArray) written =
        folder ? tw_tasks_run(&(TwTasks){"export", json_array_size(tiles) * layers->len, .run = write_layer,
                                         .context = &export, .root_only = true},
                              error)
               : NULL;
    if (!written)
        return false;
    bool published = true;
    TW_JSON_EACH (tile, tw_is_root() ? tiles : NULL)
        published = published && publish_tile(&export, tile, title, error);
    if (!tw_agree(published, error))
        return false;
    if (tw_is_root())
        tw_folder_warn_of_leftovers(folder, "*.tif", &export.key);
    tw_say("%s: %zu GeoTIFFs with STAC", to, json_array_size(tiles) * layers->len);
    return true;
}
