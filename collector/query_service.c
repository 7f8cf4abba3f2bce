/* Requests queue in one of three lanes, each of which runs a bounded number of them on workers. */
#include "collector/query_service.h"

#include <sys/queue.h>

#include "collector/methods.h"

/* RUNNING_MAX keeps slow queries from taking all of libuv's workers, which ingest needs too. A
 * query is tried up to TRIES times if peers fail under it. */
enum { RUNNING_MAX = 2, TRIES = 3 };

struct route {
    struct tl_query_service *service;
    const struct tl_method *method;
};

/* One request. It is freed once its call has closed and it is not running. */
struct job {
    struct tl_query_service *service;
    const struct tl_method *method;
    struct tl_call *call; /* NULL once closed. */
    enum { IDLE, QUEUED, RUNNING } stage;
    atomic_bool abandoned;
    TAILQ_ENTRY(job) link;
    struct tl_query_settings settings;
    tl_rights *rights;
    struct tl_team_view view;

    uv_work_t work;
    struct tl_arena arena;
    void *request, *response;
    enum tl_status rc;
    struct tl_err err;
};

struct lane {
    TAILQ_HEAD(, job) queued;
    size_t running, running_max;
};

struct tl_query_service {
    uv_loop_t *loop;
    const struct tl_server *server;
    struct tl_store *store;
    const struct tl_query_settings *settings;
    struct lane slow, status, quick;
    struct route routes[]; /* One for each row of TL_METHODS. */
};

static void start_jobs(struct tl_query_service *service, struct lane *lane);

static struct lane *lane_of(const struct job *job)
{
    struct tl_query_service *service = job->service;
    return job->method->lane == TL_LANE_QUICK    ? &service->quick
           : job->method->lane == TL_LANE_STATUS ? &service->status
                                                 : &service->slow;
}

static void free_if_done(struct job *job)
{
    if (job->call != NULL || job->stage == RUNNING)
        return;
    tl_arena_free(&job->arena);
    tl_mem_free(job);
}

/* Notes the missing and lagging partitions in the response's coverage. A response without that
 * field cannot say that it is partial, so it is refused if a partition is missing. */
static enum tl_status note_missing_partitions(struct job *job, struct tl_arena *arena,
                                              void *response, tl_coverage *missing)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(job->method->response, "coverage");
    const char *text = tl_coverage_missing_partitions(arena, missing);
    if (job->rc != TL_OK)
        return tl_err_wrap(&job->err, job->rc, "the data is partial (%s)", text);
    if (field == NULL)
        return missing->n_partitions_missing > 0 || job->method->lane == TL_LANE_EXPORT
                   ? tl_err_set(&job->err, TL_UNAVAILABLE, "%s", text)
                   : TL_OK;
    tl_coverage **coverage = (tl_coverage **)((char *)response + field->offset);
    if (*coverage == NULL)
        *coverage = missing;
    (*coverage)->partial = true;
    (*coverage)->partitions_missing = missing->partitions_missing;
    (*coverage)->n_partitions_missing = missing->n_partitions_missing;
    (*coverage)->partitions_behind = missing->partitions_behind;
    (*coverage)->n_partitions_behind = missing->n_partitions_behind;
    return TL_OK;
}

/* Runs the handler once. Returns true if a peer went away meanwhile, so that another try may
 * succeed. */
static bool try_job(struct job *job)
{
    struct tl_arena scratch = {0};
    struct tl_query query = {.reader = NULL,
                             .arena = &scratch,
                             .err = &job->err,
                             .policies = &job->settings.policies,
                             .clock = &TL_SYSTEM_CLOCK,
                             .store = job->service->store,
                             .rights = job->rights,
                             .view = &job->view,
                             .quotas = job->settings.quotas,
                             .prices = &job->settings.prices,
                             .cache_dir = job->settings.cache_dir,
                             .credentials = job->settings.credentials};
    tl_coverage *missing = NULL;
    enum tl_lane lane = job->method->lane;
    if (lane == TL_LANE_READ || lane == TL_LANE_EXPORT || lane == TL_LANE_STATUS) {
        query.reader = tl_store_read(query.store, &scratch, &missing);
        tl_reader_set_view(query.reader, query.view);
        tl_reader_limit(query.reader, job->settings.limit_bytes, &job->abandoned);
    }
    void *response = tl_message_new(&scratch, job->method->response);
    job->rc = job->method->handler(&query, job->request, response);
    if (missing != NULL)
        job->rc = note_missing_partitions(job, &scratch, response, missing);
    /* The response points into the reader, which is about to close. */
    if (job->rc == TL_OK && (query.reader == NULL || tl_reader_is_within_limit(query.reader)))
        job->response = tl_message_copy(&job->arena, response);
    enum tl_status read_rc =
        query.reader != NULL ? tl_reader_close(query.reader, &job->err) : TL_OK;
    job->rc = read_rc != TL_OK ? read_rc : job->rc;
    tl_arena_free(&scratch);
    return read_rc == TL_UNAVAILABLE;
}

