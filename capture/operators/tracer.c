/* The time in which a trace slows the job must be left out in three places: in the steps that the
 * job marks, in an open burst, and in the agent, which is told by a SLOWED frame. */
#include "capture/operators/tracer.h"

#include <stdatomic.h>

#include "capture/operators/table.h"
#include "capture/operators/torch_ranges.h"
#include "capture/operators/totals.h"
#include "capture/steps.h"

static atomic_bool end_requested;
static _Atomic uint64_t ranges_limit = UINT64_MAX;

static void set_slowed(const struct tl_operator_tracer *tracer, uint64_t end_ns)
{
    struct tl_frame_slowed slowed = {.start_ns = tracer->schedule.began_ns, .end_ns = end_ns};
    tl_steps_set_slowed(end_ns == 0);
    tl_queue_add_control_frame(
        tracer->bursts->queue,
        (struct tl_control_frame){.type = TL_FRAME_SLOWED, .slowed = slowed});
}

static uint64_t ranges_so_far(const struct tl_operator_tracer *tracer)
{
    return tl_torch_ranges_count() - tracer->began_ranges;
}

void tl_operator_tracer_tick(struct tl_operator_tracer *tracer, uint64_t now_ns)
{
    if (end_requested)
        tl_operator_tracer_end(tracer, now_ns);
    tl_operator_totals_tick(now_ns, false);
    tl_queue_lock(tracer->bursts->queue);
    tl_operator_schedule_tick(&tracer->schedule, &tracer->bursts->stats->untraced, now_ns);
    tl_queue_unlock(tracer->bursts->queue);
    tracer->schedule.is_due &= tl_operator_table_used() < 1;
}

bool tl_operator_tracer_begin(struct tl_operator_tracer *tracer, enum tl_safe_point point,
                              bool slows, uint64_t now_ns)
{
    if (!tl_operator_schedule_may_begin(&tracer->schedule, point, now_ns) ||
        !tl_operator_totals_begin(now_ns))
        return false;
    tl_operator_schedule_begin(&tracer->schedule, point, now_ns);
    tracer->slows = slows;
    tracer->began_ranges = tl_torch_ranges_count();
    ranges_limit = tracer->began_ranges + tl_operator_schedule_ranges_max(&tracer->schedule);
    end_requested = false;
    if (slows)
        set_slowed(tracer, 0);
    return true;
}

bool tl_operator_tracer_should_end(const struct tl_operator_tracer *tracer,
                                   enum tl_safe_point point, uint64_t now_ns)
{
    return !tracer->schedule.open ||
           tl_operator_schedule_should_end(&tracer->schedule, point, ranges_so_far(tracer), now_ns);
}

void tl_operator_tracer_end(struct tl_operator_tracer *tracer, uint64_t now_ns)
{
    struct tl_operator_schedule *schedule = &tracer->schedule;
    if (!schedule->open)
        return;
    ranges_limit = UINT64_MAX;
    tl_operator_schedule_end(schedule, ranges_so_far(tracer), now_ns);
    tl_operator_totals_end(now_ns);
    if (!tracer->slows)
        return;
    uint64_t marks[TL_MARKS], end_ns = now_ns > schedule->began_ns ? now_ns : schedule->began_ns;
    for (enum tl_safe_point mark = 0; mark < TL_MARKS; mark++)
        marks[mark] = tl_marks_of(mark).count - schedule->began_marks[mark];
    tl_bursts_leave_out(tracer->bursts, end_ns - schedule->began_ns, marks);
    set_slowed(tracer, end_ns);
}

void tl_operator_tracer_finish(struct tl_operator_tracer *tracer, uint64_t now_ns)
{
    tl_operator_tracer_end(tracer, now_ns);
    tl_operator_totals_tick(now_ns, true);
}

void tl_operator_tracer_request_end(void)
{
    end_requested = true;
}

bool tl_operator_tracer_overran(void)
{
    return tl_torch_ranges_count() >= ranges_limit;
}
