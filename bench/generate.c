/* A tool for benchmarks that generates one run of synthetic launches. The same options always give
 * the same launches, so a benchmark can send them to an agent, print them for another tool, and
 * check them against what a collector has stored. */
#include <inttypes.h>
#include <stdio.h>

#include "agent/framing.h"
#include "base/clock.h"
#include "base/log.h"
#include "bench/all_reduces.h"
#include "bench/host_frames.h"
#include "bench/operator_frames.h"
#include "bench/recorded_job.h"
#include "capture/ipc/hello.h"
#include "cli/agent_client.h"
#include "cli/remote.h"
#include "import/files.h"
#include "model/columns.h"

enum { FRAME_LAUNCHES = 2048, TRACING_RANKS = 4 };

/* A summary of launches that does not depend on their order. */
struct totals {
    uint64_t launches, total_ns, digest;
};

/* One printed launch. Keep this in step with ROW in bench/peers/launches.py. */
struct row {
    uint64_t start_ns, duration_ns, bytes;
    uint32_t rank, kernel, stream, grid[3], block[3], scope;
};

struct source {
    struct tl_generator generator;
    struct tl_id id;
    struct tl_wire wire;
    uint64_t sampled_ns; /* How much of its time the host's samples have covered. */
};

struct synthetic_run {
    struct tl_arena arena;
    const char *run, *job, *agent, *server;
    uint64_t launches, ranks, rate, start_ns; /* `launches` and `rate` are for each rank. */
    bool in_real_time, is_whole_job;
    struct tl_strings paths;
    struct tl_imported_files imported;
    struct tl_workload *workloads;
    size_t workload_count;
    struct source *sources;
    struct totals raw;
    /* Mixed into the digest, so that a launch stored under the wrong source is noticed. */
    uint64_t salt;
};

static enum tl_status fit_workloads(struct synthetic_run *p, struct tl_err *err)
{
    struct tl_found_files files;
    enum tl_status rc = tl_files_find(&p->arena, &p->paths, &files, err);
    if (rc == TL_OK)
        rc = tl_launch_spill_open(&p->imported.spill, err);
    p->workloads = tl_arena_alloc(&p->arena, files.count * sizeof *p->workloads);
    for (size_t i = 0; rc == TL_OK && i < files.count; i++) {
        const char *path = files.items[i].path;
        const struct tl_recorded_job *job = tl_recorded_job_of(path);
        if (job != NULL)
            rc = tl_recorded_add(&p->workloads[p->workload_count++], job, path, err);
        else if (files.items[i].named || strstr(path, ".ndjson") == NULL)
            rc = tl_workload_fit(&p->workloads[p->workload_count++], &p->imported, path, err);
        if (rc == TL_OK && p->is_whole_job && job == &TL_FINETUNE)
            tl_all_reduces_add(&p->workloads[p->workload_count - 1], (uint32_t)p->ranks);
    }
    return rc == TL_OK && p->workload_count == 0
               ? tl_err_set(err, TL_INVALID, "there is no trace to fit")
               : rc;
}

static void make_sources(struct synthetic_run *p)
{
    p->sources = tl_arena_alloc(&p->arena, p->ranks * sizeof *p->sources);
    for (uint64_t rank = 0; rank < p->ranks; rank++) {
        struct source *source = &p->sources[rank];
        tl_id_mix(&source->id, p->run, strlen(p->run));
        tl_id_mix(&source->id, &rank, sizeof rank);
        source->generator =
            rank < p->workload_count
                ? (struct tl_generator){.workload = &p->workloads[rank], .clock_ns = p->start_ns}
                : p->sources[rank - p->workload_count].generator;
        source->generator.random = tl_id_prefix(&source->id);
        if (rank < p->workload_count && p->rate > 0)
            tl_generator_pace(&source->generator, TL_SECOND / p->rate);
    }
}

static bool connect_source(const struct synthetic_run *p, struct source *source)
{
    struct tl_hello hello = {.head = {.started_ns = p->start_ns}};
    memcpy(hello.head.source, &source->id, sizeof source->id);
    tl_hello_add(&hello, "TLENS_RUN", p->run);
    tl_hello_add(&hello, "TLENS_JOB", p->job);
    tl_hello_add_number(&hello, "RANK", (unsigned long)(source - p->sources));
    tl_hello_add_number(&hello, "WORLD_SIZE", p->ranks);
    const struct tl_workload *workload = source->generator.workload;
    bool traces =
        p->is_whole_job && (size_t)(source - p->sources) < TRACING_RANKS * p->workload_count;
    return tl_workload_connect(workload, &source->wire, p->agent, &hello) &&
           (!traces || tl_operator_frames_send(workload, &source->wire, p->start_ns));
}

/* Sends what a job reports every two seconds, whatever it launches. */
static bool send_reports(const struct synthetic_run *p, struct source *source)
{
    const struct tl_workload *workload = source->generator.workload;
    uint64_t at_ns = p->start_ns + source->sampled_ns;
    return tl_host_frame_send(&source->wire, at_ns) &&
           (workload->collective.group_size == 0 ||
            tl_all_reduces_send_progress(workload, &source->wire, (uint32_t)(source - p->sources),
                                         source->wire.seen, at_ns));
}

