#include "base/grid.h"

#include <math.h>

static const double FARTHEST_PIXEL = 1e9;
static const double TOLERANCE = 1e-3; /* of a pixel */

/* Corners lie on whole or half pixels as a rule, so the boundary between numbers is put where rounding cannot matter.
 */
static double lattice_number(double pixels)
{
    return floor(pixels + 0.37);
}

bool tw_grid_init(TwGrid *grid, const char *crs, const double corner[2], const double pixel_size[2], int width,
                  int height)
{
    double column = lattice_number(corner[0] / pixel_size[0]), row = lattice_number(-corner[1] / pixel_size[1]);
    if (!(fabs(column) + width < FARTHEST_PIXEL && fabs(row) + height < FARTHEST_PIXEL))
        return false;
    *grid = (TwGrid){g_intern_string(crs), corner[0],     corner[1],
                     pixel_size[0],        pixel_size[1], {(int32_t)column, (int32_t)row, width, height}};
    return true;
}

TwGrid tw_grid_with_extent(const TwGrid *grid, TwWindow extent)
{
    return (TwGrid){grid->crs, tw_grid_x(grid, extent.column), tw_grid_y(grid, extent.row), grid->size_x, grid->size_y,
                    extent};
}

double tw_grid_x(const TwGrid *grid, double column)
{
    return grid->left + (column - grid->extent.column) * grid->size_x;
}

double tw_grid_y(const TwGrid *grid, double row)
{
    return grid->top - (row - grid->extent.row) * grid->size_y;
}

double tw_grid_column(const TwGrid *grid, double x)
{
    return (x - grid->left) / grid->size_x + grid->extent.column;
}

double tw_grid_row(const TwGrid *grid, double y)
{
    return (grid->top - y) / grid->size_y + grid->extent.row;
}

TwBox tw_grid_box(const TwGrid *grid, TwWindow window)
{
    return (TwBox){tw_grid_x(grid, window.column), tw_grid_y(grid, window.row + window.height),
                   tw_grid_x(grid, window.column + window.width), tw_grid_y(grid, window.row)};
}

static int32_t to_pixel(double number)
{
    return (int32_t)fmax(-FARTHEST_PIXEL, fmin(number, FARTHEST_PIXEL));
}

TwWindow tw_grid_window(const TwGrid *grid, TwBox box)
{
    int32_t column = to_pixel(floor(tw_grid_column(grid, box.left) + 1e-6));
    int32_t row = to_pixel(floor(tw_grid_row(grid, box.top) + 1e-6));
    int32_t right = to_pixel(ceil(tw_grid_column(grid, box.right) - 1e-6));
    int32_t bottom = to_pixel(ceil(tw_grid_row(grid, box.bottom) - 1e-6));
    return (TwWindow){column, row, MAX(right - column, 1), MAX(bottom - row, 1)};
}

bool tw_grid_place(const TwGrid *grid, const TwGrid *other, TwWindow *place)
{
    double column = tw_grid_column(grid, other->left), row = tw_grid_row(grid, other->top);
    if (fabs(other->size_x / grid->size_x - 1) * other->extent.width > TOLERANCE ||
        fabs(other->size_y / grid->size_y - 1) * other->extent.height > TOLERANCE ||
        fabs(column - round(column)) > TOLERANCE || fabs(row - round(row)) > TOLERANCE)
        return false;
    *place = (TwWindow){to_pixel(round(column)), to_pixel(round(row)), other->extent.width, other->extent.height};
    return true;
}

void tw_grid_transform(const TwGrid *grid, double transform[6])
{
    memcpy(transform, (double[6]){grid->left, grid->size_x, 0, grid->top, 0, -grid->size_y}, 6 * sizeof(double));
}

TwKey tw_grid_key(const TwGrid *grid)
{
    int64_t phase[2] = {llround(tw_grid_column(grid, 0) / TOLERANCE), llround(tw_grid_row(grid, 0) / TOLERANCE)};
    double size[2] = {grid->size_x, grid->size_y};
    TwKey key = tw_key(grid->crs);
    TW_KEY_ADD(&key, phase);
    TW_KEY_ADD(&key, size);
    return key;
}
