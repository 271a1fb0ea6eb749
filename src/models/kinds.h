/* The kinds of model. Private to models/. */
#pragma once

#include "models/model.h"

extern const TwModelKind tw_bagged_trees, tw_random_forest, tw_boosted_trees;
