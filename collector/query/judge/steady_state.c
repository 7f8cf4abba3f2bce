/* A long run is cut into parts, and the analysis picks those that are in the steady state. If
 * they cover too little time, the run is read from its raw launches instead (stepwise.h). */
#include "collector/query/judge/steady_state.h"

#include "analysis/host/report.h"
#include "analysis/steady_state.h"
#include "analysis/step_count.h"
#include "analysis/step_variance.h"
#include "collector/query/judge/stepwise.h"
#include "collector/query/subquery.h"

enum { STEADY_PARTS = 32, LONG_RUN_WINDOWS = 4, ENOUGH_WINDOWS = 6, EVALUATION_PARTS_MIN = 2 };

#define IDLE_CAUSE_SHARE_MIN 0.05

static const struct tl_span WHOLE = {.since_ns = 0, .until_ns = TL_SPAN_END};

/* Cuts the run's complete windows into parts. A short run has none. */
static struct tl_profile_views whole_parts(struct tl_loader *loader, struct tl_span within)
{
    const tl_run *run = loader->record->run;
    struct tl_profile_views parts = {0};
    if (run->end_ns - run->start_ns >= LONG_RUN_WINDOWS * TL_WINDOW_NS)
        tl_loader_parts(
            loader,
            (struct tl_span){.since_ns = within.since_ns,
                             .until_ns = TL_MIN(within.until_ns, tl_window_of(run->end_ns))},
            STEADY_PARTS, &parts);
    return parts;
}

/* Returns the time that the parts cover, with adjacent parts joined. */
static struct tl_spans spans_of(struct tl_arena *arena, struct tl_profile_views parts,
                                struct tl_span if_none)
{
    struct tl_spans spans = {0};
    for (size_t i = 0; i < parts.count; i++) {
        struct tl_span span = {.since_ns = tl_window_of(parts.items[i]->start_ns),
                               .until_ns = parts.items[i]->end_ns};
        if (spans.count > 0 && spans.items[spans.count - 1].until_ns == span.since_ns)
            spans.items[spans.count - 1].until_ns = span.until_ns;
        else
            TL_ARENA_PUSH(arena, spans.items, spans.count, span);
    }
    if (spans.count == 0)
        TL_ARENA_PUSH(arena, spans.items, spans.count, if_none);
    return spans;
}

struct tl_spans tl_steady_spans(struct tl_loader *loader, struct tl_span within)
{
    struct tl_arena scratch = {0};
    loader->view_arena = &scratch;
    struct tl_spans spans = spans_of(
        loader->query->arena, tl_steady_parts(&scratch, whole_parts(loader, within)), within);
    loader->view_arena = loader->query->arena;
    tl_arena_free(&scratch);
    return spans;
}

static bool is_steady(struct tl_spans spans, const struct tl_profile_view *view, uint64_t at_ns)
{
    bool inside = false;
    for (size_t i = 0; i < spans.count; i++)
        inside |= at_ns >= spans.items[i].since_ns && at_ns < spans.items[i].until_ns;
    return inside && at_ns > view->start_ns && at_ns < view->end_ns;
}

/* Adds the run's repeated compiles, its autotuning, and the time that compiles took in the
 * steady state. Ranks compile the same kernels, so only the first source's compiles are read. */
static void add_compiles(struct tl_loader *loader, struct tl_spans spans,
                         struct tl_profile_view *view)
{
    struct tl_query *query = loader->query;
    const tl_source *source = loader->sources.items[0]->source;
    tl_compiles_request request = TL_PB(COMPILES_REQUEST__INIT);
    tl_compiles_response *compiles = TL_NEW(query->arena, compiles_response);
    request.filter = TL_NEW(query->arena, filter);
    request.filter->run = source->run;
    request.filter->rank = source->rank;
    if (tl_source_has_rank(source) && loader->sources.count > 1)
        request.filter->ranked_case = TL_PB(FILTER__RANKED_RANK);
    tl_query_compiles(query, &request, compiles);
    view->repeats = compiles->repeats;
    view->n_repeats = compiles->n_repeats;
    for (size_t i = 0; i < compiles->n_compiles; i++)
        if (is_steady(spans, view, compiles->compiles[i]->start_ns))
            view->stall_ns += (double)compiles->compiles[i]->compile->duration_ns *
                              (request.filter->ranked_case ? view->gpus : 1);

