/* Sums are kept in nanoseconds, and become hours last. */
#include "collector/query/fleet/rows.h"

#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/text.h"
#include "collector/prices.h"

enum { STEPS_MAX = 60 };

/* In the order of tl_fleet_grouping's `by`. The last two are followed by a key. */
static const char *const GROUPS[] = {"job",  "team", "user",   "run",
                                     "host", "gpu",  "label:", "version:"};

enum tl_status tl_fleet_grouping_parse(const char *by, struct tl_fleet_grouping *grouping,
                                       struct tl_err *err)
{
    for (unsigned i = 0; i < TL_COUNT(GROUPS); i++) {
        size_t length = strlen(GROUPS[i]);
        if (strncasecmp(by, GROUPS[i], length) == 0 && (by[length] != '\0') == (i >= TL_BY_LABEL)) {
            *grouping = (struct tl_fleet_grouping){.by = i, .key = by + length};
            return TL_OK;
        }
    }
    return tl_err_set(err, TL_INVALID,
                      "cannot group by '%s'; use job, team, user, run, host, gpu, label:KEY or "
                      "version:LIBRARY",
                      by);
}

static const char *name_of(struct tl_fleet_grouping grouping, const struct tl_spending_run *of,
                           const tl_gpu_usage *gpu)
{
    const tl_run *run = of->record->run;
    const char *value = NULL;
    switch (grouping.by) {
    case TL_BY_JOB:
        return run->job;
    case TL_BY_TEAM:
        return tl_team_or_default(run->team);
    case TL_BY_USER:
        return of->user;
    case TL_BY_RUN:
        return run->name;
    case TL_BY_HOST:
        return gpu->host;
    case TL_BY_GPU:
        return gpu->model;
    case TL_BY_LABEL:
        value = tl_label_find(run->labels, run->n_labels, grouping.key);
        break;
    case TL_BY_VERSION:
        value = tl_label_find(run->versions, run->n_versions, grouping.key);
        break;
    }
    return value != NULL ? value : "";
}

struct sums {
    const char *name;
    struct tl_spent spent;
    bool is_priced;
    double cost, lost_cost;
    uint64_t runs;
    const struct tl_spending_run *last_run;
};

static void add(struct sums *sums, const struct tl_spending_run *run, const struct tl_spent *spent,
                bool is_priced, double price)
{
    tl_spent_add(&sums->spent, spent);
    sums->is_priced |= is_priced;
    sums->cost += price * tl_hours(tl_spent_sum(spent, 0, TL_SPENT_PARTS));
    sums->lost_cost += price * tl_hours(tl_spent_sum(spent, TL_SPENT_START_UP, TL_SPENT_PARTS));
    sums->runs += run != sums->last_run;
    sums->last_run = run;
}

static tl_fleet_row *row_of(struct tl_arena *arena, const struct sums *sums)
{
    const double *ns = sums->spent.ns;
    tl_fleet_row *row = TL_NEW(arena, fleet_row);
    row->name = sums->name != NULL ? (char *)sums->name : "";
    row->gpu_hours = tl_hours(tl_spent_sum(&sums->spent, 0, TL_SPENT_PARTS));
    row->compute_gpu_hours = tl_hours(ns[TL_SPENT_COMPUTE]);
    row->communication_gpu_hours = tl_hours(ns[TL_SPENT_COMMUNICATION]);
    row->idle_gpu_hours = tl_hours(tl_spent_sum(&sums->spent, TL_SPENT_IDLE, TL_SPENT_PARTS));
    row->start_up_gpu_hours = tl_hours(ns[TL_SPENT_START_UP]);
    row->hang_gpu_hours = tl_hours(ns[TL_SPENT_HANG]);
    row->not_seen_gpu_hours = tl_hours(ns[TL_SPENT_NOT_SEEN]);
    row->idle = TL_NEW(arena, idle_hours);
    row->idle->data_loader = tl_hours(ns[TL_SPENT_DATA_LOADER]);
    row->idle->compiles = tl_hours(ns[TL_SPENT_COMPILES]);
    row->idle->synchronization = tl_hours(ns[TL_SPENT_SYNCHRONIZATION]);
    row->idle->short_launches = tl_hours(ns[TL_SPENT_SHORT_LAUNCHES]);
    row->idle->garbage_collection = tl_hours(ns[TL_SPENT_GARBAGE_COLLECTION]);
    row->idle->io = tl_hours(ns[TL_SPENT_IO]);
    row->idle->allocator = tl_hours(ns[TL_SPENT_ALLOCATOR]);
    row->idle->cpu = tl_hours(ns[TL_SPENT_CPU]);
    row->idle->python = tl_hours(ns[TL_SPENT_PYTHON]);
    row->idle->pauses = tl_hours(ns[TL_SPENT_PAUSES]);
    row->idle->unknown = tl_hours(ns[TL_SPENT_UNKNOWN]);
    if (sums->is_priced)
        row->priced_case = TL_PB(FLEET_ROW__PRICED_COST);
    row->cost = sums->cost;
    row->lost_cost = sums->lost_cost;
    row->runs = sums->runs;
    return row;
}

