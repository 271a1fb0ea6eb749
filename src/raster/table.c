#include "raster/table.h"

#include "base/text.h"
#include "raster/paths.h"

#include <cpl_csv.h>
#include <math.h>

enum { LARGEST_FILE = 1 << 30, LAST_HEADER_LINE = 50, MOST_COLUMNS = 8192 };

static int find_name(char *const *cells, size_t count, const char *names)
{
    for (size_t i = 0; i < count; i++)
        if (*cells[i] && tw_match_choice(cells[i], names))
            return (int)i;
    return -1;
}

/* The next row's trimmed cells, and how many there are up to the last that is not empty. */
static char **read_row(VSILFILE *file, char separator, size_t *filled)
{
    char **cells = CSVReadParseLine2L(file, separator);
    *filled = 0;
    for (size_t i = 0; cells && cells[i]; i++) {
        for (char *space = cells[i]; (space = strstr(space, "\u00A0"));)
            memset(space, ' ', 2);
        *filled = *g_strstrip(cells[i]) ? i + 1 : *filled;
    }
    return cells;
}

static void add_row(TwTable *table, char **cells, size_t filled, size_t line)
{
    for (size_t i = 0; i < table->column_count; i++)
        g_ptr_array_add(table->cells, i < filled ? g_string_chunk_insert(table->texts, cells[i]) : "");
    g_array_append_val(table->lines, line);
}

/* Returns the header's line, or 0. `nearest` gets the row that comes closest, for the message. */
static size_t find_header(TwTable *table, VSILFILE *file, char separator, const char *const *needed, GString *nearest,
                          size_t *best)
{
    VSIRewindL(file);
    for (size_t line = 1; line <= LAST_HEADER_LINE; line++) {
        size_t filled = 0, found = 0, wanted = 0;
        char **cells = read_row(file, separator, &filled);
        for (; needed[wanted]; wanted++)
            found += find_name(cells, filled, needed[wanted]) >= 0;
        if (found * MOST_COLUMNS + filled > *best) {
            g_autofree char *joined = g_strjoinv(", ", cells);
            g_string_assign(nearest, joined);
            *best = found * MOST_COLUMNS + filled;
        }
        if (found == wanted && filled > 0 && filled <= MOST_COLUMNS) {
            table->column_count = filled;
            add_row(table, cells, filled, line);
        }
        CSLDestroy(cells);
        if (table->column_count > 0)
            return line;
    }
    return 0;
}

static bool repeats_header(const TwTable *table, char **cells, size_t filled)
{
    bool same = filled == table->column_count;
    for (size_t i = 0; same && i < filled; i++)
        same = g_str_equal(cells[i], table->cells->pdata[i]);
    return same;
}

static bool read_rows(TwTable *table, VSILFILE *file, const char *const *needed, GError **error)
{
    g_autoptr(GString) nearest = g_string_new("");
    const char *separator = ",;\t|";
    size_t line = 0, best = 0;
    while (*separator && !(line = find_header(table, file, *separator, needed, nearest, &best)))
        separator++;
    if (!line) {
        g_autofree char *names = g_strjoinv("; ", (char **)needed);
        g_autofree char *found = g_utf8_make_valid(nearest->str, (gssize)MIN(nearest->len, 300));
        return tw_fail(error, TW_ERROR_INPUT, "%s: no header names the columns %s. The nearest row is: %s", table->path,
                       names, found);
    }
    while (!VSIFEofL(file)) {
        size_t filled = 0;
        char **cells = read_row(file, *separator, &filled);
        line++;
        if (filled > 0 && cells[0][0] != '#' && !repeats_header(table, cells, filled))
            add_row(table, cells, filled, line);
        bool ended = !cells, too_long = filled > table->column_count && cells[0][0] != '#';
        CSLDestroy(cells);
        if (too_long)
            return tw_fail(
                error, TW_ERROR_INPUT,
                "%s:%zu: has %zu cells, but the header has %zu; is a decimal comma or a text with '%c' not in quotes?",
                table->path, line, filled, table->column_count, *separator);
        if (ended)
            break;
    }
    table->row_count = table->lines->len - 1;
    char *const *last = (char *const *)table->cells->pdata + table->row_count * table->column_count;
    table->row_count -= table->row_count > 0 && find_name(last, table->column_count, "total|totals|grand total") >= 0;
    return true;
}

