/* The operation `nd`: a normalised difference. */
#include "graph/node.h"
#include "layers/arithmetic.h"

static const TwOption OPTIONS[] = {
    {"nd", TW_TEXT, TW_LIST | TW_REQUIRED,
     .help = "Two bands, a and b, for (a - b) / (a + b). Each is raised to at least 0.0001 first."},
    {0},
};

static bool open_difference(TwNode *node, GError **error)
{
    const json_t *names = json_object_get(node->settings, "nd");
    if (json_array_size(names) != 2)
        return tw_node_fail(node, "nd", error, "give two bands");
    tw_node_add_band(node, "nd", TW_COLUMN(TW_FLOAT32));
    return tw_node_add_input(node, tw_json_text_at(names, 0), error) &&
           tw_node_add_input(node, tw_json_text_at(names, 1), error);
}

static bool fill_difference(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                            GError **error)
{
    (void)node, (void)error;
    TW_CALL(tw_normalised_difference)(inputs[0], inputs[1], tw_window_pixels(window), columns[0].data);
    return true;
}

const TwOperation tw_difference_operation = {OPTIONS, open_difference, .fill = fill_difference};
