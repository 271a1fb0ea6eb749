/* Charts as inline SVG. */
#include "report/page.h"

#include <math.h>

enum { WIDTH = 440, LEFT = 52, RIGHT = 424, TOP = 30, UNDER = 44, MOST_MARKED_POINTS = 30 };

typedef struct {
    TwPage *page;
    TwAxis x, y;
    double bottom;
} Chart;

static double share_along(const TwAxis *axis, double value)
{
    return axis->logarithmic ? log(value / axis->least) / log(axis->greatest / axis->least)
                             : (value - axis->least) / (axis->greatest - axis->least);
}

static double x_of(const Chart *chart, double value)
{
    return LEFT + (RIGHT - LEFT) * share_along(&chart->x, value);
}

static double y_of(const Chart *chart, double value)
{
    return chart->bottom - (chart->bottom - TOP) * share_along(&chart->y, value);
}

static GArray *find_ticks(const TwAxis *axis)
{
    GArray *ticks = g_array_new(FALSE, FALSE, sizeof(double));
    double span = axis->greatest - axis->least, power = pow(10, floor(log10(span / 4)));
    double step = power * (span / 4 >= 5 * power ? 5 : span / 4 >= 2 * power ? 2 : 1);
    step *= span / step > 7 ? 2 : 1;
    for (int i = 0; i < 60; i++) {
        int decade = i / 2;
        double tick = axis->logarithmic ? pow(10, floor(log10(axis->least)) + decade) * (i % 2 ? 3 : 1)
                                        : (ceil(axis->least / step) + i) * step;
        if (tick >= axis->least && tick <= axis->greatest + 1e-9 * span)
            g_array_append_val(ticks, tick);
    }
    return ticks;
}

static Chart begin_chart(TwPage *page, const char *caption, TwAxis x, TwAxis y, int height)
{
    Chart chart = {page, x, y, height - UNDER};
    g_autoptr(GArray) across = find_ticks(&x);
    g_autoptr(GArray) up = find_ticks(&y);
    tw_html(page, "<figure><figcaption>%s</figcaption><svg role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %d\">",
            caption, caption, WIDTH, height);
    for (guint i = 0; i < up->len; i++) {
        double tick = g_array_index(up, double, i) + 0.0, at = y_of(&chart, tick);
        tw_html(page, "<path class=\"%s\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>",
                tick == 0 ? "axis" : "grid", LEFT, at, RIGHT, LEFT - 6, at + 4, tick);
    }
    for (guint i = 0; i < across->len; i++) {
        double tick = g_array_index(across, double, i) + 0.0, at = x_of(&chart, tick);
        tw_html(page,
                "<path class=\"axis\" d=\"M%.1f %.0fv4\"/><text x=\"%.1f\" y=\"%.0f\" text-anchor=\"middle\">%g</text>",
                at, chart.bottom, at, chart.bottom + 17, tick);
    }
    tw_html(page,
            "<path class=\"axis\" d=\"M%d %.0fH%d\"/><text class=\"title\" x=\"%d\" y=\"%d\" "
            "text-anchor=\"middle\">%s</text>",
            LEFT, chart.bottom, RIGHT, (LEFT + RIGHT) / 2, height - 7, x.title);
    tw_html(page, "<text class=\"title\" y=\"14\">%s</text>\n", y.title);
    return chart;
}

