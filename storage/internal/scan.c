/* A scan is a k-way merge of the partitions' sorted records. Where several partitions have the same
 * key, their values are equal, except for a run's record and its profiles, which are added up. */
#include "storage/internal/scan.h"

#include <inttypes.h>
#include <string.h>

#include "base/mem_usage.h"
#include "model/profile.h"
#include "storage/internal/summaries.h"

/* Many scans stop early, so pages start small. */
enum { FIRST_PAGE_BYTES = 256 << 10, PAGE_BYTES = 2 << 20 };

/* The scan's place in one partition reader: an iterator if that is local, a page if it is
 * remote. */
struct tl_scan_input {
    struct tl_partition_reader *partition_reader;
    rocksdb_readoptions_t *options;
    rocksdb_iterator_t *iterator;
    struct tl_arena arena;
    tl_records *page;
    size_t at;
    bool asked, is_current; /* is_current: it is at the scan's key, so the next step advances it. */
    struct tl_cursor key, value; /* The key is empty at the end. */
};

void tl_reader_charge(struct tl_reader *reader, size_t size_bytes)
{
    reader->read_bytes += size_bytes;
    if (reader->rc != TL_OK || reader->abandoned == NULL)
        return;
    int64_t held_bytes = tl_mem_usage_bytes() - reader->usage_before_bytes;
    if (reader->read_bytes > reader->limit_bytes || *reader->abandoned)
        reader->rc = tl_err_set(&reader->err, TL_INVALID,
                                "this would read over %" PRIu64 " bytes, the collector's "
                                "--query-max; ask about a shorter time, one job or one run",
                                reader->limit_bytes);
    else if (held_bytes > 0 && (uint64_t)held_bytes > reader->limit_bytes)
        reader->rc = tl_err_set(&reader->err, TL_INVALID,
                                "this would take over %" PRIu64 " bytes of memory, the collector's "
                                "--query-max; ask about a shorter time, one job or one run, or "
                                "for fewer rows",
                                reader->limit_bytes);
}

void tl_reader_check(struct tl_reader *reader, struct tl_db *db, char *rocks_error)
{
    if (rocks_error != NULL)
        reader->rc = tl_rocks_check(db, rocks_error, "read the database", &reader->err);
}

void *tl_reader_require(struct tl_reader *reader, void *found)
{
    if (found == NULL && reader->rc == TL_OK)
        reader->rc = tl_rocks_damaged(&reader->err, "a record is missing or malformed");
    return found;
}

void *tl_reader_unpack(struct tl_reader *reader, struct tl_arena *arena,
                       const ProtobufCMessageDescriptor *type, struct tl_cursor value)
{
    return tl_reader_require(reader, tl_message_unpack(arena, type, value.at, value.left));
}

rocksdb_readoptions_t *
tl_partition_reader_options(const struct tl_partition_reader *partition_reader)
{
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_snapshot(options, partition_reader->snapshot);
    return options;
}

struct tl_scan tl_scan_of(struct tl_reader *reader, enum tl_family family, struct tl_key prefix)
{
    return (struct tl_scan){
        .reader = reader, .family = family, .from = prefix, .until = tl_key_after(prefix)};
}

void tl_scan_end(struct tl_scan *scan)
{
    for (struct tl_scan_input *input = scan->inputs; input < scan->inputs + scan->count; input++) {
        char *error = NULL;
        tl_arena_free(&input->arena);
        if (input->iterator == NULL)
            continue;
        rocksdb_iter_get_error(input->iterator, &error);
        tl_reader_check(scan->reader, input->partition_reader->db, error);
        rocksdb_iter_destroy(input->iterator);
        rocksdb_readoptions_destroy(input->options);
    }
    tl_mem_free(scan->inputs);
    tl_buf_free(&scan->merged);
}

/* If all keys of the scan belong to one source, returns the start of that source's id. Only one
 * partition then needs to be read. */
