/* Answers Fleet.Upgrade: what an upgrade did to the jobs' speed. In each history of comparable
 * runs, it diffs those closest before and after the upgrade, so that as little else as possible has
 * changed between them. */
#include <ctype.h>
#include <string.h>

#include "analysis/kernel_causes.h"
#include "base/text.h"
#include "collector/prices.h"
#include "collector/query/coverage.h"
#include "collector/query/fleet/spending.h"
#include "collector/query/judge/config_key.h"
#include "collector/query/judge/eligibility.h"
#include "collector/query/subquery.h"
#include "model/causes.h"

#define VERDICT(name) TL_PB(DIFF_RESPONSE__VERDICT__##name)
#define SAY(...) tl_arena_printf(u->query->arena, __VA_ARGS__)

enum { BASES_MAX = 3, CAUSES_MAX = 3, VERDICTS = 4 };

struct history {
    const tl_run_record **runs; /* Of all time, oldest first. */
    size_t count;
    const struct tl_spending_run *first_new; /* The first on the new version that can be judged. */
    double hours, cost;                      /* Of all that are on it. */
    bool is_priced;
};

struct upgrade {
    struct tl_query *query;
    const tl_upgrade_request *asked;
    tl_upgrade_response *answer;
    struct tl_selection compared;
    size_t verdicts[VERDICTS], without_base;
    double rated_hours, hours_before;
};

/* "2.1" stands for "2.1.0+cu121", and not for "2.12". */
static bool is_version(const char *version, const char *wanted)
{
    return version != NULL && tl_text_starts(version, wanted) &&
           !isdigit((unsigned char)version[strlen(wanted)]);
}

static const char *version_of(const struct upgrade *u, const tl_run_record *record)
{
    return tl_label_find(record->run->versions, record->run->n_versions, u->asked->library);
}

static bool is_old(const struct upgrade *u, const tl_run_record *record, const char *new_version)
{
    const char *version = version_of(u, record);
    if (version == NULL || is_version(version, u->asked->version))
        return false;
    return *u->asked->from != '\0' ? is_version(version, u->asked->from)
                                   : strverscmp(version, new_version) < 0;
}

/* Takes the last runs before the upgrade or, if a job began on the new version and went back, the
 * first after it. All are on one version, which *nearest has. */
static void find_bases(const struct upgrade *u, const struct history *h, tl_upgraded_job *job,
                       const tl_run_record **nearest)
{
    size_t own = 0;
    while (own < h->count && strcmp(h->runs[own]->run->name, job->run) != 0)
        own++;
    for (size_t n = 0; n < h->count && job->n_bases < BASES_MAX; n++) {
        const tl_run_record *other = h->runs[n < own ? own - 1 - n : n];
        if (n == own && job->n_bases > 0)
            break;
        if (!is_old(u, other, job->to) ||
            (job->n_bases > 0 && strcmp(version_of(u, other), job->from) != 0) ||
            tl_why_not_base(u->query, other) != NULL)
            continue;
        *nearest = job->n_bases == 0 ? other : *nearest;
        job->from = (char *)version_of(u, other);
        /* A diff takes its causes from the last base. */
        TL_APPEND(u->query->arena, job, bases, other->run->name);
        memmove(job->bases + 1, job->bases, (job->n_bases - 1) * sizeof *job->bases);
        job->bases[0] = other->run->name;
    }
}

static void add_other_changes(struct upgrade *u, const tl_run *base, const tl_run *run,
                              tl_upgraded_job *job)
{
    struct tl_strings changes = {0};
    const char *was = tl_label_find(base->labels, base->n_labels, "commit"),
               *now = tl_label_find(run->labels, run->n_labels, "commit");
    if (was != NULL && now != NULL && strcmp(was, now) != 0)
        tl_strings_push(u->query->arena, &changes, SAY("commit %s → %s", was, now));
    tl_causes_of_setup(u->query->arena, base, run, &changes);
    for (size_t i = 0; i < changes.count; i++)
        if (!tl_text_starts(changes.items[i], SAY("%s ", u->asked->library)))
            TL_APPEND(u->query->arena, job, also_changed, changes.items[i]);
}

