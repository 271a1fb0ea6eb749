/* The report's section on `compare`. */
#include "base/text.h"
#include "report/page.h"

#include <math.h>

enum { MOST_LINES = 16, MOST_OPEN_ROWS = 12 };

static const char *label_of(const json_t *row, const char *key)
{
    return json_string_value(json_object_get(json_object_get(row, "labels"), key));
}

/* A key's distinct labels, and an axis for them, which has no title unless they are all numbers. */
static json_t *find_axis(const json_t *rows, const char *key, TwAxis *axis)
{
    json_t *labels = json_array();
    double least = INFINITY, greatest = -INFINITY, number = 0;
    bool numeric = true;
    TW_JSON_EACH (row, rows) {
        if (tw_json_index(labels, label_of(row, key)) < 0)
            json_array_append_new(labels, json_string(label_of(row, key)));
        numeric &= tw_parse_number(label_of(row, key), &number);
        least = fmin(least, number);
        greatest = fmax(greatest, number);
    }
    *axis = (TwAxis){numeric ? key : NULL, .logarithmic = numeric && least > 0 && greatest > 20 * least};
    return labels;
}

static double merit(const json_t *row)
{
    return tw_json_number(row, "inner.overall", -tw_json_number(row, "inner.rmse", 0));
}

/* A line for each combination of the other keys. If that makes too many, one line of the best of each label. */
static json_t *make_lines(const json_t *rows, const char *key, const TwAxis *axis, const json_t *labels,
                          const char *figure)
{
    json_t *lines = json_object(), *label = NULL;
    bool best_only = json_array_size(rows) / json_array_size(labels) > (axis->title ? MOST_LINES : 6);
    TW_JSON_EACH (row, rows) {
        g_autoptr(GString) name = g_string_new("");
        const char *other = NULL;
        bool beaten = false;
        json_object_foreach (best_only ? NULL : json_object_get(row, "labels"), other, label)
            if (!g_str_equal(other, key))
                g_string_append_printf(name, "%s%s", name->len ? ", " : "", json_string_value(label));
        TW_JSON_EACH (rival, best_only ? rows : NULL)
            beaten |= g_str_equal(label_of(rival, key), label_of(row, key)) &&
                      (merit(rival) > merit(row) || (merit(rival) == merit(row) && rival_index < row_index));
        double x = tw_json_index(labels, label_of(row, key));
        if (beaten || (axis->title && !tw_parse_number(label_of(row, key), &x)))
            continue;
        if (!json_object_get(lines, name->str))
            json_object_set_new(lines, name->str, json_array());
        json_t *line = json_object_get(lines, name->str);
        size_t place = json_array_size(line);
        while (place > 0 && json_number_value(json_array_get(json_array_get(line, place - 1), 0)) > x)
            place--;
        json_array_insert_new(line, place,
                              json_pack("[fO?]", x, json_object_get(json_object_get(row, "holdout"), figure)));
    }
    return lines;
}

static void add_charts(TwPage *page, const json_t *rows)
{
    static const char *const FIGURES[2][2][2] = {{{"r", "r"}, {"rmse", "RMSE"}},
                                                 {{"overall", "Overall accuracy"}, {"mean_iou", "Mean IoU"}}};
    const char *key = NULL;
    json_t *unused = NULL;
    tw_html(page, "<div class=\"figures\">");
    for (int named = 0; named < 2; named++) {
        json_object_foreach (json_object_get(json_array_get(rows, 0), "labels"), key, unused) {
            TwAxis axis;
            json_auto_t *labels = find_axis(rows, key, &axis);
            for (int i = 0; i < 2 && (axis.title == NULL) == named && json_array_size(labels) > 1; i++) {
                const char *const *figure = FIGURES[page->classes != NULL][i];
                json_auto_t *lines = make_lines(rows, key, &axis, labels, figure[0]);
                bool best_only = json_object_size(lines) * json_array_size(labels) < json_array_size(rows);
                g_autofree char *caption =
                    g_strdup_printf("%s against %s%s", figure[1], key, best_only ? ", for the best case of each" : "");
                if (named)
                    tw_dot_chart(page, caption, labels, lines);
                else
                    tw_line_chart(page, caption, axis, (TwAxis){figure[1]}, lines);
            }
        }
    }
    tw_html(page, "</div>\n");
}

static void add_table(TwPage *page, const json_t *rows)
{
    json_t *table = json_array();
    TW_JSON_EACH (row, rows) {
        json_t *own = json_copy(json_object_get(row, "labels"));
        json_object_update_new(
            own, page->classes
                     ? json_pack("{sO? sO? sO? sO?}", "Overall, in training", tw_json_at(row, "inner.overall"),
                                 "Overall, hold-out", tw_json_at(row, "holdout.overall"), "Kappa",
                                 tw_json_at(row, "holdout.kappa"), "Mean IoU", tw_json_at(row, "holdout.mean_iou"))
                     : json_pack("{sO? sO? sO? sO?}", "RMSE, in training", tw_json_at(row, "inner.rmse"),
                                 "RMSE, hold-out", tw_json_at(row, "holdout.rmse"), "r", tw_json_at(row, "holdout.r"),
                                 "Bias", tw_json_at(row, "holdout.bias")));
        json_object_set(own, "chosen", json_object_get(row, "chosen"));
        json_array_append_new(table, own);
    }
    tw_html(page, "<details %s><summary>All %zu cases</summary>", json_array_size(rows) <= MOST_OPEN_ROWS ? "open" : "",
            json_array_size(rows));
    tw_html_table(page, table);
    tw_html(page, "</details>\n");
}

static void name_winner(TwPage *page, const json_t *rows)
{
    const char *key = NULL, *separator = "";
    json_t *label = NULL;
    tw_html(page, "<p>The winner is <strong>");
    TW_JSON_EACH (row, rows) {
        json_object_foreach (tw_json_flag(row, "chosen") ? json_object_get(row, "labels") : NULL, key, label) {
            tw_html(page, "%s%s = %s", separator, key, json_string_value(label));
            separator = ", ";
        }
    }
    tw_html(page, "</strong>. It was chosen inside the training pixels. The plots show the hold-out, which had no say, "
                  "and which is the same for every case.</p>\n");
}

void tw_section_comparison(TwPage *page)
{
    const json_t *comparisons = json_object_get(page->summary, "comparison");
    if (!comparisons)
        return;
    tw_html(page, "<section><h2>Comparison</h2>");
    TW_JSON_EACH (rows, comparisons) {
        if (json_array_size(comparisons) > 1)
            tw_html(page, "<h3>Step %zu</h3>", rows_index + 1);
        name_winner(page, rows);
        add_charts(page, rows);
        add_table(page, rows);
    }
    tw_figures_of_details(page);
    tw_html(page, "</section>\n");
}