static double coordinate(const json_t *point, size_t index)
{
    const json_t *number = json_array_get(point, index);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

static void fit_axis(TwAxis *axis, json_t *lines, size_t index)
{
    if (axis->least != axis->greatest)
        return;
    double least = INFINITY, greatest = -INFINITY;
    const char *name = NULL;
    json_t *points = NULL;
    json_object_foreach (lines, name, points) {
        TW_JSON_EACH (point, points) {
            least = fmin(least, coordinate(point, index));
            greatest = fmax(greatest, coordinate(point, index));
        }
    }
    double margin = greatest > least ? (greatest - least) * 0.06 : fabs(least) * 0.01 + 0.01;
    axis->least = least > greatest ? 0 : axis->logarithmic ? least / 1.2 : least - margin;
    axis->greatest = least > greatest ? 1 : axis->logarithmic ? greatest * 1.2 : greatest + margin;
}

static void draw_line(const Chart *chart, const json_t *points, uint32_t colour)
{
    g_autoptr(GString) line = g_string_new("");
    TW_JSON_EACH (point, points) {
        double x = x_of(chart, coordinate(point, 0)), y = y_of(chart, coordinate(point, 1));
        if (isnan(x + y) && line->len > 0) /* a gap */
            tw_html(chart->page, "<polyline points=\"%s\" stroke=\"#%06x\"/>\n", line->str, colour);
        if (isnan(x + y)) {
            g_string_truncate(line, 0);
            continue;
        }
        g_string_append_printf(line, "%.1f,%.1f ", x, y);
        if (json_array_size(points) <= MOST_MARKED_POINTS)
            tw_html(chart->page, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.6\" fill=\"#%06x\"/>", x, y, colour);
    }
    tw_html(chart->page, "<polyline points=\"%s\" stroke=\"#%06x\"/>\n", line->str, colour);
}

/* A line that is named after a class has the colour of that class on the map. */
static uint32_t line_colour(const TwPage *page, const char *name, size_t index)
{
    TW_JSON_EACH (class, page->classes) {
        if (!tw_json_is(class, "name", name))
            continue;
        g_auto(TwLegend) legend = tw_class_legend(page->classes);
        return legend.colours[tw_json_integer(class, "code", 0)];
    }
    return tw_series_colour(index);
}

static void end_with_legend(TwPage *page, json_t *lines)
{
    const char *name = NULL;
    json_t *points = NULL;
    size_t index = 0;
    tw_html(page, "<div class=\"legend\">");
    json_object_foreach (json_object_size(lines) > 1 ? lines : NULL, name, points)
        tw_html(page, "<span><i style=\"background:#%06x\"></i>%s</span>", line_colour(page, name, index++), name);
    tw_html(page, "</div></figure>\n");
}

void tw_line_chart(TwPage *page, const char *caption, TwAxis x, TwAxis y, json_t *lines)
{
    fit_axis(&x, lines, 0);
    fit_axis(&y, lines, 1);
    Chart chart = begin_chart(page, caption, x, y, 330);
    const char *name = NULL;
    json_t *points = NULL;
    size_t index = 0;
    json_object_foreach (lines, name, points)
        draw_line(&chart, points, line_colour(page, name, index++));
    tw_html(page, "</svg>");
    end_with_legend(page, lines);
}

void tw_dot_chart(TwPage *page, const char *caption, const json_t *labels, json_t *lines)
{
    TwAxis axis = {0};
    fit_axis(&axis, lines, 1);
    g_autoptr(GArray) ticks = find_ticks(&axis);
    tw_html(page, "<figure><figcaption>%s</figcaption><div class=\"dots\">", caption);
    TW_JSON_EACH (label, labels) {
        const char *name = NULL;
        json_t *points = NULL;
        size_t index = 0;
        tw_html(page, "<span>%s</span><div>", json_string_value(label));
        json_object_foreach (lines, name, points) {
            uint32_t colour = line_colour(page, name, index++);
            TW_JSON_EACH (point, points)
                if (coordinate(point, 0) == (double)label_index && !isnan(coordinate(point, 1)))
                    tw_html(page, "<i title=\"%.4g\" style=\"left:%.1f%%;background:#%06x\"></i>", coordinate(point, 1),
                            100 * share_along(&axis, coordinate(point, 1)), colour);
        }
        tw_html(page, "</div>\n");
    }
    tw_html(page, "<span></span><p>");
    for (guint i = 0; i < ticks->len; i += (ticks->len + 3) / 4)
        tw_html(page, "<b style=\"left:%.1f%%\">%g</b>", 100 * share_along(&axis, g_array_index(ticks, double, i)),
                g_array_index(ticks, double, i));
    tw_html(page, "</p></div>");
    end_with_legend(page, lines);
}

void tw_density_chart(TwPage *page, const char *caption, const json_t *density, const char *quantity)
{
    const json_t *counts = json_object_get(density, "counts");
    double least = coordinate(json_object_get(density, "range"), 0),
           greatest = coordinate(json_object_get(density, "range"), 1), most = 2;
    size_t bins = (size_t)tw_json_integer(density, "bins", 1);
    g_autofree char *reference = g_strconcat("Reference ", quantity, NULL);
    g_autofree char *mapped = g_strconcat("Mapped ", quantity, NULL);
    Chart chart =
        begin_chart(page, caption, (TwAxis){reference, least, greatest}, (TwAxis){mapped, least, greatest}, 330);
    double width = (double)(RIGHT - LEFT) / (double)bins, height = (chart.bottom - TOP) / (double)bins;
    TW_JSON_EACH (count, counts)
        most = fmax(most, json_number_value(count));
    tw_html(page, "<g shape-rendering=\"crispEdges\">");
    TW_JSON_EACH (count, counts) {
        size_t row = count_index / bins, column = count_index % bins;
        if (json_number_value(count) > 0)
            tw_html(page, "<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"#%06x\"/>",
                    LEFT + (double)column * width, chart.bottom - (double)(row + 1) * height, width, height,
                    tw_ramp_colour(TW_DENSITY_RAMP, 0.1 + 0.9 * log(json_number_value(count)) / log(most)));
    }
    tw_html(page,
            "</g><path class=\"diagonal\" d=\"M%d %.0fL%d %d\"/></svg><div class=\"legend\"><span>1<i class=\"ramp\" "
            "style=\"background:linear-gradient(90deg,#%06x,#%06x,#%06x)\"></i>%s pixels, on a log "
            "scale</span></div></figure>\n",
            LEFT, chart.bottom, RIGHT, TOP, tw_ramp_colour(TW_DENSITY_RAMP, 0.1), tw_ramp_colour(TW_DENSITY_RAMP, 0.55),
            tw_ramp_colour(TW_DENSITY_RAMP, 1), tw_pretty(most));
}

void tw_correlation_chart(TwPage *page, const char *caption, const json_t *correlations)
{
    enum { MARGIN = 150, MOST_LABELS = 22 };
    const json_t *names = json_object_get(correlations, "names");
    size_t count = json_array_size(names);
    double side = (double)(WIDTH - MARGIN) / (double)count;
    tw_html(page,
            "<figure><figcaption>%s</figcaption><svg role=\"img\" aria-label=\"%s\" viewBox=\"0 -6 %d %d\"><g "
            "shape-rendering=\"crispEdges\">",
            caption, caption, WIDTH, WIDTH - MARGIN + 12);
    TW_JSON_EACH (cell, json_object_get(correlations, "cells")) {
        size_t row = cell_index / count, column = cell_index % count;
        tw_html(page, "<path d=\"M%.1f %.1fh%.1fv%.1fh-%.1f\" fill=\"#%06x\"/>", MARGIN + (double)column * side,
                (double)row * side, side + 0.1, side + 0.1, side + 0.1,
                tw_ramp_colour(TW_CHANGE_RAMP, (json_number_value(cell) + 1) / 2));
    }
    tw_html(page, "</g>");
    for (size_t i = 0; i < count; i += (count + MOST_LABELS - 1) / MOST_LABELS) {
        const char *name = tw_json_text_at(names, i);
        tw_html(page, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>", MARGIN - 4,
                ((double)i + 0.5) * side + 4, g_utf8_offset_to_pointer(name, MAX(g_utf8_strlen(name, -1) - 23, 0)));
    }
    tw_html(page,
            "</svg><div class=\"legend\"><span>-1<i class=\"ramp\" "
            "style=\"background:linear-gradient(90deg,#%06x,#%06x,#%06x)\"></i>1; the columns are in the order of the "
            "rows</span></div></figure>\n",
            tw_ramp_colour(TW_CHANGE_RAMP, 0), tw_ramp_colour(TW_CHANGE_RAMP, 0.5), tw_ramp_colour(TW_CHANGE_RAMP, 1));
}

void tw_bar_chart(TwPage *page, const char *caption, json_t *bars, const char *unit)
{
    const char *name = NULL;
    json_t *value = NULL;
    double most = 1e-300;
    json_object_foreach (bars, name, value)
        most = fmax(most, json_number_value(value));
    tw_html(page, "<figure><figcaption>%s</figcaption><div class=\"bars\">", caption);
    int decimals = most < 1 ? 3 : most < 10 ? 2 : most < 100;
    json_object_foreach (bars, name, value) {
        g_autofree char *figure =
            g_strdup_printf("%.*f", json_is_integer(value) ? 0 : decimals, json_number_value(value));
        tw_html(page, "<span>%s</span><span><i style=\"width:%.1f%%\"></i></span><span>%s %s</span>\n", name,
                100 * fmax(json_number_value(value), 0) / most, figure, unit);
    }
    tw_html(page, "</div></figure>\n");
    json_decref(bars);
}
