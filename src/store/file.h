/* What all of our HDF5 files share. Private to store/.
 *
 * A TwFile5 remembers whether any call on it failed, so a writer checks once, when it closes the file. */
#pragma once

#include "base/column.h"
#include "base/error.h"

#include <hdf5.h>
#include <jansson.h>

/* Any HDF5 identifier, released at the end of its scope with g_auto(TwId). */
typedef hid_t TwId;

static inline void tw_id_release(hid_t id)
{
    if (id > 0)
        H5Idec_ref(id);
}
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(TwId, tw_id_release, H5I_INVALID_HID)

typedef struct {
    hid_t id;
    char *path;
    bool failed;
    int cause; /* errno at the first failure */
} TwFile5;

/* Notes a negative status, and passes it on. */
hid_t tw_file5_check(TwFile5 *file, hid_t status);

/* `format` says what the file is, such as "model". With a communicator, this and all later calls are collective. */
TW_CHECKED bool tw_file5_create(TwFile5 *file, const char *path, const char *format, const void *communicator,
                                GError **error);

/* Opens a file for reading, and refuses one of another format or a later version. */
TW_CHECKED bool tw_file5_open(TwFile5 *file, const char *path, const char *format, GError **error);

/* Closes a file that was written, and reports any failure since it was created. */
TW_CHECKED bool tw_file5_finish(TwFile5 *file, GError **error);

void tw_file5_clear(TwFile5 *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TwFile5, tw_file5_clear)

hid_t tw_file5_type(TwType type);

/* Properties for a new dataset, as netCDF-4 wants them and with no time stamps. */
hid_t tw_file5_dataset_properties(void);

/* Attributes from texts, numbers and lists of numbers. */
void tw_file5_set_attributes(TwFile5 *file, hid_t object, const json_t *attributes);

/* _FillValue, and scale_factor and add_offset where they are not 1 and 0. */
void tw_file5_describe_column(TwFile5 *file, hid_t dataset, TwColumn column);

/* Writes a whole list of values, with a checksum. The caller releases the dataset. */
hid_t tw_file5_write_list(TwFile5 *file, hid_t parent, const char *name, hid_t type, size_t count, const void *values);

/* A whole list, or NULL if it is missing, damaged or longer than the file could hold. Free it with g_free(). */
void *tw_file5_read_list(TwFile5 *file, const char *name, hid_t type, size_t *count);

/* A text attribute, or NULL. The caller frees it. */
char *tw_file5_text(hid_t object, const char *name);

/* A numeric attribute, or `absent`. */
double tw_file5_number(hid_t object, const char *name, double absent);

/* Each file holds its full description as JSON in the root attribute `description`. */
void tw_file5_set_description(TwFile5 *file, const json_t *description);
json_t *tw_file5_description(TwFile5 *file);
