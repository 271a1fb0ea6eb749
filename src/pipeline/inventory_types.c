/* The type of each object: from a model of its figures, or from a network that sees it and its surroundings. */
#include "base/bytes.h"
#include "base/json.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "graph/network.h"
#include "pipeline/inventory.h"
#include "pipeline/stages.h"
#include "raster/paths.h"
#include "store/model_file.h"

#include <math.h>

#define MODEL_FILE "object_model.h5"
#define NOT_FEATURES "id|basin|in_inventory|aspect_mean"

typedef struct {
    TwInventory *inventory;
    TwConfig *config;          /* with objects.model as its model */
    json_t *classes;           /* that the model knows */
    float *types, *confidence; /* of each object, on the root; NaN for none */
    TwSampleTable *table;      /* a row for each object */
} Typing;

static void clear_typing(Typing *typing)
{
    g_clear_pointer(&typing->config, tw_config_free);
    g_clear_pointer(&typing->table, tw_sample_table_free);
    json_decref(typing->classes);
    g_free(typing->types);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Typing, clear_typing)

/* The class of the reference that covers most of it. */
static float label_of(const TwInventory *inventory, size_t object)
{
    float label = NAN;
    double most = 0;
    for (size_t k = 0; k < tw_tallied_count(inventory, TW_TALLIED_TYPES); k++) {
        label = tw_tally(inventory, object, false, TW_TALLIED_TYPES, k)->sum > most ? (float)k : label;
        most = MAX(most, tw_tally(inventory, object, false, TW_TALLIED_TYPES, k)->sum);
    }
    return label;
}

/* An object's place is the middle of its bounds. Its row's number goes in `groups`. */
static TwSampleTable *make_table(const TwInventory *inventory)
{
    g_autoptr(GArray) bands = g_array_new(FALSE, FALSE, sizeof(TwBand));
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (json_array_get(inventory->rows, 0), name, unused)
        if (!tw_match_choice(name, NOT_FEATURES))
            g_array_append_val(bands, ((TwBand){g_intern_string(name), TW_COLUMN(TW_FLOAT32)}));
    TwSampleTable *table =
        tw_sample_table_new(json_array_size(inventory->rows), (const TwBand *)(void *)bands->data, bands->len);
    TW_JSON_EACH (row, inventory->rows) {
        TwWindow reach = tw_object(inventory->objects, row_index)->reach;
        table->columns[row_index] = reach.column + reach.width / 2;
        table->rows[row_index] = reach.row + reach.height / 2;
        table->labels[row_index] = label_of(inventory, row_index);
        table->groups[row_index] = (int32_t)row_index;
        for (size_t f = 0; f < table->feature_count; f++)
            ((float *)table->features[f].data)[row_index] = (float)tw_json_number(row, table->names[f], NAN);
    }
    return table;
}

/* The objects that have a label, and with `complete` every figure, each on its side of the split. */
static TwSamples *make_samples(const Typing *typing, bool complete, GError **error)
{
    const TwInventory *inventory = typing->inventory;
    g_autoptr(TwSamples) samples = g_new(TwSamples, 1);
    *samples = (TwSamples){make_table(inventory), TW_CLASS, .classes = json_incref(inventory->types),
                           .features = json_array()};
    TwSampleTable *table = samples->table;
    g_autofree uint8_t *keep = memset(g_malloc(table->count + 1), 1, table->count);
    tw_column_mask((TwColumn){TW_FLOAT32, 1, 0, table->labels}, table->count, keep);
    for (size_t f = 0; f < table->feature_count; f++) {
        tw_column_mask(table->features[f], complete ? table->count : 0, keep);
        json_array_append_new(samples->features, json_pack("{ss}", "name", table->names[f]));
    }
    tw_sample_table_keep(table, keep);
    for (int side = 0; side < 3; side++)
        samples->rows[side] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (!tw_split_samples(inventory->job, table, json_array_size(inventory->types), error))
        return NULL;
    for (uint32_t row = 0; row < table->count; row++)
        g_array_append_val(samples->rows[table->sides[row]], row);
    return g_steal_pointer(&samples);
}

static TwTrained *train(const Typing *typing, const TwSamples *samples, GError **error)
{
    if (samples->rows[TW_TRAINING]->len < 2)
        return tw_fail_null(error, TW_ERROR_INPUT,
                            "%s: labels %zu of the %zu objects, which leaves too few to train on",
                            tw_reference_source(typing->inventory->reference, 0)->first_path, samples->table->count,
                            typing->table->count);
    g_autoptr(TwFit) fit = tw_fit_new(typing->config, samples, samples->rows[TW_TRAINING], NULL, error);
    return fit ? tw_train_alone(fit, TW_DESCRIBE_SCORED, error) : NULL;
}