    struct tl_sources tuners =
        tl_loader_is_imported(loader)
            ? tl_reader_sources(query->reader, source->run)
            : (struct tl_sources){.items = loader->sources.items, .count = 1};
    for (size_t i = 0; i < tuners.count; i++) {
        struct tl_events events =
            tl_reader_events(query->reader, source->run, tuners.items[i]->source->id.data);
        for (size_t j = 0; j < events.count; j++)
            if (events.items[j]->autotune != NULL)
                TL_ARENA_PUSH(query->arena, view->autotunes, view->n_autotunes,
                              events.items[j]->autotune);
    }
}

static struct tl_profile_view *read_parts(struct tl_loader *loader, struct tl_profile_views parts,
                                          struct tl_span if_none)
{
    struct tl_profile_view *view =
        tl_loader_read(loader, NULL, spans_of(loader->query->arena, parts, if_none));
    view->step_variance = tl_step_variance_of(view, parts);
    return view;
}

struct tl_profile_view *tl_read_steady_within(struct tl_loader *loader, struct tl_span within)
{
    struct tl_arena scratch = {0};
    loader->view_arena = &scratch;
    struct tl_profile_views parts = tl_steady_parts(&scratch, whole_parts(loader, within));
    loader->view_arena = loader->query->arena;
    struct tl_profile_view *view = read_parts(loader, parts, within);
    tl_arena_free(&scratch);
    return view;
}

/* If the run also has an evaluation phase, gives that phase a view of its own. */
static void add_evaluation(struct tl_loader *loader, struct tl_profile_views parts,
                           struct tl_profile_view *training)
{
    struct tl_profile_views evaluating = tl_evaluation_parts(training->arena, parts, training);
    if (evaluating.count < EVALUATION_PARTS_MIN)
        return;
    training->by_kind[TL_TRAINING] = training;
    training->by_kind[TL_EVALUATION] = read_parts(loader, evaluating, WHOLE);
}

/* A sampled run has only a few bursts, which may have fallen in any phase of the job. Its
 * windows also hold the time between bursts, so they show how far the bursts can be trusted. */
static void add_burst_uncertainty(struct tl_loader *loader, bool by_windows,
                                  struct tl_profile_view *view)
{
    struct tl_profile_views parts = {0};
    uint64_t start_ns = loader->record->run->start_ns;
    bool slow_start = !by_windows && view->start_ns > start_ns + TL_SECOND / 2;
    tl_loader_all_parts(
        loader,
        (struct tl_span){.since_ns = tl_window_of(start_ns) + slow_start * TL_WINDOW_NS,
                         .until_ns = TL_SPAN_END},
        STEADY_PARTS, &parts);
    view->burst_uncertainty = tl_uncertainty_of_bursts(view->arena, parts, by_windows);
    struct tl_step_variance windows =
        tl_step_variance_of(view, tl_active_parts(view->arena, parts));
    if (!by_windows && windows.wall.error > view->step_variance.wall.error)
        view->step_variance.wall = windows.wall;
}

/* Reads a short run from its raw launches, or returns NULL if that is not possible.
 * There is a much quicker way for imported ranks whose steps all have one shape. Ranks step
 * together, so one rank's launches show how steps vary, and the totals can come from the
 * profiles. */
static struct tl_profile_view *read_short(struct tl_loader *loader)
{
    if (tl_loader_is_imported(loader) && loader->sources.count > 1) {
        struct tl_profile_view *rank =
            tl_loader_empty_view(loader, loader->sources.items[0]->source, WHOLE);
        if (!tl_read_stepwise(loader, rank))
            return NULL;
        if (!rank->ragged && rank->by_kind[TL_TRAINING] == NULL &&
            rank->by_kind[TL_DECODING] == NULL) {
            struct tl_profile_view *whole = tl_loader_read(
                loader, NULL, spans_of(rank->arena, (struct tl_profile_views){0}, WHOLE));
            whole->step_variance = rank->step_variance;
            return whole;
        }
    }
    struct tl_profile_view *view = tl_loader_empty_view(loader, NULL, WHOLE);
    return tl_read_stepwise(loader, view) ? view : NULL;
}

