/* The keys of a config. Each layer operation declares its own beside its code, in graph/. */
#pragma once

#include "config/option.h"

extern const TwOption tw_job_options[];
