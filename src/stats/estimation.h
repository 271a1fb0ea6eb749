/* Estimates from a stratified random sample, with no finite-population correction. With strata that are the classes of
 * the map, they are those of Olofsson et al. (2014). */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t count;
    const int *strata;     /* of each unit, from 0; each has at least two */
    const double *weights; /* the area that each unit stands for */
    int stratum_count;
} TwDesign;

typedef struct {
    double value, standard_error;
} TwEstimate;

/* Half the width of a 95 % interval, in standard errors. */
#define TW_INTERVAL_95 1.96

TwEstimate tw_estimate_total(const TwDesign *design, const double *values);
TwEstimate tw_estimate_ratio(const TwDesign *design, const double *numerators, const double *denominators);

/* Among a few units often none is misclassified, and the standard error of an area is then 0. This adds half a unit's
 * error each way, as Agresti and Min do for paired proportions. */
double tw_allow_for_rare_errors(const TwDesign *design, const uint8_t *chosen, double standard_error);
