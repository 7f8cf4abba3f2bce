/* The life of a reader: opening it on one or more databases, branching it, and closing it. reader.c
 * has the reads themselves. */
#include "storage/partition_reader.h"

#include <assert.h>
#include <string.h>

#include "base/mem_usage.h"
#include "storage/internal/scan.h"

enum { PAGE_BYTES_MAX = 4 << 20 };

static struct tl_partition_reader *add_partition_reader(struct tl_reader *reader, struct tl_db *db)
{
    struct tl_partition_readers *partition_set = reader->partition_set;
    struct tl_partition_reader *partition_reader =
        tl_arena_alloc(&partition_set->arena, sizeof *partition_reader);
    partition_reader->db = db;
    partition_reader->snapshot = db != NULL ? rocksdb_create_snapshot(db->rocks) : NULL;
    TL_ARENA_PUSH(&partition_set->arena, partition_set->items, partition_set->count,
                  partition_reader);
    return partition_reader;
}

struct tl_reader *tl_reader_open_partitioned(struct tl_db *shared, uint32_t partitions)
{
    struct tl_reader *reader = tl_mem_calloc(1, sizeof *reader);
    struct tl_partition_readers *partition_set = reader->partition_set =
        tl_mem_calloc(1, sizeof *partition_set);
    partition_set->partitions = partitions;
    if (partitions > 0)
        partition_set->by_partition = tl_arena_alloc(
            &partition_set->arena, partitions * sizeof(struct tl_partition_reader *));
    if (shared != NULL)
        add_partition_reader(reader, shared);
    return reader;
}

struct tl_reader *tl_reader_open(struct tl_db *db)
{
    return tl_reader_open_partitioned(db, 0);
}

static void assign(struct tl_reader *reader, uint32_t partition,
                   struct tl_partition_reader *partition_reader)
{
    struct tl_partition_readers *partition_set = reader->partition_set;
    assert(partition < partition_set->partitions);
    assert(partition_set->by_partition[partition] == NULL); /* Or its data would count twice. */
    partition_set->by_partition[partition] = partition_reader;
}

void tl_reader_add(struct tl_reader *reader, uint32_t partition, struct tl_db *db)
{
    assign(reader, partition, add_partition_reader(reader, db));
}

void tl_reader_add_remote(struct tl_reader *reader, const uint32_t *partitions, size_t count,
                          struct tl_remote_reader remote)
{
    struct tl_partition_reader *partition_reader = add_partition_reader(reader, NULL);
    partition_reader->remote = remote;
    reader->partition_set->has_remote = true;
    for (size_t i = 0; i < count; i++)
        assign(reader, partitions[i], partition_reader);
}

static void release(struct tl_reader *reader)
{
    tl_map_free(&reader->names);
    tl_map_free(&reader->content);
    tl_map_free(&reader->fetched);
    tl_arena_free(&reader->arena);
    tl_mem_free(reader);
}

struct tl_reader *tl_reader_branch(const struct tl_reader *reader)
{
    struct tl_reader *branch = tl_mem_calloc(1, sizeof *branch);
    *branch = *reader;
    branch->arena = (struct tl_arena){0};
    branch->names = branch->content = branch->fetched = (struct tl_map){0};
    return branch;
}

void tl_reader_join(struct tl_reader *reader, struct tl_reader *branch)
{
    reader->read_bytes = branch->read_bytes;
    reader->rc = branch->rc;
    reader->err = branch->err;
    release(branch);
}

void tl_reader_limit(struct tl_reader *reader, uint64_t limit_bytes, const atomic_bool *abandoned)
{
    reader->limit_bytes = limit_bytes;
    reader->usage_before_bytes = tl_mem_usage_bytes();
    reader->abandoned = abandoned;
}

bool tl_reader_is_within_limit(struct tl_reader *reader)
{
    tl_reader_charge(reader, 0);
    return reader->rc == TL_OK;
}

bool tl_reader_has_failed(const struct tl_reader *reader)
{
    return reader->rc != TL_OK;
}

static enum tl_status status_of(const struct tl_reader *reader, struct tl_err *err)
{
    if (reader->rc != TL_OK)
        *err = reader->err;
    return reader->rc;
}

