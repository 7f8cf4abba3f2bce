/* Traces are paid for as timing is, by a leaky bucket with a grace. The grace lets a short run have
 * its first traces at once. */
#include "capture/policy/operator_schedule.h"

#include "capture/ipc/mix.h"

#define SECOND UINT64_C(1000000000)
#define RANGE_NS 5000.0 /* What tracing one operator costs the host. */
#define GRACE_NS 250e6
#define SPENT_ON_TRACES 0.05 /* The part of the budget that pays for traces. */
#define UNTRACED_SHARE_MAX 0.02
#define LENGTH_NS (4 * SECOND / 10) /* Of a trace that has no steps to go by. */
/* A job that passed no mark for this long is in another phase, such as an evaluation. */
#define MARK_TIMEOUT_NS (6 * SECOND)
#define LONG_NS \
    (2 * SECOND) /* The host is not sampled during a trace, so one of slow steps is cut. */
#define STEP_TIMEOUT_NS (60 * SECOND)

enum {
    WARM_UP_STEPS = 2, /* The first step also makes the optimizer's state. */
    STEPS_MAX = 3,
    RANGES_ENOUGH = 30000,
    STEP_RANGES_MAX = 400000,
    /* Without steps, fewer launches than this are more likely start-up than a loop. */
    LAUNCHES_MIN = 100,
    DOUBLINGS_MAX = 16,
    SLOTS = 2 * TL_TRACED_NAMES_MAX,
};

/* Once the set is full, every name counts as traced, so that traces stop. */
static bool find_name(struct tl_untraced *untraced, const char *name, bool adds)
{
    uint64_t hash = tl_mix(1, name, strlen(name)) | 1;
    size_t slot = tl_mix_slot(hash, SLOTS);
    while (untraced->names[slot] != 0 && untraced->names[slot] != hash)
        slot = (slot + 1) % SLOTS;
    if (untraced->names[slot] != 0 || untraced->name_count == TL_TRACED_NAMES_MAX)
        return true;
    if (adds) {
        untraced->names[slot] = hash;
        untraced->name_count++;
    }
    return adds;
}

void tl_untraced_add(struct tl_untraced *untraced, const struct tl_frame_launch *kernel,
                     const char *name, bool traced)
{
    if (kernel->code >= TL_FRAME_CODES_MAX)
        return;
    uint8_t *codes = &untraced->traced_codes[kernel->code / 8];
    uint8_t bit = (uint8_t)(1U << kernel->code % 8);
    if (!(*codes & bit) && (traced || untraced->name_count > 0) &&
        find_name(untraced, name, traced))
        *codes |= bit;
    if (traced) /* What ran before a trace says nothing about the need for the next. */
        untraced->untraced_ns = 0;
    double time_ns = (double)(kernel->end_ns - kernel->start_ns);
    untraced->launches++;
    untraced->all_ns += time_ns;
    untraced->untraced_ns += *codes & bit ? 0 : time_ns;
}

static bool is_recent(enum tl_safe_point mark, uint64_t timeout_ns, uint64_t now_ns)
{
    return tl_marks_of(mark).last_ns + timeout_ns > now_ns;
}

void tl_operator_schedule_tick(struct tl_operator_schedule *schedule, struct tl_untraced *untraced,
                               uint64_t now_ns)
{
    double passed_ns = schedule->ticked_ns > 0 && now_ns > schedule->ticked_ns
                           ? (double)(now_ns - schedule->ticked_ns)
                           : 0;
    double paid_ns = SPENT_ON_TRACES * schedule->share * passed_ns;
    schedule->ticked_ns = now_ns;
    schedule->spent_ns = schedule->spent_ns > paid_ns ? schedule->spent_ns - paid_ns : 0;
    schedule->is_due =
        !schedule->open && now_ns >= schedule->not_before_ns && schedule->spent_ns < GRACE_NS / 2 &&
        untraced->untraced_ns > UNTRACED_SHARE_MAX * untraced->all_ns &&
        (untraced->launches >= LAUNCHES_MIN || is_recent(TL_AT_STEP, MARK_TIMEOUT_NS, now_ns));
    double kept = 1 / (1 + passed_ns / (double)SECOND);
    untraced->launches *= kept;
    untraced->all_ns *= kept;
    untraced->untraced_ns *= kept;
}

bool tl_operator_schedule_may_begin(const struct tl_operator_schedule *schedule,
                                    enum tl_safe_point point, uint64_t now_ns)
{
    if (!schedule->is_due)
        return false;
    if (point == TL_AT_STEP)
        return tl_marks_of(TL_AT_STEP).count >= WARM_UP_STEPS;
    return !is_recent(TL_AT_STEP, MARK_TIMEOUT_NS, now_ns);
}

void tl_operator_schedule_begin(struct tl_operator_schedule *schedule, enum tl_safe_point point,
                                uint64_t now_ns)
{
    schedule->is_due = false;
    schedule->open = true;
    schedule->began_at = point;
    schedule->began_ns = now_ns;
    for (enum tl_safe_point mark = 0; mark < TL_MARKS; mark++)
        schedule->began_marks[mark] = tl_marks_of(mark).count;
}

static uint64_t steps_so_far(const struct tl_operator_schedule *schedule)
{
    return tl_marks_of(TL_AT_STEP).count - schedule->began_marks[TL_AT_STEP];
}

uint64_t tl_operator_schedule_ranges_max(const struct tl_operator_schedule *schedule)
{
    return schedule->began_at == TL_AT_STEP ? STEP_RANGES_MAX : RANGES_ENOUGH;
}

bool tl_operator_schedule_should_end(const struct tl_operator_schedule *schedule,
                                     enum tl_safe_point point, uint64_t ranges, uint64_t now_ns)
{
    uint64_t length_ns = now_ns - schedule->began_ns; /* Huge if the clock was put back. */
    if (ranges >= tl_operator_schedule_ranges_max(schedule))
        return true;
    if (schedule->began_at != TL_AT_STEP)
        return length_ns >= LENGTH_NS;
    if (point != TL_AT_STEP)
        return length_ns >= STEP_TIMEOUT_NS;
    uint64_t steps = steps_so_far(schedule);
    return (steps >= STEPS_MAX && (!schedule->steps_differ || length_ns >= LENGTH_NS)) ||
           (steps > 0 && (ranges + ranges / steps > RANGES_ENOUGH || length_ns >= LONG_NS));
}

void tl_operator_schedule_end(struct tl_operator_schedule *schedule, uint64_t ranges,
                              uint64_t now_ns)
{
    unsigned doublings = schedule->traces < DOUBLINGS_MAX ? schedule->traces : DOUBLINGS_MAX;
    schedule->open = false;
    schedule->traces++;
    schedule->spent_ns += RANGE_NS * (double)ranges;
    schedule->not_before_ns = now_ns + (SECOND << doublings);
}
