/* bench/model.h: endless launches that behave like a recording's.
 *
 * They follow its order, round and round. Each site's durations are drawn from a log-normal
 * distribution fitted to it, and its pauses from a normal one over asinh(pause / 1 µs), as pauses
 * are skewed and can be negative. No time is ever replayed, and none is rounded to a timer's tick.
 */
#ifndef TL_BENCH_MODEL_H
#define TL_BENCH_MODEL_H
#include "agent/capture/hello.h"
#include "agent/capture/wire.h"
#include "trace/import/recording.h"

struct tl_model {
    TL_VEC(const tl_code *) codes; /* By the numbers in its launches. */
    TL_VEC(struct tl_model_step) steps;
    struct tl_codes known;
    struct tl_arena arena;
};

/* Starts zeroed, apart from the model, the clock and a seed. */
struct tl_player {
    const struct tl_model *model;
    uint64_t clock_ns, random;
    size_t at;
    uint64_t idle_ns; /* Added to every pause. */
    double haste;     /* The share that is taken off every time. */
};

/* Fills a zeroed model. */
enum tl_status tl_model_fit(struct tl_model *model, struct tl_recordings *all, const char *path,
                            struct tl_err *err);
/* Makes launches follow each other at this mean distance. */
void tl_player_pace(struct tl_player *player, uint64_t period_ns);
struct tl_frame_launch tl_player_next(struct tl_player *player);
/* Connects to an agent as a source that has the model's codes. */
bool tl_model_greet(const struct tl_model *model, struct tl_wire *wire, const char *socket,
                    const struct tl_hello *hello);
void tl_model_free(struct tl_model *model);

double tl_random_uniform(uint64_t *seed);
double tl_random_normal(uint64_t *seed);

#endif
