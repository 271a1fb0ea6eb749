/* The operation `terrain`: slope, aspect and curvature from heights. */
#include "graph/terrain.h"

#include "base/json.h"
#include "graph/neighbourhood.h"
#include "raster/crs.h"

// clang-format off
static const TwOption OPTIONS[] = {
    {"terrain", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "A band of heights in metres."},
    TW_WINDOW_OPTION("3"),
    {"measures", TW_CHOICE, TW_LIST | TW_REQUIRED, "elevation, slope, aspect, shade, profile, plan, longitudinal, cross_sectional, min_curvature, max_curvature, rms", .choices = TW_TERRAIN_NAMES, .help = "Of a quadratic surface fitted to the window. Angles are in degrees, and curvatures per metre."},
    {"sun_azimuth", TW_NUMBER, .fallback = "315", .least = -180, .greatest = 360, .help = "For `shade`, clockwise from north."},
    {"sun_elevation", TW_NUMBER, .fallback = "45", .greatest = 90, .help = "For `shade`, above the horizon."},
    {0},
};
// clang-format on

static bool open_terrain(TwNode *node, GError **error)
{
    return tw_node_open_each(node, "measures", error) &&
           (node->inputs->len == 1 ||
            tw_node_fail(node, "terrain", error, "has %u bands; name the one with the heights", node->inputs->len));
}

static bool bind_terrain(TwNode *node, const TwRegion *region, GError **error)
{
    return tw_node_bind_window(node, region, error) &&
           (node->halo > 0 || tw_node_fail(node, "window", error, "must be 3 pixels or more"));
}

void tw_terrain_on_grid(const TwGrid *grid, TwTerrain terrain, const float *heights, TwWindow window,
                        float *const *measures)
{
    g_autofree float *spacing = g_new(float, 2 * window.height);
    for (int32_t row = 0; row < window.height; row++) {
        double metres[2];
        tw_crs_metres_per_unit(grid->crs, tw_grid_y(grid, window.row + row + 0.5), metres);
        spacing[2 * row] = (float)(grid->size_x * metres[0]);
        spacing[2 * row + 1] = (float)(grid->size_y * metres[1]);
    }
    terrain.spacing = (const float(*)[2])spacing;
    TW_CALL(tw_terrain)(&terrain, heights, window, measures);
}

static bool fill_terrain(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                         GError **error)
{
    (void)error;
    TwTerrain terrain = {node->halo, tw_json_number(node->settings, "sun_azimuth", 0),
                         tw_json_number(node->settings, "sun_elevation", 0)};
    float *wanted[TW_TERRAIN_MEASURES] = {0};
    tw_node_sort_columns(node, "measures", TW_TERRAIN_NAMES, columns, wanted);
    tw_terrain_on_grid(&node->graph->region->grid, terrain, inputs[0], window, wanted);
    return true;
}

const TwOperation tw_terrain_operation = {OPTIONS, open_terrain, fill_terrain, .bind = bind_terrain};
