/* Tests when the capture library times launches, and when it attaches and detaches the GPU's
 * tracing library. The real controller and policy run against a simulated job and back end, on a
 * fake clock, so minutes of training take milliseconds. */
#include "tests/unit/unit.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "analysis/hangs/stopped_ranks.h"
#include "capture/controller.h"
#include "capture/policy/liveness.h"
#include "capture/policy/timing.h"
#include "capture/steps.h"
#include "tests/unit/clock.h"

#define STEP_NS (20 * TL_MILLISECOND)
#define LEFT_LOOP "the job left its loop between two bursts"

/* Each step launches one kernel `count` times, evenly spread, and then passes `mark`. */
struct job {
    const char *kernel;
    uint64_t duration_ns, count;
    enum tl_safe_point mark; /* TL_ELSEWHERE for none. */
    bool ends_with_a_wait;   /* Otherwise it calls tlens.step(). */
    uint64_t host_ns;        /* Added to each step. */
    uint64_t timing_ns;      /* Added to each step that is timed. */
};

/* Its kernels are so short that timing them all would cost 12 % of its time. */
static const struct job SHORT_KERNELS = {
    .kernel = "k", .duration_ns = 2000, .count = 1000, .mark = TL_AT_STEP};

static struct tl_queue *queue; /* Shared by all tests, as a queue is never freed. */

/* The simulated GPU and its tracing library. */
static struct gpu {
    struct tl_launch_stats *stats;
    enum tl_level level;
    bool cannot_detach, busy, low_on_memory, stopping_can_deadlock, others_launch_graphs;
    bool used_other_streams;
    const char *error; /* What set_level fails with. */
    unsigned attaches, detaches, synchronizes, releases, resets;
    unsigned stops, stops_on_sender; /* Of the recording of kernels. */
    uint64_t launches, attached_ns;
} gpu;

/* What the agent would make of the queue. */
static struct received {
    uint64_t timed, timed_in_burst, bursts;
    double estimated;
    uint64_t estimated_ns, found_steps;
    struct tl_frame_gap gap; /* The latest. */
    const char *gap_detail;
} received;

static bool on_sender_thread, lock_times_out;

/* NOLINTNEXTLINE(*-reserved-identifier): the linker chooses this name. */
int __wrap_pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *until);
int __wrap_pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *until)
{
    (void)until;
    return lock_times_out ? ETIMEDOUT : pthread_mutex_lock(mutex);
}

static void set_output(struct tl_queue *unused, struct tl_launch_stats *stats)
{
    (void)unused;
    gpu.stats = stats;
}

static const char *set_level(enum tl_level level)
{
    if (gpu.error != NULL) {
        gpu.level = TL_DETACHED;
        return gpu.error;
    }
    if (gpu.level == TL_DETACHED && level != TL_DETACHED) {
        gpu.attaches++;
        gpu.attached_ns = unit_clock_now_ns();
    }
    gpu.detaches += gpu.level != TL_DETACHED && level == TL_DETACHED;
    bool stops = gpu.level >= TL_WITHOUT_MEMSETS && level < TL_WITHOUT_MEMSETS;
    gpu.stops += stops;
    gpu.stops_on_sender += stops && on_sender_thread;
    gpu.level = level;
    return NULL;
}

static const char *release(void)
{
    gpu.releases++;
    return set_level(TL_DETACHED);
}

static void reset(void)
{
    gpu.resets++;
}

static bool stopping_can_deadlock(void)
{
    return gpu.stopping_can_deadlock;
}

static bool others_launch_graphs(void)
{
    return gpu.others_launch_graphs;
}

static const char *flush(bool everything)
{
    (void)everything;
    return NULL;
}

static bool can_detach(void)
{
    return !gpu.cannot_detach;
}

static enum tl_level current_level(void)
{
    return gpu.level;
}

static unsigned attach_count(void)
{
    return gpu.attaches;
}

static void synchronize(void)
{
    gpu.synchronizes++;
}

static bool is_idle(void)
{
    return !gpu.busy;
}

static size_t free_bytes(void)
{
    return TL_ATTACH_FREE_BYTES_MIN - gpu.low_on_memory;
}

static bool used_other_streams(void)
{
    return gpu.used_other_streams;
}

static bool never(void)
{
    return false;
}

static void do_nothing(void)
{
}

