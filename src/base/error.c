#include "base/error.h"

#include "tilewood/tilewood.h"

#include <errno.h>

GQuark tw_error_quark(void)
{
    return g_quark_from_static_string("tilewood");
}

bool tw_fail_errno(GError **error, const char *path, const char *action)
{
    int cause = errno;
    bool full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
    return tw_fail(error, TW_ERROR_FAILED, "%s: cannot %s: %s%s", path, action, g_strerror(cause),
                   full ? ". The disk is full: make room and run the same command to carry on" : "");
}

int tw_exit_status(const GError *error)
{
    return !error                            ? TW_FAILED
           : error->code == TW_ERROR_USAGE   ? TW_BAD_USAGE
           : error->code == TW_ERROR_STOPPED ? TW_STOPPED
                                             : TW_FAILED;
}
