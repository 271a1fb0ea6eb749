/* CSV tables as people save them: with commas, semicolons, tabs or bars, a title above the header, and empty rows. */
#pragma once

#include "base/error.h"

typedef struct {
    char *path;
    size_t column_count, row_count;
    GPtrArray *cells; /* trimmed texts, row by row, the header first */
    GArray *lines;    /* size_t: where each row stands in the file */
    GStringChunk *texts;
} TwTable;

/* The header is the first row that has all of the `needed` columns. Each of those is a list of names separated by '|',
 * and NULL ends them. */
TwTable *tw_table_read(const char *path, const char *const *needed, GError **error);
void tw_table_free(TwTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwTable, tw_table_free)

/* The first column with one of the names, in any letter case, or -1. */
int tw_table_column(const TwTable *table, const char *names);

static inline const char *tw_table_heading(const TwTable *table, int column)
{
    return table->cells->pdata[column];
}

/* "" for a column of -1. */
const char *tw_table_cell(const TwTable *table, size_t row, int column);

/* Whether a cell is empty or says so: NA, null, #N/A and the like. */
bool tw_cell_is_blank(const char *cell);
/* Mostly numbers, however spelt: a stray word in such a column is an error to report, not a reason to pass it over. */
bool tw_table_is_numeric(const TwTable *table, int column);

/* A column as numbers, NaN where it is blank. The caller frees them. */
double *tw_table_numbers(const TwTable *table, int column, GError **error);

/* A column as days, as from g_date_get_julian(). Whether the day or the month comes first is decided for the column. */
int32_t *tw_table_days(const TwTable *table, int column, GError **error);

/* Fails with "FILE:LINE: column NAME: 'CELL' " and the cause. Always false. */
bool tw_table_fail(const TwTable *table, size_t row, int column, const char *cause, GError **error);
