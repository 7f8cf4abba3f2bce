/* A change in an operator's time is split into a change in its speed, which is its time for the
 * same FLOPs or elements, and a change in how much of it there is. */
#include "analysis/operators/changes.h"

#include <math.h>

#include "analysis/thresholds.h"

#define VERDICT(name) TL_PB(OPERATOR_DIFF__VERDICT__##name)

struct sides {
    struct tl_attribution base, run;
    struct tl_operator_groups of_base, of_run;
    struct tl_map base_by_key;
};

/* Groups both sides, and returns the share of the run's time that finds its like in the base. */
static double group_by(struct tl_arena *arena, struct sides *s, unsigned by)
{
    s->of_base = tl_operator_groups_of(arena, s->base.calls, s->base.count, by);
    s->of_run = tl_operator_groups_of(arena, s->run.calls, s->run.count, by);
    tl_map_free(&s->base_by_key);
    for (size_t i = 0; i < s->of_base.count; i++)
        tl_map_put(&s->base_by_key, s->of_base.items[i]->key, s->of_base.items[i]);
    double paired_ns = 0;
    for (size_t i = 0; i < s->of_run.count; i++)
        if (tl_map_get(&s->base_by_key, s->of_run.items[i]->key) != NULL)
            paired_ns += s->of_run.items[i]->total_ns;
    return paired_ns / fmax(1, s->run.gpu_ns);
}

/* Kernels that no trace saw ran on other sizes than those that it recorded. */
static bool knows_size(const struct tl_operator_group *group)
{
    return group->size > 0 &&
           group->inferred_ns <= TL_THRESHOLD.operators.inferred_share_max * group->total_ns;
}

/* Without shapes, as for a Triton kernel, a call is taken to grow as the job's work does. */
static double speed_ratio(const struct tl_comparison *c, const struct tl_operator_group *run,
                          const struct tl_operator_group *base)
{
    /* A call on far smaller tensors is bound by its launch, and says nothing of the speed. */
    double growth = run->size / run->calls_made * base->calls_made / base->size;
    if (knows_size(run) && knows_size(base) &&
        fabs(log(growth)) < log(TL_THRESHOLD.operators.size_ratio_max))
        return run->size_ns / run->size * base->size / base->size_ns;
    double launches = run->launches / fmax(1e-9, base->launches);
    return run->total_ns / base->total_ns / fmax(1e-9, launches * c->work.size);
}

static tl_operator_verdict verdict_of(const struct tl_comparison *c, const tl_operator_diff *row)
{
    bool is_ragged = c->pairs.run->ragged || c->pairs.base->ragged;
    double least =
        log(is_ragged ? TL_THRESHOLD.operators.ragged_ratio_min : TL_THRESHOLD.operators.ratio_min);
    if (!c->same_hardware)
        return VERDICT(NOT_COMPARABLE);
    if (row->in_run == NULL || row->in_base == NULL)
        return row->in_run != NULL ? VERDICT(NEW) : VERDICT(GONE);
    double speed = log(row->ratio), work = log(row->work_ratio);
    if (fabs((double)row->cost_ns) < TL_THRESHOLD.operators.cost_share_min * c->base_gpu_ns ||
        fabs(speed + work) < least)
        return VERDICT(SAME);
    if (row->cost_ns > 0)
        return speed > work ? VERDICT(SLOWER) : VERDICT(MORE);
    return speed < work ? VERDICT(FASTER) : VERDICT(LESS);
}

static struct tl_operator_change change_of(struct tl_arena *arena, const struct tl_comparison *c,
                                           const struct sides *s,
                                           const struct tl_operator_group *run,
                                           const struct tl_operator_group *base)
{
    tl_operator_diff *row = TL_NEW(arena, operator_diff);
    /* An optimizer works on the weights, whatever the size of the batch. */
    bool is_fixed = base != NULL && base->costliest->op->phase == TL_PB(OPERATOR__PHASE__OPTIMIZER);
    double base_ns =
        base == NULL ? 0 : base->total_ns * (is_fixed ? c->work.passes : tl_work_in_all(&c->work));
    double cost_ns = (run != NULL ? run->total_ns : 0) - base_ns;
    row->in_run = run != NULL ? tl_operator_group_row(arena, run, s->run.gpu_ns) : NULL;
    row->in_base = base != NULL ? tl_operator_group_row(arena, base, s->base.gpu_ns) : NULL;
    row->cost_ns = llround(cost_ns);
    row->step_ns = c->work.steps > 0 ? llround(cost_ns / c->work.steps) : 0;
    if (run != NULL && base != NULL) {
        row->ratio = speed_ratio(c, run, base);
        row->work_ratio = run->total_ns / base_ns / row->ratio;
    }
    row->verdict = verdict_of(c, row);
    return (struct tl_operator_change){.run = run, .base = base, .row = row};
}

const struct tl_operator_group *tl_operator_change_group(const struct tl_operator_change *change)
{
    return change->run != NULL ? change->run : change->base;
}

static int most_added_first(const void *a, const void *b)
{
    const struct tl_operator_change *x = a, *y = b;
    int order = TL_COMPARE(y->row->cost_ns, x->row->cost_ns);
    return order != 0
               ? order
               : TL_COMPARE(tl_operator_change_group(x)->key, tl_operator_change_group(y)->key);
}

struct tl_operator_changes tl_operator_changes_of(struct tl_arena *arena,
                                                  const struct tl_comparison *c)
{
    struct tl_operator_changes changes = {0};
    if (c->pairs.base->operator_traces.count == 0 || c->pairs.run->operator_traces.count == 0)
        return changes;
    struct sides s = {.base = tl_attribute_view(arena, c->pairs.base, NULL),
                      .run = tl_attribute_view(arena, c->pairs.run, NULL)};
    if (fmin(tl_attributed_share(&s.base), tl_attributed_share(&s.run)) <
        TL_THRESHOLD.operators.attributed_share_min)
        return changes;
    /* A side may have withheld its modules, or be an imported trace, which names them otherwise. */
    unsigned by = TL_OPERATORS_BY_NAME | TL_OPERATORS_BY_PHASE;
    double by_names = group_by(arena, &s, by);
    if (group_by(arena, &s, by | TL_OPERATORS_BY_OWNER) < by_names / 2)
        group_by(arena, &s, by);
    struct tl_map paired = {0};
    for (size_t i = 0; i < s.of_run.count; i++) {
        struct tl_operator_group *run = s.of_run.items[i];
        tl_map_put(&paired, run->key, run);
        TL_ARENA_PUSH(arena, changes.items, changes.count,
                      change_of(arena, c, &s, run, tl_map_get(&s.base_by_key, run->key)));
    }
    for (size_t i = 0; i < s.of_base.count; i++)
        if (tl_map_get(&paired, s.of_base.items[i]->key) == NULL)
            TL_ARENA_PUSH(arena, changes.items, changes.count,
                          change_of(arena, c, &s, NULL, s.of_base.items[i]));
    tl_map_free(&paired);
    tl_map_free(&s.base_by_key);
    tl_sort(changes.items, changes.count, sizeof *changes.items, most_added_first);
    return changes;
}
