#include "raster/survey.h"

#include "raster/crs.h"

#include <gdal.h>
#include <math.h>

enum {
    LEAST_POINTS = 18, /* along a pixel's side, unless cells nest in pixels: resolves halves, thirds and ninths */
    MOST_POINTS = 64,
    PATCH_CELLS = 1024, /* along the side of what is read at once */
    MOST_OPEN_RASTERS = 32,
};

/* What a point holds when it is not a value: NaN for nothing, and infinities for flags below and above the range. */
typedef struct {
    const TwSurveyRule *rule;
    const TwGrid *grid;
    TwWindow patch;
    int points; /* along a pixel's side */
    float *probes;
    bool touched;
} Patch;

typedef struct {
    const TwSurveyRaster *raster;
    TwDataset *dataset;
} Open;

static void clear_open(gpointer item)
{
    g_clear_pointer(&((Open *)item)->dataset, tw_dataset_close);
}

/* The corners of a window in the raster's own cells: upper left, upper right, lower left, lower right. */
static bool locate(const TwGrid *grid, TwWindow window, const TwHeader *header, double x[4], double y[4])
{
    TwBox box = tw_grid_box(grid, window);
    double inverse[6], transform[6];
    memcpy(transform, header->transform, sizeof transform);
    memcpy(x, (double[]){box.left, box.right, box.left, box.right}, 4 * sizeof *x);
    memcpy(y, (double[]){box.top, box.top, box.bottom, box.bottom}, 4 * sizeof *y);
    tw_crs_transform(grid->crs, header->grid.crs, 4, x, y);
    if (isnan(x[0] + x[1] + x[2] + x[3]) || !GDALInvGeoTransform(transform, inverse))
        return false;
    for (int i = 0; i < 4; i++)
        GDALApplyGeoTransform(inverse, x[i], y[i], &x[i], &y[i]);
    return true;
}

static bool is_whole(double number)
{
    return fabs(number - round(number)) < 1e-3;
}

/* Points along a pixel's side for one raster, and the cells along it. */
static int points_for(const TwGrid *grid, TwWindow window, const TwHeader *header, double *cells)
{
    double x[4], y[4];
    *cells = 1;
    if (!locate(grid, window, header, x, y))
        return 1;
    double across = hypot(x[1] - x[0], y[1] - y[0]) / window.width,
           down = hypot(x[2] - x[0], y[2] - y[0]) / window.height;
    *cells = fmax(across, down);
    bool nested = fabs(y[1] - y[0]) < 1e-3 && is_whole(x[0]) && is_whole(y[0]) && is_whole(x[3]) && is_whole(y[3]) &&
                  is_whole(across) && fabs(across - down) < 1e-3 && across > 0.5;
    return (int)fmin(nested ? round(across) : fmax(ceil(*cells - 0.05), LEAST_POINTS), MOST_POINTS);
}

static TwWindow cells_under(const TwHeader *header, const double x[4], const double y[4])
{
    double left = fmax(floor(fmin(fmin(x[0], x[1]), fmin(x[2], x[3])) + 1e-4), 0);
    double top = fmax(floor(fmin(fmin(y[0], y[1]), fmin(y[2], y[3])) + 1e-4), 0);
    double right = fmin(ceil(fmax(fmax(x[0], x[1]), fmax(x[2], x[3])) - 1e-4), header->width);
    double bottom = fmin(ceil(fmax(fmax(y[0], y[1]), fmax(y[2], y[3])) - 1e-4), header->height);
    if (right <= left || bottom <= top)
        return (TwWindow){0};
    return (TwWindow){(int32_t)left, (int32_t)top, (int32_t)(right - left), (int32_t)(bottom - top)};
}

/* Applies the rule's nodata, scale and range. False if no cell holds anything. */
static bool screen_cells(const TwSurveyRule *rule, const TwHeader *header, float *cells, size_t count)
{
    int any = 0;
    TwSurveyRule own = *rule;
    own.scale *= own.unit > 0 && header->unit > 0 ? (float)header->unit / own.unit : 1;
    for (size_t i = 0; i < count; i++) {
        float value = cells[i] * own.scale;
        value = value < own.least ? -INFINITY : value;
        value = value > own.greatest ? INFINITY : value;
        cells[i] = cells[i] == own.nodata ? NAN : value;
        any |= cells[i] == cells[i];
    }
    return any;
}

/* Over a patch the projection is bilinear to within millimetres, so only its corners are transformed. */
static void probe_cells(Patch *patch, const double x[4], const double y[4], const float *cells, TwWindow window)
{
    int width = patch->patch.width * patch->points, height = patch->patch.height * patch->points;
    for (int row = 0; row < height; row++) {
        double v = (row + 0.5) / height;
        double left_x = x[0] + (x[2] - x[0]) * v - window.column, left_y = y[0] + (y[2] - y[0]) * v - window.row;
        double step_x = (x[1] + (x[3] - x[1]) * v - window.column - left_x) / width;
        double step_y = (y[1] + (y[3] - y[1]) * v - window.row - left_y) / width;
        /* In 32.32 fixed point. */
        int64_t at_x = llround((left_x + step_x / 2) * 0x1p32), at_y = llround((left_y + step_y / 2) * 0x1p32);
        int64_t by_x = llround(step_x * 0x1p32), by_y = llround(step_y * 0x1p32);
        float *probes = patch->probes + (size_t)row * (size_t)width;
        for (int column = 0; column < width; column++, at_x += by_x, at_y += by_y) {
            uint64_t cell_x = (uint64_t)at_x >> 32, cell_y = (uint64_t)at_y >> 32;
            bool inside = cell_x < (uint64_t)window.width && cell_y < (uint64_t)window.height;
            float value = inside ? cells[cell_y * (uint64_t)window.width + cell_x] : NAN;
            if (!patch->touched || (!isfinite(probes[column]) && !isnan(value)))
                probes[column] = value;
        }
    }
    patch->touched = true;
}

