/* Every batch that is not yet acknowledged has an entry in one queue, which is always in this
 * order:
 *
 *     [sent, awaiting answers] [written, not sent] [not written]
 *                              ^ first_unsent      ^ first_unwritten
 *
 * An answer is always for the head of the queue, and moves it to the `retired` list, whose files
 * are yet to be removed or quarantined. When a connection fails, all entries count as unsent again.
 *
 * A batch whose file cannot be read just now, as when descriptors run out, is deferred: it leaves
 * the queue, so that it holds up no others, and comes back in front of the unsent ones a few
 * seconds later. The collector accepts batches in any order.
 *
 * All disk work goes to a worker in I/O batches, one at a time. An I/O batch borrows only retired
 * entries and those in the last two parts, and answers touch only the first part, so no lock is
 * needed. Every event ends in advance(), which starts whatever can be done next. */
#include "agent/outbox.h"

#include <assert.h>
#include <inttypes.h>
#include <sys/queue.h>

#include "agent/source_clock.h"
#include "agent/spool.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "model/withhold.h"
#include "net/rpc/address.h"
#include "net/rpc/uplink.h"

enum {
    UNWRITTEN_BYTES_MAX = 8 << 20,  /* Past this many, input is paused until the disk catches up. */
    UNSPOOLED_BYTES_MAX = 16 << 20, /* Of batches that the disk refused, and only memory holds. */
    FILE_BYTES_MIN = 4096,          /* Even a small file takes a block of the disk. */
    SOURCE_BUCKETS = 4096, /* Sources are counted by a hash of their id, and rarely collide. */
    BACKOFF_FIRST_MS = 100,
    BACKOFF_MAX_MS = 10000,
    BACKOFF_CLOSING_MS = 1000,
    RECHECK_MS = 2000, /* How often deferred batches are tried. */
    /* Listing a full spool is slow, so quarantined files are measured at one recheck in this many.
     */
    RECHECKS_PER_MEASURE = 8,
};

struct entry {
    uint64_t sequence, size_bytes;
    struct tl_buf data;      /* The packed batch. Empty while it is only on the disk. */
    uint64_t *source_bytes;  /* Its source's counter. NULL for a batch from an earlier agent. */
    uint64_t wall_origin_ns; /* When it was made. 0 for a batch from an earlier agent. */
    bool on_disk, quarantined;
    bool was_deferred; /* It is then out of order in the queue. */
    bool lent;         /* To the I/O batch, whose worker may be using `data`. */
    TAILQ_ENTRY(entry) link;
};

struct io_op {
    enum { WRITE, READ, RETIRE, MEASURE_QUARANTINE } kind;
    struct entry *entry; /* NULL when measuring. */
    enum tl_status rc;
    struct tl_err err;
    uint64_t measured_bytes;
};

struct tl_outbox {
    const struct tl_outbox_setup *setup;
    uv_loop_t *loop;
    struct tl_spool *spool;
    TAILQ_HEAD(, entry) queue, retired, deferred;
    struct entry *first_unsent, *first_unwritten; /* NULL for the end of the queue. */
    uint64_t next_sequence, acknowledged_before, quarantined, set_aside, deferred_count;
    uint64_t queued_bytes, unwritten_bytes, unspooled_bytes, quarantined_bytes;
    uint64_t bytes_by_source[SOURCE_BUCKETS]; /* What each source has in the queue. */

    uv_work_t io_batch;
    TL_VEC(struct io_op) ops; /* Empty unless an I/O batch is in flight. */
    bool disk_failing, recheck_pending, must_measure;

    struct tl_rpc *rpc;
    struct tl_uplink *uplink;
    char *address;          /* The collector in use, or last tried. */
    uint64_t address_index; /* Into the list of collectors, modulo its length. */
    size_t unanswered;
    uv_timer_t retry_timer, recheck_timer, close_timer;
    unsigned open_timers, rechecks;
    uint64_t backoff_ms, failures;
    struct tl_err last_error, set_aside_reason;
    bool backing_off;
    bool reconnecting; /* We cancelled the uplink ourselves, so its closing is no failure. */
    bool closing;
    bool given_up; /* While closing: nothing more will be sent. */
};

