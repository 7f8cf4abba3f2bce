/* collector/query/query.h: the answers to the methods of Query, Inspect and Judge. They block on
 * the disk.
 */
#ifndef TL_COLLECTOR_QUERY_QUERY_H
#define TL_COLLECTOR_QUERY_QUERY_H
#include "collector/policies.h"
#include "storage/reader.h"

struct tl_store;

struct tl_query {
    struct tl_reader *reader; /* NULL for a call that reads nothing, or has its own. */
    struct tl_arena *arena;
    struct tl_err *err;
    const struct tl_policies *policies;
    struct tl_store *store;
};

/* Fills in an empty response, which then points into the request, the reader and the arena.
 * TL_INVALID if the request is at fault. */
typedef enum tl_status tl_query_fn(struct tl_query *query, const void *request, void *response);

tl_query_fn tl_query_runs, tl_query_kernels, tl_query_launches;
tl_query_fn tl_query_show, tl_query_compiles, tl_query_tree, tl_query_stage, tl_query_archive;
tl_query_fn tl_query_findings, tl_query_mute, tl_query_accesses;
tl_query_fn tl_query_verify, tl_query_pin, tl_query_delete, tl_query_pause;
tl_query_fn tl_query_tokens, tl_query_collectors;
tl_query_fn tl_query_search, tl_query_heat, tl_query_timeline;
tl_query_fn tl_query_diff, tl_query_regressions, tl_query_hosts, tl_query_status;

#endif
