/* Vector types for *.simd.c, and the few operations that the compiler's vector syntax cannot express.
 *
 * Every operation here is exact or correctly rounded, so all instruction sets give the same bits. */
#pragma once

#include "base/isa.h"

#include <string.h>

#if defined(__AVX512BW__) && defined(TW_BUILD_AVX512)
#define TW_VECTOR_BYTES 64
#define TW_KERNEL(name) name##_avx512
#define TW_INTRINSIC(name) _mm512_##name
#define TW_INTEGERS __m512i
#elif defined(__AVX2__) && defined(TW_BUILD_AVX2)
#define TW_VECTOR_BYTES 32
#define TW_KERNEL(name) name##_avx2
#define TW_INTRINSIC(name) _mm256_##name
#define TW_INTEGERS __m256i
#else
#define TW_VECTOR_BYTES 16
#define TW_KERNEL(name) name##_baseline
#ifdef __SSE2__
#define TW_INTRINSIC(name) _mm_##name
#define TW_INTEGERS __m128i
#endif
#endif

#ifdef TW_INTRINSIC
#include <immintrin.h>
#endif

#define TW_INLINE static inline __attribute__((always_inline))
#define TW_UNROLL _Pragma("GCC unroll 16")
#define TW_VECTOR __attribute__((vector_size(TW_VECTOR_BYTES), may_alias))

enum { TW_LANES16 = TW_VECTOR_BYTES / 2, TW_LANES32 = TW_VECTOR_BYTES / 4, TW_LANES64 = TW_VECTOR_BYTES / 8 };

typedef int16_t TwI16 TW_VECTOR;
typedef uint16_t TwU16 TW_VECTOR;
typedef int32_t TwI32 TW_VECTOR;
typedef uint32_t TwU32 TW_VECTOR;
typedef int64_t TwI64 TW_VECTOR;
typedef uint64_t TwU64 TW_VECTOR;
typedef float TwF32 TW_VECTOR;
typedef double TwF64 TW_VECTOR;

/* `yes` in the lanes where the comparison `mask` held, else `no`. */
#define TW_SELECT(mask, yes, no) ((__typeof__(yes))((TwI32)(no) ^ (((TwI32)(no) ^ (TwI32)(yes)) & (TwI32)(mask))))

/* Unaligned loads and stores of any vector type. */
#define TW_LOAD(Type, address) ((Type)tw_load(address))
#define TW_STORE(address, vector) tw_store(address, (TwI32)(vector))

TW_INLINE TwI32 tw_load(const void *address)
{
    TwI32 vector;
    memcpy(&vector, address, sizeof vector);
    return vector;
}

TW_INLINE void tw_store(void *address, TwI32 vector)
{
    memcpy(address, &vector, sizeof vector);
}

TW_INLINE TwF32 tw_f32(float value)
{
    return value - (TwF32){0};
}

TW_INLINE TwI16 tw_i16(int16_t value)
{
    return value - (TwI16){0};
}

