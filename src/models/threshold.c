/* One threshold on one feature, between two classes. It is chosen by kappa: the purest split would often leave a rare
 * class the smaller on both sides, and map none of it. */
#include "base/bytes.h"
#include "models/kinds.h"
#include "models/tree.h"

#include <gsl/gsl_sort_float.h>
#include <math.h>

typedef struct {
    TwTreeNode split;
    bool second_above;
} Choice;

/* `below` and `all` count the rows of each class. */
static void try_threshold(const double below[2], const double all[2], int32_t feature, float threshold, Choice *best)
{
    double left = below[0] + below[1], right = all[0] + all[1] - left,
           excess = 2 * (below[0] * (all[1] - below[1]) - below[1] * (all[0] - below[0]));
    double kappa = excess > 0   ? excess / (left * all[1] + right * all[0])
                   : excess < 0 ? -excess / (left * all[0] + right * all[1])
                                : 0;
    if (kappa > best->split.gain)
        *best = (Choice){{feature, 1, threshold, (float)kappa}, excess >= 0};
}

bool tw_train_threshold(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                        GError **error)
{
    if (set->class_count != 2)
        return tw_fail(error, TW_ERROR_USAGE,
                       "model.kind: a threshold divides two classes, and the reference has %d; reference.classes can "
                       "give several the same name",
                       set->class_count);
    g_auto(TwDenseSet) dense = tw_dense_set(settings, set, member);
    g_autofree float *values = g_new(float, 2 * dense.rows);
    float *labels = values + dense.rows, given = nextafterf((float)settings->threshold, INFINITY);
    Choice best = {{0, 1, isnan(given) ? 0 : given, -1}, true};
    for (size_t f = 0; f < set->feature_count; f++) {
        double all[2] = {0, 0}, below[2] = {0, 0};
        for (size_t i = 0; i < dense.rows; i++) {
            values[i] = dense.values[i * set->feature_count + f];
            all[(int)(labels[i] = dense.labels[i])]++;
            below[(int)labels[i]] += values[i] < given;
        }
        if (!isnan(given)) {
            try_threshold(below, all, (int32_t)f, given, &best);
            continue;
        }
        gsl_sort2_float(values, 1, labels, 1, dense.rows);
        for (size_t i = 0; i + 1 < dense.rows; i++) {
            float middle = values[i] / 2 + values[i + 1] / 2;
            below[(int)labels[i]]++;
            if (values[i] < values[i + 1])
                try_threshold(below, all, (int32_t)f, middle > values[i] ? middle : values[i + 1], &best);
        }
    }
    TwTreeNode nodes[] = {best.split, {-1, 0, !best.second_above, 0}, {-1, 0, best.second_above, 0}};
    TW_PUT(records, nodes);
    return true;
}
