#include "graph/series.h"

#include "base/message.h"
#include "base/text.h"
#include "catalog/census.h"
#include "raster/paths.h"

#include <math.h>

// clang-format off
static const TwOption MASK[] = {
    {"band", TW_TEXT, TW_REQUIRED, .help = "The name of the mask's band in the list."},
    {"bits", TW_INTEGER, TW_LIST, .greatest = 15, .help = "An observation with any of these bits set is not usable."},
    {"values", TW_INTEGER, TW_LIST, .greatest = 65535, .help = "An observation with one of these values is not usable."},
    {"keep", TW_INTEGER, TW_LIST, .greatest = 65535, .help = "Only an observation with one of these values is usable."},
    {0},
};

static const TwOption AT_RANK[] = {
    {"of", TW_TEXT, TW_REQUIRED, .help = "The series that ranks the dates, such as nd_nir_red."},
    {"percentiles", TW_NUMBER, TW_LIST, "100", .greatest = 100, .help = "The ranks: 100 is the date of its greatest value."},
    {0},
};

static const TwOption SERIES[] = {
    {"path", TW_PATH, TW_LIST | TW_REQUIRED, .help = "Folders that are searched for products, bundles, or a CSV list of date, file and band."},
    {"years", TW_RANGE, TW_LIST, .least = 1900, .greatest = 2999, .help = "By default all."},
    {"weeks", TW_RANGE, TW_LIST, .least = 1, .greatest = 53, .help = "Week 1 is days 1 to 7 of the year, and 45-10 wraps. By default all."},
    {"level", TW_CHOICE, .fallback = "sr", .choices = "toa|sr|nbar|nbar-weekly", .help = "The processing level."},
    {"bands", TW_TEXT, TW_LIST | TW_REQUIRED, "red, nir, swir1, swir2", .help = "Of coastal, blue, green, red, nir, swir1 and swir2; vv and vh; or any names in a list."},
    {"percentiles", TW_NUMBER, TW_LIST, "10, 25, 50, 75, 90", .greatest = 100, .help = "Of each band and each normalised difference."},
    {"statistics", TW_CHOICE, TW_LIST, .choices = "min|max|mean|sd", .help = "Further metrics of each."},
    {"means_between", TW_RANGE, TW_LIST, .greatest = 100, .help = "Means of the observations between two percentiles, such as 25-75."},
    {"at_rank", TW_SECTION, TW_LIST, .section = AT_RANK, .help = "Each band on the date at a rank of another series, such as the greenest."},
    {"differences", TW_FLAG, .help = "Whether each pair of bands gives a normalised difference. By default they do, unless `range` is set."},
    {"min_observations", TW_INTEGER, .fallback = "5", .least = 1, .greatest = TW_MOST_OBSERVATIONS, .help = "A pixel with fewer usable observations is nodata."},
    {"sensors", TW_TEXT, TW_LIST, .help = "Such as LT05, LE07, OLI, landsat8 or S30. By default all."},
    {"exclude", TW_CHOICE, TW_LIST, "cloud, dilated-cloud, cirrus, shadow, snow", .choices = TW_QA_CLASS_NAMES, .help = "QA classes that are not usable. Fill never is."},
    {"scale", TW_NUMBER, TW_POSITIVE, .greatest = 1e12, .help = "value = stored number x scale + offset. Overrides what the family or the file says."},
    {"offset", TW_NUMBER, .help = "Likewise; with `scale` set it is 0 by default."},
    {"nodata", TW_NUMBER, .help = "The stored number that is fill. Overrides what the file says."},
    {"check_reflectance", TW_FLAG, .fallback = "true", .help = "Whether to stop if reflectance is implausible for its scale."},
    {"mask", TW_SECTION, .section = MASK, .help = "For a list: which observations are not usable."},
    {"range", TW_NUMBER, TW_LIST, .help = "For radar, or a list that is not reflectance: [least, greatest] of the values. Metrics resolve 1/65,000 of it."},
    {0},
};

static const TwOption OPTIONS[] = {
    {"series", TW_SECTION, TW_REQUIRED, .section = SERIES, .help = "Statistics over time for each pixel."},
    {0},
};
// clang-format on

static bool has_list(const json_t *settings)
{
    bool listed = false;
    TW_JSON_EACH (path, json_object_get(settings, "path"))
        listed |= tw_path_ends_in(json_string_value(path), ".csv|.tsv");
    return listed;
}