static TwTrained *load(const char *path, GError **error)
{
    json_auto_t *description = NULL;
    g_autoptr(GPtrArray) members = tw_model_load(path, &description, error);
    g_autoptr(TwTrained) trained = members ? tw_trained_new(members, description) : NULL;
    if (members && (!trained || trained->target != TW_CLASS))
        return tw_fail_null(error, TW_ERROR_INPUT, "%s: is damaged, or not a model of classes", path);
    return g_steal_pointer(&trained);
}

/* On the root. An object that lacks a figure gets no type. */
static bool type_by_figures(Typing *typing, const TwSamples *samples, bool save, GError **error)
{
    TwFolder *folder = typing->inventory->job->folder;
    const char *path = tw_json_text(typing->config->values, "model.path");
    g_autoptr(TwTrained) trained = path ? load(path, error) : train(typing, samples, error);
    g_autofree char *draft = tw_folder_draft(folder, MODEL_FILE);
    if (!trained || !tw_trained_bind(trained, samples->features, path ? path : MODEL_FILE, error) ||
        (save && !(tw_model_save(trained->model->members, trained->description, draft, error) &&
                   tw_folder_publish(folder, MODEL_FILE, typing->inventory->key, NULL, error))))
        return false;
    const TwSampleTable *table = typing->table;
    g_autofree uint8_t *valid = memset(g_malloc(table->count), 1, table->count);
    g_autofree uint32_t *rows = g_new(uint32_t, table->count);
    size_t count = 0;
    for (size_t f = 0; f < trained->model->feature_count; f++)
        tw_column_mask(table->features[trained->places[f]], table->count, valid);
    for (uint32_t row = 0; row < table->count; count += valid[row++])
        rows[count] = row;
    g_auto(TwEstimates) estimates = tw_estimates_new(count);
    tw_trained_estimate(trained, table->features, rows, count, &estimates);
    for (size_t i = 0; i < count; i++) {
        typing->types[rows[i]] = estimates.value[i];
        typing->confidence[rows[i]] = estimates.spread[i];
    }
    typing->classes = json_incref(json_object_get(trained->description, "classes"));
    return true;
}

typedef struct {
    const TwInventory *inventory;
    const TwNetwork *network;
    const TwSelection *bands;
} Viewer;

/* The result is the type and the confidence in it. */
static bool view_object(void *data, size_t object, GByteArray *result, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const Viewer *viewer = data;
    g_autofree float *chip = tw_object_chip(viewer->bands, tw_object(viewer->inventory->objects, object)->reach,
                                            viewer->inventory->buffer, viewer->network->side, error);
    float answers[TW_MOST_CLASSES];
    if (!chip || !tw_network_run(viewer->network, chip, answers, error))
        return false;
    size_t best = 0;
    for (size_t k = 1; k < viewer->network->answers; k++)
        best = answers[k] > answers[best] ? k : best;
    tw_put(result, (float[]){(float)best, answers[best]}, 2 * sizeof(float));
    return true;
}

static bool view_objects(Typing *typing, Viewer *viewer, GError **error)
{
    TwInventory *inventory = typing->inventory;
    size_t count = inventory->objects->items->len;
    g_autofree TwKey *keys = g_new(TwKey, count);
    for (size_t i = 0; i < count; i++) {
        TwWindow reach = tw_object(inventory->objects, i)->reach;
        keys[i] = tw_selection_key(viewer->bands, tw_window_grow(tw_object_square(reach, inventory->buffer), 1), NULL);
        TW_KEY_ADD(&keys[i], viewer->network->key);
    }
    tw_key_add(&inventory->key, keys, count * sizeof *keys);
    bool viewed = tw_journal_map(inventory->map->set.journal, &(TwTasks){"types", count, .context = viewer}, keys,
                                 view_object, error);
    tw_graph_release(inventory->job->inputs->graph);
    if (!viewed)
        return false;
    for (size_t i = 0; viewed && tw_is_root() && i < count; i++) {
        g_autoptr(GBytes) result = tw_journal_read(inventory->map->set.journal, keys[i], error);
        TwCursor cursor = (viewed = result != NULL) ? tw_cursor(result) : (TwCursor){0};
        TW_TAKE(&cursor, typing->types[i]);
        TW_TAKE(&cursor, typing->confidence[i]);
    }
    return tw_agree(viewed, error);
}

