/* Results of tasks, kept on disk under the key of their inputs. A task whose key is there is not done again, which is
 * all there is to resuming a run, adding a tile or changing a setting.
 *
 * A journal is a folder with a file for each run and rank. Every rank holds the same index of it. */
#pragma once

#include "cluster/records.h"
#include "cluster/tasks.h"

typedef struct TwJournal TwJournal;

typedef enum {
    TW_JOURNAL_BULK,       /* large results that can be worked out again: checksummed only when they are read */
    TW_JOURNAL_DURABLE,    /* flushed to disk as the run goes, and checksummed when the journal is opened */
    TW_JOURNAL_COMPRESSED, /* durable, and deflated */
} TwJournalKind;

/* Collective. Reads what earlier runs left. */
TwJournal *tw_journal_open(const char *folder, TwJournalKind kind, GError **error);
void tw_journal_close(TwJournal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TwJournal, tw_journal_close)

/* Where a result lies, or NULL. A result that is asked for is in use, and tw_journal_prune() spares it. */
const TwRecord *tw_journal_find(TwJournal *journal, TwKey key);

/* A result that must be there. */
GBytes *tw_journal_read(TwJournal *journal, TwKey key, GError **error);

/* Appends a result from this rank. `tallies` may be NULL. Others can find it after tw_journal_share(). */
TW_CHECKED bool tw_journal_append(TwJournal *journal, TwKey key, const void *data, size_t size, const uint64_t *tallies,
                                  GError **error);

/* Collective. Flushes what the ranks appended and adds it to the index of each. */
TW_CHECKED bool tw_journal_share(TwJournal *journal, GError **error);

/* As TwTaskFunction, with TW_TALLIES counts to set. */
typedef bool (*TwJournalledFunction)(void *context, size_t task, GByteArray *result, uint64_t *tallies, GError **error);

/* Collective. Does those of the tasks whose key is not in the journal, with `run` in place of tasks->run. */
TW_CHECKED bool tw_journal_map(TwJournal *journal, const TwTasks *tasks, const TwKey *keys, TwJournalledFunction run,
                               GError **error);

/* The tasks that tw_journal_map() has done and found done, since the journal was opened. */
void tw_journal_count(const TwJournal *journal, uint64_t *done, uint64_t *reused);

/* Collective. Deletes the files that hold no result in use, or with `everything` all of them. */
void tw_journal_prune(TwJournal *journal, bool everything);
