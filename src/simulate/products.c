/* Writes what a satellite saw as the files of an ARD product. */
#include "base/files.h"
#include "catalog/families.h"
#include "raster/writer.h"
#include "simulate/archive.h"

#include <math.h>
#include <unistd.h>

enum { BLOCK = 256 };

typedef struct {
    TwPlaneKind kind;
    int band; /* of the simulated ones */
    TwWriter *writer;
} Plane;

static const TwRole ROLES[TW_SIMULATED_BANDS] = {TW_RED, TW_NIR, TW_SWIR1, TW_SWIR2};

/* For Collections 1 and 2, from TM and ETM+ and from OLI. */
static const uint16_t QUALITY[2][2][TW_SEEN_KINDS] = {
    {{1, 66, 68, 224, 224, 72, 80}, {1, 322, 324, 480, 480, 328, 336}},
    {{1, 5440, 5504, 5896, 5378, 7504, 13664}, {1, 21824, 21952, 22280, 21762, 23888, 30048}},
};

static bool is_second_collection(const TwArchive *archive)
{
    return tw_json_integer(archive->settings, "collection", 2) == 2;
}

static const TwFamily *family_of(const TwArchive *archive)
{
    return &tw_families[is_second_collection(archive) ? 0 : 1];
}

static const TwSensor *sensor_of(const TwOverpass *overpass)
{
    const TwSensor *sensor = tw_sensors;
    while (sensor->code[3] - '0' != overpass->satellite)
        sensor++;
    return sensor;
}

static char *plane_path(const TwArchive *archive, TwWindow tile, const TwOverpass *overpass, const Plane *plane)
{
    int h = (int)((tw_grid_x(&archive->grid, tile.column) - TW_ARD_CORNER[0]) / 30) / TW_ARD_TILE,
        v = (int)((TW_ARD_CORNER[1] - tw_grid_y(&archive->grid, tile.row)) / 30) / TW_ARD_TILE;
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, 1, G_DATE_JANUARY, (GDateYear)overpass->year);
    g_date_add_days(&date, (guint)overpass->day_of_year - 1);
    const char *endings = family_of(archive)->files[plane->kind].endings;
    g_autoptr(GString) ending = g_string_new_len(endings, (gssize)strcspn(endings, "|"));
    g_string_replace(ending, "#",
                     sensor_of(overpass)->bands[plane->kind == TW_THERMAL ? TW_THERMAL_ROLE : ROLES[plane->band]], 1);
    g_autofree char *id =
        g_strdup_printf("%s_CU_%03d%03d_%04d%02d%02d_%d0601_%s", sensor_of(overpass)->code, h, v, overpass->year,
                        g_date_get_month(&date), g_date_get_day(&date), MAX(overpass->year + 1, 2021),
                        is_second_collection(archive) ? "02" : "C01_V01");
    return g_strdup_printf("%s/ard/h%02dv%02d/%s/%s%s.%s", archive->folder, h, v, id, id, ending->str,
                           is_second_collection(archive) ? "TIF" : "tif");
}

static void clear_plane(gpointer plane)
{
    g_clear_pointer(&((Plane *)plane)->writer, tw_writer_free);
}

static GArray *list_planes(const TwArchive *archive)
{
    GArray *planes = g_array_new(FALSE, FALSE, sizeof(Plane));
    g_array_set_clear_func(planes, clear_plane);
    for (TwPlaneKind kind = 0; kind < TW_PLANE_KINDS; kind++) {
        bool needed = kind == TW_SURFACE || kind == TW_QUALITY || kind == TW_SATURATION ||
                      (kind != TW_METADATA && !tw_json_flag(archive->settings, "sr-only"));
        for (int band = 0; needed && band < (kind <= TW_TOP_OF_ATMOSPHERE ? TW_SIMULATED_BANDS : 1); band++)
            g_array_append_val(planes, ((Plane){kind, band, NULL}));
    }
    return planes;
}

static double fill_of(const TwArchive *archive, TwPlaneKind kind)
{
    if (kind == TW_QUALITY || kind == TW_SATURATION)
        return kind == TW_QUALITY || !is_second_collection(archive) ? 1 : NAN;
    return kind >= TW_FIRST_ANGLE ? INT16_MIN : is_second_collection(archive) ? 0 : -9999;
}

