/* The forward pass of multivariate adaptive regression splines (Friedman 1991). Private to models/. */
#pragma once

#include "models/training.h"

/* The product of an earlier term and max(0, sign x (feature - knot)), or for a sign of 0 the feature itself. Term 0 is
 * the constant. */
typedef struct {
    size_t parent, feature;
    float knot, sign;
    int degree;
    double *values; /* at each row */
} TwTerm;

/* Adds the pair of hinges that most improves the fit, again and again. The rows have been standardised. */
GArray *tw_grow_terms(const TwModelSettings *settings, const TwTrainingSet *set, const TwDenseSet *dense);