static struct tl_profile_view *read_steady(struct tl_loader *loader)
{
    struct tl_arena *arena = loader->query->arena;
    struct tl_profile_views parts = whole_parts(loader, WHOLE),
                            steady = tl_steady_parts(arena, parts);
    uint64_t steady_ns = 0;
    for (size_t i = 0; i < steady.count; i++)
        steady_ns += steady.items[i]->end_ns - steady.items[i]->start_ns;
    /* Only every second window then has a burst. */
    bool sampled = loader->record->run->unseen_ns > 0;
    uint64_t enough = sampled ? ENOUGH_WINDOWS / 2 : ENOUGH_WINDOWS;
    struct tl_profile_view *view = steady_ns < enough * TL_WINDOW_NS ? read_short(loader) : NULL;
    if (view != NULL) {
        steady.count = 0;
    } else {
        view = read_parts(loader, steady, WHOLE);
        add_evaluation(loader, parts, view);
    }
    /* A trace's steps can begin before its first launch, as when they wait for data first. */
    if (tl_loader_is_imported(loader) && steady.count == 0)
        view->activity.observed_ns = TL_MAX(view->activity.observed_ns, view->activity.steps_ns);
    if (view->activity.extrapolated_ns > 0)
        add_burst_uncertainty(loader, steady.count > 0, view);
    if (loader->record->run->compiles > 0 && loader->sources.count > 0)
        add_compiles(loader, spans_of(arena, steady, WHOLE), view);
    return view;
}

const struct tl_profile_view *tl_load_steady(struct tl_query *query, const tl_run_record *record)
{
    struct tl_loader loader = tl_loader_open(query, record);
    struct tl_profile_view *view = read_steady(&loader);
    view->operator_traces = tl_reader_operator_traces(query->reader, record->run->name);
    for (size_t kind = 0; kind < TL_STEP_KINDS; kind++)
        if (view->by_kind[kind] != NULL)
            view->by_kind[kind]->operator_traces = view->operator_traces;
    tl_loader_close(&loader);
    return view;
}

static tl_idle_row *costliest_cause(struct tl_arena *arena, const struct tl_profile_view *view)
{
    const tl_host_report *report =
        view->has_start_up ? NULL : tl_host_report_of(view->arena, view, view->loop.steps);
    return report != NULL && report->n_causes > 0 &&
                   report->causes[0]->share >= IDLE_CAUSE_SHARE_MIN
               ? tl_message_copy(arena, report->causes[0])
               : NULL;
}

tl_pace *tl_load_pace(struct tl_query *query, const tl_run_record *record, struct tl_span *span)
{
    return tl_load_pace_and_cause(query, record, span, NULL);
}

tl_pace *tl_load_pace_and_cause(struct tl_query *query, const tl_run_record *record,
                                struct tl_span *span, tl_idle_row **cause)
{
    struct tl_query subquery = tl_subquery_begin(query);
    struct tl_loader loader = tl_loader_open(&subquery, record);
    const struct tl_profile_view *view =
        span != NULL ? tl_loader_read(&loader, NULL, (struct tl_spans){.items = span, .count = 1})
                     : read_steady(&loader);
    tl_pace *pace = tl_pace_of(query->arena, view, view->loop.steps, view->activity.steps > 0);
    /* Steps that the kernels show come first, since those are alike in all runs of a job. */
    if (pace->step_ns == 0 && view->activity.found_steps > 0) {
        pace->found = true;
        pace->steps = TL_MAX(1, view->activity.found_steps / (uint64_t)view->gpus);
        pace->step_ns = view->activity.found_steps_ns / view->activity.found_steps;
    }
    if (cause != NULL)
        *cause = costliest_cause(query->arena, view);
    tl_loader_close(&loader);
    tl_subquery_end(query, &subquery);
    return pace;
}
