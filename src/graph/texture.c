/* The operation `glcm`: texture. */
#include "layers/texture.h"

#include "base/bytes.h"
#include "base/json.h"
#include "cluster/tasks.h"
#include "graph/neighbourhood.h"
#include "graph/selection.h"

#include <gsl/gsl_statistics_float.h>
#include <math.h>

/* A band's range is judged from this many patches a side, spread evenly over the region. */
enum { PATCHES = 8, PATCH_SIDE = 48, WIDEST = 201, MOST_OFFSETS = 32 };
static const double TAIL = 0.001;

// clang-format off
static const TwOption OPTIONS[] = {
    {"glcm", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "Groups or bands to measure the texture of."},
    TW_WINDOW_OPTION("3"),
    {"measures", TW_CHOICE, TW_LIST | TW_REQUIRED, "mean, variance, homogeneity, contrast, dissimilarity, entropy, second_moment, correlation", .choices = TW_TEXTURE_NAMES, .help = "Of the symmetric matrix, in grey levels."},
    {"levels", TW_INTEGER, .fallback = "64", .least = 2, .greatest = TW_MOST_LEVELS, .help = "How many grey levels divide the range."},
    {"range", TW_NUMBER, TW_LIST, .help = "[least, greatest], for all bands or for each in turn. By default all but the outer 0.1 % of a sample of the region."},
    {"offsets", TW_INTEGER, TW_LIST | TW_REQUIRED, "1, 0, 1, 1, 0, 1, -1, 1", .least = -WIDEST, .greatest = WIDEST, .help = "Pixels east and south to the partner, for each offset in turn. Each measure is their mean."},
    {0},
};
// clang-format on

static bool open_texture(TwNode *node, GError **error)
{
    return tw_node_open_each(node, "measures", error);
}

/* The result is the values of each band in turn. */
static bool read_patch(void *inputs, size_t task, GByteArray *result, GError **error)
{
    const TwSelection *selection = inputs;
    TwWindow extent = selection->graph->region->grid.extent;
    int32_t width = (extent.width + PATCHES - 1) / PATCHES, height = (extent.height + PATCHES - 1) / PATCHES;
    TwWindow cell = {extent.column + (int32_t)(task % PATCHES) * width, extent.row + (int32_t)(task / PATCHES) * height,
                     width, height};
    TwWindow patch = {cell.column + (width - PATCH_SIDE) / 2, cell.row + (height - PATCH_SIDE) / 2, PATCH_SIDE,
                      PATCH_SIDE};
    patch = tw_window_intersection(tw_window_intersection(patch, cell), extent);
    if (tw_window_is_empty(patch))
        return true;
    g_autofree float *values = tw_selection_values(selection, patch, error);
    if (values)
        tw_put(result, values, selection->feature_count * tw_window_pixels(patch) * sizeof *values);
    return values != NULL;
}

/* To four digits of the span, so that a user can type it. */
static void append_range(json_t *ranges, float *values, size_t count)
{
    size_t rank = (size_t)(TAIL * (double)count);
    double least = gsl_stats_float_select(values, 1, count, rank),
           greatest = gsl_stats_float_select(values, 1, count, count - 1 - rank);
    greatest = greatest > least ? greatest : least + 1 + fabs(least);
    int digits = MAX(3 - (int)floor(log10(greatest - least)), 0);
    for (int end = 0; end < 2; end++) {
        g_autofree char *text = g_strdup_printf("%.*f", digits, end ? greatest : least);
        json_array_append_new(ranges, json_real(strtod(text, NULL)));
    }
}

static json_t *measure_ranges(TwNode *node, GError **error)
{
    g_autoptr(TwSelection) inputs = tw_selection_of_inputs(node);
    g_autoptr(GPtrArray) patches =
        tw_tasks_run(&(TwTasks){"range", (size_t)PATCHES * PATCHES, .run = read_patch, .context = inputs}, error);
    g_autofree float *values = g_new(float, PATCHES *PATCHES *PATCH_SIDE *PATCH_SIDE);
    json_auto_t *ranges = json_array();
    for (guint band = 0; patches && band < node->inputs->len; band++) {
        size_t count = 0;
        for (guint task = 0; task < patches->len; task++) {
            size_t pixels = g_bytes_get_size(patches->pdata[task]) / sizeof(float) / node->inputs->len;
            const float *own = g_bytes_get_data(patches->pdata[task], NULL);
            for (size_t i = band * pixels; i < (band + 1) * pixels; i++)
                if (!isnan(own[i]))
                    values[count++] = own[i];
        }
        if (count == 0) {
            tw_node_fail(node, "range", error, "a sample of the region holds no value of band %u, so give the range",
                         band + 1);
            return NULL;
        }
        append_range(ranges, values, count);
    }
    return patches ? json_incref(ranges) : NULL;
}

