/* Batches move from the `waiting` group to the `writing` group, and are answered in their order
 * when that write ends. */
#include "collector/ingest_service.h"

#include <assert.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/tenancy.h"
#include "net/rpc/uplink.h"
#include "net/tokens.h"

enum {
    WAITING_BYTES_MAX = 16 << 20,
    /* With this many senders, batches wait for the next tick, or until GATHERED_BYTES have come.
     * More of them then share a sync, and their runs' profiles are summed before they are
     * written. */
    GATHERING_SENDERS = 64,
    GATHERED_BYTES = 4 << 20,
};

TAILQ_HEAD(senders, sender);

/* One call of an agent or import. It is freed once the call has closed and all its batches are
 * done. */
struct sender {
    struct tl_ingest_service *service;
    struct tl_call *call;  /* NULL once closed. */
    struct tl_arena arena; /* Holds what `rights` points to. */
    struct tl_sender_rights rights;
    uint64_t expires_ns; /* Of its credential; 0 for never. */
    size_t unanswered;
    bool has_sent, sent_all;
    bool last_named_none;      /* Its latest batch named no team. */
    struct senders *paused_in; /* NULL unless it is paused. */
    TAILQ_ENTRY(sender) pause_link;
};

struct job {
    struct tl_ingest_item item; /* First, so that a pointer to it is also a pointer to the job. */
    struct sender *sender;
    struct tl_arena arena;
    bool was_cut;
};

struct group {
    struct tl_ingest_item **items;
    size_t count, capacity;
};

struct tl_ingest_service {
    uv_loop_t *loop;
    struct tl_store *store;
    const struct tl_server *server;
    const struct tl_ingest_settings *settings;
    struct group waiting, writing;
    size_t waiting_bytes, senders;
    uint64_t stored, duplicates, refused;
    struct senders paused, over_quota;

    uv_work_t work;
    bool is_writing;
    uint64_t keep_free_bytes; /* A copy for the worker, as the settings may be reloaded. */
    enum tl_status rc;
    struct tl_err err;
    struct tl_err last_error; /* A copy of `err` that the loop can read while the worker runs. */
};

static void on_written(uv_work_t *work, int status);

static bool has_one_team(const struct sender *sender)
{
    const struct tl_team_set *teams = &sender->rights.view->teams;
    return !teams->has_all && teams->names.count == 1;
}

/* A shared node's batches come in one stream, so holding back one team's would hold back all. */
static void cut_batches_over_quota(struct tl_ingest_service *service)
{
    struct tl_arena arena = {0};
    struct tl_quotas *quotas = service->settings->quotas;
    struct tl_strings all = tl_quotas_teams(quotas, &arena);
    struct tl_team_set over = {0};
    for (size_t i = 0; i < all.count; i++)
        if (tl_quotas_is_over_ingest(quotas, all.items[i]))
            tl_strings_push(&arena, &over.names, all.items[i]);
    for (size_t i = 0; over.names.count > 0 && i < service->writing.count; i++) {
        struct job *job = (struct job *)service->writing.items[i];
        job->was_cut = !has_one_team(job->sender) &&
                       tl_ingest_cut_launches(&job->item, &over, "its team was over its ingest-max",
                                              &job->arena);
    }
    tl_arena_free(&arena);
}

static bool is_held_for_quota(const struct sender *sender)
{
    const struct tl_team_view *view = sender->rights.view;
    return (has_one_team(sender) || sender->last_named_none) &&
           tl_quotas_is_over_ingest(sender->service->settings->quotas,
                                    has_one_team(sender) ? view->teams.names.items[0] : view->home);
}

static void write_group(uv_work_t *work)
{
    struct tl_ingest_service *service = work->data;
    cut_batches_over_quota(service);
    service->rc =
        tl_store_ingest(service->store, service->writing.items, service->writing.count,
                        service->keep_free_bytes, *service->last_error.msg != '\0', &service->err);
}

static void start_worker(struct tl_ingest_service *service)
{
    assert(!service->is_writing);
    service->is_writing = true;
    service->keep_free_bytes = service->settings->keep_free_bytes;
    uv_queue_work(service->loop, &service->work, write_group, on_written);
}

/* With `list` NULL, the sender is no longer paused. */
static void pause_in(struct sender *sender, struct senders *list)
{
    if (sender->paused_in != NULL)
        TAILQ_REMOVE(sender->paused_in, sender, pause_link);
    if (list != NULL)
        TAILQ_INSERT_TAIL(list, sender, pause_link);
    sender->paused_in = list;
}

/* Takes the sender's next step: frees it, ends its call, pauses it, or reads its next batch. */
static void poll_sender(struct sender *sender)
{
    struct tl_ingest_service *service = sender->service;
    pause_in(sender, NULL);
    if (sender->call == NULL) {
        if (sender->unanswered == 0) {
            tl_arena_free(&sender->arena);
            tl_mem_free(sender);
        }
    } else if (sender->sent_all) {
        if (sender->unanswered == 0)
            tl_call_finish(sender->call, GRPC_STATUS_OK, "");
    } else if (service->waiting_bytes >= WAITING_BYTES_MAX) {
        pause_in(sender, &service->paused);
    } else if (is_held_for_quota(sender)) {
        pause_in(sender, &service->over_quota);
    } else if (sender->unanswered < TL_UPLINK_WINDOW) {
        tl_call_read(sender->call);
    }
}

