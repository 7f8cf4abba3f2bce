/* Damage to a database's files is noticed, and a repair keeps or counts every launch. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "collector/repair.h"
#include "storage/ingest.h"
#include "storage/mutes.h"
#include "storage/prune.h"
#include "storage/space.h"
#include "tests/unit/feed.h"
#include "tests/unit/unit.h"

enum { RUNS = 6, BATCHES = 3, KERNELS = 40, RUN_LAUNCHES = BATCHES * KERNELS };

#define TEXT(...) tl_arena_printf(&unit_arena, __VA_ARGS__)

/* These tests cut no power, and would spend most of their time waiting for syncs. */
int fsync(int fd)
{
    return fd < 0 ? -1 : 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

static struct tl_strings files_in(const char *data, const char *part)
{
    struct tl_strings all, found = {0};
    assert_ok(tl_dir_list(TEXT("%s/db", data), &unit_arena, &all, &unit_err));
    for (size_t i = 0; i < all.count; i++)
        if (strstr(all.items[i], part) != NULL)
            tl_strings_push(&unit_arena, &found, TEXT("%s/db/%s", data, all.items[i]));
    return found;
}

struct content {
    uint8_t *bytes;
    size_t size;
};

static struct content read_file(const char *path)
{
    struct tl_buf file = {0};
    assert_ok(tl_file_read(path, SIZE_MAX / 2, &file, &unit_err));
    size_t size = file.size;
    return (struct content){.bytes = (uint8_t *)tl_buf_finish(&file, &unit_arena), .size = size};
}

static void write_file(const char *path, struct content content)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(content.bytes, 1, content.size, file), content.size);
    fclose(file);
}

static void spoil(const char *path, size_t at, size_t size_bytes)
{
    struct content file = read_file(path);
    for (size_t i = at; i < TL_MIN(at + size_bytes, file.size); i++)
        file.bytes[i] ^= (uint8_t)(1 + unit_random(255));
    write_file(path, file);
}

/* The copy of an open database is what a killed collector leaves. */
static const char *copy_of(const char *data)
{
    static unsigned copies;
    const char *copy = unit_path(TEXT("copy-%u", copies++));
    assert_ok(tl_dir_claim(copy, "database", TL_DATABASE_FORMAT, &unit_err));
    assert_ok(tl_dir_make(TEXT("%s/db", copy), &unit_err));
    struct tl_strings files = files_in(data, "");
    for (size_t i = 0; i < files.count; i++) {
        struct tl_buf file = {0};
        /* RocksDB deletes obsolete files in the background. */
        if (tl_file_read(files.items[i], SIZE_MAX / 2, &file, &unit_err) == TL_OK)
            write_file(TEXT("%s/db/%s", copy, tl_text_file_name(files.items[i])),
                       (struct content){.bytes = file.data, .size = file.size});
        tl_buf_free(&file);
    }
    return copy;
}

/* Each batch is a write of its own. The labels spread the runs' records over several blocks. */
static void store_run_of(struct tl_db *db, char *team, int number)
{
    struct feed *feed = feed_open(TEXT("run-%d", number), TL_SITES_MAX_DEFAULT);
    for (int i = 0; i < 24; i++)
        TL_APPEND(&unit_arena, feed->source, labels,
                  tl_label_new(&unit_arena, TEXT("note-%d", i),
                               TEXT("%0240" PRIu64, unit_random(UINT64_MAX))));
    for (uint64_t i = 0; i < RUN_LAUNCHES; i++) {
        feed_add(feed, TEXT("kernel-%" PRIu64, i % KERNELS),
                 (struct tl_launch){.start_ns = FEED_START_NS + i * TL_SECOND,
                                    .duration_ns = 1000 + unit_random(1000)});
        if (i % KERNELS == KERNELS - 1 && i + 1 < RUN_LAUNCHES)
            tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__RUNNING));
    }
    feed_close(feed);
    for (size_t i = 0; i < feed->count; i++) {
        feed->batches[i]->team = team;
        struct tl_cursor packed = tl_message_bytes(&unit_arena, feed->batches[i]);
        struct tl_ingest_item item = {.batch = tl_bytes_copy(&unit_arena, packed.at, packed.left)};
        assert_ok(tl_ingest(db, (struct tl_ingest_item *[]){&item}, 1, &unit_err));
        assert_int_equal(item.verdict, TL_OK);
    }
}

static void store_run(struct tl_db *db, int number)
{
    store_run_of(db, "", number);
}

