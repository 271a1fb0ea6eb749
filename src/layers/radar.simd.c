#include "layers/radar.h"

#include "base/column.h"
#include "base/elementary.h"
#include "base/simd.h"
#include "layers/focal.h"

void TW_KERNEL(tw_gamma_map)(const float *power, TwWindow window, int radius, double looks, float *restrict filtered)
{
    size_t pixels = tw_window_pixels(window);
    tw_autofree_aligned double *memory = tw_alloc_aligned(3 * pixels, sizeof *memory);
    const double *counts = memory, *means = memory + pixels, *squares = memory + 2 * pixels, speckle = 1 / looks;
    TW_KERNEL(tw_focal)(power, window, radius, &(TwFocal){memory, memory + pixels, memory + 2 * pixels});
    tw_focal_centres(power, window, radius, filtered);
    for (size_t i = 0; i < pixels; i++) {
        double own = filtered[i], mean = means[i], variation = squares[i] / ((counts[i] - 1) * mean * mean + 1e-300);
        double a = (1 + speckle) / (variation - speckle), b = (a - looks - 1) * mean,
               root = b * b + 4 * a * looks * mean * own;
        double between = (b + sqrt(root > 0 ? root : 0)) / (2 * a);
        between = variation >= 2 * speckle ? own : between;
        filtered[i] = (float)((variation <= speckle ? mean : between) + (own - own));
    }
}

float *TW_KERNEL(tw_covariance_of_channels)(const float *const parts[4], size_t count)
{
    float *restrict elements = g_new(float, 4 * count);
    const float *as = parts[0], *bs = parts[1], *cs = parts[2], *ds = parts[3];
    _Pragma("GCC ivdep") for (size_t i = 0; i < count; i++)
    {
        float a = as[i], b = bs[i], c = cs[i], d = ds[i], gap = a * a + b * b + c * c + d * d > 0 ? 0 : NAN;
        elements[i] = a * a + b * b + gap;
        elements[count + i] = a * c + b * d + gap;
        elements[2 * count + i] = b * c - a * d + gap;
        elements[3 * count + i] = c * c + d * d + gap;
    }
    return elements;
}

void TW_KERNEL(tw_decompose)(const float *const covariance[4], TwWindow window, int radius, float *const results[3])
{
    size_t pixels = tw_window_pixels(window);
    tw_autofree_aligned double *means = tw_alloc_aligned(5 * pixels, sizeof *means);
    tw_autofree_aligned float *own = tw_alloc_aligned(3 * pixels, sizeof *own);
    for (size_t element = 0; element < 4; element++)
        TW_KERNEL(tw_focal)
    (covariance[element], window, radius, &(TwFocal){means + 4 * pixels, means + element * pixels});
    tw_focal_centres(covariance[0], window, radius, own);
    _Pragma("GCC ivdep") for (size_t i = 0; i < pixels; i++)
    {
        double real = means[pixels + i], imaginary = means[2 * pixels + i], excess = means[i] - means[3 * pixels + i],
               cross = 4 * (real * real + imaginary * imaginary);
        double gap = sqrt(excess * excess + cross), power = means[i] + means[3 * pixels + i];
        double anisotropy = gap / (gap > power ? gap : power) + (own[i] - own[i]);
        double first = (1 + anisotropy) / 2, second = 1 - first, angle = 90 / G_PI * tw_atan2(sqrt(cross), excess);
        own[i] = (float)(-(first * tw_log(first) + second * tw_log(second + 1e-200)) / G_LN2);
        own[pixels + i] = (float)(first * angle + second * (90 - angle));
        own[2 * pixels + i] = (float)anisotropy;
    }
    for (size_t k = 0; k < 3; k++)
        if (results[k])
            memcpy(results[k], own + k * pixels, pixels * sizeof *own);
}
