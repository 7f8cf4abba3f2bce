/* Benchmark: whether a sudden change of pace is reported as a slowdown when it is a fault, and only
 * then.
 *
 * A sampled job (sampled_job.h) runs for three minutes, and then something happens to it. From then
 * on it has no routine bursts, as on its second day. The handler of `tlens regressions`, which
 * shares its rules with the alert, is asked every five seconds. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/options.h"
#include "bench/direct_store.h"
#include "bench/sampled_job.h"
#include "bench/testbed.h"
#include "bench/workload_pool.h"
#include "storage/local_store.h"

#define BEFORE_NS (3 * TL_MINUTE)
#define ASKED_EVERY_NS (5 * TL_SECOND)
#define FAULT_FOUND_WITHIN_NS TL_MINUTE
#define QUIET_FOR_NS (2 * TL_MINUTE)

/* Fields that are left out keep the job as it was. */
static const struct event {
    const char *name;
    bool is_fault, is_reported, keeps_routine;
    double sizes_from, sizes_before_until, slower_kernels, waiting;
    uint64_t pause_ns, lasts_ns;
} EVENTS[] = {
    {.name = "nothing"},
    {"routine bursts that go on", .keeps_routine = true},
    {"a change reported by chance", .is_reported = true},
    {"larger batches", .sizes_from = 0.7},
    {"the usual batches after small ones", .sizes_before_until = 0.4},
    {"a checkpoint", .pause_ns = 40 * TL_SECOND},
    {"a host that is busy for 15 s", .waiting = 1, .lasts_ns = 15 * TL_SECOND},
    {"a wait that doubles the step", .is_fault = true, .waiting = 1},
    {"a wait that adds half a step", .is_fault = true, .waiting = 0.5},
    {"kernels that take twice as long", .is_fault = true, .slower_kernels = 1},
    {"kernels that take 30 % longer", .is_fault = true, .slower_kernels = 0.3},
};

struct bench {
    uint64_t trials, seed;
    const char *job, *event, *folder;
    size_t measured; /* Pairs of a job and an event. */
    struct tl_direct_store db;
};

struct outcome {
    bool has_noticed; /* The job itself reported a change. */
    bool is_alerted;
};

static bool is_alerted(struct bench *b, const char *run, const struct event *event)
{
    const tl_regressions_response *found = tl_direct_store_regressions(&b->db, run);
    const tl_regression *r = found->n_regressions > 0 ? found->regressions[0] : NULL;
    if (r != NULL && !event->is_fault)
        printf("  %s: %.1f %%, %.100s\n", run, 100 * r->cost_share,
               r->n_causes > 0    ? r->causes[0]
               : r->n_kernels > 0 ? r->kernels[0]->name
                                  : "");
    tl_arena_free(&b->db.arena);
    return r != NULL;
}

static struct outcome try_event(struct bench *b, const struct tl_workload *workload,
                                const struct event *event)
{
    char run[32];
    snprintf(run, sizeof run, "run-%" PRIx64, ++b->seed);
    struct tl_sampled_job *job =
        tl_sampled_job_new(workload, run, tl_hash_text(0, run), tl_direct_store_add, &b->db);
    tl_sampled_job_run(job, (struct tl_job_phase){.length_ns = BEFORE_NS,
                                                  .sizes_until = event->sizes_before_until > 0
                                                                     ? event->sizes_before_until
                                                                     : 1,
                                                  .kernels = 1,
                                                  .has_routine_bursts = true});
    tl_sampled_job_pause(job, event->pause_ns);
    if (event->is_reported)
        tl_sampled_job_report_change(job);
    struct outcome outcome = {0};
    uint64_t until_ns = event->is_fault ? FAULT_FOUND_WITHIN_NS : QUIET_FOR_NS;
    for (uint64_t at_ns = 0; at_ns < until_ns && !outcome.is_alerted; at_ns += ASKED_EVERY_NS) {
        bool has_passed = event->lasts_ns > 0 && at_ns >= event->lasts_ns;
        tl_sampled_job_run(job, (struct tl_job_phase){.length_ns = ASKED_EVERY_NS,
                                                      .sizes_from = event->sizes_from,
                                                      .sizes_until = 1,
                                                      .kernels = 1 + event->slower_kernels,
                                                      .waiting = has_passed ? 0 : event->waiting,
                                                      .has_routine_bursts = event->keeps_routine});
        outcome.is_alerted = is_alerted(b, run, event);
    }
    outcome.has_noticed = tl_sampled_job_has_reported_change(job);
    tl_sampled_job_free(job);
    return outcome;
}