/* With a NaN in either operand, min and max give `b`, as x86 does. */
#ifdef TW_INTRINSIC
#define TW_DEFINE_MIN_MAX(suffix, Type, Native, kind)                                                                  \
    TW_INLINE Type tw_min_##suffix(Type a, Type b)                                                                     \
    {                                                                                                                  \
        return (Type)TW_INTRINSIC(min_##kind)((Native)a, (Native)b);                                                   \
    }                                                                                                                  \
    TW_INLINE Type tw_max_##suffix(Type a, Type b)                                                                     \
    {                                                                                                                  \
        return (Type)TW_INTRINSIC(max_##kind)((Native)a, (Native)b);                                                   \
    }
#else
#define TW_DEFINE_MIN_MAX(suffix, Type, Native, kind)                                                                  \
    TW_INLINE Type tw_min_##suffix(Type a, Type b)                                                                     \
    {                                                                                                                  \
        return TW_SELECT(a < b, a, b);                                                                                 \
    }                                                                                                                  \
    TW_INLINE Type tw_max_##suffix(Type a, Type b)                                                                     \
    {                                                                                                                  \
        return TW_SELECT(a > b, a, b);                                                                                 \
    }
#endif
TW_DEFINE_MIN_MAX(i16, TwI16, TW_INTEGERS, epi16)
TW_DEFINE_MIN_MAX(f32, TwF32, TwF32, ps)
TW_DEFINE_MIN_MAX(f64, TwF64, TwF64, pd)

TW_INLINE TwF32 tw_clamp(TwF32 x, float least, float greatest)
{
    return tw_min_f32(tw_max_f32(x, tw_f32(least)), tw_f32(greatest));
}

TW_INLINE TwF32 tw_abs(TwF32 x)
{
    return (TwF32)((TwI32)x & INT32_MAX);
}

TW_INLINE TwF32 tw_sqrt(TwF32 x)
{
#ifdef TW_INTRINSIC
    return TW_INTRINSIC(sqrt_ps)(x);
#else
    for (int lane = 0; lane < TW_LANES32; lane++)
        x[lane] = __builtin_sqrtf(x[lane]);
    return x;
#endif
}

/* A vector of 16-bit lanes widens to two of 32-bit lanes: half 0 holds the even lanes and half 1 the odd ones. */
TW_INLINE TwI32 tw_widen_u16(TwU16 x, int half)
{
    return (TwI32)((TwU32)x >> (half ? 16 : 0) & 0xFFFF);
}

TW_INLINE TwI32 tw_widen_i16(TwI16 x, int half)
{
    return (TwI32)((TwU32)x << (half ? 0 : 16)) >> 16;
}

TW_INLINE TwF32 tw_to_float(TwI32 x)
{
    return __builtin_convertvector(x, TwF32);
}

/* The reverse of widening, rounding to the nearest integer. The values must fit 16 bits. */
TW_INLINE TwI16 tw_narrow(TwF32 even, TwF32 odd)
{
    const float shift_to_units = 0x1.8p23F;
    return (TwI16)(((TwU32)(even + shift_to_units) & 0xFFFF) | (TwU32)(odd + shift_to_units) << 16);
}

/* One bit for each lane of a 16-bit comparison. */
TW_INLINE uint32_t tw_mask_to_bits(TwI16 mask)
{
#if TW_VECTOR_BYTES == 64
    return _mm512_movepi16_mask((__m512i)mask);
#elif TW_VECTOR_BYTES == 32
    __m128i bytes = _mm_packs_epi16(_mm256_castsi256_si128((__m256i)mask), _mm256_extracti128_si256((__m256i)mask, 1));
    return (uint32_t)_mm_movemask_epi8(bytes);
#elif defined(TW_INTRINSIC)
    return (uint32_t)_mm_movemask_epi8(_mm_packs_epi16((__m128i)mask, _mm_setzero_si128()));
#else
    uint32_t bits = 0;
    for (int lane = 0; lane < TW_LANES16; lane++)
        bits |= (uint32_t)(mask[lane] & 1) << lane;
    return bits;
#endif
}

TW_INLINE TwI16 tw_bits_to_mask(uint32_t bits)
{
#if TW_VECTOR_BYTES == 64
    return (TwI16)_mm512_movm_epi16(bits);
#else
    static const uint16_t lane_bits[16] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    TwU16 own = TW_LOAD(TwU16, lane_bits);
    return (own & (uint16_t)bits) == own;
#endif
}

/* Running sums along the lanes, modulo 2^16. */
TW_INLINE TwU16 tw_prefix_sum(TwU16 x)
{
    x += (TwU16)((TwU64)x << 16);
    x += (TwU16)((TwU64)x << 32);
#if TW_VECTOR_BYTES == 64
    const __m512i last = _mm512_set1_epi16(0x0F0E), zero = _mm512_setzero_si512();
    x += (TwU16)_mm512_maskz_shuffle_epi8(0xFF00FF00FF00FF00, (__m512i)x, _mm512_set1_epi16(0x0706));
    x += (TwU16)_mm512_shuffle_epi8(_mm512_alignr_epi64((__m512i)x, zero, 6), last);
    x += (TwU16)_mm512_shuffle_epi8(_mm512_alignr_epi64((__m512i)x, zero, 4), last);
#elif TW_VECTOR_BYTES == 32
    x += (TwU16)_mm256_shuffle_epi8((__m256i)x, _mm256_set_epi64x(0x0706070607060706, -1, 0x0706070607060706, -1));
    x += (TwU16)_mm256_shuffle_epi8(_mm256_permute2x128_si256((__m256i)x, (__m256i)x, 8), _mm256_set1_epi16(0x0F0E));
#else
    x += (TwU16){0, 0, 0, 0, 0xFFFF, 0xFFFF, 0xFFFF, 0xFFFF} & x[3];
#endif
    return x;
}

/* The last lane, in every lane. */
TW_INLINE TwU16 tw_spread_last(TwU16 x)
{
#if TW_VECTOR_BYTES == 64
    return (TwU16)_mm512_permutexvar_epi16(_mm512_set1_epi16(31), (__m512i)x);
#elif TW_VECTOR_BYTES == 32
    return (TwU16)_mm256_shuffle_epi8(_mm256_permute4x64_epi64((__m256i)x, 0xFF), _mm256_set1_epi16(0x0F0E));
#else
    return x[TW_LANES16 - 1] - (TwU16){0};
#endif
}

/* An aligned store that bypasses the cache. Call tw_stream_fence() before reading it back. */
TW_INLINE void tw_stream(void *address, TwU16 x)
{
#ifdef TW_INTRINSIC
    TW_INTRINSIC(stream_ps)(address, (TwF32)x);
#else
    TW_STORE(address, x);
#endif
}

TW_INLINE void tw_stream_fence(void)
{
#ifdef TW_INTRINSIC
    _mm_sfence();
#endif
}
