/* Models whose answers are those of single trees. */
#include "base/bytes.h"
#include "base/stop.h"
#include "models/descent.h"
#include "models/kinds.h"
#include "models/tree.h"

static bool train(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                  GError **error)
{
    (void)error;
    tw_grow_tree(settings, set, member, NULL, records);
    return true;
}

/* Each tree prefers the features that those before it took, so all are one member (Deng and Runger 2012). */
static bool train_regularised(const TwModelSettings *settings, const TwTrainingSet *set, int member,
                              GByteArray *records, GError **error)
{
    g_autofree bool *taken = g_new0(bool, set->feature_count);
    for (member = 0; member < settings->trees; member++) {
        g_autoptr(GByteArray) nodes = g_byte_array_new();
        if (!tw_carry_on(error))
            return false;
        tw_grow_tree(settings, set, member, taken, nodes);
        tw_put_in_sequence(records, nodes, 0);
    }
    return true;
}

static bool prepare(TwModel *model)
{
    model->state = tw_trees_new();
    model->answers = model->members->len;
    for (guint i = 0; i < model->members->len; i++) {
        gsize size = 0;
        const void *nodes = g_bytes_get_data(model->members->pdata[i], &size);
        if (!tw_add_tree(model, nodes, size / sizeof(TwTreeNode), i))
            return false;
    }
    return true;
}

static bool prepare_regularised(TwModel *model)
{
    bool sound = tw_prepare_sequence(model);
    GArray *trees = model->state;
    model->answers = trees->len;
    for (guint i = 0; i < trees->len; i++)
        g_array_index(trees, TwTree, i).answer = i;
    return sound && model->answers <= TW_MOST_MEMBERS;
}

static void answer(const TwModel *model, const TwBatch *batch, float *answers)
{
    for (size_t a = 0; a < model->answers; a++)
        memset(answers + a * TW_BATCH_STRIDE, 0, MIN(batch->count + TW_GROUP, TW_BATCH) * sizeof *answers);
    TW_CALL(tw_descend)(model, batch, answers);
}

// clang-format off
const TwModelKind tw_bagged_trees = {"bagged-trees", TW_MEDIAN, true, tw_tree_fields, NULL, train, prepare, tw_trees_free, answer};
const TwModelKind tw_random_forest = {"random-forest", TW_MEAN, true, tw_tree_fields, NULL, train, prepare, tw_trees_free, answer};
const TwModelKind tw_regularised_forest = {"regularised-forest", TW_MEAN, false, tw_tree_fields, NULL, train_regularised, prepare_regularised, tw_trees_free, answer};
const TwModelKind tw_threshold = {"threshold", TW_MEAN, false, tw_tree_fields, NULL, tw_train_threshold, prepare, tw_trees_free, answer};
// clang-format on
