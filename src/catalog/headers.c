/* Reads the header of every file once, a few products to a task. */
#include "base/bytes.h"
#include "catalog/building.h"
#include "catalog/metadata.h"
#include "cluster/tasks.h"
#include "raster/crs.h"
#include "raster/paths.h"
#include "raster/source.h"

#include <math.h>

enum { PRODUCTS_PER_TASK = 16, LARGEST_METADATA = 4 << 20 };

typedef struct {
    const TwCatalog *catalog;
    const TwProduct *product;
    TwHeader headers[TW_MOST_PLANES];
    TwEncoding encodings[TW_MOST_PLANES];
    char *problems[TW_MOST_PLANES];
    int first_read; /* the plane whose grid the others must share, or -1 */
} Inspection;

static const char *const PLANE_NAMES[TW_PLANE_KINDS] = {"surface reflectance",
                                                        "top-of-atmosphere reflectance",
                                                        "brightness temperature",
                                                        "QA band",
                                                        "saturation QA",
                                                        "MTL file",
                                                        "solar zenith angle band",
                                                        "view zenith angle band",
                                                        "solar azimuth angle band",
                                                        "view azimuth angle band"};

static bool is_optional(const TwFamily *family, TwPlaneKind kind)
{
    return kind == TW_SATURATION || (kind == TW_METADATA && !family->needs_metadata) ||
           (kind >= TW_FIRST_ANGLE && family->adjusted) || (kind == TW_QUALITY && !family->files[kind].endings);
}

/* A file that is needed and absent gets the name that it should have had. */
static void note_missing(TwProduct *product, const TwPlane *plane, TwProductFile *file)
{
    const char *endings = product->family->files[plane->kind].endings, *number = tw_band_number(product->sensor, plane);
    bool exists = endings && (number || !plane->band || !product->family->pattern);
    g_autoptr(GString) ending = g_string_new_len(endings, exists ? (gssize)strcspn(endings, "|") : 0);
    g_string_replace(ending, "#", number ? number : "", 1);
    if (ending->len > 0 && plane->kind != TW_METADATA)
        g_string_append(ending,
                        product->family->sentinel_2 ? ".jp2"
                        : product->family->preference == 1 || product->family->adjusted || product->family->sensor
                            ? ".tif"
                            : ".TIF");
    const char *band = plane->band ? plane->band : "", *space = plane->band ? " " : "";
    const char *need = plane->kind >= TW_FIRST_ANGLE
                           ? "; NBAR needs all four angle bands, which a Level-2 scene takes from its Level-1 scene"
                           : "";
    g_autofree char *problem =
        exists ? g_strdup_printf("the %s%s%s is missing%s", band, space, PLANE_NAMES[plane->kind], need)
               : g_strdup_printf("%s from %s has no %s%s%s%s", product->family->name, product->sensor->code, band,
                                 space, PLANE_NAMES[plane->kind], need);
    *file = (TwProductFile){product->stem, g_intern_string(ending->str), NULL, g_intern_string(problem)};
}

static void take_problem(Inspection *inspection, size_t plane, const char *path, const GError *failure)
{
    size_t length = g_str_has_prefix(failure->message, path) ? strlen(path) + 2 : 0;
    inspection->problems[plane] = g_strdup(failure->message + MIN(length, strlen(failure->message)));
}

static char *compare_grids(const Inspection *inspection, const TwHeader *own)
{
    const TwHeader *first = &inspection->headers[inspection->first_read];
    g_autofree char *path = tw_file_path(&inspection->product->files[inspection->first_read]);
    TwWindow place;
    if (tw_grid_place(&first->grid, &own->grid, &place) && tw_window_equal(place, first->grid.extent) &&
        tw_crs_close(&first->grid, own->grid.crs))
        return NULL;
    return g_strdup_printf("its grid (%d x %d pixels of %g at %.10g, %.10g in %s) does not match that of %s (%d x %d "
                           "of %g at %.10g, %.10g in %s)",
                           own->width, own->height, own->grid.size_x, own->grid.left, own->grid.top,
                           tw_crs_name(own->grid.crs), path, first->width, first->height, first->grid.size_x,
                           first->grid.left, first->grid.top, tw_crs_name(first->grid.crs));
}

