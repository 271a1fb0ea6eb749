/* The order in which tasks are handed out. It knows nothing of MPI.
 *
 * Tasks of one group, such as the blocks of a tile, share open files, so a rank stays in its group until that is
 * empty. It then joins the group with the most work left for each rank in it. Within a group the dearest task goes
 * first. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct TwQueue TwQueue;

/* `costs` and `groups` may be NULL, for equal costs and one group. Groups are numbered from 0. */
TwQueue *tw_queue_new(size_t count, const double *costs, const uint32_t *groups, int rank_count);
void tw_queue_free(TwQueue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwQueue, tw_queue_free)

/* The next task for a rank, or -1 when none is left. */
int64_t tw_queue_take(TwQueue *queue, int rank);
