#include "pipeline/sample.h"

#include "base/message.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "models/training.h"

#include <math.h>

enum { FEWEST_TRAINING_ROWS = 2 };

TwKey tw_samples_key(const TwJob *job, const TwInputs *inputs)
{
    TwKey key = inputs->samples_key;
    json_auto_t *settings = json_pack(
        "[O? O? O? O? O? O]", tw_json_at(job->given->values, "chips.size"), tw_json_at(job->given->values, "seed"),
        tw_json_at(job->given->values, "validation.holdout"), tw_json_at(job->given->values, "validation.split"),
        tw_json_at(job->given->values, "validation.group"), inputs->reference->class_names);
    tw_key_add_json(&key, settings);
    TW_KEY_ADD(&key, inputs->reference->target);
    TW_KEY_ADD(&key, job->common_key);
    TW_KEY_ADD(&key, inputs->shifts_key);
    if (inputs->reference->held_out)
        TW_KEY_ADD(&key, inputs->reference->held_out->stamp);
    return key;
}

uint64_t tw_sample_place(const TwJob *job, const TwSampleTable *table, size_t row)
{
    TwWindow extent = job->region ? job->region->grid.extent : (TwWindow){0};
    return ((uint64_t)table->epochs[row] << 56) + ((uint64_t)(uint32_t)(table->rows[row] - extent.row) << 32) +
           (uint32_t)(table->columns[row] - extent.column);
}

static size_t count_kept(const uint8_t *keep, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        kept += keep[i];
    return kept;
}

static void drop_rows(const TwJob *job, TwSampleTable *table, json_t *dropped)
{
    g_autofree uint8_t *keep = memset(g_malloc(table->count + 1), 1, table->count);
    tw_column_mask((TwColumn){TW_FLOAT32, 1, 0, table->labels}, table->count, keep);
    size_t labelled = count_kept(keep, table->count);
    for (size_t f = 0; f < table->feature_count; f++)
        tw_column_mask(table->features[f], table->count, keep);
    size_t complete = count_kept(keep, table->count);
    const GArray *common = job->common_places;
    for (size_t row = 0, next = 0; common && row < table->count; row++) {
        uint64_t place = tw_sample_place(job, table, row);
        while (next < common->len && g_array_index(common, uint64_t, next) < place)
            next++;
        keep[row] &= next < common->len && g_array_index(common, uint64_t, next) == place;
    }
    tw_sample_table_keep(table, keep);
    tw_count_dropped(dropped, "missing_features", labelled - complete);
    tw_count_dropped(dropped, "not_in_every_case", complete - table->count);
}

static bool check_size(const TwJob *job, const TwInputs *inputs, const TwSampleTable *table, json_t *dropped,
                       GError **error)
{
    const char *path = tw_reference_source(inputs->reference, 0)->first_path;
    size_t training = 0, bytes = 32;
    for (size_t row = 0; row < table->count; row++)
        training += table->sides[row] == TW_TRAINING;
    for (size_t f = 0; f < table->feature_count; f++)
        bytes += tw_type_size(table->features[f].type);
    if (training < FEWEST_TRAINING_ROWS && tw_json_integer(dropped, "missing_features", 0) == 0)
        return tw_fail(error, TW_ERROR_INPUT, "%s: has too few labels: they leave %zu pixels to train on", path,
                       training);
    if (training < FEWEST_TRAINING_ROWS)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: leaves %zu pixels to train on. %" G_GINT64_FORMAT
                       " more have features that are nodata, as where there are fewer than series.min_observations "
                       "usable observations",
                       path, training, tw_json_integer(dropped, "missing_features", 0));
    size_t needed = bytes * table->count + TW_OTHER_MEMORY;
    return needed <= (size_t)tw_json_integer(job->given->values, "memory", INT64_MAX) ||
           tw_config_fail(job->given, "memory", error,
                          "%zu reference pixels need %zu MB to train on; raise this, or lower max_samples",
                          table->count, (needed >> 20) + 1);
}