static const struct tl_gpu_backend BACKEND = {.set_output = set_output,
                                              .can_detach = can_detach,
                                              .level = current_level,
                                              .attach_count = attach_count,
                                              .set_level = set_level,
                                              .flush = flush,
                                              .has_pending_records = never,
                                              .release = release,
                                              .reset = reset,
                                              .stopping_can_deadlock = stopping_can_deadlock,
                                              .others_launch_graphs = others_launch_graphs,
                                              .prefault = do_nothing,
                                              .used_other_streams = used_other_streams,
                                              .synchronize = synchronize,
                                              .is_idle = is_idle,
                                              .free_bytes = free_bytes};

static void receive_frame(const struct tl_control_frame *frame)
{
    if (frame->type == TL_FRAME_BURST_SAMPLE) {
        received.bursts++;
        received.timed_in_burst = 0;
    } else if (frame->type == TL_FRAME_EXTRAPOLATED) {
        received.estimated += frame->extrapolated.multiple * (double)received.timed_in_burst;
        received.estimated_ns += frame->extrapolated.end_ns - frame->extrapolated.start_ns;
    } else if (frame->type == TL_FRAME_FOUND_STEPS) {
        received.found_steps += frame->steps.steps;
    } else if (frame->type == TL_FRAME_GAP) {
        received.gap = frame->gap;
        received.gap_detail = frame->detail;
    }
}

static void receive(void)
{
    for (;;) {
        struct tl_queue_view view = tl_queue_peek(queue, SIZE_MAX);
        received.timed += view.count;
        received.timed_in_burst += view.count;
        tl_queue_release(queue, view.count);
        if (view.control_frame != NULL) {
            receive_frame(view.control_frame);
            tl_queue_release_control_frame(queue);
        } else if (view.count == 0) {
            return;
        }
    }
}

/* Starts a new process of the run. `budget` is as in TLENS_BUDGET. */
static void start_process(const char *run, const char *budget, struct gpu hardware)
{
    queue = queue != NULL ? queue : tl_queue_new();
    receive();
    gpu = hardware;
    received = (struct received){.gap_detail = ""};
    setenv("TLENS_RUN", run, 1);
    setenv("TLENS_BUDGET", budget, 1);
    tl_marks_add(TL_AT_STEP, 0);
    tl_marks_add(TL_AT_SYNC, 0);
    tl_liveness_awake(0);
    tl_controller_init(&BACKEND, unit_clock_now_ns);
    tl_controller_forked();
    tl_steps_forked();
    tl_controller_start(queue, NULL);
}

static void pass_time(uint64_t duration_ns)
{
    unit_clock_advance(duration_ns);
    on_sender_thread = true;
    tl_controller_tick();
    on_sender_thread = false;
    receive();
}

static void step(struct job job)
{
    gpu.launches += job.count;
    tl_queue_lock(queue);
    for (uint64_t i = 0; gpu.level >= TL_WITHOUT_MEMSETS && i < job.count; i++) {
        uint64_t start_ns = unit_clock_now_ns() + i * STEP_NS / job.count;
        struct tl_frame_launch launch = {.start_ns = start_ns,
                                         .end_ns = start_ns + job.duration_ns};
        launch.code = tl_queue_add(queue, launch, (struct tl_frame_code){0}, job.kernel);
        tl_launch_stats_add(gpu.stats, &launch,
                            (struct tl_launch_facts){.kind = TL_FRAME_KERNEL, .name = job.kernel});
    }
    tl_queue_unlock(queue);
    pass_time(STEP_NS + job.host_ns + (gpu.level >= TL_WITHOUT_MEMSETS ? job.timing_ns : 0));
    bool is_mark = job.mark == TL_AT_SYNC ||
                   (job.mark == TL_AT_STEP &&
                    tl_steps_pass(job.ends_with_a_wait ? TL_SIGN_WAIT : TL_SIGN_STATED, 0, 0,
                                  unit_clock_now_ns()));
    if (is_mark && tl_controller_mark(job.mark))
        tl_controller_offer(job.mark);
    receive();
}

static void train(struct job job, uint64_t duration_ns)
{
    for (uint64_t end_ns = unit_clock_now_ns() + duration_ns; unit_clock_now_ns() < end_ns;)
        step(job);
}

static void train_until_detached(void)
{
    for (uint64_t i = 0; i < TL_MINUTE / STEP_NS && gpu.level != TL_DETACHED; i++)
        step(SHORT_KERNELS);
    assert_int_equal(gpu.level, TL_DETACHED);
}