TwTable *tw_table_read(const char *path, const char *const *needed, GError **error)
{
    static const char IN_MEMORY[] = "/vsimem/table.csv";
    g_autoptr(GBytes) bytes = tw_path_read(path, LARGEST_FILE, error);
    if (!bytes)
        return NULL;
    gsize size = 0;
    const void *data = g_bytes_get_data(bytes, &size);
    if (memchr(data, 0, size))
        return tw_fail_null(error, TW_ERROR_INPUT, "%s: is UTF-16 or not text; save it as \"CSV UTF-8\"", path);
    g_autoptr(TwTable) table = g_new0(TwTable, 1);
    *table = (TwTable){g_strdup(path),
                       0,
                       0,
                       g_ptr_array_new(),
                       g_array_new(FALSE, FALSE, sizeof(size_t)),
                       g_string_chunk_new(1 << 16)};
    VSILFILE *file = VSIFileFromMemBuffer(IN_MEMORY, (GByte *)data, size, FALSE);
    bool read = read_rows(table, file, needed, error);
    VSIFCloseL(file);
    VSIUnlink(IN_MEMORY);
    return read ? g_steal_pointer(&table) : NULL;
}

void tw_table_free(TwTable *table)
{
    g_free(table->path);
    g_ptr_array_unref(table->cells);
    g_array_unref(table->lines);
    g_string_chunk_free(table->texts);
    g_free(table);
}

int tw_table_column(const TwTable *table, const char *names)
{
    return find_name((char *const *)table->cells->pdata, table->column_count, names);
}

const char *tw_table_cell(const TwTable *table, size_t row, int column)
{
    return column < 0 ? "" : table->cells->pdata[(row + 1) * table->column_count + (size_t)column];
}

bool tw_cell_is_blank(const char *cell)
{
    return !*cell || tw_match_choice(cell, "NA|N/A|#N/A|NaN|null|none|-|\u2013");
}

bool tw_table_fail(const TwTable *table, size_t row, int column, const char *cause, GError **error)
{
    g_autofree char *cell = g_utf8_make_valid(tw_table_cell(table, row, column), -1);
    return tw_fail(error, TW_ERROR_INPUT, "%s:%zu: column %s: '%.200s' %s", table->path,
                   g_array_index(table->lines, size_t, row + 1), tw_table_heading(table, column), cell, cause);
}

bool tw_table_is_numeric(const TwTable *table, int column)
{
    g_autoptr(GRegex) spelt =
        g_regex_new("^(-|\\+|\u2212)?(\\d{1,3}([.,' ]+\\d{3})+|\\d*)([.,]\\d*)?(?<=[\\d.])([eE][-+]?\\d+)? ?%?$",
                    G_REGEX_RAW, 0, NULL);
    long balance = 0;
    for (size_t row = 0; row < MIN(table->row_count, 1000); row++) {
        const char *cell = tw_table_cell(table, row, column);
        balance += tw_cell_is_blank(cell) ? 0 : g_regex_match(spelt, cell, 0, NULL) ? 1 : -1;
    }
    return balance > 0;
}

/* One "0,5" anywhere in a column settles that its "1,234" has a decimal comma too. */
static bool has_decimal_commas(const TwTable *table, int column)
{
    double number = 0;
    for (size_t row = 0; row < table->row_count; row++)
        if (strchr(tw_table_cell(table, row, column), ',') &&
            tw_parse_number(tw_table_cell(table, row, column), &number))
            return true;
    return false;
}

