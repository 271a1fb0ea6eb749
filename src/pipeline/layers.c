#include "pipeline/layers.h"

#include "base/text.h"
#include "pipeline/map.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

enum { MAPPED, PERMANENT_SNOW, NOT_MAPPED };

static json_t *named_flags(const char *meaning, const char *first, const json_t *others)
{
    json_auto_t *classes = json_pack("[{si ss}]", "code", 0, "name", first);
    TW_JSON_EACH (name, others)
        json_array_append_new(classes, json_pack("{si sO}", "code", (int)name_index + 1, "name", name));
    return tw_class_attributes(meaning, classes);
}

static json_t *quantity(const char *meaning, bool percent)
{
    return json_pack("{ss ss*}", "long_name", meaning, "units", percent ? "percent" : NULL);
}

static json_t *layer_attributes(const TwJob *job, const TwTrained *trained, TwLayerRole role)
{
    bool cover = trained->target == TW_COVER;
    json_auto_t *qualities = json_pack("[ss]", "permanent snow", "not mapped");
    json_auto_t *directions = json_pack("[ss]", "loss", "gain");
    switch (role) {
    case TW_MAIN_LAYER:
        return trained->target == TW_CLASS
                   ? tw_class_attributes("class", json_object_get(trained->description, "classes"))
                   : quantity(cover ? "tree cover" : "mapped value", cover);
    case TW_LOW_LAYER:
    case TW_HIGH_LAYER:
        return quantity(role == TW_LOW_LAYER ? "lower end of the 90 % interval" : "upper end of the 90 % interval",
                        cover);
    case TW_CONFIDENCE_LAYER:
        return quantity("confidence in the class", true);
    case TW_NOVELTY_LAYER:
        return quantity("features outside the range of the training data", true);
    case TW_OBSERVATIONS_LAYER:
        return quantity("usable observations", false);
    case TW_QUALITY_LAYER:
        return named_flags("how the pixel was mapped", "by the model", qualities);
    case TW_CHANGE_LAYER:
        return quantity("last epoch minus first", cover);
    case TW_SIGNIFICANT_LAYER:
        return named_flags("change that exceeds its uncertainty", "none", directions);
    default:
        return named_flags("epoch of the greatest loss that exceeds its uncertainty", "none", job->epochs);
    }
}

bool tw_layer_describe(const TwJob *job, const TwTrained *trained, TwLayerRole role, TwBand *band, json_t **attributes)
{
    const json_t *classes = json_object_get(trained->description, "classes");
    bool cover = trained->target == TW_COVER, series = tw_inputs_selection(job->inputs, 0)->observations >= 0;
    bool intervals = trained->intervals.below.count > 0, change = job->inputs->selections->len > 1 && !classes;
    TwType type = trained->target == TW_VALUE ? TW_FLOAT32 : tw_class_type(classes);
    const struct {
        const char *name; /* one that starts with '_', or is empty, follows the target's */
        TwType type;
        bool exists;
    } LAYERS[TW_LAYER_ROLES] = {
        {"", type, true},
        {"_low", type, intervals},
        {"_high", type, intervals},
        {"confidence", TW_UINT8, classes},
        {"novelty", TW_UINT8, !g_str_equal(trained->model->kind->name, "onnx")},
        {"observations", TW_UINT16, series},
        {"quality", TW_UINT8, series && cover},
        {"_change", cover ? TW_INT16 : TW_FLOAT32, change},
        {"change_significant", TW_UINT8, change && intervals},
        {"loss_epoch", TW_UINT8, change && intervals},
    };
    g_autofree char *name =
        g_strconcat(g_ascii_isalpha(*LAYERS[role].name) ? "" : tw_choice(TW_TARGET_NAMES, (int)trained->target),
                    LAYERS[role].name, NULL);
    *band = (TwBand){g_intern_string(name), TW_COLUMN(LAYERS[role].type)};
    *attributes = LAYERS[role].exists ? layer_attributes(job, trained, role) : NULL;
    return LAYERS[role].exists;
}

static void scatter(const float *from, const uint32_t *rows, size_t count, size_t pixels, float *to)
{
    if (count == pixels) {
        memcpy(to, from, count * sizeof *to);
        return;
    }
    tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, to}, pixels);
    for (size_t i = 0; i < count; i++)
        to[rows[i]] = from[i];
}

/* Ground that was never seen free of snow has no trees. */
static void flag_quality(const TwSelection *selection, const TwColumn *columns, const uint8_t *valid, size_t pixels,
                         float *const *values, uint64_t *tallies)
{
    const uint16_t *observations = columns[selection->observations].data;
    const uint8_t *snow = columns[selection->snow].data;
    for (size_t i = 0; i < pixels; i++) {
        bool treeless = observations[i] == 0 && snow[i] == 1;
        values[TW_QUALITY_LAYER][i] = valid[i]                        ? MAPPED
                                      : treeless                      ? PERMANENT_SNOW
                                      : observations[i] == UINT16_MAX ? NAN
                                                                      : NOT_MAPPED;
        if (treeless)
            values[TW_MAIN_LAYER][i] = values[TW_LOW_LAYER][i] = values[TW_HIGH_LAYER][i] = 0;
        tallies[TW_SNOW] += treeless;
    }
}

