/* The stage `train`: a task for each member of the model. */
#include "base/bytes.h"
#include "base/message.h"
#include "cluster/cluster.h"
#include "pipeline/ranking.h"
#include "pipeline/stages.h"
#include "store/model_file.h"

static bool train_member(void *context, size_t member, GByteArray *records, uint64_t *tallies, GError **error)
{
    (void)tallies;
    const TwFit *fit = context;
    return fit->kind->train(&fit->settings, &fit->set, (int)member, records, error);
}

/* Takes the root's members and description. */
static TwTrained *share_model(GPtrArray *members, json_t *description)
{
    g_autoptr(GPtrArray) own = members ? members : g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    json_auto_t *shared = tw_broadcast_json(description);
    tw_broadcast_list(own);
    return tw_trained_new(own, shared);
}

static TwTrained *load_model(const char *path, GError **error)
{
    json_t *description = NULL;
    GPtrArray *members = tw_is_root() ? tw_model_load(path, &description, error) : NULL;
    if (!tw_agree(members || !tw_is_root(), error))
        return NULL;
    TwTrained *trained = share_model(members, description);
    return trained ? trained : tw_fail_null(error, TW_ERROR_INPUT, "%s: the model is damaged", path);
}

/* What is being trained, and the file that it goes to. */
typedef struct {
    TwJob *job;
    const TwFit *fit;
    const json_t *ranking;
    const char *name;
    TwKey key;
} Training;

/* Importance by name, and any steps of forward selection. */
static json_t *describe_ranking(const Training *training)
{
    const json_t *numbers = json_object_get(training->ranking, "importance");
    json_t *importance = numbers ? json_object() : NULL;
    TW_JSON_EACH (number, numbers)
        json_object_set(importance,
                        tw_json_text(json_array_get(training->fit->samples->features, number_index), "name"), number);
    return !numbers ? NULL
                    : json_pack("{sO so sO*}", "repeats", json_object_get(training->ranking, "repeats"), "importance",
                                importance, "steps", json_object_get(training->ranking, "steps"));
}

static GPtrArray *finish_model(const Training *training, const TwKey *keys, json_t **description, GError **error)
{
    const TwFit *fit = training->fit;
    TwJob *job = training->job;
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (int i = 0; i < tw_member_count(fit->kind, &fit->settings); i++) {
        GBytes *member = tw_journal_read(job->journals[TW_MODELS_JOURNAL], keys[i], error);
        if (!member)
            return NULL;
        g_ptr_array_add(members, member);
    }
    g_autoptr(TwModel) model = tw_model_new(fit->kind, fit->set.feature_count, fit->set.class_count, members);
    if (!model)
        return tw_fail_null(error, TW_ERROR_FAILED, "%s did not converge on these samples", fit->kind->name);
    json_auto_t *own = tw_describe_model(fit, model, TW_DESCRIBE_FULLY, error);
    json_object_set_new(own, "permutation", describe_ranking(training));
    json_object_set_new(own, "split", tw_describe_split(fit->samples->table));
    json_object_set_new(own, "epoch", tw_epoch_of_scale(job));
    g_autofree char *draft = tw_folder_draft(job->folder, training->name);
    if (!own || !tw_model_save(members, own, draft, error) ||
        !tw_folder_publish(job->folder, training->name, training->key, NULL, error))
        return NULL;
    *description = json_incref(own);
    return g_steal_pointer(&members);
}

/* A model is held twice: as stored, and as laid out for mapping. */
static bool check_memory(const TwJob *job, const TwKey *keys, size_t count, GError **error)
{
    uint64_t needed = TW_OTHER_MEMORY;
    for (size_t i = 0; i < count; i++)
        needed += 2 * tw_journal_find(job->journals[TW_MODELS_JOURNAL], keys[i])->size;
    return needed <= (uint64_t)tw_json_integer(job->given->values, "memory", INT64_MAX) ||
           tw_config_fail(job->given, "memory", error,
                          "the model needs %d MB; raise this, or lower model.trees or model.max_rows",
                          (int)(needed >> 20) + 1);
}

static TwTrained *train_model(const Training *training, GError **error)
{
    size_t count = (size_t)tw_member_count(training->fit->kind, &training->fit->settings);
    g_autofree TwKey *keys = g_new(TwKey, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = training->key;
        TW_KEY_ADD(&keys[i], i);
    }
    if (!tw_journal_map(training->job->journals[TW_MODELS_JOURNAL],
                        &(TwTasks){"train", count, .context = (void *)training->fit}, keys, train_member, error) ||
        !check_memory(training->job, keys, count, error))
        return NULL;
    json_t *description = NULL;
    GPtrArray *members = tw_is_root() ? finish_model(training, keys, &description, error) : NULL;
    return tw_agree(members || !tw_is_root(), error) ? share_model(members, description) : NULL;
}

