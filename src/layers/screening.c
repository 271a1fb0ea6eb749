#include "layers/screening.h"

#include <math.h>

TwScaling tw_scaling(bool is_signed, double scale, double offset, double least, double greatest, double fill)
{
    double shift = is_signed ? 0x8000 : 0, zero = round(CLAMP(-offset / scale, -0x1p22, 0x1p22));
    least = CLAMP(ceil(least) + shift, 0, 0xFFFF);
    greatest = CLAMP(floor(greatest) + shift, least, 0xFFFF);
    fill += shift;
    if (!(fill >= least && fill <= greatest && fill == floor(fill))) {
        /* Any number outside the range will do. A range with no outside gives up its last number. */
        greatest -= least == 0 && greatest == 0xFFFF;
        fill = least > 0 ? 0 : 0xFFFF;
    }
    return (TwScaling){(uint16_t)shift,         (uint16_t)least, (uint16_t)(greatest - least),  (uint16_t)fill,
                       (int32_t)(zero + shift), (float)scale,    (float)(zero * scale + offset)};
}

/* The bits from `first` up to `end`, as far as they lie in the same group. */
static uint32_t run_in_group(size_t first, size_t end)
{
    size_t count = MIN(end - first, TW_GROUP - first % TW_GROUP);
    return (uint32_t)((((uint64_t)1 << count) - 1) << first % TW_GROUP);
}

void tw_bits_set(uint32_t *bits, size_t first, size_t count)
{
    for (size_t at = first; at < first + count; at += TW_GROUP - at % TW_GROUP)
        bits[at / TW_GROUP] |= run_in_group(at, first + count);
}

bool tw_bits_any(const uint32_t *bits, size_t first, size_t count)
{
    for (size_t at = first; at < first + count; at += TW_GROUP - at % TW_GROUP)
        if (bits[at / TW_GROUP] & run_in_group(at, first + count))
            return true;
    return false;
}
