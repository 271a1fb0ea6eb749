#include "models/descent.h"
#include "base/bytes.h"

#include <math.h>

enum { HEADER = -2 };

const TwBand tw_tree_fields[] = {{"feature", {.type = TW_INT32}},
                                 {"left", {.type = TW_INT32}},
                                 {"value", {.type = TW_FLOAT32}},
                                 {"gain", {.type = TW_FLOAT32}},
                                 {0}};

static bool is_sound(TwTreeNode node, size_t index, size_t count, const TwModel *model)
{
    if (!isfinite(node.value) || node.feature < -1 || node.feature >= (int64_t)model->feature_count)
        return false;
    return node.feature < 0 || (node.left > (int64_t)index && (size_t)node.left + 1 < count);
}

static TwTreeNode node_at(const void *nodes, size_t index)
{
    TwTreeNode node;
    memcpy(&node, (const char *)nodes + index * sizeof node, sizeof node);
    return node;
}

/* Again and again takes the open split with the most below it, and opens its children. */
static void choose_crown(TwDescent *tree, const void *nodes, const uint32_t *splits_below)
{
    size_t open[TW_LARGEST_CROWN + 2] = {0}, open_count = 1;
    tree->split_count = splits_below[0];
    for (size_t taken = 0; taken < MIN(tree->split_count, TW_LARGEST_CROWN); taken++) {
        size_t best = 0;
        for (size_t i = 1; i < open_count; i++)
            best = splits_below[open[i]] > splits_below[open[best]] ? i : best;
        tree->crown[taken] = (uint32_t)open[best];
        open[best] = (size_t)node_at(nodes, open[best]).left;
        open[open_count++] = open[best] + 1;
    }
}

TwDescent *tw_descent_new(const void *nodes, size_t count, TwModel *model)
{
    if (count == 0 || count > tw_most_tree_nodes(model->feature_count))
        return NULL;
    size_t bytes = sizeof(TwDescent) + count * (sizeof(TwStepNode) + sizeof(float));
    tw_autofree_aligned TwDescent *tree = memset(tw_alloc_aligned(bytes, 1), 0, bytes);
    g_autofree uint32_t *splits_below = g_new0(uint32_t, count);
    tree->node_count = count;
    tree->feature_bits = (int)g_bit_storage(model->feature_count);
    tree->values = (float *)(tree->nodes + count);
    for (size_t i = count; i-- > 0;) {
        TwTreeNode node = node_at(nodes, i);
        if (!is_sound(node, i, count, model))
            return NULL;
        bool leaf = node.feature < 0;
        tree->nodes[i] = leaf ? (TwStepNode){UINT32_MAX, (uint32_t)i << tree->feature_bits}
                              : (TwStepNode){tw_order_key(node.value) - 1,
                                             (uint32_t)node.left << tree->feature_bits | (uint32_t)node.feature};
        tree->values[i] = node.value;
        if (leaf)
            continue;
        splits_below[i] = (uint32_t)MIN(1 + (size_t)splits_below[node.left] + splits_below[node.left + 1], count);
        model->used[node.feature] = true;
        model->importance[node.feature] += fmax(node.gain, 0);
    }
    choose_crown(tree, nodes, splits_below);
    return g_steal_pointer(&tree);
}

static void clear_tree(gpointer tree)
{
    tw_free_aligned(((TwTree *)tree)->descent);
}

GArray *tw_trees_new(void)
{
    GArray *trees = g_array_new(FALSE, FALSE, sizeof(TwTree));
    g_array_set_clear_func(trees, clear_tree);
    return trees;
}

void tw_trees_free(void *trees)
{
    g_array_unref(trees);
}

void tw_put_in_sequence(GByteArray *records, const GByteArray *nodes, int class)
{
    tw_put(records, &(TwTreeNode){HEADER, (int32_t)(nodes->len / sizeof(TwTreeNode)), (float)class, 0},
           sizeof(TwTreeNode));
    tw_put(records, nodes->data, nodes->len);
}

bool tw_prepare_sequence(TwModel *model)
{
    GArray *trees = model->state = tw_trees_new();
    for (TwCursor cursor = tw_cursor(model->members->pdata[0]); cursor.left > 0;) {
        TwTreeNode header;
        TW_TAKE(&cursor, header);
        const void *nodes = tw_take_view(&cursor, (uint32_t)header.left * sizeof header);
        bool sound =
            nodes && header.feature == HEADER && header.value >= 0 && header.value < (float)MAX(model->class_count, 1);
        TwDescent *descent = sound ? tw_descent_new(nodes, (size_t)header.left, model) : NULL;
        if (!descent)
            return false;
        g_array_append_val(trees, ((TwTree){descent, (int)header.value}));
    }
    return trees->len > 0;
}
