#include "collector/alerts/service.h"

#include <string.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/alerts/survey.h"

/* Rounds may take no more than this part of one core. */
enum { REST_FOR_EACH_WORKED = 4 };

/* Freed when its call has closed and it is neither queued nor running. */
struct round {
    struct tl_alert_service *service;
    struct tl_call *call; /* NULL once closed, and for the timer's. */
    bool working, may_act;
    STAILQ_ENTRY(round) link;

    uv_work_t work;
    struct tl_arena arena;
    tl_alerts_request *request; /* NULL for the timer's. */
    tl_alerts_response *response;
    enum tl_status rc;
    struct tl_err err;
};

struct tl_alert_service {
    uv_loop_t *loop;
    const struct tl_server *server;
    const struct tl_alert_settings *settings;
    const struct tl_policies *policies;
    struct tl_alert_settings round_settings; /* These two are the worker's copies. */
    struct tl_policies round_policies;
    struct tl_survey survey;
    STAILQ_HEAD(, round) queued;
    bool running;
    uint64_t started_ns, due_ns;
    struct tl_err trouble;
};

const struct tl_option *tl_alert_options(struct tl_alert_settings *s)
{
    s->every_ns = 5 * TL_SECOND;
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
         .duration_ns = &s->every_ns, .reloads = true},
        {"resolve-after", "DURATION", "resolve what has been gone this long (2m)",
         "TLENS_RESOLVE_AFTER", .duration_ns = &s->resolve_ns, .reloads = true},
        {"resend-interval", "DURATION", "remind Alertmanager this often (1m)",
         "TLENS_RESEND_INTERVAL", .duration_ns = &s->resend_ns, .reloads = true},
    };
    memcpy(s->options, options, sizeof options);
    return s->options;
}

enum tl_status tl_alert_settings_settle(struct tl_alert_settings *s, struct tl_arena *arena,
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
    s->count = count;
    return TL_OK;
}

/* `stored` holds the hash of each record as the database has it. */
static enum tl_status store(struct tl_db *db, const struct tl_book *book, struct tl_map *stored,
                            struct tl_err *err)
{
    struct tl_alert_records changed = {0};
    for (size_t i = 0; i < book->records.count; i++) {
        tl_alert_record *record =
            tl_arena_copy(book->arena, book->records.items[i], sizeof *record);
        if (tl_alert_is_forgotten(record->alert, book->now_ns))
            record->alert = NULL;
        if (tl_map_get(stored, tl_message_hash(record)) == NULL)
            TL_ARENA_PUSH(book->arena, changed.items, changed.count, record);
    }
    tl_map_free(stored);
    for (size_t i = 0; i < book->records.count; i++)
        tl_map_put(stored, tl_message_hash(book->records.items[i]), stored);
    return tl_alerts_store(db, changed, err);
}

static enum tl_status take_round(struct round *r, struct tl_book *book, struct tl_map *stored)
{
    struct tl_survey *survey = &r->service->survey;
    const struct tl_alert_settings *settings = &r->service->round_settings;
    tl_alerts_response *found = TL_NEW(book->arena, alerts_response);
    tl_alert_record *acted_on = NULL;
    enum tl_status rc =
        r->request != NULL ? tl_book_act(book, r->request, &acted_on, &r->err) : TL_OK;
    if (rc == TL_OK)
        rc = tl_survey_take(survey, book->arena, book->now_ns, book->records, found, &r->err);
    if (rc != TL_OK)
        return rc;
    for (size_t i = 0; settings->page_url != NULL && i < found->n_alerts; i++)
        found->alerts[i]->url =
            tl_arena_printf(book->arena, "%s%s", settings->page_url, found->alerts[i]->view);
    tl_book_update(book, found, settings->resolve_ns);
    if ((rc = store(survey->db, book, stored, &r->err)) != TL_OK)
        return rc;
    if (r->request == NULL) {
        for (size_t i = 0; i < settings->count; i++)
            tl_receiver_serve(&settings->receivers[i], book, settings->resend_ns);
        return store(survey->db, book, stored, &r->err);
    }
    r->response = TL_NEW(book->arena, alerts_response);
    if (acted_on != NULL)
        TL_APPEND(book->arena, r->response, alerts, acted_on->alert);
    else
        tl_book_list(book, r->request, r->response);
    for (size_t i = 0; i < settings->count; i++)
        if (*settings->receivers[i].trouble.msg != '\0')
            TL_APPEND(book->arena, r->response, troubles,
                      tl_arena_strdup(book->arena, settings->receivers[i].trouble.msg));
    return TL_OK;
}