/* The first `in_tables` runs are flushed, two at a time, and the rest are in the log. */
static const char *killed_with(int in_tables)
{
    const char *data = unit_path("data");
    struct tl_db *db;
    assert_ok(tl_db_open(data, &db, &unit_err));
    for (int run = 0; run < RUNS; run++) {
        store_run(db, run);
        if (run < in_tables && run % 2 == 1) {
            tl_db_close(db);
            assert_ok(tl_db_open(data, &db, &unit_err));
        }
    }
    const char *copy = copy_of(data);
    tl_db_close(db);
    return copy;
}

static bool is_refused(const char *data)
{
    struct tl_db *db;
    enum tl_status rc = tl_db_open(data, &db, &unit_err);
    tl_db_close(db);
    if (rc != TL_OK)
        assert_holds(unit_err.msg, "`tlens repair`");
    return rc == TL_CORRUPT;
}

static void add_gap(void *sum, const tl_gap *gap)
{
    *(uint64_t *)sum += gap->launches;
}

struct outcome {
    tl_repair_report *report;
    uint64_t stored;
};

/* Also checks that the result is sound, and that its gaps hold what the report calls lost. */
static struct outcome repair(const char *data)
{
    struct outcome outcome = {.report = TL_NEW(&unit_arena, repair_report)};
    tl_repair_report *again = TL_NEW(&unit_arena, repair_report);
    assert_ok(tl_repair(data, tl_repair_reduce_again, &unit_arena, outcome.report, &unit_err));
    assert_ok(tl_repair(data, tl_repair_reduce_again, &unit_arena, again, &unit_err));
    assert_string_equal(again->n_damage > 0 ? again->damage[0] : "", "");

    struct tl_db *db;
    assert_ok(tl_db_open(data, &db, &unit_err));
    struct tl_reader *reader = tl_reader_open(db);
    struct tl_strings runs = tl_reader_runs(reader, (struct tl_span){.until_ns = TL_SPAN_END});
    uint64_t in_gaps = 0;
    for (size_t i = 0; i < runs.count; i++) {
        outcome.stored += tl_reader_run(reader, runs.items[i])->run->launches;
        tl_reader_gaps(reader, runs.items[i], NULL, add_gap, &in_gaps);
    }
    assert_ok(tl_reader_close(reader, &unit_err));
    tl_db_close(db);
    assert_int_equal(in_gaps, outcome.report->launches_lost);
    assert_in_range(outcome.stored + in_gaps,
                    outcome.report->count_unknown ? 0 : RUNS * RUN_LAUNCHES, RUNS * RUN_LAUNCHES);
    return outcome;
}

static void assert_repaired_whole(const char *data)
{
    struct outcome outcome = repair(data);
    assert_int_equal(outcome.stored, RUNS * RUN_LAUNCHES);
    assert_true(outcome.report->n_damage > 0);
}

static const char *nth_of(const char *data, const char *part, size_t index)
{
    struct tl_strings files = files_in(data, part);
    return index < files.count ? files.items[index] : "there is no such file";
}

/* RocksDB numbers its files as its threads get to them, but each names its column family. */
static const char *table_of(const char *data, const char *family)
{
    struct tl_strings tables = files_in(data, ".sst");
    const char *named = TEXT("name%s", family);
    for (size_t i = 0; i < tables.count; i++) {
        struct content table = read_file(tables.items[i]);
        if (memmem(table.bytes, table.size, named, strlen(named)) != NULL)
            return tables.items[i];
    }
    return "there is no such table";
}

static const char *last_of(const char *data, const char *part)
{
    return nth_of(data, part, files_in(data, part).count - 1);
}

TEST(a_write_that_a_crash_tore_is_no_damage)
{
    const char *sound = killed_with(2);
    struct content log = read_file(last_of(sound, ".log"));
    /* Part of a header, part of a record, and a page that never reached the disk. */
    const struct content tails[] = {{.bytes = log.bytes, .size = 3},
                                    {.bytes = log.bytes, .size = 500},
                                    {.bytes = tl_arena_alloc(&unit_arena, 4096), .size = 4096}};
    for (size_t i = 0; i < TL_COUNT(tails); i++) {
        const char *data = copy_of(sound);
        FILE *file = fopen(last_of(data, ".log"), "ae");
        assert_int_equal(fwrite(tails[i].bytes, tails[i].size, 1, file), 1);
        fclose(file);
        assert_int_equal(repair(data).report->n_damage, 0);
    }
}

TEST(one_wrong_byte_in_a_log_or_the_manifest_is_refused_and_put_right)
{
    const char *sound = killed_with(2);
    size_t size = read_file(last_of(sound, ".log")).size;
    /* A checksum, both bytes of a length, a type, some data, and the very last write. */
    const size_t places[] = {1, 4, 5, 6, size / 2, size - 1};
    for (size_t i = 0; i < TL_COUNT(places); i++) {
        const char *data = copy_of(sound);
        spoil(last_of(data, ".log"), places[i], 1);
        assert_true(is_refused(data));
        assert_repaired_whole(data);
    }
    spoil(last_of(sound, "MANIFEST"), 100, 1);
    assert_true(is_refused(sound));
    assert_repaired_whole(sound);
}

