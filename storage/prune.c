/* Applies the commands that pin a run or remove its data. A removal must first read much: the run's
 * keys, or the launch chunks that it counts. It does so from a snapshot while ingest goes on, and
 * db->watch then tells whether ingest has added anything that makes it read again. */
#include "storage/prune.h"

#include <string.h>

#include "storage/internal/owners.h"
#include "storage/internal/write.h"

/* The raw launches that a command removes from one source. */
struct raw_cut {
    uint64_t until_ns; /* The chunks that start before this. 0 until they are counted. */
    uint64_t launches;
    uint64_t next_ns; /* The start of the first chunk that stays, or 0. */
};

struct change {
    const tl_run_command *command;
    const char *run;
    struct tl_deletion d;
    struct tl_map cuts; /* By the hash of the source's id. */
    struct tl_arena arena;
};

static uint64_t hash_of(const tl_source *source)
{
    return tl_hash(0, source->id.data, TL_ID_BYTES);
}

static uint64_t less(uint64_t number, uint64_t taken)
{
    return number - TL_MIN(number, taken);
}

void tl_write_watched(struct tl_write *w, const tl_batch *batch)
{
    struct tl_watch *watch = &w->db->watch;
    if (watch->run == NULL || strcmp(watch->run, batch->source->run) != 0)
        return;
    watch->has_grown = true;
    if (batch->raw == NULL)
        return;
    bool is_first = tl_map_get(&watch->raw_from, hash_of(batch->source)) == NULL;
    uint64_t *from_ns =
        tl_map_entry(&watch->raw_from, hash_of(batch->source), &watch->arena, sizeof *from_ns);
    *from_ns = is_first ? batch->raw->start_ns : TL_MIN(*from_ns, batch->raw->start_ns);
}

/* ---- Whole runs ---- */

static struct tl_key day_key(uint64_t day, const char *run)
{
    return tl_key_run(tl_key_number(tl_key_of(TL_KEY_TIME_INDEX), day), run);
}

static void remove_gap_days(void *user, const tl_gap *gap)
{
    struct change *c = user;
    tl_deletion_key(&c->d, day_key(gap->start_ns / TL_DAY, c->run));
    tl_deletion_key(&c->d, day_key(gap->end_ns / TL_DAY, c->run));
}

/* The first day from `day` on that any run was active, or UINT64_MAX. One wrong time can make a run
 * span centuries, and this skips them. */
static uint64_t next_day(struct change *c, uint64_t day)
{
    struct tl_scan scan = tl_scan_of(c->d.reader, TL_FAMILY_CATALOG, tl_key_of(TL_KEY_TIME_INDEX));
    scan.from = tl_key_number(scan.from, day);
    if (!tl_scan_next(&scan))
        return UINT64_MAX;
    tl_cursor_byte(&scan.key);
    day = tl_cursor_u64(&scan.key);
    tl_scan_end(&scan);
    return day;
}

/* Index keys end in the run's name, so no range covers them. They are found from the run's days and
 * kernels. */
static void remove_indexes(struct change *c, const tl_run_record *record)
{
    struct tl_reader *reader = c->d.reader;
    TL_VEC(uint64_t) days = {0};
    uint64_t last = less(record->windows_until_ns, 1) / TL_DAY;
    for (uint64_t day = record->windows_from_ns / TL_DAY; day <= last;) {
        bool is_active = tl_reader_get(reader, day_key(day, c->run), NULL) != NULL;
        if (is_active) {
            TL_VEC_PUSH(&days, day);
            tl_deletion_key(&c->d, day_key(day, c->run));
        }
        day = is_active || day == last ? day + 1 : next_day(c, day + 1);
    }
    struct tl_sources sources = tl_reader_sources(reader, c->run);
    for (size_t i = 0; i < sources.count; i++)
        tl_deletion_key(&c->d, day_key(sources.items[i]->source->started_ns / TL_DAY, c->run));
    tl_deletion_key(&c->d, day_key(record->started_ns / TL_DAY, c->run));
    tl_reader_gaps(reader, c->run, NULL, remove_gap_days, c);

    struct tl_scan scan = tl_scan_of(reader, TL_FAMILY_CATALOG, tl_key_in_run(TL_KEY_CODE, c->run));
    while (tl_scan_next(&scan)) {
        const Tlens__V1__CodeRecord *code =
            tl_reader_unpack(reader, &reader->arena, TL_TYPE(code_record), scan.value);
        if (code == NULL)
            continue;
        struct tl_key index = tl_key_number(tl_key_of(TL_KEY_KERNEL_INDEX), code->kernel);
        for (size_t i = 0; i < days.count; i++)
            tl_deletion_key(&c->d, tl_key_run(tl_key_number(index, days.items[i]), c->run));
        tl_owners_release(
            &c->d, c->run,
            tl_key_shared(c->run, tl_key_number(tl_key_of(TL_KEY_KERNEL), code->kernel)));
    }
    tl_mem_free(days.items);
}

