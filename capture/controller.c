/* Each entry point takes the lock, asks the policy what to do, and has the back end do it. Calls
 * into the back end can take long and change the level, so every decision gets fresh inputs(). */
#include "capture/controller.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "capture/ipc/hello.h"
#include "capture/log.h"
#include "capture/operators/table.h"
#include "capture/operators/tracer.h"
#include "capture/policy/demand.h"
#include "capture/policy/liveness.h"
#include "capture/policy/timing.h"
#include "capture/settings.h"
#include "capture/steps.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define GAP_RESENT_NS (600 * SECOND)
#define CHEAP_BURST_COST 0.025 /* Half of the least change of pace that is noticed. */

/* A job whose steps are followed gets a burst when it needs one, so its routine bursts thin out as
 * if it had made this many more attaches. */
enum { HEAD_START_WITH_STEPS = 24 };

static const struct tl_gpu_backend *gpu;
static uint64_t (*wall_ns)(void);

/* Written under the lock, and read without it in every step of the job. */
static _Atomic uint64_t offer_from_ns = UINT64_MAX;
static _Atomic uint64_t offer_from_step;
static atomic_bool in_burst, wants_few_samples, operators_want_poll, operators_are_requested;

/* Requests are noted even if the lock cannot be had in time, and are then acted on later. */
static struct {
    atomic_bool paused, allows_operators, new_build;
    _Atomic uint64_t burst_id, burst_steps; /* Only the sender thread writes these. */
    atomic_uint handovers, graph_captures;  /* Under way. */
    atomic_uint handovers_begun;
    const char *_Atomic handover_reason; /* This and the next are of the latest handover. */
    _Atomic uint64_t handover_ns;
    atomic_bool state_left; /* By a profiler that has stopped. */
} requested;

static struct tl_launch_stats stats; /* Guarded by the queue's lock. */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* Guarded by `mutex`. */
static struct state {
    struct tl_queue *queue; /* NULL before the start and after the finish. */
    struct tl_timing timing;
    struct tl_bursts bursts;
    struct tl_operator_tracer operators;
    struct tl_liveness liveness;
    struct tl_timing_gap gap;
    struct tl_demand demand;
    struct tl_pace pace;
    /* The steps that `pace` has are all of this leader, and of this way of timing. */
    unsigned paced_leaders;
    enum tl_frame_sampled paced_sampled;
    unsigned aged_attaches; /* This and the next are for TLENS_SCHEDULE_AGE. */
    uint64_t first_cycle;
    uint64_t gap_sent_ns, ticked_ns, extrapolated_ns;
} self;

/* Gives up after two seconds: the job must not wait forever on a flush that is stuck. */
static bool lock(void)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += 2;
    return pthread_mutex_timedlock(&mutex, &until) == 0;
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static struct tl_timing_inputs inputs(void)
{
    return (struct tl_timing_inputs){.now_ns = wall_ns(),
                                     .running = self.queue != NULL,
                                     .paused = requested.paused,
                                     .handovers = requested.handovers,
                                     .graph_captures = requested.graph_captures,
                                     .handovers_begun = requested.handovers_begun,
                                     .handover_reason = requested.handover_reason,
                                     .level = gpu->level(),
                                     .gap_reason = self.gap.reason,
                                     .bursts = &self.bursts};
}

static bool owns_backend(void)
{
    return tl_timing_owns_backend(&self.timing, inputs());
}

/* A step that was found without an optimizer may lie anywhere in the job's work. Waiting for the
 * whole GPU there is safe only where that is no more than the job does itself, with one stream. */
static bool is_safe(enum tl_safe_point point)
{
    enum tl_step_sign sign = tl_steps_sign();
    tl_queue_lock(self.queue);
    bool may_deadlock = stats.peers_wait;
    if (point == TL_AT_STEP && sign < TL_SIGN_OPTIMIZER)
        may_deadlock |= sign == TL_SIGN_JAX || stats.several_streams || gpu->used_other_streams();
    tl_queue_unlock(self.queue);
    return tl_timing_is_safe(inputs(), point, may_deadlock);
}

static bool is_sampled(void)
{
    return self.bursts.sampled == TL_FRAME_ALL_SAMPLED;
}

/* Queues the open gap, if there is one, as lasting until `end_ns`. */
static void send_gap(uint64_t end_ns)
{
    self.gap_sent_ns = end_ns;
    if (self.gap.reason != NULL)
        tl_queue_add_gap(self.queue,
                         (struct tl_frame_gap){.reason = TL_FRAME_NOT_CAPTURED,
                                               .start_ns = self.gap.start_ns,
                                               .end_ns = end_ns},
                         self.gap.reason);
}

