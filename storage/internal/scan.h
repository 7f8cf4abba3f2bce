/* storage/internal/scan.h: the fields of a reader, and the gets and scans on which all reads are
 * built. They hide whether the data is in one database or in many partitions.
 * Threading: as in storage/reader.h. */
#ifndef TL_STORAGE_INTERNAL_SCAN_H
#define TL_STORAGE_INTERNAL_SCAN_H
#include <stdatomic.h>

#include "storage/internal/keys.h"
#include "storage/internal/read_ahead.h"
#include "storage/internal/rocks.h"
#include "storage/partitions.h"
#include "storage/team_view.h"

/* A snapshot of one local database, or a connection to the partitions of one peer. */
struct tl_partition_reader {
    struct tl_db *db; /* NULL if it is remote. */
    const rocksdb_snapshot_t *snapshot;
    struct tl_remote_reader remote;
    struct tl_read_ahead read_ahead;
};

/* All the data that a reader can see. A reader and its branches share it. */
struct tl_partition_readers {
    struct tl_partition_reader **items; /* Mutes and alerts are in the first. */
    size_t count;
    struct tl_partition_reader **by_partition; /* NULL for one that is missing. */
    uint32_t partitions;                       /* 0 for a single database. */
    bool has_remote;
    struct tl_map fetched;          /* Prefetched run records and kernel names; see get.c. */
    struct tl_strings stored_teams; /* Empty until tl_reader_teams has needed them. */
    size_t last_blob_team;          /* Where the last blob was found; see blobs.c. */
    struct tl_arena arena;
};

struct tl_reader {
    struct tl_partition_readers *partition_set;
    const struct tl_team_view *view; /* NULL to read every record, just as it is stored. */
    struct tl_arena arena;
    struct tl_map names;   /* Cached kernel names, by their hash. */
    struct tl_map content; /* Cached events, builds and stacks. */
    struct tl_map fetched; /* Prefetched codes, sites and tags; see get.c. */
    uint64_t read_bytes, limit_bytes;
    int64_t usage_before_bytes;   /* The thread's use of memory when the limit was set. */
    const atomic_bool *abandoned; /* NULL without a limit. */
    enum tl_status rc;
    struct tl_err err;
};

/* Walks the keys from `from` up to, and not including, `until`. */
struct tl_scan {
    struct tl_reader *reader;
    enum tl_family family;
    struct tl_key from, until;
    bool ignores_view;            /* Only to fill a cache, whose reads are checked in their turn. */
    struct tl_scan_input *inputs; /* One for each partition reader that may have such keys. */
    size_t count;
    struct tl_buf merged;
    /* The current record. Both last until the next step. */
    struct tl_cursor key, value;
};

/* A scan of all keys with the prefix. It holds nothing until its first step. */
struct tl_scan tl_scan_of(struct tl_reader *reader, enum tl_family family, struct tl_key prefix);
/* Steps to the next record. At the end or on failure, it frees the scan and returns false. To leave
 * a scan earlier, call tl_scan_end. */
bool tl_scan_next(struct tl_scan *scan);
void tl_scan_end(struct tl_scan *scan);

static inline const struct tl_team_view *tl_reader_view(const struct tl_reader *reader)
{
    return reader->view != NULL ? reader->view : &TL_TEAM_VIEW_ALL;
}

/* Whether the reader's view has the record. Every scan and get asks this for every record, so it is
 * the one check on the way out. */
bool tl_reader_sees(const struct tl_reader *reader, enum tl_family family, struct tl_cursor key);

/* The set's teams. If it has all, those are the default team and any with shared records. */
struct tl_strings tl_reader_teams(struct tl_reader *reader, const struct tl_team_set *set);

/* A run's stored name, by value. */
struct tl_stored_run {
    char name[TL_QUALIFIED_RUN_BYTES_MAX + 1];
};

/* Translates a name of the reader's view. A run outside the view gets a name that no run has. */
struct tl_stored_run tl_reader_stored_run(const struct tl_reader *reader, const char *run);
/* As tl_key_in_run, for a name of the reader's view. */
struct tl_key tl_reader_key(const struct tl_reader *reader, enum tl_key_kind kind, const char *run);
/* Translates a stored name back. It may return `stored` itself. */
char *tl_reader_name_in_view(struct tl_reader *reader, char *stored);

/* Counts bytes as read, and fails the reader if it is past the limit of tl_reader_limit. */
void tl_reader_charge(struct tl_reader *reader, size_t size_bytes);
/* Fails the reader with RocksDB's error, and frees the error, unless that is NULL. */
void tl_reader_check(struct tl_reader *reader, struct tl_db *db, char *rocks_error);
rocksdb_readoptions_t *
tl_partition_reader_options(const struct tl_partition_reader *partition_reader);

/* Returns a value as a message or, with `type` NULL, as text. NULL if it is absent. The key must
 * start with its kind. */
void *tl_reader_get(struct tl_reader *reader, struct tl_key key,
                    const ProtobufCMessageDescriptor *type);
/* Unpacks a stored value. A malformed one fails the reader, and gives NULL. */
void *tl_reader_unpack(struct tl_reader *reader, struct tl_arena *arena,
                       const ProtobufCMessageDescriptor *type, struct tl_cursor value);
/* Returns `found`. If that is NULL, it fails the reader as damaged. */
void *tl_reader_require(struct tl_reader *reader, void *found);
/* In events.c. Reads the event that an 'E', 'W' or 'F' key refers to. */
tl_event *tl_reader_event(struct tl_reader *reader, struct tl_cursor key);
#endif
