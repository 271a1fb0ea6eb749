#include "base/column.h"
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

/* Works out once each part that has no input, such as most of the equation of `lst`. */
static GArray *fold_constants(const GArray *steps, double (*stack)[RUN])
{
#define OPERANDS(name, spelling, operands, precedence, value) [TW_##name] = (operands),
    static const guint OPERAND_COUNTS[] = {TW_OPERATORS(OPERANDS)};
    GArray *folded = g_array_sized_new(FALSE, FALSE, sizeof(TwStep), steps->len);
    for (guint k = 0; k < steps->len; k++) {
        TwStep step = g_array_index(steps, TwStep, k);
        guint count = step.code < TW_PUSH_NUMBER ? OPERAND_COUNTS[step.code] : 0, numbers = 0;
        for (guint i = 0; i < count; i++) {
            TwStep operand = g_array_index(folded, TwStep, folded->len - count + i);
            numbers += operand.code == TW_PUSH_NUMBER;
            stack[i][0] = operand.argument;
        }
        if (count > 0 && numbers == count) {
            step = (TwStep){TW_PUSH_NUMBER, (*apply(step.code, stack + count - 1, 1))[0]};
            g_array_set_size(folded, folded->len - count);
        }
        g_array_append_val(folded, step);
    }
    return folded;
}

void TW_KERNEL(tw_formula_evaluate)(const TwFormula *formula, const float *const *inputs, size_t count, float *result)
{
    tw_autofree_aligned void *memory = tw_alloc_aligned(formula->depth + 1, sizeof(double[RUN]));
    g_autoptr(GArray) steps = fold_constants(formula->steps, memory);
    for (size_t first = 0; first < count; first += RUN) {
        size_t run = MIN(RUN, count - first);
        double(*top)[RUN] = memory;
        for (guint k = 0; k < steps->len; k++) {
            TwStep step = g_array_index(steps, TwStep, k);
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