static bool send_frame(const struct synthetic_run *p, struct source *source)
{
    static struct tl_frame_launch frame[FRAME_LAUNCHES];
    size_t size = TL_MIN(FRAME_LAUNCHES, p->launches - source->wire.seen);
    for (size_t i = 0; i < size; i++)
        frame[i] = tl_generator_next(&source->generator);
    source->wire.seen += size;
    uint64_t now_ns = tl_clock_wall_ns();
    if (p->in_real_time && source->generator.clock_ns > now_ns)
        tl_clock_sleep(source->generator.clock_ns - now_ns);
    bool sent =
        tl_wire_send(&source->wire, TL_FRAME_LAUNCHES, frame, size * sizeof *frame, NULL, 0);
    for (; sent && p->is_whole_job &&
           p->start_ns + source->sampled_ns + TL_HOST_FRAME_NS <= source->generator.clock_ns;
         source->sampled_ns += TL_HOST_FRAME_NS)
        sent = send_reports(p, source);
    return sent;
}

static enum tl_status send_all(struct synthetic_run *p, struct tl_err *err)
{
    struct tl_agent_client agent = {0};
    struct source *end = p->sources + p->ranks;
    bool going = tl_agent_client_connect(&agent, p->agent, p->run);
    for (struct source *source = p->sources; going && source < end; source++)
        going = connect_source(p, source);
    while (going && p->sources->wire.seen < p->launches)
        for (struct source *source = p->sources; going && source < end; source++)
            going = send_frame(p, source);
    for (struct source *source = p->sources; source < end; source++) {
        tl_wire_send(&source->wire, TL_FRAME_BYE, NULL, 0, NULL, 0);
        tl_wire_close(&source->wire);
    }
    while (going && !tl_agent_client_drain(&agent))
        going = agent.wire.connected;
    going = going && agent.counts.batches_waiting == 0;
    tl_agent_client_close(&agent);
    return going ? TL_OK : tl_err_set(err, TL_UNAVAILABLE, "the agent or the collector went away");
}

/* For each rank, prints a line with the number of its kernels, a line with each kernel's name, and
 * then its launches as binary rows. */
