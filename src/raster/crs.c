#include "raster/crs.h"

#include "raster/library.h"

#include <cpl_conv.h>
#include <math.h>
#include <ogr_srs_api.h>

const char *tw_crs_from_handle(void *handle)
{
    char *text = NULL;
    /* WKT 1 is what netCDF readers expect; WKT 2 covers the few systems that it cannot express. */
    if (handle && OSRExportToWkt(handle, &text) != OGRERR_NONE) {
        CPLFree(text);
        OSRExportToWktEx(handle, &text, (const char *[]){"FORMAT=WKT2", "MULTILINE=NO", NULL});
    }
    const char *crs = g_intern_string(text && !OSRIsLocal(handle) ? text : "");
    CPLFree(text);
    return crs;
}

const char *tw_crs_parse(const char *text)
{
    tw_gdal_start();
    if (strstr(text, "://") && !strchr(text, '['))
        return NULL; /* GDAL would fetch it */
    OGRSpatialReferenceH handle = OSRNewSpatialReference(NULL);
    const char *crs = OSRSetFromUserInput(handle, text) == OGRERR_NONE ? tw_crs_from_handle(handle) : NULL;
    OSRRelease(handle);
    return crs;
}

const char *tw_crs_degrees(void)
{
    static const char *crs;
    return crs ? crs : (crs = tw_crs_parse("EPSG:4326"));
}

bool tw_crs_check_database(GError **error)
{
    return tw_crs_degrees() || tw_fail(error, TW_ERROR_FAILED,
                                       "PROJ cannot use its database; activate the environment that Tilewood was built "
                                       "in, or set PROJ_DATA to the folder of proj.db");
}

void *tw_crs_handle(const char *crs)
{
    static GHashTable *handles;
    if (!handles)
        handles = g_hash_table_new(NULL, NULL);
    OGRSpatialReferenceH handle = g_hash_table_lookup(handles, crs);
    if (!handle && *crs) {
        tw_gdal_start();
        handle = OSRNewSpatialReference(crs);
        OSRSetAxisMappingStrategy(handle, OAMS_TRADITIONAL_GIS_ORDER);
        g_hash_table_insert(handles, (gpointer)crs, handle);
    }
    return handle;
}

char *tw_crs_wkt2(const char *crs)
{
    char *text = NULL;
    if (*crs)
        OSRExportToWktEx(tw_crs_handle(crs), &text, (const char *[]){"FORMAT=WKT2", "MULTILINE=NO", NULL});
    char *copy = g_strdup(text);
    CPLFree(text);
    return copy;
}

const char *tw_crs_name(const char *crs)
{
    const char *name = *crs ? OSRGetName(tw_crs_handle(crs)) : NULL;
    return name ? name : "no CRS";
}

bool tw_crs_is_geographic(const char *crs)
{
    return *crs && OSRIsGeographic(tw_crs_handle(crs));
}

typedef struct {
    const char *from, *to;
    bool same, tried;
    OGRCoordinateTransformationH transformation;
} Pair;

/* PROJ takes tens of milliseconds to relate two systems, and a job has few of them. */
static Pair *find_pair(const char *from, const char *to)
{
    static GSList *pairs;
    for (GSList *item = pairs; item; item = item->next)
        if (((Pair *)item->data)->from == from && ((Pair *)item->data)->to == to)
            return item->data;
    Pair *pair = g_new(Pair, 1);
    *pair = (Pair){.from = from, .to = to, .same = OSRIsSame(tw_crs_handle(from), tw_crs_handle(to))};
    pairs = g_slist_prepend(pairs, pair);
    return pair;
}

bool tw_crs_same(const char *a, const char *b)
{
    return a == b || !*a || !*b || find_pair(a, b)->same;
}

void *tw_crs_transformation(const char *from, const char *to)
{
    Pair *pair = find_pair(from, to);
    if (!pair->tried)
        pair->transformation = OCTNewCoordinateTransformation(tw_crs_handle(from), tw_crs_handle(to));
    pair->tried = true;
    return pair->transformation;
}

