/* Demands are paid for from a leaky bucket. The fuller it is, the more a change must matter, so
 * that a job whose pace keeps wavering still has bursts left for a real fault. */
#include "capture/policy/demand.h"

#include "capture/policy/marks.h"

#define SECOND UINT64_C(1000000000)
#define PAY_OFF_NS_MIN (120 * SECOND) /* For one burst. */
#define WINDOW_NS (10 * SECOND)       /* The agent's. */
#define OPERATORS_WANTED_NS (30 * SECOND)
#define SAME_CHANGE_NS (60 * SECOND)
#define REQUEST_NS_MAX (60 * SECOND)
/* Without a burst, this gives a trace of operators time to begin. */
#define REQUEST_NS_MIN SECOND
#define MUCH_SLOWER 1.25

/* How full the bucket may get: for a new sample or build, for a slowdown, and for a large one. */
enum { SPENT_ON_SAMPLES = 4, SPENT_ON_SLOWDOWNS = 6, SPENT_MAX = 10 };
/* The first burst shares its window with the time before it, so only the second can be judged. */
enum { BURSTS_FOR_A_CHANGE = 2 };

void tl_demand_tick(struct tl_demand *demand, uint64_t interval_ns, uint64_t now_ns)
{
    double paid = now_ns > demand->ticked_ns
                      ? (double)(now_ns - demand->ticked_ns) /
                            (double)(interval_ns > PAY_OFF_NS_MIN ? interval_ns : PAY_OFF_NS_MIN)
                      : 0;
    demand->spent = demand->spent > paid ? demand->spent - paid : 0;
    demand->ticked_ns = now_ns;
}

/* Bursts that are wanted already have been paid for. */
static bool want_bursts(struct tl_demand *demand, unsigned count, double spent_max, uint64_t now_ns)
{
    unsigned more = count > demand->bursts_wanted ? count - demand->bursts_wanted : 0;
    if (demand->spent + more > spent_max)
        return false;
    demand->spent += more;
    demand->bursts_wanted += more;
    demand->due_ns = now_ns;
    return true;
}

static bool is_recent(const struct tl_frame_change *change, uint64_t now_ns)
{
    return change->began_ns > 0 && change->began_ns + SAME_CHANGE_NS > now_ns;
}

static const struct tl_frame_change *latest_change(const struct tl_demand *demand)
{
    return demand->pending.began_ns > 0 ? &demand->pending : &demand->change;
}

bool tl_demand_is_steady(const struct tl_demand *demand, uint64_t now_ns)
{
    return !is_recent(latest_change(demand), now_ns) && demand->request.id == demand->done_id;
}

void tl_demand_on_stale_sample(struct tl_demand *demand, uint64_t now_ns)
{
    if (demand->bursts_wanted == 0)
        want_bursts(demand, 1, SPENT_ON_SAMPLES, now_ns);
}

void tl_demand_on_pace(struct tl_demand *demand, struct tl_pace_change change, bool sampled,
                       uint64_t now_ns)
{
    if (change.ratio < 1) {
        if (sampled)
            tl_demand_on_stale_sample(demand, now_ns);
        return;
    }
    double spent_max = change.ratio >= MUCH_SLOWER ? SPENT_MAX : SPENT_ON_SLOWDOWNS;
    bool is_paid = sampled ? want_bursts(demand, BURSTS_FOR_A_CHANGE, spent_max, now_ns)
                           : demand->spent + 1 <= spent_max;
    if (sampled && !is_paid)
        return;
    demand->spent += !sampled && is_paid;
    if (is_paid)
        demand->operators_until_ns = now_ns + OPERATORS_WANTED_NS;
    const struct tl_frame_change *before = latest_change(demand);
    bool by_build = before->is_build && is_recent(before, now_ns);
    demand->pending = (struct tl_frame_change){
        .base_since_ns = demand->base_since_ns,
        .began_ns =
            by_build && before->began_ns < change.began_ns ? before->began_ns : change.began_ns,
        .is_build = by_build};
}

void tl_demand_on_build(struct tl_demand *demand, uint64_t now_ns)
{
    if (!is_recent(latest_change(demand), now_ns) &&
        want_bursts(demand, BURSTS_FOR_A_CHANGE, SPENT_ON_SAMPLES, now_ns))
        demand->pending = (struct tl_frame_change){
            .base_since_ns = demand->base_since_ns, .began_ns = now_ns, .is_build = true};
}

void tl_demand_on_new_steps(struct tl_demand *demand, bool sampled, uint64_t now_ns)
{
    demand->base_since_ns = now_ns;
    demand->change = demand->pending = (struct tl_frame_change){0};
    if (sampled)
        want_bursts(demand, 1, SPENT_ON_SAMPLES, now_ns);
}

void tl_demand_on_request(struct tl_demand *demand, uint64_t id, uint64_t steps, uint64_t now_ns)
{
    if (id == demand->request.id) /* An agent that has restarted sends it again. */
        return;
    demand->request = (struct tl_burst_request){.id = id, .steps = steps};
    demand->operators_until_ns = now_ns + OPERATORS_WANTED_NS;
}

static bool request_waits(const struct tl_demand *demand)
{
    return demand->request.id != demand->done_id && demand->request.began_ns == 0;
}

uint64_t tl_demand_due_ns(const struct tl_demand *demand)
{
    return request_waits(demand) ? 0 : demand->bursts_wanted > 0 ? demand->due_ns : UINT64_MAX;
}

void tl_demand_on_timing(struct tl_demand *demand, uint64_t now_ns)
{
    if (request_waits(demand)) {
        demand->request.began_ns = now_ns;
        demand->request.began_steps = tl_marks_of(TL_AT_STEP).count;
    }
    if (demand->pending.began_ns > 0) {
        demand->change = demand->pending;
        demand->change.timed_ns = now_ns;
        demand->pending.began_ns = 0;
    }
    if (demand->bursts_wanted > 0 && now_ns >= demand->due_ns) {
        demand->bursts_wanted--;
        demand->due_ns = now_ns - now_ns % WINDOW_NS + WINDOW_NS + 2 * SECOND;
    }
}

bool tl_demand_wants_steps(const struct tl_demand *demand, uint64_t now_ns)
{
    const struct tl_burst_request *request = &demand->request;
    struct tl_marks steps = tl_marks_of(TL_AT_STEP);
    return request->began_ns > 0 && now_ns - request->began_ns < REQUEST_NS_MAX &&
           steps.count > 0 && steps.count - request->began_steps < request->steps;
}

void tl_demand_on_rest(struct tl_demand *demand, uint64_t now_ns)
{
    struct tl_burst_request *request = &demand->request;
    if (request->began_ns == 0 || now_ns - request->began_ns < REQUEST_NS_MIN ||
        tl_demand_wants_steps(demand, now_ns))
        return;
    demand->done_id = request->id;
    request->began_ns = 0;
}