/* A scale that the user declares overrules all else, the family's valid range included. */
static void apply_settings(const json_t *settings, TwEncoding *encoding)
{
    if (tw_json_at(settings, "scale"))
        encoding->range = (TwRange){tw_json_number(settings, "scale", 1), 0, MIN(encoding->range.least, 1), INFINITY};
    encoding->range.offset = tw_json_number(settings, "offset", encoding->range.offset);
    encoding->fill = tw_json_number(settings, "nodata", encoding->fill);
}

/* Makes the header of a coarser band read as if each of its pixels were several of the first band's. */
static void refine_header(TwHeader *header, const TwHeader *first, TwEncoding *encoding)
{
    TwGrid own = header->grid;
    int factor = (int)CLAMP(round(own.size_x / first->grid.size_x), 1, 6);
    if (tw_grid_init(&header->grid, own.crs, (double[]){own.left, own.top},
                     (double[]){own.size_x / factor, own.size_y / factor}, header->width * factor,
                     header->height * factor))
        encoding->coarseness = factor - 1;
}

static void find_encoding(Inspection *inspection, size_t index)
{
    const TwProduct *product = inspection->product;
    const TwPlane *plane = &inspection->catalog->request.planes[index];
    const TwHeader *header = &inspection->headers[index];
    const TwFileRule *rule = &product->family->files[plane->kind];
    rule = rule->endings ? rule : &tw_families[0].files[plane->kind]; /* a borrowed angle band */
    TwEncoding *encoding = &inspection->encodings[index];
    encoding->band =
        rule->band < 0 ? (int)strtol(tw_band_number(product->sensor, plane), NULL, 10) - 1 : MAX(rule->band - 1, 0);
    encoding->range = rule->range;
    if (product->files[index].encoding) /* from a list */
        *encoding = *product->files[index].encoding;
    encoding->samples = header->samples;
    encoding->fill = header->nodata;
    if (header->scale != 1 || header->offset != 0) {
        encoding->range.scale = header->scale;
        encoding->range.offset = header->offset;
    }
    bool has_offset = product->family->sentinel_2 && plane->band && header->offset == 0;
    encoding->range.offset = has_offset && product->produced >= 400 ? -0.1 : encoding->range.offset;
    if (plane->band)
        apply_settings(inspection->catalog->request.settings, encoding);
    if (product->family->sentinel_2 && inspection->first_read >= 0)
        refine_header(&inspection->headers[index], &inspection->headers[inspection->first_read], encoding);

    if (has_offset && product->produced == 0 && !tw_json_at(inspection->catalog->request.settings, "offset"))
        inspection->problems[index] =
            g_strdup("lies outside its SAFE folder, whose name gives the processing baseline. Set the series' "
                     "`offset`: -0.1 from baseline 04.00 on, and 0 before");
    else if (encoding->band >= header->band_count)
        inspection->problems[index] =
            g_strdup_printf("has %d bands, and band %d is needed", header->band_count, encoding->band + 1);
    else if (!header->north_up || (product->family->pattern && !*header->grid.crs))
        inspection->problems[index] = g_strdup(header->north_up ? "has no georeferencing" : "is rotated or south up");
    else if (!(encoding->range.scale > 0))
        inspection->problems[index] = g_strdup_printf("has a scale of %g", encoding->range.scale);
    else if (inspection->first_read >= 0)
        inspection->problems[index] = compare_grids(inspection, header);
    else
        inspection->first_read = (int)index;
}

