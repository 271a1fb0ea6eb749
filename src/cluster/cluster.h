/* The ranks of a run. A function marked collective must be called by every rank, in the same order.
 *
 * A rank that waits here sleeps, where MPI's own blocking calls would spin. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* Collective. Joins the other ranks. If the program has initialised MPI itself, that is used and left open. Otherwise
 * MPI is initialised only with `may_initialise`, and only if a launcher started the process. */
void tw_cluster_start(bool may_initialise);
void tw_cluster_finish(void);

int tw_rank(void);
int tw_rank_count(void);

static inline bool tw_is_root(void)
{
    return tw_rank() == 0;
}

/* Fails if SLURM started several tasks that did not find each other. */
TW_CHECKED bool tw_cluster_check_launch(GError **error);

/* Collective. True if `ok` holds on every rank. Otherwise every rank gets the error of the lowest rank that failed. */
TW_CHECKED bool tw_agree(bool ok, GError **error);

/* Collective. Copies the root's bytes to every rank. */
void tw_broadcast(void *data, size_t size);

/* Collective. Takes the root's bytes (NULL elsewhere) and gives them to every rank. */
GBytes *tw_broadcast_bytes(GBytes *bytes);

/* Collective. Appends the root's GBytes to the empty array of every other rank. */
void tw_broadcast_list(GPtrArray *list);

/* Collective. Appends the root's texts to the empty array of every other rank. */
void tw_broadcast_texts(GPtrArray *texts);

/* Collective. Takes the root's value (NULL elsewhere) and gives it to every rank. */
json_t *tw_broadcast_json(json_t *value);

/* Collective. Puts `size` bytes of each rank, in rank order, into the root's `all`. */
void tw_gather(const void *own, size_t size, void *all);

/* Collective. The bytes of all ranks, end to end in rank order, on every rank. At most 2 GB in all. */
GBytes *tw_join_bytes(GBytes *own);

/* Collective. The greatest value of any rank. */
double tw_maximum(double value);

/* Points to the MPI_Comm of the run, for libraries that write collectively. NULL for a rank on its own. */
const void *tw_communicator(void);

/* Says why and ends every rank. Only for a failure inside a library's collective call, where the other ranks may
 * never return to hear of it. */
G_GNUC_NORETURN void tw_cluster_abort(const GError *error);

const char *tw_mpi_version(void);
