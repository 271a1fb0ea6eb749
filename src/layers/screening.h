/* Which observations are usable. Pixels go in groups of 32, with one bit each.
 *
 * A plane is one band of one product in a window: 16-bit samples as stored, aligned, and padded to a whole group. */
#pragma once

#include "base/isa.h"

enum { TW_GROUP = 32, TW_MOST_QA_TESTS = 32 };

static inline size_t tw_group_count(size_t pixels)
{
    return (pixels + TW_GROUP - 1) / TW_GROUP;
}

/* A QA value matches if it has any of `bits`, or if (value & mask) == equals for one of the tests. */
typedef struct {
    uint16_t bits, test_count;
    struct {
        uint16_t mask, equals;
    } tests[TW_MOST_QA_TESTS];
    bool unless; /* turns the tests round: it matches if none of them holds */
} TwQaRule;

/* How to read the samples of a plane. */
typedef struct {
    uint16_t flip;        /* 0x8000 for signed samples, which makes them unsigned and keeps their order */
    uint16_t least, span; /* the valid range, after the flip */
    uint16_t fill;        /* not valid either, after the flip */
    /* physical = (flipped - zero) x scale + rest. With the offset split so, a float is exact enough near zero, where
     * ratios magnify every error. */
    int32_t zero;
    float scale, rest;
} TwScaling;

/* `least`, `greatest` and `fill` are stored numbers; `fill` may be NaN. */
TwScaling tw_scaling(bool is_signed, double scale, double offset, double least, double greatest, double fill);

/* Sets the bits of the pixels that match. */
TW_DECLARE_KERNEL(void, tw_qa_match, (const TwQaRule *rule, const uint16_t *qa, size_t groups, uint32_t *matches));

/* Clears the bits of the pixels that are fill or out of range. */
TW_DECLARE_KERNEL(void, tw_screen_range,
                  (const TwScaling *scaling, const uint16_t *plane, size_t groups, uint32_t *usable));

void tw_bits_set(uint32_t *bits, size_t first, size_t count);
bool tw_bits_any(const uint32_t *bits, size_t first, size_t count);

static inline bool tw_bit(const uint32_t *bits, size_t index)
{
    return bits[index / TW_GROUP] >> index % TW_GROUP & 1;
}
