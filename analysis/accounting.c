/* The length of each use is exact. What happened in it comes from totals, so parts that the totals
 * put at the wrong time are cut to fit, and the rest takes what is left. */
#include "analysis/accounting.h"

#include <math.h>

#include "analysis/thresholds.h"

double tl_spent_sum(const struct tl_spent *spent, enum tl_spent_on first, enum tl_spent_on end)
{
    double sum_ns = 0;
    for (size_t i = first; i < end; i++)
        sum_ns += spent->ns[i];
    return sum_ns;
}

void tl_spent_add(struct tl_spent *into, const struct tl_spent *from)
{
    for (size_t i = 0; i < TL_SPENT_PARTS; i++)
        into->ns[i] += from->ns[i];
}

static double share_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

struct tl_seen_time tl_seen_time_of(struct tl_activity activity, const double role_ns[TL_ROLES])
{
    double all_ns = (double)activity.observed_ns + (double)activity.extrapolated_ns;
    double busy_ns = fmin(all_ns, (double)activity.busy_ns + (double)activity.extrapolated_busy_ns);
    double exposed_ns = fmin(fmax(0, busy_ns - role_ns[TL_ROLE_COMPUTE] - role_ns[TL_ROLE_COPY]),
                             role_ns[TL_ROLE_COLLECTIVE]);
    return (struct tl_seen_time){.compute_ns = busy_ns - exposed_ns,
                                 .communication_ns = exposed_ns,
                                 .idle_ns = all_ns - busy_ns};
}

static const struct {
    tl_cause_kind kind;
    enum tl_spent_on part;
} IDLE_CAUSES[TL_IDLE_CAUSES] = {
    [TL_IDLE(PYTHON)] = {TL_PB(CAUSE__KIND__PYTHON), TL_SPENT_PYTHON},
    [TL_IDLE(LAUNCHES)] = {TL_PB(CAUSE__KIND__LAUNCH_OVERHEAD), TL_SPENT_SHORT_LAUNCHES},
    [TL_IDLE(DATA_LOADER)] = {TL_PB(CAUSE__KIND__DATA_LOADER), TL_SPENT_DATA_LOADER},
    [TL_IDLE(SYNCHRONIZATION)] = {TL_PB(CAUSE__KIND__SYNCHRONIZATION), TL_SPENT_SYNCHRONIZATION},
    [TL_IDLE(GARBAGE_COLLECTION)] = {TL_PB(CAUSE__KIND__GARBAGE_COLLECTION),
                                     TL_SPENT_GARBAGE_COLLECTION},
    [TL_IDLE(COMPILES)] = {TL_PB(CAUSE__KIND__COMPILES), TL_SPENT_COMPILES},
    [TL_IDLE(IO)] = {TL_PB(CAUSE__KIND__IO), TL_SPENT_IO},
    [TL_IDLE(ALLOCATOR)] = {TL_PB(CAUSE__KIND__ALLOCATOR), TL_SPENT_ALLOCATOR},
    [TL_IDLE(CPU)] = {TL_PB(CAUSE__KIND__CPU), TL_SPENT_CPU},
};

/* The host's report also has the causes that are too small to be listed as wastes. */
static double idle_ns_for(const tl_why_response *why, size_t cause)
{
    double idle_ns = 0;
    for (size_t i = 0; why->host != NULL && i < why->host->n_causes; i++)
        if (why->host->causes[i]->cause == cause)
            idle_ns += why->host->causes[i]->share * (double)why->host->wall_ns;
    for (size_t i = 0; why->host == NULL && i < why->n_causes; i++)
        if (why->causes[i]->kind == IDLE_CAUSES[cause].kind)
            idle_ns += (double)why->causes[i]->saving_ns;
    return idle_ns;
}

static double busy_ns_of(struct tl_seen_time seen)
{
    return seen.compute_ns + seen.communication_ns;
}

/* The end of the first window from which the GPUs are about as busy as in the steady state, or 0.
 * The steady state itself is too coarse for this in a long run. */
