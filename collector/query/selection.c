/* Finds candidate runs in the index by day, and tests each one's record against the filter. */
#include "collector/query/selection.h"

#include <assert.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "collector/query/job_index.h"
#include "collector/query/lost_sources.h"
#include "model/profile.h"

static const struct tl_span ALL_TIME = {.since_ns = 0, .until_ns = TL_SPAN_END};

bool tl_job_matches(const char *job, const char *wanted)
{
    const char *slash = strchr(job, '/');
    return *wanted == '\0' || strcmp(job, wanted) == 0 || (slash && strcmp(slash + 1, wanted) == 0);
}

/* A wanted label without a value matches any value. */
static bool labels_match(const tl_run *run, const tl_filter *filter)
{
    for (size_t i = 0; i < filter->n_labels; i++) {
        const tl_label *wanted = filter->labels[i];
        const char *value = tl_label_find(run->labels, run->n_labels, wanted->key);
        if (value == NULL || (*wanted->value != '\0' && strcmp(value, wanted->value) != 0))
            return false;
    }
    return true;
}

static bool gpu_matches(const tl_run *run, const char *wanted)
{
    for (size_t i = 0; i < run->n_gpus; i++)
        if (strcasecmp(run->gpus[i], wanted) == 0)
            return true;
    return *wanted == '\0';
}

/* A run without launches has no windows, and counts by when it started. */
static bool overlaps(const tl_run_record *record, struct tl_span span)
{
    if (record->windows_until_ns == 0)
        return record->started_ns >= span.since_ns && record->started_ns < span.until_ns;
    return record->windows_until_ns > span.since_ns && record->windows_from_ns < span.until_ns;
}

bool tl_filter_takes(const tl_filter *filter, const tl_source *source)
{
    return (*filter->host == '\0' || strcasecmp(source->host, filter->host) == 0) &&
           (filter->ranked_case != TL_PB(FILTER__RANKED_RANK) ||
            (tl_source_has_rank(source) && source->rank == filter->rank));
}

static struct tl_sources matching_sources(struct tl_query *query, const tl_filter *filter,
                                          const char *run)
{
    struct tl_sources sources = tl_sources_now(query, run);
    size_t kept = 0;
    for (size_t i = 0; i < sources.count; i++)
        if (tl_filter_takes(filter, sources.items[i]->source))
            sources.items[kept++] = sources.items[i];
    sources.count = kept;
    return sources;
}

static int by_start(const void *a, const void *b)
{
    const struct tl_selected_run *x = a, *y = b;
    return x->start_ns != y->start_ns ? TL_COMPARE(x->start_ns, y->start_ns)
                                      : strcmp(x->record->run->name, y->record->run->name);
}

/* A clock within a window of the collector's is not corrected, so that much is no future. */
static uint64_t no_later_than_arrival(const tl_run_record *record, uint64_t instant_ns)
{
    return record->last_arrived_ns != 0 && instant_ns > record->last_arrived_ns + TL_WINDOW_NS
               ? record->last_arrived_ns
               : instant_ns;
}

uint64_t tl_run_last_active_ns(const tl_run_record *record)
{
    return no_later_than_arrival(record, TL_MAX(record->run->end_ns, record->started_ns));
}

/* The first release's records lack the time of arrival, but their sources have it. */
static void find_arrival_if_in_future(struct tl_query *query, tl_run_record *record)
{
    if (record->last_arrived_ns != 0 ||
        tl_run_last_active_ns(record) <= query->clock->wall_ns(query->clock))
        return;
    struct tl_sources sources = tl_reader_sources(query->reader, record->run->name);
    for (size_t i = 0; i < sources.count; i++)
        record->last_arrived_ns = TL_MAX(record->last_arrived_ns, sources.items[i]->arrived_ns);
}

static struct tl_strings candidates(struct tl_query *query, const struct tl_selection *selection)
{
    tl_filter *filter = selection->filter;
    if (*filter->run != '\0')
        return (struct tl_strings){.items = &filter->run, .count = 1};
    if (*filter->job != '\0' && query->jobs != NULL)
        return tl_job_index_runs(query->jobs, query, filter->job, selection->span.since_ns);
    return tl_reader_runs(query->reader, selection->span);
}

static void find_runs(struct tl_query *query, struct tl_selection *selection)
{
    tl_filter *filter = selection->filter;
    struct tl_strings names = candidates(query, selection);
    for (size_t i = 0; i < names.count; i++) {
        struct tl_selected_run run = {.record = tl_reader_run(query->reader, names.items[i])};
        if (run.record == NULL || !overlaps(run.record, selection->span) ||
            !tl_job_matches(run.record->run->job, filter->job) ||
            !labels_match(run.record->run, filter) || !gpu_matches(run.record->run, filter->gpu))
            continue;
        tl_end_lost_sources(query, run.record);
        find_arrival_if_in_future(query, run.record);
        run.start_ns =
            no_later_than_arrival(run.record, run.record->run->end_ns ? run.record->run->start_ns
                                                                      : run.record->started_ns);
        if (selection->by_source)
            run.sources = matching_sources(query, filter, names.items[i]);
        if (!selection->by_source || run.sources.count > 0)
            TL_ARENA_PUSH(query->arena, selection->runs, selection->count, run);
    }
    tl_sort(selection->runs, selection->count, sizeof *selection->runs, by_start);
}

