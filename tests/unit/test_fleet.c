/* The fleet's hours, upgrades and alerts, from made-up processes whose true figures are known, in a
 * real database and on a fake clock. */
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "collector/alerts/eval_cycle.h"
#include "collector/query/query.h"
#include "collector/usage_refresh.h"
#include "tests/unit/clock.h"
#include "tests/unit/store.h"

#define SAY(...) tl_arena_printf(&unit_arena, __VA_ARGS__)
#define STEP_NS (TL_SECOND / 2)
#define assert_near(value, wanted, within) \
    assert_string_equal(unless_near(value, wanted, within), "")
#define assert_seconds(hours, seconds, within) assert_near(3600 * (hours), seconds, within)

static struct tl_eval_cycle_setup alerting;
static struct tl_query_settings settings;
static struct tl_store *store;
static uint64_t zero_ns; /* The tests' times are seconds from here. */

static const char *unless_near(double value, double wanted, double within)
{
    return fabs(value - wanted) <= within ? "" : SAY("%f is not %f", value, wanted);
}

static void start(void)
{
    store = unit_store_open();
    alerting = (struct tl_eval_cycle_setup){
        .store = store, .clock = &unit_clock, .resolve_ns = 2 * TL_MINUTE};
    settings = (struct tl_query_settings){
        .limit_bytes = 1 << 30, .cache_dir = unit_path("cache"), .prices.currency = "EUR"};
    zero_ns = unit_clock_now_ns();
}

static void stop(void)
{
    tl_evaluator_free(&alerting.evaluator);
    tl_store_close(store);
}

static uint64_t at(uint64_t second)
{
    return zero_ns + second * TL_SECOND;
}

/* A process takes two steps a second. Each has compute, and may then have a collective. */
struct process {
    const char *run, *job, *host, *uuid, *model, *torch;
    uint32_t rank, world_size, gpus;
    uint64_t begins, start_up, works; /* In seconds. */
    uint64_t loads;                   /* Seconds from its first launch to its first step. */
    uint64_t compute_ms, collective_ms;
    uint64_t later_compute_ms; /* If set, it holds in the second half. */
    uint64_t pause, paused;    /* Seconds of idling, or of not being timed, in the middle. */
    bool sampled;              /* It is timed for one second in ten. */
    uint64_t tail;             /* Seconds for which it holds the GPU after its last launch. */
    bool stuck;                /* In a kernel, for that time. */
    tl_source_end end;         /* FINISHED unless set, or `lives`. */
    bool lives;
    tl_health *health;
};

static void describe(tl_source *source, const struct process *p)
{
    source->job = (char *)(p->job != NULL ? p->job : p->run);
    source->host = (char *)(p->host != NULL ? p->host : "node");
    source->started_ns = at(p->begins);
    source->world_size = p->world_size;
    source->rank = p->rank;
    if (p->world_size > 0)
        source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
    for (uint32_t i = 0; i < TL_MAX(1, p->gpus); i++) {
        tl_gpu *gpu = TL_NEW(&unit_arena, gpu);
        gpu->index = i;
        gpu->model = (char *)(p->model != NULL ? p->model : "NVIDIA H200");
        gpu->uuid = p->uuid != NULL ? (char *)p->uuid : SAY("GPU-%s-%u-%u", p->run, p->rank, i);
        TL_APPEND(&unit_arena, source, gpus, gpu);
    }
    if (p->torch != NULL)
        TL_APPEND(&unit_arena, source, versions, tl_label_new(&unit_arena, "torch", p->torch));
}

/* A step's work comes at its end, so that the last launch ends just as the steps do. */
static void add_step(struct feed *feed, const struct process *p, uint64_t compute_ms,
                     uint64_t end_ns)
{
    struct tl_launch launch = {.start_ns =
                                   end_ns - (compute_ms + p->collective_ms) * TL_MILLISECOND,
                               .duration_ns = compute_ms * TL_MILLISECOND - TL_MILLISECOND,
                               .grid = {1, 1, 1}};
    feed_add(feed, "gemm", launch);
    launch.start_ns += launch.duration_ns;
    launch.duration_ns = TL_MILLISECOND;
    feed_add(feed, "norm", launch);
    launch.start_ns += launch.duration_ns;
    launch.duration_ns = p->collective_ms * TL_MILLISECOND;
    if (p->collective_ms > 0)
        feed_add(feed, "ncclDevKernel_AllReduce_Sum_f32_RING_LL", launch);
}

