/* Elementary functions from the four basic operations, good to about 1e-14. Those of libm vary in the last bit with the
 * processor, and results must not. They have no branches, so loops over them vectorise. */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t tw_bits_of(double x)
{
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline double tw_from_bits(uint64_t bits)
{
    double x = 0;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* NaN unless x is positive and finite. */
static inline double tw_log(double x)
{
    uint64_t exponent = tw_bits_of(x * G_SQRT2) >> 52;
    double mantissa = tw_from_bits(tw_bits_of(x) - ((exponent - 1023) << 52));
    double z = (mantissa - 1) / (mantissa + 1), sum = 1.0 / 17;
    _Pragma("GCC unroll 8") for (int power = 15; power > 0; power -= 2) sum = sum * z * z + 1.0 / power;
    double power_of_two = tw_from_bits(exponent | tw_bits_of(0x1p52)) - 0x1p52 - 1023;
    return 2 * z * sum + power_of_two * G_LN2 + ((x > 1e-300) & (x < 1e300) ? 0 : NAN);
}

static inline double tw_exp(double x)
{
    x = x < -700 ? -700 : x;
    x = x > 700 ? 700 : x;
    double shifted = x * (1 / G_LN2) + 0x1.8p52, rest = x - (shifted - 0x1.8p52) * G_LN2, sum = 1;
    _Pragma("GCC unroll 12") for (int power = 12; power > 0; power--) sum = 1 + sum * rest * (1.0 / power);
    return sum * tw_from_bits((tw_bits_of(shifted) + 1023) << 52);
}

static inline double tw_sin(double x)
{
    double shifted = x * (1 / G_PI) + 0x1.8p52, rest = x - (shifted - 0x1.8p52) * G_PI, sum = 1;
    _Pragma("GCC unroll 10") for (int power = 20; power > 0; power -= 2) sum =
        1 - sum * rest * rest * (1.0 / (power * (power + 1)));
    return tw_from_bits(tw_bits_of(rest * sum) ^ tw_bits_of(shifted) << 63);
}

static inline double tw_cos(double x)
{
    return tw_sin(x + G_PI_2);
}

/* From -pi to pi; 0 for (0, 0). Two halvings of the angle make its series short. */
static inline double tw_atan2(double y, double x)
{
    double across = fabs(x), up = fabs(y), small = across < up ? across : up, large = across < up ? up : across;
    double t = small / (large + 1e-300), sum = 1.0 / 19;
    _Pragma("GCC unroll 2") for (int halving = 0; halving < 2; halving++) t /= 1 + sqrt(1 + t * t);
    _Pragma("GCC unroll 9") for (int power = 17; power > 0; power -= 2) sum = 1.0 / power - sum * t * t;
    double angle = across < up ? G_PI_2 - 4 * t * sum : 4 * t * sum;
    return copysign(x < 0 ? G_PI - angle : angle, y);
}
