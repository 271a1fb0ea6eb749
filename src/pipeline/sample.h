/* The stage `sample`: the features of the reference pixels. Every function here is collective. */
#pragma once

#include "pipeline/job.h"

/* What a rank holds besides the table or the model. */
#define TW_OTHER_MEMORY ((size_t)100 << 20)

/* With `chips`, whole squares of ground lie on one side of the split. */
typedef struct {
    int32_t side; /* 0 without chips */
    uint64_t seed;
    double holdout;
} TwChipSplit;

/* Those that are set aside are training ground on which models are compared, and a network never learns from them. */
typedef enum { TW_CHIP_TRAINING, TW_CHIP_HOLDOUT, TW_CHIP_ASIDE } TwChipSide;
#define TW_SHARE_SET_ASIDE 0.2

/* Neither is collective. */
TwChipSplit tw_chip_split(const TwJob *job);
TwChipSide tw_chip_side(TwChipSplit split, int32_t column, int32_t row);

typedef struct {
    TwSampleTable *table; /* the labels of classes are their places in `classes` */
    TwTarget target;
    bool placed;      /* on the grid, and not just the rows of a table */
    json_t *classes;  /* a list of {code, name}; NULL for values */
    json_t *features; /* as from tw_selection_describe() */
    json_t *counts;   /* for the summary */
    GArray *rows[3];  /* uint32_t, for each TwSide */
    TwColumn *by_row; /* see TwTrainingSet; NULL for a table that is too large to hold twice */
    TwChipSplit chips;
    TwKey key;
} TwSamples;

/* Opens the reference, labels the blocks and reads their features into the journal. */
TW_CHECKED bool tw_collect_samples(TwJob *job, TwInputs *inputs, GError **error);

/* Known without loading them. */
TwKey tw_samples_key(const TwJob *job, const TwInputs *inputs);

/* The table of samples that were collected, with its split, on every rank. */
TwSamples *tw_samples_load(TwJob *job, TwInputs *inputs, GError **error);
void tw_samples_free(TwSamples *samples);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwSamples, tw_samples_free)

/* Not collective. A number for a row that is the same in every table of the job, and ascends with the rows. */
uint64_t tw_sample_place(const TwJob *job, const TwSampleTable *table, size_t row);

/* Writes samples.h5 from the samples that were collected. If it had to load the samples, it leaves them in `samples`.
 */
TW_CHECKED bool tw_stage_sample(TwJob *job, TwSamples **samples, GError **error);

/* The rest is shared by the stage's files. */

/* The reference pixels of one block at one epoch. */
typedef struct {
    uint32_t block, epoch;
    TwKey key;
    GArray *label_keys; /* TwKey, by source */
    bool keep;          /* its features in the cache */
} TwSampleTask;

/* sample_table.c, on the root: the rows of the journal's records in order, or those of a table with features. */
TwSampleTable *tw_gather_samples(TwJob *job, TwInputs *inputs, GError **error);
TwSampleTable *tw_table_samples(const TwInputs *inputs, GError **error);

/* sample_split.c, on the root: sets the sides of the rows that are not in the held-out area. */
TW_CHECKED bool tw_split_samples(const TwJob *job, TwSampleTable *table, size_t class_count, GError **error);

/* sample_csv.c */
TW_CHECKED bool tw_write_samples_csv(const TwJob *job, const TwSamples *samples, const char *path, GError **error);
