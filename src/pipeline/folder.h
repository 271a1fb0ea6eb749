/* The output folder: its lock, and a manifest of the files that we wrote there and what from.
 *
 * Working files live in its hidden folder .tilewood. A file that the manifest does not list is the user's. */
#pragma once

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"

typedef struct {
    char *path, *work;
    int lock;
    json_t *state;  /* the root's: "files", and anything else that should outlive the run */
    json_t *inputs; /* the names that the job reads, which are never replaced or deleted */
    json_t *seen;   /* the names that this run has written or found current */
    bool changed;   /* whether it has written any */
} TwFolder;

/* Collective. Makes the folder if need be. Fails if another run has it. */
TwFolder *tw_folder_open(const char *path, GError **error);
void tw_folder_close(TwFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwFolder, tw_folder_close)

/* Notes as inputs all texts in some settings that are paths of files in the folder. */
void tw_folder_note_inputs(TwFolder *folder, json_t *settings);

/* Whether a run holds the folder now. For another process than the one that does. */
bool tw_folder_is_locked(const char *path);

/* The caller frees these. A draft is where a file is written before it is published. */
char *tw_folder_file(const TwFolder *folder, const char *name);
char *tw_folder_draft(const TwFolder *folder, const char *name);

/* Collective. Whether the file is there and was made under this key. Only tables and shapes may have been changed
 * since. */
bool tw_folder_is_current(TwFolder *folder, const char *name, TwKey key);

/* The rest is for the root alone. */

/* Gives a draft its name. A table or shapes that the user changed are moved aside. `notes`, which may be NULL, are kept
 * in the manifest. */
TW_CHECKED bool tw_folder_publish(TwFolder *folder, const char *name, TwKey key, json_t *notes, GError **error);
TW_CHECKED bool tw_folder_write(TwFolder *folder, const char *name, TwKey key, const char *text, GError **error);
bool tw_folder_has(const TwFolder *folder, const char *name);
json_t *tw_folder_notes(const TwFolder *folder, const char *name);
TW_CHECKED bool tw_folder_save_state(TwFolder *folder, GError **error);

/* Deletes files of ours with one of the endings that this run has not seen and the user has not changed. */
void tw_folder_remove_outdated(TwFolder *folder, const char *endings);

/* For files of ours that this run has not seen, and that are too dear to delete. `current` may be NULL. */
void tw_folder_warn_of_leftovers(const TwFolder *folder, const char *pattern, const TwKey *current);
