/* Bagged multivariate adaptive regression splines. Classes are fitted as one response each, and the highest wins.
 *
 * After the scaling, a member has the number of its terms, and for each its parent, feature, knot, sign, and weight in
 * every response. A term that was pruned stays, with weights of 0, as it may be a parent. */
#include "models/hinges.h"
#include "models/kinds.h"
#include "models/scores.h"
#include "models/units.h"
#include "stats/moments.h"

#include <math.h>

enum { PARENT, FEATURE, KNOT, SIGN, WEIGHTS };

typedef struct {
    const float *scaling, *terms;
    size_t count;
} Member;

/* The variables are the terms and then the responses. */
static TwMoments *moments_of(const GArray *terms, const TwTrainingSet *set, const TwDenseSet *dense)
{
    TwMoments *moments = tw_moments_new(terms->len + tw_response_count(set->class_count));
    tw_autofree_aligned double *run = tw_alloc_aligned(moments->size * TW_RUN, sizeof *run);
    for (size_t first = 0; first < dense->rows; first += TW_RUN) {
        double weights[TW_RUN];
        for (size_t i = 0; i < TW_RUN; i++) {
            size_t row = MIN(first + i, dense->rows - 1);
            for (size_t v = 0; v < moments->size; v++)
                run[v * TW_RUN + i] = v < terms->len
                                          ? g_array_index(terms, TwTerm, v).values[row]
                                          : tw_response(set->class_count, dense->labels[row], v - terms->len);
            weights[i] = row == first + i ? dense->weights[row] : 0;
        }
        TW_CALL(tw_moments_add)(moments, run, weights);
    }
    return moments;
}

/* The term whose loss costs least, or 0 if only the constant is left. */
static size_t weakest_term(const double *matrix, size_t size, size_t count, const bool *kept)
{
    size_t weakest = 0;
    double least = INFINITY;
    for (size_t term = 1; term < count; term++) {
        double cost = 0;
        for (size_t k = count; k < size; k++)
            cost += matrix[term * size + k] * matrix[term * size + k] / matrix[term * size + term];
        if (kept[term] && cost < least) {
            least = cost;
            weakest = term;
        }
    }
    return weakest;
}

/* Drops terms one by one, and returns the weights, as [term][response], of the step with the least generalised
 * cross-validation. */
static double *prune(TwMoments *moments, size_t count, double rows, double penalty)
{
    size_t size = moments->size, responses = size - count, left = count;
    double *matrix = tw_scatter(moments), *weights = g_new0(double, count *responses), least = INFINITY;
    g_autofree bool *kept = memset(g_new(bool, count), true, count);
    for (size_t term = 1; term < count; term++)
        tw_sweep(matrix, size, term);
    for (size_t weakest = 1; weakest > 0; left--) {
        double residual = 0, freedom = 1 - ((double)left + penalty * (double)(left - 1) / 2) / rows;
        for (size_t k = count; k < size; k++)
            residual += matrix[k * size + k];
        if ((freedom > 0 || left == 1) && residual <= least * freedom * freedom) {
            least = residual / (freedom * freedom);
            memcpy(weights, moments->values + count, responses * sizeof *weights);
            for (size_t i = responses; i < count * responses; i++) {
                weights[i] = kept[i / responses] ? matrix[i / responses * size + count + i % responses] : 0;
                weights[i % responses] -= weights[i] * moments->values[i / responses];
            }
        }
        if ((weakest = weakest_term(matrix, size, count, kept)) > 0)
            tw_sweep(matrix, size, weakest);
        kept[weakest] = false;
    }
    return weights;
}

static bool train(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                  GError **error)
{
    (void)error;
    g_auto(TwDenseSet) dense = tw_dense_set(settings, set, member);
    tw_standardise(&dense, set, records);
    g_autoptr(GArray) terms = tw_grow_terms(settings, set, &dense);
    g_autofree TwMoments *moments = moments_of(terms, set, &dense);
    g_autofree double *weights = prune(moments, terms->len, (double)dense.rows, settings->max_depth > 1 ? 3 : 2);
    size_t responses = tw_response_count(set->class_count);
    tw_put_number(records, terms->len);
    for (size_t i = 0; i < terms->len; i++) {
        TwTerm term = g_array_index(terms, TwTerm, i);
        double fields[WEIGHTS] = {(double)term.parent, (double)term.feature, term.knot, term.sign};
        for (size_t k = 0; k < WEIGHTS + responses; k++)
            tw_put_number(records, k < WEIGHTS ? fields[k] : weights[i * responses + k - WEIGHTS]);
    }
    return true;
}

static bool prepare(TwModel *model)
{
    Member *members = model->state = g_new(Member, model->members->len);
    model->answers = model->members->len;
    for (size_t m = 0; m < model->members->len; m++) {
        TwNumbers numbers = tw_member_numbers(model, m);
        size_t count = tw_take_count(&numbers, 10000);
        members[m] = (Member){numbers.scaling, numbers.at, count};
        for (size_t term = 0; term < count; term++) {
            tw_take_count(&numbers, MAX(term, 1));
            model->used[tw_take_count(&numbers, model->feature_count)] |= term > 0;
            tw_take_numbers(&numbers, WEIGHTS - KNOT + tw_response_count(model->class_count));
        }
        if (!numbers.sound || count == 0)
            return false;
    }
    return true;
}

static void answer(const TwModel *model, const TwBatch *batch, float *answers)
{
    size_t responses = tw_response_count(model->class_count);
    for (size_t m = 0; m < model->members->len; m++) {
        Member member = ((const Member *)model->state)[m];
        tw_autofree_aligned float *features = tw_scaled_batch(model, member.scaling, batch);
        tw_autofree_aligned float *units = tw_alloc_aligned(member.count * TW_STRIP, sizeof *units);
        g_autofree float *scores = tw_scores_new(model);
        for (size_t i = 0; i < TW_STRIP; i++)
            units[i] = 1;
        for (size_t first = 0; first < batch->count; first += TW_STRIP) {
            const float *term = member.terms;
            for (float *unit = units; unit < units + member.count * TW_STRIP;
                 unit += TW_STRIP, term += WEIGHTS + responses) {
                if (unit > units) {
                    memcpy(unit, units + (size_t)term[PARENT] * TW_STRIP, TW_STRIP * sizeof *unit);
                    TW_CALL(tw_hinge_unit)
                    (features + (size_t)term[FEATURE] * TW_BATCH_STRIDE + first, term[KNOT], term[SIGN], unit);
                }
                TW_CALL(tw_add_unit)(unit, term + WEIGHTS, responses, scores + first, TW_BATCH_STRIDE);
            }
        }
        tw_conclude_scaled(model, member.scaling, scores, batch->count, answers + m * TW_BATCH_STRIDE);
    }
}

const TwModelKind tw_bagged_splines = {"bagged-mars", TW_MEAN, true,  tw_number_fields, NULL, train,
                                       prepare,       g_free,  answer};