/* The job passes no marks, and the hooks look for a moment when the GPU is idle. They run on the
 * main thread, so they do nothing while that is stuck. */
static void leave_loop(uint64_t duration_ns, bool main_thread_runs)
{
    for (uint64_t i = 0; i < duration_ns / STEP_NS; i++) {
        pass_time(STEP_NS);
        if (main_thread_runs)
            tl_liveness_awake(unit_clock_now_ns());
        if (main_thread_runs && tl_controller_rest_wanted_ms() == 0)
            tl_controller_offer(TL_AT_REST);
    }
    receive();
}

static struct tl_frame_progress progress(void)
{
    struct tl_frame_progress now;
    assert_true(tl_controller_progress(&now));
    return now;
}

/* What `tlens status` says of the process as rank 5 on n1, or "" if nothing is wrong. */
static const char *status_cause(void)
{
    tl_source_summary *summary = TL_NEW(&unit_arena, source_summary);
    summary->source = TL_NEW(&unit_arena, source);
    summary->source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
    summary->source->rank = 5;
    summary->source->host = "n1";
    summary->launches_seen = received.timed;
    summary->arrived_ns = unit_clock_now_ns();
    summary->progress = TL_NEW(&unit_arena, progress);
    summary->progress->timing = progress().timing;
    summary->progress->stopped_ns = progress().stopped_ns;
    tl_run_status *status = TL_NEW(&unit_arena, run_status);
    tl_find_hang(&unit_arena, &summary, 1, unit_clock_now_ns(), status);
    return status->n_causes > 0 ? status->causes[0] : "";
}

/* Ends the process, and checks that it was sampled and that its total is about right. */
static void assert_sampled_within(uint64_t percent)
{
    assert_int_equal(progress().timing, TL_FRAME_IN_BURSTS);
    tl_controller_finish();
    receive();
    assert_in_range(received.timed, 1, gpu.launches / 2);
    assert_in_range(received.timed + (uint64_t)received.estimated,
                    gpu.launches * (100 - percent) / 100, gpu.launches * (100 + percent) / 100);
    assert_string_equal(received.gap_detail, "");
}

TEST(a_job_that_fits_its_budget_has_every_launch_timed)
{
    const struct {
        const char *budget;
        struct job job;
    } cases[] = {
        {"100", SHORT_KERNELS}, /* As with --every-launch. */
        {"50%", SHORT_KERNELS},
        {"", {.kernel = "k", .duration_ns = 200000, .count = 100, .mark = TL_AT_STEP}},
    };
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        start_process("r", cases[i].budget, (struct gpu){0});
        train(cases[i].job, 10 * TL_SECOND);
        assert_int_equal(received.timed, gpu.launches);
        assert_int_equal(received.bursts, 0);
        assert_int_equal(gpu.synchronizes, 0);
        assert_int_equal(progress().timing, TL_FRAME_EVERY_LAUNCH);
    }
}

TEST(a_job_over_its_budget_is_timed_in_bursts_and_detached_between_them)
{
    for (enum tl_safe_point mark = 0; mark < TL_MARKS; mark++) {
        struct job job = SHORT_KERNELS;
        job.mark = mark;
        start_process("r", "", (struct gpu){0});
        train(job, 5 * TL_MINUTE);
        /* One in each cycle of 20 seconds, and with steps in every second one after two minutes. */
        assert_in_range(received.bursts, mark == TL_AT_STEP ? 10 : 15,
                        mark == TL_AT_STEP ? 11 : 16);
        assert_int_equal(gpu.attaches, received.bursts);
        assert_sampled_within(1);
    }
}

/* When a process that started `late_ns` after noon last attached, 90 seconds after noon. */
static uint64_t last_attach_ns(const char *run, uint64_t late_ns)
{
    unit_clock_reset();
    unit_clock_advance(late_ns);
    start_process(run, "", (struct gpu){0});
    train(SHORT_KERNELS, 90 * TL_SECOND - late_ns);
    return gpu.attached_ns;
}

TEST(ranks_of_one_run_have_their_bursts_at_the_same_time)
{
    uint64_t first_ns = last_attach_ns("pair", 0);
    assert_int_equal(last_attach_ns("pair", 13 * TL_SECOND), first_ns);
    assert_int_not_equal(last_attach_ns("other", 0), first_ns);
}

