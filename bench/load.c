/* Benchmark: whether one collector on one core keeps up with a cluster in real time.
 *
 * Each simulated GPU has its own connection, and sends one batch for each window. Reducing launches
 * for every GPU would cost more than the collector's own work, so batches are drawn from a
 * precomputed pool and given each GPU's identity and times. */
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>

#include "agent/framing.h"
#include "base/log.h"
#include "bench/recorded_job.h"
#include "bench/testbed.h"
#include "cli/remote.h"
#include "model/profile.h"
#include "net/rpc/uplink.h"
#include "trace/reduce/reducer.h"

enum { SITES = 800, KERNELS = 200, STEPS = 50, POOL = 32, WARM_UP_WINDOWS = 2, TICK_MS = 10 };

struct gpu {
    struct load *load;
    struct tl_uplink *uplink;
    struct tl_id id;
    uint64_t sent, answered, launches;
    uint64_t sent_ns[TL_UPLINK_WINDOW];
};

struct load {
    struct tl_arena arena;
    uint64_t count, ranks, windows, seed;
    bool no_raw;
    const char *archive; /* Of a ragged job, or NULL. */
    struct tl_testbed testbed;
    struct tl_remote remote;
    tl_batch *pool[POOL];
    size_t pooled;
    uint64_t launches_sent;
    struct gpu *gpus;
    uint64_t began_ns, first_window_ns, sent, answered, open, sent_bytes, longest_wait_ns;
    enum tl_status rc;
    struct tl_err err;
};

static void add_to_pool(void *user, const tl_batch *batch)
{
    struct load *l = user;
    if (l->pooled < POOL)
        l->pool[l->pooled++] = tl_message_copy(&l->arena, batch);
}

/* A window of steps of one shape. A site's launches take 5 to 400 µs, and vary by 1 %. */
static void add_fixed_window(struct load *l, struct tl_codes *codes, struct tl_reducer *reducer,
                             uint64_t at_ns)
{
    uint64_t ids[KERNELS];
    for (size_t i = 0; i < KERNELS; i++) {
        tl_code *code = TL_NEW(&l->arena, code);
        code->name = tl_arena_printf(&l->arena, "kernel_%zu_%0100d", i, 0);
        ids[i] = tl_codes_add(codes, code);
    }
    for (uint64_t i = 0; i < (uint64_t)SITES * STEPS; i++) {
        double typical_ns = 5000 + 395000 * pow((double)(i * 37 % SITES) / SITES, 2);
        struct tl_launch launch = {
            .start_ns = at_ns,
            .duration_ns = (uint64_t)(typical_ns * exp(0.01 * tl_random_normal(&l->seed))),
            .code = ids[i % KERNELS],
            .grid = {(uint32_t)(1 + i % SITES), 1, 1}};
        tl_reducer_add(reducer, &launch);
        at_ns += launch.duration_ns + 1000 + (uint64_t)(500 * tl_random_uniform(&l->seed));
    }
}

/* A window of a recorded job's steps at their own pace, without their scopes. */
static void add_ragged_window(struct load *l, const struct tl_workload *workload,
                              struct tl_reducer *reducer, uint64_t at_ns)
{
    struct tl_generator generator = {.workload = workload, .clock_ns = at_ns, .random = l->seed};
    for (;;) {
        struct tl_frame_launch sent = tl_generator_next(&generator);
        if (sent.end_ns >= at_ns + TL_WINDOW_NS)
            break;
        struct tl_launch launch;
        tl_frame_launch_read(&sent, workload->codes.items[sent.code].code->id, &launch);
        launch.start_ns = TL_MAX(launch.start_ns, at_ns);
        tl_reducer_add(reducer, &launch);
    }
    l->seed = generator.random;
}

/* Each batch holds one window. The first are left out, as a ragged job's sites take a moment to
 * settle. */
static enum tl_status fill_pool(struct load *l, struct tl_err *err)
{
    struct tl_workload workload = {0};
    const struct tl_recorded_job *job = l->archive != NULL ? tl_recorded_job_of(l->archive) : NULL;
    if (l->archive != NULL && job == NULL)
        return tl_err_set(err, TL_INVALID,
                          "--ragged takes an archive of finetune, serve or ragged");
    enum tl_status rc = job != NULL ? tl_recorded_add(&workload, job, l->archive, err) : TL_OK;
    tl_source *source = TL_NEW(&l->arena, source);
    TL_APPEND(&l->arena, source, gpus, TL_NEW(&l->arena, gpu));
    source->gpus[0]->model = "NVIDIA H100 80GB HBM3";
    struct tl_reducer *reducer =
        tl_reducer_new((struct tl_reducer_setup){.stream = tl_id_random(),
                                                 .source = source,
                                                 .codes = &workload.known,
                                                 .sites_max = TL_SITES_MAX_DEFAULT,
                                                 .emit = add_to_pool,
                                                 .user = l});
    for (uint64_t window = 1; rc == TL_OK && l->pooled < POOL; window++) {
        if (job != NULL)
            add_ragged_window(l, &workload, reducer, window * TL_WINDOW_NS);
        else
            add_fixed_window(l, &workload.known, reducer, window * TL_WINDOW_NS);
        tl_reducer_break(reducer);
        tl_reducer_flush(reducer, !l->no_raw, TL_PB(SOURCE__END__RUNNING));
        l->pooled = window > WARM_UP_WINDOWS ? l->pooled : 0;
    }
    tl_reducer_free(reducer);
    tl_workload_free(&workload);
    return rc;
}

