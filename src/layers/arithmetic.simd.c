#include "base/elementary.h"
#include "base/simd.h"
#include "layers/formula.h"

enum { RUN = 256 };

void TW_KERNEL(tw_normalised_difference)(const float *a, const float *b, size_t count, float *restrict result)
{
    for (size_t i = 0; i < count; i++) {
        float plus = a[i] < TW_LEAST_REFLECTANCE ? TW_LEAST_REFLECTANCE : a[i],
              minus = b[i] < TW_LEAST_REFLECTANCE ? TW_LEAST_REFLECTANCE : b[i];
        result[i] = (plus - minus) / (plus + minus);
    }
}

static double power(double base, double exponent)
{
    if (base == 0 || exponent == 2)
        return exponent > 0 ? base * base : NAN;
    double size = tw_exp(exponent * tw_log(fabs(base)));
    if (base > 0)
        return size;
    return exponent != floor(exponent) ? NAN : fmod(exponent, 2) != 0 ? -size : size;
}

/* Nodata in an operand makes the result nodata, even of a comparison. Of `where` only the condition always counts. */
static double (*apply(TwStepCode code, double (*top)[RUN], size_t count))[RUN]
{
#define APPLY(name, spelling, operands, precedence, value)                                                             \
    case TW_##name:                                                                                                    \
        top -= (operands)-1;                                                                                           \
        for (size_t i = 0; i < count; i++) {                                                                           \
            G_GNUC_UNUSED double a = top[0][i], b = top[(operands) > 1][i], c = top[(operands)-1][i];                  \
            double result = (value);                                                                                   \
            top[0][i] = (a != a) | ((operands) == 2 && b != b) ? NAN : result;                                         \
        }                                                                                                              \
        return top;
    switch (code) {
        TW_OPERATORS(APPLY)
    default:
        return top;
    }
}

void TW_KERNEL(tw_formula_evaluate)(const TwFormula *formula, const float *const *inputs, size_t count, float *result)
{
    g_autofree void *memory = g_malloc((formula->depth + 1) * sizeof(double[RUN]));
    for (size_t first = 0; first < count; first += RUN) {
        size_t run = MIN(RUN, count - first);
        double(*top)[RUN] = memory;
        for (guint k = 0; k < formula->steps->len; k++) {
            TwStep step = g_array_index(formula->steps, TwStep, k);
            top = step.code < TW_PUSH_NUMBER ? apply(step.code, top, run) : top + 1;
            for (size_t i = 0; i < (step.code == TW_PUSH_NUMBER ? run : 0); i++)
                top[0][i] = step.argument;
            for (size_t i = 0; i < (step.code == TW_PUSH_INPUT ? run : 0); i++)
                top[0][i] = inputs[(size_t)step.argument][first + i];
        }
        for (size_t i = 0; i < run; i++)
            result[first + i] = (float)(fabs(top[0][i]) < 3e38 ? top[0][i] : NAN);
    }
}
