#pragma once

#include "pipeline/job.h"

/* Not collective. Times a few blocks and trees, and scales them up to {core_hours, memory_bytes, disk_bytes, sbatch}.
 */
json_t *tw_forecast(TwJob *job, GError **error);