static void measure_job(struct bench *b, const struct tl_recorded_job *job)
{
    struct tl_workload_pool pool = {0};
    b->db.rc = tl_workload_pool_read(&pool, job, b->folder, 1, &b->db.err);
    for (const struct event *it = EVENTS; b->db.rc == TL_OK && it < EVENTS + TL_COUNT(EVENTS);
         it++) {
        if (b->event != NULL && strstr(it->name, b->event) == NULL)
            continue;
        b->measured++;
        uint64_t noticed = 0, alerted = 0;
        for (uint64_t trial = 0; trial < b->trials; trial++) {
            struct outcome outcome = try_event(b, &pool.workloads[trial % pool.count], it);
            noticed += outcome.has_noticed;
            alerted += outcome.is_alerted;
        }
        printf("%s, %s: of %" PRIu64 " trials, the job reported a change in %" PRIu64
               ", and %" PRIu64 " %s\n",
               job->name, it->name, b->trials, noticed, alerted,
               it->is_fault ? "were found within a minute" : "raised a false alert");
        fflush(stdout);
    }
    tl_workload_pool_free(&pool);
}

static enum tl_status measure(struct bench *b, struct tl_testbed *testbed, struct tl_arena *arena)
{
    struct tl_direct_store *db = &b->db;
    if ((db->rc = tl_testbed_open(testbed, arena, &db->err)) == TL_OK)
        db->rc = tl_local_store_open(testbed->data, &TL_SYSTEM_CLOCK, &db->store, &db->err);
    b->seed <<= 32;
    for (size_t i = 0; db->rc == TL_OK && i < TL_COUNT(TL_RECORDED_JOBS); i++)
        if (b->job == NULL || strcmp(b->job, TL_RECORDED_JOBS[i]->name) == 0)
            measure_job(b, TL_RECORDED_JOBS[i]);
    tl_store_close(db->store);
    return db->rc == TL_OK && b->measured == 0
               ? tl_err_set(&db->err, TL_INVALID, "no job and event match --job and --event")
               : db->rc;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct tl_arena arena = {0};
    struct tl_testbed testbed = {0};
    struct bench b = {.trials = 20, .seed = 1, .folder = TL_RECORDED_FOLDER};
    const struct tl_option table[] = {
        {"trials", "N", "for each job and event (20)", .count = &b.trials},
        {"seed", "N", "for the steps and the times (1)", .count = &b.seed},
        {"job", "NAME", "only finetune, serve or ragged", .text = &b.job},
        {"event", "WORD", "only the events with this in their name", .text = &b.event},
        {"recordings", "DIR", "with a folder for each job (" TL_RECORDED_FOLDER ")",
         .text = &b.folder},
        {0}};
    const struct tl_options options = {
        .program = "pace_changes",
        .usage = "[OPTIONS]",
        .about = "Changes the pace of a simulated, sampled job in harmless and harmful ways, and "
                 "counts the slowdowns that are reported.",
        .tables = {table},
    };
    int exit_code;
    tl_log_open(options.program, false);
    if (tl_options_parse(&options, argv + 1, &arena, &exit_code) &&
        measure(&b, &testbed, &arena) != TL_OK) {
        tl_log("%s", b.db.err.msg);
        exit_code = TL_EXIT_ERROR;
    }
    tl_testbed_close(&testbed);
    tl_arena_free(&b.db.arena);
    tl_arena_free(&arena);
    return exit_code;
}