static uint64_t launches_in(const tl_batch *batch)
{
    struct tl_cursor packed = tl_cursor_of(batch->windows[0]->rollups.data,
                                           batch->windows[0]->rollups.len),
                     bytes;
    struct tl_rollup rollup = {0};
    uint64_t launches = 0, site;
    tl_profile_read_activity(&packed);
    while (tl_profile_read_entry(&packed, &site, &bytes) &&
           tl_rollup_decode_totals(&rollup, &bytes))
        launches += tl_rollup_all_launches(&rollup);
    return launches;
}

static void send_window(struct load *l, struct gpu *gpu)
{
    struct tl_arena arena = {0};
    struct tl_buf packed = {0};
    uint64_t index = (uint64_t)(gpu - l->gpus),
             start_ns = l->first_window_ns + gpu->sent * TL_WINDOW_NS;
    tl_batch *batch = l->pool[(size_t)(tl_random_uniform(&l->seed) * POOL) % POOL];
    tl_source *source = batch->source;
    source->id = batch->stream = (ProtobufCBinaryData){.len = TL_ID_BYTES, .data = gpu->id.bytes};
    source->job = source->run = tl_arena_printf(&arena, "run-%" PRIu64, index / l->ranks);
    source->host = tl_arena_printf(&arena, "node-%" PRIu64, index / 8);
    source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
    source->rank = (uint32_t)(index % l->ranks);
    source->started_ns = l->first_window_ns;
    batch->end_ns += start_ns - batch->start_ns;
    batch->start_ns = batch->windows[0]->start_ns = start_ns;
    if (batch->raw != NULL) {
        batch->raw->start_ns = start_ns;
        batch->raw->end_ns = batch->end_ns;
    }
    gpu->sent_ns[gpu->sent % TL_UPLINK_WINDOW] = tl_clock_steady_ns();
    batch->number = ++gpu->sent;
    uint64_t launches = launches_in(batch);
    batch->launches_seen = gpu->launches += launches;
    l->launches_sent += launches;
    tl_message_pack(batch, &packed);
    tl_uplink_send(gpu->uplink, &packed);
    l->sent_bytes += packed.size;
    tl_buf_free(&packed);
    tl_arena_free(&arena);
}

static void on_answer(void *user, const tl_send_response *answer)
{
    struct gpu *gpu = user;
    struct load *l = gpu->load;
    uint64_t wait_ns = tl_clock_steady_ns() - gpu->sent_ns[gpu->answered++ % TL_UPLINK_WINDOW];
    l->longest_wait_ns = TL_MAX(l->longest_wait_ns, wait_ns);
    l->answered++;
    if (answer->outcome != TL_PB(SEND_RESPONSE__OUTCOME__STORED))
        l->rc = tl_err_set(&l->err, TL_INVALID, "a batch was not stored: %s", answer->reason);
}

static void on_close(void *user, grpc_status_code status, const char *reason)
{
    struct gpu *gpu = user;
    gpu->uplink = NULL;
    gpu->load->open--;
    if (status != GRPC_STATUS_CANCELLED)
        gpu->load->rc = tl_err_set(&gpu->load->err, TL_UNAVAILABLE, "a call ended: %s", reason);
}

/* Sends the batches that are due, spreading the GPUs evenly over each window. */
static void on_tick(uv_timer_t *timer)
{
    struct load *l = timer->data;
    uint64_t due = (tl_clock_steady_ns() - l->began_ns) * l->count / TL_WINDOW_NS;
    for (; l->rc == TL_OK && l->sent < TL_MIN(due, l->count * l->windows); l->sent++) {
        struct gpu *gpu = &l->gpus[l->sent % l->count];
        if (gpu->sent == 0) {
            *gpu = (struct gpu){.load = l,
                                .uplink = tl_uplink_open(
                                    l->remote.rpc, l->testbed.address,
                                    (struct tl_uplink_handler){
                                        .on_answer = on_answer, .on_close = on_close, .user = gpu}),
                                .id = tl_id_random()};
            l->open++;
        }
        if (gpu->sent - gpu->answered == TL_UPLINK_WINDOW)
            l->rc = tl_err_set(&l->err, TL_BUSY, "the collector is %d windows behind",
                               TL_UPLINK_WINDOW);
        else
            send_window(l, gpu);
    }
}

