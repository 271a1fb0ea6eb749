/* A paragraph that says what this run did, for a paper's methods section. */
#include "report/page.h"

#include <math.h>

typedef enum { EGOROV, ROY_NBAR, ROY_WELD, BREIMAN_BAGGING, BREIMAN_FORESTS, CHEN, OLOFSSON, NIELSEN, WORKS } Work;

static const struct {
    const char *short_form, *full;
} CITATIONS[WORKS] = {
    {"Egorov et al. 2018",
     "Egorov, A. V. et al. (2018). Demonstration of percent tree cover mapping using Landsat Analysis Ready Data (ARD) "
     "and sensitivity with respect to Landsat ARD processing level. Remote Sensing 10, 209."},
    {"Roy et al. 2016", "Roy, D. P. et al. (2016). A general method to normalize Landsat reflectance data to nadir "
                        "BRDF adjusted reflectance. Remote Sensing of Environment 176, 255-271."},
    {"Roy et al. 2010", "Roy, D. P. et al. (2010). Web-enabled Landsat Data (WELD): Landsat ETM+ composited mosaics of "
                        "the conterminous United States. Remote Sensing of Environment 114, 35-49."},
    {"Breiman 1996", "Breiman, L. (1996). Bagging predictors. Machine Learning 24, 123-140."},
    {"Breiman 2001", "Breiman, L. (2001). Random forests. Machine Learning 45, 5-32."},
    {"Chen and Guestrin 2016",
     "Chen, T. and Guestrin, C. (2016). XGBoost: a scalable tree boosting system. Proceedings of KDD 2016, 785-794."},
    {"Olofsson et al. 2014", "Olofsson, P. et al. (2014). Good practices for estimating area and assessing accuracy of "
                             "land change. Remote Sensing of Environment 148, 42-57."},
    {"Nielsen 2007", "Nielsen, A. A. (2007). The regularized iteratively reweighted MAD method for change detection in "
                     "multi- and hyperspectral data. IEEE Transactions on Image Processing 16, 463-478."},
};

static const char *cite(Work work, bool cited[WORKS])
{
    cited[work] = true;
    return CITATIONS[work].short_form;
}

/* "a, b and c". */
static void list(TwPage *page, const json_t *items)
{
    TW_JSON_EACH (item, items) {
        g_autofree char *text = tw_json_display(item);
        tw_html(page, "%s%s", item_index == 0 ? "" : item_index + 1 < json_array_size(items) ? ", " : " and ", text);
    }
}

static void describe_metrics(TwPage *page, const json_t *series)
{
    if (json_array_size(json_object_get(series, "percentiles")) == 0)
        return;
    tw_html(page, "They include the percentiles ");
    list(page, json_object_get(series, "percentiles"));
    tw_html(page, " of ");
    list(page, json_object_get(series, "bands"));
    bool differences = json_object_get(series, "differences") ? tw_json_flag(series, "differences")
                                                              : !json_object_get(series, "range");
    tw_html(page, "%s",
            differences && json_array_size(json_object_get(series, "bands")) > 1
                ? " and of their normalised differences"
                : "");
    TW_JSON_EACH (weeks, json_object_get(series, "weeks"))
        tw_html(page, "%s %g to %g", weeks_index ? " and" : ", in weeks", json_number_value(json_array_get(weeks, 0)),
                json_number_value(json_array_get(weeks, 1)));
    tw_html(page, ". A pixel needed %s observations", tw_figure(series, "min_observations"));
    if (json_array_size(json_object_get(series, "exclude")) > 0 && !json_object_get(series, "mask") &&
        !json_object_get(series, "range")) {
        tw_html(page, " free of ");
        list(page, json_object_get(series, "exclude"));
    }
    tw_html(page, ". ");
}

static void describe_comparison(TwPage *page, const json_t *rows, bool cited[WORKS])
{
    json_auto_t *keys = json_array();
    const char *key = NULL;
    json_t *unused = NULL;
    json_object_foreach (json_object_get(json_array_get(rows, 0), "labels"), key, unused)
        json_array_append_new(keys, json_string(key));
    tw_html(page, "The best of %zu cases, which differ in ", json_array_size(rows));
    list(page, keys);
    tw_html(page, ", was chosen inside the training pixels. ");
    TW_JSON_EACH (row, rows) {
        const char *level = json_string_value(json_object_get(json_object_get(row, "labels"), "series.level"));
        cited[ROY_NBAR] |= level && g_str_has_prefix(level, "nbar");
        cited[ROY_WELD] |= g_strcmp0(level, "nbar-weekly") == 0;
    }
}

