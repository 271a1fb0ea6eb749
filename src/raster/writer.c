#include "raster/writer.h"

#include "base/meter.h"
#include "raster/library.h"

#include <cpl_conv.h>
#include <cpl_vsi.h>
#include <gdal.h>
#include <gdal_utils.h>
#include <math.h>

static const struct {
    GDALDataType type;
    const char *nodata;
} TYPES[] = {
    [TW_UINT8] = {GDT_Byte, "255"},          [TW_UINT16] = {GDT_UInt16, "65535"}, [TW_INT16] = {GDT_Int16, "-32768"},
    [TW_INT32] = {GDT_Int32, "-2147483648"}, [TW_FLOAT32] = {GDT_Float32, "nan"},
};

struct TwWriter {
    char *path;
    GDALDatasetH handle;
    TwWindow extent;
    GDALDataType type;
};

TwWriter *tw_writer_create(const char *path, const TwGrid *grid, TwType type, int band_count, double nodata,
                           GError **error)
{
    tw_gdal_start();
    CPLErrorReset();
    const char *options[] = {"TILED=YES",       "COMPRESS=DEFLATE", type == TW_FLOAT32 ? "PREDICTOR=3" : "PREDICTOR=2",
                             "INTERLEAVE=BAND", "BIGTIFF=IF_SAFER", NULL};
    GDALDatasetH handle = GDALCreate(GDALGetDriverByName("GTiff"), path, grid->extent.width, grid->extent.height,
                                     band_count, TYPES[type].type, (char **)options);
    if (!handle) {
        tw_gdal_fail(error, TW_ERROR_FAILED, path, "cannot be written");
        return NULL;
    }
    double transform[6];
    tw_grid_transform(grid, transform);
    GDALSetGeoTransform(handle, transform);
    GDALSetProjection(handle, grid->crs);
    for (int band = 1; band <= band_count && !isnan(nodata); band++)
        GDALSetRasterNoDataValue(GDALGetRasterBand(handle, band), nodata);
    return g_memdup2(&(TwWriter){g_strdup(path), handle, grid->extent, TYPES[type].type}, sizeof(TwWriter));
}

bool tw_writer_write(TwWriter *writer, int band, TwWindow window, const void *values, GError **error)
{
    TW_METER(TW_WRITING);
    return GDALRasterIO(GDALGetRasterBand(writer->handle, band + 1), GF_Write, window.column - writer->extent.column,
                        window.row - writer->extent.row, window.width, window.height, (void *)values, window.width,
                        window.height, writer->type, 0, 0) == CE_None ||
           tw_gdal_fail(error, TW_ERROR_FAILED, writer->path, "cannot be written");
}

void tw_writer_name_band(TwWriter *writer, int band, const char *name, double wavelength)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    GDALRasterBandH handle = GDALGetRasterBand(writer->handle, band + 1);
    if (name)
        GDALSetDescription(handle, name);
    if (wavelength > 0)
        GDALSetMetadataItem(handle, "wavelength", g_ascii_formatd(text, sizeof text, "%.1f", wavelength), NULL);
}

bool tw_writer_finish(TwWriter *writer, GError **error)
{
    TW_METER(TW_WRITING);
    CPLErrorReset();
    GDALClose(g_steal_pointer(&writer->handle));
    return CPLGetLastErrorType() < CE_Failure ||
           tw_gdal_fail(error, TW_ERROR_FAILED, writer->path, "cannot be written");
}

void tw_writer_free(TwWriter *writer)
{
    if (writer->handle)
        GDALClose(writer->handle);
    g_free(writer->path);
    g_free(writer);
}

void tw_legend_clear(TwLegend *legend)
{
    for (size_t i = 0; legend->names && i < legend->count; i++)
        g_free(legend->names[i]);
    g_free(legend->names);
    g_free(legend->colours);
}

static G_GNUC_PRINTF(2, 3) void append_xml(GString *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *escaped = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(text, escaped);
}

static void append_legend(GString *text, const TwLegend *legend)
{
    g_string_append(text, "    <ColorInterp>Palette</ColorInterp>\n    <ColorTable>\n");
    for (size_t i = 0; i < legend->count; i++)
        append_xml(text, "      <Entry c1=\"%u\" c2=\"%u\" c3=\"%u\" c4=\"255\"/>\n", legend->colours[i] >> 16,
                   legend->colours[i] >> 8 & 0xFF, legend->colours[i] & 0xFF);
    g_string_append(text, "    </ColorTable>\n");
    if (!legend->names)
        return;
    g_string_append(text, "    <CategoryNames>\n");
    for (size_t i = 0; i < legend->count; i++)
        append_xml(text, "      <Category>%s</Category>\n", legend->names[i] ? legend->names[i] : "");
    g_string_append(text, "    </CategoryNames>\n");
}

