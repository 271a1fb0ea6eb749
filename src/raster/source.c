#include "raster/source.h"

#include "base/column.h"
#include "base/meter.h"
#include "raster/library.h"
#include "raster/paths.h"
#include "raster/predictor.h"
#include "raster/tiff.h"

#include <cpl_vsi.h>
#include <errno.h>
#include <libdeflate.h>
#include <sys/resource.h>

enum {
    RESERVED_DESCRIPTORS = 160, /* for MPI, PROJ, journals and other layers */
    MOST_OPEN_FILES = 8192,
    MOST_OPEN_DATASETS = 256,  /* each holds a few hundred kilobytes */
    LONGEST_KEPT_TABLE = 1024, /* blocks; a longer table is read again when needed */
};

struct TwSource {
    char *path;
    VSILFILE *file;
    TwDataset *dataset;
    bool inspected, kept_open;
    TwTiff tiff;
};

typedef struct {
    void *data;
    size_t size;
} Buffer;

/* Every task reads the same files in the same order, the worst case for "least recently used". So the first files stay
 * open, and all others share one place. */
static struct {
    size_t files, datasets;
    TwSource *passing;
} open_sources;

static size_t open_file_limit(void)
{
    static size_t limit;
    struct rlimit system;
    if (limit == 0 && getrlimit(RLIMIT_NOFILE, &system) == 0) {
        system.rlim_cur = MAX(system.rlim_cur, MIN(system.rlim_max, MOST_OPEN_FILES + RESERVED_DESCRIPTORS));
        setrlimit(RLIMIT_NOFILE, &system);
        limit = CLAMP(system.rlim_cur, RESERVED_DESCRIPTORS + 1, RESERVED_DESCRIPTORS + MOST_OPEN_FILES) -
                RESERVED_DESCRIPTORS;
    }
    return limit;
}

static void close_source(TwSource *source)
{
    open_sources.files -= source->kept_open;
    open_sources.datasets -= source->kept_open && source->dataset;
    source->kept_open = false;
    if (open_sources.passing == source)
        open_sources.passing = NULL;
    if (source->file)
        VSIFCloseL(g_steal_pointer(&source->file));
    g_clear_pointer(&source->dataset, tw_dataset_close);
}

static void take_place(TwSource *source)
{
    /* Each open file of an archive or a server has buffers and a connection of its own. */
    size_t limit = g_str_has_prefix(source->path, "/vsi") && !g_str_has_prefix(source->path, "/vsitar//")
                       ? MOST_OPEN_DATASETS
                       : SIZE_MAX;
    source->kept_open = open_sources.files < MIN(open_file_limit(), limit) &&
                        (!source->dataset || open_sources.datasets < MOST_OPEN_DATASETS);
    open_sources.files += source->kept_open;
    open_sources.datasets += source->kept_open && source->dataset;
    if (!source->kept_open && open_sources.passing)
        close_source(open_sources.passing);
    if (!source->kept_open)
        open_sources.passing = source;
}

static bool open_file(TwSource *source, GError **error)
{
    if (source->file)
        return true;
    close_source(source);
    tw_gdal_start();
    tw_meter_count(1, 0);
    errno = 0;
    source->file = VSIFOpenL(source->path, "rb");
    if (!source->file)
        return tw_fail(error, errno == EMFILE || errno == ENFILE ? TW_ERROR_FAILED : TW_ERROR_INPUT,
                       "%s: cannot be opened: %s", source->path, g_strerror(errno ? errno : ENOENT));
    take_place(source);
    return true;
}

static bool open_dataset(TwSource *source, GError **error)
{
    if (source->dataset)
        return true;
    close_source(source);
    source->dataset = tw_dataset_open(source->path, error);
    if (source->dataset)
        take_place(source);
    return source->dataset != NULL;
}

TwSource *tw_source_new(const char *path)
{
    TwSource *source = g_new0(TwSource, 1);
    source->path = g_strdup(path);
    return source;
}

void tw_source_free(TwSource *source)
{
    close_source(source);
    g_free(source->tiff.blocks);
    g_free(source->path);
    g_free(source);
}

