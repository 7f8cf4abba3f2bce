/* agent/outbox.h: sees each batch into the spool and on to the collector, in order, and tries
 * again with back-off until it is acknowledged.
 * Threading: the loop's thread. The disk is used on a worker. */
#ifndef TL_AGENT_OUTBOX_H
#define TL_AGENT_OUTBOX_H
#include <uv.h>

#include "proto/messages.h"

struct tl_outbox;

struct tl_outbox_setup {
    const char *collector, *spool;
    uint64_t spool_bytes_max;
    bool withholds_source;
    void (*changed)(void *user); /* Something in tl_outbox_state may have. */
    void *user;
    void (*ordered)(void *user, const tl_pause_response *pause); /* The collector passed it on. */
    void (*added)(void *user, const tl_batch *batch);
};

/* What is to be left out, as the spool fills. */
enum tl_shedding {
    TL_SHED_NOTHING,
    TL_SHED_RAW,        /* From three quarters. */
    TL_SHED_LAUNCHES,   /* From seven eighths, or fifteen sixteenths for a source that holds little.
                         */
    TL_SHED_EVERYTHING, /* Builds and findings too, and all but a source's last notice. */
};

struct tl_outbox_state {
    enum tl_shedding shedding; /* For every source. */
    bool behind;               /* The disk is not keeping up: stop reading for now. */
    /* Batches have rising places. All before these have been acknowledged, and have been written.
     */
    uint64_t stored_before, spooled_before, next_place;
    uint64_t failures;   /* To reach the collector, ever. */
    const char *trouble; /* Why the last try failed; "" if it has been reached since. */
    uint64_t spool_bytes, set_aside;
    const char *why_set_aside; /* The last. */
    bool disk_failing;
};

/* Borrows the setup, and follows changes to it. The caller owns *out, NULL on failure. */
enum tl_status tl_outbox_open(uv_loop_t *loop, const struct tl_outbox_setup *setup,
                              struct tl_outbox **out, struct tl_err *err);
void tl_outbox_add(struct tl_outbox *outbox, const tl_batch *batch);
struct tl_outbox_state tl_outbox_state(const struct tl_outbox *outbox);
/* With NULL, for the source that holds the most. */
enum tl_shedding tl_outbox_shedding(const struct tl_outbox *outbox, const tl_source *source);
void tl_outbox_retry_now(struct tl_outbox *outbox);
void tl_outbox_reconnect(struct tl_outbox *outbox);
/* Spools everything, sends what it can within the wait, and frees itself as the loop runs on. */
void tl_outbox_close(struct tl_outbox *outbox, uint64_t wait_ns);

#endif