static void drive(struct load *l)
{
    uv_timer_t timer = {.data = l};
    l->gpus = tl_arena_alloc(&l->arena, l->count * sizeof *l->gpus);
    l->began_ns = tl_clock_steady_ns();
    l->first_window_ns = tl_window_of(tl_clock_wall_ns()) - TL_WINDOW_NS;
    uv_timer_init(&l->remote.loop, &timer);
    uv_timer_start(&timer, on_tick, 0, TICK_MS);
    while (l->rc == TL_OK && l->answered < l->count * l->windows)
        uv_run(&l->remote.loop, UV_RUN_ONCE);
    uv_close((uv_handle_t *)&timer, NULL);
    for (size_t i = 0; i < l->count; i++)
        if (l->gpus[i].uplink != NULL)
            tl_uplink_cancel(l->gpus[i].uplink);
    do
        uv_run(&l->remote.loop, l->open > 0 ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    while (l->open > 0);
}

static enum tl_status check_stored(struct load *l, struct tl_err *err)
{
    tl_runs_response *answer;
    enum tl_status rc = tl_remote_call(&l->remote, TL_METHOD_RUNS, TL_NEW(&l->arena, runs_request),
                                       TL_TYPE(runs_response), &l->arena, &answer, err);
    uint64_t launches = 0;
    for (size_t i = 0; rc == TL_OK && i < answer->n_runs; i++)
        launches += answer->runs[i]->launches + answer->runs[i]->copies;
    if (rc == TL_OK && launches != l->launches_sent)
        rc = tl_err_set(err, TL_CORRUPT, "the collector has %" PRIu64 " launches, not all",
                        launches);
    return rc;
}

/* Pins the collector to the first CPU, and this program to the others if there are any. */
static enum tl_status start_collector(struct load *l, struct tl_err *err)
{
    cpu_set_t others, one;
    size_t first = 0;
    sched_getaffinity(0, sizeof others, &others);
    while (!CPU_ISSET(first, &others))
        first++;
    CPU_ZERO(&one);
    CPU_SET(first, &one);
    CPU_CLR(first, &others);
    sched_setaffinity(0, sizeof one, &one);
    enum tl_status rc = tl_testbed_start_collector(&l->testbed, err);
    sched_setaffinity(0, sizeof others, &others);
    return rc;
}

static void report(const struct load *l)
{
    double gpu_days = (double)l->sent * TL_WINDOW_NS / TL_DAY;
    printf("%" PRIu64 " GPUs in runs of %" PRIu64 ", %" PRIu64 " windows, all stored: %s\n",
           l->count, l->ranks, l->windows,
           l->longest_wait_ns < TL_WINDOW_NS ? "it kept up" : "it FELL BEHIND");
    printf("  %.0f %% of one core, %" PRIu64 " MB at most, longest wait %.2f s\n",
           100 * l->testbed.collector.cpu_seconds * TL_SECOND / (double)(l->windows * TL_WINDOW_NS),
           l->testbed.collector.peak_bytes / 1000000, (double)l->longest_wait_ns / TL_SECOND);
    printf("  for a GPU and day: %.0f MB sent, %.0f MB on disk\n",
           (double)l->sent_bytes / gpu_days / 1e6,
           (double)tl_testbed_data_bytes(&l->testbed) / gpu_days / 1e6);
}

static enum tl_status measure(struct load *l, struct tl_err *err)
{
    struct rlimit files;
    struct tl_target target = {0};
    if (l->count == 0 || l->ranks == 0 || l->windows == 0)
        return tl_err_set(err, TL_INVALID, "--gpus, --ranks and --windows take at least 1");
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){.rlim_cur = files.rlim_max, .rlim_max = files.rlim_max});
    enum tl_status rc = tl_testbed_open(&l->testbed, &l->arena, err);
    if (rc == TL_OK)
        rc = fill_pool(l, err);
    if (rc == TL_OK)
        rc = start_collector(l, err);
    target.server = l->testbed.address;
    if (rc != TL_OK || (rc = tl_remote_open(&l->remote, &target, &l->arena, err)) != TL_OK)
        return rc;
    drive(l);
    *err = l->err;
    rc = l->rc != TL_OK ? l->rc : check_stored(l, err);
    tl_remote_close(&l->remote);
    tl_testbed_stop(&l->testbed);
    if (rc == TL_OK)
        report(l);
    return rc;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct load l = {.count = 1000, .ranks = 125, .windows = 18, .seed = 1};
    const struct tl_option table[] = {
        {"gpus", "N", "in all (1000)", .count = &l.count},
        {"ranks", "N", "in each run (125)", .count = &l.ranks},
        {"windows", "N", "of ten seconds (18)", .count = &l.windows},
        {"no-raw", NULL, "send rollups alone", .flag = &l.no_raw},
        {"ragged", "ARCHIVE", "draw from this recording of a ragged job", .text = &l.archive},
        {0}};
    const struct tl_options options = {
        .program = "load",
        .usage = "[OPTIONS]",
        .about = "Loads one collector, on one core, as a cluster would.",
        .tables = {table},
    };
    int exit_code;
    struct tl_err err;
    tl_log_open(options.program, false);
    if (tl_options_parse(&options, argv + 1, &l.arena, &exit_code) && measure(&l, &err) != TL_OK) {
        tl_log("%s", err.msg);
        exit_code = TL_EXIT_ERROR;
    }
    tl_testbed_close(&l.testbed);
    tl_arena_free(&l.arena);
    return exit_code;
}
