/* The budget works as a leaky bucket. Each launch adds its estimated cost to a debt, and the time
 * that passes pays the debt off at the rate of the share, less a reserve. Sampling starts when the
 * debt exceeds a grace. */
#include "capture/policy/budget.h"

#include <string.h>

#include "capture/ipc/mix.h"

/* What timing one launch costs, as measured on an H100 and an H200. The host's part counts only if
 * the GPU was waiting for the launch, which shows as more idle time before it than BACK_TO_BACK_NS.
 * It is a share of the mean time from one launch to the next, within bounds. */
#define HOST_SHARE 0.125
#define HOST_NS_MIN 2500.0
#define HOST_NS_MAX 5000.0
#define KERNEL_NS 900.0
#define NODE_NS 200.0
#define MEMSET_NS 2200.0 /* Also in a graph. */
#define BACK_TO_BACK_NS 2500.0
/* A GPU that is shared runs what has queued up in each time slice, so even a launch-bound job's
 * launches are back to back. Such a job shows by spending this share of its time in short waits. */
#define SHORT_WAITS_SHARE (2.0 / 3)
#define SHORT_WAIT_NS 5e6
#define ATTACH_NS 20e6 /* One attach and one detach. */
/* The share that timing costs a job which is bound by launching. */
#define LAUNCH_BOUND_COST 0.15
/* The part of the host's cost that stays when records are off. */
#define ATTACHED_OF_HOST 0.6
/* PyTorch takes about this long from one launch to the next, so shorter kernels seldom queue up. */
#define SHORT_KERNEL_NS 20000.0
#define IDLE_SHARE_MIN 0.25 /* Of a job that may be bound by launching. */

/* This share of the GPU's busy time is kept from timing. It is for the hooks, the samples of the
 * host and the traces of operators, and for costs above the estimate. */
#define RESERVE 0.004

/* How far the budget may be exceeded, so that a short run or a brief peak is timed whole. */
#define GRACE_NS 250e6
#define MEMSETS_GRACE_NS 10e6
#define OLD_RUNS_GRACE_NS 10e6
#define START_UP_WAIT_NS 100e6
#define MEMSETS_SHARE_MAX 0.01 /* Of all time. An untimed memset counts as idle time. */

#define SPENT_ON_BURSTS 0.5 /* The part of the budget that bursts are sized to use. */
#define CHEAP 0.7           /* A cheap burst costs under this part of the budget. */
/* With this bound, a job that later becomes bound by launching is still seen to be too costly. */
#define CORRECTION_MAX 4.0
#define RECENT_NS 4e9
#define BURST_NS_MIN 10e6
#define BURST_NS_MAX 5e9
/* A burst starts this early in its cycle, so any two ten-second windows in a row hold a burst, and
 * the rest of the cycle leaves room for it to end. */
#define START_NS_MAX UINT64_C(9000000000)

enum { CHEAP_BURSTS = 2 };
/* Bursts come in every cycle for the first 30 attaches, and in every second cycle up to 75. After
 * that, the interval doubles with each 16 attaches. */
enum { EVERY_CYCLE = 30, ONCE_A_MINUTE = 75, PER_DOUBLING = 16, DOUBLINGS_MAX = 16 };

static double clamp(double low, double value, double high)
{
    return value < low ? low : value > high ? high : value;
}

/* It avoids strtod, since the job's locale may expect a decimal comma. */
bool tl_budget_parse(const char *percent, double *share)
{
    double value = 0, unit = 1;
    for (bool fraction = false; *percent != '\0' && strcmp(percent, "%") != 0; percent++) {
        if (*percent == '.' && !fraction) {
            fraction = true;
        } else if (*percent >= '0' && *percent <= '9') {
            value = 10 * value + (*percent - '0');
            unit *= fraction ? 10 : 1;
        } else {
            return false;
        }
    }
    if (!(value / unit >= 0.2 && value / unit <= 100))
        return false;
    *share = value / unit / 100;
    return true;
}

static double correction_of(const struct tl_budget *budget)
{
    return budget->correction > 0 ? budget->correction : 1;
}

static double owed(double debt_ns)
{
    return clamp(0, debt_ns, 2 * GRACE_NS);
}

static double full_host_cost_ns(const struct tl_spending *recent)
{
    double mean_ns = recent->launches > 0 ? recent->time_ns / recent->launches : 0;
    return clamp(HOST_NS_MIN, HOST_SHARE * mean_ns, HOST_NS_MAX);
}

