/* import/host_timeline.h: collects what a trace's CPU threads and GPUs did over time, for
 * idle_split.h. Events come in any order.
 *
 * Ownership: zero it to start; the caller frees it. Events are borrowed for the call.
 * Threading: one caller at a time. Calls block on the disk. */
#ifndef TL_IMPORT_HOST_TIMELINE_H
#define TL_IMPORT_HOST_TIMELINE_H
#include "base/map.h"
#include "import/clock_skew.h"
#include "import/range_kinds.h"
#include "import/range_spill.h"
#include "import/steps.h"

enum { TL_TIMELINE_GPUS_MAX = 64, TL_TIMELINE_KINDS_MAX = 1 << 16 };

/* A spilled range's `what` is one of these or, from TL_FIRST_KIND on, tells one of the `kinds`. Its
 * `place` is a GPU for these, and otherwise the number of a thread. */
enum {
    TL_GPU_BUSY,
    TL_GPU_QUEUED, /* From the return of a launch's call until its start. It may be empty. */
    TL_FIRST_KIND
};

/* The number for ranges that hold up all threads, as the garbage collector does. */
enum { TL_ALL_THREADS = 0 };

struct tl_timeline_thread {
    uint32_t number; /* From 1, in order of appearance. */
    bool is_autograd;
    uint64_t launches;
    uint64_t described; /* Its operators, Python calls and ranges of a data loader. */
};

struct tl_host_timeline {
    struct tl_arena arena;
    struct tl_range_spill ranges;
    TL_VEC(const struct tl_range_kind *) kinds;
    TL_VEC(struct tl_timeline_thread *) threads;
    struct tl_map kinds_by_name, threads_by_id;
    struct tl_time_range gpus[TL_TIMELINE_GPUS_MAX]; /* Of each one's launches; 0 without any. */
    bool past_limit;                                 /* Some names, threads or GPUs did not fit. */
};

void tl_host_timeline_add(struct tl_host_timeline *timeline, enum tl_range_role role,
                          const struct tl_host_event *event);
/* Call after the last range was added. `call` is NULL if the file lacks it. */
void tl_host_timeline_add_launch(struct tl_host_timeline *timeline, const struct tl_launch *launch,
                                 const struct tl_call *call);
/* The thread that runs the job's loop, or NULL if the trace shows only CUDA calls. */
const struct tl_timeline_thread *tl_host_timeline_main(const struct tl_host_timeline *timeline);
void tl_host_timeline_free(struct tl_host_timeline *timeline);

#endif