static void advance(struct tl_outbox *outbox);

static struct entry *enqueue(struct tl_outbox *outbox, uint64_t sequence, uint64_t size_bytes)
{
    struct entry *entry = tl_mem_calloc(1, sizeof *entry);
    *entry = (struct entry){.sequence = sequence, .size_bytes = TL_MAX(size_bytes, FILE_BYTES_MIN)};
    TAILQ_INSERT_TAIL(&outbox->queue, entry, link);
    outbox->queued_bytes += entry->size_bytes;
    if (outbox->first_unsent == NULL)
        outbox->first_unsent = entry;
    return entry;
}

static void dequeue(struct tl_outbox *outbox, struct entry *entry)
{
    assert(!entry->lent && entry != outbox->first_unwritten);
    if (outbox->first_unsent == entry)
        outbox->first_unsent = TAILQ_NEXT(entry, link);
    TAILQ_REMOVE(&outbox->queue, entry, link);
}

/* Takes an entry out of the queue for good. A quarantined file stays on the disk, and so still
 * counts towards the limit. */
static void retire(struct tl_outbox *outbox, struct entry *entry, bool quarantined)
{
    dequeue(outbox, entry);
    TAILQ_INSERT_TAIL(&outbox->retired, entry, link);
    entry->quarantined = quarantined;
    outbox->deferred_count -= entry->was_deferred;
    if (entry->source_bytes != NULL)
        *entry->source_bytes -= entry->size_bytes;
    outbox->quarantined += quarantined;
    outbox->set_aside += quarantined;
    outbox->queued_bytes -= entry->size_bytes;
    outbox->quarantined_bytes += quarantined && entry->on_disk ? entry->size_bytes : 0;
    outbox->unspooled_bytes -= entry->on_disk ? 0 : entry->size_bytes;
    tl_buf_free(&entry->data);
}

/* Runs on a worker. */
static void run_io_batch(uv_work_t *io_batch)
{
    struct tl_outbox *outbox = io_batch->data;
    for (size_t i = 0; i < outbox->ops.count; i++) {
        struct io_op *op = &outbox->ops.items[i];
        struct entry *entry = op->entry;
        if (op->kind == WRITE)
            op->rc = tl_spool_write(outbox->spool, entry->sequence, &entry->data, &op->err);
        else if (op->kind == READ)
            op->rc = tl_spool_read(outbox->spool, entry->sequence, &entry->data, &op->err);
        else if (op->kind == MEASURE_QUARANTINE)
            op->rc = tl_spool_measure_quarantine(outbox->spool, &op->measured_bytes, &op->err);
        else if (entry->quarantined)
            tl_spool_quarantine(outbox->spool, entry->sequence);
        else
            tl_spool_remove(outbox->spool, entry->sequence);
    }
}

static void after_write(struct tl_outbox *outbox, const struct io_op *op)
{
    struct entry *entry = op->entry;
    enum tl_status rc = op->rc;
    assert(entry == outbox->first_unwritten);
    entry->on_disk = rc == TL_OK;
    outbox->first_unwritten = TAILQ_NEXT(entry, link);
    outbox->unwritten_bytes -= entry->size_bytes;
    if (rc != TL_OK && !outbox->disk_failing)
        tl_log("cannot spool; batches are sent from memory, and a crash would lose them.\n"
               "  why: %s\n  fix: make room on that disk, or name another folder with --spool.",
               op->err.msg);
    outbox->disk_failing = rc != TL_OK;
    if (rc != TL_OK)
        outbox->unspooled_bytes += entry->size_bytes;
    else if (outbox->first_unsent != NULL &&
             entry->sequence - outbox->first_unsent->sequence >= TL_UPLINK_WINDOW)
        tl_buf_free(&entry->data); /* It will not be sent soon, and can be read back then. */
}

/* Only a file that was read and found wrong is quarantined. An error of the system, such as EMFILE
 * or EIO, says nothing of the batch, and may pass. */
