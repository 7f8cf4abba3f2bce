#include "bench/population.h"

#include <glob.h>

#include "base/hash.h"

#define TRACES "recordings/job/same-0*/*.pt.trace.json*"

enum tl_status tl_population_fit(struct tl_population *population, struct tl_err *err)
{
    glob_t found = {0};
    enum tl_status rc = glob(TRACES, 0, NULL, &found) == 0
                            ? tl_spill_open(&population->recordings.spill, err)
                            : tl_err_set(err, TL_NOT_FOUND,
                                         "nothing matches " TRACES "; run this in the repository");
    population->models =
        tl_arena_alloc(&population->arena, found.gl_pathc * sizeof *population->models);
    for (size_t i = 0; rc == TL_OK && i < found.gl_pathc; i++)
        rc = tl_model_fit(&population->models[population->count++], &population->recordings,
                          tl_arena_strdup(&population->arena, found.gl_pathv[i]), err);
    globfree(&found);
    return rc;
}

struct tl_player tl_population_draw(const struct tl_population *population, uint64_t *seed,
                                    uint64_t clock_ns)
{
    size_t pick = (size_t)(tl_random_uniform(seed) * (double)population->count);
    return (struct tl_player){&population->models[pick], clock_ns, tl_hash(*seed, "player", 6)};
}

void tl_population_free(struct tl_population *population)
{
    for (size_t i = 0; i < population->count; i++)
        tl_model_free(&population->models[i]);
    tl_recordings_free(&population->recordings);
    tl_arena_free(&population->arena);
}