TEST(writes_after_a_hole_in_the_log_are_saved)
{
    const char *data = killed_with(0), *log = last_of(data, ".log");
    spoil(log, read_file(log).size / 2 - 2000, 100);
    unlink(TEXT("%s/db/COMMITTED", data)); /* Older releases wrote none. */
    assert_true(is_refused(data));
    struct outcome outcome = repair(data);
    assert_int_equal(outcome.stored, RUNS * RUN_LAUNCHES - KERNELS);
    assert_true(outcome.report->count_unknown);
}

TEST(a_log_that_is_cut_off_or_missing_is_refused)
{
    const char *sound = killed_with(2), *data = copy_of(sound), *log = last_of(data, ".log");
    assert_int_equal(truncate(log, (off_t)read_file(log).size - 1), 0);
    assert_true(is_refused(data));
    assert_int_equal(repair(data).stored, RUNS * RUN_LAUNCHES - KERNELS);

    data = copy_of(sound);
    unlink(last_of(data, ".log"));
    assert_true(is_refused(data));
    assert_int_equal(repair(data).stored, 2 * RUN_LAUNCHES);
}

/* One family's flush starts a new log, while the others still need the old one. */
TEST(an_older_log_that_is_missing_is_refused)
{
    struct tl_db *db;
    assert_ok(tl_db_open(unit_path("data"), &db, &unit_err));
    /* After a clean start, the oldest log that RocksDB says it needs is one that never existed. */
    tl_db_close(db);
    assert_ok(tl_db_open(unit_path("data"), &db, &unit_err));
    store_run(db, 0);
    tl_mute_request request = TL_PB(MUTE_REQUEST__INIT);
    request.mute = TL_NEW(&unit_arena, mute);
    request.mute->reason = TEXT("%*d", 9 << 20, 0); /* More than the catalog's memtable takes. */
    assert_ok(tl_mutes_store(db, &request, &unit_err));
    store_run(db, 1);
    for (int tries = 0; tl_space_table_bytes(db) == 0; tries++, usleep(1000))
        assert_in_range(tries, 0, 120000);
    const char *sound = copy_of(unit_path("data")), *data = copy_of(sound);
    tl_db_close(db);
    assert_false(is_refused(sound));
    assert_int_equal(unlink(nth_of(data, ".log", files_in(data, ".log").count - 2)), 0);
    assert_true(is_refused(data));
    assert_int_equal(repair(data).report->launches_lost, RUN_LAUNCHES);
}

TEST(a_manifest_that_is_cut_off_or_missing_is_made_anew)
{
    const char *sound = killed_with(4);
    static const char *const FILES[] = {"MANIFEST", "CURRENT"};
    for (size_t i = 0; i < TL_COUNT(FILES); i++) {
        const char *data = copy_of(sound);
        unlink(last_of(data, FILES[i]));
        assert_true(is_refused(data));
        assert_repaired_whole(data);
    }
    const char *data = copy_of(sound), *manifest = last_of(data, "MANIFEST");
    assert_int_equal(truncate(manifest, (off_t)read_file(manifest).size / 2), 0);
    assert_true(is_refused(data));
    assert_repaired_whole(data);
}

TEST(a_damaged_table_costs_no_run_of_another_table)
{
    const char *sound = killed_with(2);
    size_t tables = files_in(sound, ".sst").count;
    assert_int_equal(tables, 3);
    for (size_t i = 0; i < tables; i++) {
        size_t size = read_file(nth_of(sound, ".sst", i)).size;
        /* A block of records, or the footer, without which none of the table can be read. */
        const size_t places[] = {size / 2, size - 1};
        for (size_t j = 0; j < TL_COUNT(places); j++) {
            const char *data = copy_of(sound);
            spoil(nth_of(data, ".sst", i), places[j], 1);
            /* The runs have the same kernels, so they can lend each other their dictionaries. */
            struct outcome outcome = repair(data);
            assert_int_equal(outcome.stored, RUNS * RUN_LAUNCHES);
            assert_in_range(outcome.report->runs_untouched, RUNS - 2, RUNS);
        }
    }
}

