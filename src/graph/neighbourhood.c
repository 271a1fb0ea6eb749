#include "graph/neighbourhood.h"

#include "base/json.h"
#include "base/text.h"
#include "models/training.h"
#include "raster/crs.h"

#include <math.h>

enum { WIDEST = 1001 };

bool tw_node_bind_window(TwNode *node, const TwRegion *region, GError **error)
{
    const char *text = tw_json_text(node->settings, "window");
    g_autofree char *expected = NULL;
    json_auto_t *length = tw_option_parse(&(TwOption){.type = TW_LENGTH}, text, NULL, &expected);
    double side = 0;
    if (length && !*region->grid.crs)
        return tw_node_fail(node, "window", error, "the map has no CRS, so give it in pixels");
    if (length)
        side = 2 * MAX(floor(tw_length_metres(length) / tw_pixel_metres(&region->grid) / 2 + 1e-6), 1) + 1;
    if ((!length && !tw_parse_number(text, &side)) || side < 1 || side > WIDEST || fmod(side, 2) != 1)
        return tw_node_fail(node, "window", error,
                            "'%s' is not an odd number of pixels up to %d, or such a length with its unit", text,
                            WIDEST);
    node->halo = (int)side / 2;
    return true;
}

/* As short as it can be while it tells the node's inputs apart. */
static char *input_name(const TwNode *node, guint input)
{
    TwBandRef own = tw_node_input(node, input);
    bool one_group = tw_node_input(node, 0).node == tw_node_input(node, node->inputs->len - 1).node;
    const char *band = tw_node_band(own.node, own.band)->name,
               *epoch = own.node->epoch != node->epoch ? own.node->epoch : NULL;
    if (one_group)
        return g_strdup(band);
    return g_strconcat(own.node->group, epoch ? epoch : "", own.node->bands->len > 1 ? "_" : NULL, band, NULL);
}

bool tw_node_open_each(TwNode *node, const char *key, GError **error)
{
    const json_t *names = key ? json_object_get(node->settings, key) : NULL;
    if (!tw_node_add_inputs(node, json_object_get(node->settings, node->operation->options[0].name), error))
        return false;
    TW_JSON_EACH (name, names)
        if (tw_json_index(names, json_string_value(name)) != (int)name_index)
            return tw_node_fail(node, key, error, "'%s' is given twice", json_string_value(name));
    node->bands_per_input = MAX(json_array_size(names), 1);
    if (node->inputs->len * node->bands_per_input > TW_MOST_FEATURES)
        return tw_node_fail(node, NULL, error, "gives more than the limit of %d bands", TW_MOST_FEATURES);
    for (guint input = 0; input < node->inputs->len; input++) {
        g_autofree char *source = input_name(node, input);
        for (size_t i = 0; i < node->bands_per_input; i++) {
            g_autofree char *name = g_strconcat(source, names ? "_" : NULL, tw_json_text_at(names, i), NULL);
            tw_node_add_band(node, names && node->inputs->len == 1 ? tw_json_text_at(names, i) : name,
                             TW_COLUMN(TW_FLOAT32));
        }
    }
    return true;
}

void tw_node_sort_columns(const TwNode *node, const char *key, const char *choices, const TwColumn *columns,
                          float **sorted)
{
    TW_JSON_EACH (name, json_object_get(node->settings, key))
        sorted[tw_choice_index(json_string_value(name), choices)] = columns[name_index].data;
}
