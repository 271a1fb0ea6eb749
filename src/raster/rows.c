#include "raster/rows.h"

#include "base/json.h"
#include "base/meter.h"
#include "base/text.h"
#include "raster/crs.h"
#include "raster/library.h"

#include <cpl_string.h>
#include <gdal.h>
#include <ogr_api.h>

void tw_csv_append(GString *line, const char *text)
{
    double number = 0;
    bool formula = *text && strchr("=+-@\t\r", *text) && !tw_parse_number(text, &number);
    g_autofree char *safe = g_strconcat(formula ? "'" : "", text, NULL);
    char *escaped = CPLEscapeString(safe, -1, CPLES_CSV);
    g_string_append(line, escaped);
    CPLFree(escaped);
}

/* By name, a value that shows the column's type. */
static json_t *find_columns(const json_t *rows)
{
    json_t *columns = json_object(), *value = NULL;
    const char *name = NULL;
    TW_JSON_EACH (row, rows)
        json_object_foreach (row, name, value)
            if (!json_object_get(columns, name) || json_is_null(json_object_get(columns, name)))
                json_object_set(columns, name, value);
    return columns;
}

char *tw_rows_csv(const json_t *rows)
{
    json_auto_t *columns = find_columns(rows);
    GString *text = g_string_new("");
    const char *name = NULL;
    json_t *unused = NULL;
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        json_object_foreach (columns, name, unused) {
            const json_t *value = line ? json_object_get(json_array_get(rows, line - 1), name) : NULL;
            g_autofree char *cell = value && !json_is_null(value) ? tw_json_display(value) : g_strdup(line ? "" : name);
            tw_csv_append(text, cell);
            g_string_append_c(text, ',');
        }
        g_string_append_c(g_string_truncate(text, text->len - (text->len > 0)), '\n');
    }
    return g_string_free(text, FALSE);
}

static bool add_row(OGRLayerH layer, json_t *columns, const json_t *row, OGRGeometryH geometry)
{
    OGRFeatureH feature = OGR_F_Create(OGR_L_GetLayerDefn(layer));
    const char *name = NULL;
    json_t *unused = NULL;
    int field = 0;
    json_object_foreach (columns, name, unused) {
        const json_t *value = json_object_get(row, name);
        if (json_is_string(value))
            OGR_F_SetFieldString(feature, field, json_string_value(value));
        else if (json_is_number(value))
            OGR_F_SetFieldDouble(feature, field, json_number_value(value));
        field++;
    }
    OGR_F_SetGeometryDirectly(feature, geometry);
    bool added = OGR_L_CreateFeature(layer, feature) == OGRERR_NONE;
    OGR_F_Destroy(feature);
    return added;
}

static OGRGeometryH point_of(const json_t *row)
{
    OGRGeometryH point = OGR_G_CreateGeometry(wkbPoint);
    OGR_G_SetPoint_2D(point, 0, tw_json_number(row, "x", 0), tw_json_number(row, "y", 0));
    return point;
}

bool tw_rows_geopackage(const json_t *rows, void *const *geometries, const char *crs, const char *layer_name,
                        const char *path, GError **error)
{
    TW_METER(TW_WRITING);
    tw_gdal_start();
    VSIUnlink(path);
    CPLErrorReset();
    GDALDatasetH file = GDALCreate(GDALGetDriverByName("GPKG"), path, 0, 0, 0, GDT_Unknown, NULL);
    OGRLayerH layer = file ? GDALDatasetCreateLayer(file, layer_name, tw_crs_handle(crs),
                                                    geometries ? wkbMultiPolygon : wkbPoint, NULL)
                           : NULL;
    bool written = layer && GDALDatasetStartTransaction(file, FALSE) == OGRERR_NONE;
    json_auto_t *columns = find_columns(rows);
    const char *name = NULL;
    json_t *example = NULL;
    json_object_foreach (columns, name, example) {
        OGRFieldDefnH field = OGR_Fld_Create(name, json_is_string(example)    ? OFTString
                                                   : json_is_integer(example) ? OFTInteger64
                                                                              : OFTReal);
        written = written && OGR_L_CreateField(layer, field, FALSE) == OGRERR_NONE;
        OGR_Fld_Destroy(field);
    }
    for (size_t i = 0; written && i < json_array_size(rows); i++) {
        OGRGeometryH own = !geometries     ? point_of(json_array_get(rows, i))
                           : geometries[i] ? OGR_G_ForceToMultiPolygon(OGR_G_Clone(geometries[i]))
                                           : NULL;
        written = add_row(layer, columns, json_array_get(rows, i), own);
    }
    written = written && GDALDatasetCommitTransaction(file) == OGRERR_NONE;
    if (file)
        GDALClose(file);
    return (written && CPLGetLastErrorType() < CE_Failure) ||
           tw_gdal_fail(error, TW_ERROR_FAILED, path, "cannot be written");
}