static void after_failed_read(struct tl_outbox *outbox, const struct io_op *op)
{
    struct entry *entry = op->entry;
    if (op->rc != TL_IO) {
        tl_log("%s; it is set aside, and its launches will show as missing", op->err.msg);
        outbox->set_aside_reason = op->err;
        retire(outbox, entry, op->rc != TL_NOT_FOUND);
        return;
    }
    dequeue(outbox, entry);
    TAILQ_INSERT_TAIL(&outbox->deferred, entry, link);
    if (entry->was_deferred)
        return;
    if (outbox->deferred_count++ == 0)
        tl_log("cannot read a batch; it stays in the spool, and is tried again every %d s.\n"
               "  why: %s\n  fix: if this lasts, check that disk and the limit on open files.",
               RECHECK_MS / 1000, op->err.msg);
    entry->was_deferred = true;
    outbox->set_aside++;
    tl_err_set(&outbox->set_aside_reason, TL_IO, "%s; it will be tried again", op->err.msg);
}

static bool has_files_to_quarantine(const struct tl_outbox *outbox)
{
    const struct entry *entry = TAILQ_FIRST(&outbox->retired);
    while (entry != NULL && !entry->quarantined)
        entry = TAILQ_NEXT(entry, link);
    return entry != NULL;
}

static void after_io_batch(uv_work_t *io_batch, int status)
{
    (void)status;
    struct tl_outbox *outbox = io_batch->data;
    for (size_t i = 0; i < outbox->ops.count; i++) {
        const struct io_op *op = &outbox->ops.items[i];
        if (op->kind == MEASURE_QUARANTINE) {
            /* Entries that were retired meanwhile are not renamed yet, so it missed them. */
            if (op->rc == TL_OK && !has_files_to_quarantine(outbox))
                outbox->quarantined_bytes = op->measured_bytes;
            continue;
        }
        op->entry->lent = false;
        if (op->kind == WRITE)
            after_write(outbox, op);
        else if (op->kind == RETIRE)
            tl_mem_free(op->entry);
        else if (op->rc != TL_OK)
            after_failed_read(outbox, op);
    }
    outbox->ops.count = 0;
    advance(outbox);
}

static void add_io_op(struct tl_outbox *outbox, struct io_op op)
{
    assert(!op.entry->lent);
    op.entry->lent = true;
    TL_VEC_PUSH(&outbox->ops, op);
}

/* Gathers all the disk work there is: the retired entries' files, reads of the batches that fit in
 * the uplink's window, and writes of new batches. */
static void start_io_batch(struct tl_outbox *outbox)
{
    if (outbox->ops.count > 0)
        return;
    for (struct entry *entry; (entry = TAILQ_FIRST(&outbox->retired)) != NULL;) {
        TAILQ_REMOVE(&outbox->retired, entry, link);
        add_io_op(outbox, (struct io_op){.kind = RETIRE, .entry = entry});
    }
    struct entry *entry = outbox->uplink != NULL ? outbox->first_unsent : NULL;
    for (size_t ahead = outbox->unanswered;
         entry != NULL && entry->on_disk && ahead < TL_UPLINK_WINDOW; ahead++) {
        if (entry->data.size == 0)
            add_io_op(outbox, (struct io_op){.kind = READ, .entry = entry});
        entry = TAILQ_NEXT(entry, link);
    }
    for (entry = outbox->first_unwritten; entry != NULL; entry = TAILQ_NEXT(entry, link))
        add_io_op(outbox, (struct io_op){.kind = WRITE, .entry = entry});
    if (outbox->must_measure)
        TL_VEC_PUSH(&outbox->ops, (struct io_op){.kind = MEASURE_QUARANTINE});
    outbox->must_measure = false;
    if (outbox->ops.count > 0)
        uv_queue_work(outbox->loop, &outbox->io_batch, run_io_batch, after_io_batch);
}

