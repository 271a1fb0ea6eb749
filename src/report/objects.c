/* The report's section on the inventory of objects. */
#include "base/json.h"
#include "report/page.h"

#include <math.h>

static void add_sizes(TwPage *page, const json_t *classes)
{
    json_t *rows = json_array();
    TW_JSON_EACH (class, classes)
        json_array_append_new(
            rows, json_pack("{so sO sO sO* sO* sO*}", "Size, km\u00B2",
                            json_sprintf("from %g", tw_json_number(class, "from_km2", 0)), "Objects",
                            json_object_get(class, "count"), "Area, km\u00B2", json_object_get(class, "area_km2"),
                            "Found", json_object_get(class, "found"), "Missed", json_object_get(class, "missed"),
                            "False", json_object_get(class, "false")));
    tw_html_table(page, rows);
}

static void add_charts(TwPage *page, const json_t *objects)
{
    json_t *points = json_array();
    json_auto_t *line = json_pack("{so}", "", points);
    double top = NAN;
    TW_JSON_EACH (step, json_object_get(objects, "hypsometry")) {
        double from = tw_json_number(step, "from_m", 0), half = (tw_json_number(step, "to_m", 0) - from) / 2;
        for (int end = 0; from > top + half && end < 2; end++) /* steps with no area are not listed */
            json_array_append_new(points, json_pack("[if]", 0, end ? from - half : top + half));
        json_array_append_new(points, json_pack("[Of]", json_object_get(step, "area_km2"), from + half));
        top = from + 2 * half;
    }
    tw_html(page, "<div class=\"figures\">");
    if (json_object_get(objects, "hypsometry"))
        tw_line_chart(page, "Hypsometry", (TwAxis){"Area in each step of elevation, km\u00B2"},
                      (TwAxis){"Elevation, m"}, line);
    if (json_object_get(objects, "types"))
        tw_bar_chart(page, "Objects of each type", json_incref(json_object_get(objects, "types")), "");
    tw_html(page, "</div>");
}

void tw_section_objects(TwPage *page)
{
    const json_t *objects = json_object_get(page->summary, "objects"),
                 *agreement = json_object_get(objects, "agreement");
    if (!objects)
        return;
    tw_html(page, "<section><h2>Inventory</h2><p>objects.gpkg has %s objects, of %s km\u00B2 in all.",
            tw_figure(objects, "count"), tw_figure(objects, "area_km2"));
    if (agreement)
        tw_html(page,
                " Against the existing outlines, of %s km\u00B2, the IoU is %.1f %% and the mean IoU with the "
                "background %.1f %%. An outline is found if objects cover half of it, and an object is false if "
                "outlines cover less than half. Any outlines that trained the model count here too.",
                tw_figure(agreement, "inventory_km2"), 100 * tw_json_number(agreement, "iou", NAN),
                100 * tw_json_number(agreement, "mean_iou", NAN));
    tw_html(page, "</p>");
    add_sizes(page, json_object_get(objects, "size_classes"));
    add_charts(page, objects);
    g_autofree char *heading =
        g_strdup_printf("Types of the %s objects that were held out: %.1f %% right", tw_figure(objects, "accuracy.n"),
                        100 * tw_json_number(objects, "accuracy.overall", NAN));
    if (tw_json_integer(objects, "accuracy.n", 0) > 0)
        tw_confusion_tables(page, heading, json_object_get(objects, "accuracy"));
    tw_html(page, "</section>\n");
}
