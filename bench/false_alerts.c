/* Benchmark: how many alerts a week without any fault raises.
 *
 * Simulated profiles are fed straight into the collector's analyses, once for each minute of data.
 * The simulation has the kinds of noise that real jobs have:
 *
 *   - GPUs differ by up to 2 % either way, and are drawn again at each restart.
 *   - Ranks wait for the slowest in a collective.
 *   - There are checkpoints, which rank 0 writes, evaluation phases, and restarts.
 *   - The job of fixed shapes has four pipeline stages, and one kernel whose time depends on
 *     data that drifts and differs by rank.
 *   - In the ragged jobs, each rank draws its own steps. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/history.h"
#include "analysis/ranks/live_ranks.h"
#include "analysis/steady_state.h"
#include "analysis/step_variance.h"
#include "analysis/thresholds.h"
#include "analysis/view_builder.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/options.h"
#include "bench/workload_pool.h"
#include "trace/reduce/reducer.h"
#include "trace/reduce/sites.h"

#define GPU_SPREAD 0.02
#define DATA_SPREAD 0.25 /* From launch to launch. */
#define DATA_DRIFT 0.04  /* From hour to hour, and from rank to rank. */

enum {
    RANKS_MAX = 16,
    STAGES = 4,
    COLLECTIVES = 6,   /* In each window of the fixed job. A ragged job has one in each step. */
    IDLE_DIVISOR = 20, /* Start-up and checkpoints do this many times less work. */
    MINUTE = 6,        /* This and the lengths below are counted in windows. */
    START_UP = 2 * MINUTE,
    CHECKPOINT_EVERY = 30 * MINUTE,
    CHECKPOINT = 5,
    EVALUATION_EVERY = 120 * MINUTE,
    EVALUATION = 6 * MINUTE,
    RUN_MIN = 120 * MINUTE,
    RUN_MAX = 1200 * MINUTE,
    RECENT = 3 * MINUTE,
    FINE_PARTS = 12,
    COARSE_PARTS = 24,
    HISTORY_RUNS = 20,
};

struct job {
    const char *name;
    size_t ranks, window_work;            /* Work in a window: launches or, if ragged, steps. */
    const struct tl_recorded_job *ragged; /* NULL for the job of fixed shapes. */
};

/* A step of "finetune" has 1,650 launches, and a step of "ragged" has six. */
static const struct job JOBS[] = {
    {.name = "fixed", .ranks = RANKS_MAX, .window_work = 300},
    {.name = "finetune", .ranks = 4, .window_work = 10, .ragged = &TL_FINETUNE},
    {.name = "ragged", .ranks = RANKS_MAX, .window_work = 50, .ragged = &TL_RAGGED}};

struct settings {
    uint64_t days, seed;
    const char *only, *folder;
};

/* The site that a launch is counted under, and the launch's size in blocks. */
struct launch_site {
    const tl_site *site;
    uint64_t blocks;
};

struct rank {
    tl_source *source;
    struct tl_generator generator;
    struct tl_previous previous;
    double speed, data;
    struct tl_profile recent[RECENT];
};

struct week {
    struct tl_arena arena, scratch;
    const struct job *job;
    uint64_t seed;
    struct tl_workload_pool pool;
    struct tl_sites sites;
    struct launch_site **assigned; /* For a ragged job: by workload, then by launch. */
    struct tl_map resolved_sites, alerts;
    tl_code *collective;
    struct tl_profile_views runs;

    tl_run *run;
    struct rank ranks[RANKS_MAX];
    struct tl_profile fine[FINE_PARTS], coarse[COARSE_PARTS];
    size_t window, coarse_windows; /* Windows so far in this run, and in each coarse part. */
    double drift;
};

static const char *no_text(void *user, const tl_build *build, const char *stage)
{
    (void)user, (void)build, (void)stage;
    return "";
}

