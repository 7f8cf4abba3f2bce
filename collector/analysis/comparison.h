/* collector/analysis/comparison.h: a run measured against one base. Nothing is judged here. */
#ifndef TL_COLLECTOR_ANALYSIS_COMPARISON_H
#define TL_COLLECTOR_ANALYSIS_COMPARISON_H
#include "collector/analysis/pairing.h"

/* One kernel of the run. */
struct tl_measure {
    double run_ns, base_ns; /* For the run's launches that have like work; 0 if none has. */
    struct tl_doubt doubt;
    double added_ns; /* By more launches or, if it is new, by all of them. */
    const struct tl_launched *base_lead, *run_lead; /* Where it differs most; NULL if unpaired. */
};

enum tl_part {
    TL_PART_KERNELS,
    TL_PART_NEW,
    TL_PART_GONE,
    TL_PART_LAUNCHES,
    TL_PART_COMMUNICATION,
    TL_PART_COPIES,
    TL_PART_IDLE,
    TL_PART_COMPILE,
    TL_PARTS
};

struct tl_comparison {
    struct tl_pairs pairs;
    bool same_hardware, same_work, same_mix;
    bool idle_known;
    double steps, base_steps; /* Of the time observed, counted alike; 0 if no loop shows. */
    double share_compared;
    struct tl_measure *measures; /* By the run's kernel index. */
    double *gone_ns;             /* By the base's. */
    double parts_ns[TL_PARTS];
    double base_gpu_ns, base_ns; /* What the base would take for the run's work; above 0. */
};

struct tl_comparison tl_compare(struct tl_arena *arena, const struct tl_subject *base,
                                const struct tl_subject *run, struct tl_library library);
bool tl_same_hardware(const tl_run *a, const tl_run *b);
double tl_comparison_added_ns(const struct tl_comparison *c); /* New, gone and more launches. */
/* Idle, communication, copies and compiles, less any that only took the place of saved GPU time. */
double tl_comparison_waiting_ns(const struct tl_comparison *c);

#endif