void tw_crs_transform(const char *from, const char *to, size_t count, double *x, double *y)
{
    if (tw_crs_same(from, to))
        return;
    OGRCoordinateTransformationH transformation = tw_crs_transformation(from, to);
    g_autofree int *done = g_new0(int, count + 1);
    if (transformation)
        OCTTransformEx(transformation, (int)count, x, y, NULL, done);
    for (size_t i = 0; i < count; i++)
        if (!done[i] || !isfinite(x[i]) || !isfinite(y[i]))
            x[i] = y[i] = NAN;
    CPLErrorReset();
}

bool tw_crs_close(const TwGrid *grid, const char *crs)
{
    if (!*crs || !*grid->crs)
        return crs == grid->crs;
    TwBox box = tw_grid_box(grid, grid->extent);
    double x[2] = {box.left, box.right}, y[2] = {box.top, box.bottom};
    tw_crs_transform(grid->crs, crs, 2, x, y);
    return hypot(x[0] - box.left, y[0] - box.top) < grid->size_x / 5 &&
           hypot(x[1] - box.right, y[1] - box.bottom) < grid->size_x / 5;
}

/* The bounds of a box in another CRS, from a lattice of points: edges bend, and parts may have no image. */
static TwBox transform_box(const char *from, const char *to, TwBox box)
{
    enum { SIDE = 17 };
    double x[SIDE * SIDE], y[SIDE * SIDE];
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            x[row * SIDE + column] = box.left + (box.right - box.left) * column / (SIDE - 1);
            y[row * SIDE + column] = box.bottom + (box.top - box.bottom) * row / (SIDE - 1);
        }
    }
    tw_crs_transform(from, to, G_N_ELEMENTS(x), x, y);
    TwBox bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (size_t i = 0; i < G_N_ELEMENTS(x); i++)
        bounds = (TwBox){fmin(bounds.left, x[i]), fmin(bounds.bottom, y[i]), fmax(bounds.right, x[i]),
                         fmax(bounds.top, y[i])};
    return bounds;
}

TwWindow tw_crs_window(const TwGrid *grid, const char *crs, TwBox box)
{
    if (tw_crs_same(crs, grid->crs))
        return tw_grid_window(grid, box);
    /* A box that holds the whole grid, such as a global map, need not have an image in the grid's CRS. */
    TwBox own = transform_box(grid->crs, crs, tw_grid_box(grid, grid->extent));
    bool holds_grid = own.left <= own.right && own.left >= box.left && own.right <= box.right &&
                      own.bottom >= box.bottom && own.top <= box.top;
    TwBox bounds = transform_box(crs, grid->crs, box);
    TwWindow window = bounds.left <= bounds.right ? tw_grid_window(grid, bounds) : (TwWindow){0};
    return holds_grid ? tw_window_union(window, grid->extent) : window;
}

double tw_crs_unit_metres(const char *crs)
{
    return *crs ? OSRGetLinearUnits(tw_crs_handle(crs), NULL) : 1;
}

/* Maps of the whole world on a cylinder stretch far from the equator. Other projections are used where they do not. */
static bool is_cylindrical(const char *crs)
{
    const char *projection = *crs ? OSRGetAttrValue(tw_crs_handle(crs), "PROJECTION", 0) : NULL;
    return projection && (g_str_has_prefix(projection, "Mercator") || g_str_equal(projection, SRS_PT_EQUIRECTANGULAR) ||
                          g_str_equal(projection, SRS_PT_CYLINDRICAL_EQUAL_AREA));
}

/* The metres east and north that it is from a place to `across` units along x and one unit along y. */
static void step_on_ground(const char *crs, double x, double y, double across, double metres[2])
{
    double longitudes[2] = {x, x + across}, latitudes[2] = {y, y + 1};
    tw_crs_transform(crs, tw_crs_degrees(), 2, longitudes, latitudes);
    tw_crs_metres_per_unit(tw_crs_degrees(), latitudes[0], metres);
    metres[0] *= remainder(longitudes[1] - longitudes[0], 360);
    metres[1] *= latitudes[1] - latitudes[0];
}

