/* Answers Fleet.Usage, for `tlens fleet`: how GPU-hours were spent over all selected runs. It sums
 * the figures that spending.h gives for each run. */
#include <string.h>
#include <strings.h>

#include "analysis/gpu_health.h"
#include "base/hash.h"
#include "collector/prices.h"
#include "collector/query/coverage.h"
#include "collector/query/fleet/costliest.h"
#include "collector/query/fleet/rows.h"
#include "collector/query/judge/config_key.h"

enum { TOP_DEFAULT = 10 };

#define NOTE(...) TL_APPEND(arena, answer, notes, tl_arena_printf(arena, __VA_ARGS__))

static void add_problems(struct tl_arena *arena, const struct tl_spending *spending,
                         tl_fleet_response *answer)
{
    struct tl_gpu_problems all = {0};
    const char *host = spending->selection.filter->host;
    for (size_t i = 0; i < spending->count; i++)
        for (size_t j = 0; j < spending->runs[i].usage->n_problems; j++) {
            const tl_gpu_problem *problem = spending->runs[i].usage->problems[j];
            if (problem->last_ns >= spending->span.since_ns &&
                (*host == '\0' || strcasecmp(host, problem->host) == 0))
                tl_gpu_problems_add(arena, &all, problem, spending->runs[i].record->run);
        }
    tl_gpu_problems_merge(arena, &all);
    answer->problems = all.items;
    answer->n_problems = all.count;
}

static int most_jobs_first(const void *a, const void *b)
{
    const tl_fleet_upgrade *x = *(tl_fleet_upgrade *const *)a, *y = *(tl_fleet_upgrade *const *)b;
    int order = TL_COMPARE(y->jobs, x->jobs);
    order = order != 0 ? order : strcmp(x->library, y->library);
    return order != 0 ? order : strverscmp(y->version, x->version);
}

/* `known` has the upgrades, and also each pair of an upgrade and a job. */
static void count_upgrades(struct tl_arena *arena, struct tl_map *known, const tl_run *before,
                           const tl_run *run, tl_fleet_response *answer)
{
    for (size_t i = 0; i < run->n_versions; i++) {
        const tl_label *now = run->versions[i];
        const char *was = tl_label_find(before->versions, before->n_versions, now->key);
        if (was == NULL || strverscmp(was, now->value) >= 0)
            continue;
        uint64_t key = tl_hash_text(tl_hash_text(0, now->key), now->value);
        tl_fleet_upgrade *upgrade = tl_map_get(known, key);
        if (upgrade == NULL) {
            upgrade = TL_NEW(arena, fleet_response__upgrade);
            upgrade->library = now->key;
            upgrade->version = now->value;
            tl_map_put(known, key, upgrade);
            TL_APPEND(arena, answer, upgrades, upgrade);
        }
        upgrade->jobs += tl_map_get(known, tl_hash_text(key, run->job)) == NULL;
        tl_map_put(known, tl_hash_text(key, run->job), known);
    }
}

static void add_upgrades(struct tl_arena *arena, const struct tl_spending *spending,
                         tl_fleet_response *answer)
{
    struct tl_map latest = {0}, known = {0};
    for (size_t i = 0; i < spending->nearby.count; i++) {
        const struct tl_selected_run *run = &spending->nearby.runs[i];
        uint64_t history = tl_run_history_key_of(run->record);
        const tl_run *before = tl_map_get(&latest, history);
        if (run->record->run->total_ns == 0)
            continue;
        if (before != NULL && run->start_ns >= spending->span.since_ns &&
            run->start_ns < spending->span.until_ns)
            count_upgrades(arena, &known, before, run->record->run, answer);
        tl_map_put(&latest, history, run->record->run);
    }
    tl_map_free(&latest);
    tl_map_free(&known);
    tl_sort(answer->upgrades, answer->n_upgrades, sizeof *answer->upgrades, most_jobs_first);
}

static void add_notes(struct tl_arena *arena, const struct tl_spending *spending,
                      tl_fleet_response *answer)
{
    const tl_fleet_row *total = answer->total;
    double without_operators = 0, with_cause_ns = 0, bounds_ns = 0;
    for (size_t i = 0; i < spending->count; i++) {
        const struct tl_spent *spent = &spending->runs[i].total;
        double own_ns = tl_spent_sum(spent, TL_SPENT_IDLE, TL_SPENT_PAUSES);
        with_cause_ns += own_ns;
        bounds_ns += spending->runs[i].split.at_most ? own_ns : 0;
        if (spending->runs[i].usage->n_operators == 0)
            without_operators += tl_hours(tl_spent_sum(spent, 0, TL_SPENT_PARTS));
    }
    for (size_t i = 0; i < spending->notes.count; i++)
        TL_APPEND(arena, answer, notes, spending->notes.items[i]);
    if (total->idle->unknown > 0.005 * total->idle_gpu_hours)
        NOTE("%.0f %% of the idle time has no known cause: its host was not sampled, or had given "
             "the GPU work",
             100 * total->idle->unknown / total->idle_gpu_hours);
    if (bounds_ns > 0.005 * with_cause_ns)
        NOTE("%.0f %% of the idle time that has a cause is only an upper bound, as it is not known "
             "what the host did while those GPUs were idle",
             100 * bounds_ns / with_cause_ns);
    if (without_operators > 0.005 * total->gpu_hours)
        NOTE("%.0f %% of the hours are in runs without operators, which give no lines and few "
             "rooflines",
             100 * without_operators / total->gpu_hours);
}

enum tl_status tl_query_fleet(struct tl_query *query, const void *request, void *response)
{
    const tl_fleet_request *asked = request;
    tl_fleet_response *answer = response;
    struct tl_fleet_grouping grouping;
    struct tl_spending spending;
    answer->by = *asked->by != '\0' ? asked->by : "job";
    if (tl_fleet_grouping_parse(answer->by, &grouping, query->err) != TL_OK ||
        tl_spending_of(query, asked->filter, &spending) != TL_OK)
        return TL_INVALID;
    size_t top = asked->top > 0 ? asked->top : TOP_DEFAULT;
    tl_fleet_add_rows(query, &spending, grouping, answer);
    answer->rows_matched = answer->n_rows;
    answer->n_rows = asked->limit > 0 ? TL_MIN(answer->n_rows, asked->limit) : answer->n_rows;
    tl_fleet_add_wastes(query, &spending, top, answer);
    tl_fleet_add_kernels(query, &spending, top, answer);
    add_problems(query->arena, &spending, answer);
    add_upgrades(query->arena, &spending, answer);
    add_notes(query->arena, &spending, answer);
    if (answer->total->priced_case != 0)
        answer->currency = (char *)query->prices->currency;
    answer->coverage = tl_coverage_of(query, &spending.selection);
    answer->suggestions = spending.selection.suggestions.items;
    answer->n_suggestions = spending.selection.suggestions.count;
    return TL_OK;
}
