/* The usable observations of a window, laid out for the metrics: each group of 32 pixels has its observations side by
 * side, and none for a date on which no pixel of the group is usable. */
#pragma once

#include "layers/screening.h"

typedef struct {
    uint32_t usable;  /* a bit for each pixel */
    uint32_t product; /* selects the scalings */
} TwObservation;

/* Start with all zeros. Its memory is kept from one window to the next. */
typedef struct {
    size_t groups, planes;
    uint32_t *starts, *counts; /* of each group's observations */
    size_t deepest;            /* no group has more */
    TwObservation *observations;
    uint16_t *samples; /* [observation][plane][TW_GROUP] */
    size_t bytes;
} TwCube;

size_t tw_cube_bytes(size_t observations, size_t planes);

/* Empties the cube and makes room for room[g] observations of each group. */
void tw_cube_prepare(TwCube *cube, const uint32_t *room, size_t groups, size_t planes);
void tw_cube_clear(TwCube *cube);

TW_DECLARE_KERNEL(void, tw_cube_add,
                  (TwCube * cube, uint32_t product, uint16_t *const *planes, const uint32_t *usable));

/* Samples that do not fit 16 bits go in as physical floats, each spread over two planes. NaN is not usable. */
void tw_split_floats(const float *values, size_t groups, uint16_t *low, uint16_t *high, uint32_t *usable);
