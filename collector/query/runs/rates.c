/* Answers Export.Rates: the live runs' latest figures, for /metrics. Every scrape calls it, so it
 * reads no raw launch, and for each run only the profiles of a minute, summed over its ranks. */
#include <string.h>

#include "analysis/host/idle_causes.h"
#include "analysis/operators/throughput.h"
#include "analysis/step_count.h"
#include "base/hash.h"
#include "collector/query/judge/loader.h"
#include "collector/query/lost_sources.h"
#include "collector/query/selection.h"
#include "collector/query/subquery.h"

/* They bound the time of a scrape, and the series that Prometheus must keep. */
enum { RUNS_MAX = 256, GPUS_MAX = 16384 };

/* The order does not change while the runs go on, so neither do the series that are left out. */
static int largest_then_oldest(const void *a, const void *b)
{
    const struct tl_selected_run *x = a, *y = b;
    if (x->record->sources != y->record->sources)
        return TL_COMPARE(y->record->sources, x->record->sources);
    return x->start_ns != y->start_ns ? TL_COMPARE(x->start_ns, y->start_ns)
                                      : strcmp(x->record->run->name, y->record->run->name);
}

/* The last minute of whole windows, without the first window, in which the run started. */
static struct tl_span latest_span(const tl_run *run)
{
    uint64_t until_ns = tl_window_of(run->end_ns);
    return (struct tl_span){.since_ns = TL_MAX(until_ns - TL_MIN(until_ns, TL_MINUTE),
                                               tl_window_of(run->start_ns) + TL_WINDOW_NS),
                            .until_ns = until_ns};
}

static struct tl_profile_view *read_span(struct tl_loader *loader, struct tl_span span)
{
    return tl_loader_read(loader, NULL, (struct tl_spans){.items = &span, .count = 1});
}

/* A long sampled run may have a burst only once an hour. This doubles the span back in time until
 * it holds one. */
static struct tl_profile_view *reach_burst(struct tl_loader *loader, struct tl_span span,
                                           struct tl_profile_view *view)
{
    uint64_t first_ns = tl_window_of(loader->record->run->start_ns) + TL_WINDOW_NS;
    while (view->activity.busy_ns == 0 && view->activity.extrapolated_ns > 0 &&
           span.since_ns > first_ns) {
        span.since_ns -= TL_MIN(span.until_ns - span.since_ns, span.since_ns - first_ns);
        view = read_span(loader, span);
    }
    return view;
}

static void add_idle_causes(struct tl_arena *arena, const struct tl_profile_view *view,
                            tl_run_rates *rates)
{
    struct tl_idle_causes causes = tl_idle_causes_of(view);
    for (size_t i = 0; causes.is_known && !causes.at_most && i < TL_IDLE_CAUSES; i++) {
        tl_idle_row *row = TL_NEW(arena, idle_cause);
        row->cause = (tl_idle_cause)i;
        row->name = (char *)tl_idle_cause_name(row->cause);
        row->share = causes.idle_ns[i] / tl_profile_view_wall_ns(view);
        TL_APPEND(arena, rates, idle_causes, row);
    }
}

static void add_rates(struct tl_query *query, const tl_run_record *record, struct tl_span span,
                      tl_run_rates *rates)
{
    const tl_run *run = record->run;
    struct tl_arena *arena = query->arena;
    struct tl_loader loader = tl_loader_open(query, record);
    struct tl_profile_view *latest = read_span(&loader, span),
                           *view = reach_burst(&loader, span, latest);
    const struct tl_activity *activity = &latest->activity;
    bool marked = activity->steps > 0;
    rates->pace = tl_pace_of(arena, marked ? latest : view, view->loop.steps, marked);
    if (activity->work > 0 && activity->steps_ns > 0) {
        const char *unit = tl_label_find(run->settings, run->n_settings, TL_SETTING_WORK_UNIT);
        rates->work_per_s = (double)activity->work / ((double)activity->steps_ns / 1e9);
        rates->work_unit = tl_arena_strdup(arena, unit != NULL ? unit : "");
    } else if (activity->found_tokens > 0 && activity->found_steps_ns > 0) {
        rates->work_per_s =
            (double)activity->found_tokens / ((double)activity->found_steps_ns / 1e9);
        rates->work_unit = "tokens";
    }
    add_idle_causes(arena, view, rates);
    view->operator_traces = tl_reader_operator_traces(query->reader, run->name);
    if (view->operator_traces.count > 0) {
        struct tl_attribution attribution = tl_attribute_view(arena, view, NULL);
        rates->throughput = tl_throughput_of(arena, view, &attribution);
    }
    tl_loader_close(&loader);
}

