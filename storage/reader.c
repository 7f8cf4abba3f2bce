#include "storage/reader.h"

#include <string.h>

#include "base/clock.h"
#include "storage/keys.h"
#include "storage/rocks.h"

enum { PAGE_BYTES = 1 << 20 };

struct tl_reader {
    struct tl_db *db;
    const rocksdb_snapshot_t *snapshot;
    struct tl_arena arena;
    struct tl_map names; /* By kernel. */
    enum tl_status rc;
    struct tl_err err;
};

/* Walks the keys from `from` up to, and not including, `until`. */
struct scan {
    struct tl_reader *reader;
    enum tl_family family;
    struct tl_key from, until;
    rocksdb_readoptions_t *options;
    rocksdb_iterator_t *iterator;
    struct tl_cursor key, value;
};

struct tl_reader *tl_reader_open(struct tl_db *db)
{
    struct tl_reader *reader = tl_mem_calloc(1, sizeof *reader);
    reader->db = db;
    reader->snapshot = rocksdb_create_snapshot(db->rocks);
    return reader;
}

enum tl_status tl_reader_close(struct tl_reader *reader, struct tl_err *err)
{
    enum tl_status rc = reader->rc;
    if (rc != TL_OK)
        *err = reader->err;
    rocksdb_release_snapshot(reader->db->rocks, reader->snapshot);
    tl_map_free(&reader->names);
    tl_arena_free(&reader->arena);
    tl_mem_free(reader);
    return rc;
}

static void check(struct tl_reader *reader, char *error)
{
    if (error != NULL)
        reader->rc = tl_rocks_status(error, "read the database", &reader->err);
}

static void *require(struct tl_reader *reader, void *found)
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

static struct scan scan_prefix(struct tl_reader *reader, enum tl_family family,
                               struct tl_key prefix)
{
    return (struct scan){reader, family, prefix, tl_key_after(prefix)};
}

static void scan_end(struct scan *scan)
{
    char *error = NULL;
    rocksdb_iter_get_error(scan->iterator, &error);
    check(scan->reader, error);
    rocksdb_iter_destroy(scan->iterator);
    rocksdb_readoptions_destroy(scan->options);
}

/* Ends the scan when it returns false. To leave before that, call scan_end. */
static bool scan_next(struct scan *scan)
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
        scan_end(scan);
        return false;
    }
    scan->key.at = (const uint8_t *)rocksdb_iter_key(scan->iterator, &scan->key.left);
    scan->value.at = (const uint8_t *)rocksdb_iter_value(scan->iterator, &scan->value.left);
    return true;
}

static void *unpack(struct tl_reader *reader, struct tl_arena *arena,
                    const ProtobufCMessageDescriptor *type, struct tl_cursor value)
{
    return require(reader, tl_message_unpack(arena, type, value.at, value.left));
}

/* Returns the catalog's value as a message or, with `type` NULL, as text. NULL if it is absent. */
static void *get(struct tl_reader *reader, struct tl_key key,
                 const ProtobufCMessageDescriptor *type)
{
    char *error = NULL;
    size_t size_bytes;
    rocksdb_readoptions_t *options = new_options(reader);
    char *value = rocksdb_get(reader->db->rocks, options, key.bytes, key.size, &size_bytes, &error);
    rocksdb_readoptions_destroy(options);
    check(reader, error);
    void *found = NULL;
    if (value != NULL && type != NULL)
        found = unpack(reader, &reader->arena, type, tl_cursor_of(value, size_bytes));
    else if (value != NULL)
        found = tl_arena_copy(&reader->arena, value, size_bytes);
    rocksdb_free(value);
    return found;
}

/* Both indexes end in a day and a run. */
static void read_index(struct tl_reader *reader, struct tl_key prefix, struct tl_span span,
                       struct tl_strings *runs)
{
    struct scan scan = {reader, TL_FAMILY_CATALOG, tl_key_number(prefix, span.since_ns / TL_DAY),
                        tl_key_number(prefix, (span.until_ns + TL_DAY - 1) / TL_DAY)};
    while (scan_next(&scan))
        tl_strings_push(&reader->arena, runs, (const char *)scan.key.at + scan.from.size);
}

