/* samples.csv: the reference table for a spreadsheet, R or pandas. */
#include "base/files.h"
#include "pipeline/sample.h"
#include "raster/rows.h"

#include <fcntl.h>
#include <unistd.h>

enum { ROWS_AT_ONCE = 1024 };

static void append_header(const TwJob *job, const TwSampleTable *table, bool placed, GString *text)
{
    g_string_append(text, placed ? "x,y," : "");
    g_string_append(text, tw_job_epoch(job, 0) ? "epoch,reference,holdout" : "reference,holdout");
    for (size_t f = 0; f < table->feature_count; f++)
        tw_csv_append(g_string_append_c(text, ','), table->names[f]);
    g_string_append_c(text, '\n');
}

static void append_row(const TwJob *job, const TwSamples *samples, bool placed, size_t row, const float *features,
                       GString *text)
{
    const TwSampleTable *table = samples->table;
    if (placed)
        g_string_append_printf(text, "%.15g,%.15g,", tw_grid_x(&job->region->grid, table->columns[row] + 0.5),
                               tw_grid_y(&job->region->grid, table->rows[row] + 0.5));
    if (tw_job_epoch(job, 0)) {
        tw_csv_append(text, tw_job_epoch(job, table->epochs[row]));
        g_string_append_c(text, ',');
    }
    if (samples->classes)
        tw_csv_append(text, tw_json_text(json_array_get(samples->classes, (size_t)table->labels[row]), "name"));
    else
        g_string_append_printf(text, "%.9g", table->labels[row]);
    g_string_append_printf(text, ",%d", table->sides[row]);
    for (size_t f = 0; f < table->feature_count; f++) {
        char number[32];
        g_snprintf(number, sizeof number, table->features[f].type == TW_FLOAT32 ? ",%.9g" : ",%.6g",
                   features[f * ROWS_AT_ONCE]);
        g_string_append(text, number);
    }
    g_string_append_c(text, '\n');
}

bool tw_write_samples_csv(const TwJob *job, const TwSamples *samples, const char *path, GError **error)
{
    const TwSampleTable *table = samples->table;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return tw_fail_errno(error, path, "write");
    g_autoptr(GString) text = g_string_new("");
    g_autofree float *features = g_new(float, table->feature_count *ROWS_AT_ONCE);
    bool written = true;
    append_header(job, table, samples->placed, text);
    for (size_t first = 0; first < table->count && written; first += ROWS_AT_ONCE) {
        size_t count = MIN(ROWS_AT_ONCE, table->count - first);
        for (size_t f = 0; f < table->feature_count; f++)
            tw_column_to_float(tw_column_from(table->features[f], first), count, features + f * ROWS_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            append_row(job, samples, samples->placed, first + i, features + i, text);
        written = tw_write_all(descriptor, text->str, text->len, path, error);
        g_string_truncate(text, 0);
    }
    close(descriptor);
    return written;
}