static const uint8_t *source_of(const struct tl_scan *scan)
{
    struct tl_cursor from = tl_cursor_of(scan->from.bytes, scan->from.size);
    size_t at =
        tl_keys_source_at(scan->family, from, tl_cursor_of(scan->until.bytes, scan->until.size), 2);
    return at > 0 ? from.at + at : NULL;
}

static void choose_inputs(struct tl_scan *scan)
{
    const struct tl_partition_readers *partition_set = scan->reader->partition_set;
    const uint8_t *source = partition_set->partitions > 0 ? source_of(scan) : NULL;
    bool is_shared = scan->family == TL_FAMILY_CATALOG && tl_key_is_shared(scan->from);
    scan->inputs = tl_mem_calloc(partition_set->count + 1, sizeof *scan->inputs);
    for (size_t i = 0; i < partition_set->count && (i == 0 || !is_shared); i++)
        if (source == NULL ||
            partition_set->by_partition[tl_partition_of(source, partition_set->partitions)] ==
                partition_set->items[i])
            scan->inputs[scan->count++] = (struct tl_scan_input){
                .partition_reader = partition_set->items[i], .is_current = true};
}

static void step_local(struct tl_scan *scan, struct tl_scan_input *input)
{
    if (input->iterator == NULL) {
        struct tl_db *db = input->partition_reader->db;
        input->options = tl_partition_reader_options(input->partition_reader);
        rocksdb_readoptions_set_iterate_upper_bound(input->options, scan->until.bytes,
                                                    scan->until.size);
        input->iterator =
            rocksdb_create_iterator_cf(db->rocks, input->options, db->families[scan->family]);
        rocksdb_iter_seek(input->iterator, scan->from.bytes, scan->from.size);
    } else {
        rocksdb_iter_next(input->iterator);
    }
    input->key.left = 0;
    if (rocksdb_iter_valid(input->iterator)) {
        input->key.at = (const uint8_t *)rocksdb_iter_key(input->iterator, &input->key.left);
        input->value.at = (const uint8_t *)rocksdb_iter_value(input->iterator, &input->value.left);
    }
}

/* Moves on in a remote input's page, and asks for the next page when that one is used up. */
static void ask_if_due(struct tl_scan *scan, struct tl_scan_input *input)
{
    input->at++;
    if (input->page != NULL && (input->at < input->page->n_keys || input->page->next.len == 0))
        return;
    tl_records_request request = TL_PB(RECORDS_REQUEST__INIT);
    request.family = scan->family;
    request.from = input->page != NULL ? input->page->next
                                       : (ProtobufCBinaryData){.len = scan->from.size,
                                                               .data = (uint8_t *)scan->from.bytes};
    request.until =
        (ProtobufCBinaryData){.len = scan->until.size, .data = (uint8_t *)scan->until.bytes};
    request.page_bytes = input->page != NULL ? PAGE_BYTES : FIRST_PAGE_BYTES;
    if (input->page == NULL) {
        input->page =
            tl_read_ahead_take(&input->partition_reader->read_ahead, &request, &input->arena);
        input->at = 0;
        if (input->page != NULL)
            return;
    }
    input->partition_reader->remote.ask(input->partition_reader->remote.user, &request);
    input->asked = true;
}

static void step_remote(struct tl_reader *reader, struct tl_scan_input *input)
{
    input->key.left = 0;
    if (input->asked) {
        tl_arena_free(&input->arena);
        input->asked = false;
        input->at = 0;
        enum tl_status rc = input->partition_reader->remote.receive(
            input->partition_reader->remote.user, &input->arena, &input->page, &reader->err);
        if (rc != TL_OK) {
            reader->rc = rc;
            return;
        }
        tl_read_ahead_keep(&input->partition_reader->read_ahead, input->page);
    }
    if (input->at < TL_MIN(input->page->n_keys, input->page->n_values)) {
        input->key =
            tl_cursor_of(input->page->keys[input->at].data, input->page->keys[input->at].len);
        input->value =
            tl_cursor_of(input->page->values[input->at].data, input->page->values[input->at].len);
    }
}

