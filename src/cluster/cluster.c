#include "cluster/cluster.h"

#include "base/bytes.h"
#include "base/message.h"
#include "base/meter.h"
#include "cluster/wait.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
    MPI_Comm communicator;
    int rank, count, thread_support;
    bool joined, owns_mpi;
} world = {.count = 1};

static bool was_launched(void)
{
    static const char *const VARIABLES[] = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_SIZE"};
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++)
        if (g_getenv(VARIABLES[i]))
            return true;
    return false;
}

void tw_cluster_start(bool may_initialise)
{
    int initialised = 0;
    MPI_Initialized(&initialised);
    if (world.joined || (!initialised && !(may_initialise && was_launched())))
        return;
    if (!initialised)
        MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &world.thread_support);
    MPI_Query_thread(&world.thread_support);
    MPI_Comm_dup(MPI_COMM_WORLD, &world.communicator);
    MPI_Comm_rank(world.communicator, &world.rank);
    MPI_Comm_size(world.communicator, &world.count);
    world.joined = true;
    world.owns_mpi = !initialised;
    tw_message_set_quiet(world.rank != 0);
}

void tw_cluster_finish(void)
{
    if (world.joined)
        MPI_Comm_free(&world.communicator);
    if (world.owns_mpi)
        MPI_Finalize();
    world.joined = world.owns_mpi = false;
    world.count = 1;
    world.rank = 0;
}

int tw_rank(void)
{
    return world.rank;
}

int tw_rank_count(void)
{
    return world.count;
}

bool tw_cluster_allows_threads(void)
{
    return world.thread_support >= MPI_THREAD_SERIALIZED;
}

bool tw_cluster_check_launch(GError **error)
{
    const char *tasks = g_getenv("SLURM_STEP_NUM_TASKS") ? g_getenv("SLURM_STEP_NUM_TASKS") : g_getenv("SLURM_NTASKS");
    /* `mpirun -n 1` inside a larger allocation is deliberate, as in a scaling experiment. */
    if (world.count > 1 || !tasks || strtol(tasks, NULL, 10) <= 1 || g_getenv("OMPI_COMM_WORLD_SIZE"))
        return true;
    return tw_fail(error, TW_ERROR_USAGE,
                   "SLURM_NTASKS is %s, but this rank is alone, so each task would do the whole job. Start it with "
                   "`srun --mpi=pmix` or `mpirun`; to run one rank on purpose, use `srun -n 1`",
                   tasks);
}

void tw_pause(double since)
{
    double waited = tw_now() - since;
    if (waited < 50e-6)
        sched_yield();
    else
        g_usleep((gulong)MIN(waited * 1e6 / 8, 2000));
}

void tw_wait(MPI_Request *request)
{
    TW_METER(TW_IDLE);
    double since = tw_now();
    for (int done = 0;; tw_pause(since)) {
        /* Each test moves a long message or a collective on by only one step. */
        for (int step = 0; step < 8 && !done; step++)
            MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (done)
            return;
    }
}

double tw_maximum(double value)
{
    if (world.count > 1) {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, world.communicator, &request);
        tw_wait(&request);
    }
    return value;
}

static void broadcast_from(int root, void *data, size_t size)
{
    const size_t most = 1 << 30; /* MPI counts are ints */
    if (world.count == 1)
        return;
    tw_maximum(0); /* sleep until all ranks are here; the transfer itself is fastest when it spins */
    for (size_t done = 0; done < size; done += most)
        MPI_Bcast((char *)data + done, (int)MIN(size - done, most), MPI_BYTE, root, world.communicator);
}

void tw_broadcast(void *data, size_t size)
{
    broadcast_from(0, data, size);
}

static GBytes *broadcast_bytes_from(int root, GBytes *bytes)
{
    uint64_t size = bytes ? g_bytes_get_size(bytes) : 0;
    broadcast_from(root, &size, sizeof size);
    if (!bytes)
        bytes = g_bytes_new_take(g_malloc(size), size);
    broadcast_from(root, (void *)g_bytes_get_data(bytes, NULL), size);
    return bytes;
}

