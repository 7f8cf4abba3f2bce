/* agent/collective_frames.h: reads the frames of NCCL's plugin, which describe collectives and give
 * a process's groups. Each function that returns a bool returns false if the frame is malformed.
 * Threading: one caller at a time. */
#ifndef TL_AGENT_COLLECTIVE_FRAMES_H
#define TL_AGENT_COLLECTIVE_FRAMES_H
#include "agent/framing.h"
#include "proto/messages.h"

/* What the latest GROUPS frame said. It starts zeroed, and the caller frees its arena. */
struct tl_source_groups {
    struct tl_arena arena;
    tl_communicator **items;
    size_t count;
    uint32_t flags;
    bool broke_pattern;
    ProtobufCBinaryData first_calls;
};

/* *out is made in the arena. */
bool tl_collective_frame_read(struct tl_arena *arena, struct tl_cursor payload,
                              tl_collective **out);
bool tl_source_groups_take(struct tl_source_groups *groups, struct tl_cursor payload);
/* `progress` then borrows from the groups until they take another frame. It may be NULL. */
void tl_source_groups_put(const struct tl_source_groups *groups, tl_source_progress *progress);
/* What is not known of the source's collectives, for a gap; or NULL. It is static text. */
const char *tl_source_groups_left_out(const struct tl_source_groups *groups, bool has_run_nccl);

#endif
