#pragma once

#include <stdbool.h>

/* The version of every stored format. A file of an earlier version must always open; a later one is refused. */
enum { TW_FORMAT_VERSION = 1 };

const char *tw_hdf5_version(void);

/* Whether a file is an HDF5 file that Tilewood wrote. */
bool tw_is_stored_file(const char *path);
