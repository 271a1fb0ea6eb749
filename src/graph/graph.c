#include "graph/node.h"

#include "base/text.h"
#include "graph/series.h"

static const TwOperation *const OPERATIONS[] = {
    &tw_series_operation,        &tw_raster_operation,  &tw_difference_operation, &tw_expression_operation,
    &tw_focal_operation,         &tw_texture_operation, &tw_terrain_operation,    &tw_temperature_operation,
    &tw_backscatter_operation,   &tw_decibel_operation, &tw_power_operation,      &tw_despeckle_operation,
    &tw_decomposition_operation, &tw_network_operation};

enum { MOST_GROUPS = 1000, LONGEST_CHAIN = 64 };

bool tw_node_fail(const TwNode *node, const char *key, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *place = g_strconcat(node->key, key ? "." : "", key, NULL);
    return tw_config_fail(node->graph->config, place, error, "%s", message);
}

void tw_node_add_band(TwNode *node, const char *name, TwColumn column)
{
    g_array_append_val(node->bands, ((TwBand){g_intern_string(name), column}));
    node->feature_count = node->bands->len;
}

static void free_node(gpointer data)
{
    TwNode *node = data;
    if (node->state)
        node->operation->free_state(node->state);
    g_free(node->key);
    json_decref(node->settings);
    json_decref(node->meaning);
    json_decref(node->report);
    json_decref(node->band_files);
    g_array_unref(node->inputs);
    g_array_unref(node->bands);
    g_free(node);
}

static const TwOperation *find_operation(const TwGraph *graph, const char *key, json_t *typed, GError **error)
{
    if (!json_is_object(typed))
        return &tw_raster_operation;
    const char *names[G_N_ELEMENTS(OPERATIONS) + 1] = {0}, *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (typed, name, unused)
        for (size_t i = 0; i < G_N_ELEMENTS(OPERATIONS); i++)
            if (tw_match_choice(name, names[i] = OPERATIONS[i]->options[0].name))
                return OPERATIONS[i];
    g_autofree char *listed = g_strjoinv(", ", (char **)names);
    name = json_object_iter_key(json_object_iter(typed));
    tw_config_fail(graph->config, key, error, "names no operation; the nearest to '%s' is '%s', of: %s",
                   name ? name : "", name ? tw_nearest_word(name, names) : "path", listed);
    return NULL;
}

/* A copy with the epoch in place of each "{epoch}". Sets `varies` if there was one. */
static json_t *with_epoch(const json_t *typed, const char *epoch, bool *varies)
{
    if (json_is_string(typed)) {
        g_autoptr(GString) text = g_string_new(json_string_value(typed));
        *varies |= g_string_replace(text, "{epoch}", epoch ? epoch : "{epoch}", 0) > 0;
        return json_string(text->str);
    }
    json_t *copy = json_copy((json_t *)typed), *value = NULL;
    const char *name = NULL;
    json_object_foreach ((json_t *)typed, name, value)
        json_object_set_new(copy, name, with_epoch(value, epoch, varies));
    TW_JSON_EACH (item, typed)
        json_array_set_new(copy, item_index, with_epoch(item, epoch, varies));
    return copy;
}

static bool is_top_series(const TwGraph *graph, const char *group)
{
    return g_str_equal(group, "metrics") && json_object_get(graph->config->values, "series");
}