/* What timing may cost in that time. A small budget keeps at least half for timing. */
static double allowed_ns(const struct tl_budget *budget, double time_ns, double idle_ns)
{
    return budget->share * time_ns - clamp(0, RESERVE, budget->share / 2) * (time_ns - idle_ns);
}

void tl_budget_add(struct tl_budget *budget, const struct tl_frame_launch *launch, uint32_t kind,
                   bool in_graph)
{
    uint64_t from_ns = budget->busy_until_ns > 0 ? budget->busy_until_ns : launch->start_ns;
    double idle_ns = launch->start_ns > from_ns ? (double)(launch->start_ns - from_ns) : 0;
    double time_ns = launch->end_ns > from_ns ? (double)(launch->end_ns - from_ns) : 0;
    bool is_memset = kind == TL_FRAME_MEMSET;
    struct tl_spending *recent = &budget->recent;
    double full_host_ns = in_graph ? 0 : full_host_cost_ns(recent);
    double host_ns = recent->short_waits_ns > SHORT_WAITS_SHARE * recent->time_ns
                         ? full_host_ns
                         : clamp(0, idle_ns - BACK_TO_BACK_NS, full_host_ns);
    double own_ns = is_memset ? MEMSET_NS : in_graph ? NODE_NS : KERNEL_NS;
    double cost_ns = correction_of(budget) * (own_ns > host_ns ? own_ns : host_ns);
    budget->busy_until_ns = launch->end_ns > from_ns ? launch->end_ns : from_ns;

    /* Without a grace, a run's first burst would be sized by the waits of its start-up. */
    if (budget->is_old && budget->sampled == TL_FRAME_NOTHING_SAMPLED &&
        idle_ns > START_UP_WAIT_NS) {
        *recent = (struct tl_spending){0};
        return;
    }

    /* Halving the sums every few seconds makes old launches fade. */
    double kept = recent->time_ns > RECENT_NS ? 0.5 : 1;
    *recent = (struct tl_spending){
        .time_ns = kept * recent->time_ns + time_ns,
        .cost_ns = kept * recent->cost_ns + cost_ns,
        .launches = kept * recent->launches + 1,
        .waits_ns = kept * recent->waits_ns + (idle_ns > 2 * BACK_TO_BACK_NS ? idle_ns : 0),
        .short_waits_ns = kept * recent->short_waits_ns +
                          (idle_ns > 2 * BACK_TO_BACK_NS && idle_ns < SHORT_WAIT_NS ? idle_ns : 0),
        .memsets_ns = kept * recent->memsets_ns +
                      (is_memset ? (double)(launch->end_ns - launch->start_ns) : 0),
        .memsets_cost_ns = kept * recent->memsets_cost_ns + (is_memset ? cost_ns : 0),
        .host_cost_ns = kept * recent->host_cost_ns + host_ns,
        .full_host_cost_ns = kept * recent->full_host_cost_ns + full_host_ns};
    double paid_ns = allowed_ns(budget, time_ns, idle_ns);
    budget->debt_ns = owed(budget->debt_ns + cost_ns - paid_ns);
    budget->kernels_debt_ns = owed(budget->kernels_debt_ns + (is_memset ? 0 : cost_ns) - paid_ns);
}

double tl_budget_cost(const struct tl_budget *budget)
{
    return budget->recent.time_ns > 0 ? budget->recent.cost_ns / budget->recent.time_ns : 0;
}

enum tl_frame_sampled tl_budget_needs(const struct tl_budget *budget)
{
    const struct tl_spending *recent = &budget->recent;
    if (budget->share >= 1)
        return TL_FRAME_NOTHING_SAMPLED;
    double grace_ns = budget->is_old ? OLD_RUNS_GRACE_NS : GRACE_NS;
    if (budget->kernels_debt_ns > grace_ns || budget->sampled == TL_FRAME_ALL_SAMPLED)
        return TL_FRAME_ALL_SAMPLED;
    if (budget->sampled == TL_FRAME_MEMSETS_SAMPLED)
        return budget->sampled;
    /* Sampling only the memsets is enough if they alone cause the debt, and take little time. */
    if (budget->debt_ns - budget->kernels_debt_ns > MEMSETS_GRACE_NS &&
        budget->kernels_debt_ns < MEMSETS_GRACE_NS &&
        recent->memsets_ns < MEMSETS_SHARE_MAX * recent->time_ns)
        return TL_FRAME_MEMSETS_SAMPLED;
    return budget->debt_ns > GRACE_NS ? TL_FRAME_ALL_SAMPLED : TL_FRAME_NOTHING_SAMPLED;
}

