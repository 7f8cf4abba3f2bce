/* The interval between events of stacks grows while the causes of idle time stay the same. When a
 * cause's share grows, the stacks are emitted early, because an alert needs its source line. */
#include "agent/host_reducer.h"

#include <math.h>

#include "agent/framing.h"
#include "model/launch.h"

#define HELD_NS_MIN (3 * TL_SECOND)
#define NS_PER_EVENT (5 * TL_MINUTE) /* On average, in the long run. */
/* Of the time. With samples this close, chance alone seldom moves a cause so far. */
#define CHANGED_SHARE_MIN 0.12
#define CLOSE_SAMPLES_NS 10e6
#define JUDGED_NS_MIN (TL_SECOND / 2) /* Fewer samples than this say nothing of a change. */

/* Routine events leave a part of the bucket to those that tell of a change. */
enum { DOUBLINGS_MAX = 8, EVENTS_SPENT_MAX = 24, ROUTINE_EVENTS_SPENT_MAX = 16 };

/* Leaves `from` empty. */
static void append(struct tl_host_span *into, struct tl_host_span *from)
{
    if (from->time.sampled_ns > 0) {
        into->start_ns = into->time.sampled_ns > 0 ? into->start_ns : from->start_ns;
        into->end_ns = TL_MAX(into->start_ns, from->end_ns);
        tl_host_time_add(&into->time, &from->time);
    }
    tl_idle_stacks_move(&into->stacks, &from->stacks);
    *from = (struct tl_host_span){0};
}

static double share_of(const struct tl_host_time *time, size_t cause)
{
    return (double)time->idle_ns[cause] / (double)time->sampled_ns;
}

static bool has_grown(const struct tl_host_time *now, const struct tl_host_time *was)
{
    double apart_ns = (double)now->sampled_ns / fmax(1, (double)now->samples);
    double least = CHANGED_SHARE_MIN * sqrt(fmax(1, apart_ns / CLOSE_SAMPLES_NS));
    for (size_t i = 0;
         was->sampled_ns > 0 && now->sampled_ns >= JUDGED_NS_MIN && i < TL_IDLE_CAUSES; i++)
        if (share_of(now, i) - share_of(was, i) >= least)
            return true;
    return false;
}

static void emit_held(struct tl_host_reducer *reducer, struct tl_host_output output)
{
    struct tl_host_span *held = &reducer->held;
    if (held->time.sampled_ns == 0)
        return;
    tl_idle_stacks_emit(&held->stacks, output.source, held->start_ns, held->end_ns, &output.sink);
    reducer->sent = held->time;
    reducer->events_spent++;
    *held = (struct tl_host_span){0};
}

static void hold(struct tl_host_reducer *reducer, struct tl_host_span *span,
                 struct tl_host_output output)
{
    reducer->events_spent =
        fmax(0, reducer->events_spent - (double)span->time.sampled_ns / (double)NS_PER_EVENT);
    if (reducer->doublings > 0 && has_grown(&span->time, &reducer->sent) &&
        reducer->events_spent < EVENTS_SPENT_MAX - 1) {
        emit_held(reducer, output);
        reducer->doublings = 0;
    }
    append(&reducer->held, span);
    if (reducer->held.time.sampled_ns >= HELD_NS_MIN << reducer->doublings &&
        (reducer->doublings == 0 || reducer->events_spent < ROUTINE_EVENTS_SPENT_MAX)) {
        emit_held(reducer, output);
        reducer->doublings += reducer->doublings < DOUBLINGS_MAX;
    }
}

static void release(struct tl_host_reducer *reducer, struct tl_host_span *span,
                    struct tl_host_output output)
{
    if (span->time.sampled_ns == 0)
        return;
    output.add_time(output.sink.user, span->start_ns + (span->end_ns - span->start_ns) / 2,
                    &span->time);
    hold(reducer, span, output);
}

bool tl_host_reducer_take(struct tl_host_reducer *reducer, struct tl_cursor payload,
                          struct tl_host_output output)
{
    struct tl_frame_host head;
    struct tl_host_span spans[2] = {0};
    if (!tl_frame_read(&payload, &head, sizeof head) || head.start_ns > TL_INSTANT_NS_MAX / 2)
        return false;
    head.start_ns = tl_source_clock_convert(output.clock, head.start_ns);
    bool valid = tl_host_samples_read(&head, payload, spans);
    if (valid && head.progressed_bytes > 0) {
        release(reducer, &reducer->stalled, output);
        release(reducer, &spans[0], output);
    }
    if (valid) {
        append(&reducer->stalled, &spans[1]);
        reducer->peak_memory_bytes = head.peak_memory_bytes;
    }
    tl_idle_stacks_free(&spans[0].stacks);
    tl_idle_stacks_free(&spans[1].stacks);
    return valid;
}

void tl_host_reducer_finish(struct tl_host_reducer *reducer, struct tl_host_output output)
{
    emit_held(reducer, output);
    tl_idle_stacks_free(&reducer->stalled.stacks);
}