/* The node of a group at an epoch, with its settings resolved but not yet open. */
static TwNode *find_node(TwGraph *graph, const char *group, const char *epoch, GError **error)
{
    bool top = is_top_series(graph, group), varies = false;
    g_autofree char *key = top ? g_strdup("") : g_strconcat("layers.", group, NULL);
    json_auto_t *typed = with_epoch(json_object_get(graph->groups, group), epoch, &varies);
    const TwOperation *operation = find_operation(graph, key, typed, error);
    if (!operation)
        return NULL;
    if (varies && !epoch) {
        tw_config_fail(graph->config, top ? "series" : key, error,
                       json_object_get(graph->config->values, "epochs")
                           ? "uses {epoch}, so say which is meant, as in name@2007"
                           : "uses {epoch}, but the config has no `epochs`");
        return NULL;
    }
    group = g_intern_string(group);
    epoch = varies || !operation->layout ? g_intern_string(epoch) : NULL;
    for (guint i = 0; i < graph->nodes->len; i++)
        if (((TwNode *)graph->nodes->pdata[i])->group == group && ((TwNode *)graph->nodes->pdata[i])->epoch == epoch)
            return graph->nodes->pdata[i];
    json_t *settings = tw_config_resolve(graph->config, key, typed, operation->options, error);
    if (!settings)
        return NULL;
    TwNode *node = g_new(TwNode, 1);
    *node = (TwNode){.graph = graph,
                     .operation = operation,
                     .group = group,
                     .epoch = epoch,
                     .settings = settings,
                     .key = operation == &tw_series_operation ? g_strconcat(key, top ? "" : ".", "series", NULL)
                                                              : g_steal_pointer(&key),
                     .inputs = g_array_new(FALSE, FALSE, sizeof(TwBandRef)),
                     .bands = g_array_new(FALSE, FALSE, sizeof(TwBand))};
    g_ptr_array_add(graph->nodes, node);
    return node;
}

static bool collect_groups(TwGraph *graph, GError **error)
{
    const TwConfig *config = graph->config;
    json_t *series = json_object_get(config->values, "series"), *layers = json_object_get(config->values, "layers"),
           *typed = NULL;
    if (layers && (!json_is_object(layers) || json_object_size(layers) > MOST_GROUPS))
        return tw_config_fail(config, "layers", error, "give up to %d layers, each with a name, as in `dem: dem.tif`",
                              MOST_GROUPS);
    if (series)
        json_object_set_new(graph->groups, "metrics", json_pack("{sO}", "series", series));
    const char *name = NULL;
    json_object_foreach (layers, name, typed) {
        g_autofree char *key = g_strconcat("layers.", name, NULL);
        if (!g_regex_match_simple("^[\\p{L}\\p{N}_][\\p{L}\\p{N}_+-]*$", name, 0, 0) ||
            json_object_get(graph->groups, name) || tw_match_choice(name, "x|y|crs|observations"))
            return tw_config_fail(
                config, key, error,
                "choose another name: this one is taken, or has more than letters, digits, '_' and '-'");
        json_object_set(graph->groups, name, typed);
    }
    return true;
}

TwGraph *tw_graph_new(const TwConfig *config, GError **error)
{
    g_autoptr(TwGraph) graph = g_new(TwGraph, 1);
    *graph = (TwGraph){.config = config, .groups = json_object(), .nodes = g_ptr_array_new_with_free_func(free_node)};
    if (!collect_groups(graph, error))
        return NULL;
    bool has_series = false, varies = false;
    const json_t *epochs = json_object_get(config->values, "epochs");
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach (graph->groups, name, unused)
        for (size_t i = 0; i < MAX(json_array_size(epochs), 1); i++) {
            const TwNode *node = find_node(graph, name, tw_json_text_at(epochs, i), error);
            if (!node)
                return NULL;
            has_series |= node->operation == &tw_series_operation;
            varies |= node->epoch && node->operation->layout;
        }
    if (!varies && json_array_size(epochs) > 1) {
        tw_config_fail(config, "epochs", error,
                       "no path or `years` has {epoch} in it, so every epoch would get the same imagery");
        return NULL;
    }
    if (!has_series && tw_json_at(config->values, "region.tiles")) {
        tw_config_fail(config, "region.tiles", error,
                       "names tiles of a series, and there is none; use region.box or region.path");
        return NULL;
    }
    return g_steal_pointer(&graph);
}

void tw_graph_free(TwGraph *graph)
{
    g_ptr_array_unref(graph->nodes);
    json_decref(graph->groups);
    g_free(graph);
}

static bool bind_node(TwNode *node, GError **error)
{
    if (node->bound || !node->number || !node->graph->region)
        return true;
    node->bound = true;
    for (guint i = 0; i < node->inputs->len; i++)
        if (!bind_node(tw_node_input(node, i).node, error))
            return false;
    return !node->operation->bind || node->operation->bind(node, node->graph->region, error);
}

/* Files are known by their stamps, so an archive can move, and a longer period redoes only the tiles that gain by it.
 */
