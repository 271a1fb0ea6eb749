/* Files that appear under their name only when they are whole. */
#pragma once

#include "base/error.h"

TW_CHECKED bool tw_make_folder(const char *path, GError **error);

/* Writes all of `data` to an open file. `path` is for the message. */
TW_CHECKED bool tw_write_all(int descriptor, const void *data, size_t size, const char *path, GError **error);

/* Flushes a finished draft to disk and renames it. */
TW_CHECKED bool tw_publish(const char *draft, const char *path, GError **error);

/* Replaces a small file in one step. */
TW_CHECKED bool tw_write_text(const char *path, const char *text, GError **error);
