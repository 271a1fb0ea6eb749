/* The reference table: a row for each reference pixel, in order of epoch, then row and column on the ground. */
#pragma once

#include "base/column.h"
#include "base/error.h"
#include "base/grid.h"

#include <jansson.h>

typedef enum { TW_TRAINING, TW_HOLDOUT, TW_HELD_OUT_AREA } TwSide;

typedef struct {
    size_t count;
    int32_t *columns, *rows; /* on the grid; for a table with no places, the row's number and 0 */
    float *labels;           /* a value, or the number of a class from 0 */
    int32_t *groups;         /* rows that belong together, such as the pixels of a polygon; negative for none */
    uint8_t *sides;          /* TwSide */
    uint8_t *epochs;
    size_t feature_count;
    TwColumn *features;
    const char **names; /* of the features; interned */
} TwSampleTable;

/* Makes room for `count` rows of features that are like `bands`. */
TwSampleTable *tw_sample_table_new(size_t count, const TwBand *bands, size_t band_count);
void tw_sample_table_free(TwSampleTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwSampleTable, tw_sample_table_free)

/* Every list of the table as a column, the features last. The caller frees the array, but not the data. */
enum { TW_SAMPLE_FIELDS = 6 };
TwColumn *tw_sample_table_columns(const TwSampleTable *table);

/* Drops the rows for which keep[] is 0. */
void tw_sample_table_keep(TwSampleTable *table, const uint8_t *keep);

/* `grid` is NULL for a table with no places. */
TW_CHECKED bool tw_sample_table_save(const TwSampleTable *table, const TwGrid *grid, const json_t *description,
                                     const char *path, GError **error);
