/* Answers Judge.Why: reads the steady state of one run, and has the analysis look for waste. */
#include "analysis/why.h"

#include "collector/query/coverage.h"
#include "collector/query/judge/hang.h"
#include "collector/query/judge/steady_state.h"
#include "collector/query/lost_sources.h"

static bool is_from_profiler(struct tl_query *query, const char *run)
{
    struct tl_sources sources = tl_reader_sources(query->reader, run);
    return sources.count > 0 && sources.items[0]->source->file != NULL;
}

static bool has_hung(struct tl_query *query, const tl_run_record *record)
{
    return tl_load_status(query, record, tl_sources_now(query, record->run->name),
                          query->clock->wall_ns(query->clock))
               ->hang != NULL;
}

enum tl_status tl_query_why(struct tl_query *query, const void *request, void *response)
{
    tl_why_response *answer = response;
    struct tl_selection selection;
    enum tl_status rc = tl_select(query, ((const tl_why_request *)request)->filter, &selection);
    if (rc != TL_OK)
        return rc;
    selection = tl_selection_of_latest(&selection);
    if (selection.count > 0 && selection.runs->record->run->total_ns > 0)
        tl_why(query->arena, tl_load_steady(query, selection.runs->record), answer);
    if (answer->n_causes > 0 && is_from_profiler(query, answer->run))
        TL_APPEND(query->arena, answer, notes,
                  "a profiler slows the host, so some of a trace's idle time may be its own");
    if (selection.count > 0 && has_hung(query, selection.runs->record))
        TL_APPEND(query->arena, answer, notes,
                  "the run hung, and this is about the time before; `tlens status` says why");
    answer->coverage = tl_coverage_of(query, &selection);
    answer->suggestions = selection.suggestions.items;
    answer->n_suggestions = selection.suggestions.count;
    return TL_OK;
}
