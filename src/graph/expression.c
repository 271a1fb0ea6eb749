/* The operations that are a formula of bands: `expr`, and those whose formula is built in. */
#include "base/json.h"
#include "base/text.h"
#include "graph/neighbourhood.h"
#include "layers/arithmetic.h"

#include <math.h>

#define THERMAL_SENSORS "landsat4|landsat5|landsat7|landsat8|landsat9"

// clang-format off
static const TwOption EXPRESSION[] = {
    {"expr", TW_TEXT, TW_REQUIRED, .help = "A formula of bands, such as `4 * radar.hv / (radar.hh + radar.hv)`. docs/inputs.md gives the grammar."},
    {0},
};
static const TwOption TEMPERATURE[] = {
    {"lst", TW_TEXT, TW_REQUIRED, .help = "A thermal band, for land surface temperature in kelvin. A result outside 175 to 375 is nodata."},
    {"from", TW_CHOICE, .fallback = "radiance", .choices = "radiance|level-2", .help = "Radiance at the sensor in W/(m2 sr um), or the stored numbers of a Collection 2 ST band."},
    {"sensor", TW_CHOICE, .choices = THERMAL_SENSORS, .help = "For radiance: gives the constants K1 and K2 of band 6 or 10."},
    {"transmittance", TW_TEXT, .fallback = "1", .help = "Of the atmosphere. This and the next three are each a number, a layer or a formula."},
    {"upwelling", TW_TEXT, .fallback = "0", .help = "The atmosphere's own radiance towards the sensor."},
    {"downwelling", TW_TEXT, .fallback = "0", .help = "The atmosphere's radiance towards the ground."},
    {"emissivity", TW_TEXT, .fallback = "1", .help = "Of the ground."},
    {0},
};
static const TwOption BACKSCATTER[] = {
    {"sigma0", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "Radar amplitudes or complex bands, to calibrate to backscatter as power. An amplitude of 0 or less is nodata."},
    {"factor", TW_NUMBER, .least = -200, .greatest = 200, .help = "The calibration factor in dB. By default that of ALOS PALSAR: -83, and -115 for complex bands."},
    {0},
};
static const TwOption DECIBELS[] = {{"db", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "Groups or bands of power, to turn into decibels."}, {0}};
static const TwOption POWER[] = {{"power", TW_TEXT, TW_LIST | TW_REQUIRED, .help = "Groups or bands in decibels, to turn into power."}, {0}};
// clang-format on

static bool use_formula(TwNode *node, const char *text, GError **error)
{
    g_autofree char *problem = NULL;
    node->state = tw_formula_parse(text, &problem);
    return node->state || tw_node_fail(node, node->operation->options[0].name, error, "%s", problem);
}

/* The formula names the inputs. */
static bool open_formula(TwNode *node, const char *text, GError **error)
{
    if (!use_formula(node, text, error))
        return false;
    const GPtrArray *names = ((const TwFormula *)node->state)->names;
    if (names->len == 0)
        return tw_node_fail(node, node->operation->options[0].name, error, "names no band");
    for (guint i = 0; i < names->len; i++)
        if (!tw_node_add_input(node, names->pdata[i], error))
            return false;
    tw_node_add_band(node, "value", TW_COLUMN(TW_FLOAT32));
    return true;
}

static bool open_expression(TwNode *node, GError **error)
{
    return open_formula(node, tw_json_text(node->settings, "expr"), error);
}

/* The radiative transfer equation gives the radiance of a black body as warm as the ground, and Planck's law its
 * temperature. */
static bool open_temperature(TwNode *node, GError **error)
{
    static const char *const PLANCK[][2] = {{"671.62", "1284.30"},
                                            {"607.76", "1260.56"},
                                            {"666.09", "1282.71"},
                                            {"774.8853", "1321.0789"},
                                            {"799.0284", "1329.2405"}};
    const json_t *own = node->settings;
    const char *sensor = tw_json_text(own, "sensor"), *clear = tw_json_text(own, "transmittance"),
               *emissivity = tw_json_text(own, "emissivity");
    bool radiance = tw_json_is(own, "from", "radiance");
    if (radiance && !sensor)
        return tw_node_fail(node, "sensor", error, "say which sensor measured the radiance, or set `from: level-2`");
    const char *const *constants = PLANCK[sensor ? tw_choice_index(sensor, THERMAL_SENSORS) : 0];
    g_autofree char *kelvin =
        radiance ? g_strdup_printf("%s / ln(1 + %s * (%s) * (%s) / (`%s` - ((%s) + (%s) * (1 - (%s)) * (%s))))",
                                   constants[1], constants[0], clear, emissivity, tw_json_text(own, "lst"),
                                   tw_json_text(own, "upwelling"), clear, emissivity, tw_json_text(own, "downwelling"))
                 : g_strdup_printf("149 + 0.00341802 * `%s`", tw_json_text(own, "lst"));
    g_autofree char *text = g_strdup_printf("between(%s, 175, 375)", kelvin);
    return open_formula(node, text, error);
}

static bool open_backscatter(TwNode *node, GError **error)
{
    if (!tw_node_open_each(node, NULL, error))
        return false;
    size_t pairs = tw_node_complex_inputs(node);
    if (pairs > 0 && 2 * pairs != node->inputs->len)
        return tw_node_fail(node, "sigma0", error, "mixes amplitudes and complex bands");
    for (size_t i = 0; i < pairs; i++) {
        const char *real = tw_node_band(node, 2 * i)->name;
        g_autofree char *name = g_strndup(real, strlen(real) - strlen("_real"));
        g_array_index(node->bands, TwBand, i).name = g_intern_string(name);
    }
    if (pairs > 0) {
        node->feature_count = g_array_set_size(node->bands, (guint)pairs)->len;
        node->bands_per_input = 0;
    }
    char factor[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_dtostr(factor, sizeof factor, pow(10, tw_json_number(node->settings, "factor", pairs ? -115 : -83) / 10));
    g_autofree char *text =
        g_strdup_printf("between(%s, 1e-60, 1e60) * %s", pairs ? "a * a + b * b" : "a * abs(a)", factor);
    return use_formula(node, text, error);
}

static bool open_decibels(TwNode *node, GError **error)
{
    return tw_node_open_each(node, NULL, error) && use_formula(node, "10 * log10(a)", error);
}

static bool open_power(TwNode *node, GError **error)
{
    return tw_node_open_each(node, NULL, error) && use_formula(node, "exp(a * 0.23025850929940458)", error);
}

/* Each band takes the next inputs. */
static bool fill_formula(TwNode *node, TwWindow window, const float *const *inputs, const TwColumn *columns,
                         GError **error)
{
    (void)error;
    const TwFormula *formula = node->state;
    for (size_t band = 0; band < node->bands->len; band++)
        if (columns[band].data)
            TW_CALL(tw_formula_evaluate)
    (formula, inputs + band * formula->names->len, tw_window_pixels(window), columns[band].data);
    return true;
}

static void free_formula(void *formula)
{
    tw_formula_free(formula);
}

const TwOperation tw_expression_operation = {EXPRESSION, open_expression, fill_formula, free_formula};
const TwOperation tw_temperature_operation = {TEMPERATURE, open_temperature, fill_formula, free_formula};
const TwOperation tw_backscatter_operation = {BACKSCATTER, open_backscatter, fill_formula, free_formula};
const TwOperation tw_decibel_operation = {DECIBELS, open_decibels, fill_formula, free_formula};
const TwOperation tw_power_operation = {POWER, open_power, fill_formula, free_formula};
