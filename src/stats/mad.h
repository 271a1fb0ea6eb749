/* Iteratively reweighted multivariate alteration detection (Nielsen 2007).
 *
 * Canonical correlation finds the combinations of two dates' bands that agree best. Their differences, the variates,
 * hold the change. Each pass weighs a pixel by its probability of no change in the pass before. */
#pragma once

#include "stats/moments.h"

enum { TW_MOST_MAD_BANDS = 256 };

/* One block of memory, like TwMoments. There are fewer variates than bands if some bands are constant or redundant. */
typedef struct {
    size_t size, count;                     /* the bands of both dates, and the variates */
    double correlations[TW_MOST_MAD_BANDS]; /* ascending */
    double variances[TW_MOST_MAD_BANDS];    /* of the variates where nothing changed */
    double means[2 * TW_MOST_MAD_BANDS];
    double weights[]; /* [variate][band] */
} TwMad;

static inline size_t tw_mad_bytes(const TwMad *mad)
{
    return sizeof *mad + mad->count * mad->size * sizeof(double);
}

/* The first `before` variables are the earlier date. `weighted` says that the moments are of a reweighted pass. Free it
 * with g_free(). */
TwMad *tw_mad_solve(const TwMoments *moments, size_t before, bool weighted);

/* The greatest difference between the correlations; infinity if there are not as many. */
double tw_mad_distance(const TwMad *a, const TwMad *b);

/* Band b of pixel i is values[b x count + i], with NaN for nodata. Adds the pixels to the moments, each weighted by its
 * probability of no change, or by 1 if `mad` is NULL. */
TW_DECLARE_KERNEL(void, tw_mad_accumulate, (const TwMad *mad, const float *values, size_t count, TwMoments *moments));

/* Sets `layers`, laid out likewise, to the variates, then chi-square, then the probability of no change. */
TW_DECLARE_KERNEL(void, tw_mad_transform, (const TwMad *mad, const float *values, size_t count, float *layers));

/* A chi-square that divides some pixels' into change and none. It overwrites them. */
double tw_mad_threshold(const TwMad *mad, float *chi_squares, size_t count);
