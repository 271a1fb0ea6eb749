/* Which metrics a series has, and what they are called. */
#include "graph/series.h"

#include "base/text.h"
#include "models/training.h"

static const double STORED_UNIT = 0.0001; /* of reflectance and of normalised differences */

typedef struct {
    TwNode *node;
    TwSeriesState *state;
    GPtrArray *names; /* of the series */
} Definition;

/* Returns the metric's band, which it may have had already. */
static size_t add_metric(const Definition *definition, TwMetric metric, const char *suffix)
{
    TwSeriesState *state = definition->state;
    g_autofree char *name = g_strconcat(definition->names->pdata[metric.series], "_", suffix, NULL);
    g_strdelimit(name, ".", '_');
    for (size_t band = 0; band < state->metrics->len; band++)
        if (g_str_equal(tw_node_band(definition->node, band)->name, name))
            return band;
    bool own_units = !state->reflectance && (size_t)metric.series < state->band_count;
    metric.scale = own_units ? state->plan.band_keys.step : STORED_UNIT;
    metric.offset = own_units && metric.statistic != TW_DEVIATION ? state->plan.band_keys.centre : 0;
    g_array_append_val(state->metrics, metric);
    tw_node_add_band(definition->node, name, (TwColumn){TW_INT16, metric.scale, metric.offset, NULL});
    return state->metrics->len - 1;
}

static size_t add_percentile(const Definition *definition, int series, double percent)
{
    g_autofree char *suffix = g_strdup_printf("p%g", percent);
    return add_metric(definition, (TwMetric){TW_PERCENTILE, series, .low = (float)percent}, suffix);
}

static void add_statistics(const Definition *definition, int series)
{
    const json_t *settings = definition->state->settings;
    TW_JSON_EACH (percent, json_object_get(settings, "percentiles"))
        add_percentile(definition, series, json_number_value(percent));
    const TwMetric named[] = {{TW_PERCENTILE, series, .low = 0},
                              {TW_PERCENTILE, series, .low = 100},
                              {TW_MEAN_BETWEEN, series, .high = 100},
                              {TW_DEVIATION, series, .low = 0}};
    TW_JSON_EACH (name, json_object_get(settings, "statistics"))
        add_metric(definition, named[tw_choice_index(json_string_value(name), "min|max|mean|sd")],
                   json_string_value(name));
    TW_JSON_EACH (range, json_object_get(settings, "means_between")) {
        int first = (int)json_integer_value(json_array_get(range, 0)),
            last = (int)json_integer_value(json_array_get(range, 1));
        g_autofree char *suffix = g_strdup_printf("mean_p%d_p%d", MIN(first, last), MAX(first, last));
        add_metric(definition,
                   (TwMetric){TW_MEAN_BETWEEN, series, .low = (float)MIN(first, last), .high = (float)MAX(first, last)},
                   suffix);
    }
}

static bool add_ranked(const Definition *definition, const json_t *rule, GError **error)
{
    const char *name = tw_json_text(rule, "of");
    guint ranking = 0;
    if (!g_ptr_array_find_with_equal_func(definition->names, name, g_str_equal, &ranking))
        return tw_node_fail(definition->node, "at_rank", error,
                            "there is no series '%s'; write a band, or a difference such as nd_nir_red", name);
    TW_JSON_EACH (percent, json_object_get(rule, "percentiles")) {
        g_autofree char *suffix = g_strdup_printf("at_%s_p%g", name, json_number_value(percent));
        for (int band = 0; band < (int)definition->state->band_count; band++)
            add_metric(definition, (TwMetric){TW_AT_RANK, band, (int)ranking, .low = (float)json_number_value(percent)},
                       suffix);
    }
    return true;
}

static void list_series(const Definition *definition, const TwPlane *bands)
{
    TwSeriesState *state = definition->state;
    const json_t *differences = json_object_get(state->settings, "differences");
    int count = (int)state->band_count;
    for (int band = 0; band < count; band++) {
        g_array_append_val(state->series, ((TwSeries){band, -1}));
        g_ptr_array_add(definition->names, g_strdup(bands[band].band));
        state->brdf[band] = tw_brdf_of_role[MAX(bands[band].role, 0)];
    }
    for (int shorter = 0; (differences ? json_is_true(differences) : state->reflectance) && shorter < count;
         shorter++) {
        for (int longer = shorter + 1; longer < count; longer++) {
            g_array_append_val(state->series, ((TwSeries){longer, shorter}));
            g_ptr_array_add(definition->names, g_strdup_printf("nd_%s_%s", bands[longer].band, bands[shorter].band));
        }
    }
}

static void add_extras(const Definition *definition, const TwPlane *bands)
{
    static const int PICTURED[3] = {TW_SWIR1, TW_NIR, TW_RED};
    TwSeriesState *state = definition->state;
    for (int colour = 0; colour < 3; colour++) {
        int band = MAX(MIN((int)state->band_count, 3) - 1 - colour, 0);
        for (int i = 0; i < (int)state->band_count; i++)
            band = bands[i].role == PICTURED[colour] ? i : band;
        state->extras[TW_SERIES_RED + colour] = add_percentile(definition, band, 50);
    }
    state->extras[TW_SERIES_OBSERVATIONS] = definition->node->bands->len;
    tw_node_add_band(definition->node, "observations", TW_COLUMN(TW_UINT16));
    state->extras[TW_SERIES_SNOW] = definition->node->bands->len;
    tw_node_add_band(definition->node, "snow", TW_COLUMN(TW_UINT8));
}

bool tw_series_define_bands(TwNode *node, TwSeriesState *state, const TwPlane *bands, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    Definition definition = {node, state, names};
    state->series = g_array_new(FALSE, FALSE, sizeof(TwSeries));
    state->metrics = g_array_new(FALSE, FALSE, sizeof(TwMetric));
    state->plan.band_keys = state->reflectance ? TW_REFLECTANCE_KEYS
                                               : (TwKeyRange){(state->greatest - state->least) / 65000,
                                                              (state->greatest + state->least) / 2};
    list_series(&definition, bands);
    size_t each = json_array_size(json_object_get(state->settings, "percentiles")) +
                  json_array_size(json_object_get(state->settings, "means_between"));
    TW_JSON_EACH (rule, json_object_get(state->settings, "at_rank"))
        each += json_array_size(json_object_get(rule, "percentiles"));
    if (each * names->len > TW_MOST_FEATURES)
        return tw_node_fail(node, NULL, error, "asks for more than %d metrics", TW_MOST_FEATURES);
    for (int series = 0; series < (int)names->len; series++)
        add_statistics(&definition, series);
    TW_JSON_EACH (rule, json_object_get(state->settings, "at_rank"))
        if (!add_ranked(&definition, rule, error))
            return false;
    size_t feature_count = state->metrics->len;
    add_extras(&definition, bands);
    node->feature_count = feature_count;

    state->plan.band_count = state->band_count;
    state->plan.series_count = state->series->len;
    state->plan.series = (const TwSeries *)(void *)state->series->data;
    state->plan.metric_count = state->metrics->len;
    state->plan.brdf = state->nbar ? state->brdf : NULL;
    state->plan.min_observations = (int)tw_json_integer(state->settings, "min_observations", 1);
    return feature_count > 0 || tw_node_fail(node, "percentiles", error, "the series has no metrics");
}
