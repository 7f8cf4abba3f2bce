/* Running the rules on a run is costly, so their alerts are cached with a hash of their input: a
 * few counters from the run's record. Each evaluation builds a new cache from the entries that
 * it used, so runs that are no longer recent drop out. */
#include "collector/alerts/evaluator.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "collector/alerts/alert_state.h"
#include "collector/alerts/host_rules.h"
#include "collector/alerts/rules.h"
#include "collector/alerts/run_rules.h"
#include "collector/alerts/sentences.h"
#include "collector/alerts/shared_regressions.h"
#include "collector/query/job_index.h"
#include "collector/query/judge/config_key.h"
#include "collector/query/judge/eligibility.h"
#include "collector/query/selection.h"
#include "collector/query/subquery.h"
#include "model/profile.h"
#include "storage/mutes.h"

#define LIVE_NS (15 * TL_MINUTE) /* A run is checked for this long after its last launch. */
/* Older runs are ignored. It is over a week, so that a weekly job's regression keeps firing
 * until its next run. */
#define HORIZON_NS (8 * TL_DAY)
/* A running run is compared with its history once it has this much data, and again whenever its
 * count of launches has grown by this factor. */
#define JUDGED_AFTER_NS (4 * TL_WINDOW_NS)
#define RECHECK_GROWTH 1.25
#define AFTER_BURST_NS (45 * TL_SECOND)
#define STEPS_RECHECK_NS (2 * TL_MINUTE)
#define HEALTH_RECHECK_NS (5 * TL_MINUTE) /* Problems of GPUs grow old without any new data. */

enum { LISTED_MAX = 16 }; /* Of a merged alert's causes, and of its runs. */

/* A cache key is made of a run, and of a trigger or this. */
enum { ELIGIBILITY = TL_RULE_TRIGGERS };

struct cache_entry {
    uint64_t launches, timed_ns; /* For TL_ON_RUN_DATA: how many are stored, and since when. */
    uint64_t input_hash;
    struct tl_buf found; /* For a trigger: the alerts, as a packed AlertsResponse. */
    bool is_judged;      /* For ELIGIBILITY. */
};

struct evaluation {
    struct tl_evaluator *evaluator;
    struct tl_query *query;
    struct tl_arena *arena;
    uint64_t now_ns;
    const char *team;    /* Teams are evaluated in turn, each through a view of it alone. */
    struct tl_map cache; /* It replaces the evaluator's at the end. */
    struct tl_map by_id; /* The team's alerts in `found`. */
    tl_alerts_response *found;
};

static uint64_t cache_key(const struct evaluation *e, unsigned kind, const char *run)
{
    const char *text = tl_arena_printf(e->arena, "%u %s %s", kind, e->team, run);
    return tl_hash_secretly(text, strlen(text));
}

/* Adds the items that are new, up to `count_max` in all. Returns false if one did not fit. */
static bool merge_lists(struct tl_arena *arena, char ***items, size_t *count, char **more,
                        size_t n_more, size_t count_max)
{
    struct tl_strings all = {0};
    for (size_t i = 0; i < *count; i++)
        tl_strings_push(arena, &all, (*items)[i]);
    for (size_t i = 0; i < n_more; i++)
        tl_strings_add(arena, &all, more[i]);
    size_t kept = TL_MIN(all.count, TL_MAX(*count, count_max));
    *items = all.items;
    *count = kept;
    return kept == all.count;
}

static void add_remark(struct tl_arena *arena, tl_alert *alert, char *remark)
{
    merge_lists(arena, &alert->causes, &alert->n_causes, &remark, 1, SIZE_MAX);
}

/* The default team's alerts keep the ids, labels and links that they had before there were teams.
 */
static void assign_team(struct evaluation *e, tl_alert *alert)
{
    alert->team = tl_arena_strdup(e->arena, e->team);
    if (tl_team_is_default(e->team))
        return;
    alert->id = tl_hash_text(alert->id, e->team);
    tl_alert_name_team(e->arena, alert);
}