static void merge(struct tl_profile *into, const struct tl_profile *from)
{
    into->activity.observed_ns += from->activity.observed_ns;
    into->activity.busy_ns += from->activity.busy_ns;
    for (size_t i = 0; i < from->entries.count; i++)
        tl_rollup_merge(tl_profile_at(into, from->entries.items[i]->id),
                        &from->entries.items[i]->rollup);
}

static struct launch_site assign_site(struct week *w, struct rank *rank, const tl_code *code,
                                      struct tl_frame_launch sent)
{
    struct tl_launch launch = {.start_ns = sent.start_ns, .code = code->id, .bytes = sent.bytes};
    memcpy(launch.grid, sent.grid, sizeof launch.grid);
    struct tl_site_key key = w->job->ragged != NULL
                                 ? tl_sites_assign(&w->sites, &launch, &rank->previous, NULL)
                                 : tl_sites_find(&w->sites, &launch, &rank->previous, false);
    if (tl_map_get(&w->resolved_sites, key.id) == NULL) {
        const tl_site *site = tl_site_message(&w->arena, &key);
        const tl_code *previous =
            site->previous_code == w->collective->id
                ? w->collective
                : tl_codes_get(&rank->generator.workload->known, site->previous_code);
        tl_map_put(&w->resolved_sites, site->id,
                   tl_arena_copy(&w->arena,
                                 &(struct tl_resolved_site){
                                     .site = site,
                                     .code = code,
                                     .previous = previous,
                                     .scope = "",
                                     .type = tl_kernel_type_of(
                                         code->name, NULL, (struct tl_ir_reader){.read = no_text})},
                                 sizeof(struct tl_resolved_site)));
    }
    tl_previous_update(&rank->previous, &launch, code);
    const struct tl_resolved_site *resolved = tl_map_get(&w->resolved_sites, key.id);
    return (struct launch_site){.site = resolved->site, .blocks = tl_site_blocks(&key, &launch)};
}

/* Assigns each recorded launch its site once, since a week has billions of launches. Sites stop
 * changing within a run's first minute, so the last of a few passes over every step gives the final
 * ones. */
static void assign_step_sites(struct week *w)
{
    enum { PASSES = 3 };
    const struct tl_workload_pool *all = &w->pool;
    uint64_t at_ns = 0;
    w->assigned = tl_arena_alloc(&w->arena, all->count * sizeof *w->assigned);
    for (size_t turn = 0; turn < PASSES * all->count; turn++) {
        const struct tl_workload *workload = &all->workloads[turn % all->count];
        struct rank rank = {.generator = {.workload = workload}};
        struct launch_site *assigned = w->assigned[turn % all->count] =
            tl_arena_alloc(&w->arena, workload->launches.count * sizeof *assigned);
        for (size_t i = 0; i < workload->launches.count; i++) {
            struct tl_frame_launch sent = workload->launches.items[i].frame;
            sent.start_ns = at_ns += (uint64_t)tl_workload_length_ns(
                workload, (struct tl_workload_step){.first = i, .end = i + 1});
            assigned[i] = assign_site(w, &rank, workload->codes.items[sent.code].code, sent);
        }
    }
}

static void add_launch(struct week *w, struct rank *rank, struct launch_site assigned,
                       uint64_t bytes, double duration_ns)
{
    struct tl_profile *profile = &rank->recent[w->window % RECENT];
    struct tl_rollup *rollup = tl_profile_at(profile, assigned.site->id);
    tl_rollup_add(rollup, (uint64_t)duration_ns + 1, bytes);
    rollup->blocks += assigned.blocks;
    profile->activity.busy_ns += (uint64_t)duration_ns;
}