/* A gap is sent when it opens as well as when it closes, in case the process is killed between. */
static void set_gap(struct tl_timing_gap gap)
{
    if (gap.reason == self.gap.reason)
        return;
    send_gap(gap.start_ns);
    self.gap = gap;
    send_gap(gap.start_ns);
    tl_bursts_interrupt(&self.bursts, gap.start_ns);
}

/* Takes the result of a call into the back end. An error stops timing and opens a gap. */
static bool succeeded(const char *error)
{
    if (error == NULL)
        return true;
    tl_capture_log_not_timing(error);
    set_gap(tl_timing_on_error(&self.timing, inputs(), error, self.liveness.ended_ns));
    return false;
}

/* The first attach comes as CUDA starts, when there is no context to ask about free memory. */
static bool has_memory_to_attach(void)
{
    uint64_t now_ns = wall_ns();
    if (now_ns < self.timing.low_memory_until_ns)
        return false;
    if (gpu->attach_count() == 0 || gpu->free_bytes() >= TL_ATTACH_FREE_BYTES_MIN)
        return true;
    set_gap(tl_timing_on_low_memory(&self.timing, now_ns));
    return false;
}

/* Whether the recording of kernels can stop at `point`. Where that would deadlock with the launch
 * of a graph, only the one thread that launches graphs can be sure that none is under way. */
static bool may_stop(enum tl_safe_point point)
{
    if (!gpu->stopping_can_deadlock())
        return true;
    if (point == TL_ELSEWHERE)
        return false;
    /* A profiler needs the library at any price, and stops its own recording in the same way. */
    if (tl_timing_must_release(&self.timing, inputs()))
        return true;
    if (!self.timing.never_stops && gpu->others_launch_graphs()) {
        self.timing.never_stops = true;
        tl_bursts_give_up(&self.bursts, wall_ns());
        tl_capture_log(
            "every launch is timed from now on, whatever it costs: several threads use "
            "the GPU, and with CUDA graphs this CUPTI could deadlock if it were stopped. "
            "See `tlens doctor`");
    }
    return !self.timing.never_stops;
}

/* Moves the back end as near to `level` as is safe at `point`. Returns whether it is then at that
 * level or above. */
static bool move_to(enum tl_level level, enum tl_safe_point point)
{
    bool detached = gpu->level() == TL_DETACHED, safe = is_safe(point);
    if (detached && (level == TL_DETACHED || !safe || !has_memory_to_attach()))
        return level == TL_DETACHED;
    if (gpu->level() >= TL_WITHOUT_MEMSETS && level < TL_WITHOUT_MEMSETS && !may_stop(point))
        return true;
    if (detached && self.timing.needs_reset) {
        gpu->reset();
        self.timing.needs_reset = false;
    }
    return succeeded(
        gpu->set_level(tl_timing_reachable_level(&self.timing, inputs(), level, safe)));
}

/* Only a burst whose edges both waited for the GPU shows what its steps took. */
static void check_cost(enum tl_safe_point point, uint64_t now_ns)
{
    const struct tl_bursts *bursts = &self.bursts;
    struct tl_cost_bounds measured;
    if (!is_sampled() || point != TL_AT_STEP || bursts->began_at != TL_AT_STEP ||
        bursts->has_left_out || !is_safe(point) ||
        !tl_pace_measure_cost(&self.pace, tl_marks_of(TL_AT_STEP).count - bursts->counted_marks,
                              now_ns - bursts->began_ns, &measured))
        return;
    tl_queue_lock(self.queue);
    tl_budget_correct(&stats.budget, measured);
    tl_queue_unlock(self.queue);
}

/* An aged schedule begins after the first cycle, as an old run has had a burst since its start-up.
 */
static unsigned attaches_for_schedule(enum tl_safe_point point)
{
    unsigned count = gpu->attach_count();
    uint64_t cycle = self.bursts.began_ns / TL_CYCLE_NS;
    self.first_cycle = self.first_cycle > 0 ? self.first_cycle : cycle;
    if (cycle > self.first_cycle && self.aged_attaches > 0)
        return count + self.aged_attaches;
    return count + (point == TL_AT_STEP ? HEAD_START_WITH_STEPS : 0);
}