enum tl_status tl_reader_close(struct tl_reader *reader, struct tl_err *err)
{
    enum tl_status rc = status_of(reader, err);
    struct tl_partition_readers *partition_set = reader->partition_set;
    for (size_t i = 0; i < partition_set->count; i++) {
        struct tl_partition_reader *partition_reader = partition_set->items[i];
        tl_read_ahead_free(&partition_reader->read_ahead);
        if (partition_reader->db != NULL)
            rocksdb_release_snapshot(partition_reader->db->rocks, partition_reader->snapshot);
        else
            partition_reader->remote.close(partition_reader->remote.user);
    }
    tl_map_free(&partition_set->fetched);
    tl_arena_free(&partition_set->arena);
    tl_mem_free(partition_set);
    release(reader);
    return rc;
}

/* Returns how many bytes it added to the page. */
static size_t fill_page(struct tl_reader *reader, const tl_records_request *request,
                        struct tl_arena *arena, tl_records *page)
{
    const struct tl_key empty = {0};
    struct tl_scan scan = {
        .reader = reader,
        .family = (enum tl_family)request->family,
        .from = tl_key_resume(empty, tl_cursor_of(request->from.data, request->from.len)),
        .until = tl_key_resume(empty, tl_cursor_of(request->until.data, request->until.len))};
    size_t page_bytes = 0;
    while (tl_scan_next(&scan)) {
        ProtobufCBinaryData key = tl_bytes_copy(arena, scan.key.at, scan.key.left);
        if (page_bytes > TL_MIN(request->page_bytes, PAGE_BYTES_MAX)) {
            page->next = key;
            tl_scan_end(&scan);
            break;
        }
        TL_APPEND(arena, page, keys, key);
        TL_APPEND(arena, page, values, tl_bytes_copy(arena, scan.value.at, scan.value.left));
        page_bytes += scan.key.left + scan.value.left;
    }
    return page_bytes;
}

static ProtobufCBinaryData with_source(struct tl_arena *arena, ProtobufCBinaryData key, size_t at,
                                       const uint8_t *source)
{
    ProtobufCBinaryData copy = tl_bytes_copy(arena, key.data, key.len);
    memcpy(copy.data + at, source, TL_ID_BYTES);
    return copy;
}

static void read_ahead(struct tl_reader *reader, const tl_records_request *request,
                       size_t page_bytes, struct tl_arena *arena, tl_records *page)
{
    size_t at = tl_records_source_at(request);
    if (at == 0 || request->sources_ahead == 0)
        return;
    struct tl_key of_run =
        tl_key_resume(tl_key_of(TL_KEY_SOURCE), tl_cursor_of(request->from.data, at - 1));
    struct tl_scan sources = tl_scan_of(reader, TL_FAMILY_CATALOG, of_run);
    sources.from =
        tl_key_after(tl_key_resume(of_run, tl_cursor_of(request->from.data + at, TL_ID_BYTES)));
    while (tl_scan_next(&sources)) {
        if (page->n_ahead == request->sources_ahead ||
            sources.key.left != of_run.size + TL_ID_BYTES ||
            page_bytes > TL_MIN(request->page_bytes, PAGE_BYTES_MAX)) {
            tl_scan_end(&sources);
            return;
        }
        Tlens__V1__Records__Ahead *ahead = TL_NEW(arena, records__ahead);
        ahead->request = tl_arena_copy(arena, request, sizeof *request);
        ahead->request->from = with_source(arena, request->from, at, sources.key.at + of_run.size);
        ahead->request->until =
            with_source(arena, request->until, at, sources.key.at + of_run.size);
        tl_records *records = TL_NEW(arena, records);
        page_bytes += request->from.len + request->until.len +
                      fill_page(reader, ahead->request, arena, records);
        struct tl_cursor packed = tl_message_bytes(arena, records);
        ahead->records = (ProtobufCBinaryData){.len = packed.left, .data = (uint8_t *)packed.at};
        TL_APPEND(arena, page, ahead, ahead);
    }
}

enum tl_status tl_reader_records(struct tl_reader *reader, const tl_records_request *request,
                                 struct tl_arena *arena, tl_records *page, struct tl_err *err)
{
    if (request->family >= TL_FAMILIES)
        return tl_err_set(err, TL_INVALID, "the request is malformed");
    read_ahead(reader, request, fill_page(reader, request, arena, page), arena, page);
    return status_of(reader, err);
}
