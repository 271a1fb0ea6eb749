#include "raster/tiff.h"

#include "base/meter.h"

#include <cpl_vsi.h>

enum {
    TAG_WIDTH = 256,
    TAG_HEIGHT = 257,
    TAG_BITS = 258,
    TAG_COMPRESSION = 259,
    TAG_FILL_ORDER = 266,
    TAG_STRIP_OFFSETS = 273,
    TAG_BANDS = 277,
    TAG_STRIP_ROWS = 278,
    TAG_STRIP_SIZES = 279,
    TAG_PLANAR = 284,
    TAG_PREDICTOR = 317,
    TAG_TILE_WIDTH = 322,
    TAG_TILE_HEIGHT = 323,
    TAG_TILE_OFFSETS = 324,
    TAG_TILE_SIZES = 325,
    TAG_SAMPLE_FORMAT = 339,
    TAG_TIE_POINT = 33922,
    TAG_GEO_KEYS = 34735,
    TAG_GEO_TEXT = 34737,
};
enum { DEFLATE = 8, OLD_DEFLATE = 32946, SIGNED_INTEGER = 2, SEPARATE_PLANES = 2 };
enum { MOST_TAGS = 1024, LARGEST_TAG = 1 << 26, LARGEST_BLOCK = 1 << 26 };

typedef struct {
    uint16_t id;
    size_t count, value_size;
    uint8_t *values;
} Tag;

typedef struct {
    void *file;
    uint64_t file_size;
    bool big_endian;
    size_t offset_size; /* 4, or 8 in BigTIFF */
    GArray *tags;
} Directory;

bool tw_read_at(void *file, uint64_t offset, void *data, size_t size)
{
    tw_meter_count(0, size);
    return VSIFSeekL(file, offset, SEEK_SET) == 0 && VSIFReadL(data, 1, size, file) == size;
}

static uint64_t decode(const Directory *directory, const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[directory->big_endian ? i : size - 1 - i];
    return value;
}

static bool fits(const Directory *directory, uint64_t offset, uint64_t size)
{
    return offset <= directory->file_size && size <= directory->file_size - offset;
}

static void clear_tag(gpointer tag)
{
    g_free(((Tag *)tag)->values);
}

static TwTiffStatus read_tag(Directory *directory, const uint8_t *entry, size_t *room)
{
    static const uint8_t VALUE_SIZES[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};
    uint64_t type = decode(directory, entry + 2, 2), count = decode(directory, entry + 4, directory->offset_size);
    const uint8_t *field = entry + 4 + directory->offset_size;
    Tag tag = {(uint16_t)decode(directory, entry, 2), count, type < sizeof VALUE_SIZES ? VALUE_SIZES[type] : 0, NULL};
    if (tag.value_size == 0 || count == 0)
        return TW_TIFF_READ;
    if (count > *room / tag.value_size)
        return TW_TIFF_OTHER_FORMAT;
    size_t size = count * tag.value_size;
    uint64_t offset = decode(directory, field, directory->offset_size);
    bool in_entry = size <= directory->offset_size;
    if (!in_entry && !fits(directory, offset, size))
        return TW_TIFF_CUT_SHORT;
    *room -= size;
    tag.values = in_entry ? g_memdup2(field, size) : g_malloc(size);
    g_array_append_val(directory->tags, tag);
    return in_entry || tw_read_at(directory->file, offset, tag.values, size) ? TW_TIFF_READ : TW_TIFF_CUT_SHORT;
}

static TwTiffStatus read_directory(Directory *directory)
{
    uint8_t start[16] = {0}, count_bytes[8];
    if (!tw_read_at(directory->file, 0, start, MIN(sizeof start, directory->file_size)))
        return TW_TIFF_CUT_SHORT;
    directory->big_endian = start[0] == 'M';
    uint64_t version = decode(directory, start + 2, 2);
    if ((memcmp(start, "II", 2) != 0 && memcmp(start, "MM", 2) != 0) || (version != 42 && version != 43))
        return TW_TIFF_OTHER_FORMAT;
    directory->offset_size = version == 42 ? 4 : 8;
    size_t count_size = version == 42 ? 2 : 8, entry_size = 4 + 2 * directory->offset_size;
    uint64_t offset = decode(directory, start + directory->offset_size, directory->offset_size);
    if (!fits(directory, offset, count_size) || !tw_read_at(directory->file, offset, count_bytes, count_size))
        return TW_TIFF_CUT_SHORT;
    uint64_t count = decode(directory, count_bytes, count_size);
    if (count == 0 || count > MOST_TAGS)
        return TW_TIFF_DAMAGED;
    g_autofree uint8_t *entries = g_malloc(count * entry_size);
    if (!tw_read_at(directory->file, offset + count_size, entries, count * entry_size))
        return TW_TIFF_CUT_SHORT;
    TwTiffStatus status = TW_TIFF_READ;
    size_t room = LARGEST_TAG;
    for (size_t i = 0; i < count && status == TW_TIFF_READ; i++)
        status = read_tag(directory, entries + i * entry_size, &room);
    return status;
}

static const Tag *find_tag(const Directory *directory, int id)
{
    for (guint i = 0; i < directory->tags->len; i++)
        if (g_array_index(directory->tags, Tag, i).id == id)
            return &g_array_index(directory->tags, Tag, i);
    return NULL;
}

