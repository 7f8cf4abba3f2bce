/* A run that lies within the range costs one small file. Only a run that an end of the range cuts
 * is also read from the store. */
#include "collector/query/fleet/spending.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "collector/prices.h"
#include "collector/query/fleet/usage_files.h"

/* Runs are indexed by their launches, and one that hangs holds its GPUs long after the last. */
#define LOOK_BACK_NS (7 * TL_DAY)
/* If more live runs than this have grown, their usage may be this old. */
#define STALE_NS_MAX (15 * TL_MINUTE)
enum { RENEWED_LIVE_RUNS_MAX = 4 };

#define NOTE(...) \
    tl_strings_push(query->arena, &spending->notes, tl_arena_printf(query->arena, __VA_ARGS__))

/* The first release's records lack the time of the last arrival. */
static bool may_overlap(const tl_run_record *record, struct tl_span span)
{
    uint64_t begin_ns = record->windows_until_ns > 0
                            ? TL_MIN(record->started_ns, record->windows_from_ns)
                            : record->started_ns;
    return begin_ns < span.until_ns &&
           (record->last_arrived_ns == 0 ||
            TL_MAX(record->windows_until_ns, record->last_arrived_ns) > span.since_ns);
}

static enum tl_status select_runs(struct tl_query *query, const tl_filter *filter,
                                  struct tl_spending *spending)
{
    tl_filter wider = *filter;
    if (filter->ranked_case != 0)
        return tl_err_set(query->err, TL_INVALID,
                          "the fleet's hours are not kept by rank; choose a run or a host");
    if (filter->until_ns != 0 && filter->until_ns <= filter->since_ns)
        return tl_select(query, filter, &spending->nearby); /* It words the refusal. */
    spending->span = (struct tl_span){
        .since_ns = tl_window_of(TL_MIN(filter->since_ns, TL_SPAN_END)),
        .until_ns = filter->until_ns == 0
                        ? TL_SPAN_END
                        : tl_window_of(TL_MIN(filter->until_ns, TL_SPAN_END) + TL_WINDOW_NS - 1)};
    wider.since_ns -= TL_MIN(wider.since_ns, LOOK_BACK_NS);
    wider.until_ns = filter->until_ns == 0 ? 0 : spending->span.until_ns + TL_DAY; /* Start-up. */
    enum tl_status rc = tl_select(query, &wider, &spending->nearby);
    while (rc == TL_OK && tl_widen_for_thinned(&spending->nearby, &spending->span))
        continue;
    return rc;
}

static bool may_stay_stale(const tl_run_usage *usage, uint64_t now_ns)
{
    return usage != NULL && usage->running && usage->made_ns <= now_ns &&
           now_ns - usage->made_ns <= STALE_NS_MAX;
}

/* Leaves NULL for a run that cannot have held a GPU in the range. */
static tl_run_usage **load_usages(struct tl_query *query, struct tl_spending *spending)
{
    const struct tl_selection *nearby = &spending->nearby;
    tl_run_usage **usages = tl_arena_alloc(query->arena, nearby->count * sizeof *usages);
    uint64_t now_ns = query->clock->wall_ns(query->clock), oldest_ns = now_ns;
    size_t stale = 0;
    for (size_t i = 0; i < nearby->count && tl_reader_is_within_limit(query->reader); i++) {
        tl_run_record *record = nearby->runs[i].record;
        if (!may_overlap(record, spending->span))
            continue;
        usages[i] = tl_usage_load(query, record);
        if (tl_usage_is_current(usages[i], record))
            continue;
        if (may_stay_stale(usages[i], now_ns)) {
            stale++;
            oldest_ns = TL_MIN(oldest_ns, usages[i]->made_ns);
        } else {
            usages[i] = tl_usage_renew(query, record);
        }
    }
    if (stale > RENEWED_LIVE_RUNS_MAX) {
        NOTE("%zu live runs are counted as they were up to %" PRIu64 " min ago", stale,
             (now_ns - oldest_ns) / TL_MINUTE + 1);
        return usages;
    }
    for (size_t i = 0; i < nearby->count; i++)
        if (usages[i] != NULL && !tl_usage_is_current(usages[i], nearby->runs[i].record))
            usages[i] = tl_usage_renew(query, nearby->runs[i].record);
    return usages;
}

/* By default a job's name starts with its user's, or in Kubernetes with its namespace. */
static const char *user_of(struct tl_arena *arena, const tl_run *run, const tl_run_usage *usage)
{
    const char *label = tl_label_find(run->labels, run->n_labels, "user"),
               *slash = strchr(run->job, '/');
    return label != NULL          ? label
           : *usage->user != '\0' ? usage->user
           : slash != NULL        ? tl_arena_copy(arena, run->job, (size_t)(slash - run->job))
                                  : "";
}

