#include "pipeline/finished.h"

#include "cluster/cluster.h"
#include "raster/crs.h"

TwMosaic *tw_open_finished(const char *output, GError **error)
{
    g_autofree char *path = g_build_filename(output, "mosaic.h5", NULL);
    g_autoptr(TwMosaic) mosaic =
        tw_cluster_check_launch(error) && tw_crs_check_database(error) ? tw_mosaic_open(path, error) : NULL;
    return tw_agree(mosaic != NULL, error) ? g_steal_pointer(&mosaic) : NULL;
}

bool tw_find_finished_layer(const TwMosaic *mosaic, const char *name, size_t *layer, GError **error)
{
    const TwMosaicLayout *layout = tw_mosaic_layout(mosaic);
    g_autoptr(GString) names = g_string_new("");
    for (*layer = 0; *layer < layout->layer_count; ++*layer) {
        if (g_str_equal(layout->layers[*layer].name, name))
            return true;
        g_string_append_printf(names, "%s%s", *layer ? ", " : "", layout->layers[*layer].name);
    }
    return tw_fail(error, TW_ERROR_USAGE, "the mosaic has no layer '%s'; it has %s", name, names->str);
}
