/* A series of any rasters, from a CSV list of date, file and band. The config says what their numbers mean. */
#include "base/text.h"
#include "catalog/building.h"
#include "raster/table.h"

#include <math.h>

#define FILE_NAMES "file|path|filename|file name"

typedef struct {
    TwCatalog *catalog;
    const TwTable *table;
    int file, band, index, sensor, tile;
    GHashTable *products; /* by date, sensor and tile */
} List;

static bool make_family(TwCatalog *catalog, const char *path, GError **error)
{
    const json_t *settings = catalog->request.settings;
    TwQaRule *rule = &catalog->listed_qa[TW_QA_FILL];
    *rule = (TwQaRule){0};
    TW_JSON_EACH (bit, tw_json_at(settings, "mask.bits"))
        rule->bits |= 1 << json_integer_value(bit);
    const json_t *keep = tw_json_at(settings, "mask.keep"), *values = keep ? keep : tw_json_at(settings, "mask.values");
    if (json_array_size(values) > TW_MOST_QA_TESTS || (keep && tw_json_at(settings, "mask.values")))
        return tw_fail(error, TW_ERROR_USAGE,
                       "%s: series.mask takes `values` or `keep`, not both, with at most %d numbers", path,
                       TW_MOST_QA_TESTS);
    if (tw_json_at(settings, "mask") && !values && !rule->bits)
        return tw_fail(error, TW_ERROR_USAGE, "%s: series.mask needs `bits`, `values` or `keep`", path);
    rule->unless = keep != NULL;
    TW_JSON_EACH (value, values) {
        rule->tests[rule->test_count].mask = 0xFFFF;
        rule->tests[rule->test_count++].equals = (uint16_t)json_integer_value(value);
    }
    catalog->listed_family = (TwFamily){.name = TW_LISTED_FAMILY, .qa = catalog->listed_qa};
    catalog->listed_family.files[catalog->request.planes[0].kind].endings = "";
    catalog->listed_family.files[TW_QUALITY].endings = tw_json_at(settings, "mask") ? "" : NULL;
    return true;
}

static const TwSensor *find_sensor(TwCatalog *catalog, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(*name ? name : "listed", -1);
    g_autofree char *upper = g_ascii_strup(valid, -1);
    const char *code = g_intern_string(upper);
    if (!g_hash_table_contains(catalog->listed_sensors, code))
        g_hash_table_insert(catalog->listed_sensors, (gpointer)code,
                            g_memdup2(&(TwSensor){code, code, {0}}, sizeof(TwSensor)));
    return g_hash_table_lookup(catalog->listed_sensors, code);
}

static int find_plane(const TwRequest *request, const char *band)
{
    for (size_t i = 0; i < request->plane_count; i++) {
        const char *name = request->planes[i].kind == TW_QUALITY ? tw_json_text(request->settings, "mask.band")
                                                                 : request->planes[i].band;
        if (name && tw_match_choice(band, name))
            return (int)i;
    }
    return -1;
}

static TwProduct *find_product(List *list, size_t row, int32_t day, const char *path)
{
    TwCatalog *catalog = list->catalog;
    TwProductName name = {&catalog->listed_family, find_sensor(catalog, tw_table_cell(list->table, row, list->sensor)),
                          .day = day};
    g_strlcpy(name.tile, tw_table_cell(list->table, row, list->tile), sizeof name.tile);
    g_autofree char *identity = g_strdup_printf("%d %s %s", day, name.sensor->code, name.tile);
    TwProduct *product = NULL;
    if (g_hash_table_lookup_extended(list->products, identity, NULL, (gpointer *)&product))
        return product;
    if (tw_request_admits(&catalog->request, &name)) {
        product = tw_catalog_add(catalog, &name, path);
        product->has_rasters = true;
    }
    catalog->passed_over += !product;
    g_hash_table_insert(list->products, g_steal_pointer(&identity), product);
    return product;
}

static bool add_row(List *list, size_t row, int32_t day, GError **error)
{
    TwCatalog *catalog = list->catalog;
    const TwTable *table = list->table;
    const char *index_text = tw_table_cell(table, row, list->index);
    double index = 1;
    if (*index_text && (!tw_parse_number(index_text, &index) || index < 1 || index > 65535 || index != floor(index)))
        return tw_table_fail(table, row, list->index, "is not the number of a band, from 1", error);
    g_autofree char *typed = g_strdelimit(g_strdup(tw_table_cell(table, row, list->file)), "\\", '/');
    if (!*typed || !g_utf8_validate(typed, -1, NULL))
        return tw_table_fail(table, row, list->file, "is not a path; if it has accents, save the list as \"CSV UTF-8\"",
                             error);
    g_autofree char *folder = g_path_get_dirname(table->path);
    g_autofree char *absolute = g_path_is_absolute(typed) ? g_strdup(typed) : g_strconcat(folder, "/", typed, NULL);
    const char *path = g_string_chunk_insert_const(catalog->texts, absolute);

    TwProduct *product = find_product(list, row, day, path);
    int plane = find_plane(&catalog->request, tw_table_cell(table, row, list->band));
    if (plane < 0 && !tw_json_at(catalog->request.settings, "mask") &&
        tw_match_choice(tw_table_cell(table, row, list->band),
                        "qa|qai|qa_pixel|pixel_qa|mask|fmask|cloud|cloud_mask|scl"))
        return tw_table_fail(
            table, row, list->band,
            "is a mask that would go unused; say what its values mean in series.mask, or remove its rows", error);
    if (!product || plane < 0)
        return true;
    TwEncoding encoding = {.band = (int)index - 1, .range = {1, 0, -INFINITY, INFINITY}};
    for (const TwProductFile *file = product->files; file < product->files + catalog->request.plane_count; file++) {
        bool same = file->stem == path && file->encoding->band == encoding.band, own = file == &product->files[plane];
        if (file->stem && same != own)
            return tw_table_fail(
                table, row, list->file,
                own ? "is a second file for its date and band; tell them apart with a `tile` or `sensor` column"
                    : "is listed for two bands; say which band of the file each is in an `index` column",
                error);
    }
    product->files[plane] = (TwProductFile){path, "", tw_catalog_share(catalog, &encoding, sizeof encoding), NULL};
    return true;
}

bool tw_catalog_read_list(TwCatalog *catalog, const char *path, GError **error)
{
    g_autoptr(TwTable) table = tw_table_read(path, (const char *[]){"date", FILE_NAMES, "band", NULL}, error);
    g_autofree int32_t *days = table ? tw_table_days(table, tw_table_column(table, "date"), error) : NULL;
    if (!days || !make_family(catalog, path, error))
        return false;
    g_autoptr(GHashTable) products = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    List list = {catalog,
                 table,
                 tw_table_column(table, FILE_NAMES),
                 tw_table_column(table, "band"),
                 tw_table_column(table, "index"),
                 tw_table_column(table, "sensor"),
                 tw_table_column(table, "tile"),
                 products};
    for (size_t row = 0; row < table->row_count; row++)
        if (!add_row(&list, row, days[row], error))
            return false;
    return true;
}
