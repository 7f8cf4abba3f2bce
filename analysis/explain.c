/* Slower kernels become causes of their own. The rest of the change goes into the buckets of
 * cause_rules.h, and the rules are tried in order. A rule that finds its evidence empties the
 * buckets that it claims, so no time is counted twice. What remains is reported by its bucket. */
#include "analysis/explain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/cause_rules.h"
#include "analysis/operators/locate.h"
#include "analysis/thresholds.h"
#include "base/quantity.h"
#include "base/text.h"

#define KIND(name) TL_PB(CAUSE__KIND__##name)
#define SAY(...) tl_arena_printf(e->context.arena, __VA_ARGS__)

struct explainer {
    struct tl_cause_context context;
    int sign;
    struct tl_operator_changes operators;
    struct tl_causes causes;
};

/* The text for a bucket that no rule claimed. Without `if_lost`, the cause is called unknown. */
static const struct {
    tl_cause_kind kind;
    const char *where, *if_lost;
} LEFT_OVER[TL_COST_BUCKETS] = {
    [TL_CLASS_MATMUL] = {.where = "in matmuls"},
    [TL_CLASS_ATTENTION] = {.where = "in attention"},
    [TL_CLASS_COLLECTIVE] = {.where = "in collectives"},
    [TL_CLASS_ELEMENTWISE] = {.where = "in elementwise kernels"},
    [TL_CLASS_REDUCTION] = {.where = "in reductions"},
    [TL_CLASS_COPY] = {.where = "in kernels that copy"},
    [TL_CLASS_OTHER] = {.where = "in other kernels"},
    [TL_COST_COMMUNICATION] = {KIND(COMMUNICATION), "in communication that nothing overlaps",
                               ". `tlens regressions` says whether a rank is late."},
    [TL_COST_COPIES] = {KIND(COPIES), "in copies and memsets",
                        ". `tlens query --copies` lists them."},
    [TL_COST_IDLE] =
        {KIND(IDLE), "in idle GPU time",
         ": the host launches later, or another process has the GPU. Look at the data loader, "
         "garbage collection and logging."},
    [TL_COST_COMPILES] = {KIND(COMPILES), "in compiles in mid-run", "."},
    [TL_COST_KERNELS] =
        {KIND(ALL_KERNELS), "in many kernels at once",
         ". Look at the GPU's clocks and power limit, and for another process on it."},
    [TL_COST_SIZES] = {KIND(SIZES), "from other sizes", "."},
};

static tl_cause *add(struct explainer *e, tl_cause_kind kind, double cost_ns, const char *text)
{
    double steps = e->context.c->work.steps;
    tl_cause *cause = TL_NEW(e->context.arena, cause);
    cause->kind = kind;
    cause->cost_ns = llround(cost_ns);
    cause->step_ns = steps > 0 ? llround(cost_ns / steps) : 0;
    cause->cost_share = cost_ns / e->context.c->base_ns;
    cause->text =
        SAY("%c%s%s %s", cost_ns < 0 ? '-' : '+',
            tl_duration_text(e->context.arena, fabs(cost_ns) / (steps > 0 ? steps : 1), "µs"),
            steps > 0 ? " a step" : "", text);
    if (e->context.line != NULL) {
        cause->file = e->context.line->file;
        cause->line = e->context.line->line;
    }
    TL_ARENA_PUSH(e->context.arena, e->causes.items, e->causes.count, cause);
    return cause;
}

/* Adds the time in some buckets as a cause, and names the operator that gained the most of it. */
static void add_buckets(struct explainer *e, tl_cause_kind kind, unsigned buckets, const char *text)
{
    tl_cause *cause = add(e, kind, tl_cost_sum(&e->context, buckets), text);
    if (e->sign > 0 && e->context.line == NULL)
        tl_locate_in_classes(e->context.arena, e->operators, buckets & TL_COST_ALL_CLASSES,
                             (buckets & TL_COST_BIT(TL_COST_COPIES)) != 0, cause);
}