static void write_waiting(struct tl_ingest_service *service)
{
    if (service->is_writing || service->waiting.count == 0)
        return;
    assert(service->writing.count == 0);
    struct group spare = service->writing;
    service->writing = service->waiting;
    service->waiting = spare;
    service->waiting_bytes = 0;
    start_worker(service);
    while (!TAILQ_EMPTY(&service->paused))
        poll_sender(TAILQ_FIRST(&service->paused));
}

static void start_write(struct tl_ingest_service *service)
{
    if (service->senders < GATHERING_SENDERS || service->waiting_bytes >= GATHERED_BYTES)
        write_waiting(service);
}

void tl_ingest_service_tick(struct tl_ingest_service *service)
{
    for (struct sender *sender = TAILQ_FIRST(&service->over_quota), *next; sender != NULL;
         sender = next) {
        next = TAILQ_NEXT(sender, pause_link);
        if (!is_held_for_quota(sender))
            poll_sender(sender);
    }
    write_waiting(service);
}

/* A batch that was refused before it got a team counts for its sender's home team, if that is one
 * that the sender may write for. */
static void charge(const struct tl_ingest_service *service, struct job *job)
{
    const struct tl_team_view *view = job->sender->rights.view;
    const char *team = *job->item.team != '\0' ? job->item.team : view->home;
    if (tl_team_set_has(&view->teams, team))
        tl_quotas_charge(service->settings->quotas, team, job->item.batch.len, job->was_cut);
    if (job->item.verdict == TL_OK)
        job->sender->last_named_none = !job->item.names_team;
}

/* A burst is for the processes that run when it is ordered, so it soon goes out of date. */
static void add_commands(struct tl_store *store, struct tl_arena *arena,
                         struct tl_ingest_item *item, tl_send_response *response)
{
    response->pause = tl_metadata_entries_get(
        tl_store_metadata(store), arena,
        tl_metadata_run_key(arena, TL_METADATA_PAUSE, item->team, item->run_hash));
    response->burst = tl_metadata_entries_get(
        tl_store_metadata(store), arena,
        tl_metadata_run_key(arena, TL_METADATA_BURST, item->team, item->run_hash));
    if (response->burst != NULL && response->burst->ordered_ns + TL_MINUTE < response->now_ns)
        response->burst = NULL;
    if (response->pause != NULL && item->names_team)
        response->pause->team = item->team;
    if (response->burst != NULL && item->names_team)
        response->burst->team = item->team;
}

static void answer(const struct tl_ingest_service *service, struct job *job)
{
    struct tl_call *call = job->sender->call;
    struct tl_ingest_item *item = &job->item;
    tl_send_response response = TL_PB(SEND_RESPONSE__INIT);
    response.now_ns = tl_clock_wall_ns();
    if (service->rc != TL_OK) {
        tl_call_finish(call, GRPC_STATUS_UNAVAILABLE, service->err.msg);
        return;
    }
    if (item->verdict == TL_VERSION) {
        tl_call_finish(call, GRPC_STATUS_FAILED_PRECONDITION, item->reason.msg);
        return;
    }
    if (item->verdict != TL_OK) {
        response.outcome = TL_PB(SEND_RESPONSE__OUTCOME__REFUSED);
        response.reason = item->reason.msg;
    } else if (item->duplicate) {
        response.outcome = TL_PB(SEND_RESPONSE__OUTCOME__DUPLICATE);
    }
    if (item->verdict == TL_OK)
        add_commands(service->store, &job->arena, item, &response);
    tl_call_write(call, &response);
}

static void on_written(uv_work_t *work, int status)
{
    (void)status;
    struct tl_ingest_service *service = work->data;
    if (service->rc != TL_OK && *service->last_error.msg == '\0')
        tl_log("not storing batches; agents keep them and will send them again.\n"
               "  why: %s\n"
               "  fix: %s.",
               service->err.msg,
               tl_store_is_cluster(service->store)
                   ? "bring Kafka's brokers back"
                   : "make room on the disk; if it has failed, mend it and restart the collector");
    if (service->rc == TL_OK && *service->last_error.msg != '\0')
        tl_log("storing batches again");
    service->last_error = service->rc != TL_OK ? service->err : (struct tl_err){0};

    for (size_t i = 0; i < service->writing.count; i++) {
        struct job *job = (struct job *)service->writing.items[i];
        if (service->rc == TL_OK)
            ++*(job->item.verdict != TL_OK ? &service->refused
                : job->item.duplicate      ? &service->duplicates
                                           : &service->stored);
        if (service->rc == TL_OK)
            charge(service, job);
        if (job->sender->call != NULL)
            answer(service, job);
        assert(job->sender->unanswered > 0);
        job->sender->unanswered--;
        poll_sender(job->sender);
        tl_arena_free(&job->arena);
        tl_mem_free(job);
    }
    service->writing.count = 0;
    service->is_writing = false;
    start_write(service);
}