static void remove_run(struct change *c, const tl_run_record *record)
{
    static const enum tl_key_kind OWN[] = {TL_KEY_RUN,       TL_KEY_SOURCE,       TL_KEY_APPLIED,
                                           TL_KEY_CODE,      TL_KEY_SITE,         TL_KEY_GAP,
                                           TL_KEY_TAG,       TL_KEY_SOURCE_EVENT, TL_KEY_REPORT,
                                           TL_KEY_RUN_EVENT, TL_KEY_RUN_BUILD};
    remove_indexes(c, record);
    tl_owners_release_content(&c->d, c->run);
    for (size_t i = 0; i < TL_COUNT(OWN); i++)
        tl_deletion_prefix(&c->d, tl_key_in_run(OWN[i], c->run));
    struct tl_key own = tl_key_run((struct tl_key){0}, c->run);
    tl_deletion_range(&c->d, TL_FAMILY_PROFILES, own, tl_key_after(own));
    tl_deletion_range(&c->d, TL_FAMILY_LAUNCHES, own, tl_key_after(own));
}

/* ---- Raw launches ---- */

/* A source's launches are as old as its last batch is by the collector's clock, and older by as
 * much as they started before the instant that this returns. Only that difference is the sender's,
 * and a launch that is stamped in the future does not add to it. All of an imported file is as old
 * as its import. */
static uint64_t latest_start_ns(const tl_source_summary *source)
{
    if (source->end != TL_PB(SOURCE__END__RUNNING) &&
        (source->source->file != NULL || source->source->archive != 0))
        return 0;
    return TL_MIN(source->end_ns, source->arrived_ns);
}

uint64_t tl_prune_raw_age_ns(const tl_source_summary *source, uint64_t start_ns, uint64_t now_ns)
{
    return less(now_ns, source->arrived_ns) + less(latest_start_ns(source), start_ns);
}

uint64_t tl_prune_old_until_ns(const tl_source_summary *source, uint64_t keep_ns, uint64_t now_ns)
{
    uint64_t age_ns = less(now_ns, source->arrived_ns);
    return age_ns >= keep_ns ? UINT64_MAX : less(latest_start_ns(source), keep_ns - age_ns);
}

static struct tl_key chunks_of(const struct change *c, const tl_source_summary *source)
{
    return tl_key_id(tl_key_run((struct tl_key){0}, c->run), source->source->id.data);
}

static bool loses_all_raw(const struct change *c, const tl_source_summary *source)
{
    return tl_prune_old_until_ns(source, c->command->keep_ns, c->command->now_ns) == UINT64_MAX;
}

static struct raw_cut *cut_of(struct change *c, const tl_source_summary *source)
{
    return tl_map_entry(&c->cuts, hash_of(source->source), &c->arena, sizeof(struct raw_cut));
}