static void assert_sampled_without_detaching(struct job job, struct gpu hardware)
{
    start_process("r", "", hardware);
    train(job, 2 * TL_MINUTE);
    assert_int_equal(gpu.detaches, 0);
    /* Without marks, the estimate assumes that timing slowed the job, which here it does not. */
    assert_sampled_within(job.mark == TL_AT_STEP && !gpu.stats->peers_wait ? 1 : 15);
}

TEST(a_job_without_safe_points_stays_attached)
{
    struct job job = SHORT_KERNELS;
    job.mark = TL_ELSEWHERE;
    assert_sampled_without_detaching(job, (struct gpu){0});
}

TEST(a_job_whose_kernels_wait_for_peers_stays_attached_and_is_never_synchronized)
{
    struct job job = SHORT_KERNELS;
    job.kernel = "ncclDevKernel_SendRecv";
    assert_sampled_without_detaching(job, (struct gpu){0});
    assert_int_equal(gpu.synchronizes, 0);
}

TEST(a_back_end_that_cannot_detach_stays_attached)
{
    assert_sampled_without_detaching(SHORT_KERNELS, (struct gpu){.cannot_detach = true});
}

TEST(a_job_that_keeps_its_gpu_busy_stays_attached_as_that_costs_nothing)
{
    struct job job = SHORT_KERNELS;
    job.duration_ns = STEP_NS / job.count - 1000;
    assert_sampled_without_detaching(job, (struct gpu){0});
}

TEST(a_job_that_hangs_between_bursts_shows_as_stopped_and_is_left_alone)
{
    start_process("r", "", (struct gpu){0});
    train_until_detached();
    unsigned synchronizes = gpu.synchronizes;
    gpu.busy = true;
    leave_loop(9 * TL_SECOND, false);
    assert_string_equal(status_cause(), "");
    leave_loop(2 * TL_SECOND, false);
    assert_holds(status_cause(), "rank 5 on n1: stopped while not being timed");

    /* Several bursts fall due. Waiting for the GPU, or attaching, would block the main thread. */
    leave_loop(TL_MINUTE, false);
    leave_loop(TL_MINUTE, true);
    assert_int_equal(gpu.attaches, 1);
    assert_int_equal(gpu.synchronizes, synchronizes);

    gpu.busy = false;
    leave_loop(TL_SECOND, true);
    assert_int_equal(gpu.attaches, 2);
}

TEST(a_hang_shows_although_the_clock_was_put_back)
{
    start_process("r", "", (struct gpu){0});
    unit_clock_advance(TL_DAY);
    train_until_detached();
    gpu.busy = true;
    leave_loop(TL_SECOND, true);
    unit_clock_reset();
    leave_loop(9 * TL_SECOND, false);
    assert_string_equal(status_cause(), "");
    leave_loop(2 * TL_SECOND, false);
    assert_holds(status_cause(), "stopped");
}

TEST(an_evaluation_between_bursts_is_a_gap_and_not_a_hang)
{
    start_process("r", "", (struct gpu){0});
    train_until_detached();
    uint64_t left_ns = unit_clock_now_ns();
    gpu.busy = true;
    leave_loop(TL_MINUTE, true);
    assert_string_equal(status_cause(), "");
    assert_string_equal(received.gap_detail, LEFT_LOOP);
    assert_in_range(received.estimated_ns, 1, 8 * TL_SECOND);
    assert_int_equal(received.gap.start_ns, left_ns + received.estimated_ns);
    assert_true(received.estimated == 0);

    step(SHORT_KERNELS);
    assert_string_equal(received.gap_detail, LEFT_LOOP);
    assert_in_range(received.gap.end_ns, unit_clock_now_ns() - 2 * TL_SECOND, unit_clock_now_ns());
    assert_int_equal(gpu.level, TL_EVERYTHING);
}

TEST(a_pause_detaches_at_the_next_step_and_is_a_gap)
{
    start_process("r", "", (struct gpu){0});
    uint64_t paused_ns = unit_clock_now_ns();
    tl_controller_pause(true);
    assert_int_equal(gpu.level, TL_ATTACHED);
    train(SHORT_KERNELS, TL_MINUTE);
    assert_int_equal(gpu.level, TL_DETACHED);
    assert_int_equal(received.timed, 0);

    tl_controller_pause(false);
    assert_int_equal(gpu.level, TL_DETACHED);
    step(SHORT_KERNELS);
    assert_int_equal(gpu.level, TL_EVERYTHING);
    assert_holds(received.gap_detail, "paused");
    assert_int_equal(received.gap.start_ns, paused_ns);
    assert_int_equal(received.gap.end_ns, unit_clock_now_ns());
}

