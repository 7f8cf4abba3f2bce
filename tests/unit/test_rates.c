/* Tests Export.Rates, the live runs' figures that /metrics reports, with a real database and a fake
 * clock. */
#include "tests/unit/unit.h"

#include "collector/query/query.h"
#include "tests/unit/clock.h"
#include "tests/unit/store.h"

#define MILLISECOND (TL_SECOND / 1000)

/* Steps of three kernels, which keep the GPU busy for 60 % of the time. */
static void add_steps(struct feed *feed, uint64_t from_ns, uint64_t until_ns, uint64_t step_ns)
{
    static const char *const NAMES[] = {"forward", "loss", "backward"};
    for (uint64_t at_ns = from_ns; at_ns < until_ns; at_ns += step_ns)
        for (uint64_t i = 0; i < TL_COUNT(NAMES); i++)
            feed_add(feed, NAMES[i],
                     (struct tl_launch){.start_ns = at_ns + i * step_ns / 3,
                                        .duration_ns = step_ns / 5});
}

static void store_live(struct tl_store *store, struct feed *feed)
{
    tl_reducer_flush(feed->reducer, false, TL_PB(SOURCE__END__RUNNING));
    unit_store_feed(store, feed);
    feed_close(feed);
}

static const tl_rates_response *ask(struct tl_store *store)
{
    tl_coverage *missing = NULL;
    struct tl_query query = {.reader = tl_store_read(store, &unit_arena, &missing),
                             .arena = &unit_arena,
                             .err = &unit_err,
                             .store = store,
                             .clock = &unit_clock};
    tl_rates_response *response = TL_NEW(&unit_arena, rates_response);
    assert_ok(tl_query_rates(&query, TL_NEW(&unit_arena, rates_request), response));
    response = tl_message_copy(&unit_arena, response);
    assert_ok(tl_reader_close(query.reader, &unit_err));
    return response;
}

static void assert_pace(const tl_run_rates *run, uint64_t step_ns)
{
    assert_non_null(run->pace);
    assert_in_range(run->pace->step_ns, step_ns * 99 / 100, step_ns * 101 / 100);
    assert_float_equal(run->pace->idle_share, 0.4, 0.01);
}

TEST(a_run_shows_its_last_minute_and_no_pace_once_it_hangs)
{
    struct tl_store *store = unit_store_open();
    uint64_t now_ns = unit_clock_now_ns();
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    add_steps(feed, now_ns - 5 * TL_MINUTE, now_ns - 2 * TL_MINUTE, 100 * MILLISECOND);
    add_steps(feed, now_ns - 2 * TL_MINUTE, now_ns, 250 * MILLISECOND);
    store_live(store, feed);
    assert_pace(ask(store)->runs[0], 250 * MILLISECOND);

    unit_clock_advance(TL_MINUTE);
    const tl_run_rates *hung = ask(store)->runs[0];
    assert_null(hung->pace);
    assert_in_range(hung->last_launch_ns, now_ns - TL_SECOND, now_ns);
    unit_clock_advance(10 * TL_MINUTE);
    assert_int_equal(ask(store)->n_runs, 0);
    tl_store_close(store);
}

TEST(a_run_has_no_pace_while_it_starts)
{
    struct tl_store *store = unit_store_open();
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    add_steps(feed, unit_clock_now_ns() - 15 * TL_SECOND, unit_clock_now_ns(), 100 * MILLISECOND);
    store_live(store, feed);
    assert_null(ask(store)->runs[0]->pace);
    tl_store_close(store);
}

TEST(a_sampled_run_keeps_its_pace_long_after_its_last_burst)
{
    struct tl_store *store = unit_store_open();
    uint64_t now_ns = unit_clock_now_ns(), at_ns = now_ns - 20 * TL_MINUTE;
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    add_steps(feed, at_ns - TL_MINUTE, at_ns - TL_MINUTE + TL_SECOND, 10 * MILLISECOND);
    tl_reducer_flush(feed->reducer, false, TL_PB(SOURCE__END__RUNNING));
    tl_reducer_break(feed->reducer);
    tl_reducer_begin_burst(feed->reducer, TL_ALL_SAMPLED);
    add_steps(feed, at_ns - TL_SECOND, at_ns, 10 * MILLISECOND);
    tl_reducer_flush(feed->reducer, false, TL_PB(SOURCE__END__RUNNING));
    for (; at_ns < now_ns; at_ns += 10 * TL_SECOND)
        tl_reducer_add_extrapolated(feed->reducer, at_ns, at_ns + 10 * TL_SECOND, 10);
    store_live(store, feed);
    assert_pace(ask(store)->runs[0], 10 * MILLISECOND);
    tl_store_close(store);
}

static void store_process(struct tl_store *store, const char *run, unsigned first_gpu,
                          unsigned gpus)
{
    struct feed *feed = feed_open(run, TL_SITES_MAX_DEFAULT);
    for (unsigned i = 0; i < gpus; i++) {
        tl_gpu *gpu = TL_NEW(&unit_arena, gpu);
        gpu->index = i;
        gpu->uuid = tl_arena_printf(&unit_arena, "GPU-%u", first_gpu + i);
        TL_APPEND(&unit_arena, feed->source, gpus, gpu);
    }
    feed_add(feed, "k", (struct tl_launch){.start_ns = unit_clock_now_ns(), .duration_ns = 1000});
    store_live(store, feed);
}

TEST(the_smallest_runs_and_their_gpus_are_left_out_and_counted)
{
    struct tl_store *store = unit_store_open();
    for (unsigned i = 0; i < 258; i++)
        store_process(store, tl_arena_printf(&unit_arena, "small-%03u", i), 64 * i, 64);
    store_process(store, "two-ranks", 0, 64);
    store_process(store, "two-ranks", 32, 64);
    const tl_rates_response *rates = ask(store);
    assert_int_equal(rates->n_runs, 256);
    assert_int_equal(rates->runs_left_out, 3);
    assert_string_equal(rates->runs[0]->name, "two-ranks");
    assert_int_equal(rates->runs[0]->n_gpus, 96);
    assert_int_equal(rates->runs[255]->gpu_count, 64);
    assert_int_equal(rates->runs[255]->n_gpus, 0);
    assert_int_equal(rates->gpus_left_out, 64);
    tl_store_close(store);
}

MAIN(CASE(a_run_shows_its_last_minute_and_no_pace_once_it_hangs),
     CASE(a_run_has_no_pace_while_it_starts),
     CASE(a_sampled_run_keeps_its_pace_long_after_its_last_burst),
     CASE(the_smallest_runs_and_their_gpus_are_left_out_and_counted))