struct tl_strings tl_reader_runs(struct tl_reader *reader, struct tl_span span)
{
    struct tl_strings runs = {0};
    read_index(reader, tl_key_of(TL_KEY_TIME_INDEX), span, &runs);
    tl_strings_sort(&runs);
    return runs;
}

void tl_reader_runs_of(struct tl_reader *reader, const char *kernel, struct tl_span span,
                       struct tl_strings *runs)
{
    read_index(reader, tl_key_number(tl_key_of(TL_KEY_KERNEL_INDEX), tl_kernel_id(kernel)), span,
               runs);
}

void tl_reader_kernels(struct tl_reader *reader, void (*each)(void *user, const char *kernel),
                       void *user)
{
    struct tl_buf name = {0};
    struct scan scan = scan_prefix(reader, TL_FAMILY_CATALOG, tl_key_of(TL_KEY_KERNEL));
    while (scan_next(&scan)) {
        name.size = 0;
        tl_buf_append(&name, scan.value.at, scan.value.left);
        each(user, tl_buf_str(&name));
    }
    tl_buf_free(&name);
}

tl_run_record *tl_reader_run(struct tl_reader *reader, const char *run)
{
    tl_run_record *record = get(reader, tl_key_in_run(TL_KEY_RUN, run), TL_TYPE(run_record));
    return record != NULL && require(reader, record->run) != NULL ? record : NULL;
}

struct tl_sources tl_reader_sources(struct tl_reader *reader, const char *run)
{
    struct tl_sources sources = {0};
    struct scan scan = scan_prefix(reader, TL_FAMILY_CATALOG, tl_key_in_run(TL_KEY_SOURCE, run));
    while (scan_next(&scan)) {
        tl_source_summary *summary =
            unpack(reader, &reader->arena, TL_TYPE(source_summary), scan.value);
        if (summary != NULL && require(reader, summary->source) != NULL)
            TL_ARENA_PUSH(&reader->arena, sources.items, sources.count, summary);
    }
    return sources;
}

void tl_reader_gaps(struct tl_reader *reader, const char *run, const uint8_t *source,
                    void (*each)(void *user, const tl_gap *gap), void *user)
{
    struct tl_key prefix = tl_key_in_run(TL_KEY_GAP, run);
    struct scan scan =
        scan_prefix(reader, TL_FAMILY_CATALOG, source != NULL ? tl_key_id(prefix, source) : prefix);
    while (scan_next(&scan)) {
        struct tl_arena arena = {0};
        const tl_gap *gap = unpack(reader, &arena, TL_TYPE(gap), scan.value);
        if (gap != NULL)
            each(user, gap);
        tl_arena_free(&arena);
    }
}

static tl_code *with_name(struct tl_reader *reader, Tlens__V1__CodeRecord *record)
{
    if (require(reader, record) == NULL || require(reader, record->code) == NULL)
        return NULL;
    char *name = tl_map_get(&reader->names, record->kernel);
    if (name == NULL)
        name = get(reader, tl_key_number(tl_key_of(TL_KEY_KERNEL), record->kernel), NULL);
    if (require(reader, name) == NULL)
        return NULL;
    tl_map_put(&reader->names, record->kernel, name);
    record->code->name = name;
    return record->code;
}

tl_code *tl_reader_code(struct tl_reader *reader, const char *run, uint64_t id)
{
    struct tl_key key = tl_key_number(tl_key_in_run(TL_KEY_CODE, run), id);
    return with_name(reader, get(reader, key, TL_TYPE(code_record)));
}

tl_site *tl_reader_site(struct tl_reader *reader, const char *run, uint64_t id)
{
    struct tl_key key = tl_key_number(tl_key_in_run(TL_KEY_SITE, run), id);
    return require(reader, get(reader, key, TL_TYPE(site)));
}

