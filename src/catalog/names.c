#include "catalog/names.h"

#include "base/text.h"

enum { MOST_FAMILIES = 16 };

static char *group_text(const GMatchInfo *match, const char *group)
{
    char *text = g_match_info_fetch_named(match, group);
    return text ? text : g_strdup("");
}

static int32_t group_number(const GMatchInfo *match, const char *group)
{
    g_autofree char *text = group_text(match, group);
    return (int32_t)strtol(text, NULL, 10);
}

/* 0 for a date that does not exist. */
static int32_t day_of(int year, int month, int day, int days_later)
{
    GDate date;
    if (year < 1900 || year > 2999 || !g_date_valid_dmy((GDateDay)day, (GDateMonth)month, (GDateYear)year) ||
        days_later < 0 || days_later > 364 + g_date_is_leap_year((GDateYear)year))
        return 0;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, (GDateDay)day, (GDateMonth)month, (GDateYear)year);
    return (int32_t)g_date_get_julian(&date) + days_later;
}

static int32_t parse_day(const GMatchInfo *match)
{
    int date = group_number(match, "date"), ordinal = group_number(match, "ordinal"),
        interval = group_number(match, "interval");
    if (ordinal)
        return day_of(ordinal / 1000, 1, 1, ordinal % 1000 - 1);
    if (interval) /* GLAD has 23 intervals of 16 days a year, from 1980; each is dated by its first day */
        return day_of(1980 + (interval - 1) / 23, 1, 1, (interval - 1) % 23 * 16);
    return day_of(date / 10000, date / 100 % 100, date % 100, 0);
}

static void parse_tile(const GMatchInfo *match, TwProductName *name)
{
    g_autofree char *text = group_text(match, "tile");
    g_autofree char *tile = g_ascii_strup(text, -1);
    g_strlcpy(name->tile, tile, sizeof name->tile);
    if (!name->family->fixed_grid)
        return;
    int number = (int)strtol(tile + 3, NULL, 10), shift = g_str_has_prefix(tile, "AK") ? name->family->alaska_shift : 0;
    g_snprintf(name->tile, sizeof name->tile, "%.*sh%02dv%02d", g_str_has_prefix(tile, "CU") ? 0 : 3, tile,
               number / 1000 + shift, number % 1000);
}

static const TwSensor *parse_sensor(const GMatchInfo *match, const TwFamily *family)
{
    g_autofree char *code = group_text(match, "sensor");
    for (const TwSensor *sensor = tw_sensors; sensor->code; sensor++)
        if (g_ascii_strcasecmp(sensor->code, *code ? code : family->sensor) == 0)
            return sensor;
    return NULL;
}

/* The baseline stands for when it was produced. The halves of a split datastrip differ only in the last time. */
static void parse_safe_folder(const char *path, TwProductName *name)
{
    g_auto(GStrv) parts = g_regex_split_simple("^.*MSIL2A_\\d{8}T\\d{6}_N(\\d{4})_R\\d{3}_T\\w{5}_\\d{8}T(\\d{6})",
                                               path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3)
        return;
    name->produced = (int32_t)strtol(parts[1], NULL, 10);
    name->time = (int32_t)strtol(parts[2], NULL, 10);
}

bool tw_parse_product_name(const char *path, TwProductName *name)
{
    static GRegex *patterns[MOST_FAMILIES];
    const char *file = strrchr(path, '/');
    const char *folder = file ? g_strrstr_len(path, file - path, "/") : NULL;
    const char *tail = folder ? folder : path;
    for (const TwFamily *family = tw_families; family->name; family++) {
        GRegex **pattern = &patterns[family - tw_families];
        if (!*pattern) {
            g_autofree char *in_last_part = g_strconcat(family->pattern, "(?=[^/]*$)", NULL);
            *pattern = g_regex_new(in_last_part, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        }
        g_autoptr(GMatchInfo) match = NULL;
        int end = 0;
        if (!g_regex_match(*pattern, tail, 0, &match) || !g_match_info_fetch_pos(match, 0, NULL, &end))
            continue;
        *name = (TwProductName){family,
                                parse_sensor(match, family),
                                "",
                                parse_day(match),
                                group_number(match, "time"),
                                group_number(match, "path"),
                                group_number(match, "produced"),
                                (size_t)(tail - path + end)};
        parse_tile(match, name);
        if (family->sentinel_2)
            parse_safe_folder(path, name);
        return name->day > 0 && name->sensor;
    }
    return false;
}

bool tw_ending_fits(const char *ending, const TwFileRule *rule, const char *band_number)
{
    for (const char *option = rule->endings; option; option = option[0] ? option + 1 : NULL) {
        const char *at = ending;
        for (; *option && *option != '|'; option++) {
            const char *expected = *option == '#' ? band_number : option;
            size_t length = *option == '#' && band_number ? strlen(band_number) : 1;
            at = at && expected && g_ascii_strncasecmp(at, expected, length) == 0 ? at + length : NULL;
        }
        /* Metadata files name their own extension. */
        if (at && (*at ? tw_match_choice(at, ".tif|.tiff|.jp2|.tif.gz|.tiff.gz")
                       : strchr(ending, '.') && !strchr(rule->endings, '#')))
            return true;
    }
    return false;
}

bool tw_tile_position(const char *tile, int *h, int *v)
{
    const char *start = strpbrk(strchr(tile, '_') ? strchr(tile, '_') : tile, "hH");
    char *end = NULL;
    if (!start || !g_ascii_isdigit(start[1]))
        return false;
    *h = (int)strtol(start + 1, &end, 10);
    if (g_ascii_tolower(*end) != 'v' || !g_ascii_isdigit(end[1]))
        return false;
    *v = (int)strtol(end + 1, &end, 10);
    return *end == '\0';
}

bool tw_tile_matches(const char *tile, const char *typed)
{
    int h = 0, v = 0, typed_h = 0, typed_v = 0;
    if (g_ascii_strcasecmp(tile, typed) == 0 ||
        (g_ascii_toupper(typed[0]) == 'T' && g_ascii_strcasecmp(tile, typed + 1) == 0))
        return true;
    bool names_region = strlen(typed) > 3 && typed[2] == '_';
    if (!tw_tile_position(tile, &h, &v) ||
        (names_region && g_ascii_strncasecmp(typed, tile[0] == 'h' ? "CU" : tile, 2) != 0))
        return false;
    g_autofree char *digits = g_strdup_printf("%03d%03d", h, v);
    return g_str_equal(digits, typed + (names_region ? 3 : 0)) ||
           (tw_tile_position(typed, &typed_h, &typed_v) && typed_h == h && typed_v == v);
}
