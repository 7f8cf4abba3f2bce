#include "bench/model.h"

#include <math.h>
#include <string.h>

#include "trace/reduce/sites.h"

#define PAUSE_SCALE_NS 1000.0
#define LONE_SPREAD 0.01 /* For a site that ran once. */

struct normal {
    double count, mean, squares;
};

struct fit {
    struct normal duration, pause;
};

struct tl_model_step {
    struct tl_frame_launch launch;
    const struct fit *fit;
};

struct fitting {
    struct tl_model *model;
    const struct tl_codes *codes;
    struct tl_sites sites;
    struct tl_map fits;
    struct tl_previous previous;
    uint64_t end_ns;
};

static void observe(struct normal *normal, double value)
{
    double before = value - normal->mean;
    normal->mean += before / ++normal->count;
    normal->squares += before * (value - normal->mean);
}

static uint32_t number_of(struct tl_model *model, const tl_code *code)
{
    uint32_t number = 0;
    while (number < model->codes.count && model->codes.items[number] != code)
        number++;
    if (number == model->codes.count)
        TL_VEC_PUSH(&model->codes, code);
    return number;
}

static bool add_step(void *user, struct tl_launch *launch)
{
    struct fitting *f = user;
    if (launch->duration_ns == 0)
        return true;
    uint64_t site = tl_sites_find(&f->sites, launch, &f->previous, false)->id;
    struct fit *fit = tl_map_entry(&f->fits, site, &f->model->arena, sizeof *fit);
    observe(&fit->duration, log((double)launch->duration_ns));
    if (f->end_ns > 0)
        observe(&fit->pause,
                asinh((double)(int64_t)(launch->start_ns - f->end_ns) / PAUSE_SCALE_NS));
    f->end_ns = launch->start_ns + launch->duration_ns;

    tl_code captured = *tl_codes_get(f->codes, launch->code);
    captured.constants = ""; /* Only trace files have them. */
    const tl_code *code = tl_codes_get(&f->model->known, tl_codes_add(&f->model->known, &captured));
    struct tl_model_step step = {
        {.bytes = launch->bytes, .code = number_of(f->model, code), .stream = launch->stream}, fit};
    memcpy(step.launch.grid, launch->grid, sizeof launch->grid);
    memcpy(step.launch.block, launch->block, sizeof launch->block);
    TL_VEC_PUSH(&f->model->steps, step);
    tl_previous_follow(&f->previous, launch, code);
    return true;
}

enum tl_status tl_model_fit(struct tl_model *model, struct tl_recordings *all, const char *path,
                            struct tl_err *err)
{
    struct tl_recording recording;
    struct fitting f = {model, &all->codes, {.sites_max = SIZE_MAX / 2}};
    enum tl_status rc = tl_recording_read(all, &(struct tl_found_file){path},
                                          (struct tl_input_progress){0}, &recording, err);
    if (rc == TL_OK)
        rc = tl_spill_read(all->spill, recording.spilled, 0, add_step, &f, err);
    if (rc == TL_OK && model->steps.count == 0)
        rc = tl_err_set(err, TL_INVALID, "it has no timed launch");
    tl_sites_free(&f.sites);
    tl_map_free(&f.fits);
    return rc == TL_OK ? rc : tl_err_wrap(err, rc, "%s", path);
}

double tl_random_uniform(uint64_t *seed)
{
    uint64_t bits = tl_hash((*seed)++, "", 0);
    return ((double)(bits >> 11) + 0.5) * 0x1p-53;
}

/* Marsaglia's polar method. */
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

static double value_at(const struct normal *normal, double deviations)
{
    double spread = normal->count > 1 ? sqrt(normal->squares / (normal->count - 1)) : LONE_SPREAD;
    return normal->mean + spread * deviations;
}

struct tl_frame_launch tl_player_next(struct tl_player *player)
{
    const struct tl_model_step *step =
        &player->model->steps.items[player->at++ % player->model->steps.count];
    double deviations[2];
    draw_pair(&player->random, deviations);
    double grown = exp(value_at(&step->fit->pause, deviations[0]));
    double pause_ns = (1 - player->haste) * PAUSE_SCALE_NS * (grown - 1 / grown) / 2;
    double duration_ns = (1 - player->haste) * exp(value_at(&step->fit->duration, deviations[1]));
    struct tl_frame_launch launch = step->launch;
    launch.start_ns =
        player->clock_ns + player->idle_ns + (uint64_t)llround(fmax(fmin(pause_ns, 1e9), -1e6));
    launch.end_ns = launch.start_ns + (uint64_t)ceil(fmin(duration_ns, 1e9));
    player->clock_ns = launch.end_ns;
    return launch;
}

void tl_player_pace(struct tl_player *player, uint64_t period_ns)
{
    enum { TRIED = 100000 };
    struct tl_player trial = {player->model, player->clock_ns};
    for (int i = 0; i < TRIED; i++)
        tl_player_next(&trial);
    uint64_t own_ns = (trial.clock_ns - player->clock_ns) / TRIED;
    if (own_ns < period_ns)
        player->idle_ns = period_ns - own_ns;
    else
        player->haste = 1 - (double)period_ns / (double)own_ns;
}

bool tl_model_greet(const struct tl_model *model, struct tl_wire *wire, const char *socket,
                    const struct tl_hello *hello)
{
    static const struct tl_frame_gpu GPU = {0, "NVIDIA H200"};
    bool sent = tl_wire_connect(wire, socket) &&
                tl_wire_send(wire, TL_FRAME_HELLO, &hello->head, sizeof hello->head, hello->strings,
                             hello->size_bytes) &&
                tl_wire_send(wire, TL_FRAME_GPU, &GPU, sizeof GPU, NULL, 0);
    for (size_t i = 0; sent && i < model->codes.count; i++) {
        const tl_code *code = model->codes.items[i];
        struct tl_frame_code head = {code->kind, code->registers, code->shared_bytes,
                                     .triton_hash = code->triton_hash};
        sent =
            tl_wire_send(wire, TL_FRAME_CODE, &head, sizeof head, code->name, strlen(code->name));
    }
    return sent;
}

void tl_model_free(struct tl_model *model)
{
    tl_mem_free(model->codes.items);
    tl_codes_free(&model->known);
    tl_mem_free(model->steps.items);
    tl_arena_free(&model->arena);
}
