/* The state of one run, and its stages. A function that can fail is collective, unless it says otherwise.
 *
 * A stage makes sure that its results are there. Work that a journal or the output folder already holds under the right
 * key is not done again, so a stage that is called twice, or after a kill, does only what is missing. */
#pragma once

#include "cluster/journal.h"
#include "graph/selection.h"
#include "pipeline/folder.h"
#include "pipeline/reference.h"
#include "pipeline/scope.h"
#include "report/report.h"
#include "stats/calibration.h"
#include "store/samples.h"

typedef enum {
    TW_LABELS_JOURNAL,
    TW_FEATURES_JOURNAL,
    TW_SAMPLES_JOURNAL,
    TW_MODELS_JOURNAL,
    TW_MAPS_JOURNAL,
    TW_JOURNALS
} TwJournalName;

/* The features and reference that one config gives. `compare` has several. */
typedef struct {
    TwConfig *config;
    TwGraph *graph;
    GPtrArray *selections;  /* for each epoch; empty for a job that has only a table */
    TwReference *reference; /* NULL until sampling */
    GArray *tasks;          /* of sampling */
    double thinning;        /* the share of the reference pixels that is kept */
    TwKey samples_key;
    TwCurve
        *shifts; /* [epoch][feature]: what to add to put a value on the scale of the reference's epoch; may be NULL */
    TwKey shifts_key;
    json_t *shift_report;
} TwInputs;

typedef struct {
    const TwConfig *given;
    TwConfig *config;     /* with the winners of any comparisons */
    const json_t *epochs; /* that each get a map, or NULL */
    TwFolder *folder;
    TwRegion *region; /* NULL for a job that has only a table */
    TwInputs *inputs;
    GPtrArray *all_inputs;
    GArray *common_places; /* uint64_t: if not NULL, only these reference pixels are used */
    TwKey common_key;
    TwJournal *journals[TW_JOURNALS];
    uint64_t cache_used;
    bool drop_cache; /* at the end of the run, since nothing will ask for it again */
    json_t *damaged;
    json_t *summary;     /* complete only on the root */
    json_t *plots;       /* what the report draws besides */
    GPtrArray *pictures; /* TwPicture */
    TwWindow detail;     /* that the compared cases are shown on */
    int detail_count;
    TwKey result_key; /* of all that the summary and report are made from */
    const char *clock;
    double clock_started;
    void (*on_problem)(void *context, const char *message); /* see TwGraph */
    void *problem_context;
} TwJob;

/* job.c */
TwJob *tw_job_new(const TwConfig *config);
void tw_job_free(TwJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwJob, tw_job_free)

/* Opens the layers of a config, or returns those of an earlier one that differs only in its model. The job owns them.
 * The first call sets the job's region. */
TwInputs *tw_job_inputs(TwJob *job, const TwConfig *config, GError **error);

TwJournal *tw_job_journal(TwJob *job, TwJournalName name, GError **error);

/* A result that is JSON text, on every rank. */
json_t *tw_read_shared_json(TwJournal *journal, TwKey key, GError **error);

/* Books time to a stage from now on. Not collective. */
void tw_job_clock(TwJob *job, const char *stage);

static inline const TwSelection *tw_inputs_selection(const TwInputs *inputs, size_t epoch)
{
    return inputs->selections->pdata[epoch];
}

/* The name of an epoch, or NULL for a job that has none. */
const char *tw_job_epoch(const TwJob *job, size_t epoch);

/* "cover", or "cover_2006-2010" for a job with epochs. Interned. */
const char *tw_job_layer_name(const TwJob *job, const char *name, size_t epoch);

/* blocks.c */

/* A task for each block of the region, keyed by the features of some epochs. */
typedef struct {
    TwKey *keys;
    double *costs;
    uint32_t *groups;
    size_t count;
} TwBlockTasks;

TwBlockTasks tw_block_tasks(const TwJob *job, const TwSelection *selection);
void tw_block_tasks_clear(TwBlockTasks *tasks);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwBlockTasks, tw_block_tasks_clear)

/* Not collective. The bands of a selection over a block, nodata outside the region, from the cache if they are there.
 * `inside` gets a flag for each pixel. With `keep`, they are put in the cache. Free them with tw_columns_free(). */
TwColumn *tw_block_features(TwJob *job, const TwSelection *selection, TwWindow window, const bool *wanted, bool keep,
                            uint8_t *inside, GError **error);

/* Whether the cache has room for a block that it does not yet hold, and if so books it. */
bool tw_cache_admits(TwJob *job, const TwSelection *selection, TwWindow window, TwKey key);

/* What the task of a block counts, in pixels. */
typedef enum { TW_INSIDE, TW_VALID, TW_SNOW } TwBlockTally;

/* Not collective. Clears valid[] wherever a feature that has data is nodata, and counts it before and after. */
void tw_count_valid(const TwSelection *selection, const TwColumn *columns, uint8_t *valid, size_t pixels,
                    uint64_t *tallies);

/* Not collective. Puts the counts of a whole region into the summary. */
void tw_summarise_pixels(TwJob *job, uint64_t inside, uint64_t valid);

/* A record of a block is its columns end to end. */
void tw_put_columns(GByteArray *record, const TwColumn *columns, size_t column_count, size_t pixels);

/* Not collective. Puts values of a feature at an epoch on the common scale, in place. */
void tw_apply_shift(const TwInputs *inputs, size_t epoch, size_t feature, TwColumn column, size_t count);

/* features.c */
TW_CHECKED bool tw_stage_features(TwJob *job, GError **error);