char *tw_vrt_text(const char *file_name, const TwBand *layer, const TwGrid *grid, const TwLegend *legend)
{
    GString *text = g_string_new(NULL);
    append_xml(text, "<VRTDataset rasterXSize=\"%d\" rasterYSize=\"%d\">\n", grid->extent.width, grid->extent.height);
    g_string_append(text, "  <Metadata><MDI key=\"SOFTWARE\">tilewood</MDI></Metadata>\n");
    if (*grid->crs)
        append_xml(text, "  <SRS>%s</SRS>\n", grid->crs);
    append_xml(text, "  <GeoTransform>%.17g, %.17g, 0, %.17g, 0, %.17g</GeoTransform>\n", grid->left, grid->size_x,
               grid->top, -grid->size_y);
    append_xml(text,
               "  <VRTRasterBand dataType=\"%s\" band=\"1\">\n    <Description>%s</Description>\n    "
               "<NoDataValue>%s</NoDataValue>\n",
               GDALGetDataTypeName(TYPES[layer->column.type].type), layer->name, TYPES[layer->column.type].nodata);
    if (layer->column.scale != 1 || layer->column.offset != 0)
        append_xml(text, "    <Scale>%.15g</Scale>\n    <Offset>%.15g</Offset>\n", layer->column.scale,
                   layer->column.offset);
    if (legend)
        append_legend(text, legend);
    append_xml(text,
               "    <SimpleSource>\n      <SourceFilename relativeToVRT=\"%d\">HDF5:\"%s\"://%s</SourceFilename>\n"
               "      <SourceBand>1</SourceBand>\n    </SimpleSource>\n  </VRTRasterBand>\n</VRTDataset>\n",
               !g_path_is_absolute(file_name), file_name, layer->name);
    return g_string_free(text, FALSE);
}

bool tw_write_cog(const char *vrt, TwWindow window, bool classes, const char *path, GError **error)
{
    TW_METER(TW_WRITING);
    tw_gdal_start();
    CPLErrorReset();
    g_autofree char *text = g_strdup_printf(
        "-of COG -srcwin %d %d %d %d -co COMPRESS=DEFLATE -co LEVEL=4 -co BIGTIFF=IF_SAFER -co RESAMPLING=%s",
        window.column, window.row, window.width, window.height, classes ? "MODE" : "AVERAGE");
    g_auto(GStrv) arguments = g_strsplit(text, " ", -1);
    GDALTranslateOptions *options = GDALTranslateOptionsNew(arguments, NULL);
    GDALDatasetH source = GDALOpen(vrt, GA_ReadOnly);
    CPLSetThreadLocalConfigOption("GDAL_PAM_ENABLED", "NO");
    GDALDatasetH copy = source ? GDALTranslate(path, source, options, NULL) : NULL;
    if (copy)
        GDALClose(copy);
    if (source)
        GDALClose(source);
    CPLSetThreadLocalConfigOption("GDAL_PAM_ENABLED", NULL);
    GDALTranslateOptionsFree(options);
    return (copy && CPLGetLastErrorType() < CE_Failure) ||
           tw_gdal_fail(error, TW_ERROR_FAILED, path, "cannot be written");
}

GBytes *tw_png_encode(const uint8_t *pixels, int width, int height)
{
    static const char PATH[] = "/vsimem/picture.png";
    tw_gdal_start();
    GDALDatasetH picture = GDALCreate(GDALGetDriverByName("MEM"), "", width, height, 4, GDT_Byte, NULL);
    (void)!GDALDatasetRasterIO(picture, GF_Write, 0, 0, width, height, (void *)pixels, width, height, GDT_Byte, 4, NULL,
                               4, 4 * width, 1);
    GDALClose(
        GDALCreateCopy(GDALGetDriverByName("PNG"), PATH, picture, FALSE, (char *[]){"ZLEVEL=1", NULL}, NULL, NULL));
    GDALClose(picture);
    vsi_l_offset size = 0;
    GByte *data = VSIGetMemFileBuffer(PATH, &size, TRUE);
    return g_bytes_new_with_free_func(data, size, VSIFree, data);
}
