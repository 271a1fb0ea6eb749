/* What a config asks to be mapped. Nothing here is collective. */
#pragma once

#include "config/config.h"

bool tw_has_reference(const TwConfig *config);

/* Whether the model comes from a file, with nothing to learn. */
bool tw_is_pretrained(const TwConfig *config);

/* Whether the job detects change and has no model. */
bool tw_is_only_change(const TwConfig *config);

/* The groups or bands of `change.before` or `change.after`, as a list that the caller owns. */
json_t *tw_change_side(const TwConfig *config, bool after);

/* The list of features, which the caller owns, or NULL for every group. */
json_t *tw_feature_names(const TwConfig *config);

/* The epochs that each get a map. There are none if a feature names its epoch, as then one map is made of several. */
const json_t *tw_mapped_epochs(const TwConfig *config);

/* Fails on settings that this kind of job would ignore. */
TW_CHECKED bool tw_check_scope(const TwConfig *config, GError **error);

/* Fails, with a line for each, if files are missing that would be needed only once the map is made. */
TW_CHECKED bool tw_check_late_files(const TwConfig *config, GError **error);
