/* Reads single records. In a cluster, a record may be in any partition, so the local ones are tried
 * first. A query may get thousands of a run's sites, and a scan reads a record far more cheaply
 * than a get does, above all from a peer. So after a few gets of one kind, that kind is prefetched.
 */
#include <string.h>

#include "storage/internal/scan.h"

/* Local records are prefetched in step with the gets, which bounds the waste if few are wanted. */
enum { SINGLE_GETS_MAX = 32, PREFETCHED_PER_GET = 8 };

/* The progress in prefetching one kind of record. */
struct prefetch {
    size_t gets, records;
    struct tl_key next;
    bool is_whole;
};

static void *value_as(struct tl_reader *reader, const ProtobufCMessageDescriptor *type,
                      struct tl_cursor value)
{
    return type != NULL ? tl_reader_unpack(reader, &reader->arena, type, value)
                        : tl_arena_copy(&reader->arena, value.at, value.left);
}

static void *get_local(struct tl_reader *reader, const struct tl_partition_reader *partition_reader,
                       struct tl_key key, const ProtobufCMessageDescriptor *type)
{
    char *error = NULL;
    size_t size_bytes;
    rocksdb_readoptions_t *options = tl_partition_reader_options(partition_reader);
    char *value = rocksdb_get_cf(partition_reader->db->rocks, options,
                                 partition_reader->db->families[tl_family_of(key)], key.bytes,
                                 key.size, &size_bytes, &error);
    rocksdb_readoptions_destroy(options);
    tl_reader_check(reader, partition_reader->db, error);
    tl_reader_charge(reader, value != NULL ? key.size + size_bytes : key.size);
    void *found = value != NULL ? value_as(reader, type, tl_cursor_of(value, size_bytes)) : NULL;
    rocksdb_free(value);
    return found;
}

static void prefetch(struct tl_reader *reader, struct tl_key prefix, size_t records_max,
                     struct prefetch *done, struct tl_map *fetched, struct tl_arena *arena)
{
    struct tl_scan scan = tl_scan_of(reader, tl_family_of(prefix), prefix);
    scan.from = done->records > 0 ? done->next : prefix;
    scan.ignores_view = true;
    for (; tl_scan_next(&scan); done->records++) {
        if (done->records == records_max) {
            done->next = tl_key_resume((struct tl_key){0}, scan.key);
            tl_scan_end(&scan);
            return;
        }
        struct tl_cursor *value = tl_map_entry(
            fetched, tl_hash_secretly(scan.key.at, scan.key.left), arena, sizeof *value);
        *value =
            tl_cursor_of(tl_arena_copy(arena, scan.value.at, scan.value.left), scan.value.left);
    }
    done->is_whole = true;
}

/* Looks the key up among the prefetched records, and prefetches more of its kind when that is due.
 * Returns NULL if the key needs a get of its own, and an empty cursor if it is known to be absent.
 */
static const struct tl_cursor *get_fetched(struct tl_reader *reader, struct tl_key key)
{
    static const struct tl_cursor ABSENT;
    char kind;
    tl_key_team(tl_family_of(key), tl_cursor_of(key.bytes, key.size), &kind);
    bool of_run = kind == TL_KEY_CODE || kind == TL_KEY_SITE || kind == TL_KEY_TAG;
    bool has_remote = reader->partition_set->has_remote;
    if (!of_run && !(has_remote && (kind == TL_KEY_RUN || kind == TL_KEY_KERNEL)))
        return NULL;
    struct tl_map *fetched = of_run ? &reader->fetched : &reader->partition_set->fetched;
    struct tl_arena *arena = of_run ? &reader->arena : &reader->partition_set->arena;
    struct tl_key prefix = key;
    prefix.size = kind == TL_KEY_RUN ? 1 : key.size - sizeof(uint64_t);
    struct prefetch *done =
        tl_map_entry(fetched, tl_hash_secretly(prefix.bytes, prefix.size), arena, sizeof *done);
    size_t gets = ++done->gets;
    bool has_doubled = (gets & (gets - 1)) == 0;
    if (gets >= SINGLE_GETS_MAX && has_doubled && !done->is_whole)
        prefetch(reader, prefix, has_remote ? SIZE_MAX : PREFETCHED_PER_GET * gets, done, fetched,
                 arena);
    const struct tl_cursor *value = tl_map_get(fetched, tl_hash_secretly(key.bytes, key.size));
    return value == NULL && done->is_whole ? &ABSENT : value;
}

static void *get_from_all(struct tl_reader *reader, struct tl_key key,
                          const ProtobufCMessageDescriptor *type)
{
    struct tl_scan scan = {.reader = reader,
                           .family = tl_family_of(key),
                           .from = key,
                           .until = tl_key_resume(key, tl_cursor_of("", 1))};
    if (!tl_scan_next(&scan))
        return NULL;
    void *found = value_as(reader, type, scan.value);
    tl_scan_end(&scan);
    return found;
}

void *tl_reader_get(struct tl_reader *reader, struct tl_key key,
                    const ProtobufCMessageDescriptor *type)
{
    const struct tl_partition_readers *partition_set = reader->partition_set;
    if (!tl_reader_sees(reader, tl_family_of(key), tl_cursor_of(key.bytes, key.size)))
        return NULL;
    const struct tl_cursor *fetched = get_fetched(reader, key);
    if (fetched != NULL)
        return fetched->at != NULL ? value_as(reader, type, *fetched) : NULL;
    if (partition_set->partitions == 0 || tl_key_is_shared(key))
        return get_local(reader, partition_set->items[0], key, type);
    /* A run's record is the sum over all partitions. Any other record is the same wherever it is
     * found. */
    void *found = NULL;
    for (size_t i = 0; *key.bytes != TL_KEY_RUN && found == NULL && i < partition_set->count; i++)
        if (partition_set->items[i]->db != NULL)
            found = get_local(reader, partition_set->items[i], key, type);
    return found != NULL ? found : get_from_all(reader, key, type);
}