static void encode(const TwArchive *archive, const TwOverpass *overpass, const Plane *plane,
                   const TwSighting *sightings, size_t count, uint16_t *stored)
{
    TwPlaneKind kind = plane->kind;
    TwRange range = family_of(archive)->files[kind].range;
    const uint16_t *quality = QUALITY[is_second_collection(archive)][overpass->satellite >= 8];
    uint16_t fill = isnan(fill_of(archive, kind)) ? 0 : (uint16_t)(int)fill_of(archive, kind),
             flags[1 << TW_SIMULATED_BANDS] = {0};
    for (int bands = 0; bands < 1 << TW_SIMULATED_BANDS; bands++)
        for (int band = 0; band < TW_SIMULATED_BANDS; band++)
            flags[bands] |= (uint16_t)((bands >> band & 1) << (*sensor_of(overpass)->bands[ROLES[band]] - '0' +
                                                               family_of(archive)->saturation_shift));
    for (size_t i = 0; i < count; i++) {
        const TwSighting *own = &sightings[i];
        float value = kind == TW_SURFACE             ? own->surface[plane->band]
                      : kind == TW_TOP_OF_ATMOSPHERE ? own->top[plane->band]
                      : kind >= TW_FIRST_ANGLE       ? own->angles[kind - TW_FIRST_ANGLE]
                                                     : own->temperature;
        double number = (value - range.offset) / range.scale;
        stored[i] = own->seen == TW_SEEN_FILL ? fill
                    : kind == TW_QUALITY      ? quality[own->seen]
                    : kind == TW_SATURATION   ? flags[own->saturated]
                                              : (uint16_t)lrint(CLAMP(number, range.least, range.greatest));
    }
}

static bool write_blocks(const TwArchive *archive, TwWindow tile, const TwOverpass *overpass, const GArray *planes,
                         GError **error)
{
    g_autofree TwSighting *sightings = g_new(TwSighting, BLOCK * BLOCK);
    g_autofree uint16_t *stored = g_new(uint16_t, BLOCK * BLOCK);
    for (int32_t row = tile.row; row < tile.row + tile.height; row += BLOCK) {
        for (int32_t column = tile.column; column < tile.column + tile.width; column += BLOCK) {
            TwWindow window = tw_window_intersection((TwWindow){column, row, BLOCK, BLOCK}, tile);
            g_auto(TwLandscape) land = tw_landscape(
                archive->seed, window, overpass->year >= tw_json_integer(archive->settings, "clearing", INT32_MAX));
            tw_observe(&land, overpass, window, sightings);
            for (guint i = 0; i < planes->len; i++) {
                encode(archive, overpass, &g_array_index(planes, Plane, i), sightings, tw_window_pixels(window),
                       stored);
                if (!tw_writer_write(g_array_index(planes, Plane, i).writer, 0, window, stored, error))
                    return false;
            }
        }
    }
    return true;
}

bool tw_write_product(const TwArchive *archive, TwWindow tile, const TwOverpass *overpass, const TwOverpass *like,
                      GError **error)
{
    g_autoptr(GArray) planes = list_planes(archive);
    TwGrid grid = tw_grid_with_extent(&archive->grid, tile);
    for (guint i = 0; i < planes->len; i++) {
        Plane *plane = &g_array_index(planes, Plane, i);
        g_autofree char *path = plane_path(archive, tile, overpass, plane);
        g_autofree char *original = like ? plane_path(archive, tile, like, plane) : NULL;
        g_autofree char *folder = g_path_get_dirname(path);
        double fill = fill_of(archive, plane->kind);
        if (i == 0 && !tw_make_folder(folder, error))
            return false;
        if (like ? link(original, path) != 0 && !tw_fail_errno(error, path, "link")
                 : !(plane->writer = tw_writer_create(path, &grid, fill < 0 ? TW_INT16 : TW_UINT16, 1, fill, error)))
            return false;
    }
    bool written = like || write_blocks(archive, tile, overpass, planes, error);
    for (guint i = 0; !like && written && i < planes->len; i++)
        written = tw_writer_finish(g_array_index(planes, Plane, i).writer, error);
    return written;
}
