/* What is mapped: a grid, cut into the blocks that are a stage's tasks. */
#pragma once

#include "config/config.h"
#include "raster/shapes.h"
#include "raster/view.h"

/* Ground that one set of files covers. Its blocks start at `window`'s corner if `aligned`, else at the lattice's
 * origin. */
typedef struct {
    TwWindow window;
    int32_t block_width, block_height; /* of the files */
    bool aligned;
    const char *name; /* interned; may be NULL */
} TwTile;

/* How an input lies: its grid, and its tiles on that. */
typedef struct {
    TwGrid grid;
    GArray *tiles; /* TwTile */
    bool is_series;
    int32_t block_side; /* that a layer asks for, in place of what suits the files; or 0 */
    size_t band_count;  /* of all the layers that a block must hold */
} TwLayout;

typedef struct {
    TwWindow window;
    uint32_t group; /* blocks that a rank does best to take one after another: a tile, or a swath of one */
} TwBlock;

typedef struct {
    TwGrid grid;
    TwGrid whole;   /* the first input's, before any cropping */
    GArray *blocks; /* TwBlock. They do not overlap, and ground that no input covers has none */
    GArray *tiles;  /* TwTile, on the grid */
    TwKey key;      /* of the lattice and the masks, whatever the extent */
    TwShapes *outline, *mask_shapes;
    TwView *mask_raster;
    GHashTable *cells; /* for finding blocks by place */
} TwRegion;

/* Collective. */
TwRegion *tw_region_new(const TwConfig *config, const TwLayout *first_input, GError **error);
void tw_region_free(TwRegion *region);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwRegion, tw_region_free)

static inline const TwBlock *tw_region_block(const TwRegion *region, size_t index)
{
    return &g_array_index(region->blocks, TwBlock, index);
}

/* The numbers (uint32_t) of the blocks that meet a window. */
GArray *tw_region_blocks_in(TwRegion *region, TwWindow window);

/* Sets inside[] over a window to 1 for pixels that are to be mapped, else 0. */
TW_CHECKED bool tw_region_inside(const TwRegion *region, TwWindow window, uint8_t *inside, GError **error);
