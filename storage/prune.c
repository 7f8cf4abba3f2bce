#include "storage/prune.h"

#include <string.h>

#include "storage/scan.h"

/* A change to one run. Ingest waits from its beginning until it is written. */
struct change {
    struct tl_db *db;
    const char *run;
    struct tl_reader *reader;
    rocksdb_writebatch_t *batch;
    tl_run_record *record; /* NULL if there is no such run. */
    bool frees[TL_FAMILIES];
};

static struct change begin(struct tl_db *db, const char *run)
{
    pthread_mutex_lock(&db->writing);
    struct tl_reader *reader = tl_reader_open(db);
    return (struct change){db, run, reader, rocksdb_writebatch_create(),
                           tl_reader_run(reader, run)};
}

/* Writes it if `rc` is TL_OK, and gives the room back. */
static enum tl_status end(struct change *c, enum tl_status rc, struct tl_err *err)
{
    if (c->record == NULL)
        rc = tl_err_set(err, TL_NOT_FOUND, "there is no run %s; `tlens runs` lists them", c->run);
    enum tl_status read_rc = tl_reader_close(c->reader, err);
    rc = read_rc != TL_OK ? read_rc : rc;
    bool writes = rc == TL_OK && rocksdb_writebatch_count(c->batch) > 0;
    if (writes)
        rc = tl_rocks_commit(c->db, c->batch, "write the database", err);
    else
        rocksdb_writebatch_destroy(c->batch);
    if (writes)
        tl_map_free(&c->db->written);
    pthread_mutex_unlock(&c->db->writing);
    struct tl_key all = {0}, own = tl_key_run(all, c->run);
    for (size_t i = 0; writes && rc == TL_OK && i < TL_FAMILIES; i++)
        if (c->frees[i])
            tl_rocks_reclaim(c->db, (enum tl_family)i, i == TL_FAMILY_CATALOG ? all : own);
    return rc;
}

static void remove_range(struct change *c, enum tl_family family, struct tl_key from,
                         struct tl_key until)
{
    rocksdb_writebatch_delete_range_cf(c->batch, c->db->families[family], from.bytes, from.size,
                                       until.bytes, until.size);
    c->frees[family] = true;
}

static void remove_under(struct change *c, enum tl_family family, struct tl_key prefix)
{
    remove_range(c, family, prefix, tl_key_after(prefix));
}

static void remove_indexes(struct change *c)
{
    TL_VEC(uint64_t) days = {0};
    struct tl_scan scan = tl_scan_of(c->reader, TL_FAMILY_CATALOG, tl_key_of(TL_KEY_TIME_INDEX));
    while (tl_scan_next(&scan)) {
        tl_cursor_byte(&scan.key);
        uint64_t day = tl_cursor_u64(&scan.key);
        if (scan.key.left != strlen(c->run) + 1 || memcmp(scan.key.at, c->run, scan.key.left) != 0)
            continue;
        TL_VEC_PUSH(&days, day);
        tl_rocks_set(c->db, c->batch, tl_key_run(tl_key_number(scan.from, day), c->run), NULL);
    }
    scan = tl_scan_of(c->reader, TL_FAMILY_CATALOG, tl_key_in_run(TL_KEY_CODE, c->run));
    while (tl_scan_next(&scan)) {
        const Tlens__V1__CodeRecord *code =
            tl_reader_unpack(c->reader, &c->reader->arena, TL_TYPE(code_record), scan.value);
        for (size_t i = 0; code != NULL && i < days.count; i++) {
            struct tl_key key = tl_key_number(tl_key_of(TL_KEY_KERNEL_INDEX), code->kernel);
            tl_rocks_set(c->db, c->batch, tl_key_run(tl_key_number(key, days.items[i]), c->run),
                         NULL);
        }
    }
    tl_mem_free(days.items);
}

static enum tl_status check_removable(struct change *c, uint64_t silent_since_ns,
                                      uint64_t quiet_since_ns, struct tl_err *err)
{
    if (c->record->run->pinned)
        return tl_err_set(err, TL_BUSY, "run %s is pinned; first `tlens pin --remove %s`", c->run,
                          c->run);
    struct tl_sources sources = tl_reader_sources(c->reader, c->run);
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source_summary *source = sources.items[i];
        if (source->arrived_ns > quiet_since_ns ||
            (source->end == TL_PB(SOURCE__END__RUNNING) && source->arrived_ns > silent_since_ns))
            return tl_err_set(err, TL_BUSY,
                              "run %s is live, and would come back in part; wait until it has "
                              "ended, or has been silent for ten minutes",
                              c->run);
    }
    return TL_OK;
}