static bool apply_metadata(Inspection *inspection, const char *path, GError **error)
{
    const TwProduct *product = inspection->product;
    g_autoptr(GBytes) bytes = tw_path_read(path, LARGEST_METADATA, error);
    if (!bytes)
        return false;
    const char *text = g_bytes_get_data(bytes, NULL);
    double sine = product->family->needs_metadata
                      ? sin(tw_mtl_number(text, "IMAGE_ATTRIBUTES", "SUN_ELEVATION") * G_PI / 180)
                      : 1;
    if (!(sine > 0))
        return tw_fail(error, TW_ERROR_INPUT, "%s: gives no SUN_ELEVATION above the horizon", path);
    for (size_t i = 0; i < inspection->catalog->request.plane_count; i++) {
        const TwPlane *plane = &inspection->catalog->request.planes[i];
        const char *number = tw_band_number(product->sensor, plane);
        if (!plane->band || !number || inspection->problems[i] || product->files[i].problem)
            continue;
        g_autofree char *gain_key = g_strconcat("REFLECTANCE_MULT_BAND_", number, NULL);
        g_autofree char *bias_key = g_strconcat("REFLECTANCE_ADD_BAND_", number, NULL);
        TwRange *range = &inspection->encodings[i].range;
        /* Rounded to floats, so that the last bit of libm's sine cannot matter. */
        range->scale = (float)(tw_mtl_number(text, product->family->metadata_group, gain_key) / sine);
        range->offset = range->scale * tw_mtl_number(text, product->family->metadata_group, bias_key) /
                        tw_mtl_number(text, product->family->metadata_group, gain_key);
        if (!(range->scale > 0) || !isfinite(range->offset))
            return tw_fail(error, TW_ERROR_INPUT, "%s: gives no %s and %s in %s", path, gain_key, bias_key,
                           product->family->metadata_group);
        apply_settings(inspection->catalog->request.settings, &inspection->encodings[i]);
    }
    return true;
}

static bool inspect_file(Inspection *inspection, size_t index, GError **error)
{
    g_autofree char *path = tw_file_path(&inspection->product->files[index]);
    g_autoptr(TwSource) source = tw_source_new(path);
    g_autoptr(GError) failure = NULL;
    if (inspection->catalog->request.planes[index].kind == TW_METADATA)
        apply_metadata(inspection, path, &failure);
    else if (tw_source_header(source, &inspection->headers[index], &failure))
        find_encoding(inspection, index);
    if (failure && failure->code != TW_ERROR_INPUT)
        return tw_fail(error, failure->code, "%s", failure->message);
    if (failure)
        take_problem(inspection, index, path, failure);
    return true;
}

/* What is the same as for the product before is not sent again. */
static void put_unless_repeated(GByteArray *result, const void *data, void *previous, size_t size)
{
    uint8_t differs = memcmp(data, previous, size) != 0;
    TW_PUT(result, differs);
    tw_put(result, data, differs ? size : 0);
    memcpy(previous, data, size);
}

static bool take_unless_repeated(TwCursor *cursor, void *data, size_t size)
{
    uint8_t differs = 0;
    TW_TAKE(cursor, differs);
    tw_take(cursor, data, differs ? size : 0);
    return differs;
}

typedef struct {
    TwFootprint footprint;
    TwEncoding encodings[TW_MOST_PLANES];
} Previous;

static void put_inspection(Inspection *inspection, Previous *previous, GByteArray *result)
{
    size_t planes = inspection->catalog->request.plane_count;
    TwFootprint footprint = {0};
    if (inspection->first_read >= 0) {
        const TwHeader *first = &inspection->headers[inspection->first_read];
        footprint = (TwFootprint){first->grid, first->block_width, first->block_height};
    }
    tw_put_text(result,
                footprint.grid.crs && footprint.grid.crs != previous->footprint.grid.crs ? footprint.grid.crs : "=");
    put_unless_repeated(result, &footprint, &previous->footprint, sizeof footprint);
    put_unless_repeated(result, inspection->encodings, previous->encodings, planes * sizeof(TwEncoding));
    TwKey stamps[TW_MOST_PLANES];
    for (size_t i = 0; i < planes; i++) {
        stamps[i] = inspection->headers[i].stamp;
        tw_put_text(result, inspection->problems[i] ? inspection->problems[i] : "");
        g_free(inspection->problems[i]);
    }
    int32_t days[2] = {inspection->product->day, inspection->product->overpass};
    TwKey stamp = tw_key(inspection->product->sensor->code);
    TW_KEY_ADD(&stamp, days);
    tw_key_add(&stamp, stamps, planes * sizeof *stamps);
    tw_key_add(&stamp, inspection->encodings, planes * sizeof(TwEncoding));
    TW_PUT(result, stamp);
}

