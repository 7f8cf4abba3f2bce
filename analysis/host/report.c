/* Turns times into shares of the wall time, and counts into rates. */
#include "analysis/host/report.h"

#include <math.h>

#include "analysis/host/idle_causes.h"

enum { STACKS_MAX = 500 };

static int costliest_first(const void *a, const void *b)
{
    const tl_idle_row *x = *(tl_idle_row *const *)a, *y = *(tl_idle_row *const *)b;
    int order = TL_COMPARE(y->share, x->share);
    return order != 0 ? order : TL_COMPARE(x->cause, y->cause);
}

static tl_process_usage *usage_of(struct tl_arena *arena, struct tl_process_time time,
                                  double sampled_ns)
{
    tl_process_usage *usage = TL_NEW(arena, process_usage);
    usage->cpu_share = (double)time.cpu_ns / sampled_ns;
    usage->cpu_wait_share = (double)time.cpu_wait_ns / sampled_ns;
    usage->io_wait_share = (double)time.io_wait_ns / sampled_ns;
    usage->major_faults_per_s = 1e9 * (double)time.major_faults / sampled_ns;
    return usage;
}

static void add_counters(struct tl_arena *arena, const struct tl_host_time *host,
                         tl_host_report *report)
{
    double sampled_ns = (double)host->sampled_ns;
    report->samples = host->samples;
    report->job = usage_of(arena, host->job, sampled_ns);
    report->workers = host->worker_ns > 0 ? usage_of(arena, host->workers, sampled_ns) : NULL;
    report->worker_count = (double)host->worker_ns / sampled_ns;
    report->throttled_share = (double)host->throttled_ns / sampled_ns;
    for (size_t i = 0; i < TL_GENERATIONS; i++)
        TL_APPEND(arena, report, collections_per_s,
                  1e9 * (double)host->collections[i] / sampled_ns);
    report->collecting_share = (double)host->collecting_ns / sampled_ns;
    report->allocator_retries_per_s = 1e9 * (double)host->allocator_retries / sampled_ns;
}

/* A cause that has no stacks gets one without frames, so that the stacks add up too. */
static void add_stacks(struct tl_arena *arena, struct tl_idle_stack_list stacks,
                       tl_idle_cause cause, double idle_ns, tl_host_report *report)
{
    double all_ns = 0;
    stacks.count = TL_MIN(stacks.count, (size_t)STACKS_MAX);
    for (size_t i = 0; i < stacks.count; i++)
        all_ns += stacks.items[i]->cause == cause ? (double)stacks.items[i]->idle_ns : 0;
    for (size_t i = 0; all_ns > 0 && i < stacks.count; i++) {
        if (stacks.items[i]->cause != cause)
            continue;
        tl_idle_stack *scaled = tl_arena_copy(arena, stacks.items[i], sizeof *scaled);
        scaled->idle_ns = (uint64_t)llround((double)scaled->idle_ns * idle_ns / all_ns);
        TL_APPEND(arena, report, stacks, scaled);
    }
    if (all_ns > 0)
        return;
    tl_idle_stack *bare = TL_NEW(arena, idle_stack);
    bare->cause = cause;
    bare->idle_ns = (uint64_t)llround(idle_ns);
    TL_APPEND(arena, report, stacks, bare);
}

tl_host_report *tl_host_report_of(struct tl_arena *arena, const struct tl_profile_view *view,
                                  double steps)
{
    struct tl_idle_causes causes = tl_idle_causes_of(view);
    if (!causes.is_known)
        return NULL;
    double wall_ns = tl_profile_view_wall_ns(view);
    struct tl_idle_stack_list stacks = tl_idle_stacks_of(arena, view);
    tl_host_report *report = TL_NEW(arena, host_report);
    for (tl_idle_cause cause = 0; cause < (tl_idle_cause)TL_IDLE_CAUSES; cause++) {
        if (causes.idle_ns[cause] < 1)
            continue;
        tl_idle_row *row = TL_NEW(arena, idle_cause);
        const tl_stack_frame *own =
            tl_idle_place_of(arena, stacks, cause, (struct tl_idle_stack_list){0}, 0).own;
        row->cause = cause;
        row->name = (char *)tl_idle_cause_name(cause);
        row->share = causes.idle_ns[cause] / wall_ns;
        row->step_ns = steps > 0 ? (uint64_t)llround(causes.idle_ns[cause] / steps) : 0;
        if (own != NULL) {
            row->file = own->file;
            row->line = own->line;
            row->function = own->function;
        }
        TL_APPEND(arena, report, causes, row);
    }
    tl_sort(report->causes, report->n_causes, sizeof *report->causes, costliest_first);
    for (size_t i = 0; i < report->n_causes; i++)
        add_stacks(arena, stacks, report->causes[i]->cause,
                   causes.idle_ns[report->causes[i]->cause], report);
    report->unexplained_share = causes.unexplained_ns / wall_ns;
    report->at_most = causes.at_most;
    report->wall_ns = (uint64_t)llround(wall_ns);
    if (view->activity.host.samples > 0)
        add_counters(arena, &view->activity.host, report);
    return report;
}