TEST(with_every_launch_a_pause_never_waits_for_the_gpu)
{
    start_process("r", "100", (struct gpu){0});
    tl_controller_pause(true);
    train(SHORT_KERNELS, TL_SECOND);
    assert_int_equal(gpu.level, TL_ATTACHED);
    tl_controller_pause(false);
    train(SHORT_KERNELS, TL_SECOND);
    assert_int_equal(gpu.level, TL_EVERYTHING);
    assert_int_equal(gpu.synchronizes + gpu.detaches, 0);
}

TEST(a_gpu_that_is_low_on_memory_is_not_attached_to_until_it_has_room)
{
    start_process("r", "", (struct gpu){0});
    train_until_detached();
    gpu.low_on_memory = true;
    train(SHORT_KERNELS, TL_MINUTE);
    assert_int_equal(gpu.attaches, 1);
    assert_holds(received.gap_detail, "too little free memory");
    gpu.low_on_memory = false;
    train(SHORT_KERNELS, TL_CYCLE_NS + STEP_NS);
    assert_true(gpu.attaches > 1);
    assert_int_equal(progress().timing, TL_FRAME_IN_BURSTS);
}

TEST(an_error_stops_timing_until_a_resume)
{
    start_process("r", "100", (struct gpu){.error = "it would not start"});
    gpu.error = NULL;
    train(SHORT_KERNELS, TL_MINUTE);
    assert_int_equal(gpu.attaches, 0);
    assert_string_equal(received.gap_detail, "it would not start");
    tl_controller_pause(false);
    step(SHORT_KERNELS);
    assert_int_equal(progress().timing, TL_FRAME_EVERY_LAUNCH);
}

TEST(graph_captures_in_a_row_share_one_attach)
{
    start_process("r", "", (struct gpu){0});
    train_until_detached();
    for (int i = 0; i < 100; i++) {
        tl_controller_graph_capture(true);
        assert_int_equal(gpu.level, TL_FOLLOWING);
        tl_controller_graph_capture(false);
        step(SHORT_KERNELS);
    }
    train(SHORT_KERNELS, 2 * TL_SECOND);
    assert_int_equal(gpu.attaches, 2);
    assert_int_equal(gpu.level, TL_DETACHED);
}

TEST(a_handover_that_times_out_is_carried_out_by_the_sender_and_is_a_gap)
{
    start_process("r", "100", (struct gpu){0});
    uint64_t asked_ns = unit_clock_now_ns();
    lock_times_out = true;
    tl_controller_hand_over("a profiler");
    lock_times_out = false;
    assert_int_equal(gpu.releases, 0);
    pass_time(TL_SECOND);
    assert_int_equal(gpu.releases, 1);
    assert_string_equal(received.gap_detail, "a profiler");
    assert_int_equal(received.gap.start_ns, asked_ns);
    tl_controller_take_back(true);
    assert_int_equal(gpu.resets, 1);
    assert_int_equal(gpu.level, TL_EVERYTHING);
}

TEST(a_profile_whose_start_and_stop_both_time_out_is_still_cleaned_up_after)
{
    for (int old = 0; old < 2; old++) {
        start_process("r", "100", (struct gpu){.stopping_can_deadlock = old});
        lock_times_out = true;
        tl_controller_hand_over("a profiler");
        tl_controller_take_back(true);
        lock_times_out = false;
        train(SHORT_KERNELS, TL_SECOND);
        assert_int_equal(gpu.releases, 1);
        assert_int_equal(gpu.resets, 1);
        assert_int_equal(gpu.stops_on_sender, !old);
        assert_int_equal(progress().timing, TL_FRAME_EVERY_LAUNCH);
        assert_int_equal(gpu.level, TL_EVERYTHING);
    }
}

TEST(where_stopping_can_deadlock_only_the_jobs_own_thread_stops_the_recording)
{
    struct job unmarked = SHORT_KERNELS;
    unmarked.mark = TL_ELSEWHERE;
    start_process("r", "", (struct gpu){.stopping_can_deadlock = true});
    train(unmarked, TL_MINUTE);
    assert_int_equal(received.timed, gpu.launches);
    train(SHORT_KERNELS, TL_MINUTE);
    assert_int_equal(progress().timing, TL_FRAME_IN_BURSTS);
    while (gpu.level != TL_EVERYTHING)
        step(SHORT_KERNELS);
    train(unmarked, TL_MINUTE);

    on_sender_thread = true;
    tl_controller_pause(true);
    assert_int_not_equal(progress().timing, TL_FRAME_PAUSED);
    step(SHORT_KERNELS);
    assert_int_equal(progress().timing, TL_FRAME_PAUSED);
    assert_true(gpu.stops > 2);
    assert_int_equal(gpu.stops_on_sender, 0);
}

