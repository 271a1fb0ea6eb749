/* Counter-based random numbers (SplitMix64): any stream can be made again from its seed, on any rank. */
#pragma once

#include <stdint.h>

/* What a stream is for. Each use has its own, so that adding one never changes another. */
typedef enum {
    TW_DRAW_HOLDOUT = 1,
    TW_DRAW_THINNING,
    TW_DRAW_BAG,
    TW_DRAW_FEATURES,
    TW_DRAW_SCORING,
    TW_DRAW_FOLD,
    TW_DRAW_PERMUTATION,
    TW_DRAW_LABELLING,
    TW_DRAW_SIMULATION,
} TwDraw;

typedef struct {
    uint64_t state;
} TwRandom;

static inline uint64_t tw_scramble(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

static inline TwRandom tw_random(uint64_t seed, TwDraw draw, uint64_t stream)
{
    return (TwRandom){tw_scramble(tw_scramble(tw_scramble(seed + 1) + draw) + stream)};
}

static inline uint64_t tw_random_bits(TwRandom *random)
{
    random->state += 0x9E3779B97F4A7C15U;
    return tw_scramble(random->state);
}

/* In [0, 1). */
static inline double tw_random_uniform(TwRandom *random)
{
    return (double)(tw_random_bits(random) >> 11) * 0x1p-53;
}

/* In [0, limit). */
static inline uint32_t tw_random_below(TwRandom *random, uint32_t limit)
{
    return (uint32_t)(((tw_random_bits(random) >> 32) * limit) >> 32);
}

/* A number in [0, 1) that belongs to a place on the ground. */
static inline double tw_random_at(uint64_t seed, TwDraw draw, int32_t column, int32_t row)
{
    TwRandom random = tw_random(seed, draw, (uint64_t)(uint32_t)row << 32 | (uint32_t)column);
    return tw_random_uniform(&random);
}