static void pass_untimed(struct feed *feed, uint64_t from_ns, uint64_t until_ns)
{
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = TL_PB(GAP__REASON__NOT_CAPTURED);
    gap.start_ns = from_ns;
    gap.end_ns = until_ns;
    tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__RUNNING));
    tl_reducer_break(feed->reducer);
    tl_reducer_add_gap(feed->reducer, &gap);
}

/* Returns when the last step ends. Every GPU first gets a launch of a microsecond. */
static uint64_t add_steps(struct feed *feed, const struct process *p)
{
    uint64_t now_ns = at(p->begins + p->start_up);
    for (uint32_t gpu = 0; gpu < TL_MAX(1, p->gpus); gpu++)
        feed_add(feed, "init",
                 (struct tl_launch){.start_ns = now_ns, .duration_ns = 1000, .gpu = gpu});
    now_ns += p->loads * TL_SECOND;
    for (uint64_t step = 0; step < 2 * p->works; step++) {
        if (step == p->works && p->paused > 0)
            pass_untimed(feed, now_ns, now_ns + p->paused * TL_SECOND);
        now_ns += step == p->works ? (p->pause + p->paused) * TL_SECOND : 0;
        if (p->sampled && step % 20 == 0) {
            tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__RUNNING));
            tl_reducer_begin_burst(feed->reducer, TL_ALL_SAMPLED);
            feed_add(feed, "init", (struct tl_launch){.start_ns = now_ns, .duration_ns = 1000});
        }
        if (p->sampled && step % 20 == 2) {
            tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__RUNNING));
            tl_reducer_add_extrapolated(feed->reducer, now_ns, now_ns + 18 * STEP_NS, 9);
        }
        now_ns += STEP_NS;
        if (!p->sampled || step % 20 < 2)
            add_step(feed, p,
                     step >= p->works && p->later_compute_ms ? p->later_compute_ms : p->compute_ms,
                     now_ns);
    }
    return now_ns;
}

/* Moves the clock on to the process's end, if that is later, and stores it. */
static struct feed *store_process(struct process p)
{
    struct feed *feed = feed_open(p.run, TL_SITES_MAX_DEFAULT);
    tl_source_progress *progress = TL_NEW(&unit_arena, progress);
    describe(feed->source, &p);
    progress->finished_ns = add_steps(feed, &p);
    progress->at_ns = progress->finished_ns + p.tail * TL_SECOND;
    progress->stopped_ns = p.tail > 0 ? progress->finished_ns : 0;
    progress->unfinished = p.stuck;
    if (p.health != NULL) {
        p.health->uuid = feed->source->gpus[0]->uuid;
        TL_APPEND(&unit_arena, progress, gpus, p.health);
    }
    tl_reducer_set_progress(feed->reducer, progress, 0);
    feed_close(feed);
    if (p.lives || p.end != 0)
        feed->batches[feed->count - 1]->end = p.end;
    unit_clock_advance(progress->at_ns - TL_MIN(progress->at_ns, unit_clock_now_ns()));
    unit_store_feed(store, feed);
    return feed;
}

static void *call(tl_query_fn *handler, const void *request, const ProtobufCMessageDescriptor *type)
{
    struct tl_query query = {.arena = &unit_arena,
                             .err = &unit_err,
                             .policies = &settings.policies,
                             .store = store,
                             .view = &TL_TEAM_VIEW_ALL,
                             .clock = &unit_clock,
                             .prices = &settings.prices,
                             .cache_dir = settings.cache_dir};
    assert_ok(tl_store_read_whole(store, &query.reader, &unit_err));
    tl_reader_set_view(query.reader, query.view);
    void *response = tl_message_new(&unit_arena, type);
    assert_ok(handler(&query, request, response));
    response = tl_message_copy(&unit_arena, response);
    assert_ok(tl_reader_close(query.reader, &unit_err));
    return response;
}

