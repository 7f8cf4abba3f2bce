/* agent/listener.h: the agent's Unix socket. A connection is either a source, whose frames go to a
 * session, or a watcher: a `tlens run` that asks to be told when its run has been stored. The
 * listener owns the connections and their sessions.
 * Threading: the loop's thread. */
#ifndef TL_AGENT_LISTENER_H
#define TL_AGENT_LISTENER_H
#include "agent/session.h"

/* Beside a shared socket, a symbolic link with this suffix holds the agent's --collector. */
#define TL_COLLECTOR_LINK_SUFFIX ".collector"

struct tl_listener;

/* Borrows `path` and `setup` until it has closed. The caller owns *out, NULL on failure. */
enum tl_status tl_listener_open(uv_loop_t *loop, const char *path, bool for_all_users,
                                const struct tl_session_setup *setup, struct tl_listener **out,
                                struct tl_err *err);
/* Flushes the sessions that are due, answers watchers, and pauses or resumes reading as the outbox
 * needs. Call it on every tick, and whenever the outbox has changed. */
void tl_listener_poll(struct tl_listener *listener);
/* Passes an acknowledgement's commands on to those of the run's sources that have not had them. */
void tl_listener_command(struct tl_listener *listener, const tl_send_response *answer);
bool tl_listener_is_busy(const struct tl_listener *listener); /* Whether anything is connected. */
/* Reads all that the sources have already sent, then calls `closed(user)` and frees itself. */
void tl_listener_close(struct tl_listener *listener, void (*closed)(void *user), void *user);

#endif
