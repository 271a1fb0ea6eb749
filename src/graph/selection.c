#include "graph/selection.h"

#include "graph/node.h"
#include "graph/series.h"
#include "models/training.h"

#include <math.h>

/* What is asked of one node for one window. */
typedef struct {
    TwNode *node;
    int halo;
    bool *wanted;
    TwColumn *columns;
} Demand;

static TwBandRef ref_at(const GArray *refs, size_t index)
{
    return g_array_index(refs, TwBandRef, index);
}

static char *output_name(TwBandRef ref, const char *epoch)
{
    const char *band = tw_node_band(ref.node, ref.band)->name;
    bool other_epoch = ref.node->epoch && g_strcmp0(ref.node->epoch, epoch) != 0;
    g_autofree char *group =
        g_strconcat(ref.node->group, other_epoch ? "@" : "", other_epoch ? ref.node->epoch : "", NULL);
    if (g_str_equal(ref.node->key, "series") && !other_epoch)
        return g_strdup(band);
    return ref.node->bands->len == 1 ? g_strdup(group) : g_strconcat(group, ".", band, NULL);
}

/* Returns the band's place, which it may have had already. */
static int add_band(TwSelection *selection, TwBandRef ref, const char *name)
{
    for (guint i = 0; i < selection->refs->len; i++)
        if (ref_at(selection->refs, i).node == ref.node && ref_at(selection->refs, i).band == ref.band)
            return (int)i;
    g_array_append_val(selection->refs, ref);
    g_array_append_val(selection->bands, ((TwBand){g_intern_string(name), tw_node_band(ref.node, ref.band)->column}));
    return (int)selection->refs->len - 1;
}

/* The series that the features come from, directly or not. */
static TwNode *find_series(const GArray *refs)
{
    TwNode *found = NULL, *last = NULL;
    for (guint i = 0; !found && i < refs->len; i++) {
        TwNode *node = ref_at(refs, i).node;
        if (node != last)
            found = node->operation == &tw_series_operation ? node : node->series;
        last = node;
    }
    return found;
}

static void choose_colours(TwSelection *selection)
{
    const TwNode *first = ref_at(selection->refs, 0).node;
    size_t run = 0;
    while (run < selection->feature_count && ref_at(selection->refs, run).node == first)
        run++;
    run = run < 2 ? MIN(selection->feature_count, 6) : run;
    for (int i = 0; i < 3; i++) /* infrared to visible, if the bands run by wavelength */
        selection->colours[i] = (int)((run - 1) * (size_t)(4 - i) / (run > 3 ? 5 : 4));
    selection->observations = selection->snow = selection->near_infrared = -1;
}

static void add_companions(TwSelection *selection)
{
    TwNode *series = find_series(selection->refs);
    if (!series)
        return;
    selection->observations =
        add_band(selection, (TwBandRef){series, tw_series_band(series, TW_SERIES_OBSERVATIONS)}, "observations");
    selection->snow = add_band(selection, (TwBandRef){series, tw_series_band(series, TW_SERIES_SNOW)}, "snow");
    for (int i = 0; i < 3; i++)
        selection->colours[i] =
            add_band(selection, (TwBandRef){series, tw_series_band(series, TW_SERIES_RED + i)}, "colour");
    if (g_str_equal(tw_node_band(series, tw_series_band(series, TW_SERIES_GREEN))->name, "nir_p50"))
        selection->near_infrared = selection->colours[1];
}

static bool find_all(TwGraph *graph, const json_t *names, const char *epoch, const char *key, GArray *refs,
                     GError **error)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!tw_graph_find(graph, tw_json_text_at(names, i), epoch, key, refs, error))
            return false;
    for (void *group = json_object_iter(names ? NULL : graph->groups); group;
         group = json_object_iter_next(graph->groups, group))
        if (!tw_graph_find(graph, json_object_iter_key(group), epoch, key, refs, error))
            return false;
    if (refs->len == 0)
        return tw_config_fail(graph->config, names ? key : "series", error,
                              "there is nothing to map from: give `series.path` or `layers`");
    return refs->len <= TW_MOST_FEATURES ||
           tw_config_fail(graph->config, key, error, "%u features are past the limit of %d", refs->len,
                          TW_MOST_FEATURES);
}

bool tw_graph_open(TwGraph *graph, const json_t *names, const char *epoch, const char *key, GError **error)
{
    g_autoptr(GArray) refs = g_array_new(FALSE, FALSE, sizeof(TwBandRef));
    return find_all(graph, names, epoch, key, refs, error);
}

static TwSelection *empty_selection(TwGraph *graph)
{
    TwSelection *selection = g_new(TwSelection, 1);
    *selection = (TwSelection){graph, g_array_new(FALSE, FALSE, sizeof(TwBandRef)),
                               g_array_new(FALSE, FALSE, sizeof(TwBand)), .key = tw_key("selection")};
    return selection;
}

