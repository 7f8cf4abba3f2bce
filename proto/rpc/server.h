/* proto/rpc/server.h: accepts gRPC calls and hands each to the route with its method's name. */
#ifndef TL_PROTO_RPC_SERVER_H
#define TL_PROTO_RPC_SERVER_H
#include "proto/rpc/call.h"

struct tl_server;

struct tl_route {
    const char *method;
    void (*accept)(void *user, struct tl_call *call); /* Must call tl_call_handle. */
    void *user;
};

struct tl_server *tl_server_new(struct tl_rpc *rpc);
void tl_server_route(struct tl_server *server, struct tl_route route);
/* Appends the address to `bound`, with the port filled in if it was 0. There is no TLS, so an
 * address that other machines can reach is refused unless `insecure` is set. */
enum tl_status tl_server_listen(struct tl_server *server, const char *address, bool insecure,
                                struct tl_buf *bound, struct tl_err *err);
void tl_server_start(struct tl_server *server);
/* Whether any call has been open since this was last asked. */
bool tl_server_was_busy(struct tl_server *server);
/* Cancels every call. When the last has closed, frees the server and calls `closed(user)`. */
void tl_server_close(struct tl_server *server, void (*closed)(void *user), void *user);

#endif
