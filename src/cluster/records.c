#include "cluster/records.h"

#include "base/bytes.h"
#include "base/files.h"

#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

static const char MAGIC[8] = {'T', 'W', 'J', 'R', 'N', 'L', '0', '1'};

/* Deflate cannot shrink data further than this, which bounds what a damaged header can make us allocate. */
enum { GREATEST_RATIO = 1040 };
enum { PROBE_BYTES = 8192 };

typedef struct {
    char magic[8];
    TwKey key;
    uint64_t stored_size, size; /* equal if the result is not compressed */
    uint64_t tallies[TW_TALLIES];
    uint32_t result_crc, header_crc;
} Header;

static uint32_t header_crc(const Header *header)
{
    return libdeflate_crc32(0, header, offsetof(Header, header_crc));
}

uint64_t tw_record_span(const TwRecord *record)
{
    return sizeof(Header) + record->stored_size;
}

bool tw_record_write(int descriptor, const char *path, TwRecord *record, const void *data, bool compress,
                     GError **error)
{
    static struct libdeflate_compressor *compressor;
    if (!compressor)
        compressor = libdeflate_alloc_compressor(1);
    char probe[PROBE_BYTES]; /* floats that are mostly noise are not worth the time */
    compress = compress && (record->size < 64 * sizeof probe ||
                            libdeflate_deflate_compress(compressor, (const char *)data + record->size / 2, sizeof probe,
                                                        probe, sizeof probe * 7 / 8) > 0);
    g_autofree void *packed = compress && record->size > 1 ? g_malloc(record->size) : NULL;
    size_t packed_size =
        packed ? libdeflate_deflate_compress(compressor, data, record->size, packed, record->size - 1) : 0;
    const void *stored = packed_size ? packed : data;
    record->stored_size = packed_size ? packed_size : record->size;

    Header header = {.key = record->key, .stored_size = record->stored_size, .size = record->size};
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    memcpy(header.tallies, record->tallies, sizeof header.tallies);
    header.result_crc = libdeflate_crc32(0, stored, record->stored_size);
    header.header_crc = header_crc(&header);
    return tw_write_all(descriptor, &header, sizeof header, path, error) &&
           tw_write_all(descriptor, stored, record->stored_size, path, error);
}

static bool read_at(int descriptor, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)data + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool read_header(int descriptor, uint64_t offset, Header *header)
{
    return read_at(descriptor, header, sizeof *header, offset) && memcmp(header->magic, MAGIC, sizeof MAGIC) == 0 &&
           header->header_crc == header_crc(header) && header->stored_size <= header->size &&
           header->size / GREATEST_RATIO <= header->stored_size;
}

static void *read_stored(int descriptor, uint64_t offset, const Header *header)
{
    g_autofree void *stored = g_malloc(header->stored_size + 1);
    bool whole = read_at(descriptor, stored, header->stored_size, offset + sizeof *header) &&
                 libdeflate_crc32(0, stored, header->stored_size) == header->result_crc;
    return whole ? g_steal_pointer(&stored) : NULL;
}

GBytes *tw_record_read(int descriptor, const TwRecord *record)
{
    static struct libdeflate_decompressor *decompressor;
    if (!decompressor)
        decompressor = libdeflate_alloc_decompressor();
    Header header;
    if (!read_header(descriptor, record->offset, &header) || !tw_key_equal(&header.key, &record->key))
        return NULL;
    g_autofree void *stored = read_stored(descriptor, record->offset, &header);
    if (!stored)
        return NULL;
    if (header.stored_size == header.size)
        return g_bytes_new_take(g_steal_pointer(&stored), header.size);
    g_autofree void *data = g_malloc(header.size);
    if (libdeflate_deflate_decompress(decompressor, stored, header.stored_size, data, header.size, NULL) != 0)
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&data), header.size);
}

void tw_records_scan(int descriptor, uint64_t file, bool verify, GByteArray *records)
{
    struct stat status;
    uint64_t end = fstat(descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
    Header header;
    for (uint64_t offset = 0; read_header(descriptor, offset, &header); offset += sizeof header + header.stored_size) {
        if (header.stored_size > end - offset - sizeof header)
            return;
        g_autofree void *stored = verify ? read_stored(descriptor, offset, &header) : NULL;
        TwRecord record = {header.key, file, offset, header.stored_size, header.size, {0}};
        memcpy(record.tallies, header.tallies, sizeof record.tallies);
        if (stored || !verify)
            TW_PUT(records, record);
    }
}
