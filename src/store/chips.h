/* A file of chips: small images with their labels, for training networks. docs/lakes.md gives the layout. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

typedef struct {
    double x, y;  /* of the upper left corner */
    int32_t side; /* of the split, as TwChipSide */
    int32_t positive;
} TwChipFacts;

typedef struct {
    size_t count, channels, side, label_side;
    const TwChipFacts *facts;
    const json_t *description;
} TwChipLayout;

/* Gives the image of a chip as [channel][row][column], followed by its labels. */
typedef GBytes *(*TwChipFunction)(void *context, size_t chip, GError **error);

TW_CHECKED bool tw_chips_save(const TwChipLayout *layout, TwChipFunction read, void *context, const char *path,
                              GError **error);
