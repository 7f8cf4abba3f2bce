/* Benchmark: how often each kind of straggler is named rightly from a minute of a parallel job.
 *
 * The job of parallel_job.h goes through the real reducer into a real database, and the handler of
 * `tlens regressions` is asked about it. Each trial draws its own rank and size of fault. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/options.h"
#include "bench/direct_store.h"
#include "bench/parallel_job.h"
#include "bench/testbed.h"
#include "bench/workload.h"
#include "storage/local_store.h"

#define TARGET_SHARE 0.95

enum { TENSOR = 8, STAGES = 4 };

static const struct {
    const char *name;
    double size_min, size_max;
} FAULTS[TL_JOB_FAULTS] = {
    [TL_NO_FAULT] = {"no fault", 1, 1},
    [TL_SLOW_GPU] = {"a slow GPU", 1.07, 1.4},
    [TL_SLOW_HALF] = {"half of the ranks slow", 1.1, 1.4},
    [TL_SLOW_LINK] = {"a slow link", 1.6, 5},
    [TL_LATE_HOST] = {"a late host", 1.15, 1.6},
    [TL_BUSY_EXPERT] = {"a busy expert", 1.25, 2},
    [TL_HEAVY_STAGE] = {"a heavy stage", 1, 1},
    [TL_MOVING_PAUSES] = {"moving pauses", 1.08, 1.4},
};

struct bench {
    uint64_t trials, ranks, seed;
    bool is_live, has_only_names;
    const char *only;
    struct tl_direct_store db;
};

static struct tl_parallel_job job_of(struct bench *b, enum tl_job_fault fault, uint64_t trial)
{
    double least = FAULTS[fault].size_min, most = FAULTS[fault].size_max;
    struct tl_parallel_job job = {
        .run = tl_arena_printf(&b->db.arena, "run-%d-%" PRIu64, (int)fault, trial),
        .tensor = TENSOR,
        .stages = STAGES,
        .copies = (uint32_t)(b->ranks / TENSOR / STAGES),
        .start_ns = tl_clock_wall_ns() - TL_DAY,
        .length_ns = TL_MINUTE,
        .seed = tl_hash(b->seed++, "", 0),
        .is_imported = !b->is_live && !b->has_only_names,
        .has_plugin = b->is_live && !b->has_only_names,
        .fault = fault};
    job.rank = (uint32_t)(tl_random_uniform(&b->seed) * (double)b->ranks);
    job.size = least * pow(most / least, tl_random_uniform(&b->seed));
    return job;
}

static void ignore_batch(void *user, const tl_batch *batch)
{
    (void)user, (void)batch;
}

static void measure_fault(struct bench *b, enum tl_job_fault fault, double usual_step_ns)
{
    uint64_t right = 0, silent = 0, estimates = 0;
    double error = 0;
    for (uint64_t trial = 0; b->db.rc == TL_OK && trial < b->trials; trial++) {
        struct tl_parallel_job job = job_of(b, fault, trial);
        tl_parallel_job_run(&job, tl_direct_store_add, &b->db);
        const tl_regressions_response *found = tl_direct_store_regressions(&b->db, job.run);
        bool is_right = tl_parallel_job_is_named(&job, found->stragglers, found->n_stragglers);
        right += is_right;
        silent += !is_right && found->n_stragglers == 0;
        if (is_right && found->n_stragglers > 0 && found->stragglers[0]->step_ns > 0) {
            error += fabs((double)found->stragglers[0]->step_without_ns / usual_step_ns - 1);
            estimates++;
        }
        if (!is_right && found->n_stragglers > 0)
            printf("  rank %" PRIu32 " at %.2f: %zu named, first rank %" PRIu32 ": %.90s\n",
                   job.rank, job.size, found->n_stragglers, found->stragglers[0]->rank,
                   found->stragglers[0]->cause);
        tl_arena_free(&b->db.arena);
    }
    printf("%s: right in %" PRIu64 " of %" PRIu64 " trials, %s; nothing named in %" PRIu64,
           FAULTS[fault].name, right, b->trials,
           (double)right >= TARGET_SHARE * (double)b->trials ? "met" : "MISSED", silent);
    if (estimates > 0)
        printf("; the step without it is off by %.1f %% on average",
               100 * error / (double)estimates);
    putchar('\n');
    fflush(stdout);
}

static enum tl_status measure(struct bench *b, struct tl_testbed *testbed, struct tl_arena *arena)
{
    if (b->ranks == 0 || b->ranks % (2 * TENSOR * STAGES) != 0 || b->ranks > UINT16_MAX)
        return tl_err_set(&b->db.err, TL_INVALID, "--ranks must be a multiple of %d, below 65,536",
                          2 * TENSOR * STAGES);
    if ((b->db.rc = tl_testbed_open(testbed, arena, &b->db.err)) == TL_OK)
        b->db.rc = tl_local_store_open(testbed->data, &TL_SYSTEM_CLOCK, &b->db.store, &b->db.err);
    b->seed <<= 32;
    struct tl_parallel_job usual = job_of(b, TL_NO_FAULT, 0);
    double usual_step_ns = tl_parallel_job_run(&usual, ignore_batch, NULL);
    for (enum tl_job_fault fault = 0; b->db.rc == TL_OK && fault < TL_JOB_FAULTS; fault++)
        if (b->only == NULL || strstr(FAULTS[fault].name, b->only) != NULL)
            measure_fault(b, fault, usual_step_ns);
    tl_store_close(b->db.store);
    return b->db.rc;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct tl_arena arena = {0};
    struct tl_testbed testbed = {0};
    struct bench b = {.trials = 100, .ranks = 1024, .seed = 1};
    const struct tl_option table[] = {
        {"trials", "N", "for each fault (100)", .count = &b.trials},
        {"ranks", "N", "in the job (1024)", .count = &b.ranks},
        {"seed", "N", "for the faults and the times (1)", .count = &b.seed},
        {"fault", "WORD", "only the faults with this in their name", .text = &b.only},
        {"live", NULL, "record as live capture does, and not as a trace", .flag = &b.is_live},
        {"names", NULL, "the same without NCCL's plugin, so only kernels' names",
         .flag = &b.has_only_names},
        {0}};
    const struct tl_options options = {
        .program = "stragglers",
        .usage = "[OPTIONS]",
        .about = "Injects each kind of straggler into a simulated parallel job, and counts how "
                 "often it is named.",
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
