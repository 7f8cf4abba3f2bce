/* Helpers that the rules in waste_in_kernels.c and waste_in_waiting.c share. */
#include "analysis/waste_rules.h"

#include <math.h>

#include "analysis/thresholds.h"
#include "base/quantity.h"

#define SAY(...) tl_arena_printf(w->arena, __VA_ARGS__)

/* Of a group with several modules or lines, the costliest stands for all. */
static tl_operator_row *row_of(const struct tl_waste_context *w,
                               const struct tl_operator_group *group, bool *is_part)
{
    tl_operator_row *row = tl_operator_group_row(w->arena, group, w->operators.gpu_ns);
    const tl_operator *main = group->costliest->op;
    *is_part = *row->module == '\0' && *main->module != '\0';
    row->module = main->module;
    row->file = main->file;
    row->line = main->line;
    row->function = main->function;
    return row;
}

bool tl_waste_add(struct tl_waste_context *w, struct tl_found_waste found)
{
    double wall_ns = fmax(tl_profile_view_wall_ns(w->view), tl_profile_view_gpu_ns(w->view));
    if (found.saving_ns < TL_THRESHOLD.waste.share_min * wall_ns)
        return false;
    tl_waste *waste = TL_NEW(w->arena, waste);
    bool is_part = false;
    waste->kind = w->kind;
    waste->saving_ns = (uint64_t)llround(found.saving_ns);
    waste->step_ns = w->steps > 0 ? (uint64_t)llround(found.saving_ns / w->steps) : 0;
    waste->cost_share = found.saving_ns / wall_ns;
    /* Where the GPU waits for the host, faster kernels may only make it wait longer. */
    waste->at_most =
        found.bound == TL_AT_MOST ||
        (!found.frees_host &&
         tl_profile_view_idle_ns(w->view) > TL_THRESHOLD.verdict.host_bound_idle_share * wall_ns);
    waste->at_least = found.bound == TL_AT_LEAST && !waste->at_most;
    if (found.where != NULL && found.where->count > 0)
        waste->op = row_of(w, found.where, &is_part);
    if (waste->op != NULL || found.line != NULL) {
        waste->file = waste->op != NULL ? waste->op->file : found.line->file;
        waste->line = waste->op != NULL ? waste->op->line : found.line->line;
    }
    const char *where = waste->op != NULL ? tl_operator_text_with_shape(w->arena, waste->op) : "";
    waste->remedy = (char *)found.remedy;
    waste->text =
        SAY("%s%s%s (%.0f %%) %s%s%s.",
            waste->at_most    ? "Up to "
            : waste->at_least ? "At least "
                              : "",
            tl_duration_text(w->arena, found.saving_ns / (w->steps > 0 ? w->steps : 1), "µs"),
            w->steps > 0 ? " a step" : "", 100 * waste->cost_share, found.what,
            *where == '\0' ? ""
            : is_part      ? ", such as "
                           : ": ",
            where);
    TL_APPEND(w->arena, w->answer, causes, waste);
    return true;
}

const struct tl_operator_group *tl_waste_main_launcher(
    const struct tl_waste_context *w,
    bool (*takes)(const void *, const tl_operator *, const struct tl_kernel_total *))
{
    struct tl_attribution found = tl_attribute_view(
        w->arena, w->view, &(struct tl_launch_filter){.takes = takes, .names_kernels = true});
    struct tl_operator_groups groups =
        tl_operator_groups_of(w->arena, found.calls, found.count, TL_OPERATORS_BY_LINE);
    return groups.count > 0 ? groups.items[0] : NULL;
}
