#include "store/samples.h"

#include "base/meter.h"
#include "store/file.h"

TwSampleTable *tw_sample_table_new(size_t count, const TwBand *bands, size_t band_count)
{
    TwSampleTable *table = g_new(TwSampleTable, 1);
    *table = (TwSampleTable){count,
                             g_new(int32_t, count + 1),
                             g_new(int32_t, count + 1),
                             g_new(float, count + 1),
                             g_new(int32_t, count + 1),
                             g_new0(uint8_t, count + 1),
                             g_new0(uint8_t, count + 1),
                             band_count,
                             g_new(TwColumn, band_count + 1),
                             g_new(const char *, band_count + 1)};
    for (size_t i = 0; i < band_count; i++) {
        table->names[i] = bands[i].name;
        table->features[i] = bands[i].column;
        tw_column_alloc(&table->features[i], count);
    }
    return table;
}

void tw_sample_table_free(TwSampleTable *table)
{
    g_free(table->columns);
    g_free(table->rows);
    g_free(table->labels);
    g_free(table->groups);
    g_free(table->sides);
    g_free(table->epochs);
    g_free(table->names);
    tw_columns_free(table->features, table->feature_count);
    g_free(table);
}

TwColumn *tw_sample_table_columns(const TwSampleTable *table)
{
    const TwColumn fields[TW_SAMPLE_FIELDS] = {{TW_INT32, 1, 0, table->columns},  {TW_INT32, 1, 0, table->rows},
                                               {TW_FLOAT32, 1, 0, table->labels}, {TW_INT32, 1, 0, table->groups},
                                               {TW_UINT8, 1, 0, table->sides},    {TW_UINT8, 1, 0, table->epochs}};
    TwColumn *columns = g_new(TwColumn, TW_SAMPLE_FIELDS + table->feature_count);
    memcpy(columns, fields, sizeof fields);
    memcpy(columns + TW_SAMPLE_FIELDS, table->features, table->feature_count * sizeof *columns);
    return columns;
}

void tw_sample_table_keep(TwSampleTable *table, const uint8_t *keep)
{
    g_autofree uint32_t *kept = g_new(uint32_t, table->count + 1);
    g_autofree TwColumn *columns = tw_sample_table_columns(table);
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++) {
        kept[count] = (uint32_t)i;
        count += keep[i] != 0;
    }
    for (size_t i = 0; count < table->count && i < TW_SAMPLE_FIELDS + table->feature_count; i++)
        tw_column_gather(columns[i], columns[i], kept, count);
    table->count = count;
}

static void write_places(TwFile5 *file, const TwSampleTable *table, const TwGrid *grid)
{
    g_autofree double *centres = g_new(double, table->count + 1);
    for (size_t i = 0; i < table->count; i++)
        centres[i] = tw_grid_x(grid, table->columns[i] + 0.5);
    tw_id_release(tw_file5_write_list(file, file->id, "x", H5T_NATIVE_DOUBLE, table->count, centres));
    for (size_t i = 0; i < table->count; i++)
        centres[i] = tw_grid_y(grid, table->rows[i] + 0.5);
    tw_id_release(tw_file5_write_list(file, file->id, "y", H5T_NATIVE_DOUBLE, table->count, centres));
    json_auto_t *crs = json_pack("{ss}", "crs_wkt", grid->crs);
    tw_file5_set_attributes(file, file->id, crs);
}

bool tw_sample_table_save(const TwSampleTable *table, const TwGrid *grid, const json_t *description, const char *path,
                          GError **error)
{
    TW_METER(TW_WRITING);
    g_auto(TwFile5) file = {0};
    if (!tw_file5_create(&file, path, "sample table", NULL, error))
        return false;
    tw_file5_set_description(&file, description);
    if (grid)
        write_places(&file, table, grid);
    tw_id_release(tw_file5_write_list(&file, file.id, "reference", H5T_NATIVE_FLOAT, table->count, table->labels));
    tw_id_release(tw_file5_write_list(&file, file.id, "holdout", H5T_NATIVE_UINT8, table->count, table->sides));
    tw_id_release(tw_file5_write_list(&file, file.id, "group", H5T_NATIVE_INT32, table->count, table->groups));
    tw_id_release(tw_file5_write_list(&file, file.id, "epoch", H5T_NATIVE_UINT8, table->count, table->epochs));
    hid_t features = H5Gcreate2(file.id, "features", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    for (size_t i = 0; i < table->feature_count; i++) {
        TwColumn column = table->features[i];
        g_auto(TwId) dataset = tw_file5_write_list(&file, features, table->names[i], tw_file5_type(column.type),
                                                   table->count, column.data);
        tw_file5_describe_column(&file, dataset, column);
    }
    tw_id_release(features);
    return tw_file5_finish(&file, error);
}
