#include "raster/shapes.h"

#include "base/meter.h"
#include "base/text.h"
#include "raster/crs.h"
#include "raster/library.h"
#include "raster/paths.h"

#include <cpl_conv.h>
#include <cpl_quad_tree.h>
#include <gdal_alg.h>
#include <math.h>

#define TABLE_ENDINGS ".csv|.tsv|.txt|.csv.gz"

static void clear_shape(gpointer shape)
{
    OGR_G_DestroyGeometry(((TwShape *)shape)->geometry);
}

TwShapes *tw_shapes_new(const TwGrid *grid)
{
    TwShapes *shapes = g_new(TwShapes, 1);
    *shapes = (TwShapes){.grid = *grid,
                         .items = g_array_new(FALSE, FALSE, sizeof(TwShape)),
                         .stamp = tw_key("shapes"),
                         .texts = g_string_chunk_new(4096)};
    g_array_set_clear_func(shapes->items, clear_shape);
    return shapes;
}

void tw_shapes_free(TwShapes *shapes)
{
    if (shapes->index)
        CPLQuadTreeDestroy(shapes->index);
    g_array_unref(shapes->items);
    g_string_chunk_free(shapes->texts);
    g_free(shapes);
}

bool tw_is_vector_file(const char *path)
{
    if (tw_path_ends_in(path, TABLE_ENDINGS))
        return true;
    if (tw_path_ends_in(path, ".tif|.tiff")) /* every rank asks, so the commonest case opens nothing */
        return false;
    tw_gdal_start();
    GDALDatasetH raster = GDALOpenEx(path, GDAL_OF_RASTER, NULL, NULL, NULL);
    GDALDatasetH vector = raster ? NULL : GDALOpenEx(path, GDAL_OF_VECTOR, NULL, NULL, NULL);
    if (raster || vector)
        GDALClose(raster ? raster : vector);
    return vector || (!raster && tw_path_ends_in(path, TW_SHAPE_ENDINGS));
}

static TwWindow pixel_at(const TwGrid *grid, const char *crs, double x, double y)
{
    tw_crs_transform(crs, grid->crs, 1, &x, &y);
    return isnan(x + y) ? (TwWindow){0} : tw_grid_window(grid, (TwBox){x, y, x, y});
}

/* `x` and `y` are a point of the shape as the file has it. */
static void add_shape(TwShapes *shapes, TwShape shape, const char *crs, double x, double y)
{
    if (!tw_window_meets(shape.reach, shapes->grid.extent)) {
        shapes->outside++;
        shapes->swapped += tw_window_meets(pixel_at(&shapes->grid, crs, y, x), shapes->grid.extent);
    }
    for (int i = 0; i < TW_SHAPE_FIELDS; i++)
        shape.fields[i] = g_string_chunk_insert_const(shapes->texts, shape.fields[i] ? shape.fields[i] : "");
    g_array_append_val(shapes->items, shape);
}

static void add_geometry(TwShapes *shapes, TwShape shape, OGRGeometryH geometry, const char *crs)
{
    OGRwkbGeometryType type = geometry ? OGR_GT_Flatten(OGR_G_GetGeometryType(geometry)) : wkbNone;
    if (!geometry || OGR_G_IsEmpty(geometry)) {
        shapes->empty++;
        return;
    }
    for (int part = 0; type == wkbMultiPoint && part < OGR_G_GetGeometryCount(geometry); part++)
        add_geometry(shapes, shape, OGR_G_GetGeometryRef(geometry, part), crs);
    if (type == wkbMultiPoint)
        return;
    OGREnvelope own, placed;
    OGR_G_GetEnvelope(geometry, &own);
    if (type == wkbPoint) {
        shape.reach = pixel_at(&shapes->grid, crs, own.MinX, own.MinY);
    } else {
        shape.geometry = OGR_G_GetLinearGeometry(geometry, 0, NULL);
        bool same = tw_crs_same(crs, shapes->grid.crs);
        if (!same) /* a long edge bends in another projection */
            OGR_G_Segmentize(shape.geometry, tw_crs_is_geographic(crs)
                                                 ? 0.02
                                                 : fmax(2000, (own.MaxX - own.MinX + own.MaxY - own.MinY) / 1e4));
        void *transformation = same ? NULL : tw_crs_transformation(crs, shapes->grid.crs);
        bool moved = same || (transformation && OGR_G_Transform(shape.geometry, transformation) == OGRERR_NONE);
        OGR_G_GetEnvelope(shape.geometry, &placed);
        shape.reach = moved ? tw_grid_window(&shapes->grid, (TwBox){placed.MinX, placed.MinY, placed.MaxX, placed.MaxY})
                            : (TwWindow){0};
    }
    add_shape(shapes, shape, crs, (own.MinX + own.MaxX) / 2, (own.MinY + own.MaxY) / 2);
}

