#include "store/file.h"

#include "store/version.h"

#include <errno.h>

const char *tw_hdf5_version(void)
{
    return G_STRINGIFY(H5_VERS_MAJOR) "." G_STRINGIFY(H5_VERS_MINOR) "." G_STRINGIFY(H5_VERS_RELEASE);
}

void tw_hdf5_start(void)
{
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static hid_t access_properties(const void *communicator)
{
    tw_hdf5_start();
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false,
                        true); /* a file is complete before it gets its name, and many clusters cannot lock */
    if (communicator) {
        H5Pset_fapl_mpio(access, *(const MPI_Comm *)communicator, MPI_INFO_NULL);
        H5Pset_coll_metadata_write(access, true);
    }
    return access;
}

hid_t tw_file5_check(TwFile5 *file, hid_t status)
{
    if (status < 0 && !file->failed)
        file->cause = errno;
    file->failed |= status < 0;
    return status;
}

static bool fail_writing(const TwFile5 *file, GError **error)
{
    errno = file->cause ? file->cause : EIO;
    return tw_fail_errno(error, file->path, "write");
}

bool tw_file5_create(TwFile5 *file, const char *path, const char *format, const void *communicator, GError **error)
{
    g_auto(TwId) access = access_properties(communicator);
    g_auto(TwId) creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110);
    /* Nothing waits in a buffer: HDF5 1.14 crashes after closing a dataset that it could not flush. */
    H5Pset_cache(access, 0, 0, 0, 0);
    H5Pset_sieve_buf_size(access, 0);
    H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    H5Pset_obj_track_times(creation, false);
    *file = (TwFile5){.path = g_strdup(path)};
    file->id = tw_file5_check(file, H5Fcreate(path, H5F_ACC_TRUNC, creation, access));
    if (file->failed)
        return fail_writing(file, error);
    json_auto_t *attributes = json_pack("{ss+ si}", "format", "tilewood ", format, "format_version", TW_FORMAT_VERSION);
    tw_file5_set_attributes(file, file->id, attributes);
    return true;
}

bool tw_file5_open(TwFile5 *file, const char *path, const char *format, GError **error)
{
    g_auto(TwId) access = access_properties(NULL);
    *file = (TwFile5){.id = H5Fopen(path, H5F_ACC_RDONLY, access), .path = g_strdup(path)};
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return tw_fail(error, TW_ERROR_INPUT, "%s: no such file", path);
    g_autofree char *found = file->id < 0 ? NULL : tw_file5_text(file->id, "format");
    g_autofree char *wanted = g_strconcat("tilewood ", format, NULL);
    if (g_strcmp0(found, wanted) != 0)
        return tw_fail(error, TW_ERROR_INPUT, "%s: not a Tilewood %s, or a damaged one", path, format);
    double version = tw_file5_number(file->id, "format_version", 0);
    return (version >= 1 && version <= TW_FORMAT_VERSION) ||
           tw_fail(error, TW_ERROR_INPUT, "%s: has format version %g, and this Tilewood reads up to %d; upgrade it",
                   path, version, TW_FORMAT_VERSION);
}

bool tw_is_stored_file(const char *path)
{
    g_auto(TwId) access = access_properties(NULL);
    g_auto(TwId) file = H5Fopen(path, H5F_ACC_RDONLY, access);
    g_autofree char *format = tw_file5_text(file, "format");
    return format && g_str_has_prefix(format, "tilewood ");
}

bool tw_file5_finish(TwFile5 *file, GError **error)
{
    tw_file5_check(file, H5Fclose(file->id));
    file->id = H5I_INVALID_HID;
    return !file->failed || fail_writing(file, error);
}

void tw_file5_clear(TwFile5 *file)
{
    if (file->id > 0)
        H5Fclose(file->id);
    g_free(file->path);
    *file = (TwFile5){0};
}

hid_t tw_file5_type(TwType type)
{
    const hid_t types[] = {[TW_UINT8] = H5T_NATIVE_UINT8,
                           [TW_UINT16] = H5T_NATIVE_UINT16,
                           [TW_INT16] = H5T_NATIVE_INT16,
                           [TW_INT32] = H5T_NATIVE_INT32,
                           [TW_FLOAT32] = H5T_NATIVE_FLOAT};
    return types[type];
}

hid_t tw_file5_dataset_properties(void)
{
    hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_attr_creation_order(properties, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    H5Pset_obj_track_times(properties, false);
    return properties;
}

/* A count of 0 makes a scalar. */
static void write_attribute(TwFile5 *file, hid_t object, const char *name, hid_t type, hsize_t count,
                            const void *values)
{
    g_auto(TwId) space = count ? H5Screate_simple(1, &count, NULL) : H5Screate(H5S_SCALAR);
    g_auto(TwId) attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    tw_file5_check(file, H5Awrite(attribute, type, values));
}

static void write_text(TwFile5 *file, hid_t object, const char *name, const char *text)
{
    g_auto(TwId) type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, MAX(strlen(text), 1));
    H5Tset_cset(type, g_str_is_ascii(text) ? H5T_CSET_ASCII : H5T_CSET_UTF8);
    write_attribute(file, object, name, type, 0, text);
}