/* Counts the launches that are too old, in a source that keeps its latest. */
static void count_raw(struct change *c, const tl_source_summary *source)
{
    struct raw_cut *cut = cut_of(c, source);
    *cut = (struct raw_cut){
        .until_ns = tl_prune_old_until_ns(source, c->command->keep_ns, c->command->now_ns)};
    struct tl_scan scan = tl_scan_of(c->d.reader, TL_FAMILY_LAUNCHES, chunks_of(c, source));
    while (cut->until_ns > 0 && tl_scan_next(&scan)) {
        tl_cursor_take(&scan.key, scan.from.size);
        uint64_t start_ns = tl_cursor_u64(&scan.key);
        if (start_ns >= cut->until_ns) {
            cut->next_ns = start_ns;
            tl_scan_end(&scan);
            return;
        }
        struct tl_arena arena = {0};
        const tl_launch_chunk *old =
            tl_reader_unpack(c->d.reader, &arena, TL_TYPE(stretch), scan.value);
        cut->launches += old != NULL ? old->launches : 0;
        tl_arena_free(&arena);
    }
}

static void remove_raw(struct change *c, tl_source_summary *source)
{
    struct tl_key from = chunks_of(c, source), until = tl_key_after(from);
    struct raw_cut cut = {.launches = source->launches_raw};
    if (source->launches_raw > 0 && !loses_all_raw(c, source)) {
        const uint64_t *new_ns = tl_map_get(&c->d.db->watch.raw_from, hash_of(source->source));
        cut = *cut_of(c, source);
        if (cut.until_ns == 0 || (new_ns != NULL && *new_ns < cut.until_ns))
            count_raw(c, source);
        cut = *cut_of(c, source);
        until = tl_key_number(from, cut.until_ns);
    }
    if (cut.launches == 0)
        return;
    source->launches_raw = less(source->launches_raw, cut.launches);
    source->launches_raw_removed += cut.launches;
    source->raw_removed_until_ns = cut.next_ns > 0    ? cut.next_ns
                                   : cut.until_ns > 0 ? cut.until_ns
                                                      : source->end_ns;
    tl_deletion_range(&c->d, TL_FAMILY_LAUNCHES, from, until);
    tl_rocks_set(c->d.db, c->d.batch,
                 tl_key_id(tl_key_in_run(TL_KEY_SOURCE, c->run), source->source->id.data), source);
}

/* ---- Ten-second windows ---- */

static void thin_table(struct change *c, enum tl_table table, const uint8_t *source,
                       uint64_t until_ns)
{
    struct tl_key prefix = tl_key_profiles(c->run, table, source, 0);
    tl_deletion_range(&c->d, TL_FAMILY_PROFILES, prefix, tl_key_number(prefix, until_ns));
}

static void thin(struct change *c, tl_run_record *record, struct tl_sources sources)
{
    uint64_t until_ns = TL_MIN(c->command->thin_until_ns, TL_SPAN_END);
    until_ns -= until_ns % TL_THINNED_WINDOW_NS;
    if (until_ns <= record->thinned_until_ns)
        return;
    thin_table(c, TL_TABLE_RUN_CODES, NULL, until_ns);
    thin_table(c, TL_TABLE_RUN_SITES, NULL, until_ns);
    for (size_t i = 0; i < sources.count; i++)
        thin_table(c, TL_TABLE_SOURCE_SITES, sources.items[i]->source->id.data, until_ns);
    record->thinned_until_ns = until_ns;
    tl_rocks_set(c->d.db, c->d.batch, tl_key_in_run(TL_KEY_RUN, c->run), record);
}

/* ---- Commands ---- */

bool tl_prune_is_live(const tl_source_summary *source, uint64_t silent_since_ns)
{
    return source->end == TL_PB(SOURCE__END__RUNNING) && source->arrived_ns > silent_since_ns;
}

