/* Tries each cause in the table of cause_rules.h that can be found without a base run. */
#include "analysis/why.h"

#include <math.h>
#include <string.h>

#include "analysis/cause_rules.h"
#include "analysis/host/report.h"
#include "analysis/operators/throughput.h"
#include "analysis/step_count.h"
#include "analysis/thresholds.h"

static int costliest_first(const void *a, const void *b)
{
    const tl_waste *x = *(tl_waste *const *)a, *y = *(tl_waste *const *)b;
    int order = TL_COMPARE(y->saving_ns, x->saving_ns);
    return order != 0 ? order : strcmp(x->text, y->text);
}

static bool knows_idle(const struct tl_profile_view *view)
{
    return !view->has_start_up && !view->idle_unknown && !view->only_totals;
}

static void add_notes(struct tl_arena *arena, const struct tl_profile_view *view,
                      tl_why_response *answer)
{
    if (view->operator_traces.count == 0)
        TL_APPEND(
            arena, answer, notes,
            "this run has no operators, so no kernel has a line, and recomputation and unfused "
            "operators were not looked for");
    else if (answer->share_attributed < TL_THRESHOLD.operators.attributed_share_min)
        TL_APPEND(arena, answer, notes,
                  tl_arena_printf(arena, "only %.0f %% of the kernel time has its operator",
                                  100 * answer->share_attributed));
    if (!knows_idle(view))
        TL_APPEND(arena, answer, notes,
                  "idle time was not judged: the run has start-up that could not be left out, "
                  "untimed launches, or no timeline");
    if (answer->host != NULL && answer->host->at_most)
        TL_APPEND(
            arena, answer, notes,
            "the job's work is not on PyTorch's default stream, so samples of its host do not "
            "show when the GPU was idle, and the causes of idle time are bounds");
}

void tl_why(struct tl_arena *arena, const struct tl_profile_view *view, tl_why_response *answer)
{
    bool marked = view->activity.steps > 0;
    struct tl_waste_context w = {.arena = arena,
                                 .view = view,
                                 .evidence = tl_evidence_of(view, 1, 1),
                                 .operators = tl_attribute_view(arena, view, NULL),
                                 .steps = tl_steps_of(view, marked),
                                 .answer = answer};
    w.claimed = tl_arena_alloc(arena, w.operators.count * sizeof *w.claimed);
    if (knows_idle(view)) {
        w.host = tl_idle_causes_of(view);
        w.stacks = tl_idle_stacks_of(arena, view);
        answer->host = tl_host_report_of(arena, view, w.steps);
    }
    /* Even kernels that are queued have a gap between them. */
    if (knows_idle(view))
        w.idle_ns = fmax(0, tl_profile_view_idle_ns(view) -
                                w.evidence.launches * TL_THRESHOLD.waste.queued_gap_ns);
    for (const struct tl_cause_rule *rule = TL_CAUSE_RULES; rule->kind != 0; rule++) {
        w.kind = rule->kind;
        if (rule->find_waste != NULL)
            rule->find_waste(&w);
    }
    tl_sort(answer->causes, answer->n_causes, sizeof *answer->causes, costliest_first);
    answer->run = view->run->name;
    answer->pace = tl_pace_of(arena, view, w.steps, marked);
    answer->throughput = tl_throughput_of(arena, view, &w.operators);
    answer->share_attributed = tl_attributed_share(&w.operators);
    add_notes(arena, view, answer);
}