static void derive_identity(TwNode *node)
{
    json_auto_t *settings = json_deep_copy(node->settings);
    json_t *own = node->operation == &tw_series_operation ? json_object_get(settings, "series") : settings;
    for (const char *const *key =
             (const char *const[]){"path", "network", "years", "weeks", "sensors", "check_reflectance", NULL};
         *key; key++)
        json_object_del(own, *key);
    node->settings_key = tw_key(TW_VERSION);
    tw_key_add_json(&node->settings_key, settings);
    if (!node->meaning)
        node->meaning = json_incref(settings);
    TwKey input_meanings = tw_key("");
    for (guint i = 0; i < node->inputs->len; i++) {
        TwBandRef input = g_array_index(node->inputs, TwBandRef, i);
        TW_KEY_ADD(&node->settings_key, input.node->settings_key);
        tw_key_add_json(&input_meanings, input.node->meaning);
        if (!node->series)
            node->series = input.node->operation == &tw_series_operation ? input.node : input.node->series;
    }
    g_autofree char *digest = tw_key_to_text(input_meanings);
    if (node->inputs->len > 0)
        json_object_set_new(node->meaning, "inputs", json_string(digest));
}

static bool open_node(TwNode *node, GError **error)
{
    static int depth;
    if (node->number)
        return true;
    if (node->opening || depth > LONGEST_CHAIN)
        return tw_node_fail(node, NULL, error,
                            node->opening ? "is made from itself" : "is made from a chain of more than %d layers",
                            LONGEST_CHAIN);
    node->opening = true;
    depth++;
    bool opened = node->operation->open(node, error);
    depth--;
    if (!opened)
        return false;
    node->number = ++node->graph->opened;
    derive_identity(node);
    return bind_node(node, error);
}

/* A band by its name, or by its number in the group. */
static bool find_band(TwNode *node, const char *name, const char *key, GArray *bands, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    guint64 number = 0;
    size_t band = 0;
    for (; band < node->bands->len && !tw_match_choice(name, tw_node_band(node, band)->name); band++)
        g_ptr_array_add(names, (gpointer)tw_node_band(node, band)->name);
    g_ptr_array_add(names, NULL);
    if (band == node->bands->len && !g_ascii_string_to_unsigned(name, 10, 1, node->feature_count, &number, NULL))
        return tw_config_fail(node->graph->config, key, error, "%s has no band '%s'; the nearest is '%s'", node->group,
                              name, tw_nearest_word(name, (const char *const *)names->pdata));
    g_array_append_val(bands, ((TwBandRef){node, number ? number - 1 : band}));
    return true;
}

int tw_find_epoch(const TwConfig *config, const char *name)
{
    const json_t *epochs = json_object_get(config->values, "epochs");
    int place = name ? tw_json_index(epochs, name) : -1;
    double year = 0;
    TW_JSON_EACH (epoch, place < 0 && name && tw_parse_number(name, &year) ? epochs : NULL) {
        char *end = NULL;
        double first = g_ascii_strtod(json_string_value(epoch), &end),
               last = *end == '-' ? g_ascii_strtod(end + 1, NULL) : first;
        place = year >= first && year <= last ? (int)epoch_index : place;
    }
    return place;
}

bool tw_graph_find(TwGraph *graph, const char *name, const char *epoch, const char *key, GArray *bands, GError **error)
{
    g_auto(GStrv) parts = g_regex_split_simple("^([^.@]*)(?:@([^.]*))?(?:\\.([^@]*))?(?:@(.*))?()$", name, 0, 0);
    if (g_strv_length(parts) < 6)
        return tw_config_fail(graph->config, key, error, "'%s' is not the name of a layer", name);
    const char *group = parts[1], *band = parts[3], *at = *parts[2] ? parts[2] : parts[4];
    if (*at && !(epoch = tw_json_text_at(json_object_get(graph->config->values, "epochs"),
                                         (size_t)tw_find_epoch(graph->config, at))))
        return tw_config_fail(graph->config, key, error, "'%s' is not one of `epochs`", at);
    if (!json_object_get(graph->groups, group) && is_top_series(graph, "metrics") &&
        (strchr(group, '_') || g_str_equal(group, "observations"))) {
        band = *band ? name : group;
        group = "metrics";
    }
    if (!json_object_get(graph->groups, group)) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (void *item = json_object_iter(graph->groups); item; item = json_object_iter_next(graph->groups, item))
            g_ptr_array_add(names, (gpointer)json_object_iter_key(item));
        g_ptr_array_add(names, NULL);
        const char *nearest = tw_nearest_word(group, (const char *const *)names->pdata);
        return tw_config_fail(graph->config, key, error, "there is no layer '%s'; the nearest is '%s'", group,
                              nearest ? nearest : "");
    }
    TwNode *node = find_node(graph, group, epoch, error);
    if (!node || !open_node(node, error))
        return false;
    for (size_t i = 0; !*band && i < node->feature_count; i++)
        g_array_append_val(bands, ((TwBandRef){node, i}));
    return !*band || find_band(node, band, key, bands, error);
}