/* Bands go by rising wavelength where they have known roles, so that their order in the config does not matter. */
static bool request_bands(TwNode *node, TwSeriesState *state, TwRequest *request, GError **error)
{
    const json_t *bands = json_object_get(state->settings, "bands");
    TwPlaneKind kind = tw_json_is(state->settings, "level", "toa") ? TW_TOP_OF_ATMOSPHERE : TW_SURFACE;
    if (json_array_size(bands) > TW_MOST_SERIES_BANDS)
        return tw_node_fail(node, "bands", error, "a series has at most %d bands", TW_MOST_SERIES_BANDS);
    TW_JSON_EACH (item, bands) {
        const char *name = json_string_value(item);
        int role = tw_role(name);
        if (role < 0 && (!has_list(state->settings) || !g_regex_match_simple("^[A-Za-z0-9_]+$", name, 0, 0)))
            return tw_node_fail(node, "bands", error, "'%s' is not one of %s", name, TW_ROLE_NAMES);
        TwPlane plane = {kind, role < 0 ? g_intern_string(name) : tw_choice(TW_ROLE_NAMES, role), role};
        size_t place = request->plane_count++;
        for (size_t i = 0; i < place; i++)
            if (request->planes[i].band == plane.band)
                return tw_node_fail(node, "bands", error, "'%s' is given twice", name);
        for (; place > 0 && role >= 0 && request->planes[place - 1].role > role; place--)
            request->planes[place] = request->planes[place - 1];
        request->planes[place] = plane;
    }
    state->band_count = request->plane_count;
    return true;
}

static int request_plane(TwRequest *request, TwPlaneKind kind, int role)
{
    request->planes[request->plane_count] =
        (TwPlane){kind, role >= 0 && kind != TW_THERMAL ? tw_choice(TW_ROLE_NAMES, role) : NULL, role};
    return (int)request->plane_count++;
}

static bool request_other_planes(TwNode *node, TwSeriesState *state, TwRequest *request, GError **error)
{
    state->nbar = g_str_has_prefix(tw_json_text(state->settings, "level"), "nbar");
    if (state->nbar && has_list(state->settings))
        return tw_node_fail(node, "level", error, "NBAR needs angle bands, which a list does not have");
    for (int angle = 0; state->nbar && angle < TW_ANGLES; angle++)
        request_plane(request, TW_FIRST_ANGLE + angle, -1);
    state->choice_planes = -1;
    if (tw_json_is(state->settings, "level", "nbar-weekly")) {
        state->choice_planes = request_plane(request, TW_TOP_OF_ATMOSPHERE, TW_RED);
        request_plane(request, TW_TOP_OF_ATMOSPHERE, TW_NIR);
        request_plane(request, TW_THERMAL, TW_THERMAL_ROLE);
    }
    state->quality_plane = request_plane(request, TW_QUALITY, -1);
    state->saturation_plane = request_plane(request, TW_SATURATION, -1);
    request_plane(request, TW_METADATA, -1);
    return true;
}

static bool check_settings(TwNode *node, TwSeriesState *state, GError **error)
{
    TW_JSON_EACH (years, json_object_get(state->settings, "years"))
        if (json_integer_value(json_array_get(years, 0)) > json_integer_value(json_array_get(years, 1)))
            return tw_node_fail(node, "years", error, "the first year comes after the last");
    TW_JSON_EACH (name, has_list(state->settings) ? NULL : json_object_get(state->settings, "sensors")) {
        const TwSensor *sensor = tw_sensors;
        while (sensor->code && !tw_match_choice(json_string_value(name), sensor->names))
            sensor++;
        if (!sensor->code)
            return tw_node_fail(node, "sensors", error,
                                "'%s' is not a sensor; write LT04, LT05, LE07, LC08, LC09, L30, S30 or the like",
                                json_string_value(name));
    }
    const json_t *range = json_object_get(state->settings, "range");
    state->reflectance = !range;
    state->least = range ? json_number_value(json_array_get(range, 0)) : -INFINITY;
    state->greatest = range ? json_number_value(json_array_get(range, 1)) : INFINITY;
    TW_JSON_EACH (band, range ? NULL : json_object_get(state->settings, "bands"))
        if (tw_role(json_string_value(band)) >= TW_VV)
            return tw_node_fail(
                node, "range", error,
                "radar needs the range of its values, such as [0, 2] for power or [-50, 10] for decibels");
    if (range && (json_array_size(range) != 2 || state->least >= state->greatest))
        return tw_node_fail(node, "range", error, "give the least and the greatest value");
    if (json_object_get(state->settings, "mask") && !has_list(state->settings))
        return tw_node_fail(
            node, "mask", error,
            "is for a CSV list; products that are found by name have their own QA, and `exclude` chooses from it");
    state->excluded = 1 << TW_QA_FILL;
    TW_JSON_EACH (name, json_object_get(state->settings, "exclude"))
        state->excluded |= 1U << tw_choice_index(json_string_value(name), TW_QA_CLASS_NAMES);
    return true;
}