/* Advances the inputs that are at the current key. Peers are asked first and awaited last, so that
 * they work while the local databases are read. */
static void step(struct tl_scan *scan)
{
    struct tl_scan_input *end = scan->inputs + scan->count;
    for (struct tl_scan_input *input = scan->inputs; input < end; input++)
        if (input->is_current && input->partition_reader->db == NULL)
            ask_if_due(scan, input);
    for (struct tl_scan_input *input = scan->inputs; input < end; input++)
        if (input->is_current && input->partition_reader->db != NULL)
            step_local(scan, input);
    for (struct tl_scan_input *input = scan->inputs; input < end; input++)
        if (input->is_current && input->partition_reader->db == NULL)
            step_remote(scan->reader, input);
}

static int compare(struct tl_cursor a, struct tl_cursor b)
{
    int order = memcmp(a.at, b.at, TL_MIN(a.left, b.left));
    return order != 0 ? order : TL_COMPARE(a.left, b.left);
}

static void add_profiles(struct tl_scan *scan)
{
    TL_VEC(struct tl_cursor) packed = {0};
    for (const struct tl_scan_input *input = scan->inputs; input < scan->inputs + scan->count;
         input++)
        if (input->is_current)
            TL_VEC_PUSH(&packed, input->value);
    if (!tl_profiles_add(packed.items, packed.count, &scan->merged))
        tl_reader_require(scan->reader, NULL);
    tl_mem_free(packed.items);
}

static void add_runs(struct tl_scan *scan)
{
    struct tl_arena arena = {0};
    tl_run_record *sum = NULL;
    for (const struct tl_scan_input *input = scan->inputs; input < scan->inputs + scan->count;
         input++) {
        tl_run_record *record =
            input->is_current
                ? tl_reader_unpack(scan->reader, &arena, TL_TYPE(run_record), input->value)
                : NULL;
        if (record == NULL || tl_reader_require(scan->reader, record->run) == NULL)
            continue;
        if (sum != NULL)
            tl_summaries_merge(&arena, sum, record);
        else
            sum = record;
    }
    if (sum != NULL)
        tl_message_pack(sum, &scan->merged);
    tl_arena_free(&arena);
}

/* Moves the scan to the least key of any input, and returns how many inputs have that key. */
static size_t take_least(struct tl_scan *scan)
{
    struct tl_scan_input *end = scan->inputs + scan->count, *least = NULL;
    size_t count = 0;
    for (struct tl_scan_input *input = scan->inputs; input < end; input++)
        if (input->key.left > 0 && (least == NULL || compare(input->key, least->key) < 0))
            least = input;
    if (least == NULL)
        return 0;
    for (struct tl_scan_input *input = scan->inputs; input < end; input++) {
        input->is_current =
            input == least || (input->key.left > 0 && compare(input->key, least->key) == 0);
        count += input->is_current;
    }
    scan->key = least->key;
    scan->value = least->value;
    return count;
}

bool tl_scan_next(struct tl_scan *scan)
{
    struct tl_reader *reader = scan->reader;
    if (scan->inputs == NULL)
        choose_inputs(scan);
    size_t holders;
    do {
        if (reader->rc == TL_OK)
            step(scan);
        holders = reader->rc == TL_OK ? take_least(scan) : 0;
    } while (holders > 0 && !scan->ignores_view &&
             !tl_reader_sees(reader, scan->family, scan->key));
    bool is_run = holders > 1 && scan->family == TL_FAMILY_CATALOG && *scan->key.at == TL_KEY_RUN;
    if (is_run || (holders > 1 && scan->family == TL_FAMILY_PROFILES)) {
        scan->merged.size = 0;
        (is_run ? add_runs : add_profiles)(scan);
        scan->value = tl_cursor_of(scan->merged.data, scan->merged.size);
    }
    if (holders == 0 || reader->rc != TL_OK) {
        tl_scan_end(scan);
        return false;
    }
    tl_reader_charge(reader, scan->key.left + scan->value.left);
    return true;
}