/* An alert whose id was already found is merged into the earlier one. */
static void add_alert(struct evaluation *e, tl_alert *alert)
{
    assign_team(e, alert);
    tl_alert *first = tl_map_get(&e->by_id, alert->id);
    if (first == NULL) {
        tl_map_put(&e->by_id, alert->id, alert);
        TL_APPEND(e->arena, e->found, alerts, alert);
        return;
    }
    if (!merge_lists(e->arena, &first->causes, &first->n_causes, alert->causes, alert->n_causes,
                     LISTED_MAX))
        add_remark(e->arena, first, TL_SAY_MORE_CAUSES);
    if (!merge_lists(e->arena, &first->runs, &first->n_runs, alert->runs, alert->n_runs,
                     LISTED_MAX))
        add_remark(e->arena, first, TL_SAY_MORE_RUNS);
    /* All jobs are kept, because alerts are looked up by them. */
    merge_lists(e->arena, &first->jobs, &first->n_jobs, alert->jobs, alert->n_jobs, SIZE_MAX);
    first->ratio = fmax(first->ratio, alert->ratio);
}

static void run_rules(struct evaluation *e, const char *run, enum tl_rule_trigger trigger,
                      uint64_t since_ns, struct tl_buf *out)
{
    struct tl_query query = tl_subquery_begin(e->query);
    struct tl_rule_context context = {.query = &query,
                                      .record = tl_reader_run(query.reader, run),
                                      .now_ns = e->now_ns,
                                      .since_ns = since_ns,
                                      .found = TL_NEW(query.arena, alerts_response)};
    if (context.record != NULL) {
        context.policy = tl_policy_of(query.policies, context.record->run);
        tl_rules_check(context, trigger);
    }
    tl_message_pack(context.found, out);
    tl_subquery_end(e->query, &query);
}

/* Adds the alerts that the trigger's rules raise for the run, from the cache if `input_hash` is
 * unchanged. After a failed read, the entry gets a hash that does not match, so the rules run
 * again next time. */
static void evaluate(struct evaluation *e, const char *run, enum tl_rule_trigger trigger,
                     uint64_t input_hash, uint64_t since_ns)
{
    uint64_t key = cache_key(e, trigger, run);
    struct cache_entry *entry = tl_mem_calloc(1, sizeof *entry),
                       *old = tl_map_get(&e->evaluator->cache, key);
    if (old != NULL && old->input_hash == input_hash) {
        *entry = *old;
        old->found = (struct tl_buf){0};
    } else {
        run_rules(e, run, trigger, since_ns, &entry->found);
        entry->input_hash = tl_reader_has_failed(e->query->reader) ? ~input_hash : input_hash;
    }
    tl_map_put(&e->cache, key, entry);
    tl_alerts_response *found =
        tl_message_unpack(e->arena, TL_TYPE(alerts_response), entry->found.data, entry->found.size);
    for (size_t i = 0; found != NULL && i < found->n_alerts; i++)
        add_alert(e, found->alerts[i]);
}

/* Deciding this may mean reading the whole run, so the answer is cached too. */
static bool is_judged(struct evaluation *e, const tl_run_record *record)
{
    uint64_t parts[] = {record->run->launches, record->sources, record->sources_running,
                        record->sources_cut_off, record->sources_failed};
    uint64_t key = cache_key(e, ELIGIBILITY, record->run->name),
             input_hash = tl_hash(0, parts, sizeof parts);
    struct cache_entry *entry = tl_mem_calloc(1, sizeof *entry),
                       *old = tl_map_get(&e->evaluator->cache, key);
    if (old != NULL && old->input_hash == input_hash) {
        *entry = *old;
    } else {
        entry->is_judged = tl_why_not_judged(e->query, record) == NULL;
        entry->input_hash = tl_reader_has_failed(e->query->reader) ? ~input_hash : input_hash;
    }
    tl_map_put(&e->cache, key, entry);
    return entry->is_judged;
}

/* Maps each job to the start of its latest accepted regression. Accepting one makes it the new
 * normal, so earlier runs no longer serve as bases. */
static struct tl_map accepted_by_job(const struct evaluation *e, struct tl_alert_records known)
{
    struct tl_map by_job = {0};
    for (size_t i = 0; i < known.count; i++) {
        const tl_alert *alert = known.items[i]->alert;
        if (alert->state != TL_PB(ALERT__STATE__ACCEPTED) ||
            alert->kind != TL_PB(ALERT__KIND__REGRESSION) ||
            strcmp(tl_team_or_default(alert->team), e->team) != 0)
            continue;
        for (size_t j = 0; j < alert->n_jobs; j++) {
            uint64_t *since_ns =
                tl_map_entry(&by_job, tl_hash_text(0, alert->jobs[j]), e->arena, sizeof *since_ns);
            *since_ns = TL_MAX(*since_ns, j < alert->n_jobs_since_ns ? alert->jobs_since_ns[j]
                                                                     : alert->since_ns);
        }
    }
    return by_job;
}

