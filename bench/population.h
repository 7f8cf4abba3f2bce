/* bench/population.h: identical real runs, to draw simulated processes from. */
#ifndef TL_BENCH_POPULATION_H
#define TL_BENCH_POPULATION_H
#include "bench/model.h"

/* Starts zeroed. All its models have the same codes, in the same order. */
struct tl_population {
    struct tl_recordings recordings;
    struct tl_model *models;
    size_t count;
    struct tl_arena arena;
};

/* From recordings/job/same-0*. */
enum tl_status tl_population_fit(struct tl_population *population, struct tl_err *err);
/* A process that takes after one of the runs, and so has that run's difference from the others. */
struct tl_player tl_population_draw(const struct tl_population *population, uint64_t *seed,
                                    uint64_t clock_ns);
void tl_population_free(struct tl_population *population);

#endif
