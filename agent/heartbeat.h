/* agent/heartbeat.h: how one source and its GPUs are getting on, for its batches. */
#ifndef TL_AGENT_HEARTBEAT_H
#define TL_AGENT_HEARTBEAT_H
#include "agent/dictionary.h"
#include "agent/health.h"

/* Starts zeroed, apart from the arena and NVML. */
struct tl_heartbeat {
    struct tl_arena *arena;
    struct tl_nvml *nvml;
    tl_source_progress *progress; /* NULL until the source has told of any. */
    uint64_t told_ns;             /* The `at_ns` of the last that went into a batch. */
    bool urgent;                  /* Its state has changed since. */
    struct tl_health_log *logs;
    size_t log_count;
};

/* False if the frame is malformed. */
bool tl_heartbeat_take(struct tl_heartbeat *beat, const struct tl_dictionary *dictionary,
                       const tl_source *source, struct tl_cursor payload);
/* Whether it is worth a batch that would otherwise be empty. */
bool tl_heartbeat_is_news(const struct tl_heartbeat *beat);
tl_source_progress *tl_heartbeat_tell(struct tl_heartbeat *beat); /* May be NULL. */

#endif