/* Flushes first, so that each launch is queued on the right side of the burst's edge. */
static void begin_or_end_burst(enum tl_safe_point point)
{
    struct tl_bursts *bursts = &self.bursts;
    if (is_sampled() && bursts->open && tl_demand_wants_steps(&self.demand, wall_ns()))
        return;
    if (is_sampled())
        tl_bursts_bring_forward(bursts, tl_demand_due_ns(&self.demand), wall_ns());
    if (wall_ns() >= bursts->due_ns && bursts->sampled != TL_FRAME_NOTHING_SAMPLED &&
        !succeeded(gpu->flush(false)))
        return;
    if (!tl_bursts_should_switch(bursts, point, is_safe(TL_AT_STEP), wall_ns()))
        return;
    /* Sampling starts, and a burst ends, only where recording can stop. */
    if ((bursts->open || bursts->sampled == TL_FRAME_NOTHING_SAMPLED) && !may_stop(point))
        return;
    if (bursts->open) {
        check_cost(point, wall_ns());
        tl_bursts_end(bursts, point, wall_ns(), attaches_for_schedule(point));
    } else if (succeeded(gpu->flush(false)) && move_to(TL_EVERYTHING, point)) {
        set_gap((struct tl_timing_gap){.reason = NULL, .start_ns = wall_ns()});
        tl_bursts_begin(bursts, point, wall_ns());
        tl_demand_on_timing(&self.demand, wall_ns());
    }
}

/* Carries out the handovers that are owed. One is `late` if the job could not get the lock for it,
 * and its profiler may have been in our way ever since. */
static void release_if_owed(enum tl_safe_point point, bool late)
{
    struct tl_timing_inputs in = inputs();
    if (!tl_timing_must_release(&self.timing, in))
        return;
    if (tl_timing_is_enabled(&self.timing, in)) {
        if (in.level >= TL_WITHOUT_MEMSETS && !may_stop(point))
            return;
        if (move_to(TL_DETACHED, point) && succeeded(gpu->release()))
            set_gap((struct tl_timing_gap){.reason = in.handover_reason,
                                           .start_ns = late ? requested.handover_ns : wall_ns()});
    }
    tl_timing_on_released(&self.timing, in);
}

/* A trace needs every kernel timed, with the call that launched it. */
static bool can_trace_operators(void)
{
    return requested.allows_operators && owns_backend() && !requested.paused &&
           requested.graph_captures == 0 && gpu->level() >= TL_WITHOUT_MEMSETS &&
           gpu->follows_calls() &&
           (self.bursts.sampled != TL_FRAME_ALL_SAMPLED || self.bursts.open);
}

/* Updates what the job's threads read without the lock. */
static void publish(void)
{
    const struct tl_burst_request *request = &self.demand.request;
    bool wants_operators = wall_ns() < self.demand.operators_until_ns;
    self.operators.schedule.is_due |=
        wants_operators && !self.operators.schedule.open && tl_operator_table_used() < 1;
    operators_are_requested = wants_operators && request->id != self.demand.done_id;
    /* An offer would wait for the GPU, and so change the very steps that were asked for. */
    bool holds_burst =
        self.bursts.open && !requested.paused && tl_demand_wants_steps(&self.demand, wall_ns());
    offer_from_step = holds_burst ? request->began_steps + request->steps : 0;
    tl_steps_set_in_burst(self.bursts.open && is_sampled());
    in_burst = self.bursts.open;
    wants_few_samples =
        is_sampled() && self.bursts.detaches && tl_demand_is_steady(&self.demand, wall_ns());
    operators_want_poll =
        self.operators.schedule.open || (self.operators.schedule.is_due && can_trace_operators());
    offer_from_ns = tl_timing_next_offer_ns(&self.timing, inputs());
}

/* Does all that the policy wants and that is safe at `point`. */
static void advance(enum tl_safe_point point)
{
    release_if_owed(point, true);
    if (atomic_exchange(&requested.state_left, false))
        tl_timing_on_state_left(&self.timing);
    if (owns_backend() && !requested.paused && !self.operators.schedule.open)
        begin_or_end_burst(point);
    enum tl_level wanted = tl_timing_wanted_level(&self.timing, inputs());
    if (owns_backend() && move_to(wanted, point))
        set_gap(tl_timing_on_level(inputs(), wanted));
    publish();
}

/* As lock(), but synchronizes the GPU first if the policy asks for that, so that pending launches
 * get their timestamps before recording stops. Drops the lock meanwhile: if the GPU hangs, the
 * sender thread needs the lock to report the hang. */
