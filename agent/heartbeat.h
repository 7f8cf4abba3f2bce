/* agent/heartbeat.h: a source's latest progress report and the health of its GPUs, which its
 * batches carry so that the collector can detect hangs and sick GPUs. The progress lives in the
 * caller's arena, and its kernel names in the dictionary.
 * Threading: the loop's thread. */
#ifndef TL_AGENT_HEARTBEAT_H
#define TL_AGENT_HEARTBEAT_H
#include "agent/dictionary.h"
#include "agent/health.h"

/* The caller sets `arena` and `nvml`, and zeroes the rest. */
struct tl_heartbeat {
    struct tl_arena *arena;
    struct tl_nvml *nvml;
    tl_source_progress *progress; /* NULL until the source has sent a PROGRESS frame. */
    uint64_t sent_ns;             /* The `at_ns` of the last progress that went into a batch. */
    bool urgent; /* Since then it has stalled, gone on, or changed how it is timed. */
    struct tl_health_log *logs; /* One for each of the source's GPUs. */
    size_t log_count;
    struct tl_arena stack_arena; /* Holds only the latest stack. */
    tl_stack *stack;
    uint32_t own_frame;
};

/* Takes the payload of a PROGRESS frame. Returns false if it is malformed. */
bool tl_heartbeat_take(struct tl_heartbeat *beat, const struct tl_dictionary *dictionary,
                       const tl_source *source, struct tl_cursor payload);
/* The same for a STACK frame. The stack goes out only while the source seems to be held up. */
bool tl_heartbeat_take_stack(struct tl_heartbeat *beat, struct tl_cursor payload);
/* Whether the progress should be sent even in a batch that holds nothing else. */
bool tl_heartbeat_is_due(const struct tl_heartbeat *beat);
/* Returns the progress to put in a batch, or NULL if there is none, and notes it as sent. */
tl_source_progress *tl_heartbeat_for_batch(struct tl_heartbeat *beat);
void tl_heartbeat_free(struct tl_heartbeat *beat);

#endif
