/* .tilewood/status.json, which a run keeps up to date for `tilewood status`. */
#pragma once

#include "pipeline/folder.h"

/* On the root: records progress from now on. */
void tw_status_begin(const TwFolder *folder, const char *last_stage);

/* On the root: records how the run ended. `failure` is NULL if it finished. */
void tw_status_end(const GError *failure);
