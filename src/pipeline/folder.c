#include "pipeline/folder.h"

#include "base/files.h"
#include "base/message.h"
#include "cluster/cluster.h"
#include "raster/paths.h"
#include "store/version.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

char *tw_folder_file(const TwFolder *folder, const char *name)
{
    return g_build_filename(folder->path, name, NULL);
}

char *tw_folder_draft(const TwFolder *folder, const char *name)
{
    return g_strconcat(folder->work, "/draft-", name, NULL);
}

/* The kernel drops the lock when its holder dies, so there is never one to remove. */
static bool take_lock(TwFolder *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder->work, "lock", NULL);
    folder->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (folder->lock < 0)
        return tw_fail_errno(error, folder->path, "write");
    if (fcntl(folder->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return true;
    if (errno == EAGAIN || errno == EACCES)
        return tw_fail(error, TW_ERROR_FAILED,
                       "%s: another run is using this output folder; wait for it, or choose another `output`",
                       folder->path);
    tw_warn("%s: this file system has no locks, so make sure that no other run uses the folder", folder->path);
    return true;
}

bool tw_folder_is_locked(const char *path)
{
    g_autofree char *lock = g_build_filename(path, TW_WORK_FOLDER, "lock", NULL);
    int descriptor = open(lock, O_RDONLY | O_CLOEXEC);
    struct flock probe = {.l_type = F_RDLCK};
    bool locked = descriptor >= 0 && fcntl(descriptor, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
    if (descriptor >= 0)
        close(descriptor);
    return locked;
}

static json_t *manifest(const TwFolder *folder)
{
    return json_object_get(folder->state, "files");
}

/* Our files name us near their start, which tells them from the user's when .tilewood has been deleted. */
static bool bears_our_mark(const char *path)
{
    char start[1024] = {0};
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(start, 1, sizeof start - 1, file) : 0;
    if (file)
        fclose(file);
    bool text = size > 0 &&
                (strstr(start, "\"tilewood\":") || strstr(start, ">tilewood<") || strstr(start, "content=\"tilewood"));
    return text || tw_is_stored_file(path);
}

static bool may_write(const TwFolder *folder, const char *name, GError **error)
{
    g_autofree char *path = tw_folder_file(folder, name);
    if (json_object_get(folder->inputs, name))
        return tw_fail(error, TW_ERROR_USAGE,
                       "%s: is an input of this job, which would also write it; move it out of the output folder",
                       path);
    return !g_file_test(path, G_FILE_TEST_EXISTS) || json_object_get(manifest(folder), name) || bears_our_mark(path) ||
           tw_fail(error, TW_ERROR_FAILED,
                   "%s: is in the way, and Tilewood has no record of writing it; move it, or choose another `output`",
                   path);
}

static bool load_state(TwFolder *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder->work, "state.json", NULL);
    folder->state = json_load_file(path, 0, NULL);
    if (!json_is_object(manifest(folder))) {
        json_decref(folder->state);
        folder->state = json_pack("{s{}}", "files");
    }
    for (const char *const *name = (const char *const[]){"mosaic.h5", "summary.json", "report.html", NULL}; *name;
         name++)
        if (!may_write(folder, *name, error))
            return false;
    return true;
}

TwFolder *tw_folder_open(const char *path, GError **error)
{
    g_autoptr(TwFolder) folder = g_new(TwFolder, 1);
    *folder = (TwFolder){
        g_strdup(path), g_build_filename(path, TW_WORK_FOLDER, NULL), -1, NULL, json_object(), json_object(), false};
    bool opened =
        !tw_is_root() || (tw_make_folder(folder->work, error) && take_lock(folder, error) && load_state(folder, error));
    return tw_agree(opened, error) ? g_steal_pointer(&folder) : NULL;
}

void tw_folder_close(TwFolder *folder)
{
    if (folder->lock >= 0)
        close(folder->lock);
    json_decref(folder->state);
    json_decref(folder->seen);
    json_decref(folder->inputs);
    g_free(folder->path);
    g_free(folder->work);
    g_free(folder);
}

void tw_folder_note_inputs(TwFolder *folder, json_t *settings)
{
    const char *key = NULL, *text = json_string_value(settings);
    json_t *value = NULL;
    json_object_foreach (settings, key, value)
        tw_folder_note_inputs(folder, value);
    TW_JSON_EACH (item, settings)
        tw_folder_note_inputs(folder, item);
    g_autofree char *name = text && g_path_is_absolute(text) ? g_path_get_basename(text) : NULL;
    g_autofree char *own = name ? tw_folder_file(folder, name) : NULL;
    struct stat given, ours;
    if (name && stat(text, &given) == 0 && stat(own, &ours) == 0 && given.st_dev == ours.st_dev &&
        given.st_ino == ours.st_ino)
        json_object_set(folder->inputs,
                        g_str_has_suffix(name, ".vrt") && json_object_get(manifest(folder), name) ? "mosaic.h5" : name,
                        json_true());
}

static json_t *file_stamp(const TwFolder *folder, const char *name)
{
    g_autofree char *path = tw_folder_file(folder, name);
    struct stat status;
    return stat(path, &status) == 0 ? json_pack("[III]", (json_int_t)status.st_size, (json_int_t)status.st_mtim.tv_sec,
                                                (json_int_t)status.st_mtim.tv_nsec)
                                    : NULL;
}

static bool is_untouched(const TwFolder *folder, const char *name)
{
    json_auto_t *stamp = file_stamp(folder, name);
    return json_equal(stamp, json_object_get(json_object_get(manifest(folder), name), "stamp"));
}

/* Tables and shapes are there to be labelled and annotated, so their contents are noted. NULL for any other file. */
static json_t *file_digest(const TwFolder *folder, const char *name)
{
    g_autofree char *path = tw_folder_file(folder, name);
    g_autoptr(GMappedFile) file = tw_path_ends_in(name, ".csv|.gpkg") ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    if (!file || g_mapped_file_get_length(file) == 0)
        return NULL;
    TwKey key = tw_key("contents");
    tw_key_add(&key, g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    g_autofree char *text = tw_key_to_text(key);
    return json_string(text);
}

static bool is_edited(const TwFolder *folder, const char *name)
{
    const json_t *entry = json_object_get(manifest(folder), name);
    json_auto_t *digest = entry && !is_untouched(folder, name) ? file_digest(folder, name) : NULL;
    return digest && !json_equal(digest, json_object_get(entry, "digest")) &&
           !json_equal(digest, json_object_get(entry, "replaces"));
}

static bool keep_edits(const TwFolder *folder, const char *name, GError **error)
{
    g_autofree char *path = tw_folder_file(folder, name);
    g_autofree char *kept = NULL;
    for (int copy = 1; !kept || g_file_test(kept, G_FILE_TEST_EXISTS); copy++) {
        g_free(kept);
        kept = g_strdup_printf("%s/edited-%d-%s", folder->path, copy, name);
    }
    tw_warn("%s was changed by hand, and is kept as %s", path, kept);
    return rename(path, kept) == 0 || tw_fail_errno(error, kept, "write");
}

bool tw_folder_is_current(TwFolder *folder, const char *name, TwKey key)
{
    g_autofree char *text = tw_key_to_text(key);
    bool current = tw_is_root() && tw_json_is(json_object_get(manifest(folder), name), "key", text) &&
                   (is_untouched(folder, name) || is_edited(folder, name));
    tw_broadcast(&current, sizeof current);
    if (current)
        json_object_set(folder->seen, name, json_true());
    return current;
}

bool tw_folder_save_state(TwFolder *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder->work, "state.json", NULL);
    g_autofree char *text = json_dumps(folder->state, JSON_COMPACT);
    return tw_write_text(path, text, error);
}

bool tw_folder_publish(TwFolder *folder, const char *name, TwKey key, json_t *notes, GError **error)
{
    g_autofree char *draft = tw_folder_draft(folder, name);
    g_autofree char *path = tw_folder_file(folder, name);
    g_autofree char *text = tw_key_to_text(key);
    g_autofree char *draft_name = g_strconcat(TW_WORK_FOLDER "/draft-", name, NULL);
    if (!may_write(folder, name, error) || (is_edited(folder, name) && !keep_edits(folder, name, error)))
        return false;
    /* Renaming keeps the stamp, so the manifest can go first: a kill in between leaves a file that is just not current.
     */
    json_object_set_new(manifest(folder), name,
                        json_pack("{ss so? so* so* sO*}", "key", text, "stamp", file_stamp(folder, draft_name),
                                  "digest", file_digest(folder, draft_name), "replaces", file_digest(folder, name),
                                  "notes", notes));
    json_object_set(folder->seen, name, json_true());
    folder->changed = true;
    return tw_folder_save_state(folder, error) && tw_publish(draft, path, error);
}

bool tw_folder_write(TwFolder *folder, const char *name, TwKey key, const char *text, GError **error)
{
    g_autofree char *draft = tw_folder_draft(folder, name);
    unlink(draft);
    return tw_write_text(draft, text, error) && tw_folder_publish(folder, name, key, NULL, error);
}

bool tw_folder_has(const TwFolder *folder, const char *name)
{
    return is_untouched(folder, name);
}

json_t *tw_folder_notes(const TwFolder *folder, const char *name)
{
    return json_object_get(json_object_get(manifest(folder), name), "notes");
}

void tw_folder_remove_outdated(TwFolder *folder, const char *endings)
{
    const char *name = NULL;
    json_t *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe (manifest(folder), next, name, entry) {
        if (json_object_get(folder->seen, name) || json_object_get(folder->inputs, name) ||
            !tw_path_ends_in(name, endings) || strchr(name, '/'))
            continue;
        g_autofree char *path = tw_folder_file(folder, name);
        if (is_untouched(folder, name) && unlink(path) == 0)
            json_object_del(manifest(folder), name);
    }
}

void tw_folder_warn_of_leftovers(const TwFolder *folder, const char *pattern, const TwKey *current)
{
    g_autofree char *key = current ? tw_key_to_text(*current) : g_strdup("");
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (manifest(folder), name, entry)
        if (g_pattern_match_simple(pattern, name) && !tw_json_is(entry, "key", key) &&
            !json_object_get(folder->seen, name) && !json_object_get(folder->inputs, name) &&
            is_untouched(folder, name))
            tw_warn("%s/%s is from an earlier run, and does not belong with these results", folder->path, name);
}
