#include "cluster/tasks.h"

#include "base/bytes.h"
#include "base/message.h"
#include "base/meter.h"
#include "base/stop.h"
#include "cluster/cluster.h"
#include "cluster/queue.h"
#include "cluster/wait.h"

#include <math.h>

enum { TAG_REPORT = 1, TAG_TASK, NO_TASK = -1, SUCCEEDED = -1 };

/* A worker asks for a task by reporting on its last one: the result or the error message, and then this. */
typedef struct {
    int64_t task, error_code;
} Report;

typedef struct {
    const TwTasks *tasks;
    GMutex lock; /* the root's two threads share all that follows */
    TwQueue *queue;
    GPtrArray *results;
    GError *error;
    int64_t failed_task;
    double started, total_cost, done_cost;
} Coordinator;

static TwProgressFunction watcher;
static void *watcher_context;
static double seconds_in_tasks;

double tw_seconds_in_tasks(void)
{
    return seconds_in_tasks;
}

void tw_tasks_watch(TwProgressFunction watch, void *context)
{
    watcher = watch;
    watcher_context = context;
}

void tw_report_progress(const char *stage, double share, double seconds_left)
{
    tw_show_progress(stage, share, seconds_left);
    if (watcher)
        watcher(watcher_context, stage, share, seconds_left);
}

static MPI_Comm communicator(void)
{
    return *(const MPI_Comm *)tw_communicator();
}

static void show_progress(const Coordinator *coordinator, double share)
{
    const TwTasks *tasks = coordinator->tasks;
    if (!tasks->name)
        return;
    double left = share > 0 ? (tw_now() - coordinator->started) * (1 - share) / share : NAN;
    double whole = share < 1 ? tasks->share_done + (1 - tasks->share_done) * share : 1;
    tw_report_progress(tasks->name, whole, left);
}

static GBytes *do_task(const TwTasks *tasks, int64_t task)
{
    GByteArray *message = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    Report report = {task, SUCCEEDED};
    if (task != NO_TASK && !(tw_carry_on(&error) && tasks->run(tasks->context, (size_t)task, message, &error))) {
        report.error_code = error->code;
        g_byte_array_set_size(message, 0);
        tw_put_text(message, error->message);
    }
    TW_PUT(message, report);
    return g_byte_array_free_to_bytes(message);
}

/* Of several failures the one of the earliest task is kept, so the message does not depend on timing. */
static void record_failure(Coordinator *coordinator, Report report, const char *text)
{
    int64_t order = report.error_code == TW_ERROR_STOPPED ? INT64_MAX : report.task;
    if (coordinator->error && coordinator->failed_task <= order)
        return;
    g_clear_error(&coordinator->error);
    g_set_error_literal(&coordinator->error, TW_ERROR, (int)report.error_code, text);
    coordinator->failed_task = order;
}

/* Takes a rank's report and returns its next task. */
static int64_t exchange(Coordinator *coordinator, int rank, GBytes *message)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&coordinator->lock);
    gsize size = 0;
    const char *data = g_bytes_get_data(message, &size);
    Report report;
    size -= sizeof report;
    memcpy(&report, data + size, sizeof report);
    if (report.error_code != SUCCEEDED) {
        record_failure(coordinator, report, data);
    } else if (report.task != NO_TASK) {
        coordinator->results->pdata[report.task] = g_bytes_new_from_bytes(message, 0, size);
        coordinator->done_cost += coordinator->tasks->costs ? coordinator->tasks->costs[report.task] : 1;
        show_progress(coordinator, MIN(coordinator->done_cost / coordinator->total_cost, 0.999));
    }
    g_autoptr(GError) stop = NULL;
    if (!tw_carry_on(&stop))
        record_failure(coordinator, (Report){NO_TASK, stop->code}, stop->message);
    return coordinator->error ? NO_TASK : tw_queue_take(coordinator->queue, rank);
}

static gpointer serve_workers(gpointer coordinator)
{
    double last_report = tw_now();
    for (int working = tw_rank_count() - 1; working > 0;) {
        MPI_Status status;
        int waiting = 0, size = 0;
        /* The first probe may only fetch the message that the second finds. */
        for (int attempt = 0; attempt < 2 && !waiting; attempt++)
            MPI_Iprobe(MPI_ANY_SOURCE, TAG_REPORT, communicator(), &waiting, &status);
        if (!waiting) {
            tw_pause(last_report);
            continue;
        }
        MPI_Get_count(&status, MPI_BYTE, &size);
        void *data = g_malloc(size);
        MPI_Recv(data, size, MPI_BYTE, status.MPI_SOURCE, TAG_REPORT, communicator(), MPI_STATUS_IGNORE);
        g_autoptr(GBytes) message = g_bytes_new_take(data, size);
        int64_t task = exchange(coordinator, status.MPI_SOURCE, message);
        MPI_Send(&task, 1, MPI_INT64_T, status.MPI_SOURCE, TAG_TASK, communicator());
        working -= task == NO_TASK;
        last_report = tw_now();
    }
    return NULL;
}

static int64_t ask_root(GBytes *message)
{
    gsize size = 0;
    const void *data = g_bytes_get_data(message, &size);
    int64_t task = NO_TASK;
    MPI_Request sending, receiving;
    MPI_Irecv(&task, 1, MPI_INT64_T, 0, TAG_TASK, communicator(), &receiving);
    MPI_Isend(data, (int)size, MPI_BYTE, 0, TAG_REPORT, communicator(), &sending);
    tw_wait(&sending);
    tw_wait(&receiving);
    return task;
}

/* `coordinator` is NULL except on the root. */
static void work(const TwTasks *tasks, Coordinator *coordinator)
{
    int64_t task = NO_TASK;
    do {
        g_autoptr(GBytes) message = do_task(tasks, task);
        task = coordinator ? exchange(coordinator, 0, message) : ask_root(message);
    } while (task != NO_TASK);
}

static bool coordinate(const TwTasks *tasks, GPtrArray *results, GError **error)
{
    g_autoptr(TwQueue) queue = tw_queue_new(tasks->count, tasks->costs, tasks->groups, tw_rank_count());
    Coordinator coordinator = {.tasks = tasks, .queue = queue, .results = results, .started = tw_now()};
    for (size_t i = 0; i < tasks->count; i++)
        coordinator.total_cost += tasks->costs ? tasks->costs[i] : 1;
    g_ptr_array_set_size(results, (gint)tasks->count);
    g_mutex_init(&coordinator.lock);
    show_progress(&coordinator, 0);
    if (tw_rank_count() == 1) {
        work(tasks, &coordinator);
    } else if (tw_cluster_allows_threads()) {
        GThread *server = g_thread_new("coordinator", serve_workers, &coordinator);
        work(tasks, &coordinator);
        TW_METER(TW_IDLE);
        g_thread_join(server);
    } else {
        serve_workers(&coordinator);
    }
    g_mutex_clear(&coordinator.lock);
    if (coordinator.error) {
        g_propagate_error(error, coordinator.error);
        return false;
    }
    seconds_in_tasks += tw_now() - coordinator.started;
    show_progress(&coordinator, 1);
    return true;
}

GPtrArray *tw_tasks_run(const TwTasks *tasks, GError **error)
{
    g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (tasks->count == 0)
        return g_steal_pointer(&results);
    if (!tw_is_root())
        work(tasks, NULL);
    if (!tw_agree(!tw_is_root() || coordinate(tasks, results, error), error))
        return NULL;
    if (!tasks->root_only)
        tw_broadcast_list(results);
    return g_steal_pointer(&results);
}
