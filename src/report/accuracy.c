/* The report's section on accuracy. */
#include "report/page.h"

#include <math.h>

static json_t *percent(const json_t *object, const char *key)
{
    return tw_json_real(100 * tw_json_number(object, key, NAN));
}

static void add_row(const TwPage *page, json_t *rows, const char *title, const json_t *accuracy)
{
    if (tw_json_integer(accuracy, "n", 0) == 0)
        return;
    json_t *row = json_pack("{ss sO}", "Judged on", title, "Pixels", json_object_get(accuracy, "n"));
    json_object_update_new(
        row, page->classes ? json_pack("{so sO? so}", "Overall, %", percent(accuracy, "overall"), "Kappa",
                                       json_object_get(accuracy, "kappa"), "Mean IoU, %", percent(accuracy, "mean_iou"))
                           : json_pack("{sO? sO? sO? sO?}", "RMSE", json_object_get(accuracy, "rmse"), "r",
                                       json_object_get(accuracy, "r"), "Bias", json_object_get(accuracy, "bias"), "MAE",
                                       json_object_get(accuracy, "mae")));
    json_array_append_new(rows, row);
}

static char *spatial_title(const json_t *spatial)
{
    if (tw_json_is(spatial, "method", "blocks"))
        return g_strdup_printf("Spatial: %s blocks of %s m in %s folds", tw_figure(spatial, "blocks"),
                               tw_figure(spatial, "block_size"), tw_figure(spatial, "folds"));
    if (tw_json_is(spatial, "method", "groups"))
        return g_strdup_printf("Spatial: %s groups by %s in %s folds", tw_figure(spatial, "groups"),
                               tw_json_text(spatial, "group"), tw_figure(spatial, "folds"));
    return g_strdup("Spatial: the held-out area");
}

static void add_advice(TwPage *page, const json_t *accuracy)
{
    if (json_object_get(accuracy, "sample"))
        tw_html(page, "<p><strong>Quote the probability sample.</strong> It alone stands for the whole map.");
    else if (tw_json_at(page->summary, "config.chips"))
        tw_html(page, "<p>The hold-out is whole squares of ground, of which the model saw nothing.");
    else if (json_object_get(accuracy, "spatial"))
        tw_html(page, "<p><strong>Quote the spatial figure.</strong> The random hold-out lies next to training pixels, "
                      "so it flatters the map wherever there is no reference.");
    else
        tw_html(page, "<p>There is no spatial figure here. The random hold-out lies next to training pixels, so it "
                      "flatters the map wherever there is no reference.");
    if (tw_json_text(page->summary, "config.model.path"))
        tw_html(page,
                " The model was trained in another run, so these figures hold only if it has not seen this reference.");
    double p = tw_json_number(accuracy, "holdout.p", NAN);
    if (!isnan(p))
        tw_html(page, p < 1e-4 ? " On the hold-out, r has p &lt; 0.0001." : " On the hold-out, r has p = %.2g.", p);
    if (json_object_get(accuracy, "interval"))
        tw_html(page, " The 90 %% intervals hold %.1f %% of the hold-out and are %s wide on average.",
                100 * tw_json_number(accuracy, "interval.coverage", NAN), tw_figure(accuracy, "interval.mean_width"));
    tw_html(page, "</p>\n");
}

static void add_value_charts(TwPage *page, const json_t *accuracy)
{
    const char *quantity = page->cover ? "cover, %" : "value";
    g_autofree char *title = g_strconcat("Reference ", quantity, NULL);
    bool applied = tw_json_flag(accuracy, "correction.applied");
    json_auto_t *lines = json_pack(
        "{sO* sO*}", applied ? "without the correction" : "as mapped", tw_json_at(page->plots, "errors.uncorrected"),
        applied ? "as mapped" : "with model.correction", tw_json_at(page->plots, "errors.corrected"));
    tw_html(page, "<div class=\"figures\">");
    tw_density_chart(page, "Mapped against reference, on the hold-out", json_object_get(page->plots, "density"),
                     quantity);
    tw_line_chart(page, "Over- and under-estimation", (TwAxis){title, 0, page->cover ? 100 : 0},
                  (TwAxis){"Mean of mapped minus reference"}, lines);
    tw_html(page, "</div>");
    if (json_object_get(accuracy, "correction"))
        tw_html(page,
                "<p>Models tend to pull values towards the middle. The "
                "correction, which is %s, counters that and takes the RMSE from %s to %s.</p>\n",
                applied ? "applied" : "not applied", tw_figure(accuracy, "correction.without.rmse"),
                tw_figure(accuracy, "correction.with.rmse"));
}

