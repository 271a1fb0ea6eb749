/* The page as a whole, and its sections that are only tables. */
#include "base/embedded.h"
#include "report/page.h"

#include <math.h>

enum { MOST_LISTED = 25 };

static void add_card(TwPage *page, const char *label, double figure, const char *unit)
{
    if (!isnan(figure))
        tw_html(page, "<div><b>%s<small>%s</small></b>%s</div>", tw_pretty(figure), unit, label);
}

static void add_header(TwPage *page, const char *title)
{
    const json_t *summary = page->summary, *grid = json_object_get(summary, "grid");
    tw_html(page, "<header><h1>%s</h1><p class=\"note\">", title);
    if (grid)
        tw_html(page, "%s \u00D7 %s pixels of %g%s in %s \u00B7 ", tw_figure(grid, "width"), tw_figure(grid, "height"),
                json_number_value(json_array_get(json_object_get(grid, "pixel_size"), 0)),
                tw_json_is(grid, "unit", "metre")    ? " m"
                : tw_json_is(grid, "unit", "degree") ? "\u00B0"
                                                     : "",
                tw_json_text(grid, "crs"));
    tw_html(page, "%s</p><div class=\"cards\">", tw_json_text(summary, "config.output"));
    add_card(page, "mean tree cover", tw_json_number(summary, "totals.mean_cover", NAN), " %");
    add_card(page, "mean change", tw_json_number(summary, "totals.mean_change", NAN), page->cover ? " points" : "");
    add_card(page, "changed", 100 * tw_json_number(summary, "change.changed_share", NAN), " %");
    add_card(page, "objects", tw_json_number(summary, "objects.count", NAN), "");
    add_card(page, "IoU with the outlines", 100 * tw_json_number(summary, "objects.agreement.iou", NAN), " %");
    add_card(page, "spatial RMSE", tw_json_number(summary, "accuracy.spatial.rmse", NAN), page->cover ? " points" : "");
    add_card(page, "hold-out RMSE", tw_json_number(summary, "accuracy.holdout.rmse", NAN),
             page->cover ? " points" : "");
    add_card(page, "hold-out r", tw_json_number(summary, "accuracy.holdout.r", NAN), "");
    add_card(page, "spatial accuracy", 100 * tw_json_number(summary, "accuracy.spatial.overall", NAN), " %");
    add_card(page, "hold-out accuracy", 100 * tw_json_number(summary, "accuracy.holdout.overall", NAN), " %");
    add_card(
        page, "of the region mapped",
        floor(1000 * tw_json_number(summary, "pixels.mapped", NAN) / tw_json_number(summary, "pixels.in_region", NAN)) /
            10,
        " %");
    tw_html(page, "</div>");
    TW_JSON_EACH (warning, json_object_get(summary, "warnings"))
        tw_html(page, "<p class=\"warning\">%s</p>", json_string_value(warning));
    tw_html(page, "</header>\n");
}

/* Rows of a name and a number. */
static json_t *pairs(const char *heading, const char *unit, json_t *numbers)
{
    static const char *const WORDINGS[][2] = {{"value_times_ha", "sum of value \u00D7 hectares"},
                                              {"above_threshold", "at or above the threshold"},
                                              {"mean_cover", "mean cover (%)"},
                                              {"holdout", "hold-out"},
                                              {"_ha_", " (ha) "},
                                              {"_", " "}};
    json_t *rows = json_array(), *number = NULL;
    const char *name = NULL;
    json_object_foreach (numbers, name, number) {
        g_autoptr(GString) words = g_string_append_c(g_string_new(name), '_');
        for (size_t i = 0; i < G_N_ELEMENTS(WORDINGS); i++)
            g_string_replace(words, WORDINGS[i][0], WORDINGS[i][1], 0);
        if (json_is_number(number))
            json_array_append_new(rows, json_pack("{ss sO}", heading, g_strchomp(words->str), unit, number));
    }
    return rows;
}

static json_t *first_rows(const json_t *rows)
{
    json_t *first = json_array();
    for (size_t i = 0; i < MIN(json_array_size(rows), MOST_LISTED); i++)
        json_array_append(first, json_array_get(rows, i));
    return first;
}

static void add_totals(TwPage *page)
{
    const json_t *zones = json_object_get(page->plots, "zones");
    if (!json_object_get(page->summary, "totals"))
        return;
    tw_html(page, "<section><h2>Totals</h2><p>%s</p><div class=\"narrow\">",
            tw_json_at(page->summary, "accuracy.sample")
                ? "Estimates, with the low and high ends of their 95 % intervals, come from the probability sample. "
                  "The other figures add up the map's pixels."
                : "These add up the map's pixels, so they carry its bias. For estimates with intervals, label a sample "
                  "from the command tilewood draw.");
    tw_html_table(page, pairs("Whole region", "", json_object_get(page->summary, "totals")));
    tw_html(page, "</div>");
    if (json_array_size(zones) > 0) {
        tw_html(page, "<h3>Zones%s</h3>",
                json_array_size(zones) > MOST_LISTED ? ": the first of those in zones.csv" : "");
        tw_html_table(page, first_rows(zones));
    }
    tw_html(page, "</section>\n");
}