/* Evaluation leaves out half of the kernels. */
static void take_step(struct week *w, struct rank *rank, bool evaluating)
{
    struct tl_generator *generator = &rank->generator;
    const struct launch_site *assigned = w->assigned[generator->workload - w->pool.workloads];
    do {
        struct tl_frame_launch launch = tl_generator_next(generator);
        struct launch_site at = assigned[generator->at - 1];
        if (!evaluating || at.site->code % 2 != 0)
            add_launch(w, rank, at, launch.bytes,
                       rank->speed * (double)(launch.end_ns - launch.start_ns));
    } while (tl_generator_is_in_step(generator));
}

/* Each stage leaves out some kernels, and evaluation leaves out half. */
static void work(struct week *w, size_t number, bool evaluating, size_t launches)
{
    struct rank *rank = &w->ranks[number];
    for (size_t i = 0; i < launches; i++) {
        struct tl_frame_launch launch = tl_generator_next(&rank->generator);
        const tl_code *code = rank->generator.workload->codes.items[launch.code].code;
        if (launch.code % (STAGES + 1) == number % STAGES || (evaluating && launch.code % 2 == 0))
            continue;
        double factor = rank->speed;
        if (strcmp(code->name, "softmax_kernel") == 0)
            factor *= 4 * exp(w->drift + rank->data + DATA_SPREAD * tl_random_normal(&w->seed));
        add_launch(w, rank, assign_site(w, rank, code, launch), launch.bytes,
                   factor * (double)(launch.end_ns - launch.start_ns));
    }
}

/* The ranks work (one step of a ragged job, or else `launches` launches) and then meet in a
 * collective. While rank 0 writes a checkpoint, the others wait `writing` times longer. Returns the
 * slowest rank's working time. */
static double simulate_turn(struct week *w, bool evaluating, size_t launches, double writing)
{
    double busy_ns[RANKS_MAX], slowest_ns = 0;
    size_t ranks = w->job->ranks, collectives = w->job->ragged != NULL ? 1 : COLLECTIVES;
    for (size_t i = 0; i < ranks; i++) {
        const struct tl_activity *activity = &w->ranks[i].recent[w->window % RECENT].activity;
        uint64_t before_ns = activity->busy_ns;
        if (w->job->ragged != NULL)
            take_step(w, &w->ranks[i], evaluating);
        else
            work(w, i, evaluating, launches);
        busy_ns[i] = (double)(activity->busy_ns - before_ns);
        slowest_ns = fmax(slowest_ns, busy_ns[i]);
    }
    for (size_t i = 0; i < ranks; i++) {
        double wait_ns = (1.05 + (i > 0 ? writing : 0)) * slowest_ns - busy_ns[i];
        for (size_t j = 0; j < collectives; j++)
            add_launch(w, &w->ranks[i],
                       assign_site(w, &w->ranks[i], w->collective,
                                   (struct tl_frame_launch){.grid = {8, 1, 1}}),
                       0, wait_ns / (double)collectives * exp(0.1 * tl_random_normal(&w->seed)));
    }
    return slowest_ns;
}

static void simulate_window(struct week *w)
{
    const struct job *job = w->job;
    bool paused = w->window % CHECKPOINT_EVERY >= CHECKPOINT_EVERY - CHECKPOINT;
    bool evaluating = w->window % EVALUATION_EVERY >= EVALUATION_EVERY - EVALUATION;
    w->drift += -w->drift / (60 * MINUTE) +
                DATA_DRIFT * sqrt(2.0 / (60 * MINUTE)) * tl_random_normal(&w->seed);
    size_t amount = w->window < START_UP || paused ? TL_MAX(job->window_work / IDLE_DIVISOR, 1U)
                                                   : job->window_work;
    double idle = (double)job->window_work / (double)amount - 1, slowest_ns = 0;
    for (size_t i = 0; i < job->ranks; i++)
        tl_profile_free(&w->ranks[i].recent[w->window % RECENT]);
    for (size_t turns = job->ragged != NULL ? amount : 1; turns > 0; turns--)
        slowest_ns += simulate_turn(w, evaluating, amount, paused ? idle : 0);
    struct tl_profile *fine = &w->fine[w->window % FINE_PARTS];
    if (w->window >= FINE_PARTS + 1) { /* The collector leaves out the first window. */
        size_t part = (w->window - FINE_PARTS) / w->coarse_windows;
        if (part == COARSE_PARTS) {
            for (size_t i = 1; i < COARSE_PARTS; i++) {
                merge(&w->coarse[i / 2], &w->coarse[i]);
                tl_profile_free(&w->coarse[i]);
            }
            w->coarse_windows *= 2;
            part /= 2;
        }
        merge(&w->coarse[part], fine);
    }
    tl_profile_free(fine);
    for (size_t i = 0; i < w->job->ranks; i++) {
        struct tl_profile *profile = &w->ranks[i].recent[w->window % RECENT];
        profile->activity.observed_ns =
            TL_MAX(profile->activity.busy_ns,
                   (uint64_t)(slowest_ns * (1.2 + 0.02 * tl_random_normal(&w->seed) + idle)));
        merge(fine, profile);
    }
    w->window++;
}

