/* analysis/cause_rules.h: the table of known causes of a slowdown, for explain.c and why.c.
 *
 * The change in time is split into buckets: one for each class of kernels, and one for each kind of
 * waiting. A rule that finds its evidence claims the buckets that it explains.
 *
 * Ownership: results live in the arena that is passed in, and may point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_CAUSE_RULES_H
#define TL_ANALYSIS_CAUSE_RULES_H
#include "analysis/cause_evidence.h"
#include "analysis/comparison.h"
#include "analysis/host/text.h"
#include "analysis/waste_rules.h"

/* The buckets below TL_CLASSES are the classes of kernels. */
enum tl_cost_bucket {
    TL_COST_COMMUNICATION = TL_CLASSES,
    TL_COST_COPIES,
    TL_COST_IDLE,
    TL_COST_COMPILES,
    TL_COST_KERNELS, /* Many kernels that are each a little slower. */
    TL_COST_SIZES,   /* What a difference in sizes accounts for. */
    TL_COST_BUCKETS
};

/* A set of buckets is a bit mask. */
#define TL_COST_BIT(bucket) (1u << (bucket))
#define TL_COST_ALL_CLASSES (TL_COST_BIT(TL_CLASSES) - 1)

struct tl_cause_context {
    struct tl_arena *arena;
    const struct tl_comparison *c;
    struct tl_evidence was, now;        /* The base, scaled to the run's work, and the run. */
    double buckets_ns[TL_COST_BUCKETS]; /* The time that no rule has claimed yet. */
    double cost_min_ns;                 /* Smaller causes are left out. */
    bool waiting_proven;                /* The change in waiting is beyond noise. */
    unsigned claimed; /* The buckets of the rule being tried, which may change them. */
    /* A rule that claims one bucket may lower this, to leave the rest of it to later rules. */
    double claimed_max_ns;
    tl_cause_kind kind;         /* Of the rule being tried. */
    const tl_stack_frame *line; /* A rule sets it if its text names a line of the user's. */
    /* The part of the idle bucket that each cause on the host accounts for. */
    double host_ns[TL_IDLE_CAUSES];
};

struct tl_cause_rule {
    tl_cause_kind kind;
    unsigned buckets; /* What `claimed` starts as. */
    /* Returns the text that follows "+39 ms a step", or NULL if there is no evidence. */
    const char *(*find)(struct tl_cause_context *e);
    tl_waste_rule
        *find_waste; /* Looks for the same in one run, with no base. Either may be NULL. */
};

/* The most specific rule comes first, and one with no kind ends the table. */
extern const struct tl_cause_rule TL_CAUSE_RULES[];

double tl_cost_sum(const struct tl_cause_context *e, unsigned buckets);
/* The bit of the idle bucket, if the host may have spent that time on added launches; else 0. */
unsigned tl_cost_idle_for_launches(const struct tl_cause_context *e);
bool tl_cause_reads_back_more(const struct tl_cause_context *e);
/* A kernel's name, shortened to fit in a sentence. */
const char *tl_cause_kernel_name(const struct tl_cause_context *e, const char *name);

/* In causes_on_host.c. */

/* Fills in `host_ns`, and returns whether a cause that stops the host has grown. */
bool tl_cause_find_host_changes(struct tl_cause_context *e);
void tl_cause_fit_host_changes(struct tl_cause_context *e); /* Once the buckets are filled. */
/* Whether counts of copies and samples of the host agree that the run synchronizes more. */
bool tl_synchronizes_more(const struct tl_comparison *c);
/* The rule for every kind that samples of the host can show. */
const char *tl_cause_on_host(struct tl_cause_context *e);
/* Where a cause grew the most. It sets `line`. */
struct tl_idle_place tl_cause_place_on_host(struct tl_cause_context *e, tl_idle_cause cause);

/* In causes_in_collectives.c. */
const char *tl_cause_in_algorithm(struct tl_cause_context *e);
const char *tl_cause_in_transfer(struct tl_cause_context *e);
const char *tl_cause_in_bytes(struct tl_cause_context *e);
const char *tl_cause_in_overlap(struct tl_cause_context *e);

#endif
