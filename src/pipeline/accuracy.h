/* Accuracy as the summary has it. The caller owns what these return. */
#pragma once

#include "stats/confusion.h"

#include <jansson.h>

/* `classes` is NULL for values. */
json_t *tw_accuracy_json(const float *mapped, const float *reference, size_t count, const json_t *classes);

/* RMSE, or the share of pixels in the wrong class: the less the better. */
double tw_accuracy_loss(const json_t *accuracy);

json_t *tw_confusion_json(TwConfusion confusion, const json_t *classes);
