#include "simulate/simulate.h"

#include "base/embedded.h"
#include "base/files.h"
#include "base/message.h"
#include "base/random.h"
#include "base/text.h"
#include "cluster/cluster.h"
#include "cluster/tasks.h"
#include "raster/crs.h"
#include "simulate/archive.h"
#include "simulate/scene.h"

#define EXAMPLE_NAMES "crops|glaciers|change|lakes"

// clang-format off
const TwOption tw_simulate_options[] = {
    {"job", TW_CHOICE, .fallback = "tree-cover", .choices = "tree-cover|" EXAMPLE_NAMES, .help = "Which example. Those other than tree-cover take only --size and --seed."},
    {"size", TW_INTEGER, .fallback = "160", .least = 16, .greatest = 5000, .help = "Pixels along the side of each tile; 5000 is a whole one. The other examples scale with it, up to 512."},
    {"tiles", TW_TEXT, .fallback = "2x2", .help = "Tiles across and down. Crops of more than 2 in a row cannot touch."},
    {"years", TW_RANGE, TW_LIST, "2006-2010", .least = 1984, .greatest = 2100, .help = "Landsat 5 and 7 fly until 2012, 7 and 8 until 2021, and then 8 and 9."},
    {"dates", TW_INTEGER, .fallback = "60", .least = 1, .greatest = 5000, .help = "Products of each tile. Five years have 270; for more, years are added."},
    {"distinct", TW_INTEGER, .least = 2, .greatest = 5000, .help = "Writes only this many dates and links the others to them, to spare the disk."},
    {"collection", TW_INTEGER, .fallback = "2", .least = 1, .greatest = 2, .help = "The ARD collection."},
    {"sr-only", TW_FLAG, .help = "Leaves out the top-of-atmosphere, thermal and angle bands."},
    {"clearing", TW_INTEGER, .least = 1984, .greatest = 2100, .help = "From this year on, some patches have lost their trees."},
    {"seed", TW_INTEGER, .fallback = "1", .greatest = 1e9, .help = "Chooses the landscape and the weather."},
    {0},
};
// clang-format on

enum { FIRST_H = 3, FIRST_V = 1, FIRST_DAY = 106, LAST_DAY = 322 };

static const char ALBERS[] =
    "PROJCS[\"Albers\",GEOGCS[\"WGS 84\",DATUM[\"WGS_1984\",SPHEROID[\"WGS "
    "84\",6378137,298.257223563]],PRIMEM[\"Greenwich\",0],"
    "UNIT[\"degree\",0.0174532925199433]],PROJECTION[\"Albers_Conic_Equal_Area\"],PARAMETER[\"latitude_of_center\",23],"
    "PARAMETER[\"longitude_of_center\",-96],PARAMETER[\"standard_parallel_1\",29.5],PARAMETER[\"standard_parallel_2\","
    "45.5],"
    "PARAMETER[\"false_easting\",0],PARAMETER[\"false_northing\",0],UNIT[\"metre\",1]]";

/* The crops of the first row and column lie against the next tile, so that two by two make one piece of ground. */
static bool lay_out_tiles(TwArchive *archive, GError **error)
{
    char *end = NULL;
    const char *text = tw_json_text(archive->settings, "tiles");
    long across = strtol(text, &end, 10), down = g_ascii_tolower(*end) == 'x' ? strtol(end + 1, &end, 10) : 1;
    int32_t size = (int32_t)tw_json_integer(archive->settings, "size", 0);
    if (*end || across < 1 || down < 1 || across > 8 || down > 8)
        return tw_fail(error, TW_ERROR_USAGE,
                       "--tiles: '%s' is not tiles across and down, such as 2x2, with at most 8 of each", text);
    tw_grid_init(&archive->grid, tw_crs_parse(ALBERS), TW_ARD_CORNER, (double[]){30, 30}, 1, 1);
    TwWindow origin = archive->grid.extent, extent = {0};
    for (int32_t v = 0; v < down; v++) {
        for (int32_t h = 0; h < across; h++) {
            TwWindow tile = {origin.column + (FIRST_H + h) * TW_ARD_TILE + (h ? 0 : TW_ARD_TILE - size),
                             origin.row + (FIRST_V + v) * TW_ARD_TILE + (v ? 0 : TW_ARD_TILE - size), size, size};
            g_array_append_val(archive->tiles, tile);
            extent = tw_window_union(extent, tile);
        }
    }
    archive->grid = tw_grid_with_extent(&archive->grid, extent);
    return true;
}

