#include "models/tree.h"

#include "base/bytes.h"
#include "base/random.h"
#include "models/bag.h"

/* A node that has its place in the tree but has not been looked at. */
typedef struct {
    size_t index, first, count;
    int depth;
} Pending;

typedef struct {
    const TwModelSettings *settings;
    const TwBag *bag;
    TwLabelScale scale;
    TwRandom random;
    uint32_t *rows, *spare_rows;
    int *features;
    bool *taken;
    TwNodeRows *in_hand;
    void *scratch;
    double root_deviance;
    GArray *nodes, *pending;
} Builder;

/* Each of these fills in the node's sums, and returns its prediction. */

static float summarise_values(const Builder *builder, TwNodeRows *node)
{
    const uint32_t *labels = builder->bag->labels;
    int64_t first = labels[node->rows[0]] >> TW_COPY_BITS, sum = 0, size = 0; /* about the first, little cancels */
    double squares[2] = {0, 0};
    for (size_t i = 0; i < node->count; i++) {
        int64_t excess = (labels[node->rows[i]] >> TW_COPY_BITS) - first, copies = tw_copies(labels[node->rows[i]]);
        size += copies;
        sum += excess * copies;
        double next = squares[0] + (double)(excess * excess * copies);
        squares[0] = squares[1];
        squares[1] = next;
    }
    node->size = (size_t)size;
    node->sum = (double)(sum + first * size);
    node->deviance = squares[0] + squares[1] - (double)sum * (double)sum / (double)size;
    return (float)(builder->scale.least + node->sum / (double)size * builder->scale.unit);
}

/* The deviance is Gini's. */
static float summarise_classes(const TwBag *bag, TwNodeRows *node)
{
    uint32_t counts[2][TW_MOST_CLASSES]; /* two, so that a run of one class does not wait for its own sum */
    for (int k = 0; k < bag->class_count; k++)
        counts[0][k] = counts[1][k] = 0;
    for (size_t i = 0; i < node->count; i++)
        counts[i % 2][bag->labels[node->rows[i]] >> TW_COPY_BITS] += tw_copies(bag->labels[node->rows[i]]);
    double total = 0, squares = 0;
    int leader = 0;
    for (int k = 0; k < bag->class_count; k++) {
        int slot = node->slots;
        uint32_t count = counts[0][k] + counts[1][k];
        node->slot_of[k] = (uint8_t)slot;
        node->classes[slot] = k;
        node->weights[slot] = bag->class_weights ? bag->class_weights[k] : 1;
        node->totals[slot] = count * node->weights[slot];
        node->size += count;
        node->slots += count > 0;
        total += node->totals[slot];
        squares += node->totals[slot] * node->totals[slot];
        leader = node->totals[slot] > node->totals[leader] ? slot : leader;
    }
    node->deviance = node->slots > 1 ? total - squares / total : 0;
    return (float)node->classes[leader];
}

/* Tries a random few of the first `all` features, and further ones only if none of those can split the node at all. */
static TwSplit search_some(Builder *builder, const TwNodeRows *node, size_t all)
{
    size_t wanted = (size_t)builder->settings->features_per_split;
    TwSplit split = {.feature = -1};
    for (size_t first = 0; first < all && split.feature < 0; first += wanted) {
        size_t count = MIN(wanted, all - first);
        for (size_t i = first; i < first + count && wanted < all; i++) {
            size_t other = i + tw_random_below(&builder->random, (uint32_t)(all - i));
            int feature = builder->features[other];
            builder->features[other] = builder->features[i];
            builder->features[i] = feature;
        }
        split = TW_CALL(tw_best_split)(builder->bag, node, builder->features + first, count, builder->scratch);
    }
    return split;
}

static TwSplit search(Builder *builder, const TwNodeRows *node)
{
    size_t all = builder->bag->features, fresh = 0;
    if (!builder->taken)
        return search_some(builder, node, all);
    for (size_t f = 0, last = all; f < all; f++)
        builder->features[builder->taken[f] ? --last : fresh++] = (int)f;
    TwSplit known =
        TW_CALL(tw_best_split)(builder->bag, node, builder->features + fresh, all - fresh, builder->scratch);
    TwSplit other = search_some(builder, node, fresh);
    if (other.feature < 0 || (known.feature >= 0 && other.gain * builder->settings->penalty <= known.gain))
        return known;
    builder->taken[other.feature] = true;
    return other;
}

