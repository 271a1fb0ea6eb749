#include "report/colours.h"

#include "base/json.h"

#include <math.h>

enum { STOPS = 5 };

static const uint32_t RAMPS[][STOPS] = {
    [TW_COVER_RAMP] = {0xF4EED3, 0xC3D98B, 0x6FB35F, 0x2A7F48, 0x08432B},
    [TW_PLAIN_RAMP] = {0x2B1A55, 0x38588C, 0x23908C, 0x6CC863, 0xF6E65A},
    [TW_CHANGE_RAMP] = {0x8C3B0B, 0xDDA15E, 0xF5F3EE, 0x6DB8AE, 0x07574F},
    [TW_DENSITY_RAMP] = {0xE9F1EC, 0xA9CFC0, 0x56A098, 0x276882, 0x172B52},
};

static const uint32_t DISTINCT[] = {0x1F6FB2, 0xD9730D, 0x1B8F6A, 0xB5498F, 0x6B5BD2, 0x8A6D1D, 0x4FB3D9, 0xC93C37,
                                    0x9CC24A, 0xE8C547, 0x5C6670, 0xF2A3B3, 0x3D4F1C, 0xB8A9E8, 0x7A2E2E, 0x8FE0C8};

static const struct {
    const char *word;
    uint32_t colour;
} FAMILIAR[] = {{"water", 0x2C6FB7}, {"lake", 0x2C6FB7},      {"debris", 0xA0522D},  {"shadow", 0x3B3B4F},
                {"snow", 0xE6F3FA},  {"ice", 0x8FD3E8},       {"glacier", 0x8FD3E8}, {"forest", 0x1E6B3A},
                {"urban", 0xC93C37}, {"developed", 0xC93C37}, {"rock", 0x9A8F85},    {"bare", 0xC9B48F},
                {"loss", 0xC2571A},  {"gain", 0x1B8F6A},      {"none", 0xE8E6E1},    {"unchanged", 0xE8E6E1},
                {"other", 0xD6D2C8}, {"land", 0xD6D2C8},      {"changed", 0xC2571A}, {"vegetation", 0x5FA052},
                {"grass", 0xB5C95A}, {"not mapped", 0x8A8F94}};

uint32_t tw_ramp_colour(TwRamp ramp, double share)
{
    double place = fmax(fmin(share, 1), 0) * (STOPS - 1);
    int stop = MIN((int)place, STOPS - 2);
    uint32_t colour = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double from = RAMPS[ramp][stop] >> shift & 0xFF, to = RAMPS[ramp][stop + 1] >> shift & 0xFF;
        colour |= (uint32_t)(from + (to - from) * (place - stop) + 0.5) << shift;
    }
    return colour;
}

uint32_t tw_series_colour(size_t index)
{
    return (DISTINCT[index % G_N_ELEMENTS(DISTINCT)] + (uint32_t)(index / G_N_ELEMENTS(DISTINCT)) * 0x2B1740) &
           0xFFFFFF;
}

static bool is_taken(const TwLegend *legend, uint32_t colour)
{
    bool taken = false;
    for (size_t i = 0; i < legend->count; i++)
        taken |= legend->colours[i] == colour;
    return taken;
}

static uint32_t familiar_colour(const TwLegend *legend, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(FAMILIAR); i++)
        if (g_str_match_string(FAMILIAR[i].word, name, FALSE) && !is_taken(legend, FAMILIAR[i].colour))
            return FAMILIAR[i].colour;
    return 0;
}

TwLegend tw_class_legend(const json_t *classes)
{
    TwLegend legend = {0};
    TW_JSON_EACH (class, classes)
        legend.count = MAX(legend.count, (size_t)(uint16_t)tw_json_integer(class, "code", 0) + 1);
    legend.colours = g_new0(uint32_t, legend.count + 1);
    legend.names = g_new0(char *, legend.count + 1);
    TW_JSON_EACH (class, classes) {
        uint16_t code = (uint16_t)tw_json_integer(class, "code", 0);
        g_free(legend.names[code]);
        legend.names[code] = g_strdup(tw_json_text(class, "name") ? tw_json_text(class, "name") : "");
        legend.colours[code] = familiar_colour(&legend, legend.names[code]);
    }
    /* With water about, no other class should be blue. */
    for (size_t code = 0, next = is_taken(&legend, FAMILIAR[0].colour); code < legend.count; code++) {
        while (legend.names[code] && !legend.colours[code] && is_taken(&legend, tw_series_colour(next)))
            next++;
        if (legend.names[code] && !legend.colours[code])
            legend.colours[code] = tw_series_colour(next);
    }
    return legend;
}

TwLegend tw_layer_legend(const TwBand *layer, const json_t *attributes)
{
    json_auto_t *classes =
        tw_json_text(attributes, "legend") ? json_loads(tw_json_text(attributes, "legend"), 0, NULL) : NULL;
    if (classes)
        return tw_class_legend(classes);
    if (layer->column.type != TW_UINT8 || !tw_json_is(attributes, "units", "percent"))
        return (TwLegend){0};
    TwLegend legend = {101, g_new(uint32_t, 101), NULL};
    for (size_t percent = 0; percent < legend.count; percent++)
        legend.colours[percent] = tw_ramp_colour(g_str_has_prefix(layer->name, "cover") ? TW_COVER_RAMP : TW_PLAIN_RAMP,
                                                 (double)percent / 100);
    return legend;
}