static TwSelection *with_key(TwSelection *selection)
{
    for (guint i = 0; i < selection->refs->len; i++) {
        TwBandRef ref = ref_at(selection->refs, i);
        TW_KEY_ADD(&selection->key, ref.node->settings_key);
        TW_KEY_ADD(&selection->key, ref.band);
        TW_KEY_ADD(&selection->key, tw_selection_bands(selection)[i].column.type);
        tw_key_add_text(&selection->key, tw_selection_bands(selection)[i].name);
        selection->costly |= ref.node->series || ref.node->operation == &tw_series_operation ||
                             ref.node->operation == &tw_network_operation;
    }
    return selection;
}

static TwSelection *select_refs(TwGraph *graph, const GArray *refs, const char *epoch)
{
    TwSelection *selection = empty_selection(graph);
    g_array_append_vals(selection->refs, refs->data, refs->len);
    for (guint i = 0; i < refs->len; i++) {
        g_autofree char *name = output_name(ref_at(refs, i), epoch);
        g_array_append_val(
            selection->bands,
            ((TwBand){g_intern_string(name), tw_node_band(ref_at(refs, i).node, ref_at(refs, i).band)->column}));
    }
    selection->feature_count = refs->len;
    choose_colours(selection);
    return with_key(selection);
}

TwSelection *tw_selection_of_inputs(const TwNode *node)
{
    return select_refs(node->graph, node->inputs, node->epoch);
}

TwSelection *tw_selection_plain(TwGraph *graph, const json_t *names, const char *epoch, const char *key, GError **error)
{
    g_autoptr(GArray) refs = g_array_new(FALSE, FALSE, sizeof(TwBandRef));
    return find_all(graph, names, epoch, key, refs, error) ? select_refs(graph, refs, epoch) : NULL;
}

TwSelection *tw_selection_new(TwGraph *graph, const json_t *names, const char *epoch, const char *key, GError **error)
{
    g_autoptr(GArray) refs = g_array_new(FALSE, FALSE, sizeof(TwBandRef));
    if (!find_all(graph, names, epoch, key, refs, error))
        return NULL;
    TwSelection *selection = empty_selection(graph);
    for (guint i = 0; i < refs->len; i++) {
        g_autofree char *name = output_name(ref_at(refs, i), epoch);
        add_band(selection, ref_at(refs, i), name);
    }
    selection->feature_count = selection->refs->len;
    choose_colours(selection);
    add_companions(selection);
    return with_key(selection);
}

void tw_selection_free(TwSelection *selection)
{
    g_array_unref(selection->refs);
    g_array_unref(selection->bands);
    g_free(selection);
}

json_t *tw_selection_describe(const TwSelection *selection)
{
    json_t *features = json_array();
    for (size_t i = 0; i < selection->feature_count; i++) {
        TwBandRef ref = ref_at(selection->refs, i);
        json_array_append_new(features,
                              json_pack("{ss sO sO*}", "name", tw_selection_bands(selection)[i].name, "meaning",
                                        ref.node->meaning, "file", json_array_get(ref.node->band_files, ref.band)));
    }
    return features;
}

double tw_selection_wavelength(const TwSelection *selection, size_t feature)
{
    TwBandRef ref = ref_at(selection->refs, feature);
    const json_t *wavelength = json_array_get(json_object_get(ref.node->report, "wavelengths"), ref.band);
    return json_is_number(wavelength) ? json_number_value(wavelength) : NAN;
}

void tw_selection_needs(const TwSelection *selection, const bool *used, bool *wanted)
{
    for (size_t i = 0; i < selection->refs->len; i++)
        wanted[i] = i >= selection->feature_count || used[i] || !ref_at(selection->refs, i).node->shared_nodata;
    for (size_t i = 0; i < selection->feature_count; i++) {
        bool shown = false;
        for (size_t k = 0; k < selection->feature_count && !shown && !wanted[i]; k++)
            shown = wanted[k] && ref_at(selection->refs, k).node == ref_at(selection->refs, i).node;
        wanted[i] |= !shown;
    }
}

static void demand_band(Demand *demands, TwBandRef ref, int halo)
{
    Demand *demand = &demands[ref.node->number];
    if (!demand->node)
        *demand = (Demand){ref.node, halo, g_new0(bool, ref.node->bands->len), NULL};
    demand->halo = MAX(demand->halo, halo);
    demand->wanted[ref.band] = true;
}

static bool needs_input(const Demand *demand, size_t input)
{
    size_t run = demand->node->bands_per_input;
    bool needed = run == 0 && !demand->node->reads_inputs;
    for (size_t band = input * run; band < (input + 1) * run; band++)
        needed |= demand->wanted[band];
    return needed;
}

/* Indexed by the nodes' numbers, and worked out from the last back to the files. */
static Demand *make_demands(const TwSelection *selection, const bool *wanted, bool to_fill)
{
    Demand *demands = g_new0(Demand, selection->graph->opened + 1);
    for (guint i = 0; i < selection->refs->len; i++)
        if (!wanted || wanted[i])
            demand_band(demands, ref_at(selection->refs, i), 0);
    for (Demand *demand = demands + selection->graph->opened; demand > demands; demand--)
        for (guint i = 0; demand->node && i < demand->node->inputs->len; i++)
            if (!to_fill || needs_input(demand, i))
                demand_band(demands, ref_at(demand->node->inputs, i), demand->halo + demand->node->halo);
    return demands;
}

