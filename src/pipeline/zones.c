/* The stage `zones`: totals for the whole region in the summary, and for each polygon in zones.csv and zones.gpkg. */
#include "cluster/cluster.h"
#include "pipeline/totals.h"
#include "raster/areas.h"
#include "raster/paths.h"

#include <math.h>

static const double HECTARE = 10000, FOREST_COVER = 30;

static void set_figure(json_t *row, const char *name, double figure)
{
    json_object_set_new(row, name, tw_json_real(figure));
}

static void add_epoch(const TwTotals *totals, size_t zone, size_t epoch, double area, json_t *row)
{
    const TwJob *job = totals->job;
    const double *sums = tw_epoch_sums(totals, zone, epoch);
    bool cover = totals->target == TW_COVER;
    set_figure(row, tw_job_layer_name(job, "unmapped_share", epoch), MAX(1 - sums[TW_ZONE_MAPPED] / area, 0));
    TW_JSON_EACH (class, totals->map->classes) {
        g_autofree char *name = g_strconcat("class_", tw_json_text(class, "name"), "_ha", NULL);
        set_figure(row, tw_job_layer_name(job, name, epoch), sums[TW_ZONE_WEIGHTED + class_index] / HECTARE);
    }
    if (totals->target == TW_CLASS)
        return;
    set_figure(row, tw_job_layer_name(job, cover ? "mean_cover" : "mean_value", epoch),
               sums[TW_ZONE_WEIGHTED] / sums[TW_ZONE_MAPPED]);
    set_figure(row, tw_job_layer_name(job, cover ? "tree_covered_ha" : "value_times_ha", epoch),
               sums[TW_ZONE_WEIGHTED] / HECTARE / (cover ? 100 : 1));
    if (!isnan(totals->threshold))
        set_figure(row, tw_job_layer_name(job, "above_threshold_ha", epoch), sums[TW_ZONE_ABOVE] / HECTARE);
}

static void add_change(const TwTotals *totals, const double *sums, json_t *row)
{
    set_figure(row, "mapped_in_both_ha", sums[TW_ZONE_IN_BOTH] / HECTARE);
    if (totals->target == TW_CLASS) {
        set_figure(row, "changed_ha", sums[TW_ZONE_CHANGE] / HECTARE);
        return;
    }
    set_figure(row, "mean_change", sums[TW_ZONE_CHANGE] / sums[TW_ZONE_IN_BOTH]);
    if (totals->target == TW_COVER)
        set_figure(row, "tree_covered_change_ha", sums[TW_ZONE_CHANGE] / HECTARE / 100);
    set_figure(row, "significant_loss_ha", sums[TW_ZONE_LOSS] / HECTARE);
    set_figure(row, "significant_gain_ha", sums[TW_ZONE_GAIN] / HECTARE);
}

static json_t *make_row(const TwTotals *totals, size_t zone)
{
    const double *sums = totals->sums + zone * totals->width;
    const TwShape *shape = zone < tw_zone_count(totals) ? tw_shape(totals->shapes, zone) : NULL;
    json_t *row = json_object();
    double area = sums[TW_ZONE_AREA];
    if (shape)
        json_object_set_new(row, "zone",
                            *shape->fields[0] ? tw_json_string(shape->fields[0]) : json_sprintf("%zu", zone + 1));
    /* The part of a zone that lies beyond the map is unmapped too. */
    if (shape && shape->geometry && sums[TW_ZONE_PIXELS] < (double)tw_window_pixels(shape->reach))
        area = MAX(area, tw_geometry_area(&totals->job->region->grid, shape->geometry) - sums[TW_ZONE_MASKED]);
    set_figure(row, "area_ha", area / HECTARE);
    for (size_t epoch = 0; epoch < totals->epochs; epoch++)
        add_epoch(totals, zone, epoch, area, row);
    if (totals->epochs > 1)
        add_change(totals, sums, row);
    return row;
}

static bool report_totals(const TwTotals *totals, json_t *rows, GError **error)
{
    TwJob *job = totals->job;
    for (size_t zone = 0; zone <= tw_zone_count(totals); zone++)
        json_array_append_new(rows, make_row(totals, zone));
    if (tw_json_at(job->given->values, "validation.sample") && !tw_add_estimates(totals, rows, error))
        return false;
    json_t *whole = json_array_get(rows, tw_zone_count(totals));
    if (!isnan(totals->threshold))
        set_figure(whole, "threshold", totals->threshold);
    if (*job->region->grid.crs)
        json_object_set(job->summary, "totals", whole);
    json_array_remove(rows, tw_zone_count(totals));
    json_object_set(job->plots, "zones", rows);
    return true;
}

static TwShapes *load_zones(const TwJob *job, const json_t *settings, GError **error)
{
    const char *path = tw_json_text(settings, "path");
    g_autoptr(TwShapes) shapes = tw_shapes_load(
        &job->region->grid, path,
        &(TwShapeQuery){tw_json_text(settings, "layer"), .fields = {tw_json_text(settings, "field")}}, error);
    if (shapes && shapes->outside == shapes->items->len)
        return tw_fail_null(error, TW_ERROR_INPUT, "%s: no zone lies in the region%s", path,
                            shapes->swapped ? "; its x and y are swapped" : "");
    return g_steal_pointer(&shapes);
}

bool tw_stage_zones(TwJob *job, const TwMap *map, GError **error)
{
    tw_job_clock(job, "zones");
    const json_t *settings = json_object_get(job->given->values, "zones"),
                 *sample = tw_json_at(job->given->values, "validation.sample");
    g_autoptr(TwShapes) shapes = NULL;
    if (tw_json_at(settings, "path") && !tw_agree((shapes = load_zones(job, settings, error)) != NULL, error))
        return false;
    TwTotals totals = {job, map, map->kind, shapes,
                       map->kind == TW_CLASS
                           ? NAN
                           : tw_json_number(settings, "threshold", map->kind == TW_COVER ? FOREST_COVER : NAN)};
    TwKey key = tw_layer_set_key(job, &map->set);
    tw_key_add_json(&key, settings);
    tw_key_add_json(&key, sample);
    if (shapes)
        TW_KEY_ADD(&key, shapes->stamp);
    if (sample)
        tw_path_stamp(tw_json_text(sample, "path"), &key);
    tw_broadcast(&key, sizeof key);
    TW_KEY_ADD(&job->result_key, key);
    json_auto_t *rows = json_array();
    bool added = tw_add_up(&totals, error) && tw_agree(!tw_is_root() || report_totals(&totals, rows, error), error);
    g_free(totals.sums);
    g_autofree void **geometries = g_new(void *, tw_zone_count(&totals) + 1);
    for (size_t zone = 0; zone < tw_zone_count(&totals); zone++)
        geometries[zone] = tw_shape(shapes, zone)->geometry;
    return added && (!shapes || tw_publish_table(job, "zones", rows, geometries, key, error));
}