static uint32_t number(const Directory *directory, int id, uint32_t absent)
{
    const Tag *tag = find_tag(directory, id);
    return tag ? (uint32_t)MIN(decode(directory, tag->values, tag->value_size), INT32_MAX) : absent;
}

static TwTiffStatus read_blocks(const Directory *directory, size_t planes, TwTiff *tiff)
{
    const Tag *offsets = find_tag(directory, tiff->tiled ? TAG_TILE_OFFSETS : TAG_STRIP_OFFSETS);
    const Tag *sizes = find_tag(directory, tiff->tiled ? TAG_TILE_SIZES : TAG_STRIP_SIZES);
    uint64_t in_plane =
        (uint64_t)((tiff->width - 1) / tiff->block_width + 1) * ((tiff->height - 1) / tiff->block_height + 1);
    if (!offsets || !sizes || MIN(offsets->count, sizes->count) / planes < in_plane)
        return TW_TIFF_DAMAGED;
    tiff->block_count = in_plane * planes;
    tiff->blocks = g_new(TwTiffBlock, tiff->block_count);
    for (size_t i = 0; i < tiff->block_count; i++) {
        TwTiffBlock block = {decode(directory, offsets->values + i * offsets->value_size, offsets->value_size),
                             decode(directory, sizes->values + i * sizes->value_size, sizes->value_size)};
        if (!fits(directory, block.offset, block.size))
            return TW_TIFF_CUT_SHORT;
        tiff->direct &= block.size > 0 && block.size <= 2 * (uint64_t)LARGEST_BLOCK;
        tiff->blocks[i] = block;
    }
    return TW_TIFF_READ;
}

static void hash_tags(const Directory *directory, TwTiff *tiff)
{
    g_autoptr(GByteArray) layout = g_byte_array_new();
    g_autoptr(GByteArray) crs = g_byte_array_new();
    for (guint i = 0; i < directory->tags->len; i++) {
        const Tag *tag = &g_array_index(directory->tags, Tag, i);
        if (tag->id == TAG_STRIP_OFFSETS || tag->id == TAG_STRIP_SIZES || tag->id == TAG_TILE_OFFSETS ||
            tag->id == TAG_TILE_SIZES)
            continue;
        GByteArray *part = tag->id >= TAG_GEO_KEYS && tag->id <= TAG_GEO_TEXT ? crs : layout;
        g_byte_array_append(part, (const guint8 *)&tag->id, sizeof tag->id);
        g_byte_array_append(part, tag->values, (guint)(tag->count * tag->value_size));
    }
    tw_key_add(&tiff->crs, crs->data, crs->len);
    tiff->layout = tiff->crs;
    tw_key_add(&tiff->layout, layout->data, layout->len);
}

TwTiffStatus tw_tiff_read(void *file, uint64_t file_size, TwTiff *tiff)
{
    g_autoptr(GArray) tags = g_array_new(FALSE, FALSE, sizeof(Tag));
    g_array_set_clear_func(tags, clear_tag);
    Directory directory = {.file = file, .file_size = file_size, .tags = tags};
    *tiff = (TwTiff){0};
    TwTiffStatus status = read_directory(&directory);
    if (status != TW_TIFF_READ)
        return status;

    uint32_t bands = number(&directory, TAG_BANDS, 1), bits = number(&directory, TAG_BITS, 1);
    uint32_t compression = number(&directory, TAG_COMPRESSION, 1), predictor = number(&directory, TAG_PREDICTOR, 1);
    uint32_t format = number(&directory, TAG_SAMPLE_FORMAT, 1);
    tiff->width = number(&directory, TAG_WIDTH, 0);
    tiff->height = number(&directory, TAG_HEIGHT, 0);
    tiff->tiled = find_tag(&directory, TAG_TILE_WIDTH) != NULL;
    tiff->block_width = number(&directory, TAG_TILE_WIDTH, tiff->width);
    tiff->block_height = tiff->tiled ? number(&directory, TAG_TILE_HEIGHT, 0)
                                     : MIN(number(&directory, TAG_STRIP_ROWS, tiff->height), tiff->height);
    if (!tiff->width || !tiff->height || !tiff->block_width || !tiff->block_height || !bands || bands > UINT16_MAX)
        return TW_TIFF_DAMAGED;
    tiff->sample_bytes = bits / 8;
    tiff->interleaved = number(&directory, TAG_PLANAR, 1) == SEPARATE_PLANES ? 1 : bands;
    tiff->differenced = predictor == 2;
    tiff->georeferenced = find_tag(&directory, TAG_TIE_POINT) && find_tag(&directory, TAG_GEO_KEYS);
    tiff->direct = (compression == DEFLATE || compression == OLD_DEFLATE) && predictor <= 2 &&
                   ((bits == 16 && format <= SIGNED_INTEGER) || (bits == 8 && format == 1)) && tiff->interleaved == 1 &&
                   !directory.big_endian && G_BYTE_ORDER == G_LITTLE_ENDIAN &&
                   number(&directory, TAG_FILL_ORDER, 1) == 1 &&
                   (uint64_t)tiff->block_width * tiff->block_height <= LARGEST_BLOCK / 2;
    hash_tags(&directory, tiff);
    return read_blocks(&directory, bands / tiff->interleaved, tiff);
}
