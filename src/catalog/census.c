#include "catalog/census.h"

#include "base/message.h"
#include "base/text.h"
#include "catalog/names.h"

/* Losing one of two satellites halves the count, and that is no fault. */
static const double FAR_FEWER = 0.4;
enum { LEAST_TO_JUDGE = 4, MOST_WARNINGS = 20 };

static void count(json_t *counts, const char *name)
{
    json_t *number = json_object_get(counts, name);
    if (number)
        json_integer_set(number, json_integer_value(number) + 1);
    else
        json_object_set_new_nocheck(counts, name, json_integer(1));
}

static json_t *date_text(const TwProduct *product)
{
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_julian(&date, (guint32)product->day);
    return json_sprintf("%04d-%02d-%02d", g_date_get_year(&date), g_date_get_month(&date), g_date_get_day(&date));
}

static json_t *sorted_by_name(json_t *object)
{
    g_autofree char *text = json_dumps(object, JSON_SORT_KEYS);
    return json_loads(text ? text : "{}", 0, NULL);
}

json_t *tw_census(const GPtrArray *products)
{
    json_t *sensors = json_object(), *families = json_object();
    json_auto_t *tiles = json_object();
    int dates = 0;
    for (guint i = 0; i < products->len; i++) {
        const TwProduct *product = products->pdata[i];
        char year[8];
        g_snprintf(year, sizeof year, "%d", tw_year_of(product->day));
        if (!json_object_get(tiles, product->tile))
            json_object_set_new(tiles, product->tile, json_object());
        count(json_object_get(tiles, product->tile), year);
        count(sensors, product->sensor->code);
        count(families, product->family->name);
        dates += i == 0 || product->day != ((const TwProduct *)products->pdata[i - 1])->day;
    }
    bool any = products->len > 0;
    return json_pack("{si si so? so? so so so}", "products", (int)products->len, "dates", dates, "first_date",
                     any ? date_text(products->pdata[0]) : NULL, "last_date",
                     any ? date_text(products->pdata[products->len - 1]) : NULL, "families", families, "sensors",
                     sensors, "tiles", sorted_by_name(tiles));
}

static gint compare_counts(gconstpointer a, gconstpointer b)
{
    return *(const int *)a - *(const int *)b;
}

/* The upper median, or 0 of nothing. */
static int typical(GArray *counts)
{
    g_array_sort(counts, compare_counts);
    return counts->len ? g_array_index(counts, int, counts->len / 2) : 0;
}

static int total_of(json_t *years)
{
    int total = 0;
    const char *year = NULL;
    json_t *number = NULL;
    json_object_foreach (years, year, number)
        total += (int)json_integer_value(number);
    return total;
}

/* Among the tiles around it, or among all others where none touches it. */
static int typical_of_neighbours(json_t *tiles, const char *tile)
{
    g_autoptr(GArray) around = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(int));
    int h = 0, v = 0, other_h = 0, other_v = 0;
    bool placed = tw_tile_position(tile, &h, &v);
    const char *other = NULL;
    json_t *years = NULL;
    json_object_foreach (tiles, other, years) {
        bool touches =
            placed && tw_tile_position(other, &other_h, &other_v) && abs(other_h - h) <= 1 && abs(other_v - v) <= 1;
        int total = total_of(years);
        if (!g_str_equal(other, tile))
            g_array_append_val(touches ? around : others, total);
    }
    return typical(around->len ? around : others);
}

static int in_year(const json_t *years, int year)
{
    char name[8];
    g_snprintf(name, sizeof name, "%d", year);
    return (int)json_integer_value(json_object_get(years, name));
}

static bool was_asked_for(const json_t *ranges, const json_t *census, int year)
{
    if (!ranges)
        return year >= strtol(tw_json_text(census, "first_date"), NULL, 10) &&
               year <= strtol(tw_json_text(census, "last_date"), NULL, 10);
    return tw_ranges_hold(ranges, year);
}

static bool is_far_fewer(int own, int others)
{
    return others >= LEAST_TO_JUDGE && own < FAR_FEWER * others;
}

void tw_census_warn_of_gaps(const json_t *census, const json_t *years)
{
    json_t *tiles = json_object_get(census, "tiles"), *counts = NULL;
    const char *tile = NULL;
    int warnings = 0;
    json_object_foreach (tiles, tile, counts) {
        int neighbours = typical_of_neighbours(tiles, tile);
        if (is_far_fewer(total_of(counts), neighbours) && warnings++ < MOST_WARNINGS)
            tw_warn("tile %s has far fewer products than its neighbours (%d against %d); is a download unfinished?",
                    tile, total_of(counts), neighbours);
        int first = (int)strtol(tw_json_text(census, "first_date"), NULL, 10),
            last = (int)strtol(tw_json_text(census, "last_date"), NULL, 10);
        for (int year = first - 2; year <= last + 2; year++) {
            g_autoptr(GArray) around = g_array_new(FALSE, FALSE, sizeof(int));
            for (int other = year - 2; other <= year + 2; other++)
                if (other != year && was_asked_for(years, census, other))
                    g_array_append_val(around, (int){in_year(counts, other)});
            int usual = typical(around);
            if (was_asked_for(years, census, year) && is_far_fewer(in_year(counts, year), usual) &&
                warnings++ < MOST_WARNINGS)
                tw_warn("tile %s has far fewer products in %d than in the years around it (%d against %d); is a "
                        "download unfinished?",
                        tile, year, in_year(counts, year), usual);
        }
    }
    if (warnings > MOST_WARNINGS)
        tw_warn("%d more tiles or years have far fewer products than their neighbours", warnings - MOST_WARNINGS);
}