/* Between bursts only steps arrive. They matter most just after a burst, which may have been made
 * for a change of pace, and later they only show whether a slowdown has ended. */
static void evaluate_data(struct evaluation *e, const tl_run_record *record)
{
    const tl_run *run = record->run;
    uint64_t key = cache_key(e, TL_ON_RUN_DATA, run->name);
    const struct cache_entry *old = tl_map_get(&e->evaluator->cache, key);
    uint64_t timed_ns =
        old != NULL && old->launches == record->launches_stored ? old->timed_ns : e->now_ns;
    uint64_t parts[] = {
        record->launches_seen, record->launches_stored, run->compiles, record->sources_running > 0,
        e->now_ns < timed_ns + AFTER_BURST_NS ? run->end_ns : run->end_ns / STEPS_RECHECK_NS};
    evaluate(e, run->name, TL_ON_RUN_DATA, tl_hash(0, parts, sizeof parts), 0);
    struct cache_entry *entry = tl_map_get(&e->cache, key);
    entry->launches = record->launches_stored;
    entry->timed_ns = timed_ns;
}

/* `ended_work` changes whenever another run of the history ends, arrives or is deleted. */
static void evaluate_history(struct evaluation *e, const tl_run_record *record, uint64_t since_ns,
                             uint64_t ended_work)
{
    const tl_run *run = record->run;
    uint64_t size = record->sources_running > 0
                        ? (uint64_t)(log((double)run->launches) / log(RECHECK_GROWTH))
                        : ~run->launches;
    uint64_t parts[] = {size, since_ns, ended_work,
                        record->sources_running > 0 ? 0 : run->compiles};
    evaluate(e, run->name, TL_ON_RUN_HISTORY, tl_hash(0, parts, sizeof parts), since_ns);
}

/* Goes from the newest run to the oldest, so the first eligible run of each history is its
 * latest. */
static void evaluate_runs(struct evaluation *e, const struct tl_selection *recent,
                          struct tl_alert_records known)
{
    struct tl_map ended = {0}, judged = {0}; /* By history key. */
    struct tl_map accepted = accepted_by_job(e, known);
    for (size_t i = 0; i < recent->count; i++) {
        const tl_run_record *record = recent->runs[i].record;
        uint64_t *sum = tl_map_entry(&ended, tl_run_history_key_of(record), e->arena, sizeof *sum);
        *sum += record->sources_running == 0 ? record->run->launches + record->run->compiles : 0;
    }
    for (size_t i = recent->count; i-- > 0;) {
        tl_run_record *record = recent->runs[i].record;
        const tl_run *run = record->run;
        struct tl_policy policy = tl_policy_of(e->query->policies, run);
        uint64_t last_ns = tl_run_last_active_ns(record),
                 history_key = tl_run_history_key_of(record);
        bool running = record->sources_running > 0;
        /* The selection goes by the runs' own times, which may lie in the future. */
        if (!policy.alerts || (!running && last_ns + HORIZON_NS < e->now_ns))
            continue;
        if (last_ns + LIVE_NS > e->now_ns)
            evaluate_data(e, record);
        if (running || record->lost_ns + TL_SILENCE_ALERTS_FOR_NS > e->now_ns)
            evaluate(e, run->name, TL_ON_EVERY_CYCLE, e->now_ns, 0);
        if (record->last_arrived_ns + TL_GPU_ERRORS_ALERT_FOR_NS > e->now_ns) {
            uint64_t parts[] = {record->last_arrived_ns, record->sources, record->sources_running,
                                e->now_ns / HEALTH_RECHECK_NS};
            evaluate(e, run->name, TL_ON_HEARTBEAT, tl_hash(0, parts, sizeof parts), 0);
        }
        if (tl_map_get(&judged, history_key) == NULL &&
            (!running || run->end_ns - run->start_ns >= JUDGED_AFTER_NS) && is_judged(e, record)) {
            tl_map_put(&judged, history_key, record);
            const uint64_t *since_ns = tl_map_get(&accepted, tl_hash_text(0, run->job));
            evaluate_history(e, record, since_ns != NULL ? *since_ns : 0,
                             *(uint64_t *)tl_map_get(&ended, history_key));
        }
    }
    tl_map_free(&ended);
    tl_map_free(&judged);
    tl_map_free(&accepted);
}