static void assert_adds_up(tl_fleet_row *const *rows, size_t count, const tl_fleet_row *total)
{
    double hours = 0, idle = 0, compute = 0;
    for (size_t i = 0; i < count; i++) {
        const tl_fleet_row *row = rows[i];
        const Tlens__V1__IdleHours *by = row->idle;
        assert_true(fabs(row->compute_gpu_hours + row->communication_gpu_hours +
                         row->idle_gpu_hours + row->start_up_gpu_hours + row->hang_gpu_hours +
                         row->not_seen_gpu_hours - row->gpu_hours) < 1e-9);
        assert_true(fabs(by->data_loader + by->compiles + by->synchronization + by->short_launches +
                         by->garbage_collection + by->io + by->allocator + by->cpu + by->python +
                         by->pauses + by->unknown - row->idle_gpu_hours) < 1e-9);
        hours += row->gpu_hours;
        idle += row->idle_gpu_hours;
        compute += row->compute_gpu_hours;
    }
    assert_true(fabs(hours - total->gpu_hours) + fabs(idle - total->idle_gpu_hours) +
                    fabs(compute - total->compute_gpu_hours) <
                1e-9);
}

/* `since` and `until` are seconds, or 0 for no end. Every answer is checked to add up. */
static tl_fleet_response *fleet_by(char *by, uint64_t since, uint64_t until)
{
    tl_fleet_request request = TL_PB(FLEET_REQUEST__INIT);
    request.by = by;
    request.filter = TL_NEW(&unit_arena, filter);
    request.filter->since_ns = since > 0 ? at(since) : 0;
    request.filter->until_ns = until > 0 ? at(until) : 0;
    tl_fleet_response *fleet = call(tl_query_fleet, &request, TL_TYPE(fleet_response));
    assert_adds_up(fleet->rows, fleet->n_rows, fleet->total);
    assert_adds_up(fleet->steps, fleet->n_steps, fleet->total);
    return fleet;
}

static const tl_fleet_row *total(uint64_t since, uint64_t until)
{
    return fleet_by("job", since, until)->total;
}

static const tl_fleet_row *row_of(char *by, const char *name)
{
    const tl_fleet_response *fleet = fleet_by(by, 0, 0);
    size_t i = 0;
    while (i + 1 < fleet->n_rows && strcmp(fleet->rows[i]->name, name) != 0)
        i++;
    assert_string_equal(fleet->rows[i]->name, name);
    return fleet->rows[i];
}

static bool has_note(const tl_fleet_response *fleet, const char *part)
{
    for (size_t i = 0; i < fleet->n_notes; i++)
        if (strstr(fleet->notes[i], part) != NULL)
            return true;
    return false;
}

TEST(each_part_of_a_run_is_what_was_planted)
{
    start();
    /* The slow rank never enters the collective in which the other waits for ten minutes. */
    for (uint32_t rank = 0; rank < 2; rank++)
        store_process((struct process){.run = "r",
                                       .host = SAY("h%u", rank),
                                       .rank = rank,
                                       .world_size = 2,
                                       .start_up = 60,
                                       .loads = 45,
                                       .works = 600,
                                       .pause = 100,
                                       .compute_ms = 200 + 100 * rank,
                                       .collective_ms = 200 - 100 * rank,
                                       .tail = 300,
                                       .stuck = rank == 0,
                                       .end = TL_PB(SOURCE__END__DISCONNECTED)});
    for (uint32_t rank = 0; rank < 2; rank++) {
        const tl_fleet_row *row = row_of("host", SAY("h%u", rank));
        assert_seconds(row->gpu_hours, 1105, 0.01);
        assert_seconds(row->compute_gpu_hours, 240 + 120 * rank, 0.01);
        assert_seconds(row->communication_gpu_hours, 240 - 120 * rank, 0.01);
        assert_seconds(row->hang_gpu_hours, 300, 0.01);
        assert_seconds(row->not_seen_gpu_hours, 0, 0.01);
        assert_seconds(row->start_up_gpu_hours, 60 + 45, 1);
        assert_seconds(row->idle->pauses, 100, 3);
        assert_seconds(row->idle->unknown, 120, 2);
    }
    const tl_fleet_response *fleet = fleet_by("job", 0, 0);
    assert_int_equal(fleet->wastes[0]->waste->kind, TL_PB(CAUSE__KIND__COMMUNICATION));
    assert_seconds(fleet->wastes[0]->gpu_hours, 360, 2);
    assert_seconds(fleet->wastes[0]->weekly_gpu_hours, 360, 2);
    assert_string_equal(fleet->kernels[0]->name, "gemm");
    assert_seconds(fleet->kernels[0]->gpu_hours, 597.6, 0.01);
    stop();
}

