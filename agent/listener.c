/* Accepts connections, splits their input into frames, and routes each frame. While the outbox's
 * disk is behind, it stops reading from sources, whose own buffers then fill. */
#include "agent/listener.h"

#include <poll.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "agent/naming.h"
#include "base/log.h"
#include "base/socket.h"

enum { READ_BYTES = 256 << 10, BACKLOG = 1024, CONNECTIONS_MAX = 1024 };

/* The state of a connection that is a watcher. */
struct watch {
    char run[TL_RUN_BYTES_MAX + 1]; /* "" if the connection is not a watcher. */
    struct tl_frame_drained counts;
    enum {
        WATCHING,
        DRAIN_REQUESTED, /* Sources that have connected may not have been accepted yet. */
        READING_SOURCES, /* Sources that have ended may have frames left in their sockets. */
        SENDING,         /* The outbox still has batches below `until_sequence`. */
    } stage;
    uint64_t until_sequence;
    uint64_t failures, set_aside; /* The outbox's counts earlier, to tell whether they grew. */
};

struct connection {
    uv_pipe_t pipe;
    struct tl_listener *listener;
    struct tl_arena arena;
    struct tl_socket_peer peer;
    struct tl_buf input;
    struct tl_session *session;
    uint64_t pause_ns, burst_ns; /* When the last of each that the source got was ordered. */
    struct watch watch;
    LIST_ENTRY(connection) link;
};

struct tl_listener {
    uv_pipe_t pipe;
    uv_timer_t poll_timer;
    size_t handles; /* The two above and the connections. The listener is freed at zero. */
    const struct tl_session_setup *setup;
    LIST_HEAD(, connection) connections;
    bool full, paused, closing;
    void (*closed)(void *user);
    void *user;
};

static void release(struct tl_listener *listener)
{
    if (--listener->handles > 0)
        return;
    if (listener->closed != NULL)
        listener->closed(listener->user);
    tl_mem_free(listener);
}

static void on_own_handle_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static void on_connection_closed(uv_handle_t *pipe)
{
    struct connection *connection = pipe->data;
    release(connection->listener);
    tl_buf_free(&connection->input);
    tl_arena_free(&connection->arena);
    tl_mem_free(connection);
}

static void on_poll_timer(uv_timer_t *timer)
{
    struct tl_listener *listener = timer->data;
    struct connection *connection;
    LIST_FOREACH(connection, &listener->connections, link)
    if (connection->watch.stage == DRAIN_REQUESTED)
        connection->watch.stage = READING_SOURCES;
    tl_listener_poll(listener);
}

/* Polls after one turn of the loop, by which time every waiting connection has been accepted. */
static void poll_soon(struct tl_listener *listener)
{
    if (!listener->closing)
        uv_timer_start(&listener->poll_timer, on_poll_timer, 1, 0);
}

static void close_connection(struct connection *connection)
{
    if (connection->session != NULL)
        tl_session_close(connection->session, connection->listener->closing);
    LIST_REMOVE(connection, link);
    uv_close((uv_handle_t *)&connection->pipe, on_connection_closed);
    poll_soon(connection->listener);
}

static int fd_of(const struct connection *connection)
{
    int fd = -1;
    uv_fileno((const uv_handle_t *)&connection->pipe, &fd);
    return fd;
}

/* A watcher is sent only one or two small frames, so its socket always has room for them. */
static void reply(struct connection *connection, enum tl_frame_type type, const char *text)
{
    struct tl_frame_drained *counts = &connection->watch.counts;
    struct tl_frame frame = {.magic = TL_FRAME_MAGIC,
                             .version = TL_FRAME_VERSION,
                             .type = (uint16_t)type,
                             .size_bytes = sizeof *counts + strlen(text)};
    uv_buf_t parts[] = {{(char *)&frame, sizeof frame},
                        {(char *)counts, sizeof *counts},
                        {(char *)text, strlen(text)}};
    uv_try_write((uv_stream_t *)&connection->pipe, parts, TL_COUNT(parts));
}

