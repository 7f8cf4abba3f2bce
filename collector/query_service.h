/* collector/query_service.h: serves Query, on workers, each request from one snapshot. */
#ifndef TL_COLLECTOR_QUERY_SERVICE_H
#define TL_COLLECTOR_QUERY_SERVICE_H
#include "collector/policies.h"
#include "proto/rpc/server.h"
#include "storage/db.h"

struct tl_query_service;

struct tl_query_service *tl_query_service_new(uv_loop_t *loop, struct tl_server *server,
                                              struct tl_db *db, const struct tl_policies *policies);
void tl_query_service_free(struct tl_query_service *service); /* Once the loop has ended. */

#endif