static bool inspect(TwSource *source, GError **error)
{
    if (!open_file(source, error))
        return false;
    VSIFSeekL(source->file, 0, SEEK_END);
    uint64_t size = VSIFTellL(source->file);
    if (size == 0)
        return tw_fail(error, TW_ERROR_INPUT, "%s: the file is empty; download it again", source->path);
    g_free(source->tiff.blocks);
    TwTiffStatus status = tw_tiff_read(source->file, size, &source->tiff);
    if (status == TW_TIFF_CUT_SHORT)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: the file is cut short at %" G_GUINT64_FORMAT " bytes; download it again", source->path,
                       size);
    if (status == TW_TIFF_DAMAGED)
        return tw_fail(error, TW_ERROR_INPUT, "%s: its TIFF header is damaged; download it again", source->path);
    source->inspected = true;
    return true;
}

static GHashTable *key_table(GDestroyNotify free_value)
{
    return g_hash_table_new_full(tw_key_hash, tw_key_equal, g_free, free_value);
}

bool tw_source_header(TwSource *source, TwHeader *header, GError **error)
{
    TW_METER(TW_READING);
    static GHashTable *header_of_layout, *crs_of_keys;
    if (!header_of_layout) {
        header_of_layout = key_table(g_free);
        crs_of_keys = key_table(NULL);
    }
    if (!inspect(source, error))
        return false;
    const TwTiff *tiff = &source->tiff;
    g_autofree char *sidecar = g_strconcat(source->path, ".aux.xml", NULL);
    bool self_described =
        tiff->georeferenced && (g_str_has_prefix(sidecar, "/vsi") || !g_file_test(sidecar, G_FILE_TEST_EXISTS));
    const TwHeader *known = self_described ? g_hash_table_lookup(header_of_layout, &tiff->layout) : NULL;
    const char *crs = self_described ? g_hash_table_lookup(crs_of_keys, &tiff->crs) : NULL;
    if (known)
        *header = *known;
    else if (!open_dataset(source, error) || !tw_dataset_header(source->dataset, crs, header, error))
        return false;
    if (self_described && !known) {
        g_hash_table_insert(header_of_layout, g_memdup2(&tiff->layout, sizeof(TwKey)),
                            g_memdup2(header, sizeof *header));
        g_hash_table_insert(crs_of_keys, g_memdup2(&tiff->crs, sizeof(TwKey)), (gpointer)header->grid.crs);
    }
    /* The sizes of the blocks betray new contents even where a copy has kept the old time. */
    header->stamp = tiff->blocks ? tiff->layout : tw_dataset_stamp(source->dataset);
    tw_key_add(&header->stamp, tiff->blocks, tiff->block_count * sizeof *tiff->blocks);
    tw_path_stamp(source->path, &header->stamp);
    return true;
}

static void *reserve(Buffer *buffer, size_t size)
{
    if (size > buffer->size) {
        tw_free_aligned(buffer->data);
        *buffer = (Buffer){tw_alloc_aligned(size + size / 4, 1), size + size / 4};
    }
    return buffer->data;
}

/* Inflates the `size` bytes of a block. The last strip may hold more rows than the image has left. */
static bool inflate_block(TwSource *source, size_t index, void *samples, size_t size, size_t room, GError **error)
{
    static struct libdeflate_decompressor *decompressor;
    static Buffer compressed;
    if (!decompressor)
        decompressor = libdeflate_alloc_decompressor();
    TwTiffBlock block = source->tiff.blocks[index];
    size_t inflated = 0;
    if (!tw_read_at(source->file, block.offset, reserve(&compressed, block.size), block.size))
        return tw_fail(error, TW_ERROR_INPUT, "%s: the file is cut short or unreadable in block %zu; download it again",
                       source->path, index);
    if (libdeflate_zlib_decompress(decompressor, compressed.data, block.size, samples, room, &inflated) != 0 ||
        inflated < size)
        return tw_fail(error, TW_ERROR_INPUT, "%s: block %zu is damaged and does not inflate; download the file again",
                       source->path, index);
    return true;
}

