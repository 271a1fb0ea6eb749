#include "models/descent.h"

#include "base/simd.h"

/* Small trees take each group in turn, in bundles that fit the cache. */
enum { BUNDLE_NODES = 8192, KEYS_IN_LINE = 16, MOST_PREFETCHED_KEYS = 128 * TW_GROUP };

/* Left alone, the compiler moves the steps to vectors or to the stack, which is half as fast. */
#define KEEP_IN_REGISTER(variable) __asm__("" : "+r"(variable))

static uint32_t *group_keys(const TwModel *model, const TwBatch *batch, size_t groups, size_t width)
{
    uint32_t *keys = tw_alloc_aligned((groups + 1) * width, sizeof *keys);
    for (size_t g = 0; g < groups; g++) {
        uint32_t *restrict row = memset(keys + g * width, 0, TW_GROUP * sizeof *keys);
        for (size_t f = 0; f < model->feature_count; f++) {
            const float *restrict values = batch->values + f * TW_BATCH_STRIDE + g * TW_GROUP;
            row += TW_GROUP;
            for (size_t i = 0; model->used[f] && i < TW_GROUP; i++)
                row[i] = tw_order_key(values[i]);
        }
    }
    for (size_t i = batch->count; i < groups * TW_GROUP; i++) /* what fills up the last group */
        for (size_t row = 0; row < width; row += TW_GROUP)
            keys[(groups - 1) * width + row + i % TW_GROUP] = 0;
    return keys;
}

/* One step for a group. False if all its pixels were in leaves already. */
TW_INLINE bool step(TwTree tree, const uint32_t *keys, uint64_t *at, bool watched)
{
    size_t walking = 0;
    TW_UNROLL for (size_t i = 0; i < TW_GROUP; i++)
    {
        size_t row = tree.key_rows[at[i]];
        at[i] = (tree.nodes[at[i]] + (keys + row)[i]) >> 32;
        KEEP_IN_REGISTER(at[i]);
        if (watched) {
            walking |= row;
            KEEP_IN_REGISTER(walking);
        }
    }
    return walking;
}

/* Not inlined, because it needs every register. */
__attribute__((noinline)) static void descend_group(const TwTree *own, const uint32_t *keys, float *sums)
{
    TwTree tree = *own;
    uint64_t at[TW_GROUP] = {0};
    for (size_t left = tree.usual_depth; left > 0; left--)
        step(tree, keys, at, false);
    while (tree.deeper && step(tree, keys, at, true))
        continue;
    TW_UNROLL for (size_t i = 0; i < TW_GROUP; i++)
    {
        uint32_t bits = (uint32_t)tree.nodes[at[i]];
        float leaf = 0;
        memcpy(&leaf, &bits, sizeof leaf);
        sums[i] += leaf;
    }
}

void TW_KERNEL(tw_descend)(const TwModel *model, const TwBatch *batch, float *sums)
{
    const GArray *all = model->state;
    const TwTree *trees = (const TwTree *)(const void *)all->data;
    size_t groups = (batch->count + TW_GROUP - 1) / TW_GROUP, width = (model->feature_count + 1) * TW_GROUP;
    tw_autofree_aligned uint32_t *keys = group_keys(model, batch, groups, width);
    for (size_t first = 0, end = 0; first < all->len; first = end) {
        for (size_t nodes = 0; end < all->len && nodes < BUNDLE_NODES; end++)
            nodes += trees[end].node_count;
        for (size_t g = 0; g < groups; g++) {
            TW_UNROLL for (size_t k = 0; width <= MOST_PREFETCHED_KEYS && k < width; k += KEYS_IN_LINE)
                __builtin_prefetch(keys + (g + 1) * width + k);
            for (size_t t = first; t < end; t++)
                descend_group(&trees[t], keys + g * width, sums + trees[t].answer * TW_BATCH_STRIDE + g * TW_GROUP);
        }
    }
}
