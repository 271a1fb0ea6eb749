/* What the report shows of the features themselves: their wavelengths, each class's mean, and their correlations. */
#include "base/json.h"
#include "pipeline/stages.h"
#include "stats/moments.h"

#include <math.h>

enum { MOST_ROWS = 4096, MOST_CORRELATED = 64 };

/* As [feature][row]. */
static float *read_features(const TwSampleTable *table, const uint32_t *rows, size_t count)
{
    float *values = g_new(float, table->feature_count *count);
    g_autofree uint32_t *stored = g_new(uint32_t, count);
    for (size_t f = 0; f < table->feature_count; f++) {
        TwColumn own = table->features[f];
        own.data = stored;
        tw_column_gather(own, table->features[f], rows, count);
        tw_column_to_float(own, count, values + f * count);
    }
    return values;
}

/* Each class has a list with its mean of every feature, in physical units and in standard deviations. */
static void add_class_means(json_t *plot, const TwSamples *samples, const uint32_t *rows, size_t count,
                            const float *values)
{
    size_t classes = json_array_size(samples->classes);
    json_t *means = json_object(), *scaled = json_object();
    TW_JSON_EACH (class, samples->classes) {
        json_object_set_new(means, tw_json_text(class, "name"), json_array());
        json_object_set_new(scaled, tw_json_text(class, "name"), json_array());
    }
    for (size_t f = 0; f < samples->table->feature_count; f++, values += count) {
        double sums[TW_MOST_CLASSES][2] = {{0}}, mean = 0, squares = 0;
        for (size_t i = 0; i < count; i++) {
            sums[(int)samples->table->labels[rows[i]]][0]++;
            sums[(int)samples->table->labels[rows[i]]][1] += values[i];
            mean += values[i] / (double)count;
        }
        for (size_t i = 0; i < count; i++)
            squares += (values[i] - mean) * (values[i] - mean);
        for (size_t k = 0; k < classes; k++) {
            const char *name = tw_json_text(json_array_get(samples->classes, k), "name");
            json_array_append_new(json_object_get(means, name), tw_json_real(sums[k][1] / sums[k][0]));
            json_array_append_new(json_object_get(scaled, name),
                                  tw_json_real((sums[k][1] / sums[k][0] - mean) / sqrt(squares / (double)count)));
        }
    }
    json_object_update_new(plot, json_pack("{so so}", "means", means, "scaled_means", scaled));
}

/* Of every n-th feature, if there are many. */
static json_t *correlate(const TwSampleTable *table, size_t count, const float *values)
{
    size_t step = (table->feature_count + MOST_CORRELATED - 1) / MOST_CORRELATED,
           size = (table->feature_count + step - 1) / step;
    g_autofree TwMoments *moments = tw_moments_new(size);
    g_autofree double *run = g_new(double, size *TW_RUN);
    for (size_t first = 0; first < count; first += TW_RUN) {
        double weights[TW_RUN];
        for (size_t i = 0; i < size * TW_RUN; i++) {
            run[i] = values[i / TW_RUN * step * count + MIN(first + i % TW_RUN, count - 1)];
            weights[i % TW_RUN] = first + i % TW_RUN < count;
        }
        TW_CALL(tw_moments_add)(moments, run, weights);
    }
    json_t *names = json_array(), *cells = json_array();
    const double *scatter = tw_scatter(moments);
    for (size_t i = 0; i < size; i++) {
        json_array_append_new(names, json_string(table->names[i * step]));
        for (size_t k = 0; k < size; k++)
            json_array_append_new(
                cells, tw_json_real(scatter[i * size + k] / sqrt(scatter[i * size + i] * scatter[k * size + k])));
    }
    return json_pack("{so so}", "names", names, "cells", cells);
}

void tw_profile_features(TwJob *job, const TwSamples *samples)
{
    const TwSampleTable *table = samples->table;
    const GArray *training = samples->rows[TW_TRAINING];
    size_t count = MIN(training->len, MOST_ROWS);
    g_autofree uint32_t *rows = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = g_array_index(training, uint32_t, i * training->len / count);
    g_autofree float *values = read_features(table, rows, count);
    json_t *plot = json_pack("{s[] s[] so}", "names", "wavelengths", "correlations", correlate(table, count, values));
    for (size_t f = 0; f < table->feature_count; f++) {
        json_array_append_new(json_object_get(plot, "names"), json_string(table->names[f]));
        json_array_append_new(
            json_object_get(plot, "wavelengths"),
            tw_json_real(samples->placed ? tw_selection_wavelength(tw_inputs_selection(job->inputs, 0), f) : NAN));
    }
    add_class_means(plot, samples, rows, count, values);
    json_object_set_new(job->plots, "features", plot);
}
