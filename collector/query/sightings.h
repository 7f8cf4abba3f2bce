/* collector/query/sightings.h: one run's findings, joined over its sources, each with its key. */
#ifndef TL_COLLECTOR_QUERY_SIGHTINGS_H
#define TL_COLLECTOR_QUERY_SIGHTINGS_H
#include "collector/query/selection.h"

struct tl_sightings {
    tl_finding_row **items; /* Without their history. */
    size_t count;
    uint64_t checks, checks_complete, unprinted;
};

/* `filter` may narrow it to a host or a rank. */
struct tl_sightings tl_sightings_read(struct tl_query *query, const tl_run *run,
                                      const tl_filter *filter);

#endif
