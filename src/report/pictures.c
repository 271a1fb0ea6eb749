/* Maps as embedded PNGs, each with its legend and scale. */
#include "report/page.h"

#include <gsl/gsl_statistics_float.h>
#include <math.h>

enum { MOST_LISTED_CLASSES = 60 };

typedef struct {
    TwRamp ramp;
    float range[3][2];     /* of each band */
    const json_t *classes; /* or NULL */
    const char *unit;
    const TwPicture *under; /* shown faintly where there is no value; may be NULL */
} Style;

TwPicture *tw_picture_new(const char *name, int width, int height, int bands, double metres_per_pixel)
{
    size_t count = (size_t)width * (size_t)height * (size_t)bands;
    TwPicture *picture = g_memdup2(
        &(TwPicture){name, NULL, width, height, bands, metres_per_pixel, g_new(float, count)}, sizeof(TwPicture));
    tw_column_set_nodata((TwColumn){TW_FLOAT32, 1, 0, picture->values}, count);
    return picture;
}

void tw_picture_free(TwPicture *picture)
{
    g_free(picture->caption);
    json_decref(picture->classes);
    g_free(picture->values);
    g_free(picture);
}

static size_t pixel_count(const TwPicture *picture)
{
    return (size_t)picture->width * (size_t)picture->height;
}

static const TwPicture *find_picture(const TwPage *page, const char *name)
{
    for (guint i = 0; i < page->pictures->len; i++)
        if (g_str_equal(((const TwPicture *)page->pictures->pdata[i])->name, name))
            return page->pictures->pdata[i];
    return NULL;
}

/* From the share `tail` of the values to all but that. */
static void stretch(const TwPicture *picture, int band, double tail, float range[2])
{
    size_t pixels = pixel_count(picture), count = 0;
    g_autofree float *values = g_new(float, pixels);
    for (size_t i = 0; i<pixels; i += pixels> 50000 && tail > 0 ? 17 : 1) {
        values[count] = picture->values[(size_t)band * pixels + i];
        count += !isnan(values[count]);
    }
    size_t rank = (size_t)(tail * (double)count);
    range[0] = count ? gsl_stats_float_select(values, 1, count, rank) : 0;
    range[1] = count ? gsl_stats_float_select(values, 1, count, count - 1 - rank) : 1;
    range[1] = range[1] > range[0] ? range[1] : range[0] + 1;
}

static uint8_t level_of(float value, const float range[2])
{
    float level = (value - range[0]) / (range[1] - range[0]) * 255;
    return (uint8_t)(level > 0 ? (level < 255 ? level : 255) : 0);
}

static char *encode(const TwPicture *picture, const Style *style, const TwLegend *legend)
{
    size_t pixels = pixel_count(picture);
    uint32_t ramp[256];
    for (int level = 0; level < 256; level++)
        ramp[level] = tw_ramp_colour(style->ramp, level / 255.0);
    g_autofree uint8_t *bytes = g_malloc(4 * pixels);
    for (size_t i = 0; i < pixels; i++) {
        const float *value = picture->values + i;
        uint32_t colour = ramp[level_of(*value, style->range[0])], opacity = isnan(*value) ? 0 : 255;
        if (picture->bands == 3)
            colour = (uint32_t)level_of(*value, style->range[0]) << 16 |
                     (uint32_t)level_of(value[pixels], style->range[1]) << 8 |
                     level_of(value[2 * pixels], style->range[2]);
        else if (style->classes)
            colour = *value >= 0 && *value < (float)legend->count ? legend->colours[(size_t)*value] : 0;
        if (!opacity && style->under && !isnan(style->under->values[i])) {
            colour = 0xFFFFFF;
            opacity = 255;
        }
        memcpy(bytes + 4 * i,
               (uint8_t[]){(uint8_t)(colour >> 16), (uint8_t)(colour >> 8), (uint8_t)colour, (uint8_t)opacity}, 4);
    }
    g_autoptr(GBytes) png = tw_png_encode(bytes, picture->width, picture->height);
    return g_base64_encode(g_bytes_get_data(png, NULL), g_bytes_get_size(png));
}

static void add_scale_bar(TwPage *page, const TwPicture *picture)
{
    double across = picture->metres_per_pixel * picture->width, power = pow(10, floor(log10(across / 3)));
    double length = power * (across / 3 >= 5 * power ? 5 : across / 3 >= 2 * power ? 2 : 1);
    if (across > 0)
        tw_html(page, "<div class=\"scale\" style=\"width:%.2f%%\">%g %s</div>", 100 * length / across,
                length >= 1000 ? length / 1000 : length, length >= 1000 ? "km" : "m");
}

static void add_legend(TwPage *page, const Style *style, const TwLegend *legend)
{
    tw_html(page, "<div class=\"legend\">");
    TW_JSON_EACH (class, json_array_size(style->classes) <= MOST_LISTED_CLASSES ? style->classes : NULL)
        tw_html(page, "<span><i style=\"background:#%06x\"></i>%s</span>",
                legend->colours[tw_json_integer(class, "code", 0)], tw_json_text(class, "name"));
    if (!style->classes) {
        tw_html(page, "<span>%s<i class=\"ramp\" style=\"background:linear-gradient(90deg",
                tw_pretty(style->range[0][0]));
        for (int stop = 0; stop <= 4; stop++)
            tw_html(page, ",#%06x", tw_ramp_colour(style->ramp, stop / 4.0));
        tw_html(page, ")\"></i>%s %s</span>", tw_pretty(style->range[0][1]), style->unit);
    }
    tw_html(page, "<span><i class=\"nodata\"></i>no data</span></div>");
}

