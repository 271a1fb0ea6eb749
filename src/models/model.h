/* The interface of every learner.
 *
 * A model is a list of members, such as trees. Each member is trained on its own, from a random stream of its own, so
 * any rank can train any member. A member is an array of records whose fields the kind describes. */
#pragma once

#include "base/error.h"
#include "base/random.h"
#include "models/training.h"

/* Pixels are predicted in batches of at most this many. */
enum { TW_BATCH = 1024 };

typedef struct TwModel TwModel;

/* Features of up to TW_BATCH pixels in physical units: feature f of pixel i is values[f x TW_BATCH_STRIDE + i]. Only
 * the features that the model uses are filled in. */
enum { TW_BATCH_STRIDE = TW_BATCH + 16 };
typedef struct {
    float *values;
    size_t count;
} TwBatch;

/* How a model's answers become one. For classes the first two are a majority vote. With TW_FINAL the first answer is
 * the prediction, and a second, if any, its spread. */
typedef enum { TW_MEAN, TW_MEDIAN, TW_FINAL } TwCombination;

typedef struct {
    const char *name;
    TwCombination combination;
    bool bagged;          /* each member sees the rows of tw_draw_bag(), so the others can judge it */
    const TwBand *fields; /* of a record, each 4 bytes long, up to one with no name */

    const char *library; /* that training needs; `train` is NULL in a build without it */

    bool (*train)(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                  GError **error);

    /* Sets model->state, ->answers, ->used and ->importance from the members. False if they make no sense. */
    bool (*prepare)(TwModel *model);
    void (*free_state)(void *state);
    /* Sets answers[a x TW_BATCH_STRIDE + i] for each of the model's answers. */
    void (*answer)(const TwModel *model, const TwBatch *batch, float *answers);
} TwModelKind;

struct TwModel {
    const TwModelKind *kind;
    size_t feature_count;
    int class_count;
    GPtrArray *members; /* GBytes */
    size_t answers;     /* for each pixel; for a bagged kind, one from each member */
    bool *used;         /* for each feature */
    double *importance; /* for each feature: its share of the deviance that splits removed; all 0 without trees */
    void *state;
};

/* NULL for an unknown name. */
const TwModelKind *tw_model_kind(const char *name);

static inline int tw_member_count(const TwModelKind *kind, const TwModelSettings *settings)
{
    return kind->bagged ? settings->trees : 1;
}

size_t tw_model_record_size(const TwModelKind *kind);

/* Takes a reference to the members. NULL if they are damaged. */
TwModel *tw_model_new(const TwModelKind *kind, size_t feature_count, int class_count, GPtrArray *members);
void tw_model_free(TwModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwModel, tw_model_free)

typedef struct {
    const TwColumn *features; /* those that the model does not use may have no data */
    const uint32_t *rows;     /* which rows of the features to predict; none may hold nodata */
    size_t count;
    const uint8_t *in_bag; /* if not NULL, member m is left out for row i where in_bag[m x count + i] is set */
} TwQuery;

/* Sets values[i] to a value or the number of a class, or to NaN if every member is left out. `spread`, if not NULL,
 * gets the standard deviation among the members, or for classes the winner's share of the votes. */
void tw_model_predict(const TwModel *model, const TwQuery *query, float *values, float *spread);

/* The `in_bag` of a query for the rows at the given places in the training set. The caller frees it. */
uint8_t *tw_model_bags(const TwModel *model, const TwModelSettings *settings, const TwTrainingSet *set,
                       const uint32_t *places, size_t count);

/* Adds to increase[f] how much worse the model does, as a mean squared error or a share of wrong classes, once feature
 * f is shuffled among up to TW_BATCH rows. `labels` are those of the whole table. */
void tw_model_shuffle_features(const TwModel *model, const TwQuery *query, const float *labels, TwRandom *random,
                               double *increase);
