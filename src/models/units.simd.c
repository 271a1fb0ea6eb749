#include "models/units.h"

#include "base/elementary.h"
#include "base/simd.h"

enum { VECTORS = TW_STRIP / TW_LANES32 };

/* For x <= 0, to the precision of a float. It stops short of the tiny numbers that processors are slow with. */
TW_INLINE TwF32 exponential(TwF32 x)
{
    x = tw_max_f32(x, tw_f32(-60));
    TwF32 shifted = x * (float)(1 / G_LN2) + 0x1.8p23F, whole = shifted - 0x1.8p23F;
    TwF32 rest = x - whole * 0.693359375F + whole * 2.12194440e-4F, sum = tw_f32(1.0F / 720);
    sum = ((((sum * rest + 1.0F / 120) * rest + 1.0F / 24) * rest + 1.0F / 6) * rest + 0.5F) * rest * rest + rest + 1;
    return sum * (TwF32)(((TwU32)shifted + 127) << 23);
}

void TW_KERNEL(tw_gaussian_unit)(const float *features, size_t feature_count, const float *centre, float gamma,
                                 float *result)
{
    TwF32 sums[VECTORS] = {{0}};
    for (size_t f = 0; f < feature_count; f++, features += TW_BATCH_STRIDE) {
        TW_UNROLL for (size_t v = 0; v < VECTORS; v++)
        {
            TwF32 step = TW_LOAD(TwF32, features + v * TW_LANES32) - centre[f];
            sums[v] += step * step;
        }
    }
    TW_UNROLL for (size_t v = 0; v < VECTORS; v++) TW_STORE(result + v * TW_LANES32, exponential(sums[v] * -gamma));
}

void TW_KERNEL(tw_neuron_unit)(const float *features, size_t feature_count, const float *weights,
                               TwActivation activation, float *result)
{
    TwF32 sums[VECTORS] = {{0}};
    for (size_t f = 0; f < feature_count; f++, features += TW_BATCH_STRIDE) {
        TW_UNROLL for (size_t v = 0; v < VECTORS; v++) sums[v] +=
            TW_LOAD(TwF32, features + v * TW_LANES32) * weights[f];
    }
    for (size_t v = 0; v < VECTORS; v++) {
        TwF32 x = sums[v] + weights[feature_count];
        if (activation == TW_RADIAL) {
            x = exponential(-x * x);
        } else if (activation == TW_TAN_SIGMOID) {
            TwF32 decay = exponential(-2 * tw_abs(x));
            x = (TwF32)((TwU32)((1 - decay) / (1 + decay)) | ((TwU32)x & 0x80000000U));
        }
        TW_STORE(result + v * TW_LANES32, x);
    }
    for (size_t i = 0; i < (activation == TW_SINE ? TW_STRIP : 0); i++)
        result[i] = (float)tw_sin(result[i]);
}

void TW_KERNEL(tw_hinge_unit)(const float *feature, float knot, float sign, float *result)
{
    TW_UNROLL for (size_t i = 0; i < TW_STRIP; i += TW_LANES32)
    {
        TwF32 x = TW_LOAD(TwF32, feature + i);
        TW_STORE(result + i, TW_LOAD(TwF32, result + i) * (sign == 0 ? x : tw_max_f32((x - knot) * sign, tw_f32(0))));
    }
}

void TW_KERNEL(tw_add_unit)(const float *unit, const float *weights, size_t count, float *sums, size_t stride)
{
    for (size_t k = 0; k < count; k++, sums += stride) {
        float weight = weights[k];
        if (weight == 0)
            continue;
        TW_UNROLL for (size_t i = 0; i < TW_STRIP; i += TW_LANES32)
            TW_STORE(sums + i, TW_LOAD(TwF32, sums + i) + TW_LOAD(TwF32, unit + i) * weight);
    }
}