static uint64_t first_busy_window_end(const tl_run *run, double idle_per_busy,
                                      const struct tl_run_times *times)
{
    uint64_t width_ns = times->window_ns, in_a_row = 0,
             until_ns = TL_MIN(run->end_ns, run->start_ns + TL_THRESHOLD.start_up.length_ns_max);
    double least_ns =
        TL_THRESHOLD.start_up.busy_share_min * times->gpus * (double)width_ns / (1 + idle_per_busy);
    for (uint64_t at_ns = run->start_ns - run->start_ns % width_ns; at_ns < until_ns;
         at_ns += width_ns) {
        in_a_row = busy_ns_of(times->read(times->user, at_ns, at_ns + width_ns)) >= least_ns
                       ? in_a_row + 1
                       : 0;
        if (in_a_row == TL_THRESHOLD.start_up.busy_windows)
            return at_ns + 2 * width_ns - in_a_row * width_ns;
    }
    return 0;
}

/* Sets the end of start-up, and returns the idle time before it that the loop would not have had.
 * A short run has too few windows, but its steady state is exact, as it comes from its launches. */
static double find_start_up(const struct tl_profile_view *steady, const struct tl_run_times *times,
                            struct tl_idle_split *split)
{
    uint64_t start_ns = steady->run->start_ns;
    uint64_t until_ns = first_busy_window_end(steady->run, split->idle_per_busy, times);
    struct tl_seen_time seen = until_ns > 0 ? times->read(times->user, 0, until_ns) : times->whole;
    split->steady_from_ns = TL_MAX(start_ns, until_ns > 0 ? until_ns : steady->start_ns);
    return fmin(fmax(0, seen.idle_ns - split->idle_per_busy * busy_ns_of(seen)),
                times->gpus * (double)(split->steady_from_ns - start_ns));
}

/* The loop is taken to idle as it does in its steady state, for all of the run's work. Idle time
 * beyond that and start-up is in pauses. */
struct tl_idle_split tl_idle_split_of(const struct tl_profile_view *steady,
                                      const tl_why_response *why, const struct tl_run_times *times)
{
    struct tl_idle_split split = {.shares[TL_SPENT_UNKNOWN] = 1};
    double idle_ns = times->whole.idle_ns, steady_idle_ns = tl_profile_view_idle_ns(steady);
    if (steady->has_start_up || steady->idle_unknown || steady->activity.busy_ns == 0 ||
        idle_ns <= 0)
        return split;
    split.idle_per_busy = steady_idle_ns / (double)steady->activity.busy_ns;
    double start_up =
               times->read != NULL ? fmin(1, find_start_up(steady, times, &split) / idle_ns) : 0,
           in_loop = fmin(1 - start_up, split.idle_per_busy * busy_ns_of(times->whole) / idle_ns);
    split.shares[TL_SPENT_START_UP] = start_up;
    split.shares[TL_SPENT_PAUSES] = 1 - start_up - in_loop;
    split.shares[TL_SPENT_UNKNOWN] = in_loop;
    split.at_most = why->host == NULL || why->host->at_most;
    for (size_t i = 0; i < TL_IDLE_CAUSES; i++) {
        double share = fmin(split.shares[TL_SPENT_UNKNOWN],
                            in_loop * share_of(idle_ns_for(why, i), steady_idle_ns));
        split.shares[TL_SPENT_UNKNOWN] -= share;
        split.shares[IDLE_CAUSES[i].part] += share;
    }
    return split;
}

struct range {
    uint64_t since_ns, until_ns;
};

static double overlap_ns(struct range range, uint64_t from_ns, uint64_t to_ns)
{
    from_ns = TL_MAX(from_ns, range.since_ns);
    to_ns = TL_MIN(to_ns, range.until_ns);
    return to_ns > from_ns ? (double)(to_ns - from_ns) : 0;
}

static double share_within(struct range range, uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? overlap_ns(range, from_ns, to_ns) / (double)(to_ns - from_ns) : 0;
}

/* What the use would have seen in the range, had it worked evenly. */
static struct tl_seen_time evenly(const struct tl_gpu_use *use, struct range range)
{
    double share = share_within(range, use->first_ns, use->last_ns);
    return (struct tl_seen_time){.compute_ns = share * use->seen.compute_ns,
                                 .communication_ns = share * use->seen.communication_ns,
                                 .idle_ns = share * use->seen.idle_ns};
}

static void add_idle(const struct tl_gpu_use *use, const struct tl_idle_split *split,
                     struct range range, double idle_ns, struct tl_spent *spent)
{
    double start_up_ns =
        fmin(idle_ns, use->seen.idle_ns * split->shares[TL_SPENT_START_UP] *
                          share_within(range, use->first_ns, split->steady_from_ns));
    double later = 0;
    for (size_t i = TL_SPENT_IDLE; i < TL_SPENT_PARTS; i++)
        later += split->shares[i];
    spent->ns[TL_SPENT_START_UP] += start_up_ns;
    for (size_t i = TL_SPENT_IDLE; i < TL_SPENT_PARTS; i++)
        spent->ns[i] += (idle_ns - start_up_ns) *
                        (later > 0 ? split->shares[i] / later : i == TL_SPENT_UNKNOWN);
}