/* Returns what the other ranks need to know of the table. */
static json_t *prepare_table(TwJob *job, TwInputs *inputs, TwSamples *samples, GError **error)
{
    TwSampleTable *table = samples->table =
        samples->placed ? tw_gather_samples(job, inputs, error) : tw_table_samples(inputs, error);
    if (!table)
        return NULL;
    json_auto_t *dropped = json_deep_copy(inputs->reference->dropped);
    drop_rows(job, table, dropped);
    json_auto_t *classes =
        samples->target == TW_CLASS ? tw_list_classes(inputs->reference, table->labels, table->count) : NULL;
    if (json_array_size(classes) > TW_MOST_CLASSES || json_array_size(classes) == 1)
        return tw_fail_null(error, TW_ERROR_INPUT,
                            "%s: gives %zu classes, and there must be 2 to %d. Polygons of one class need a "
                            "`background`, and a quantity the type `value`",
                            tw_reference_source(inputs->reference, 0)->first_path, json_array_size(classes),
                            TW_MOST_CLASSES);
    if (!tw_split_samples(job, table, json_array_size(classes), error) ||
        !check_size(job, inputs, table, dropped, error))
        return NULL;
    json_t *features =
        inputs->selections->len > 0 ? tw_selection_describe(tw_inputs_selection(inputs, 0)) : json_array();
    for (size_t f = json_array_size(features); f < table->feature_count; f++)
        json_array_append_new(features, json_pack("{ss}", "name", table->names[f]));
    return json_pack("{sI sO* so sO}", "count", (json_int_t)table->count, "classes", classes, "features", features,
                     "dropped", dropped);
}

static void share_table(const TwInputs *inputs, TwSamples *samples, size_t count)
{
    size_t feature_count = json_array_size(samples->features);
    g_autofree TwBand *bands = g_new(TwBand, feature_count);
    for (size_t f = 0; f < feature_count; f++)
        bands[f] = samples->placed
                       ? tw_selection_bands(tw_inputs_selection(inputs, 0))[f]
                       : (TwBand){g_intern_string(tw_json_text(json_array_get(samples->features, f), "name")),
                                  TW_COLUMN(TW_FLOAT32)};
    if (!samples->table)
        samples->table = tw_sample_table_new(count, bands, feature_count);
    g_autofree TwColumn *columns = tw_sample_table_columns(samples->table);
    for (size_t i = 0; i < TW_SAMPLE_FIELDS + feature_count; i++)
        tw_broadcast(columns[i].data, count * tw_type_size(columns[i].type));
}

static TwColumn *interleave(const TwJob *job, const TwSampleTable *table)
{
    enum { RUN = 256 };
    size_t width = table->feature_count, size = tw_type_size(table->features[0].type),
           bytes = table->count * width * size;
    bool alike = true;
    for (size_t f = 0; f < width; f++)
        alike &= tw_type_size(table->features[f].type) == size;
    if (!alike || TW_OTHER_MEMORY + 4 * bytes > (size_t)tw_json_integer(job->given->values, "memory", 400 << 20))
        return NULL;
    TwColumn *columns = g_memdup2(table->features, width * sizeof *columns);
    char *rows = tw_alloc_aligned(bytes, 1);
    for (size_t f = 0; f < width; f++)
        columns[f].data = rows + f * size;
    for (size_t first = 0; first < table->count; first += RUN)
        for (size_t f = 0; f < width; f++)
            tw_column_spread(tw_column_from(columns[f], first * width), width,
                             tw_column_from(table->features[f], first), MIN(RUN, table->count - first));
    return columns;
}

