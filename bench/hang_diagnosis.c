/* Scores the diagnosis of hangs on simulated jobs. docs/accuracy.md has the results.
 *
 *   hang_diagnosis [--live] [RANKS [TRIALS [SEED [PERCENT OF DUMPS LOST]]]]
 *
 * RANKS is a power of two, from 256. Each trial draws the sizes of the groups anew. With --live,
 * the ranks send heartbeats instead of writing dumps. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "bench/hung_job.h"
#include "bench/workload.h"

static uint64_t argument(int count, char **args, int nth, uint64_t otherwise)
{
    return nth < count ? strtoull(args[nth], NULL, 10) : otherwise;
}

static void print_row(struct tl_hung_job job, uint32_t ranks, uint64_t trials, uint64_t *seed)
{
    unsigned scores[TL_HANG_SCORES] = {0}, certain_and_wrong = 0;
    for (uint64_t trial = 0; trial < trials; trial++) {
        struct tl_arena arena = {0};
        tl_run_status *status;
        job.tensor = 2U << (unsigned)(3 * tl_random_uniform(seed));
        job.pipeline = 2U << (unsigned)(4 * tl_random_uniform(seed));
        job.data = ranks / job.tensor / job.pipeline;
        job.seed = (uint64_t)(tl_random_uniform(seed) * 1e15);
        enum tl_hang_score score = tl_hung_job_run(&arena, job, &status);
        scores[score]++;
        certain_and_wrong += score != TL_NAMED && status->hang != NULL && status->hang->certain;
        if (score != TL_NAMED)
            fprintf(stderr, "%s, %ux%ux%u: %s\n", TL_HANG_FAULT_NAMES[job.fault], job.tensor,
                    job.pipeline, job.data, status->n_causes > 0 ? status->causes[0] : "no hang");
        tl_arena_free(&arena);
    }
    printf("%-16s %-7s %5u %8u %6u %6u %17u\n", TL_HANG_FAULT_NAMES[job.fault],
           job.is_live          ? "live"
           : job.records_starts ? "on"
                                : "off",
           scores[TL_NAMED], scores[TL_NARROWED], scores[TL_UNTOLD], scores[TL_MISLED],
           certain_and_wrong);
    fflush(stdout);
}

int main(int count, char **args)
{
    bool is_live = count > 1 && strcmp(args[1], "--live") == 0;
    count -= is_live;
    args += is_live;
    uint64_t ranks = argument(count, args, 1, 1024), trials = argument(count, args, 2, 100),
             seed = argument(count, args, 3, 1);
    char folder[4096];
    snprintf(folder, sizeof folder, "%s/tlens-hangs-XXXXXX", tl_temporary_dir());
    if (ranks < 256 || ranks > 1 << 16 || (ranks & (ranks - 1)) != 0 || mkdtemp(folder) == NULL) {
        fputs("hang_diagnosis: give a power of two from 256 to 65536, and a usable TMPDIR\n",
              stderr);
        return 2;
    }
    struct tl_hung_job job = {.folder = folder,
                              .is_live = is_live,
                              .dumps_lost = (double)argument(count, args, 4, 0) / 100};
    puts("fault            timing  named narrowed untold misled certain and wrong");
    for (job.fault = 0; job.fault < TL_HANG_FAULTS; job.fault++)
        print_row(job, (uint32_t)ranks, trials, &seed);
    job.fault = TL_GPU_STOPS;
    job.records_starts = true;
    if (!is_live)
        print_row(job, (uint32_t)ranks, trials, &seed);
    rmdir(folder);
    return 0;
}
