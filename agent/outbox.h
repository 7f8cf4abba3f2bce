/* agent/outbox.h: delivers batches to the collector, in order and at least once. Each batch is
 * written to the spool, sent, and removed when the collector acknowledges it. A failed send is
 * tried again with back-off. The outbox owns the spool and its copy of each batch.
 * Threading: the loop's thread. The outbox itself uses a worker for the disk. */
#ifndef TL_AGENT_OUTBOX_H
#define TL_AGENT_OUTBOX_H
#include <uv.h>

#include "base/clock.h"
#include "proto/messages.h"

struct tl_outbox;

struct tl_outbox_setup {
    const struct tl_clock *clock;
    const char *collector; /* One address, or several with commas. They must be valid. */
    const char *spool;     /* A folder. */
    uint64_t spool_bytes_max;
    bool withholds_source;

    /* Called whenever tl_outbox_state may have changed, until the outbox starts closing. */
    void (*on_change)(void *user);
    /* Called when an acknowledgement carries a command for a run: a pause or a burst. */
    void (*on_command)(void *user, const tl_send_response *answer);
    /* Called with each batch that is given to tl_outbox_add. */
    void (*on_add)(void *user, const tl_batch *batch);
    void *user;
};

/* What sources must leave out as the spool fills. The outbox only advises: it takes every batch. */
enum tl_shedding {
    TL_SHED_NOTHING,
    /* From 3/4 of the limit: raw launches. Rollups are kept. */
    TL_SHED_RAW,
    /* From 7/8: all launches. A source that has under 1/64 of the limit in the spool may go on
     * until 15/16, so that a noisy job does not silence a quiet one. */
    TL_SHED_LAUNCHES,
    /* From the limit: builds and findings too. Only a source's last batch is still added. */
    TL_SHED_EVERYTHING,
};

struct tl_outbox_state {
    enum tl_shedding shedding; /* What applies to every source, even a quiet one. */
    bool disk_is_behind; /* Too many batches wait to be written: stop reading input for now. */
    /* Batches have rising sequence numbers. All below the first of these have been acknowledged or
     * set aside, and all below the second have been written, or refused by the disk. */
    uint64_t acknowledged_before, spooled_before, next_sequence;
    uint64_t failures;      /* How many tries to send have failed since the outbox opened. */
    const char *last_error; /* Why the last try failed, or "" if a batch was acknowledged since. */
    uint64_t spool_bytes;   /* What counts towards `spool_bytes_max`. */
    uint64_t quarantined;   /* How many batches, since the outbox opened. */
    uint64_t deferred;      /* How many batches could not be read, and are still being tried. */
    uint64_t set_aside;     /* How many were quarantined or deferred, since the outbox opened. */
    const char *set_aside_reason; /* For the latest of those. */
    bool disk_failing;            /* The last write to the spool failed. */
};

/* Starts with the batches that an earlier agent left in the spool. It borrows `setup` until it has
 * closed, and sees later changes to it. The caller owns *out, which is NULL on failure. */
enum tl_status tl_outbox_open(uv_loop_t *loop, const struct tl_outbox_setup *setup,
                              struct tl_outbox **out, struct tl_err *err);
/* Copies `batch`. It is not durable yet: a worker spools it, and if the disk refuses, it is sent
 * from memory. */
void tl_outbox_add(struct tl_outbox *outbox, const tl_batch *batch);
/* The texts in the result belong to the outbox, and change with it. */
struct tl_outbox_state tl_outbox_state(const struct tl_outbox *outbox);
/* What this source must leave out. With NULL, the answer is for the source that has the most in the
 * spool. */
enum tl_shedding tl_outbox_shedding(const struct tl_outbox *outbox, const tl_source *source);
/* Cuts the current back-off short, if there is one. */
void tl_outbox_retry_now(struct tl_outbox *outbox);
/* Drops the connection and makes a new one, as after a change of address or credentials. */
void tl_outbox_reconnect(struct tl_outbox *outbox);
/* Spools every batch, and keeps sending for up to `wait_ns`. The outbox frees itself as the loop
 * runs on. */
void tl_outbox_close(struct tl_outbox *outbox, uint64_t wait_ns);

#endif