static void add_shifts(TwPage *page)
{
    const json_t *shifts = json_object_get(page->summary, "shifts");
    const char *epoch = NULL, *feature = NULL;
    json_t *own = NULL, *shift = NULL;
    if (!shifts)
        return;
    tw_html(page,
            "<section><h2>Shift between epochs</h2><p>A new sensor changes the features where nothing changed on the "
            "ground. This is how each epoch differs from %s on stable pixels.</p>",
            tw_json_text(shifts, "base"));
    json_object_foreach (json_object_get(shifts, "epochs"), epoch, own) {
        json_t *rows = json_array();
        json_object_foreach (json_object_get(own, "features"), feature, shift)
            json_array_append_new(
                rows, json_pack("{ss sO}", "Feature", feature, "Mean shift", json_object_get(shift, "shift")));
        tw_html(page, "<details><summary>%s: %s stable pixels of %s. The shift was %s</summary>", epoch,
                tw_figure(own, "stable_pixels"), tw_figure(own, "pixels"),
                tw_json_flag(own, "removed") ? "removed before mapping"
                                             : "not removed, and is part of the change shown");
        tw_html_table(page, rows);
        tw_html(page, "</details>");
    }
    tw_html(page, "</section>\n");
}

static void add_series(TwPage *page, const char *name, const json_t *input)
{
    const json_t *skipped = json_object_get(input, "skipped");
    const char *sensor = NULL;
    json_t *count = NULL;
    tw_html(page, "<p><strong>%s</strong>: %s products in %zu tiles, %s to %s;", name, tw_figure(input, "products"),
            json_object_size(json_object_get(input, "tiles")), tw_json_text(input, "first_date"),
            tw_json_text(input, "last_date"));
    json_object_foreach (json_object_get(input, "sensors"), sensor, count)
        tw_html(page, " %s from %s,", tw_pretty(json_number_value(count)), sensor);
    tw_html(page, " at the level %s. Left out: %s outside the selection, %s superseded, %zu damaged.</p>",
            tw_json_text(input, "level"), tw_figure(input, "outside_selection"), tw_figure(input, "superseded"),
            json_array_size(skipped));
    if (json_array_size(skipped) > 0)
        tw_html_table(page, first_rows(skipped));
}

static void add_files(TwPage *page, const char *name, const json_t *files)
{
    enum { MOST_NAMED = 4 };
    tw_html(page, "<p><strong>%s</strong>: ", name);
    for (size_t i = 0; i < MIN(json_array_size(files), MOST_NAMED); i++)
        tw_html(page, "%s%s", i ? ", " : "", tw_json_text_at(files, i));
    tw_html(page, json_array_size(files) > MOST_NAMED ? " and %zu more</p>" : "</p>",
            json_array_size(files) - MOST_NAMED);
}

static void add_inputs(TwPage *page)
{
    const char *name = NULL;
    json_t *input = NULL, *reference = json_object_get(page->summary, "reference");
    tw_html(page, "<section><h2>Inputs and time</h2>");
    json_object_foreach (json_object_get(page->summary, "inputs"), name, input) {
        const json_t *files = json_object_get(input, "files");
        if (files)
            add_files(page, name, files);
        else
            add_series(page, name, input);
    }
    TW_JSON_EACH (source, tw_json_at(page->summary, "config.reference"))
        add_files(page, "reference", json_object_get(source, "path"));
    tw_html(page, "<div class=\"figures\"><div>");
    if (reference)
        tw_html_table(page, pairs("Reference", "Pixels", reference));
    if (json_object_size(json_object_get(reference, "dropped")) > 0)
        tw_html_table(page, pairs("Reference left out", "Count", json_object_get(reference, "dropped")));
    if (json_object_get(page->summary, "pixels"))
        tw_html_table(page, pairs("Map", "Pixels", json_object_get(page->summary, "pixels")));
    tw_html(page, "</div>");
    json_t *seconds = json_copy(json_object_get(page->summary, "seconds"));
    size_t ranks = json_array_size(json_object_get(page->summary, "ranks"));
    g_autofree char *caption = g_strdup_printf("Time for each stage: %s s in all, on %zu rank%s",
                                               tw_figure(seconds, "total"), ranks, ranks == 1 ? "" : "s");
    json_object_del(seconds, "total");
    tw_bar_chart(page, caption, seconds, "s");
    g_autofree char *config =
        json_dumps(json_object_get(page->summary, "config"), JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    tw_html(
        page,
        "</div><details><summary>The config, with its defaults filled in</summary><pre>%s</pre></details></section>\n",
        config);
}

char *tw_report_html(const json_t *summary, const json_t *plots, const GPtrArray *pictures)
{
    TwPage page = {g_string_new(""),
                   summary,
                   plots,
                   pictures,
                   tw_json_at(summary, "model.classes"),
                   tw_json_is(summary, "model.target", "cover")};
    const char *title = tw_json_text(summary, "config.report.title");
    title = title                               ? title
            : page.cover                        ? "Percent tree cover"
            : page.classes                      ? "Land cover classes"
            : json_object_get(summary, "model") ? "Mapped value"
                                                : "Change";
    tw_html(&page,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"generator\" "
            "content=\"tilewood\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"><title>%s</title><style>\n",
            title);
    g_string_append(page.html, tw_embedded("report.css"));
    tw_html(&page, "</style></head><body>\n");
    add_header(&page, title);
    tw_section_maps(&page);
    tw_section_change(&page);
    tw_section_objects(&page);
    tw_section_accuracy(&page);
    tw_section_comparison(&page);
    add_totals(&page);
    add_shifts(&page);
    tw_section_features(&page);
    add_inputs(&page);
    tw_section_methods(&page);
    tw_html(&page, "</body></html>\n");
    return g_string_free(page.html, FALSE);
}
