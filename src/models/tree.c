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
    void *scratch;
    double root_deviance;
    GArray *nodes, *pending;
} Builder;

/* Fills in the node's sums, and returns its prediction. For classes the deviance is Gini's. */
static float summarise(const Builder *builder, TwNodeRows *node, double *class_totals, double *deviance)
{
    const TwBag *bag = builder->bag;
    *deviance = 0;
    if (bag->class_count == 0) {
        uint64_t sum = 0;
        for (size_t i = 0; i < node->count; i++)
            sum += bag->labels[node->rows[i]];
        node->sum = (double)sum;
        double mean = node->sum / (double)node->count, squares[2] = {0, 0};
        for (size_t i = 0; i < node->count; i++)
            squares[i % 2] += (bag->labels[node->rows[i]] - mean) * (bag->labels[node->rows[i]] - mean);
        *deviance = squares[0] + squares[1];
        return (float)(builder->scale.least + mean * builder->scale.unit);
    }
    uint32_t counts[TW_MOST_CLASSES];
    memset(counts, 0, (size_t)bag->class_count * sizeof *counts);
    for (size_t i = 0; i < node->count; i++)
        counts[bag->labels[node->rows[i]]]++;
    double total = 0, squares = 0;
    int leader = 0;
    for (int k = 0; k < bag->class_count; k++) {
        class_totals[k] = counts[k] * (bag->class_weights ? bag->class_weights[k] : 1);
        total += class_totals[k];
        squares += class_totals[k] * class_totals[k];
        leader = class_totals[k] > class_totals[leader] ? k : leader;
    }
    *deviance = class_totals[leader] < total ? total - squares / total : 0;
    return (float)leader;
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
    double class_totals[TW_MOST_CLASSES], deviance = 0;
    TwNodeRows rows = {builder->rows + pending.first, pending.count, 0, 0, class_totals};
    TwTreeNode *node = &g_array_index(builder->nodes, TwTreeNode, pending.index);
    *node = (TwTreeNode){.feature = -1, .value = summarise(builder, &rows, class_totals, &deviance)};
    rows.deviance = deviance;
    if (pending.depth == 0)
        builder->root_deviance = deviance;

    /* R's `tree` also leaves a node whole whose deviance passes the least gain by a millionth of the root's or less. */
    double least_gain = settings->min_gain * builder->root_deviance;
    double least_deviance = settings->min_gain > 0 ? least_gain + 1e-6 * builder->root_deviance : 0;
    if (deviance <= least_deviance || pending.count < (size_t)MAX(settings->min_split, 2 * settings->min_leaf) ||
        (settings->max_depth > 0 && pending.depth >= settings->max_depth) ||
        builder->nodes->len + 2 > tw_most_tree_nodes(builder->bag->features))
        return;
    TwSplit split = search(builder, &rows);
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
