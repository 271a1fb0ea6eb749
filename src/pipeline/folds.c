/* Cross-validation by blocks of ground or by a group column. A pixel next to a training pixel is easy to get right, so
 * this is the figure for ground far from the reference. */
#include "base/bytes.h"
#include "base/message.h"
#include "base/random.h"
#include "cluster/cluster.h"
#include "pipeline/ranking.h"
#include "pipeline/stages.h"
#include "raster/crs.h"

#include <math.h>

enum { WANTED_BLOCKS = 25, ROWS_FOR_ALL_MEMBERS = 1000000 };

typedef struct {
    uint64_t id;
    size_t size;
    double chance;
    uint8_t fold;
} Unit;

typedef struct {
    const TwJob *job;
    const TwTrained *trained;
    const TwSamples *samples;
    uint8_t *folds; /* of each row */
    int fold_count;
} Context;

/* `side` is in pixels, or 0 for groups. Rows in no group count one by one. */
static uint64_t unit_of(const TwSampleTable *table, size_t row, int32_t side)
{
    if (side == 0)
        return table->groups[row] >= 0 ? (uint64_t)table->groups[row] : ((uint64_t)1 << 32) + row;
    return (uint64_t)(uint32_t)tw_round_down(table->rows[row], side) << 32 |
           (uint32_t)tw_round_down(table->columns[row], side);
}

static guint hash_unit(gconstpointer id)
{
    return (guint)tw_scramble(*(const uint64_t *)id);
}

/* With `folds`, sets each row's to its unit's. Otherwise adds the units of every `stride`-th row. */
static void visit_units(GHashTable *units, const TwSampleTable *table, int32_t side, size_t stride, uint8_t *folds)
{
    Unit *unit = NULL;
    for (size_t row = 0; row < table->count; row += stride) {
        uint64_t id = unit_of(table, row, side);
        if (!unit || unit->id != id)
            unit = g_hash_table_lookup(units, &id);
        if (!unit)
            g_hash_table_add(units, unit = g_memdup2(&(Unit){.id = id}, sizeof(Unit)));
        if (folds)
            folds[row] = unit->fold;
        unit->size++;
    }
}

/* The largest power of two that cuts the reference into enough blocks. */
static int32_t choose_side(const TwJob *job, const TwSampleTable *table)
{
    TwWindow extent = job->region->grid.extent;
    size_t stride = table->count / 20000 + 1;
    for (int32_t side = 1 << g_bit_nth_msf((gulong)MAX(extent.width, extent.height), -1);; side /= 2) {
        g_autoptr(GHashTable) units = g_hash_table_new_full(hash_unit, g_int64_equal, g_free, NULL);
        visit_units(units, table, side, stride, NULL);
        if (side <= 2 || g_hash_table_size(units) >= WANTED_BLOCKS)
            return side;
    }
}

static gint compare_chances(gconstpointer a, gconstpointer b)
{
    return (((const Unit *)a)->chance > ((const Unit *)b)->chance) -
           (((const Unit *)a)->chance < ((const Unit *)b)->chance);
}

/* In random order, each unit joins the fold that has the fewest rows. Returns the number of units. */
static guint deal_folds(Context *context, int32_t side)
{
    g_autoptr(GHashTable) units = g_hash_table_new_full(hash_unit, g_int64_equal, g_free, NULL);
    visit_units(units, context->samples->table, side, 1, NULL);
    g_autoptr(GList) order = g_hash_table_get_keys(units);
    for (GList *item = order; item; item = item->next) {
        Unit *unit = item->data;
        unit->chance = tw_random_at((uint64_t)tw_json_integer(context->job->given->values, "seed", 1), TW_DRAW_FOLD,
                                    (int32_t)unit->id, (int32_t)(unit->id >> 32));
    }
    order = g_list_sort(order, compare_chances);
    context->fold_count = MIN(context->fold_count, (int)g_hash_table_size(units));
    size_t sizes[UINT8_MAX] = {0};
    for (GList *item = order; item; item = item->next) {
        Unit *unit = item->data;
        for (int fold = 0; fold < context->fold_count; fold++)
            unit->fold = sizes[fold] < sizes[unit->fold] ? (uint8_t)fold : unit->fold;
        sizes[unit->fold] += unit->size;
    }
    visit_units(units, context->samples->table, side, 1, context->folds);
    return g_hash_table_size(units);
}

/* A fold that learnt from more rows than the model would flatter it, so the hold-out only tops up the training rows. */
static GArray *rows_of(const Context *context, size_t fold, bool inside)
{
    const TwSampleTable *table = context->samples->table;
    size_t count = 0, lost = 0, spare = 0;
    for (size_t row = 0; row < table->count; row++) {
        lost += context->folds[row] == fold && table->sides[row] != TW_HOLDOUT;
        spare += context->folds[row] != fold && table->sides[row] == TW_HOLDOUT;
    }
    GArray *rows = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(uint32_t)), (guint)table->count + 1);
    for (uint32_t row = 0; row < table->count; row++) {
        g_array_index(rows, uint32_t, count) = row;
        count += (context->folds[row] == fold) == inside &&
                 (inside || table->sides[row] != TW_HOLDOUT ||
                  tw_random_at(0, TW_DRAW_FOLD, table->columns[row], table->rows[row]) * (double)spare < (double)lost);
    }
    return g_array_set_size(rows, (guint)count);
}

