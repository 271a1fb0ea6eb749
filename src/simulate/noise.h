/* Random fields that are a function of the place, so that they continue across blocks and tiles. */
#pragma once

#include "base/random.h"
#include "base/window.h"

/* A smooth field with a mean of 0 and a standard deviation near 1. `size` is that of its largest features, in pixels,
 * and each octave adds features of half the size. The caller frees it. */
float *tw_noise_field(uint64_t seed, TwWindow window, double size, int octaves);

/* Nearly normal, with a standard deviation of 1. */
static inline float tw_random_normal(TwRandom *random)
{
    uint64_t bits = tw_random_bits(random);
    uint64_t sum = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
    return ((float)(int32_t)sum - 131070) / 37837;
}

/* Rises smoothly from 0 at x = -1 to 1 at x = 1. */
static inline float tw_smooth_step(float x)
{
    x = CLAMP(x, -1, 1);
    return 0.5F + x * (0.75F - 0.25F * x * x);
}
