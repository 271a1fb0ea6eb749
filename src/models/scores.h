/* For learners that give a pixel one value, or a score for each class. Private to models/. */
#pragma once

#include "models/model.h"

/* Zeros for a batch: score k of pixel i is at [k x TW_BATCH_STRIDE + i]. The caller frees them. */
float *tw_scores_new(const TwModel *model);

/* How scores become a confidence: by softmax, or as they are, cut to 0 to 1. */
typedef enum { TW_LOG_ODDS, TW_SHARES } TwScoreKind;

/* Sets the first answer to the value, or to the class with the highest score. A model of the combination TW_FINAL gets
 * a second: the confidence in that class, or 0. */
void tw_scores_conclude(const TwModel *model, const float *scores, size_t count, TwScoreKind kind, float *answers);