TEST(where_stopping_can_deadlock_graphs_on_another_thread_end_the_sampling)
{
    start_process("r", "", (struct gpu){.stopping_can_deadlock = true});
    train_until_detached();
    gpu.others_launch_graphs = true;
    train(SHORT_KERNELS, TL_MINUTE);
    unsigned synchronizes = gpu.synchronizes;
    train(SHORT_KERNELS, TL_MINUTE);
    assert_int_equal(gpu.stops, 1);
    assert_int_equal(gpu.synchronizes, synchronizes);
    assert_int_equal(progress().timing, TL_FRAME_EVERY_LAUNCH);
    tl_controller_hand_over("a profiler");
    assert_int_equal(gpu.level, TL_DETACHED);
    tl_controller_take_back(false);
}

static void start_second_day(void)
{
    setenv("TLENS_SCHEDULE_AGE", "86400", 1);
    start_process("r", "", (struct gpu){0});
    unsetenv("TLENS_SCHEDULE_AGE");
    train(SHORT_KERNELS, TL_MINUTE);
    assert_true(progress().interval_ns > 40 * TL_MINUTE);
    received.bursts = 0;
}

static void assert_counts_are_right_once_steps_resume(void)
{
    train(SHORT_KERNELS, 3 * TL_SECOND);
    uint64_t counted = received.timed + (uint64_t)received.estimated, launches = gpu.launches;
    train(SHORT_KERNELS, 20 * TL_SECOND);
    counted = received.timed + (uint64_t)received.estimated - counted;
    launches = gpu.launches - launches;
    assert_in_range(counted, launches * 94 / 100, launches * 106 / 100);
}

TEST(a_burst_in_a_checkpoint_or_an_evaluation_does_not_stand_for_later_steps)
{
    for (int evaluates = 0; evaluates < 2; evaluates++) {
        start_second_day();
        struct job evaluation = {
            .kernel = "e", .duration_ns = 2000, .count = 300, .mark = TL_AT_SYNC};
        for (int i = 0; received.bursts == 0 && i < 3 * 60; i++)
            evaluates ? train(evaluation, TL_MINUTE) : leave_loop(TL_MINUTE, true);
        assert_true(received.bursts > 0);
        assert_counts_are_right_once_steps_resume();
    }
}

TEST(a_burst_that_runs_into_a_checkpoint_does_not_stand_for_later_steps)
{
    start_second_day();
    tl_controller_request_burst(7, 0);
    while (gpu.level == TL_DETACHED)
        step(SHORT_KERNELS);
    train(SHORT_KERNELS, 10 * STEP_NS);
    leave_loop(TL_MINUTE, true);
    assert_counts_are_right_once_steps_resume();
}

TEST(a_burst_in_a_checkpoint_does_not_date_a_stop_from_the_burst_before)
{
    start_second_day();
    train(SHORT_KERNELS, 5 * TL_MINUTE);
    leave_loop(7 * TL_SECOND, true);
    tl_controller_request_burst(7, 0);
    for (int i = 0; gpu.level != TL_EVERYTHING && i < 500; i++)
        leave_loop(STEP_NS, true);
    assert_int_equal(gpu.level, TL_EVERYTHING);
    assert_int_equal(progress().stopped_ns, 0);
}

TEST(steps_that_are_as_long_as_a_pause_get_no_extra_bursts)
{
    start_second_day();
    struct job part = SHORT_KERNELS;
    part.mark = TL_AT_SYNC;
    for (uint64_t i = 0; i < 2 * TL_HOUR / (10 * TL_SECOND); i++) {
        train(part, 10 * TL_SECOND);
        step(SHORT_KERNELS);
        received.bursts *= i > 60; /* The longer steps are a change of pace. */
    }
    assert_in_range(received.bursts, 1, 2);
}

