/* A map over tasks: the root hands them out as ranks come free, and works too. */
#pragma once

#include "base/error.h"

/* Does one task and appends its result, which may stay empty. */
typedef bool (*TwTaskFunction)(void *context, size_t task, GByteArray *result, GError **error);

typedef struct {
    const char *name; /* shown with the progress; NULL shows none */
    size_t count;
    const double *costs;    /* in any unit; NULL if all are alike */
    const uint32_t *groups; /* see queue.h; may be NULL */
    TwTaskFunction run;
    void *context;
    double share_done; /* of the whole stage before these tasks, when it is resumed */
    bool root_only;    /* only the root needs the results */
} TwTasks;

/* Collective. Returns the results as GBytes in task order; with `root_only`, other ranks get an empty array.
 * After a failure or a stop signal no further task starts, and every rank gets NULL and the same error. */
GPtrArray *tw_tasks_run(const TwTasks *tasks, GError **error);

/* Has the root call `watch` as tasks finish, from any thread. NULL ends that. */
typedef void (*TwProgressFunction)(void *context, const char *stage, double share, double seconds_left);
void tw_tasks_watch(TwProgressFunction watch, void *context);

/* Shows progress and tells the watcher, for work that is not a map over tasks. */
void tw_report_progress(const char *stage, double share, double seconds_left);

/* On the root: how long the maps over tasks that have finished took. The rest of a run does not gain from more ranks.
 */
double tw_seconds_in_tasks(void);
