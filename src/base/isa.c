#include "base/isa.h"

static const char *const NAMES[] = {"baseline", "avx2", "avx512"};
static int selected = -1;

static TwIsa best_isa(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return TW_ISA_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return TW_ISA_AVX2;
#endif
    return TW_ISA_BASELINE;
}

TwIsa tw_isa(void)
{
    if (selected < 0)
        selected = (int)best_isa();
    return (TwIsa)selected;
}

const char *tw_isa_name(void)
{
    return NAMES[tw_isa()];
}

bool tw_isa_select(const char *name, GError **error)
{
    selected = -1;
    if (!name || !*name)
        return true;
    for (int isa = 0; isa < (int)G_N_ELEMENTS(NAMES); isa++) {
        if (g_ascii_strcasecmp(name, NAMES[isa]) != 0)
            continue;
        if (isa > (int)best_isa())
            return tw_fail(error, TW_ERROR_USAGE, "TILEWOOD_SIMD: this processor does not have %s", name);
        selected = isa;
        return true;
    }
    return tw_fail(error, TW_ERROR_USAGE, "TILEWOOD_SIMD is '%s'; it must be baseline, avx2 or avx512", name);
}
