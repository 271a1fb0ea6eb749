/* `tilewood draw`: a stratified random sample of a map, for the user to label. */
#include "base/bytes.h"
#include "base/files.h"
#include "base/message.h"
#include "base/random.h"
#include "cluster/cluster.h"
#include "cluster/tasks.h"
#include "pipeline/finished.h"
#include "pipeline/run.h"
#include "raster/areas.h"
#include "raster/crs.h"
#include "raster/paths.h"
#include "raster/rows.h"

#include <math.h>

enum { PANEL = 2048, MOST_STRATA = 255 };

/* Errors differ most between open ground, closed forest and what lies between. */
static const float COVER_EDGES[] = {10, 30, 60, 80};

typedef struct {
    double chance;
    int32_t column, row;
} Candidate;

typedef struct {
    uint64_t pixels;
    GArray *candidates; /* those with the lowest chances */
    size_t wanted;
} Stratum;

typedef struct {
    TwMosaic *mosaic;
    size_t layer;
    uint64_t seed;
    json_t *names;            /* of the strata */
    float edges[MOST_STRATA]; /* the least value of each but the first */
    Stratum strata[MOST_STRATA];
    bool counted;
} Draw;

static TwWindow panel_of(const Draw *draw, size_t task)
{
    TwWindow extent = tw_mosaic_layout(draw->mosaic)->grid.extent;
    int32_t across = (extent.width + PANEL - 1) / PANEL;
    return tw_window_intersection((TwWindow){extent.column + (int32_t)task % across * PANEL,
                                             extent.row + (int32_t)task / across * PANEL, PANEL, PANEL},
                                  extent);
}

/* The first pass counts each stratum. The second reports the pixels whose chance is low enough that they may be drawn.
 */
static bool scan_panel(void *context, size_t task, GByteArray *result, GError **error)
{
    const Draw *draw = context;
    TwWindow window = panel_of(draw, task);
    TwColumn column = tw_mosaic_layout(draw->mosaic)->layers[draw->layer].column;
    g_autofree void *stored = column.data = g_new(uint32_t, tw_window_pixels(window));
    g_autofree float *values = g_new(float, tw_window_pixels(window));
    if (!tw_mosaic_read(draw->mosaic, draw->layer, window, stored, error))
        return false;
    tw_column_to_float(column, tw_window_pixels(window), values);
    uint64_t counts[MOST_STRATA] = {0};
    for (int32_t i = 0, edges = (int32_t)json_array_size(draw->names) - 1; i < window.width * window.height; i++) {
        uint32_t stratum = 0;
        for (int32_t k = 0; k < edges; k++)
            stratum += values[i] >= draw->edges[k];
        counts[stratum] += !isnan(values[i]);
        if (!draw->counted || isnan(values[i]))
            continue;
        Candidate own = {0, window.column + i % window.width, window.row + i / window.width};
        own.chance = tw_random_at(draw->seed, TW_DRAW_LABELLING, own.column, own.row);
        if (own.chance * (double)draw->strata[stratum].pixels < 2.0 * (double)draw->strata[stratum].wanted + 100) {
            TW_PUT(result, stratum);
            TW_PUT(result, own);
        }
    }
    if (!draw->counted)
        TW_PUT(result, counts);
    return true;
}

static void define_strata(Draw *draw)
{
    const TwMosaicLayout *layout = tw_mosaic_layout(draw->mosaic);
    const json_t *attributes = json_object_get(layout->layer_attributes, layout->layers[draw->layer].name);
    json_auto_t *classes =
        tw_json_text(attributes, "legend") ? json_loads(tw_json_text(attributes, "legend"), 0, NULL) : NULL;
    for (size_t i = 0; i < MIN(json_array_size(classes), MOST_STRATA); i++) {
        json_array_append(draw->names, json_object_get(json_array_get(classes, i), "name"));
        draw->edges[i] = (float)tw_json_number(json_array_get(classes, i + 1), "code", 0);
    }
    bool cover = tw_json_is(attributes, "units", "percent") && layout->layers[draw->layer].column.type == TW_UINT8;
    for (size_t i = 0; !classes && cover && i <= G_N_ELEMENTS(COVER_EDGES); i++) {
        draw->edges[i] = i < G_N_ELEMENTS(COVER_EDGES) ? COVER_EDGES[i] : 101;
        json_array_append_new(draw->names,
                              json_sprintf("cover %g to %g", i ? draw->edges[i - 1] : 0, draw->edges[i] - 1));
    }
    if (json_array_size(draw->names) == 0)
        json_array_append_new(draw->names, json_string("all"));
}

/* Half of the points go equally to the strata and half by area, so that rare strata are judged too. */
static void allocate(Draw *draw, const GPtrArray *counts, size_t size)
{
    double pixels = 0, present = 0, due = 0;
    for (guint task = 0; task < counts->len; task++)
        for (size_t k = 0; k < MOST_STRATA; k++)
            draw->strata[k].pixels += ((const uint64_t *)g_bytes_get_data(counts->pdata[task], NULL))[k];
    for (size_t k = 0; k < MOST_STRATA; k++) {
        pixels += (double)draw->strata[k].pixels;
        present += draw->strata[k].pixels > 0;
    }
    for (Stratum *own = draw->strata; own < draw->strata + MOST_STRATA; own++) {
        double before = round(due);
        due += own->pixels ? (double)size / 2 * (1 / present + (double)own->pixels / pixels) : 0;
        own->wanted = MIN((size_t)MAX(round(due) - before, 2), own->pixels);
    }
    draw->counted = true;
}

