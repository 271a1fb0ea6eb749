/* Everything that Tilewood parses itself, each as a function that must survive any bytes. The first byte of an input
 * chooses the target. The seeded test and libFuzzer (scripts/fuzz) both run them. */
#pragma once

#include "base/bytes.h"
#include "base/json.h"
#include "catalog/metadata.h"
#include "catalog/names.h"
#include "cluster/records.h"
#include "graph/graph.h"
#include "layers/arithmetic.h"
#include "pipeline/stages.h"
#include "raster/source.h"
#include "raster/table.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

typedef enum { NAME, CONFIG, FORMULA, METADATA, TIFF, TABLE, JOURNAL, MODEL, TARGETS } Target;

/* A file in memory that holds the bytes. The caller closes it. */
static int as_file(const uint8_t *data, size_t size, char path[32])
{
    int descriptor = memfd_create("input", 0);
    g_assert_true(write(descriptor, data, size) == (ssize_t)size);
    g_snprintf(path, 32, "/proc/self/fd/%d", descriptor);
    return descriptor;
}

static bool try_config(const char *text, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, size);
    g_autoptr(TwConfig) config = tw_config_parse("job.yaml", bytes, (const char *[]){"model.trees=3", NULL}, &error);
    g_autoptr(TwGraph) graph = config ? tw_graph_new(config, &error) : NULL;
    bool accepted = graph && tw_fit_check(config, &error);
    TW_JSON_EACH (step, accepted ? json_object_get(config->values, "compare") : NULL) {
        json_auto_t *cases = accepted ? tw_comparison_cases(config, step, &error) : NULL;
        accepted = cases != NULL;
    }
    g_assert_true(accepted == !error);
    return accepted;
}

static bool try_formula(const char *text)
{
    g_autofree char *problem = NULL;
    g_autoptr(TwFormula) formula = tw_formula_parse(text, &problem);
    g_assert_true(!formula != !problem);
    if (!formula)
        return false;
    static const float VALUES[4] = {0, -2.5F, 1e30F, NAN};
    g_autofree const float **inputs = g_new(const float *, formula->names->len + 1);
    for (guint i = 0; i < formula->names->len; i++)
        inputs[i] = VALUES;
    float results[4];
    TW_CALL(tw_formula_evaluate)(formula, inputs, 4, results);
    for (int i = 0; i < 4; i++)
        g_assert_false(isinf(results[i]));
    return true;
}

static bool try_tiff(const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(TwSource) source = tw_source_new(path);
    TwHeader header;
    uint16_t samples[40 * 40];
    bool read = tw_source_header(source, &header, &error) &&
                tw_source_read(source, 0, (TwWindow){0, 0, MIN(header.width, 40), MIN(header.height, 40)}, NULL,
                               samples, 40, &error);
    g_assert_true(read == !error);
    return read;
}

static bool try_table(const char *path)
{
    g_autoptr(TwTable) table = tw_table_read(path, (const char *[]){"date", NULL}, NULL);
    for (int column = 0; table && column < (int)MIN(table->column_count, 8); column++) {
        g_free(tw_table_numbers(table, column, NULL));
        g_free(tw_table_days(table, column, NULL));
    }
    return table != NULL;
}

static bool try_journal(int descriptor)
{
    g_autoptr(GByteArray) records = g_byte_array_new();
    bool any = false;
    tw_records_scan(descriptor, 1, false, records);
    for (size_t i = 0; i < records->len / sizeof(TwRecord); i++) {
        g_autoptr(GBytes) result = tw_record_read(descriptor, (const TwRecord *)(void *)records->data + i);
        any |= result != NULL;
    }
    return any;
}

/* The description as JSON, a NUL, and then one member. */
static bool try_model(const char *text, size_t size)
{
    json_auto_t *description = json_loads(text, 0, NULL);
    size_t start = MIN(strlen(text) + 1, size);
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_ptr_array_add(members, g_bytes_new(text + start, (size - start) / 4 * 4));
    g_autoptr(TwTrained) trained = tw_trained_new(members, description);
    if (!trained)
        return false;
    static float values[4] = {0, 0.5F, -1e30F, 3};
    g_autofree TwColumn *columns = g_new(TwColumn, trained->model->feature_count);
    for (size_t f = 0; f < trained->model->feature_count; f++)
        columns[f] = (TwColumn){TW_FLOAT32, 1, 0, values};
    g_auto(TwEstimates) estimates = tw_estimates_new(4);
    uint8_t novelty[4];
    tw_trained_estimate(trained, columns, (uint32_t[]){0, 1, 2, 3}, 4, &estimates);
    tw_trained_name_classes(trained, estimates.value, 4);
    tw_trained_novelty(trained, columns, 4, novelty);
    return true;
}

/* Whether the input was accepted. */
static bool try_input(const uint8_t *data, size_t size)
{
    Target target = size-- > 0 ? (Target)(*data++ % TARGETS) : TARGETS;
    if (target == TARGETS)
        return false;
    g_autofree char *text = memcpy(g_malloc0(size + 1), data, size);
    char path[32];
    int file = target >= TIFF && target <= JOURNAL ? as_file(data, size, path) : -1;
    bool accepted = target == NAME ? tw_tile_matches("h03v01", text) || tw_parse_product_name(text, &(TwProductName){0})
                    : target == CONFIG   ? try_config(text, size)
                    : target == FORMULA  ? try_formula(text)
                    : target == METADATA ? !isnan(tw_mtl_number(text, "IMAGE_ATTRIBUTES", "SUN_ELEVATION"))
                    : target == TIFF     ? try_tiff(path)
                    : target == TABLE    ? try_table(path)
                    : target == JOURNAL  ? try_journal(file)
                                         : try_model(text, size);
    if (file >= 0)
        close(file);
    return accepted;
}