static bool fail_empty(const TwNode *node, const TwSeriesState *state, GError **error)
{
    const TwCatalog *catalog = state->catalog;
    const char *path = tw_json_text_at(json_object_get(state->settings, "path"), 0);
    if (catalog->unlistable->len > 0)
        return tw_fail(error, TW_ERROR_INPUT, "%s", (const char *)catalog->unlistable->pdata[0]);
    if (catalog->other_level > 0)
        return tw_fail(error, TW_ERROR_INPUT, "%s: none of its %zu products is to be had at the level %s; set %s.level",
                       path, catalog->other_level, tw_json_text(state->settings, "level"), node->key);
    if (catalog->passed_over == 0)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: no product was found. Files are known by the names that their makers gave them; for any "
                       "others, give a CSV list",
                       path);
    json_auto_t *filters = json_pack("{sO* sO* sO* sO*}", "years", json_object_get(state->settings, "years"), "weeks",
                                     json_object_get(state->settings, "weeks"), "sensors",
                                     json_object_get(state->settings, "sensors"), "tiles", catalog->request.tiles);
    g_autofree char *text = tw_json_display(filters);
    return tw_fail(error, TW_ERROR_INPUT, "%s: no product lies in the period and selection %s; %zu lie outside it",
                   path, text, catalog->passed_over);
}

static bool open_series(TwNode *node, GError **error)
{
    TwSeriesState *state = node->state = g_new0(TwSeriesState, 1);
    state->settings = json_object_get(node->settings, "series");
    TwRequest request = {.settings = state->settings,
                         .tiles = tw_json_at(node->graph->config->values, "region.tiles"),
                         .damaged = node->graph->damaged};
    if (!check_settings(node, state, error) || !request_bands(node, state, &request, error) ||
        !request_other_planes(node, state, &request, error) ||
        !tw_series_define_bands(node, state, request.planes, error))
        return false;
    node->shared_nodata = true;
    node->meaning = json_pack("{s{sO}}", "series", "level", json_object_get(state->settings, "level"));
    state->catalog = tw_catalog_build(&request, error);
    if (!state->catalog)
        return false;
    return state->catalog->products->len == 0 ? fail_empty(node, state, error)
                                              : tw_series_find_layout(node, state, error);
}

static bool bind_series(TwNode *node, const TwRegion *region, GError **error)
{
    TwSeriesState *state = node->state;
    const TwCatalog *catalog = state->catalog;
    tw_series_choose_grid(state, &region->grid);
    node->report = json_pack("{sO s[]}", "level", json_object_get(state->settings, "level"), "skipped");
    if (!tw_series_place(node, state, error))
        return false;
    json_object_update_new(node->report, tw_census(node->graph->on_problem ? catalog->products : state->usable));
    json_object_update_new(node->report, json_pack("{sI sI sI}", "outside_selection", (json_int_t)catalog->passed_over,
                                                   "superseded", (json_int_t)catalog->superseded, "at_another_level",
                                                   (json_int_t)catalog->other_level));
    tw_census_warn_of_gaps(node->report, json_object_get(state->settings, "years"));
    if (catalog->other_level > 0)
        tw_warn("%zu acquisitions are left out: they are there, but not at the level %s", catalog->other_level,
                tw_json_text(state->settings, "level"));
    return !state->reflectance || !tw_json_flag(state->settings, "check_reflectance") ||
           tw_series_check_reflectance(node, state, error);
}

static void series_layout(const TwNode *node, TwLayout *layout)
{
    const TwLayout *own = &((const TwSeriesState *)node->state)->layout;
    layout->grid = own->grid;
    layout->is_series = true;
    g_array_append_vals(layout->tiles, own->tiles->data, own->tiles->len);
}

static double stamp_series(const TwNode *node, TwWindow window, TwKey *key)
{
    const TwSeriesState *state = node->state;
    double samples = 0;
    for (guint i = 0; i < state->coverages->len; i++) {
        const TwCoverage *coverage = &g_array_index(state->coverages, TwCoverage, i);
        size_t pixels = tw_window_pixels(tw_window_intersection(coverage->reach, tw_series_window(state, window)));
        if (pixels > 0)
            TW_KEY_ADD(key, coverage->key);
        samples += (double)pixels * coverage->products->len * (double)(state->band_count + 1);
    }
    return samples;
}

size_t tw_series_band(const TwNode *node, TwSeriesExtra extra)
{
    return ((const TwSeriesState *)node->state)->extras[extra];
}

bool tw_series_blame(const TwNode *node, const char *message, json_t *damaged)
{
    const TwCatalog *catalog = ((const TwSeriesState *)node->state)->catalog;
    const TwProduct *product = catalog ? tw_catalog_blame(catalog, message) : NULL;
    g_autofree char *stamp = product ? tw_key_to_text(product->stamp) : NULL;
    return stamp && !json_object_get(damaged, stamp) &&
           json_object_set_new(damaged, stamp, tw_json_string(message)) == 0;
}

static void free_series(void *data)
{
    TwSeriesState *state = data;
    tw_series_release(&(TwNode){.state = state});
    g_clear_pointer(&state->catalog, tw_catalog_free);
    g_clear_pointer(&state->usable, g_ptr_array_unref);
    g_clear_pointer(&state->coverages, g_array_unref);
    g_clear_pointer(&state->layout.tiles, g_array_unref);
    g_clear_pointer(&state->series, g_array_unref);
    g_clear_pointer(&state->metrics, g_array_unref);
    g_free(state);
}

const TwOperation tw_series_operation = {OPTIONS,     open_series,   tw_series_fill_map, free_series,
                                         bind_series, series_layout, stamp_series,       tw_series_release};
