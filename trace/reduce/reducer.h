/* trace/reduce/reducer.h: turns one source's launches and events into one stream of numbered
 * batches. The agent and the importer both use it.
 *
 * It does no I/O and reads no clock. The same calls give the same bytes, which is what lets an
 * import be resumed.
 *
 * Ownership: the caller frees the reducer. What is added is copied, unless a comment says
 * otherwise.
 * Threading: one caller at a time. */
#ifndef TL_TRACE_REDUCE_REDUCER_H
#define TL_TRACE_REDUCE_REDUCER_H
#include "base/hash.h"
#include "model/codes.h"
#include "model/launch.h"
#include "model/profile.h"

enum {
    TL_SITES_MAX_DEFAULT = 8192,
    /* Raise it with any change that makes the same launches fall into other batches. An import that
     * another version began is then resumed by its count of launches. */
    TL_BATCHING_VERSION = 1,
};

struct tl_reducer;

/* Which launches are timed only in bursts. */
enum tl_sampled { TL_NOTHING_SAMPLED, TL_MEMSETS_SAMPLED, TL_ALL_SAMPLED };

/* The pointers are borrowed until the reducer is freed. The source and the codes may grow
 * meanwhile. */
struct tl_reducer_setup {
    struct tl_id stream;
    tl_source *source;
    const struct tl_codes *codes;
    size_t sites_max;
    void (*emit)(void *user, const tl_batch *batch); /* Borrows the batch for the call. */
    void *user;
};

struct tl_reducer *tl_reducer_new(struct tl_reducer_setup setup);
/* Holds the launch until the next flush. Its code must be in the setup's `codes`. A launch with a
 * missing or impossible start or duration is counted as untimed. So is one whose end the flush
 * finds too late (late_ends.h), and a gap then says so. */
void tl_reducer_add(struct tl_reducer *reducer, const struct tl_launch *launch);
/* Like `count` calls of tl_reducer_add for launches that run back to back, at the cost of one. All
 * of them count in the window of the first. Add series in order of start, and flush without
 * `keep_raw`. A reducer takes either series or single launches. */
void tl_reducer_add_series(struct tl_reducer *reducer, const struct tl_launch *first,
                           uint64_t count);
/* Events and blobs go out in batches of their own, when such a batch is full or at the next
 * flush. */
void tl_reducer_add_event(struct tl_reducer *reducer, const tl_event *event);
void tl_reducer_add_blob(struct tl_reducer *reducer, const tl_blob *blob);
/* Gaps with the same reason are merged until the next flush, and keep the first one's detail. */
void tl_reducer_add_gap(struct tl_reducer *reducer, const tl_gap *gap);
/* Adds a gap which says that launches from about `at_ns` were counted without their times, and
 * why. */
void tl_reducer_add_timing_fault(struct tl_reducer *reducer, uint64_t at_ns, const char *detail);
/* Adds a gap which says what was left out for being past a limit. */
void tl_reducer_add_left_out(struct tl_reducer *reducer, const char *what);
/* Sets the source's own count of its launches so far. The collector compares it with what it has
 * stored, to detect losses. */
void tl_reducer_set_seen(struct tl_reducer *reducer, uint64_t launches_seen);
/* Adds steps that ended at `at_ns`, with their work, or what the host did until then. */
void tl_reducer_add_steps(struct tl_reducer *reducer, uint64_t at_ns, struct tl_activity steps);
/* `progress` goes out with the next flush, and is borrowed until then. */
void tl_reducer_set_progress(struct tl_reducer *reducer, tl_source_progress *progress,
                             uint32_t exit_status);

/* Says that time will pass unobserved, so it does not count as idle and the next launches have no
 * predecessor. Flush first. */
void tl_reducer_break(struct tl_reducer *reducer);
/* Says that the coming launches of the sampled kinds form a new burst. Flush first. */
void tl_reducer_begin_burst(struct tl_reducer *reducer, enum tl_sampled sampled);
/* Says that tracing operators slowed the job in this time, which has no end yet if that is 0. It
 * replaces the time that was last given, so flush before a new one. */
void tl_reducer_set_slowed(struct tl_reducer *reducer, uint64_t start_ns, uint64_t end_ns);
/* Says that, between these instants, the source did `multiple` times what it did in the last burst.
 * If no burst is known, this adds a gap instead. */
void tl_reducer_add_extrapolated(struct tl_reducer *reducer, uint64_t start_ns, uint64_t end_ns,
                                 double multiple);

bool tl_reducer_is_full(const struct tl_reducer *reducer); /* If so, it is time to flush. */
/* Whether it holds anything that has not been emitted, or has not emitted its first batch. */
bool tl_reducer_has_pending(const struct tl_reducer *reducer);
/* Emits at least one batch, each under TL_BATCH_BYTES_MAX. The last one carries `end` and the gaps.
 * Without `keep_raw`, the batches have rollups but no launch chunks. */
void tl_reducer_flush(struct tl_reducer *reducer, bool keep_raw, tl_source_end end);
/* Drops the launches that it holds, and records them as a gap. Returns how many there were. */
size_t tl_reducer_discard(struct tl_reducer *reducer, tl_gap_reason reason);
void tl_reducer_free(struct tl_reducer *reducer); /* Accepts NULL. */

#endif
