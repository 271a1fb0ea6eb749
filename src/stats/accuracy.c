#include "stats/accuracy.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_errno.h>
#include <math.h>

static double correlation_p_value(double r, size_t n)
{
    if (n < 3 || isnan(r))
        return NAN;
    gsl_set_error_handler_off(); /* the default ends the program when a tiny p underflows */
    double freedom = (double)n - 2;
    return fabs(r) < 1 ? 2 * gsl_cdf_tdist_Q(fabs(r) * sqrt(freedom / (1 - r * r)), freedom) : 0;
}

TwAccuracy tw_accuracy(const float *mapped, const float *reference, size_t count)
{
    double n = 0, mean_mapped = 0, mean_reference = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(mapped[i]))
            continue;
        n++;
        mean_mapped += mapped[i];
        mean_reference += reference[i];
    }
    mean_mapped /= n;
    mean_reference /= n;
    double squares = 0, sizes = 0, mapped_squares = 0, reference_squares = 0, products = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(mapped[i]))
            continue;
        double error = (double)mapped[i] - reference[i], x = mapped[i] - mean_mapped, y = reference[i] - mean_reference;
        squares += error * error;
        sizes += fabs(error);
        mapped_squares += x * x;
        reference_squares += y * y;
        products += x * y;
    }
    double r = products / sqrt(mapped_squares * reference_squares);
    r = fabs(r) > 1 ? copysign(1, r) : r;
    return (TwAccuracy){
        (size_t)n, sqrt(squares / n), sizes / n, mean_mapped - mean_reference, r, correlation_p_value(r, (size_t)n)};
}
