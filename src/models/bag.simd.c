#include "models/bag.h"

#include "base/simd.h"

void TW_KERNEL(tw_encode_rows)(TwBag *bag, size_t first, size_t count, const float *restrict starts,
                               const float *restrict per_unit)
{
    size_t width = bag->features;
    for (size_t row = first; row < first + count; row++) {
        uint32_t *restrict keys = bag->keys + row * width;
        uint8_t *restrict bins = bag->bins + row * width;
        for (size_t f = 0; f < width; f++) {
            float value = 0;
            memcpy(&value, &keys[f], sizeof value);
            float bin = (value - starts[f]) * per_unit[f] + TW_OUTER_BINS;
            bin = bin > 0 ? bin : 0;
            bins[f] = (uint8_t)(int32_t)(bin < TW_BINS - 1 ? bin : TW_BINS - 1);
            keys[f] = tw_order_key(value);
        }
    }
}
