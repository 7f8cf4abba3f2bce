/* Fits the distributions of a workload, and draws launches from them. */
#include "bench/workload.h"

#include <math.h>
#include <string.h>

#include "trace/reduce/sites.h"

struct running_stats {
    double count, mean, squares;
};

struct fit {
    struct running_stats duration, pause;
};

struct fitting {
    struct tl_workload *workload;
    const struct tl_codes *codes;
    struct tl_sites sites;
    struct tl_map fits;
    TL_VEC(const struct fit *) fit_of_launch;
    struct tl_previous previous;
    uint64_t end_ns;
};

/* Welford's running mean and variance. */
static void observe(struct running_stats *stats, double value)
{
    double before = value - stats->mean;
    stats->mean += before / ++stats->count;
    stats->squares += before * (value - stats->mean);
}

static struct tl_normal fitted(const struct running_stats *stats)
{
    return (struct tl_normal){.mean = stats->mean,
                              .spread = stats->count > 1 ? sqrt(stats->squares / (stats->count - 1))
                                                         : TL_DEFAULT_SPREAD};
}

struct tl_frame_launch tl_workload_template(struct tl_workload *workload, const tl_code *code,
                                            uint64_t arguments, const struct tl_launch *launch)
{
    uint32_t number = 0;
    while (number < workload->codes.count && (workload->codes.items[number].code != code ||
                                              workload->codes.items[number].arguments != arguments))
        number++;
    if (number == workload->codes.count)
        TL_VEC_PUSH(&workload->codes,
                    ((struct tl_workload_code){.code = code, .arguments = arguments}));
    struct tl_frame_launch frame = {
        .bytes = launch->bytes, .code = number, .stream = launch->stream};
    memcpy(frame.grid, launch->grid, sizeof frame.grid);
    memcpy(frame.block, launch->block, sizeof frame.block);
    return frame;
}

static bool add_launch(void *user, struct tl_launch *launch)
{
    struct fitting *f = user;
    if (launch->duration_ns == 0)
        return true;
    uint64_t site = tl_sites_find(&f->sites, launch, &f->previous, false).id;
    struct fit *fit = tl_map_entry(&f->fits, site, &f->workload->arena, sizeof *fit);
    observe(&fit->duration, log((double)launch->duration_ns));
    if (f->end_ns > 0)
        observe(&fit->pause,
                asinh((double)(int64_t)(launch->start_ns - f->end_ns) / TL_PAUSE_SCALE_NS));
    f->end_ns = launch->start_ns + launch->duration_ns;

    tl_code captured = *tl_codes_get(f->codes, launch->code);
    captured.constants = ""; /* Only imported traces have constants. */
    const tl_code *code =
        tl_codes_get(&f->workload->known, tl_codes_add(&f->workload->known, &captured));
    TL_VEC_PUSH(
        &f->workload->launches,
        (struct tl_workload_launch){.frame = tl_workload_template(f->workload, code, 0, launch)});
    TL_VEC_PUSH(&f->fit_of_launch, fit);
    tl_previous_update(&f->previous, launch, code);
    return true;
}

enum tl_status tl_workload_fit(struct tl_workload *workload, struct tl_imported_files *all,
                               const char *path, struct tl_err *err)
{
    struct tl_imported_file file;
    struct fitting f = {
        .workload = workload, .codes = &all->codes, .sites = {.sites_max = SIZE_MAX / 2}};
    enum tl_status rc = tl_imported_file_read(all, &(struct tl_found_file){.path = path},
                                              (struct tl_input_progress){0}, &file, err);
    if (rc == TL_OK)
        rc = tl_launch_spill_read(all->spill, file.launch_range, 0, add_launch, &f, err);
    if (rc == TL_OK && workload->launches.count == 0)
        rc = tl_err_set(err, TL_INVALID, "it has no timed launch");
    for (size_t i = 0; i < f.fit_of_launch.count; i++) {
        workload->launches.items[i].duration = fitted(&f.fit_of_launch.items[i]->duration);
        workload->launches.items[i].pause = fitted(&f.fit_of_launch.items[i]->pause);
    }
    tl_mem_free(f.fit_of_launch.items);
    tl_sites_free(&f.sites);
    tl_map_free(&f.fits);
    return rc == TL_OK ? rc : tl_err_wrap(err, rc, "%s", path);
}

double tl_random_uniform(uint64_t *seed)
{
    uint64_t bits = tl_hash((*seed)++, "", 0);
    return ((double)(bits >> 11) + 0.5) * 0x1p-53;
}

/* Draws two standard normal numbers by Marsaglia's polar method. */
static void draw_pair(uint64_t *seed, double *pair)
{
    double x, y, square;
    do {
        x = 2 * tl_random_uniform(seed) - 1;
        y = 2 * tl_random_uniform(seed) - 1;
    } while ((square = x * x + y * y) >= 1);
    double scale = sqrt(-2 * log(square) / square);
    pair[0] = x * scale;
    pair[1] = y * scale;
}

