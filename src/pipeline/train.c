/* The stage `train`: a task for each member of the model. */
#include "base/bytes.h"
#include "base/message.h"
#include "cluster/cluster.h"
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

static GPtrArray *finish_model(TwJob *job, const TwFit *fit, const TwKey *keys, TwKey key, json_t **description,
                               GError **error)
{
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
    g_autofree char *draft = tw_folder_draft(job->folder, "model.h5");
    if (!own || !tw_model_save(members, own, draft, error) ||
        !tw_folder_publish(job->folder, "model.h5", key, NULL, error))
        return NULL;
    *description = json_incref(own);
    return g_steal_pointer(&members);
}

static TwTrained *train_model(TwJob *job, const TwSamples *samples, TwKey key, GError **error)
{
    g_autoptr(TwFit) fit = tw_fit_new(job->config, samples, samples->rows[TW_TRAINING], NULL, error);
    TwJournal *journal = fit ? tw_job_journal(job, TW_MODELS_JOURNAL, error) : NULL;
    if (!journal)
        return NULL;
    size_t count = (size_t)tw_member_count(fit->kind, &fit->settings);
    g_autofree TwKey *keys = g_new(TwKey, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = key;
        TW_KEY_ADD(&keys[i], i);
    }
    if (!tw_journal_map(journal, &(TwTasks){"train", count, .context = fit}, keys, train_member, error))
        return NULL;
    json_t *description = NULL;
    GPtrArray *members = tw_is_root() ? finish_model(job, fit, keys, key, &description, error) : NULL;
    return tw_agree(members || !tw_is_root(), error) ? share_model(members, description) : NULL;
}

static TwTrained *find_model(TwJob *job, TwSamples **samples, GError **error)
{
    const char *given = tw_json_text(job->config->values, "model.path");
    if (given)
        return load_model(given, error);
    TwKey key = tw_model_key(job, job->inputs, job->config);
    g_autofree char *path = tw_folder_file(job->folder, "model.h5");
    if (tw_folder_is_current(job->folder, "model.h5", key))
        return load_model(path, error);
    if (!*samples && !(*samples = tw_samples_load(job, job->inputs, error)))
        return NULL;
    return train_model(job, *samples, key, error);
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
             (const char *const[]){"kind", "target", "settings", "training_pixels", "classes", NULL};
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
    g_autoptr(TwTrained) trained = find_model(job, samples, error);
    const char *given = tw_json_text(job->config->values, "model.path");
    json_auto_t *features = job->region ? tw_selection_describe(tw_inputs_selection(job->inputs, 0)) : NULL;
    if (!trained || (features && !tw_trained_bind(trained, features, given ? given : "model.h5", error)))
        return NULL;
    TwKey key = tw_trained_key(trained);
    TW_KEY_ADD(&job->result_key, key);
    json_object_set_new(job->summary, "model", summarise(trained));
    if (!given)
        tw_json_put(job->summary, "accuracy.inner",
                    json_incref(json_object_get(trained->description, "inner_accuracy")));
    return g_steal_pointer(&trained);
}
