#include "layers/cube.h"

#include "base/column.h"

#include <math.h>

size_t tw_cube_bytes(size_t observations, size_t planes)
{
    return observations * (planes * TW_GROUP * sizeof(uint16_t) + sizeof(TwObservation));
}

void tw_cube_prepare(TwCube *cube, const uint32_t *room, size_t groups, size_t planes)
{
    size_t total = 0;
    cube->groups = groups;
    cube->planes = planes;
    cube->starts = g_renew(uint32_t, cube->starts, groups);
    cube->counts = g_renew(uint32_t, cube->counts, groups);
    cube->deepest = 0;
    for (size_t group = 0; group < groups; group++) {
        cube->starts[group] = (uint32_t)total;
        cube->counts[group] = 0;
        cube->deepest = MAX(cube->deepest, room[group]);
        total += room[group];
    }
    size_t bytes = tw_cube_bytes(total + 1, planes);
    if (bytes > cube->bytes) {
        tw_free_aligned(cube->samples);
        cube->bytes = 2 * bytes; /* pages that are never touched cost nothing, and fresh ones have to be zeroed */
        cube->samples = tw_alloc_aligned(cube->bytes, 1);
    }
    cube->observations = (TwObservation *)(void *)(cube->samples + total * planes * TW_GROUP);
}

void tw_cube_clear(TwCube *cube)
{
    g_free(cube->starts);
    g_free(cube->counts);
    tw_free_aligned(cube->samples);
    *cube = (TwCube){0};
}

void tw_split_floats(const float *values, size_t groups, uint16_t *low, uint16_t *high, uint32_t *usable)
{
    for (size_t i = 0; i < groups * TW_GROUP; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        low[i] = (uint16_t)bits;
        high[i] = (uint16_t)(bits >> 16);
        usable[i / TW_GROUP] &= ~((uint32_t)(isnan(values[i]) != 0) << i % TW_GROUP);
    }
}
