#include "models/training.h"

#include "base/random.h"

#include <math.h>

size_t tw_bag_size(const TwModelSettings *settings, size_t row_count)
{
    size_t size = (size_t)CLAMP(floor(settings->sample_fraction * (double)row_count + 1e-6), 1, (double)row_count);
    return settings->max_rows > 0 ? MIN(size, (size_t)settings->max_rows) : size;
}

uint8_t *tw_draw_bag(const TwModelSettings *settings, size_t row_count, int member)
{
    size_t size = tw_bag_size(settings, row_count);
    uint8_t *counts = g_new0(uint8_t, row_count);
    TwRandom random = tw_random(settings->seed, TW_DRAW_BAG, (uint64_t)member);
    /* Without replacement this is Floyd's algorithm. */
    for (size_t last = row_count - size; last < row_count; last++) {
        uint32_t row = tw_random_below(&random, (uint32_t)(settings->replace ? row_count : last + 1));
        counts[settings->replace || !counts[row] ? row : last]++;
    }
    return counts;
}
