/* trace/reduce/burst_sample.h: records what a sampled source did in its last burst, and
 * extrapolates from that to the time until the next burst. Only the reducer uses it.
 *
 * Ownership: the caller frees the sample.
 * Threading: one caller at a time. */
#ifndef TL_TRACE_REDUCE_BURST_SAMPLE_H
#define TL_TRACE_REDUCE_BURST_SAMPLE_H
#include "base/mem.h"
#include "trace/reduce/builder.h"

/* Zero it to start. */
struct tl_burst_sample {
    TL_VEC(struct tl_burst_sample_site *) sites;
    TL_VEC(struct tl_burst_sample_gpu) gpus;
    /* The time that is still to be extrapolated, with one slice for each window. */
    TL_VEC(struct tl_burst_sample_slice) slices;
    size_t slices_done, sites_done; /* Where to resume after a batch has filled up. */
    double multiple_done;           /* The sum of the multiples extrapolated so far. */

    struct tl_map by_key;
    struct tl_arena arena;
};

/* Adds a launch of the burst. `activity` is NULL if
 * the GPU is also observed between bursts, so that its activity needs no extrapolation. */
void tl_burst_sample_add(struct tl_burst_sample *sample, const struct tl_site_key *site,
                         const struct tl_launch *launch, const struct tl_busy_time *activity);
/* Records that, between these instants, the source did `multiple` times what it did in the
 * burst. */
void tl_burst_sample_repeat(struct tl_burst_sample *sample, uint64_t start_ns, uint64_t end_ns,
                            double multiple);
/* Adds the extrapolated launches to the builder until that reaches `size_max`. Returns true when
 * all are added; otherwise, call again with a new builder. */
bool tl_burst_sample_estimate(struct tl_burst_sample *sample, struct tl_builder *builder,
                              size_t size_max);
/* Leaves the sample empty and ready for reuse. */
void tl_burst_sample_free(struct tl_burst_sample *sample);

#endif
