#include "models/descent.h"

#include <math.h>

const TwBand tw_tree_fields[] = {{"feature", {.type = TW_INT32}},
                                 {"left", {.type = TW_INT32}},
                                 {"value", {.type = TW_FLOAT32}},
                                 {"gain", {.type = TW_FLOAT32}},
                                 {0}};

/* Siblings are interleaved in a record of 32 bytes, so a node is an index into words, its fields lie at fixed
 * distances, and a step is `node = words[node + CHILDREN] + (key > words[node + THRESHOLD])`: no branch and no
 * multiplication. A leaf is its own left child, with a threshold that no key passes. */
enum { FEATURE = 0, THRESHOLD = 2, CHILDREN = 4, LEAF = 6, PAIR_WORDS = 8 };
enum { STEPS = 4, WALKERS = 4 };

struct TwDescent {
    uint32_t root;
    uint32_t words[];
};

static uint32_t place(size_t node)
{
    return (uint32_t)((node + 1) / 2 * PAIR_WORDS + (node + 1) % 2);
}

static bool is_sound(TwTreeNode node, size_t index, size_t count, const TwModel *model)
{
    if (!isfinite(node.value) || node.feature < -1 || node.feature >= (int64_t)model->feature_count)
        return false;
    return node.feature < 0 || (node.left > (int64_t)index && node.left % 2 == 1 && (size_t)node.left + 1 < count);
}

TwDescent *tw_descent_new(const void *nodes, size_t count, TwModel *model)
{
    if (count == 0 || count > 1 << 28)
        return NULL;
    g_autofree TwDescent *tree = g_malloc0(sizeof *tree + (place(count) + PAIR_WORDS) * sizeof(uint32_t));
    tree->root = place(0);
    for (size_t i = 0; i < count; i++) {
        TwTreeNode node;
        memcpy(&node, (const char *)nodes + i * sizeof node, sizeof node);
        if (!is_sound(node, i, count, model))
            return NULL;
        uint32_t *words = tree->words + place(i);
        bool leaf = node.feature < 0;
        words[FEATURE] = leaf ? 0 : (uint32_t)node.feature * TW_BATCH_STRIDE;
        words[THRESHOLD] = leaf ? UINT32_MAX : tw_order_key(node.value) - 1;
        words[CHILDREN] = place(leaf ? i : (size_t)node.left);
        memcpy(&words[LEAF], &node.value, sizeof node.value);
        if (!leaf) {
            model->used[node.feature] = true;
            model->importance[node.feature] += fmax(node.gain, 0);
        }
    }
    return g_steal_pointer(&tree);
}

typedef uint32_t __attribute__((may_alias)) Key;

void tw_descent_prepare(const TwModel *model, TwBatch *batch)
{
    for (size_t f = 0; f < model->feature_count; f++) {
        float *values = batch->values + f * TW_BATCH_STRIDE;
        for (size_t i = 0; i < (model->used[f] ? batch->count : 0); i++)
            ((Key *)values)[i] = tw_order_key(values[i]);
    }
}

/* Every pixel takes a few steps, those that have arrived drop out, and the rest go round again. The steps of different
 * pixels do not depend on each other, so the processor overlaps their loads. */
void tw_descend(const TwDescent *tree, const TwBatch *batch, float *leaves)
{
    struct {
        uint32_t pixel, node;
    } walkers[TW_BATCH + WALKERS];
    const uint32_t *words = tree->words;
    size_t count = batch->count;
    for (size_t i = 0; i < count; i++) {
        walkers[i].pixel = (uint32_t)i;
        walkers[i].node = tree->root;
    }
    while (count > 0) {
        for (size_t i = count; i % WALKERS != 0; i++)
            walkers[i] = walkers[count - 1];
        size_t still_walking = 0;
        for (size_t first = 0; first < count; first += WALKERS) {
            size_t pixels[WALKERS], nodes[WALKERS];
            for (size_t w = 0; w < WALKERS; w++) {
                pixels[w] = walkers[first + w].pixel;
                nodes[w] = walkers[first + w].node;
            }
            _Pragma("GCC unroll 8") for (int step = 0; step < STEPS; step++)
            {
                _Pragma("GCC unroll 8") for (size_t w = 0; w < WALKERS; w++)
                {
                    const Key *keys = (const Key *)batch->values + pixels[w];
                    nodes[w] =
                        words[nodes[w] + CHILDREN] + (keys[words[nodes[w] + FEATURE]] > words[nodes[w] + THRESHOLD]);
                }
            }
            for (size_t w = 0; w < WALKERS; w++) {
                memcpy(&leaves[pixels[w]], &words[nodes[w] + LEAF], sizeof *leaves);
                walkers[still_walking].pixel = (uint32_t)pixels[w];
                walkers[still_walking].node = (uint32_t)nodes[w];
                still_walking += words[nodes[w] + THRESHOLD] != UINT32_MAX;
            }
        }
        count = still_walking;
    }
}
