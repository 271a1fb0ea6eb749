/* Waiting for MPI without spinning. Private to cluster/. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

/* Whether MPI may be called from a second thread. */
bool tw_cluster_allows_threads(void);

/* Sleeps for a share of the time since `since`, so that a short wait ends promptly and a long one costs nothing. */
void tw_pause(double since);

void tw_wait(MPI_Request *request);
