/* From the config's `model` and some rows of the samples to a learner's settings. Nothing here is collective. */
#pragma once

#include "models/model.h"
#include "pipeline/sample.h"

typedef struct {
    const TwConfig *config;
    const TwSamples *samples;
    const TwModelKind *kind;
    TwModelSettings settings;
    TwTrainingSet set;
    GArray *rows;
    GArray *features; /* size_t: the places of the set's features in the table */
    TwColumn *columns;
    double *weights;
} TwFit;

/* Takes a reference to `rows` (uint32_t). `features` (size_t) is NULL for all. */
TwFit *tw_fit_new(const TwConfig *config, const TwSamples *samples, const GArray *rows, const GArray *features,
                  GError **error);
void tw_fit_free(TwFit *fit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwFit, tw_fit_free)

/* Checks the config's `model` without any samples. */
TW_CHECKED bool tw_fit_check(const TwConfig *config, GError **error);

/* With model.per_epoch there is a fit for each epoch, on its own rows. Otherwise the one part is a copy of the whole.
 */
size_t tw_fit_parts(const TwFit *fit);
TwFit *tw_fit_part(const TwFit *fit, size_t part, GError **error);

/* The rows that each member learns from. */
size_t tw_fit_bag_size(const TwFit *fit);

/* Whether each row is left out of enough members for them to judge it. */
bool tw_fit_has_out_of_bag(const TwFit *fit);

/* Trains every member on this rank. */
TwModel *tw_fit_model(const TwFit *fit, GError **error);

/* The settings with their defaults filled in. The caller owns them. */
json_t *tw_fit_describe(const TwFit *fit);

/* Appends the places (uint32_t) among the training rows of those to judge a model on: a fifth, or with `all` any, up to
 * a limit. `others`, if not NULL, gets the rows that are left to train on. */
void tw_fit_set_aside(const TwFit *fit, bool all, GArray *places, GArray *others);

/* Some training rows, and what the model makes of each without having learnt from it. */
typedef struct {
    size_t count;
    uint32_t *rows;
    float *values, *spread, *labels;
} TwJudgement;

/* Judges out of bag where that can be, unless `set_aside`. Otherwise a sibling of the model is trained without the
 * rows. */
TW_CHECKED bool tw_fit_judge(const TwFit *fit, const TwModel *model, bool set_aside, TwJudgement *judgement,
                             GError **error);
void tw_judgement_clear(TwJudgement *judgement);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwJudgement, tw_judgement_clear)