static gint compare_chances(gconstpointer a, gconstpointer b)
{
    return (((const Candidate *)a)->chance > ((const Candidate *)b)->chance) -
           (((const Candidate *)a)->chance < ((const Candidate *)b)->chance);
}

static void add_rows(const Draw *draw, size_t stratum, json_t *rows)
{
    const TwGrid *grid = &tw_mosaic_layout(draw->mosaic)->grid;
    const Stratum *own = &draw->strata[stratum];
    size_t count = MIN(own->wanted, own->candidates->len);
    g_array_sort(own->candidates, compare_chances);
    for (size_t i = 0; i < count; i++) {
        Candidate point = g_array_index(own->candidates, Candidate, i);
        double x = tw_grid_x(grid, point.column + 0.5), y = tw_grid_y(grid, point.row + 0.5), longitude = x,
               latitude = y;
        float area = 0;
        tw_crs_transform(grid->crs, tw_crs_degrees(), 1, &longitude, &latitude);
        tw_pixel_areas(grid, (TwWindow){point.column, point.row, 1, 1}, &area);
        json_array_append_new(
            rows, json_pack("{sI sf sf so* so* sO sf ss}", "id", (json_int_t)json_array_size(rows) + 1, "x", x, "y", y,
                            "longitude", *grid->crs ? tw_json_real(longitude) : NULL, "latitude",
                            *grid->crs ? tw_json_real(latitude) : NULL, "stratum", json_array_get(draw->names, stratum),
                            "weight", area / 1e4 * (double)own->pixels / (double)count, "reference", ""));
    }
}

static bool write_sample(Draw *draw, const GPtrArray *found, const char *path, GError **error)
{
    for (size_t k = 0; k < MOST_STRATA; k++)
        draw->strata[k].candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    for (guint task = 0; task < found->len; task++) {
        for (TwCursor cursor = tw_cursor(found->pdata[task]); cursor.left > 0;) {
            uint32_t stratum = 0;
            TW_TAKE(&cursor, stratum);
            g_array_append_vals(draw->strata[stratum].candidates, tw_take_view(&cursor, sizeof(Candidate)), 1);
        }
    }
    json_auto_t *rows = json_array();
    for (size_t k = 0; k < MOST_STRATA; k++) {
        add_rows(draw, k, rows);
        g_array_unref(draw->strata[k].candidates);
    }
    g_autofree char *text = tw_rows_csv(rows);
    if (!(tw_path_ends_in(path, ".gpkg")
              ? tw_rows_geopackage(rows, NULL, tw_mosaic_layout(draw->mosaic)->grid.crs, "sample", path, error)
              : tw_write_text(path, text, error)))
        return false;
    tw_say("%s: %zu points. Fill in the column `reference` for each, and give the file as validation.sample", path,
           json_array_size(rows));
    return true;
}

bool tw_draw(const char *output, const json_t *settings, GError **error)
{
    g_autofree char *path = tw_json_text(settings, "to") ? g_strdup(tw_json_text(settings, "to"))
                                                         : g_build_filename(output, "sample.csv", NULL);
    if (!tw_path_ends_in(path, ".csv|.gpkg"))
        return tw_fail(error, TW_ERROR_USAGE, "%s: a sample is written as .csv or .gpkg", path);
    if (!tw_agree(!tw_is_root() || !g_file_test(path, G_FILE_TEST_EXISTS) ||
                      tw_fail(error, TW_ERROR_FAILED,
                              "%s: is there already and may hold labels; move it, or give another name with --to",
                              path),
                  error))
        return false;
    g_autoptr(TwMosaic) mosaic = tw_open_finished(output, error);
    json_auto_t *names = json_array();
    Draw draw = {mosaic, .seed = (uint64_t)tw_json_integer(settings, "seed", 1), .names = names};
    if (!mosaic || (tw_json_text(settings, "layer") &&
                    !tw_find_finished_layer(mosaic, tw_json_text(settings, "layer"), &draw.layer, error)))
        return false;
    define_strata(&draw);
    TwWindow extent = tw_mosaic_layout(mosaic)->grid.extent;
    TwTasks tasks = {"draw",
                     (size_t)((extent.width + PANEL - 1) / PANEL) * (size_t)((extent.height + PANEL - 1) / PANEL),
                     .run = scan_panel, .context = &draw};
    g_autoptr(GPtrArray) counts = tw_tasks_run(&tasks, error);
    if (counts)
        allocate(&draw, counts, (size_t)tw_json_integer(settings, "size", 0));
    g_autoptr(GPtrArray) found = counts ? tw_tasks_run(&tasks, error) : NULL;
    return found && tw_agree(!tw_is_root() || write_sample(&draw, found, path, error), error);
}