static void write_numbers(TwFile5 *file, hid_t object, const char *name, const json_t *value)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    g_autofree double *reals = g_new(double, count + 1);
    g_autofree int32_t *integers = g_new(int32_t, count + 1);
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        reals[i] = json_number_value(item);
        integers[i] = (int32_t)json_integer_value(item);
        whole &= json_is_integer(item);
    }
    write_attribute(file, object, name, whole ? H5T_NATIVE_INT32 : H5T_NATIVE_DOUBLE, json_array_size(value),
                    whole ? (void *)integers : reals);
}

void tw_file5_set_attributes(TwFile5 *file, hid_t object, const json_t *attributes)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)attributes, name, value) {
        if (json_is_string(value))
            write_text(file, object, name, json_string_value(value));
        else
            write_numbers(file, object, name, value);
    }
}

void tw_file5_describe_column(TwFile5 *file, hid_t dataset, TwColumn column)
{
    write_attribute(file, dataset, "_FillValue", tw_file5_type(column.type), 1, tw_type_nodata(column.type));
    if (column.scale != 1 || column.offset != 0)
        write_attribute(file, dataset, "scale_factor", H5T_NATIVE_DOUBLE, 0, &column.scale);
    if (column.offset != 0)
        write_attribute(file, dataset, "add_offset", H5T_NATIVE_DOUBLE, 0, &column.offset);
}

hid_t tw_file5_write_list(TwFile5 *file, hid_t parent, const char *name, hid_t type, size_t count, const void *values)
{
    hsize_t size = count, chunk = (count + count / (1 << 17)) / (count / (1 << 17) + 1);
    g_auto(TwId) space = H5Screate_simple(1, &size, NULL);
    g_auto(TwId) properties = tw_file5_dataset_properties();
    if (count > 0) {
        H5Pset_chunk(properties, 1, &chunk);
        H5Pset_fletcher32(properties);
    }
    hid_t dataset = H5Dcreate2(parent, name, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    if (count > 0)
        tw_file5_check(file, H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    tw_file5_check(file, H5Dflush(dataset));
    return dataset;
}

void *tw_file5_read_list(TwFile5 *file, const char *name, hid_t type, size_t *count)
{
    g_auto(TwId) dataset = H5Dopen2(file->id, name, H5P_DEFAULT);
    g_auto(TwId) space = H5Dget_space(dataset);
    hssize_t points = H5Sget_simple_extent_npoints(space);
    hsize_t file_size = 0;
    H5Fget_filesize(file->id, &file_size);
    if (space < 0 || points < 0 || (hsize_t)points > file_size)
        return NULL;
    *count = (size_t)points;
    g_autofree void *values = g_malloc0(*count * H5Tget_size(type) + 1);
    return H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0 ? NULL : g_steal_pointer(&values);
}

static hid_t open_single_attribute(hid_t object, const char *name)
{
    g_auto(TwId) attribute = H5Aopen(object, name, H5P_DEFAULT);
    g_auto(TwId) space = H5Aget_space(attribute);
    return H5Sget_simple_extent_npoints(space) == 1 && H5Iinc_ref(attribute) > 0 ? attribute : H5I_INVALID_HID;
}

char *tw_file5_text(hid_t object, const char *name)
{
    g_auto(TwId) attribute = open_single_attribute(object, name);
    g_auto(TwId) type = H5Aget_type(attribute);
    if (H5Tget_class(type) != H5T_STRING || H5Tis_variable_str(type) != 0)
        return NULL;
    g_autofree char *text = g_malloc0(H5Tget_size(type) + 1);
    return H5Aread(attribute, type, text) < 0 ? NULL : g_steal_pointer(&text);
}

double tw_file5_number(hid_t object, const char *name, double absent)
{
    g_auto(TwId) attribute = open_single_attribute(object, name);
    double number = 0;
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, &number) < 0 ? absent : number;
}

void tw_file5_set_description(TwFile5 *file, const json_t *description)
{
    g_autofree char *text = json_dumps(description, JSON_COMPACT | JSON_ENSURE_ASCII);
    write_text(file, file->id, "description", text);
}

json_t *tw_file5_description(TwFile5 *file)
{
    g_autofree char *text = tw_file5_text(file->id, "description");
    return text ? json_loads(text, 0, NULL) : NULL;
}