double tl_random_normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(tl_random_uniform(seed)));
    return radius * cos(2 * M_PI * tl_random_uniform(seed));
}

static double pause_ns_at(struct tl_normal pause, double deviations)
{
    double grown = exp(pause.mean + pause.spread * deviations);
    return TL_PAUSE_SCALE_NS * (grown - 1 / grown) / 2;
}

double tl_workload_length_ns(const struct tl_workload *workload, struct tl_workload_step step)
{
    double length_ns = 0;
    for (size_t i = step.first; i < step.end; i++)
        length_ns += pause_ns_at(workload->launches.items[i].pause, 0) +
                     exp(workload->launches.items[i].duration.mean);
    return length_ns;
}

double tl_workload_step_ns(const struct tl_workload *workload)
{
    return tl_workload_length_ns(
               workload, (struct tl_workload_step){.first = 0, .end = workload->launches.count}) /
           (double)workload->steps.count;
}

static void begin_step(struct tl_generator *generator)
{
    const struct tl_workload *workload = generator->workload;
    struct tl_workload_step step = {.first = 0, .end = workload->launches.count};
    if (workload->steps.count > 0)
        step = workload->steps.items[(size_t)(tl_random_uniform(&generator->random) *
                                              (double)workload->steps.count)];
    generator->at = step.first;
    generator->end = step.end;
}

struct tl_frame_launch tl_generator_next(struct tl_generator *generator)
{
    if (generator->at == generator->end)
        begin_step(generator);
    const struct tl_workload_launch *next = &generator->workload->launches.items[generator->at++];
    double deviations[2];
    draw_pair(&generator->random, deviations);
    double pause_ns = (1 - generator->speedup) * pause_ns_at(next->pause, deviations[0]);
    double duration_ns =
        (1 - generator->speedup) * exp(next->duration.mean + next->duration.spread * deviations[1]);
    struct tl_frame_launch launch = next->frame;
    launch.start_ns = generator->clock_ns + generator->idle_ns +
                      (uint64_t)llround(fmax(fmin(pause_ns, 1e9), -1e6));
    launch.end_ns = launch.start_ns + (uint64_t)ceil(fmin(duration_ns, 1e9));
    generator->clock_ns = launch.end_ns;
    return launch;
}

void tl_generator_pace(struct tl_generator *generator, uint64_t period_ns)
{
    enum { TRIED = 100000 };
    struct tl_generator trial = {.workload = generator->workload, .clock_ns = generator->clock_ns};
    for (int i = 0; i < TRIED; i++)
        tl_generator_next(&trial);
    uint64_t own_ns = (trial.clock_ns - generator->clock_ns) / TRIED;
    if (own_ns < period_ns)
        generator->idle_ns = period_ns - own_ns;
    else
        generator->speedup = 1 - (double)period_ns / (double)own_ns;
}

bool tl_workload_connect(const struct tl_workload *workload, struct tl_wire *wire,
                         const char *socket, const struct tl_hello *hello)
{
    static const struct tl_frame_gpu GPU = {.index = 0, .model = "NVIDIA H200"};
    bool sent = tl_wire_connect(wire, socket) &&
                tl_wire_send(wire, TL_FRAME_HELLO, &hello->head, sizeof hello->head, hello->strings,
                             hello->size_bytes) &&
                tl_wire_send(wire, TL_FRAME_GPU, &GPU, sizeof GPU, NULL, 0);
    if (sent && workload->collective.group_size > 0)
        sent = tl_wire_send(wire, TL_FRAME_COLLECTIVE, &workload->collective,
                            sizeof workload->collective, NULL, 0);
    for (size_t i = 0; sent && i < workload->codes.count; i++) {
        const tl_code *code = workload->codes.items[i].code;
        struct tl_frame_code head = {.kind = code->kind,
                                     .registers = code->registers,
                                     .shared_bytes = code->shared_bytes,
                                     .collective = workload->codes.items[i].is_collective,
                                     .triton_hash = code->triton_hash,
                                     .arguments = workload->codes.items[i].arguments};
        sent =
            tl_wire_send(wire, TL_FRAME_CODE, &head, sizeof head, code->name, strlen(code->name));
    }
    for (size_t i = 0; sent && i < workload->scopes.count; i++) {
        const struct tl_workload_scope *scope = &workload->scopes.items[i];
        struct tl_frame_scope head = {.parent = scope->parent};
        sent = tl_wire_send(wire, TL_FRAME_SCOPE, &head, sizeof head, scope->name,
                            strlen(scope->name));
    }
    return sent;
}

void tl_workload_free(struct tl_workload *workload)
{
    tl_mem_free(workload->codes.items);
    tl_codes_free(&workload->known);
    tl_mem_free(workload->scopes.items);
    tl_mem_free(workload->launches.items);
    tl_mem_free(workload->steps.items);
    tl_mem_free(workload->operators.items);
    tl_arena_free(&workload->arena);
}
