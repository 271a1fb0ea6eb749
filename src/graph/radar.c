/* The operations on the neighbourhood of a radar pixel: `despeckle` and `decomposition`. */
#include "layers/radar.h"

#include "base/json.h"
#include "graph/neighbourhood.h"

// clang-format off
static const TwOption DESPECKLE[] = {
    {"despeckle", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "Groups or bands of radar power, not decibels, for the Gamma-MAP filter."},
    TW_WINDOW_OPTION("5"),
    {"looks", TW_NUMBER, TW_POSITIVE, "4", .greatest = 1e4, .help = "The equivalent number of looks: 1 for complex data."},
    {0},
};
static const TwOption DECOMPOSITION[] = {
    {"decomposition", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "Two complex bands such as HH and HV, or C11, the real and imaginary parts of C12, and C22. Gives `entropy`, `alpha` and `anisotropy`."},
    TW_WINDOW_OPTION("5"),
    {0},
};
// clang-format on

/* Removing thermal noise leaves a few negative values, never nearly all. */
static bool check_power(const TwNode *node, const float *values, TwWindow window, GError **error)
{
    size_t negative = 0, positive = 0;
    for (size_t i = 0, count = tw_window_pixels(tw_window_grow(window, node->halo)); i < count; i++) {
        negative += values[i] < -1;
        positive += values[i] >= -1;
    }
    return 4 * negative <= positive ||
           tw_node_fail(node, NULL, error,
                        "its input is often far below 0, so it is not power. Decibels need the operation `power` "
                        "first, and complex bands must be stored as such");
}

static bool open_despeckle(TwNode *node, GError **error)
{
    return tw_node_open_each(node, NULL, error);
}

static bool fill_despeckle(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                           GError **error)
{
    for (guint band = 0; band < node->bands->len; band++) {
        if (inputs[band] && !check_power(node, inputs[band], window, error))
            return false;
        if (inputs[band])
            TW_CALL(tw_gamma_map)
        (inputs[band], window, node->halo, tw_json_number(node->settings, "looks", 0), columns[band].data);
    }
    return true;
}

static bool open_decomposition(TwNode *node, GError **error)
{
    for (const char *const *name = (const char *const[]){"entropy", "alpha", "anisotropy", NULL}; *name; name++)
        tw_node_add_band(node, *name, TW_COLUMN(TW_FLOAT32));
    return tw_node_add_inputs(node, json_object_get(node->settings, "decomposition"), error) &&
           (node->inputs->len == 4 || tw_node_fail(node, "decomposition", error,
                                                   "needs the phase, which amplitudes have lost: give two complex "
                                                   "bands, or C11, the real and imaginary parts of C12, and C22"));
}

static bool fill_decomposition(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                               GError **error)
{
    size_t count = tw_window_pixels(tw_window_grow(window, node->halo));
    g_autofree float *elements =
        tw_node_complex_inputs(node) == 2 ? TW_CALL(tw_covariance_of_channels)(inputs, count) : NULL;
    const float *covariance[4];
    for (size_t i = 0; i < 4; i++)
        covariance[i] = elements ? elements + i * count : inputs[i];
    if (!check_power(node, covariance[0], window, error) || !check_power(node, covariance[3], window, error))
        return false;
    TW_CALL(tw_decompose)
    (covariance, window, node->halo, (float *[]){columns[0].data, columns[1].data, columns[2].data});
    return true;
}

const TwOperation tw_despeckle_operation = {DESPECKLE, open_despeckle, fill_despeckle, .bind = tw_node_bind_window};
const TwOperation tw_decomposition_operation = {DECOMPOSITION, open_decomposition, fill_decomposition,
                                                .bind = tw_node_bind_window};
