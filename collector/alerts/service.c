/* Periodic cycles and requests wait in one queue, because they share the evaluator's cache and the
 * stored alerts. */
#include "collector/alerts/service.h"

#include <assert.h>
#include <string.h>
#include <sys/queue.h>

#include "base/log.h"
#include "collector/alerts/eval_cycle.h"
#include "collector/tenancy.h"

/* After a periodic cycle, the service waits this many times as long as the cycle took, up to a
 * minute. That holds evaluation to about a fifth of one core. */
enum { IDLE_PER_BUSY = 4 };

/* A cycle, and the call that asked for it. It is freed once the call has closed and the task is no
 * longer pending. */
struct task {
    struct tl_alert_service *service;
    struct tl_call *call; /* NULL once closed, and for a periodic cycle. */
    bool pending;         /* It is queued or running. */
    tl_rights *caller;
    STAILQ_ENTRY(task) link;

    uv_work_t work;
    struct tl_eval_cycle cycle;
    enum tl_status rc;
};

struct tl_alert_service {
    uv_loop_t *loop;
    const struct tl_server *server;
    const struct tl_clock *clock;
    const struct tl_alert_settings *settings;
    const struct tl_query_settings *query;
    struct tl_eval_cycle_setup setup; /* Only the worker touches it while a cycle runs. */
    STAILQ_HEAD(, task) queued;
    bool running;
    uint64_t started_ns;      /* Of the latest cycle, by the steady clock. */
    uint64_t due_ns;          /* Of the next periodic cycle. UINT64_MAX while one is pending. */
    struct tl_err last_error; /* Kept so that a lasting failure is logged once. */
};

const struct tl_option *tl_alert_options(struct tl_alert_settings *s)
{
    s->interval_ns = 5 * TL_SECOND;
    s->resolve_ns = 2 * TL_MINUTE;
    s->resend_ns = TL_MINUTE;
    const struct tl_option options[TL_COUNT(s->options)] = {
        {"alertmanager", "URL", "send alerts to this Alertmanager; repeatable",
         "TLENS_ALERTMANAGER", .list = &s->urls[TL_RECEIVER_ALERTMANAGER], .reloads = true},
        {"webhook", "URL", "post them here as JSON; repeatable", "TLENS_WEBHOOK",
         .list = &s->urls[TL_RECEIVER_WEBHOOK], .reloads = true},
        {"slack", "URL", "post them here in Slack's form; repeatable", "TLENS_SLACK",
         .list = &s->urls[TL_RECEIVER_SLACK], .reloads = true},
        {"alert-interval", "DURATION", "look for trouble this often (5s)", "TLENS_ALERT_INTERVAL",
         .duration_ns = &s->interval_ns, .reloads = true},
        {"resolve-after", "DURATION", "resolve what has been gone this long (2m)",
         "TLENS_RESOLVE_AFTER", .duration_ns = &s->resolve_ns, .reloads = true},
        {"resend-interval", "DURATION", "remind Alertmanager this often (1m)",
         "TLENS_RESEND_INTERVAL", .duration_ns = &s->resend_ns, .reloads = true},
    };
    memcpy(s->options, options, sizeof options);
    return s->options;
}

enum tl_status tl_alert_settings_resolve(struct tl_alert_settings *s, struct tl_arena *arena,
                                         struct tl_err *err)
{
    struct tl_receiver *receivers = NULL;
    size_t count = 0;
    for (enum tl_receiver_kind kind = 0; kind < TL_RECEIVER_KINDS; kind++)
        for (size_t i = 0; i < s->urls[kind].count; i++) {
            struct tl_receiver receiver;
            if (tl_receiver_open(&receiver, arena, kind, s->urls[kind].items[i], err) != TL_OK)
                return TL_INVALID;
            TL_ARENA_PUSH(arena, receivers, count, receiver);
        }
    s->receivers = receivers;
    s->receiver_count = count;
    return TL_OK;
}

static void work(uv_work_t *request)
{
    struct task *task = request->data;
    task->rc = tl_eval_cycle_run(&task->cycle);
}

static void free_if_done(struct task *task)
{
    if (task->call != NULL || task->pending)
        return;
    tl_arena_free(&task->cycle.arena);
    tl_mem_free(task);
}

static void start_next(struct tl_alert_service *service);

static void on_worked(uv_work_t *request, int status)
{
    (void)status;
    struct task *task = request->data;
    struct tl_alert_service *service = task->service;
    if (task->cycle.request == NULL) {
        if (task->rc != TL_OK && strcmp(task->cycle.err.msg, service->last_error.msg) != 0)
            tl_log("alerts are not up to date: %s", task->cycle.err.msg);
        service->last_error = task->rc != TL_OK ? task->cycle.err : (struct tl_err){0};
        uint64_t now_ns = service->clock->steady_ns(service->clock);
        service->due_ns =
            now_ns + TL_MAX(service->settings->interval_ns,
                            TL_MIN(TL_MINUTE, IDLE_PER_BUSY * (now_ns - service->started_ns)));
    } else if (task->call != NULL && task->rc == TL_OK) {
        tl_call_write(task->call, task->cycle.response);
        tl_call_finish(task->call, GRPC_STATUS_OK, "");
    } else if (task->call != NULL) {
        tl_call_fail(task->call, task->rc, &task->cycle.err);
    }
    assert(task->pending && service->running);
    task->pending = service->running = false;
    free_if_done(task);
    start_next(service);
}

