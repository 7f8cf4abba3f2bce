/* Tests when a live run that makes no progress counts as hung, with a real database and a fake
 * clock. */
#include "tests/unit/unit.h"

#include "agent/last_stall.h"
#include "collector/alerts/eval_cycle.h"
#include "collector/query/query.h"
#include "tests/unit/clock.h"
#include "tests/unit/store.h"

#define END(name) TL_PB(SOURCE__END__##name)

enum { RANKS = 3, CYCLE_S = 5 };

static struct tl_eval_cycle_setup setup;
static struct feed *feeds[RANKS];
static uint64_t worked_until_ns[RANKS];
static bool has_ended[RANKS];
static struct tl_last_stall stalls[RANKS];

static void start(const char *config)
{
    setup = (struct tl_eval_cycle_setup){.store = unit_store_open(), .clock = &unit_clock};
    assert_ok(tl_config_read(unit_file("tlens.conf", config), &unit_arena, &setup.policies.config,
                             &unit_err));
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        tl_source *source = (feeds[rank] = feed_open("r", TL_SITES_MAX_DEFAULT))->source;
        source->job = "train";
        source->started_ns = unit_clock_now_ns();
        source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
        source->rank = rank;
        source->world_size = RANKS;
        has_ended[rank] = false;
    }
}

static void stop(void)
{
    for (size_t rank = 0; rank < RANKS; rank++) {
        feed_close(feeds[rank]);
        tl_arena_free(&stalls[rank].arena);
        stalls[rank] = (struct tl_last_stall){0};
    }
    tl_evaluator_free(&setup.evaluator);
    tl_store_close(setup.store);
}

static void report(size_t rank, tl_source_progress progress, tl_source_end end)
{
    progress.at_ns = unit_clock_now_ns();
    has_ended[rank] = end != END(RUNNING);
    tl_reducer_set_progress(feeds[rank]->reducer,
                            tl_last_stall_apply(&stalls[rank], &progress, has_ended[rank]), 0);
    tl_reducer_flush(feeds[rank]->reducer, true, end);
    unit_store_feed(setup.store, feeds[rank]);
    feeds[rank]->count = 0;
}

static void work(size_t rank, uint64_t from_ns, uint64_t seconds)
{
    for (uint64_t i = 0; i < seconds; i++)
        feed_add(feeds[rank], "gemm",
                 (struct tl_launch){.start_ns = from_ns + i * TL_SECOND, .duration_ns = TL_SECOND});
    worked_until_ns[rank] = from_ns + seconds * TL_SECOND;
}

static void train(uint64_t steps, uint64_t step_s)
{
    uint64_t from_ns = unit_clock_now_ns();
    unit_clock_advance(steps * step_s * TL_SECOND);
    for (size_t rank = 0; rank < RANKS; rank++) {
        work(rank, from_ns, steps * step_s);
        tl_reducer_add_steps(
            feeds[rank]->reducer, unit_clock_now_ns() - 1,
            (struct tl_activity){.steps = steps, .steps_ns = steps * step_s * TL_SECOND});
        report(rank, (tl_source_progress)TL_PB(PROGRESS__INIT), END(RUNNING));
    }
}

static void copy_to_host(size_t rank, uint64_t bytes)
{
    tl_code code = TL_PB(CODE__INIT);
    code.kind = TL_PB(CODE__KIND__COPY);
    code.name = "Memcpy DtoH (Device -> Pageable)";
    struct tl_launch launch = {.start_ns = unit_clock_now_ns(),
                               .duration_ns = TL_MILLISECOND,
                               .code = tl_codes_add(&feeds[rank]->codes, &code),
                               .bytes = bytes};
    tl_reducer_add(feeds[rank]->reducer, &launch);
}

/* A rank's calls are known if its state is a capital. It has then made nine all-reduces, and is
 * 'W'aiting in the tenth, has made a 'M'ismatched one, or is on its 'H'ost. All are between bursts.
 */
static void add_calls(size_t rank, char state, tl_source_progress *progress)
{
    tl_communicator *group = TL_NEW(&unit_arena, communicator);
    group->id = UINT64_C(0xabc) << 32;
    group->size = RANKS;
    group->index = (uint32_t)rank;
    TL_APPEND(&unit_arena, progress, communicators, group);
    progress->calls_known = state >= 'A' && state <= 'Z';
    if (!progress->calls_known)
        return;
    progress->timing = TL_PB(PROGRESS__TIMING__IN_STRETCHES);
    group->finished = 9;
    tl_rank_call *call = TL_NEW(&unit_arena, rank_state__call);
    call->kind = state == 'M' ? "broadcast" : "all_reduce";
    call->order = call->sequence = state == 'H' ? 9 : 10;
    call->entered_ns = worked_until_ns[rank];
    call->started = true;
    call->finished = state == 'H';
    TL_APPEND(&unit_arena, group, calls, call);
}

