/* trace/reduce/sites.h: groups one process's launches into sites, and bounds the number of sites. A
 * site is a place in the job's loop, such as one matmul of a layer.
 *
 * The most exact kind, a "full" site, is identified by what ran (the code), what the job was doing
 * (the tag), the size (grid and block), and the kernel before it on the stream (the predecessor).
 * If a code's predecessor or size keeps changing (cardinality.h), its sites first drop the
 * predecessor, and then widen the size to a range between powers of two.
 *
 * Each kind of site also has a cap. Beyond it, a new site loses its tag, then its predecessor, then
 * its exact size, and at last everything but its code. Every launch gets a site, so totals stay
 * exact.
 *
 * Ownership: the caller frees the table. It keeps only the ids, since a ragged job leaves behind
 * thousands of sites that it never uses again.
 * Threading: one caller at a time. */
#ifndef TL_TRACE_REDUCE_SITES_H
#define TL_TRACE_REDUCE_SITES_H
#include "model/codes.h"
#include "trace/reduce/cardinality.h"

/* Makes the launch its stream's predecessor, if it is a kernel. Call after assigning its site. */
void tl_previous_update(struct tl_previous *previous, const struct tl_launch *launch,
                        const tl_code *code);

/* A site as a plain value. Its id is a hash of `parts`. Ids are stored, so their layout must not
 * change. */
struct tl_site_key {
    uint64_t id;
    struct tl_site_parts {
        uint64_t code;
        uint64_t size; /* The bytes of a copy or memset, or the lower bound of a range of sizes. */
        uint64_t tag;
        uint32_t grid[3], block[3];
        struct tl_previous previous;
        uint64_t detail;
    } parts;
};

/* The caller sets the first two fields, and zeroes the rest. The table holds at most four times
 * `sites_max` sites. */
struct tl_sites {
    size_t sites_max;
    /* Keep even arguments that vary. Imports do, because a trace's shapes tell a launch's work. */
    bool keeps_arguments;
    struct {
        size_t full, full_tagged, no_previous, ranges, coarse_tagged;
    } counts;
    struct tl_cardinality cardinality;
    struct tl_codes scope_tags; /* Copies of launches' tags without their arguments. */
    struct tl_map ids;
};

/* `tag` is the launch's tag, or NULL. The site may get a different tag, which is in
 * `scope_tags`. */
struct tl_site_key tl_sites_assign(struct tl_sites *sites, const struct tl_launch *launch,
                                   const struct tl_previous *previous, const tl_tag *tag);
/* Like tl_sites_assign, but ignores cardinality: returns the most exact site that the caps
 * allow. */
struct tl_site_key tl_sites_find(struct tl_sites *sites, const struct tl_launch *launch,
                                 const struct tl_previous *previous, bool trial);
/* What a timed launch at this site adds to its rollup's `blocks`. */
uint64_t tl_site_blocks(const struct tl_site_key *site, const struct tl_launch *launch);
/* The site as a batch describes it, made in `arena`. */
tl_site *tl_site_message(struct tl_arena *arena, const struct tl_site_key *key);
void tl_sites_free(struct tl_sites *sites);

#endif