/* Several ranks may share a GPU. One without a UUID is told by its source. */
static void add_gpus(struct tl_query *query, tl_run_rates *rates)
{
    struct tl_sources sources = tl_sources_now(query, rates->name);
    struct tl_map seen = {0};
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source *source = sources.items[i]->source;
        for (size_t g = 0;
             sources.items[i]->end == TL_PB(SOURCE__END__RUNNING) && g < source->n_gpus; g++) {
            char *uuid = source->gpus[g]->uuid;
            if (tl_map_get(&seen, tl_hash_text(0, uuid)) != NULL)
                continue;
            rates->gpu_count++;
            if (*uuid == '\0')
                continue;
            tl_map_put(&seen, tl_hash_text(0, uuid), rates);
            tl_run_gpu *gpu = TL_NEW(query->arena, run_rates__gpu);
            gpu->uuid = uuid;
            gpu->host = source->host;
            TL_APPEND(query->arena, rates, gpus, gpu);
        }
    }
    tl_map_free(&seen);
}

static tl_run_rates *describe(struct tl_query *query, const tl_run_record *record, uint64_t now_ns)
{
    struct tl_query subquery = tl_subquery_begin(query);
    tl_run_rates *rates = TL_NEW(subquery.arena, run_rates);
    rates->name = record->run->name;
    rates->job = record->run->job;
    rates->team = (char *)tl_team_or_default(record->run->team);
    rates->last_launch_ns = record->run->end_ns;
    add_gpus(&subquery, rates);
    /* A run that hangs would otherwise go on showing the pace that it last had. */
    struct tl_span span = latest_span(record->run);
    if (span.since_ns < span.until_ns && record->run->end_ns + TL_MINUTE > now_ns)
        add_rates(&subquery, record, span, rates);
    rates = tl_message_copy(query->arena, rates);
    tl_subquery_end(query, &subquery);
    return rates;
}

enum tl_status tl_query_rates(struct tl_query *query, const void *request, void *response)
{
    tl_rates_response *answer = response;
    struct tl_selection selection;
    enum tl_status rc = tl_select(query, ((const tl_rates_request *)request)->filter, &selection);
    if (rc != TL_OK)
        return rc;
    tl_sort(selection.runs, selection.count, sizeof *selection.runs, largest_then_oldest);
    uint64_t now_ns = query->clock->wall_ns(query->clock);
    size_t room = GPUS_MAX;
    for (size_t i = 0; i < selection.count; i++) {
        const tl_run_record *record = selection.runs[i].record;
        if (record->run->end_ns == 0 ||
            (record->sources_running == 0 && *selection.filter->run == '\0'))
            continue;
        if (answer->n_runs == RUNS_MAX) {
            answer->runs_left_out++;
            continue;
        }
        tl_run_rates *rates = describe(query, record, now_ns);
        /* All of a run's GPUs or none, since a sum over some of them would look right. */
        if (rates->n_gpus > room) {
            answer->gpus_left_out += rates->n_gpus;
            rates->n_gpus = 0;
        }
        room -= rates->n_gpus;
        TL_APPEND(query->arena, answer, runs, rates);
    }
    return TL_OK;
}