TEST(a_slowdown_gets_two_bursts_at_once_and_a_stall_gets_none)
{
    start_second_day();
    struct job slow = SHORT_KERNELS;
    slow.host_ns = 3 * TL_SECOND;
    step(slow);
    train(SHORT_KERNELS, TL_MINUTE);
    assert_int_equal(received.bursts, 0);
    assert_true(tl_controller_wants_few_samples());

    uint64_t began_ns = unit_clock_now_ns();
    slow.host_ns = STEP_NS / 10;
    train(slow, 23 * TL_SECOND);
    assert_int_equal(received.bursts, 2);
    assert_false(tl_controller_wants_few_samples());
    struct tl_frame_change change = progress().change;
    assert_in_range(change.began_ns, began_ns - 2 * TL_SECOND, began_ns + 2 * TL_SECOND);
    assert_in_range(change.timed_ns, began_ns, began_ns + 9 * TL_SECOND);
    assert_int_equal(gpu.attached_ns / (10 * TL_SECOND), change.timed_ns / (10 * TL_SECOND) + 1);
    train(slow, 5 * TL_MINUTE);
    assert_int_equal(received.bursts, 2);
    assert_true(tl_controller_wants_few_samples());
    assert_sampled_within(1);
}

TEST(a_pace_that_keeps_wavering_gets_few_bursts_and_leaves_some_for_a_fault)
{
    start_second_day();
    struct job job = SHORT_KERNELS;
    for (uint64_t i = 0; i < 40; i++) {
        job.host_ns = i % 2 * STEP_NS / 10;
        train(job, 30 * TL_SECOND);
    }
    assert_in_range(received.bursts, 4, 7);
    uint64_t began_ns = unit_clock_now_ns();
    job.host_ns = STEP_NS;
    train(job, 10 * TL_SECOND);
    assert_true(progress().change.timed_ns > began_ns);
}

TEST(a_new_build_is_timed_although_the_pace_holds)
{
    start_second_day();
    for (int i = 0; i < 20; i++) {
        tl_controller_note_build();
        train(SHORT_KERNELS, TL_SECOND);
    }
    assert_int_equal(received.bursts, 2);
    assert_true(progress().change.is_build);
}

TEST(a_request_times_its_steps_once_and_waits_for_the_gpu_only_at_the_edges)
{
    start_second_day();
    uint64_t timed = received.timed;
    unsigned synchronizes = gpu.synchronizes;
    for (int i = 0; i < 2; i++) {
        tl_controller_request_burst(7, 200);
        train(SHORT_KERNELS, 3 * TL_SECOND);
        assert_int_equal(progress().burst_done, i == 0 ? 0 : 7);
    }
    tl_controller_request_burst(7, 200);
    train(SHORT_KERNELS, 10 * TL_SECOND);
    assert_int_equal(received.timed - timed, 200 * SHORT_KERNELS.count);
    assert_int_equal(gpu.synchronizes - synchronizes, 2);
}

TEST(a_job_that_only_reads_back_is_counted_by_its_steps_and_detached_only_with_one_stream)
{
    struct job job = SHORT_KERNELS;
    job.ends_with_a_wait = true;
    job.timing_ns = STEP_NS / 4;
    for (int several = 0; several < 2; several++) {
        start_process("r", "", (struct gpu){.used_other_streams = several});
        train(job, 2 * TL_MINUTE);
        assert_int_equal(gpu.detaches == 0, several);
        assert_int_equal(gpu.synchronizes == 0, several);
        assert_sampled_within(1);
        assert_in_range(received.found_steps, gpu.launches / job.count - 50,
                        gpu.launches / job.count);
    }
}

/* By the estimate, timing its 400 kernels costs 1.8 %. */
TEST(the_measured_pace_overrules_the_estimate_of_what_timing_costs)
{
    struct job job = {.kernel = "k", .duration_ns = 49000, .count = 400, .mark = TL_AT_STEP};
    uint64_t timed[3];
    for (size_t i = 0; i < TL_COUNT(timed); i++) {
        job.timing_ns = (uint64_t[]){3, 18, 45}[i] * STEP_NS / 1000;
        start_process("r", "", (struct gpu){0});
        train(job, 5 * TL_MINUTE);
        assert_int_equal(progress().timing, i == 0 ? TL_FRAME_EVERY_LAUNCH : TL_FRAME_IN_BURSTS);
        timed[i] = 100 * received.timed / gpu.launches;
    }
    assert_in_range(timed[0], 80, 100);
    assert_in_range(timed[1], 25, 35);
    assert_in_range(timed[2], 12, 19);
}

