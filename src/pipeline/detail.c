/* One small window mapped from each of the compared sets of features, for the report to show side by side. */
#include "base/bytes.h"
#include "cluster/cluster.h"
#include "pipeline/layers.h"
#include "pipeline/stages.h"
#include "raster/crs.h"

#include <math.h>

enum { SIDE = 160, MOST_DETAILS = 8 };

typedef struct {
    TwJob *job;
    const TwInputs *inputs;
    const TwFit *fit;
    TwWindow window;
} Detail;

/* In the block with the most reference, whose features are likely to be in the cache. */
static TwWindow busiest_pixel(TwJob *job, const TwInputs *inputs)
{
    uint64_t best = 0;
    for (guint i = 0; i < inputs->tasks->len; i++) {
        const TwSampleTask *task = &g_array_index(inputs->tasks, TwSampleTask, i);
        best = MAX(best, tw_journal_find(job->journals[TW_SAMPLES_JOURNAL], task->key)->tallies[TW_LABELLED] << 32 |
                             task->block);
    }
    TwWindow block = tw_region_block(job->region, (uint32_t)best)->window;
    return (TwWindow){block.column + block.width / 2, block.row + block.height / 2, 1, 1};
}

static bool choose_window(TwJob *job, const TwInputs *inputs, TwWindow *window, GError **error)
{
    const TwGrid *grid = &job->region->grid;
    const json_t *place = tw_json_at(job->given->values, "report.detail");
    double x = json_number_value(json_array_get(place, 0)), y = json_number_value(json_array_get(place, 1));
    TwWindow centre = place ? tw_grid_window(grid, (TwBox){x, y, x, y}) : busiest_pixel(job, inputs);
    if (!tw_window_meets(centre, grid->extent) && fabs(x) <= 180 && fabs(y) <= 90)
        centre = tw_crs_window(grid, tw_crs_degrees(), (TwBox){x, y, x, y});
    if (!tw_window_meets(centre, grid->extent) || (place && json_array_size(place) != 2))
        return tw_config_fail(job->given, "report.detail", error,
                              "give the x and y, or the longitude and latitude, of a place in the region");
    *window =
        tw_window_intersection((TwWindow){centre.column - SIDE / 2, centre.row - SIDE / 2, SIDE, SIDE}, grid->extent);
    return true;
}

static bool map_detail(void *data, size_t task, GByteArray *result, uint64_t *tallies, GError **error)
{
    (void)task;
    const Detail *detail = data;
    const TwSelection *selection = tw_inputs_selection(detail->inputs, 0);
    size_t pixels = tw_window_pixels(detail->window);
    g_autoptr(TwTrained) trained = tw_train_alone(detail->fit, TW_DESCRIBE_BARE, error);
    g_autofree uint8_t *valid = g_malloc(pixels);
    TwColumn *columns =
        trained ? tw_block_features(detail->job, selection, detail->window, NULL, false, valid, error) : NULL;
    if (!columns)
        return false;
    g_autofree float *memory = g_new(float, TW_EPOCH_LAYERS *pixels);
    float *values[TW_EPOCH_LAYERS];
    for (size_t role = 0; role < TW_EPOCH_LAYERS; role++)
        values[role] = memory + role * pixels;
    for (size_t f = 0; f < selection->feature_count; f++)
        tw_apply_shift(detail->inputs, 0, f, columns[f], pixels);
    tw_layers_estimate(trained, selection, columns, valid, pixels, values, tallies);
    tw_put(result, values[TW_MAIN_LAYER], pixels * sizeof(float));
    tw_columns_free(columns, selection->bands->len);
    tw_graph_release(detail->inputs->graph);
    return true;
}

static char *caption_of(json_t *labels)
{
    GString *caption = g_string_new("");
    const char *key = NULL;
    json_t *label = NULL;
    json_object_foreach (labels, key, label)
        if (!g_str_has_prefix(key, "model."))
            g_string_append_printf(caption, "%s%s", caption->len ? ", " : "", json_string_value(label));
    return g_string_free(caption, FALSE);
}

bool tw_picture_detail(TwJob *job, const TwInputs *inputs, const TwFit *fit, json_t *labels, GError **error)
{
    Detail detail = {job, inputs, fit, job->detail};
    if (!fit->samples->placed || job->detail_count++ >= MOST_DETAILS)
        return true;
    if (tw_window_is_empty(detail.window) && !choose_window(job, inputs, &detail.window, error))
        return false;
    job->detail = detail.window;
    TwKey key = tw_selection_key(tw_inputs_selection(inputs, 0), detail.window, NULL),
          model = tw_model_key(job, inputs, fit->config);
    TW_KEY_ADD(&key, model);
    TwJournal *journal = job->journals[TW_MODELS_JOURNAL];
    if (!tw_journal_map(journal, &(TwTasks){NULL, 1, .context = &detail}, &key, map_detail, error))
        return false;
    g_autoptr(GBytes) values = tw_is_root() ? tw_journal_read(journal, key, error) : NULL;
    if (values) {
        TwPicture *picture = tw_picture_new("detail", detail.window.width, detail.window.height, 1,
                                            *job->region->grid.crs ? tw_pixel_metres(&job->region->grid) : NAN);
        picture->caption = caption_of(labels);
        picture->classes = json_incref(fit->samples->classes);
        memcpy(picture->values, g_bytes_get_data(values, NULL), tw_window_pixels(detail.window) * sizeof(float));
        g_ptr_array_add(job->pictures, picture);
    }
    return tw_agree(values || !tw_is_root(), error);
}
