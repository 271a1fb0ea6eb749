#include "raster/dataset.h"

#include "base/meter.h"
#include "base/text.h"
#include "raster/crs.h"
#include "raster/library.h"
#include "raster/paths.h"

#include <cpl_string.h>
#include <gdal.h>
#include <gdal_utils.h>
#include <gdal_vrt.h>
#include <math.h>

enum { LARGEST_BLOCK = 512 << 20 };

struct TwDataset {
    char *path;
    GDALDatasetH handle;
    TwDataset *warped_from;
    GDALDatasetH masked; /* between the two, or NULL */
    float nodata;
};

/* GDAL says "not recognized" for all of these. */
static const char *why_unreadable(const char *path)
{
    char start[256] = {0};
    VSILFILE *file = VSIFOpenL(path, "rb");
    if (!file)
        return tw_path_kind(path) == TW_PATH_MISSING ? "no such file" : "cannot be opened";
    size_t size = VSIFReadL(start, 1, sizeof start - 1, file);
    VSIFCloseL(file);
    if (size == 0)
        return "the file is empty; download it again";
    if (strcasestr(start, "<html") || strcasestr(start, "<!doctype html"))
        return "this is an HTML page, not a raster, as left by a download that met a login page; download it again";
    return "not a raster that GDAL can read";
}

TwDataset *tw_dataset_open(const char *path, GError **error)
{
    TW_METER(TW_READING);
    tw_gdal_start();
    tw_meter_count(1, 0);
    CPLErrorReset();
    GDALDatasetH handle = GDALOpenEx(path, GDAL_OF_RASTER, NULL, NULL, NULL);
    if (!handle) {
        tw_gdal_fail(error, TW_ERROR_INPUT, path, why_unreadable(path));
        return NULL;
    }
    g_autoptr(TwDataset) dataset = g_new0(TwDataset, 1);
    dataset->path = g_strdup(path);
    dataset->handle = handle;
    dataset->nodata = NAN;
    const char *part = GDALGetMetadataItem(handle, "SUBDATASET_1_NAME", "SUBDATASETS");
    if (GDALGetRasterCount(handle) == 0)
        return tw_fail_null(error, TW_ERROR_INPUT, "%s: holds no bands%s%s", path,
                            part ? " of its own; name one of its parts, such as " : "", part ? part : "");
    return g_steal_pointer(&dataset);
}

void tw_dataset_close(TwDataset *dataset)
{
    if (dataset->handle)
        GDALClose(dataset->handle);
    if (dataset->masked)
        GDALClose(dataset->masked);
    if (dataset->warped_from)
        tw_dataset_close(dataset->warped_from);
    g_free(dataset->path);
    g_free(dataset);
}

void tw_dataset_set_nodata(TwDataset *dataset, double nodata)
{
    dataset->nodata = (float)nodata;
}

static GDALRasterBandH band_handle(const TwDataset *dataset, int band)
{
    return GDALGetRasterBand(dataset->handle, band % GDALGetRasterCount(dataset->handle) + 1);
}

static double band_nodata(GDALRasterBandH band)
{
    int has_nodata = 0;
    double nodata = GDALGetRasterNoDataValue(band, &has_nodata);
    return has_nodata ? nodata : NAN;
}

static double band_unit(GDALRasterBandH band)
{
    static const struct {
        const char *names;
        double metres;
    } UNITS[] = {{"m|metre|metres|meter|meters", 1},
                 {"dm", 0.1},
                 {"cm|centimetre|centimetres|centimeter|centimeters", 0.01},
                 {"mm", 0.001},
                 {"ft|foot|feet|us survey foot|ftus|us-ft|foot us", 0.3048}};
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (tw_match_choice(GDALGetRasterUnitType(band), UNITS[i].names))
            return UNITS[i].metres;
    return 0;
}

static TwSampleKind samples_of(GDALDataType type)
{
    if (type == GDT_Byte || type == GDT_UInt16 || type == GDT_Int16)
        return type == GDT_Byte ? TW_SAMPLES_UINT8 : type == GDT_UInt16 ? TW_SAMPLES_UINT16 : TW_SAMPLES_INT16;
    return GDALDataTypeIsComplex(type) ? TW_SAMPLES_COMPLEX : TW_SAMPLES_OTHER;
}