static void apply_rules(struct explainer *e)
{
    tl_cause_fit_host_changes(&e->context);
    for (const struct tl_cause_rule *rule = TL_CAUSE_RULES; rule->kind != 0; rule++) {
        e->context.kind = rule->kind;
        e->context.line = NULL;
        e->context.claimed = rule->buckets;
        e->context.claimed_max_ns = INFINITY;
        const char *text = rule->find != NULL ? rule->find(&e->context) : NULL;
        double all_ns = tl_cost_sum(&e->context, e->context.claimed);
        if (text == NULL || fmin(all_ns, e->context.claimed_max_ns) < e->context.cost_min_ns)
            continue;
        if (all_ns - e->context.claimed_max_ns >= e->context.cost_min_ns) {
            add(e, rule->kind, e->context.claimed_max_ns, text);
            e->context.buckets_ns[__builtin_ctz(e->context.claimed)] -= e->context.claimed_max_ns;
            continue;
        }
        if (e->context.claimed == TL_COST_ALL_CLASSES)
            e->context.claimed |= tl_cost_idle_for_launches(&e->context);
        add_buckets(e, rule->kind, e->context.claimed, text);
        for (unsigned bucket = 0; bucket < TL_COST_BUCKETS; bucket++)
            e->context.buckets_ns[bucket] *= !(e->context.claimed & TL_COST_BIT(bucket));
    }
    e->context.line = NULL;
}

static const char *sizes_text(const struct explainer *e)
{
    double work = tl_work_in_a_step(&e->context.c->work);
    if (fabs(log(work)) < 0.05)
        return SAY("as some kernels work on %s sizes.", e->sign > 0 ? "larger" : "smaller");
    return SAY("%sas %s steps take %s time for their work.", e->sign > 0 ? "perhaps " : "",
               work > 1 ? "larger" : "smaller", e->sign > 0 ? "more" : "less");
}

static void add_left_over(struct explainer *e)
{
    for (unsigned bucket = 0; bucket < TL_COST_BUCKETS; bucket++) {
        if (e->sign * e->context.buckets_ns[bucket] < e->context.cost_min_ns)
            continue;
        const char *more =
            LEFT_OVER[bucket].if_lost ? LEFT_OVER[bucket].if_lost : ": cause unknown.";
        if (bucket == TL_COST_IDLE && tl_idle_causes_of(e->context.c->pairs.run).is_known &&
            tl_idle_causes_of(e->context.c->pairs.base).is_known)
            more = ", which no one cause on the host accounts for. `tlens why --idle` splits each "
                   "run's.";
        add_buckets(e, LEFT_OVER[bucket].kind, TL_COST_BIT(bucket),
                    bucket == TL_COST_SIZES
                        ? sizes_text(e)
                        : SAY("%s%s", LEFT_OVER[bucket].where, e->sign > 0 ? more : "."));
    }
}

static void add_kernel(struct explainer *e, const tl_kernel_diff *row)
{
    enum { CAUSES_SHOWN_MAX = 2, KERNELS_LOCATED_MAX = 16 };
    bool explained = row->n_causes > 0 && !tl_text_starts(row->causes[0], "cause unknown");
    tl_cause *cause =
        add(e, KIND(KERNEL), (double)row->cost_ns,
            SAY("in %s, which is %.2f× %s: %s.", tl_cause_kernel_name(&e->context, row->name),
                e->sign > 0 ? row->ratio : 1 / row->ratio, e->sign > 0 ? "slower" : "faster",
                explained ? tl_text_join(e->context.arena, row->causes,
                                         TL_MIN(row->n_causes, (size_t)CAUSES_SHOWN_MAX), "; ")
                          : "cause unknown"));
    if (e->causes.count <= KERNELS_LOCATED_MAX)
        tl_locate_kernel(e->context.arena, e->context.c->pairs.run, row->name, cause);
}

/* Makes a cause of each kernel that moved in the direction being explained, and puts the small
 * changes of all the others in one bucket. */
static void add_kernels(struct explainer *e, struct tl_explain_request what)
{
    double rest_ns = e->context.c->excess_ns[TL_PART_KERNELS];
    for (size_t i = 0; i < what.n_rows; i++) {
        const tl_kernel_diff *row = what.rows[i];
        bool slower = row->verdict == TL_PB(KERNEL_DIFF__VERDICT__SLOWER);
        if (!slower && row->verdict != TL_PB(KERNEL_DIFF__VERDICT__FASTER))
            continue;
        rest_ns -= tl_is_collective(row->name) ? 0 : (double)row->cost_ns;
        if (slower == (e->sign > 0) && !row->allowed && !tl_is_collective(row->name))
            add_kernel(e, row);
    }
    e->context.buckets_ns[TL_COST_KERNELS] = what.all_kernels ? rest_ns : 0;
}

