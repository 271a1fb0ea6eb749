#include "stats/moments.h"

#include "base/simd.h"

/* Sums run in the same eight lanes on every instruction set, and so have the same bits. */
enum { LANES = 8, VECTORS = LANES / TW_LANES64, ROWS = 4 };

/* Sets sums[r] to the product of `a` with each of `count` variables that follow each other from `b`. */
TW_INLINE void multiply(const double *a, const double *b, int count, double *sums)
{
    TwF64 lanes[ROWS][VECTORS] = {{{0}}};
    for (size_t i = 0; i < TW_RUN; i += LANES) {
        TW_UNROLL for (size_t v = 0; v < VECTORS; v++)
        {
            TwF64 own = TW_LOAD(TwF64, a + i + v * TW_LANES64);
            TW_UNROLL for (int r = 0; r < count; r++) lanes[r][v] +=
                own * TW_LOAD(TwF64, b + r * TW_RUN + i + v * TW_LANES64);
        }
    }
    TW_UNROLL for (int r = 0; r < count; r++)
    {
        double flat[LANES];
        memcpy(flat, lanes[r], sizeof flat);
        sums[r] = ((flat[0] + flat[4]) + (flat[2] + flat[6])) + ((flat[1] + flat[5]) + (flat[3] + flat[7]));
    }
}

/* Products are taken about the mean so far, or at first about the heaviest item, and then moved to the new mean. */
void TW_KERNEL(tw_moments_add)(TwMoments *moments, double *run, const double *weights)
{
    size_t size = moments->size, heaviest = 0;
    double weighted[TW_RUN], weight = 0, *means = moments->values, *scatter = tw_scatter(moments);
    g_autofree double *sums = g_new(double, 2 * size);
    double *products = sums + size;
    for (size_t i = 0; i < TW_RUN; i++)
        weighted[i] = 1;
    multiply(weights, weighted, 1, &weight);
    if (weight <= 0)
        return;
    for (size_t i = 0; moments->weight == 0 && i < TW_RUN; i++)
        heaviest = weights[i] > weights[heaviest] ? i : heaviest;
    for (size_t v = 0; v < size; v++) {
        double *own = run + v * TW_RUN, centre = means[v] = moments->weight > 0 ? means[v] : own[heaviest];
        for (size_t i = 0; i < TW_RUN; i++)
            own[i] -= centre;
        multiply(weights, own, 1, &sums[v]);
    }
    moments->weight += weight;
    for (size_t v = 0; v < size; v++) {
        double shift = sums[v] / moments->weight;
        for (size_t i = 0; i < TW_RUN; i++)
            weighted[i] = weights[i] * run[v * TW_RUN + i];
        size_t k = 0;
        for (; k + ROWS <= v + 1; k += ROWS)
            multiply(weighted, run + k * TW_RUN, ROWS, products + k);
        for (; k <= v; k++)
            multiply(weighted, run + k * TW_RUN, 1, products + k);
        for (k = 0; k <= v; k++)
            scatter[k * size + v] = scatter[v * size + k] += products[k] - shift * sums[k];
        means[v] += shift;
    }
}
