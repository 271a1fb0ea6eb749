#include "store/model_file.h"

#include "base/bytes.h"
#include "store/file.h"

static const TwModelKind *kind_of(const json_t *description)
{
    const char *name = json_string_value(json_object_get(description, "kind"));
    return name ? tw_model_kind(name) : NULL;
}

static hid_t record_type(const TwModelKind *kind)
{
    hid_t type = H5Tcreate(H5T_COMPOUND, tw_model_record_size(kind));
    size_t offset = 0;
    for (const TwBand *field = kind->fields; field->name; offset += tw_type_size(field++->column.type))
        H5Tinsert(type, field->name, offset, tw_file5_type(field->column.type));
    return type;
}

bool tw_model_save(const GPtrArray *members, const json_t *description, const char *path, GError **error)
{
    const TwModelKind *kind = kind_of(description);
    g_autoptr(GByteArray) records = g_byte_array_new();
    g_autofree uint64_t *ends = g_new(uint64_t, members->len);
    for (guint i = 0; i < members->len; i++) {
        tw_put(records, g_bytes_get_data(members->pdata[i], NULL), g_bytes_get_size(members->pdata[i]));
        ends[i] = records->len / tw_model_record_size(kind);
    }
    g_auto(TwFile5) file = {0};
    if (!tw_file5_create(&file, path, "model", NULL, error))
        return false;
    g_auto(TwId) type = record_type(kind);
    tw_file5_set_description(&file, description);
    tw_id_release(tw_file5_write_list(&file, file.id, "records", type, ends[members->len - 1], records->data));
    tw_id_release(tw_file5_write_list(&file, file.id, "member_ends", H5T_NATIVE_UINT64, members->len, ends));
    return tw_file5_finish(&file, error);
}

static GPtrArray *read_members(TwFile5 *file, const TwModelKind *kind)
{
    size_t record_count = 0, member_count = 0, size = tw_model_record_size(kind);
    g_auto(TwId) type = record_type(kind);
    g_autofree char *records = tw_file5_read_list(file, "records", type, &record_count);
    g_autofree uint64_t *ends = tw_file5_read_list(file, "member_ends", H5T_NATIVE_UINT64, &member_count);
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (!records || !ends)
        return NULL;
    for (size_t i = 0, start = 0; i < member_count; start = ends[i++]) {
        if (ends[i] < start || ends[i] > record_count)
            return NULL;
        g_ptr_array_add(members, g_bytes_new(records + start * size, (ends[i] - start) * size));
    }
    return g_steal_pointer(&members);
}

GPtrArray *tw_model_load(const char *path, json_t **description, GError **error)
{
    g_auto(TwFile5) file = {0};
    if (!tw_file5_open(&file, path, "model", error))
        return NULL;
    json_auto_t *found = tw_file5_description(&file);
    GPtrArray *members = kind_of(found) ? read_members(&file, kind_of(found)) : NULL;
    if (!members)
        return tw_fail_null(error, TW_ERROR_INPUT, "%s: the model is damaged", path);
    *description = json_incref(found);
    return members;
}
