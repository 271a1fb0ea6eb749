/* The floor of the benchmarks: reads and inflates every block of the TIFF files named on standard input, and nothing
 * else. */
#include "raster/tiff.h"

#include <cpl_vsi.h>
#include <libdeflate.h>
#include <stdio.h>

enum { LARGEST_BLOCK = 16 << 20 };

static bool inflate_file(const char *path, struct libdeflate_decompressor *decompressor, char *packed, char *plain)
{
    VSILFILE *file = VSIFOpenL(path, "rb");
    if (!file)
        return false;
    TwTiff tiff = {0};
    VSIFSeekL(file, 0, SEEK_END);
    bool whole = tw_tiff_read(file, VSIFTellL(file), &tiff) == TW_TIFF_READ && tiff.direct;
    for (size_t i = 0, size = 0; whole && i < tiff.block_count; i++)
        whole = tiff.blocks[i].size <= LARGEST_BLOCK &&
                tw_read_at(file, tiff.blocks[i].offset, packed, tiff.blocks[i].size) &&
                libdeflate_zlib_decompress(decompressor, packed, tiff.blocks[i].size, plain, LARGEST_BLOCK, &size) == 0;
    g_free(tiff.blocks);
    VSIFCloseL(file);
    return whole;
}

int main(void)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    g_autofree char *buffers = g_malloc(2 * (size_t)LARGEST_BLOCK);
    bool whole = true;
    for (char path[4096]; whole && fgets(path, sizeof path, stdin);)
        if (!(whole = inflate_file(g_strchomp(path), decompressor, buffers, buffers + LARGEST_BLOCK)))
            fprintf(stderr, "%s: not a Deflate TIFF\n", path);
    libdeflate_free_decompressor(decompressor);
    return !whole;
}