void tw_layers_estimate(const TwTrained *trained, const TwSelection *selection, const TwColumn *columns, uint8_t *valid,
                        size_t pixels, float *const *values, uint64_t *tallies)
{
    g_autofree uint32_t *rows = g_new(uint32_t, pixels + 1);
    g_autofree uint8_t *novelty = g_malloc(pixels);
    size_t count = 0;
    tw_count_valid(selection, columns, valid, pixels, tallies);
    for (size_t i = 0; i < pixels; i++) {
        rows[count] = (uint32_t)i;
        count += valid[i];
    }
    g_auto(TwEstimates) estimates = tw_estimates_new(count);
    tw_trained_estimate(trained, columns, rows, count, &estimates);
    if (trained->target == TW_CLASS) {
        tw_trained_name_classes(trained, estimates.value, count);
        for (size_t i = 0; i < count; i++)
            estimates.spread[i] *= 100;
        scatter(estimates.spread, rows, count, pixels, values[TW_CONFIDENCE_LAYER]);
    }
    scatter(estimates.value, rows, count, pixels, values[TW_MAIN_LAYER]);
    scatter(estimates.low, rows, count, pixels, values[TW_LOW_LAYER]);
    scatter(estimates.high, rows, count, pixels, values[TW_HIGH_LAYER]);
    tw_trained_novelty(trained, columns, pixels, novelty);
    for (size_t i = 0; i < pixels; i++)
        values[TW_NOVELTY_LAYER][i] = valid[i] ? (float)novelty[i] : NAN;
    if (selection->observations >= 0)
        tw_column_to_float(columns[selection->observations], pixels, values[TW_OBSERVATIONS_LAYER]);
    if (selection->observations >= 0 && trained->target == TW_COVER)
        flag_quality(selection, columns, valid, pixels, values, tallies);
}

/* -1 or 1 for a fall or rise that exceeds the two intervals' reaches towards each other, added as independent errors.
 */
static int direction(float *const before[3], float *const *now, size_t i, float caution)
{
    float change = now[TW_MAIN_LAYER][i] - before[TW_MAIN_LAYER][i];
    float then = before[change < 0 ? TW_LOW_LAYER : TW_HIGH_LAYER][i] - before[TW_MAIN_LAYER][i];
    float own = now[change < 0 ? TW_HIGH_LAYER : TW_LOW_LAYER][i] - now[TW_MAIN_LAYER][i];
    return change * change > caution * caution * (then * then + own * own) ? (change < 0 ? -1 : 1) : 0;
}

void tw_history_add(TwHistory *history, size_t pixels, float *const *values)
{
    /* Each step between epochs is another chance of a false loss, so together they get the 5 % of one (Bonferroni). */
    float caution =
        (float)(gsl_cdf_ugaussian_Qinv(0.05 / (double)MAX(history->steps, 1)) / gsl_cdf_ugaussian_Qinv(0.05));
    if (history->epochs == 0) {
        history->greatest_loss = g_new0(float, 7 * pixels);
        for (size_t role = 0; role < 3; role++) {
            history->first[role] =
                memcpy(history->greatest_loss + (1 + role) * pixels, values[role], pixels * sizeof(float));
            history->previous[role] =
                memcpy(history->greatest_loss + (4 + role) * pixels, values[role], pixels * sizeof(float));
        }
        tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, values[TW_LOSS_EPOCH_LAYER]}, pixels);
    }
    for (size_t i = 0; history->epochs > 0 && i < pixels; i++) {
        float change = values[TW_CHANGE_LAYER][i] = values[TW_MAIN_LAYER][i] - history->first[TW_MAIN_LAYER][i];
        float loss = history->previous[TW_MAIN_LAYER][i] - values[TW_MAIN_LAYER][i];
        int overall = direction(history->first, values, i, 1);
        values[TW_SIGNIFICANT_LAYER][i] = isnan(change) ? NAN : overall < 0 ? 1.0F : (float)(2 * overall);
        if (!isnan(loss) && isnan(values[TW_LOSS_EPOCH_LAYER][i]))
            values[TW_LOSS_EPOCH_LAYER][i] = 0;
        if (loss > history->greatest_loss[i] && direction(history->previous, values, i, caution) < 0) {
            history->greatest_loss[i] = loss;
            values[TW_LOSS_EPOCH_LAYER][i] = (float)history->epochs + 1;
        }
        for (size_t role = 0; role < 3 && !isnan(values[TW_MAIN_LAYER][i]);
             role++) /* an epoch with no value is passed over */
            history->previous[role][i] = values[role][i];
    }
    history->epochs++;
}

void tw_history_clear(TwHistory *history)
{
    g_free(history->greatest_loss);
}
