/* These rules link to a diff or to a finding, and not to a run, so they write their alerts'
 * commands and views themselves. */
#include "collector/alerts/job_rules.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/ranks/stragglers.h"
#include "base/clock.h"
#include "base/text.h"
#include "collector/alerts/sentences.h"
#include "collector/alerts/shared_regressions.h"
#include "collector/query/judge/config_key.h"
#include "collector/query/judge/ranks.h"
#include "collector/query/judge/run_history.h"

/* A regression is looked for in at most this many runs, none of them older than this. */
#define HISTORY_NS (60 * TL_DAY)
enum { HISTORY_RUNS = 20 };

/* *own gets the index of the context's run among them, or their count if it is not there. */
static struct tl_selection runs_of_job(const struct tl_rule_context *context, size_t *own)
{
    tl_filter filter = TL_PB(FILTER__INIT);
    struct tl_selection runs = {0};
    filter.job = context->record->run->job;
    filter.since_ns = context->now_ns - HISTORY_NS;
    tl_select(context->query, &filter, &runs);
    for (*own = 0; *own < runs.count &&
                   strcmp(runs.runs[*own].record->run->name, context->record->run->name) != 0;)
        ++*own;
    return runs;
}

/* The run must be one of them. */
static const tl_run_record *record_of(const struct tl_selection *runs, const char *name)
{
    size_t at = 0;
    while (at + 1 < runs->count && strcmp(runs->runs[at].record->run->name, name) != 0)
        at++;
    return runs->runs[at].record;
}

static bool has_straggler(struct tl_rule_context *context)
{
    struct tl_loader *loader = tl_rule_loader(context);
    struct tl_spans spans =
        tl_rank_spans(loader, (struct tl_span){.since_ns = 0, .until_ns = TL_SPAN_END});
    struct tl_profile_views sources =
        tl_read_ranks(loader, context->query->arena, spans, TL_RANKS_BUDGET).views;
    const struct tl_peer_comparison *comparisons =
        tl_find_stragglers(context->query->arena, sources, context->policy.thresholds.straggler);
    for (size_t i = 0; i < sources.count; i++)
        if (tl_straggler_is_fault(comparisons[i].straggler))
            return true;
    return false;
}

void tl_check_regressions(struct tl_rule_context *context)
{
    struct tl_arena *arena = context->query->arena;
    size_t own;
    struct tl_selection runs = runs_of_job(context, &own);
    struct tl_regressions found = {0};
    if (own < runs.count)
        tl_run_history_search(context->query, &runs, own, context->since_ns, HISTORY_RUNS,
                              context->policy.thresholds.slowdown, &found);
    for (size_t i = 0; i < found.count; i++) {
        const tl_regression *r = found.items[i];
        bool creep = r->kind == TL_PB(REGRESSION__KIND__CREEP);
        /* A straggler that explains the only slow run has an alert of its own. */
        if (strcmp(r->run, r->latest_run) == 0 && has_straggler(context))
            continue;
        /* The run at which a creep began is known only roughly, and may change from one search
         * to the next. So a creep's id is made from its history's key instead. */
        tl_alert *alert = tl_rule_raise_regression(
            context, r,
            creep ? tl_arena_printf(arena, "%" PRIx64 " %" PRIu64,
                                    tl_run_history_key_of(context->record), context->since_ns)
                  : r->run);
        /* Accepting the alert hides all runs before this time, so it must not lie in the future. */
        alert->since_ns =
            creep ? runs.runs[own].start_ns
                  : TL_MIN(alert->since_ns, tl_run_last_active_ns(record_of(&runs, r->run)));
        if (!creep && r->n_bases > 0)
            alert->change = tl_change_of(arena, r, record_of(&runs, r->bases[r->n_bases - 1])->run,
                                         record_of(&runs, r->run)->run);
        const char *bases = tl_text_join(arena, r->bases, r->n_bases, ",");
        alert->command = tl_arena_printf(arena, "tlens %s %s %s", context->rule->command, bases,
                                         r->measured_run);
        alert->view = tl_arena_printf(arena, "?view=diff&base=%s&run=%s", bases, r->measured_run);
    }
}

/* Advice, such as a register spill, raises an alert only if an earlier run was checked and did
 * not have it. */
void tl_check_new_findings(struct tl_rule_context *context)
{
    struct tl_arena *arena = context->query->arena;
    tl_filter filter = TL_PB(FILTER__INIT);
    tl_findings_request request = TL_PB(FINDINGS_REQUEST__INIT);
    tl_findings_response *found = TL_NEW(arena, findings_response);
    filter.job = context->record->run->job;
    filter.since_ns = context->since_ns;
    request.filter = &filter;
    tl_query_findings(context->query, &request, found);
    for (size_t i = 0; i < found->n_findings; i++) {
        const tl_finding_row *row = found->findings[i];
        struct tl_rule_context in_run = *context;
        in_run.record = tl_reader_run(context->query->reader, row->run);
        if (in_run.record == NULL || strcmp(row->job, filter.job) != 0 ||
            row->since_ns < context->since_ns || (row->advice && *row->clean_run == '\0'))
            continue;
        const char *where = *row->kernel != '\0' ? row->kernel : tl_text_file_name(row->file);
        tl_alert *alert =
            tl_rule_raise(&in_run, "", tl_arena_printf(arena, "%s %s", row->kind, where),
                          "Job %s has a new finding: %s%s%s.", row->job, row->kind,
                          *where != '\0' ? " in " : "", tl_say_kernel(arena, where));
        alert->since_ns = row->since_ns;
        alert->command = tl_arena_printf(arena, "tlens %s %08" PRIx64 " --run %s",
                                         context->rule->command, row->id >> 32, row->run);
        alert->view =
            tl_arena_printf(arena, "?view=findings&run=%s&id=%016" PRIx64, row->run, row->id);
        if (*row->message != '\0')
            tl_rule_add_cause(context, alert, "The report says: %s", row->message);
    }
}
