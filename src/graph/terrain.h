/* What the pipeline shares with the operation `terrain`. */
#pragma once

#include "base/grid.h"
#include "layers/terrain.h"

/* As tw_terrain(), with the spacing of the grid's pixels on the ground. */
void tw_terrain_on_grid(const TwGrid *grid, TwTerrain terrain, const float *heights, TwWindow window,
                        float *const *measures);
