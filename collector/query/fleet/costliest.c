/* Messages are made only for the few sums that are listed. */
#include "collector/query/fleet/costliest.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"

#define WEEK_NS (7 * TL_DAY)

/* One waste, kernel or operator, summed over runs. */
struct sum {
    uint64_t key;
    double total_ns, cost, known_ns, peak_ns;
    bool is_priced;
    uint64_t runs, jobs;
    /* The run with the largest entry, and that entry's index in its usage. */
    const struct tl_spending_run *main_run, *last_run;
    size_t main_index;
    double main_ns;
};

struct sums {
    struct tl_arena *arena;
    struct tl_map by_key;
    struct sum **items;
    size_t count;
};

/* A job's runs must come one after another. */
static struct sum *add(struct sums *sums, uint64_t key, const struct tl_spending_run *run,
                       size_t index, double time_ns)
{
    struct sum *sum = tl_map_entry(&sums->by_key, key, sums->arena, sizeof *sum);
    if (sum->last_run == NULL)
        TL_ARENA_PUSH(sums->arena, sums->items, sums->count, sum);
    sum->key = key;
    sum->total_ns += time_ns;
    sum->cost += run->price * tl_hours(time_ns);
    sum->is_priced |= run->is_priced;
    if (sum->last_run != run) {
        sum->runs++;
        sum->jobs += sum->last_run == NULL ||
                     strcmp(sum->last_run->record->run->job, run->record->run->job) != 0;
    }
    sum->last_run = run;
    if (time_ns >= sum->main_ns) {
        sum->main_run = run;
        sum->main_index = index;
        sum->main_ns = time_ns;
    }
    return sum;
}

static int costliest_first(const void *a, const void *b)
{
    const struct sum *x = *(struct sum *const *)a, *y = *(struct sum *const *)b;
    int order = TL_COMPARE(y->total_ns, x->total_ns);
    return order != 0 ? order : TL_COMPARE(x->key, y->key);
}

static void keep_top(struct sums *sums, size_t top)
{
    tl_map_free(&sums->by_key);
    tl_sort(sums->items, sums->count, sizeof *sums->items, costliest_first);
    sums->count = TL_MIN(sums->count, top);
}

/* Within a job they stay oldest first, as they lie in one array. */
static int by_job(const void *a, const void *b)
{
    const struct tl_spending_run *x = *(const struct tl_spending_run *const *)a,
                                 *y = *(const struct tl_spending_run *const *)b;
    int order = strcmp(x->record->run->job, y->record->run->job);
    return order != 0 ? order : TL_COMPARE(x, y);
}

static const struct tl_spending_run **runs_by_job(struct tl_arena *arena,
                                                  const struct tl_spending *spending)
{
    const struct tl_spending_run **runs = tl_arena_alloc(arena, spending->count * sizeof *runs);
    for (size_t i = 0; i < spending->count; i++)
        runs[i] = &spending->runs[i];
    tl_sort(runs, spending->count, sizeof *runs, by_job);
    return runs;
}

/* A range shorter than a week is scaled up to one. Over a longer one, only the time that has data
 * counts, so that a collector's first days are not thinned out over a month. */
static double weeks_of(struct tl_query *query, const struct tl_spending *spending)
{
    uint64_t begin_ns = UINT64_MAX, end_ns = 0;
    for (size_t i = 0; i < spending->count; i++) {
        begin_ns = TL_MIN(begin_ns, spending->runs[i].begin_ns);
        end_ns = TL_MAX(end_ns, spending->runs[i].end_ns);
    }
    uint64_t now_ns = TL_MAX(query->clock->wall_ns(query->clock), end_ns),
             asked_ns = TL_MIN(spending->span.until_ns, now_ns) - spending->span.since_ns;
    return (double)TL_MAX(end_ns - begin_ns, TL_MIN(asked_ns, WEEK_NS)) / (double)WEEK_NS;
}

/* A waste is a share of the steady loop, and not of start-up or pauses. */
static double loop_ns_of(const struct tl_spending_run *run)
{
    double busy_ns = tl_spent_sum(&run->total, 0, TL_SPENT_NOT_SEEN);
    return busy_ns + fmin(busy_ns * run->split.idle_per_busy,
                          tl_spent_sum(&run->total, TL_SPENT_IDLE, TL_SPENT_PARTS));
}

/* By function and not by line, which moves when the file is edited. */
static uint64_t key_of_waste(const char *job, const tl_waste *waste)
{
    uint64_t key = tl_hash_text(waste->kind, job);
    if (waste->op != NULL)
        key = tl_hash_text(tl_hash_text(tl_hash_text(key, waste->op->name), waste->op->module),
                           waste->op->function);
    return key;
}

static tl_fleet_waste *waste_of(struct tl_arena *arena, const struct sum *sum, double weeks)
{
    const tl_run *run = sum->main_run->record->run;
    tl_fleet_waste *row = TL_NEW(arena, fleet_waste);
    row->job = run->job;
    row->team = (char *)tl_team_or_default(run->team);
    row->user = (char *)sum->main_run->user;
    row->run = run->name;
    row->waste = sum->main_run->usage->wastes[sum->main_index];
    row->file = row->waste->file;
    row->line = row->waste->line;
    row->runs = sum->runs;
    row->gpu_hours = tl_hours(sum->total_ns);
    row->weekly_gpu_hours = row->gpu_hours / weeks;
    row->weekly_cost = sum->cost / weeks;
    if (sum->is_priced)
        row->priced_case = TL_PB(FLEET_WASTE__PRICED_WEEKLY_COST);
    return row;
}