/* Two satellites, eight days apart, each over two neighbouring paths every 16 days, in weeks 16 to 46. */
static void add_year(const TwArchive *archive, int year, GArray *passes)
{
    int first = year < 2013 ? 5 : 8, second = year < 2022 ? 7 : 9;
    for (int day = FIRST_DAY; day <= LAST_DAY; day++) {
        int phase = (day + year * 365 + year / 4) % 16;
        TwRandom random = tw_random(archive->seed, TW_DRAW_SIMULATION, (uint64_t)year * 1000 + (uint64_t)day);
        if (phase % 8 == 0 || phase % 8 == 7)
            g_array_append_val(passes, ((TwOverpass){tw_random_bits(&random) >> 16, phase < 8 ? first : second, year,
                                                     day, phase % 8 == 7, archive->grid.extent}));
    }
}

static void plan_passes(TwArchive *archive)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(TwOverpass));
    size_t wanted = (size_t)tw_json_integer(archive->settings, "dates", 0);
    int year = 0;
    TW_JSON_EACH (range, json_object_get(archive->settings, "years"))
        for (year = MAX(year, (int)json_integer_value(json_array_get(range, 0)));
             year <= json_integer_value(json_array_get(range, 1)); year++)
            add_year(archive, year, all);
    while (all->len < wanted)
        add_year(archive, year++, all);
    TwRandom random = tw_random(archive->seed, TW_DRAW_SIMULATION, 0);
    for (size_t i = 0; i < wanted; i++) {
        size_t first = i * all->len / wanted, choices = (i + 1) * all->len / wanted - first;
        g_array_append_val(archive->passes,
                           g_array_index(all, TwOverpass, first + tw_random_below(&random, (uint32_t)choices)));
    }
}

/* The pass whose files this one shares: the first of its run of passes. */
static const TwOverpass *original_of(const TwArchive *archive, size_t index)
{
    const TwOverpass *passes = (const TwOverpass *)(void *)archive->passes->data;
    size_t distinct = (size_t)tw_json_integer(archive->settings, "distinct", INT32_MAX), count = archive->passes->len;
    return distinct >= count ? &passes[index]
                             : &passes[index * distinct / count * count / distinct +
                                       (index * distinct / count * count % distinct != 0)];
}

static bool write_part(void *context, size_t task, GByteArray *result, GError **error)
{
    (void)result;
    const TwArchive *archive = context;
    if (task < TW_LIDAR_STRIPS)
        return tw_write_lidar_strip(archive, (int)task, error);
    if (task < TW_LIDAR_STRIPS + 2)
        return (task > TW_LIDAR_STRIPS && !tw_json_at(archive->settings, "clearing")) ||
               tw_write_true_cover(archive, task > TW_LIDAR_STRIPS, error);
    size_t pass = (task - TW_LIDAR_STRIPS - 2) / archive->tiles->len;
    TwWindow tile = g_array_index(archive->tiles, TwWindow, (task - TW_LIDAR_STRIPS - 2) % archive->tiles->len);
    const TwOverpass *own = &g_array_index(archive->passes, TwOverpass, pass);
    bool written = original_of(archive, pass) != own || tw_write_product(archive, tile, own, NULL, error);
    for (size_t later = pass + 1; written && later < archive->passes->len && original_of(archive, later) == own;
         later++)
        written = tw_write_product(archive, tile, &g_array_index(archive->passes, TwOverpass, later), own, error);
    return written;
}

static bool write_config(const char *folder, GString *text, const char *title, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "config.yaml", NULL);
    g_string_append_printf(text, "\nreport:\n  title: %s, from simulated data\n", title);
    if (!tw_write_text(path, text->str, error))
        return false;
    tw_say("simulated the inputs; map them with: tilewood run %s", path);
    return true;
}

