/* The parts of the report. Private to report/. */
#pragma once

#include "base/json.h"
#include "report/colours.h"
#include "report/report.h"

typedef struct {
    GString *html;
    const json_t *summary, *plots;
    const GPtrArray *pictures;
    const json_t *classes; /* NULL for values */
    bool cover;
} TwPage;

/* html.c: every argument is escaped, so users' text stays text. No precision may be given as `*`: GLib misreads that
 * and then takes the wrong arguments. */
void tw_html(TwPage *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* For people: "12,345", "6.83" or "0.0012", and a dash for NaN. Interned. */
const char *tw_pretty(double number);

/* A figure of an object, made pretty. */
const char *tw_figure(const json_t *object, const char *path);

/* A list of objects whose keys are the headings. A row with "chosen": true is marked. Takes the rows. */
void tw_html_table(TwPage *page, json_t *rows);

/* pictures.c */
void tw_section_maps(TwPage *page);
void tw_figures_of_maps(TwPage *page, bool of_change);
void tw_figures_of_details(TwPage *page);

/* charts.c */
typedef struct {
    const char *title;
    double least, greatest;
    bool logarithmic;

} TwAxis;

/* `lines` has a list of [x, y] under each name. A y axis whose ends are equal is fitted to them. */
void tw_line_chart(TwPage *page, const char *caption, TwAxis x, TwAxis y, json_t *lines);

/* The same with a row for each label, whose place is x. */
void tw_dot_chart(TwPage *page, const char *caption, const json_t *labels, json_t *lines);

void tw_density_chart(TwPage *page, const char *caption, const json_t *density, const char *quantity);

/* A number under each name. Takes the bars. */
void tw_bar_chart(TwPage *page, const char *caption, json_t *bars, const char *unit);

/* A square of numbers from -1 to 1, as {names, cells}. */
void tw_correlation_chart(TwPage *page, const char *caption, const json_t *correlations);

/* accuracy.c: a confusion matrix, and the figures of each class. */
void tw_confusion_tables(TwPage *page, const char *heading, const json_t *accuracy);

/* Each is in the file of its name. */
void tw_section_accuracy(TwPage *page);
void tw_section_features(TwPage *page);
void tw_section_comparison(TwPage *page);
void tw_section_change(TwPage *page);
void tw_section_objects(TwPage *page);
void tw_section_methods(TwPage *page);