static void describe_series(TwPage *page, const char *name, const json_t *input, bool cited[WORKS])
{
    const char *level = tw_json_text(input, "level");
    tw_html(page,
            "Statistics over time were computed for each pixel from the usable observations of %s products of %s, from "
            "%s to %s (%s). ",
            tw_figure(input, "products"),
            tw_json_at(input, "sensors.SAR") ? "radar backscatter"
            : g_str_equal(level, "toa")      ? "top-of-atmosphere reflectance"
                                             : "surface reflectance",
            tw_json_text(input, "first_date"), tw_json_text(input, "last_date"), cite(EGOROV, cited));
    describe_metrics(
        page, g_str_equal(name, "metrics")
                  ? tw_json_at(page->summary, "config.series")
                  : json_object_get(json_object_get(tw_json_at(page->summary, "config.layers"), name), "series"));
    if (g_str_equal(level, "nbar-weekly"))
        tw_html(page, "The best observation of each week was chosen by NDVI and brightness temperature (%s). ",
                cite(ROY_WELD, cited));
    if (g_str_has_prefix(level, "nbar"))
        tw_html(page, "Reflectance was adjusted to a nadir view by the c-factor method (%s). ", cite(ROY_NBAR, cited));
}

static void describe_model(TwPage *page, const json_t *model, bool cited[WORKS])
{
    const char *trees = tw_figure(model, "settings.trees");
    if (tw_json_is(model, "kind", "bagged-trees"))
        tw_html(page, "The %s of %s trees (%s), each grown on a random %g %% of the training pixels,",
                page->classes ? "majority vote" : "median", trees, cite(BREIMAN_BAGGING, cited),
                round(1e4 * tw_json_number(model, "settings.sample_fraction", 0)) / 100);
    else if (tw_json_is(model, "kind", "random-forest"))
        tw_html(page, "A random forest of %s trees (%s)", trees, cite(BREIMAN_FORESTS, cited));
    else if (tw_json_is(model, "kind", "boosted-trees"))
        tw_html(page, "An ensemble of %s rounds of boosted trees (%s)", trees, cite(CHEN, cited));
    else
        tw_html(page, "A model of the kind %s", tw_json_text(model, "kind"));
    tw_html(page, " was trained on %s reference pixels with %zu features. ", tw_figure(model, "training_pixels"),
            json_object_size(json_object_get(model, "importance")));
}

void tw_section_methods(TwPage *page)
{
    bool cited[WORKS] = {false};
    const char *name = NULL;
    json_t *input = NULL;
    tw_html(page, "<section><h2>Methods</h2><p>");
    json_object_foreach (json_object_get(page->summary, "inputs"), name, input)
        if (tw_json_text(input, "level"))
            describe_series(page, name, input, cited);
    if (tw_json_flag(page->summary, "shifts.removed"))
        tw_html(page,
                "Where sensors differ, the features of an epoch were matched by their quantiles to those of %s, on "
                "pixels that had not "
                "changed. ",
                tw_json_text(page->summary, "shifts.base"));
    const json_t *reference = json_array_get(tw_json_at(page->summary, "config.reference"), 0);
    if (tw_json_is(reference, "type", "canopy-height"))
        tw_html(page, "Reference cover is the share of canopy height cells at or above %g m. ",
                tw_json_number(reference, "tree_height.value", 0) *
                    tw_json_number(reference, "tree_height.metres_per_unit", 1));
    TW_JSON_EACH (rows, json_object_get(page->summary, "comparison"))
        describe_comparison(page, rows, cited);
    if (tw_json_at(page->summary, "model.training_pixels") && !tw_json_is(page->summary, "model.kind", "onnx"))
        describe_model(page, json_object_get(page->summary, "model"), cited);
    else if (json_object_get(page->summary, "model"))
        tw_html(page, "A neural network was run in overlapping windows. ");
    if (json_object_get(page->summary, "change"))
        tw_html(page, "Change was detected by iteratively reweighted multivariate alteration detection (%s). ",
                cite(NIELSEN, cited));
    if (tw_json_integer(page->summary, "accuracy.holdout.n", 0) > 0)
        tw_html(page, "Accuracy was measured on %s further pixels held out %s%s. ",
                tw_figure(page->summary, "accuracy.holdout.n"),
                tw_json_at(page->summary, "config.chips") ? "in whole squares" : "at random",
                tw_json_at(page->summary, "accuracy.spatial") ? ", and on ground kept apart from the training pixels"
                                                              : "");
    if (tw_json_at(page->summary, "accuracy.sample"))
        tw_html(page,
                "Totals and their 95 %% intervals were estimated from a probability sample of %s points with the map "
                "as auxiliary data (%s). ",
                tw_figure(page->summary, "accuracy.sample.n"), cite(OLOFSSON, cited));
    tw_html(page, "All of it was done with Tilewood %s.</p><ul class=\"references\">",
            tw_json_text(page->summary, "tilewood"));
    for (int work = 0; work < WORKS; work++)
        if (cited[work])
            tw_html(page, "<li>%s</li>", CITATIONS[work].full);
    tw_html(page, "</ul></section>\n");
}