void tw_crs_metres_per_unit(const char *crs, double y, double metres[2])
{
    OGRSpatialReferenceH handle = tw_crs_handle(crs);
    if (is_cylindrical(crs)) {
        step_on_ground(crs, 0, y, 1, metres);
        return;
    }
    if (!tw_crs_is_geographic(crs)) {
        metres[0] = metres[1] = tw_crs_unit_metres(crs);
        return;
    }
    double radians = OSRGetAngularUnits(handle, NULL), major = OSRGetSemiMajor(handle, NULL);
    double eccentricity2 = 1 - pow(OSRGetSemiMinor(handle, NULL) / major, 2);
    double w2 = 1 - eccentricity2 * pow(sin(y * radians), 2);
    metres[0] = radians * major / sqrt(w2) * cos(y * radians);
    metres[1] = radians * major * (1 - eccentricity2) / (w2 * sqrt(w2));
}

double tw_crs_grid_north(const char *crs, double x, double y)
{
    if (!*crs || tw_crs_is_geographic(crs))
        return 0;
    double metres[2];
    step_on_ground(crs, x, y, 0, metres);
    return atan2(metres[0], metres[1]) * 180 / G_PI;
}

/* Projections that CF has a name for. Readers take any other from crs_wkt. */
static const struct {
    const char *projection, *name;
    struct {
        const char *name, *parameter;
    } attributes[4];
} CF_MAPPINGS[] = {
    {SRS_PT_ALBERS_CONIC_EQUAL_AREA,
     "albers_conical_equal_area",
     {{"longitude_of_central_meridian", SRS_PP_LONGITUDE_OF_CENTER},
      {"latitude_of_projection_origin", SRS_PP_LATITUDE_OF_CENTER}}},
    {SRS_PT_TRANSVERSE_MERCATOR,
     "transverse_mercator",
     {{"longitude_of_central_meridian", SRS_PP_CENTRAL_MERIDIAN},
      {"latitude_of_projection_origin", SRS_PP_LATITUDE_OF_ORIGIN},
      {"scale_factor_at_central_meridian", SRS_PP_SCALE_FACTOR}}},
};

static json_t *parameter(OGRSpatialReferenceH handle, const char *name)
{
    return json_real(OSRGetNormProjParm(handle, name, 0, NULL));
}

double tw_pixel_metres(const TwGrid *grid)
{
    double metres[2];
    tw_crs_metres_per_unit(grid->crs, tw_grid_y(grid, grid->extent.row + grid->extent.height / 2.0), metres);
    return grid->size_x * metres[0];
}

json_t *tw_crs_cf_attributes(const char *crs)
{
    OGRSpatialReferenceH handle = tw_crs_handle(crs);
    if (!handle)
        return json_object();
    g_autofree char *text = g_utf8_make_valid(crs, -1);
    json_t *attributes =
        json_pack("{ss ss sf sf}", "crs_wkt", text, "spatial_ref", text, "semi_major_axis",
                  OSRGetSemiMajor(handle, NULL), "inverse_flattening", OSRGetInvFlattening(handle, NULL));
    if (OSRIsGeographic(handle))
        json_object_set_new(attributes, "grid_mapping_name", json_string("latitude_longitude"));
    for (size_t i = 0; i < G_N_ELEMENTS(CF_MAPPINGS); i++) {
        if (g_strcmp0(OSRGetAttrValue(handle, "PROJECTION", 0), CF_MAPPINGS[i].projection) != 0)
            continue;
        json_object_set_new(attributes, "grid_mapping_name", json_string(CF_MAPPINGS[i].name));
        json_object_set_new(attributes, "false_easting", parameter(handle, SRS_PP_FALSE_EASTING));
        json_object_set_new(attributes, "false_northing", parameter(handle, SRS_PP_FALSE_NORTHING));
        for (size_t k = 0; CF_MAPPINGS[i].attributes[k].name; k++)
            json_object_set_new(attributes, CF_MAPPINGS[i].attributes[k].name,
                                parameter(handle, CF_MAPPINGS[i].attributes[k].parameter));
        if (!isnan(OSRGetNormProjParm(handle, SRS_PP_STANDARD_PARALLEL_2, NAN, NULL)))
            json_object_set_new(attributes, "standard_parallel",
                                json_pack("[oo]", parameter(handle, SRS_PP_STANDARD_PARALLEL_1),
                                          parameter(handle, SRS_PP_STANDARD_PARALLEL_2)));
    }
    return attributes;
}
