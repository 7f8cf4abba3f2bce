/* import/idle_split.h: splits the GPU idle time of an imported trace by cause, from what the
 * launching CPU threads were doing in each idle period. docs/host.md gives the rules. Instants are
 * as the file has them.
 *
 * Ownership: the result lives in the arena that is passed in.
 * Threading: one caller for each timeline. It blocks on the disk. */
#ifndef TL_IMPORT_IDLE_SPLIT_H
#define TL_IMPORT_IDLE_SPLIT_H
#include "import/host_timeline.h"
#include "trace/builds.h"

/* A stretch of the trace. Its times are summed over the GPUs. */
struct tl_idle_slice {
    uint64_t end_ns, watched_ns, idle_ns[TL_IDLE_CAUSES];
};

struct tl_idle_slices {
    struct tl_idle_slice *items;
    size_t count;
};

/* Gives the sink events of IdleStacks, which lack their source. There are no slices if the trace
 * has no CPU events. Call it once. */
enum tl_status tl_idle_split(struct tl_host_timeline *timeline, struct tl_steps steps,
                             const struct tl_sink *sink, struct tl_arena *arena,
                             struct tl_idle_slices *slices, struct tl_err *err);

#endif
