#include "cluster/journal.h"

#include "base/bytes.h"
#include "base/files.h"
#include "base/meter.h"
#include "cluster/cluster.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* A killed process loses nothing that it wrote. A node that dies loses at most this many seconds of results. */
static const double FLUSH_SECONDS = 5;

typedef struct {
    TwRecord record;
    bool in_use;
} Entry;

/* Stages that look beyond their own block, or at one layer after another, ask for a record several times. */
enum { MOST_RECENT = 64, MOST_RECENT_BYTES = 16 << 20 };
typedef struct {
    TwKey key;
    GBytes *result;
} Inflated;

struct TwJournal {
    char *folder;
    TwJournalKind kind;
    GHashTable *entries; /* TwKey to Entry */
    GArray *files;       /* uint64_t: the number of every file that was there when it was opened */
    uint64_t done, reused;
    struct {
        uint64_t file, size;
        int descriptor;
        double flushed_at;
        GByteArray *unshared; /* TwRecord */
    } writing;
    struct {
        uint64_t file;
        int descriptor;
    } reading;
    GQueue recent; /* Inflated, the newest first */
    size_t recent_bytes;
};

static char *file_path(const TwJournal *journal, uint64_t file)
{
    return g_strdup_printf("%s/%016" PRIx64 ".journal", journal->folder, file);
}

static void close_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void list_files(const TwJournal *journal, GByteArray *files)
{
    g_autoptr(GDir) folder = g_dir_open(journal->folder, 0, NULL);
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        char *end = NULL;
        uint64_t file = g_ascii_strtoull(name, &end, 16);
        if (end == name + 16 && g_str_equal(end, ".journal"))
            TW_PUT(files, file);
    }
}

static bool scan_file(void *context, size_t task, GByteArray *records, GError **error)
{
    const TwJournal *journal = context;
    uint64_t file = g_array_index(journal->files, uint64_t, task);
    g_autofree char *path = file_path(journal, file);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return tw_fail_errno(error, path, "read");
    tw_records_scan(descriptor, file, journal->kind != TW_JOURNAL_BULK, records);
    close(descriptor);
    return true;
}

static void add_records(TwJournal *journal, GBytes *records, bool in_use)
{
    for (TwCursor cursor = tw_cursor(records); cursor.left > 0;) {
        Entry *entry = g_new(Entry, 1);
        TW_TAKE(&cursor, entry->record);
        entry->in_use = in_use;
        g_hash_table_replace(journal->entries, &entry->record.key, entry);
    }
}

TwJournal *tw_journal_open(const char *folder, TwJournalKind kind, GError **error)
{
    g_autoptr(TwJournal) journal = g_new0(TwJournal, 1);
    journal->folder = g_strdup(folder);
    journal->kind = kind;
    journal->entries = g_hash_table_new_full(tw_key_hash, tw_key_equal, NULL, g_free);
    journal->files = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    journal->writing.descriptor = journal->reading.descriptor = -1;
    journal->writing.unshared = g_byte_array_new();
    if (!tw_agree(!tw_is_root() || tw_make_folder(folder, error), error))
        return NULL;

    GByteArray *listed = tw_is_root() ? g_byte_array_new() : NULL;
    if (listed)
        list_files(journal, listed);
    g_autoptr(GBytes) files = tw_broadcast_bytes(listed ? g_byte_array_free_to_bytes(listed) : NULL);
    g_array_append_vals(journal->files, g_bytes_get_data(files, NULL), g_bytes_get_size(files) / sizeof(uint64_t));
    g_autoptr(GPtrArray) scans =
        tw_tasks_run(&(TwTasks){.count = journal->files->len, .run = scan_file, .context = journal}, error);
    if (!scans)
        return NULL;
    for (guint i = 0; i < scans->len; i++)
        add_records(journal, scans->pdata[i], false);
    return g_steal_pointer(&journal);
}

