/* capture/policy/marks.h: the safe points at which the GPU back end may be attached or detached,
 * and counters for the two kinds that a job's loop passes again and again. Those are called marks.
 * They are counted whether or not launches are being timed, so they measure the job's pace between
 * bursts.
 * Threading: any thread, with no lock. */
#ifndef TL_CAPTURE_POLICY_MARKS_H
#define TL_CAPTURE_POLICY_MARKS_H
#include <stdint.h>

/* Where a thread is when it offers a safe point. _capture.py repeats three of them. */
enum tl_safe_point {
    TL_AT_STEP,   /* The end of a step; see step_finder.h. */
    TL_AT_SYNC,   /* The thread has just waited for the whole GPU. */
    TL_MARKS,     /* The number of kinds of mark, which are those above. */
    TL_AT_TOOL,   /* The job starts or stops a profiler, or a graph capture. */
    TL_AT_REST,   /* The GPU is known to be idle. */
    TL_ELSEWHERE, /* Not safe: on the sender thread, while the job may be doing anything. */
};

struct tl_marks {
    uint64_t count, last_ns;
};

void tl_marks_add(enum tl_safe_point mark, uint64_t now_ns);
struct tl_marks tl_marks_of(enum tl_safe_point mark);
uint64_t tl_marks_last_ns(void); /* The latest mark of either kind, or 0. */

#endif
