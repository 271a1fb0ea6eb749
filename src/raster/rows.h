/* Writes a table given as a JSON list of objects. The columns are their keys, in order of first appearance. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* Appends a text as a CSV cell that a spreadsheet will not take for a formula. */
void tw_csv_append(GString *line, const char *text);

/* The caller frees the text. */
char *tw_rows_csv(const json_t *rows);

/* `geometries` has an OGRGeometryH, or NULL, for each row. Without it, each row is a point at its "x" and "y". */
TW_CHECKED bool tw_rows_geopackage(const json_t *rows, void *const *geometries, const char *crs, const char *layer_name,
                                   const char *path, GError **error);
