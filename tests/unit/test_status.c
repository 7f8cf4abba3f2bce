/* Tests Judge.Status when there are more live runs than its answer describes, with a real database
 * and a fake clock. */
#include "tests/unit/unit.h"

#include "base/text.h"
#include "collector/query/query.h"
#include "tests/unit/clock.h"
#include "tests/unit/store.h"

/* Stores a live process that began `age_s` ago. It is well unless `stuck_in` names a kernel. */
static void store_process(struct tl_store *store, const char *run, uint64_t age_s, char *stuck_in)
{
    struct feed *feed = feed_open(run, TL_SITES_MAX_DEFAULT);
    feed->source->started_ns = unit_clock_now_ns() - age_s * TL_SECOND;
    feed_add(feed, "gemm",
             (struct tl_launch){.start_ns = feed->source->started_ns, .duration_ns = 1000});
    tl_source_progress progress = TL_PB(PROGRESS__INIT);
    if (stuck_in != NULL) {
        progress.stopped_ns = unit_clock_now_ns() - TL_MINUTE;
        progress.unfinished = 1;
        progress.running = stuck_in;
    }
    tl_reducer_set_progress(feed->reducer, &progress, 0);
    tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__RUNNING));
    unit_store_feed(store, feed);
    feed_close(feed);
}

static const tl_status_response *ask(struct tl_store *store, bool all)
{
    tl_coverage *missing = NULL;
    struct tl_query query = {.reader = tl_store_read(store, &unit_arena, &missing),
                             .arena = &unit_arena,
                             .err = &unit_err,
                             .policies = &(struct tl_policies){.config.count = 0},
                             .store = store,
                             .clock = &unit_clock};
    tl_status_request request = TL_PB(STATUS_REQUEST__INIT);
    tl_status_response *response = TL_NEW(&unit_arena, status_response);
    request.all = all;
    assert_ok(tl_query_status(&query, &request, response));
    response = tl_message_copy(&unit_arena, response);
    assert_ok(tl_reader_close(query.reader, &unit_err));
    return response;
}

TEST(every_stuck_run_is_reported_and_the_well_ones_that_are_not_are_counted)
{
    struct tl_store *store = unit_store_open();
    for (unsigned i = 0; i < 35; i++) {
        store_process(store, tl_arena_printf(&unit_arena, "well-%u", i), 100 + i, NULL);
        store_process(store, tl_arena_printf(&unit_arena, "hung-%u", i), 200 + i, "gemm");
    }
    const tl_status_response *status = ask(store, false);
    assert_int_equal(status->n_runs, 32 + 35);
    assert_int_equal(status->runs_left_out, 3);
    assert_string_equal(status->runs[0]->name, "well-0");
    for (size_t i = 32; i < status->n_runs; i++)
        assert_holds(status->runs[i]->causes[0], "stuck in gemm");
    status = ask(store, true);
    assert_int_equal(status->n_runs, 70);
    assert_int_equal(status->runs_left_out, 0);
    tl_store_close(store);
}

TEST(sources_whose_problems_are_not_named_are_counted)
{
    struct tl_store *store = unit_store_open();
    for (int i = 0; i < 9; i++)
        store_process(store, "r", 100, tl_arena_printf(&unit_arena, "kernel%d", i));
    const tl_run_status *run = ask(store, false)->runs[0];
    assert_int_equal(run->n_causes, 7);
    assert_holds(run->causes[6], "3 more");
    tl_store_close(store);
}

MAIN(CASE(every_stuck_run_is_reported_and_the_well_ones_that_are_not_are_counted),
     CASE(sources_whose_problems_are_not_named_are_counted))
