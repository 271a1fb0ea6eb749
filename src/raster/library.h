/* Starting GDAL and turning its errors into ours. */
#pragma once

#include "base/error.h"

/* Every entry to raster/ that needs drivers calls this; only the first call costs anything. */
void tw_gdal_start(void);

/* Fails with "PATH: WHAT" and GDAL's own account of the last error. Always false. */
bool tw_gdal_fail(GError **error, TwErrorCode code, const char *path, const char *what);

const char *tw_gdal_version(void);