static bool probe_raster(Patch *patch, Open *open, GError **error)
{
    double x[4], y[4];
    if (!locate(patch->grid, patch->patch, &open->raster->header, x, y))
        return true;
    TwWindow window = cells_under(&open->raster->header, x, y);
    if (tw_window_is_empty(window))
        return true;
    if (!open->dataset && !(open->dataset = tw_dataset_open(open->raster->path, error)))
        return false;
    g_autofree float *cells = g_new(float, tw_window_pixels(window));
    if (!tw_dataset_read(open->dataset, &patch->rule->band, 1, window, cells, error))
        return false;
    if (screen_cells(patch->rule, &open->raster->header, cells, tw_window_pixels(window)))
        probe_cells(patch, x, y, cells, window);
    return true;
}

/* Boyer and Moore's vote. A pixel with no class on more than half of its points is mixed, and teaches nothing. */
static float majority(const float *probes, size_t stride, int points, int valid)
{
    float leader = NAN;
    int lead = 0, votes = 0;
    for (int i = 0; i < points * points; i++) {
        float value = probes[(size_t)(i / points) * stride + (size_t)(i % points)];
        leader = lead == 0 && isfinite(value) ? value : leader;
        lead += !isfinite(value) ? 0 : value == leader ? 1 : -1;
    }
    for (int i = 0; i < points * points; i++)
        votes += probes[(size_t)(i / points) * stride + (size_t)(i % points)] == leader;
    return 2 * votes > valid ? leader : NAN;
}

static float sum_up_pixel(const Patch *patch, const float *probes, TwSurveyTally *tally)
{
    const TwSurveyRule *rule = patch->rule;
    size_t stride = (size_t)patch->patch.width * (size_t)patch->points;
    int valid = 0, above = 0, too_high = 0, too_low = 0;
    double sum = 0;
    for (const float *row = probes; row < probes + stride * (size_t)patch->points; row += stride) {
        for (int i = 0; i < patch->points; i++) {
            valid += fabsf(row[i]) < INFINITY;
            above += row[i] >= rule->threshold;
            too_high += row[i] == INFINITY;
            too_low += row[i] == -INFINITY;
        }
        for (int i = 0; rule->method == TW_SURVEY_MEAN && i < patch->points; i++)
            sum += isfinite(row[i]) ? row[i] : 0;
    }
    tally->above_range += 10 * too_high > valid;
    if (valid == 0 || (float)valid < rule->min_share * (float)(patch->points * patch->points)) {
        tally->flagged += too_high + too_low > 0;
        tally->mostly_unsurveyed += too_high + too_low == 0 && valid > 0;
        return NAN;
    }
    if (rule->method == TW_SURVEY_MAJORITY)
        return majority(probes, stride, patch->points, valid);
    return (float)(rule->method == TW_SURVEY_MEAN ? sum / valid : 100.0 * (above - too_high) / valid);
}

static bool survey_patch(Patch *patch, GArray *opens, TwWindow window, float *values, TwSurveyTally *tally,
                         GError **error)
{
    patch->touched = false;
    for (guint i = 0; i < opens->len; i++) {
        Open *open = &g_array_index(opens, Open, i);
        if (tw_window_meets(open->raster->reach, patch->patch) && !probe_raster(patch, open, error))
            return false;
        if (i >= MOST_OPEN_RASTERS)
            clear_open(open);
    }
    TwWindow part = tw_window_intersection(patch->patch, window);
    size_t points = (size_t)patch->points;
    for (int32_t row = part.row; row < part.row + part.height; row++) {
        for (int32_t column = part.column; column < part.column + part.width; column++) {
            size_t first = ((size_t)(row - patch->patch.row) * points * (size_t)patch->patch.width +
                            (size_t)(column - patch->patch.column)) *
                           points;
            values[tw_window_index(window, column, row)] =
                patch->touched ? sum_up_pixel(patch, patch->probes + first, tally) : NAN;
        }
    }
    return true;
}

bool tw_survey(const TwSurveyRaster *rasters, size_t count, const TwSurveyRule *rule, const TwGrid *grid,
               TwWindow window, float *values, TwSurveyTally *tally, GError **error)
{
    g_autoptr(GArray) opens = g_array_new(FALSE, FALSE, sizeof(Open));
    g_array_set_clear_func(opens, clear_open);
    Patch patch = {.rule = rule, .grid = grid, .points = 1};
    int32_t side = 256;
    for (size_t i = 0; i < count; i++) {
        if (!tw_window_meets(rasters[i].reach, window))
            continue;
        double cells = 1;
        int points = points_for(grid, window, &rasters[i].header, &cells);
        patch.points = MAX(patch.points, points);
        while (side > 1 && (side * fmax(cells, points) > PATCH_CELLS ||
                            (side > 16 && !tw_crs_same(grid->crs, rasters[i].header.grid.crs))))
            side /= 2;
        g_array_append_val(opens, ((Open){&rasters[i], NULL}));
    }
    g_autofree float *probes = patch.probes = g_new(float, (size_t)side *side *patch.points *patch.points);
    for (int32_t row = window.row; row < window.row + window.height; row += side) {
        for (int32_t column = window.column; column < window.column + window.width; column += side) {
            patch.patch = tw_window_intersection((TwWindow){column, row, side, side}, window);
            if (!survey_patch(&patch, opens, window, values, tally, error))
                return false;
        }
    }
    return true;
}