/* With all their trees the folds would cost several times the model itself. Pruned trees differ less from each other
 * than those of full depth, so fewer of them come near the whole model. */
int tw_fold_members(const TwFit *fit, int folds)
{
    return MIN(fit->settings.trees, MAX(fit->settings.min_gain > 0 ? 10 : 25,
                                        (int)(ROWS_FOR_ALL_MEMBERS / (tw_fit_bag_size(fit) * (size_t)MAX(folds, 1)))));
}

static bool validate_fold(void *data, size_t fold, GByteArray *result, uint64_t *tallies, GError **error)
{
    const Context *context = data;
    g_autoptr(GArray) training = rows_of(context, fold, false);
    g_autoptr(GArray) testing = rows_of(context, fold, true);
    g_autoptr(TwFit) fit = tw_fit_new(context->job->config, context->samples, training, NULL, error);
    if (!fit)
        return false;
    if (fit->kind->bagged)
        fit->settings.trees = tw_fold_members(fit, context->fold_count);
    tallies[0] = (uint64_t)fit->settings.trees;
    /* The model's own choice of features has seen this fold. */
    g_autoptr(TwTrained) trained = tw_train_choosing(fit, context->trained->model->feature_count, error);
    g_auto(TwEstimates) estimates = tw_estimates_new(testing->len);
    if (!trained)
        return false;
    tw_estimate_samples(trained, context->samples->table, (const uint32_t *)(void *)testing->data, testing->len,
                        &estimates);
    tw_put(result, estimates.value, testing->len * sizeof(float));
    return true;
}

static json_t *pool_folds(const Context *context, TwJournal *journal, const TwKey *keys, GError **error)
{
    const TwSampleTable *table = context->samples->table;
    g_autofree float *values = g_new(float, table->count);
    for (int fold = 0; fold < context->fold_count; fold++) {
        g_autoptr(GBytes) result = tw_journal_read(journal, keys[fold], error);
        if (!result)
            return NULL;
        TwCursor cursor = tw_cursor(result);
        for (size_t row = 0; row < table->count; row++)
            if (context->folds[row] == fold)
                TW_TAKE(&cursor, values[row]);
    }
    return tw_accuracy_json(values, table->labels, table->count, context->samples->classes);
}

bool tw_cross_validate(TwJob *job, const TwTrained *trained, const TwSamples *samples, GError **error)
{
    const json_t *settings = json_object_get(job->given->values, "validation");
    const char *group = tw_json_text(settings, "group");
    g_autofree uint8_t *folds = g_malloc(samples->table->count);
    Context context = {job, trained, samples, folds, (int)tw_json_integer(settings, "folds", 0)};
    if (context.fold_count < 2 || g_str_equal(trained->model->kind->name, "onnx") || (!group && !samples->placed))
        return true;
    double metres = samples->placed ? tw_pixel_metres(&job->region->grid) : 1;
    int32_t side = group ? 0
                   : tw_json_at(settings, "block_size")
                       ? (int32_t)CLAMP(round(tw_json_number(settings, "block_size", 0) / metres), 1, 1e8)
                       : choose_side(job, samples->table);
    guint units = deal_folds(&context, side);
    if (units < 2) {
        tw_warn("there is no spatial cross-validation: all the reference lies in one %s", group ? "group" : "block");
        return true;
    }
    TwKey keys[UINT8_MAX];
    for (int fold = 0; fold < context.fold_count; fold++) {
        keys[fold] = tw_model_key(job, job->inputs, job->config);
        tw_key_add(&keys[fold], (int32_t[]){side, context.fold_count, fold}, 3 * sizeof(int32_t));
    }
    TwJournal *journal = tw_job_journal(job, TW_MODELS_JOURNAL, error);
    if (!journal || !tw_journal_map(journal, &(TwTasks){"validate", (size_t)context.fold_count, .context = &context},
                                    keys, validate_fold, error))
        return false;
    json_t *accuracy = tw_is_root() ? pool_folds(&context, journal, keys, error) : NULL;
    if (accuracy) {
        json_object_update_new(accuracy,
                               json_pack("{ss si si sI ss* so*}", "method", group ? "groups" : "blocks", "folds",
                                         context.fold_count, group ? "groups" : "blocks", (int)units, "trees",
                                         (json_int_t)tw_journal_find(journal, keys[0])->tallies[0], "group", group,
                                         "block_size", group ? NULL : json_real(side * metres)));
        tw_json_put(job->summary, "accuracy.spatial", accuracy);
    }
    return tw_agree(accuracy || !tw_is_root(), error);
}
