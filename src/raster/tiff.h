/* The block table of a TIFF file, so that a compressed block can go straight to libdeflate. What the tags mean on the
 * ground is left to GDAL. */
#pragma once

#include "base/error.h"
#include "base/key.h"

typedef struct {
    uint64_t offset, size;
} TwTiffBlock;

typedef struct {
    uint32_t width, height, block_width, block_height;
    uint32_t sample_bytes;
    uint32_t interleaved; /* bands in each block */
    bool tiled, differenced;
    bool direct;        /* whole 8 or 16-bit integers, Deflate, little-endian, no block left out */
    bool georeferenced; /* by its own tags */
    size_t block_count;
    TwTiffBlock *blocks;
    TwKey layout; /* of every tag but the block table: files that share it have the same header in GDAL */
    TwKey crs;    /* of the GeoTIFF keys */
} TwTiff;

typedef enum { TW_TIFF_READ, TW_TIFF_OTHER_FORMAT, TW_TIFF_DAMAGED, TW_TIFF_CUT_SHORT } TwTiffStatus;

/* Reads the first image of a VSILFILE. Free tiff->blocks with g_free() whatever the status. */
TwTiffStatus tw_tiff_read(void *file, uint64_t file_size, TwTiff *tiff);

/* Reads exactly `size` bytes of a VSILFILE. */
bool tw_read_at(void *file, uint64_t offset, void *data, size_t size);