void tl_fleet_add_wastes(struct tl_query *query, const struct tl_spending *spending, size_t top,
                         tl_fleet_response *answer)
{
    const struct tl_spending_run **runs = runs_by_job(query->arena, spending);
    struct sums sums = {.arena = query->arena};
    struct tl_map latest = {0}; /* By job. */
    for (size_t i = 0; i < spending->count; i++) {
        const char *job = runs[i]->record->run->job;
        double loop_ns = loop_ns_of(runs[i]);
        if (loop_ns == 0)
            continue;
        tl_map_put(&latest, tl_hash_text(0, job), (void *)runs[i]);
        for (size_t j = 0; j < runs[i]->usage->n_wastes; j++) {
            const tl_waste *waste = runs[i]->usage->wastes[j];
            add(&sums, key_of_waste(job, waste), runs[i], j, waste->cost_share * loop_ns);
        }
    }
    keep_top(&sums, top);
    double weeks = sums.count > 0 ? weeks_of(query, spending) : 1;
    for (size_t i = 0; i < sums.count; i++) {
        tl_fleet_waste *row = waste_of(query->arena, sums.items[i], weeks);
        row->in_latest_run =
            tl_map_get(&latest, tl_hash_text(0, row->job)) == sums.items[i]->last_run;
        TL_APPEND(query->arena, answer, wastes, row);
    }
    tl_map_free(&latest);
}

/* `known_ns` and `peak_ns` are parts of `whole_ns`, which is of the whole run. */
static void add_peak(struct sum *sum, double time_ns, double whole_ns, double known_ns,
                     double peak_ns)
{
    sum->known_ns += time_ns * known_ns / fmax(1, whole_ns);
    sum->peak_ns += time_ns * peak_ns / fmax(1, whole_ns);
}

static void add_run(struct sums *kernels, struct sums *operators, const struct tl_spending_run *run)
{
    const tl_run_usage *usage = run->usage;
    double in_range_ns = 0, whole_ns = 0;
    for (size_t i = 0; i < usage->n_codes; i++) {
        double time_ns = run->code_ns[i] * run->code_share;
        in_range_ns += time_ns;
        whole_ns += usage->total_ns[i];
        if (usage->roles[i] != TL_ROLE_COPY && time_ns > 0)
            add_peak(add(kernels, usage->kernels[i], run, i, time_ns), time_ns, usage->total_ns[i],
                     usage->known_ns[i], usage->peak_ns[i]);
    }
    for (size_t i = 0; in_range_ns > 0 && i < usage->n_operators; i++) {
        const tl_operator_usage *op = usage->operators[i];
        double time_ns = op->total_ns * in_range_ns / fmax(1, whole_ns);
        add_peak(add(operators, tl_hash_text(0, op->name), run, i, time_ns), time_ns, op->total_ns,
                 op->known_ns, op->peak_ns);
    }
}

static tl_fleet_kernel *kernel_of(struct tl_arena *arena, const struct sum *sum, char *name)
{
    tl_fleet_kernel *row = TL_NEW(arena, fleet_kernel);
    row->name = name;
    row->gpu_hours = tl_hours(sum->total_ns);
    row->cost = sum->cost;
    if (sum->is_priced)
        row->priced_case = TL_PB(FLEET_KERNEL__PRICED_COST);
    row->jobs = sum->jobs;
    row->job = sum->main_run->record->run->job;
    row->run = sum->main_run->record->run->name;
    if (sum->known_ns > 0) {
        row->share_known = fmin(1, sum->known_ns / sum->total_ns);
        row->share_of_peak = sum->peak_ns / sum->known_ns;
        row->below_peak_gpu_hours = tl_hours(fmax(0, sum->known_ns - sum->peak_ns));
    }
    return row;
}

void tl_fleet_add_kernels(struct tl_query *query, const struct tl_spending *spending, size_t top,
                          tl_fleet_response *answer)
{
    struct tl_arena *arena = query->arena;
    const struct tl_spending_run **runs = runs_by_job(arena, spending);
    struct sums kernels = {.arena = arena}, operators = {.arena = arena};
    for (size_t i = 0; i < spending->count; i++)
        add_run(&kernels, &operators, runs[i]);
    keep_top(&kernels, top);
    keep_top(&operators, top);
    for (size_t i = 0; i < kernels.count; i++) {
        const struct sum *sum = kernels.items[i];
        const tl_code *code = tl_reader_code(query->reader, sum->main_run->record->run->name,
                                             sum->main_run->usage->codes[sum->main_index]);
        if (code == NULL)
            return;
        TL_APPEND(arena, answer, kernels, kernel_of(arena, sum, code->name));
        answer->kernels[i]->class_ = (char *)tl_class_name(tl_class_of(code->name));
    }
    for (size_t i = 0; i < operators.count; i++) {
        const struct sum *sum = operators.items[i];
        TL_APPEND(arena, answer, operators,
                  kernel_of(arena, sum, sum->main_run->usage->operators[sum->main_index]->name));
    }
}
