/* Steps are averaged over slots of the wall clock, so that ranks which step together notice a
 * change together. Medians keep a single stall from counting, either as a change or as noise. */
#include "capture/policy/pace.h"

#include <string.h>

#define SLOT_NS UINT64_C(2000000000)
#define CHANGE_MIN 0.05
/* A change must be this many times the usual difference from one slot to the next. */
#define NOISE_TIMES 3
/* A GPU's clock wanders by about this share, however many steps are measured. */
#define DRIFT 0.001
/* Steps that leave a cost less certain than this are too uneven to be trusted at all. */
#define MARGIN_MAX 0.05

enum { OLD_SLOTS_MIN = 4, NEW_SLOTS = 3, BURSTS_MIN = 2, BURSTS_KEPT = 16, STEPS_MIN = 20 };

void tl_step_sums_add(struct tl_step_sums *into, struct tl_step_sums more)
{
    into->steps += more.steps;
    into->total_ns += more.total_ns;
    into->squares += more.squares;
}

/* It sorts the values. */
static double median(double *values, unsigned count)
{
    for (unsigned i = 1; i < count; i++)
        for (unsigned j = i; j > 0 && values[j - 1] > values[j]; j--) {
            double larger = values[j - 1];
            values[j - 1] = values[j];
            values[j] = larger;
        }
    return count > 0 ? (values[(count - 1) / 2] + values[count / 2]) / 2 : 0;
}

static double usual_step_ns(const struct tl_pace *pace, unsigned from, unsigned until)
{
    double values[TL_PACE_SLOTS] = {0};
    for (unsigned i = from; i < until; i++)
        values[i - from] = pace->slots[i].step_ns;
    return median(values, until - from);
}

static double least_ratio(const struct tl_pace *pace, unsigned until)
{
    double values[TL_PACE_SLOTS] = {0};
    for (unsigned i = 1; i < until; i++) {
        double ratio = pace->slots[i].step_ns / pace->slots[i - 1].step_ns;
        values[i - 1] = (ratio > 1 ? ratio : 1 / ratio) - 1;
    }
    double noise = NOISE_TIMES * median(values, until - 1);
    return 1 + (noise > CHANGE_MIN ? noise : CHANGE_MIN);
}

static struct tl_pace_change find_change(const struct tl_pace *pace)
{
    if (pace->at_pace < OLD_SLOTS_MIN + NEW_SLOTS)
        return (struct tl_pace_change){0};
    unsigned first_new = pace->count - NEW_SLOTS, slower = 0, faster = 0;
    double old_ns = usual_step_ns(pace, pace->count - pace->at_pace, first_new);
    double least = least_ratio(pace, first_new);
    for (unsigned i = first_new; i < pace->count; i++) {
        slower += pace->slots[i].step_ns > least * old_ns;
        faster += least * pace->slots[i].step_ns < old_ns;
    }
    if (slower < NEW_SLOTS && faster < NEW_SLOTS)
        return (struct tl_pace_change){0};
    return (struct tl_pace_change){.ratio = usual_step_ns(pace, first_new, pace->count) / old_ns,
                                   .began_ns = pace->slots[first_new].start_ns};
}

static void close_slot(struct tl_pace *pace)
{
    if (pace->count == TL_PACE_SLOTS)
        memmove(pace->slots, pace->slots + 1, --pace->count * sizeof *pace->slots);
    /* A long step began well before the slot in which it ended. */
    double step_ns = pace->slot.total_ns / pace->slot.steps;
    pace->slots[pace->count].step_ns = step_ns;
    pace->slots[pace->count++].start_ns = pace->slot_ns - (uint64_t)step_ns;
    pace->at_pace += pace->at_pace < pace->count;
}

struct tl_pace_change tl_pace_add(struct tl_pace *pace, struct tl_recent_steps recent,
                                  bool bursts_are_cheap, uint64_t now_ns)
{
    struct tl_pace_change change = {0};
    tl_step_sums_add(&pace->untimed, recent.others);
    tl_step_sums_add(&pace->slot, recent.others);
    if (bursts_are_cheap)
        tl_step_sums_add(&pace->slot, recent.in_bursts);
    uint64_t slot_ns = now_ns - now_ns % SLOT_NS;
    if (slot_ns == pace->slot_ns)
        return change;
    if (pace->slot.total_ns > 0 && pace->slot_ns > 0) {
        close_slot(pace);
        change = find_change(pace);
    }
    pace->slot = (struct tl_step_sums){0};
    pace->slot_ns = slot_ns;
    if (change.ratio > 0) {
        pace->at_pace = NEW_SLOTS;
        pace->untimed = pace->timed = (struct tl_step_sums){0};
        pace->bursts = 0;
    }
    return change;
}

/* By Newton's method, since the library does not link libm. */
static double root(double square)
{
    double value = 1;
    for (int i = 0; i < 40; i++)
        value = (value + square / value) / 2;
    return value;
}

static void halve(struct tl_step_sums *sums)
{
    *sums = (struct tl_step_sums){
        .steps = sums->steps / 2, .total_ns = sums->total_ns / 2, .squares = sums->squares / 2};
}

bool tl_pace_measure_cost(struct tl_pace *pace, uint64_t steps, uint64_t length_ns,
                          struct tl_cost_bounds *cost)
{
    struct tl_step_sums *timed = &pace->timed, *untimed = &pace->untimed;
    if (pace->bursts == BURSTS_KEPT) {
        halve(timed);
        halve(untimed);
        pace->bursts /= 2;
    }
    tl_step_sums_add(timed,
                     (struct tl_step_sums){.steps = (double)steps, .total_ns = (double)length_ns});
    if (++pace->bursts < BURSTS_MIN || timed->steps < STEPS_MIN || untimed->steps < STEPS_MIN)
        return false;
    double mean_ns = untimed->total_ns / untimed->steps;
    double variance = untimed->squares / untimed->steps / (mean_ns * mean_ns) - 1;
    double margin = 2 * root(variance * (1 / timed->steps + 1 / untimed->steps) + DRIFT * DRIFT);
    double share = timed->total_ns / timed->steps / mean_ns - 1;
    *cost = (struct tl_cost_bounds){.low = share - margin, .high = share + margin};
    /* Timing cannot speed a job up, so the bursts must then have missed its pauses. */
    return margin < MARGIN_MAX && cost->high > 0;
}
