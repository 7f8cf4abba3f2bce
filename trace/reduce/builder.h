/* trace/reduce/builder.h: fills one batch from launches: their rollups by window, their raw
 * columns, and the sites, codes and tags that these refer to. Only the reducer uses it.
 *
 * Ownership: the caller frees the builder, which owns the batch.
 * Threading: one caller at a time. */
#ifndef TL_TRACE_REDUCE_BUILDER_H
#define TL_TRACE_REDUCE_BUILDER_H
#include "model/codes.h"
#include "model/profile.h"
#include "trace/reduce/held.h"
#include "trace/reduce/sites.h"

struct tl_builder;

/* What the builder looked up for a launch. It is valid until the builder is freed. */
struct tl_site_assignment {
    const struct tl_site_key *site;
    const tl_code *code;
    bool is_trial;
};

/* Borrows `codes` and `sites` until it is freed. */
struct tl_builder *tl_builder_new(const struct tl_codes *codes, struct tl_sites *sites,
                                  bool keep_raw);
/* Launches must come in order of start, and their forms must last until the builder is freed.
 * `activity` is what this launch adds to its window. */
const struct tl_site_assignment *tl_builder_add(struct tl_builder *builder,
                                                const struct tl_held_launch *launch,
                                                const struct tl_previous *previous,
                                                struct tl_busy_time activity);
void tl_builder_mark_slowed(struct tl_builder *builder); /* The launch that was added last. */
/* Adds `count` more launches like `first`, which was the last to be added. They follow it back to
 * back, and count in its window. Only for a builder without raw launches. */
void tl_builder_add_rest(struct tl_builder *builder, const struct tl_held_launch *first,
                         uint64_t count, const struct tl_previous *previous,
                         struct tl_busy_time activity);
/* Call these two only after the last launch. */
void tl_builder_add_activity(struct tl_builder *builder, uint64_t at_ns, uint32_t gpu,
                             struct tl_activity activity);
void tl_builder_add_extrapolated(struct tl_builder *builder, uint64_t at_ns, uint32_t gpu,
                                 const struct tl_site_key *site,
                                 struct tl_extrapolated extrapolated);
/* An upper bound on the packed size of all that has been added. */
size_t tl_builder_size_max(const struct tl_builder *builder);
/* Returns the batch, for the caller to add the source, gaps and number. Call once. */
tl_batch *tl_builder_finish(struct tl_builder *builder);
void tl_builder_free(struct tl_builder *builder);

#endif