TEST(a_process_that_only_waits_at_its_end_is_idle_and_a_second_gpu_counts)
{
    start();
    store_process((struct process){.run = "notebook",
                                   .gpus = 2,
                                   .works = 100,
                                   .compute_ms = 500,
                                   .tail = 7200,
                                   .lives = true});
    assert_seconds(total(0, 0)->gpu_hours, 2 * 7300, 0.01);
    assert_seconds(total(0, 0)->idle_gpu_hours, 2 * 7300 - 100, 0.01);
    stop();
}

TEST(a_range_takes_just_its_part_of_a_run)
{
    start();
    store_process((struct process){.run = "r",
                                   .begins = 3000,
                                   .start_up = 100,
                                   .works = 800,
                                   .compute_ms = 400,
                                   .later_compute_ms = 100,
                                   .pause = 200,
                                   .tail = 2 * 86400,
                                   .stuck = true,
                                   .lives = true});
    assert_seconds(total(0, 3050)->start_up_gpu_hours, 50, 0.01);
    assert_seconds(total(0, 3300)->compute_gpu_hours, 160, 0.01);
    assert_seconds(total(3300, 0)->compute_gpu_hours, 160 + 80, 0.01);
    assert_seconds(fleet_by("job", 3700, 0)->kernels[0]->gpu_hours, 79.2, 0.01);
    /* The pause is from 3500 to 3700, and its profile has it all at the end. */
    assert_seconds(total(3550, 3650)->idle_gpu_hours, 100, 0.01);
    assert_seconds(total(3650, 3800)->idle_gpu_hours, 50 + 80, 0.01);
    /* Its last launch was on another day. */
    assert_seconds(total(4100 + 86400, 0)->hang_gpu_hours, 86400, 0.01);
    const tl_fleet_response *fleet = fleet_by("job", 0, 0);
    assert_int_equal(fleet->step_ns, TL_HOUR);
    assert_seconds(fleet->steps[0]->compute_gpu_hours, 320, 0.01);
    assert_seconds(fleet->steps[1]->compute_gpu_hours, 80, 0.01);
    assert_int_equal(fleet_by("job", 0, 2000)->n_rows, 0);
    stop();
}

TEST(a_range_in_a_thinned_run_widens_for_all_parts_alike)
{
    start();
    store_process((struct process){.run = "r", .begins = 3600, .works = 1800, .compute_ms = 400});
    tl_run_command thin = TL_PB(RUN_ORDER__INIT);
    thin.run = "r";
    thin.kind = TL_RUN_COMMAND(REMOVE_RAW);
    thin.thin_until_ns = at(5400);
    assert_ok(tl_store_command(store, &thin, &unit_err));
    const tl_fleet_row *cut = total(3850, 4050); /* It becomes 3780 to 4140. */
    assert_seconds(cut->gpu_hours, 360, 0.01);
    assert_seconds(cut->compute_gpu_hours, 0.8 * 360, 0.01);
    stop();
}

TEST(time_between_bursts_is_estimated_and_time_in_a_gap_is_not_seen)
{
    start();
    store_process((struct process){
        .run = "sampled", .works = 300, .compute_ms = 300, .collective_ms = 50, .sampled = true});
    store_process((struct process){
        .run = "paused", .begins = 1000, .works = 200, .compute_ms = 500, .paused = 400});
    const tl_fleet_row *sampled = row_of("run", "sampled");
    assert_seconds(sampled->gpu_hours, 300, 0.01);
    assert_seconds(sampled->compute_gpu_hours, 180, 0.01);
    assert_seconds(sampled->communication_gpu_hours, 30, 0.01);
    assert_seconds(sampled->not_seen_gpu_hours, 0, 0.01);
    assert_seconds(row_of("run", "paused")->not_seen_gpu_hours, 400, 0.01);
    assert_seconds(row_of("run", "paused")->idle_gpu_hours, 0, 0.01);
    assert_seconds(total(1400, 0)->not_seen_gpu_hours, 100, 0.01);
    stop();
}

