/* capture/policy/budget.h: estimates from a job's launches what timing them costs, decides whether
 * that fits the budget, and schedules bursts if it does not. docs/overhead.md explains the figures.
 * Threading: the functions are pure. One caller at a time for each struct. */
#ifndef TL_CAPTURE_POLICY_BUDGET_H
#define TL_CAPTURE_POLICY_BUDGET_H
#include <stdbool.h>

#include "capture/ipc/frame.h"
#include "capture/policy/pace.h"

#define TL_BUDGET_DEFAULT 0.01
/* The wall clock is cut into cycles, each with at most one burst. */
#define TL_CYCLE_NS UINT64_C(20000000000)

struct tl_spending {
    double time_ns, cost_ns; /* Time that has passed, and how much of it timing cost. */
    double launches;
    double waits_ns, short_waits_ns; /* The GPU's: all, and those of a few milliseconds at most. */
    /* The memsets' own time, and the parts of `cost_ns` that are due to memsets and to the host. */
    double memsets_ns, memsets_cost_ns, host_cost_ns;
    double full_host_cost_ns; /* As if the GPU had waited for every launch. */
};

/* The owner sets `share` and `is_old`. */
struct tl_budget {
    double share; /* Of the job's time. With 1, nothing is ever sampled. */
    bool is_old;  /* The run poses as one that has already spent its grace. */
    /* What the job's pace has shown the cost to be, over the estimate; 0 while that is unknown. */
    double correction;
    enum tl_frame_sampled sampled;
    struct tl_spending recent; /* Over the last few seconds, or since the burst began. */
    /* The cost in excess of the share: of all launches, and of all but memsets. */
    double debt_ns, kernels_debt_ns;
    uint64_t busy_until_ns; /* The latest end of a launch. */
    unsigned cheap_bursts;  /* In a row. */
};

/* Reads "1", "0.5%" or the like as a share. False unless it is from 0.2 to 100 per cent. */
bool tl_budget_parse(const char *percent, double *share);

/* Charges one timed launch. `kind` is an enum tl_frame_kind. */
void tl_budget_add(struct tl_budget *budget, const struct tl_frame_launch *launch, uint32_t kind,
                   bool in_graph);
double tl_budget_cost(const struct tl_budget *budget); /* The recent cost, as a share of time. */
/* What must be sampled from now on. It is never less than what is sampled already. */
enum tl_frame_sampled tl_budget_needs(const struct tl_budget *budget);
void tl_budget_begin_burst(struct tl_budget *budget);
/* Call it as a burst ends. Moves the estimate into the bounds that were measured. */
void tl_budget_correct(struct tl_budget *budget, struct tl_cost_bounds measured);
/* Ends sampling after two cheap bursts in a row. Returns whether this burst cost too much to have
 * one in every cycle. */
bool tl_budget_end_burst(struct tl_budget *budget);
/* Call it after a burst: whether staying attached until the next would cost too much. */
bool tl_budget_needs_detaching(const struct tl_budget *budget);

/* `cost` is as from tl_budget_cost, or 0 if it is not known. */
uint64_t tl_burst_length_ns(double share, double cost);
/* How many cycles lie from one burst to the next, for a job that detaches between them. Each attach
 * leaks memory in CUPTI, so bursts get rarer. It is a power of two. */
uint64_t tl_cycles_between(unsigned attach_count);
/* How many attaches such a job has made by an age. */
unsigned tl_attaches_within(uint64_t age_ns);
/* The start of the first burst after `now_ns`, given one burst in every `cycles` cycles. Its place
 * in the cycle is a hash of `seed` and the cycle's number. So ranks agree without talking, and
 * bursts do not fall in step with the job's loop. */
uint64_t tl_burst_start_ns(uint64_t seed, uint64_t now_ns, uint64_t cycles);

#endif
