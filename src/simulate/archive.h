/* A simulated ARD archive. Private to simulate/. */
#pragma once

#include "base/error.h"
#include "base/grid.h"
#include "base/json.h"
#include "simulate/landscape.h"

typedef struct {
    const char *folder;
    const json_t *settings;
    uint64_t seed;
    TwGrid grid;    /* over all tiles */
    GArray *tiles;  /* TwWindow */
    GArray *passes; /* TwOverpass */
} TwArchive;

/* The corner of the first tile of the conterminous United States, and the side of a tile in pixels. */
static const double TW_ARD_CORNER[2] = {-2565585, 3314805};
enum { TW_ARD_TILE = 5000 };

/* products.c: writes the files of an overpass over a tile, or with `like` links them to those of another. */
TW_CHECKED bool tw_write_product(const TwArchive *archive, TwWindow tile, const TwOverpass *overpass,
                                 const TwOverpass *like, GError **error);

/* truth.c */
TW_CHECKED bool tw_write_true_cover(const TwArchive *archive, bool cleared, GError **error);

enum { TW_LIDAR_STRIPS = 4 };
TW_CHECKED bool tw_write_lidar_strip(const TwArchive *archive, int strip, GError **error);
