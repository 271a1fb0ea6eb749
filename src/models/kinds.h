/* The kinds of model. Private to models/. */
#pragma once

#include "models/model.h"

extern const TwModelKind tw_bagged_trees, tw_random_forest, tw_regularised_forest, tw_threshold, tw_boosted_trees,
    tw_support_vectors, tw_learning_machine, tw_bagged_splines, tw_network_answers;

/* threshold.c: a tree of one split. */
bool tw_train_threshold(const TwModelSettings *settings, const TwTrainingSet *set, int member, GByteArray *records,
                        GError **error);
