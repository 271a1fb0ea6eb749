/* Elementary functions from the four basic operations, good to about 1e-14. Those of libm vary in the last bit with the
 * processor, and results must not. They have no branches, so loops over them vectorise. */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define TW_ELEMENTARY static inline __attribute__((always_inline))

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

/* c[0] + c[1] x + ..., of an even number of terms. Odd and even powers are summed apart, so that neither waits. */
TW_ELEMENTARY double tw_polynomial(double x, const double *c, int terms)
{
    double square = x * x, even = c[terms - 2], odd = c[terms - 1];
    _Pragma("GCC unroll 8") for (int i = terms - 4; i >= 0; i -= 2)
    {
        even = even * square + c[i];
        odd = odd * square + c[i + 1];
    }
    return even + x * odd;
}

/* artanh(x) / x as a polynomial in x^2, and arctan(x) / x in -x^2. */
#define TW_ODD_RECIPROCALS                                                                                             \
    (const double[])                                                                                                   \
    {                                                                                                                  \
        1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13, 1.0 / 15, 1.0 / 17, 1.0 / 19                        \
    }

/* NaN unless x is positive and finite. */
TW_ELEMENTARY double tw_log(double x)
{
    uint64_t exponent = tw_bits_of(x * G_SQRT2) >> 52;
    double mantissa = tw_from_bits(tw_bits_of(x) - ((exponent - 1023) << 52));
    double z = (mantissa - 1) / (mantissa + 1), sum = tw_polynomial(z * z, TW_ODD_RECIPROCALS, 8);
    double power_of_two = tw_from_bits(exponent | tw_bits_of(0x1p52)) - 0x1p52 - 1023;
    return 2 * z * sum + power_of_two * G_LN2 + ((x > 1e-300) & (x < 1e300) ? 0 : NAN);
}

TW_ELEMENTARY double tw_exp(double x)
{
    x = x < -700 ? -700 : x;
    x = x > 700 ? 700 : x;
    double shifted = x * (1 / G_LN2) + 0x1.8p52, rest = x - (shifted - 0x1.8p52) * G_LN2;
    double sum = tw_polynomial(rest,
                               (const double[]){1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040,
                                                1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800},
                               12);
    return sum * tw_from_bits((tw_bits_of(shifted) + 1023) << 52);
}

TW_ELEMENTARY double tw_sin(double x)
{
    double shifted = x * (1 / G_PI) + 0x1.8p52, rest = x - (shifted - 0x1.8p52) * G_PI;
    double sum = tw_polynomial(-rest * rest,
                               (const double[]){1, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800,
                                                1.0 / 6227020800, 1.0 / 1307674368000, 1.0 / 355687428096000,
                                                1.0 / 121645100408832000.0},
                               10);
    return tw_from_bits(tw_bits_of(rest * sum) ^ tw_bits_of(shifted) << 63);
}

TW_ELEMENTARY double tw_cos(double x)
{
    return tw_sin(x + G_PI_2);
}

/* From -pi to pi; 0 for (0, 0). Turning back by the nearest multiple of pi / 8 makes its series short. */
TW_ELEMENTARY double tw_atan2(double y, double x)
{
    double across = fabs(x), up = fabs(y), small = across < up ? across : up, large = across < up ? up : across;
    double some = small > 0.198912367379658 * large ? 1 : 0, more = small > 0.668178637919299 * large ? 1 : 0;
    double tangent = some * (G_SQRT2 - 1) + more * (2 - G_SQRT2),
           t = (small - tangent * large) / (large + tangent * small + 1e-300);
    double octant = (some + more) * (G_PI / 8) + t * tw_polynomial(-t * t, TW_ODD_RECIPROCALS, 10),
           angle = across < up ? G_PI_2 - octant : octant;
    return copysign(x < 0 ? G_PI - angle : angle, y);
}
