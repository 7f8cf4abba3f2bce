#include "storage/ingest.h"

#include <string.h>

#include "base/clock.h"
#include "base/ranges.h"
#include "storage/keys.h"
#include "storage/rocks.h"
#include "storage/summaries.h"

enum { WRITTEN_KEYS_MAX = 1 << 20 };

/* A catalog value that this write reads once, changes, and puts back at the end. */
struct held {
    struct tl_key key;
    void *message; /* NULL for a stream's applied numbers. */
    struct tl_ranges applied;
};

struct write {
    struct tl_db *db;
    rocksdb_writebatch_t *changes;
    rocksdb_readoptions_t *read_options;
    struct tl_arena arena;
    struct tl_buf value;
    struct tl_map held_by_key;
    TL_VEC(struct held *) held;
    enum tl_status rc;
    struct tl_err *err;
};

static void put(struct write *w, enum tl_family family, const struct tl_key *key, const void *value,
                size_t size_bytes)
{
    rocksdb_writebatch_put_cf(w->changes, w->db->families[family], key->bytes, key->size, value,
                              size_bytes);
}

static void put_message(struct write *w, enum tl_family family, const struct tl_key *key,
                        const void *message)
{
    w->value.size = 0;
    tl_message_pack(message, &w->value);
    put(w, family, key, w->value.data, w->value.size);
}

static bool is_unwritten(struct write *w, const struct tl_key *key)
{
    uint64_t hash = tl_hash(0, key->bytes, key->size);
    if (tl_map_get(&w->db->written, hash) != NULL)
        return false;
    tl_map_put(&w->db->written, hash, w->db);
    return true;
}

static void put_once(struct write *w, struct tl_key key, const char *text)
{
    if (is_unwritten(w, &key))
        put(w, TL_FAMILY_CATALOG, &key, text, strlen(text));
}

/* With `type` NULL, the value is a set of applied numbers. */
static struct held *hold(struct write *w, struct tl_key key, const ProtobufCMessageDescriptor *type)
{
    uint64_t hash = tl_hash(0, key.bytes, key.size);
    struct held *held = tl_map_get(&w->held_by_key, hash);
    if (held != NULL)
        return held;
    held = tl_arena_copy(&w->arena, &(struct held){.key = key}, sizeof *held);
    tl_map_put(&w->held_by_key, hash, held);
    TL_VEC_PUSH(&w->held, held);

    char *error = NULL;
    size_t size_bytes = 0;
    char *value =
        rocksdb_get(w->db->rocks, w->read_options, key.bytes, key.size, &size_bytes, &error);
    if (type != NULL)
        held->message = tl_message_unpack(&w->arena, type, value, size_bytes);
    if (error != NULL)
        w->rc = tl_rocks_status(error, "read the database", w->err);
    else if (type != NULL ? held->message == NULL
                          : !tl_ranges_decode(&held->applied, tl_cursor_of(value, size_bytes)))
        w->rc = tl_err_set(w->err, TL_CORRUPT, "a record in the database is damaged");
    rocksdb_free(value);
    return held;
}

static void put_dictionary(struct write *w, const tl_batch *batch)
{
    struct tl_key codes = tl_key_in_run(TL_KEY_CODE, batch->source->run);
    for (size_t i = 0; i < batch->n_codes; i++) {
        struct tl_key key = tl_key_number(codes, batch->codes[i]->id);
        if (!is_unwritten(w, &key))
            continue;
        tl_code code = *batch->codes[i];
        Tlens__V1__CodeRecord record = TL_PB(CODE_RECORD__INIT);
        record.code = &code;
        record.kernel = tl_kernel_id(code.name);
        put_once(w, tl_key_number(tl_key_of(TL_KEY_KERNEL), record.kernel), code.name);
        code.name = NULL;
        put_message(w, TL_FAMILY_CATALOG, &key, &record);
    }
    struct tl_key sites = tl_key_in_run(TL_KEY_SITE, batch->source->run);
    for (size_t i = 0; i < batch->n_sites; i++) {
        struct tl_key key = tl_key_number(sites, batch->sites[i]->id);
        if (is_unwritten(w, &key))
            put_message(w, TL_FAMILY_CATALOG, &key, batch->sites[i]);
    }
}

static void index_day(struct write *w, const char *run, uint64_t instant_ns)
{
    struct tl_key key = tl_key_number(tl_key_of(TL_KEY_TIME_INDEX), instant_ns / TL_DAY);
    put_once(w, tl_key_run(key, run), "");
}

static void put_indexes(struct write *w, const tl_batch *batch)
{
    const char *run = batch->source->run;
    index_day(w, run, batch->source->started_ns);
    for (size_t i = 0; i < batch->n_gaps; i++) {
        index_day(w, run, batch->gaps[i]->start_ns);
        index_day(w, run, batch->gaps[i]->end_ns);
    }
    for (size_t i = 0; i < batch->n_windows; i++) {
        uint64_t day = batch->windows[i]->start_ns / TL_DAY;
        if (i > 0 && day == batch->windows[i - 1]->start_ns / TL_DAY)
            continue;
        index_day(w, run, day * TL_DAY);
        for (size_t j = 0; j < batch->n_codes; j++) {
            struct tl_key key =
                tl_key_number(tl_key_of(TL_KEY_KERNEL_INDEX), tl_kernel_id(batch->codes[j]->name));
            put_once(w, tl_key_run(tl_key_number(key, day), run), "");
        }
    }
}