/* A rank is 'w'aiting in a collective, stuck in a 'k'ernel, on its 'h'ost, 'e'valuating, or stopped
 * between 'b'ursts. */
static tl_source_progress progress_of(size_t rank, char state)
{
    tl_source_progress progress = TL_PB(PROGRESS__INIT);
    if (state == 'e' || unit_clock_now_ns() <= worked_until_ns[rank] + 10 * TL_SECOND)
        return progress;
    progress.stopped_ns = worked_until_ns[rank];
    progress.finished = "gemm";
    progress.unfinished = state == 'w' || state == 'k';
    progress.running = state == 'w' ? "ncclDevKernel_AllReduce" : state == 'k' ? "spin" : "";
    progress.timing = state == 'b' ? TL_PB(PROGRESS__TIMING__IN_STRETCHES) : 0;
    add_calls(rank, state, &progress);
    return progress;
}

static const tl_alert *firing(tl_alert_kind kind)
{
    tl_alerts_request request = TL_PB(ALERTS_REQUEST__INIT);
    struct tl_eval_cycle cycle = {.setup = &setup, .request = &request, .view = TL_TEAM_VIEW_ALL};
    const tl_alert *found = NULL;
    assert_int_equal(tl_eval_cycle_run(&cycle), TL_OK);
    for (size_t i = 0; i < cycle.response->n_alerts; i++)
        if (cycle.response->alerts[i]->kind == kind)
            found = tl_message_copy(&unit_arena, cycle.response->alerts[i]);
    tl_arena_free(&cycle.arena);
    return found;
}

static const tl_alert *hang(void)
{
    return firing(TL_PB(ALERT__KIND__HANG));
}

/* Passes some seconds with a heartbeat at their end, and returns the alert that then fires. */
static const tl_alert *stay(const char *states, uint64_t seconds)
{
    uint64_t from_ns = unit_clock_now_ns();
    unit_clock_advance(seconds * TL_SECOND);
    for (size_t rank = 0; rank < RANKS; rank++) {
        if (states[rank] == 'e')
            work(rank, from_ns, seconds);
        if (!has_ended[rank])
            report(rank, progress_of(rank, states[rank]), END(RUNNING));
    }
    return hang();
}

static void *ask(tl_query_fn *handler, const ProtobufCMessageDescriptor *request,
                 const ProtobufCMessageDescriptor *type)
{
    tl_coverage *missing = NULL;
    struct tl_query query = {.reader = tl_store_read(setup.store, &unit_arena, &missing),
                             .arena = &unit_arena,
                             .err = &unit_err,
                             .policies = &setup.policies,
                             .store = setup.store,
                             .clock = &unit_clock};
    void *response = tl_message_new(&unit_arena, type);
    assert_ok(handler(&query, tl_message_new(&unit_arena, request), response));
    response = tl_message_copy(&unit_arena, response);
    assert_ok(tl_reader_close(query.reader, &unit_err));
    return response;
}

TEST(a_hang_alerts_within_a_minute_and_ends_when_the_run_goes_on)
{
    static const struct {
        const char *states, *cause;
    } HANGS[] = {
        {.states = "whw", .cause = "rank 1 is the likely culprit, as it stayed out"},
        {.states = "wwk", .cause = "rank 2 is the likely culprit, as it stayed in a kernel"},
        {.states = "www", .cause = "do not show which rank"},
        {.states = "WHW",
         .cause = "rank 1 is the culprit: it never entered all_reduce 10 of group 00000abc"},
        {.states = "WWM", .cause = "rank 2 is the culprit: a mismatch in all_reduce 10"},
        {.states = "WWW", .cause = "every rank called all_reduce 10"},
        {.states = "WHw", .cause = "rank 1 is the likely culprit, as it stayed out"},
        {.states = "bbb", .cause = "do not show which rank"}};
    start("");
    for (size_t i = 0; i < TL_COUNT(HANGS); i++) {
        train(10, 1);
        hang();
        unit_clock_advance(1);
        assert_null(stay(HANGS[i].states, 45));
        const tl_alert *alert = stay(HANGS[i].states, CYCLE_S);
        assert_non_null(alert);
        assert_holds(alert->causes[0], "It has hung for 50.0 s");
        assert_holds(alert->causes[0], HANGS[i].cause);
    }
    stay("www", 660);
    assert_null(firing(TL_PB(ALERT__KIND__SILENT_SOURCE)));
    stop();
}

TEST(ranks_that_all_pause_between_bursts_with_no_call_unfinished_do_not_hang)
{
    start("");
    train(10, 1);
    assert_null(stay("HHH", 120));
    stop();
}

TEST(a_rank_that_died_is_named_while_the_others_wait)
{
    start("");
    train(10, 1);
    report(0, progress_of(0, 'e'), END(DISCONNECTED));
    assert_holds(stay("hww", 50)->causes[0], "rank 0 is the likely culprit, as it ended first");
    stop();
}

