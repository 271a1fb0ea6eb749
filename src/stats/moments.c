#include "stats/moments.h"

TwMoments *tw_moments_new(size_t size)
{
    TwMoments *moments = g_malloc0(tw_moments_bytes(size));
    moments->size = size;
    return moments;
}

void tw_moments_merge(TwMoments *into, const TwMoments *other)
{
    if (other->weight <= 0)
        return;
    size_t size = into->size;
    double share = other->weight / (into->weight + other->weight), *means = into->values;
    for (size_t i = 0; i < size; i++)
        for (size_t k = 0; k < size; k++)
            tw_scatter(into)[i * size + k] +=
                tw_scatter(other)[i * size + k] +
                into->weight * share * ((other->values[i] - means[i]) * (other->values[k] - means[k]));
    for (size_t i = 0; i < size; i++)
        means[i] += share * (other->values[i] - means[i]);
    into->weight += other->weight;
}

void tw_sweep(double *matrix, size_t size, size_t pivot)
{
    double *own = matrix + pivot * size, inverse = 1 / own[pivot];
    own[pivot] = 1;
    for (size_t k = 0; k < size; k++)
        own[k] *= inverse;
    for (double *row = matrix; row < matrix + size * size; row += size) {
        double factor = row[pivot];
        if (row == own)
            continue;
        row[pivot] = 0;
        for (size_t k = 0; k < size; k++)
            row[k] -= factor * own[k];
    }
}