static void on_answer(void *user, const tl_send_response *answer)
{
    struct tl_outbox *outbox = user;
    struct entry *entry = TAILQ_FIRST(&outbox->queue);
    assert(outbox->unanswered > 0 && entry != NULL);
    bool refused = answer->outcome == TL_PB(SEND_RESPONSE__OUTCOME__REFUSED);
    if (refused) {
        tl_log("the collector refused batch %" PRIu64 " of the spool, which is set aside: %s",
               entry->sequence, answer->reason);
        tl_err_set(&outbox->set_aside_reason, TL_INVALID, "%s", answer->reason);
    }
    if (*outbox->last_error.msg != '\0')
        tl_log("the collector at %s is storing batches again", outbox->address);
    *outbox->last_error.msg = '\0';
    outbox->backoff_ms = 0;
    if (answer->pause != NULL || answer->burst != NULL)
        outbox->setup->on_command(outbox->setup->user, answer);
    outbox->unanswered--;
    retire(outbox, entry, refused);
    advance(outbox);
}

static void on_retry_timer(uv_timer_t *timer)
{
    struct tl_outbox *outbox = timer->data;
    outbox->backing_off = false;
    advance(outbox);
}

/* Puts the deferred entries back, in front of the unsent ones. */
static void requeue_deferred(struct tl_outbox *outbox)
{
    struct entry *next = outbox->first_unsent, *first = TAILQ_FIRST(&outbox->deferred);
    for (struct entry *entry; (entry = TAILQ_FIRST(&outbox->deferred)) != NULL;) {
        TAILQ_REMOVE(&outbox->deferred, entry, link);
        if (next != NULL)
            TAILQ_INSERT_BEFORE(next, entry, link);
        else
            TAILQ_INSERT_TAIL(&outbox->queue, entry, link);
    }
    outbox->first_unsent = first != NULL ? first : next;
}

/* Quarantined files are measured again, so that deleting them makes room without a restart. */
static void on_recheck_timer(uv_timer_t *timer)
{
    struct tl_outbox *outbox = timer->data;
    outbox->recheck_pending = false;
    outbox->must_measure |= ++outbox->rechecks % RECHECKS_PER_MEASURE == 0;
    requeue_deferred(outbox);
    advance(outbox);
}

static void recheck_if_needed(struct tl_outbox *outbox)
{
    const struct tl_clock *clock = outbox->setup->clock;
    if (outbox->recheck_pending ||
        (TAILQ_EMPTY(&outbox->deferred) && outbox->quarantined_bytes == 0))
        return;
    outbox->recheck_pending = true;
    clock->start_timer(clock, &outbox->recheck_timer, on_recheck_timer,
                       RECHECK_MS * TL_MILLISECOND);
}

static void retry_after(struct tl_outbox *outbox, uint64_t delay_ms)
{
    const struct tl_clock *clock = outbox->setup->clock;
    outbox->backing_off = true;
    clock->start_timer(clock, &outbox->retry_timer, on_retry_timer, delay_ms * TL_MILLISECOND);
}

/* Exponential back-off with jitter. The wait is between half and all of a time that doubles with
 * each failure, so that a cluster's agents do not all return at once. */
static void back_off(struct tl_outbox *outbox)
{
    struct tl_id random = tl_id_random();
    outbox->backoff_ms = TL_MIN(TL_MAX(2 * outbox->backoff_ms, BACKOFF_FIRST_MS),
                                outbox->closing ? BACKOFF_CLOSING_MS : BACKOFF_MAX_MS);
    retry_after(outbox, outbox->backoff_ms - tl_id_prefix(&random) % (outbox->backoff_ms / 2));
}