static uint64_t model_id(const tl_source *source, uint32_t gpu)
{
    for (size_t i = 0; i < source->n_gpus; i++)
        if (source->gpus[i]->index == gpu)
            return tl_hash_text(0, source->gpus[i]->model);
    return tl_hash_text(0, "");
}

static void merge_window(struct write *w, const tl_source *source, enum tl_table table,
                         const tl_window *window, ProtobufCBinaryData profile)
{
    uint64_t gpu = table == TL_TABLE_SOURCE_SITES ? window->gpu : model_id(source, window->gpu);
    for (unsigned level = 0; level < TL_LEVELS; level++) {
        uint64_t start_ns = level == TL_LEVEL_WHOLE
                                ? 0
                                : window->start_ns - window->start_ns % tl_level_width_ns(level);
        struct tl_key key = tl_key_profiles(source->run, table, source->id.data, level);
        key = tl_key_number(tl_key_number(key, start_ns), gpu);
        rocksdb_writebatch_merge_cf(w->changes, w->db->families[TL_FAMILY_PROFILES], key.bytes,
                                    key.size, (const char *)profile.data, profile.len);
    }
}

static struct tl_key with_batch(struct tl_key key, const tl_batch *batch)
{
    return tl_key_number(tl_key_id(key, batch->stream.data), batch->number);
}

static void put_data(struct write *w, const struct tl_checked_batch *checked)
{
    const tl_batch *batch = checked->batch;
    const tl_source *source = batch->source;
    for (size_t i = 0; i < batch->n_windows; i++) {
        const tl_window *window = batch->windows[i];
        merge_window(w, source, TL_TABLE_RUN_CODES, window, checked->by_code[i]);
        merge_window(w, source, TL_TABLE_RUN_SITES, window, window->rollups);
        merge_window(w, source, TL_TABLE_SOURCE_SITES, window, window->rollups);
    }
    for (size_t i = 0; i < batch->n_gaps; i++) {
        struct tl_key key = tl_key_id(tl_key_in_run(TL_KEY_GAP, source->run), source->id.data);
        key = tl_key_number(with_batch(key, batch), i);
        put_message(w, TL_FAMILY_CATALOG, &key, batch->gaps[i]);
    }
    if (batch->raw != NULL) {
        struct tl_key key = tl_key_id(tl_key_run((struct tl_key){0}, source->run), source->id.data);
        key = with_batch(tl_key_number(key, batch->raw->start_ns), batch);
        put_message(w, TL_FAMILY_LAUNCHES, &key, batch->raw);
    }
}

static void add(struct write *w, struct tl_arrival *arrival)
{
    struct tl_checked_batch checked;
    arrival->verdict = tl_batch_check(&w->arena, arrival->batch, &checked, &arrival->reason);
    if (arrival->verdict != TL_OK)
        return;
    const tl_batch *batch = checked.batch;
    const char *run = batch->source->run;
    struct held *stream =
        hold(w, tl_key_id(tl_key_in_run(TL_KEY_APPLIED, run), batch->stream.data), NULL);
    arrival->duplicate = !tl_ranges_add(&stream->applied, batch->number);
    if (arrival->duplicate)
        return;

    tl_run_record *record = hold(w, tl_key_in_run(TL_KEY_RUN, run), TL_TYPE(run_record))->message;
    struct tl_key key = tl_key_id(tl_key_in_run(TL_KEY_SOURCE, run), batch->source->id.data);
    tl_source_summary *summary = hold(w, key, TL_TYPE(source_summary))->message;
    if (w->rc != TL_OK)
        return;
    tl_summaries_add(&w->arena, record, summary, &checked);
    summary->arrived_ns = arrival->arrived_ns;
    summary->clock_ahead_ns =
        arrival->sent_ns ? (int64_t)(arrival->sent_ns - arrival->arrived_ns) : 0;
    put_dictionary(w, batch);
    put_indexes(w, batch);
    put_data(w, &checked);
}

static void commit(struct write *w)
{
    for (size_t i = 0; i < w->held.count; i++) {
        struct held *held = w->held.items[i];
        if (held->message != NULL) {
            put_message(w, TL_FAMILY_CATALOG, &held->key, held->message);
        } else {
            w->value.size = 0;
            tl_ranges_encode(&held->applied, &w->value);
            put(w, TL_FAMILY_CATALOG, &held->key, w->value.data, w->value.size);
        }
    }
    char *error = NULL;
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    rocksdb_writeoptions_set_sync(options, true);
    rocksdb_write(w->db->rocks, options, w->changes, &error);
    rocksdb_writeoptions_destroy(options);
    w->rc = tl_rocks_status(error, "write the database", w->err);
}

enum tl_status tl_ingest(struct tl_db *db, struct tl_arrival *const *arrivals, size_t count,
                         struct tl_err *err)
{
    struct write w = {db, rocksdb_writebatch_create(), rocksdb_readoptions_create(), .err = err};
    for (size_t i = 0; i < count && w.rc == TL_OK; i++)
        add(&w, arrivals[i]);
    if (w.rc == TL_OK && w.held.count > 0)
        commit(&w);
    if (w.rc != TL_OK || db->written.count > WRITTEN_KEYS_MAX)
        tl_map_free(&db->written);

    for (size_t i = 0; i < w.held.count; i++)
        tl_ranges_free(&w.held.items[i]->applied);
    tl_mem_free(w.held.items);
    tl_map_free(&w.held_by_key);
    tl_buf_free(&w.value);
    tl_arena_free(&w.arena);
    rocksdb_readoptions_destroy(w.read_options);
    rocksdb_writebatch_destroy(w.changes);
    return w.rc;
}
