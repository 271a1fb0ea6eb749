#include "catalog/building.h"

#include "base/text.h"
#include "cluster/cluster.h"
#include "raster/paths.h"

static GDate date_of(int32_t day)
{
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_julian(&date, (guint32)day);
    return date;
}

int tw_year_of(int32_t day)
{
    GDate date = date_of(day);
    return g_date_get_year(&date);
}

int tw_week_of(int32_t day)
{
    GDate date = date_of(day);
    return ((int)g_date_get_day_of_year(&date) - 1) / 7 + 1;
}

bool tw_ranges_hold(const json_t *ranges, int number)
{
    bool inside = !ranges;
    TW_JSON_EACH (range, ranges) {
        json_int_t first = json_integer_value(json_array_get(range, 0)),
                   last = json_integer_value(json_array_get(range, 1));
        inside |= first <= last ? number >= first && number <= last : number >= first || number <= last;
    }
    return inside;
}

bool tw_request_admits(const TwRequest *request, const TwProductName *name)
{
    const json_t *sensors = json_object_get(request->settings, "sensors");
    bool sensor_wanted = !sensors, tile_wanted = !request->tiles;
    TW_JSON_EACH (sensor, sensors)
        sensor_wanted |= tw_match_choice(json_string_value(sensor), name->sensor->names);
    TW_JSON_EACH (tile, request->tiles)
        tile_wanted = tile_wanted || tw_tile_matches(name->tile, json_string_value(tile));
    return sensor_wanted && tile_wanted &&
           tw_ranges_hold(json_object_get(request->settings, "years"), tw_year_of(name->day)) &&
           tw_ranges_hold(json_object_get(request->settings, "weeks"), tw_week_of(name->day));
}

TwProduct *tw_catalog_add(TwCatalog *catalog, const TwProductName *name, const char *stem)
{
    TwProduct *product = g_malloc0(sizeof *product + catalog->request.plane_count * sizeof(TwProductFile));
    *product = (TwProduct){.family = name->family,
                           .sensor = name->sensor,
                           .tile = g_intern_string(name->tile),
                           .stem = stem,
                           .day = name->day,
                           .overpass = name->day,
                           .time = name->time,
                           .path = name->path,
                           .produced = name->produced};
    g_ptr_array_add(catalog->products, product);
    return product;
}

const void *tw_catalog_share(TwCatalog *catalog, const void *data, size_t size)
{
    g_autoptr(GBytes) wanted = g_bytes_new_static(data, size);
    GBytes *shared = g_hash_table_lookup(catalog->shared, wanted);
    if (!shared)
        g_hash_table_add(catalog->shared, shared = g_bytes_new(data, size));
    return g_bytes_get_data(shared, NULL);
}

static int compare_acquisitions(const TwProduct *a, const TwProduct *b)
{
    if (a->day != b->day)
        return a->day - b->day;
    if (a->sensor != b->sensor)
        return strcmp(a->sensor->code, b->sensor->code);
    return a->tile != b->tile ? strcmp(a->tile, b->tile) : a->time - b->time;
}

/* The best product of each acquisition comes first. */
static gint compare_products(gconstpointer first, gconstpointer second, gpointer request)
{
    const TwProduct *a = *(TwProduct *const *)first, *b = *(TwProduct *const *)second;
    TwPlaneKind level = ((const TwRequest *)request)->planes[0].kind;
    int order[] = {compare_acquisitions(a, b), b->has_rasters - a->has_rasters,
                   !a->family->files[level].endings - !b->family->files[level].endings,
                   b->family->preference - a->family->preference, b->produced - a->produced};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        if (order[i] != 0)
            return order[i];
    return strcmp(a->stem, b->stem);
}

/* A Level-2 scene has no angle bands, but the Level-1 scene of the same acquisition does. */
static void borrow_files(const TwCatalog *catalog, TwProduct *product, const TwProduct *other)
{
    for (size_t i = 0; i < catalog->request.plane_count; i++) {
        TwPlaneKind kind = catalog->request.planes[i].kind;
        if (kind >= TW_FIRST_ANGLE && !product->files[i].stem && !product->family->files[kind].endings)
            product->files[i] = other->files[i];
    }
}