/* A profile counts idle time in the window of the launch that ends it. A range that cuts a long
 * pause thus shows too much of it or none, so idle time is what remains after the other parts. */
static struct tl_spent spend_one(const struct tl_gpu_use *use, const struct tl_idle_split *split,
                                 struct range range, struct tl_seen_time seen)
{
    struct tl_spent spent = {0};
    double working_ns = overlap_ns(range, use->first_ns, use->last_ns), busy_ns = busy_ns_of(seen),
           fits = busy_ns > working_ns ? working_ns / busy_ns : 1,
           rest_ns = fmax(0, working_ns - busy_ns);
    spent.ns[TL_SPENT_COMPUTE] = fits * seen.compute_ns;
    spent.ns[TL_SPENT_COMMUNICATION] = fits * seen.communication_ns;
    spent.ns[TL_SPENT_NOT_SEEN] = fmin(use->not_seen_ns, fmax(0, rest_ns - seen.idle_ns));
    spent.ns[TL_SPENT_START_UP] = overlap_ns(range, use->begin_ns, use->first_ns);
    spent.ns[use->hung ? TL_SPENT_HANG : TL_SPENT_PAUSES] =
        overlap_ns(range, use->last_ns, use->end_ns);
    add_idle(use, split, range, rest_ns - spent.ns[TL_SPENT_NOT_SEEN], &spent);
    return spent;
}

/* A collective that hung until it was aborted is in the totals with all of its time, which then do
 * not fit into the time in which the process worked. */
static double hung_communication_ns(const struct tl_gpu_use *use, struct range range,
                                    struct tl_seen_time seen)
{
    double in_range_ns =
        busy_ns_of(seen) + seen.idle_ns - overlap_ns(range, use->first_ns, use->last_ns);
    double in_all_ns =
        busy_ns_of(use->seen) + use->seen.idle_ns - (double)(use->last_ns - use->first_ns);
    return use->hung ? fmax(0, fmin(seen.communication_ns, fmin(in_range_ns, in_all_ns))) : 0;
}

void tl_spend(const struct tl_gpu_use *uses, size_t count, const struct tl_idle_split *split,
              uint64_t since_ns, uint64_t until_ns, struct tl_seen_time seen,
              struct tl_spent *spent)
{
    struct range range = {.since_ns = since_ns, .until_ns = until_ns};
    struct tl_seen_time all = {0};
    for (size_t i = 0; i < count; i++) {
        struct tl_seen_time own = evenly(&uses[i], range);
        all.compute_ns += own.compute_ns;
        all.communication_ns += own.communication_ns;
        all.idle_ns += own.idle_ns;
    }
    for (size_t i = 0; i < count; i++) {
        struct tl_seen_time own = evenly(&uses[i], range);
        own.compute_ns *= share_of(seen.compute_ns, all.compute_ns);
        own.communication_ns *= share_of(seen.communication_ns, all.communication_ns);
        own.idle_ns *= share_of(seen.idle_ns, all.idle_ns);
        own.communication_ns -= hung_communication_ns(&uses[i], range, own);
        spent[i] = spend_one(&uses[i], split, range, own);
    }
}

/* Totals do not say when a process was busy. It is taken to start up first, then to work evenly,
 * and to pause or hang last. */
enum phase { STARTING, WORKING, STOPPED, PHASES };

static enum phase phase_of(size_t part)
{
    return part == TL_SPENT_START_UP                          ? STARTING
           : part == TL_SPENT_HANG || part == TL_SPENT_PAUSES ? STOPPED
                                                              : WORKING;
}

/* Running sums over a GPU's time: what a process that was always busy would keep, and what each
 * holder would get of the rest. A phase's part is their growth between its two edges. */
struct sums {
    double busy_ns, rest_ns;
};

struct claim_phase {
    struct tl_spent *spent;
    enum phase phase;
    double busy_ns, rest_ns;
    struct sums at_start;
};

struct edge {
    double at_ns; /* From the first claim's beginning. */
    struct claim_phase *of;
    bool opens;
};