static void run_job(uv_work_t *work)
{
    struct job *job = work->data;
    for (int tries = 1; try_job(job) && tries < TRIES && !job->abandoned; tries++)
        continue;
}

static void on_job_done(uv_work_t *work, int status)
{
    (void)status;
    struct job *job = work->data;
    struct tl_query_service *service = job->service;
    if (job->call != NULL && job->rc == TL_OK) {
        tl_call_write(job->call, job->response);
        tl_call_finish(job->call, GRPC_STATUS_OK, "");
    } else if (job->call != NULL) {
        tl_call_fail(job->call, job->rc, &job->err);
    }
    job->stage = IDLE;
    struct lane *lane = lane_of(job);
    free_if_done(job);
    lane->running--;
    start_jobs(service, lane);
}

static void start_jobs(struct tl_query_service *service, struct lane *lane)
{
    while (lane->running < lane->running_max && !TAILQ_EMPTY(&lane->queued)) {
        struct job *job = TAILQ_FIRST(&lane->queued);
        TAILQ_REMOVE(&lane->queued, job, link);
        job->stage = RUNNING;
        job->settings = *service->settings;
        lane->running++;
        uv_queue_work(service->loop, &job->work, run_job, on_job_done);
    }
}

static void on_read(void *user, const struct tl_buf *message)
{
    struct job *job = user;
    if (message != NULL)
        job->request =
            tl_message_unpack(&job->arena, job->method->request, message->data, message->size);
    if (job->request == NULL) {
        tl_call_finish(job->call, GRPC_STATUS_INVALID_ARGUMENT, "the request is malformed");
        return;
    }
    job->stage = QUEUED;
    TAILQ_INSERT_TAIL(&lane_of(job)->queued, job, link);
    start_jobs(job->service, lane_of(job));
}

static void on_close(void *user, grpc_status_code status, const char *detail)
{
    (void)status, (void)detail;
    struct job *job = user;
    job->call = NULL;
    job->abandoned = true;
    if (job->stage == QUEUED)
        TAILQ_REMOVE(&lane_of(job)->queued, job, link);
    free_if_done(job);
}

static void accept_call(void *user, struct tl_call *call)
{
    struct job *job = tl_mem_calloc(1, sizeof *job);
    const struct route *route = user;
    job->service = route->service;
    job->method = route->method;
    job->call = call;
    job->work.data = job;
    struct tl_auth_result caller = tl_server_auth_result(job->service->server);
    job->rights = tl_message_copy(&job->arena, &caller.rights);
    job->view = job->method->tenancy == TL_TENANCY_TEAMS
                    ? tl_tenancy_view(&job->arena, job->rights, job->method->role)
                    : (struct tl_team_view){.home = TL_TEAM_DEFAULT};
    tl_call_handle(call,
                   (struct tl_call_handler){.on_read = on_read, .on_close = on_close, .user = job});
    tl_call_read(call);
}

struct tl_query_service *tl_query_service_new(uv_loop_t *loop, struct tl_server *server,
                                              struct tl_store *store,
                                              const struct tl_query_settings *settings)
{
    struct tl_query_service *service =
        tl_mem_calloc(1, sizeof *service + TL_METHOD_COUNT * sizeof *service->routes);
    *service = (struct tl_query_service){
        .loop = loop,
        .server = server,
        .store = store,
        .settings = settings,
        .slow.running_max = RUNNING_MAX,
        .status.running_max = RUNNING_MAX,
        .quick.running_max = 1,
    };
    TAILQ_INIT(&service->slow.queued);
    TAILQ_INIT(&service->status.queued);
    TAILQ_INIT(&service->quick.queued);
    for (size_t i = 0; i < TL_METHOD_COUNT; i++) {
        const struct tl_method *method = &TL_METHODS[i];
        service->routes[i] = (struct route){.service = service, .method = method};
        if (method->lane != TL_LANE_OWN)
            tl_server_route(server, (struct tl_route){.method = method->name,
                                                      .accept = accept_call,
                                                      .user = &service->routes[i]});
    }
    return service;
}

void tl_query_service_free(struct tl_query_service *service)
{
    tl_mem_free(service);
}
