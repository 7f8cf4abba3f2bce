/* Answers Judge.Regressions. It makes three searches: for regressions in each history of runs, for
 * slowdowns within each run, and for stragglers among each run's ranks. */
#include <string.h>

#include "base/hash.h"
#include "collector/query/coverage.h"
#include "collector/query/judge/calls.h"
#include "collector/query/judge/config_key.h"
#include "collector/query/judge/eligibility.h"
#include "collector/query/judge/run_history.h"
#include "collector/query/judge/run_stragglers.h"
#include "collector/query/judge/stored_ir.h"
#include "collector/query/judge/sudden_change.h"
#include "collector/query/subquery.h"

enum { RUNS_MAX = 100, PARTS = 60 };

/* The views of the parts are large, so they are freed before the next search makes its own. */
static void find_slowdowns(struct tl_loader *loader, struct tl_span span, double threshold,
                           struct tl_regressions *found)
{
    struct tl_arena *arena = loader->query->arena, scratch = {0};
    struct tl_profile_views parts = {0};
    struct tl_regressions here = {0};
    loader->view_arena = &scratch;
    tl_loader_parts(loader, span, PARTS, &parts);
    loader->view_arena = arena;
    tl_find_slowdowns(&scratch, parts, threshold, tl_ir_reader_of(loader->query), &here);
    for (size_t i = 0; i < here.count; i++)
        TL_ARENA_PUSH(arena, found->items, found->count, tl_message_copy(arena, here.items[i]));
    tl_arena_free(&scratch);
}

/* A long run is searched in coarse parts. This searches again in finer parts around where the
 * slowdown began, until a part is at most a minute long. */
static void refine_start(struct tl_loader *loader, tl_regression *r, uint64_t step_ns,
                         double threshold)
{
    while (step_ns > TL_MINUTE) {
        uint64_t at_ns = tl_window_of(r->start_ns);
        struct tl_span span = {.since_ns = at_ns - 2 * step_ns, .until_ns = at_ns + 2 * step_ns};
        struct tl_regressions closer = {0};
        find_slowdowns(loader, span, threshold, &closer);
        if (closer.count == 0)
            return;
        r->start_ns = closer.items[0]->start_ns;
        step_ns = tl_span_step(span, PARTS);
    }
}

/* `pauses` is NULL if no stragglers are wanted. */
static void search_run(struct tl_query *query, const struct tl_selection *selection, size_t at,
                       struct tl_thresholds thresholds, struct tl_pause_search *pauses,
                       tl_regressions_response *answer, struct tl_regressions *found)
{
    const tl_run_record *record = selection->runs[at].record;
    struct tl_loader loader = tl_loader_open(query, record);
    struct tl_span span = {.since_ns = TL_MAX(selection->span.since_ns, record->windows_from_ns),
                           .until_ns = TL_MIN(selection->span.until_ns, record->windows_until_ns)};
    size_t first = found->count;
    find_slowdowns(&loader, span, thresholds.slowdown, found);
    for (size_t i = first; i < found->count; i++)
        refine_start(&loader, found->items[i], tl_span_step(span, PARTS), thresholds.slowdown);
    tl_regression *sudden = tl_sudden_slowdown(&loader, thresholds.slowdown, *found, first);
    if (sudden != NULL && sudden->start_ns >= span.since_ns && sudden->start_ns < span.until_ns)
        TL_ARENA_PUSH(query->arena, found->items, found->count, sudden);

    if (pauses != NULL && loader.sources.count > 1)
        tl_find_run_stragglers(&loader, selection->filter, span, thresholds.straggler, pauses,
                               answer);
    tl_loader_close(&loader);
}

/* Returns the selection with only the latest runs of each history. */
static struct tl_selection latest_of_histories(struct tl_arena *arena, struct tl_selection all,
                                               size_t runs_max)
{
    struct tl_map counts = {0};
    size_t first = all.count;
    struct tl_selected_run *kept = tl_arena_alloc(arena, all.count * sizeof *kept);
    for (size_t i = all.count; i-- > 0;) {
        size_t *count =
            tl_map_entry(&counts, tl_run_history_key_of(all.runs[i].record), arena, sizeof *count);
        if (++*count <= runs_max)
            kept[--first] = all.runs[i];
    }
    tl_map_free(&counts);
    all.runs = kept + first;
    all.count -= first;
    return all;
}

/* Returns the selection with, before its own runs, up to `count` of each history from before its
 * time range. A job that runs once a week would otherwise have nothing to be compared with. */