TEST(long_steps_and_the_jobs_own_setting_put_the_alert_off)
{
    start("");
    train(4, 40);
    assert_null(stay("www", 115));
    assert_non_null(stay("www", CYCLE_S));
    tl_config_read(unit_file("more.conf", "[job train]\nhang = 3m\n"), &unit_arena,
                   &setup.policies.config, &unit_err);
    hang();
    assert_null(stay("www", 55));
    assert_non_null(stay("www", CYCLE_S));
    stop();
}

TEST(an_evaluation_or_a_start_up_on_one_rank_is_no_hang)
{
    start("");
    train(1, 2);
    assert_null(stay("hww", 280));
    train(70, 1);
    assert_null(stay("eww", 900));
    assert_null(stay("hww", 45));
    assert_non_null(stay("hww", CYCLE_S)); /* The pause at start-up set no example. */
    stop();
}

TEST(a_checkpoint_is_told_by_its_copies_or_by_the_pauses_before_it)
{
    start("");
    train(100, 1);
    copy_to_host(0, 1000 << 20);
    assert_null(stay("hww", 200));
    train(100, 1);
    assert_null(stay("hww", 240));
    assert_non_null(stay("hww", 90));
    stop();
}

TEST(a_job_that_always_copies_to_the_host_is_not_taken_to_be_saving)
{
    start("");
    for (int i = 0; i < 20; i++) {
        train(5, 1);
        copy_to_host(0, 100 << 20);
    }
    assert_non_null(stay("hww", 50));
    stop();
}

TEST(a_hang_of_seventeen_minutes_is_listed_so_and_outlives_the_job)
{
    start("");
    train(10, 1);
    stay("wwh", 17 * 60);
    for (size_t rank = 0; rank < RANKS; rank++)
        report(rank, progress_of(rank, "wwh"[rank]), END(DISCONNECTED));
    unit_clock_advance(TL_DAY);
    const tl_runs_response *runs =
        ask(tl_query_runs, TL_TYPE(runs_request), TL_TYPE(runs_response));
    assert_int_equal(runs->runs[0]->stopped_for_ns, 17 * TL_MINUTE);
    assert_int_equal(runs->runs[0]->end_ns - runs->runs[0]->start_ns,
                     17 * TL_MINUTE + 10 * TL_SECOND);
    const tl_status_response *status =
        ask(tl_query_status, TL_TYPE(status_request), TL_TYPE(status_response));
    assert_int_equal(status->runs[0]->n_causes, 3);
    assert_holds(status->runs[0]->causes[0], "it hung for its last 17.0 min; rank 2 is the likely");
    assert_string_equal(status->runs[0]->causes[2],
                        "ranks 0, 1: waiting in ncclDevKernel_AllReduce; then died");
    stop();
}

/* After a wait for rank 1, these ranks work for some seconds, and then all die. */
static const tl_run_status *die_after(const char *states, uint64_t seconds)
{
    start("");
    train(10, 1);
    stay("WHW", 600);
    stay(states, seconds);
    for (size_t rank = 0; rank < RANKS; rank++)
        report(rank, progress_of(rank, states[rank]), END(DISCONNECTED));
    const tl_status_response *status =
        ask(tl_query_status, TL_TYPE(status_request), TL_TYPE(status_response));
    stop();
    return status->runs[0];
}

TEST(a_hang_outlives_the_abort_of_its_calls_but_not_a_recovery)
{
    assert_holds(die_after("eHe", 2)->causes[0],
                 "it hung for its last 10.0 min; rank 1 is the culprit: it never entered");
    assert_null(die_after("eee", 2)->hang);
    assert_null(die_after("eHe", 40)->hang);
}

TEST(a_run_that_is_killed_while_one_rank_works_did_not_hang)
{
    start("");
    train(10, 1);
    stay("eww", 120);
    for (size_t rank = 0; rank < RANKS; rank++)
        report(rank, progress_of(rank, "eww"[rank]), END(DISCONNECTED));
    const tl_status_response *status =
        ask(tl_query_status, TL_TYPE(status_request), TL_TYPE(status_response));
    assert_null(status->runs[0]->hang);
    stop();
}

MAIN(CASE(a_hang_alerts_within_a_minute_and_ends_when_the_run_goes_on),
     CASE(ranks_that_all_pause_between_bursts_with_no_call_unfinished_do_not_hang),
     CASE(a_rank_that_died_is_named_while_the_others_wait),
     CASE(long_steps_and_the_jobs_own_setting_put_the_alert_off),
     CASE(an_evaluation_or_a_start_up_on_one_rank_is_no_hang),
     CASE(a_checkpoint_is_told_by_its_copies_or_by_the_pauses_before_it),
     CASE(a_job_that_always_copies_to_the_host_is_not_taken_to_be_saving),
     CASE(a_hang_of_seventeen_minutes_is_listed_so_and_outlives_the_job),
     CASE(a_hang_outlives_the_abort_of_its_calls_but_not_a_recovery),
     CASE(a_run_that_is_killed_while_one_rank_works_did_not_hang))
