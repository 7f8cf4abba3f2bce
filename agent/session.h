/* agent/session.h: one connection of one source: its frames in, its batches out. */
#ifndef TL_AGENT_SESSION_H
#define TL_AGENT_SESSION_H
#include "agent/framing.h"
#include "agent/outbox.h"
#include "base/map.h"

struct tl_session;

struct tl_session_setup {
    struct tl_outbox *outbox;
    uint64_t flush_ns;
    uint64_t raw_bytes_hourly; /* UINT64_MAX keeps every raw launch. */
    uint64_t sites_max;
    struct tl_map *blobs_sent; /* A node's ranks compile the same kernels. */
    struct tl_nvml *nvml;
};

/* Starts from a HELLO. Borrows `setup` until it is closed. The caller owns *out, NULL on failure.
 */
enum tl_status tl_session_open(const struct tl_session_setup *setup, const struct tl_frame *frame,
                               struct tl_cursor payload, struct tl_session **out,
                               struct tl_err *err);
/* After a failure, the session can only be closed. */
enum tl_status tl_session_take(struct tl_session *session, const struct tl_frame *frame,
                               struct tl_cursor payload, struct tl_err *err);
/* Flushes if there is anything to, and if it is due or `now` is set. */
void tl_session_flush(struct tl_session *session, bool now);
const tl_source *tl_session_source(const struct tl_session *session);
/* Flushes and frees. Unless the source said BYE or is `expected_back`, it is marked as lost. */
void tl_session_close(struct tl_session *session, bool expected_back);

#endif