static struct tl_selection with_earlier_runs(struct tl_query *query,
                                             const struct tl_selection *selection, size_t count)
{
    if (count == 0 || selection->count == 0 || selection->span.since_ns == 0)
        return *selection;
    tl_filter filter = *selection->filter;
    filter.until_ns = filter.since_ns;
    filter.since_ns = 0;
    struct tl_selection earlier = {0}, both = *selection;
    tl_select(query, &filter, &earlier);
    struct tl_map own = {0};
    for (size_t i = 0; i < selection->count; i++)
        tl_map_put(&own, tl_hash_text(0, selection->runs[i].record->run->name), &own);
    size_t kept = 0;
    for (size_t i = 0; i < earlier.count; i++)
        if (tl_map_get(&own, tl_hash_text(0, earlier.runs[i].record->run->name)) == NULL)
            earlier.runs[kept++] = earlier.runs[i];
    tl_map_free(&own);
    earlier.count = kept;
    earlier = latest_of_histories(query->arena, earlier, count);
    both.count += earlier.count;
    both.runs = tl_arena_alloc(query->arena, both.count * sizeof *both.runs);
    for (size_t i = 0; i < both.count; i++)
        both.runs[i] = i < earlier.count ? earlier.runs[i] : selection->runs[i - earlier.count];
    return both;
}

static int costliest_first(const void *a, const void *b)
{
    const tl_regression *x = *(tl_regression *const *)a, *y = *(tl_regression *const *)b;
    int order = TL_COMPARE(y->cost_share, x->cost_share);
    return order != 0 ? order : strcmp(x->run, y->run);
}

enum tl_status tl_query_regressions(struct tl_query *query, const void *request, void *response)
{
    const tl_regressions_request *asked = request;
    tl_regressions_response *answer = response;
    struct tl_selection selection;
    enum tl_status rc = tl_select(query, asked->filter, &selection);
    if (rc != TL_OK)
        return rc;
    size_t matched = selection.count;
    selection = latest_of_histories(query->arena, selection, RUNS_MAX);
    answer->runs_left_out = matched - selection.count;
    struct tl_selection histories = with_earlier_runs(query, &selection, asked->earlier_runs);
    size_t earlier = histories.count - selection.count;
    struct tl_map searched = {0};
    size_t with_base = 0;
    struct tl_pause_search pauses = {.launches_left = TL_CALLS_LAUNCHES_MAX};
    for (size_t i = selection.count; i-- > 0;) {
        tl_run_record *record = selection.runs[i].record;
        struct tl_thresholds thresholds = tl_policy_of(query->policies, record->run).thresholds;
        thresholds.slowdown = asked->threshold > 0 ? asked->threshold : thresholds.slowdown;
        struct tl_query subquery = tl_subquery_begin(query);
        tl_regressions_response *part = TL_NEW(subquery.arena, regressions_response);
        struct tl_regressions found = {0};
        if (record->run->total_ns > 0)
            search_run(&subquery, &selection, i, thresholds,
                       asked->without_stragglers ? NULL : &pauses, part, &found);
        /* Runs come newest first, so each history is searched once, from its latest eligible run.
         */
        if (tl_why_not_judged(&subquery, record) == NULL) {
            if (tl_map_get(&searched, tl_run_history_key_of(record)) == NULL)
                tl_run_history_search(&subquery, &histories, earlier + i, 0, RUNS_MAX,
                                      thresholds.slowdown, &found);
            else
                with_base++;
            tl_map_put(&searched, tl_run_history_key_of(record), record);
        }
        for (size_t j = 0; j < found.count; j++)
            TL_APPEND(query->arena, answer, regressions,
                      tl_message_copy(query->arena, found.items[j]));
        if (found.doubt != NULL)
            TL_APPEND(query->arena, answer, notes, tl_arena_strdup(query->arena, found.doubt));
        for (size_t j = 0; j < part->n_stragglers; j++)
            TL_APPEND(query->arena, answer, stragglers,
                      tl_message_copy(query->arena, part->stragglers[j]));
        for (size_t j = 0; j < part->n_straggler_notes; j++)
            TL_APPEND(query->arena, answer, straggler_notes,
                      tl_arena_strdup(query->arena, part->straggler_notes[j]));
        tl_subquery_end(query, &subquery);
    }
    for (size_t i = 0; i < earlier; i++)
        with_base += tl_map_get(&searched, tl_run_history_key_of(histories.runs[i].record)) != NULL;
    tl_map_free(&searched);
    tl_sort(answer->regressions, answer->n_regressions, sizeof *answer->regressions,
            costliest_first);
    if (selection.count > 0 && with_base == 0)
        TL_APPEND(
            query->arena, answer, notes,
            "no two runs have one job, GPU model, rank count and branch, so none were compared");
    if (pauses.runs_left_out > 0)
        TL_APPEND(query->arena, answer, straggler_notes,
                  tl_arena_printf(query->arena,
                                  "%zu of the runs had too many launches to be searched for pauses "
                                  "that move between ranks; a run that is named alone gets more",
                                  pauses.runs_left_out));
    if (answer->runs_left_out > 0)
        TL_APPEND(query->arena, answer, notes,
                  tl_arena_printf(
                      query->arena,
                      "only the latest %d runs of each job, GPU model, rank count and branch "
                      "were searched, which left out %zu of %zu; --until reaches earlier ones",
                      RUNS_MAX, matched - selection.count, matched));
    answer->coverage = tl_coverage_of(query, &selection);
    answer->suggestions = selection.suggestions.items;
    answer->n_suggestions = selection.suggestions.count;
    return TL_OK;
}
