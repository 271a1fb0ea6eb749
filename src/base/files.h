/* Files that appear under their name only when they are whole. */
#pragma once

#include "base/error.h"
#include <stdint.h>

/* The hidden folder in each output folder. */
#define TW_WORK_FOLDER ".tilewood"

TW_CHECKED bool tw_make_folder(const char *path, GError **error);

/* Writes all of `data` to an open file. `path` is for the message. */
TW_CHECKED bool tw_write_all(int descriptor, const void *data, size_t size, const char *path, GError **error);

/* Makes sure that a file can grow by `size` bytes, and where the file system can, sets them aside. A size of 0 gives
 * back what was not used. */
TW_CHECKED bool tw_reserve_room(const char *path, uint64_t size, GError **error);

/* Flushes a finished draft to disk and renames it. */
TW_CHECKED bool tw_publish(const char *draft, const char *path, GError **error);

/* Replaces a small file in one step. */
TW_CHECKED bool tw_write_text(const char *path, const char *text, GError **error);