static int most_hours_first(const void *a, const void *b)
{
    const tl_fleet_row *x = *(tl_fleet_row *const *)a, *y = *(tl_fleet_row *const *)b;
    int order = TL_COMPARE(y->gpu_hours, x->gpu_hours);
    return order != 0 ? order : strcmp(x->name, y->name);
}

static void add_groups(struct tl_query *query, const struct tl_spending *spending,
                       struct tl_fleet_grouping grouping, tl_fleet_response *answer)
{
    struct tl_arena *arena = query->arena;
    struct tl_map groups = {0};
    struct sums total = {0};
    struct tl_strings unpriced = {0};
    for (size_t i = 0; i < spending->count; i++)
        for (size_t j = 0; j < spending->runs[i].usage->n_gpus; j++) {
            const struct tl_spending_run *run = &spending->runs[i];
            const tl_gpu_usage *gpu = run->usage->gpus[j];
            if (tl_spent_sum(&run->spent[j], 0, TL_SPENT_PARTS) == 0)
                continue;
            const char *name = name_of(grouping, run, gpu);
            struct sums *group =
                tl_map_entry(&groups, tl_hash_secretly(name, strlen(name)), arena, sizeof *group);
            double price;
            bool is_priced = tl_price_of(query->prices, gpu->model, &price);
            group->name = name;
            add(group, run, &run->spent[j], is_priced, price);
            add(&total, run, &run->spent[j], is_priced, price);
            if (!is_priced && query->prices != NULL && query->prices->entries.count > 0)
                tl_strings_add(arena, &unpriced, *gpu->model != '\0' ? gpu->model : "unknown GPUs");
        }
    for (size_t i = 0; i < groups.capacity; i++)
        if (groups.slots[i].value != NULL)
            TL_APPEND(arena, answer, rows, row_of(arena, groups.slots[i].value));
    tl_map_free(&groups);
    tl_sort(answer->rows, answer->n_rows, sizeof *answer->rows, most_hours_first);
    answer->total = row_of(arena, &total);
    if (unpriced.count > 0)
        TL_APPEND(arena, answer, notes,
                  tl_arena_printf(arena, "costs leave out %s, for which no gpu-hour-price is set",
                                  tl_text_join(arena, unpriced.items, unpriced.count, ", ")));
}

/* From the usage's own steps, each of which is taken to be even within itself. */
static struct tl_seen_time seen_in(const struct tl_spending_run *run, struct tl_span span)
{
    const tl_run_usage *usage = run->usage;
    struct tl_seen_time sum = {0};
    size_t first =
        (TL_MAX(span.since_ns, usage->steps_from_ns) - usage->steps_from_ns) / usage->step_ns;
    for (size_t i = first; i < tl_run_usage_steps(usage); i++) {
        uint64_t at_ns = usage->steps_from_ns + i * usage->step_ns,
                 from_ns = TL_MAX(at_ns, run->record->windows_from_ns),
                 to_ns = TL_MIN(at_ns + usage->step_ns, usage->windows_until_ns),
                 since_ns = TL_MAX(from_ns, span.since_ns), until_ns = TL_MIN(to_ns, span.until_ns);
        if (until_ns <= since_ns)
            break;
        struct tl_seen_time step = tl_run_usage_step(usage, i);
        double share = (double)(until_ns - since_ns) / (double)(to_ns - from_ns);
        sum.compute_ns += share * step.compute_ns;
        sum.communication_ns += share * step.communication_ns;
        sum.idle_ns += share * step.idle_ns;
    }
    return sum;
}

/* Each part of the run's total goes to the steps in proportion to what the same rules give for each
 * step alone. The steps thus add up to the total, whatever was shared or left out. */
