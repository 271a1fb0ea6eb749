/* Kernels for radar. Inputs cover the window grown by `radius`, with NaN for nodata, and results cover the window. */
#pragma once

#include "base/isa.h"
#include "base/window.h"

/* The Gamma-MAP speckle filter (Lopes et al. 1990), on power. */
TW_DECLARE_KERNEL(void, tw_gamma_map, (const float *power, TwWindow window, int radius, double looks, float *filtered));

/* Entropy, alpha in degrees and anisotropy of the mean of C11, the real and imaginary parts of C12, and C22. A result
 * that is NULL is not wanted. */
TW_DECLARE_KERNEL(void, tw_decompose,
                  (const float *const covariance[4], TwWindow window, int radius, float *const results[3]));

/* Those four, one after another, from the real and imaginary parts of two channels. The caller frees them. */
TW_DECLARE_KERNEL(float *, tw_covariance_of_channels, (const float *const parts[4], size_t count));
