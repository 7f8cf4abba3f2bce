/* Benchmark: how much disk space varying sizes cost. Each recorded job goes through a real agent
 * and collector twice: once as its steps in random order, and once as its most typical step
 * repeated. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/options.h"
#include "bench/recorded_job.h"
#include "bench/testbed.h"
#include "cli/agent_client.h"
#include "storage/db.h"
#include "storage/internal/rocks.h"
#include "storage/prune.h"

#define RATIO_MAX 2.0

enum { FRAME_LAUNCHES = 2048, TICK_NS = 32, RANKS_MAX = 128 };

struct sizes {
    struct tl_arena arena;
    uint64_t minutes, ranks;
    const char *folder, *job;
};

struct cost {
    double launches, rollup_bytes, raw_bytes;
    double thinned_bytes; /* What stays without raw launches and ten-second windows. */
};

static bool send_run(const struct sizes *s, struct tl_generator generator, uint8_t rank,
                     const char *socket, struct cost *cost)
{
    static struct tl_frame_launch frame[FRAME_LAUNCHES];
    uint64_t end_ns = generator.clock_ns + s->minutes * TL_MINUTE;
    struct tl_hello hello = {.head = {.source = {1, rank}, .started_ns = generator.clock_ns}};
    tl_hello_add(&hello, "TLENS_RUN", "sizes");
    tl_hello_add_number(&hello, "RANK", rank);
    generator.random = (uint64_t)rank << 48;
    struct tl_agent_client agent = {0};
    struct tl_wire wire = {0};
    bool going = tl_agent_client_connect(&agent, socket, "sizes") &&
                 tl_workload_connect(generator.workload, &wire, socket, &hello);
    while (going && generator.clock_ns < end_ns) {
        for (size_t i = 0; i < FRAME_LAUNCHES; i++) {
            frame[i] = tl_generator_next(&generator);
            /* A GPU's timer ticks, so a short kernel has only a few durations. */
            frame[i].start_ns -= frame[i].start_ns % TICK_NS;
            frame[i].end_ns -= frame[i].end_ns % TICK_NS;
        }
        wire.seen += FRAME_LAUNCHES;
        going = tl_wire_send(&wire, TL_FRAME_LAUNCHES, frame, sizeof frame, NULL, 0);
    }
    cost->launches += (double)wire.seen;
    tl_wire_send(&wire, TL_FRAME_BYE, NULL, 0, NULL, 0);
    tl_wire_close(&wire);
    going = going && tl_testbed_drain(&agent);
    tl_agent_client_close(&agent);
    return going;
}

static double compacted_bytes(struct tl_db *db, enum tl_family family)
{
    rocksdb_compact_range_cf(db->rocks, db->families[family], NULL, 0, NULL, 0);
    return (double)tl_rocks_family_bytes(db, family);
}

static double rollup_bytes(struct tl_db *db)
{
    double size_bytes = 0;
    for (enum tl_family family = 0; family < TL_FAMILIES; family++)
        size_bytes += family != TL_FAMILY_LAUNCHES ? compacted_bytes(db, family) : 0;
    return size_bytes;
}

static enum tl_status measure_disk(const char *folder, struct cost *cost, struct tl_err *err)
{
    struct tl_db *db;
    enum tl_status rc = tl_db_open(folder, &db, err);
    if (rc != TL_OK)
        return rc;
    cost->raw_bytes = compacted_bytes(db, TL_FAMILY_LAUNCHES);
    cost->rollup_bytes = rollup_bytes(db);
    tl_run_command thin = TL_PB(RUN_ORDER__INIT);
    thin.run = "sizes";
    thin.kind = TL_RUN_COMMAND(REMOVE_RAW);
    thin.thin_until_ns = UINT64_MAX;
    rc = tl_prune_apply(db, &thin, err);
    cost->thinned_bytes = rollup_bytes(db);
    tl_db_close(db);
    return rc;
}

static enum tl_status store(struct sizes *s, const struct tl_workload *workload, struct cost *cost,
                            struct tl_err *err)
{
    struct tl_generator generator = {.workload = workload,
                                     .clock_ns = tl_clock_wall_ns() / TL_DAY * TL_DAY -
                                                 s->minutes * TL_MINUTE};
    struct tl_testbed testbed;
    enum tl_status rc = tl_testbed_open(&testbed, &s->arena, err);
    if (rc == TL_OK)
        rc = tl_testbed_start_collector(&testbed, err);
    if (rc == TL_OK)
        rc = tl_testbed_start_agent(&testbed, err);
    for (uint8_t rank = 0; rc == TL_OK && rank < s->ranks; rank++)
        if (!send_run(s, generator, rank, testbed.agent_socket, cost))
            rc = tl_err_set(err, TL_UNAVAILABLE, "the agent or the collector went away");
    tl_testbed_stop(&testbed);
    if (rc == TL_OK)
        rc = measure_disk(testbed.data, cost, err);
    tl_testbed_close(&testbed);
    return rc;
}

