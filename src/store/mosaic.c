#include "store/mosaic.h"

#include "base/meter.h"
#include "store/file.h"

#include <errno.h>
#include <hdf5_hl.h>
#include <libdeflate.h>

enum { DEFLATE_LEVEL = 1 };

struct TwMosaic {
    TwFile5 file;
    TwMosaicLayout layout;
    bool collective;
    hid_t *datasets;
    GArray *layers;      /* of one that was opened */
    json_t *description; /* likewise */
};

static hid_t write_axis(TwMosaic *mosaic, bool is_x)
{
    static const char *const NAMES[2][2] = {{"projection_y_coordinate", "projection_x_coordinate"},
                                            {"latitude", "longitude"}};
    const TwGrid *grid = &mosaic->layout.grid;
    hsize_t count = (hsize_t)(is_x ? grid->extent.width : grid->extent.height);
    g_autofree double *centres = g_new(double, count);
    for (hsize_t i = 0; i < count; i++)
        centres[i] =
            is_x ? grid->left + ((double)i + 0.5) * grid->size_x : grid->top - ((double)i + 0.5) * grid->size_y;
    g_auto(TwId) space = H5Screate_simple(1, &count, NULL);
    g_auto(TwId) properties = tw_file5_dataset_properties();
    hid_t axis =
        H5Dcreate2(mosaic->file.id, is_x ? "x" : "y", H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    if (mosaic->layout.writes_axes)
        tw_file5_check(&mosaic->file, H5Dwrite(axis, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, centres));
    tw_file5_check(&mosaic->file, H5DSset_scale(axis, is_x ? "x" : "y"));
    bool geographic = mosaic->layout.geographic;
    json_auto_t *attributes = json_pack("{ss ss ss}", "standard_name", NAMES[geographic][is_x], "units",
                                        geographic ? (is_x ? "degrees_east" : "degrees_north") : mosaic->layout.unit,
                                        "axis", is_x ? "X" : "Y");
    tw_file5_set_attributes(&mosaic->file, axis, attributes);
    return axis;
}

static void write_crs(TwMosaic *mosaic)
{
    const TwGrid *grid = &mosaic->layout.grid;
    g_auto(TwId) space = H5Screate(H5S_SCALAR);
    g_auto(TwId) properties = tw_file5_dataset_properties();
    g_auto(TwId) crs =
        H5Dcreate2(mosaic->file.id, "crs", H5T_NATIVE_INT32, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    g_autofree char *transform =
        g_strdup_printf("%.17g %.17g 0 %.17g 0 %.17g", grid->left, grid->size_x, grid->top, -grid->size_y);
    json_auto_t *attributes = json_pack("{ss}", "GeoTransform", transform);
    tw_file5_set_attributes(&mosaic->file, crs, mosaic->layout.crs_attributes);
    tw_file5_set_attributes(&mosaic->file, crs, attributes);
}

static TwWindow first_chunk(const TwMosaicLayout *layout)
{
    TwWindow extent = layout->grid.extent;
    return (TwWindow){extent.column, extent.row, MIN(layout->chunk, extent.width), MIN(layout->chunk, extent.height)};
}

static hid_t create_layer(TwMosaic *mosaic, const TwBand *layer, hid_t y, hid_t x)
{
    TwFile5 *file = &mosaic->file;
    TwWindow extent = mosaic->layout.grid.extent, chunk = first_chunk(&mosaic->layout);
    hid_t type = tw_file5_type(layer->column.type);
    g_auto(TwId) space = H5Screate_simple(2, (hsize_t[]){extent.height, extent.width}, NULL);
    g_auto(TwId) properties = tw_file5_dataset_properties();
    H5Pset_chunk(properties, 2, (hsize_t[]){chunk.height, chunk.width});
    H5Pset_shuffle(properties);
    H5Pset_deflate(properties, DEFLATE_LEVEL);
    H5Pset_fill_value(properties, type, tw_type_nodata(layer->column.type));
    g_auto(TwId) access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 1, 0, 1); /* each chunk is written once */
    hid_t dataset =
        tw_file5_check(file, H5Dcreate2(file->id, layer->name, type, space, H5P_DEFAULT, properties, access));
    tw_file5_check(file, H5DSattach_scale(dataset, y, 0));
    tw_file5_check(file, H5DSattach_scale(dataset, x, 1));
    json_auto_t *mapping = json_pack("{ss}", "grid_mapping", "crs");
    tw_file5_describe_column(file, dataset, layer->column);
    tw_file5_set_attributes(file, dataset, mapping);
    tw_file5_set_attributes(file, dataset, json_object_get(mosaic->layout.layer_attributes, layer->name));
    return dataset;
}

static void describe(TwMosaic *mosaic)
{
    const TwMosaicLayout *layout = &mosaic->layout;
    json_auto_t *conventions = json_pack("{ss}", "Conventions", "CF-1.8");
    json_auto_t *description =
        json_pack("{s[] sO? sO?}", "layers", "attributes", layout->layer_attributes, "facts", layout->facts);
    for (size_t i = 0; i < layout->layer_count; i++)
        json_array_append_new(json_object_get(description, "layers"), json_string(layout->layers[i].name));
    tw_file5_set_attributes(&mosaic->file, mosaic->file.id, conventions);
    tw_file5_set_description(&mosaic->file, description);
}

static bool is_sound(const TwMosaic *mosaic, GError **error)
{
    errno = mosaic->file.cause ? mosaic->file.cause : EIO;
    return !mosaic->file.failed || tw_fail_errno(error, mosaic->file.path, "write");
}

TwMosaic *tw_mosaic_create(const char *path, const TwMosaicLayout *layout, const void *communicator, GError **error)
{
    TW_METER(TW_WRITING);
    g_autoptr(TwMosaic) mosaic = g_new0(TwMosaic, 1);
    mosaic->layout = *layout;
    mosaic->collective = communicator != NULL;
    mosaic->datasets = g_new0(hid_t, layout->layer_count);
    if (!tw_file5_create(&mosaic->file, path, "mosaic", communicator, error))
        return NULL;
    describe(mosaic);
    g_auto(TwId) y = write_axis(mosaic, false);
    g_auto(TwId) x = write_axis(mosaic, true);
    write_crs(mosaic);
    for (size_t i = 0; i < layout->layer_count; i++)
        mosaic->datasets[i] = create_layer(mosaic, &layout->layers[i], y, x);
    return g_steal_pointer(&mosaic); /* a failure so far shows at the first write */
}

static herr_t transfer(TwMosaic *mosaic, size_t layer, TwWindow window, void *values, bool writing)
{
    TwWindow extent = mosaic->layout.grid.extent;
    hsize_t start[2] = {window.row - extent.row, window.column - extent.column};
    hsize_t size[2] = {MAX(window.height, 1), MAX(window.width, 1)};
    hid_t dataset = mosaic->datasets[layer], type = tw_file5_type(mosaic->layout.layers[layer].column.type);
    g_auto(TwId) in_file = H5Dget_space(dataset);
    g_auto(TwId) in_memory = H5Screate_simple(2, size, NULL);
    g_auto(TwId) properties = H5Pcreate(H5P_DATASET_XFER);
    if (mosaic->collective)
        H5Pset_dxpl_mpio(properties, H5FD_MPIO_COLLECTIVE);
    if (tw_window_is_empty(window)) {
        H5Sselect_none(in_file);
        H5Sselect_none(in_memory);
    } else {
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, size, NULL);
    }
    return writing ? H5Dwrite(dataset, type, in_memory, in_file, properties, values)
                   : H5Dread(dataset, type, in_memory, in_file, properties, values);
}