static void suggest_near(struct tl_query *query, struct tl_selection *selection, const char *filter,
                         const char *word, struct tl_strings *known)
{
    tl_strings_sort(known);
    if (*word != '\0' && !tl_strings_has(known, word))
        tl_suggest(query->arena, &selection->suggestions, filter,
                   tl_near_names(query->arena, word, known));
}

/* Suggests known names near to each that the filter gives. Finding hosts takes reading sources, so
 * only some runs are searched for those. */
static void suggest_values(struct tl_query *query, struct tl_selection *selection)
{
    enum { RUNS_FOR_HOSTS_MAX = 100 };
    const tl_filter *filter = selection->filter;
    struct tl_arena *arena = query->arena;
    struct tl_strings runs = tl_reader_runs(query->reader, ALL_TIME);
    struct tl_strings jobs = {0}, labels = {0}, gpus = {0}, hosts = {0};
    for (size_t i = 0; i < runs.count; i++) {
        const tl_run_record *record = tl_reader_run(query->reader, runs.items[i]);
        if (record == NULL)
            continue;
        tl_strings_push(arena, &jobs, record->run->job);
        for (size_t j = 0; j < record->run->n_gpus; j++)
            tl_strings_push(arena, &gpus, record->run->gpus[j]);
        for (size_t j = 0; filter->n_labels > 0 && j < record->run->n_labels; j++) {
            const tl_label *label = record->run->labels[j];
            tl_strings_push(arena, &labels,
                            tl_arena_printf(arena, "%s=%s", label->key, label->value));
        }
        if (*filter->host == '\0' || i + RUNS_FOR_HOSTS_MAX < runs.count)
            continue;
        struct tl_sources sources = tl_reader_sources(query->reader, runs.items[i]);
        for (size_t j = 0; j < sources.count; j++)
            tl_strings_push(arena, &hosts, sources.items[j]->source->host);
    }
    suggest_near(query, selection, "run", filter->run, &runs);
    suggest_near(query, selection, "job", filter->job, &jobs);
    suggest_near(query, selection, "gpu", filter->gpu, &gpus);
    suggest_near(query, selection, "host", filter->host, &hosts);
    for (size_t i = 0; i < filter->n_labels; i++)
        suggest_near(
            query, selection, "label",
            tl_arena_printf(arena, "%s=%s", filter->labels[i]->key, filter->labels[i]->value),
            &labels);
}

/* If the filter matches runs at another time, names those. Otherwise looks for a misspelling. */
static void suggest(struct tl_query *query, struct tl_selection *selection)
{
    struct tl_selection any_time = *selection;
    struct tl_strings latest = {0};
    any_time.span = ALL_TIME;
    find_runs(query, &any_time);
    for (size_t i = any_time.count; i > 0; i--)
        tl_strings_push(query->arena, &latest, any_time.runs[i - 1].record->run->name);
    if (latest.count > 0)
        tl_suggest(query->arena, &selection->suggestions, "time", latest);
    else
        suggest_values(query, selection);
}

bool tl_widen_for_thinned(const struct tl_selection *selection, struct tl_span *span)
{
    struct tl_span before = *span;
    for (size_t i = 0; i < selection->count; i++) {
        const tl_run_record *record = selection->runs[i].record;
        if (span->since_ns > record->windows_from_ns && span->since_ns < record->thinned_until_ns)
            span->since_ns -= span->since_ns % TL_THINNED_WINDOW_NS;
        if (span->until_ns < record->thinned_until_ns)
            span->until_ns = (span->until_ns + TL_THINNED_WINDOW_NS - 1) / TL_THINNED_WINDOW_NS *
                             TL_THINNED_WINDOW_NS;
    }
    return span->since_ns != before.since_ns || span->until_ns != before.until_ns;
}