static bool covering_grid(TwHeader *header, const char *crs)
{
    const double *t = header->transform;
    double width = header->width, height = header->height;
    double size[2] = {hypot(t[1], t[4]), hypot(t[2], t[5])};
    double corner[2] = {t[0] + fmin(t[1] * width, 0) + fmin(t[2] * height, 0),
                        t[3] + fmax(t[4] * width, 0) + fmax(t[5] * height, 0)};
    double columns = ceil((fabs(t[1]) * width + fabs(t[2]) * height) / size[0] - 1e-6);
    double rows = ceil((fabs(t[4]) * width + fabs(t[5]) * height) / size[1] - 1e-6);
    return columns < 1e9 && rows < 1e9 && t[1] * t[5] != t[2] * t[4] &&
           tw_grid_init(&header->grid, crs, corner, size, (int)columns, (int)rows);
}

bool tw_dataset_header(TwDataset *dataset, const char *crs, TwHeader *header, GError **error)
{
    GDALRasterBandH band = band_handle(dataset, 0);
    memset(header, 0, sizeof *header);
    header->width = GDALGetRasterXSize(dataset->handle);
    header->height = GDALGetRasterYSize(dataset->handle);
    header->band_count = GDALGetRasterCount(dataset->handle);
    GDALGetBlockSize(band, &header->block_width, &header->block_height);
    bool interleaved = g_strcmp0(GDALGetMetadataItem(dataset->handle, "INTERLEAVE", "IMAGE_STRUCTURE"), "PIXEL") == 0;
    double block_bytes = (double)header->block_width * header->block_height *
                         GDALGetDataTypeSizeBytes(GDALGetRasterDataType(band)) * (interleaved ? header->band_count : 1);
    if (block_bytes > LARGEST_BLOCK)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: its blocks of %.0f MB are past the limit of 512 MB. If it is not damaged, rewrite it with "
                       "gdal_translate -co TILED=YES",
                       dataset->path, block_bytes / 0x1p20);
    header->samples = samples_of(GDALGetRasterDataType(band));
    header->scale = GDALGetRasterScale(band, NULL);
    header->offset = GDALGetRasterOffset(band, NULL);
    header->nodata = band_nodata(band);
    header->unit = band_unit(band);

    static const double UNPLACED[6] = {0, 1, 0, 0, 0, 1};
    double *t = header->transform;
    header->georeferenced =
        GDALGetGeoTransform(dataset->handle, t) == CE_None && !(t[0] == 0 && t[1] == 1 && t[3] == 0 && t[5] == 1);
    if (!header->georeferenced && GDALGetGCPCount(dataset->handle) > 0)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: is not geocoded: it has only control points, as radar in slant or ground range does. "
                       "Terrain-correct it first, with SNAP (Range-Doppler Terrain Correction), ASF MapReady or ISCE; "
                       "for optical imagery, use gdalwarp",
                       dataset->path);
    if (!header->georeferenced) {
        memcpy(t, UNPLACED, sizeof UNPLACED);
        t[5] = -1; /* the first row is the top one, as in a picture */
    }
    header->north_up = t[1] > 0 && t[5] < 0 && t[2] == 0 && t[4] == 0;
    if (!crs)
        crs = tw_crs_from_handle(header->georeferenced ? GDALGetSpatialRef(dataset->handle) : NULL);
    return covering_grid(header, crs) ||
           tw_fail(error, TW_ERROR_INPUT, "%s: its georeferencing is damaged: pixels of %g by %g at %g, %g",
                   dataset->path, t[1], t[5], t[0], t[3]);
}

TwKey tw_dataset_stamp(TwDataset *dataset)
{
    TwKey stamp = tw_key("dataset");
    char **files = GDALGetFileList(dataset->handle);
    /* Opening a raster in a GIS leaves statistics and overviews beside it; what they could alter is added below. */
    for (char **file = files; file && *file; file++)
        if (!tw_path_ends_in(*file, ".aux.xml|.ovr"))
            tw_path_stamp(*file, &stamp);
    CSLDestroy(files);
    double transform[6] = {0};
    GDALGetGeoTransform(dataset->handle, transform);
    TW_KEY_ADD(&stamp, transform);
    tw_key_add_text(&stamp, GDALGetProjectionRef(dataset->handle));
    tw_key_add_text(&stamp, CPLGetFilename(dataset->path));
    for (int i = 0; i < GDALGetRasterCount(dataset->handle); i++) {
        GDALRasterBandH band = band_handle(dataset, i);
        double meaning[] = {band_unit(band), band_nodata(band), GDALGetRasterScale(band, NULL),
                            GDALGetRasterOffset(band, NULL)};
        TW_KEY_ADD(&stamp, meaning);
    }
    return stamp;
}

