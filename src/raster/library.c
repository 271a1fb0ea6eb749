#include "raster/library.h"

#include <cpl_conv.h>
#include <gdal.h>

static void set_default(const char *option, const char *value)
{
    if (!CPLGetConfigOption(option, NULL))
        CPLSetConfigOption(option, value);
}

void tw_gdal_start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    /* Each error is reported by the call that met it, once, with the file's name. */
    CPLSetErrorHandler(CPLQuietErrorHandler);
    set_default("GDAL_DISABLE_READDIR_ON_OPEN", "TRUE"); /* finds sidecar files without listing a large folder */
    set_default("GTIFF_SRS_SOURCE", "GEOKEYS");          /* Collection 1 names EPSG:4326 but has another ellipsoid */
    set_default("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO"); /* never write beside the user's files */
    set_default("GDAL_CACHEMAX", "48");
    set_default("GDAL_HTTP_MAX_RETRY", "3");
    set_default("GDAL_HTTP_RETRY_DELAY", "1");
    set_default("GDAL_HTTP_TIMEOUT", "120");
    GDALAllRegister();
}

bool tw_gdal_fail(GError **error, TwErrorCode code, const char *path, const char *what)
{
    const char *detail = CPLGetLastErrorType() >= CE_Failure ? CPLGetLastErrorMsg() : "";
    g_set_error(error, TW_ERROR, (int)code, *detail ? "%s: %s (%s)" : "%s: %s%s", path, what, detail);
    CPLErrorReset();
    return false;
}

const char *tw_gdal_version(void)
{
    return GDALVersionInfo("RELEASE_NAME");
}