static void spread(const struct tl_spending_run *run, uint64_t from_ns, uint64_t step_ns,
                   struct sums *steps)
{
    size_t first = (run->begin_ns - from_ns) / step_ns,
           count = (run->end_ns - 1 - from_ns) / step_ns - first + 1, gpus = run->usage->n_gpus;
    struct tl_spent *weights = tl_mem_calloc(count + gpus, sizeof *weights), all = {0},
                    *by_gpu = weights + count;
    for (size_t i = 0; i < count; i++) {
        uint64_t at_ns = from_ns + (first + i) * step_ns;
        struct tl_span span = {.since_ns = TL_MAX(at_ns, run->begin_ns),
                               .until_ns = TL_MIN(at_ns + step_ns, run->end_ns)};
        tl_spend(run->uses, gpus, &run->split, span.since_ns, span.until_ns, seen_in(run, span),
                 by_gpu);
        for (size_t j = 0; j < gpus; j++)
            if (tl_spent_sum(&run->spent[j], 0, TL_SPENT_PARTS) > 0)
                tl_spent_add(&weights[i], &by_gpu[j]);
        tl_spent_add(&all, &weights[i]);
    }
    for (size_t i = 0; i < count; i++) {
        struct tl_spent part = run->total;
        double of_all =
            tl_spent_sum(&weights[i], 0, TL_SPENT_PARTS) / tl_spent_sum(&all, 0, TL_SPENT_PARTS);
        for (size_t j = 0; j < TL_SPENT_PARTS; j++)
            part.ns[j] *= all.ns[j] > 0 ? weights[i].ns[j] / all.ns[j] : of_all;
        add(&steps[first + i], NULL, &part, run->is_priced, run->price);
    }
    tl_mem_free(weights);
}

static void add_steps(struct tl_arena *arena, const struct tl_spending *spending,
                      tl_fleet_response *answer)
{
    struct tl_span held = {.since_ns = UINT64_MAX};
    if (spending->count == 0)
        return;
    for (size_t i = 0; i < spending->count; i++) {
        held.since_ns = TL_MIN(held.since_ns, spending->runs[i].begin_ns);
        held.until_ns = TL_MAX(held.until_ns, spending->runs[i].end_ns);
    }
    uint64_t step_ns = answer->step_ns = TL_MAX(TL_HOUR, tl_span_step(held, STEPS_MAX)),
             from_ns = held.since_ns - held.since_ns % step_ns;
    size_t count = (held.until_ns - 1 - from_ns) / step_ns + 1;
    struct sums *steps = tl_arena_alloc(arena, count * sizeof *steps);
    for (size_t i = 0; i < spending->count; i++)
        spread(&spending->runs[i], from_ns, step_ns, steps);
    for (size_t i = 0; i < count; i++) {
        TL_APPEND(arena, answer, steps, row_of(arena, &steps[i]));
        answer->steps[i]->start_ns = from_ns + i * step_ns;
    }
}

static void add_keys(struct tl_arena *arena, struct tl_map *seen, unsigned by,
                     tl_label *const *labels, size_t count, struct tl_strings *keys)
{
    for (size_t i = 0; i < count; i++)
        if (tl_map_get(seen, tl_hash_text(by, labels[i]->key)) == NULL) {
            tl_map_put(seen, tl_hash_text(by, labels[i]->key), seen);
            tl_strings_push(arena, keys,
                            tl_arena_printf(arena, "%s%s", GROUPS[by], labels[i]->key));
        }
}

static void list_groupings(struct tl_arena *arena, const struct tl_spending *spending,
                           tl_fleet_response *answer)
{
    struct tl_map seen = {0};
    struct tl_strings keys = {0};
    for (size_t i = 0; i < spending->count; i++) {
        const tl_run *run = spending->runs[i].record->run;
        add_keys(arena, &seen, TL_BY_LABEL, run->labels, run->n_labels, &keys);
        add_keys(arena, &seen, TL_BY_VERSION, run->versions, run->n_versions, &keys);
    }
    tl_map_free(&seen);
    tl_strings_sort(&keys);
    for (size_t i = 0; i < TL_BY_LABEL + keys.count; i++)
        TL_APPEND(arena, answer, groups,
                  i < TL_BY_LABEL ? (char *)GROUPS[i] : keys.items[i - TL_BY_LABEL]);
}

void tl_fleet_add_rows(struct tl_query *query, const struct tl_spending *spending,
                       struct tl_fleet_grouping grouping, tl_fleet_response *answer)
{
    add_groups(query, spending, grouping, answer);
    add_steps(query->arena, spending, answer);
    list_groupings(query->arena, spending, answer);
}
