#include "layers/compositing.h"

#include "layers/physical.h"

static const float UNVEGETATED_NDVI = 0.09F, SPARSE_NDVI = 0.5F;

/* Lower than any NDVI or temperature, so an observation without them wins only where it is alone. */
static const float UNKNOWN = -9;

void TW_KERNEL(tw_challenge_best)(TwBest *best, uint16_t *const planes[TW_CHOICE_PLANES],
                                  const TwScaling scalings[TW_CHOICE_PLANES], size_t groups, uint32_t *usable)
{
    for (size_t group = 0; group < groups; group++) {
        uint32_t known = usable[group], won = 0;
        for (int plane = 0; plane < TW_CHOICE_PLANES && known; plane++)
            TW_KERNEL(tw_screen_range)(&scalings[plane], planes[plane] + group * TW_GROUP, 1, &known);
        for (int lane = 0; lane < TW_GROUP && usable[group]; lane += TW_LANES16) {
            size_t first = group * TW_GROUP + (size_t)lane;
            TwI32 wins[2];
            for (int half = 0; half < 2; half++) {
                TwF32 values[TW_CHOICE_PLANES];
                for (int plane = 0; plane < TW_CHOICE_PLANES; plane++)
                    values[plane] =
                        tw_max_f32(tw_physical(&scalings[plane], TW_LOAD(TwU16, planes[plane] + first), half),
                                   tw_f32(TW_LEAST_REFLECTANCE));
                TwI32 has_values = tw_widen_i16(tw_bits_to_mask(known >> lane), half);
                TwF32 red = values[TW_CHOICE_RED], nir = values[TW_CHOICE_NIR];
                TwF32 ndvi = TW_SELECT(has_values, (nir - red) / (nir + red), tw_f32(UNKNOWN));
                TwF32 temperature = TW_SELECT(has_values, values[TW_CHOICE_TEMPERATURE], tw_f32(UNKNOWN));

                size_t at = first + (size_t)half * TW_LANES32;
                TwF32 best_ndvi = TW_LOAD(TwF32, best->ndvi + at),
                      best_temperature = TW_LOAD(TwF32, best->temperature + at);
                TwI32 bare =
                    (tw_min_f32(ndvi, best_ndvi) < UNVEGETATED_NDVI) & (tw_max_f32(ndvi, best_ndvi) < SPARSE_NDVI);
                TwI32 better = TW_SELECT(bare, temperature > best_temperature, ndvi > best_ndvi);
                TwI32 alone = tw_widen_i16(tw_bits_to_mask(~best->taken[group] >> lane), half);
                wins[half] = (better | alone) & tw_widen_i16(tw_bits_to_mask(usable[group] >> lane), half);
                TW_STORE(best->ndvi + at, TW_SELECT(wins[half], ndvi, best_ndvi));
                TW_STORE(best->temperature + at, TW_SELECT(wins[half], temperature, best_temperature));
            }
            won |= tw_mask_to_bits((TwI16)(((TwU32)wins[0] & 0xFFFF) | (TwU32)wins[1] << 16)) << lane;
        }
        usable[group] = won;
        best->taken[group] |= won;
    }
}