void tl_budget_begin_burst(struct tl_budget *budget)
{
    budget->sampled = tl_budget_needs(budget);
    budget->recent = (struct tl_spending){0};
    budget->busy_until_ns = 0;
}

void tl_budget_correct(struct tl_budget *budget, struct tl_cost_bounds measured)
{
    double before = correction_of(budget), estimate = tl_budget_cost(budget) / before;
    if (estimate <= 0)
        return;
    budget->correction =
        clamp(1 / CORRECTION_MAX, clamp(measured.low, estimate, measured.high) / estimate,
              CORRECTION_MAX);
    budget->recent.cost_ns *= budget->correction / before;
    budget->recent.memsets_cost_ns *= budget->correction / before;
}

bool tl_budget_end_burst(struct tl_budget *budget)
{
    const struct tl_spending *spent = &budget->recent;
    double cheap_ns = clamp(0, CHEAP * budget->share * spent->time_ns,
                            allowed_ns(budget, spent->time_ns, spent->waits_ns));
    bool all = budget->sampled == TL_FRAME_ALL_SAMPLED;
    /* Memsets that have come to take much time count as cheap too, so that the choice is made
     * anew. */
    bool cheap = spent->cost_ns - (all ? spent->memsets_cost_ns : 0) < cheap_ns ||
                 (!all && spent->memsets_ns > 2 * MEMSETS_SHARE_MAX * spent->time_ns);
    budget->cheap_bursts = cheap ? budget->cheap_bursts + 1 : 0;
    if (budget->cheap_bursts == CHEAP_BURSTS) {
        *budget = (struct tl_budget){.share = budget->share,
                                     .is_old = budget->is_old,
                                     .correction = budget->correction,
                                     .recent = *spent};
        return false;
    }
    return all && spent->cost_ns + ATTACH_NS > CHEAP * budget->share * (double)TL_CYCLE_NS;
}

/* To stay attached by mistake costs a launch-bound job 7 %. Other users of the GPU can hide that a
 * job is one, so short kernels on a GPU that is often idle are taken as proof enough. */
bool tl_budget_needs_detaching(const struct tl_budget *budget)
{
    const struct tl_spending *recent = &budget->recent;
    bool may_be_bound = recent->waits_ns > IDLE_SHARE_MIN * recent->time_ns &&
                        recent->time_ns - recent->waits_ns < SHORT_KERNEL_NS * recent->launches;
    return ATTACHED_OF_HOST * (may_be_bound ? recent->full_host_cost_ns : recent->host_cost_ns) >
           (1 - SPENT_ON_BURSTS) * budget->share * recent->time_ns;
}

/* A lower cost than a launch-bound job's is rounded up to a few values, so that like ranks agree.
 */
uint64_t tl_burst_length_ns(double share, double cost)
{
    double rounded = LAUNCH_BOUND_COST;
    while (cost > 0 && rounded / 2 >= cost)
        rounded /= 2;
    double per_burst_ns = SPENT_ON_BURSTS * share * (double)TL_CYCLE_NS - ATTACH_NS;
    return (uint64_t)clamp(BURST_NS_MIN, per_burst_ns / rounded, BURST_NS_MAX);
}

uint64_t tl_cycles_between(unsigned attach_count)
{
    unsigned doublings = attach_count < EVERY_CYCLE ? 0
                         : attach_count < ONCE_A_MINUTE
                             ? 1
                             : 2 + (attach_count - ONCE_A_MINUTE) / PER_DOUBLING;
    return UINT64_C(1) << (doublings < DOUBLINGS_MAX ? doublings : DOUBLINGS_MAX);
}

unsigned tl_attaches_within(uint64_t age_ns)
{
    unsigned count = 0;
    for (uint64_t cycles = 0; cycles < age_ns / TL_CYCLE_NS; count++)
        cycles += tl_cycles_between(count);
    return count;
}

uint64_t tl_burst_start_ns(uint64_t seed, uint64_t now_ns, uint64_t cycles)
{
    for (uint64_t cycle = now_ns / TL_CYCLE_NS / cycles * cycles;; cycle += cycles) {
        uint64_t random = tl_mix(seed, (uint64_t[]){cycle, 0, 0}, 3 * sizeof cycle);
        uint64_t start_ns = cycle * TL_CYCLE_NS + (random >> 16) % START_NS_MAX;
        if (start_ns > now_ns)
            return start_ns;
    }
}
