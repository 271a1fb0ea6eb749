#include "graph/inputs.h"

#include "base/bytes.h"
#include "cluster/cluster.h"
#include "cluster/tasks.h"
#include "raster/crs.h"
#include "raster/paths.h"

GPtrArray *tw_find_files(const json_t *patterns, const char *endings, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    bool found = true;
    TW_JSON_EACH (pattern, patterns)
        found = found && (!tw_is_root() || tw_path_expand(json_string_value(pattern), endings, paths, error));
    if (!tw_agree(found, error))
        return NULL;
    tw_broadcast_texts(paths);
    return g_steal_pointer(&paths);
}

/* The result is a header, or a message, and then a byte that says which. */
static bool inspect(void *paths, size_t task, GByteArray *result, GError **error)
{
    (void)error;
    g_autoptr(GError) failure = NULL;
    uint8_t read = tw_view_inspect(((GPtrArray *)paths)->pdata[task], result, &failure);
    if (!read)
        tw_put_text(result, failure->message);
    TW_PUT(result, read);
    return true;
}

static bool check_inspections(const GPtrArray *results, GError **error)
{
    g_autoptr(GString) problems = g_string_new("");
    for (guint i = 0; i < results->len; i++) {
        gsize size = 0;
        const char *result = g_bytes_get_data(results->pdata[i], &size);
        if (!result[size - 1])
            g_string_append_printf(problems, "%s%s", problems->len ? "\n" : "", result);
    }
    return problems->len == 0 || tw_fail(error, TW_ERROR_INPUT, "%s", problems->str);
}

GPtrArray *tw_open_views(const GPtrArray *paths, const char *crs, json_t *bands, GError **error)
{
    g_autoptr(GPtrArray) headers = tw_tasks_run(
        &(TwTasks){.name = "headers", .count = paths->len, .run = inspect, .context = (void *)paths}, error);
    if (!headers || !check_inspections(headers, error))
        return NULL;
    GPtrArray *views = g_ptr_array_new_with_free_func((GDestroyNotify)tw_view_free);
    for (guint i = 0; i < paths->len; i++) {
        json_t *own = NULL;
        g_ptr_array_add(views, tw_view_new(paths->pdata[i], headers->pdata[i], crs, bands ? &own : NULL));
        json_array_append_new(bands, own);
    }
    return views;
}

bool tw_config_crs(const TwConfig *config, const char *key, const char *text, const char **crs, GError **error)
{
    *crs = text ? tw_crs_parse(text) : NULL;
    return !text || *crs || tw_config_fail(config, key, error, "'%.200s' is not a CRS; write it like EPSG:32610", text);
}