enum tl_status tl_prune_run(struct tl_db *db, const char *run, uint64_t silent_since_ns,
                            uint64_t quiet_since_ns, struct tl_err *err)
{
    static const enum tl_key_kind OWN[] = {TL_KEY_RUN,       TL_KEY_SOURCE,       TL_KEY_APPLIED,
                                           TL_KEY_CODE,      TL_KEY_SITE,         TL_KEY_GAP,
                                           TL_KEY_TAG,       TL_KEY_SOURCE_EVENT, TL_KEY_REPORT,
                                           TL_KEY_RUN_EVENT, TL_KEY_RUN_BUILD};
    struct change c = begin(db, run);
    enum tl_status rc =
        c.record != NULL ? check_removable(&c, silent_since_ns, quiet_since_ns, err) : TL_NOT_FOUND;
    if (rc == TL_OK) {
        db->removals++;
        rocksdb_writebatch_put(c.batch, tl_key_of(TL_KEY_UNCOLLECTED).bytes, 1, "", 0);
        remove_indexes(&c);
        for (size_t i = 0; i < TL_COUNT(OWN); i++)
            remove_under(&c, TL_FAMILY_CATALOG, tl_key_in_run(OWN[i], run));
        remove_under(&c, TL_FAMILY_PROFILES, tl_key_run((struct tl_key){0}, run));
        remove_under(&c, TL_FAMILY_LAUNCHES, tl_key_run((struct tl_key){0}, run));
    }
    return end(&c, rc, err);
}

/* A source's last launch is as old as its last batch, whatever its own clock says. */
static void remove_raw(struct change *c, tl_source_summary *source, uint64_t now_ns,
                       uint64_t keep_ns)
{
    uint64_t silent_ns = now_ns - TL_MIN(now_ns, source->arrived_ns), removed = 0;
    struct tl_key from = tl_key_id(tl_key_run((struct tl_key){0}, c->run), source->source->id.data);
    struct tl_key until = tl_key_after(from);
    if (silent_ns >= keep_ns) {
        removed = source->launches_raw;
    } else {
        until = tl_key_number(from, source->end_ns - TL_MIN(source->end_ns, keep_ns - silent_ns));
        struct tl_scan scan = {c->reader, TL_FAMILY_LAUNCHES, from, until};
        while (tl_scan_next(&scan)) {
            struct tl_arena arena = {0};
            const tl_stretch *old =
                tl_reader_unpack(c->reader, &arena, TL_TYPE(stretch), scan.value);
            removed += old != NULL ? old->launches : 0;
            tl_arena_free(&arena);
        }
    }
    if (removed == 0)
        return;
    source->launches_raw -= TL_MIN(removed, source->launches_raw);
    remove_range(c, TL_FAMILY_LAUNCHES, from, until);
    tl_rocks_set(c->db, c->batch,
                 tl_key_id(tl_key_in_run(TL_KEY_SOURCE, c->run), source->source->id.data), source);
}

enum tl_status tl_prune_raw(struct tl_db *db, const char *run, uint64_t now_ns, uint64_t keep_ns,
                            struct tl_err *err)
{
    struct change c = begin(db, run);
    struct tl_sources sources = {0};
    if (c.record != NULL && !c.record->run->pinned)
        sources = tl_reader_sources(c.reader, run);
    for (size_t i = 0; i < sources.count; i++)
        remove_raw(&c, sources.items[i], now_ns, keep_ns);
    return end(&c, TL_OK, err);
}

enum tl_status tl_prune_pin(struct tl_db *db, const char *run, bool pinned, struct tl_err *err)
{
    struct change c = begin(db, run);
    if (c.record != NULL) {
        c.record->run->pinned = pinned;
        tl_rocks_set(db, c.batch, tl_key_in_run(TL_KEY_RUN, run), c.record);
    }
    return end(&c, TL_OK, err);
}

uint64_t tl_prune_table_bytes(struct tl_db *db)
{
    uint64_t sum = 0, bytes;
    for (size_t i = 0; i < TL_FAMILIES; i++)
        if (rocksdb_property_int_cf(db->rocks, db->families[i], "rocksdb.live-sst-files-size",
                                    &bytes) == 0)
            sum += bytes;
    return sum;
}
