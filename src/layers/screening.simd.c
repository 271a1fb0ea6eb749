#include "layers/screening.h"

#include "base/simd.h"

void TW_KERNEL(tw_qa_match)(const TwQaRule *rule, const uint16_t *qa, size_t groups, uint32_t *restrict matches)
{
    for (size_t group = 0; group < groups; group++) {
        uint32_t bits = 0;
        for (int lane = 0; lane < TW_GROUP; lane += TW_LANES16) {
            TwU16 values = TW_LOAD(TwU16, qa + group * TW_GROUP + lane);
            TwI16 holds = {0};
            for (int test = 0; test < rule->test_count; test++)
                holds |= (values & rule->tests[test].mask) == rule->tests[test].equals;
            bits |= tw_mask_to_bits(((values & rule->bits) != 0) | (holds ^ (int16_t)-rule->unless)) << lane;
        }
        matches[group] = bits;
    }
}

void TW_KERNEL(tw_screen_range)(const TwScaling *scaling, const uint16_t *plane, size_t groups,
                                uint32_t *restrict usable)
{
    TwScaling own = *scaling;
    for (size_t group = 0; group < groups; group++) {
        uint32_t bits = 0;
        for (int lane = 0; lane < TW_GROUP; lane += TW_LANES16) {
            TwU16 values = TW_LOAD(TwU16, plane + group * TW_GROUP + lane) ^ own.flip;
            bits |= tw_mask_to_bits((values - own.least <= own.span) & (values != own.fill)) << lane;
        }
        usable[group] &= bits;
    }
}
