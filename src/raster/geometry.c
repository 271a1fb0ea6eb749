#include "raster/geometry.h"

#include "raster/crs.h"

#include <math.h>
#include <ogr_api.h>

void *tw_patch_polygon(const TwGrid *grid, const TwRun *runs, size_t run_count)
{
    g_autoptr(GArray) corners = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(size_t));
    tw_trace_patch(runs, run_count, corners, ends);
    OGRGeometryH polygon = OGR_G_CreateGeometry(wkbPolygon);
    for (size_t k = 0, first = 0; k < ends->len; first = g_array_index(ends, size_t, k++)) {
        OGRGeometryH ring = OGR_G_CreateGeometry(wkbLinearRing);
        size_t count = g_array_index(ends, size_t, k) - first;
        OGR_G_SetPointCount(ring, (int)count + 1);
        for (size_t i = 0; i <= count; i++) {
            const int32_t *corner = &g_array_index(corners, int32_t, 2 * (first + i % count));
            OGR_G_SetPoint_2D(ring, (int)i, tw_grid_x(grid, corner[0]), tw_grid_y(grid, corner[1]));
        }
        OGR_G_AddGeometryDirectly(polygon, ring);
    }
    return polygon;
}

void tw_geometry_free(void *geometry)
{
    OGR_G_DestroyGeometry(geometry);
}

/* In place, so that distances in degrees of longitude and of latitude become metres. */
static OGRGeometryH stretch(OGRGeometryH geometry, const double metres[2])
{
    int parts = OGR_G_GetGeometryCount(geometry);
    for (int part = 0; part < parts; part++)
        stretch(OGR_G_GetGeometryRef(geometry, part), metres);
    for (int i = 0; parts == 0 && !OGR_G_IsEmpty(geometry) && i < OGR_G_GetPointCount(geometry); i++)
        OGR_G_SetPoint_2D(geometry, i, OGR_G_GetX(geometry, i) * metres[0], OGR_G_GetY(geometry, i) * metres[1]);
    return geometry;
}

/* No two points of the windows are nearer. */
static double gap_between(const TwGrid *grid, const double metres[2], TwWindow a, TwWindow b)
{
    double across = MAX(MAX((double)a.column - b.column - b.width, (double)b.column - a.column - a.width), 0) *
                    grid->size_x * metres[0];
    double down =
        MAX(MAX((double)a.row - b.row - b.height, (double)b.row - a.row - a.height), 0) * grid->size_y * metres[1];
    return tw_window_is_empty(b) ? INFINITY : sqrt(across * across + down * down);
}

static double distance_to(const TwGrid *grid, const double metres[2], OGRGeometryH own, const TwShape *shape)
{
    OGRGeometryH other = shape->geometry ? OGR_G_Clone(shape->geometry) : OGR_G_CreateGeometry(wkbPoint);
    if (!shape->geometry)
        OGR_G_SetPoint_2D(other, 0, tw_grid_x(grid, shape->reach.column + 0.5),
                          tw_grid_y(grid, shape->reach.row + 0.5));
    double distance = OGR_G_Distance(own, stretch(other, metres));
    OGR_G_DestroyGeometry(other);
    return distance < 0 ? INFINITY : distance;
}

double tw_distance_to_shapes(const TwShapes *shapes, void *polygon, TwWindow reach)
{
    const TwGrid *grid = &shapes->grid;
    double metres[2], least = INFINITY;
    tw_crs_metres_per_unit(grid->crs, tw_grid_y(grid, reach.row + reach.height / 2.0), metres);
    g_autofree double *gaps = g_new(double, shapes->items->len + 1);
    size_t nearest = 0;
    for (size_t i = 0; i < shapes->items->len; i++) {
        gaps[i] = gap_between(grid, metres, reach, tw_shape(shapes, i)->reach);
        nearest = gaps[i] < gaps[nearest] ? i : nearest;
    }
    OGRGeometryH own = stretch(OGR_G_Clone(polygon), metres);
    for (size_t k = 0; k < shapes->items->len; k++) { /* the likeliest first, which rules out most others */
        size_t i = (nearest + k) % shapes->items->len;
        least = gaps[i] < least ? fmin(least, distance_to(grid, metres, own, tw_shape(shapes, i))) : least;
    }
    OGR_G_DestroyGeometry(own);
    return isinf(least) ? NAN : least;
}
