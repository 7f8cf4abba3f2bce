/* A figure that is not known has no sample, as a zero would be believed. Labels start with "tlens_"
 * because Prometheus has a label `job` of its own. */
#include "collector/job_metrics.h"

#include <math.h>
#include <string.h>

#include "net/http/monitor.h"
#include "proto/teams.h"

enum { RUN_LABELS = 3, LABELS_MAX = 5 };

static double step_seconds(const tl_run_rates *run)
{
    return run->pace != NULL && run->pace->step_ns > 0 ? (double)run->pace->step_ns / 1e9 : NAN;
}

static double idle_ratio(const tl_run_rates *run)
{
    return run->pace != NULL && run->pace->idle_case != 0 ? run->pace->idle_share : NAN;
}

static double flops_utilization(const tl_run_rates *run)
{
    return run->throughput != NULL && run->throughput->model_flops_utilization > 0
               ? run->throughput->model_flops_utilization
               : NAN;
}

static double last_launch_seconds(const tl_run_rates *run)
{
    return (double)run->last_launch_ns / 1e9;
}

static double gpu_count(const tl_run_rates *run)
{
    return (double)run->gpu_count;
}

/* Without the @TEAM that a name may have, so that a series is the same whoever scrapes it. */
static void label_run(struct tl_arena *arena, const tl_run_rates *run,
                      struct tl_metric_label labels[RUN_LABELS])
{
    const char *suffix = strchr(run->name, '@');
    size_t job_bytes = strlen(run->job);
    job_bytes -= suffix != NULL ? TL_MIN(strlen(suffix), job_bytes) : 0;
    labels[0] = (struct tl_metric_label){.name = "tlens_job",
                                         .value = tl_arena_copy(arena, run->job, job_bytes)};
    labels[1] =
        (struct tl_metric_label){.name = "tlens_run", .value = tl_run_bare_name(arena, run->name)};
    labels[2] = (struct tl_metric_label){.name = "tlens_team", .value = run->team};
}

static void write_figures(struct tl_buf *text, struct tl_arena *arena,
                          const tl_rates_response *rates)
{
    static const struct {
        const char *name, *help;
        double (*of)(const tl_run_rates *run);
    } FIGURES[] = {{.name = "tlens_job_step_seconds",
                    .help = "A live run's mean step in its last minute.",
                    .of = step_seconds},
                   {.name = "tlens_job_idle_ratio",
                    .help = "The share of that time in which its GPUs ran nothing.",
                    .of = idle_ratio},
                   {.name = "tlens_job_flops_utilization_ratio",
                    .help = "Its model's FLOP/s over its GPUs' peak (MFU), if it has operators.",
                    .of = flops_utilization},
                   {.name = "tlens_job_last_launch_timestamp_seconds",
                    .help = "When its latest launch ended.",
                    .of = last_launch_seconds},
                   {.name = "tlens_job_gpus", .help = "The GPUs that it uses.", .of = gpu_count}};
    struct tl_metric_label labels[RUN_LABELS];
    for (size_t f = 0; f < TL_COUNT(FIGURES); f++) {
        tl_metrics_head(text, FIGURES[f].name, FIGURES[f].help);
        for (size_t i = 0; i < rates->n_runs; i++) {
            double value = FIGURES[f].of(rates->runs[i]);
            label_run(arena, rates->runs[i], labels);
            if (!isnan(value))
                tl_metrics_sample(text, FIGURES[f].name, labels, RUN_LABELS, value);
        }
    }
}

static void write_work(struct tl_buf *text, struct tl_arena *arena, const tl_rates_response *rates)
{
    static const char WORK[] = "tlens_job_work_per_second";
    struct tl_metric_label labels[LABELS_MAX];
    tl_metrics_head(text, WORK, "A live run's work on each GPU, as stated or else in tokens.");
    for (size_t i = 0; i < rates->n_runs; i++) {
        const tl_run_rates *run = rates->runs[i];
        bool is_stated = run->work_per_s > 0;
        double value = is_stated                 ? run->work_per_s
                       : run->throughput != NULL ? run->throughput->tokens_per_s
                                                 : 0;
        label_run(arena, run, labels);
        labels[RUN_LABELS] = (struct tl_metric_label){
            .name = "unit", .value = is_stated ? run->work_unit : "tokens"};
        if (value > 0)
            tl_metrics_sample(text, WORK, labels, RUN_LABELS + 1, value);
    }
}

static void write_idle_causes(struct tl_buf *text, struct tl_arena *arena,
                              const tl_rates_response *rates)
{
    static const char CAUSE[] = "tlens_job_idle_cause_ratio";
    struct tl_metric_label labels[LABELS_MAX];
    tl_metrics_head(text, CAUSE,
                    "The share of a live run's time in which its GPUs waited for one cause.");
    for (size_t i = 0; i < rates->n_runs; i++) {
        const tl_run_rates *run = rates->runs[i];
        label_run(arena, run, labels);
        for (size_t c = 0; c < run->n_idle_causes; c++) {
            labels[RUN_LABELS] =
                (struct tl_metric_label){.name = "cause", .value = run->idle_causes[c]->name};
            tl_metrics_sample(text, CAUSE, labels, RUN_LABELS + 1, run->idle_causes[c]->share);
        }
    }
}

/* These two labels are spelt as dcgm-exporter spells them. */
static void write_gpus(struct tl_buf *text, struct tl_arena *arena, const tl_rates_response *rates)
{
    static const char GPU[] = "tlens_job_gpu_info";
    struct tl_metric_label labels[LABELS_MAX];
    tl_metrics_head(text, GPU, "1 for each GPU of a live run. Join it to dcgm-exporter on UUID.");
    for (size_t i = 0; i < rates->n_runs; i++) {
        const tl_run_rates *run = rates->runs[i];
        label_run(arena, run, labels);
        for (size_t g = 0; g < run->n_gpus; g++) {
            labels[RUN_LABELS] =
                (struct tl_metric_label){.name = "UUID", .value = run->gpus[g]->uuid};
            labels[RUN_LABELS + 1] =
                (struct tl_metric_label){.name = "hostname", .value = run->gpus[g]->host};
            tl_metrics_sample(text, GPU, labels, RUN_LABELS + 2, 1);
        }
    }
}

void tl_job_metrics_write(struct tl_buf *text, struct tl_arena *arena,
                          const tl_rates_response *rates)
{
    write_figures(text, arena, rates);
    write_work(text, arena, rates);
    write_idle_causes(text, arena, rates);
    write_gpus(text, arena, rates);
    tl_metrics_single(text, "tlens_collector_runs_left_out",
                      "Live runs that have no metrics, as there are too many.",
                      (double)rates->runs_left_out);
    tl_metrics_single(
        text, "tlens_collector_gpus_left_out",
        "GPUs of the other runs that have no tlens_job_gpu_info, for the same reason.",
        (double)rates->gpus_left_out);
}
