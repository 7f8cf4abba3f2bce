/* Inspect.Findings: those of the chosen runs, each with its history in its job. */
#include <string.h>

#include "base/hash.h"
#include "collector/query/coverage.h"
#include "collector/query/sightings.h"

struct search {
    struct tl_query *query;
    const tl_findings_request *request;
    tl_findings_response *answer;
    struct tl_map rows, jobs; /* The first by job and id. */
};

static uint64_t key_of(const tl_run *run, const tl_finding_row *row)
{
    return tl_hash_text(row->id, run->job);
}

/* Runs come oldest first, so a row ends up with the figures of the latest that has it. */
static void add_run(struct search *s, const struct tl_selected_run *selected,
                    const tl_filter *filter)
{
    const tl_run *run = selected->record->run;
    struct tl_sightings seen = tl_sightings_read(s->query, run, filter);
    s->answer->runs_checked += seen.checks > 0 && seen.checks_complete == seen.checks;
    s->answer->runs_cut_short += seen.checks_complete < seen.checks;
    s->answer->unprinted += seen.unprinted;
    for (size_t i = 0; i < seen.count; i++) {
        tl_finding_row *row = seen.items[i], *earlier = tl_map_get(&s->rows, key_of(run, row));
        if (strcasestr(row->kernel, s->request->kernel) == NULL ||
            (*s->request->kind != '\0' && strcmp(row->kind, s->request->kind) != 0))
            continue;
        row->job = run->job;
        row->run = run->name;
        row->run_ns = selected->start_ns;
        if (earlier != NULL) {
            *earlier = *row;
        } else {
            tl_map_put(&s->rows, key_of(run, row), row);
            TL_APPEND(s->query->arena, s->answer, findings, row);
        }
    }
}

static void add_history(struct search *s, char *job)
{
    tl_filter filter = TL_PB(FILTER__INIT);
    struct tl_selection all;
    filter.job = job;
    if (tl_map_get(&s->jobs, tl_hash_text(0, job)) != NULL ||
        tl_select(s->query, &filter, &all) != TL_OK)
        return;
    tl_map_put(&s->jobs, tl_hash_text(0, job), job);
    for (size_t at = 0; at < all.count; at++) {
        const tl_run *run = all.runs[at].record->run;
        struct tl_sightings seen = strcmp(run->job, job) == 0
                                       ? tl_sightings_read(s->query, run, &filter)
                                       : (struct tl_sightings){0};
        for (size_t i = 0; i < seen.count; i++) {
            tl_finding_row *row = tl_map_get(&s->rows, key_of(run, seen.items[i]));
            if (row == NULL)
                continue;
            if (row->runs++ == 0) {
                row->first_run = run->name;
                row->first_ns = all.runs[at].start_ns;
            }
            row->last_run = run->name;
            row->last_ns = all.runs[at].start_ns;
        }
    }
}

static int latest_first(const void *a, const void *b)
{
    const tl_finding_row *x = *(tl_finding_row *const *)a, *y = *(tl_finding_row *const *)b;
    int orders[] = {TL_COMPARE(y->run_ns, x->run_ns), strcmp(x->file, y->file),
                    TL_COMPARE(x->line, y->line), strcmp(x->job, y->job)};
    for (size_t i = 0; i < TL_COUNT(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return TL_COMPARE(x->id, y->id);
}

enum tl_status tl_query_findings(struct tl_query *query, const void *request, void *response)
{
    struct search s = {query, request, response};
    struct tl_selection selection;
    tl_filter *filter =
        s.request->filter != NULL ? s.request->filter : TL_NEW(query->arena, filter);
    tl_filter any_rank = *filter; /* A log is one source, and has the findings of many ranks. */
    any_rank.ranked_case = TL_PB(FILTER__RANKED__NOT_SET);
    enum tl_status rc = tl_select(query, &any_rank, &selection);
    if (rc != TL_OK)
        return rc;
    for (size_t i = 0; i < selection.count; i++)
        add_run(&s, &selection.runs[i], filter);
    for (size_t i = 0; i < s.answer->n_findings; i++) {
        tl_finding_row *row = s.answer->findings[i];
        add_history(&s, row->job);
        row->is_new = row->runs == 0 || strcmp(row->first_run, row->run) == 0;
    }
    tl_sort(s.answer->findings, s.answer->n_findings, sizeof *s.answer->findings, latest_first);
    s.answer->coverage = tl_coverage_of(query, &selection);
    s.answer->suggestions = selection.suggestions.items;
    s.answer->n_suggestions = selection.suggestions.count;
    tl_map_free(&s.rows);
    tl_map_free(&s.jobs);
    return TL_OK;
}
