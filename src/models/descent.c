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

static void clear_tree(gpointer tree)
{
    g_free(((TwTree *)tree)->nodes);
    g_free(((TwTree *)tree)->key_rows);
}

bool tw_add_tree(TwModel *model, const void *nodes, size_t count, size_t answer)
{
    G_STATIC_ASSERT(TW_MOST_FEATURES * TW_GROUP <= UINT16_MAX);
    if (count == 0)
        return false;
    TwTree tree = {g_new(uint64_t, count), g_new(uint16_t, count), count, .answer = answer};
    g_autofree uint32_t *depths = g_new0(uint32_t, count);
    for (size_t i = count; i-- > 0;) {
        TwTreeNode node = node_at(nodes, i);
        if (!is_sound(node, i, count, model)) {
            clear_tree(&tree);
            return false;
        }
        tree.key_rows[i] = (uint16_t)((node.feature + 1) * TW_GROUP);
        if (node.feature < 0) {
            uint32_t bits = 0;
            memcpy(&bits, &node.value, sizeof bits);
            tree.nodes[i] = (uint64_t)i << 32 | bits;
            continue;
        }
        tree.nodes[i] = (uint64_t)node.left << 32 | (0U - tw_order_key(node.value));
        depths[i] = 1 + MAX(depths[node.left], depths[node.left + 1]);
        model->used[node.feature] = true;
        model->importance[node.feature] += fmax(node.gain, 0);
    }
    tree.usual_depth = MIN(depths[0], g_bit_storage(count) + 2);
    tree.deeper = depths[0] > tree.usual_depth;
    g_array_append_val((GArray *)model->state, tree);
    return true;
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
        if (!sound || !tw_add_tree(model, nodes, (size_t)header.left, (size_t)header.value))
            return false;
    }
    return trees->len > 0;
}