static bool lock_synchronized(enum tl_safe_point point)
{
    if (!lock())
        return false;
    if (!tl_timing_needs_synchronize(&self.timing, inputs(), point) || !is_safe(point))
        return true;
    unlock();
    gpu->synchronize();
    return lock();
}

void tl_controller_init(const struct tl_gpu_backend *backend, uint64_t (*wall_clock_ns)(void))
{
    gpu = backend;
    wall_ns = wall_clock_ns;
}

void tl_controller_start(struct tl_queue *queue, const char *disabled)
{
    pthread_mutex_lock(&mutex);
    double share = tl_setting_budget();
    self.aged_attaches = tl_setting_aged_attaches();
    stats = (struct tl_launch_stats){.budget = {.share = share, .is_old = self.aged_attaches > 0}};
    gpu->set_output(queue, &stats);
    self.queue = queue;
    self.bursts = (struct tl_bursts){.queue = queue, .stats = &stats, .seed = tl_hello_run_hash()};
    self.operators = (struct tl_operator_tracer){.bursts = &self.bursts, .schedule.share = share};
    self.liveness.ended_ns = wall_ns();
    if (disabled != NULL)
        tl_capture_log_not_timing(disabled);
    set_gap(tl_timing_on_start(&self.timing, inputs(), disabled, gpu->can_detach(), share));
    advance(TL_AT_SYNC); /* Nothing has been launched yet. */
    unlock();
}

static void send_steps_and_extrapolate(uint64_t now_ns)
{
    struct tl_control_frame frame = {0};
    frame.steps = tl_steps_take(now_ns, &frame.type);
    if (frame.steps.steps > 0)
        tl_queue_add_control_frame(self.queue, frame);
    tl_bursts_extrapolate(&self.bursts, now_ns);
    self.extrapolated_ns = now_ns;
}

void tl_controller_finish(void)
{
    if (!lock())
        return;
    if (owns_backend())
        succeeded(gpu->flush(true));
    if (self.queue != NULL) {
        tl_operator_tracer_finish(&self.operators, wall_ns());
        send_steps_and_extrapolate(wall_ns());
        tl_bursts_interrupt(&self.bursts, wall_ns());
        send_gap(wall_ns());
    }
    self.queue = NULL;
    offer_from_ns = UINT64_MAX;
    operators_want_poll = false;
    unlock();
}

/* The lock may have been held by a thread that the child does not have. */
void tl_controller_forked(void)
{
    pthread_mutex_init(&mutex, NULL);
    self = (struct state){0};
    requested.paused = requested.new_build = false;
    requested.burst_id = 0;
    offer_from_step = 0;
    operators_are_requested = wants_few_samples = false;
    requested.handovers_begun = requested.handovers;
    offer_from_ns = UINT64_MAX;
    operators_want_poll = false;
    gpu->set_output(NULL, NULL);
}

/* While another tool has the job, or the way of timing it changes, its pace is not its own. */
static void follow_pace(uint64_t now_ns)
{
    struct tl_recent_steps recent = tl_steps_take_recent();
    if (recent.leaders != self.paced_leaders)
        tl_demand_on_new_steps(&self.demand, is_sampled(), now_ns);
    if (recent.leaders != self.paced_leaders || self.bursts.sampled != self.paced_sampled ||
        self.gap.reason != NULL) {
        self.pace = (struct tl_pace){0};
        self.paced_leaders = recent.leaders;
        self.paced_sampled = self.bursts.sampled;
        return;
    }
    tl_queue_lock(self.queue);
    bool is_cheap = tl_budget_cost(&stats.budget) < CHEAP_BURST_COST;
    tl_queue_unlock(self.queue);
    struct tl_pace_change change = tl_pace_add(&self.pace, recent, is_cheap, now_ns);
    if (change.ratio > 0)
        tl_demand_on_pace(&self.demand, change, is_sampled(), now_ns);
}

