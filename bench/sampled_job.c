/* A step between bursts has only a length, which is that of its launches without their noise. The
 * host's speed wanders from second to second, and stretches the pauses between launches. */
#include "bench/sampled_job.h"

#include <math.h>

#include "agent/framing.h"
#include "capture/policy/demand.h"
#include "trace/reduce/reducer.h"

#define CYCLE_NS (20 * TL_SECOND)
#define BURST_NS (TL_SECOND / 2)
#define HOST_SIGMA 0.1
#define HOST_MEMORY_NS (30.0 * TL_SECOND)
/* A step without a mark for longer than this is a gap, and is not extrapolated. */
#define EXTRAPOLATED_NS_MAX (6 * TL_SECOND)

struct step {
    struct tl_workload_step launches;
    double gpu_ns, idle_ns;
};

struct tl_sampled_job {
    struct tl_arena arena;
    struct tl_generator generator;
    struct step *steps; /* By rising GPU time. */
    struct tl_reducer *reducer;
    struct tl_pace pace;
    struct tl_demand demand;
    double usual_step_ns, host; /* `host` is the logarithm of the factor on pauses. */
    uint64_t seed, now_ns, launches, pause_ns;
    uint64_t routine_at_ns, burst_until_ns, burst_steps;
};

static int by_gpu_time(const void *a, const void *b)
{
    return TL_COMPARE(((const struct step *)a)->gpu_ns, ((const struct step *)b)->gpu_ns);
}

static struct step *measure_steps(struct tl_arena *arena, const struct tl_workload *workload)
{
    struct step *steps = tl_arena_alloc(arena, workload->steps.count * sizeof *steps);
    for (size_t i = 0; i < workload->steps.count; i++) {
        struct tl_workload_step launches = steps[i].launches = workload->steps.items[i];
        for (size_t j = launches.first; j < launches.end; j++)
            steps[i].gpu_ns += exp(workload->launches.items[j].duration.mean);
        steps[i].idle_ns = tl_workload_length_ns(workload, launches) - steps[i].gpu_ns;
    }
    tl_sort(steps, workload->steps.count, sizeof *steps, by_gpu_time);
    return steps;
}

struct tl_sampled_job *tl_sampled_job_new(const struct tl_workload *workload, const char *run,
                                          uint64_t seed,
                                          void (*emit)(void *user, const tl_batch *batch),
                                          void *user)
{
    struct tl_sampled_job *job = tl_mem_calloc(1, sizeof *job);
    job->seed = seed;
    /* The start is in a round hour, so that a seed always gives the same windows. */
    job->now_ns = (tl_clock_wall_ns() - TL_DAY) / TL_HOUR * TL_HOUR +
                  (uint64_t)(tl_random_uniform(&job->seed) * TL_WINDOW_NS);
    job->generator = (struct tl_generator){.workload = workload, .random = ~seed};
    job->steps = measure_steps(&job->arena, workload);
    job->usual_step_ns = tl_workload_step_ns(workload);
    struct tl_id id = tl_id_random();
    tl_source *source = TL_NEW(&job->arena, source);
    source->id = tl_bytes_copy(&job->arena, &id, sizeof id);
    source->run = source->job = tl_arena_strdup(&job->arena, run);
    source->started_ns = job->now_ns;
    TL_APPEND(&job->arena, source, gpus, TL_NEW(&job->arena, gpu));
    job->reducer = tl_reducer_new((struct tl_reducer_setup){.stream = id,
                                                            .source = source,
                                                            .codes = &workload->known,
                                                            .sites_max = TL_SITES_MAX_DEFAULT,
                                                            .emit = emit,
                                                            .user = user});
    return job;
}

static void flush(struct tl_sampled_job *job)
{
    tl_source_progress progress = TL_PB(PROGRESS__INIT);
    tl_progress_change change = TL_PB(PROGRESS__CHANGE__INIT);
    change.began_ns = job->demand.change.began_ns;
    change.timed_ns = job->demand.change.timed_ns;
    progress.change = change.timed_ns > 0 ? &change : NULL;
    progress.at_ns = job->now_ns;
    progress.timing = TL_PB(PROGRESS__TIMING__IN_STRETCHES);
    progress.interval_ns = CYCLE_NS;
    tl_reducer_set_seen(job->reducer, job->launches);
    tl_reducer_set_progress(job->reducer, &progress, 0);
    tl_reducer_flush(job->reducer, true, TL_PB(SOURCE__END__RUNNING));
}