static void on_uplink_closed(void *user, grpc_status_code status, const char *reason)
{
    (void)status;
    struct tl_outbox *outbox = user;
    outbox->uplink = NULL;
    outbox->unanswered = 0;
    outbox->first_unsent = TAILQ_FIRST(&outbox->queue);
    /* A collector on a Unix socket is stopped along with its agent, so it will not come back. */
    if (outbox->given_up ||
        (outbox->closing && tl_text_starts(outbox->setup->collector, "unix:"))) {
        outbox->given_up = true;
    } else if (!TAILQ_EMPTY(&outbox->queue) && !outbox->reconnecting) {
        if (*outbox->last_error.msg == '\0')
            tl_log("cannot send; batches wait in the spool, and jobs are unaffected.\n"
                   "  why: the collector at %s: %s\n"
                   "  fix: mend that, start the collector if it is away, or correct --collector.",
                   outbox->address, reason);
        tl_err_set(&outbox->last_error, TL_UNAVAILABLE, "the collector at %s: %s", outbox->address,
                   reason);
        outbox->failures++;
        outbox->address_index++;
        back_off(outbox);
    }
    outbox->reconnecting = false;
    advance(outbox);
}

static void connect_to_collector(struct tl_outbox *outbox)
{
    struct tl_arena arena = {0};
    struct tl_strings all;
    struct tl_err ignored;
    tl_addresses_parse(outbox->setup->collector, &arena, &all, &ignored);
    tl_mem_free(outbox->address);
    outbox->address = tl_mem_strdup(all.items[outbox->address_index % all.count]);
    outbox->uplink =
        tl_uplink_open(outbox->rpc, outbox->address,
                       (struct tl_uplink_handler){
                           .on_answer = on_answer, .on_close = on_uplink_closed, .user = outbox});
    tl_arena_free(&arena);
}

/* Connects if needed, and sends written batches that are in memory until the window is full. */
static void send_ready(struct tl_outbox *outbox)
{
    if (outbox->uplink == NULL && outbox->first_unsent != NULL && !outbox->backing_off)
        connect_to_collector(outbox);
    while (outbox->uplink != NULL && outbox->unanswered < TL_UPLINK_WINDOW) {
        struct entry *entry = outbox->first_unsent;
        if (entry == NULL || entry == outbox->first_unwritten || entry->lent ||
            entry->data.size == 0)
            break;
        tl_uplink_send_live(outbox->uplink, &entry->data, entry->wall_origin_ns);
        if (entry->on_disk)
            tl_buf_free(&entry->data);
        outbox->first_unsent = TAILQ_NEXT(entry, link);
        outbox->unanswered++;
    }
}

static void on_closed(uv_handle_t *timer)
{
    struct tl_outbox *outbox = timer->data;
    if (--outbox->open_timers > 0)
        return;
    size_t kept = 0, lost = 0;
    TAILQ_CONCAT(&outbox->queue, &outbox->deferred, link);
    for (struct entry *entry; (entry = TAILQ_FIRST(&outbox->queue)) != NULL; tl_mem_free(entry)) {
        TAILQ_REMOVE(&outbox->queue, entry, link);
        ++*(entry->on_disk ? &kept : &lost);
        tl_buf_free(&entry->data);
    }
    if (kept > 0)
        tl_log("%zu batches stay in %s for the next start", kept, outbox->setup->spool);
    if (lost > 0)
        tl_log("%zu batches are lost: they could be neither spooled nor sent", lost);
    tl_spool_close(outbox->spool);
    tl_mem_free(outbox->ops.items);
    tl_mem_free(outbox->address);
    tl_mem_free(outbox);
}

static void open_timer(struct tl_outbox *outbox, uv_timer_t *timer)
{
    uv_timer_init(outbox->loop, timer);
    timer->data = outbox;
    outbox->open_timers++;
}

static void close_timer(struct tl_outbox *outbox, uv_timer_t *timer)
{
    outbox->setup->clock->stop_timer(outbox->setup->clock, timer);
    uv_close((uv_handle_t *)timer, on_closed);
}

/* Checks the order that the top of this file describes. It walks only the sent entries, which are
 * few however long the queue is. */
static void assert_queue_order(const struct tl_outbox *outbox)
{
    const struct entry *entry = TAILQ_FIRST(&outbox->queue), *unwritten = outbox->first_unwritten;
    assert(outbox->unanswered <= (outbox->uplink != NULL ? TL_UPLINK_WINDOW : 0));
    for (size_t i = 0; i < outbox->unanswered; i++) {
        assert(entry != NULL && entry != unwritten && !entry->lent);
        entry = TAILQ_NEXT(entry, link);
    }
    assert(entry == outbox->first_unsent);
    assert(unwritten == NULL || (entry != NULL && entry->sequence <= unwritten->sequence));
    assert((unwritten == NULL) == (outbox->unwritten_bytes == 0));
}

