/* analysis/accounting.h: splits the time for which processes held GPUs by what it was spent on,
 * such as compute, communication, start-up or a cause of idle time. The parts add up to the whole.
 * docs/fleet.md gives the rules.
 *
 * Ownership: nothing is kept, and results are plain values.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_ACCOUNTING_H
#define TL_ANALYSIS_ACCOUNTING_H
#include "analysis/profile_view.h"

/* The first two are busy time. From TL_SPENT_IDLE on, each is idle time with one cause. */
enum tl_spent_on {
    TL_SPENT_COMPUTE,
    TL_SPENT_COMMUNICATION,
    TL_SPENT_NOT_SEEN,
    TL_SPENT_START_UP,
    TL_SPENT_HANG,
    TL_SPENT_IDLE,
    TL_SPENT_DATA_LOADER = TL_SPENT_IDLE,
    TL_SPENT_COMPILES,
    TL_SPENT_SYNCHRONIZATION,
    TL_SPENT_SHORT_LAUNCHES,
    TL_SPENT_GARBAGE_COLLECTION,
    TL_SPENT_IO,
    TL_SPENT_ALLOCATOR,
    TL_SPENT_CPU,
    TL_SPENT_PYTHON,
    TL_SPENT_PAUSES,
    TL_SPENT_UNKNOWN,
    TL_SPENT_PARTS
};

struct tl_spent {
    double ns[TL_SPENT_PARTS];
};

/* The sum of the parts from `first` up to, and not including, `end`. */
double tl_spent_sum(const struct tl_spent *spent, enum tl_spent_on first, enum tl_spent_on end);
void tl_spent_add(struct tl_spent *into, const struct tl_spent *from);

/* Time that was timed, or extrapolated from bursts. */
struct tl_seen_time {
    double compute_ns, communication_ns, idle_ns;
};

/* `role_ns` has the launches' time by role, which may overlap. */
struct tl_seen_time tl_seen_time_of(struct tl_activity activity, const double role_ns[TL_ROLES]);

/* One process's use of one GPU. */
struct tl_gpu_use {
    /* It held the GPU from the first of these to the last, and worked between the other two. */
    uint64_t begin_ns, first_ns, last_ns, end_ns;
    bool hung;                /* From `last_ns` on. Otherwise it was idle then. */
    struct tl_seen_time seen; /* With `not_seen_ns`, this makes up the time in which it worked. */
    double not_seen_ns;
};

/* How a run's idle time between its first and last launch divides. */
struct tl_idle_split {
    uint64_t steady_from_ns; /* The end of start-up. */
    double idle_per_busy;    /* In the steady loop. */
    /* They add up to 1. Only start-up and the causes of idle time have a share. */
    double shares[TL_SPENT_PARTS];
    bool at_most; /* The host was not measured, so the causes before the pauses are bounds. */
};

/* A run's time, summed over its GPUs. */
struct tl_run_times {
    struct tl_seen_time whole;
    double gpus;
    uint64_t window_ns; /* The length of its shortest stored profiles. */
    /* Reads what was seen between two multiples of that. NULL if the run has no start-up, as a
     * profiler's files have none. */
    struct tl_seen_time (*read)(void *user, uint64_t since_ns, uint64_t until_ns);
    void *user;
};

/* `steady` is the run's steady state, and `why` what it loses. */
struct tl_idle_split tl_idle_split_of(const struct tl_profile_view *steady,
                                      const tl_why_response *why, const struct tl_run_times *times);

/* Sets spent[i] to how uses[i] spent its time from `since_ns` up to `until_ns`. They are all the
 * uses of one run, whose profiles show `seen` in that time. */
void tl_spend(const struct tl_gpu_use *uses, size_t count, const struct tl_idle_split *split,
              uint64_t since_ns, uint64_t until_ns, struct tl_seen_time seen,
              struct tl_spent *spent);

/* What a process spent on a GPU that others may have held too. */
struct tl_gpu_claim {
    uint64_t gpu; /* Equal for claims on the same GPU. */
    uint64_t begin_ns, end_ns;
    struct tl_spent *spent; /* It adds up to that time. */
};

/* Scales the claims' parts so that each GPU's time counts once. A process keeps the time in which
 * it kept the GPU busy, and those that hold it share the rest evenly. Reorders the claims, and
 * returns how many GPUs were shared. */
size_t tl_share_gpus(struct tl_gpu_claim *claims, size_t count);

#endif