static void begin_burst_if_due(struct tl_sampled_job *job, struct tl_job_phase phase)
{
    bool is_routine = phase.has_routine_bursts && job->now_ns >= job->routine_at_ns;
    if (job->now_ns < job->burst_until_ns ||
        !(is_routine || job->now_ns >= tl_demand_due_ns(&job->demand)))
        return;
    if (is_routine)
        job->routine_at_ns = job->now_ns - job->now_ns % CYCLE_NS + CYCLE_NS +
                             (uint64_t)(tl_random_uniform(&job->seed) * CYCLE_NS);
    flush(job);
    tl_reducer_begin_burst(job->reducer, TL_ALL_SAMPLED);
    tl_demand_on_timing(&job->demand, job->now_ns);
    job->burst_until_ns = job->now_ns + BURST_NS;
    job->burst_steps = 0;
}

/* The wait comes after the first launch, as after the copy of a batch. Returns the step's end. */
static uint64_t add_launches(struct tl_sampled_job *job, const struct step *step, double kernels,
                             double wait_ns)
{
    struct tl_generator *generator = &job->generator;
    double at_ns = 0;
    generator->at = step->launches.first;
    generator->end = step->launches.end;
    for (; tl_generator_is_in_step(generator); job->launches++) {
        generator->clock_ns = job->now_ns;
        struct tl_frame_launch sent = tl_generator_next(generator);
        struct tl_launch launch;
        tl_frame_launch_read(&sent, generator->workload->codes.items[sent.code].code->id, &launch);
        at_ns = fmax(0, at_ns + exp(job->host) * (double)(int64_t)(sent.start_ns - job->now_ns));
        launch.start_ns = job->now_ns + (uint64_t)at_ns;
        launch.duration_ns = (uint64_t)(kernels * (double)launch.duration_ns);
        tl_reducer_add(job->reducer, &launch);
        at_ns += (double)launch.duration_ns + wait_ns;
        wait_ns = 0;
    }
    job->burst_steps++;
    return job->now_ns + (uint64_t)at_ns;
}

static uint64_t pass_untimed(struct tl_sampled_job *job, double length_ns)
{
    uint64_t end_ns = job->now_ns + (uint64_t)length_ns;
    if (length_ns <= EXTRAPOLATED_NS_MAX)
        tl_reducer_add_extrapolated(job->reducer, job->now_ns, end_ns,
                                    1 / (double)job->burst_steps);
    return end_ns;
}

static void take_step(struct tl_sampled_job *job, struct tl_job_phase phase)
{
    double quantile =
        phase.sizes_from + (phase.sizes_until - phase.sizes_from) * tl_random_uniform(&job->seed);
    const struct step *step =
        &job->steps[(size_t)(quantile * (double)job->generator.workload->steps.count)];
    double wait_ns = phase.waiting * job->usual_step_ns + (double)job->pause_ns;
    begin_burst_if_due(job, phase);
    bool is_timed = job->now_ns < job->burst_until_ns;
    uint64_t end_ns = is_timed ? add_launches(job, step, phase.kernels, wait_ns)
                               : pass_untimed(job, phase.kernels * step->gpu_ns +
                                                       exp(job->host) * step->idle_ns + wait_ns);
    uint64_t length_ns = end_ns - job->now_ns;
    job->now_ns = end_ns;
    job->pause_ns = 0;
    tl_reducer_add_steps(job->reducer, end_ns,
                         (struct tl_activity){.found_steps = 1, .found_steps_ns = length_ns});

    double kept = exp(-(double)length_ns / HOST_MEMORY_NS);
    job->host =
        kept * job->host + HOST_SIGMA * sqrt(1 - kept * kept) * tl_random_normal(&job->seed);
    struct tl_recent_steps recent = {0};
    *(is_timed ? &recent.in_bursts : &recent.others) = (struct tl_step_sums){
        .steps = 1, .total_ns = (double)length_ns, .squares = pow((double)length_ns, 2)};
    tl_demand_tick(&job->demand, CYCLE_NS, end_ns);
    struct tl_pace_change change = tl_pace_add(&job->pace, recent, false, end_ns);
    if (change.ratio > 0)
        tl_demand_on_pace(&job->demand, change, true, end_ns);
}

void tl_sampled_job_run(struct tl_sampled_job *job, struct tl_job_phase phase)
{
    for (uint64_t end_ns = job->now_ns + phase.length_ns; job->now_ns < end_ns;)
        take_step(job, phase);
    flush(job);
}

void tl_sampled_job_pause(struct tl_sampled_job *job, uint64_t length_ns)
{
    job->pause_ns = length_ns;
}

void tl_sampled_job_report_change(struct tl_sampled_job *job)
{
    tl_demand_on_pace(&job->demand, (struct tl_pace_change){.ratio = 1.1, .began_ns = job->now_ns},
                      true, job->now_ns);
}

bool tl_sampled_job_has_reported_change(const struct tl_sampled_job *job)
{
    return job->demand.change.timed_ns > 0;
}

void tl_sampled_job_free(struct tl_sampled_job *job)
{
    tl_reducer_free(job->reducer);
    tl_arena_free(&job->arena);
    tl_mem_free(job);
}