TwSamples *tw_samples_load(TwJob *job, TwInputs *inputs, GError **error)
{
    g_autoptr(TwSamples) samples = g_new(TwSamples, 1);
    *samples = (TwSamples){.target = inputs->reference->target,
                           .placed = inputs->tasks != NULL,
                           .chips = tw_chip_split(job),
                           .key = tw_samples_key(job, inputs)};
    json_t *own = tw_is_root() ? prepare_table(job, inputs, samples, error) : NULL;
    if (!tw_agree(own || !tw_is_root(), error))
        return NULL;
    json_auto_t *shared = tw_broadcast_json(own);
    samples->classes = json_incref(json_object_get(shared, "classes"));
    samples->features = json_incref(json_object_get(shared, "features"));
    share_table(inputs, samples, (size_t)tw_json_integer(shared, "count", 0));
    samples->by_row = interleave(job, samples->table);
    size_t counts[3] = {0, 0, 0};
    for (size_t row = 0; row < samples->table->count; row++)
        counts[samples->table->sides[row]]++;
    for (int side = 0; side < 3; side++)
        samples->rows[side] = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(uint32_t)), (guint)counts[side]);
    for (size_t row = samples->table->count; row-- > 0;)
        g_array_index(samples->rows[samples->table->sides[row]], uint32_t, --counts[samples->table->sides[row]]) =
            (uint32_t)row;
    samples->counts =
        json_pack("{sO si si si sO}", "pixels", json_object_get(shared, "count"), "training",
                  samples->rows[TW_TRAINING]->len, "holdout", samples->rows[TW_HOLDOUT]->len, "held_out_area",
                  samples->rows[TW_HELD_OUT_AREA]->len, "dropped", json_object_get(shared, "dropped"));
    return g_steal_pointer(&samples);
}

void tw_samples_free(TwSamples *samples)
{
    g_clear_pointer(&samples->table, tw_sample_table_free);
    tw_columns_free(samples->by_row, 1); /* the first column starts the memory of all */
    json_decref(samples->classes);
    json_decref(samples->features);
    json_decref(samples->counts);
    for (int side = 0; side < 3; side++)
        g_clear_pointer(&samples->rows[side], g_array_unref);
    g_free(samples);
}

static bool save(TwJob *job, const TwSamples *samples, bool as_csv, GError **error)
{
    const char *name = as_csv ? "samples.csv" : "samples.h5";
    g_autofree char *draft = tw_folder_draft(job->folder, name);
    json_auto_t *description = json_pack("{ss sO sO* sO*}", "target", tw_choice(TW_TARGET_NAMES, (int)samples->target),
                                         "features", samples->features, "classes", samples->classes, "epochs",
                                         json_object_get(job->given->values, "epochs"));
    return (as_csv ? tw_write_samples_csv(job, samples, draft, error)
                   : tw_sample_table_save(samples->table, samples->placed ? &job->region->grid : NULL, description,
                                          draft, error)) &&
           tw_folder_publish(job->folder, name, samples->key, samples->counts, error);
}

bool tw_stage_sample(TwJob *job, TwSamples **samples, GError **error)
{
    TwKey key = tw_samples_key(job, job->inputs);
    TW_KEY_ADD(&job->result_key, key);
    for (int as_csv = 0; as_csv <= tw_json_flag(job->given->values, "samples_csv"); as_csv++) {
        if (tw_folder_is_current(job->folder, as_csv ? "samples.csv" : "samples.h5", key))
            continue;
        if ((!*samples && !(*samples = tw_samples_load(job, job->inputs, error))) ||
            !tw_agree(!tw_is_root() || save(job, *samples, as_csv, error), error))
            return false;
    }
    const json_t *counts = tw_folder_notes(job->folder, "samples.h5");
    json_object_set_new(job->summary, "reference", json_deep_copy(counts));
    tw_say("reference: %" G_GINT64_FORMAT " pixels, %" G_GINT64_FORMAT " of them to train on",
           tw_json_integer(counts, "pixels", 0), tw_json_integer(counts, "training", 0));
    return true;
}