static void forget_until(TwJournal *journal, guint count, size_t bytes)
{
    while (journal->recent.length > count || journal->recent_bytes > bytes) {
        g_autofree Inflated *oldest = g_queue_pop_tail(&journal->recent);
        journal->recent_bytes -= g_bytes_get_size(oldest->result);
        g_bytes_unref(oldest->result);
    }
}

void tw_journal_close(TwJournal *journal)
{
    close_descriptor(&journal->writing.descriptor);
    close_descriptor(&journal->reading.descriptor);
    forget_until(journal, 0, 0);
    g_byte_array_unref(journal->writing.unshared);
    g_hash_table_unref(journal->entries);
    g_array_unref(journal->files);
    g_free(journal->folder);
    g_free(journal);
}

const TwRecord *tw_journal_find(TwJournal *journal, TwKey key)
{
    Entry *entry = g_hash_table_lookup(journal->entries, &key);
    if (entry)
        entry->in_use = true;
    return entry ? &entry->record : NULL;
}

GBytes *tw_journal_read(TwJournal *journal, TwKey key, GError **error)
{
    TW_METER(TW_READING);
    const TwRecord *record = tw_journal_find(journal, key);
    if (!record)
        return tw_fail_null(error, TW_ERROR_FAILED, "%s: a result is missing; run again to redo it", journal->folder);
    for (const GList *item = journal->recent.head; item; item = item->next)
        if (tw_key_equal(&((const Inflated *)item->data)->key, &key))
            return g_bytes_ref(((const Inflated *)item->data)->result);
    g_autofree char *path = file_path(journal, record->file);
    if (journal->reading.descriptor < 0 || journal->reading.file != record->file) {
        close_descriptor(&journal->reading.descriptor);
        journal->reading.descriptor = open(path, O_RDONLY | O_CLOEXEC);
        journal->reading.file = record->file;
    }
    GBytes *result = tw_record_read(journal->reading.descriptor, record);
    if (result && journal->kind == TW_JOURNAL_COMPRESSED) {
        g_queue_push_head(&journal->recent, g_memdup2(&(Inflated){key, g_bytes_ref(result)}, sizeof(Inflated)));
        journal->recent_bytes += g_bytes_get_size(result);
        forget_until(journal, MOST_RECENT, MOST_RECENT_BYTES);
    }
    if (result)
        return result;
    unlink(path); /* or the next run would trust it again */
    return tw_fail_null(error, TW_ERROR_FAILED,
                        "%s: a result is damaged or out of this rank's reach. All ranks must "
                        "see one output folder; run again to redo it",
                        path);
}

static bool flush(TwJournal *journal, GError **error)
{
    journal->writing.flushed_at = tw_now();
    return journal->kind == TW_JOURNAL_BULK || fdatasync(journal->writing.descriptor) == 0 ||
           tw_fail_errno(error, journal->folder, "write");
}

static bool start_file(TwJournal *journal, GError **error)
{
    journal->writing.file = (uint64_t)g_random_int() << 32 | g_random_int(); /* only a name: no result depends on it */
    journal->writing.size = 0;
    journal->writing.flushed_at = tw_now();
    g_autofree char *path = file_path(journal, journal->writing.file);
    journal->writing.descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return journal->writing.descriptor >= 0 || tw_fail_errno(error, path, "write");
}

bool tw_journal_append(TwJournal *journal, TwKey key, const void *data, size_t size, const uint64_t *tallies,
                       GError **error)
{
    TW_METER(TW_WRITING);
    if (journal->writing.descriptor < 0 && !start_file(journal, error))
        return false;
    TwRecord record = {.key = key, .file = journal->writing.file, .offset = journal->writing.size, .size = size};
    if (tallies)
        memcpy(record.tallies, tallies, sizeof record.tallies);
    if (!tw_record_write(journal->writing.descriptor, journal->folder, &record, data,
                         journal->kind == TW_JOURNAL_COMPRESSED, error)) {
        (void)!ftruncate(journal->writing.descriptor, (off_t)record.offset); /* give the space back */
        close_descriptor(&journal->writing.descriptor);
        return false;
    }
    journal->writing.size += tw_record_span(&record);
    TW_PUT(journal->writing.unshared, record);
    return tw_now() - journal->writing.flushed_at < FLUSH_SECONDS || flush(journal, error);
}

