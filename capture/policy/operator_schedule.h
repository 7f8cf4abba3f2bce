/* capture/policy/operator_schedule.h: decides when to trace a job's operators, and for how long.
 * Tracing slows the host, so a trace lasts a few steps, and another is made only when kernels run
 * that no trace has seen. docs/operators.md explains the figures.
 * Threading: the functions read no clock. One caller at a time for each struct. */
#ifndef TL_CAPTURE_POLICY_OPERATOR_SCHEDULE_H
#define TL_CAPTURE_POLICY_OPERATOR_SCHEDULE_H
#include <stdbool.h>

#include "capture/ipc/frame.h"
#include "capture/policy/marks.h"

enum { TL_TRACED_NAMES_MAX = 4096 };

/* How much of the recent kernel time belongs to kernels that no trace has seen. Starts zeroed. */
struct tl_untraced {
    double launches, all_ns, untraced_ns;
    uint8_t traced_codes[TL_FRAME_CODES_MAX / 8]; /* A bit for each code: a cache of `names`. */
    uint64_t names[2 * TL_TRACED_NAMES_MAX];      /* A hash set of the names that were traced. */
    unsigned name_count;
};

void tl_untraced_add(struct tl_untraced *untraced, const struct tl_frame_launch *kernel,
                     const char *name, bool traced);

/* The owner sets `share`, as in struct tl_budget. */
struct tl_operator_schedule {
    double share;
    bool steps_differ; /* The owner sets it if steps may be of several kinds, as in serving. */
    double spent_ns;   /* What traces have cost, less what the budget has paid off since. */
    unsigned traces;
    uint64_t ticked_ns, not_before_ns;
    bool is_due;

    bool open; /* A trace is under way. */
    enum tl_safe_point began_at;
    uint64_t began_ns, began_marks[TL_MARKS];
};

/* Call it a few times a second. It sets `is_due`, and lets old launches fade from `untraced`. */
void tl_operator_schedule_tick(struct tl_operator_schedule *schedule, struct tl_untraced *untraced,
                               uint64_t now_ns);
/* A trace runs from one mark to another where the job has marks, so that it holds whole steps. */
bool tl_operator_schedule_may_begin(const struct tl_operator_schedule *schedule,
                                    enum tl_safe_point point, uint64_t now_ns);
void tl_operator_schedule_begin(struct tl_operator_schedule *schedule, enum tl_safe_point point,
                                uint64_t now_ns);
/* `ranges` is how many operators the job has entered since the trace began. */
bool tl_operator_schedule_should_end(const struct tl_operator_schedule *schedule,
                                     enum tl_safe_point point, uint64_t ranges, uint64_t now_ns);
void tl_operator_schedule_end(struct tl_operator_schedule *schedule, uint64_t ranges,
                              uint64_t now_ns);
/* After how many ranges the open trace should end without waiting for a mark. */
uint64_t tl_operator_schedule_ranges_max(const struct tl_operator_schedule *schedule);

#endif
