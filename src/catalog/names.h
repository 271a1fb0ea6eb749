/* Reading product names. */
#pragma once

#include "catalog/families.h"

typedef struct {
    const TwFamily *family;
    const TwSensor *sensor;
    char tile[32];
    int32_t day, time, path, produced;
    size_t stem_length; /* of the path that was parsed */
} TwProductName;

/* False for a file of no known family, or with a date that does not exist. */
bool tw_parse_product_name(const char *path, TwProductName *name);

/* Whether what follows the stem, such as "_SR_B4.TIF", is that of the file with a rule's band. */
bool tw_ending_fits(const char *ending, const TwFileRule *rule, const char *band_number);

/* Whether a user's name for a tile, such as "h03v01", "h003v001" or "003001", means this one. */
bool tw_tile_matches(const char *tile, const char *typed);

/* The column and row of an ARD tile. */
bool tw_tile_position(const char *tile, int *h, int *v);
