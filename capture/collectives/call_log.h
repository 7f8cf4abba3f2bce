/* capture/collectives/call_log.h: a log of a process's latest NCCL calls, and of its groups
 * (communicators) with their counts. Given the GPU's progress through those calls, it lists the few
 * that explain a hang.
 *
 * A call is all that the job hands to one group at once. Calls are known by their order, which
 * counts from 1. Those with a collective also have a sequence number within their group. NCCL's own
 * sequence numbers count each kind of collective separately, and so would hide that two ranks
 * disagree on the kind.
 *
 * It calls nothing. A zeroed struct is an empty log.
 * Threading: one caller at a time. */
#ifndef TL_CAPTURE_COLLECTIVES_CALL_LOG_H
#define TL_CAPTURE_COLLECTIVES_CALL_LOG_H
#include <stddef.h>

#include "capture/collectives/operations.h"

/* CUDA lets a host run about this many launches ahead of its GPU. */
enum { TL_LOGGED_CALLS = 1024, TL_LOGGED_TRANSFERS = 8 };

/* What there is to ask the GPU about a call. */
enum tl_call_watch {
    TL_CALL_ON_HOST, /* Nothing yet: the job is still inside NCCL. */
    TL_CALL_UNWATCHED,
    TL_CALL_END_WATCHED,
    TL_CALL_WATCHED, /* Both its start and its end. */
};

struct tl_logged_call {
    uint64_t entered_ns, sequence;
    struct tl_operation_sum sum;
    uint16_t group;
    uint8_t watch, stage;
    struct tl_operation transfers[TL_LOGGED_TRANSFERS]; /* The first of those in `sum`. */
};

struct tl_logged_group {
    struct tl_frame_group counts;
    uint64_t last_order; /* 0 before its first call. */
    bool has_ended;
};

/* The calls of a GROUPS frame. */
struct tl_call_report {
    size_t count;
    struct tl_frame_call calls[TL_FRAME_CALLS_MAX];
};

struct tl_call_log {
    struct tl_logged_group groups[TL_FRAME_GROUPS_MAX];
    size_t group_count;
    struct tl_logged_call calls[TL_LOGGED_CALLS];
    uint64_t last_order;
    uint64_t changes;   /* It grows with all that outdates what the GPU has said. */
    bool is_incomplete; /* Some calls are not seen here, so no report would be true. */
    uint32_t flags;     /* Of enum tl_frame_groups_flag. */
    struct tl_call_report report;
};

/* Returns the group's number, or -1 if there is no room. `name` may be NULL. */
int tl_call_log_add_group(struct tl_call_log *log, uint64_t id, uint32_t size, uint32_t index,
                          const char *name);
void tl_call_log_end_group(struct tl_call_log *log, int group);

void tl_call_log_begin(struct tl_call_log *log, int group, uint64_t entered_ns);
/* Returns NULL for order 0, and for a call that later ones have pushed out. */
struct tl_logged_call *tl_call_log_get(struct tl_call_log *log, uint64_t order);
/* Adds to the group's latest call. */
void tl_call_log_add(struct tl_call_log *log, int group, struct tl_operation operation);
void tl_call_log_set_watch(struct tl_call_log *log, uint64_t order, enum tl_call_watch watch);

uint64_t tl_call_log_first_order(const struct tl_call_log *log);
/* Whether asking the GPU could tell more than the report does. */
bool tl_call_log_is_in_doubt(const struct tl_call_log *log);
/* Makes the report, once the caller has set the stage of each watched call. */
void tl_call_log_report(struct tl_call_log *log);

#define TL_CALL_LOG_FRAME_BYTES_MAX \
    (sizeof(struct tl_frame_groups) + sizeof(struct tl_frame_group[TL_FRAME_GROUPS_MAX]) + \
     sizeof(struct tl_frame_call[TL_FRAME_CALLS_MAX]) + sizeof(uint32_t[TL_LOGGED_CALLS]))

/* Writes the payload of a GROUPS frame, and returns its size. */
size_t tl_call_log_pack(const struct tl_call_log *log,
                        char payload[static TL_CALL_LOG_FRAME_BYTES_MAX]);

#endif