/* A phase may be too short to move the time, and must still open before it closes. */
static int by_time(const void *a, const void *b)
{
    const struct edge *x = a, *y = b;
    int order = TL_COMPARE(x->at_ns, y->at_ns);
    return order != 0 ? order : TL_COMPARE(y->opens, x->opens);
}

/* Returns how many edges it has added. */
static size_t add_phases(const struct tl_gpu_claim *claim, double at_ns, struct claim_phase *phases,
                         struct edge *edges)
{
    size_t count = 0;
    for (size_t i = 0; i < TL_SPENT_PARTS; i++) {
        struct claim_phase *phase = &phases[phase_of(i)];
        phase->spent = claim->spent;
        phase->phase = phase_of(i);
        *(i < TL_SPENT_NOT_SEEN ? &phase->busy_ns : &phase->rest_ns) += claim->spent->ns[i];
    }
    for (struct claim_phase *phase = phases; phase < phases + PHASES; phase++)
        if (phase->busy_ns + phase->rest_ns > 0) {
            edges[count++] = (struct edge){.at_ns = at_ns, .of = phase, .opens = true};
            at_ns += phase->busy_ns + phase->rest_ns;
            edges[count++] = (struct edge){.at_ns = at_ns, .of = phase};
        }
    return count;
}

static void scale_phase(const struct claim_phase *phase, struct sums at_end)
{
    double busy = (at_end.busy_ns - phase->at_start.busy_ns) / (phase->busy_ns + phase->rest_ns),
           rest = share_of(at_end.rest_ns - phase->at_start.rest_ns, phase->rest_ns);
    for (size_t i = 0; i < TL_SPENT_PARTS; i++)
        if (phase_of(i) == phase->phase)
            phase->spent->ns[i] *= i < TL_SPENT_NOT_SEEN ? busy : rest;
}

/* The claims are in order of their beginning. */
static void share_gpu(const struct tl_gpu_claim *claims, size_t count)
{
    struct claim_phase *phases = tl_mem_calloc(PHASES * count, sizeof *phases);
    struct edge *edges = tl_mem_calloc(count * PHASES * 2, sizeof *edges);
    size_t edge_count = 0;
    for (size_t i = 0; i < count; i++)
        edge_count += add_phases(&claims[i], (double)(claims[i].begin_ns - claims->begin_ns),
                                 &phases[PHASES * i], &edges[edge_count]);
    tl_sort(edges, edge_count, sizeof *edges, by_time);
    struct sums now = {0};
    double busy = 0, holders = 0;
    for (size_t i = 0; i < edge_count; i++) {
        struct claim_phase *phase = edges[i].of;
        double passed_ns = i > 0 ? edges[i].at_ns - edges[i - 1].at_ns : 0,
               sign = edges[i].opens ? 1 : -1;
        /* Processes take turns, and a kernel's time includes the turns of the others. */
        now.busy_ns += passed_ns / fmax(1, busy);
        now.rest_ns += share_of(passed_ns * fmax(0, 1 - busy), holders);
        busy += sign * phase->busy_ns / (phase->busy_ns + phase->rest_ns);
        holders += sign;
        if (edges[i].opens)
            phase->at_start = now;
        else
            scale_phase(phase, now);
    }
    tl_mem_free(edges);
    tl_mem_free(phases);
}

static int by_gpu_and_begin(const void *a, const void *b)
{
    const struct tl_gpu_claim *x = a, *y = b;
    return x->gpu != y->gpu ? TL_COMPARE(x->gpu, y->gpu) : TL_COMPARE(x->begin_ns, y->begin_ns);
}

size_t tl_share_gpus(struct tl_gpu_claim *claims, size_t count)
{
    size_t shared = 0;
    uint64_t last_shared = 0;
    tl_sort(claims, count, sizeof *claims, by_gpu_and_begin);
    for (size_t first = 0, end; first < count; first = end) {
        uint64_t held_until_ns = claims[first].end_ns;
        for (end = first + 1; end < count && claims[end].gpu == claims[first].gpu &&
                              claims[end].begin_ns < held_until_ns;
             end++)
            held_until_ns = TL_MAX(held_until_ns, claims[end].end_ns);
        if (end - first == 1)
            continue;
        share_gpu(claims + first, end - first);
        shared += shared == 0 || last_shared != claims[first].gpu;
        last_shared = claims[first].gpu;
    }
    return shared;
}