static void advance(struct tl_outbox *outbox)
{
    assert_queue_order(outbox);
    const struct entry *oldest = TAILQ_FIRST(&outbox->queue);
    if (oldest == NULL || !oldest->was_deferred)
        outbox->acknowledged_before = oldest != NULL ? oldest->sequence : outbox->next_sequence;
    outbox->given_up |= outbox->closing && oldest == NULL && TAILQ_EMPTY(&outbox->deferred);
    recheck_if_needed(outbox);
    if (!outbox->given_up)
        send_ready(outbox);
    else if (outbox->uplink != NULL)
        tl_uplink_cancel(outbox->uplink);
    start_io_batch(outbox);
    if (!outbox->closing) {
        outbox->setup->on_change(outbox->setup->user);
    } else if (outbox->given_up && outbox->uplink == NULL && outbox->ops.count == 0) {
        tl_rpc_close(outbox->rpc);
        close_timer(outbox, &outbox->retry_timer);
        close_timer(outbox, &outbox->recheck_timer);
        close_timer(outbox, &outbox->close_timer);
    }
}

enum tl_status tl_outbox_open(uv_loop_t *loop, const struct tl_outbox_setup *setup,
                              struct tl_outbox **out, struct tl_err *err)
{
    struct tl_spool *spool;
    struct tl_spool_contents contents;
    *out = NULL;
    enum tl_status rc = tl_spool_open(setup->spool, &spool, &contents, err);
    if (rc != TL_OK)
        return rc;
    struct tl_outbox *outbox = *out = tl_mem_calloc(1, sizeof *outbox);
    *outbox = (struct tl_outbox){.setup = setup,
                                 .loop = loop,
                                 .spool = spool,
                                 .next_sequence = contents.next_sequence,
                                 .acknowledged_before = contents.batches.count > 0
                                                            ? contents.batches.items[0].sequence
                                                            : contents.next_sequence,
                                 .quarantined_bytes = contents.quarantined_bytes,
                                 .rpc = tl_rpc_open(loop)};
    struct tl_id random = tl_id_random(); /* A random start spreads agents over the collectors. */
    outbox->address_index = tl_id_prefix(&random) >> 1;
    TAILQ_INIT(&outbox->queue);
    TAILQ_INIT(&outbox->retired);
    TAILQ_INIT(&outbox->deferred);
    for (size_t i = 0; i < contents.batches.count; i++)
        enqueue(outbox, contents.batches.items[i].sequence, contents.batches.items[i].size_bytes)
            ->on_disk = true;
    tl_mem_free(contents.batches.items);
    open_timer(outbox, &outbox->retry_timer);
    open_timer(outbox, &outbox->recheck_timer);
    open_timer(outbox, &outbox->close_timer);
    outbox->io_batch.data = outbox;
    retry_after(outbox, 0); /* Sending starts on the loop's next turn. */
    return TL_OK;
}

static size_t bucket_of(const tl_source *source)
{
    return tl_hash(0, source->id.data, source->id.len) % SOURCE_BUCKETS;
}

void tl_outbox_add(struct tl_outbox *outbox, const tl_batch *batch)
{
    struct tl_buf data = {0};
    struct tl_arena arena = {0};
    uint64_t wall_origin_ns = tl_wall_origin_ns(outbox->setup->clock);
    outbox->setup->on_add(outbox->setup->user, batch);
    tl_message_pack(outbox->setup->withholds_source ? tl_withhold(&arena, batch) : batch, &data);
    tl_arena_free(&arena);
    struct entry *entry = enqueue(outbox, outbox->next_sequence++, data.size);
    entry->data = data;
    entry->wall_origin_ns = wall_origin_ns;
    entry->source_bytes = &outbox->bytes_by_source[bucket_of(batch->source)];
    *entry->source_bytes += entry->size_bytes;
    outbox->unwritten_bytes += entry->size_bytes;
    if (outbox->first_unwritten == NULL)
        outbox->first_unwritten = entry;
    send_ready(outbox);
    start_io_batch(outbox);
}