static void start_next(struct tl_alert_service *service)
{
    struct task *task = STAILQ_FIRST(&service->queued);
    if (service->running || task == NULL)
        return;
    STAILQ_REMOVE_HEAD(&service->queued, link);
    service->running = true;
    const struct tl_alert_settings *s = service->settings;
    struct tl_eval_cycle_setup *setup = &service->setup;
    /* After a reload, the cached alerts may rest on thresholds that have changed. */
    if (setup->policies.config.entries != service->query->policies.config.entries)
        tl_evaluator_free(&setup->evaluator);
    *setup = (struct tl_eval_cycle_setup){.store = setup->store,
                                          .clock = service->clock,
                                          .evaluator = setup->evaluator,
                                          .policies = service->query->policies,
                                          .cache_dir = service->query->cache_dir,
                                          .receivers = s->receivers,
                                          .receiver_count = s->receiver_count,
                                          .resolve_ns = s->resolve_ns,
                                          .resend_ns = s->resend_ns,
                                          .page_url = s->page_url};
    service->started_ns = service->clock->steady_ns(service->clock);
    uv_queue_work(service->loop, &task->work, work, on_worked);
}

static struct task *new_task(struct tl_alert_service *service)
{
    struct task *task = tl_mem_calloc(1, sizeof *task);
    task->service = service;
    task->cycle.setup = &service->setup;
    task->work.data = task;
    return task;
}

static void enqueue(struct task *task)
{
    task->pending = true;
    STAILQ_INSERT_TAIL(&task->service->queued, task, link);
    start_next(task->service);
}

static void on_read(void *user, const struct tl_buf *message)
{
    struct task *task = user;
    tl_alerts_request *request =
        message != NULL ? tl_message_unpack(&task->cycle.arena, TL_TYPE(alerts_request),
                                            message->data, message->size)
                        : NULL;
    if (request == NULL) {
        tl_call_finish(task->call, GRPC_STATUS_INVALID_ARGUMENT, "the request is malformed");
        return;
    }
    /* A collector that forwards a request has already put its own caller in it. */
    if (!task->cycle.was_forwarded || request->rights == NULL)
        request->rights = task->caller;
    if (!task->cycle.was_forwarded && *task->caller->user != '\0')
        request->user = task->caller->user;
    unsigned needed =
        request->action == TL_PB(ALERTS_REQUEST__ACTION__LIST) ? TL_ROLE_READ : TL_ROLE_ADMIN;
    struct tl_arena *arena = &task->cycle.arena;
    const char *refusal = tl_tenancy_refusal(arena, request->rights, needed, TL_TENANCY_TEAMS);
    task->cycle.request = request;
    task->cycle.view = tl_tenancy_view(arena, request->rights, needed);
    if (refusal != NULL)
        tl_call_finish(task->call, GRPC_STATUS_PERMISSION_DENIED, refusal);
    else
        enqueue(task);
}

static void on_close(void *user, grpc_status_code status, const char *detail)
{
    (void)status, (void)detail;
    struct task *task = user;
    task->call = NULL;
    free_if_done(task);
}

static void begin(struct tl_alert_service *service, struct tl_call *call, bool was_forwarded)
{
    struct task *task = new_task(service);
    task->cycle.was_forwarded = was_forwarded;
    task->call = call;
    struct tl_auth_result caller = tl_server_auth_result(service->server);
    task->caller = tl_message_copy(&task->cycle.arena, &caller.rights);
    tl_call_handle(
        call, (struct tl_call_handler){.on_read = on_read, .on_close = on_close, .user = task});
    tl_call_read(call);
}

static void accept_call(void *service, struct tl_call *call)
{
    begin(service, call, false);
}

static void accept_peer(void *service, struct tl_call *call)
{
    begin(service, call, true);
}

struct tl_alert_service *tl_alert_service_new(uv_loop_t *loop, struct tl_server *server,
                                              struct tl_store *store, const struct tl_clock *clock,
                                              const struct tl_query_settings *query,
                                              const struct tl_alert_settings *settings)
{
    struct tl_alert_service *service = tl_mem_calloc(1, sizeof *service);
    *service = (struct tl_alert_service){.loop = loop,
                                         .server = server,
                                         .settings = settings,
                                         .query = query,
                                         .clock = clock,
                                         .setup = {.store = store},
                                         .due_ns = clock->steady_ns(clock) + settings->interval_ns};
    STAILQ_INIT(&service->queued);
    tl_server_route(
        server,
        (struct tl_route){.method = TL_METHOD_ALERTS, .accept = accept_call, .user = service});
    if (tl_store_is_cluster(store))
        tl_server_route(server, (struct tl_route){.method = TL_METHOD_PEER_ALERTS,
                                                  .accept = accept_peer,
                                                  .user = service});
    return service;
}

void tl_alert_service_tick(struct tl_alert_service *service)
{
    if (service->clock->steady_ns(service->clock) < service->due_ns)
        return;
    service->due_ns = UINT64_MAX;
    enqueue(new_task(service));
}

void tl_alert_service_free(struct tl_alert_service *service)
{
    tl_evaluator_free(&service->setup.evaluator);
    tl_mem_free(service);
}