/* Teams may use the same name for a run, and a watcher hears only of its own teams'. */
static bool is_watched_by(const struct connection *source, const struct connection *watcher)
{
    if (source->session == NULL ||
        !tl_run_name_continues(tl_session_source(source->session)->run, watcher->watch.run))
        return false;
    const char *team = tl_session_team(source->session);
    return strcmp(tl_peer_team(source->listener->setup->team_rules, &watcher->peer, team), team) ==
           0;
}

static void count_for_watchers(const struct connection *source, const struct tl_frame *frame,
                               struct tl_cursor payload)
{
    struct connection *watcher;
    LIST_FOREACH(watcher, &source->listener->connections, link)
    {
        if (!is_watched_by(source, watcher))
            continue;
        if (frame->type == TL_FRAME_FACTS)
            watcher->watch.counts.cuda_starts +=
                memmem(payload.at, payload.left, TL_FACT_CUDA, strlen(TL_FACT_CUDA)) != NULL;
        if (frame->type == TL_FRAME_LAUNCHES)
            watcher->watch.counts.launches += frame->size_bytes / sizeof(struct tl_frame_launch);
    }
}

static enum tl_status take(struct connection *connection, const struct tl_frame *frame,
                           struct tl_cursor payload, struct tl_err *err)
{
    enum tl_status rc = TL_OK;
    if (connection->session != NULL) {
        rc = tl_session_take(connection->session, frame, payload, err);
    } else if (frame->type == TL_FRAME_HELLO) {
        rc = tl_session_open(connection->listener->setup, &connection->peer, frame, payload,
                             &connection->session, err);
    } else if (frame->type == TL_FRAME_WATCH) {
        tl_frame_read(&payload, connection->watch.run, TL_MIN(payload.left, TL_RUN_BYTES_MAX));
        connection->watch.set_aside =
            tl_outbox_state(connection->listener->setup->outbox).set_aside;
    } else if (frame->type == TL_FRAME_DRAIN) {
        connection->watch.stage = DRAIN_REQUESTED;
        poll_soon(connection->listener);
    } else if (frame->type < TL_FRAME_WATCH) {
        rc = tl_err_set(err, TL_INVALID, "it did not start with HELLO");
    }
    count_for_watchers(connection, frame, payload);
    return rc;
}

static void alloc_buffer(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct connection *connection = pipe->data;
    *buffer = uv_buf_init((char *)tl_buf_reserve(&connection->input, READ_BYTES), READ_BYTES);
}

static void on_read(uv_stream_t *pipe, ssize_t got, const uv_buf_t *buffer);

static void set_paused(struct tl_listener *listener, bool paused)
{
    struct connection *connection;
    if (listener->paused == paused)
        return;
    listener->paused = paused;
    LIST_FOREACH(connection, &listener->connections, link)
    if (paused && connection->session != NULL)
        uv_read_stop((uv_stream_t *)&connection->pipe);
    else if (!paused)
        uv_read_start((uv_stream_t *)&connection->pipe, alloc_buffer, on_read);
}

static void on_read(uv_stream_t *pipe, ssize_t got, const uv_buf_t *buffer)
{
    (void)buffer;
    struct connection *connection = pipe->data;
    struct tl_listener *listener = connection->listener;
    if (got < 0) {
        close_connection(connection);
        return;
    }
    connection->input.size += (size_t)got;
    struct tl_cursor in = tl_cursor_of(connection->input.data, connection->input.size), payload;
    struct tl_frame frame;
    struct tl_err err;
    enum tl_status rc;
    while ((rc = tl_frame_next(&in, &frame, &payload, &err)) == TL_OK &&
           (rc = take(connection, &frame, payload, &err)) == TL_OK)
        continue;
    tl_buf_consume(&connection->input, connection->input.size - in.left);
    if (rc != TL_NOT_FOUND) {
        tl_log("hung up on a process: %s", err.msg);
        close_connection(connection);
    } else if (!listener->closing && tl_outbox_state(listener->setup->outbox).disk_is_behind) {
        set_paused(listener, true);
    }
}

