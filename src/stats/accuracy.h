/* Agreement between mapped and reference values. */
#pragma once

#include <stddef.h>

/* A figure that the pairs cannot give, such as r for a constant, is NaN. */
typedef struct {
    size_t n;
    double rmse, mae;
    double bias; /* mapped minus reference */
    double r, p; /* Pearson's correlation, and its two-sided p-value */
} TwAccuracy;

/* Pairs whose mapped value is NaN are left out. */
TwAccuracy tw_accuracy(const float *mapped, const float *reference, size_t count);