TEST(processes_on_one_gpu_share_its_hours)
{
    start();
    store_process((struct process){.run = "a", .uuid = "GPU-1", .works = 200, .compute_ms = 300});
    store_process((struct process){
        .run = "b", .uuid = "GPU-1", .begins = 100, .works = 200, .compute_ms = 100});
    /* In their common 100 s the GPU is busy for 60 and 20, and they share the other 20. */
    assert_seconds(row_of("run", "a")->gpu_hours, 100 + 70, 0.01);
    assert_seconds(row_of("run", "b")->gpu_hours, 100 + 30, 0.01);
    assert_seconds(total(0, 0)->compute_gpu_hours, 120 + 40, 0.01);
    assert_true(has_note(fleet_by("job", 0, 0), "on 1 GPU;"));
    /* Ranks that take turns each seem to be busy all the time. */
    for (uint32_t rank = 0; rank < 4; rank++)
        store_process((struct process){.run = "turns",
                                       .start_up = 20,
                                       .uuid = "GPU-2",
                                       .rank = rank,
                                       .world_size = 4,
                                       .works = 50,
                                       .compute_ms = 450});
    assert_seconds(row_of("run", "turns")->gpu_hours, 70, 0.01);
    assert_seconds(row_of("run", "turns")->start_up_gpu_hours, 20, 0.1);
    assert_seconds(row_of("run", "turns")->idle_gpu_hours, 0, 0.01);
    stop();
}

TEST(a_copy_of_a_run_counts_once)
{
    start();
    struct feed *feed =
        store_process((struct process){.run = "original", .works = 100, .compute_ms = 300});
    for (size_t i = 0; i < feed->count; i++) {
        feed->batches[i]->source->run = "a-copy";
        feed->batches[i]->source->archive = 1;
    }
    unit_clock_advance(TL_DAY);
    unit_store_feed(store, feed);
    const tl_fleet_response *fleet = fleet_by("run", 0, 0);
    assert_int_equal(fleet->n_rows, 1);
    assert_string_equal(fleet->rows[0]->name, "original");
    assert_seconds(fleet->total->gpu_hours, 100, 0.01);
    assert_seconds(fleet->kernels[0]->gpu_hours, 59.8, 0.01);
    assert_true(has_note(fleet, "a-copy of original"));
    stop();
}

TEST(each_model_has_its_price)
{
    static const char *const BAD[] = {"$2", "2,50", "-1", "nan", "H200=", "=2", "h200=1", "1e9"};
    start();
    tl_strings_push(&unit_arena, &settings.prices.entries, "H200 = 3.6");
    for (size_t i = 0; i < TL_COUNT(BAD); i++) {
        tl_strings_push(&unit_arena, &settings.prices.entries, BAD[i]);
        assert_int_equal(tl_prices_check(&settings.prices, &unit_err), TL_INVALID);
        assert_holds(unit_err.msg, BAD[i]);
        settings.prices.entries.count--;
    }
    store_process((struct process){.run = "a", .works = 100, .compute_ms = 400});
    store_process((struct process){
        .run = "b", .model = "NVIDIA GH200 480GB", .works = 100, .compute_ms = 400});
    assert_near(total(0, 0)->cost, 0.1, 1e-6);
    assert_near(total(0, 0)->lost_cost, 0.02, 1e-6);
    assert_int_equal(row_of("job", "b")->priced_case, 0);
    assert_true(has_note(fleet_by("job", 0, 0), "leave out NVIDIA GH200 480GB"));
    tl_strings_push(&unit_arena, &settings.prices.entries, "7.2");
    assert_ok(tl_prices_check(&settings.prices, &unit_err));
    assert_near(total(0, 0)->cost, 0.3, 1e-6);
    /* A range of an hour is scaled up to a week. */
    unit_clock_advance(at(3610) - unit_clock_now_ns());
    const tl_fleet_waste *waste = fleet_by("job", 10, 0)->wastes[0];
    assert_near(waste->weekly_gpu_hours / waste->gpu_hours, 168, 1e-3);
    stop();
}

static void refresh_after(struct tl_usage_refresh *refresh, uint64_t duration_ns)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    unit_clock_advance(duration_ns);
    tl_usage_refresh_tick(refresh, &loop, store, &unit_clock, &settings);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

static size_t count_files(void)
{
    struct tl_strings names = {0};
    assert_ok(tl_dir_list(settings.cache_dir, &unit_arena, &names, &unit_err));
    return names.count;
}

static void grow_live_runs(uint64_t begins, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        store_process((struct process){.run = SAY("live-%u", i),
                                       .begins = begins,
                                       .works = 10,
                                       .compute_ms = 100,
                                       .lives = true});
}