static bool write_archive_config(const TwArchive *archive, GError **error)
{
    g_autoptr(GString) text = g_string_new(tw_embedded("tree-cover.yaml"));
    g_autofree char *years = g_strdup_printf("%d-%d", g_array_index(archive->passes, TwOverpass, 0).year,
                                             g_array_index(archive->passes, TwOverpass, archive->passes->len - 1).year);
    g_string_replace(text, "2006-2010", years, 0);
    return write_config(archive->folder, text, "Percent tree cover", error);
}

static bool prepare_folder(const char *folder, GError **error)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));)
        if (tw_match_choice(name, "ard|lidar|s1|s2|config.yaml") || g_str_has_suffix(name, ".tif") ||
            g_str_has_suffix(name, ".gpkg"))
            return tw_fail(error, TW_ERROR_FAILED,
                           "%s: already holds %s, which made-up data must not replace or join; give a new folder",
                           folder, name);
    return tw_make_folder(folder, error);
}

static bool write_example(const char *folder, const json_t *settings, GError **error)
{
    static const struct {
        bool (*simulate)(TwScene *scene, GError **error);
        int32_t tiles;
        double metres;
        const char *title;
    } EXAMPLES[] = {{tw_simulate_crops, 1, 2, "Crops"},
                    {tw_simulate_glaciers, 2, 30, "Glaciers"},
                    {tw_simulate_change, 2, 25, "Change"},
                    {tw_simulate_lakes, 4, 10, "Lakes"}};
    const char *job = tw_json_text(settings, "job");
    int example = tw_choice_index(job, EXAMPLE_NAMES);
    if (tw_json_integer(settings, "size", 0) > 512)
        return tw_fail(error, TW_ERROR_USAGE, "--size: is at most 512 for %s", job);
    uint64_t seed = (uint64_t)tw_json_integer(settings, "seed", 1);
    int32_t side = (int32_t)tw_json_integer(settings, "size", 0) * EXAMPLES[example].tiles;
    TwScene scene = {folder, seed, .side = side, .pixels = (size_t)side * (size_t)side,
                     .random = tw_random(seed, TW_DRAW_SIMULATION, 1)};
    tw_grid_init(&scene.grid, tw_crs_parse("EPSG:32646"), (double[]){600000, 3300000},
                 (double[]){EXAMPLES[example].metres, EXAMPLES[example].metres}, side, side);
    g_autofree char *name = g_strconcat(job, ".yaml", NULL);
    g_autoptr(GString) text = g_string_new(tw_embedded(name));
    g_string_replace(text, "  size: 512 ", "  size: 64  ", 1); /* of chips */
    g_string_replace(text, "  object_size: 224", "  object_size: 64 ", 1);
    return prepare_folder(folder, error) && EXAMPLES[example].simulate(&scene, error) &&
           write_config(folder, text, EXAMPLES[example].title, error);
}

bool tw_simulate(const char *folder, const json_t *settings, GError **error)
{
    if (!tw_cluster_check_launch(error) || !tw_agree(tw_crs_check_database(error), error))
        return false;
    if (!tw_json_is(settings, "job", "tree-cover"))
        return tw_agree(!tw_is_root() || write_example(folder, settings, error), error);
    g_autoptr(GArray) tiles = g_array_new(FALSE, FALSE, sizeof(TwWindow));
    g_autoptr(GArray) passes = g_array_new(FALSE, FALSE, sizeof(TwOverpass));
    TwArchive archive = {folder, settings, (uint64_t)tw_json_integer(settings, "seed", 1), .tiles = tiles,
                         .passes = passes};
    if (!lay_out_tiles(&archive, error) || !tw_agree(!tw_is_root() || prepare_folder(folder, error), error))
        return false;
    plan_passes(&archive);
    TwTasks tasks = {"simulate", TW_LIDAR_STRIPS + 2 + (size_t)passes->len * tiles->len, .run = write_part,
                     .context = &archive, .root_only = true};
    g_autoptr(GPtrArray) results = tw_tasks_run(&tasks, error);
    return results && tw_agree(!tw_is_root() || write_archive_config(&archive, error), error);
}
