/* Walks folders and bundles, one level of the tree at a time, with a task for each folder. */
#include "base/bytes.h"
#include "base/text.h"
#include "catalog/building.h"
#include "cluster/tasks.h"
#include "raster/paths.h"

#define METADATA_ENDINGS "_MTL.txt|_MTL.xml|_MTL.json"

/* These make a product known, so that its files count as missing. */
#define UNFINISHED_ENDINGS ".crdownload|.download|.part|.partial|.filepart"

enum { DEEPEST_FOLDER = 32 };

/* What a task reports. Files follow the product that they belong to. */
typedef enum { FOLDER, UNLISTABLE, PRODUCT, PASSED_OVER, FILE_OF_PRODUCT } Finding;

typedef struct {
    const TwRequest *request;
    const char *folder;
    GByteArray *findings;
    GPtrArray *files;
    char *stem; /* of the product in hand */
    TwProductName name;
    bool admitted;
} Listing;

typedef struct {
    TwCatalog *catalog;
    const GPtrArray *level;
    bool named; /* by the user, who may name files too */
    GPtrArray *next_level;
    GHashTable *seen_folders;           /* by TwKey */
    GHashTable *products, *passed_over; /* by name */
} Scan;

static void put_finding(GByteArray *findings, Finding finding, const char *text)
{
    uint8_t code = finding;
    TW_PUT(findings, code);
    tw_put_text(findings, text);
}

static void put_folder(Listing *listing, const char *path, const TwKey *identity)
{
    TwKey key = identity ? *identity : tw_key(path);
    put_finding(listing->findings, FOLDER, path);
    TW_PUT(listing->findings, key);
}

static void note_entry(void *context, const char *name, bool is_folder, const TwKey *identity)
{
    Listing *listing = context;
    g_autofree char *path = g_strconcat(listing->folder, "/", name, NULL);
    if (is_folder)
        put_folder(listing, path, identity);
    else if (tw_path_ends_in(name, ".tif.gz|.tiff.gz"))
        g_ptr_array_add(listing->files, g_strconcat("/vsigzip/", path, NULL));
    else if (tw_path_ends_in(name, ".tif|.tiff|.jp2|.tar|.tar.gz|.tgz|.zip|" METADATA_ENDINGS "|" UNFINISHED_ENDINGS))
        g_ptr_array_add(listing->files, g_steal_pointer(&path));
}

static void put_product(Listing *listing)
{
    const TwProductName *name = &listing->name;
    int32_t numbers[] = {(int32_t)(name->family - tw_families),
                         (int32_t)(name->sensor - tw_sensors),
                         name->day,
                         name->time,
                         name->path,
                         name->produced};
    put_finding(listing->findings, listing->admitted ? PRODUCT : PASSED_OVER, listing->admitted ? listing->stem : "");
    TW_PUT(listing->findings, numbers);
    tw_put_text(listing->findings, name->tile);
}

/* Names are sorted, so only the first file of a product has to be parsed. */
static bool belongs_to_product(Listing *listing, const char *path)
{
    size_t length = listing->name.stem_length;
    if (listing->stem && strncmp(path, listing->stem, length) == 0 && strchr("_.", path[length]))
        return true;
    g_clear_pointer(&listing->stem, g_free);
    if (!tw_parse_product_name(path, &listing->name) || !strchr("_.", path[listing->name.stem_length]))
        return false;
    const char *ending = path + listing->name.stem_length, *own = listing->name.family->files[TW_QUALITY].endings;
    if (!own || !*own || !tw_match_choice(ending, ".tif|.tiff")) {
        listing->stem = g_strndup(path, listing->name.stem_length);
        listing->admitted = tw_request_admits(listing->request, &listing->name);
        put_product(listing);
    }
    return listing->stem != NULL; /* false for a browse image */
}

static void note_file(Listing *listing, const char *path)
{
    g_autofree char *bundle = tw_path_inside_archive(path);
    bool in_product = belongs_to_product(listing, path);
    if (in_product && !listing->admitted)
        return;
    if (bundle)
        put_folder(listing, bundle, NULL);
    if (!in_product)
        return;
    const char *ending = path + listing->name.stem_length;
    uint32_t planes = 0;
    bool finished = !tw_path_ends_in(path, UNFINISHED_ENDINGS);
    for (size_t i = 0; finished && i < listing->request->plane_count; i++) {
        const TwPlane *plane = &listing->request->planes[i];
        planes |= (uint32_t)tw_ending_fits(ending, &listing->name.family->files[plane->kind],
                                           tw_band_number(listing->name.sensor, plane))
                  << i;
    }
    put_finding(listing->findings, FILE_OF_PRODUCT, ending);
    TW_PUT(listing->findings, planes);
}

