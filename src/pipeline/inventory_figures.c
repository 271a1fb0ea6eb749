/* The columns of the inventory, and its figures for the summary. */
#include "base/elementary.h"
#include "base/json.h"
#include "base/text.h"
#include "pipeline/accuracy.h"
#include "pipeline/inventory.h"
#include "raster/crs.h"

static double mean_of(const TwTally *tally)
{
    return tally->sum / tally->count;
}

static void set_figure(json_t *row, const char *prefix, const char *name, const char *suffix, double figure)
{
    g_autofree char *column = g_strdelimit(g_strconcat(prefix, name, suffix, NULL), ".@ ", '_');
    json_object_set_new(row, column, tw_json_real(figure));
}

static void set_spread(json_t *row, const char *prefix, const char *name, const TwTally *tally)
{
    set_figure(row, prefix, name, "_mean", mean_of(tally));
    set_figure(row, prefix, name, "_sd", sqrt(fabs(tally->squares / tally->count - mean_of(tally) * mean_of(tally))));
    set_figure(row, prefix, name, "_min", tally->count > 0 ? tally->least : NAN);
    set_figure(row, prefix, name, "_max", tally->count > 0 ? tally->greatest : NAN);
}

/* From true north, which on a polar grid may be anywhere. */
static double mean_aspect(const TwInventory *inventory, size_t object, const TwTally *sines, const TwTally *cosines)
{
    const TwGrid *grid = &inventory->job->region->grid;
    TwBox box = tw_grid_box(grid, tw_object(inventory->objects, object)->reach);
    double north = tw_crs_grid_north(grid->crs, (box.left + box.right) / 2, (box.top + box.bottom) / 2);
    return sines->count > 0 ? fmod(360 + north + tw_atan2(sines->sum, cosines->sum) * 180 / G_PI, 360) : NAN;
}

static void add_columns(const TwInventory *inventory, size_t object, bool ring, json_t *row)
{
    const char *prefix = ring ? "around_" : "";
    if (inventory->elevation) {
        const TwTally *terrain = tw_tally(inventory, object, ring, TW_TALLIED_TERRAIN, 0),
                      *own = tw_tally(inventory, object, false, TW_TALLIED_TERRAIN, 0);
        set_spread(row, prefix, "elevation", terrain);
        set_figure(row, prefix, "elevation", "_range", terrain->count > 0 ? terrain->greatest - terrain->least : NAN);
        set_figure(row, prefix, "slope", "_mean", mean_of(&terrain[1]));
        if (ring)
            set_figure(row, prefix, "rise", "", mean_of(terrain) - mean_of(own));
        else
            set_figure(row, prefix, "aspect", "_mean", mean_aspect(inventory, object, &terrain[2], &terrain[3]));
    }
    TW_JSON_EACH (class, inventory->shares)
        set_figure(row, prefix, tw_json_text(class, "name"), "_share",
                   mean_of(tw_tally(inventory, object, ring, TW_TALLIED_SHARES, class_index)));
    for (size_t band = 0; band < tw_tallied_count(inventory, TW_TALLIED_STATISTICS); band++) {
        const char *name = tw_selection_bands(inventory->statistics)[band].name;
        g_autofree char *own = g_strconcat(
            inventory->elevation && tw_match_choice(name, "elevation|slope|aspect") ? "layer_" : "", name, NULL);
        set_spread(row, prefix, own, tw_tally(inventory, object, ring, TW_TALLIED_STATISTICS, band));
    }
    if (inventory->known && !ring)
        set_figure(row, prefix, "in_inventory", "",
                   mean_of(tw_tally(inventory, object, false, TW_TALLIED_INVENTORY, 0)));
}

static void add_to(json_t *row, const char *column, double amount)
{
    bool whole = json_is_integer(json_object_get(row, column));
    double sum = tw_json_number(row, column, 0) + amount;
    json_object_set_new(row, column, whole ? json_integer((json_int_t)sum) : json_real(sum));
}

