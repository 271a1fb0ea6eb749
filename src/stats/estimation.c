#include "stats/estimation.h"

#include <glib.h>
#include <math.h>

TwEstimate tw_estimate_total(const TwDesign *design, const double *values)
{
    g_autofree double *counts = g_new0(double, design->stratum_count);
    g_autofree double *sums = g_new0(double, design->stratum_count);
    double total = 0, variance = 0;
    for (size_t i = 0; i < design->count; i++) {
        counts[design->strata[i]]++;
        sums[design->strata[i]] += design->weights[i] * values[i];
        total += design->weights[i] * values[i];
    }
    for (size_t i = 0; i < design->count; i++) {
        double count = counts[design->strata[i]],
               distance = design->weights[i] * values[i] - sums[design->strata[i]] / count;
        variance += distance * distance * count / (count - 1);
    }
    return (TwEstimate){total, sqrt(variance)};
}

TwEstimate tw_estimate_ratio(const TwDesign *design, const double *numerators, const double *denominators)
{
    double below = tw_estimate_total(design, denominators).value,
           ratio = tw_estimate_total(design, numerators).value / below;
    g_autofree double *residuals = g_new(double, design->count + 1);
    for (size_t i = 0; i < design->count; i++)
        residuals[i] = numerators[i] - ratio * denominators[i];
    return (TwEstimate){ratio, tw_estimate_total(design, residuals).standard_error / below};
}

double tw_allow_for_rare_errors(const TwDesign *design, const uint8_t *chosen, double standard_error)
{
    double count = 0, squares = 0;
    for (size_t i = 0; i < design->count; i++) {
        count += chosen[i] != 0;
        squares += chosen[i] ? design->weights[i] * design->weights[i] : 0;
    }
    return sqrt(standard_error * standard_error + squares / count);
}