static bool identify_peer(struct connection *connection)
{
    struct tl_err err;
    if (tl_socket_peer_of(&connection->arena, fd_of(connection), &connection->peer, &err) == TL_OK)
        return true;
    tl_log("hung up on a process: %s", err.msg);
    return false;
}

static void on_connection(uv_stream_t *pipe, int status)
{
    struct tl_listener *listener = pipe->data;
    if (status != 0)
        return;
    struct connection *connection = tl_mem_calloc(1, sizeof *connection);
    connection->listener = listener;
    uv_pipe_init(pipe->loop, &connection->pipe, false);
    connection->pipe.data = connection;
    listener->handles++;
    LIST_INSERT_HEAD(&listener->connections, connection, link);
    bool full = listener->handles > 2 + CONNECTIONS_MAX;
    if (full && !listener->full)
        tl_log("%d processes are connected, which is the limit; others keep trying, and count "
               "what they drop",
               CONNECTIONS_MAX);
    listener->full = full;
    if (uv_accept(pipe, (uv_stream_t *)&connection->pipe) != 0 || full ||
        !identify_peer(connection) ||
        uv_read_start((uv_stream_t *)&connection->pipe, alloc_buffer, on_read) != 0)
        close_connection(connection);
}

/* Whether any peer has hung up and not been read to its end. A process that has exited leaves its
 * last frames in its socket. */
static bool any_left_unread(const struct tl_listener *listener)
{
    struct connection *connection;
    LIST_FOREACH(connection, &listener->connections, link)
    {
        struct pollfd peer = {.fd = fd_of(connection), .events = POLLRDHUP};
        if (poll(&peer, 1, 0) > 0)
            return true;
    }
    return false;
}

/* Moves a watcher's DRAIN request on. It is answered once the batches so far are acknowledged, or
 * once they are safe in the spool and a further try to send them has failed. */
static void drain(struct connection *watcher)
{
    struct tl_listener *listener = watcher->listener;
    struct tl_outbox *outbox = listener->setup->outbox;
    struct watch *watch = &watcher->watch;
    if (watch->stage == READING_SOURCES && !any_left_unread(listener)) {
        struct connection *source;
        LIST_FOREACH(source, &listener->connections, link)
        if (is_watched_by(source, watcher))
            tl_session_flush(source->session, true);
        watch->stage = SENDING;
        watch->until_sequence = tl_outbox_state(outbox).next_sequence;
        watch->failures = tl_outbox_state(outbox).failures;
        tl_outbox_retry_now(outbox);
    }
    struct tl_outbox_state state = tl_outbox_state(outbox);
    bool stuck = state.failures > watch->failures && state.spooled_before >= watch->until_sequence;
    if (watch->stage == SENDING && (state.acknowledged_before >= watch->until_sequence || stuck)) {
        watch->counts.batches_waiting =
            watch->until_sequence - TL_MIN(state.acknowledged_before, watch->until_sequence);
        watch->stage = WATCHING;
        reply(watcher, TL_FRAME_DRAINED,
              watch->counts.batches_waiting > 0    ? state.last_error
              : state.set_aside > watch->set_aside ? state.set_aside_reason
                                                   : "");
    }
}

void tl_listener_poll(struct tl_listener *listener)
{
    struct connection *connection;
    LIST_FOREACH(connection, &listener->connections, link)
    if (connection->session != NULL)
        tl_session_flush(connection->session, false);
    else if (connection->watch.stage >= READING_SOURCES)
        drain(connection);
    set_paused(listener,
               !listener->closing && tl_outbox_state(listener->setup->outbox).disk_is_behind);
}

static bool is_of_run(const struct connection *source, const char *run, const char *team)
{
    return source->session != NULL && strcmp(tl_session_source(source->session)->run, run) == 0 &&
           strcmp(tl_session_team(source->session), team) == 0;
}

