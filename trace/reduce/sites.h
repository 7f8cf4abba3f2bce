/* trace/reduce/sites.h: gives each of one source's launches its site, within a cap.
 *
 * Past the cap, a new site loses its predecessor; past half as many again, its grid and block too.
 * Sites with a tag have a cap of their own, past which they lose it, unless they are trials.
 * No launch is ever left without a site, so totals stay exact. */
#ifndef TL_TRACE_REDUCE_SITES_H
#define TL_TRACE_REDUCE_SITES_H
#include "base/map.h"
#include "proto/launch.h"
#include "proto/messages.h"

/* The kernel before a launch on its stream. Copies and memsets are passed over: cuBLAS puts the
 * same memset before kernels that do quite different work. All zero if there was none. */
struct tl_previous {
    uint64_t code;
    uint32_t grid[3];
    uint32_t unused; /* Fills what would be padding, as the bytes are hashed. */
};

/* Call for each launch of the stream, after its site has been found. */
void tl_previous_follow(struct tl_previous *previous, const struct tl_launch *launch,
                        const tl_code *code);

/* Starts zeroed, apart from the cap. */
struct tl_sites {
    size_t sites_max, tagged;
    struct tl_map by_id;
    struct tl_arena arena;
};

tl_site *tl_sites_find(struct tl_sites *sites, const struct tl_launch *launch,
                       const struct tl_previous *previous, bool trial);
void tl_sites_free(struct tl_sites *sites);

#endif
