/* collector/pauses.h: serves Ingest.Pause, and remembers each run's latest order.
 * Threading: the loop's thread. */
#ifndef TL_COLLECTOR_PAUSES_H
#define TL_COLLECTOR_PAUSES_H
#include "base/map.h"
#include "proto/messages.h"
#include "proto/rpc/server.h"

/* Starts zeroed. */
struct tl_pauses {
    struct tl_map by_run;
    struct tl_arena arena;
};

void tl_pauses_serve(struct tl_pauses *pauses, struct tl_server *server);
tl_pause_response *tl_pauses_find(const struct tl_pauses *pauses, uint64_t run_hash); /* Or NULL. */
void tl_pauses_free(struct tl_pauses *pauses);

#endif
