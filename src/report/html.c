#include "report/page.h"

#include <math.h>

void tw_html(TwPage *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(page->html, text);
}

const char *tw_pretty(double number)
{
    if (!isfinite(number))
        return "\u2013";
    g_autoptr(GString) text = g_string_new("");
    bool whole = fabs(number) >= 99.95 || number == floor(number);
    g_string_printf(text, whole ? "%.0f" : fabs(number) < 1e-4 ? "%.2g" : "%#.3g", number);
    for (gssize at = (gssize)text->len - 3; whole && at > (number < 0); at -= 3)
        g_string_insert_c(text, at, ',');
    return g_intern_string(text->str);
}

const char *tw_figure(const json_t *object, const char *path)
{
    return tw_pretty(tw_json_number(object, path, NAN));
}

void tw_html_table(TwPage *page, json_t *rows)
{
    const char *heading = NULL;
    json_t *first = json_array_get(rows, 0), *example = NULL;
    tw_html(page, "<div class=\"scroll\"><table><thead><tr>");
    json_object_foreach (first, heading, example)
        if (!json_is_boolean(example))
            tw_html(page, "<th class=\"%s\">%s</th>", json_is_string(example) ? "text" : "number", heading);
    tw_html(page, "</tr></thead><tbody>\n");
    TW_JSON_EACH (row, rows) {
        tw_html(page, "<tr class=\"%s\">", tw_json_flag(row, "chosen") ? "chosen" : "");
        json_object_foreach (first, heading, example) {
            const json_t *cell = json_object_get(row, heading);
            if (!json_is_boolean(example))
                tw_html(page, "<td class=\"%s\">%s</td>", json_is_string(example) ? "text" : "number",
                        json_is_string(cell) ? json_string_value(cell)
                                             : tw_pretty(json_is_number(cell) ? json_number_value(cell) : NAN));
        }
        tw_html(page, "</tr>\n");
    }
    tw_html(page, "</tbody></table></div>\n");
    json_decref(rows);
}
