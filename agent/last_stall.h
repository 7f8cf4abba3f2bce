/* agent/last_stall.h: remembers the NCCL call in which a source was last stuck, so that the hang
 * can still be reported after the process has died.
 *
 * When a call times out, PyTorch aborts it. Its kernel then ends, and the host runs on for a moment
 * before the process dies, so the last heartbeat would no longer show the hang.
 * Threading: one caller at a time. */
#ifndef TL_AGENT_LAST_STALL_H
#define TL_AGENT_LAST_STALL_H
#include "base/arena.h"
#include "proto/messages.h"

/* It starts zeroed, and the caller frees its arena. */
struct tl_last_stall {
    struct tl_arena arena;
    tl_source_progress *progress; /* A copy from when it began; or NULL. */
    uint64_t last_ns;             /* When it was last seen. */
    uint64_t stopped_ns;          /* When the source was last seen to stand still in any way. */
};

/* Takes each progress that goes into a batch, and accepts NULL. If the source has died, and had not
 * recovered from a stall, it returns a progress with that stall's calls and stack, which lives in
 * the arena. Otherwise it returns its argument. */
tl_source_progress *tl_last_stall_apply(struct tl_last_stall *stall, tl_source_progress *progress,
                                        bool has_died);

#endif