static void follow_demands(uint64_t now_ns)
{
    struct tl_demand *demand = &self.demand;
    tl_demand_tick(demand, self.bursts.cycles * TL_CYCLE_NS, now_ns);
    follow_pace(now_ns);
    if (atomic_exchange(&requested.new_build, false) && is_sampled() && !self.bursts.open)
        tl_demand_on_build(demand, now_ns);
    /* Only an attach leaks memory, so a burst that needs none is not rationed. */
    if (tl_bursts_check_stale(&self.bursts, now_ns) && is_sampled()) {
        if (gpu->level() == TL_DETACHED)
            tl_demand_on_stale_sample(demand, now_ns);
        else
            tl_bursts_bring_forward(&self.bursts, now_ns, now_ns);
    }
    /* A request must not outlast a pause, to surprise the job as that ends. */
    if (requested.paused)
        requested.burst_id = demand->request.id;
    tl_demand_on_request(demand, requested.burst_id, requested.burst_steps, now_ns);
    if (!is_sampled() && self.gap.reason == NULL)
        tl_demand_on_timing(demand, now_ns);
    if (!(is_sampled() && self.bursts.open) && !self.operators.schedule.open)
        tl_demand_on_rest(demand, now_ns);
}

static void tick(uint64_t now_ns)
{
    self.ticked_ns = now_ns;
    if (owns_backend())
        succeeded(gpu->flush(false));
    tl_liveness_update(&self.liveness, &self.bursts, gpu->level(), now_ns);
    if (self.liveness.ended > 0)
        gpu->prefault();
    tl_operator_tracer_tick(&self.operators, now_ns);
    follow_demands(now_ns);
    advance(TL_ELSEWHERE);
    set_gap(tl_timing_on_tick(&self.timing, inputs()));
    if (now_ns - self.extrapolated_ns >= SECOND)
        send_steps_and_extrapolate(wall_ns());
    if (now_ns - self.gap_sent_ns >= GAP_RESENT_NS)
        send_gap(wall_ns());
}

void tl_controller_tick(void)
{
    if (pthread_mutex_trylock(&mutex) != 0)
        return;
    uint64_t now_ns = wall_ns();
    if (self.queue != NULL && now_ns - self.ticked_ns >= (TL_CONTROLLER_TICK_MS - 10) * MILLISECOND)
        tick(now_ns);
    unlock();
}

bool tl_controller_progress(struct tl_frame_progress *progress)
{
    if (pthread_mutex_trylock(&mutex) != 0)
        return false;
    bool running = self.queue != NULL;
    if (running) {
        const struct tl_bursts *bursts = &self.bursts;
        *progress = tl_liveness_progress(&self.liveness, bursts, gpu->level(),
                                         gpu->has_pending_records(), wall_ns());
        progress->interval_ns =
            bursts->sampled != TL_FRAME_NOTHING_SAMPLED ? bursts->cycles * TL_CYCLE_NS : 0;
        progress->change = self.demand.change;
        progress->burst_done = self.demand.done_id;
        progress->attached = gpu->level() != TL_DETACHED;
        progress->timing = requested.paused && gpu->level() < TL_WITHOUT_MEMSETS ? TL_FRAME_PAUSED
                           : self.gap.reason != NULL ? TL_FRAME_STAYING_OUT
                                                     : (uint16_t)bursts->sampled;
    }
    unlock();
    return running;
}

void tl_controller_pause(bool paused)
{
    requested.paused = paused;
    if (!lock())
        return;
    if (!paused)
        tl_timing_on_resume(&self.timing);
    advance(TL_ELSEWHERE);
    unlock();
}

void tl_controller_request_burst(uint64_t id, uint64_t steps)
{
    requested.burst_steps = steps;
    requested.burst_id = id;
}

void tl_controller_follow_calls(void)
{
    if (gpu->follows_calls() || !lock())
        return;
    gpu->follow_calls();
    if (owns_backend())
        succeeded(gpu->set_level(gpu->level()));
    unlock();
}

/* The sender thread could otherwise release the library before this thread has waited for the GPU,
 * so the handover is counted as begun only once the lock is ours, or cannot be had. */
void tl_controller_hand_over(const char *reason)
{
    requested.handover_reason = reason;
    requested.handover_ns = wall_ns();
    requested.handovers++;
    bool locked = lock_synchronized(TL_AT_TOOL);
    requested.handovers_begun++;
    if (!locked) {
        tl_capture_log("CUPTI was busy and could not be handed over in time, so the job's profiler "
                       "may see no kernels; start it again");
        return;
    }
    release_if_owed(TL_AT_TOOL, false);
    publish();
    unlock();
}

void tl_controller_take_back(bool reset)
{
    bool locked = lock();
    if (reset)
        requested.state_left = true;
    if (tl_timing_takes_back(requested.handovers_begun))
        requested.handovers--;
    if (!locked)
        return;
    /* A profiler synchronizes as it stops. If that was the latest mark, the GPU is still idle. */
    uint64_t synced_ns = tl_marks_of(TL_AT_SYNC).last_ns;
    bool idle = synced_ns > requested.handover_ns && synced_ns == tl_marks_last_ns();
    advance(idle ? TL_AT_REST : TL_AT_TOOL);
    unlock();
}

