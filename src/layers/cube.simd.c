#include "layers/cube.h"

#include "base/simd.h"

void TW_KERNEL(tw_cube_add)(TwCube *cube, uint32_t product, uint16_t *const *planes, const uint32_t *usable)
{
    size_t plane_count = cube->planes;
    for (size_t group = 0; group < cube->groups; group++) {
        if (!usable[group])
            continue;
        size_t slot = (size_t)cube->starts[group] + cube->counts[group]++;
        uint16_t *samples = cube->samples + slot * plane_count * TW_GROUP;
        cube->observations[slot] = (TwObservation){usable[group], product};
        for (size_t plane = 0; plane < plane_count; plane++)
            for (int lane = 0; lane < TW_GROUP; lane += TW_LANES16)
                tw_stream(samples + plane * TW_GROUP + lane, TW_LOAD(TwU16, planes[plane] + group * TW_GROUP + lane));
    }
    tw_stream_fence();
}
