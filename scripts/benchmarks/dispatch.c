/* How many tasks a second the coordinator hands out. The root takes its own slowly, so nearly all go through MPI. */
#include "base/meter.h"
#include "cluster/cluster.h"
#include "cluster/tasks.h"

#include <stdio.h>

enum { TASKS = 200000, TILES = 430 };

static bool do_nothing(void *context, size_t task, GByteArray *result, GError **error)
{
    (void)context, (void)task, (void)result, (void)error;
    if (tw_is_root())
        g_usleep(10000);
    return true;
}

int main(void)
{
    tw_cluster_start(true);
    g_autofree uint32_t *groups = g_new(uint32_t, TASKS);
    for (uint32_t task = 0; task < TASKS; task++)
        groups[task] = task * TILES / TASKS;
    double started = tw_now();
    g_autoptr(GPtrArray) results =
        tw_rank_count() > 1
            ? tw_tasks_run(&(TwTasks){.count = TASKS, .groups = groups, .run = do_nothing, .root_only = true}, NULL)
            : NULL;
    if (tw_is_root())
        printf("%.0f\n", results ? TASKS / (tw_now() - started) : 0);
    tw_cluster_finish();
    return !results;
}
