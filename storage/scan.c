#include "storage/scan.h"

#include <inttypes.h>

struct tl_reader *tl_reader_open(struct tl_db *db)
{
    struct tl_reader *reader = tl_mem_calloc(1, sizeof *reader);
    reader->db = db;
    reader->snapshot = rocksdb_create_snapshot(db->rocks);
    return reader;
}

static void release(struct tl_reader *reader)
{
    tl_map_free(&reader->names);
    tl_map_free(&reader->content);
    tl_arena_free(&reader->arena);
    tl_mem_free(reader);
}

struct tl_reader *tl_reader_branch(const struct tl_reader *reader)
{
    struct tl_reader *branch = tl_mem_calloc(1, sizeof *branch);
    *branch = *reader;
    branch->arena = (struct tl_arena){0};
    branch->names = branch->content = (struct tl_map){0};
    return branch;
}

void tl_reader_join(struct tl_reader *reader, struct tl_reader *branch)
{
    reader->read_bytes = branch->read_bytes;
    reader->rc = branch->rc;
    reader->err = branch->err;
    release(branch);
}

void tl_reader_limit(struct tl_reader *reader, uint64_t read_bytes_max,
                     const atomic_bool *abandoned)
{
    reader->read_bytes_max = read_bytes_max;
    reader->abandoned = abandoned;
}

static void charge(struct tl_reader *reader, size_t size_bytes)
{
    reader->read_bytes += size_bytes;
    if (reader->rc == TL_OK && reader->abandoned != NULL &&
        (reader->read_bytes > reader->read_bytes_max || *reader->abandoned))
        reader->rc = tl_err_set(&reader->err, TL_INVALID,
                                "this would read over %" PRIu64 " bytes, the collector's "
                                "--query-max; ask about a shorter time, one job or one run",
                                reader->read_bytes_max);
}

enum tl_status tl_reader_close(struct tl_reader *reader, struct tl_err *err)
{
    enum tl_status rc = reader->rc;
    if (rc != TL_OK)
        *err = reader->err;
    rocksdb_release_snapshot(reader->db->rocks, reader->snapshot);
    release(reader);
    return rc;
}

static void check(struct tl_reader *reader, char *error)
{
    if (error != NULL)
        reader->rc = tl_rocks_status(error, "read the database", &reader->err);
}

void *tl_reader_require(struct tl_reader *reader, void *found)
{
    if (found == NULL && reader->rc == TL_OK)
        reader->rc = tl_err_set(&reader->err, TL_CORRUPT, "a record in the database is damaged");
    return found;
}

static rocksdb_readoptions_t *new_options(const struct tl_reader *reader)
{
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_snapshot(options, reader->snapshot);
    return options;
}

struct tl_scan tl_scan_of(struct tl_reader *reader, enum tl_family family, struct tl_key prefix)
{
    return (struct tl_scan){reader, family, prefix, tl_key_after(prefix)};
}

void tl_scan_end(struct tl_scan *scan)
{
    char *error = NULL;
    rocksdb_iter_get_error(scan->iterator, &error);
    check(scan->reader, error);
    rocksdb_iter_destroy(scan->iterator);
    rocksdb_readoptions_destroy(scan->options);
}

bool tl_scan_next(struct tl_scan *scan)
{
    struct tl_db *db = scan->reader->db;
    if (scan->iterator == NULL) {
        scan->options = new_options(scan->reader);
        rocksdb_readoptions_set_iterate_upper_bound(scan->options, scan->until.bytes,
                                                    scan->until.size);
        scan->iterator =
            rocksdb_create_iterator_cf(db->rocks, scan->options, db->families[scan->family]);
        rocksdb_iter_seek(scan->iterator, scan->from.bytes, scan->from.size);
    } else {
        rocksdb_iter_next(scan->iterator);
    }
    if (scan->reader->rc != TL_OK || !rocksdb_iter_valid(scan->iterator)) {
        tl_scan_end(scan);
        return false;
    }
    scan->key.at = (const uint8_t *)rocksdb_iter_key(scan->iterator, &scan->key.left);
    scan->value.at = (const uint8_t *)rocksdb_iter_value(scan->iterator, &scan->value.left);
    charge(scan->reader, scan->key.left + scan->value.left);
    return true;
}

void *tl_reader_unpack(struct tl_reader *reader, struct tl_arena *arena,
                       const ProtobufCMessageDescriptor *type, struct tl_cursor value)
{
    return tl_reader_require(reader, tl_message_unpack(arena, type, value.at, value.left));
}

void *tl_reader_get(struct tl_reader *reader, struct tl_key key,
                    const ProtobufCMessageDescriptor *type)
{
    char *error = NULL;
    size_t size_bytes;
    rocksdb_readoptions_t *options = new_options(reader);
    enum tl_family family = tl_family_of(key);
    char *value = rocksdb_get_cf(reader->db->rocks, options, reader->db->families[family],
                                 key.bytes, key.size, &size_bytes, &error);
    rocksdb_readoptions_destroy(options);
    check(reader, error);
    charge(reader, value != NULL ? key.size + size_bytes : key.size);
    void *found = NULL;
    if (value != NULL && type != NULL)
        found = tl_reader_unpack(reader, &reader->arena, type, tl_cursor_of(value, size_bytes));
    else if (value != NULL)
        found = tl_arena_copy(&reader->arena, value, size_bytes);
    rocksdb_free(value);
    return found;
}
