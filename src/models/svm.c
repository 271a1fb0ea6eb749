/* A support vector machine with a Gaussian kernel. LIBSVM trains it, and our own kernels map with it.
 *
 * After the scaling, the member has gamma and the number of groups: the classes that were seen, or 1 for values. Then
 * come the offset of each pair of groups (one for values), and for each group its class, the number of its vectors, and
 * each of those: its features, and its weight against every other group. */
#include "base/stop.h"
#include "models/kinds.h"
#include "models/scores.h"
#include "models/units.h"

#ifdef TW_HAVE_SVM
#include <svm.h>
#endif

typedef struct {
    const float *scaling, *offsets, *vectors[TW_MOST_CLASSES];
    float gamma;
    size_t groups, rivals, classes[TW_MOST_CLASSES], counts[TW_MOST_CLASSES];
} Machine;

#ifdef TW_HAVE_SVM

static void say_nothing(const char *text)
{
    (void)text;
}

static void put_machine(const struct svm_model *machine, const TwTrainingSet *set, GByteArray *records)
{
    int groups = set->class_count > 0 ? machine->nr_class : 1, vector = 0;
    tw_put_number(records, machine->param.gamma);
    tw_put_number(records, groups);
    for (int pair = 0; pair < MAX(groups * (groups - 1) / 2, set->class_count == 0); pair++)
        tw_put_number(records, machine->rho[pair]);
    for (int group = 0; group < groups; group++) {
        int count = set->class_count > 0 ? machine->nSV[group] : machine->l;
        tw_put_number(records, set->class_count > 0 ? machine->label[group] : 0);
        tw_put_number(records, count);
        for (int end = vector + count; vector < end; vector++) {
            for (size_t f = 0; f < set->feature_count; f++)
                tw_put_number(records, machine->SV[vector][f].value);
            for (int rival = 0; rival < machine->nr_class - 1; rival++)
                tw_put_number(records, machine->sv_coef[rival][vector]);
        }
    }
}

static bool train(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                  GError **error)
{
    g_auto(TwDenseSet) dense = tw_dense_set(settings, set, member);
    size_t width = set->feature_count;
    tw_standardise(&dense, set, records);
    g_autofree struct svm_node *nodes = g_new(struct svm_node, dense.rows * (width + 1));
    g_autofree struct svm_node **rows = g_new(struct svm_node *, dense.rows);
    g_autofree double *labels = g_new(double, dense.rows);
    for (size_t i = 0; i < dense.rows; i++) {
        rows[i] = nodes + i * (width + 1);
        for (size_t f = 0; f < width; f++)
            rows[i][f] = (struct svm_node){(int)f + 1, dense.values[i * width + f]};
        rows[i][width].index = -1;
        labels[i] = dense.labels[i];
    }
    int classes[TW_MOST_CLASSES];
    for (int k = 0; k < set->class_count; k++)
        classes[k] = k;
    struct svm_parameter parameters = {.svm_type = set->class_count > 0 ? C_SVC : EPSILON_SVR,
                                       .kernel_type = RBF,
                                       .gamma = settings->gamma > 0 ? settings->gamma : 1 / (double)width,
                                       .cache_size = 200,
                                       .eps = 1e-3,
                                       .C = settings->cost,
                                       .nr_weight = tw_row_weights(settings, set) ? set->class_count : 0,
                                       .weight_label = classes,
                                       .weight = (double *)set->class_weights,
                                       .p = 0.1,
                                       .shrinking = 1};
    svm_set_print_string_function(say_nothing);
    struct svm_model *machine = svm_train(&(struct svm_problem){(int)dense.rows, labels, rows}, &parameters);
    put_machine(machine, set, records);
    svm_free_and_destroy_model(&machine);
    return tw_carry_on(error);
}

#else
#define train NULL
#endif

static bool prepare(TwModel *model)
{
    Machine *machine = model->state = g_new0(Machine, 1);
    TwNumbers numbers = tw_member_numbers(model, 0);
    size_t responses = tw_response_count(model->class_count);
    const float *gamma = tw_take_numbers(&numbers, 1);
    size_t groups = tw_take_count(&numbers, responses + 1);
    *machine =
        (Machine){numbers.scaling, tw_take_numbers(&numbers, model->class_count > 0 ? groups * (groups - 1) / 2 : 1),
                  .gamma = gamma ? *gamma : 0, .groups = groups, .rivals = model->class_count > 0 ? groups - 1 : 1};
    for (size_t group = 0; group < groups; group++) {
        machine->classes[group] = tw_take_count(&numbers, responses);
        machine->counts[group] = tw_take_count(&numbers, numbers.left);
        machine->vectors[group] =
            tw_take_numbers(&numbers, machine->counts[group] * (model->feature_count + machine->rivals));
    }
    memset(model->used, true, model->feature_count);
    model->answers = 2;
    return numbers.sound && groups > 0 && machine->gamma >= 0;
}

/* Each pair of classes has a vote. `sums` has a strip for each group and rival. */
static void count_votes(const Machine *machine, const float *sums, float *scores)
{
    const float *offset = machine->offsets, vote = 1 / (float)MAX(machine->rivals, 1);
    for (size_t i = 0; machine->groups == 1 && i < TW_STRIP; i++)
        scores[machine->classes[0] * TW_BATCH_STRIDE + i] = 1;
    for (size_t a = 0; a < machine->groups; a++) {
        for (size_t b = a + 1; b < machine->groups; b++, offset++) {
            const float *first = sums + (a * machine->rivals + b - 1) * TW_STRIP,
                        *second = sums + (b * machine->rivals + a) * TW_STRIP;
            for (size_t i = 0; i < TW_STRIP; i++)
                scores[machine->classes[first[i] + second[i] > *offset ? a : b] * TW_BATCH_STRIDE + i] += vote;
        }
    }
}

static void answer(const TwModel *model, const TwBatch *batch, float *answers)
{
    const Machine *machine = model->state;
    size_t width = model->feature_count, strips = machine->groups * machine->rivals;
    tw_autofree_aligned float *features = tw_scaled_batch(model, machine->scaling, batch);
    tw_autofree_aligned float *sums = tw_alloc_aligned((strips + 1) * TW_STRIP, sizeof *sums);
    g_autofree float *scores = tw_scores_new(model);
    float *unit = sums + strips * TW_STRIP;
    for (size_t first = 0; first < batch->count; first += TW_STRIP) {
        memset(sums, 0, strips * TW_STRIP * sizeof *sums);
        for (size_t group = 0; group < machine->groups; group++) {
            const float *vector = machine->vectors[group];
            for (size_t k = 0; k < machine->counts[group]; k++, vector += width + machine->rivals) {
                TW_CALL(tw_gaussian_unit)(features + first, width, vector, machine->gamma, unit);
                TW_CALL(tw_add_unit)
                (unit, vector + width, machine->rivals, sums + group * machine->rivals * TW_STRIP, TW_STRIP);
            }
        }
        if (model->class_count > 0)
            count_votes(machine, sums, scores + first);
        for (size_t i = 0; model->class_count == 0 && i < TW_STRIP; i++)
            scores[first + i] = sums[i] - *machine->offsets;
    }
    tw_conclude_scaled(model, machine->scaling, scores, batch->count, answers);
}

const TwModelKind tw_support_vectors = {"svm",   TW_FINAL, false, tw_number_fields, "LIBSVM", train,
                                        prepare, g_free,   answer};