static bool send_command(struct connection *source, struct tl_frame frame)
{
    frame.magic = TL_FRAME_MAGIC;
    frame.version = TL_FRAME_VERSION;
    return uv_try_write((uv_stream_t *)&source->pipe,
                        &(uv_buf_t){.base = (char *)&frame, .len = sizeof frame}, 1) > 0;
}

static void pass_on_pause(struct connection *source, const tl_pause_response *pause)
{
    struct tl_frame frame = {.type = pause->order->paused ? TL_FRAME_PAUSE : TL_FRAME_RESUME};
    if (source->pause_ns != pause->ordered_ns &&
        is_of_run(source, pause->order->run, pause->team) && send_command(source, frame))
        source->pause_ns = pause->ordered_ns;
}

static void pass_on_burst(struct connection *source, const tl_burst_response *burst)
{
    struct tl_frame frame = {
        .type = TL_FRAME_BURST, .seen = burst->ordered_ns, .dropped = burst->order->steps};
    if (source->burst_ns == burst->ordered_ns || !is_of_run(source, burst->order->run, burst->team))
        return;
    const tl_source *own = tl_session_source(source->session);
    bool is_meant = burst->order->ranked_case == 0 ||
                    (tl_source_has_rank(own) && own->rank == burst->order->rank);
    if (is_meant && send_command(source, frame))
        source->burst_ns = burst->ordered_ns;
}

void tl_listener_command(struct tl_listener *listener, const tl_send_response *answer)
{
    struct connection *source;
    LIST_FOREACH(source, &listener->connections, link)
    {
        if (answer->pause != NULL && answer->pause->order != NULL)
            pass_on_pause(source, answer->pause);
        if (answer->burst != NULL && answer->burst->order != NULL)
            pass_on_burst(source, answer->burst);
    }
}

bool tl_listener_is_busy(const struct tl_listener *listener)
{
    return !LIST_EMPTY(&listener->connections);
}

enum tl_status tl_listener_open(uv_loop_t *loop, const char *path, bool for_all_users,
                                const struct tl_session_setup *setup, struct tl_listener **out,
                                struct tl_err *err)
{
    *out = NULL;
    enum tl_status rc = tl_socket_remove_stale(path, err);
    if (rc != TL_OK)
        return rc;
    struct tl_listener *listener = tl_mem_calloc(1, sizeof *listener);
    listener->setup = setup;
    listener->handles = 2;
    uv_pipe_init(loop, &listener->pipe, false);
    uv_timer_init(loop, &listener->poll_timer);
    listener->pipe.data = listener->poll_timer.data = listener;
    int code = uv_pipe_bind(&listener->pipe, path);
    if (code == 0 && for_all_users)
        code = uv_pipe_chmod(&listener->pipe, UV_READABLE | UV_WRITABLE);
    if (code == 0)
        code = uv_listen((uv_stream_t *)&listener->pipe, BACKLOG, on_connection);
    if (code != 0) {
        tl_listener_close(listener, NULL, NULL);
        return tl_err_set(err, TL_IO, "listen on %s: %s; name another place with --socket", path,
                          uv_strerror(code));
    }
    *out = listener;
    return TL_OK;
}

void tl_listener_close(struct tl_listener *listener, void (*closed)(void *user), void *user)
{
    listener->closing = true;
    listener->closed = closed;
    listener->user = user;
    uv_close((uv_handle_t *)&listener->pipe, on_own_handle_closed);
    uv_close((uv_handle_t *)&listener->poll_timer, on_own_handle_closed);
    set_paused(listener, false);
    /* Shutting down our reading side makes a source's next send fail, so it keeps those launches
     * for the next agent. What it has already sent is still read, up to the end of file. */
    struct connection *connection;
    LIST_FOREACH(connection, &listener->connections, link)
    {
        if (*connection->watch.run != '\0')
            reply(connection, TL_FRAME_STOPPING, "");
        shutdown(fd_of(connection), SHUT_RD);
    }
}
