/* Puts the table of samples together, from the journal or from a CSV file that holds the features. */
#include "base/bytes.h"
#include "base/message.h"
#include "base/text.h"
#include "pipeline/sample.h"

#include <math.h>

/* Columns that say where or what a row is, and so are never features unless `features` names them. */
#define NOT_FEATURES TW_X_NAMES "|" TW_Y_NAMES "|index|system:index|row|column|col|holdout|group|epoch|date|year"
#define IDENTIFIER_OR_COORDINATE                                                                                       \
    "[a-z]I[Dd]$|(?i)(^|[_ .:])(id|fid|oid|objectid)([_ "                                                              \
    ".]|$)|^(plot|point|site|sample)id$|longitude|latitude|^(point|pos|utm|loc|coord|cent(er|re|roid))[_ "             \
    ".]?([xy]|lon|lat|easting|northing)$|^([xy]|lon|lat)[_ .]?(coord|utm|pos|dd|wgs)"

typedef struct {
    TwJob *job;
    const TwInputs *inputs;
    const GArray *tasks; /* from west to east */
    TwSampleTable *table;
    size_t *next; /* for each epoch and row of the grid: the table's next free row */
} Gathering;

static TwWindow window_of(const TwJob *job, const TwSampleTask *task)
{
    return tw_region_block(job->region, task->block)->window;
}

static gint compare_columns(gconstpointer a, gconstpointer b, gpointer job)
{
    int32_t first = window_of(job, a).column, second = window_of(job, b).column;
    return (first > second) - (first < second);
}

static size_t *counter_of(const Gathering *gathering, const TwSampleTask *task, int32_t row)
{
    TwWindow extent = gathering->job->region->grid.extent;
    return &gathering->next[task->epoch * (size_t)extent.height + (size_t)(row - extent.row)];
}

/* Labels of one row of pixels go to consecutive rows of the table. */
static void place_run(const Gathering *gathering, const TwSampleTask *task, const TwLabel *labels, size_t count,
                      size_t first, size_t end, const int32_t *held_out)
{
    TwSampleTable *table = gathering->table;
    TwWindow window = window_of(gathering->job, task);
    int32_t row = window.row + (int32_t)labels[first].pixel / window.width;
    size_t to = *counter_of(gathering, task, row);
    for (size_t i = first; i < end; i++) {
        table->columns[to + i - first] = window.column + (int32_t)labels[i].pixel % window.width;
        table->rows[to + i - first] = row;
        table->labels[to + i - first] = labels[i].value;
        table->groups[to + i - first] = labels[i].group;
        table->epochs[to + i - first] = (uint8_t)task->epoch;
        table->sides[to + i - first] = held_out && held_out[labels[i].pixel] >= 0 ? TW_HELD_OUT_AREA : TW_TRAINING;
    }
    const char *stored = (const char *)(labels + count);
    for (size_t f = 0; f < table->feature_count; f++) {
        TwColumn own = tw_selection_bands(tw_inputs_selection(gathering->inputs, task->epoch))[f].column,
                 target = tw_column_from(table->features[f], to);
        size_t size = tw_type_size(own.type);
        memcpy(target.data, stored + first * size, (end - first) * size);
        tw_apply_shift(gathering->inputs, task->epoch, f, target, end - first);
        stored += count * size;
    }
}

/* Counts the labels of each row of the grid or, once there is a table, puts them there. */
static bool visit_records(const Gathering *gathering, GError **error)
{
    TwShapes *area = gathering->table ? gathering->inputs->reference->held_out : NULL;
    for (guint t = 0; t < gathering->tasks->len; t++) {
        const TwSampleTask *task = &g_array_index(gathering->tasks, TwSampleTask, t);
        TwWindow window = window_of(gathering->job, task);
        g_autoptr(GBytes) record = tw_journal_read(gathering->job->journals[TW_SAMPLES_JOURNAL], task->key, error);
        if (!record)
            return false;
        TwCursor cursor = tw_cursor(record);
        uint64_t count = 0;
        TW_TAKE(&cursor, count);
        const TwLabel *labels = (const void *)cursor.at;
        g_autofree int32_t *held_out = area ? g_new(int32_t, tw_window_pixels(window)) : NULL;
        if (area)
            tw_shapes_burn(area, window, held_out);
        for (size_t first = 0, end = 0; first < count; first = end) {
            uint32_t row = labels[first].pixel / (uint32_t)window.width;
            while (end < count && labels[end].pixel < (row + 1) * (uint32_t)window.width)
                end++;
            if (gathering->table)
                place_run(gathering, task, labels, count, first, end, held_out);
            *counter_of(gathering, task, window.row + (int32_t)row) += end - first;
        }
    }
    return true;
}

