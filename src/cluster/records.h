/* One journal file: checksummed records, appended by one rank. docs/outputs.md gives the layout. */
#pragma once

#include "base/error.h"
#include "base/key.h"

enum { TW_TALLIES = 8 };

/* Where a result lies, with a few counts of the task's choosing that can be read without fetching it. */
typedef struct {
    TwKey key;
    uint64_t file;   /* the number in the file's name */
    uint64_t offset; /* of the record's header */
    uint64_t stored_size, size;
    uint64_t tallies[TW_TALLIES];
} TwRecord;

/* Appends a result at record->offset, which must be the end of the file, and completes the record. */
TW_CHECKED bool tw_record_write(int descriptor, const char *path, TwRecord *record, const void *data, bool compress,
                                GError **error);

/* The size that a record takes in its file. */
uint64_t tw_record_span(const TwRecord *record);

/* The result, or NULL if it cannot be read or fails its checksum. */
GBytes *tw_record_read(int descriptor, const TwRecord *record);

/* Appends a TwRecord to `records` for each whole record, up to the first that is not. With `verify` the results are
 * checksummed too, and a damaged one is left out. */
void tw_records_scan(int descriptor, uint64_t file, bool verify, GByteArray *records);
