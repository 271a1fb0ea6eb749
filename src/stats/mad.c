#include "stats/mad.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_eigen.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_sf_gamma.h>
#include <gsl/gsl_sort_float.h>
#include <math.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_matrix, gsl_matrix_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_vector, gsl_vector_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_eigen_symmv_workspace, gsl_eigen_symmv_free)

/* Below these, a band's spread beside its size, or a direction's variance beside the bands', is only rounding. */
static const double LEAST_SPREAD = 1e-7, LEAST_VARIANCE = 1e-9;

static double covariance(const TwMoments *moments, size_t a, size_t b)
{
    return tw_scatter(moments)[a * moments->size + b] / moments->weight;
}

/* Rows that combine some bands into uncorrelated variables of variance 1. NULL if all the bands are constant. */
static gsl_matrix *whiten(const TwMoments *moments, size_t first, size_t count)
{
    g_autoptr(gsl_matrix) correlations = gsl_matrix_alloc(count, count);
    g_autoptr(gsl_matrix) vectors = gsl_matrix_alloc(count, count);
    g_autoptr(gsl_vector) variances = gsl_vector_alloc(count);
    g_autoptr(gsl_eigen_symmv_workspace) work = gsl_eigen_symmv_alloc(count);
    double scales[TW_MOST_MAD_BANDS];
    for (size_t i = 0; i < count; i++) {
        double spread = sqrt(covariance(moments, first + i, first + i));
        scales[i] = spread > LEAST_SPREAD * fabs(moments->values[first + i]) && spread > 1e-30 ? 1 / spread : 0;
    }
    for (size_t i = 0; i < count * count; i++)
        correlations->data[i] =
            scales[i / count] * scales[i % count] > 0
                ? covariance(moments, first + i / count, first + i % count) * scales[i / count] * scales[i % count]
                : 0;
    gsl_eigen_symmv(correlations, variances, vectors, work);
    gsl_eigen_symmv_sort(variances, vectors, GSL_EIGEN_SORT_VAL_DESC);
    size_t rank = 0;
    while (rank < count && variances->data[rank] > LEAST_VARIANCE)
        rank++;
    gsl_matrix *rows = rank ? gsl_matrix_calloc(rank, moments->size) : NULL;
    for (size_t i = 0; i < rank * count; i++)
        gsl_matrix_set(rows, i / count, first + i % count,
                       gsl_matrix_get(vectors, i % count, i / count) * scales[i % count] /
                           sqrt(variances->data[i / count]));
    return rows;
}

/* The covariances of the rows of `a` with those of `b`. */
static gsl_matrix *cross(const TwMoments *moments, const gsl_matrix *a, const gsl_matrix *b)
{
    size_t size = moments->size;
    gsl_matrix *result = gsl_matrix_calloc(a->size1, b->size1);
    for (size_t i = 0; i < a->size1; i++) {
        for (size_t band = 0; band < size; band++) {
            double with_band = 0;
            for (size_t k = 0; k < size; k++)
                with_band += gsl_matrix_get(a, i, k) * covariance(moments, k, band);
            for (size_t k = 0; k < b->size1; k++)
                *gsl_matrix_ptr(result, i, k) += with_band * gsl_matrix_get(b, k, band);
        }
    }
    return result;
}

/* As is usual, the earlier date's combination mostly rises with its bands, and the later one's is taken from it. */
static void orient(const TwMoments *moments, size_t before, double *weights)
{
    double sum = 0;
    for (size_t i = 0; i < before; i++)
        for (size_t k = 0; k < before && covariance(moments, i, i) > 0; k++)
            sum += covariance(moments, i, k) * weights[k] / sqrt(covariance(moments, i, i));
    for (size_t i = 0; i < moments->size; i++)
        weights[i] *= (sum < 0) == (i < before) ? -1 : 1;
}

TwMad *tw_mad_solve(const TwMoments *moments, size_t before, bool weighted)
{
    size_t size = moments->size;
    g_autoptr(gsl_matrix) earlier = whiten(moments, 0, before);
    g_autoptr(gsl_matrix) later = whiten(moments, before, size - before);
    size_t count = earlier && later ? MIN(earlier->size1, later->size1) : 0;
    TwMad *mad = g_malloc0(sizeof *mad + count * size * sizeof(double));
    mad->size = size;
    mad->count = count;
    memcpy(mad->means, moments->values, size * sizeof(double));
    if (count == 0)
        return mad;

    const gsl_matrix *wide = earlier->size1 > count ? earlier : later, *narrow = wide == earlier ? later : earlier;
    g_autoptr(gsl_matrix) left = cross(moments, wide, narrow);
    g_autoptr(gsl_matrix) right = gsl_matrix_alloc(count, count);
    g_autoptr(gsl_vector) correlations = gsl_vector_alloc(count);
    g_autoptr(gsl_vector) work = gsl_vector_alloc(count);
    gsl_linalg_SV_decomp(left, right, correlations, work);
    /* Weighting shrinks the variances. With one or two variates they would shrink to nothing, so there it is undone. */
    double shrinkage =
        weighted && count <= 2 ? 2 * (float)gsl_sf_beta_inc((double)count / 2 + 1, (double)count / 2, 0.5) : 1;
    for (size_t v = 0; v < count; v++) {
        size_t own = count - 1 - v;
        double *weights = mad->weights + v * size;
        for (size_t i = 0; i < wide->size1 * size; i++)
            weights[i % size] += gsl_matrix_get(left, i / size, own) * wide->data[i];
        for (size_t i = 0; i < count * size; i++)
            weights[i % size] += gsl_matrix_get(right, i / size, own) * narrow->data[i];
        orient(moments, before, weights);
        mad->correlations[v] = MIN(correlations->data[own], 1);
        mad->variances[v] = MAX(2 * (1 - mad->correlations[v]), 10 * LEAST_VARIANCE) / shrinkage;
    }
    return mad;
}

double tw_mad_distance(const TwMad *a, const TwMad *b)
{
    double distance = a->count == b->count ? 0 : INFINITY;
    for (size_t v = 0; v < MIN(a->count, b->count); v++)
        distance = MAX(distance, fabs(a->correlations[v] - b->correlations[v]));
    return distance;
}

/* Two-means on the square root would cut plain noise in two where nothing changed, and the change itself where there is
 * no noise. So it is kept within 1 to 2 times what the noise passes in 1 pixel of 200, as judged from the median. */
double tw_mad_threshold(const TwMad *mad, float *chi_squares, size_t count)
{
    double freedom = (double)mad->count, total = 0, below = 0, widest = -1, best = 0;
    gsl_sort_float(chi_squares, 1, count);
    double noise = (float)sqrt(MAX(chi_squares[count / 2] / gsl_cdf_chisq_Pinv(0.5, freedom), 1) *
                               gsl_cdf_chisq_Pinv(0.995, freedom));
    for (size_t i = 0; i < count; i++)
        total += chi_squares[i] = sqrtf(chi_squares[i]);
    for (size_t i = 1; i < count; i++) {
        below += chi_squares[i - 1];
        double low = below / (double)i, high = (total - below) / (double)(count - i),
               between = (double)i * (double)(count - i) * (high - low) * (high - low);
        best = between > widest ? (low + high) / 2 : best;
        widest = MAX(widest, between);
    }
    best = CLAMP(best, noise, 2 * noise);
    return best * best;
}
