/* Splits an archive's raw launches into steps, and estimates each code's noise. */
#include "bench/recorded_job.h"

#include <glob.h>
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "import/archive.h"
#include "model/columns.h"

#define CHANGE_MAX 0.1   /* A larger relative change means different work, not noise. */
#define PAUSE_SPREAD 0.1 /* Added to the differences between the recorded steps. */

enum { WARM_UP_STEPS = 2, LOADED_PAUSE_NS = 10000 };

const struct tl_recorded_job TL_FINETUNE = {.name = "finetune", .last = "FusedAdam"},
                             TL_RAGGED = {.name = "ragged", .last = "Memcpy DtoH"},
                             TL_SERVE = {.name = "serve",
                                         .last = "Memcpy DtoH (Device -> Pageable)"};
const struct tl_recorded_job *const TL_RECORDED_JOBS[] = {&TL_FINETUNE, &TL_SERVE, &TL_RAGGED};

/* The relative changes in duration between successive like launches of one code. */
struct changes {
    double count, sum;
};

struct archive_reader {
    struct tl_workload *workload;
    const struct tl_recorded_job *job;
    struct tl_arena arena;
    struct tl_map codes, tags; /* Keyed by the archive's ids. */
    /* `changes` is keyed by code, and `last_ns` by a launch's shape and predecessor. */
    struct tl_map changes, last_ns;
    uint64_t end_ns, previous_hash;
    size_t steps_ended, step_start;
    bool in_last, damaged;
};

static uint16_t scope_number(struct tl_workload *workload, const tl_tag *tag)
{
    size_t parent = 0;
    for (size_t depth = 0; tag != NULL && depth < tag->n_scopes; depth++) {
        const char *name = tag->scopes[depth]->name;
        size_t at = 0;
        while (at < workload->scopes.count && (workload->scopes.items[at].parent != parent ||
                                               strcmp(workload->scopes.items[at].name, name) != 0))
            at++;
        if (at == workload->scopes.count)
            TL_VEC_PUSH(&workload->scopes,
                        ((struct tl_workload_scope){
                            .parent = parent, .name = tl_arena_strdup(&workload->arena, name)}));
        parent = at + 1;
    }
    return (uint16_t)parent;
}

static void end_step(struct archive_reader *r)
{
    struct tl_workload *workload = r->workload;
    if (++r->steps_ended > WARM_UP_STEPS)
        TL_VEC_PUSH(&workload->steps, ((struct tl_workload_step){.first = r->step_start,
                                                                 .end = workload->launches.count}));
    else
        workload->launches.count = r->step_start;
    r->step_start = workload->launches.count;
}

static void note_change(struct archive_reader *r, const struct tl_launch *launch,
                        const tl_code *code)
{
    struct tl_launch shape = *launch;
    shape.start_ns = shape.duration_ns = 0;
    uint64_t *last_ns = tl_map_entry(&r->last_ns, tl_hash(r->previous_hash, &shape, sizeof shape),
                                     &r->arena, sizeof *last_ns);
    struct changes *changes = tl_map_entry(&r->changes, code->id, &r->arena, sizeof *changes);
    if (*last_ns > 0) {
        changes->count++;
        changes->sum += fmin(fabs(log((double)launch->duration_ns / (double)*last_ns)), CHANGE_MAX);
    }
    *last_ns = launch->duration_ns;
    if (code->kind == TL_PB(CODE__KIND__KERNEL))
        r->previous_hash = tl_hash(0, &shape, sizeof shape);
}

static void add_launch(void *user, const struct tl_launch *launch)
{
    struct archive_reader *r = user;
    const tl_code *code = tl_map_get(&r->codes, launch->code);
    const tl_tag *tag = tl_map_get(&r->tags, launch->tag);
    if (code == NULL || launch->duration_ns == 0)
        return;
    bool is_last = strstr(code->name, r->job->last) != NULL;
    if (r->in_last && !is_last)
        end_step(r);
    r->in_last = is_last;

    double pause_ns = (double)(int64_t)(launch->start_ns - r->end_ns);
    /* A code's first launch includes loading it, which a repeated step would not. */
    if (tl_map_get(&r->changes, code->id) == NULL)
        pause_ns = fmin(pause_ns, LOADED_PAUSE_NS);
    r->end_ns = launch->start_ns + launch->duration_ns;
    note_change(r, launch, code);

    struct tl_workload_launch modelled = {
        .frame = tl_workload_template(r->workload, code, tag != NULL ? tag->arguments : 0, launch),
        .duration = {.mean = log((double)launch->duration_ns)},
        .pause = {.mean = asinh(pause_ns / TL_PAUSE_SCALE_NS), .spread = PAUSE_SPREAD}};
    modelled.frame.tag.scope = scope_number(r->workload, tag);
    TL_VEC_PUSH(&r->workload->launches, modelled);
}

