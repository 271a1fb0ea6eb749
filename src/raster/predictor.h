#pragma once

#include "base/isa.h"

/* Undoes TIFF's horizontal differencing on `rows` rows of `width` 16-bit samples, in place. */
TW_DECLARE_KERNEL(void, tw_undo_predictor, (uint16_t * samples, size_t width, size_t rows));