static OGRLayerH choose_layer(GDALDatasetH file, const char *path, const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new("");
    OGRLayerH chosen = NULL;
    int count = 0;
    for (int i = 0; i < GDALDatasetGetLayerCount(file); i++) {
        OGRLayerH layer = GDALDatasetGetLayer(file, i);
        if (OGR_L_GetGeomType(layer) == wkbNone)
            continue; /* such as the styles that QGIS saves */
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", OGR_L_GetName(layer));
        if (!name || g_ascii_strcasecmp(name, OGR_L_GetName(layer)) == 0)
            chosen = count++ ? NULL : layer;
    }
    if (names->len == 0)
        return tw_fail_null(error, TW_ERROR_INPUT,
                            "%s: holds no points or polygons; save a table of coordinates as CSV", path);
    return chosen ? chosen
                  : tw_fail_null(error, TW_ERROR_INPUT, "%s: set `layer` to one of its layers: %s", path, names->str);
}

static bool find_fields(OGRLayerH layer, const char *path, const TwShapeQuery *query, int indices[TW_SHAPE_FIELDS],
                        GError **error)
{
    OGRFeatureDefnH definition = OGR_L_GetLayerDefn(layer);
    for (int i = 0; i < TW_SHAPE_FIELDS; i++) {
        indices[i] = query->fields[i] ? OGR_FD_GetFieldIndex(definition, query->fields[i]) : -1;
        if (!query->fields[i] || indices[i] >= 0)
            continue;
        g_autoptr(GString) names = g_string_new("");
        for (int k = 0; k < OGR_FD_GetFieldCount(definition); k++)
            g_string_append_printf(names, "%s%s", k ? ", " : "",
                                   OGR_Fld_GetNameRef(OGR_FD_GetFieldDefn(definition, k)));
        return tw_fail(error, TW_ERROR_INPUT, "%s: has no field '%s'; its fields are: %s", path, query->fields[i],
                       names->str);
    }
    return true;
}

/* Numbers too small for the grid's CRS are degrees. */
static bool looks_like_degrees(const TwGrid *grid, double farthest)
{
    return farthest <= 180 && *grid->crs && !tw_crs_is_geographic(grid->crs);
}

/* GeoJSON claims degrees whatever it holds, so the config's CRS also counts where the numbers cannot be degrees. */
static const char *layer_crs(const TwGrid *grid, OGRLayerH layer, const char *given)
{
    const char *own = tw_crs_from_handle(OGR_L_GetSpatialRef(layer));
    OGREnvelope box = {0};
    if ((*own && !(given && tw_crs_is_geographic(own))) || OGR_L_GetExtent(layer, &box, TRUE) != OGRERR_NONE)
        return own;
    OGR_L_ResetReading(layer);
    double farthest = fmax(fmax(-box.MinX, box.MaxX), fmax(-box.MinY, box.MaxY));
    if (*own)
        return farthest > 360 ? given : own;
    return given ? given : looks_like_degrees(grid, farthest) ? tw_crs_degrees() : own;
}

static bool read_layer(TwShapes *shapes, GDALDatasetH file, const char *path, const TwShapeQuery *query, GError **error)
{
    OGRLayerH layer = choose_layer(file, path, query->layer, error);
    int indices[TW_SHAPE_FIELDS];
    if (!layer || !find_fields(layer, path, query, indices, error))
        return false;
    const char *crs = layer_crs(&shapes->grid, layer, query->crs);
    tw_key_add_text(&shapes->stamp, crs);
    for (;;) {
        CPLErrorReset();
        OGRFeatureH feature = OGR_L_GetNextFeature(layer);
        bool damaged = CPLGetLastErrorType() >= CE_Failure;
        TwShape shape = {0};
        for (int i = 0; feature && i < TW_SHAPE_FIELDS; i++)
            shape.fields[i] =
                indices[i] < 0
                    ? NULL
                    : g_strstrip(g_string_chunk_insert(shapes->texts, OGR_F_GetFieldAsString(feature, indices[i])));
        if (feature && !damaged)
            add_geometry(shapes, shape, OGR_F_GetGeometryRef(feature), crs);
        OGR_F_Destroy(feature);
        if (damaged || !feature)
            return !damaged || tw_gdal_fail(error, TW_ERROR_INPUT, path, "is damaged or cut short");
    }
}