void tw_confusion_tables(TwPage *page, const char *heading, const json_t *accuracy)
{
    const json_t *classes = json_object_get(accuracy, "classes");
    tw_html(page,
            "<h3>%s</h3><div class=\"scroll\"><table class=\"matrix\"><thead><tr><th "
            "class=\"text\">Mapped (rows) against reference</th>",
            heading);
    TW_JSON_EACH (class, classes)
        tw_html(page, "<th class=\"number\">%s</th>", tw_json_text(class, "name"));
    tw_html(page, "</tr></thead><tbody>");
    json_t *rows = json_array();
    TW_JSON_EACH (counts, json_object_get(accuracy, "confusion")) {
        const json_t *class = json_array_get(classes, counts_index);
        double total = 1e-9;
        TW_JSON_EACH (count, counts)
            total += json_number_value(count);
        tw_html(page, "<tr><td class=\"text\">%s</td>", tw_json_text(class, "name"));
        TW_JSON_EACH (count, counts)
            tw_html(page, "<td class=\"number\" style=\"background:rgb(%s / %.2f)\">%s</td>",
                    count_index == counts_index ? "27 143 106" : "217 115 13",
                    0.6 * sqrt(json_number_value(count) / total), tw_pretty(json_number_value(count)));
        tw_html(page, "</tr>\n");
        json_array_append_new(rows, json_pack("{sO so so so so}", "Class", json_object_get(class, "name"), "User's, %",
                                              percent(class, "users"), "Producer's, %", percent(class, "producers"),
                                              "F1, %", percent(class, "f1"), "IoU, %", percent(class, "iou")));
    }
    tw_html(page, "</tbody></table></div>\n");
    tw_html_table(page, rows);
}

void tw_section_accuracy(TwPage *page)
{
    const json_t *accuracy = json_object_get(page->summary, "accuracy");
    if (!accuracy)
        return;
    json_t *rows = json_array();
    g_autofree char *spatial = spatial_title(json_object_get(accuracy, "spatial"));
    add_row(page, rows, "Probability sample", json_object_get(accuracy, "sample"));
    add_row(page, rows, spatial, json_object_get(accuracy, "spatial"));
    add_row(page, rows, tw_json_at(page->summary, "config.chips") ? "Hold-out of whole chips" : "Random hold-out",
            json_object_get(accuracy, "holdout"));
    add_row(page, rows, "The same, after the rules and the sieve", json_object_get(accuracy, "refined"));
    add_row(page, rows,
            tw_json_is(accuracy, "inner.method", "out of bag") ? "Training pixels, out of bag"
                                                               : "Training pixels set aside",
            json_object_get(accuracy, "inner"));
    tw_html(page, "<section><h2>Accuracy</h2>");
    add_advice(page, accuracy);
    tw_html_table(page, rows);
    if (json_object_get(page->plots, "density"))
        add_value_charts(page, accuracy);
    else if (page->classes && tw_json_integer(accuracy, "holdout.n", 0) > 0)
        tw_confusion_tables(page, "Confusion on the hold-out", json_object_get(accuracy, "holdout"));
    if (tw_json_integer(accuracy, "refined.n", 0) > 0)
        tw_confusion_tables(page, "The same after the rules and the sieve", json_object_get(accuracy, "refined"));
    tw_html(page, "</section>\n");
}