GBytes *tw_broadcast_bytes(GBytes *bytes)
{
    return broadcast_bytes_from(0, bytes);
}

void tw_broadcast_list(GPtrArray *list)
{
    GByteArray *joined = tw_is_root() ? g_byte_array_new() : NULL;
    for (guint i = 0; joined && world.count > 1 && i < list->len; i++) {
        uint64_t size = g_bytes_get_size(list->pdata[i]);
        TW_PUT(joined, size);
        tw_put(joined, g_bytes_get_data(list->pdata[i], NULL), size);
    }
    g_autoptr(GBytes) all = tw_broadcast_bytes(joined ? g_byte_array_free_to_bytes(joined) : NULL);
    for (TwCursor cursor = tw_cursor(all); !tw_is_root() && cursor.left > 0;) {
        uint64_t size = 0;
        TW_TAKE(&cursor, size);
        g_ptr_array_add(list, g_bytes_new(tw_take_view(&cursor, size), size));
    }
}

void tw_broadcast_texts(GPtrArray *texts)
{
    GByteArray *joined = tw_is_root() ? g_byte_array_new() : NULL;
    for (guint i = 0; joined && i < texts->len; i++)
        tw_put_text(joined, texts->pdata[i]);
    g_autoptr(GBytes) all = tw_broadcast_bytes(joined ? g_byte_array_free_to_bytes(joined) : NULL);
    for (TwCursor cursor = tw_cursor(all); !tw_is_root() && cursor.left > 0;)
        g_ptr_array_add(texts, g_strdup(tw_take_text(&cursor)));
}

json_t *tw_broadcast_json(json_t *value)
{
    if (world.count == 1)
        return value;
    char *text = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    g_autoptr(GBytes) all = tw_broadcast_bytes(text ? g_bytes_new_take(text, strlen(text)) : NULL);
    return value ? value : json_loadb(g_bytes_get_data(all, NULL), g_bytes_get_size(all), JSON_DECODE_ANY, NULL);
}

bool tw_agree(bool ok, GError **error)
{
    int first_failed = world.count - (int)tw_maximum(ok ? 0 : world.count - world.rank);
    if (first_failed == world.count || world.count == 1)
        return ok;
    bool own = first_failed == world.rank;
    int code = own && error && *error ? (*error)->code : TW_ERROR_FAILED;
    const char *text = own && error && *error ? (*error)->message : "failed";
    broadcast_from(first_failed, &code, sizeof code);
    g_autoptr(GBytes) message = broadcast_bytes_from(first_failed, own ? g_bytes_new(text, strlen(text) + 1) : NULL);
    g_clear_error(error);
    return tw_fail(error, code, "%s", (const char *)g_bytes_get_data(message, NULL));
}

void tw_gather(const void *own, size_t size, void *all)
{
    if (world.count == 1) {
        memcpy(all, own, size);
        return;
    }
    MPI_Request request;
    MPI_Igather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, 0, world.communicator, &request);
    tw_wait(&request);
}

GBytes *tw_join_bytes(GBytes *own)
{
    if (world.count == 1)
        return g_bytes_ref(own);
    int size = (int)g_bytes_get_size(own);
    g_autofree int *sizes = g_new0(int, world.count);
    g_autofree int *starts = g_new0(int, world.count + 1);
    tw_gather(&size, sizeof size, sizes);
    for (int rank = 0; rank < world.count; rank++)
        starts[rank + 1] = starts[rank] + sizes[rank];
    void *all = tw_is_root() ? g_malloc(starts[world.count] + 1) : NULL;
    MPI_Gatherv(g_bytes_get_data(own, NULL), size, MPI_BYTE, all, sizes, starts, MPI_BYTE, 0, world.communicator);
    return tw_broadcast_bytes(all ? g_bytes_new_take(all, starts[world.count]) : NULL);
}

const void *tw_communicator(void)
{
    return world.count > 1 ? &world.communicator : NULL;
}

void tw_cluster_abort(const GError *error)
{
    fprintf(stderr, "tilewood: %s\n", error->message);
    MPI_Abort(world.communicator, 1);
    abort();
}

const char *tw_mpi_version(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    return version;
}
