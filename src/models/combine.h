/* Makes one prediction of a model's answers. Private to models/. */
#pragma once

#include "base/isa.h"
#include "models/model.h"

/* An answer of infinity is left out. `values` and `spread` have room for a whole batch. */
TW_DECLARE_KERNEL(void, tw_combine,
                  (const TwModel *model, const float *answers, size_t count, float *values, float *spread));
