/* collector/query/query.h: the functions that answer the collector's unary methods, and the context
 * that they run in. Each folder below holds a group of methods, and the files here are what the
 * groups share.
 * Threading: a query runs on one worker from start to end, and blocks on the disk. Many queries may
 * run at once, each with its own reader and arena. */
#ifndef TL_COLLECTOR_QUERY_QUERY_H
#define TL_COLLECTOR_QUERY_QUERY_H
#include "base/clock.h"
#include "collector/policies.h"
#include "storage/reader.h"

struct tl_job_index;
struct tl_prices;
struct tl_quotas;
struct tl_store;

/* The caller owns all of it. A failed read does not fail the function that made it: that function
 * sees no data, and closing the reader reports the error. */
struct tl_query {
    struct tl_reader *reader; /* One snapshot. NULL for a method that opens its own, or none. */
    struct tl_arena *arena;
    struct tl_err *err;
    const struct tl_policies *policies;
    struct tl_store *store;
    const tl_rights *rights; /* Of the caller. NULL for the collector's own queries. */
    /* The reader keeps to it by itself. A method that writes takes its team from it. */
    const struct tl_team_view *view;
    struct tl_quotas *quotas;
    const char *credentials;        /* The folder of --tls, or NULL. */
    const struct tl_clock *clock;   /* The same as the store's. */
    const struct tl_prices *prices; /* NULL if there are none. */
    const char *cache_dir;     /* For run_cache.h, which also needs `view`. NULL for no cache. */
    struct tl_job_index *jobs; /* Speeds up selecting by job, if it is not NULL. */
};

/* Fills in an empty response, which then points into the request, the reader and the arena. Returns
 * TL_INVALID if the request is at fault. */
typedef enum tl_status tl_query_fn(struct tl_query *query, const void *request, void *response);

/* In audit.c. */
tl_query_fn tl_query_audit;
/* In kernels/. */
tl_query_fn tl_query_kernels, tl_query_tree, tl_query_heat;
/* In builds/. */
tl_query_fn tl_query_show, tl_query_compiles, tl_query_stage, tl_query_compare, tl_query_accesses;
/* In findings/. */
tl_query_fn tl_query_findings, tl_query_mute;
/* In judge/. */
tl_query_fn tl_query_diff, tl_query_pair, tl_query_why, tl_query_regressions, tl_query_hosts,
    tl_query_status, tl_query_trend, tl_query_collectives;
/* In fleet/. */
tl_query_fn tl_query_fleet, tl_query_upgrade;
/* In timeline/. */
tl_query_fn tl_query_timeline;
/* In runs/. */
tl_query_fn tl_query_runs, tl_query_launches, tl_query_archive, tl_query_search, tl_query_jobs;
tl_query_fn tl_query_tables, tl_query_steps, tl_query_rates;
/* In admin/. */
tl_query_fn tl_query_burst, tl_query_collectors, tl_query_delete, tl_query_pause, tl_query_pin,
    tl_query_tokens, tl_query_verify, tl_query_restore_shared, tl_query_teams;

#endif