static struct tl_gpu_use use_of(const tl_gpu_usage *gpu)
{
    return (struct tl_gpu_use){.begin_ns = gpu->begin_ns,
                               .first_ns = gpu->first_ns,
                               .last_ns = gpu->last_ns,
                               .end_ns = gpu->end_ns,
                               .hung = gpu->hung,
                               .seen = {.compute_ns = gpu->compute_ns,
                                        .communication_ns = gpu->communication_ns,
                                        .idle_ns = gpu->idle_ns},
                               .not_seen_ns = gpu->not_seen_ns};
}

/* Returns false if the run held no GPU in the span. Until `sum_up`, `code_share` is the run's busy
 * time. */
static bool spend(struct tl_query *query, struct tl_span span, struct tl_spending_run *run)
{
    const tl_run_usage *usage = run->usage;
    run->uses = tl_arena_alloc(query->arena, usage->n_gpus * sizeof *run->uses);
    run->spent = tl_arena_alloc(query->arena, usage->n_gpus * sizeof *run->spent);
    run->begin_ns = UINT64_MAX;
    for (size_t i = 0; i < usage->n_gpus; i++) {
        run->uses[i] = use_of(usage->gpus[i]);
        run->begin_ns = TL_MIN(run->begin_ns, TL_MAX(span.since_ns, run->uses[i].begin_ns));
        run->end_ns = TL_MAX(run->end_ns, TL_MIN(span.until_ns, run->uses[i].end_ns));
    }
    if (run->begin_ns >= run->end_ns)
        return false;
    run->split = (struct tl_idle_split){.steady_from_ns = usage->steady_from_ns,
                                        .idle_per_busy = usage->idle_per_busy,
                                        .at_most = usage->idle_at_most};
    for (size_t i = 0; i < TL_MIN(usage->n_idle_shares, (size_t)TL_SPENT_PARTS); i++)
        run->split.shares[i] = usage->idle_shares[i];
    struct tl_seen_time seen = tl_run_usage_whole(usage);
    run->code_ns = usage->total_ns;
    if (span.since_ns > run->record->windows_from_ns || span.until_ns < usage->windows_until_ns) {
        double *code_ns = tl_arena_alloc(query->arena, usage->n_codes * sizeof *code_ns);
        seen = tl_run_usage_read(query, run->record, usage, span, code_ns);
        run->code_ns = code_ns;
    }
    tl_spend(run->uses, usage->n_gpus, &run->split, span.since_ns, span.until_ns, seen, run->spent);
    run->code_share = seen.compute_ns + seen.communication_ns;
    return true;
}

/* Of several copies, the one that was captured here counts, or else the fullest or the first. */
static int original_first(const void *a, const void *b)
{
    const struct tl_spending_run *x = *(struct tl_spending_run *const *)a,
                                 *y = *(struct tl_spending_run *const *)b;
    int order = TL_COMPARE(x->usage->from_archive, y->usage->from_archive);
    order = order != 0 ? order : TL_COMPARE(y->record->launches_stored, x->record->launches_stored);
    order = order != 0 ? order : TL_COMPARE(x->record->last_arrived_ns, y->record->last_arrived_ns);
    return order != 0 ? order : strcmp(x->record->run->name, y->record->run->name);
}

static void drop_copies(struct tl_query *query, struct tl_spending *spending)
{
    struct tl_spending_run **order = tl_arena_alloc(query->arena, spending->count * sizeof *order);
    struct tl_map owners = {0};
    size_t copies = 0;
    const char *example = NULL;
    for (size_t i = 0; i < spending->count; i++)
        order[i] = &spending->runs[i];
    tl_sort(order, spending->count, sizeof *order, original_first);
    for (size_t i = 0; i < spending->count; i++) {
        const struct tl_spending_run *original = NULL;
        for (size_t j = 0; j < order[i]->usage->n_gpus; j++) {
            uint64_t source = order[i]->usage->gpus[j]->source;
            const struct tl_spending_run *owner = tl_map_get(&owners, source);
            if (owner == NULL) {
                tl_map_put(&owners, source, order[i]);
            } else if (owner != order[i]) {
                order[i]->spent[j] = (struct tl_spent){0};
                original = owner;
            }
        }
        if (original != NULL && copies++ == 0)
            example = tl_arena_printf(query->arena, "%s of %s", order[i]->record->run->name,
                                      original->record->run->name);
    }
    if (copies > 0)
        NOTE("%zu %s, such as %s; the hours count once", copies,
             copies == 1 ? "run is a copy" : "runs are copies", example);
    tl_map_free(&owners);
}

