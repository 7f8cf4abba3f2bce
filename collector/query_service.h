/* collector/query_service.h: serves the methods that have a handler in collector/methods.c. Each
 * request runs on a worker, and reads one snapshot.
 * Threading: the loop's thread. */
#ifndef TL_COLLECTOR_QUERY_SERVICE_H
#define TL_COLLECTOR_QUERY_SERVICE_H
#include "collector/policies.h"
#include "collector/prices.h"
#include "net/rpc/server.h"
#include "storage/store.h"

/* Each query copies these when it starts, so a reload does not affect it. */
struct tl_query_settings {
    uint64_t limit_bytes; /* Of what a query reads, and of the memory that it holds. */
    struct tl_policies policies;
    struct tl_quotas *quotas; /* The rest are as in struct tl_query. */
    const char *credentials;
    struct tl_prices prices;
    const char *cache_dir;
};

struct tl_query_service;

/* Borrows its arguments until it is freed. */
struct tl_query_service *tl_query_service_new(uv_loop_t *loop, struct tl_server *server,
                                              struct tl_store *store,
                                              const struct tl_query_settings *settings);
void tl_query_service_free(struct tl_query_service *service); /* Once the loop has ended. */

#endif