/* Degrees need no `crs`: columns are known for them by their names, or by numbers too small for the grid's. */
static const char *table_crs(const TwGrid *grid, const TwTable *table, int x_column, const double *x, const double *y)
{
    double farthest = 0;
    for (size_t row = 0; row < table->row_count; row++)
        farthest = fmax(farthest, fmax(fabs(x[row]), fabs(y[row])));
    bool named = g_regex_match_simple("(^|[^a-z])(lon|long|lng)($|[^a-z])|longitude", tw_table_heading(table, x_column),
                                      G_REGEX_CASELESS, 0);
    return named || looks_like_degrees(grid, farthest) ? tw_crs_degrees() : grid->crs;
}

static bool read_table(TwShapes *shapes, const char *path, const TwShapeQuery *query, GError **error)
{
    const char *needed[TW_SHAPE_FIELDS + 3] = {query->x ? query->x : TW_X_NAMES, query->y ? query->y : TW_Y_NAMES};
    for (int i = 0, count = 2; i < TW_SHAPE_FIELDS; i++)
        if (query->fields[i])
            needed[count++] = query->fields[i];
    g_autoptr(TwTable) table = tw_table_read(path, needed, error);
    if (!table)
        return false;
    /* With both kinds of columns, take the pair that belongs together. */
    bool degrees = !query->x && !query->y && tw_table_column(table, "longitude|lon|long|lng") >= 0 &&
                   tw_table_column(table, "latitude|lat") >= 0 &&
                   (!query->crs || tw_crs_is_geographic(query->crs) || tw_table_column(table, "x|easting") < 0);
    bool metres = !query->x && !query->y && !degrees && tw_table_column(table, "x|easting") >= 0 &&
                  tw_table_column(table, "y|northing") >= 0;
    int x_column = tw_table_column(table, degrees ? "longitude|lon|long|lng" : metres ? "x|easting" : needed[0]);
    g_autofree double *x = tw_table_numbers(table, x_column, error);
    g_autofree double *y = x ? tw_table_numbers(table,
                                                tw_table_column(table, degrees  ? "latitude|lat"
                                                                       : metres ? "y|northing"
                                                                                : needed[1]),
                                                error)
                             : NULL;
    g_autofree double *values =
        y && query->numeric ? tw_table_numbers(table, tw_table_column(table, query->fields[0]), error) : NULL;
    if (!y || (query->numeric && !values))
        return false;
    const char *crs = query->crs ? query->crs : table_crs(&shapes->grid, table, x_column, x, y);
    int columns[TW_SHAPE_FIELDS];
    for (int i = 0; i < TW_SHAPE_FIELDS; i++)
        columns[i] = query->fields[i] ? tw_table_column(table, query->fields[i]) : -1;
    for (size_t row = 0; row < table->row_count; row++) {
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        TwShape shape = {.reach = pixel_at(&shapes->grid, crs, x[row], y[row])};
        for (int i = 0; i < TW_SHAPE_FIELDS; i++)
            shape.fields[i] = values && i == 0 ? g_ascii_dtostr(number, sizeof number, values[row])
                                               : tw_table_cell(table, row, columns[i]);
        if (isnan(x[row] + y[row]))
            shapes->empty++;
        else
            add_shape(shapes, shape, crs, x[row], y[row]);
    }
    return true;
}

bool tw_shapes_read(TwShapes *shapes, const char *path, const TwShapeQuery *query, GError **error)
{
    TW_METER(TW_READING);
    tw_gdal_start();
    tw_path_stamp(path, &shapes->stamp);
    if (tw_path_ends_in(path, TABLE_ENDINGS))
        return read_table(shapes, path, query, error);
    CPLErrorReset();
    GDALDatasetH file = GDALOpenEx(path, GDAL_OF_VECTOR | GDAL_OF_VERBOSE_ERROR, NULL, NULL, NULL);
    if (!file)
        return tw_gdal_fail(error, TW_ERROR_INPUT, path, "not a vector file that GDAL can read");
    bool read = read_layer(shapes, file, path, query, error);
    GDALClose(file);
    return read;
}