double *tw_table_numbers(const TwTable *table, int column, GError **error)
{
    g_autofree double *numbers = g_new(double, table->row_count + 1);
    bool decimal_commas = has_decimal_commas(table, column);
    for (size_t row = 0; row < table->row_count; row++) {
        char cell[80];
        size_t length = MIN(g_strlcpy(cell, tw_table_cell(table, row, column), sizeof cell), sizeof cell - 1);
        if (length > 1 && cell[length - 1] == '%')
            cell[length - 1] = '\0';
        if (g_str_has_prefix(cell, "\u2212"))
            memcpy(cell, "  -",
                   3); // NOLINT(bugprone-not-null-terminated-result): it overwrites the three bytes in place
        numbers[row] = NAN;
        if (tw_cell_is_blank(cell) ||
            tw_parse_number(decimal_commas ? g_strdelimit(cell, ",", '.') : cell, &numbers[row]))
            continue;
        tw_table_fail(table, row, column,
                      g_ascii_isdigit(cell[cell[0] == '-']) && strpbrk(cell, ",.' ")
                          ? "is ambiguous: write it with a decimal point and no thousands separator"
                          : "is not a number",
                      error);
        return NULL;
    }
    return g_steal_pointer(&numbers);
}

/* The days that a cell could mean with the day first and with the month first; 0 where it cannot. */
static void parse_date(const char *cell, int32_t days[2])
{
    static GRegex *pattern;
    if (!pattern)
        pattern = g_regex_new("^(?|(\\d{4})[-/. ](\\d\\d?)[-/. ](\\d\\d?)|(\\d{4})(\\d\\d)(\\d\\d)|(\\d\\d?)[-/. "
                              "]+(\\d\\d?)[-/. ]+(\\d{4}))(?:[T ].*)?$",
                              G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) parts = g_regex_split(pattern, cell, 0);
    bool numeric = g_strv_length(parts) == 5;
    for (int month_first = 0; month_first < 2; month_first++) {
        GDate date;
        g_date_clear(&date, 1);
        if (numeric) {
            bool year_first = strlen(parts[1]) == 4, swapped = month_first && !strchr(cell, '.');
            long year = strtol(parts[year_first ? 1 : 3], NULL, 10),
                 month = strtol(parts[year_first || !swapped ? 2 : 1], NULL, 10);
            long day = strtol(parts[year_first ? 3 : swapped ? 2 : 1], NULL, 10);
            if (g_date_valid_dmy((GDateDay)day, (GDateMonth)month, (GDateYear)year))
                g_date_set_dmy(&date, (GDateDay)day, (GDateMonth)month, (GDateYear)year);
        } else if (g_regex_match_simple("^(?=.*\\d{4})(?=.*\\b\\d\\d?(?!\\d)).*[a-z]{3}", cell,
                                        G_REGEX_CASELESS | G_REGEX_RAW, 0) &&
                   g_str_is_ascii(cell)) {
            g_date_set_parse(&date, cell);
        }
        days[month_first] = g_date_valid(&date) ? (int32_t)g_date_get_julian(&date) : 0;
    }
}

int32_t *tw_table_days(const TwTable *table, int column, GError **error)
{
    g_autofree int32_t *days = g_new(int32_t, 2 * table->row_count + 2);
    bool possible[2] = {true, true};
    size_t in_doubt = SIZE_MAX;
    for (size_t row = 0; row < table->row_count; row++) {
        int32_t *own = days + 2 * row;
        parse_date(tw_table_cell(table, row, column), own);
        possible[0] &= own[0] != 0;
        possible[1] &= own[1] != 0;
        in_doubt = own[0] != own[1] ? MIN(in_doubt, row) : in_doubt;
        if (!possible[0] && !possible[1]) {
            tw_table_fail(table, row, column, "is not a date like those above it; write dates as 2006-04-30", error);
            return NULL;
        }
    }
    if (possible[0] && possible[1] && in_doubt != SIZE_MAX) {
        tw_table_fail(table, in_doubt, column,
                      "is ambiguous: the day or the month could come first; write dates as 2006-04-30", error);
        return NULL;
    }
    for (size_t row = 0; row < table->row_count; row++)
        days[row] = days[2 * row + !possible[0]];
    return g_steal_pointer(&days);
}
