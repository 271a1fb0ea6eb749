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

static void describe_series(TwPage *page, const json_t *input, bool cited[WORKS])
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
            describe_series(page, input, cited);
    if (tw_json_flag(page->summary, "shifts.removed"))
        tw_html(page,
                "The features of each epoch were matched by their quantiles to those of %s, on pixels that had not "
                "changed. ",
                tw_json_text(page->summary, "shifts.base"));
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