/* A zlib stream of shuffled bytes. The low bytes of floats come first and are often noise, on which deflate is slowest
 * and gains nothing, so such planes go into stored blocks. */
static GByteArray *compress_planes(const uint8_t *planes, size_t count, size_t pixels)
{
    static struct libdeflate_compressor *compressor;
    if (!compressor)
        compressor = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    size_t size = count * pixels, noise = 0, room = libdeflate_deflate_compress_bound(compressor, size);
    uint8_t probe[4096];
    for (bool noisy = pixels >= 4 * sizeof probe; noisy && noise + pixels < size; noise += noisy ? pixels : 0)
        for (size_t end = 0; noisy && end < 2; end++)
            noisy = libdeflate_deflate_compress(compressor, planes + noise + end * (pixels - sizeof probe),
                                                sizeof probe, probe, sizeof probe * 31 / 32) == 0;

    GByteArray *stream =
        g_byte_array_append(g_byte_array_sized_new((guint)(room + size / 8192 + 16)), (uint8_t[]){0x78, 0x01}, 2);
    for (size_t first = 0; first < noise; first += UINT16_MAX) {
        uint16_t length = (uint16_t)MIN(UINT16_MAX, noise - first);
        g_byte_array_append(stream,
                            (uint8_t[]){0, (uint8_t)length, length >> 8, (uint8_t)~length, (uint8_t)(~length >> 8)}, 5);
        g_byte_array_append(stream, planes + first, length);
    }
    guint start = stream->len;
    g_byte_array_set_size(stream, start + (guint)(room - noise));
    g_byte_array_set_size(stream, start + (guint)libdeflate_deflate_compress(compressor, planes + noise, size - noise,
                                                                             stream->data + start, room - noise));
    uint32_t checksum = libdeflate_adler32(1, planes, size);
    return g_byte_array_append(stream, (const uint8_t *)&(uint32_t){GUINT32_TO_BE(checksum)}, 4);
}

