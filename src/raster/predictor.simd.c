#include "raster/predictor.h"

#include "base/simd.h"

void TW_KERNEL(tw_undo_predictor)(uint16_t *samples, size_t width, size_t rows)
{
    for (uint16_t *row = samples; row < samples + rows * width; row += width) {
        TwU16 carry = {0};
        size_t x = 0;
        for (; x + TW_LANES16 <= width; x += TW_LANES16) {
            TwU16 sums = tw_prefix_sum(TW_LOAD(TwU16, row + x));
            TW_STORE(row + x, sums + carry);
            carry += tw_spread_last(sums);
        }
        for (x = MAX(x, 1); x < width; x++)
            row[x] += row[x - 1];
    }
}