static struct tl_workload_step *typical_step(const struct tl_workload *workload)
{
    double mean_ns = tl_workload_step_ns(workload);
    struct tl_workload_step *best = workload->steps.items;
    for (struct tl_workload_step *it = best; it < workload->steps.items + workload->steps.count;
         it++)
        if (fabs(tl_workload_length_ns(workload, *it) - mean_ns) <
            fabs(tl_workload_length_ns(workload, *best) - mean_ns))
            best = it;
    return best;
}

static void print_cost(const struct sizes *s, const char *name, struct cost cost)
{
    double days = (double)(s->ranks * s->minutes * TL_MINUTE) / TL_DAY;
    printf(
        "  %-6s %9.0f launches of %.2f bytes; a GPU-day's rollups take %.0f MB, and %.1f MB once "
        "thinned\n",
        name, cost.launches, cost.raw_bytes / cost.launches, cost.rollup_bytes / days / 1e6,
        cost.thinned_bytes / days / 1e6);
}

static enum tl_status compare(struct sizes *s, const struct tl_recorded_job *job,
                              struct tl_err *err)
{
    struct tl_workload workload = {0};
    struct tl_strings paths = {0};
    struct cost ragged = {0}, fixed = {0};
    enum tl_status rc = tl_recorded_find(job, s->folder, &s->arena, &paths, err);
    for (size_t i = 0; rc == TL_OK && i < paths.count; i++)
        rc = tl_recorded_add(&workload, job, paths.items[i], err);
    if (rc == TL_OK)
        rc = store(s, &workload, &ragged, err);
    if (rc == TL_OK) {
        struct tl_workload one = workload;
        one.steps.items = typical_step(&workload);
        one.steps.count = 1;
        rc = store(s, &one, &fixed, err);
    }
    if (rc == TL_OK) {
        double ratio = ragged.rollup_bytes / fixed.rollup_bytes;
        printf("%s, from %zu steps: rollups take %.2f times those at one shape, %s\n", job->name,
               workload.steps.count, ratio, ratio <= RATIO_MAX ? "met" : "MISSED");
        print_cost(s, "ragged", ragged);
        print_cost(s, "fixed", fixed);
        fflush(stdout);
    }
    tl_workload_free(&workload);
    return rc;
}

static enum tl_status measure(struct sizes *s, struct tl_err *err)
{
    if (s->minutes == 0 || s->ranks == 0 || s->ranks > RANKS_MAX)
        return tl_err_set(err, TL_INVALID, "--minutes takes at least 1, and --ranks 1 to %d",
                          RANKS_MAX);
    for (size_t i = 0; s->job != NULL && i < TL_COUNT(TL_RECORDED_JOBS); i++)
        if (strcmp(s->job, TL_RECORDED_JOBS[i]->name) == 0)
            return compare(s, TL_RECORDED_JOBS[i], err);
    enum tl_status rc =
        s->job == NULL ? TL_OK : tl_err_set(err, TL_INVALID, "there is no job %s", s->job);
    for (size_t i = 0; rc == TL_OK && i < TL_COUNT(TL_RECORDED_JOBS); i++)
        rc = compare(s, TL_RECORDED_JOBS[i], err);
    return rc;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct sizes s = {.minutes = 60, .ranks = 1, .folder = TL_RECORDED_FOLDER};
    const struct tl_option table[] = {
        {"job", "NAME", "only finetune, serve or ragged", .text = &s.job},
        {"minutes", "N", "of each run (60)", .count = &s.minutes},
        {"ranks", "N", "of each run (1)", .count = &s.ranks},
        {"recordings", "DIR", "with a folder for each job (" TL_RECORDED_FOLDER ")",
         .text = &s.folder},
        {0}};
    const struct tl_options options = {
        .program = "rollup_size",
        .usage = "[OPTIONS]",
        .about =
            "Compares the size of ragged jobs' rollups with that of the same jobs at one shape.",
        .tables = {table},
    };
    int exit_code;
    struct tl_err err;
    tl_log_open(options.program, false);
    if (tl_options_parse(&options, argv + 1, &s.arena, &exit_code) && measure(&s, &err) != TL_OK) {
        tl_log("%s", err.msg);
        exit_code = TL_EXIT_ERROR;
    }
    tl_arena_free(&s.arena);
    return exit_code;
}
