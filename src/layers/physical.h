/* Stored samples to physical values, for *.simd.c. */
#pragma once

#include "base/simd.h"
#include "layers/arithmetic.h"
#include "layers/screening.h"

/* The even or the odd lanes of a vector of samples. */
TW_INLINE TwF32 tw_physical(const TwScaling *scaling, TwU16 samples, int half)
{
    return tw_to_float(tw_widen_u16(samples ^ scaling->flip, half) - scaling->zero) * scaling->scale + scaling->rest;
}
