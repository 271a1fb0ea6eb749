/* A model with all that is needed to map with it: what its features mean, and how its answers are finished.
 * The description is what model.h5 stores beside the members. Nothing here is collective. */
#pragma once

#include "pipeline/accuracy.h"
#include "pipeline/fit.h"
#include "stats/calibration.h"

typedef struct TwTrained {
    TwModel *model;
    json_t *description;
    TwTarget target;
    TwRounding rounding;
    TwCurve correction; /* fitted whether or not it is applied */
    bool corrected;
    TwIntervals intervals;  /* no knots if it has none */
    size_t *places;         /* of the model's features among the job's */
    struct TwTrained *next; /* with model.per_epoch: that of the next epoch, which this one owns */
} TwTrained;

typedef enum {
    TW_DESCRIBE_BARE,         /* just enough to predict */
    TW_DESCRIBE_SCORED,       /* with its accuracy inside the training rows, as "inner_accuracy" */
    TW_DESCRIBE_SCORED_ASIDE, /* the same, on the fewer rows that a model with no bags sets aside */
    TW_DESCRIBE_FULLY,        /* and with intervals and the ranges of the features */
} TwDetail;

json_t *tw_describe_model(const TwFit *fit, const TwModel *model, TwDetail detail, GError **error);

/* Takes a reference to both. NULL if they do not fit each other. */
TwTrained *tw_trained_new(GPtrArray *members, json_t *description);
void tw_trained_free(TwTrained *trained);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwTrained, tw_trained_free)

static inline const TwTrained *tw_trained_of_epoch(const TwTrained *trained, size_t epoch)
{
    for (; epoch > 0 && trained->next; epoch--)
        trained = trained->next;
    return trained;
}

/* Trains, describes and binds a model on this rank. */
TwTrained *tw_train_alone(const TwFit *fit, TwDetail detail, GError **error);

/* Finds the model's features among those of a job, or fails with how they differ. `name` is the model's, for that. */
TW_CHECKED bool tw_trained_bind(TwTrained *trained, const json_t *features, const char *name, GError **error);

/* Of the members and the description. */
TwKey tw_trained_key(const TwTrained *trained);

/* Each has a value for every row of a query. For classes `value` is a place in the description's "classes", and
 * `spread` the confidence from 0 to 1. */
typedef struct {
    float *value, *uncorrected, *spread, *low, *high;
} TwEstimates;

TwEstimates tw_estimates_new(size_t count);
void tw_estimates_clear(TwEstimates *estimates);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwEstimates, tw_estimates_clear)

/* `features` are the job's. Values are rounded as they are on the map. */
void tw_trained_estimate(const TwTrained *trained, const TwColumn *features, const uint32_t *rows, size_t count,
                         const TwEstimates *estimates);

/* The same for rows of the samples, each by the model of its epoch. */
void tw_estimate_samples(const TwTrained *trained, const TwSampleTable *table, const uint32_t *rows, size_t count,
                         const TwEstimates *estimates);

/* Replaces the places of classes by their codes. Values stay as they are. */
void tw_trained_name_classes(const TwTrained *trained, float *values, size_t count);

/* For each of `count` pixels, the percentage of the features in use that lie outside the range of the training rows. */
void tw_trained_novelty(const TwTrained *trained, const TwColumn *features, size_t count, uint8_t *novelty);

/* A curve as a list of [x, y]. */
json_t *tw_curve_to_json(const TwCurve *curve);
TwCurve tw_curve_from_json(const json_t *knots);

/* Digests of the reference pixels and of their sides, by which a saved model knows its own hold-out. */
json_t *tw_describe_split(const TwSampleTable *table);