TwShapes *tw_shapes_load(const TwGrid *grid, const char *pattern, const TwShapeQuery *query, GError **error)
{
    g_autoptr(TwShapes) shapes = tw_shapes_new(grid);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    bool read = tw_path_expand(pattern, TW_SHAPE_ENDINGS, paths, error);
    for (guint i = 0; read && i < paths->len; i++)
        read = tw_shapes_read(shapes, paths->pdata[i], query, error);
    return read ? g_steal_pointer(&shapes) : NULL;
}

static CPLRectObj rectangle(TwWindow window)
{
    return (CPLRectObj){window.column + 0.25, window.row + 0.25, window.column + window.width - 0.25,
                        window.row + window.height - 0.25};
}

static gint compare_numbers(gconstpointer a, gconstpointer b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static CPLQuadTree *make_index(const TwShapes *shapes)
{
    CPLRectObj all = rectangle(shapes->grid.extent);
    CPLQuadTree *index = CPLQuadTreeCreate(&all, NULL);
    CPLQuadTreeSetMaxDepth(index, CPLQuadTreeGetAdvisedMaxDepth((int)shapes->items->len));
    for (guint i = 0; i < shapes->items->len; i++) {
        TwWindow reach = tw_window_intersection(tw_shape(shapes, i)->reach, shapes->grid.extent);
        CPLRectObj bounds = rectangle(reach);
        if (!tw_window_is_empty(reach))
            CPLQuadTreeInsertWithBounds(index, (void *)tw_shape(shapes, i), &bounds);
    }
    return index;
}

GArray *tw_shapes_in(TwShapes *shapes, TwWindow window)
{
    if (!shapes->index)
        shapes->index = make_index(shapes);
    CPLRectObj bounds = rectangle(window);
    int count = 0;
    void **found = CPLQuadTreeSearch(shapes->index, &bounds, &count);
    GArray *numbers = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), (guint)count);
    for (int i = 0; i < count; i++)
        g_array_append_val(numbers, (uint32_t){(uint32_t)((const TwShape *)found[i] - tw_shape(shapes, 0))});
    CPLFree(found);
    g_array_sort(numbers, compare_numbers);
    return numbers;
}

void tw_shape_burn(const TwShapes *shapes, const TwShape *shape, TwWindow window, uint8_t *covered)
{
    memset(covered, 0, tw_window_pixels(window));
    if (!shape->geometry) {
        if (tw_window_meets(window, shape->reach))
            covered[tw_window_index(window, shape->reach.column, shape->reach.row)] = 1;
        return;
    }
    TwGrid grid = tw_grid_with_extent(&shapes->grid, window);
    double transform[6], one = 1;
    int band = 1;
    OGRGeometryH geometry = shape->geometry;
    tw_grid_transform(&grid, transform);
    OGR_G_AssignSpatialReference(geometry, NULL);
    GDALDatasetH canvas = GDALCreate(GDALGetDriverByName("MEM"), "", window.width, window.height, 1, GDT_Byte, NULL);
    GDALSetGeoTransform(canvas, transform);
    GDALRasterizeGeometries(canvas, 1, &band, 1, &geometry, NULL, NULL, &one, NULL, NULL, NULL);
    (void)!GDALRasterIO(GDALGetRasterBand(canvas, 1), GF_Read, 0, 0, window.width, window.height, covered, window.width,
                        window.height, GDT_Byte, 0, 0);
    GDALClose(canvas);
}

void tw_shapes_burn(TwShapes *shapes, TwWindow window, int32_t *owner)
{
    g_autoptr(GArray) numbers = tw_shapes_in(shapes, window);
    g_autofree uint8_t *covered = g_malloc(tw_window_pixels(window));
    memset(owner, -1, tw_window_pixels(window) * sizeof *owner);
    for (guint i = 0; i < numbers->len; i++) {
        uint32_t number = g_array_index(numbers, uint32_t, i);
        TwWindow part = tw_window_intersection(tw_shape(shapes, number)->reach, window);
        tw_shape_burn(shapes, tw_shape(shapes, number), part, covered);
        for (int32_t row = part.row; row < part.row + part.height; row++)
            for (int32_t column = part.column; column < part.column + part.width; column++)
                if (covered[tw_window_index(part, column, row)])
                    owner[tw_window_index(window, column, row)] = (int32_t)number;
    }
}