static bool add_batch(void *user, tl_batch *batch)
{
    struct archive_reader *r = user;
    struct tl_codes *known = &r->workload->known;
    for (size_t i = 0; i < batch->n_codes; i++) {
        tl_code code = *batch->codes[i];
        code.id = 0;
        tl_map_put(&r->codes, batch->codes[i]->id, tl_codes_get(known, tl_codes_add(known, &code)));
    }
    for (size_t i = 0; i < batch->n_tags; i++)
        tl_map_put(&r->tags, batch->tags[i]->id, tl_message_copy(&r->arena, batch->tags[i]));
    for (size_t i = 0; i < batch->n_events; i++) {
        const tl_operator_trace *trace = batch->events[i]->operator_trace;
        for (size_t j = 0; trace != NULL && j < trace->n_operators; j++)
            TL_VEC_PUSH(&r->workload->operators,
                        tl_message_copy(&r->workload->arena, trace->operators[j]));
    }
    r->damaged = batch->raw != NULL &&
                 !tl_columns_decode(tl_cursor_of(batch->raw->columns.data, batch->raw->columns.len),
                                    add_launch, r);
    return !r->damaged;
}

/* Turns mean changes into standard deviations: two draws from a normal distribution differ by 2 /
 * sqrt(pi) deviations on average. */
static void set_spreads(const struct archive_reader *r, size_t first)
{
    for (size_t i = first; i < r->workload->launches.count; i++) {
        struct tl_workload_launch *launch = &r->workload->launches.items[i];
        const struct changes *changes =
            tl_map_get(&r->changes, r->workload->codes.items[launch->frame.code].code->id);
        launch->duration.spread =
            changes->count > 0 ? changes->sum / changes->count / M_2_SQRTPI : TL_DEFAULT_SPREAD;
    }
}

enum tl_status tl_recorded_add(struct tl_workload *workload, const struct tl_recorded_job *job,
                               const char *path, struct tl_err *err)
{
    size_t first = workload->launches.count;
    struct archive_reader r = {.workload = workload, .job = job, .step_start = first};
    struct tl_input *input;
    enum tl_status rc = tl_input_open(path, (struct tl_input_progress){0}, &input, err);
    if (rc == TL_OK)
        rc = tl_archive_read(input, add_batch, &r, &(uint64_t){0}, err);
    tl_input_close(input);
    if (rc == TL_OK && (r.damaged || r.steps_ended <= WARM_UP_STEPS))
        rc = tl_err_set(err, TL_INVALID, "it lacks the raw launches of %d steps of %s",
                        WARM_UP_STEPS + 1, job->name);
    workload->launches.count = r.step_start;
    set_spreads(&r, first);
    tl_map_free(&r.codes);
    tl_map_free(&r.tags);
    tl_map_free(&r.changes);
    tl_map_free(&r.last_ns);
    tl_arena_free(&r.arena);
    return rc == TL_OK ? rc : tl_err_wrap(err, rc, "%s", path);
}

const struct tl_recorded_job *tl_recorded_job_of(const char *path)
{
    const char *end = strrchr(path, '/');
    for (size_t i = 0; end != NULL && i < TL_COUNT(TL_RECORDED_JOBS); i++) {
        size_t length = strlen(TL_RECORDED_JOBS[i]->name);
        if ((size_t)(end - path) >= length &&
            memcmp(end - length, TL_RECORDED_JOBS[i]->name, length) == 0)
            return TL_RECORDED_JOBS[i];
    }
    return NULL;
}

enum tl_status tl_recorded_find(const struct tl_recorded_job *job, const char *folder,
                                struct tl_arena *arena, struct tl_strings *paths,
                                struct tl_err *err)
{
    const char *pattern = tl_arena_printf(arena, "%s/%s/same-*.tlens", folder, job->name);
    glob_t found = {0};
    bool any = glob(pattern, 0, NULL, &found) == 0;
    for (size_t i = 0; any && i < found.gl_pathc; i++)
        tl_strings_push(arena, paths, tl_arena_strdup(arena, found.gl_pathv[i]));
    globfree(&found);
    return any ? TL_OK
               : tl_err_set(err, TL_NOT_FOUND, "nothing matches %s; run this in the repository",
                            pattern);
}
