/* Permutation importance, and the choice of features by it. Only training rows have a say. */
#pragma once

#include "pipeline/trained.h"

/* Collective. {"importance": a number for each feature, "chosen": their places, "steps": [features, error]}, each only
 * if the config's model calls for it. With `for_report`, importance is also measured where nothing is chosen by it. */
json_t *tw_rank_features(TwJob *job, const TwInputs *inputs, const TwConfig *config, const TwSamples *samples,
                         bool for_report, GError **error);

/* A fit of all training rows with the features that a ranking chose. */
TwFit *tw_fit_chosen(const TwConfig *config, const TwSamples *samples, const json_t *ranking, GError **error);

/* A model of the `count` features that are the most important in one model of a fit of all features. */
TwTrained *tw_train_choosing(const TwFit *all, size_t count, GError **error);

/* The accuracy of keeping as many features as a fit has, by folds of its rows that each choose their own. */
json_t *tw_score_choice(const TwFit *chosen, GError **error);
