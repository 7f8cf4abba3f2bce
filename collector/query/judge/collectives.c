/* Answers Judge.Collectives, for `tlens collectives`: a run's time in collectives, and which ranks
 * the others waited for. The totals come from the run's steady state, and the waits from the raw
 * launches at its end. */
#include <inttypes.h>
#include <string.h>

#include "analysis/collectives/report.h"
#include "collector/query/coverage.h"
#include "collector/query/judge/calls.h"
#include "collector/query/judge/ranks.h"

#define SAY(...) tl_arena_printf(arena, __VA_ARGS__)

/* Returns why some or all of the waiting could not be followed to a rank, or NULL. */
static char *why_not_matched(struct tl_arena *arena, const struct tl_loader *loader,
                             const struct tl_read_calls *read)
{
    if (read->matched_share > 0.8)
        return NULL;
    const char *why = loader->sources.count < loader->record->world_size
                          ? SAY("the run has only %zu of its %" PRIu64 " ranks",
                                loader->sources.count, (uint64_t)loader->record->world_size)
                      : read->is_over_budget ? "the ranks have too many launches to read"
                      : read->launches == 0  ? "the run has no raw launches of its ranks"
                      : read->calls.count < 2
                          ? "the run has only one rank"
                          : "their groups are not recorded, or their launches do not end "
                            "together";
    return SAY("%.0f %% of the time in collectives could not be matched between ranks, as %s",
               100 * (1 - read->matched_share), why);
}

static void describe_run(struct tl_query *query, const tl_run_record *record, struct tl_span span,
                         tl_collectives_response *answer)
{
    struct tl_arena *arena = query->arena;
    struct tl_loader loader = tl_loader_open(query, record);
    struct tl_spans steady = tl_rank_spans(&loader, span);
    const struct tl_profile_view *view = tl_loader_read(&loader, NULL, steady);
    struct tl_read_calls read = {0};
    if (view->n_collectives > 0)
        read = tl_read_calls(&loader, tl_spans_bounds(steady), UINT64_MAX, TL_CALLS_LAUNCHES_MAX);
    tl_report_collectives(arena, view, &read.calls, answer);
    tl_groups_report(tl_loader_groups(&loader), answer);
    char *note = view->n_collectives > 0 ? why_not_matched(arena, &loader, &read) : NULL;
    if (note != NULL)
        TL_APPEND(arena, answer, notes, note);
    if (answer->n_collectives > 0 && view->has_start_up)
        TL_APPEND(arena, answer, notes, "these figures include the run's start-up");
    if (answer->n_collectives > 0 && answer->collectives[0]->bytes == 0)
        TL_APPEND(arena, answer, notes,
                  "bandwidth needs sizes, which only NCCL's profiler plugin and a recent "
                  "torch.profiler's traces record");
    if (answer->n_collectives > 0 && !answer->collectives[0]->algorithm_recorded &&
        strcmp(answer->collectives[0]->algorithm, "Ring") == 0)
        TL_APPEND(arena, answer, notes,
                  "NCCL's kernels that are named Ring also run NVLS, CollNet and PAT");
    tl_loader_close(&loader);
}

enum tl_status tl_query_collectives(struct tl_query *query, const void *request, void *response)
{
    tl_collectives_response *answer = response;
    struct tl_selection selection;
    enum tl_status rc =
        tl_select(query, ((const tl_collectives_request *)request)->filter, &selection);
    if (rc != TL_OK)
        return rc;
    selection = tl_selection_of_latest(&selection);
    if (selection.count > 0 && selection.runs->record->run->total_ns > 0)
        describe_run(query, selection.runs->record, selection.span, answer);
    answer->coverage = tl_coverage_of(query, &selection);
    answer->suggestions = selection.suggestions.items;
    answer->n_suggestions = selection.suggestions.count;
    return TL_OK;
}