static void widen_bytes(uint16_t *samples, size_t width, size_t rows, bool differenced)
{
    uint8_t *bytes = (uint8_t *)samples + width * rows; /* they were inflated into the second half */
    for (size_t i = 0; i < width * rows; i += 256) {
        uint8_t run[256];
        size_t count = MIN(sizeof run, width * rows - i);
        memcpy(run, bytes + i, count);
        for (size_t k = 0; k < count; k++)
            samples[i + k] = run[k];
    }
    if (differenced)
        TW_CALL(tw_undo_predictor)(samples, width, rows);
    for (size_t i = 0; i < (differenced ? width * rows : 0); i++)
        samples[i] &= 0xFF;
}

/* `target` is the window that the caller's array covers, as wide as its stride. */
static bool read_block(TwSource *source, size_t index, TwWindow block, TwWindow part, uint16_t *samples,
                       TwWindow target, GError **error)
{
    static Buffer scratch;
    const TwTiff *tiff = &source->tiff;
    size_t width = tiff->block_width, pixels = tw_window_pixels(block);
    size_t rows = tiff->tiled ? tiff->block_height : MIN(tiff->block_height, tiff->height - (uint32_t)block.row);
    bool in_place = tw_window_equal(block, part) && target.width == block.width;
    uint16_t *inflated =
        in_place ? samples + tw_window_index(target, block.column, block.row) : reserve(&scratch, 2 * pixels);
    size_t bytes = tiff->sample_bytes;
    if (!inflate_block(source, index, (uint8_t *)inflated + (2 - bytes) * pixels, width * rows * bytes, pixels * bytes,
                       error))
        return false;
    if (bytes == 1)
        widen_bytes(inflated, width, tiff->block_height, tiff->differenced);
    else if (tiff->differenced)
        TW_CALL(tw_undo_predictor)
    (inflated + tw_window_index(block, block.column, part.row), width, (size_t)part.height);
    for (int32_t row = part.row; !in_place && row < part.row + part.height; row++)
        memcpy(samples + tw_window_index(target, part.column, row), inflated + tw_window_index(block, part.column, row),
               2 * (size_t)part.width);
    return true;
}

static bool read_direct(TwSource *source, int band, TwWindow window, const TwWanted *wanted, uint16_t *samples,
                        size_t stride, GError **error)
{
    const TwTiff *tiff = &source->tiff;
    int32_t width = (int32_t)tiff->block_width, height = (int32_t)tiff->block_height;
    size_t across = (tiff->width - 1) / tiff->block_width + 1, down = (tiff->height - 1) / tiff->block_height + 1;
    TwWindow target = {window.column, window.row, (int32_t)stride, window.height};
    if ((size_t)(band + 1) * across * down > tiff->block_count || window.column + window.width > (int32_t)tiff->width ||
        window.row + window.height > (int32_t)tiff->height)
        return tw_fail(error, TW_ERROR_INPUT, "%s: the file changed while it was being read", source->path);
    for (int32_t y = window.row / height; y <= (window.row + window.height - 1) / height; y++) {
        for (int32_t x = window.column / width; x <= (window.column + window.width - 1) / width; x++) {
            TwWindow block = {x * width, y * height, width, height}, part = tw_window_intersection(block, window);
            if (wanted && !wanted->test(wanted->context, part))
                continue;
            if (!open_file(source, error) || !read_block(source, ((size_t)band * down + (size_t)y) * across + (size_t)x,
                                                         block, part, samples, target, error))
                return false;
        }
    }
    return true;
}

bool tw_source_read(TwSource *source, int band, TwWindow window, const TwWanted *wanted, uint16_t *samples,
                    size_t stride, GError **error)
{
    TW_METER(TW_READING);
    TwTiff *tiff = &source->tiff;
    if ((!source->inspected || (tiff->direct && !tiff->blocks)) && !inspect(source, error))
        return false;
    bool read = tiff->direct ? read_direct(source, band, window, wanted, samples, stride, error)
                             : open_dataset(source, error) &&
                                   tw_dataset_read_stored(source->dataset, band, window, false, samples, stride, error);
    if (!tiff->direct || tiff->block_count > LONGEST_KEPT_TABLE)
        g_clear_pointer(&tiff->blocks, g_free);
    return read;
}

bool tw_source_read_float(TwSource *source, int band, TwWindow window, float *samples, size_t stride, GError **error)
{
    return open_dataset(source, error) &&
           tw_dataset_read_stored(source->dataset, band, window, true, samples, stride, error);
}
