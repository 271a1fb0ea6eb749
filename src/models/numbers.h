/* What the learners that are not trees share: a member is a list of floats, and features are scaled to a mean of 0 and
 * a standard deviation of 1. Private to models/. */
#pragma once

#include "models/model.h"

extern const TwBand tw_number_fields[];

static inline void tw_put_number(GByteArray *records, double number)
{
    g_byte_array_append(records, (const guint8 *)&(float){(float)number}, sizeof(float));
}

/* Scales the rows in place, and labels too if they are values. A member starts with what this appends: a centre and a
 * factor for each feature, and then for the labels. */
void tw_standardise(TwDenseSet *dense, const TwTrainingSet *set, GByteArray *records);

/* What a least-squares learner fits: the value, or 1 for a row's class and 0 for the others. */
static inline size_t tw_response_count(int class_count)
{
    return (size_t)MAX(class_count, 1);
}

static inline double tw_response(int class_count, float label, size_t response)
{
    return class_count > 0 ? label == (float)response : label;
}

/* A member's numbers, read from the start. Past the end or after a number that makes no sense, `sound` is false. */
typedef struct {
    const float *at;
    size_t left;
    bool sound;
    const float *scaling;
} TwNumbers;

TwNumbers tw_member_numbers(const TwModel *model, size_t member);
const float *tw_take_numbers(TwNumbers *numbers, size_t count);

/* A whole number below `limit`. */
size_t tw_take_count(TwNumbers *numbers, size_t limit);

/* The batch's features, scaled, as in a batch and with zeros up to the next multiple of TW_STRIP pixels. Free them with
 * tw_free_aligned(). */
enum { TW_STRIP = 64 };
float *tw_scaled_batch(const TwModel *model, const float *scaling, const TwBatch *batch);

/* As tw_scores_conclude(), with a value put back on the scale of the labels. */
void tw_conclude_scaled(const TwModel *model, const float *scaling, float *scores, size_t count, float *answers);
