/* An extreme learning machine: one layer of random units, and ridge regression on what they give.
 *
 * After the scaling, the member has the activation, the number of units, each unit's weights and bias, and then the
 * weight of each unit, and last of a constant, in every response. */
#include "base/random.h"
#include "base/stop.h"
#include "models/kinds.h"
#include "models/scores.h"
#include "models/units.h"
#include "stats/moments.h"

#include <math.h>

enum { MOST_UNITS = 5000 };

typedef struct {
    const float *scaling, *hidden, *output;
    TwActivation activation;
    size_t units;
} Machine;

/* The variables are the units and then the responses. */
static void add_run(const Machine *machine, const TwTrainingSet *set, const TwDenseSet *dense, size_t first,
                    double *run, TwMoments *moments)
{
    size_t width = set->feature_count, count = MIN(TW_RUN, dense->rows - first);
    g_autofree float *features = g_new(float, width *TW_BATCH_STRIDE);
    double weights[TW_RUN];
    for (size_t i = 0; i < TW_RUN; i++) {
        size_t row = first + MIN(i, count - 1);
        for (size_t f = 0; f < width; f++)
            features[f * TW_BATCH_STRIDE + i] = dense->values[row * width + f];
        for (size_t k = machine->units; k < moments->size; k++)
            run[k * TW_RUN + i] = tw_response(set->class_count, dense->labels[row], k - machine->units);
        weights[i] = i < count ? dense->weights[row] : 0;
    }
    for (size_t strip = 0; strip < machine->units * TW_RUN; strip += TW_STRIP) {
        float unit[TW_STRIP];
        TW_CALL(tw_neuron_unit)
        (features + strip % TW_RUN, width, machine->hidden + strip / TW_RUN * (width + 1), machine->activation, unit);
        for (size_t i = 0; i < TW_STRIP; i++)
            run[strip + i] = unit[i];
    }
    TW_CALL(tw_moments_add)(moments, run, weights);
}

static void put_output(TwMoments *moments, size_t units, double ridge, GByteArray *records)
{
    size_t size = moments->size;
    double *matrix = tw_scatter(moments);
    for (size_t unit = 0; unit < units; unit++) {
        matrix[unit * size + unit] += ridge;
        tw_sweep(matrix, size, unit);
    }
    for (size_t unit = 0; unit < units; unit++) {
        for (size_t k = units; k < size; k++) {
            tw_put_number(records, matrix[unit * size + k]);
            moments->values[k] -= matrix[unit * size + k] * moments->values[unit];
        }
    }
    for (size_t k = units; k < size; k++)
        tw_put_number(records, moments->values[k]);
}

static bool train(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                  GError **error)
{
    g_auto(TwDenseSet) dense = tw_dense_set(settings, set, member);
    size_t width = set->feature_count, units = (size_t)settings->units;
    g_autofree float *hidden = g_new(float, units *(width + 1));
    TwRandom random = tw_random(settings->seed, TW_DRAW_FEATURES, (uint64_t)member);
    tw_standardise(&dense, set, records);
    tw_put_number(records, settings->activation);
    tw_put_number(records, (double)units);
    /* However many features there are, a unit's input has a standard deviation near 1. */
    for (size_t i = 0; i < units * (width + 1); i++) {
        hidden[i] =
            (float)((2 * tw_random_uniform(&random) - 1) * sqrt(3 / (i % (width + 1) < width ? (double)width : 1)));
        tw_put_number(records, hidden[i]);
    }
    g_autofree TwMoments *moments = tw_moments_new(units + tw_response_count(set->class_count));
    tw_autofree_aligned double *run = tw_alloc_aligned(moments->size * TW_RUN, sizeof *run);
    for (size_t first = 0; first < dense.rows; first += TW_RUN) {
        if (!tw_carry_on(error))
            return false;
        add_run(&(Machine){.hidden = hidden, .activation = settings->activation, .units = units}, set, &dense, first,
                run, moments);
    }
    put_output(moments, units, 1 / settings->cost, records);
    return true;
}

static bool prepare(TwModel *model)
{
    Machine *machine = model->state = g_new0(Machine, 1);
    TwNumbers numbers = tw_member_numbers(model, 0);
    machine->scaling = numbers.scaling;
    machine->activation = (TwActivation)tw_take_count(&numbers, TW_ACTIVATIONS);
    machine->units = tw_take_count(&numbers, MOST_UNITS + 1);
    machine->hidden = tw_take_numbers(&numbers, machine->units * (model->feature_count + 1));
    machine->output = tw_take_numbers(&numbers, (machine->units + 1) * tw_response_count(model->class_count));
    memset(model->used, true, model->feature_count);
    model->answers = 2;
    return numbers.sound;
}

static void answer(const TwModel *model, const TwBatch *batch, float *answers)
{
    const Machine *machine = model->state;
    size_t width = model->feature_count, responses = tw_response_count(model->class_count);
    tw_autofree_aligned float *features = tw_scaled_batch(model, machine->scaling, batch);
    g_autofree float *scores = tw_scores_new(model);
    for (size_t first = 0; first < batch->count; first += TW_STRIP) {
        float unit[TW_STRIP];
        for (size_t k = 0; k < machine->units; k++) {
            TW_CALL(tw_neuron_unit)
            (features + first, width, machine->hidden + k * (width + 1), machine->activation, unit);
            TW_CALL(tw_add_unit)(unit, machine->output + k * responses, responses, scores + first, TW_BATCH_STRIDE);
        }
        for (size_t i = 0; i < TW_STRIP; i++)
            unit[i] = 1;
        TW_CALL(tw_add_unit)
        (unit, machine->output + machine->units * responses, responses, scores + first, TW_BATCH_STRIDE);
    }
    tw_conclude_scaled(model, machine->scaling, scores, batch->count, answers);
}

const TwModelKind tw_learning_machine = {"elm",   TW_FINAL, false, tw_number_fields, NULL, train,
                                         prepare, g_free,   answer};
