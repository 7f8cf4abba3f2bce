/* What durable ingest costs: sends modelled launches through a real agent and a real collector over
 * TCP, stops both, and then reads every launch back from a new collector. */
#include <inttypes.h>
#include <stdio.h>

#include "agent/capture/hello.h"
#include "agent/framing.h"
#include "base/clock.h"
#include "base/log.h"
#include "bench/model.h"
#include "bench/rig.h"
#include "cli/remote.h"
#include "cli/view/units.h"
#include "cli/watcher.h"
#include "trace/import/files.h"

#define RUN "bench"
#define TARGET_LAUNCHES_PER_CPU_SECOND 2e6
#define TARGET_BYTES_PER_LAUNCH 6.0

enum { FRAME_LAUNCHES = 2048 };

/* The same for the same launches, in any order. */
struct tally {
    uint64_t launches, total_ns, digest;
};

struct source {
    struct tl_model model;
    struct tl_player player;
    struct tl_wire wire;
    uint64_t salt; /* Its id's hash, so that a launch read back under another source would show. */
};

struct bench {
    struct tl_arena arena;
    uint64_t launches, seed;
    struct tl_strings paths;
    struct tl_recordings recordings;
    struct source *sources;
    size_t count;
    struct tl_rig rig;
    struct tally sent, raw, rolled_up;
    uint64_t salt;
};

static void count(struct tally *tally, uint64_t salt, const struct tl_launch *launch)
{
    tally->launches++;
    tally->total_ns += launch->duration_ns;
    tally->digest += tl_hash(salt, launch, sizeof *launch);
}

static enum tl_status fit_models(struct bench *b, struct tl_err *err)
{
    struct tl_found_files files;
    enum tl_status rc = tl_files_find(&b->arena, &b->paths, &files, err);
    if (rc == TL_OK && files.count == 0)
        rc = tl_err_set(err, TL_INVALID, "there is no trace to fit");
    if (rc == TL_OK)
        rc = tl_spill_open(&b->recordings.spill, err);
    b->sources = tl_arena_alloc(&b->arena, files.count * sizeof *b->sources);
    for (size_t i = 0; rc == TL_OK && i < files.count; i++) {
        if (!files.items[i].named && strstr(files.items[i].path, ".ndjson") != NULL)
            continue; /* A compile log, beside its trace. */
        struct source *source = &b->sources[b->count++];
        source->player = (struct tl_player){&source->model, tl_clock_wall_ns() - TL_HOUR,
                                            (b->seed * 1000 + b->count) << 40};
        rc = tl_model_fit(&source->model, &b->recordings, files.items[i].path, err);
    }
    return rc;
}

static bool greet(struct bench *b, struct source *source)
{
    struct tl_hello hello = {{.started_ns = source->player.clock_ns}};
    struct tl_id id = tl_id_random();
    memcpy(hello.head.source, &id, sizeof id);
    source->salt = tl_hash(0, &id, sizeof id);
    tl_hello_add(&hello, "TLENS_RUN", RUN);
    tl_hello_add_number(&hello, "RANK", (unsigned long)(source - b->sources));
    return tl_model_greet(&source->model, &source->wire, b->rig.agent_socket, &hello);
}

static bool send_frame(struct bench *b, struct source *source)
{
    static struct tl_frame_launch frame[FRAME_LAUNCHES];
    size_t size = TL_MIN(FRAME_LAUNCHES, b->launches - b->sent.launches);
    for (size_t i = 0; i < size; i++) {
        frame[i] = tl_player_next(&source->player);
        struct tl_launch launch =
            tl_frame_launch_read(&frame[i], source->model.codes.items[frame[i].code]->id);
        count(&b->sent, source->salt, &launch);
    }
    source->wire.seen += size;
    return tl_wire_send(&source->wire, TL_FRAME_LAUNCHES, frame, size * sizeof *frame, NULL, 0);
}

static enum tl_status send_all(struct bench *b, struct tl_err *err)
{
    struct tl_watcher watcher = {0};
    bool going = tl_watcher_connect(&watcher, b->rig.agent_socket, RUN);
    for (size_t i = 0; going && i < b->count; i++)
        going = greet(b, &b->sources[i]);
    for (size_t turn = 0; going && b->sent.launches < b->launches;
         turn = turn + 1 < b->count ? turn + 1 : 0)
        going = send_frame(b, &b->sources[turn]);
    for (size_t i = 0; i < b->count; i++) {
        tl_wire_send(&b->sources[i].wire, TL_FRAME_BYE, NULL, 0, NULL, 0);
        tl_wire_close(&b->sources[i].wire);
    }
    while (going && !tl_watcher_drain(&watcher))
        going = watcher.wire.connected;
    going = going && watcher.counts.batches_waiting == 0;
    tl_watcher_close(&watcher);
    return going ? TL_OK : tl_err_set(err, TL_UNAVAILABLE, "the agent or the collector went away");
}

static void count_raw(void *user, const struct tl_launch *launch)
{
    struct bench *b = user;
    count(&b->raw, b->salt, launch);
}

static enum tl_status read_raw(struct bench *b, struct tl_remote *remote, struct tl_err *err)
{
    tl_launches_request request = TL_PB(LAUNCHES_REQUEST__INIT);
    request.run = RUN;
    enum tl_status rc;
    do {
        struct tl_arena arena = {0};
        tl_launches_response *page;
        rc = tl_remote_call(remote, TL_METHOD_LAUNCHES, &request, TL_TYPE(launches_response),
                            &arena, &page, err);
        for (size_t i = 0; rc == TL_OK && i < page->n_parts; i++) {
            ProtobufCBinaryData columns = page->parts[i]->stretch->columns;
            b->salt = tl_hash(0, page->parts[i]->source.data, page->parts[i]->source.len);
            if (!tl_columns_decode(tl_cursor_of(columns.data, columns.len), count_raw, b))
                rc = tl_err_set(err, TL_CORRUPT, "a stretch of raw launches is damaged");
        }
        if (rc == TL_OK)
            request.after = tl_bytes_copy(&b->arena, page->next.data, page->next.len);
        tl_arena_free(&arena);
    } while (rc == TL_OK && request.after.len > 0);
    return rc;
}

