#include "simulate/scene.h"

#include "base/files.h"
#include "base/text.h"
#include "layers/patches.h"
#include "raster/geometry.h"
#include "raster/rows.h"
#include "raster/writer.h"

#include <math.h>

float *tw_scene_field(const TwScene *scene, uint64_t number, double size, int octaves)
{
    return tw_noise_field(scene->seed * 1000 + number, scene->grid.extent, size, octaves);
}

bool tw_scene_raster(const TwScene *scene, TwSceneRaster raster, const float *values, GError **error)
{
    int32_t factor = MAX(raster.coarseness, 1), side = (scene->side + factor - 1) / factor,
            reach = raster.codes ? 1 : factor;
    TwGrid grid;
    tw_grid_init(&grid, scene->grid.crs, (double[]){scene->grid.left, scene->grid.top},
                 (double[]){scene->grid.size_x * factor, scene->grid.size_y * factor}, side, side);
    g_autofree char *path = g_build_filename(scene->folder, raster.file, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(TwWriter) writer = tw_make_folder(folder, error) ? tw_writer_create(path, &grid, raster.encoding.type,
                                                                                  raster.band_count, NAN, error)
                                                               : NULL;
    g_autofree float *means = g_new(float, side *side);
    g_autofree void *stored = raster.encoding.data = g_new(float, side *side);
    bool written = writer != NULL;
    for (int band = 0; written && band < raster.band_count; band++, values += scene->pixels) {
        for (int32_t i = 0; i < side * side; i++) {
            means[i] = 0;
            for (int32_t k = 0; k < reach * reach; k++)
                means[i] += values[MIN(i / side * factor + k / reach, scene->side - 1) * scene->side +
                                   MIN(i % side * factor + k % reach, scene->side - 1)] /
                            (float)(reach * reach);
        }
        tw_column_from_float(raster.encoding, (size_t)side * side, means);
        tw_writer_name_band(writer, band, raster.names ? tw_choice(raster.names, band) : NULL,
                            raster.wavelengths ? raster.wavelengths[band] : 0);
        written = tw_writer_write(writer, band, grid.extent, stored, error);
    }
    return written && tw_writer_finish(writer, error);
}

static gint compare_patches(gconstpointer a, gconstpointer b)
{
    return (int)((const TwRun *)a)->patch - (int)((const TwRun *)b)->patch;
}

bool tw_scene_polygons(const TwScene *scene, const char *file, const float *values, const char *field,
                       const char *names, GError **error)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(TwRun));
    g_autoptr(GPtrArray) polygons = g_ptr_array_new_full(1, tw_geometry_free);
    json_auto_t *rows = json_array();
    tw_find_runs(values, scene->grid.extent, runs);
    tw_number_patches(runs);
    g_array_sort(runs, compare_patches);
    for (guint first = 0, end = 0; first < runs->len; first = end) {
        const TwRun *own = &g_array_index(runs, TwRun, first);
        while (end < runs->len && g_array_index(runs, TwRun, end).patch == own->patch)
            end++;
        g_ptr_array_add(polygons, tw_patch_polygon(&scene->grid, own, end - first));
        json_array_append_new(
            rows, json_pack("{so}", field,
                            names ? json_string(tw_choice(names, (int)own->value)) : json_integer(own->patch + 1)));
    }
    g_autofree char *path = g_build_filename(scene->folder, file, NULL);
    return tw_rows_geopackage(rows, polygons->pdata, scene->grid.crs, "simulated", path, error);
}

float *tw_scene_plots(const TwScene *scene, const float *classes, int32_t side, int32_t spacing)
{
    float *plots = g_new(float, scene->pixels);
    for (int32_t i = 0; i < (int32_t)scene->pixels; i++) {
        int32_t column = i % scene->side, row = i / scene->side;
        plots[i] = column % spacing < side && row % spacing < side &&
                           classes[i] == classes[i - column % spacing - row % spacing * scene->side]
                       ? classes[i]
                       : NAN;
    }
    return plots;
}

float *tw_scene_parcels(const TwScene *scene, int32_t size)
{
    float *parcels = g_new(float, scene->pixels);
    for (int32_t i = 0; i < (int32_t)scene->pixels; i++) {
        int32_t strip = i / scene->side / size;
        double own = tw_random_at(scene->seed, TW_DRAW_SIMULATION, -1, strip);
        parcels[i] =
            (float)(0.999 * tw_random_at(scene->seed, TW_DRAW_SIMULATION,
                                         (int32_t)((i % scene->side) / (size * (0.7 + own)) + 7 * own), strip));
    }
    return parcels;
}

TwMountains tw_scene_mountains(const TwScene *scene, double spacing)
{
    TwMountains mountains = {tw_scene_field(scene, 1, 2.5 * spacing, 2), tw_scene_field(scene, 2, spacing, 3),
                             g_new(float, scene->pixels)};
    g_autofree float *crags = tw_scene_field(scene, 3, spacing / 6, 4);
    float relief = (float)(spacing * scene->grid.size_x / 7);
    for (size_t i = 0; i < scene->pixels; i++) {
        float valley = mountains.valley[i] = fabsf(mountains.valley[i]), north = 1 - (float)i / (float)scene->pixels;
        mountains.height[i] = 3900 + 1500 * north + 120 * mountains.height[i] +
                              relief * valley * valley / (valley + 0.4F) * (1 + 0.12F * crags[i]);
    }
    tw_mountains_light(scene, &mountains);
    return mountains;
}

/* The sun stands 35 degrees high in the south-east. */
void tw_mountains_light(const TwScene *scene, const TwMountains *mountains)
{
    for (int32_t i = 0; i < (int32_t)scene->pixels; i++) {
        const float *own = mountains->height + i;
        float east = (own[i % scene->side + 1 < scene->side] - *own) / (float)scene->grid.size_x,
              north = (own[i < scene->side ? 0 : -scene->side] - *own) / (float)scene->grid.size_y;
        mountains->light[i] = fmaxf((0.57F - 0.58F * east + 0.58F * north) / sqrtf(1 + east * east + north * north), 0);
    }
}

void tw_mountains_clear(TwMountains *mountains)
{
    g_free(mountains->height);
    g_free(mountains->valley);
    g_free(mountains->light);
}
