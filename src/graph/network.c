/* The operation `network`. Its windows lie at fixed places on the ground and fade into each other, so there are no
 * seams, and a pixel does not depend on the block that asks for it. */
#include "graph/network.h"

#include "base/json.h"
#include "base/stop.h"
#include "cluster/cluster.h"
#include "graph/node.h"
#include "graph/selection.h"
#include "raster/paths.h"

#include <math.h>

// clang-format off
static const TwOption OPTIONS[] = {
    {"network", TW_PATH, TW_REQUIRED, .help = "An .onnx file that maps each pixel of an image. Gives the probability of each class, or the value."},
    {"inputs", TW_TEXT, TW_LIST, .help = "Its channels, as groups or bands, unless the file names them."},
    {"window", TW_INTEGER, .least = 8, .greatest = 2048, .help = "The side of the image in pixels, unless the network fixes it. By default the file's, or 512."},
    {"mean", TW_NUMBER, TW_LIST, .help = "Is taken from each channel. This and the next two are by default what the file says."},
    {"deviation", TW_NUMBER, TW_LIST, .help = "Then divides it."},
    {"output", TW_CHOICE, .choices = TW_NETWORK_OUTPUTS, .help = "What the network gives. If the file does not say, outputs that all lie from 0 to 1 are probabilities."},
    {0},
};
// clang-format on

TwNetwork *tw_load_network(const char *path, const json_t *settings, size_t channels, GError **error)
{
    GBytes *own = tw_is_root() ? tw_path_read(path, INT32_MAX, error) : NULL;
    if (!tw_agree(own || !tw_is_root(), error))
        return NULL;
    g_autoptr(GBytes) file = tw_broadcast_bytes(own);
    g_autoptr(TwNetwork) network = tw_network_open(path, file, settings, channels, error);
    return tw_agree(network != NULL, error) ? g_steal_pointer(&network) : NULL;
}

static bool open_network(TwNode *node, GError **error)
{
    const char *path = tw_json_text(node->settings, "network");
    if (!tw_node_add_inputs(node, json_object_get(node->settings, "inputs"), error))
        return false;
    TwNetwork *network = node->state = tw_load_network(path, node->settings, node->inputs->len, error);
    if (!network)
        return false;
    const json_t *features = json_object_get(network->facts, "features"),
                 *classes = json_object_get(network->facts, "classes");
    if (features)
        g_array_set_size(node->inputs, 0);
    TW_JSON_EACH (name, features)
        if (!tw_node_add_input(node, json_string_value(name), error))
            return false;
    if (!network->by_pixel)
        return tw_fail(error, TW_ERROR_INPUT,
                       "%s: gives one answer for a whole image, so it can type objects but not map pixels", path);
    for (size_t k = 0; k < network->answers; k++) {
        g_autofree char *name =
            g_strdup_printf("p%d", (int)tw_json_integer(json_array_get(classes, k), "code", (int64_t)k));
        tw_node_add_band(node, name, TW_COLUMN(TW_FLOAT32));
    }
    g_autofree char *digest = tw_key_to_text(network->key);
    node->meaning = json_pack("{ss sO*}", "network", digest, "classes", classes);
    node->halo = network->side - 1;
    node->block_side = tw_network_block_side(network->side);
    node->reads_inputs = node->shared_nodata = true;
    return true;
}

static double stamp_network(const TwNode *node, TwWindow window, TwKey *key)
{
    TW_KEY_ADD(key, ((const TwNetwork *)node->state)->key);
    return 1000 * (double)tw_window_pixels(window);
}

typedef struct {
    const TwNetwork *network;
    TwWindow window, read;
    const float *inputs; /* over `read` */
    uint8_t *valid;      /* over `window` */
    float *sums;         /* over `window`: each answer, and then the weight */
} Blend;

/* The pixels near a window's edge see least, and count for least. */
static float weight_at(int32_t place, int32_t side)
{
    float share = ((float)MIN(place, side - 1 - place) + 0.5F) / (float)(side - tw_network_stride(side));
    return share < 1 ? share * share : 1;
}

static bool add_square(const Blend *blend, TwWindow square, GError **error)
{
    const TwNetwork *network = blend->network;
    TwWindow part = tw_window_intersection(square, blend->window);
    size_t pixels = tw_window_pixels(square), own = tw_window_pixels(blend->window);
    bool wanted = false;
    for (int32_t row = part.row; row < part.row + part.height; row++)
        wanted |=
            memchr(blend->valid + tw_window_index(blend->window, part.column, row), 1, (size_t)part.width) != NULL;
    if (!wanted)
        return true;
    g_autofree float *image = g_new(float, (network->channels + network->answers) * pixels);
    float *answers = image + network->channels * pixels;
    for (size_t channel = 0; channel < network->channels; channel++)
        tw_window_copy(image + channel * pixels, square, blend->inputs + channel * tw_window_pixels(blend->read),
                       blend->read, sizeof *image);
    if (!tw_carry_on(error) || !tw_network_run(network, image, answers, error))
        return false;
    for (int32_t row = part.row; row < part.row + part.height; row++) {
        for (int32_t column = part.column; column < part.column + part.width; column++) {
            float weight = weight_at(row - square.row, square.height) * weight_at(column - square.column, square.width);
            float *sums = blend->sums + tw_window_index(blend->window, column, row);
            for (size_t k = 0; k < network->answers; k++)
                sums[k * own] += weight * answers[k * pixels + tw_window_index(square, column, row)];
            sums[network->answers * own] += weight;
        }
    }
    return true;
}

static bool fill_network(TwNode *node, TwWindow window, const float *const *unused, const TwColumn *columns,
                         GError **error)
{
    (void)unused;
    const TwNetwork *network = node->state;
    int32_t side = network->side, stride = tw_network_stride(side);
    TwWindow first = {tw_round_down(window.column - side, stride) + stride,
                      tw_round_down(window.row - side, stride) + stride, side, side};
    TwWindow last = {tw_round_down(window.column + window.width - 1, stride),
                     tw_round_down(window.row + window.height - 1, stride), side, side};
    Blend blend = {network, window, tw_window_union(first, last)};
    g_autoptr(TwSelection) selection = tw_selection_of_inputs(node);
    g_autofree float *inputs = tw_selection_values(selection, blend.read, error);
    if (!(blend.inputs = inputs))
        return false;
    size_t pixels = tw_window_pixels(window);
    g_autofree uint8_t *valid = blend.valid = memset(g_malloc(pixels), 1, pixels);
    g_autofree float *sums = blend.sums = g_new(float, (network->answers + 1) * pixels);
    for (size_t channel = 0; channel < network->channels; channel++) {
        tw_window_copy(sums, window, inputs + channel * tw_window_pixels(blend.read), blend.read, sizeof *sums);
        tw_column_mask((TwColumn){TW_FLOAT32, 1, 0, sums}, pixels, valid);
    }
    memset(sums, 0, pixels * sizeof *sums * (network->answers + 1));
    for (TwWindow square = first; square.row <= last.row; square.row += stride)
        for (square.column = first.column; square.column <= last.column; square.column += stride)
            if (!add_square(&blend, square, error))
                return false;
    for (size_t k = 0; k < network->answers; k++)
        for (size_t i = 0; columns[k].data && i < pixels; i++)
            ((float *)columns[k].data)[i] = valid[i] ? sums[k * pixels + i] / sums[network->answers * pixels + i] : NAN;
    return true;
}

static void free_network(void *network)
{
    tw_network_free(network);
}

const TwOperation tw_network_operation = {OPTIONS, open_network, fill_network, free_network, .stamp = stamp_network};