static enum tl_status read_rollups(struct bench *b, struct tl_remote *remote, struct tl_err *err)
{
    tl_kernels_request request = TL_PB(KERNELS_REQUEST__INIT);
    tl_kernels_response *all;
    enum tl_status rc = tl_remote_call(remote, TL_METHOD_KERNELS, &request,
                                       TL_TYPE(kernels_response), &b->arena, &all, err);
    for (size_t i = 0; rc == TL_OK && i < all->n_kernels + all->n_copies; i++) {
        const tl_row *row = i < all->n_kernels ? all->kernels[i] : all->copies[i - all->n_kernels];
        b->rolled_up.launches += row->launches;
        b->rolled_up.total_ns += row->total_ns;
    }
    return rc;
}

static enum tl_status read_back(struct bench *b, struct tl_err *err)
{
    struct tl_remote remote;
    enum tl_status rc = tl_rig_start_collector(&b->rig, err);
    struct tl_target target = {.server = b->rig.address};
    if (rc != TL_OK || (rc = tl_remote_open(&remote, &target, &b->arena, err)) != TL_OK)
        return rc;
    rc = read_raw(b, &remote, err);
    if (rc == TL_OK)
        rc = read_rollups(b, &remote, err);
    tl_remote_close(&remote);
    if (rc == TL_OK &&
        (memcmp(&b->raw, &b->sent, sizeof b->sent) != 0 ||
         b->rolled_up.launches != b->sent.launches || b->rolled_up.total_ns != b->sent.total_ns))
        return tl_err_set(err, TL_CORRUPT,
                          "what was read back differs: %" PRIu64 " launches sent, %" PRIu64
                          " raw, %" PRIu64 " in rollups",
                          b->sent.launches, b->raw.launches, b->rolled_up.launches);
    return rc;
}

static void report(struct bench *b, const struct tl_rig *measured, uint64_t live_bytes,
                   uint64_t data_bytes)
{
    struct tl_arena *arena = &b->arena;
    double launches = (double)b->sent.launches;
    double rate = launches / (measured->agent.cpu_seconds + measured->collector.cpu_seconds);
    double bytes = (double)data_bytes / launches;
    printf("%s launches from %zu sources, all read back unchanged\n",
           tl_show_count(arena, b->raw.launches), b->count);
    printf("agent      %6.2f CPU-seconds, peak %s\n", measured->agent.cpu_seconds,
           tl_show_bytes(arena, measured->agent.peak_bytes));
    printf("collector  %6.2f CPU-seconds, peak %s\n", measured->collector.cpu_seconds,
           tl_show_bytes(arena, measured->collector.peak_bytes));
    printf("together   %6.2f million launches a CPU-second: %.2f of the least allowed, %s\n",
           rate / 1e6, rate / TARGET_LAUNCHES_PER_CPU_SECOND,
           rate >= TARGET_LAUNCHES_PER_CPU_SECOND ? "met" : "MISSED");
    printf("stored     %6.2f bytes a launch: %.2f of the most allowed, %s\n", bytes,
           bytes / TARGET_BYTES_PER_LAUNCH, bytes <= TARGET_BYTES_PER_LAUNCH ? "met" : "MISSED");
    printf("           %6.2f just before the stop, with the write-ahead log\n",
           (double)live_bytes / launches);
}

static enum tl_status measure(struct bench *b, struct tl_err *err)
{
    enum tl_status rc;
    if ((rc = fit_models(b, err)) != TL_OK ||
        (rc = tl_rig_open(&b->rig, &b->arena, err)) != TL_OK ||
        (rc = tl_rig_start_collector(&b->rig, err)) != TL_OK ||
        (rc = tl_rig_start_agent(&b->rig, err)) != TL_OK || (rc = send_all(b, err)) != TL_OK)
        return rc;
    uint64_t live_bytes = tl_rig_data_bytes(&b->rig);
    tl_rig_stop(&b->rig);
    struct tl_rig measured = b->rig;
    uint64_t data_bytes = tl_rig_data_bytes(&b->rig);
    rc = read_back(b, err);
    if (rc == TL_OK)
        report(b, &measured, live_bytes, data_bytes);
    return rc;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct bench b = {.launches = 200000000, .seed = 1};
    const struct tl_option table[] = {
        {"launches", "N", "how many in all (200000000)", .count = &b.launches},
        {"seed", "N", "for the random times (1)", .count = &b.seed},
        {0},
    };
    const struct tl_options options = {
        "ingest",
        "[OPTIONS] [TRACE...]",
        "Measures ingest, with one source for each torch.profiler trace (all under recordings/).",
        {table},
        .operands = &b.paths};
    int exit_code;
    struct tl_err err;
    tl_log_open(options.program, false);
    if (tl_options_parse(&options, argv + 1, &b.arena, &exit_code)) {
        if (b.paths.count == 0)
            tl_strings_split(&b.arena, &b.paths, "recordings/job,recordings/llama");
        if (measure(&b, &err) != TL_OK) {
            tl_log("%s", err.msg);
            exit_code = TL_EXIT_ERROR;
        }
    }
    tl_rig_close(&b.rig);
    for (size_t i = 0; i < b.count; i++)
        tl_model_free(&b.sources[i].model);
    tl_recordings_free(&b.recordings);
    tl_arena_free(&b.arena);
    return exit_code;
}
