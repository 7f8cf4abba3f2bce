/* capture/policy/timing.h: decides which level the GPU back end should be at, and what to give as
 * the reason while nothing is timed. It weighs the budget's bursts, `tlens pause`, the job's own
 * profilers and CUDA graph captures.
 *
 * The functions are pure: they read no clock, take no lock and call no back end. The controller
 * passes in what is true now, and carries out the answer.
 * Threading: one caller at a time for each struct tl_timing. */
#ifndef TL_CAPTURE_POLICY_TIMING_H
#define TL_CAPTURE_POLICY_TIMING_H
#include "capture/policy/bursts.h"
#include "capture/policy/level.h"
#include "capture/policy/marks.h"

/* Each attach takes a few megabytes of GPU memory, and CUPTI never gives back about half of one. So
 * it needs this much free, and there is a limit to how often profilers can cause one. Graph
 * captures have the same limit, counted apart. */
enum { TL_ATTACH_FREE_BYTES_MIN = 256 << 20, TL_REATTACHES_MAX = 50 };

/* What the policy remembers between events. Its strings are never freed. */
struct tl_timing {
    bool can_detach;
    bool never_waits;       /* With --every-launch, a pause must not wait for the GPU. */
    bool needs_reset;       /* Another tool left state behind, to clear before the next attach. */
    bool never_stops;       /* No thread can stop the recording of kernels without a deadlock. */
    const char *disabled;   /* Why this process is never timed, or NULL. */
    const char *last_error; /* Why the back end failed, or NULL. `tlens resume` clears it. */

    unsigned handovers_released; /* How many handovers to another tool have been carried out. */

    unsigned graph_attach_count;     /* Attaches that were tried for a graph capture's sake. */
    uint64_t graph_capture_until_ns; /* Launch calls are followed at least until then. */
    uint64_t low_memory_until_ns;    /* No attach is tried before then. */
};

/* What is true at the moment of a decision. Instants are on the wall clock. */
struct tl_timing_inputs {
    uint64_t now_ns;
    bool running; /* Timing has started, and the process is not exiting. */
    bool paused;
    unsigned handovers, graph_captures; /* How many of each are under way. */
    unsigned handovers_begun;
    const char *handover_reason; /* Of the latest. */
    enum tl_level level;
    const char *gap_reason; /* Of the gap that is open, or NULL. */
    const struct tl_bursts *bursts;
};

/* The gap that should be open from `start_ns` on. A NULL reason ends the open gap, and the reason
 * that is open already changes nothing. */
struct tl_timing_gap {
    const char *reason;
    uint64_t start_ns;
};

/* Questions. */

/* Whether timing is running, and is neither disabled nor stopped by an error. */
bool tl_timing_is_enabled(const struct tl_timing *timing, struct tl_timing_inputs in);
/* Whether a handover has begun for which the tracing library has not been released yet. */
bool tl_timing_must_release(const struct tl_timing *timing, struct tl_timing_inputs in);
/* Whether a handover ends when its tool stops. After too many, the library stays handed over. */
bool tl_timing_takes_back(unsigned handovers_begun);
/* Whether timing is enabled, and no other tool has the tracing library or is owed it. */
bool tl_timing_owns_backend(const struct tl_timing *timing, struct tl_timing_inputs in);
/* Whether a thread at `point` can wait for the whole GPU, as attaching and detaching do, with no
 * risk of deadlock. `peers_wait` says that a running kernel may be waiting for a later launch. */
bool tl_timing_is_safe(struct tl_timing_inputs in, enum tl_safe_point point, bool peers_wait);
enum tl_level tl_timing_wanted_level(const struct tl_timing *timing, struct tl_timing_inputs in);
/* Returns `wanted`, unless that is TL_DETACHED and detaching is not `safe` or not possible. Then it
 * returns the level to stay at meanwhile. */
enum tl_level tl_timing_reachable_level(const struct tl_timing *timing, struct tl_timing_inputs in,
                                        enum tl_level wanted, bool safe);
/* Whether to wait for the GPU before acting at `point`, provided that it is safe. */
bool tl_timing_needs_synchronize(const struct tl_timing *timing, struct tl_timing_inputs in,
                                 enum tl_safe_point point);
/* From when on the job's safe points are of use: 0 for at once, and UINT64_MAX for never. */
uint64_t tl_timing_next_offer_ns(const struct tl_timing *timing, struct tl_timing_inputs in);

/* Events. */

struct tl_timing_gap tl_timing_on_start(struct tl_timing *timing, struct tl_timing_inputs in,
                                        const char *disabled, bool can_detach, double budget_share);
struct tl_timing_gap tl_timing_on_tick(const struct tl_timing *timing, struct tl_timing_inputs in);
/* The back end has come as near to the `wanted` level as it can. */
struct tl_timing_gap tl_timing_on_level(struct tl_timing_inputs in, enum tl_level wanted);
/* The back end has failed. It last reported a launch at `last_launch_ns`. */
struct tl_timing_gap tl_timing_on_error(struct tl_timing *timing, struct tl_timing_inputs in,
                                        const char *error, uint64_t last_launch_ns);
/* The GPU has less than TL_ATTACH_FREE_BYTES_MIN free. */
struct tl_timing_gap tl_timing_on_low_memory(struct tl_timing *timing, uint64_t now_ns);
void tl_timing_on_resume(struct tl_timing *timing);
/* The tracing library was released for the handovers that `in` counts, or was not ours anyway. */
void tl_timing_on_released(struct tl_timing *timing, struct tl_timing_inputs in);
void tl_timing_on_state_left(struct tl_timing *timing); /* By another tool, which has stopped. */
/* A graph capture begins or ends. Returns whether to move to the wanted level at once. */
bool tl_timing_on_graph_capture(struct tl_timing *timing, struct tl_timing_inputs in, bool begins);

#endif