enum tl_status tl_prune_check(struct tl_reader *reader, const tl_run_command *command,
                              struct tl_err *err)
{
    const char *run = command->run;
    const tl_run_record *record = tl_reader_run(reader, run);
    if (record == NULL)
        return tl_err_set(err, TL_NOT_FOUND, "there is no run %s; `tlens runs` lists them", run);
    if (record->run->pinned &&
        (command->kind == TL_RUN_COMMAND(REMOVE) || command->kind == TL_RUN_COMMAND(REMOVE_RAW)))
        return tl_err_set(err, TL_BUSY, "run %s is pinned; first `tlens pin --remove %s`", run,
                          run);
    if (command->kind != TL_RUN_COMMAND(REMOVE))
        return TL_OK;
    struct tl_sources sources = tl_reader_sources(reader, run);
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source_summary *source = sources.items[i];
        if (source->arrived_ns > command->quiet_since_ns ||
            tl_prune_is_live(source, command->silent_since_ns))
            return tl_err_set(err, TL_BUSY,
                              "run %s is live, and would come back in part; wait until it has "
                              "ended, or has been silent for ten minutes",
                              run);
    }
    return TL_OK;
}

/* Does the long reads, while ingest goes on. Returns whether the change is ready to be written. */
static bool read_ahead(struct change *c)
{
    struct tl_err ignored;
    if (tl_prune_check(c->d.reader, c->command, &ignored) != TL_OK)
        return false;
    if (c->command->kind == TL_RUN_COMMAND(REMOVE)) {
        const tl_run_record *record = tl_reader_run(c->d.reader, c->run);
        if (record != NULL)
            remove_run(c, record);
        return record != NULL;
    }
    struct tl_sources sources = c->command->kind == TL_RUN_COMMAND(REMOVE_RAW)
                                    ? tl_reader_sources(c->d.reader, c->run)
                                    : (struct tl_sources){0};
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i]->launches_raw > 0 && !loses_all_raw(c, sources.items[i]))
            count_raw(c, sources.items[i]);
    return false;
}

/* Makes the change from the run as it is now, while ingest waits. */
static enum tl_status prepare(struct change *c, struct tl_err *err)
{
    const tl_run_command *command = c->command;
    enum tl_status rc = tl_prune_check(c->d.reader, command, err);
    tl_run_record *record = tl_reader_run(c->d.reader, c->run);
    if (rc != TL_OK || record == NULL)
        return rc;
    if (command->kind == TL_RUN_COMMAND(REMOVE)) {
        remove_run(c, record);
    } else if (command->kind == TL_RUN_COMMAND(REMOVE_RAW)) {
        struct tl_sources sources = tl_reader_sources(c->d.reader, c->run);
        for (size_t i = 0; i < sources.count; i++)
            remove_raw(c, sources.items[i]);
        thin(c, record, sources);
    } else {
        record->run->pinned = command->kind == TL_RUN_COMMAND(PIN);
        tl_rocks_set(c->d.db, c->d.batch, tl_key_in_run(TL_KEY_RUN, c->run), record);
    }
    return TL_OK;
}

enum tl_status tl_prune_apply(struct tl_db *db, const tl_run_command *command, struct tl_err *err)
{
    pthread_mutex_lock(&db->commanding);
    pthread_mutex_lock(&db->writing);
    struct change c = {.command = command, .run = command->run, .d = tl_deletion_begin(db)};
    db->watch.run = command->run;
    pthread_mutex_unlock(&db->writing);

    bool is_ready = read_ahead(&c);

    pthread_mutex_lock(&db->writing);
    enum tl_status rc = TL_OK;
    if (!tl_reader_has_failed(c.d.reader) && (!is_ready || db->watch.has_grown)) {
        tl_deletion_drop(&c.d);
        c.d = tl_deletion_begin(db);
        rc = prepare(&c, err);
    }
    /* A command that was refused has changed nothing, so this only reports a failed read. */
    enum tl_status commit_rc = tl_deletion_commit(&c.d, err);
    tl_map_free(&db->watch.raw_from);
    tl_arena_free(&db->watch.arena);
    db->watch = (struct tl_watch){0};
    pthread_mutex_unlock(&db->writing);
    pthread_mutex_unlock(&db->commanding);
    tl_map_free(&c.cuts);
    tl_arena_free(&c.arena);
    return commit_rc != TL_OK ? commit_rc : rc;
}