const char *tw_dataset_band_name(TwDataset *dataset, int band)
{
    return GDALGetDescription(band_handle(dataset, band));
}

double tw_dataset_wavelength(TwDataset *dataset, int band)
{
    const char *text = GDALGetMetadataItem(band_handle(dataset, band), "wavelength", NULL);
    return text ? g_ascii_strtod(text, NULL) : NAN;
}

static bool fail_reading(const TwDataset *dataset, GError **error)
{
    return tw_gdal_fail(error, TW_ERROR_INPUT, dataset->path, "a block is damaged or cut short; fetch the file again");
}

static bool read_band(GDALRasterBandH band, TwWindow window, GDALDataType type, void *samples, size_t stride)
{
    GSpacing size = GDALGetDataTypeSizeBytes(type);
    return GDALRasterIOEx(band, GF_Read, window.column, window.row, window.width, window.height, samples, window.width,
                          window.height, type, size, size * (GSpacing)stride, NULL) == CE_None;
}

/* Stored numbers become physical values. The ends of float's range count as nodata, declared or not. */
static bool make_physical(const TwDataset *dataset, int index, TwWindow window, float *values)
{
    GDALRasterBandH band = band_handle(dataset, index);
    GDALRasterBandH original = band_handle(dataset->warped_from ? dataset->warped_from : dataset, index);
    size_t count = tw_window_pixels(window);
    double scale = GDALGetRasterScale(original, NULL), offset = GDALGetRasterOffset(original, NULL);
    float nodata = (float)CLAMP(band_nodata(band), -FLT_MAX, FLT_MAX), also = dataset->nodata;
    for (size_t i = 0; i < count; i++)
        values[i] = (values[i] == nodata) | (values[i] == also) | (fabsf(values[i]) > 3e38F) ? NAN : values[i];
    for (size_t i = 0; i < (scale != 1 || offset != 0 ? count : 0); i++)
        values[i] = (float)(values[i] * scale + offset);
    if (GDALGetMaskFlags(band) & (GMF_ALL_VALID | GMF_NODATA))
        return true;
    g_autofree uint8_t *mask = g_malloc(count);
    if (!read_band(GDALGetMaskBand(band), window, GDT_Byte, mask, window.width))
        return false;
    for (size_t i = 0; i < count; i++)
        values[i] = mask[i] ? values[i] : NAN;
    return true;
}

static bool read_complex(const TwDataset *dataset, const int *bands, size_t band_count, TwWindow window, float *values)
{
    size_t count = tw_window_pixels(window);
    g_autofree float *pairs = g_new(float, 2 * count);
    for (size_t b = 0; b < band_count; b++) {
        size_t part = bands[b] >= GDALGetRasterCount(dataset->handle);
        if (!read_band(band_handle(dataset, bands[b]), window, GDT_CFloat32, pairs, window.width))
            return false;
        for (size_t i = 0; i < count; i++)
            values[b * count + i] = pairs[2 * i + part];
    }
    return true;
}

static bool read_real(const TwDataset *dataset, const int *bands, size_t band_count, TwWindow window, float *values)
{
    g_autofree int *numbers = g_new(int, band_count);
    for (size_t b = 0; b < band_count; b++)
        numbers[b] = bands[b] + 1;
    return GDALDatasetRasterIOEx(dataset->handle, GF_Read, window.column, window.row, window.width, window.height,
                                 values, window.width, window.height, GDT_Float32, (int)band_count, numbers, 0, 0, 0,
                                 NULL) == CE_None;
}

bool tw_dataset_read(TwDataset *dataset, const int *bands, size_t band_count, TwWindow window, float *values,
                     GError **error)
{
    TW_METER(TW_READING);
    CPLErrorReset();
    GDALDataType type = GDALGetRasterDataType(band_handle(dataset, 0));
    size_t count = tw_window_pixels(window);
    tw_meter_count(0, count * band_count * (size_t)GDALGetDataTypeSizeBytes(type));
    bool read = (GDALDataTypeIsComplex(type) ? read_complex : read_real)(dataset, bands, band_count, window, values);
    for (size_t b = 0; read && b < band_count; b++)
        read = make_physical(dataset, bands[b], window, values + b * count);
    return read || fail_reading(dataset, error);
}

