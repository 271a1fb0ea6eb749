/* The tree kernel against a plain walk down the stored nodes, on random trees of every size. */
#include "base/isa.h"
#include "base/random.h"
#include "models/model.h"
#include "models/tree.h"

enum { FEATURES = 9, PIXELS = 2500 };

static GBytes *random_tree(TwRandom *random, size_t splits)
{
    size_t count = 2 * splits + 1;
    TwTreeNode *nodes = g_new(TwTreeNode, count);
    for (size_t i = 0, next = 1; i < count; i++) {
        bool split = next < count && (next == i + 1 || tw_random_below(random, 3) > 0);
        nodes[i] = (TwTreeNode){split ? (int32_t)tw_random_below(random, FEATURES) : -1, (int32_t)next,
                                (float)tw_random_below(random, 40) - 20, 1};
        next += split ? 2 : 0;
    }
    return g_bytes_new_take(nodes, count * sizeof *nodes);
}

static void check_tree(GPtrArray *members, const TwQuery *query)
{
    g_autoptr(TwModel) model = tw_model_new(tw_model_kind("random-forest"), FEATURES, 0, members);
    const TwTreeNode *nodes = g_bytes_get_data(members->pdata[0], NULL);
    float found[PIXELS];
    tw_model_predict(model, query, found, NULL);
    for (size_t i = 0; i < query->count; i++) {
        const TwTreeNode *node = nodes;
        while (node->feature >= 0)
            node = &nodes[node->left + !(((float *)query->features[node->feature].data)[query->rows[i]] < node->value)];
        g_assert_cmpfloat(found[i], ==, node->value);
    }
}

static void pixels_reach_their_leaves(gconstpointer instructions)
{
    static float values[FEATURES][PIXELS];
    TwColumn columns[FEATURES];
    uint32_t rows[PIXELS];
    TwRandom random = {1};
    if (!tw_isa_select(instructions, NULL)) {
        g_test_skip("the processor lacks it");
        return;
    }
    for (int f = 0; f < FEATURES; f++) {
        columns[f] = (TwColumn){TW_FLOAT32, 1, 0, values[f]};
        for (int i = 0; i < PIXELS; i++) {
            values[f][i] = -((float)tw_random_below(&random, 84) / 2 - 21);
            rows[i] = tw_random_below(&random, PIXELS);
        }
    }
    for (size_t splits = 0; splits < 30000; splits += 1 + splits / 5) {
        g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        g_ptr_array_add(members, random_tree(&random, splits));
        check_tree(members, &(TwQuery){columns, rows, 1 + tw_random_below(&random, PIXELS), NULL});
    }
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_data_func("/baseline", "baseline", pixels_reach_their_leaves);
    g_test_add_data_func("/avx2", "avx2", pixels_reach_their_leaves);
    g_test_add_data_func("/avx512", "avx512", pixels_reach_their_leaves);
    return g_test_run();
}
