/* A group's key is a hash of all that it is grouped by. */
#include "analysis/operators/groups.h"

#include <math.h>
#include <string.h>

#include "analysis/thresholds.h"
#include "base/hash.h"
#include "base/text.h"

static char *shape_of(struct tl_arena *arena, const struct tl_call_time *call)
{
    return tl_operator_shape_text(arena, call->op, call->call, call->kernel->name,
                                  call->kernel->type);
}

static uint64_t key_of(struct tl_arena *arena, const struct tl_call_time *call, unsigned by)
{
    const tl_operator *op = call->op;
    bool by_function = (by & TL_OPERATORS_BY_OWNER) && *op->module == '\0';
    const char *texts[] = {
        by & TL_OPERATORS_BY_NAME ? op->name : "",
        by & (TL_OPERATORS_BY_MODULE | TL_OPERATORS_BY_OWNER) ? op->module : "",
        by & TL_OPERATORS_BY_LINE ? op->file : "",
        by & TL_OPERATORS_BY_SHAPE ? shape_of(arena, call) : "",
        by_function ? op->function : "",
    };
    uint64_t numbers[] = {by & TL_OPERATORS_BY_LINE ? op->line : 0,
                          by & TL_OPERATORS_BY_PHASE ? (uint64_t)op->phase : 0};
    uint64_t key = tl_hash(0, numbers, sizeof numbers);
    for (size_t i = 0; i < TL_COUNT(texts); i++)
        key = tl_hash_text(key, texts[i]);
    return key;
}

static void add_known(double *sum, double *known_ns, double each, const struct tl_call_time *call)
{
    *sum += each * call->count;
    *known_ns += each > 0 ? call->total_ns : 0;
}

/* Of one operator's calls, one whose inputs were kept goes before the sum of the rest. */
static bool stands_better_for(const struct tl_call_time *call, const struct tl_call_time *other)
{
    bool has_inputs = call->call->n_inputs > 0;
    if (call->op == other->op && has_inputs != (other->call->n_inputs > 0))
        return has_inputs;
    return call->total_ns > other->total_ns;
}

void tl_operator_group_add(struct tl_arena *arena, struct tl_operator_group *group,
                           const struct tl_call_time *call)
{
    TL_ARENA_PUSH(arena, group->calls, group->count, call);
    if (group->costliest == NULL || stands_better_for(call, group->costliest))
        group->costliest = call;
    group->calls_made += call->count;
    group->launches += call->launches;
    group->total_ns += call->total_ns;
    group->inferred_ns += call->inferred_ns;
    /* A copy has no FLOPs, and that is known. */
    group->flops += call->work.flops * call->count;
    group->flops_ns += call->work.elements > 0 ? call->total_ns : 0;
    add_known(&group->bytes, &group->bytes_ns, call->work.bytes, call);
    add_known(&group->size, &group->size_ns,
              call->work.multiplies ? call->work.flops : call->work.elements, call);
    add_known(&group->peak_ns, &group->peak_known_ns, call->peak_ns, call);
}

static int costliest_first(const void *a, const void *b)
{
    const struct tl_operator_group *x = *(struct tl_operator_group *const *)a,
                                   *y = *(struct tl_operator_group *const *)b;
    int order = TL_COMPARE(y->total_ns, x->total_ns);
    return order != 0 ? order : TL_COMPARE(x->key, y->key);
}

struct tl_operator_groups tl_operator_groups_of(struct tl_arena *arena,
                                                const struct tl_call_time *calls, size_t count,
                                                unsigned by)
{
    struct tl_operator_groups groups = {0};
    struct tl_map by_key = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t key = key_of(arena, &calls[i], by);
        struct tl_operator_group *group = tl_map_entry(&by_key, key, arena, sizeof *group);
        if (group->count == 0)
            TL_ARENA_PUSH(arena, groups.items, groups.count, group);
        group->key = key;
        tl_operator_group_add(arena, group, &calls[i]);
    }
    tl_map_free(&by_key);
    tl_sort(groups.items, groups.count, sizeof *groups.items, costliest_first);
    return groups;
}

static void keep_if_same(char **kept, const char *other)
{
    if (strcmp(*kept, other) != 0)
        *kept = "";
}

static void name_row(tl_operator_row *row, const struct tl_operator_group *group)
{
    const tl_operator *first = group->costliest->op;
    row->name = first->name;
    row->caller = first->caller;
    row->phase = (char *)tl_operator_phase_name(first->phase);
    row->module = first->module;
    row->file = first->file;
    row->function = first->function;
    for (size_t i = 0; i < group->count; i++) {
        const tl_operator *op = group->calls[i]->op;
        keep_if_same(&row->name, op->name);
        keep_if_same(&row->caller, op->caller);
        keep_if_same(&row->phase, tl_operator_phase_name(op->phase));
        keep_if_same(&row->module, op->module);
        keep_if_same(&row->file, op->line == first->line ? op->file : "");
        keep_if_same(&row->function, op->function);
    }
    row->line = *row->file != '\0' ? first->line : 0;
}

static double over_known_time(double sum, double known_ns, const struct tl_operator_group *group)
{
    bool is_known = known_ns >= TL_THRESHOLD.operators.work_known_share_min * group->total_ns;
    return is_known && known_ns > 0 ? sum / known_ns : 0;
}

tl_operator_row *tl_operator_group_row(struct tl_arena *arena,
                                       const struct tl_operator_group *group, double gpu_ns)
{
    tl_operator_row *row = TL_NEW(arena, operator_row);
    name_row(row, group);
    row->shape = *row->name != '\0' ? shape_of(arena, group->costliest) : "";
    row->kernel = (char *)group->costliest->kernel->name;
    row->class_ = (char *)tl_class_name(group->costliest->kernel->type.class);
    row->calls = (uint64_t)llround(group->calls_made);
    row->launches = (uint64_t)llround(group->launches);
    row->total_ns = (uint64_t)llround(group->total_ns);
    row->inferred_ns = (uint64_t)llround(group->inferred_ns);
    row->share = group->total_ns / fmax(1, gpu_ns);
    row->flops_per_s = 1e9 * over_known_time(group->flops, group->flops_ns, group);
    row->bytes_per_s = 1e9 * over_known_time(group->bytes, group->bytes_ns, group);
    row->share_of_peak = over_known_time(group->peak_ns, group->peak_known_ns, group);
    return row;
}
