#include "collector/query_service.h"

#include <sys/queue.h>

#include "base/text.h"
#include "collector/query/query.h"

/* Of libuv's workers. Ingest must always find one free. */
enum { RUNNING_MAX = 2, METHODS = 21 };

struct method {
    const char *name;
    const ProtobufCMessageDescriptor *request, *response;
    tl_query_fn *answer;
    struct tl_query_service *service;
};

/* Freed when its call has closed and it is not running. */
struct job {
    const struct method *method;
    struct tl_call *call; /* NULL once closed. */
    enum { IDLE, QUEUED, RUNNING } stage;
    atomic_bool abandoned;
    TAILQ_ENTRY(job) link;
    struct tl_query_settings settings;

    uv_work_t work;
    struct tl_arena arena;
    void *request, *response;
    enum tl_status rc;
    struct tl_err err;
};

struct tl_query_service {
    uv_loop_t *loop;
    struct tl_db *db;
    const struct tl_query_settings *settings;
    struct method methods[METHODS];
    TAILQ_HEAD(, job) queued;
    size_t running;
};

static void start_jobs(struct tl_query_service *service);

static void free_if_done(struct job *job)
{
    if (job->call != NULL || job->stage == RUNNING)
        return;
    tl_arena_free(&job->arena);
    tl_mem_free(job);
}

static void run_job(uv_work_t *work)
{
    struct job *job = work->data;
    struct tl_arena scratch = {0};
    struct tl_query query = {NULL, &scratch, &job->err, &job->settings.policies,
                             job->method->service->db};
    if (!tl_text_starts(job->method->name, "/tlens.v1.Admin/")) {
        query.reader = tl_reader_open(query.db);
        tl_reader_limit(query.reader, job->settings.read_bytes_max, &job->abandoned);
    }
    void *response = tl_message_new(&scratch, job->method->response);
    job->rc = job->method->answer(&query, job->request, response);
    if (job->rc == TL_OK) /* It points into the reader. */
        job->response = tl_message_copy(&job->arena, response);
    enum tl_status read_rc =
        query.reader != NULL ? tl_reader_close(query.reader, &job->err) : TL_OK;
    job->rc = read_rc != TL_OK ? read_rc : job->rc;
    tl_arena_free(&scratch);
}

static void on_job_done(uv_work_t *work, int status)
{
    (void)status;
    struct job *job = work->data;
    struct tl_query_service *service = job->method->service;
    if (job->call != NULL && job->rc == TL_OK) {
        tl_call_write(job->call, job->response);
        tl_call_finish(job->call, GRPC_STATUS_OK, "");
    } else if (job->call != NULL) {
        tl_call_finish(job->call,
                       job->rc == TL_INVALID ? GRPC_STATUS_INVALID_ARGUMENT : GRPC_STATUS_INTERNAL,
                       job->err.msg);
    }
    job->stage = IDLE;
    free_if_done(job);
    service->running--;
    start_jobs(service);
}

static void start_jobs(struct tl_query_service *service)
{
    while (service->running < RUNNING_MAX && !TAILQ_EMPTY(&service->queued)) {
        struct job *job = TAILQ_FIRST(&service->queued);
        TAILQ_REMOVE(&service->queued, job, link);
        job->stage = RUNNING;
        job->settings = *service->settings;
        service->running++;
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
    TAILQ_INSERT_TAIL(&job->method->service->queued, job, link);
    start_jobs(job->method->service);
}

static void on_close(void *user, grpc_status_code status, const char *detail)
{
    (void)status, (void)detail;
    struct job *job = user;
    job->call = NULL;
    job->abandoned = true;
    if (job->stage == QUEUED)
        TAILQ_REMOVE(&job->method->service->queued, job, link);
    free_if_done(job);
}

static void accept_call(void *user, struct tl_call *call)
{
    struct job *job = tl_mem_calloc(1, sizeof *job);
    job->method = user;
    job->call = call;
    job->work.data = job;
    tl_call_handle(call, (struct tl_call_handler){on_read, on_close, job});
    tl_call_read(call);
}

struct tl_query_service *tl_query_service_new(uv_loop_t *loop, struct tl_server *server,
                                              struct tl_db *db,
                                              const struct tl_query_settings *settings)
{
    struct tl_query_service *service = tl_mem_calloc(1, sizeof *service);
    *service = (struct tl_query_service){
        loop,
        db,
        settings,
        {
            {TL_METHOD_RUNS, TL_TYPE(runs_request), TL_TYPE(runs_response), tl_query_runs},
            {TL_METHOD_KERNELS, TL_TYPE(kernels_request), TL_TYPE(kernels_response),
             tl_query_kernels},
            {TL_METHOD_LAUNCHES, TL_TYPE(launches_request), TL_TYPE(launches_response),
             tl_query_launches},
            {TL_METHOD_SHOW, TL_TYPE(show_request), TL_TYPE(show_response), tl_query_show},
            {TL_METHOD_COMPILES, TL_TYPE(compiles_request), TL_TYPE(compiles_response),
             tl_query_compiles},
            {TL_METHOD_TREE, TL_TYPE(tree_request), TL_TYPE(tree_response), tl_query_tree},
            {TL_METHOD_STAGE, TL_TYPE(stage_request), TL_TYPE(stage_response), tl_query_stage},
            {TL_METHOD_ARCHIVE, TL_TYPE(archive_request), TL_TYPE(archive_response),
             tl_query_archive},
            {TL_METHOD_FINDINGS, TL_TYPE(findings_request), TL_TYPE(findings_response),
             tl_query_findings},
            {TL_METHOD_MUTE, TL_TYPE(mute_request), TL_TYPE(mute), tl_query_mute},
            {TL_METHOD_ACCESSES, TL_TYPE(accesses_request), TL_TYPE(accesses_response),
             tl_query_accesses},
            {TL_METHOD_DIFF, TL_TYPE(diff_request), TL_TYPE(diff_response), tl_query_diff},
            {TL_METHOD_REGRESSIONS, TL_TYPE(regressions_request), TL_TYPE(regressions_response),
             tl_query_regressions},
            {TL_METHOD_HOSTS, TL_TYPE(hosts_request), TL_TYPE(hosts_response), tl_query_hosts},
            {TL_METHOD_STATUS, TL_TYPE(status_request), TL_TYPE(status_response), tl_query_status},
            {TL_METHOD_SEARCH, TL_TYPE(search_request), TL_TYPE(search_response), tl_query_search},
            {TL_METHOD_VERIFY, TL_TYPE(verify_request), TL_TYPE(verify_response), tl_query_verify},
            {TL_METHOD_PIN, TL_TYPE(run_change), TL_TYPE(run_change), tl_query_pin},
            {TL_METHOD_DELETE, TL_TYPE(run_change), TL_TYPE(run_change), tl_query_delete},
            {TL_METHOD_HEAT, TL_TYPE(heat_request), TL_TYPE(heat_response), tl_query_heat},
            {TL_METHOD_TIMELINE, TL_TYPE(timeline_request), TL_TYPE(timeline_response),
             tl_query_timeline},
        },
    };
    TAILQ_INIT(&service->queued);
    for (struct method *method = service->methods; method < service->methods + METHODS; method++) {
        method->service = service;
        tl_server_route(server, (struct tl_route){method->name, accept_call, method});
    }
    return service;
}

void tl_query_service_free(struct tl_query_service *service)
{
    tl_mem_free(service);
}