static enum tl_status print_all(struct synthetic_run *p, struct tl_err *err)
{
    static struct row rows[FRAME_LAUNCHES];
    for (uint32_t rank = 0; rank < p->ranks; rank++) {
        struct tl_generator *generator = &p->sources[rank].generator;
        printf("%zu\n", generator->workload->codes.count);
        for (size_t i = 0; i < generator->workload->codes.count; i++)
            puts(generator->workload->codes.items[i].code->name);
        for (uint64_t left = p->launches, size; left > 0; left -= size) {
            size = TL_MIN(left, FRAME_LAUNCHES);
            for (struct row *row = rows; row < rows + size; row++) {
                struct tl_frame_launch l = tl_generator_next(generator);
                *row = (struct row){.start_ns = l.start_ns,
                                    .duration_ns = l.end_ns - l.start_ns,
                                    .bytes = l.bytes,
                                    .rank = rank,
                                    .kernel = l.code,
                                    .stream = l.stream,
                                    .scope = l.tag.scope};
                memcpy(row->grid, l.grid, sizeof row->grid);
                memcpy(row->block, l.block, sizeof row->block);
            }
            fwrite(rows, sizeof *rows, size, stdout);
        }
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? TL_OK : tl_err_errno(err, "write the launches");
}

static void count(struct totals *totals, uint64_t salt, const struct tl_launch *launch)
{
    totals->launches++;
    totals->total_ns += launch->duration_ns;
    struct tl_launch untagged = *launch;
    untagged.tag = 0; /* Only the agent knows a tag's id. */
    totals->digest += tl_hash(salt, &untagged, sizeof untagged);
}

static struct totals expected_totals(const struct synthetic_run *p)
{
    struct totals totals = {0};
    for (struct source *source = p->sources; source < p->sources + p->ranks; source++) {
        uint64_t salt = tl_hash(0, &source->id, sizeof source->id);
        for (uint64_t i = 0; i < p->launches; i++) {
            struct tl_frame_launch sent = tl_generator_next(&source->generator);
            struct tl_launch launch;
            tl_frame_launch_read(&sent, source->generator.workload->codes.items[sent.code].code->id,
                                 &launch);
            count(&totals, salt, &launch);
        }
    }
    return totals;
}

static void count_raw(void *user, const struct tl_launch *launch)
{
    struct synthetic_run *p = user;
    count(&p->raw, p->salt, launch);
}

static enum tl_status read_raw(struct synthetic_run *p, struct tl_remote *remote,
                               struct tl_err *err)
{
    tl_launches_request request = TL_PB(LAUNCHES_REQUEST__INIT);
    request.run = (char *)p->run;
    enum tl_status rc;
    do {
        struct tl_arena arena = {0};
        tl_launches_response *page;
        rc = tl_remote_call(remote, TL_METHOD_LAUNCHES, &request, TL_TYPE(launches_response),
                            &arena, &page, err);
        for (size_t i = 0; rc == TL_OK && i < page->n_parts; i++) {
            ProtobufCBinaryData columns = page->parts[i]->stretch->columns;
            p->salt = tl_hash(0, page->parts[i]->source.data, page->parts[i]->source.len);
            if (!tl_columns_decode(tl_cursor_of(columns.data, columns.len), count_raw, p))
                rc = tl_err_set(err, TL_CORRUPT, "a chunk of raw launches is damaged");
        }
        if (rc == TL_OK)
            request.after = tl_bytes_copy(&p->arena, page->next.data, page->next.len);
        tl_arena_free(&arena);
    } while (rc == TL_OK && request.after.len > 0);
    return rc;
}

static enum tl_status read_rollups(struct synthetic_run *p, struct tl_remote *remote,
                                   struct totals *totals, struct tl_err *err)
{
    tl_kernels_request request = TL_PB(KERNELS_REQUEST__INIT);
    tl_kernels_response *all;
    request.filter = TL_NEW(&p->arena, filter);
    request.filter->run = (char *)p->run;
    enum tl_status rc = tl_remote_call(remote, TL_METHOD_KERNELS, &request,
                                       TL_TYPE(kernels_response), &p->arena, &all, err);
    for (size_t i = 0; rc == TL_OK && i < all->n_kernels + all->n_copies; i++) {
        const tl_row *row = i < all->n_kernels ? all->kernels[i] : all->copies[i - all->n_kernels];
        totals->launches += row->launches;
        totals->total_ns += row->total_ns;
    }
    return rc;
}

static enum tl_status check_all(struct synthetic_run *p, struct tl_err *err)
{
    struct tl_remote remote;
    struct tl_target target = {.server = p->server};
    struct totals drawn = expected_totals(p), rolled_up = {.digest = drawn.digest};
    enum tl_status rc = tl_remote_open(&remote, &target, &p->arena, err);
    if (rc != TL_OK)
        return rc;
    rc = read_raw(p, &remote, err);
    if (rc == TL_OK)
        rc = read_rollups(p, &remote, &rolled_up, err);
    tl_remote_close(&remote);
    if (rc == TL_OK && (memcmp(&p->raw, &drawn, sizeof drawn) != 0 ||
                        memcmp(&rolled_up, &drawn, sizeof drawn) != 0))
        return tl_err_set(err, TL_CORRUPT,
                          "what was read back differs: %" PRIu64 " launches drawn, %" PRIu64
                          " raw, %" PRIu64 " in rollups",
                          drawn.launches, p->raw.launches, rolled_up.launches);
    return rc;
}

static enum tl_status generate(struct synthetic_run *p, struct tl_err *err)
{
    enum tl_status rc = fit_workloads(p, err);
    if (rc != TL_OK)
        return rc;
    make_sources(p);
    return p->agent != NULL    ? send_all(p, err)
           : p->server != NULL ? check_all(p, err)
                               : print_all(p, err);
}

int main(int argc, char **argv)
{
    (void)argc;
    struct synthetic_run p = {.run = "played", .job = "played", .ranks = 1};
    const struct tl_option table[] = {
        {"send", "SOCKET", "send them to this agent", .text = &p.agent},
        {"check", "ADDRESS", "read them all back from this collector", .text = &p.server},
        {"run", "NAME", "the run's name, which is also the seed (played)", .text = &p.run},
        {"job", "NAME", "the job's name (played)", .text = &p.job},
        {"ranks", "N", "which take the traces in turn (1)", .count = &p.ranks},
        {"launches", "N", "of each rank", .count = &p.launches},
        {"start", "NS", "when they begin, since 1970", .count = &p.start_ns},
        {"rate", "N", "how many each rank has a second (as its trace)", .count = &p.rate},
        {"real-time", NULL, "send none before its time", .flag = &p.in_real_time},
        {"whole-job", NULL, "add operators, host samples and, to finetune, all-reduces",
         .flag = &p.is_whole_job},
        {0},
    };
    const struct tl_options options = {
        .program = "generate",
        .usage = "[OPTIONS] TRACE...",
        .about = "Draws launches like those of torch.profiler's traces, or of the recorded "
                 "ragged jobs' archives, and prints, sends or checks them.",
        .tables = {table},
        .operands = &p.paths,
    };
    int exit_code;
    struct tl_err err;
    tl_log_open(options.program, false);
    if (tl_options_parse(&options, argv + 1, &p.arena, &exit_code) && generate(&p, &err) != TL_OK) {
        tl_log("%s", err.msg);
        exit_code = TL_EXIT_ERROR;
    }
    for (size_t i = 0; i < p.workload_count; i++)
        tl_workload_free(&p.workloads[i]);
    tl_imported_files_free(&p.imported);
    tl_arena_free(&p.arena);
    return exit_code;
}