static void work(uv_work_t *request)
{
    struct round *r = request->data;
    struct tl_book book = {&r->arena, tl_clock_wall_ns()};
    struct tl_map stored = {0};
    struct tl_reader *reader = tl_reader_open(r->service->survey.db);
    struct tl_alert_records known = tl_reader_alerts(reader);
    for (size_t i = 0; i < known.count; i++) {
        TL_ARENA_PUSH(&r->arena, book.records.items, book.records.count,
                      tl_message_copy(&r->arena, known.items[i]));
        tl_map_put(&stored, tl_message_hash(known.items[i]), &stored);
    }
    r->rc = tl_reader_close(reader, &r->err);
    if (r->rc == TL_OK)
        r->rc = take_round(r, &book, &stored);
    tl_map_free(&stored);
}

static void free_if_done(struct round *r)
{
    if (r->call != NULL || r->working)
        return;
    tl_arena_free(&r->arena);
    tl_mem_free(r);
}

static void start_next(struct tl_alert_service *service);

static void on_worked(uv_work_t *request, int status)
{
    (void)status;
    struct round *r = request->data;
    struct tl_alert_service *service = r->service;
    if (r->request == NULL) {
        if (r->rc != TL_OK && strcmp(r->err.msg, service->trouble.msg) != 0)
            tl_log("alerts are not up to date: %s", r->err.msg);
        service->trouble = r->rc != TL_OK ? r->err : (struct tl_err){0};
        uint64_t now_ns = tl_clock_steady_ns();
        service->due_ns =
            now_ns +
            TL_MAX(service->settings->every_ns,
                   TL_MIN(TL_MINUTE, REST_FOR_EACH_WORKED * (now_ns - service->started_ns)));
    } else if (r->call != NULL && r->rc == TL_OK) {
        tl_call_write(r->call, r->response);
        tl_call_finish(r->call, GRPC_STATUS_OK, "");
    } else if (r->call != NULL) {
        tl_call_finish(r->call,
                       r->rc == TL_INVALID ? GRPC_STATUS_INVALID_ARGUMENT : GRPC_STATUS_INTERNAL,
                       r->err.msg);
    }
    r->working = service->running = false;
    free_if_done(r);
    start_next(service);
}

static void start_next(struct tl_alert_service *service)
{
    struct round *r = STAILQ_FIRST(&service->queued);
    if (service->running || r == NULL)
        return;
    STAILQ_REMOVE_HEAD(&service->queued, link);
    service->running = true;
    if (service->round_policies.config.entries != service->policies->config.entries)
        tl_survey_free(&service->survey); /* What it remembers was judged by others. */
    service->round_policies = *service->policies;
    service->round_settings = *service->settings;
    service->started_ns = tl_clock_steady_ns();
    uv_queue_work(service->loop, &r->work, work, on_worked);
}

static struct round *new_round(struct tl_alert_service *service)
{
    struct round *r = tl_mem_calloc(1, sizeof *r);
    r->service = service;
    r->work.data = r;
    return r;
}

static void enqueue(struct round *r)
{
    r->working = true;
    STAILQ_INSERT_TAIL(&r->service->queued, r, link);
    start_next(r->service);
}

static void on_read(void *user, const struct tl_buf *message)
{
    struct round *r = user;
    if (message != NULL)
        r->request =
            tl_message_unpack(&r->arena, TL_TYPE(alerts_request), message->data, message->size);
    if (r->request == NULL)
        tl_call_finish(r->call, GRPC_STATUS_INVALID_ARGUMENT, "the request is malformed");
    else if (r->request->action != TL_PB(ALERTS_REQUEST__ACTION__LIST) && !r->may_act)
        tl_call_finish(r->call, GRPC_STATUS_PERMISSION_DENIED,
                       "this needs a token with the role admin");
    else
        enqueue(r);
}

static void on_close(void *user, grpc_status_code status, const char *detail)
{
    (void)status, (void)detail;
    struct round *r = user;
    r->call = NULL;
    free_if_done(r);
}

static void accept_call(void *user, struct tl_call *call)
{
    struct round *r = new_round(user);
    r->call = call;
    r->may_act = tl_server_admission(r->service->server).is_admin;
    tl_call_handle(call, (struct tl_call_handler){on_read, on_close, r});
    tl_call_read(call);
}

struct tl_alert_service *tl_alert_service_new(uv_loop_t *loop, struct tl_server *server,
                                              struct tl_db *db, const struct tl_policies *policies,
                                              const struct tl_alert_settings *settings)
{
    struct tl_alert_service *service = tl_mem_calloc(1, sizeof *service);
    *service = (struct tl_alert_service){loop,
                                         server,
                                         settings,
                                         policies,
                                         .survey = {db, &service->round_policies},
                                         .due_ns = tl_clock_steady_ns() + settings->every_ns};
    STAILQ_INIT(&service->queued);
    tl_server_route(server, (struct tl_route){TL_METHOD_ALERTS, accept_call, service});
    return service;
}

void tl_alert_service_tick(struct tl_alert_service *service)
{
    if (tl_clock_steady_ns() < service->due_ns)
        return;
    service->due_ns = UINT64_MAX;
    enqueue(new_round(service));
}

void tl_alert_service_free(struct tl_alert_service *service)
{
    tl_survey_free(&service->survey);
    tl_mem_free(service);
}
