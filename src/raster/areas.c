#include "raster/areas.h"

#include "raster/crs.h"

#include <math.h>
#include <ogr_api.h>
#include <ogr_srs_api.h>

/* Areas are worked out at the corners of patches this large and interpolated between them. */
enum { PATCH = 128 };

static bool keeps_areas(const char *crs)
{
    const char *projection = *crs ? OSRGetAttrValue(tw_crs_handle(crs), "PROJECTION", 0) : NULL;
    return !*crs || (projection && strstr(projection, "Equal_Area"));
}

static const char *equal_area_crs(const TwGrid *grid)
{
    static const char *last, *found;
    if (last != grid->crs) {
        OGRSpatialReferenceH own = tw_crs_handle(grid->crs), geographic = OSRCloneGeogCS(own);
        double x = tw_grid_x(grid, grid->extent.column + grid->extent.width / 2.0),
               y = tw_grid_y(grid, grid->extent.row + grid->extent.height / 2.0);
        tw_crs_transform(grid->crs, tw_crs_from_handle(geographic), 1, &x, &y);
        OSRSetCEA(geographic, 0, isnan(x) ? 0 : 90 * round(x / 90), 0,
                  0); /* centred nearby, to keep clear of the date line */
        found = tw_crs_from_handle(geographic);
        last = grid->crs;
        OSRRelease(geographic);
    }
    return found;
}

static double square_metres_per_unit(const char *crs)
{
    return tw_crs_unit_metres(crs) * tw_crs_unit_metres(crs);
}

static double pixel_area(const TwGrid *grid, int32_t column, int32_t row)
{
    TwBox box = tw_grid_box(grid, (TwWindow){column, row, 1, 1});
    double x[4] = {box.left, box.right, box.right, box.left}, y[4] = {box.top, box.top, box.bottom, box.bottom};
    tw_crs_transform(grid->crs, equal_area_crs(grid), 4, x, y);
    double area = fabs((x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0])) / 2;
    return isnan(area) ? 0 : area;
}

static void fill_patch(const TwGrid *grid, TwWindow patch, TwWindow window, float *areas)
{
    int32_t right = patch.column + patch.width - 1, bottom = patch.row + patch.height - 1;
    double corners[4] = {pixel_area(grid, patch.column, patch.row), pixel_area(grid, right, patch.row),
                         pixel_area(grid, patch.column, bottom), pixel_area(grid, right, bottom)};
    for (int32_t row = 0; row < patch.height; row++) {
        double down = row / MAX(patch.height - 1.0, 1), first = corners[0] + (corners[2] - corners[0]) * down;
        double step = (corners[1] + (corners[3] - corners[1]) * down - first) / MAX(patch.width - 1, 1);
        float *own = areas + tw_window_index(window, patch.column, patch.row + row);
        for (int32_t column = 0; column < patch.width; column++)
            own[column] = (float)(first + step * column);
    }
}

void tw_pixel_areas(const TwGrid *grid, TwWindow window, float *areas)
{
    if (keeps_areas(grid->crs)) {
        float area = (float)(grid->size_x * grid->size_y * square_metres_per_unit(grid->crs));
        for (size_t i = 0; i < tw_window_pixels(window); i++)
            areas[i] = area;
        return;
    }
    int32_t side = (int32_t)CLAMP(50000 / (grid->size_x * sqrt(square_metres_per_unit(grid->crs))), 1, PATCH);
    for (int32_t row = window.row; row < window.row + window.height; row += side)
        for (int32_t column = window.column; column < window.column + window.width; column += side)
            fill_patch(grid, tw_window_intersection((TwWindow){column, row, side, side}, window), window, areas);
}

double tw_geometry_area(const TwGrid *grid, void *geometry)
{
    if (keeps_areas(grid->crs))
        return OGR_G_Area(geometry) * square_metres_per_unit(grid->crs);
    OGRGeometryH copy = OGR_G_Clone(geometry);
    OGREnvelope bounds;
    OGR_G_GetEnvelope(copy, &bounds);
    OGR_G_Segmentize(copy, (bounds.MaxX - bounds.MinX + bounds.MaxY - bounds.MinY) / 200 + 1e-9);
    void *transformation = tw_crs_transformation(grid->crs, equal_area_crs(grid));
    double area = transformation && OGR_G_Transform(copy, transformation) == OGRERR_NONE ? OGR_G_Area(copy) : 0;
    OGR_G_DestroyGeometry(copy);
    return area;
}
