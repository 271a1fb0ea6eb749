/* The terms so far are kept as an orthonormal basis. A hinge's products with that and with the residuals change
 * linearly between knots, so one pass down a sorted feature tries them all. */
#include "models/hinges.h"

#include "models/numbers.h"

#include <math.h>

/* A pair must explain this share of the variance, and a column must be this far from the span of the others. */
static const double LEAST_GAIN = 0.001, LEAST_NOVELTY = 1e-8;

typedef struct {
    const TwDenseSet *dense;
    size_t features, responses, stride, basis_size;
    double *table;   /* [row]: the residuals and then the basis, each times the root of the row's weight */
    double *column;  /* scratch, for each row */
    double *sums;    /* scratch: 3 x stride */
    uint64_t *order; /* [feature][rank]: the row, below its value's key */
    GArray *terms;
} Pass;

typedef struct {
    size_t parent, feature;
    float knot;
    double gain;
} Candidate;

static void add_scaled(double *restrict sums, const double *restrict values, double weight, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * values[i];
}

static double dot(const double *a, const double *b, size_t count)
{
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void evaluate(const Pass *pass, TwTerm term, double *values)
{
    const double *parent = g_array_index(pass->terms, TwTerm, term.parent).values;
    for (size_t i = 0; i < pass->dense->rows; i++) {
        float x = pass->dense->values[i * pass->features + term.feature];
        values[i] = parent[i] * (term.sign == 0 ? x : MAX((x - term.knot) * term.sign, 0));
    }
}

/* Puts what is new in pass->column after the basis, and its products with the residuals in pass->sums. False, with
 * zeros for both, if nothing is new. */
static bool orthogonalise(const Pass *pass)
{
    size_t rows = pass->dense->rows, width = pass->responses + pass->basis_size;
    double *column = pass->column, *row = pass->table;
    memset(pass->sums, 0, width * sizeof(double));
    for (size_t i = 0; i < rows; i++, row += pass->stride) {
        column[i] *= sqrtf(pass->dense->weights[i]);
        add_scaled(pass->sums, row, column[i], column[i] != 0 ? width : 0);
    }
    const double *along = pass->sums + pass->responses;
    double whole = dot(column, column, rows), fresh = whole - dot(along, along, pass->basis_size);
    double scale = fresh > LEAST_NOVELTY * whole ? 1 / sqrt(fresh) : 0;
    row = pass->table;
    for (size_t i = 0; i < rows; i++, row += pass->stride)
        row[width] = scale * (column[i] - dot(row + pass->responses, along, pass->basis_size));
    for (size_t k = 0; k < pass->responses; k++)
        pass->sums[k] *= scale;
    return scale > 0;
}

static void clear_term(gpointer term)
{
    g_free(((TwTerm *)term)->values);
}

/* Takes the term's values. */
static void add_term(Pass *pass, TwTerm term)
{
    memcpy(pass->column, term.values, pass->dense->rows * sizeof(double));
    if (!orthogonalise(pass)) {
        clear_term(&term);
        return;
    }
    for (double *row = pass->table; row < pass->table + pass->dense->rows * pass->stride; row += pass->stride)
        add_scaled(row, pass->sums, -row[pass->responses + pass->basis_size], pass->responses);
    pass->basis_size++;
    g_array_append_val(pass->terms, term);
}

/* A pair of hinges spans the same as the feature itself and one of them. As Friedman advises, knots keep clear of the
 * ends and of each other. */
static void try_knots(const Pass *pass, size_t parent, size_t feature, Candidate *best)
{
    size_t rows = pass->dense->rows, responses = pass->responses, width = responses + pass->basis_size + 1;
    evaluate(pass, (TwTerm){parent, feature}, pass->column);
    orthogonalise(pass);
    const double *above = g_array_index(pass->terms, TwTerm, parent).values, *linear = pass->sums;
    double *slopes = memset(pass->sums + pass->stride, 0, 2 * pass->stride * sizeof(double)),
           *products = slopes + pass->stride;
    double linear_gain = dot(linear, linear, responses), powers[3] = {0}, knot = INFINITY;
    size_t active = 0, seen = 0, last = 0, margin = 7 + g_bit_storage(pass->features);
    for (size_t i = 0; i < rows; i++)
        active += above[i] != 0;
    size_t spacing = MAX((g_bit_storage(pass->features * active) + 4) * 2 / 5, active / 200);
    for (size_t rank = rows; rank-- > 0;) {
        size_t row = (uint32_t)pass->order[feature * rows + rank];
        double x = tw_order_value((uint32_t)(pass->order[feature * rows + rank] >> 32)),
               own = above[row] * sqrtf(pass->dense->weights[row]);
        if (own == 0)
            continue;
        if (x < knot && seen >= MAX(margin, last + spacing) && seen + margin <= active) {
            last = seen;
            for (size_t k = 0; k < width; k++)
                pass->column[k] = products[k] - x * slopes[k];
            add_scaled(pass->column, linear, -pass->column[width - 1], responses);
            double whole = powers[2] - 2 * x * powers[1] + x * x * powers[0],
                   fresh = whole - dot(pass->column + responses, pass->column + responses, width - responses);
            double gain = linear_gain + (fresh > 1e-6 * whole ? dot(pass->column, pass->column, responses) / fresh : 0);
            *best = gain > best->gain ? (Candidate){parent, feature, (float)x, gain} : *best;
        }
        add_scaled(slopes, pass->table + row * pass->stride, own, width);
        add_scaled(products, pass->table + row * pass->stride, own * x, width);
        powers[0] += own * own;
        powers[1] += own * own * x;
        powers[2] += own * own * x * x;
        knot = x;
        seen++;
    }
    *best = linear_gain > best->gain ? (Candidate){parent, feature, NAN, linear_gain} : *best;
}

static Candidate best_candidate(const Pass *pass, int greatest_degree)
{
    Candidate best = {0};
    for (size_t parent = 0; parent < pass->terms->len; parent++) {
        const TwTerm *terms = (const TwTerm *)(void *)pass->terms->data;
        for (size_t feature = 0; terms[parent].degree < greatest_degree && feature < pass->features; feature++) {
            size_t factor = parent;
            while (factor > 0 && terms[factor].feature != feature)
                factor = terms[factor].parent;
            if (factor == 0)
                try_knots(pass, parent, feature, &best);
        }
    }
    return best;
}

static int compare_keys(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Returns the sum of squares about the mean. */
static double begin(Pass *pass, int class_count)
{
    const TwDenseSet *dense = pass->dense;
    TwTerm constant = {.values = g_new(double, dense->rows)};
    for (size_t i = 0; i < dense->rows; i++) {
        constant.values[i] = 1;
        for (size_t k = 0; k < pass->responses; k++)
            pass->table[i * pass->stride + k] =
                tw_response(class_count, dense->labels[i], k) * sqrtf(dense->weights[i]);
        for (size_t f = 0; f < pass->features; f++)
            pass->order[f * dense->rows + i] = (uint64_t)tw_order_key(dense->values[i * pass->features + f]) << 32 | i;
    }
    for (size_t f = 0; f < pass->features; f++)
        qsort(pass->order + f * dense->rows, dense->rows, sizeof(uint64_t), compare_keys);
    add_term(pass, constant);
    double total = 0;
    for (size_t i = 0; i < dense->rows; i++)
        total += dot(pass->table + i * pass->stride, pass->table + i * pass->stride, pass->responses);
    return total;
}

GArray *tw_grow_terms(const TwModelSettings *settings, const TwTrainingSet *set, const TwDenseSet *dense)
{
    size_t most = settings->units > 0 ? (size_t)settings->units : CLAMP(2 * set->feature_count, 20, 60) + 1;
    Pass pass = {dense, set->feature_count, tw_response_count(set->class_count),
                 .terms = g_array_new(FALSE, FALSE, sizeof(TwTerm))};
    pass.stride = pass.responses + most + 2;
    g_array_set_clear_func(pass.terms, clear_term);
    g_autofree double *table = pass.table = g_new(double, dense->rows *pass.stride);
    g_autofree double *column = pass.column = g_new(double, dense->rows + pass.stride);
    g_autofree double *sums = pass.sums = g_new(double, 3 * pass.stride);
    g_autofree uint64_t *order = pass.order = g_new(uint64_t, dense->rows * pass.features);
    double total = begin(&pass, set->class_count);
    for (size_t step = 0; 2 * step + 2 < most; step++) {
        Candidate best = best_candidate(&pass, settings->max_depth);
        if (best.gain <= LEAST_GAIN * total)
            break;
        for (int side = 0; side < (isnan(best.knot) ? 1 : 2); side++) {
            TwTerm term = {best.parent,
                           best.feature,
                           isnan(best.knot) ? 0 : best.knot,
                           isnan(best.knot) ? 0.0F
                           : side           ? -1.0F
                                            : 1.0F,
                           g_array_index(pass.terms, TwTerm, best.parent).degree + 1,
                           g_new(double, dense->rows)};
            evaluate(&pass, term, term.values);
            add_term(&pass, term);
        }
    }
    return pass.terms;
}
