/* The report's section on change: IR-MAD, and the transitions between classes. */
#include "base/json.h"
#include "report/page.h"

#include <math.h>

static void add_curve(TwPage *page, const json_t *curve)
{
    static const char *const FIGURES[][2] = {{"overall", "overall accuracy"},
                                             {"false_detections", "false detections"},
                                             {"missed_detections", "missed detections"}};
    json_auto_t *lines = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(FIGURES); i++) {
        json_t *points = json_array();
        TW_JSON_EACH (point, json_object_get(curve, "points"))
            json_array_append_new(points, json_pack("[Oo]", json_object_get(point, "k"),
                                                    tw_json_real(100 * tw_json_number(point, FIGURES[i][0], NAN))));
        json_object_set_new(lines, FIGURES[i][1], points);
    }
    g_autofree char *caption = g_strdup_printf("Thresholds at the mean \u00B1 k standard deviations of variate %s",
                                               tw_figure(curve, "variate"));
    tw_line_chart(page, caption, (TwAxis){"k", 0, 2.1}, (TwAxis){"%", 0, 100}, lines);
}

static void add_variates(TwPage *page, const json_t *change)
{
    const json_t *threshold = json_object_get(change, "threshold"), *accuracy = json_object_get(change, "accuracy");
    tw_html(page, "<p>IR-MAD %s after %s passes. A pixel has changed if ",
            tw_json_flag(change, "converged") ? "converged" : "was stopped", tw_figure(change, "passes"));
    if (json_object_get(threshold, "k"))
        tw_html(page, "variate %s lies more than %s standard deviations from its mean.",
                tw_figure(threshold, "variate"), tw_figure(threshold, "k"));
    else
        tw_html(page, "its chi-square is above %s.", tw_figure(threshold, "chi_square"));
    if (accuracy)
        tw_html(page, " On %s reference pixels that had no say in this, %.2f %% are right, with a kappa of %s.",
                tw_figure(accuracy, "n"), 100 * tw_json_number(accuracy, "overall", NAN), tw_figure(accuracy, "kappa"));
    tw_html(page, "</p><div class=\"figures\">");
    json_t *bars = json_object();
    TW_JSON_EACH (correlation, json_object_get(change, "correlations")) {
        g_autofree char *name = g_strdup_printf("mad_%zu", correlation_index + 1);
        json_object_set(bars, name, correlation);
    }
    tw_bar_chart(page, "Canonical correlations", bars, "");
    if (accuracy)
        add_curve(page, json_object_get(change, "curve"));
    tw_html(page, "</div>");
    if (accuracy)
        tw_confusion_tables(page, "Change against the reference", accuracy);
}

static void add_matrix(TwPage *page, const json_t *transitions)
{
    json_t *rows = json_array();
    g_autofree char *corner = g_strdup_printf("Hectares from %s (rows) to %s", tw_json_text(transitions, "from"),
                                              tw_json_text(transitions, "to"));
    TW_JSON_EACH (area, json_object_get(transitions, "areas")) {
        if (!json_equal(json_object_get(json_array_get(rows, json_array_size(rows) - 1), corner),
                        json_object_get(area, "from")))
            json_array_append_new(rows, json_pack("{sO}", corner, json_object_get(area, "from")));
        json_object_set(json_array_get(rows, json_array_size(rows) - 1), tw_json_text(area, "to"),
                        json_object_get(area, "area_ha"));
    }
    tw_html(page, "<h3>Transitions</h3>");
    tw_html_table(page, rows);
    if (json_object_get(transitions, "hidden"))
        tw_html(page, "<p>Spots where IR-MAD finds change but the class stayed the same: %s, of %s ha in all.</p>",
                tw_figure(transitions, "hidden.spots"), tw_figure(transitions, "hidden.area_ha"));
}

void tw_section_change(TwPage *page)
{
    const json_t *change = json_object_get(page->summary, "change"),
                 *transitions = json_object_get(page->summary, "transitions");
    if (!change && !transitions)
        return;
    tw_html(page, "<section><h2>Change</h2>");
    tw_figures_of_maps(page, true);
    if (change)
        add_variates(page, change);
    if (transitions)
        add_matrix(page, transitions);
    tw_html(page, "</section>\n");
}
