#include "models/descent.h"

#include "base/simd.h"

/* Near the root it is cheaper to try each split on a whole vector of pixels than to follow each pixel. */
enum { CROWN = MIN(4 * TW_LANES32, TW_LARGEST_CROWN), VECTORS = 8, RUN = VECTORS * TW_LANES32, LATER_STEPS = 3 };

typedef uint32_t __attribute__((may_alias)) Key;

void TW_KERNEL(tw_descent_prepare)(const TwModel *model, TwBatch *batch)
{
    size_t count = batch->count, padded = (count + RUN - 1) / RUN * RUN;
    for (size_t f = 0; f < model->feature_count; f++) {
        float *values = batch->values + f * TW_BATCH_STRIDE;
        if (!model->used[f] && f > 0) /* a leaf looks at the first */
            continue;
        size_t filled = model->used[f] ? count : 0;
        for (size_t i = 0; i < filled; i++)
            ((Key *)values)[i] = tw_order_key(values[i]);
        memset(values + filled, 0, (padded - filled) * sizeof *values);
    }
}

TW_INLINE void cross_crown(const TwDescent *tree, const Key *keys, uint32_t *nodes)
{
    TwU32 at[VECTORS] = {{0}};
    for (size_t i = 0; i < MIN(tree->split_count, CROWN); i++) {
        TwStepNode split = tree->nodes[tree->crown[i]];
        const Key *own = keys + (size_t)(split.link & ((1U << tree->feature_bits) - 1)) * TW_BATCH_STRIDE;
        TwU32 left = (split.link >> tree->feature_bits) - (TwU32){0};
        TW_UNROLL for (size_t v = 0; v < VECTORS; v++) at[v] = TW_SELECT(
            at[v] == tree->crown[i], left - (TwU32)(TW_LOAD(TwU32, own + v * TW_LANES32) > split.threshold), at[v]);
    }
    memcpy(nodes, at, sizeof at);
}

/* One step for a run of pixels. Each kind of load has a loop of its own, in which none waits for another. */
static void step(const TwDescent *tree, const Key *keys, const uint32_t *pixels, uint32_t *restrict nodes)
{
    TwStepNode splits[RUN];
    uint32_t found[RUN];
    int bits = tree->feature_bits;
    TW_UNROLL for (size_t i = 0; i < RUN; i++) splits[i] = tree->nodes[nodes[i]];
    for (size_t i = 0; i < RUN; i++)
        found[i] = (splits[i].link & ((1U << bits) - 1)) * TW_BATCH_STRIDE + pixels[i];
    TW_UNROLL for (size_t i = 0; i < RUN; i++) found[i] = keys[found[i]];
    for (size_t i = 0; i < RUN; i++)
        nodes[i] = (splits[i].link >> bits) + (found[i] > splits[i].threshold);
}

/* Notes where each pixel is, and keeps those that are not yet in a leaf. */
static size_t drop_arrived(const TwDescent *tree, uint32_t *pixels, uint32_t *nodes, size_t count,
                           float *restrict leaves)
{
    uint8_t walking[TW_BATCH];
    for (size_t i = 0; i < count; i++) {
        leaves[pixels[i]] = tree->values[nodes[i]];
        walking[i] = tree->nodes[nodes[i]].threshold != UINT32_MAX;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        pixels[kept] = pixels[i];
        nodes[kept] = nodes[i];
        kept += walking[i];
    }
    return kept;
}

void TW_KERNEL(tw_descend)(const TwDescent *tree, const TwBatch *batch, float *leaves)
{
    uint32_t pixels[TW_BATCH], nodes[TW_BATCH];
    const Key *keys = (const Key *)batch->values;
    size_t count = batch->count;
    /* About as many steps as the average pixel has left below the crown. */
    int steps = tree->split_count > CROWN ? (int)g_bit_storage(tree->split_count / CROWN) + 1 : 0;
    /* A forest does not fit the cache, and a tree comes in much faster from end to end than node by node. */
    for (size_t byte = 0; byte < MIN(tree->node_count, 32 * count) * (sizeof(TwStepNode) + sizeof(float)); byte += 64)
        __builtin_prefetch((const char *)tree->nodes + byte, 0, 2);
    for (size_t first = 0; first < count; first += RUN) {
        for (size_t i = first; i < first + RUN; i++)
            pixels[i] = (uint32_t)i;
        cross_crown(tree, keys + first, nodes + first);
        for (int taken = 0; taken < steps; taken++)
            step(tree, keys, pixels + first, nodes + first);
    }
    for (size_t i = 0; steps == 0 && i < count; i++)
        leaves[i] = tree->values[nodes[i]];
    while (steps > 0 && (count = drop_arrived(tree, pixels, nodes, count, leaves)) > 0)
        for (size_t first = 0; first < count; first += RUN)
            for (int taken = 0; taken < LATER_STEPS; taken++)
                step(tree, keys, pixels + first, nodes + first);
}
