/* The report's section on the features. */
#include "base/json.h"
#include "report/page.h"

#include <math.h>

enum { MOST_BARS = 15 };

/* The greatest few, in order. */
static json_t *top_bars(const json_t *all, double scale)
{
    json_auto_t *left = json_copy((json_t *)all);
    json_t *bars = json_object(), *value = NULL;
    while (json_object_size(bars) < MOST_BARS && json_object_size(left) > 0) {
        const char *name = NULL, *best = NULL;
        json_object_foreach (left, name, value)
            best = !best || json_number_value(value) > json_number_value(json_object_get(left, best)) ? name : best;
        json_object_set_new(bars, best, json_real(scale * json_number_value(json_object_get(left, best))));
        json_object_del(left, best);
    }
    return bars;
}

/* The importance of each series or layer: "nd_nir_red" for nd_nir_red_p50, and "scene" for scene.red. */
static json_t *sum_by_source(json_t *importance)
{
    json_t *sums = json_object(), *value = NULL;
    const char *name = NULL;
    json_object_foreach (importance, name, value) {
        g_auto(GStrv) parts = g_regex_split_simple("\\.|_(?:p\\d|m(?:in|ax|ean)|sd|at_)", name, 0, 0);
        const char *source = parts[0] ? parts[0] : name;
        json_object_set_new(sums, source,
                            json_real(json_number_value(json_object_get(sums, source)) + json_number_value(value)));
    }
    return sums;
}

/* Along the wavelengths if the first feature has one, and otherwise along the features. Where bands were left out, the
 * line has a gap. */
static json_t *along_features(const json_t *plot, const json_t *values, const json_t *by_name, double scale)
{
    const json_t *wavelengths = json_object_get(plot, "wavelengths");
    bool spectral = json_is_number(json_array_get(wavelengths, 0));
    double last = NAN, step = INFINITY;
    json_t *points = json_array();
    TW_JSON_EACH (name, json_object_get(plot, "names")) {
        const json_t *value =
            values ? json_array_get(values, name_index) : json_object_get(by_name, json_string_value(name));
        double x = spectral ? json_number_value(json_array_get(wavelengths, name_index)) : (double)name_index + 1;
        if (x == 0)
            continue;
        if (json_array_size(wavelengths) > 30 && (x - last > 3 * step || x < last))
            json_array_append_new(points, json_array());
        json_array_append_new(points, json_pack("[fo]", x,
                                                tw_json_real(scale * (json_is_number(value) ? json_number_value(value)
                                                                      : values              ? NAN
                                                                                            : 0))));
        step = x > last ? x - last : INFINITY;
        last = x;
    }
    return points;
}

static void add_spectra(TwPage *page, const json_t *plot, const json_t *importance, double scale)
{
    bool spectral = json_is_number(json_array_get(json_object_get(plot, "wavelengths"), 0));
    TwAxis x = {spectral ? "Wavelength" : "Feature, in the order of the config"};
    json_auto_t *lines = json_object();
    json_auto_t *line = json_pack("{so}", "", along_features(plot, NULL, importance, scale));
    const char *name = NULL;
    json_t *means = NULL;
    json_object_foreach (json_object_get(plot, spectral ? "means" : "scaled_means"), name, means)
        json_object_set_new(lines, name, along_features(plot, means, NULL, 1));
    if (json_array_size(json_object_get(plot, "names")) > MOST_BARS)
        tw_line_chart(page, spectral ? "Importance by wavelength" : "Importance of every feature", x,
                      (TwAxis){"Importance, %"}, line);
    tw_line_chart(page, "The mean of each class", x,
                  (TwAxis){spectral ? "Value" : "Standard deviations from the mean of all"}, lines);
    tw_correlation_chart(page, "Correlations of the features", json_object_get(plot, "correlations"));
}

void tw_section_features(TwPage *page)
{
    json_t *shuffled = tw_json_at(page->summary, "model.permutation.importance"),
           *steps = tw_json_at(page->summary, "model.permutation.steps");
    json_t *importance = shuffled ? shuffled : tw_json_at(page->summary, "model.importance");
    if (!importance || tw_json_is(page->summary, "model.kind", "onnx"))
        return;
    json_auto_t *sources = sum_by_source(importance);
    double scale = shuffled && !page->classes ? 1 : 100;
    const char *unit = scale == 1 ? "" : "%";
    size_t used = json_object_size(tw_json_at(page->summary, "model.importance"));
    tw_html(page, "<section><h2>Which features matter</h2>");
    if (used < json_object_size(importance))
        tw_html(page, "<p>The model keeps the %zu most important of %zu. The hold-out had no say in that.</p>", used,
                json_object_size(importance));
    tw_html(page, "<div class=\"figures\">");
    tw_bar_chart(page,
                 !shuffled       ? "Share of the deviance that the splits removed"
                 : page->classes ? "Accuracy lost when a feature is shuffled"
                                 : "Rise of the mean squared error when a feature is shuffled",
                 top_bars(importance, scale), unit);
    if (json_object_size(sources) > 1 && json_object_size(sources) < json_object_size(importance))
        tw_bar_chart(page, "The same, summed for each series or layer", top_bars(sources, scale), unit);
    json_auto_t *line = json_pack("{sO*}", "", steps);
    if (steps)
        tw_line_chart(page, "Adding features in order of importance", (TwAxis){"Features"},
                      (TwAxis){page->classes ? "Share of pixels wrong, in training" : "RMSE, in training"}, line);
    if (json_object_get(page->plots, "features") && json_object_size(importance) > 1)
        add_spectra(page, json_object_get(page->plots, "features"), importance, scale);
    tw_html(page, "</div></section>\n");
}
