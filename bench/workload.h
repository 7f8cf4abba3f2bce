/* bench/workload.h: a statistical model of a recorded job, and a generator that draws endless
 * launches from it.
 *
 * Launches repeat the recording's order or, if the workload knows its steps, come as whole steps in
 * random order. Durations are drawn from a log-normal distribution fitted to each site. Pauses
 * between launches are skewed and can be negative, so they are drawn from a normal distribution
 * over asinh(pause / 1 µs). No recorded time is repeated exactly, and none is rounded to a timer's
 * tick.
 *
 * A workload owns its memory until tl_workload_free. A generator borrows its workload.
 * Threading: main thread only. */
#ifndef TL_BENCH_WORKLOAD_H
#define TL_BENCH_WORKLOAD_H
#include "capture/ipc/hello.h"
#include "capture/ipc/wire.h"
#include "import/imported_file.h"

#define TL_PAUSE_SCALE_NS 1000.0
#define TL_DEFAULT_SPREAD 0.01 /* The spread given to a site that ran only once. */

struct tl_workload_code {
    const tl_code *code;
    uint64_t arguments;
    bool is_collective;
};

struct tl_workload_scope {
    uint64_t parent;
    const char *name;
};

struct tl_workload_launch {
    struct tl_frame_launch frame;
    struct tl_normal {
        double mean, spread;
    } duration, pause;
};

struct tl_workload_step {
    size_t first, end; /* Indexes into `launches`. */
};

struct tl_workload {
    /* Launches refer to codes and scopes by their position here. */
    TL_VEC(struct tl_workload_code) codes;
    TL_VEC(struct tl_workload_scope) scopes;
    TL_VEC(struct tl_workload_launch) launches;
    TL_VEC(struct tl_workload_step) steps;
    TL_VEC(const tl_operator *) operators; /* From a recording's traces of them. */
    struct tl_frame_collective collective; /* What the codes that are collectives do. */
    struct tl_codes known;
    struct tl_arena arena;
};

/* The caller sets `workload`, `clock_ns` and the seed `random`, and zeroes the rest. */
struct tl_generator {
    const struct tl_workload *workload;
    uint64_t clock_ns, random;
    size_t at, end;   /* The rest of the current step, as indexes into the workload's launches. */
    uint64_t idle_ns; /* Added to every pause. */
    double speedup;   /* The share taken off every time. A negative value slows the job down. */
};

/* Fits a zeroed workload to the trace file at `path`. */
enum tl_status tl_workload_fit(struct tl_workload *workload, struct tl_imported_files *all,
                               const char *path, struct tl_err *err);
/* Returns `launch` as a frame without times or tag, adding its code to the workload if it is new.
 * `code` must be in `known`. */
struct tl_frame_launch tl_workload_template(struct tl_workload *workload, const tl_code *code,
                                            uint64_t arguments, const struct tl_launch *launch);
/* The length of a step without noise. */
double tl_workload_length_ns(const struct tl_workload *workload, struct tl_workload_step step);
/* The mean length of the workload's steps, without noise. */
double tl_workload_step_ns(const struct tl_workload *workload);
/* Adjusts the generator so that launches start `period_ns` apart on average. */
void tl_generator_pace(struct tl_generator *generator, uint64_t period_ns);
struct tl_frame_launch tl_generator_next(struct tl_generator *generator);

static inline bool tl_generator_is_in_step(const struct tl_generator *generator)
{
    return generator->at < generator->end;
}

/* Connects to an agent as a new source, and sends it the workload's GPU, collective, codes and
 * scopes. */
bool tl_workload_connect(const struct tl_workload *workload, struct tl_wire *wire,
                         const char *socket, const struct tl_hello *hello);
void tl_workload_free(struct tl_workload *workload);

/* A number between 0 and 1, and one from the standard normal distribution. Both advance *seed. */
double tl_random_uniform(uint64_t *seed);
double tl_random_normal(uint64_t *seed);

#endif