bool tw_dataset_read_stored(TwDataset *dataset, int band, TwWindow window, bool as_float, void *samples, size_t stride,
                            GError **error)
{
    TW_METER(TW_READING);
    CPLErrorReset();
    GDALRasterBandH handle = band_handle(dataset, band);
    GDALDataType type = as_float ? GDT_Float32 : GDALGetRasterDataType(handle) == GDT_Int16 ? GDT_Int16 : GDT_UInt16;
    tw_meter_count(0, tw_window_pixels(window) * (size_t)GDALGetDataTypeSizeBytes(GDALGetRasterDataType(handle)));
    return read_band(handle, window, type, samples, stride) || fail_reading(dataset, error);
}

/* How many pixels of `grid` span one of the raster. Left to itself GDAL works this out anew for each block. */
static double magnification(const TwHeader *header, const TwGrid *grid)
{
    TwWindow extent = header->grid.extent;
    TwBox centre =
        tw_grid_box(&header->grid, (TwWindow){extent.column + extent.width / 2, extent.row + extent.height / 2, 1, 1});
    double x[2] = {centre.left, centre.right}, y[2] = {centre.top, centre.bottom};
    tw_crs_transform(header->grid.crs, grid->crs, 2, x, y);
    double ratio = hypot((x[1] - x[0]) / grid->size_x, (y[1] - y[0]) / grid->size_y) / G_SQRT2;
    return ratio > 0 ? ratio : 1;
}

/* The warper takes one nodata value, so this view turns the one that the user gave into the file's own. */
static GDALDatasetH merge_nodata(const TwDataset *dataset, const TwHeader *header)
{
    GDALDatasetH view = VRTCreate(header->width, header->height);
    double transform[6];
    GDALSetGeoTransform(view, memcpy(transform, header->transform, sizeof transform));
    for (int i = 0; i < header->band_count; i++) {
        GDALRasterBandH band = band_handle(dataset, i);
        GDALAddBand(view, GDALGetRasterDataType(band), NULL);
        GDALSetRasterNoDataValue(GDALGetRasterBand(view, i + 1), band_nodata(band));
        VRTAddComplexSource(GDALGetRasterBand(view, i + 1), band, 0, 0, header->width, header->height, 0, 0,
                            header->width, header->height, 0, 1, dataset->nodata);
    }
    return view;
}

TwDataset *tw_dataset_warp(TwDataset *dataset, const TwHeader *header, const TwGrid *grid, const char *method,
                           GError **error)
{
    TwBox box = tw_grid_box(grid, grid->extent);
    double ratio = magnification(header, grid);
    /* An error threshold of 0 and no overviews keep a pixel's value from depending on the window that it is read in. */
    g_autofree char *text =
        g_strdup_printf("-of VRT -et 0 -ovr NONE -ot %s -dstnodata nan -r %s -te %.17g %.17g %.17g %.17g -ts %d %d "
                        "-wo XSCALE=%.3g -wo YSCALE=%.3g -wo UNIFIED_SRC_NODATA=NO",
                        header->samples == TW_SAMPLES_COMPLEX ? "CFloat32" : "Float32", method, box.left, box.bottom,
                        box.right, box.top, grid->extent.width, grid->extent.height, ratio, ratio);
    char **arguments = CSLTokenizeString(text);
    if (!tw_crs_same(header->grid.crs, grid->crs))
        arguments = CSLInsertStrings(arguments, -1,
                                     (char *[]){"-s_srs", (char *)header->grid.crs, "-t_srs", (char *)grid->crs, NULL});
    int declared = 0;
    GDALGetRasterNoDataValue(band_handle(dataset, 0), &declared);
    if (!isnan(dataset->nodata) && !declared)
        arguments = CSLAppendPrintf(CSLAddString(arguments, "-srcnodata"), "%.9g", dataset->nodata);
    GDALWarpAppOptions *options = GDALWarpAppOptionsNew(arguments, NULL);
    g_autoptr(TwDataset) view = g_new0(TwDataset, 1);
    view->path = g_strdup(dataset->path);
    view->warped_from = dataset;
    view->nodata = NAN;
    view->masked = !isnan(dataset->nodata) && declared ? merge_nodata(dataset, header) : NULL;
    view->handle = GDALWarp("", NULL, 1, view->masked ? &view->masked : &dataset->handle, options, NULL);
    GDALWarpAppOptionsFree(options);
    CSLDestroy(arguments);
    if (view->handle)
        return g_steal_pointer(&view);
    tw_gdal_fail(error, TW_ERROR_INPUT, view->path, "cannot be resampled to the grid of the map");
    return NULL;
}