static void diff(struct upgrade *u, tl_upgraded_job *job)
{
    struct tl_query subquery = tl_subquery_begin(u->query);
    tl_diff_request request = TL_PB(DIFF_REQUEST__INIT);
    tl_diff_response *found = TL_NEW(subquery.arena, diff_response);
    request.run = job->run;
    request.bases = job->bases;
    request.n_bases = job->n_bases;
    tl_query_diff(&subquery, &request, found);
    job->verdict = found->verdict;
    if (found->rated_case != 0 && found->verdict != VERDICT(NOT_COMPARABLE) && found->ratio > 0) {
        job->rated_case = TL_PB(UPGRADE_RESPONSE__JOB__RATED_RATIO);
        job->ratio = found->ratio;
    }
    for (size_t i = 0; i < found->n_causes && job->n_causes < CAUSES_MAX; i++)
        if (!tl_cause_is_of_setup(found->causes[i]) || i < found->n_costs)
            TL_APPEND(u->query->arena, job, causes,
                      tl_arena_strdup(u->query->arena, found->causes[i]));
    tl_subquery_end(u->query, &subquery);
}

static void compare(struct upgrade *u, const struct history *h)
{
    struct tl_arena *arena = u->query->arena;
    tl_upgrade_response *answer = u->answer;
    tl_run_record *record = h->first_new->record;
    const tl_run_record *base = NULL;
    tl_upgraded_job *job = TL_NEW(arena, upgrade_response__job);
    job->job = record->run->job;
    job->user = (char *)h->first_new->user;
    job->run = record->run->name;
    job->to = (char *)version_of(u, record);
    job->gpu_hours = h->hours;
    find_bases(u, h, job, &base);
    if (base == NULL) {
        u->without_base++;
        return;
    }
    add_other_changes(u, base->run, record->run, job);
    diff(u, job);
    TL_APPEND(arena, answer, jobs, job);
    TL_ARENA_PUSH(arena, u->compared.runs, u->compared.count,
                  (struct tl_selected_run){.record = record});
    u->verdicts[job->verdict % VERDICTS]++;
    if (job->rated_case == 0)
        return;
    /* A ratio without a verdict is noise, and costs nothing. */
    double lost_share = job->verdict == VERDICT(UNCHANGED) ? 0 : 1 - 1 / job->ratio;
    job->lost_gpu_hours = lost_share * h->hours;
    answer->lost_gpu_hours += job->lost_gpu_hours;
    answer->lost_cost += lost_share * h->cost;
    if (h->is_priced)
        answer->priced_case = TL_PB(UPGRADE_RESPONSE__PRICED_LOST_COST);
    u->rated_hours += h->hours;
    u->hours_before += h->hours - job->lost_gpu_hours;
}

static void compare_all(struct upgrade *u, const struct tl_spending *spending,
                        const struct tl_selection *all)
{
    struct tl_arena *arena = u->query->arena;
    struct tl_map by_key = {0};
    struct history **upgraded = NULL;
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        const tl_run_record *record = all->runs[i].record;
        struct history *h = tl_map_entry(&by_key, tl_run_history_key_of(record), arena, sizeof *h);
        TL_ARENA_PUSH(arena, h->runs, h->count, record);
    }
    for (size_t i = 0; i < spending->count; i++) {
        const struct tl_spending_run *run = &spending->runs[i];
        if (!is_version(version_of(u, run->record), u->asked->version))
            continue;
        struct history *h =
            tl_map_entry(&by_key, tl_run_history_key_of(run->record), arena, sizeof *h);
        /* The ratio says nothing of start-up, hangs, or time that was not seen. */
        double hours = tl_hours(tl_spent_sum(&run->total, 0, TL_SPENT_NOT_SEEN) +
                                tl_spent_sum(&run->total, TL_SPENT_IDLE, TL_SPENT_PARTS) -
                                run->total.ns[TL_SPENT_PAUSES]);
        h->hours += hours;
        h->cost += hours * run->price;
        h->is_priced |= run->is_priced;
        if (h->first_new == NULL && tl_why_not_judged(u->query, run->record) == NULL) {
            h->first_new = run;
            TL_ARENA_PUSH(arena, upgraded, count, h);
        }
    }
    for (size_t i = 0; i < count && !tl_reader_has_failed(u->query->reader); i++)
        compare(u, upgraded[i]);
    tl_map_free(&by_key);
}