TEST(totals_are_kept_ahead_of_time_and_never_outlast_their_run)
{
    struct tl_usage_refresh refresh = {0};
    start();
    store_process((struct process){.run = "ended", .works = 10, .compute_ms = 100});
    grow_live_runs(0, 5);
    refresh_after(&refresh, 0);
    refresh_after(&refresh, TL_MINUTE);
    assert_int_equal(count_files(), 6);

    /* A few live runs are brought up to date by the query, and many by the next pass. */
    grow_live_runs(100, 4);
    assert_seconds(total(0, 0)->gpu_hours, 100, 0.01);
    grow_live_runs(200, 5);
    assert_seconds(total(0, 0)->gpu_hours, 100, 0.01);
    assert_true(
        has_note(fleet_by("job", 0, 0), "5 live runs are counted as they were up to 3 min"));
    refresh_after(&refresh, 5 * TL_MINUTE);
    assert_seconds(total(0, 0)->gpu_hours, 150, 0.01);

    FILE *file = fopen(unit_path("cache/ended@default"), "r+");
    assert_non_null(file);
    fseek(file, 40, SEEK_SET);
    fputs("damage damage damage damage", file);
    fclose(file);
    assert_seconds(row_of("run", "ended")->gpu_hours, 10, 0.01);

    tl_run_command command = TL_PB(RUN_ORDER__INIT);
    command.run = "ended";
    command.kind = TL_RUN_COMMAND(REMOVE);
    command.quiet_since_ns = UINT64_MAX;
    assert_ok(tl_store_command(store, &command, &unit_err));
    assert_seconds(total(0, 0)->gpu_hours, 140, 0.01);
    refresh_after(&refresh, TL_MINUTE);
    assert_int_equal(count_files(), 5);
    stop();
}

static uint64_t steps_of_only_run(void)
{
    tl_runs_request request = TL_PB(RUNS_REQUEST__INIT);
    request.with_pace = true;
    const tl_runs_response *answer = call(tl_query_runs, &request, TL_TYPE(runs_response));
    return answer->runs[0]->pace->steps;
}

static void store_short_run(uint32_t rank, uint64_t launches)
{
    struct feed *feed = feed_open("short", 100);
    describe(feed->source, &(struct process){.run = "short", .rank = rank, .world_size = 2});
    for (uint64_t i = 0; i < launches; i++)
        feed_add(feed, i % 2 ? "norm" : "gemm",
                 (struct tl_launch){
                     .start_ns = at(0) + i * 100000, .duration_ns = 50000, .grid = {1, 1, 1}});
    feed_close(feed);
    unit_store_feed(store, feed);
}

TEST(cached_steps_follow_their_run_and_go_with_its_raw_launches)
{
    struct tl_usage_refresh refresh = {0};
    start();
    store_short_run(0, 30000);
    assert_in_range(steps_of_only_run(), 14900, 15000);
    assert_int_equal(count_files(), 1);
    store_short_run(1, 10000);
    assert_in_range(steps_of_only_run(), 9900, 10000);
    refresh_after(&refresh, 0);
    refresh_after(&refresh, TL_MINUTE);
    assert_int_equal(count_files(), 2);

    tl_run_command command = TL_PB(RUN_ORDER__INIT);
    command.run = "short";
    command.kind = TL_RUN_COMMAND(REMOVE_RAW);
    command.now_ns = unit_clock_now_ns();
    command.keep_ns = TL_SECOND;
    assert_ok(tl_store_command(store, &command, &unit_err));
    refresh_after(&refresh, TL_MINUTE);
    assert_int_equal(count_files(), 1);
    stop();
}

/* A run of the job, an hour after the last run of any. */
static void train(const char *job, const char *torch, uint64_t compute_ms)
{
    uint64_t begins = (unit_clock_now_ns() - zero_ns) / TL_SECOND + 3600;
    store_process((struct process){.run = SAY("%s-%" PRIu64, job, begins),
                                   .job = job,
                                   .torch = torch,
                                   .begins = begins,
                                   .works = 20,
                                   .compute_ms = compute_ms});
}

static void upgrade(const char *job, const char *to, uint64_t compute_ms)
{
    train(job, "2.9.0", 300);
    train(job, "2.9.0", 300);
    train(job, to, compute_ms);
}

static tl_upgrade_response *ask_upgrade(char *version, char *from)
{
    tl_upgrade_request request = TL_PB(UPGRADE_REQUEST__INIT);
    request.library = "torch";
    request.version = version;
    request.from = from;
    return call(tl_query_upgrade, &request, TL_TYPE(upgrade_response));
}

