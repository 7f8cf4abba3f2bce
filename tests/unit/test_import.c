/* Tests the building blocks of import: the JSON scanner, the launch spill, step marks and resuming.
 */
#include "tests/unit/unit.h"

#include <utime.h>

#include "import/imported_file.h"
#include "import/launch_spill.h"
#include "import/steps.h"
#include "proto/json/scanner.h"

static struct tl_json json(const char *text)
{
    return (struct tl_json){.at = text, .size = strlen(text)};
}

TEST(microseconds_become_nanoseconds_with_no_double_between)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } TIMES[] = {{"1773489600123456.789", 1773489600123456789},
                 {"0.0005", 1},
                 {"2.0004", 2000},
                 {"1.5e3", 1500000},
                 {"25E-3", 25},
                 {"\"17\"", 17000}};
    uint64_t ns;
    for (size_t i = 0; i < TL_COUNT(TIMES); i++) {
        assert_true(tl_json_scaled(json(TIMES[i].text), 3, &ns));
        assert_int_equal(ns, TIMES[i].ns);
    }
    assert_false(tl_json_scaled(json("-1"), 3, &ns));
    assert_false(tl_json_scaled(json("1e300"), 3, &ns));
    assert_false(tl_json_scaled(json("null"), 3, &ns));
}

TEST(escapes_become_utf8)
{
    struct tl_buf scratch = {0};
    assert_string_equal(tl_json_text(json("\"a\\\"\\n\\u00b5\\ud83d\\ude00\\ud83d\""), &scratch),
                        "a\"\nµ😀\xef\xbf\xbd");
    tl_buf_free(&scratch);
}

TEST(every_start_of_a_valid_value_asks_for_more)
{
    static const char TEXT[] =
        "{\"a\": [1.5e-3, true, null, -Infinity, NaN, \"\\u00b5 €\"], \"b\": {\"c\": false}}";
    for (size_t size = 0; size < sizeof TEXT; size++) {
        struct tl_json value;
        struct tl_scanner scanner = tl_scan_inside(json(tl_arena_copy(&unit_arena, TEXT, size)));
        assert_int_equal(tl_scan_value(&scanner, &value), size == strlen(TEXT));
        assert_int_equal(scanner.ran_out, size < strlen(TEXT));
    }
}

TEST(deep_nesting_is_a_fault_and_no_overflow)
{
    char *text = tl_arena_alloc(&unit_arena, 1 << 20);
    struct tl_json value;
    struct tl_scanner scanner = tl_scan_inside(json(memset(text, '[', (1 << 20) - 1)));
    assert_false(tl_scan_value(&scanner, &value));
    assert_holds(scanner.fault, "nested");
}

struct tally {
    uint64_t count, sum_ns, last_ns;
};

static bool tally_in_order(void *user, struct tl_launch *launch)
{
    struct tally *tally = user;
    assert_true(launch->start_ns >= tally->last_ns);
    *tally = (struct tally){.count = tally->count + 1,
                            .sum_ns = tally->sum_ns + launch->start_ns,
                            .last_ns = launch->start_ns};
    return true;
}

TEST(a_spill_too_large_for_memory_comes_back_in_order)
{
    enum { LAUNCHES = 1200000, SKIPPED = 10 };
    struct tl_launch_spill *spill;
    struct tl_launch_spill_range spilled;
    struct tally tally = {0};
    uint64_t sum_ns = 0;
    assert_ok(tl_launch_spill_open(&spill, &unit_err));
    for (size_t i = 0; i < LAUNCHES; i++) {
        struct tl_launch launch = {.start_ns = 1 + unit_random(1 << 30), .duration_ns = 5};
        sum_ns += i < SKIPPED ? 0 : launch.start_ns;
        tl_launch_spill_add(spill, &launch);
    }
    assert_ok(tl_launch_spill_end_range(spill, &spilled, &unit_err));
    assert_ok(tl_launch_spill_read(spill, spilled, SKIPPED, tally_in_order, &tally, &unit_err));
    assert_int_equal(tally.count, LAUNCHES - SKIPPED);
    assert_int_equal(tally.sum_ns, sum_ns);
    tl_launch_spill_close(spill);
}

struct ranges_read {
    struct tl_spilled_range last;
    uint64_t count, sum;
};

static void expect_later(void *user, const struct tl_spilled_range *range)
{
    struct ranges_read *read = user;
    assert_true(range->start_ns > read->last.start_ns ||
                (range->start_ns == read->last.start_ns && range->end_ns <= read->last.end_ns));
    read->last = *range;
    read->count++;
    read->sum += range->what;
}

TEST(ranges_too_many_for_memory_come_back_outermost_first)
{
    const uint64_t count = 400000;
    struct tl_range_spill spill = {0};
    struct ranges_read read = {0};
    for (uint64_t i = 0; i < count; i++) {
        uint64_t start_ns = 1 + i * 7919 % 100003;
        tl_range_spill_add(&spill, (struct tl_spilled_range){.start_ns = start_ns,
                                                             .end_ns = start_ns + i % 13,
                                                             .what = (uint32_t)i});
    }
    assert_true(spill.pieces > 1);
    assert_ok(tl_range_spill_read(&spill, expect_later, &read, &unit_err));
    assert_int_equal(read.count, count);
    assert_int_equal(read.sum, count * (count - 1) / 2);
    tl_range_spill_close(&spill);
}