enum tl_status tl_select(struct tl_query *query, const tl_filter *filter,
                         struct tl_selection *selection)
{
    tl_filter *applied =
        filter ? tl_message_copy(query->arena, filter) : TL_NEW(query->arena, filter);
    if (*applied->run != '\0' && tl_run_reference_check(applied->run, query->err) != TL_OK)
        return TL_INVALID;
    if (applied->until_ns != 0 && applied->until_ns <= applied->since_ns)
        return tl_err_set(query->err, TL_INVALID,
                          "the time range is empty: until is not after since");
    applied->since_ns = tl_window_of(TL_MIN(applied->since_ns, TL_SPAN_END));
    applied->until_ns = tl_window_of(TL_MIN(applied->until_ns, TL_SPAN_END) + TL_WINDOW_NS - 1);
    *selection = (struct tl_selection){
        .filter = applied,
        .span = {.since_ns = applied->since_ns,
                 .until_ns = applied->until_ns != 0 ? applied->until_ns : TL_SPAN_END},
        .by_source = *applied->host != '\0' || applied->ranked_case == TL_PB(FILTER__RANKED_RANK),
    };
    do {
        applied->since_ns = selection->span.since_ns;
        applied->until_ns = applied->until_ns != 0 ? selection->span.until_ns : 0;
        selection->runs = NULL;
        selection->count = 0;
        find_runs(query, selection);
    } while (tl_widen_for_thinned(selection, &selection->span));
    if (selection->count == 0)
        suggest(query, selection);
    return TL_OK;
}

struct tl_sources tl_selected_sources(struct tl_query *query, const struct tl_selection *selection,
                                      const struct tl_selected_run *run)
{
    return selection->by_source ? run->sources : tl_sources_now(query, run->record->run->name);
}

struct tl_selection tl_selection_of_run(const struct tl_selection *selection, size_t index)
{
    assert(index < selection->count);
    struct tl_selection one = *selection;
    one.runs += index;
    one.count = 1;
    return one;
}

uint64_t tl_span_step(struct tl_span span, uint64_t parts)
{
    static const uint64_t STEPS_NS[] = {
        10 * TL_SECOND, 20 * TL_SECOND, 30 * TL_SECOND, TL_MINUTE,   3 * TL_MINUTE, 6 * TL_MINUTE,
        15 * TL_MINUTE, 30 * TL_MINUTE, TL_HOUR,        2 * TL_HOUR, 3 * TL_HOUR,   6 * TL_HOUR,
        12 * TL_HOUR,   TL_DAY,         2 * TL_DAY,     7 * TL_DAY,  30 * TL_DAY,   365 * TL_DAY,
    };
    size_t i = 0;
    while (i + 1 < TL_COUNT(STEPS_NS) && span.until_ns > span.since_ns &&
           (span.until_ns - 1) / STEPS_NS[i] - span.since_ns / STEPS_NS[i] >= parts)
        i++;
    return STEPS_NS[i];
}

bool tl_is_thinned(const tl_run_record *record, struct tl_span span)
{
    return TL_MAX(span.since_ns, record->windows_from_ns) <
           TL_MIN(span.until_ns, record->thinned_until_ns);
}

uint64_t tl_run_step(const tl_run_record *record, struct tl_span span, uint64_t parts)
{
    uint64_t step_ns = tl_span_step(span, parts);
    return tl_is_thinned(record, span) ? TL_MAX(step_ns, TL_THINNED_WINDOW_NS) : step_ns;
}

static int by_rank(const void *a, const void *b)
{
    const tl_source *x = (*(tl_source_summary *const *)a)->source;
    const tl_source *y = (*(tl_source_summary *const *)b)->source;
    if (x->rank != y->rank)
        return TL_COMPARE(x->rank, y->rank);
    return x->started_ns != y->started_ns ? TL_COMPARE(x->started_ns, y->started_ns)
                                          : memcmp(x->id.data, y->id.data, TL_ID_BYTES);
}

void tl_sources_sort(struct tl_sources sources)
{
    tl_sort(sources.items, sources.count, sizeof *sources.items, by_rank);
}

enum tl_status tl_select_run(struct tl_query *query, char *name, struct tl_selection *one)
{
    tl_filter *filter = TL_NEW(query->arena, filter);
    filter->run = name;
    return tl_select_one(query, filter, one);
}

enum tl_status tl_select_one(struct tl_query *query, const tl_filter *filter,
                             struct tl_selection *one)
{
    const char *name = filter != NULL ? filter->run : "";
    if (tl_run_reference_check(name, query->err) != TL_OK || tl_select(query, filter, one) != TL_OK)
        return TL_INVALID;
    if (one->count > 0)
        return TL_OK;
    if (tl_reader_run(query->reader, name) != NULL)
        tl_err_set(query->err, TL_INVALID, "run %s has nothing that matches the filter", name);
    else if (one->suggestions.count > 0)
        tl_err_set(query->err, TL_INVALID, "there is no run '%s'; did you mean %s?", name,
                   one->suggestions.items[0]->names[0]);
    else
        tl_err_set(query->err, TL_INVALID, "there is no run '%s'; `tlens runs` lists them", name);
    return TL_INVALID;
}

struct tl_selection tl_selection_of_latest(const struct tl_selection *selection)
{
    size_t latest = selection->count;
    while (latest > 1 && selection->runs[latest - 1].record->run->launches == 0)
        latest--;
    return latest > 0 ? tl_selection_of_run(selection, latest - 1) : *selection;
}