TEST(an_upgrade_is_judged_over_the_jobs_that_ran_on_both_versions)
{
    start();
    upgrade("loses", "2.12.0+cu130", 450);
    upgrade("stays", "2.12.1", 300);
    upgrade("other", "2.120.0", 450);
    train("new", "2.12.0", 300);
    train("new", "2.13.0", 100);
    const tl_upgrade_response *answer = ask_upgrade("2.12", "");
    assert_holds(answer->summary, "over 2 jobs: 1 regressed, 0 improved, 1 unchanged.");
    assert_string_equal(answer->jobs[0]->job, "loses");
    assert_string_equal(answer->jobs[0]->from, "2.9.0");
    assert_int_equal(answer->jobs[0]->n_bases, 2);
    assert_holds(answer->jobs[0]->causes[0], "gemm");
    assert_holds(answer->notes[0], "1 more ran on this version");
    assert_holds(ask_upgrade("2.12", "2.13")->summary, "over 1 job: 1 regressed");
    assert_holds(ask_upgrade("2.1", "")->summary, "versions of it: 2.12.0, ");
    assert_int_equal(fleet_by("job", 0, 0)->n_upgrades, 4);
    stop();
}

static tl_alerts_response *review(Tlens__V1__AlertsRequest__Action action, const tl_alert *alert)
{
    tl_alerts_request request = TL_PB(ALERTS_REQUEST__INIT);
    struct tl_eval_cycle cycle = {
        .setup = &alerting, .request = &request, .view = TL_TEAM_VIEW_ALL};
    request.action = action;
    request.id = alert != NULL ? SAY("%016" PRIx64, alert->id) : "";
    assert_string_equal(tl_eval_cycle_run(&cycle) == TL_OK ? "" : cycle.err.msg, "");
    tl_alerts_response *response = tl_message_copy(&unit_arena, cycle.response);
    tl_arena_free(&cycle.arena);
    return response;
}

/* The alerts that still fire once those whose cause is gone have had time to resolve. */
static tl_alerts_response *firing(void)
{
    review(TL_PB(ALERTS_REQUEST__ACTION__LIST), NULL);
    unit_clock_advance(alerting.resolve_ns);
    return review(TL_PB(ALERTS_REQUEST__ACTION__LIST), NULL);
}

TEST(the_same_regression_in_many_jobs_is_one_alert)
{
    start();
    upgrade("a", "2.12.0+cu130", 360);
    upgrade("b", "2.12.0+cu130", 450);
    upgrade("unrelated", "2.9.0", 450);
    assert_int_equal(firing()->n_alerts, 3);
    upgrade("c", "2.12.0+cu130", 390);
    assert_int_equal(firing()->n_alerts, 2);
    const tl_alert *shared = firing()->alerts[0];
    assert_string_equal(shared->summary, "3 jobs have been slower, by 1.20× to 1.50×, since they "
                                         "moved to torch 2.12.0+cu130.");
    assert_string_equal(shared->command, "tlens fleet --upgrade torch=2.12.0+cu130");
    assert_holds(shared->view, "upgrade=torch%3D2.12.0%2Bcu130");
    assert_null(tl_label_find(shared->labels, shared->n_labels, "job"));

    /* It keeps its id while the jobs are mended, and accepting it covers each of those left. */
    train("a", "2.12.0+cu130", 300);
    assert_int_equal(firing()->n_alerts, 2);
    assert_int_equal(firing()->alerts[0]->id, shared->id);
    assert_int_equal(firing()->alerts[0]->n_jobs, 2);
    review(TL_PB(ALERTS_REQUEST__ACTION__ACCEPT), shared);
    assert_int_equal(firing()->n_alerts, 1);
    upgrade("late", "2.12.0+cu130", 450);
    assert_holds(firing()->alerts[0]->summary, "job late");
    stop();
}

static tl_health *health_of(uint32_t mhz, char *reason, uint64_t readings, uint64_t xid)
{
    tl_health *health = TL_NEW(&unit_arena, health);
    health->sm_mhz = mhz;
    health->sm_mhz_max = 1980;
    if (reason != NULL) {
        TL_APPEND(&unit_arena, health, throttles, TL_NEW(&unit_arena, health__throttle));
        health->throttles[0]->reason = reason;
        health->throttles[0]->readings = readings;
        health->throttles[0]->last_ns = at(10);
    }
    if (xid != 0) {
        TL_APPEND(&unit_arena, health, xids, TL_NEW(&unit_arena, health__xid));
        health->xids[0]->number = xid;
        health->xids[0]->last_ns = at(10);
    }
    return health;
}

