/* The operation `expr`: arithmetic on bands. */
#include "graph/node.h"
#include "layers/arithmetic.h"

static const TwOption OPTIONS[] = {
    {"expr", TW_TEXT, TW_REQUIRED,
     .help = "A formula of bands, such as `4 * radar.hv / (radar.hh + radar.hv)`. docs/inputs.md gives the grammar."},
    {0},
};

static bool open_expression(TwNode *node, GError **error)
{
    g_autofree char *problem = NULL;
    TwFormula *formula = node->state = tw_formula_parse(tw_json_text(node->settings, "expr"), &problem);
    if (!formula)
        return tw_node_fail(node, "expr", error, "%s", problem);
    if (formula->names->len == 0)
        return tw_node_fail(node, "expr", error, "names no band");
    for (guint i = 0; i < formula->names->len; i++)
        if (!tw_node_add_input(node, formula->names->pdata[i], error))
            return false;
    tw_node_add_band(node, "value", TW_COLUMN(TW_FLOAT32));
    return true;
}

static bool fill_expression(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                            GError **error)
{
    (void)error;
    tw_formula_evaluate(node->state, inputs, tw_window_pixels(window), columns[0].data);
    return true;
}

static void free_expression(void *formula)
{
    tw_formula_free(formula);
}

const TwOperation tw_expression_operation = {OPTIONS, open_expression, fill_expression, .free_state = free_expression};
