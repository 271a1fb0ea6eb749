/* What a map is published as: its mosaic, a VRT of each layer for GDAL and QGIS, and tables. */
#include "cluster/cluster.h"
#include "pipeline/stages.h"
#include "raster/rows.h"
#include "report/colours.h"

static bool write_vrt(TwJob *job, const char *name, const TwBand *layer, const json_t *attributes, TwKey key,
                      GError **error)
{
    g_auto(TwLegend) legend = tw_layer_legend(layer, attributes);
    g_autofree char *text = tw_vrt_text("mosaic.h5", layer, &job->region->grid, legend.count ? &legend : NULL);
    return tw_folder_write(job->folder, name, key, text, error);
}

bool tw_stage_mosaic(TwJob *job, const TwMap *map, GError **error)
{
    tw_job_clock(job, "mosaic");
    if (!tw_assemble(job, &map->set, "mosaic.h5", error))
        return false;
    for (guint i = 0; i < map->set.layers->len; i++) {
        const TwBand *layer = &tw_stored_layer(&map->set, i)->band;
        const json_t *attributes = json_object_get(map->set.attributes, layer->name);
        g_autofree char *name = g_strconcat(layer->name, ".vrt", NULL);
        TwKey key = tw_grid_key(&job->region->grid);
        TW_KEY_ADD(&key, job->region->grid.extent);
        TW_KEY_ADD(&key, layer->column.type);
        tw_key_add_json(&key, attributes);
        if (!tw_folder_is_current(job->folder, name, key) &&
            !tw_agree(!tw_is_root() || write_vrt(job, name, layer, attributes, key, error), error))
            return false;
    }
    if (tw_is_root())
        tw_folder_remove_outdated(job->folder, ".vrt");
    return true;
}

bool tw_publish_table(TwJob *job, const char *name, const json_t *rows, void *const *geometries, TwKey key,
                      GError **error)
{
    g_autofree char *package = g_strconcat(name, ".gpkg", NULL);
    g_autofree char *table = g_strconcat(name, ".csv", NULL);
    g_autofree char *draft = tw_folder_draft(job->folder, package);
    TW_KEY_ADD(&job->result_key, key);
    if (geometries && !tw_folder_is_current(job->folder, package, key) &&
        !tw_agree(!tw_is_root() || (tw_rows_geopackage(rows, geometries, job->region->grid.crs, name, draft, error) &&
                                    tw_folder_publish(job->folder, package, key, NULL, error)),
                  error))
        return false;
    if (tw_folder_is_current(job->folder, table, key))
        return true;
    g_autofree char *text = json_array_size(rows) == 0 && geometries ? g_strdup("id\n") : tw_rows_csv(rows);
    return tw_agree(!tw_is_root() || tw_folder_write(job->folder, table, key, text, error), error);
}