static void run_on(const char *host, const char *run, tl_health *health)
{
    store_process((struct process){.run = run,
                                   .host = host,
                                   .uuid = "GPU-1",
                                   .works = 10,
                                   .compute_ms = 100,
                                   .health = health});
}

static tl_hosts_response *hosts(void)
{
    return call(tl_query_hosts, TL_NEW(&unit_arena, hosts_request), TL_TYPE(hosts_response));
}

TEST(a_healthy_gpu_raises_no_alert)
{
    start();
    run_on("capped", "a", health_of(1400, "the power cap", 1000, 0));
    run_on("locked", "b", health_of(900, "a clock setting", 1000, 0));
    run_on("briefly-hot", "c", health_of(1200, "heat", 5, 0));
    run_on("barely-hot", "d", health_of(1950, "heat", 1000, 0));
    run_on("bad-kernel", "e", health_of(1980, NULL, 0, 31));
    tl_health *corrected = health_of(1980, NULL, 0, 0);
    corrected->ecc_corrected = 2;
    run_on("stray-bit", "f", corrected);
    assert_int_equal(firing()->n_alerts, 0);
    assert_int_equal(hosts()->n_problems, 2);
    assert_false(hosts()->problems[0]->serious);
    stop();
}

TEST(a_sick_gpu_alerts_once_for_its_host_and_names_the_jobs)
{
    start();
    run_on("fell", "a", health_of(1980, NULL, 0, 79));
    run_on("fell", "b", health_of(1980, NULL, 0, 79));
    run_on("hot", "c", health_of(1200, "heat", 24, 0));
    tl_health *uncorrected = health_of(1980, NULL, 0, 0);
    uncorrected->ecc_uncorrected = 1;
    run_on("bad-memory", "d", uncorrected);
    for (uint32_t rank = 0; rank < 3; rank++)
        store_process((struct process){
            .run = "e",
            .host = SAY("peer-%u", rank),
            .rank = rank,
            .world_size = 3,
            .works = 10,
            .compute_ms = 100,
            .health = health_of(rank == 1 ? 1100 : 1500, "the power cap", 100, 0)});
    const tl_alerts_response *alerts = firing();
    struct tl_strings summaries = {0};
    for (size_t i = 0; i < alerts->n_alerts; i++)
        tl_strings_push(&unit_arena, &summaries,
                        SAY("%s %zu", alerts->alerts[i]->summary, alerts->alerts[i]->n_jobs));
    tl_strings_sort(&summaries);
    assert_int_equal(alerts->n_alerts, 4);
    assert_string_equal(summaries.items[0],
                        "A GPU of host bad-memory has had 1 uncorrected ECC error. 1");
    assert_string_equal(summaries.items[1],
                        "A GPU of host fell has had Xid 79 (it fell off the bus). 2");
    assert_holds(summaries.items[2], "host hot is throttled by heat, at 1200 of 1980 MHz");
    assert_holds(summaries.items[3], "host peer-1 is throttled by the power cap");
    assert_int_equal(hosts()->n_problems, 4);
    assert_int_equal(fleet_by("job", 0, 0)->n_problems, 4);
    assert_string_equal(hosts()->problems[1]->jobs[1], "b");

    unit_clock_advance(20 * TL_MINUTE);
    assert_int_equal(firing()->n_alerts, 2);
    unit_clock_advance(TL_DAY);
    assert_int_equal(firing()->n_alerts, 0);
    stop();
}

MAIN(CASE(each_part_of_a_run_is_what_was_planted),
     CASE(a_process_that_only_waits_at_its_end_is_idle_and_a_second_gpu_counts),
     CASE(a_range_takes_just_its_part_of_a_run),
     CASE(a_range_in_a_thinned_run_widens_for_all_parts_alike),
     CASE(time_between_bursts_is_estimated_and_time_in_a_gap_is_not_seen),
     CASE(processes_on_one_gpu_share_its_hours), CASE(a_copy_of_a_run_counts_once),
     CASE(each_model_has_its_price),
     CASE(totals_are_kept_ahead_of_time_and_never_outlast_their_run),
     CASE(cached_steps_follow_their_run_and_go_with_its_raw_launches),
     CASE(an_upgrade_is_judged_over_the_jobs_that_ran_on_both_versions),
     CASE(the_same_regression_in_many_jobs_is_one_alert), CASE(a_healthy_gpu_raises_no_alert),
     CASE(a_sick_gpu_alerts_once_for_its_host_and_names_the_jobs))
