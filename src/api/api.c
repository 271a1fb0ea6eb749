#include "tilewood/tilewood.h"

#include "base/isa.h"
#include "base/stop.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "pipeline/run.h"
#include "pipeline/trained.h"
#include "store/model_file.h"

#include <math.h>

enum { ROWS_AT_ONCE = 4 * TW_BATCH };

struct tw_predictor {
    TwTrained *trained;
};

const char *tw_version(void)
{
    return TW_VERSION;
}

static tw_status conclude(const GError *error, char **message)
{
    if (message)
        *message = error ? strdup(error->message) : NULL;
    return error ? (tw_status)tw_exit_status(error) : TW_DONE;
}

static bool run(const char *config_path, const char *stage, const char *const *overrides, GError **error)
{
    int last = tw_choice_index(stage, TW_STAGE_NAMES);
    if (last < 0)
        return tw_fail(error, TW_ERROR_USAGE, "there is no stage '%s'", stage);
    g_autoptr(TwConfig) config = tw_agree(tw_isa_select(g_getenv("TILEWOOD_SIMD"), error), error)
                                     ? tw_load_config(config_path, overrides, error)
                                     : NULL;
    return config && tw_run_stages(config, (TwStage)last, error);
}

tw_status tw_run(const char *config_path, const char *stage, const char *const *overrides, char **message)
{
    g_autoptr(GError) error = NULL;
    tw_cluster_start(false);
    run(config_path, stage, overrides, &error);
    tw_cluster_finish();
    tw_stop_request(false);
    return conclude(error, message);
}

void tw_stop(void)
{
    tw_stop_request(true);
}

tw_status tw_predictor_open(const char *path, tw_predictor **predictor, char **message)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *description = NULL;
    g_autoptr(GPtrArray) members =
        tw_isa_select(g_getenv("TILEWOOD_SIMD"), &error) ? tw_model_load(path, &description, &error) : NULL;
    TwTrained *trained = members ? tw_trained_new(members, description) : NULL;
    if (members && !trained)
        g_set_error(&error, TW_ERROR, TW_ERROR_INPUT, "%s: the model is damaged", path);
    *predictor = trained ? g_memdup2(&(tw_predictor){trained}, sizeof(tw_predictor)) : NULL;
    return conclude(error, message);
}

void tw_predictor_close(tw_predictor *predictor)
{
    if (predictor)
        tw_trained_free(predictor->trained);
    g_free(predictor);
}

size_t tw_predictor_feature_count(const tw_predictor *predictor)
{
    return predictor->trained->model->feature_count;
}

const char *tw_predictor_feature_name(const tw_predictor *predictor, size_t feature)
{
    return tw_json_text(json_array_get(json_object_get(predictor->trained->description, "features"), feature), "name");
}

void tw_predictor_predict(const tw_predictor *predictor, const float *const *features, size_t count, float *values)
{
    size_t feature_count = tw_predictor_feature_count(predictor);
    g_autofree TwColumn *columns = g_new(TwColumn, feature_count);
    g_autofree uint8_t *valid = g_malloc(ROWS_AT_ONCE);
    g_autofree uint32_t *rows = g_new(uint32_t, ROWS_AT_ONCE + 1);
    g_auto(TwEstimates) estimates = tw_estimates_new(ROWS_AT_ONCE);
    for (size_t first = 0; first < count; first += ROWS_AT_ONCE) {
        size_t run = MIN(ROWS_AT_ONCE, count - first), kept = 0;
        memset(valid, 1, run);
        for (size_t f = 0; f < feature_count; f++)
            tw_column_mask(columns[f] = (TwColumn){TW_FLOAT32, 1, 0, (void *)(features[f] + first)}, run, valid);
        for (uint32_t i = 0; i < run; i++) {
            rows[kept] = i;
            kept += valid[i];
            values[first + i] = NAN;
        }
        tw_trained_estimate(predictor->trained, columns, rows, kept, &estimates);
        tw_trained_name_classes(predictor->trained, estimates.value, kept);
        for (size_t i = 0; i < kept; i++)
            values[first + rows[i]] = estimates.value[i];
    }
}