static void keep_best_products(TwCatalog *catalog)
{
    g_autoptr(GPtrArray) all = catalog->products;
    g_ptr_array_sort_with_data(all, compare_products, &catalog->request);
    catalog->products = g_ptr_array_new_with_free_func(g_free);
    TwProduct *best = NULL;
    for (guint i = 0; i < all->len; i++) {
        TwProduct *product = all->pdata[i];
        if (!product->has_rasters)
            continue;
        if (best && compare_acquisitions(best, product) == 0) {
            borrow_files(catalog, best, product);
            catalog->superseded += product->family->files[catalog->request.planes[0].kind].endings != NULL;
            continue;
        }
        best = product;
        if (product->family->files[catalog->request.planes[0].kind].endings)
            g_ptr_array_add(catalog->products, g_steal_pointer(&all->pdata[i]));
        else
            catalog->other_level++;
    }
}

/* The scenes of one overpass carry two dates where it crosses midnight. */
static void join_overpasses(TwCatalog *catalog)
{
    for (guint i = 0; i < catalog->products->len; i++) {
        TwProduct *product = catalog->products->pdata[i];
        for (guint k = i; product->path && k-- > 0;) {
            const TwProduct *earlier = catalog->products->pdata[k];
            if (earlier->day < product->day - 1)
                break;
            if (earlier->sensor == product->sensor && earlier->path == product->path)
                product->overpass = earlier->overpass;
        }
    }
}

static bool find_products(TwCatalog *catalog, GError **error)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    bool found = true;
    TW_JSON_EACH (pattern, json_object_get(catalog->request.settings, "path")) {
        const char *path = json_string_value(pattern);
        if (tw_path_ends_in(path, ".csv|.tsv"))
            found = found && tw_catalog_read_list(catalog, path, error);
        else if (tw_is_root())
            found = found && tw_path_glob(path, folders, error);
    }
    if (!tw_agree(found, error))
        return false;
    tw_broadcast_texts(folders);
    return tw_catalog_scan(catalog, folders, error);
}

TwCatalog *tw_catalog_build(const TwRequest *request, GError **error)
{
    g_autoptr(TwCatalog) catalog = g_new0(TwCatalog, 1);
    catalog->request = *request;
    catalog->products = g_ptr_array_new_with_free_func(g_free);
    catalog->unlistable = g_ptr_array_new_with_free_func(g_free);
    catalog->listed_sensors = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    catalog->texts = g_string_chunk_new(1 << 16);
    catalog->shared = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    if (!find_products(catalog, error))
        return NULL;
    keep_best_products(catalog);
    join_overpasses(catalog);
    return tw_catalog_read_headers(catalog, error) ? g_steal_pointer(&catalog) : NULL;
}

void tw_catalog_free(TwCatalog *catalog)
{
    g_ptr_array_unref(catalog->products);
    g_ptr_array_unref(catalog->unlistable);
    g_hash_table_unref(catalog->listed_sensors);
    g_string_chunk_free(catalog->texts);
    g_hash_table_unref(catalog->shared);
    g_free(catalog);
}

char *tw_file_path(const TwProductFile *file)
{
    return g_strconcat(file->stem, file->ending, NULL);
}

char *tw_file_problem(const TwProductFile *file)
{
    return g_strconcat(file->stem, file->ending, ": ", file->problem, NULL);
}

char *tw_product_name(const TwProduct *product)
{
    g_autofree char *name = g_path_get_basename(product->stem);
    bool names_tile = product->family->fixed_grid || !*product->tile || strstr(name, product->tile);
    return g_strconcat(names_tile ? "" : product->tile, names_tile ? "" : "/", name, NULL);
}

const TwProductFile *tw_product_problem(const TwCatalog *catalog, const TwProduct *product)
{
    for (size_t i = 0; i < catalog->request.plane_count; i++)
        if (product->files[i].problem)
            return &product->files[i];
    return NULL;
}

const TwProduct *tw_catalog_blame(const TwCatalog *catalog, const char *message)
{
    for (guint i = 0; i < catalog->products->len; i++) {
        const TwProduct *product = catalog->products->pdata[i];
        for (const TwProductFile *file = product->files; file < product->files + catalog->request.plane_count; file++)
            if (file->stem && g_str_has_prefix(message, file->stem) &&
                g_str_has_prefix(message + strlen(file->stem), file->ending))
                return product;
    }
    return NULL;
}