static void read_level(struct tl_reader *reader, const struct tl_profile_scan *wanted,
                       unsigned level, uint64_t since_ns, uint64_t until_ns)
{
    struct tl_key prefix =
        tl_key_profiles(wanted->run->run->name, wanted->table, wanted->source, level);
    struct scan scan = {reader, TL_FAMILY_PROFILES, tl_key_number(prefix, since_ns),
                        tl_key_number(prefix, until_ns)};
    while (since_ns < until_ns && scan_next(&scan))
        if (!wanted->each(wanted->user, scan.value))
            require(reader, NULL);
}

void tl_reader_profiles(struct tl_reader *reader, struct tl_profile_scan scan)
{
    uint64_t since_ns = scan.span.since_ns, until_ns = scan.span.until_ns;
    if (since_ns >= scan.run->windows_until_ns || until_ns <= scan.run->windows_from_ns)
        return;
    /* An end that lies outside the run can move out to wherever windows of every level end. */
    since_ns = since_ns <= scan.run->windows_from_ns ? 0 : since_ns;
    until_ns = until_ns >= scan.run->windows_until_ns ? TL_SPAN_END : until_ns;
    if (since_ns == 0 && until_ns == TL_SPAN_END) {
        read_level(reader, &scan, TL_LEVEL_WHOLE, 0, 1);
        return;
    }
    /* Each level reads the two edges that the next coarser one cannot. */
    unsigned level = 0;
    for (; level + 1 < TL_LEVEL_WHOLE; level++) {
        uint64_t width_ns = tl_level_width_ns(level + 1);
        uint64_t inner_since_ns = (since_ns + width_ns - 1) / width_ns * width_ns;
        uint64_t inner_until_ns = until_ns / width_ns * width_ns;
        if (inner_since_ns >= inner_until_ns)
            break;
        read_level(reader, &scan, level, since_ns, inner_since_ns);
        read_level(reader, &scan, level, inner_until_ns, until_ns);
        since_ns = inner_since_ns;
        until_ns = inner_until_ns;
    }
    read_level(reader, &scan, level, since_ns, until_ns);
}

static void list_codes(struct tl_reader *reader, const char *run, struct tl_arena *arena,
                       tl_launches_response *page)
{
    struct scan scan = scan_prefix(reader, TL_FAMILY_CATALOG, tl_key_in_run(TL_KEY_CODE, run));
    while (scan_next(&scan)) {
        const tl_code *code =
            with_name(reader, unpack(reader, &reader->arena, TL_TYPE(code_record), scan.value));
        if (code != NULL)
            TL_APPEND(arena, page, codes, tl_message_copy(arena, code));
    }
}

void tl_reader_launches(struct tl_reader *reader, const tl_launches_request *request,
                        struct tl_arena *arena, tl_launches_response *page)
{
    struct scan scan =
        scan_prefix(reader, TL_FAMILY_LAUNCHES, tl_key_run((struct tl_key){0}, request->run));
    size_t prefix_bytes = scan.from.size, page_bytes = 0;
    size_t resumed_bytes = TL_MIN(request->after.len, sizeof scan.from.bytes - prefix_bytes);
    if (resumed_bytes == 0)
        list_codes(reader, request->run, arena, page);
    else
        memcpy(scan.from.bytes + prefix_bytes, request->after.data, resumed_bytes);
    scan.from.size += resumed_bytes;

    while (scan_next(&scan)) {
        tl_cursor_take(&scan.key, prefix_bytes);
        if (page_bytes >= PAGE_BYTES) {
            page->next = tl_bytes_copy(arena, scan.key.at, scan.key.left);
            scan_end(&scan);
            return;
        }
        tl_launches_part *part = TL_NEW(arena, launches_response__part);
        part->source = tl_bytes_copy(arena, scan.key.at, TL_MIN(scan.key.left, TL_ID_BYTES));
        part->stretch = unpack(reader, arena, TL_TYPE(stretch), scan.value);
        TL_APPEND(arena, page, parts, part);
        page_bytes += scan.value.left;
    }
}
