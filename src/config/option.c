#include "config/option.h"

#include "base/json.h"
#include "base/text.h"

#include <math.h>

typedef struct {
    const char *names;
    double size;
} Unit;

static const Unit LENGTHS[] = {{"m|metre|metres|meter|meters", 1}, {"dm", 0.1}, {"cm", 0.01}, {"mm", 0.001},
                               {"ft|feet|foot", 0.3048},           {0}};
static const Unit SIZES[] = {
    {"K|KB|KiB", 0x1p10}, {"M|MB|MiB", 0x1p20}, {"G|GB|GiB", 0x1p30}, {"T|TB|TiB", 0x1p40}, {0}};
static const Unit PERCENT[] = {{"%", 0.01}, {0}};

static bool parse_with_unit(const char *text, const Unit *units, double *number, double *size)
{
    size_t length = strspn(text, "+-0123456789., ");
    g_autofree char *digits = g_strndup(text, length);
    for (const Unit *unit = units; unit->names; unit++) {
        *size = unit->size;
        if (tw_match_choice(text + length, unit->names))
            return tw_parse_number(digits, number);
    }
    return false;
}

static bool in_limits(const TwOption *option, double number)
{
    return (option->least == 0 && option->greatest == 0) ||
           (number >= option->least && number <= option->greatest &&
            (number > option->least || !(option->flags & TW_POSITIVE)));
}

static json_t *parse_number(const TwOption *option, const char *text)
{
    double number = 0, size = 1;
    bool share = option->type == TW_NUMBER && option->greatest > 0 && option->greatest <= 1;
    if (share && parse_with_unit(text, PERCENT, &number, &size))
        number /= 100;
    else if (!tw_parse_number(text, &number))
        return NULL;
    if (!in_limits(option, number))
        return NULL;
    if (option->type == TW_NUMBER)
        return json_real(number);
    return number == floor(number) && fabs(number) < 0x1p53 ? json_integer((json_int_t)number) : NULL;
}

static json_t *parse_range(const TwOption *option, const char *text)
{
    g_auto(GStrv) ends = g_regex_split_simple("\\s*(?:-|\u2013|\u2014|\\.\\.|to)\\s*", text, 0, 0);
    guint count = g_strv_length(ends);
    double first = 0, last = 0;
    if (count < 1 || count > 2 || !tw_parse_number(ends[0], &first) || !tw_parse_number(ends[count - 1], &last) ||
        !in_limits(option, first) || !in_limits(option, last) || first != floor(first) || last != floor(last))
        return NULL;
    return json_pack("[ii]", (int)first, (int)last);
}

static json_t *parse_path(const char *text, const char *folder)
{
    g_autofree char *path = g_strdelimit(g_strdup(text), "\\", '/');
    if (g_regex_match_simple("^https?://", path, G_REGEX_CASELESS, 0))
        return json_sprintf("/vsicurl/%s", path);
    if (g_str_has_prefix(path, "s3://"))
        return json_sprintf("/vsis3/%s", path + strlen("s3://"));
    if (g_str_has_prefix(path, "/vsi"))
        return json_string(path);
    g_auto(GStrv) parts = g_strsplit(path, "\"", 3);
    if (g_strv_length(parts) == 3 && g_str_has_suffix(parts[0], ":")) { /* NETCDF:"ice.nc":v */
        json_auto_t *file = parse_path(parts[1], folder);
        return file ? json_sprintf("%s\"%s\"%s", parts[0], json_string_value(file), parts[2]) : NULL;
    }
    bool at_home = g_str_has_prefix(path, "~/");
    g_autofree char *absolute = g_canonicalize_filename(path + (at_home ? 2 : 0), at_home ? g_get_home_dir() : folder);
    return *text ? json_string(absolute) : NULL;
}

static json_t *parse(const TwOption *option, const char *text, const char *folder)
{
    double number = 0, size = 1;
    switch (option->type) {
    case TW_CHOICE:
        return json_string(tw_choice(option->choices, tw_choice_index(text, option->choices)));
    case TW_FLAG:
        return tw_match_choice(text, "true|yes|on")    ? json_true()
               : tw_match_choice(text, "false|no|off") ? json_false()
                                                       : NULL;
    case TW_INTEGER:
    case TW_NUMBER:
        return parse_number(option, text);
    case TW_PATH:
        return parse_path(text, folder);
    case TW_RANGE:
        return parse_range(option, text);
    case TW_LENGTH:
        return parse_with_unit(text, LENGTHS, &number, &size) && number > 0
                   ? json_pack("{sf sf}", "value", number, "metres_per_unit", size)
                   : NULL;
    case TW_BYTES:
        return (g_str_equal(text, "0") || parse_with_unit(text, SIZES, &number, &size)) &&
                       in_limits(option, number * size)
                   ? json_integer((json_int_t)(number * size))
                   : NULL;
    default:
        return json_string(text);
    }
}

static char *describe_type(const TwOption *option)
{
    g_autofree char *limits =
        option->least == 0 && option->greatest == 0
            ? g_strdup("")
            : g_strdup_printf(option->flags & TW_POSITIVE ? " above %.12g, up to %.12g" : " from %.12g to %.12g",
                              option->least, option->greatest);
    g_auto(GStrv) choices = g_strsplit(option->choices ? option->choices : "", "|", -1);
    g_autofree char *listed = g_strjoinv(", ", choices);
    switch (option->type) {
    case TW_CHOICE:
        return g_strconcat("one of ", listed, NULL);
    case TW_FLAG:
        return g_strdup("true or false");
    case TW_INTEGER:
        return g_strconcat("a whole number", limits, NULL);
    case TW_NUMBER:
        return g_strconcat("a number", limits, NULL);
    case TW_PATH:
        return g_strdup("a path");
    case TW_RANGE:
        return g_strconcat("a number or range (first-last)", limits, NULL);
    case TW_LENGTH:
        return g_strdup("a length with its unit (m, cm or ft), such as 5 m");
    case TW_BYTES:
        return option->least > 0 ? g_strdup_printf("a size with its unit, of %.0f MB or more", option->least / 0x1p20)
                                 : g_strdup("a size with its unit, such as 2 GB");
    default:
        return g_strdup(option->type == TW_TEXT ? "a text" : "");
    }
}

json_t *tw_option_parse(const TwOption *option, const char *text, const char *folder, char **expected)
{
    g_autofree char *bare = text ? g_strstrip(g_strdup(text)) : NULL;
    json_t *value = bare ? parse(option, bare, folder) : NULL;
    if (!value)
        *expected = describe_type(option);
    return value;
}

double tw_length_metres(const json_t *length)
{
    return json_number_value(json_object_get(length, "value")) *
           json_number_value(json_object_get(length, "metres_per_unit"));
}

void tw_options_describe(const TwOption *options, const char *prefix, GString *page)
{
    for (const TwOption *option = options; option->name; option++) {
        g_autofree char *type = describe_type(option);
        g_autofree char *fallback = option->fallback ? g_strdup_printf("`%s`", option->fallback)
                                                     : g_strdup(option->flags & TW_REQUIRED ? "required" : "");
        g_autofree char *inner = g_strconcat(prefix, option->name, ".", NULL);
        g_string_append_printf(page, "| `%s%s` | %s%s | %s | %s |\n", prefix, option->name, type,
                               option->flags & TW_LIST ? (*type ? ", or a list" : "one, or a list") : "", fallback,
                               option->help);
        if (option->section && !strstr(option->help, "has the keys of"))
            tw_options_describe(option->section, inner, page);
    }
}
