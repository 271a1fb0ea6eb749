/* Choosing an instruction set at run time. A file named *.simd.c is compiled once for each. */
#pragma once

#include "base/error.h"

typedef enum { TW_ISA_BASELINE, TW_ISA_AVX2, TW_ISA_AVX512 } TwIsa;

/* The set in use: the best that the processor has, unless tw_isa_select() chose another. */
TwIsa tw_isa(void);
const char *tw_isa_name(void);

/* Forces a set by name; NULL or "" asks for the best. Fails if the processor lacks it. */
TW_CHECKED bool tw_isa_select(const char *name, GError **error);

#define TW_DECLARE_KERNEL(Result, name, parameters)                                                                    \
    Result name##_baseline parameters;                                                                                 \
    Result name##_avx2 parameters;                                                                                     \
    Result name##_avx512 parameters

/* TW_CALL(tw_kernel)(arguments) */
#ifdef __x86_64__
#define TW_CALL(name)                                                                                                  \
    (tw_isa() == TW_ISA_AVX512 ? name##_avx512 : tw_isa() == TW_ISA_AVX2 ? name##_avx2 : name##_baseline)
#else
#define TW_CALL(name) name##_baseline
#endif