static bool list_folder(void *context, size_t task, GByteArray *findings, GError **error)
{
    (void)error;
    const Scan *scan = context;
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) failure = NULL;
    Listing listing = {
        .request = &scan->catalog->request, .folder = scan->level->pdata[task], .findings = findings, .files = files};
    if (scan->named && tw_path_kind(listing.folder) == TW_PATH_FILE)
        g_ptr_array_add(files, g_strdup(listing.folder));
    else if (!tw_path_list(listing.folder, note_entry, &listing, &failure))
        put_finding(findings, UNLISTABLE, failure->message);
    g_ptr_array_sort(files, tw_compare_texts);
    for (guint i = 0; i < files->len; i++)
        note_file(&listing, files->pdata[i]);
    g_free(listing.stem);
    return true;
}

static TwProductName take_name(TwCursor *cursor, char identity[96])
{
    int32_t numbers[6];
    TW_TAKE(cursor, numbers);
    TwProductName name = {
        &tw_families[numbers[0]], &tw_sensors[numbers[1]], "", numbers[2], numbers[3], numbers[4], numbers[5], 0};
    g_strlcpy(name.tile, tw_take_text(cursor), sizeof name.tile);
    g_snprintf(identity, 96, "%d %d %d %d %d %s", numbers[0], numbers[1], name.day, name.time, name.produced,
               name.tile);
    return name;
}

/* Of two copies of a file the loose one is taken, and otherwise the one that comes first by name. */
static void add_file(TwCatalog *catalog, TwProduct *product, const char *stem, const char *ending, uint32_t planes)
{
    for (size_t i = 0; i < catalog->request.plane_count; i++) {
        TwProductFile *file = &product->files[i];
        int bundled = file->stem ? g_str_has_prefix(stem, "/vsi") - g_str_has_prefix(file->stem, "/vsi") : 0;
        if (planes >> i & 1 && (!file->stem || bundled < 0 || (bundled == 0 && strcmp(stem, file->stem) < 0)))
            *file = (TwProductFile){.stem = stem, .ending = g_intern_string(ending)};
    }
}

static void take_findings(Scan *scan, GBytes *findings)
{
    TwProductName name = {0};
    const char *stem = NULL;
    char identity[96];
    for (TwCursor cursor = tw_cursor(findings); cursor.left > 0;) {
        uint8_t finding = 0;
        TW_TAKE(&cursor, finding);
        const char *text = tw_take_text(&cursor);
        if (finding == FOLDER) {
            if (g_hash_table_add(scan->seen_folders, g_memdup2(tw_take_view(&cursor, sizeof(TwKey)), sizeof(TwKey))))
                g_ptr_array_add(scan->next_level, g_strdup(text));
        } else if (finding == UNLISTABLE) {
            g_ptr_array_add(scan->catalog->unlistable, g_strdup(text));
        } else if (finding == PASSED_OVER) {
            take_name(&cursor, identity);
            g_hash_table_add(scan->passed_over, g_strdup(identity));
        } else if (finding == PRODUCT) {
            name = take_name(&cursor, identity);
            stem = g_string_chunk_insert(scan->catalog->texts, text);
        } else {
            uint32_t planes = 0;
            TW_TAKE(&cursor, planes);
            TwProduct *product = g_hash_table_lookup(scan->products, identity);
            if (!product)
                g_hash_table_insert(scan->products, g_strdup(identity),
                                    product = tw_catalog_add(scan->catalog, &name, stem));
            product->has_rasters |= !tw_path_ends_in(text, METADATA_ENDINGS);
            add_file(scan->catalog, product, stem, text, planes);
        }
    }
}

bool tw_catalog_scan(TwCatalog *catalog, const GPtrArray *paths, GError **error)
{
    g_autoptr(GHashTable) seen_folders = g_hash_table_new_full(tw_key_hash, tw_key_equal, g_free, NULL);
    g_autoptr(GHashTable) products = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) passed_over = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) level = g_ptr_array_ref((GPtrArray *)paths);
    for (int depth = 0; level->len > 0; depth++) {
        if (depth > DEEPEST_FOLDER)
            return tw_fail(error, TW_ERROR_INPUT, "%s: folders nest more than %d deep", (char *)level->pdata[0],
                           DEEPEST_FOLDER);
        Scan scan = {catalog, level, depth == 0, NULL, seen_folders, products, passed_over};
        g_autoptr(GPtrArray) results =
            tw_tasks_run(&(TwTasks){.name = "list", .count = level->len, .run = list_folder, .context = &scan}, error);
        if (!results)
            return false;
        scan.next_level = g_ptr_array_new_with_free_func(g_free);
        for (guint i = 0; i < results->len; i++)
            take_findings(&scan, results->pdata[i]);
        g_ptr_array_unref(level);
        level = scan.next_level;
        g_ptr_array_sort(level, tw_compare_texts);
    }
    catalog->passed_over += g_hash_table_size(passed_over);
    return true;
}