bool tw_node_add_inputs(TwNode *node, const json_t *names, GError **error)
{
    TW_JSON_EACH (name, names)
        if (!tw_graph_find(node->graph, json_string_value(name), node->epoch, node->key, node->inputs, error))
            return false;
    return true;
}

size_t tw_node_complex_inputs(const TwNode *node)
{
    size_t pairs = 0;
    for (size_t i = 0; i + 1 < node->inputs->len; i += 2) {
        TwBandRef first = tw_node_input(node, i), second = tw_node_input(node, i + 1);
        pairs += g_str_has_suffix(tw_node_band(first.node, first.band)->name, "_real") &&
                 g_str_has_suffix(tw_node_band(second.node, second.band)->name, "_imaginary");
    }
    return pairs;
}

bool tw_node_add_input(TwNode *node, const char *name, GError **error)
{
    guint before = node->inputs->len;
    return tw_graph_find(node->graph, name, node->epoch, node->key, node->inputs, error) &&
           (node->inputs->len == before + 1 ||
            tw_node_fail(node, NULL, error, "'%s' has %u bands; name one, as in %s.%s", name,
                         node->inputs->len - before, name,
                         tw_node_band(g_array_index(node->inputs, TwBandRef, before).node, 0)->name));
}

void tw_graph_layout(const TwGraph *graph, TwLayout *layout)
{
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TwNode *node = graph->nodes->pdata[i];
        layout->band_count += node->bands->len;
        layout->block_side = MAX(layout->block_side, node->block_side);
        if (node->number && node->operation->layout && !layout->tiles) {
            layout->tiles = g_array_new(FALSE, FALSE, sizeof(TwTile));
            node->operation->layout(node, layout);
        }
    }
    g_assert(layout->tiles); /* every chain of layers ends in a file */
}

bool tw_graph_bind(TwGraph *graph, const TwRegion *region, GError **error)
{
    graph->region = region;
    for (guint i = 0; i < graph->nodes->len; i++)
        if (!bind_node(graph->nodes->pdata[i], error))
            return false;
    return true;
}

void tw_graph_release(TwGraph *graph)
{
    for (guint i = 0; i < graph->nodes->len; i++) {
        TwNode *node = graph->nodes->pdata[i];
        if (node->number && node->operation->release)
            node->operation->release(node);
    }
}

json_t *tw_graph_report(const TwGraph *graph)
{
    json_t *report = json_object();
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TwNode *node = graph->nodes->pdata[i];
        g_autofree char *name = g_strconcat(node->group, node->epoch ? "@" : "", node->epoch, NULL);
        if (node->report)
            json_object_set(report, name, node->report);
    }
    return report;
}

json_t *tw_graph_settings(const TwGraph *graph)
{
    json_t *settings = json_object();
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TwNode *node = graph->nodes->pdata[i];
        bool varies = node->epoch && node->operation->layout;
        json_object_set(settings, node->group, varies ? json_object_get(graph->groups, node->group) : node->settings);
    }
    return settings;
}

bool tw_graph_blame(const TwGraph *graph, const char *message, json_t *damaged)
{
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TwNode *node = graph->nodes->pdata[i];
        if (node->operation == &tw_series_operation && node->state && tw_series_blame(node, message, damaged))
            return true;
    }
    return false;
}

void tw_operations_describe(GString *page)
{
    for (size_t i = 0; i < G_N_ELEMENTS(OPERATIONS); i++) {
        g_string_append_printf(page, "\n### `%s`\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n",
                               OPERATIONS[i]->options[0].name);
        tw_options_describe(OPERATIONS[i]->options, "", page);
    }
}