static struct tl_profile_view *view_of(const struct week *w, struct tl_arena *arena,
                                       const struct tl_profile *profile, const tl_source *source,
                                       size_t from, size_t until)
{
    struct tl_profile_view *view = tl_arena_alloc(arena, sizeof *view);
    *view = (struct tl_profile_view){.arena = arena,
                                     .run = w->run,
                                     .source = source,
                                     .gpus = source ? 1 : (double)w->job->ranks,
                                     .start_ns = from * TL_WINDOW_NS,
                                     .end_ns = until * TL_WINDOW_NS,
                                     .activity = profile->activity};
    for (size_t i = 0; i < profile->entries.count; i++)
        tl_profile_view_add(view, tl_map_get(&w->resolved_sites, profile->entries.items[i]->id),
                            &profile->entries.items[i]->rollup);
    tl_profile_view_finish(view);
    return view;
}

static struct tl_profile_views read_ranks(void *user, struct tl_arena *arena, uint64_t since_ns,
                                          uint64_t until_ns)
{
    struct week *w = user;
    struct tl_profile_views sources = {0};
    for (size_t i = 0; i < w->job->ranks; i++) {
        struct tl_profile sum = {0};
        for (size_t at = since_ns / TL_WINDOW_NS; at < until_ns / TL_WINDOW_NS; at++)
            merge(&sum, &w->ranks[i].recent[at % RECENT]);
        TL_ARENA_PUSH(arena, sources.items, sources.count,
                      view_of(w, arena, &sum, w->ranks[i].source, since_ns / TL_WINDOW_NS,
                              until_ns / TL_WINDOW_NS));
        tl_profile_free(&sum);
    }
    return sources;
}

static struct tl_profile_views coarse_parts(struct week *w)
{
    struct tl_profile_views parts = {0};
    for (size_t i = 0; i < COARSE_PARTS && w->coarse[i].entries.count > 0; i++)
        TL_ARENA_PUSH(&w->scratch, parts.items, parts.count,
                      view_of(w, &w->scratch, &w->coarse[i], NULL, i * w->coarse_windows,
                              TL_MIN(w->window - FINE_PARTS, (i + 1) * w->coarse_windows)));
    return parts;
}

static void report(struct week *w, const char *id, const char *detail)
{
    if (tl_map_get(&w->alerts, tl_hash_text(0, id)) == NULL)
        printf("  minute %zu of %s: %s: %.100s\n", w->window / MINUTE, w->run->name, id, detail);
    tl_map_put(&w->alerts, tl_hash_text(0, id), w);
}

static void report_all(struct week *w, const char *kind, struct tl_regressions found)
{
    for (size_t i = 0; i < found.count; i++) {
        const tl_regression *r = found.items[i];
        report(w, tl_arena_printf(&w->scratch, "%s, %s", kind, r->run),
               tl_arena_printf(&w->scratch, "%.2f %%, %s", 100 * r->cost_share,
                               r->n_kernels > 0  ? r->kernels[0]->name
                               : r->n_causes > 0 ? r->causes[0]
                                                 : ""));
    }
}