/* Passes each of `count` places every `apart_ns[place]`, and returns the last that ended a step. */
static uint64_t leader_of(struct tl_step_finder *finder, enum tl_step_sign sign,
                          const uint64_t *apart_ns, size_t count)
{
    uint64_t leader = UINT64_MAX;
    for (uint64_t at_ns = 0; at_ns < 3 * TL_SECOND; at_ns += TL_MILLISECOND) {
        unit_clock_advance(TL_MILLISECOND);
        for (uint64_t place = 0; place < count; place++)
            if (apart_ns[place] > 0 && at_ns % apart_ns[place] == 0 &&
                tl_step_finder_pass(finder, sign, place, unit_clock_now_ns()))
                leader = place;
    }
    return leader;
}

TEST(a_step_ends_at_the_rarest_wait_until_the_job_moves_on_or_an_optimizer_steps)
{
    const uint64_t ms = TL_MILLISECOND, layers_and_loss[] = {ms, 32 * ms}, other[] = {0, 0, 5 * ms};
    struct tl_step_finder finder = {0};
    for (uint64_t place = 100; place < 200; place++)
        assert_false(tl_step_finder_pass(&finder, TL_SIGN_WAIT, place, unit_clock_now_ns()));
    assert_int_equal(leader_of(&finder, TL_SIGN_WAIT, layers_and_loss, 2), 1);
    assert_int_equal(leader_of(&finder, TL_SIGN_WAIT, other, 3), 2);
    assert_int_equal(leader_of(&finder, TL_SIGN_OPTIMIZER, (uint64_t[]){20 * ms, 20 * ms}, 2), 0);
    assert_int_equal(leader_of(&finder, TL_SIGN_WAIT, other, 3), UINT64_MAX);
    assert_int_equal(finder.leaders, 3);
}

MAIN(CASE(a_burst_in_a_checkpoint_or_an_evaluation_does_not_stand_for_later_steps),
     CASE(a_burst_that_runs_into_a_checkpoint_does_not_stand_for_later_steps),
     CASE(a_burst_in_a_checkpoint_does_not_date_a_stop_from_the_burst_before),
     CASE(steps_that_are_as_long_as_a_pause_get_no_extra_bursts),
     CASE(a_slowdown_gets_two_bursts_at_once_and_a_stall_gets_none),
     CASE(a_pace_that_keeps_wavering_gets_few_bursts_and_leaves_some_for_a_fault),
     CASE(a_new_build_is_timed_although_the_pace_holds),
     CASE(a_request_times_its_steps_once_and_waits_for_the_gpu_only_at_the_edges),
     CASE(a_job_that_only_reads_back_is_counted_by_its_steps_and_detached_only_with_one_stream),
     CASE(the_measured_pace_overrules_the_estimate_of_what_timing_costs),
     CASE(a_step_ends_at_the_rarest_wait_until_the_job_moves_on_or_an_optimizer_steps),
     CASE(a_handover_that_times_out_is_carried_out_by_the_sender_and_is_a_gap),
     CASE(a_profile_whose_start_and_stop_both_time_out_is_still_cleaned_up_after),
     CASE(where_stopping_can_deadlock_only_the_jobs_own_thread_stops_the_recording),
     CASE(where_stopping_can_deadlock_graphs_on_another_thread_end_the_sampling),
     CASE(a_job_that_fits_its_budget_has_every_launch_timed),
     CASE(a_job_over_its_budget_is_timed_in_bursts_and_detached_between_them),
     CASE(ranks_of_one_run_have_their_bursts_at_the_same_time),
     CASE(a_job_without_safe_points_stays_attached),
     CASE(a_job_whose_kernels_wait_for_peers_stays_attached_and_is_never_synchronized),
     CASE(a_back_end_that_cannot_detach_stays_attached),
     CASE(a_job_that_keeps_its_gpu_busy_stays_attached_as_that_costs_nothing),
     CASE(a_job_that_hangs_between_bursts_shows_as_stopped_and_is_left_alone),
     CASE(a_hang_shows_although_the_clock_was_put_back),
     CASE(an_evaluation_between_bursts_is_a_gap_and_not_a_hang),
     CASE(a_pause_detaches_at_the_next_step_and_is_a_gap),
     CASE(with_every_launch_a_pause_never_waits_for_the_gpu),
     CASE(a_gpu_that_is_low_on_memory_is_not_attached_to_until_it_has_room),
     CASE(an_error_stops_timing_until_a_resume), CASE(graph_captures_in_a_row_share_one_attach))
