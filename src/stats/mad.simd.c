#include "stats/mad.h"

#include "base/column.h"
#include "base/elementary.h"
#include "base/simd.h"

enum { VECTORS = 8, STRIP = VECTORS * TW_LANES64 };

/* A run of pixels about the means, with zeros for one that has nodata. `valid` gets 1 or 0. */
static void load_run(const double *means, size_t size, const float *values, size_t stride, size_t count,
                     double *restrict run, double *restrict valid)
{
    float gaps[TW_RUN];
    for (size_t i = 0; i < TW_RUN; i++)
        gaps[i] = i < count ? 0 : NAN;
    for (size_t band = 0; band < size; band++)
        for (size_t i = 0; i < count; i++)
            gaps[i] += 0 * values[band * stride + i];
    for (size_t i = 0; i < TW_RUN; i++)
        valid[i] = gaps[i] == 0 ? 1 : 0;
    for (size_t band = 0; band < size; band++, run += TW_RUN, values += stride) {
        double mean = means ? means[band] : 0;
        for (size_t i = 0; i < count; i++) {
            double centred = values[i] - mean;
            run[i] = valid[i] > 0 ? centred : 0;
        }
        memset(run + count, 0, (TW_RUN - count) * sizeof *run);
    }
}

/* Sets a variate, and adds its part to chi-square. */
TW_INLINE void add_variate(const TwMad *mad, size_t v, const double *run, double *variate, double *chi_square)
{
    double precision = 1 / mad->variances[v];
    for (size_t first = 0; first < TW_RUN; first += STRIP) {
        TwF64 sums[VECTORS] = {{0}};
        for (size_t band = 0; band < mad->size; band++) {
            TW_UNROLL for (size_t k = 0; k < VECTORS; k++) sums[k] +=
                TW_LOAD(TwF64, run + band * TW_RUN + first + k * TW_LANES64) * mad->weights[v * mad->size + band];
        }
        TW_UNROLL for (size_t k = 0; k < VECTORS; k++)
        {
            TW_STORE(variate + first + k * TW_LANES64, sums[k]);
            TW_STORE(chi_square + first + k * TW_LANES64,
                     TW_LOAD(TwF64, chi_square + first + k * TW_LANES64) + sums[k] * sums[k] * precision);
        }
    }
}

/* The upper tail of chi-square is a finite series. For odd degrees of freedom it starts with the complementary error
 * function, here by formula 7.1.26 of Abramowitz and Stegun, which is good to 1.5e-7. */
static void upper_tail(size_t freedom, const double *restrict chi_square, double *restrict tail)
{
    double half[TW_RUN], term[TW_RUN];
    for (size_t i = 0; i < TW_RUN; i++) {
        half[i] = chi_square[i] < 1200 ? chi_square[i] / 2 : 600;
        term[i] = 1;
        tail[i] = 0;
    }
    for (size_t i = 0; i < (freedom % 2 ? TW_RUN : 0); i++) {
        double root = sqrt(half[i]), t = 1 / (1 + 0.3275911 * root);
        tail[i] = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
        term[i] = root * M_2_SQRTPI;
    }
    for (size_t twice = 2 + freedom % 2; twice <= freedom; twice += 2) {
        for (size_t i = 0; i < TW_RUN; i++) {
            tail[i] += term[i];
            term[i] *= half[i] * (2 / (double)twice);
        }
    }
    for (size_t i = 0; i < TW_RUN; i++) {
        double own = tail[i] * tw_exp(-half[i]);
        tail[i] = own > 1e-30 ? own : 0;
    }
}

void TW_KERNEL(tw_mad_accumulate)(const TwMad *mad, const float *values, size_t count, TwMoments *moments)
{
    tw_autofree_aligned double *run = tw_alloc_aligned(moments->size * TW_RUN, sizeof *run);
    g_autofree TwMoments *own = tw_moments_new(moments->size);
    for (size_t first = 0; first < count; first += TW_RUN) {
        double weights[TW_RUN], variate[TW_RUN], chi_square[TW_RUN] = {0};
        load_run(mad ? mad->means : NULL, moments->size, values + first, count, MIN(TW_RUN, count - first), run,
                 weights);
        for (size_t v = 0; mad && v < mad->count; v++)
            add_variate(mad, v, run, variate, chi_square);
        if (mad)
            upper_tail(mad->count, chi_square, variate);
        for (size_t i = 0; i < (mad ? TW_RUN : 0); i++)
            weights[i] *= variate[i];
        TW_KERNEL(tw_moments_add)(own, run, weights);
    }
    for (size_t band = 0; mad && band < own->size; band++)
        own->values[band] += mad->means[band];
    tw_moments_merge(moments, own);
}

static void store_layer(const double *values, const double *valid, size_t count, float *restrict layer)
{
    for (size_t i = 0; i < count; i++) {
        double own = values[i] < 1e38 ? values[i] : 1e38;
        layer[i] = (float)(valid[i] > 0 ? own : NAN);
    }
}

void TW_KERNEL(tw_mad_transform)(const TwMad *mad, const float *values, size_t count, float *layers)
{
    tw_autofree_aligned double *run = tw_alloc_aligned(mad->size * TW_RUN, sizeof *run);
    for (size_t first = 0; first < count; first += TW_RUN) {
        double valid[TW_RUN], variate[TW_RUN], chi_square[TW_RUN] = {0};
        size_t length = MIN(TW_RUN, count - first);
        load_run(mad->means, mad->size, values + first, count, length, run, valid);
        for (size_t v = 0; v < mad->count; v++) {
            add_variate(mad, v, run, variate, chi_square);
            store_layer(variate, valid, length, layers + v * count + first);
        }
        upper_tail(mad->count, chi_square, variate);
        store_layer(chi_square, valid, length, layers + mad->count * count + first);
        store_layer(variate, valid, length, layers + (mad->count + 1) * count + first);
    }
}
