/* collector/ingest_service.h: serves Ingest.Send.
 *
 * One worker writes at a time. Whatever arrives meanwhile, on any call, goes into its next write
 * and shares that sync. When too much is waiting, calls are not read, which pushes back. */
#ifndef TL_COLLECTOR_INGEST_SERVICE_H
#define TL_COLLECTOR_INGEST_SERVICE_H
#include "proto/rpc/server.h"
#include "storage/db.h"

struct tl_ingest_service;

struct tl_ingest_service *tl_ingest_service_new(uv_loop_t *loop, struct tl_server *server,
                                                struct tl_db *db);
void tl_ingest_service_free(struct tl_ingest_service *service); /* Once the loop has ended. */

#endif
