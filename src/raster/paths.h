/* Folders, patterns and archives, on disk or behind GDAL's virtual paths such as /vsis3/. */
#pragma once

#include "base/error.h"
#include "base/key.h"

typedef enum { TW_PATH_MISSING, TW_PATH_FILE, TW_PATH_FOLDER } TwPathKind;

TwPathKind tw_path_kind(const char *path);

/* Whether a name ends in one of the endings, which are separated by '|', in any letter case. */
bool tw_path_ends_in(const char *path, const char *endings);

/* The path under which an archive (.tar, .tar.gz, .tgz, .zip) reads as a folder, or NULL for other files. */
char *tw_path_inside_archive(const char *path);

/* Called for each entry that is not hidden. `identity` tells folders apart that links lead to by several paths. */
typedef void (*TwEntryFunction)(void *context, const char *name, bool is_folder, const TwKey *identity);

TW_CHECKED bool tw_path_list(const char *folder, TwEntryFunction visit, void *context, GError **error);

/* Appends the paths that match a pattern, in order. A path that exists matches itself, whatever it holds. */
TW_CHECKED bool tw_path_glob(const char *pattern, GPtrArray *paths, GError **error);

/* Appends paths that GDAL opens for each match of a pattern: a .gz file is read in place, and a folder or archive gives
 * its files that have one of the endings. Output folders are passed over. */
TW_CHECKED bool tw_path_expand(const char *pattern, const char *endings, GPtrArray *paths, GError **error);

/* Adds a file's name, size and time of change to a key, and those of sidecar files that alter its meaning. */
void tw_path_stamp(const char *path, TwKey *key);

/* A whole file of at most `limit` bytes, followed by a NUL that its size does not count. */
GBytes *tw_path_read(const char *path, size_t limit, GError **error);