static double number_at(const json_t *list, size_t index)
{
    return json_number_value(json_array_get(list, index % json_array_size(list)));
}

/* The same layer at another epoch has the same levels, or one model could not serve both. */
static json_t *find_ranges(TwNode *node, GError **error)
{
    const json_t *given = json_object_get(node->settings, "range");
    for (guint i = 0; !given && i < node->graph->nodes->len; i++) {
        const TwNode *other = node->graph->nodes->pdata[i];
        given = other->group == node->group ? json_object_get(other->meaning, "range") : NULL;
    }
    if (!given)
        return measure_ranges(node, error);
    json_auto_t *ranges = json_array();
    bool sound = json_array_size(given) == 2 || json_array_size(given) == 2 * (size_t)node->inputs->len;
    for (size_t i = 0; sound && i < 2 * (size_t)node->inputs->len; i++) {
        json_array_append_new(ranges, json_real(number_at(given, i)));
        sound = i % 2 == 0 || (float)number_at(given, i) > (float)number_at(given, i - 1);
    }
    return sound || tw_node_fail(node, "range", error,
                                 "give the least and the greatest value, once or for each of the %u bands",
                                 node->inputs->len)
               ? json_incref(ranges)
               : NULL;
}

static bool bind_texture(TwNode *node, const TwRegion *region, GError **error)
{
    const json_t *offsets = json_object_get(node->settings, "offsets");
    if (!tw_node_bind_window(node, region, error))
        return false;
    if (node->halo < 1 || node->halo > WIDEST / 2)
        return tw_node_fail(node, "window", error, "must be 3 to %d pixels", WIDEST);
    bool sound = json_array_size(offsets) % 2 == 0 && json_array_size(offsets) / 2 <= MOST_OFFSETS;
    for (size_t i = 0; sound && i < json_array_size(offsets); i += 2) {
        double reach = MAX(fabs(number_at(offsets, i)), fabs(number_at(offsets, i + 1)));
        sound = reach > 0 && reach <= 2 * node->halo;
    }
    if (!sound)
        return tw_node_fail(node, "offsets", error,
                            "give up to %d pairs of numbers, each a step that fits in the window, as in [1, 0, 0, 1]",
                            MOST_OFFSETS);
    return json_object_set_new(node->meaning, "range", find_ranges(node, error)) == 0;
}

static double stamp_texture(const TwNode *node, TwWindow window, TwKey *key)
{
    tw_key_add_json(key, json_object_get(node->meaning, "range"));
    return (double)tw_window_pixels(window) * node->bands->len;
}

static bool fill_texture(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                         GError **error)
{
    (void)error;
    const json_t *ranges = json_object_get(node->meaning, "range"), *typed = json_object_get(node->settings, "offsets");
    int offsets[2 * MOST_OFFSETS];
    TW_JSON_EACH (step, typed)
        offsets[step_index] = (int)json_integer_value(step);
    for (size_t input = 0; input < node->inputs->len; input++) {
        TwTexture texture = {node->halo,
                             (int)tw_json_integer(node->settings, "levels", 0),
                             (float)number_at(ranges, 2 * input),
                             (float)number_at(ranges, 2 * input + 1),
                             offsets,
                             json_array_size(typed) / 2};
        float *wanted[TW_TEXTURES] = {0};
        tw_node_sort_columns(node, "measures", TW_TEXTURE_NAMES, columns + input * node->bands_per_input, wanted);
        if (inputs[input])
            tw_texture(&texture, inputs[input], window, wanted);
    }
    return true;
}

const TwOperation tw_texture_operation = {OPTIONS, open_texture, fill_texture, .bind = bind_texture,
                                          .stamp = stamp_texture};