static void tell_time(struct sender *sender)
{
    tl_send_response response = TL_PB(SEND_RESPONSE__INIT);
    response.now_ns = tl_clock_wall_ns();
    tl_call_write(sender->call, &response);
}

static void enqueue(struct sender *sender, const struct tl_buf *message)
{
    struct tl_ingest_service *service = sender->service;
    struct job *job = tl_mem_calloc(1, sizeof *job);
    const tl_send_request *request =
        tl_message_unpack(&job->arena, TL_TYPE(send_request), message->data, message->size);
    bool is_first = !sender->has_sent;
    sender->has_sent = true;
    if (request != NULL && request->asks_time && is_first) {
        tell_time(sender);
        tl_arena_free(&job->arena);
        tl_mem_free(job);
        return;
    }
    /* A malformed request leaves the batch empty, which ingest refuses in its turn. */
    if (request != NULL) {
        job->item.batch = request->batch;
        job->item.sent_ns = request->sent_ns;
        job->item.sent_after_ns = request->sent_after_ns;
        job->item.from_earlier_agent = request->from_earlier_agent;
    }
    job->item.arrived_ns = tl_clock_wall_ns();
    job->item.sender = sender->rights;
    job->sender = sender;
    sender->unanswered++;
    service->waiting_bytes += message->size;
    TL_VEC_PUSH(&service->waiting, &job->item);
    start_write(service);
}

static void on_read(void *user, const struct tl_buf *message)
{
    struct sender *sender = user;
    if (message == NULL) {
        sender->sent_all = true;
    } else if (sender->expires_ns != 0 && tl_clock_wall_ns() >= sender->expires_ns) {
        /* It connects again, with a new credential if it has one, and sends the batch again. */
        sender->sent_all = true;
        tl_call_finish(sender->call, GRPC_STATUS_UNAVAILABLE, "the credential has expired");
    } else {
        enqueue(sender, message);
    }
    poll_sender(sender);
}

static void on_close(void *user, grpc_status_code status, const char *detail)
{
    (void)status, (void)detail;
    struct sender *sender = user;
    sender->call = NULL;
    assert(sender->service->senders > 0);
    sender->service->senders--;
    start_write(sender->service);
    poll_sender(sender);
}

static void accept_call(void *user, struct tl_call *call)
{
    struct sender *sender = tl_mem_calloc(1, sizeof *sender);
    sender->service = user;
    sender->service->senders++;
    sender->call = call;
    struct tl_auth_result result = tl_server_auth_result(sender->service->server);
    const char *name = result.name != NULL ? tl_arena_strdup(&sender->arena, result.name) : NULL;
    struct tl_team_view view = tl_tenancy_view(&sender->arena, &result.rights, TL_ROLE_INGEST);
    sender->expires_ns = result.expires_ns;
    sender->rights =
        (struct tl_sender_rights){.name = name,
                                  .own_sources_only = !result.is_admin,
                                  .host = result.is_admin ? NULL : tl_token_host(name),
                                  .view = tl_arena_copy(&sender->arena, &view, sizeof view)};
    tl_call_handle(
        call, (struct tl_call_handler){.on_read = on_read, .on_close = on_close, .user = sender});
    poll_sender(sender);
}

struct tl_ingest_service *tl_ingest_service_new(uv_loop_t *loop, struct tl_server *server,
                                                struct tl_store *store,
                                                const struct tl_ingest_settings *settings)
{
    struct tl_ingest_service *service = tl_mem_calloc(1, sizeof *service);
    service->loop = loop;
    service->store = store;
    service->server = server;
    service->settings = settings;
    service->work.data = service;
    TAILQ_INIT(&service->paused);
    TAILQ_INIT(&service->over_quota);
    tl_server_route(server, (struct tl_route){.method = TL_METHOD_SEND,
                                              .accept = accept_call,
                                              .user = service,
                                              .calls_max = &settings->senders_max});
    return service;
}

void tl_ingest_service_probe(struct tl_ingest_service *service)
{
    if (!service->is_writing)
        start_worker(service);
}

struct tl_ingest_state tl_ingest_service_state(const struct tl_ingest_service *service)
{
    return (struct tl_ingest_state){.stored = service->stored,
                                    .duplicates = service->duplicates,
                                    .refused = service->refused,
                                    .senders = service->senders,
                                    .waiting_bytes = service->waiting_bytes,
                                    .last_error = service->last_error.msg};
}

void tl_ingest_service_free(struct tl_ingest_service *service)
{
    assert(!service->is_writing && TAILQ_EMPTY(&service->paused) &&
           TAILQ_EMPTY(&service->over_quota));
    tl_mem_free(service->waiting.items);
    tl_mem_free(service->writing.items);
    tl_mem_free(service);
}
