#include "pipeline/status.h"

#include "base/message.h"
#include "base/meter.h"
#include "cluster/cluster.h"
#include "cluster/tasks.h"
#include "pipeline/run.h"

#include <math.h>

static const double SECONDS_BETWEEN_UPDATES = 1;

static struct {
    char *path;
    json_t *status;
    const char *stage;
    double written_at;
} record;

static char *status_path(const char *output)
{
    return g_build_filename(output, TW_WORK_FOLDER, "status.json", NULL);
}

/* A run goes on if this fails. */
static void write_status(void)
{
    json_object_set_new(record.status, "updated", json_integer(g_get_real_time() / G_USEC_PER_SEC));
    json_object_set_new(record.status, "seconds_in_tasks", json_real(tw_seconds_in_tasks()));
    g_autofree char *text = json_dumps(record.status, 0);
    g_autofree char *draft = g_strconcat(record.path, ".new", NULL);
    if (g_file_set_contents_full(draft, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL))
        rename(draft, record.path);
    record.written_at = tw_now();
}

static void note_progress(void *context, const char *stage, double share, double seconds_left)
{
    (void)context;
    json_object_update_new(record.status, json_pack("{ss sf so}", "stage", stage, "share", share, "seconds_left",
                                                    tw_json_real(seconds_left)));
    if (stage != record.stage || tw_now() - record.written_at > SECONDS_BETWEEN_UPDATES)
        write_status();
    record.stage = stage;
}

void tw_status_begin(const TwFolder *folder, const char *last_stage)
{
    record.path = status_path(folder->path);
    record.status = json_pack("{ss ss si so}", "state", "running", "last_stage", last_stage, "ranks", tw_rank_count(),
                              "host", tw_json_string(g_get_host_name()));
    note_progress(NULL, "start", 0, NAN);
    tw_tasks_watch(note_progress, NULL);
}

void tw_status_end(const GError *failure)
{
    tw_tasks_watch(NULL, NULL);
    json_object_set_new(record.status, "state",
                        json_string(!failure                            ? "finished"
                                    : failure->code == TW_ERROR_STOPPED ? "stopped"
                                                                        : "failed"));
    if (failure)
        json_object_set_new(record.status, "message", tw_json_string(failure->message));
    write_status();
    g_free(record.path);
    json_decref(record.status);
    memset(&record, 0, sizeof record);
}

bool tw_print_status(const char *output, GError **error)
{
    g_autofree char *path = status_path(output);
    json_auto_t *status = json_load_file(path, 0, NULL);
    const char *state = tw_json_text(status, "state"), *stage = tw_json_text(status, "stage");
    if (!state || !stage)
        return tw_fail(error, TW_ERROR_INPUT, "%s: no run has used this folder; give the `output` of a config", output);
    double age = (double)g_get_real_time() / G_USEC_PER_SEC - tw_json_number(status, "updated", 0),
           left = tw_json_number(status, "seconds_left", NAN);
    g_autofree char *since = tw_format_duration(MAX(age, 0));
    g_autofree char *remaining = tw_format_duration(MAX(left - age, 0));
    /* Some cluster file systems keep locks to one node, so from another a recent update must do. */
    bool elsewhere = !tw_json_is(status, "host", g_get_host_name());
    bool running = g_str_equal(state, "running") && (tw_folder_is_locked(output) || (elsewhere && age < 300));
    printf("state: %s\n", running || !g_str_equal(state, "running") ? state : "interrupted");
    if (g_str_equal(state, "finished"))
        printf("done: 100 %% of `%s`, %s ago\n",
               tw_json_text(status, "last_stage") ? tw_json_text(status, "last_stage") : "run", since);
    else
        printf("stage: %s\ndone: %.0f %% of the stage, as of %s ago\n", stage,
               floor(100 * tw_json_number(status, "share", 0)), since);
    if (running)
        printf("time left: %s\nranks: %d\n", isnan(left) ? "not known yet" : remaining,
               (int)tw_json_integer(status, "ranks", 1));
    else if (!g_str_equal(state, "finished"))
        printf("%s\n",
               tw_json_text(status, "message") ? tw_json_text(status, "message") : "run the same command to carry on");
    return true;
}
