/* Trees grown apart, each on its own bag of rows. */
#include "models/descent.h"
#include "models/kinds.h"

static bool train(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                  GError **error)
{
    (void)error;
    tw_grow_tree(settings, set, member, records);
    return true;
}

static bool prepare(TwModel *model)
{
    GPtrArray *trees = model->state = g_ptr_array_new_with_free_func(tw_free_aligned);
    model->answers = model->members->len;
    for (guint i = 0; i < model->members->len; i++) {
        gsize size = 0;
        const void *nodes = g_bytes_get_data(model->members->pdata[i], &size);
        TwDescent *tree = tw_descent_new(nodes, size / sizeof(TwTreeNode), model);
        if (!tree)
            return false;
        g_ptr_array_add(trees, tree);
    }
    return true;
}

static void free_state(void *trees)
{
    g_ptr_array_unref(trees);
}

static void answer(const TwModel *model, TwBatch *batch, float *answers)
{
    const GPtrArray *trees = model->state;
    TW_CALL(tw_descent_prepare)(model, batch);
    for (size_t i = 0; i < trees->len; i++)
        TW_CALL(tw_descend)(trees->pdata[i], batch, answers + i * TW_BATCH_STRIDE);
}

const TwModelKind tw_bagged_trees = {"bagged-trees", TW_MEDIAN, true,       tw_tree_fields, NULL,
                                     train,          prepare,   free_state, answer};
const TwModelKind tw_random_forest = {"random-forest", TW_MEAN, true,       tw_tree_fields, NULL,
                                      train,           prepare, free_state, answer};