/* With model.per_epoch, `part` is an epoch. */
static TwTrained *find_model(TwJob *job, size_t part, bool per_epoch, TwSamples **samples, GError **error)
{
    g_autofree char *name = g_strconcat(per_epoch ? tw_job_layer_name(job, "model", part) : "model", ".h5", NULL);
    g_autofree char *path = tw_folder_file(job->folder, name);
    TwKey key = tw_model_key(job, job->inputs, job->config);
    TW_KEY_ADD(&key, part);
    if (tw_folder_is_current(job->folder, name, key))
        return load_model(path, error);
    if (!*samples && !(*samples = tw_samples_load(job, job->inputs, error)))
        return NULL;
    json_auto_t *ranking = tw_rank_features(job, job->inputs, job->config, *samples, true, error);
    g_autoptr(TwFit) whole = ranking ? tw_fit_chosen(job->config, *samples, ranking, error) : NULL;
    g_autoptr(TwFit) fit = whole ? tw_fit_part(whole, part, error) : NULL;
    return fit ? train_model(&(Training){job, fit, ranking, name, key}, error) : NULL;
}

/* With no reference to say what its outputs are, a network is taken at its word. */
static TwTrained *adopt_network(const TwJob *job, GError **error)
{
    json_auto_t *features = job->region ? tw_selection_describe(tw_inputs_selection(job->inputs, 0)) : NULL;
    const json_t *meaning = json_object_get(json_array_get(features, 0), "meaning");
    json_auto_t *classes = json_copy(json_object_get(meaning, "classes"));
    for (size_t k = 0;
         !json_object_get(meaning, "classes") && json_array_size(features) > 1 && k < json_array_size(features); k++)
        json_array_append_new(classes = classes ? classes : json_array(),
                              json_pack("{si so}", "code", (int)k, "name", json_sprintf("%zu", k)));
    json_auto_t *description = json_pack("{ss ss sO sO*}", "kind", "onnx", "target", classes ? "class" : "value",
                                         "features", features, "classes", classes);
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_ptr_array_add(members, g_bytes_new(NULL, 0));
    TwTrained *trained = json_object_get(meaning, "network") ? tw_trained_new(members, description) : NULL;
    if (!trained)
        tw_config_fail(job->config, "model.kind", error,
                       "give the network's file as model.path, or a `network` layer as the only feature");
    return trained;
}

static TwTrained *find_models(TwJob *job, TwSamples **samples, GError **error)
{
    const char *given = tw_json_text(job->config->values, "model.path");
    if (tw_is_pretrained(job->config))
        return given ? load_model(given, error) : adopt_network(job, error);
    bool per_epoch = tw_json_flag(job->config->values, "model.per_epoch") && job->epochs;
    g_autoptr(TwTrained) first = NULL;
    TwTrained **next = &first;
    for (size_t part = 0; part < (per_epoch ? json_array_size(job->epochs) : 1); part++, next = &(*next)->next)
        if (!(*next = find_model(job, part, per_epoch, samples, error)))
            return NULL;
    return g_steal_pointer(&first);
}

TwKey tw_model_key(const TwJob *job, const TwInputs *inputs, const TwConfig *config)
{
    TwKey key = tw_samples_key(job, inputs);
    tw_key_add_text(&key, TW_VERSION);
    tw_key_add_json(&key, json_object_get(config->values, "model"));
    tw_key_add_json(&key, json_object_get(config->values, "seed"));
    return key;
}

static json_t *summarise(const TwTrained *trained)
{
    json_t *summary = json_object(), *importance = json_object();
    for (const char *const *key =
             (const char *const[]){"kind", "target", "settings", "training_pixels", "classes", "permutation", NULL};
         *key; key++)
        json_object_set(summary, *key, json_object_get(trained->description, *key));
    TW_JSON_EACH (feature, json_object_get(trained->description, "features"))
        json_object_set(importance, tw_json_text(feature, "name"), json_object_get(feature, "importance"));
    json_object_set_new(summary, "importance", importance);
    return summary;
}

TwTrained *tw_stage_train(TwJob *job, TwSamples **samples, GError **error)
{
    tw_job_clock(job, "train");
    g_autoptr(TwTrained) trained = find_models(job, samples, error);
    const char *given = tw_json_text(job->config->values, "model.path");
    json_auto_t *features = job->region ? tw_selection_describe(tw_inputs_selection(job->inputs, 0)) : NULL;
    if (!trained || (features && !tw_trained_bind(trained, features, given ? given : "model.h5", error)))
        return NULL;
    TwKey key = tw_trained_key(trained);
    TW_KEY_ADD(&job->result_key, key);
    json_object_set_new(job->summary, "model", summarise(trained));
    if (!tw_is_pretrained(job->config))
        tw_json_put(job->summary, "accuracy.inner",
                    json_incref(json_object_get(trained->description, "inner_accuracy")));
    return g_steal_pointer(&trained);
}
