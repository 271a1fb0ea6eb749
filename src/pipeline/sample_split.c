/* The hold-out. A pixel's chance comes from its place and the seed, so adding reference elsewhere does not move it. */
#include "base/message.h"
#include "base/random.h"
#include "pipeline/sample.h"
#include <math.h>

typedef struct {
    double chance;
    uint32_t row, class;
} Lot;

static int compare_lots(const void *first, const void *second)
{
    const Lot *a = first, *b = second;
    if (a->class != b->class)
        return a->class < b->class ? -1 : 1;
    return a->chance != b->chance ? (a->chance < b->chance ? -1 : 1) : (a->row < b->row ? -1 : 1);
}

/* Each class gives its share: the rows with the lowest chances, but never all. Rows of equal chance stay together. */
static void hold_out_by_class(TwSampleTable *table, Lot *lots, size_t count, double share)
{
    qsort(lots, count, sizeof *lots, compare_lots);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && lots[end].class == lots[first].class)
            end++;
        double wanted = share * (double)(end - first);
        for (size_t unit = first; unit < end;) {
            size_t next = unit + 1;
            while (next < end && lots[next].chance == lots[unit].chance)
                next++;
            bool first_of_several = unit == first && share > 0 && next - unit > 1;
            if (next == end || (!first_of_several && (double)(unit + next) / 2 - (double)first > wanted))
                break;
            while (unit < next)
                table->sides[lots[unit++].row] = TW_HOLDOUT;
        }
    }
}

/* A group that has several classes counts with that of its first row. */
static uint32_t class_of_unit(const TwSampleTable *table, size_t row, GHashTable *classes)
{
    gpointer group = GINT_TO_POINTER(table->groups[row]);
    if (!g_hash_table_contains(classes, group))
        g_hash_table_insert(classes, group, GUINT_TO_POINTER((guint)table->labels[row]));
    return GPOINTER_TO_UINT(g_hash_table_lookup(classes, group));
}

TwChipSplit tw_chip_split(const TwJob *job)
{
    const json_t *values = job->given->values;
    return (TwChipSplit){job->region ? (int32_t)tw_json_integer(values, "chips.size", 0) : 0,
                         (uint64_t)tw_json_integer(values, "seed", 1), tw_json_number(values, "validation.holdout", 0)};
}

/* The chances form an even lattice, so that even a few chips give each side its share, spread over the region. */
TwChipSide tw_chip_side(TwChipSplit split, int32_t column, int32_t row)
{
    int32_t across = tw_round_down(column, split.side) / split.side, down = tw_round_down(row, split.side) / split.side;
    double chance =
        tw_random_at(split.seed, TW_DRAW_HOLDOUT, 0, 0) + 0.7548776662466927 * across + 0.5698402909980532 * down;
    chance -= floor(chance);
    return chance < split.holdout                                              ? TW_CHIP_HOLDOUT
           : chance < split.holdout + TW_SHARE_SET_ASIDE * (1 - split.holdout) ? TW_CHIP_ASIDE
                                                                               : TW_CHIP_TRAINING;
}

static bool split_by_chips(const TwJob *job, TwChipSplit chips, TwSampleTable *table, GError **error)
{
    size_t counts[3] = {0, 0, 0};
    for (size_t row = 0; row < table->count; row++) {
        TwChipSide side = tw_chip_side(chips, table->columns[row], table->rows[row]);
        if (table->sides[row] == TW_HELD_OUT_AREA)
            continue;
        table->sides[row] = side == TW_CHIP_HOLDOUT ? TW_HOLDOUT : TW_TRAINING;
        counts[side]++;
    }
    if (counts[TW_CHIP_HOLDOUT] == 0 && chips.holdout > 0)
        tw_warn("there is no hold-out: the reference lies in too few chips; lower chips.size");
    return counts[TW_CHIP_TRAINING] > 0 || table->count == 0 ||
           tw_config_fail(job->given, "chips.size", error,
                          "the reference lies in too few chips to leave one to train on; lower this");
}

bool tw_split_samples(const TwJob *job, TwSampleTable *table, size_t class_count, GError **error)
{
    const json_t *values = job->given->values;
    uint64_t seed = (uint64_t)tw_json_integer(values, "seed", 1);
    double share = tw_json_number(values, "validation.holdout", 0);
    bool by_group = !tw_json_is(values, "validation.split", "pixel"),
         by_column = tw_json_text(values, "validation.group");
    if (by_group && tw_json_is(values, "validation.split", "group") != by_column)
        return tw_config_fail(job->given, "validation.split", error,
                              by_column ? "with validation.group, split by `group` or `pixel`"
                                        : "name the column in validation.group");
    TwChipSplit chips = tw_chip_split(job);
    if (chips.side > 0)
        return split_by_chips(job, chips, table, error);

    bool ranked = class_count > 0 || by_group;
    g_autofree Lot *lots = ranked ? g_new(Lot, table->count + 1) : NULL;
    g_autoptr(GHashTable) classes = g_hash_table_new(NULL, NULL);
    size_t count = 0;
    for (size_t row = 0; row < table->count; row++) {
        bool grouped = by_group && table->groups[row] >= 0;
        double chance = tw_random_at(seed, TW_DRAW_HOLDOUT, grouped ? table->groups[row] : table->columns[row],
                                     grouped ? INT32_MIN : table->rows[row]);
        if (table->sides[row] == TW_HELD_OUT_AREA)
            continue;
        if (lots)
            lots[count++] = (Lot){chance, (uint32_t)row,
                                  class_count == 0 || (grouped && by_column) ? 0
                                  : grouped                                  ? class_of_unit(table, row, classes)
                                                                             : (uint32_t)table->labels[row]};
        else
            table->sides[row] = chance < share ? TW_HOLDOUT : TW_TRAINING;
    }
    if (lots)
        hold_out_by_class(table, lots, count, share);
    return true;
}