/* Imports the file into a run that holds `stored`, or nothing, and returns its source's summary. */
static tl_source_summary *import_file(const struct tl_found_file *found, tl_source_summary *stored,
                                      bool (*emit)(void *user, const tl_batch *batch), void *user)
{
    struct tl_imported_files all = {0};
    struct tl_imported_file file;
    assert_ok(tl_launch_spill_open(&all.spill, &unit_err));
    assert_ok(tl_imported_file_read(&all, found, (struct tl_input_progress){0}, &file, &unit_err));
    file.source->run = "r";
    assert_true(tl_imported_file_plan(&all, &file, &stored, stored != NULL));
    assert_ok(tl_imported_file_reduce(&all, &file, emit, user, &unit_err));
    tl_source_summary *summary =
        tl_message_copy(&unit_arena, tl_imported_file_summary(&all, &file));
    tl_imported_files_free(&all);
    return summary;
}

static bool hash_batch(void *user, const tl_batch *batch)
{
    struct tl_id *digest = user;
    for (size_t i = 0; i < batch->n_windows; i++) {
        uint64_t parts[] = {batch->number, tl_message_hash(batch->windows[i])};
        tl_id_mix(digest, parts, sizeof parts);
    }
    return true;
}

/* Returns a digest of which batch holds which window. *stored becomes an unfinished import. */
static struct tl_id import_totals(time_t written_s, tl_source_summary **stored)
{
    struct tl_found_file found = {
        .path =
            (char *)unit_file("h", "[{\"children\": [{\"frame\": {\"name\": \"k\"}, \"metrics\": "
                                   "{\"count\": 1000000, \"time (ns)\": 70000000000123}}]}]")};
    assert_int_equal(utime(found.path, &(struct utimbuf){.modtime = written_s}), 0);
    struct tl_id digest = {0};
    *stored = import_file(&found, *stored, hash_batch, &digest);
    (*stored)->end = TL_PB(SOURCE__END__RUNNING);
    return digest;
}

TEST(totals_are_resumed_with_the_same_batches_from_a_copy_of_another_date)
{
    tl_source_summary *stored = NULL;
    struct tl_id first = import_totals(1800000000, &stored);
    struct tl_id resumed = import_totals(1800000123, &stored);
    assert_memory_equal(&first, &resumed, sizeof first);
}

struct sent {
    uint64_t launches, start_ns;
    struct tl_id stream;
    tl_source *source;
};

static bool count_sent(void *user, const tl_batch *batch)
{
    struct sent *sent = user;
    sent->launches += batch->raw != NULL ? batch->raw->launches : 0;
    sent->start_ns = sent->start_ns > 0 ? sent->start_ns : batch->start_ns;
    memcpy(&sent->stream, batch->stream.data, sizeof sent->stream);
    sent->source = tl_message_copy(&unit_arena, batch->source);
    return true;
}

/* Imports three launches, of which an import that was interrupted has stored `count`. */
static struct sent import_three(tl_source *interrupted, uint64_t count)
{
#define KERNEL_AT(us) \
    "{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"k\", \"dur\": 1, \"ts\": 180000000000" us "}"
    struct tl_found_file found = {
        .path = (char *)unit_file("t.json", "{\"traceEvents\": [" KERNEL_AT("0030") "," KERNEL_AT(
                                                "0010") "," KERNEL_AT("0020") "]}")};
    tl_source_summary *stored = TL_NEW(&unit_arena, source_summary);
    stored->source = interrupted;
    stored->launches_stored = count;
    struct sent sent = {0};
    import_file(&found, interrupted != NULL ? stored : NULL, count_sent, &sent);
    return sent;
}

TEST(an_import_that_another_release_began_goes_on_after_its_launches)
{
    struct sent first = import_three(NULL, 0), again = import_three(first.source, 1);
    assert_int_equal(again.launches, 3);
    assert_memory_equal(&again.stream, &first.stream, sizeof first.stream);

    first.source->file->batching = 0;
    struct sent rest = import_three(first.source, 1), rest_again = import_three(rest.source, 2);
    assert_int_equal(rest.launches, 2);
    assert_int_equal(rest.start_ns, first.start_ns + 10000);
    assert_memory_not_equal(&rest.stream, &first.stream, sizeof first.stream);
    assert_int_equal(rest_again.launches, 2);
    assert_memory_equal(&rest_again.stream, &rest.stream, sizeof rest.stream);
}

MAIN(CASE(an_import_that_another_release_began_goes_on_after_its_launches),
     CASE(microseconds_become_nanoseconds_with_no_double_between), CASE(escapes_become_utf8),
     CASE(every_start_of_a_valid_value_asks_for_more),
     CASE(deep_nesting_is_a_fault_and_no_overflow),
     CASE(a_spill_too_large_for_memory_comes_back_in_order),
     CASE(ranges_too_many_for_memory_come_back_outermost_first),
     CASE(totals_are_resumed_with_the_same_batches_from_a_copy_of_another_date))
