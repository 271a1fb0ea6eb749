/* Weighted means and covariances of several variables, and least squares from them. */
#pragma once

#include "base/isa.h"

#include <stddef.h>

/* Values come in runs: variable v of item i is run[v x TW_RUN + i]. */
enum { TW_RUN = 128 };

/* One block of memory, so that it can be copied and sent as it is. */
typedef struct {
    size_t size;
    double weight;
    double values[]; /* the means, then the weighted sums of products about them as a square matrix */
} TwMoments;

static inline size_t tw_moments_bytes(size_t size)
{
    return sizeof(TwMoments) + size * (size + 1) * sizeof(double);
}

static inline double *tw_scatter(const TwMoments *moments)
{
    return (double *)moments->values + moments->size;
}

/* Of nothing yet. Free them with g_free(). */
TwMoments *tw_moments_new(size_t size);

/* Adds a whole run, which it overwrites. Items that are not there have a weight of 0 and any finite values. */
TW_DECLARE_KERNEL(void, tw_moments_add, (TwMoments * moments, double *run, const double *weights));

void tw_moments_merge(TwMoments *into, const TwMoments *other);

/* Goodnight's sweep of a square matrix of sums of products, which takes a variable into a regression or out again.
 * With the regressors swept, [regressor][response] is a coefficient and [response][response] the residual sum. */
void tw_sweep(double *matrix, size_t size, size_t pivot);