/* A counting sort by row. Blocks are taken from west to east, so each row comes out in order. */
TwSampleTable *tw_gather_samples(TwJob *job, TwInputs *inputs, GError **error)
{
    size_t counters = inputs->selections->len * (size_t)job->region->grid.extent.height, total = 0;
    g_autofree size_t *next = g_new0(size_t, counters);
    g_autoptr(GArray) tasks =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(TwSampleTask)), inputs->tasks->data, inputs->tasks->len);
    Gathering gathering = {job, inputs, tasks, NULL, next};
    g_array_sort_with_data(tasks, compare_columns, job);
    if (!visit_records(&gathering, error))
        return NULL;
    for (size_t i = 0; i < counters; i++) {
        size_t count = next[i];
        next[i] = total;
        total += count;
    }
    const TwSelection *selection = tw_inputs_selection(inputs, 0);
    g_autoptr(TwSampleTable) table = gathering.table =
        tw_sample_table_new(total, tw_selection_bands(selection), selection->feature_count);
    return visit_records(&gathering, error) ? g_steal_pointer(&table) : NULL;
}

static json_t *feature_names(const TwInputs *inputs, const TwReferenceSource *source)
{
    json_t *names = json_array();
    const TwSelection *selection = inputs->selections->len > 0 ? tw_inputs_selection(inputs, 0) : NULL;
    for (size_t f = 0; selection && f < selection->feature_count; f++)
        json_array_append_new(names, json_string(tw_selection_bands(selection)[f].name));
    if (selection || json_array_extend(names, json_object_get(inputs->config->values, "features")) == 0)
        return names;
    const char *group = tw_json_text(inputs->config->values, "validation.group");
    for (int column = 0; column < (int)source->table->column_count; column++) {
        const char *name = tw_table_heading(source->table, column);
        bool other = !*name || tw_match_choice(name, NOT_FEATURES) || g_str_has_prefix(name, "Unnamed") ||
                     tw_match_choice(name, tw_json_text(source->settings, "field")) ||
                     (group && tw_match_choice(name, group));
        if (other || !tw_table_is_numeric(source->table, column))
            continue;
        if (g_regex_match_simple(IDENTIFIER_OR_COORDINATE, name, 0, 0))
            tw_warn("%s: the column %s is taken for an identifier or coordinate, and is no feature unless `features` "
                    "names it",
                    source->first_path, name);
        else
            json_array_append_new(names, tw_json_string(name));
    }
    return names;
}

TwSampleTable *tw_table_samples(const TwInputs *inputs, GError **error)
{
    const TwReferenceSource *source = tw_reference_source(inputs->reference, 0);
    json_auto_t *names = feature_names(inputs, source);
    size_t count = json_array_size(names), rows = source->table->row_count;
    if (count == 0 || count > 4096)
        return tw_fail_null(error, TW_ERROR_INPUT,
                            "%s: has %zu columns of numbers to use as features, and there must be 1 to 4096",
                            source->first_path, count);
    g_autofree TwBand *bands = g_new(TwBand, count);
    for (size_t f = 0; f < count; f++) {
        g_autofree char *name = g_strdelimit(g_strdup(tw_json_text_at(names, f)), "/", '_');
        bands[f] = (TwBand){g_intern_string(name), TW_COLUMN(TW_FLOAT32)};
        if (tw_json_index(names, tw_json_text_at(names, f)) != (int)f)
            return tw_fail_null(error, TW_ERROR_INPUT, "%s: has two columns named '%s'", source->first_path, name);
    }
    g_autoptr(TwSampleTable) table = tw_sample_table_new(rows, bands, count);
    for (size_t f = 0; f < count; f++) {
        int column = tw_table_column(source->table, tw_json_text_at(names, f));
        if (column < 0)
            return tw_fail_null(
                error, TW_ERROR_INPUT, "%s: has no column for the feature '%s'%s", source->first_path, bands[f].name,
                inputs->selections->len ? ", and no longitude and latitude, or x and y, to look it up by" : "");
        g_autofree double *numbers = tw_table_numbers(source->table, column, error);
        if (!numbers)
            return NULL;
        for (size_t row = 0; row < rows; row++)
            ((float *)table->features[f].data)[row] = fabs(numbers[row]) < 3e38 ? (float)numbers[row] : NAN;
    }
    for (size_t row = 0; row < rows; row++) {
        table->columns[row] = (int32_t)row;
        table->rows[row] = 0;
        table->labels[row] = source->values[row];
        table->groups[row] = source->groups[row];
    }
    return g_steal_pointer(&table);
}