static json_t *size_class(const json_t *classes, double area)
{
    json_t *found = json_array_get(classes, 0);
    TW_JSON_EACH (class, classes)
        found = area / 1e6 >= tw_json_number(class, "from_km2", 0) * (1 - 1e-6) &&
                        tw_json_number(class, "from_km2", 0) > tw_json_number(found, "from_km2", 0)
                    ? class
                    : found;
    return found;
}

/* A shape is found if objects cover half of it, and an object is false if shapes cover less than half. */
static json_t *count_by_size(const TwInventory *inventory)
{
    json_t *classes = json_array();
    const json_t *limits = json_object_get(inventory->settings, "size_classes");
    for (size_t i = 0; i <= json_array_size(limits); i++) {
        json_t *class = json_pack("{sf si sf}", "from_km2", json_number_value(json_array_get(limits, i - 1)), "count",
                                  0, "area_km2", 0.0);
        json_object_update_new(class, inventory->known ? json_pack("{si si si}", "found", 0, "missed", 0, "false", 0)
                                                       : json_object());
        json_array_append_new(classes, class);
    }
    TW_JSON_EACH (row, inventory->rows) {
        json_t *class = size_class(classes, tw_object(inventory->objects, row_index)->area);
        add_to(class, "count", 1);
        add_to(class, "area_km2", tw_json_number(row, "area_km2", 0));
        if (inventory->known)
            add_to(class, "false", tw_json_number(row, "in_inventory", 0) < 0.5);
    }
    for (guint i = 0; inventory->known && i < inventory->known->items->len; i++)
        if (inventory->covers[i].area > 0)
            add_to(size_class(classes, inventory->covers[i].area),
                   2 * inventory->covers[i].in_objects >= inventory->covers[i].area ? "found" : "missed", 1);
    return classes;
}

static json_t *describe_agreement(TwInventory *inventory, const json_t *sizes)
{
    json_auto_t *classes = tw_numbered_classes((const char *[]){"other", "objects", NULL});
    uint64_t counts[4];
    memcpy(counts, inventory->agreement, sizeof counts);
    json_t *agreement = tw_confusion_json((TwConfusion){2, counts}, classes);
    json_object_update_new(agreement,
                           json_pack("{sO si si si sf}", "iou",
                                     json_object_get(json_array_get(json_object_get(agreement, "classes"), 1), "iou"),
                                     "found", 0, "missed", 0, "false", 0, "inventory_km2", 0.0));
    TW_JSON_EACH (class, sizes)
        for (const char *const *column = (const char *const[]){"found", "missed", "false", NULL}; *column; column++)
            add_to(agreement, *column, tw_json_number(class, *column, 0));
    for (guint i = 0; i < inventory->known->items->len; i++)
        add_to(agreement, "inventory_km2", inventory->covers[i].area / 1e6);
    return agreement;
}

json_t *tw_describe_objects(TwInventory *inventory)
{
    double area = 0, height = tw_length_metres(json_object_get(inventory->settings, "elevation_step"));
    TW_JSON_EACH (row, inventory->rows) {
        for (int ring = 0; ring <= inventory->rings; ring++)
            add_columns(inventory, row_index, ring, row);
        area += tw_json_number(row, "area_km2", 0);
    }
    json_t *steps = json_array(), *sizes = count_by_size(inventory);
    for (GTreeNode *step = g_tree_node_first(inventory->hypsometry); step; step = g_tree_node_next(step)) {
        double from = GPOINTER_TO_INT(g_tree_node_key(step)) * height;
        json_array_append_new(steps, json_pack("{sf sf sf}", "from_m", from, "to_m", from + height, "area_km2",
                                               *(const double *)g_tree_node_value(step) / 1e6));
    }
    json_object_update_new(inventory->report,
                           json_pack("{sI sf so sO* so*}", "count", (json_int_t)json_array_size(inventory->rows),
                                     "area_km2", area, "size_classes", sizes, "hypsometry",
                                     inventory->elevation ? steps : NULL, "agreement",
                                     inventory->known ? describe_agreement(inventory, sizes) : NULL));
    return steps;
}
