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
    GArray *features; /* size_t: the places of the set's features in the table */
    TwColumn *columns;
    double *weights;
} TwFit;

/* `rows` (uint32_t) must outlive the fit. `features` (size_t) is NULL for all. */
TwFit *tw_fit_new(const TwConfig *config, const TwSamples *samples, const GArray *rows, const GArray *features,
                  GError **error);
void tw_fit_free(TwFit *fit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwFit, tw_fit_free)

/* Checks the config's `model` without any samples. */
TW_CHECKED bool tw_fit_check(const TwConfig *config, GError **error);

/* The rows that each member learns from. */
size_t tw_fit_bag_size(const TwFit *fit);

/* Whether each row is left out of enough members for them to judge it. */
bool tw_fit_has_out_of_bag(const TwFit *fit);

/* Trains every member on this rank. */
TwModel *tw_fit_model(const TwFit *fit, GError **error);

/* The settings with their defaults filled in. The caller owns them. */
json_t *tw_fit_describe(const TwFit *fit);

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
