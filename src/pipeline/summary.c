/* summary.json, report.html, and the closing lines on the terminal. */
#include "base/isa.h"
#include "base/message.h"
#include "base/meter.h"
#include "cluster/cluster.h"
#include "pipeline/stages.h"
#include "raster/crs.h"
#include "raster/library.h"
#include "store/version.h"

#include <math.h>

static void add_meters(json_t *summary, const TwMeter *meters)
{
    json_t *ranks = json_array();
    json_int_t opens = 0, bytes = 0;
    for (const TwMeter *own = meters; own < meters + tw_rank_count(); own++) {
        json_array_append_new(ranks, json_pack("{sf sf sf sf sf sI sI sI}", "read", own->seconds[TW_READING], "compute",
                                               own->seconds[TW_COMPUTING], "write", own->seconds[TW_WRITING], "idle",
                                               own->seconds[TW_IDLE], "cpu", own->cpu_seconds, "peak_memory",
                                               (json_int_t)own->peak_memory, "file_opens", (json_int_t)own->file_opens,
                                               "bytes_read", (json_int_t)own->bytes_read));
        opens += (json_int_t)own->file_opens;
        bytes += (json_int_t)own->bytes_read;
    }
    json_object_set_new(summary, "io", json_pack("{sI sI}", "file_opens", opens, "bytes_read", bytes));
    json_object_set_new(summary, "ranks", ranks);
}

static json_t *count_tasks(const TwJob *job)
{
    static const char *const NAMES[TW_JOURNALS] = {"reference", "features", "sample", "train", "predict"};
    json_t *tasks = json_object();
    for (int i = 0; i < TW_JOURNALS; i++) {
        uint64_t done = 0, reused = 0;
        if (job->journals[i])
            tw_journal_count(job->journals[i], &done, &reused);
        json_object_set_new(tasks, NAMES[i],
                            json_pack("{sI sI}", "done", (json_int_t)done, "reused", (json_int_t)reused));
    }
    return tasks;
}

static json_t *resolved_config(const TwJob *job)
{
    json_t *config = json_deep_copy(job->config->values);
    json_auto_t *layers = tw_graph_settings(job->inputs->graph);
    if (json_object_get(config, "series")) {
        json_object_set(config, "series", tw_json_at(layers, "metrics.series"));
        json_object_del(layers, "metrics");
    }
    if (json_object_size(layers) > 0)
        json_object_set(config, "layers", layers);
    if (!tw_json_at(config, "model.path") && tw_json_at(job->summary, "model.settings")) {
        json_object_update(json_object_get(config, "model"), tw_json_at(job->summary, "model.settings"));
        json_object_del(json_object_get(config, "model"), "seed");
    }
    return config;
}

json_t *tw_grid_json(const TwJob *job)
{
    const TwGrid *grid = &job->region->grid;
    TwBox box = tw_grid_box(grid, grid->extent);
    return json_pack("{so ss* si si s[ff] s[ffff] si}", "crs", tw_json_string(tw_crs_name(grid->crs)), "unit",
                     tw_crs_is_geographic(grid->crs)                    ? "degree"
                     : *grid->crs && tw_crs_unit_metres(grid->crs) == 1 ? "metre"
                                                                        : NULL,
                     "width", grid->extent.width, "height", grid->extent.height, "pixel_size", grid->size_x,
                     grid->size_y, "bounds", box.left, box.bottom, box.right, box.top, "blocks",
                     (int)job->region->blocks->len);
}

static void complete_summary(TwJob *job, const char *command, const TwMeter *meters)
{
    json_t *summary = job->summary, *warnings = json_array(), *seconds = NULL;
    const char *stage = NULL;
    double total = 0;
    g_autoptr(GPtrArray) texts = tw_take_warnings();
    for (guint i = 0; i < texts->len; i++)
        json_array_append_new(warnings, tw_json_string(texts->pdata[i]));
    tw_job_clock(job, "report");
    json_object_foreach (json_object_get(summary, "seconds"), stage, seconds)
        total += json_number_value(seconds);
    tw_json_put(summary, "seconds.total", json_real(total));
    json_object_update_new(summary, json_pack("{ss so so* so so s{ss ss ss ss ss} so}", "command", command, "inputs",
                                              tw_graph_report(job->inputs->graph), "grid",
                                              job->region ? tw_grid_json(job) : NULL, "warnings", warnings, "tasks",
                                              count_tasks(job), "versions", "tilewood", TW_VERSION, "gdal",
                                              tw_gdal_version(), "hdf5", tw_hdf5_version(), "mpi", tw_mpi_version(),
                                              "instructions", tw_isa_name(), "config", resolved_config(job)));
    json_object_set(summary, "shifts", job->inputs->shift_report);
    add_meters(summary, meters);
}

static void say_accuracy(const char *title, const json_t *accuracy)
{
    int64_t count = tw_json_integer(accuracy, "n", 0);
    double p = tw_json_number(accuracy, "p", NAN);
    g_autofree char *chance = p < 1e-300 ? g_strdup("< 1e-300") : g_strdup_printf("= %.2g", p);
    if (count > 0 && tw_json_at(accuracy, "overall"))
        tw_say("%s: overall accuracy %.1f %%, kappa %.3f (n = %" G_GINT64_FORMAT ")", title,
               100 * tw_json_number(accuracy, "overall", NAN), tw_json_number(accuracy, "kappa", NAN), count);
    else if (count > 0)
        tw_say("%s: RMSE %.3g, r %.3f (p %s), bias %.2g, MAE %.3g (n = %" G_GINT64_FORMAT ")", title,
               tw_json_number(accuracy, "rmse", NAN), tw_json_number(accuracy, "r", NAN), chance,
               tw_json_number(accuracy, "bias", NAN), tw_json_number(accuracy, "mae", NAN), count);
}

static bool write_files(TwJob *job, bool report, GError **error)
{
    g_autofree char *page = report ? tw_report_html(job->summary, job->plots, job->pictures) : NULL;
    g_autofree char *json = json_dumps(job->summary, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    /* The summary goes last, so when it is current all else is. */
    if ((page && !tw_folder_write(job->folder, "report.html", job->result_key, page, error)) ||
        !tw_folder_write(job->folder, "summary.json", job->result_key, text, error))
        return false;
    say_accuracy("hold-out", tw_json_at(job->summary, "accuracy.holdout"));
    say_accuracy("spatial", tw_json_at(job->summary, "accuracy.spatial"));
    say_accuracy("after rules and sieve", tw_json_at(job->summary, "accuracy.refined"));
    say_accuracy("change", tw_json_at(job->summary, "change.accuracy"));
    say_accuracy("types of objects", tw_json_at(job->summary, "objects.accuracy"));
    return true;
}

bool tw_stage_summary(TwJob *job, const char *command, bool report, GError **error)
{
    TwMeter own = tw_meter_read();
    g_autofree TwMeter *meters = g_new(TwMeter, tw_rank_count());
    tw_gather(&own, sizeof own, meters);
    if (tw_is_root())
        complete_summary(job, command, meters);
    return tw_agree(!tw_is_root() || write_files(job, report, error), error);
}
