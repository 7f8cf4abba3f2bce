/* collector/access.h: who may make which call over TLS. Other listeners trust whoever reaches them.
 * Threading: the loop's thread. The tokens are read again on a worker. */
#ifndef TL_COLLECTOR_ACCESS_H
#define TL_COLLECTOR_ACCESS_H
#include "proto/rpc/server.h"
#include "proto/tokens.h"

struct tl_token_reading {
    struct tl_arena arena;
    struct tl_tokens tokens;
    enum tl_status rc;
    struct tl_err err;
};

/* Starts zeroed, apart from the first. */
struct tl_access {
    const char *dir; /* NULL without TLS. */

    struct tl_server *server; /* NULL once it is closing. */
    struct tl_token_reading now, next;
    uv_work_t work; /* Its `data` is set while it runs. */
};

enum tl_status tl_access_start(struct tl_access *access, struct tl_server *server,
                               struct tl_err *err);
/* If a token has lost a role, every open call is cancelled: agents then show theirs again. */
void tl_access_reload(struct tl_access *access, uv_loop_t *loop);
void tl_access_free(struct tl_access *access); /* Once the loop has ended. */

#endif