/* The capture is counted only after the move, since no point is safe during a capture. */
void tl_controller_graph_capture(bool begins)
{
    bool locked = lock();
    if (locked && tl_timing_on_graph_capture(&self.timing, inputs(), begins))
        move_to(tl_timing_wanted_level(&self.timing, inputs()), TL_AT_TOOL);
    requested.graph_captures += begins;
    if (locked)
        unlock();
    requested.graph_captures -= !begins;
}

void tl_controller_note_build(void)
{
    requested.new_build = true;
}

bool tl_controller_mark(enum tl_safe_point mark)
{
    uint64_t now_ns = wall_ns();
    tl_marks_add(mark, now_ns);
    return now_ns >= offer_from_ns || operators_want_poll;
}

/* An idle default stream means an idle GPU only if the job was never seen to use another stream. */
static bool gpu_is_idle(void)
{
    tl_queue_lock(self.queue);
    bool one_stream = !stats.several_streams;
    tl_queue_unlock(self.queue);
    return one_stream && requested.graph_captures == 0 && !gpu->used_other_streams() &&
           gpu->is_idle();
}

bool tl_controller_offer(enum tl_safe_point point)
{
    if (wall_ns() < offer_from_ns || tl_marks_of(TL_AT_STEP).count < offer_from_step ||
        !lock_synchronized(point))
        return false;
    enum tl_level before = gpu->level();
    if (self.queue != NULL && (point != TL_AT_REST || gpu_is_idle()))
        advance(point);
    bool began_following = before < TL_FOLLOWING && gpu->level() >= TL_FOLLOWING;
    unlock();
    return began_following;
}

int tl_controller_rest_wanted_ms(void)
{
    uint64_t now_ns = wall_ns(), from_ns = offer_from_ns;
    if (gpu->used_other_streams() || from_ns > now_ns + SECOND ||
        tl_marks_last_ns() + 2 * SECOND > now_ns)
        return -1;
    return from_ns > now_ns ? (int)((from_ns - now_ns) / MILLISECOND) + 1 : 0;
}

void tl_controller_allow_operators(void)
{
    requested.allows_operators = true;
}

bool tl_controller_operators_want_poll(void)
{
    return operators_want_poll;
}

bool tl_controller_operators_are_requested(void)
{
    return operators_are_requested;
}

bool tl_controller_begin_operators(enum tl_safe_point point, bool slows)
{
    if (!lock())
        return false;
    self.operators.schedule.steps_differ = tl_steps_sign() < TL_SIGN_OPTIMIZER;
    bool began =
        can_trace_operators() && tl_operator_tracer_begin(&self.operators, point, slows, wall_ns());
    if (began)
        self.demand.operators_until_ns = 0;
    publish();
    unlock();
    return began;
}

bool tl_controller_should_end_operators(enum tl_safe_point point)
{
    if (!lock())
        return true;
    bool should = tl_operator_tracer_should_end(&self.operators, point, wall_ns());
    unlock();
    return should;
}

/* Without the lock in time, the next tick ends the trace. */
void tl_controller_end_operators(void)
{
    tl_operator_tracer_request_end();
    if (!lock())
        return;
    if (self.queue != NULL) {
        tl_operator_tracer_end(&self.operators, wall_ns());
        publish();
    }
    unlock();
}

bool tl_controller_in_burst(void)
{
    return in_burst;
}

bool tl_controller_wants_few_samples(void)
{
    return wants_few_samples;
}

bool tl_controller_fault(struct tl_fault *fault, bool job_saw_error)
{
    *fault = (struct tl_fault){0};
    if (!lock())
        return job_saw_error;
    /* Asking the driver queries a stream, which would invalidate a graph capture. */
    bool may_ask = self.queue != NULL && !job_saw_error && requested.graph_captures == 0;
    const char *error = may_ask ? gpu->fatal_error() : NULL;
    if (error != NULL)
        snprintf(fault->error, sizeof fault->error, "%s", error);
    bool failed = job_saw_error || error != NULL;
    if (failed && owns_backend() && gpu->level() >= TL_WITHOUT_MEMSETS && gpu->flush(true) == NULL)
        tl_fault_name_kernels(fault, self.queue, &stats);
    unlock();
    return failed;
}