static inline void shuffle(const uint8_t *restrict values, size_t size, size_t pixels, uint8_t *restrict planes)
{
    for (size_t i = 0; i < pixels; i++)
        for (size_t byte = 0; byte < size; byte++)
            planes[byte * pixels + i] = values[i * size + byte];
}

/* A rank on its own may hand HDF5 finished chunks, and libdeflate makes them three times as fast as its filter. */
static void write_chunk(TwMosaic *mosaic, size_t layer, TwWindow chunk, TwWindow window, const void *values)
{
    TwColumn column = mosaic->layout.layers[layer].column;
    size_t pixels = tw_window_pixels(chunk), size = tw_type_size(column.type);
    g_autofree uint8_t *plain = column.data = g_malloc(2 * pixels * size);
    uint8_t *planes = size > 1 ? plain + pixels * size : plain;
    tw_column_set_nodata(column, pixels);
    tw_window_copy(plain, chunk, values, window, size);
    if (size > 1) /* with a constant size it is vectorised */
        size == 2 ? shuffle(plain, 2, pixels, planes) : shuffle(plain, 4, pixels, planes);
    g_autoptr(GByteArray) packed = compress_planes(planes, size, pixels);
    TwWindow extent = mosaic->layout.grid.extent;
    hsize_t start[2] = {chunk.row - extent.row, chunk.column - extent.column};
    tw_file5_check(&mosaic->file,
                   H5Dwrite_chunk(mosaic->datasets[layer], H5P_DEFAULT, 0, start, packed->len, packed->data));
}

bool tw_mosaic_write(TwMosaic *mosaic, size_t layer, TwWindow window, const void *values, GError **error)
{
    TW_METER(TW_WRITING);
    if (mosaic->collective)
        tw_file5_check(&mosaic->file, transfer(mosaic, layer, window, (void *)values, true));
    TwWindow chunk = first_chunk(&mosaic->layout);
    for (chunk.row = window.row; !mosaic->collective && chunk.row < window.row + window.height;
         chunk.row += chunk.height)
        for (chunk.column = window.column; chunk.column < window.column + window.width; chunk.column += chunk.width)
            write_chunk(mosaic, layer, chunk, window, values);
    return is_sound(mosaic, error);
}

static void close_datasets(TwMosaic *mosaic)
{
    for (size_t i = 0; mosaic->datasets && i < mosaic->layout.layer_count; i++)
        if (mosaic->datasets[i] > 0)
            tw_file5_check(&mosaic->file, H5Dclose(mosaic->datasets[i]));
    g_clear_pointer(&mosaic->datasets, g_free);
}