static bool inspect_products(void *context, size_t task, GByteArray *result, GError **error)
{
    const TwCatalog *catalog = context;
    Previous previous;
    memset(&previous, 0, sizeof previous);
    for (size_t p = task * PRODUCTS_PER_TASK; p < MIN((task + 1) * PRODUCTS_PER_TASK, catalog->products->len); p++) {
        Inspection inspection = {.catalog = catalog, .product = catalog->products->pdata[p], .first_read = -1};
        bool inspected = true;
        for (size_t i = 0; i < catalog->request.plane_count && inspected; i++)
            if (inspection.product->files[i].stem && !inspection.product->files[i].problem)
                inspected = inspect_file(&inspection, i, error);
        put_inspection(&inspection, &previous, result);
        if (!inspected)
            return false;
    }
    return true;
}

static void note_damage(TwCatalog *catalog, TwProduct *product)
{
    g_autofree char *stamp = tw_key_to_text(product->stamp);
    const char *message = json_string_value(json_object_get(catalog->request.damaged, stamp));
    for (TwProductFile *file = product->files; message && file < product->files + catalog->request.plane_count;
         file++) {
        const char *cause = file->stem ? strstr(message, *file->ending ? file->ending : file->stem) : NULL;
        if (cause && strstr(cause, ": "))
            file->problem = g_intern_string(strstr(cause, ": ") + 2);
    }
}

static void take_inspections(TwCatalog *catalog, size_t task, GBytes *result)
{
    TwCursor cursor = tw_cursor(result);
    size_t planes = catalog->request.plane_count;
    Previous own;
    memset(&own, 0, sizeof own);
    const char *crs = NULL;
    const TwFootprint *footprint = NULL;
    const TwEncoding *encodings = tw_catalog_share(catalog, own.encodings, planes * sizeof(TwEncoding));
    for (size_t p = task * PRODUCTS_PER_TASK; cursor.left > 0; p++) {
        TwProduct *product = catalog->products->pdata[p];
        const char *text = tw_take_text(&cursor);
        crs = g_str_equal(text, "=") ? crs : g_intern_string(text);
        if (take_unless_repeated(&cursor, &own.footprint, sizeof own.footprint)) {
            own.footprint.grid.crs = crs;
            footprint =
                own.footprint.block_width ? tw_catalog_share(catalog, &own.footprint, sizeof own.footprint) : NULL;
        }
        if (take_unless_repeated(&cursor, own.encodings, planes * sizeof(TwEncoding)))
            encodings = tw_catalog_share(catalog, own.encodings, planes * sizeof(TwEncoding));
        product->footprint = footprint;
        for (size_t i = 0; i < planes; i++) {
            const char *problem = tw_take_text(&cursor);
            product->files[i].encoding = &encodings[i];
            product->files[i].problem = *problem ? g_intern_string(problem) : product->files[i].problem;
        }
        TW_TAKE(&cursor, product->stamp);
        if (json_object_size(catalog->request.damaged) > 0)
            note_damage(catalog, product);
    }
}

bool tw_catalog_read_headers(TwCatalog *catalog, GError **error)
{
    const TwRequest *request = &catalog->request;
    for (guint p = 0; p < catalog->products->len; p++) {
        TwProduct *product = catalog->products->pdata[p];
        for (size_t i = 0; i < request->plane_count; i++) {
            const TwPlane *plane = &request->planes[i];
            bool no_such_band = plane->band && product->family->pattern && !tw_band_number(product->sensor, plane);
            if ((!product->files[i].stem || no_such_band) && !is_optional(product->family, plane->kind))
                note_missing(product, plane, &product->files[i]);
        }
    }
    size_t count = (catalog->products->len + PRODUCTS_PER_TASK - 1) / PRODUCTS_PER_TASK;
    g_autoptr(GPtrArray) results =
        tw_tasks_run(&(TwTasks){.name = "headers", .count = count, .run = inspect_products, .context = catalog}, error);
    for (guint task = 0; results && task < results->len; task++)
        take_inspections(catalog, task, results->pdata[task]);
    return results != NULL;
}