static void free_demands(const TwSelection *selection, Demand *demands)
{
    for (Demand *demand = demands; demand <= demands + selection->graph->opened; demand++) {
        if (demand->node)
            tw_columns_free(demand->columns, demand->node->bands->len);
        g_free(demand->wanted);
    }
    g_free(demands);
}

TwKey tw_selection_key(const TwSelection *selection, TwWindow window, double *cost)
{
    Demand *demands = make_demands(selection, NULL, false);
    TwKey parts[3] = {selection->key, selection->graph->region->key, {{0, 0}}}, key = {{0, 0}};
    double samples = (double)tw_window_pixels(window);
    memcpy(&parts[2], &window, sizeof window);
    TW_KEY_ADD(&key, parts);
    for (const Demand *demand = demands; demand <= demands + selection->graph->opened; demand++)
        if (demand->node && demand->node->operation->stamp)
            samples += demand->node->operation->stamp(demand->node, tw_window_grow(window, demand->halo), &key);
    free_demands(selection, demands);
    if (cost)
        *cost = samples;
    return key;
}

static float *physical_values(const Demand *demands, TwBandRef ref, TwWindow core, TwWindow window)
{
    const Demand *from = &demands[ref.node->number];
    TwWindow held = tw_window_grow(core, from->halo);
    float *values = tw_alloc_aligned(tw_window_pixels(window), sizeof *values);
    for (int32_t row = window.row; row < window.row + window.height; row++)
        tw_column_to_float(tw_column_from(from->columns[ref.band], tw_window_index(held, window.column, row)),
                           (size_t)window.width, values + tw_window_index(window, window.column, row));
    return values;
}

static bool meet_demand(const Demand *demands, Demand *demand, TwWindow core, GError **error)
{
    TwNode *node = demand->node;
    TwWindow window = tw_window_grow(core, demand->halo);
    demand->columns = g_new(TwColumn, node->bands->len);
    for (guint band = 0; band < node->bands->len; band++) {
        demand->columns[band] = tw_node_band(node, band)->column;
        if (demand->wanted[band])
            tw_column_alloc(&demand->columns[band], tw_window_pixels(window));
    }
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(tw_free_aligned);
    for (guint i = 0; i < node->inputs->len; i++)
        g_ptr_array_add(inputs, needs_input(demand, i) ? physical_values(demands, ref_at(node->inputs, i), core,
                                                                         tw_window_grow(window, node->halo))
                                                       : NULL);
    if (!node->operation->fill(node, window, (const float *const *)inputs->pdata, demand->columns, error))
        return false;
    for (guint band = 0; inputs->len > 0 && band < node->bands->len; band++) /* arithmetic leaves many kinds of NaN */
        if (demand->wanted[band])
            tw_column_from_float(demand->columns[band], tw_window_pixels(window), demand->columns[band].data);
    return true;
}

/* A plain selection can hold a band twice. */
static bool is_taken_later(const TwSelection *selection, guint index)
{
    TwBandRef own = ref_at(selection->refs, index);
    bool taken = false;
    for (guint i = index + 1; i < selection->refs->len; i++)
        taken |= ref_at(selection->refs, i).node == own.node && ref_at(selection->refs, i).band == own.band;
    return taken;
}

TwColumn *tw_selection_fill(const TwSelection *selection, TwWindow window, const bool *wanted, GError **error)
{
    Demand *demands = make_demands(selection, wanted, true);
    bool met = true;
    for (Demand *demand = demands; met && demand <= demands + selection->graph->opened; demand++)
        met = !demand->node || meet_demand(demands, demand, window, error);
    TwColumn *columns = met ? g_new(TwColumn, selection->refs->len) : NULL;
    for (guint i = 0; met && i < selection->refs->len; i++) {
        TwBandRef ref = ref_at(selection->refs, i);
        Demand *demand = &demands[ref.node->number];
        columns[i] = tw_selection_bands(selection)[i].column;
        if (wanted && !wanted[i])
            continue;
        if (demand->halo == 0 && !is_taken_later(selection, i)) {
            columns[i].data = g_steal_pointer(&demand->columns[ref.band].data);
            continue;
        }
        tw_column_alloc(&columns[i], tw_window_pixels(window));
        tw_window_copy(columns[i].data, window, demand->columns[ref.band].data, tw_window_grow(window, demand->halo),
                       tw_type_size(columns[i].type));
    }
    free_demands(selection, demands);
    return columns;
}

float *tw_selection_values(const TwSelection *selection, TwWindow window, GError **error)
{
    TwColumn *columns = tw_selection_fill(selection, window, NULL, error);
    if (!columns)
        return NULL;
    size_t pixels = tw_window_pixels(window);
    float *values = g_new(float, selection->feature_count *pixels);
    for (size_t f = 0; f < selection->feature_count; f++)
        tw_column_to_float(columns[f], pixels, values + f * pixels);
    tw_columns_free(columns, selection->bands->len);
    return values;
}