static void check_within_run(struct week *w)
{
    struct tl_rank_reader feed = {.read = read_ranks,
                                  .user = w,
                                  .since_ns = TL_WINDOW_NS,
                                  .until_ns = w->window * TL_WINDOW_NS};
    struct tl_stragglers stragglers =
        tl_live_ranks_stragglers(&w->scratch, feed, TL_THRESHOLDS_DEFAULT.straggler);
    for (size_t i = 0; i < stragglers.count; i++)
        report(w,
               tl_arena_printf(&w->scratch, "straggler, %s, rank %" PRIu32, w->run->name,
                               stragglers.items[i]->rank),
               stragglers.items[i]->cause);
    struct tl_profile_views parts = coarse_parts(w);
    for (size_t at = TL_MAX(w->window, (size_t)FINE_PARTS + 1) - FINE_PARTS; at < w->window; at++)
        TL_ARENA_PUSH(&w->scratch, parts.items, parts.count,
                      view_of(w, &w->scratch, &w->fine[at % FINE_PARTS], NULL, at, at + 1));
    struct tl_regressions found = {0};
    tl_find_slowdowns(&w->scratch, parts, TL_THRESHOLDS_DEFAULT.slowdown,
                      (struct tl_ir_reader){.read = no_text}, &found);
    report_all(w, "slowdown", found);
}

/* Updates this run's entry at the end of the history, and searches the history for regressions. */
static void check_across_runs(struct week *w)
{
    struct tl_profile_views steady = tl_steady_parts(&w->scratch, coarse_parts(w));
    struct tl_profile sum = {0};
    for (size_t i = 0; i < steady.count; i++)
        merge(&sum, &w->coarse[steady.items[i]->start_ns / TL_WINDOW_NS / w->coarse_windows]);

    struct tl_profile_view *whole = view_of(w, &w->arena, &sum, NULL, 0, w->window);
    whole->step_variance = tl_step_variance_of(whole, steady);
    w->runs.items[w->runs.count - 1] = whole;
    tl_profile_free(&sum);
    size_t first = w->runs.count - TL_MIN(w->runs.count, (size_t)HISTORY_RUNS);
    struct tl_regressions found = {0};
    tl_find_regressions(
        &w->scratch,
        (struct tl_profile_views){.items = w->runs.items + first, .count = w->runs.count - first},
        TL_THRESHOLDS_DEFAULT.slowdown, (struct tl_ir_reader){.read = no_text}, &found);
    report_all(w, "regression", found);
}

static void simulate_run(struct week *w, size_t windows)
{
    tl_run *run = TL_NEW(&w->arena, run);
    run->name = tl_arena_printf(&w->arena, "run-%zu", w->runs.count + 1);
    w->run = run;
    TL_ARENA_PUSH(&w->arena, w->runs.items, w->runs.count, NULL);
    w->window = 0;
    w->coarse_windows = 1;
    for (uint32_t i = 0; i < w->job->ranks; i++) {
        struct rank *rank = &w->ranks[i];
        rank->source = TL_NEW(&w->arena, source);
        rank->source->rank = i;
        rank->generator = tl_workload_pool_draw(&w->pool, &w->seed, TL_SECOND);
        rank->speed = 1 + GPU_SPREAD * (2 * tl_random_uniform(&w->seed) - 1);
        rank->data = DATA_DRIFT * tl_random_normal(&w->seed);
    }
    for (size_t next_back = START_UP + RECENT; w->window < windows;) {
        simulate_window(w);
        if (w->window % MINUTE == 0)
            check_within_run(w);
        if (w->window == next_back || w->window == windows) {
            check_across_runs(w);
            next_back += next_back / 4;
        }
        tl_arena_free(&w->scratch);
    }
    for (size_t i = 0; i < COARSE_PARTS; i++)
        tl_profile_free(&w->coarse[i]);
    for (size_t i = 0; i < FINE_PARTS; i++)
        tl_profile_free(&w->fine[i]);
    for (size_t i = 0; i < w->job->ranks * RECENT; i++)
        tl_profile_free(&w->ranks[i / RECENT].recent[i % RECENT]);
}

