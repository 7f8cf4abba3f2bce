/* See "Bursts" in docs/overhead.md for the rules and their reasons. */
#include "capture/policy/bursts.h"

#define MARK_TIMEOUT_NS UINT64_C(6000000000)
#define SHORT_NS UINT64_C(1000000000)
#define LOOK_AGAIN_NS UINT64_C(50000000)
/* A job may run this much faster between bursts than in one. Marks that come faster still belong to
 * another phase, such as an evaluation, and count only at this pace. */
#define QUICKER_UNTIMED_MAX 1.5

/* Less than this may be a server's one request, and a burst that followed it would be empty. */
#define LOOP_NS_MIN UINT64_C(1000000000)
enum { LOOP_STEPS_MIN = 2 };

static bool is_recent(enum tl_safe_point mark, uint64_t now_ns)
{
    return tl_marks_of(mark).last_ns + MARK_TIMEOUT_NS > now_ns;
}

/* A burst should begin at a step that is a safe point, else at a synchronize, and else at any step.
 * Any point will do in a job that has not passed a mark lately. */
static bool may_begin_at(enum tl_safe_point point, bool steps_are_safe, uint64_t now_ns)
{
    bool has_steps = is_recent(TL_AT_STEP, now_ns);
    enum tl_safe_point best = has_steps && steps_are_safe ? TL_AT_STEP : TL_AT_SYNC;
    return point == best || (!is_recent(best, now_ns) && !(has_steps && point == TL_ELSEWHERE));
}

/* A burst waits for the kind of mark that it began at, and for any heavy hitter that is overdue. */
static bool may_end_at(struct tl_bursts *bursts, enum tl_safe_point point, uint64_t now_ns)
{
    if (bursts->began_at < TL_MARKS && point != bursts->began_at &&
        is_recent(bursts->began_at, now_ns))
        return false;
    if (bursts->sampled != TL_FRAME_ALL_SAMPLED ||
        now_ns >= bursts->began_ns + tl_heavy_hitters_timeout_ns(&bursts->stats->heavy))
        return true;
    bursts->due_ns = now_ns + LOOK_AGAIN_NS;
    return false;
}

bool tl_bursts_should_switch(struct tl_bursts *bursts, enum tl_safe_point point,
                             bool steps_are_safe, uint64_t now_ns)
{
    if (bursts->counted_ns > now_ns || bursts->began_ns > now_ns) /* The clock was put back. */
        bursts->due_ns = bursts->counted_ns = bursts->began_ns = now_ns;
    tl_queue_lock(bursts->queue);
    enum tl_frame_sampled needed = tl_budget_needs(&bursts->stats->budget);
    if (!bursts->open && needed != bursts->sampled)
        bursts->due_ns = now_ns;
    bool wanted = needed != TL_FRAME_NOTHING_SAMPLED && now_ns >= bursts->due_ns &&
                  (bursts->open ? may_end_at(bursts, point, now_ns)
                                : may_begin_at(point, steps_are_safe, now_ns));
    tl_queue_unlock(bursts->queue);
    return wanted;
}

void tl_bursts_bring_forward(struct tl_bursts *bursts, uint64_t due_ns, uint64_t now_ns)
{
    due_ns = due_ns > now_ns ? due_ns : now_ns;
    if (bursts->open ? due_ns == now_ns && bursts->due_ns > now_ns + SHORT_NS
                     : due_ns < bursts->due_ns)
        bursts->due_ns = due_ns;
}

bool tl_bursts_check_stale(struct tl_bursts *bursts, uint64_t now_ns)
{
    struct tl_marks steps = tl_marks_of(TL_AT_STEP);
    if (!is_recent(TL_AT_STEP, now_ns))
        bursts->resumed = (struct tl_marks){0};
    else if (bursts->resumed.count == 0)
        bursts->resumed = steps;
    return !bursts->open && bursts->missed_loop && bursts->resumed.count > 0 &&
           steps.count >= bursts->resumed.count + LOOP_STEPS_MIN &&
           steps.last_ns >= bursts->resumed.last_ns + LOOP_NS_MIN;
}

static uint64_t marks_so_far(const struct tl_bursts *bursts)
{
    return bursts->began_at < TL_MARKS ? tl_marks_of(bursts->began_at).count : 0;
}

uint64_t tl_bursts_mark_interval_ns(const struct tl_bursts *bursts)
{
    return bursts->sample_marks > 0 ? (uint64_t)bursts->sample_ns / bursts->sample_marks : 0;
}

bool tl_bursts_overdue(const struct tl_bursts *bursts, uint64_t now_ns)
{
    return bursts->sampled == TL_FRAME_ALL_SAMPLED && !bursts->open && bursts->left_loop_ns == 0 &&
           now_ns > bursts->due_ns + TL_CYCLE_NS;
}

/* A job that passes no marks may be evaluating, saving a checkpoint or stuck, so nothing can be
 * extrapolated. That time is a gap, which is sent both when it opens and when it closes. */
static void set_left_loop(struct tl_bursts *bursts, bool left)
{
    if (left == (bursts->left_loop_ns > 0))
        return;
    struct tl_frame_gap gap = {.reason = TL_FRAME_NOT_CAPTURED,
                               .start_ns = left ? bursts->counted_ns : bursts->left_loop_ns,
                               .end_ns = bursts->counted_ns};
    tl_queue_add_gap(bursts->queue, gap, "the job left its loop between two bursts");
    bursts->left_loop_ns = left ? bursts->counted_ns : 0;
}