TEST(launches_that_nothing_is_left_of_are_counted_and_a_pin_stays)
{
    const char *data = unit_path("data");
    struct tl_db *db;
    tl_run_command pin = TL_PB(RUN_ORDER__INIT);
    pin.run = "run-1";
    assert_ok(tl_db_open(data, &db, &unit_err));
    for (int run = 0; run < RUNS; run++)
        store_run(db, run);
    assert_ok(tl_prune_apply(db, &pin, &unit_err));
    tl_db_close(db);
    const char *profiles = table_of(data, "profiles"), *raw = table_of(data, "launches");
    assert_int_equal(unlink(profiles) + unlink(raw), 0);
    assert_true(is_refused(data));

    tl_repair_report *report = repair(data).report;
    assert_false(report->count_unknown);
    assert_int_equal(report->n_runs, RUNS);
    assert_string_equal(report->runs[0]->name, "run-0");
    assert_int_equal(report->runs[0]->launches_lost, RUN_LAUNCHES);
    assert_ok(tl_db_open(data, &db, &unit_err));
    struct tl_reader *reader = tl_reader_open(db);
    assert_true(tl_reader_run(reader, "run-1")->run->pinned);
    assert_ok(tl_reader_close(reader, &unit_err));
    tl_db_close(db);
}

TEST(a_thinned_run_has_lost_nothing_even_without_its_record)
{
    const char *data = unit_path("data");
    struct tl_db *db;
    tl_run_command thin = TL_PB(RUN_ORDER__INIT);
    thin.run = "run-5";
    thin.kind = TL_RUN_COMMAND(REMOVE_RAW);
    thin.now_ns = thin.thin_until_ns = FEED_START_NS + TL_HOUR;
    assert_ok(tl_db_open(data, &db, &unit_err));
    for (int run = 0; run < RUNS; run++)
        store_run(db, run);
    assert_ok(tl_prune_apply(db, &thin, &unit_err));
    tl_db_close(db);
    assert_int_equal(repair(copy_of(data)).report->n_damage, 0);

    /* The runs' records take several blocks of the catalog, and the last run's comes last. */
    const char *catalog = table_of(data, "default");
    bool was_hit = false;
    for (size_t tenths = 1; tenths < 9 && !was_hit; tenths++) {
        const char *copy = copy_of(data);
        spoil(table_of(copy, "default"), read_file(catalog).size * tenths / 10, 1);
        tl_repair_report *report = repair(copy).report;
        const tl_repaired_run *last = report->n_runs > 0 ? report->runs[report->n_runs - 1] : NULL;
        was_hit = last != NULL && strcmp(last->name, thin.run) == 0 && last->record_lost;
        if (was_hit)
            assert_int_equal(last->launches_kept, RUN_LAUNCHES);
    }
    assert_true(was_hit);
}

TEST(a_run_that_is_put_together_again_stays_in_its_team)
{
    const char *data = unit_path("data");
    struct tl_db *db;
    assert_ok(tl_db_open(data, &db, &unit_err));
    for (int run = 0; run < RUNS; run++)
        store_run_of(db, run % 2 == 0 ? "vision" : "", run / 2);
    tl_db_close(db);
    /* The rollups, and the team's names of kernels. */
    const char *profiles = table_of(data, "profiles"), *content = table_of(data, "content");
    assert_int_equal(unlink(profiles) + unlink(content), 0);

    tl_repair_report *report = repair(data).report;
    assert_int_equal(report->n_runs, RUNS);
    assert_string_equal(report->runs[1]->name, "run-0@vision");
    assert_int_equal(report->runs[0]->kernels_unnamed, 0);
    assert_int_equal(report->runs[1]->kernels_unnamed, KERNELS);
    assert_ok(tl_db_open(data, &db, &unit_err));
    struct tl_reader *reader = tl_reader_open(db);
    assert_int_equal(tl_reader_run(reader, "run-0@vision")->run->launches, RUN_LAUNCHES);
    assert_int_equal(tl_reader_run(reader, "run-0")->run->launches, RUN_LAUNCHES);
    assert_ok(tl_reader_close(reader, &unit_err));
    tl_db_close(db);
}

MAIN(CASE(a_run_that_is_put_together_again_stays_in_its_team),
     CASE(a_thinned_run_has_lost_nothing_even_without_its_record),
     CASE(a_write_that_a_crash_tore_is_no_damage),
     CASE(one_wrong_byte_in_a_log_or_the_manifest_is_refused_and_put_right),
     CASE(writes_after_a_hole_in_the_log_are_saved),
     CASE(a_log_that_is_cut_off_or_missing_is_refused),
     CASE(an_older_log_that_is_missing_is_refused),
     CASE(a_manifest_that_is_cut_off_or_missing_is_made_anew),
     CASE(a_damaged_table_costs_no_run_of_another_table),
     CASE(launches_that_nothing_is_left_of_are_counted_and_a_pin_stays))