bool tw_journal_share(TwJournal *journal, GError **error)
{
    TwActivity before = tw_meter_switch(TW_WRITING);
    bool flushed = journal->writing.descriptor < 0 || flush(journal, error);
    close_descriptor(&journal->writing.descriptor); /* NFS shows a file's contents to other nodes once it is closed */
    tw_meter_switch(before);
    if (!tw_agree(flushed, error))
        return false;
    g_autoptr(GBytes) own = g_byte_array_free_to_bytes(journal->writing.unshared);
    journal->writing.unshared = g_byte_array_new();
    g_autoptr(GBytes) all = tw_join_bytes(own);
    add_records(journal, all, true);
    return true;
}

typedef struct {
    TwJournal *journal;
    const TwTasks *tasks;
    const TwKey *keys;
    TwJournalledFunction run;
    const size_t *missing;
} Mapping;

static bool do_and_append(void *context, size_t index, GByteArray *unused, GError **error)
{
    (void)unused;
    const Mapping *mapping = context;
    size_t task = mapping->missing[index];
    g_autoptr(GByteArray) result = g_byte_array_new();
    uint64_t tallies[TW_TALLIES] = {0};
    return mapping->run(mapping->tasks->context, task, result, tallies, error) &&
           tw_journal_append(mapping->journal, mapping->keys[task], result->data, result->len, tallies, error);
}

bool tw_journal_map(TwJournal *journal, const TwTasks *tasks, const TwKey *keys, TwJournalledFunction run,
                    GError **error)
{
    g_autofree size_t *missing = g_new(size_t, tasks->count + 1);
    g_autofree double *costs = g_new(double, tasks->count + 1);
    g_autofree uint32_t *groups = g_new(uint32_t, tasks->count + 1);
    size_t count = 0;
    for (size_t task = 0; task < tasks->count; task++) {
        if (tw_journal_find(journal, keys[task]))
            continue;
        costs[count] = tasks->costs ? tasks->costs[task] : 1;
        groups[count] = tasks->groups ? tasks->groups[task] : 0;
        missing[count++] = task;
    }
    journal->reused += tasks->count - count;
    journal->done += count;
    if (count == 0)
        return true;
    Mapping mapping = {journal, tasks, keys, run, missing};
    TwTasks left = {
        tasks->name, count, costs, groups, do_and_append, &mapping, 1 - (double)count / (double)tasks->count, true};
    g_autoptr(GPtrArray) results = tw_tasks_run(&left, error);
    /* What was finished before a failure is kept too. */
    return tw_journal_share(journal, results ? error : NULL) && results;
}

void tw_journal_count(const TwJournal *journal, uint64_t *done, uint64_t *reused)
{
    *done = journal->done;
    *reused = journal->reused;
}

void tw_journal_prune(TwJournal *journal, bool everything)
{
    tw_maximum(0); /* no rank is still reading */
    close_descriptor(&journal->reading.descriptor);
    if (tw_is_root()) {
        g_autoptr(GHashTable) spared = g_hash_table_new(g_int64_hash, g_int64_equal);
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, journal->entries);
        for (Entry *entry = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&entry);)
            if (entry->in_use && !everything)
                g_hash_table_add(spared, &entry->record.file);
        g_autoptr(GByteArray) files = g_byte_array_new();
        list_files(journal, files);
        for (size_t i = 0; i < files->len / sizeof(uint64_t); i++) {
            const uint64_t *file = (const uint64_t *)(const void *)files->data + i;
            g_autofree char *path = file_path(journal, *file);
            if (!g_hash_table_contains(spared, file))
                unlink(path);
        }
    }
    g_hash_table_remove_all(journal->entries);
}