static uint64_t spool_bytes(const struct tl_outbox *outbox)
{
    return outbox->queued_bytes + outbox->quarantined_bytes;
}

/* The thresholds are explained at enum tl_shedding. `own_bytes` is the source's part of
 * `used_bytes`. */
static enum tl_shedding shedding_at(uint64_t used_bytes, uint64_t own_bytes, uint64_t limit_bytes)
{
    uint64_t sixteenth = limit_bytes / 16;
    return used_bytes >= limit_bytes                                          ? TL_SHED_EVERYTHING
           : used_bytes >= sixteenth * (own_bytes >= sixteenth / 4 ? 14 : 15) ? TL_SHED_LAUNCHES
           : used_bytes >= sixteenth * 12                                     ? TL_SHED_RAW
                                                                              : TL_SHED_NOTHING;
}

/* The batches that the disk refused have a limit of their own, and the fuller of the two
 * decides. */
static enum tl_shedding shedding_for(const struct tl_outbox *outbox, uint64_t own_bytes)
{
    return TL_MAX(shedding_at(spool_bytes(outbox), own_bytes, outbox->setup->spool_bytes_max),
                  shedding_at(outbox->unspooled_bytes, own_bytes, UNSPOOLED_BYTES_MAX));
}

enum tl_shedding tl_outbox_shedding(const struct tl_outbox *outbox, const tl_source *source)
{
    uint64_t own_bytes = source != NULL ? outbox->bytes_by_source[bucket_of(source)] : 0;
    for (size_t i = 0; source == NULL && i < SOURCE_BUCKETS; i++)
        own_bytes = TL_MAX(own_bytes, outbox->bytes_by_source[i]);
    return shedding_for(outbox, own_bytes);
}

struct tl_outbox_state tl_outbox_state(const struct tl_outbox *outbox)
{
    const struct entry *unwritten = outbox->first_unwritten;
    return (struct tl_outbox_state){
        .shedding = shedding_for(outbox, 0),
        .disk_is_behind = outbox->unwritten_bytes >= UNWRITTEN_BYTES_MAX,
        .acknowledged_before = outbox->acknowledged_before,
        .spooled_before = unwritten != NULL ? unwritten->sequence : outbox->next_sequence,
        .next_sequence = outbox->next_sequence,
        .failures = outbox->failures,
        .last_error = outbox->last_error.msg,
        .spool_bytes = spool_bytes(outbox),
        .quarantined = outbox->quarantined,
        .deferred = outbox->deferred_count,
        .set_aside = outbox->set_aside,
        .set_aside_reason = outbox->set_aside_reason.msg,
        .disk_failing = outbox->disk_failing,
    };
}

void tl_outbox_retry_now(struct tl_outbox *outbox)
{
    if (outbox->backing_off)
        retry_after(outbox, 0);
}

void tl_outbox_reconnect(struct tl_outbox *outbox)
{
    outbox->reconnecting = outbox->uplink != NULL;
    if (outbox->reconnecting)
        tl_uplink_cancel(outbox->uplink);
    tl_outbox_retry_now(outbox);
}

static void on_close_timer(uv_timer_t *timer)
{
    struct tl_outbox *outbox = timer->data;
    outbox->given_up = true;
    advance(outbox);
}

void tl_outbox_close(struct tl_outbox *outbox, uint64_t wait_ns)
{
    const struct tl_clock *clock = outbox->setup->clock;
    assert(!outbox->closing);
    outbox->closing = true;
    outbox->backing_off = false;
    clock->stop_timer(clock, &outbox->retry_timer);
    clock->start_timer(clock, &outbox->close_timer, on_close_timer, wait_ns);
    advance(outbox);
}