static bool is_wanted(const tl_filter *filter, const tl_gpu_usage *gpu)
{
    return (*filter->host == '\0' || strcasecmp(gpu->host, filter->host) == 0) &&
           (*filter->gpu == '\0' || strcasecmp(gpu->model, filter->gpu) == 0);
}

/* Only a UUID tells that two processes had the same GPU. The times of imported files may have been
 * moved, so they share only within their run. */
static void share_gpus(struct tl_query *query, const tl_filter *filter,
                       struct tl_spending *spending)
{
    TL_VEC(struct tl_gpu_claim) claims = {0};
    for (struct tl_spending_run *run = spending->runs; run < spending->runs + spending->count;
         run++)
        for (size_t i = 0; i < run->usage->n_gpus; i++) {
            const tl_gpu_usage *gpu = run->usage->gpus[i];
            if (!is_wanted(filter, gpu))
                run->spent[i] = (struct tl_spent){0};
            if (*gpu->uuid == '\0' || tl_spent_sum(&run->spent[i], 0, TL_SPENT_PARTS) == 0)
                continue;
            uint64_t seed = run->usage->from_files ? tl_hash_text(0, run->record->run->name) : 0;
            struct tl_gpu_claim claim = {.gpu =
                                             tl_hash_text(tl_hash_text(seed, gpu->host), gpu->uuid),
                                         .begin_ns = TL_MAX(gpu->begin_ns, spending->span.since_ns),
                                         .end_ns = TL_MIN(gpu->end_ns, spending->span.until_ns),
                                         .spent = &run->spent[i]};
            TL_VEC_PUSH(&claims, claim);
        }
    size_t shared = tl_share_gpus(claims.items, claims.count);
    if (shared > 0)
        NOTE("several processes held the same GPU at once, on %zu GPU%s; they share its hours",
             shared, shared == 1 ? "" : "s");
    tl_mem_free(claims.items);
}

/* Returns false if nothing of the run is left to count. */
static bool sum_up(struct tl_query *query, struct tl_spending_run *run)
{
    double cost = 0;
    for (size_t i = 0; i < run->usage->n_gpus; i++) {
        double price, held_ns = tl_spent_sum(&run->spent[i], 0, TL_SPENT_PARTS);
        tl_spent_add(&run->total, &run->spent[i]);
        run->is_priced |=
            tl_price_of(query->prices, run->usage->gpus[i]->model, &price) && held_ns > 0;
        cost += price * held_ns;
    }
    double all_ns = tl_spent_sum(&run->total, 0, TL_SPENT_PARTS);
    if (all_ns <= 0)
        return false;
    run->price = cost / all_ns;
    if (run->code_share > 0)
        run->code_share = tl_spent_sum(&run->total, 0, TL_SPENT_NOT_SEEN) / run->code_share;
    run->user = user_of(query->arena, run->record->run, run->usage);
    return true;
}

enum tl_status tl_spending_of(struct tl_query *query, const tl_filter *filter,
                              struct tl_spending *spending)
{
    *spending = (struct tl_spending){0};
    filter = filter != NULL ? filter : TL_NEW(query->arena, filter);
    if (select_runs(query, filter, spending) != TL_OK)
        return TL_INVALID;
    const struct tl_selection *nearby = &spending->nearby;
    tl_run_usage **usages = load_usages(query, spending);
    struct tl_selected_run *selected =
        tl_arena_alloc(query->arena, nearby->count * sizeof *selected);
    spending->runs = tl_arena_alloc(query->arena, nearby->count * sizeof *spending->runs);
    size_t without_gpu = 0, kept = 0;
    for (size_t i = 0; i < nearby->count; i++) {
        struct tl_spending_run run = {.record = nearby->runs[i].record, .usage = usages[i]};
        if (usages[i] == NULL)
            continue;
        without_gpu += usages[i]->n_gpus == 0 && run.record->started_ns >= spending->span.since_ns;
        if (spend(query, spending->span, &run)) {
            selected[spending->count] = nearby->runs[i];
            spending->runs[spending->count++] = run;
        }
    }
    drop_copies(query, spending);
    share_gpus(query, filter, spending);
    for (size_t i = 0; i < spending->count; i++)
        if (sum_up(query, &spending->runs[i])) {
            selected[kept] = selected[i];
            spending->runs[kept++] = spending->runs[i];
        }
    spending->count = kept;
    if (without_gpu > 0)
        NOTE("%zu run%s left out, for having no launch on a known GPU", without_gpu,
             without_gpu == 1 ? " is" : "s are");
    /* With nothing to count, the filter as it was given says best what to try. */
    if (kept == 0)
        tl_select(query, filter, &spending->selection);
    else
        spending->selection = *nearby;
    spending->selection.span = spending->span;
    spending->selection.runs = selected;
    spending->selection.count = kept;
    return TL_OK;
}