static bool type_by_network(Typing *typing, const char *path, GError **error)
{
    const TwInventory *inventory = typing->inventory;
    const TwJob *job = inventory->job;
    g_autoptr(TwNetwork) network =
        tw_load_network(path, NULL, inventory->statistics ? inventory->statistics->feature_count : 0, error);
    if (!network)
        return false;
    const json_t *names = json_object_get(network->facts, "features"),
                 *classes = json_object_get(network->facts, "classes");
    typing->classes = json_incref((json_t *)(classes ? classes : inventory->types));
    if (network->by_pixel || network->answers != json_array_size(typing->classes))
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: must give one class for a whole image, of those that it or objects.reference names", path);
    g_autoptr(TwSelection) bands =
        tw_selection_plain(job->inputs->graph, names ? names : json_object_get(inventory->settings, "statistics"),
                           tw_job_epoch(job, inventory->epoch), "objects.model", error);
    if (bands && bands->feature_count != network->channels)
        return tw_fail(error, TW_ERROR_INPUT, "%s: takes %zu channels, and the layers that it names have %zu", path,
                       network->channels, bands->feature_count);
    return bands && view_objects(typing, &(Viewer){inventory, network, bands}, error);
}

static void report_types(const Typing *typing, const TwSamples *samples)
{
    const TwInventory *inventory = typing->inventory;
    json_t *counts = json_object();
    TW_JSON_EACH (row, inventory->rows) {
        const char *type =
            isnan(typing->types[row_index])
                ? ""
                : tw_json_text(json_array_get(typing->classes, (size_t)typing->types[row_index]), "name");
        json_object_update_new(row, json_pack("{ss so}", "type", type, "type_confidence",
                                              tw_json_real(round(1e4 * typing->confidence[row_index]) / 100)));
        json_object_set_new(counts, *type ? type : "no type",
                            json_integer(json_integer_value(json_object_get(counts, *type ? type : "no type")) + 1));
    }
    json_object_set_new(inventory->report, "types", counts);
    const GArray *holdout = samples->rows[TW_HOLDOUT];
    g_autofree float *pairs = g_new(float, 2 * holdout->len + 1);
    for (guint i = 0; i < holdout->len; i++) {
        uint32_t row = g_array_index(holdout, uint32_t, i);
        const char *type = tw_json_text(json_array_get(inventory->rows, (size_t)samples->table->groups[row]), "type");
        int place = tw_find_class(inventory->types, type);
        pairs[i] = place < 0 ? NAN : (float)place;
        pairs[holdout->len + i] = samples->table->labels[row];
    }
    if (inventory->types)
        json_object_set_new(inventory->report, "accuracy",
                            tw_accuracy_json(pairs, pairs + holdout->len, holdout->len, inventory->types));
}

bool tw_type_objects(TwInventory *inventory, GError **error)
{
    size_t count = inventory->objects->items->len;
    json_auto_t *changes = json_pack("{sO?}", "model", json_object_get(inventory->settings, "model"));
    g_auto(Typing) typing = {inventory, tw_config_vary(inventory->job->config, changes, error),
                             .types = g_new(float, 2 * count + 1)};
    if (!typing.config || count == 0)
        return typing.config != NULL;
    typing.confidence = typing.types + count;
    tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, typing.types}, 2 * count);
    const char *path = tw_json_text(typing.config->values, "model.path");
    bool by_network = tw_json_is(typing.config->values, "model.kind", "onnx");
    if (by_network ? !tw_json_at(typing.config->values, "layers.network") : !path && !inventory->reference)
        return tw_config_fail(typing.config, "objects.model", error,
                              "needs objects.reference to learn from, or the `path` of a trained model");
    if (by_network && !type_by_network(&typing, tw_json_text(typing.config->values, "layers.network.network"), error))
        return false;
    if (path && tw_is_root())
        tw_path_stamp(path, &inventory->key);
    tw_key_add_json(&inventory->key, json_object_get(typing.config->values, "validation"));
    tw_key_add_json(&inventory->key, json_object_get(typing.config->values, "chips"));
    tw_key_add_json(&inventory->key, json_object_get(typing.config->values, "seed"));
    tw_broadcast(&inventory->key, sizeof inventory->key);
    bool save = !by_network && !path && !tw_folder_is_current(inventory->job->folder, MODEL_FILE, inventory->key);

    typing.table = tw_is_root() ? make_table(inventory) : NULL;
    g_autoptr(TwSamples) samples = tw_is_root() ? make_samples(&typing, !by_network, error) : NULL;
    bool typed = samples && (by_network || type_by_figures(&typing, samples, save, error));
    if (typed)
        report_types(&typing, samples);
    return tw_agree(typed || !tw_is_root(), error);
}