static void add_figure(TwPage *page, const TwPicture *picture, const Style *style, const char *caption,
                       const char *note)
{
    g_auto(TwLegend) legend = tw_class_legend(style->classes);
    g_autofree char *png = encode(picture, style, &legend);
    tw_html(page,
            "<figure><figcaption>%s</figcaption><div class=\"map\" style=\"max-width:calc(78vh * %.3f)\"><img "
            "alt=\"%s\" src=\"data:image/png;base64,",
            caption, (double)picture->width / picture->height, caption);
    g_string_append(page->html, png);
    tw_html(page, "\">");
    add_scale_bar(page, picture);
    tw_html(page, "</div>");
    if (picture->bands == 1)
        add_legend(page, style, &legend);
    tw_html(page, "<p class=\"note\">%s</p></figure>\n", note);
}

static Style map_style(const TwPage *page)
{
    Style style = {page->cover ? TW_COVER_RAMP : TW_PLAIN_RAMP, {{0, 100}}, page->classes, page->cover ? "%" : ""};
    if (!page->cover && !page->classes && find_picture(page, "map"))
        stretch(find_picture(page, "map"), 0, 0.01, style.range[0]);
    return style;
}

typedef enum { AS_THE_MAP, IN_COLOUR, ABOUT_ZERO, AS_PERCENT, AS_COUNT, OVER_THE_MAP } Look;

/* In the order of the page. A picture of classes shows those, whatever its look. */
static const struct {
    const char *name, *caption, *note;
    Look look;
    bool of_change;
} FIGURES[] = {
    {"map", NULL, NULL, AS_THE_MAP},
    {"composite", "False-colour composite",
     "Medians of SWIR1, NIR and red, or of the series' first three bands if it lacks those.", IN_COLOUR},
    {"difference", "Change", "The last epoch minus the first.", ABOUT_ZERO},
    {"confidence", "Confidence", "", AS_PERCENT},
    {"observations", "Usable observations", "", AS_COUNT},
    {"reference", "Where the reference lies", "", OVER_THE_MAP},
    {"novelty", "Novelty", "The share of the features that lie outside their range in training.", AS_PERCENT},
    {"before", "Before", "", IN_COLOUR, true},
    {"after", "After", "", IN_COLOUR, true},
    {"variates", "MAD variates", "The most correlated as red, green and blue. Grey is no change.", IN_COLOUR, true},
    {"change", "Change by IR-MAD", "", AS_THE_MAP, true},
    {"first", "Classes at the earlier epoch", "", AS_THE_MAP, true},
    {"transition", "From class to class", "", AS_THE_MAP, true},
    {"hidden", "Change that the classes hide", "These spots are in hidden_change.gpkg. Label them in a copy of it.",
     AS_THE_MAP, true},
};

static Style style_of(const TwPage *page, const TwPicture *picture, Look look)
{
    Style style = look == AS_THE_MAP ? map_style(page)
                                     : (Style){look == ABOUT_ZERO ? TW_CHANGE_RAMP : TW_PLAIN_RAMP,
                                               {{0, 100}},
                                               .unit = look == AS_PERCENT                  ? "%"
                                                       : look == ABOUT_ZERO && page->cover ? "points"
                                                                                           : ""};
    style.classes = picture->classes;
    style.under = look == OVER_THE_MAP ? find_picture(page, "map") : NULL;
    for (int band = 0; band < picture->bands && (look == IN_COLOUR || look == AS_COUNT || look == ABOUT_ZERO); band++) {
        float *range = style.range[band];
        stretch(picture, band, look == IN_COLOUR ? 0.01 : look == ABOUT_ZERO ? 0.002 : 0, range);
        if (look == ABOUT_ZERO || g_str_equal(picture->name, "variates")) {
            range[1] = MAX(MAX(-range[0], range[1]), look == ABOUT_ZERO && page->cover ? 30 : 0);
            range[0] = -range[1];
        }
    }
    return style;
}

void tw_figures_of_maps(TwPage *page, bool of_change)
{
    const json_t *epochs = tw_json_at(page->summary, "config.epochs");
    const char *title = page->cover ? "Tree cover" : page->classes ? "Classes" : "Mapped value";
    tw_html(page, "<div class=\"figures\">\n");
    for (size_t i = 0; i < G_N_ELEMENTS(FIGURES); i++) {
        const TwPicture *picture = FIGURES[i].of_change == of_change ? find_picture(page, FIGURES[i].name) : NULL;
        const char *last = find_picture(page, "difference") || find_picture(page, "first")
                               ? tw_json_text_at(epochs, json_array_size(epochs) - 1)
                               : "";
        const char *note = tw_json_text(json_object_get(page->plots, "notes"), FIGURES[i].name);
        if (picture)
            add_figure(page, picture, (Style[]){style_of(page, picture, FIGURES[i].look)},
                       FIGURES[i].caption ? FIGURES[i].caption : title,
                       note              ? note
                       : FIGURES[i].note ? FIGURES[i].note
                                         : last);
    }
    tw_html(page, "</div>\n");
}

void tw_section_maps(TwPage *page)
{
    if (!find_picture(page, "map"))
        return;
    tw_html(page, "<section><h2>Maps</h2>");
    tw_figures_of_maps(page, false);
    tw_html(page, "</section>\n");
}

void tw_figures_of_details(TwPage *page)
{
    if (!find_picture(page, "detail"))
        return;
    Style style = map_style(page);
    tw_html(page, "<h3>One place, from the best model of each</h3><div class=\"figures small\">\n");
    for (guint i = 0; i < page->pictures->len; i++) {
        const TwPicture *picture = page->pictures->pdata[i];
        if (g_str_equal(picture->name, "detail"))
            add_figure(page, picture, &style, picture->caption, "");
    }
    tw_html(page, "</div>\n");
}