/* Findings are evaluated once for each job. Launches count as input only by their logarithm, and
 * the horizon moves by whole hours, so that a running job seldom misses the cache. */
static void evaluate_findings(struct evaluation *e, const struct tl_selection *recent,
                              uint64_t mutes)
{
    struct job {
        uint64_t input_hash, reports;
        const tl_run *latest;
    };
    struct tl_map jobs = {0};
    uint64_t since_ns = (e->now_ns - HORIZON_NS) / TL_HOUR * TL_HOUR + TL_HOUR;
    for (size_t i = 0; i < recent->count; i++) {
        const tl_run_record *record = recent->runs[i].record;
        const tl_run *run = record->run;
        struct job *job = tl_map_entry(&jobs, tl_hash_text(0, run->job), e->arena, sizeof *job);
        uint64_t parts[] = {mutes,
                            since_ns,
                            run->reports,
                            record->sources_running,
                            record->sources_cut_off,
                            (uint64_t)log((double)run->launches + 1)};
        *job = (struct job){.input_hash = tl_hash(job->input_hash, parts, sizeof parts),
                            .reports = job->reports + run->reports,
                            .latest = run};
    }
    for (size_t i = 0; i < jobs.capacity; i++) {
        const struct job *job = jobs.slots[i].value;
        if (job != NULL && job->reports > 0 && tl_policy_of(e->query->policies, job->latest).alerts)
            evaluate(e, job->latest->name, TL_ON_FINDINGS, job->input_hash, since_ns);
    }
    tl_map_free(&jobs);
}

static enum tl_status evaluate_team(struct evaluation *e, struct tl_alert_records known)
{
    struct tl_query *query = e->query;
    struct tl_team_view view = tl_team_view_of(e->arena, e->team);
    struct tl_job_index jobs = {0};
    struct tl_selection recent = {0};
    tl_filter filter = TL_PB(FILTER__INIT);
    filter.since_ns = e->now_ns - HORIZON_NS;
    tl_reader_set_view(query->reader, &view);
    query->view = &view;
    query->jobs = &jobs;
    enum tl_status rc = tl_select(query, &filter, &recent);
    size_t first = e->found->n_alerts;
    evaluate_runs(e, &recent, known);
    tl_merge_shared_regressions((struct tl_regression_merge){.arena = e->arena,
                                                             .team = e->team,
                                                             .now_ns = e->now_ns,
                                                             .known = known,
                                                             .found = e->found,
                                                             .first = first});
    evaluate_findings(e, &recent, tl_reader_mutes_hash(query->reader));
    query->jobs = NULL;
    query->view = NULL;
    tl_reader_set_view(query->reader, NULL);
    tl_map_free(&e->by_id);
    tl_job_index_free(&jobs);
    return rc;
}

enum tl_status tl_evaluator_run(struct tl_evaluator *evaluator, struct tl_query *query,
                                uint64_t now_ns, struct tl_alert_records known,
                                tl_alerts_response *found)
{
    struct evaluation e = {.evaluator = evaluator,
                           .query = query,
                           .arena = query->arena,
                           .now_ns = now_ns,
                           .found = found};
    struct tl_strings teams = {0},
                      runs = tl_reader_runs(query->reader,
                                            (struct tl_span){.since_ns = now_ns - HORIZON_NS,
                                                             .until_ns = TL_SPAN_END});
    for (size_t i = 0; i < runs.count; i++)
        tl_strings_add(e.arena, &teams, tl_run_team(runs.items[i], TL_TEAM_DEFAULT));
    enum tl_status rc = TL_OK;
    for (size_t i = 0; rc == TL_OK && i < teams.count; i++) {
        e.team = teams.items[i];
        rc = evaluate_team(&e, known);
    }
    tl_evaluator_free(evaluator);
    evaluator->cache = e.cache;
    return rc;
}

void tl_evaluator_free(struct tl_evaluator *evaluator)
{
    for (size_t i = 0; i < evaluator->cache.capacity; i++) {
        struct cache_entry *entry = evaluator->cache.slots[i].value;
        if (entry != NULL)
            tl_buf_free(&entry->found);
        tl_mem_free(entry);
    }
    tl_map_free(&evaluator->cache);
}