static void fill_buckets(struct explainer *e, struct tl_explain_request what)
{
    static const enum tl_part PARTS[TL_COST_BUCKETS] = {[TL_COST_COMMUNICATION] =
                                                            TL_PART_COMMUNICATION,
                                                        [TL_COST_COPIES] = TL_PART_COPIES,
                                                        [TL_COST_IDLE] = TL_PART_IDLE,
                                                        [TL_COST_COMPILES] = TL_PART_COMPILE};
    const struct tl_comparison *c = e->context.c;
    for (size_t bucket = 0; what.launches && bucket < TL_CLASSES; bucket++)
        e->context.buckets_ns[bucket] = c->class_excess_ns[bucket];
    for (size_t bucket = TL_COST_COMMUNICATION;
         (what.waiting || what.wall) && bucket <= TL_COST_COMPILES; bucket++)
        e->context.buckets_ns[bucket] = c->excess_ns[PARTS[bucket]];
    /* When kernels get faster in a job that is bound by its host, the GPU idles instead. That is no
     * loss. */
    double waiting_ns =
        tl_cost_sum(&e->context, TL_COST_BIT(TL_COST_COMMUNICATION) | TL_COST_BIT(TL_COST_COPIES) |
                                     TL_COST_BIT(TL_COST_IDLE) | TL_COST_BIT(TL_COST_COMPILES));
    double beyond_ns = e->sign * (waiting_ns - tl_comparison_waiting_ns(c));
    if (beyond_ns > 0 && e->sign * e->context.buckets_ns[TL_COST_IDLE] > 0)
        e->context.buckets_ns[TL_COST_IDLE] -=
            e->sign * fmin(beyond_ns, fabs(e->context.buckets_ns[TL_COST_IDLE]));
    e->context.buckets_ns[TL_COST_SIZES] =
        what.sizes ? c->run_ns - c->base_ns - c->wall_excess_ns : 0;
}

static void take_line_of_operator(tl_cause *cause)
{
    if (cause->op != NULL && *cause->file == '\0') {
        cause->file = cause->op->file;
        cause->line = cause->op->line;
    }
}

static int costliest_first(const void *a, const void *b)
{
    const tl_cause *x = *(tl_cause *const *)a, *y = *(tl_cause *const *)b;
    int order = TL_COMPARE(llabs(y->cost_ns), llabs(x->cost_ns));
    return order != 0 ? order : strcmp(x->text, y->text);
}

void tl_causes_sort(tl_cause **causes, size_t count)
{
    tl_sort(causes, count, sizeof *causes, costliest_first);
}

struct tl_causes tl_explain(struct tl_arena *arena, const struct tl_comparison *c,
                            struct tl_explain_request what)
{
    struct explainer e = {
        .context = {.arena = arena,
                    .c = c,
                    .was = tl_evidence_of(c->pairs.base, tl_work_in_all(&c->work), c->work.passes),
                    .now = tl_evidence_of(c->pairs.run, 1, 1),
                    .waiting_proven = what.waiting},
        .sign = what.sign,
        .operators = tl_operator_changes_of(arena, c)};
    /* Samples and counts can show a stall that is lost in the noise of all idle time. */
    bool stalls = what.sign > 0 && c->idle_known &&
                  (tl_cause_find_host_changes(&e.context) || tl_cause_reads_back_more(&e.context));
    what.wall |= stalls && !what.sizes;
    fill_buckets(&e, what);
    add_kernels(&e, what);
    double change_ns = fabs(tl_cost_sum(&e.context, TL_COST_BIT(TL_COST_BUCKETS) - 1));
    for (size_t i = 0; i < e.causes.count; i++)
        change_ns += fabs((double)e.causes.items[i]->cost_ns);
    e.context.cost_min_ns = fmax(TL_THRESHOLD.causes.base_share_min * c->base_gpu_ns,
                                 TL_THRESHOLD.causes.change_share_min * change_ns);
    if (what.sign > 0)
        apply_rules(&e);
    bool anything_else =
        e.causes.count > 0 ||
        what.sign * tl_cost_sum(&e.context, TL_COST_ALL_CLASSES | TL_COST_BIT(TL_COST_KERNELS)) >
            e.context.cost_min_ns;
    /* Waiting that is within its own noise is named only if nothing else explains the change. */
    for (unsigned bucket = TL_COST_COMMUNICATION;
         !what.waiting && anything_else && bucket <= TL_COST_COMPILES; bucket++)
        e.context.buckets_ns[bucket] = 0;
    add_left_over(&e);
    if (e.causes.count == 0 && (what.waiting || what.wall) && what.sign * c->wall_excess_ns > 0)
        add(&e, KIND(UNKNOWN), c->wall_excess_ns,
            "that no kernel, copy or idle time accounts for, as when streams overlap differently.");
    for (size_t i = 0; i < e.causes.count; i++)
        take_line_of_operator(e.causes.items[i]);
    tl_causes_sort(e.causes.items, e.causes.count);
    return e.causes;
}
