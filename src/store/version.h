#pragma once

#include <stdbool.h>

/* The version of every stored format. A file of an earlier version must always open; a later one is refused. */
enum { TW_FORMAT_VERSION = 1 };

/* HDF5 crashes when it shuts down over a file that it failed to close, as on a full disk. This keeps it from shutting
 * down at exit and, if it is called before MPI starts, with MPI. */
void tw_hdf5_start(void);

const char *tw_hdf5_version(void);

/* Whether a file is an HDF5 file that Tilewood wrote. */
bool tw_is_stored_file(const char *path);