/* The sample is scaled by the marks that the job has passed or, in a job without marks, by time. */
void tl_bursts_extrapolate(struct tl_bursts *bursts, uint64_t now_ns)
{
    if (bursts->open || bursts->sample_ns <= 0 || now_ns <= bursts->counted_ns)
        return;
    uint64_t marks = marks_so_far(bursts);
    double multiple = (double)(now_ns - bursts->counted_ns) / bursts->sample_ns;
    if (bursts->sample_marks > 0) {
        double most = QUICKER_UNTIMED_MAX * multiple + 1 / (double)bursts->sample_marks;
        multiple = (double)(marks - bursts->counted_marks) / (double)bursts->sample_marks;
        multiple = multiple < most ? multiple : most;
    }
    set_left_loop(bursts, bursts->sampled == TL_FRAME_ALL_SAMPLED && bursts->sample_marks > 0 &&
                              tl_marks_of(bursts->began_at).last_ns + MARK_TIMEOUT_NS +
                                      2 * tl_bursts_mark_interval_ns(bursts) <
                                  now_ns);
    if (bursts->left_loop_ns == 0)
        tl_queue_add_control_frame(
            bursts->queue,
            (struct tl_control_frame){.type = TL_FRAME_EXTRAPOLATED,
                                      .extrapolated = {.start_ns = bursts->counted_ns,
                                                       .end_ns = now_ns,
                                                       .multiple = multiple}});
    bursts->counted_ns = now_ns;
    bursts->counted_marks = marks;
}

static void announce(struct tl_bursts *bursts, enum tl_frame_sampled sampled)
{
    bursts->sampled = sampled;
    tl_queue_add_control_frame(
        bursts->queue,
        (struct tl_control_frame){.type = TL_FRAME_BURST_SAMPLE, .sample = {.sampled = sampled}});
}

void tl_bursts_begin(struct tl_bursts *bursts, enum tl_safe_point point, uint64_t now_ns)
{
    tl_bursts_extrapolate(bursts, now_ns);
    set_left_loop(bursts, false);
    tl_queue_lock(bursts->queue);
    double cost = tl_budget_cost(&bursts->stats->budget);
    tl_budget_begin_burst(&bursts->stats->budget);
    tl_heavy_hitters_begin_burst(&bursts->stats->heavy, now_ns);
    struct tl_budget budget = bursts->stats->budget;
    tl_queue_unlock(bursts->queue);
    announce(bursts, budget.sampled);
    bursts->open = true;
    bursts->began_ns = now_ns;
    bursts->began_at = point;
    bursts->missed_loop = !is_recent(TL_AT_STEP, now_ns);
    bursts->has_left_out = false;
    bursts->counted_marks = marks_so_far(bursts);
    bursts->due_ns = now_ns + tl_burst_length_ns(budget.share,
                                                 budget.sampled == TL_FRAME_ALL_SAMPLED ? cost : 0);
}

void tl_bursts_end(struct tl_bursts *bursts, enum tl_safe_point point, uint64_t now_ns,
                   unsigned attach_count)
{
    tl_queue_lock(bursts->queue);
    struct tl_budget *budget = &bursts->stats->budget;
    double cost_ns = bursts->sampled == TL_FRAME_ALL_SAMPLED ? budget->recent.cost_ns : 0;
    bool sparse = tl_budget_end_burst(budget), goes_on = budget->sampled == bursts->sampled;
    bursts->detaches = bursts->sampled == TL_FRAME_ALL_SAMPLED && tl_budget_needs_detaching(budget);
    tl_queue_unlock(bursts->queue);
    double length_ns = (double)(now_ns - bursts->began_ns);
    bursts->open = false;
    bursts->missed_loop |= !is_recent(TL_AT_STEP, now_ns);
    bursts->sample_ns = !goes_on                  ? 0
                        : cost_ns < length_ns / 2 ? length_ns - cost_ns
                                                  : length_ns / 2;
    bursts->sample_marks =
        point == bursts->began_at ? marks_so_far(bursts) - bursts->counted_marks : 0;
    bursts->counted_ns = now_ns;
    bursts->counted_marks = marks_so_far(bursts);
    bursts->cycles = bursts->detaches ? tl_cycles_between(attach_count) : 1;
    bursts->cycles += bursts->cycles == 1 && sparse;
    bursts->due_ns = tl_burst_start_ns(bursts->seed, now_ns, bursts->cycles);
    if (!goes_on)
        announce(bursts, TL_FRAME_NOTHING_SAMPLED);
}

void tl_bursts_interrupt(struct tl_bursts *bursts, uint64_t now_ns)
{
    tl_bursts_extrapolate(bursts, now_ns);
    set_left_loop(bursts, false);
    bursts->open = false;
    bursts->sample_ns = 0;
    bursts->due_ns = now_ns;
}

void tl_bursts_leave_out(struct tl_bursts *bursts, uint64_t length_ns, const uint64_t *marks)
{
    if (!bursts->open)
        return;
    bursts->has_left_out = true;
    bursts->began_ns += length_ns;
    bursts->due_ns += length_ns;
    bursts->counted_marks += bursts->began_at < TL_MARKS ? marks[bursts->began_at] : 0;
}

void tl_bursts_give_up(struct tl_bursts *bursts, uint64_t now_ns)
{
    tl_bursts_interrupt(bursts, now_ns);
    tl_queue_lock(bursts->queue);
    bursts->stats->budget = (struct tl_budget){.share = 1};
    tl_queue_unlock(bursts->queue);
    announce(bursts, TL_FRAME_NOTHING_SAMPLED);
}
