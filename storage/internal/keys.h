/* storage/internal/keys.h: the key layout of database format 1.
 *
 * Numbers are big-endian and 8 bytes long unless a length is given. A run is its stored name (see
 * proto/teams.h) and a NUL, and a team is its name and a NUL;
 * sources and streams are 16 bytes. A kernel is the hash of its name, and a day counts from 1970.
 * "shared" is the key of a kernel's name or of content; for a blob, without the index.
 *
 * Family "default"
 *     'R' run                               RunRecord
 *     'S' run source                        SourceSummary
 *     'A' run stream                        the batch numbers applied, as ranges
 *     'C' run code                          CodeRecord
 *     'P' run site                          Site
 *     'G' run source stream number index    Gap
 *     'K' kernel                            its name
 *     'I' kernel day run                    nothing: the index by kernel
 *     'T' day run                           nothing: the index by time
 *     'N' id                                AlertRecord
 *     'M' id                                Mute
 *     'M' id team                           the same, of another team than the default
 *     'H' ~time id team                     AuditEntry; the team is "" for the collector's own
 *     'L' run tag                           Tag
 *     'E' run source time event             nothing: the key refers to an 'e' record
 *     'W' run source time event             nothing: those of 'E' that bear on findings
 *     'F' run event                         nothing: an event of the whole run
 *     'F' run zero time event               nothing: a part of a trace of operators
 *     'B' run build                         nothing: the key refers to a 'b' record
 *     'U' shared run                        nothing: the run owns the shared record
 *     'V' run shared                        nothing: the same by run, without kernels' names
 *     'X' shared                            nothing: the shared record has lost an owner
 *     'X'                                   nothing: any shared record may have lost one
 *     'Z' family(1) from                    until: a deleted range that is not yet compacted
 *     'O'                                   Position, in a cluster's partition
 * Family "content", by the hash of the value
 *     'e' event                             EventRecord
 *     'b' build                             Build
 *     's' stack                             Stack
 *     'f' SHA-256 index                     a Blob's part
 *     't' team key                          an 'e', 'b', 's', 'f' or 'K' record of another team
 *                                           than the default. Teams share no record.
 * Family "profiles", whose values are packed profiles that a merge operator adds together
 *     run 'c' zero(2) level(1) window GPU-model-hash    by code
 *     run 's' zero(2) level(1) window GPU-model-hash    by site
 *     run 'r' source  level(1) window GPU-index         by site
 * Family "launches"
 *     run source start stream number        a launch chunk (Stretch)
 *
 * In a cluster each partition is a database of its own, and one more holds the 'N', 'M' and 'H'
 * keys.
 * Threading: any thread. Keys are plain values. */
#ifndef TL_STORAGE_INTERNAL_KEYS_H
#define TL_STORAGE_INTERNAL_KEYS_H
#include "base/buf.h"
#include "base/hash.h"
#include "proto/teams.h"
#include "storage/tables.h"

/* The column families. keys.h says what each holds; the catalog is the one named "default". */
enum tl_family {
    TL_FAMILY_CATALOG,
    TL_FAMILY_PROFILES,
    TL_FAMILY_LAUNCHES,
    TL_FAMILY_CONTENT,
    TL_FAMILIES
};

enum tl_key_kind {
    TL_KEY_RUN = 'R',
    TL_KEY_SOURCE = 'S',
    TL_KEY_APPLIED = 'A',
    TL_KEY_CODE = 'C',
    TL_KEY_SITE = 'P',
    TL_KEY_GAP = 'G',
    TL_KEY_KERNEL = 'K',
    TL_KEY_KERNEL_INDEX = 'I',
    TL_KEY_TIME_INDEX = 'T',
    TL_KEY_TAG = 'L',
    TL_KEY_SOURCE_EVENT = 'E',
    TL_KEY_REPORT = 'W',
    TL_KEY_RUN_EVENT = 'F',
    TL_KEY_RUN_BUILD = 'B',
    TL_KEY_EVENT = 'e',
    TL_KEY_BUILD = 'b',
    TL_KEY_STACK = 's',
    TL_KEY_BLOB = 'f',
    TL_KEY_OF_TEAM = 't',
    TL_KEY_ALERT = 'N',
    TL_KEY_MUTE = 'M',
    TL_KEY_AUDIT = 'H',
    TL_KEY_OWNER = 'U',
    TL_KEY_OWNED = 'V',
    TL_KEY_UNCOLLECTED = 'X',
    TL_KEY_FREED = 'Z',
    TL_KEY_POSITION = 'O',
};

/* Levels 0 to 2 have windows of ten seconds, three minutes and an hour. The last has one window,
 * at 0, for the whole run. */
enum { TL_LEVEL_WHOLE = 3, TL_LEVELS };

uint64_t tl_level_width_ns(unsigned level); /* Not for TL_LEVEL_WHOLE. */
uint64_t tl_kernel_id(const char *name);

/* Keys are built by value, part by part. A key that stops early is a prefix for a scan. */
struct tl_key {
    char bytes[TL_QUALIFIED_RUN_BYTES_MAX + 71]; /* The longest is the owner of a team's blob. */
    size_t size;
};

struct tl_key tl_key_of(enum tl_key_kind kind);
struct tl_key tl_key_number(struct tl_key key, uint64_t number);
struct tl_key tl_key_id(struct tl_key key, const uint8_t *id);
struct tl_key tl_key_run(struct tl_key key, const char *run);
struct tl_key tl_key_in_run(enum tl_key_kind kind, const char *run);
struct tl_key tl_key_blob(const uint8_t *sha256, uint64_t index);
/* Moves the key of a kernel's name or of content to a team's own records. */
struct tl_key tl_key_in_team(const char *team, struct tl_key shared);
/* The same for the team of a stored run. */
struct tl_key tl_key_shared(const char *run, struct tl_key shared);
struct tl_key tl_key_mute(const char *team, uint64_t id);
/* The team whose record this is, pointing into the key or static. NULL for a record that is no
 * team's, and for a kind of key that this does not know. *kind gets the record's kind, or 0. */
const char *tl_key_team(enum tl_family family, struct tl_cursor key, char *kind);
/* Appends the rest of a key from a client's cursor, cut off if it is too long to be a real one. */
struct tl_key tl_key_resume(struct tl_key prefix, struct tl_cursor rest);
/* A profile's key, up to and including its level. Only TL_TABLE_SOURCE_SITES uses `source`. */
struct tl_key tl_key_profiles(const char *run, enum tl_table table, const uint8_t *source,
                              unsigned level);
struct tl_key tl_key_after(struct tl_key prefix); /* The least key past all with this prefix. */
/* If all keys from `from` until `until` have the same first `id_bytes` of a source's id, returns
 * where in them that id starts. Otherwise it returns 0. */
size_t tl_keys_source_at(enum tl_family family, struct tl_cursor from, struct tl_cursor until,
                         size_t id_bytes);

/* Whether the key belongs in a cluster's shared database, and not in a partition. */
static inline bool tl_key_is_shared(struct tl_key key)
{
    return *key.bytes == TL_KEY_ALERT || *key.bytes == TL_KEY_MUTE || *key.bytes == TL_KEY_AUDIT;
}

#endif