/* Keeps the order on both sides. Returns the rows that went left, and a threshold midway between the sides. */
static size_t partition(Builder *builder, Pending node, TwSplit split, float *threshold)
{
    uint32_t *rows = builder->rows + node.first, *spare = builder->spare_rows, first_right = UINT32_MAX;
    const uint32_t *keys = builder->bag->keys + split.feature;
    size_t left = 0, width = builder->bag->features;
    for (size_t i = 0; i < node.count; i++) {
        uint32_t row = rows[i], key = keys[row * width], goes_left = key <= split.last_left;
        rows[left] = spare[i - left] = row;
        left += goes_left;
        first_right = MIN(first_right, key | -goes_left);
    }
    memcpy(rows + left, spare, (node.count - left) * sizeof *rows);
    float below = tw_order_value(split.last_left), above = tw_order_value(first_right);
    float middle = below / 2 + above / 2;
    *threshold = middle > below ? middle : above;
    return left;
}

static void grow_node(Builder *builder, Pending pending)
{
    const TwModelSettings *settings = builder->settings;
    TwNodeRows *rows = builder->in_hand;
    rows->rows = builder->rows + pending.first;
    rows->count = pending.count;
    rows->size = rows->slots = 0;
    TwTreeNode *node = &g_array_index(builder->nodes, TwTreeNode, pending.index);
    *node = (TwTreeNode){.feature = -1,
                         .value = builder->bag->class_count ? summarise_classes(builder->bag, rows)
                                                            : summarise_values(builder, rows)};
    double deviance = rows->deviance;
    if (pending.depth == 0)
        builder->root_deviance = deviance;

    /* R's `tree` also leaves a node whole whose deviance passes the least gain by a millionth of the root's or less. */
    double least_gain = settings->min_gain * builder->root_deviance;
    double least_deviance = settings->min_gain > 0 ? least_gain + 1e-6 * builder->root_deviance : 0;
    if (deviance <= least_deviance || rows->size < (size_t)MAX(settings->min_split, 2 * settings->min_leaf) ||
        (settings->max_depth > 0 && pending.depth >= settings->max_depth) || builder->nodes->len > INT32_MAX - 2)
        return;
    TwSplit split = search(builder, rows);
    if (split.feature < 0 || (settings->min_gain > 0 && split.gain <= least_gain))
        return;

    size_t left = builder->nodes->len, left_count = partition(builder, pending, split, &node->value);
    node->feature = split.feature;
    node->left = (int32_t)left;
    node->gain = (float)(split.gain * builder->scale.unit * builder->scale.unit);
    g_array_set_size(builder->nodes, (guint)left + 2);
    Pending children[] = {{left + 1, pending.first + left_count, pending.count - left_count, pending.depth + 1},
                          {left, pending.first, left_count, pending.depth + 1}};
    g_array_append_vals(builder->pending, children, 2);
}

void tw_grow_tree(const TwModelSettings *settings, const TwTrainingSet *set, int member, bool *taken, GByteArray *nodes)
{
    Builder builder = {.settings = settings, .random = tw_random(settings->seed, TW_DRAW_FEATURES, (uint64_t)member)};
    g_auto(TwBag) bag = tw_bag_make(settings, set, member, &builder.scale);
    g_autofree uint32_t *rows = builder.rows = g_new(uint32_t, 2 * bag.rows);
    g_autofree int *features = builder.features = g_new(int, bag.features);
    tw_autofree_aligned void *scratch = builder.scratch = tw_alloc_aligned(tw_split_scratch_bytes(&bag), 1);
    g_autoptr(GArray) grown = builder.nodes = g_array_new(FALSE, FALSE, sizeof(TwTreeNode));
    g_autoptr(GArray) pending = builder.pending = g_array_new(FALSE, FALSE, sizeof(Pending));
    builder.bag = &bag;
    builder.in_hand = &(TwNodeRows){0};
    builder.taken = taken;
    builder.spare_rows = rows + bag.rows;
    for (size_t i = 0; i < bag.rows; i++)
        rows[i] = (uint32_t)i;
    for (size_t i = 0; i < bag.features; i++)
        features[i] = (int)i;

    g_array_set_size(grown, 1);
    g_array_append_val(pending, ((Pending){.count = bag.rows}));
    while (pending->len > 0) {
        Pending next = g_array_index(pending, Pending, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        grow_node(&builder, next);
    }
    tw_put(nodes, grown->data, grown->len * sizeof(TwTreeNode));
}