/* Says what the runs do have, when none is on the version that was asked for. */
static char *why_nothing(struct upgrade *u, const struct tl_spending *spending)
{
    struct tl_arena *arena = u->query->arena;
    struct tl_strings libraries = {0}, versions = {0};
    const tl_upgrade_request *asked = u->asked;
    if (u->without_base > 0)
        return SAY("No job ran both on %s %s and on %s.", asked->library, asked->version,
                   *asked->from != '\0' ? asked->from : "a lower version");
    for (size_t i = 0; i < spending->count; i++) {
        const tl_run *run = spending->runs[i].record->run;
        for (size_t j = 0; j < run->n_versions; j++) {
            tl_strings_push(arena, &libraries, run->versions[j]->key);
            if (strcmp(run->versions[j]->key, asked->library) == 0)
                tl_strings_push(arena, &versions, run->versions[j]->value);
        }
    }
    struct tl_strings *known = versions.count > 0 ? &versions : &libraries;
    tl_strings_sort(known);
    return SAY("No run that can be judged has %s %s.%s", asked->library, asked->version,
               known->count == 0 ? ""
                                 : SAY(" The runs have these %s: %s.",
                                       versions.count > 0 ? "versions of it" : "libraries",
                                       tl_text_join(arena, known->items, known->count, ", ")));
}

static char *summary_of(struct upgrade *u)
{
    const tl_upgrade_response *answer = u->answer;
    size_t unjudged = u->verdicts[VERDICT(NOT_COMPARABLE)];
    return SAY("%s %s, over %zu job%s: %zu regressed, %zu improved, %zu unchanged%s.%s",
               answer->library, answer->version, answer->n_jobs, answer->n_jobs == 1 ? "" : "s",
               u->verdicts[VERDICT(REGRESSED)], u->verdicts[VERDICT(IMPROVED)],
               u->verdicts[VERDICT(UNCHANGED)],
               unjudged > 0 ? SAY(", %zu not comparable", unjudged) : "",
               answer->rated_case != 0
                   ? SAY(" Together they take %.2f× the time for the same work.", answer->ratio)
                   : "");
}

static int most_lost_first(const void *a, const void *b)
{
    const tl_upgraded_job *x = *(tl_upgraded_job *const *)a, *y = *(tl_upgraded_job *const *)b;
    int order = TL_COMPARE(y->lost_gpu_hours, x->lost_gpu_hours);
    order = order != 0 ? order : TL_COMPARE(y->gpu_hours, x->gpu_hours);
    return order != 0 ? order : strcmp(x->run, y->run);
}

enum tl_status tl_query_upgrade(struct tl_query *query, const void *request, void *response)
{
    const tl_upgrade_request *asked = request;
    tl_upgrade_response *answer = response;
    struct upgrade u = {
        .query = query, .asked = asked, .answer = answer, .compared.span.until_ns = TL_SPAN_END};
    struct tl_spending spending;
    struct tl_selection all;
    if (*asked->library == '\0' || *asked->version == '\0')
        return tl_err_set(query->err, TL_INVALID,
                          "name a library and its new version, as in torch=2.12");
    if (tl_spending_of(query, asked->filter, &spending) != TL_OK)
        return TL_INVALID;
    tl_filter any_time = *spending.selection.filter;
    any_time.since_ns = any_time.until_ns = 0;
    any_time.run = any_time.host = "";
    if (tl_select(query, &any_time, &all) != TL_OK)
        return TL_INVALID;
    compare_all(&u, &spending, &all);
    tl_sort(answer->jobs, answer->n_jobs, sizeof *answer->jobs, most_lost_first);
    answer->library = asked->library;
    answer->version = asked->version;
    if (u.hours_before > 0) {
        answer->rated_case = TL_PB(UPGRADE_RESPONSE__RATED_RATIO);
        answer->ratio = u.rated_hours / u.hours_before;
    }
    if (answer->priced_case != 0)
        answer->currency = (char *)query->prices->currency;
    answer->summary = answer->n_jobs > 0 ? summary_of(&u) : why_nothing(&u, &spending);
    if (answer->n_jobs > 0 && u.without_base > 0)
        TL_APPEND(query->arena, answer, notes,
                  tl_arena_printf(query->arena,
                                  "%zu more ran on this version, and on no earlier one with the "
                                  "same GPU model, rank count and branch",
                                  u.without_base));
    answer->coverage = tl_coverage_of(query, &u.compared);
    answer->suggestions = spending.selection.suggestions.items;
    answer->n_suggestions = spending.selection.suggestions.count;
    return TL_OK;
}