static void simulate_week(struct week *w, uint64_t days)
{
    w->sites.sites_max = TL_SITES_MAX_DEFAULT;
    w->collective = TL_NEW(&w->arena, code);
    w->collective->name = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL";
    w->collective->id = tl_message_hash(w->collective);
    if (w->job->ragged != NULL)
        assign_step_sites(w);
    for (size_t left = days * 24 * 60 * MINUTE; left > 0;) {
        size_t windows = RUN_MIN + (size_t)(tl_random_uniform(&w->seed) * (RUN_MAX - RUN_MIN));
        windows = left < windows + RUN_MIN ? left : windows;
        simulate_run(w, windows);
        left -= windows;
    }
    printf("%s: %" PRIu64 " days in %zu runs raised %zu alerts, %s\n", w->job->name, days,
           w->runs.count, w->alerts.count, w->alerts.count <= 1 ? "met" : "MISSED");
    fflush(stdout);
}

static enum tl_status measure_job(const struct settings *s, const struct job *job,
                                  struct tl_err *err)
{
    struct week *w = tl_mem_calloc(1, sizeof *w);
    w->job = job;
    w->seed = s->seed << 40;
    enum tl_status rc =
        job->ragged != NULL
            ? tl_workload_pool_read(&w->pool, job->ragged, s->folder, job->window_work, err)
            : tl_workload_pool_fit(&w->pool, err);
    if (rc == TL_OK)
        simulate_week(w, s->days);
    tl_workload_pool_free(&w->pool);
    tl_sites_free(&w->sites);
    tl_map_free(&w->resolved_sites);
    tl_map_free(&w->alerts);
    tl_arena_free(&w->arena);
    tl_mem_free(w);
    return rc;
}

static enum tl_status measure(const struct settings *s, struct tl_err *err)
{
    for (size_t i = 0; s->only != NULL && i < TL_COUNT(JOBS); i++)
        if (strcmp(s->only, JOBS[i].name) == 0)
            return measure_job(s, &JOBS[i], err);
    enum tl_status rc =
        s->only == NULL ? TL_OK : tl_err_set(err, TL_INVALID, "there is no job %s", s->only);
    for (size_t i = 0; rc == TL_OK && i < TL_COUNT(JOBS); i++)
        rc = measure_job(s, &JOBS[i], err);
    return rc;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct tl_arena arena = {0};
    struct settings s = {.days = 7, .seed = 1, .folder = TL_RECORDED_FOLDER};
    const struct tl_option table[] = {
        {"days", "N", "to simulate (7)", .count = &s.days},
        {"seed", "N", "for the random times (1)", .count = &s.seed},
        {"job", "NAME", "only fixed, finetune or ragged", .text = &s.only},
        {"recordings", "DIR", "with a folder for each ragged job (" TL_RECORDED_FOLDER ")",
         .text = &s.folder},
        {0}};
    const struct tl_options options = {
        .program = "false_alerts",
        .usage = "[OPTIONS]",
        .about = "Counts the alerts that a simulated week with no fault raises.",
        .tables = {table},
    };
    int exit_code;
    struct tl_err err;
    tl_log_open(options.program, false);
    if (tl_options_parse(&options, argv + 1, &arena, &exit_code) && measure(&s, &err) != TL_OK) {
        tl_log("%s", err.msg);
        exit_code = TL_EXIT_ERROR;
    }
    tl_arena_free(&arena);
    return exit_code;
}