bool tw_mosaic_finish(TwMosaic *mosaic, GError **error)
{
    TW_METER(TW_WRITING);
    close_datasets(mosaic);
    return tw_file5_finish(&mosaic->file, error);
}

static bool open_layer(TwMosaic *mosaic, const char *name, hsize_t size[2])
{
    g_auto(TwId) access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 1, 0, 1);
    hid_t dataset = mosaic->datasets[mosaic->layout.layer_count++] =
        H5Dopen2(mosaic->file.id, name ? name : "", access);
    g_auto(TwId) space = H5Dget_space(dataset);
    g_auto(TwId) type = H5Dget_type(dataset);
    TwBand layer = {
        g_intern_string(name),
        {.scale = tw_file5_number(dataset, "scale_factor", 1), .offset = tw_file5_number(dataset, "add_offset", 0)}};
    while (layer.column.type < TW_FLOAT32 && H5Tequal(type, tw_file5_type(layer.column.type)) <= 0)
        layer.column.type++;
    g_array_append_val(mosaic->layers, layer);
    return H5Sget_simple_extent_ndims(space) == 2 && H5Sget_simple_extent_dims(space, size, NULL) == 2;
}

static bool read_grid(TwMosaic *mosaic, const hsize_t size[2])
{
    g_auto(TwId) crs = H5Dopen2(mosaic->file.id, "crs", H5P_DEFAULT);
    g_autofree char *wkt = tw_file5_text(crs, "crs_wkt");
    g_autofree char *transform = tw_file5_text(crs, "GeoTransform");
    double t[6] = {0};
    char *at = transform;
    for (int i = 0; at && i < 6; i++)
        t[i] = g_ascii_strtod(at, &at);
    return t[1] > 0 && t[5] < 0 && size[0] < INT32_MAX && size[1] < INT32_MAX &&
           tw_grid_init(&mosaic->layout.grid, wkt ? wkt : "", (double[]){t[0], t[3]}, (double[]){t[1], -t[5]},
                        (int)size[1], (int)size[0]);
}

TwMosaic *tw_mosaic_open(const char *path, GError **error)
{
    g_autoptr(TwMosaic) mosaic = g_new0(TwMosaic, 1);
    if (!tw_file5_open(&mosaic->file, path, "mosaic", error))
        return NULL;
    mosaic->description = tw_file5_description(&mosaic->file);
    const json_t *names = json_object_get(mosaic->description, "layers");
    mosaic->layers = g_array_new(FALSE, FALSE, sizeof(TwBand));
    mosaic->datasets = g_new0(hid_t, json_array_size(names) + 1);
    hsize_t size[2] = {0, 0};
    bool whole = json_array_size(names) > 0;
    for (size_t i = 0; whole && i < json_array_size(names); i++)
        whole = open_layer(mosaic, json_string_value(json_array_get(names, i)), size);
    mosaic->layout.layers = (const TwBand *)(void *)mosaic->layers->data;
    mosaic->layout.layer_attributes = json_object_get(mosaic->description, "attributes");
    mosaic->layout.facts = json_object_get(mosaic->description, "facts");
    if (!whole || !read_grid(mosaic, size))
        return tw_fail_null(error, TW_ERROR_INPUT, "%s: the mosaic is damaged", path);
    return g_steal_pointer(&mosaic);
}

const TwMosaicLayout *tw_mosaic_layout(const TwMosaic *mosaic)
{
    return &mosaic->layout;
}

bool tw_mosaic_read(TwMosaic *mosaic, size_t layer, TwWindow window, void *values, GError **error)
{
    TW_METER(TW_READING);
    return transfer(mosaic, layer, window, values, false) >= 0 ||
           tw_fail(error, TW_ERROR_INPUT, "%s: layer %s is damaged", mosaic->file.path,
                   mosaic->layout.layers[layer].name);
}

void tw_mosaic_free(TwMosaic *mosaic)
{
    close_datasets(mosaic);
    tw_file5_clear(&mosaic->file);
    if (mosaic->layers)
        g_array_unref(mosaic->layers);
    json_decref(mosaic->description);
    g_free(mosaic);
}
