/* Builds the sentences that `tlens diff` and `tlens regressions` print. */
#include "cli/view/explanation.h"

#include <string.h>

#include "base/text.h"
#include "cli/view/notes.h"
#include "cli/view/print.h"
#include "cli/view/units.h"
#include "model/causes.h"
#include "model/names.h"

#define FORMAT(...) tl_arena_printf(arena, __VA_ARGS__)

enum { CAUSES_SHOWN_MAX = 3, REPLACEMENTS_SHOWN_MAX = 5, NAMES_SHOWN_MAX = 4 };

static const char *verdict_text(unsigned verdict)
{
    static const char *const VERDICTS[] = {"not comparable", "unchanged", "regressed", "improved"};
    return verdict < TL_COUNT(VERDICTS) ? VERDICTS[verdict] : "?";
}

static void add_fact(struct tl_arena *arena, struct tl_explanation *e, const char *name,
                     const char *text)
{
    if (*text != '\0')
        TL_ARENA_PUSH(arena, e->facts, e->n_facts, ((struct tl_fact){.name = name, .text = text}));
}

/* The collector lists causes in three groups: reasons for giving no verdict, causes with a cost,
 * and differences in setup. The first two are shown as causes, and the last as a fact. */
static void split_causes(struct tl_arena *arena, struct tl_explanation *e, char *const *causes,
                         size_t count, bool all)
{
    size_t leading = count, timed = 0;
    while (leading > 0 && tl_cause_is_of_setup(causes[leading - 1]))
        leading--;
    size_t shown = all ? leading : TL_MIN(leading, (size_t)CAUSES_SHOWN_MAX);
    for (size_t i = 0; i < shown; i++) {
        tl_strings_push(arena, &e->causes, causes[i]);
        timed += timed < e->n_costs && strcmp(causes[i], e->costs[timed]->text) == 0;
    }
    e->n_costs = timed;
    for (size_t i = leading; i < count; i++)
        tl_strings_push(arena, &e->setup, causes[i]);
    e->more = shown == leading ? ""
              : shown + 1 == leading
                  ? "There is 1 more cause; --all lists it."
                  : FORMAT("There are %zu more causes; --all lists them.", leading - shown);
}

static const char *labelled(struct tl_arena *arena, const char *run, tl_label *const *labels,
                            size_t count)
{
    return count > 0 ? FORMAT("%s (%s)", run, tl_format_labels(arena, labels, count)) : run;
}

/* The step time before and after, or "" if either is unknown. */
static const char *steps_text(struct tl_arena *arena, const tl_pace *was, const tl_pace *now)
{
    if (was == NULL || now == NULL || was->step_ns == 0 || now->step_ns == 0)
        return "";
    return FORMAT("%s → %s a step", tl_format_duration(arena, was->step_ns),
                  tl_format_duration(arena, now->step_ns));
}

static const char *ratio_text(struct tl_arena *arena, double ratio, double low, double high)
{
    return FORMAT("%.2f× (%.2f to %.2f)", ratio, low, high);
}

static const char *work_text(struct tl_arena *arena, const tl_diff_response *diff)
{
    const char *ratio =
        ratio_text(arena, diff->work_ratio, diff->work_ratio_low, diff->work_ratio_high);
    switch (diff->work_source) {
    case TL_PB(DIFF_RESPONSE__WORK_SOURCE__GRIDS):
        return FORMAT("%s a step, from the grids of kernels that both sides share", ratio);
    case TL_PB(DIFF_RESPONSE__WORK_SOURCE__SHAPES):
        return FORMAT("%s a step, from recorded shapes", ratio);
    case TL_PB(DIFF_RESPONSE__WORK_SOURCE__STATED):
        return FORMAT("%s a step, %s%s%sas the job states", ratio, *diff->work_unit ? "in " : "",
                      diff->work_unit, *diff->work_unit ? ", " : "");
    default:
        return "nothing tells how much a step does; tlens.step(work=N) would";
    }
}

static void add_figures(struct tl_arena *arena, struct tl_explanation *e,
                        const tl_diff_response *diff)
{
    struct tl_strings times = {0};
    if (diff->rated_case)
        tl_strings_push(
            arena, &times,
            FORMAT("wall %s", ratio_text(arena, diff->ratio, diff->ratio_low, diff->ratio_high)));
    if (diff->gpu_rated_case)
        tl_strings_push(arena, &times,
                        FORMAT("GPU %s", ratio_text(arena, diff->gpu_ratio, diff->gpu_ratio_low,
                                                    diff->gpu_ratio_high)));
    if (diff->pace != NULL && diff->base_pace != NULL && diff->pace->idle_case != 0)
        tl_strings_push(
            arena, &times,
            FORMAT("GPU idle %s → %s%s%s", tl_format_share(arena, diff->base_pace->idle_share),
                   tl_format_share(arena, diff->pace->idle_share), diff->n_kinds > 0 ? " in " : "",
                   diff->n_kinds > 0 ? diff->kinds[0]->name : ""));
    add_fact(arena, e, "time", tl_join(arena, times.items, times.count));
    if (diff->work_rated_case)
        add_fact(arena, e, "work", work_text(arena, diff));
    for (size_t i = 0; i < diff->n_kinds; i++) {
        const tl_step_kind_diff *kind = diff->kinds[i];
        const char *steps = steps_text(arena, kind->base_pace, kind->pace);
        add_fact(
            arena, e, kind->name,
            FORMAT("%s, with %.2f× the wall time and %.2f× the GPU time (%s%swork %.2f×); %s of "
                   "the run",
                   verdict_text(kind->verdict), kind->ratio, kind->gpu_ratio, steps,
                   *steps != '\0' ? "; " : "", kind->work_ratio,
                   tl_format_share(arena, kind->share)));
    }
}

static const char *account_text(struct tl_arena *arena, const tl_account *a)
{
    const struct {
        const char *name;
        int64_t time_ns;
    } parts[] = {{"kernels", a->kernels_ns},
                 {"new", a->new_ns},
                 {"gone", a->gone_ns},
                 {"launches", a->launches_ns},
                 {"communication", a->communication_ns},
                 {"copies", a->copies_ns},
                 {"idle", a->idle_ns},
                 {"compiles", a->compile_ns},
                 {"unexplained", a->rest_ns}};
    struct tl_strings shown = {0};
    for (size_t i = 0; i < TL_COUNT(parts); i++)
        if (parts[i].time_ns != 0)
            tl_strings_push(
                arena, &shown,
                FORMAT("%s %s", parts[i].name, tl_format_change(arena, parts[i].time_ns)));
    return FORMAT("%s → %s for the run's work%s%s", tl_format_duration(arena, a->base_ns),
                  tl_format_duration(arena, a->run_ns), shown.count > 0 ? ": " : "",
                  tl_join(arena, shown.items, shown.count));
}

static const char *some_names(struct tl_arena *arena, char *const *all, size_t count)
{
    struct tl_strings names = {0};
    for (size_t i = 0; i < TL_MIN(count, (size_t)NAMES_SHOWN_MAX); i++)
        tl_strings_push(arena, &names, all[i]);
    tl_names_shorten(arena, &names);
    const char *list = tl_join(arena, names.items, names.count);
    return count > names.count ? FORMAT("%s and %zu more", list, count - names.count) : list;
}

static void add_detailed_facts(struct tl_arena *arena, struct tl_explanation *e,
                               const tl_diff_response *diff)
{
    if (diff->account != NULL) {
        add_fact(arena, e, "in all", account_text(arena, diff->account));
        add_fact(arena, e, "compared",
                 FORMAT("%s of kernel time, kernel by kernel",
                        tl_format_share(arena, diff->share_compared)));
    }
    for (size_t i = 0; i < TL_MIN(diff->n_replacements, (size_t)REPLACEMENTS_SHOWN_MAX); i++) {
        const tl_replacement *r = diff->replacements[i];
        add_fact(arena, e, "replaced",
                 FORMAT("%s by %s: %s in all", some_names(arena, r->gone, r->n_gone),
                        some_names(arena, r->new_, r->n_new_),
                        tl_format_change(arena, r->cost_ns)));
    }
    if (diff->n_replacements > REPLACEMENTS_SHOWN_MAX)
        add_fact(
            arena, e, "replaced",
            FORMAT("%zu more, which --json lists", diff->n_replacements - REPLACEMENTS_SHOWN_MAX));
}

struct tl_explanation tl_explain_diff(struct tl_arena *arena, const tl_diff_response *diff,
                                      bool all)
{
    struct tl_explanation e = {.costs = diff->costs, .n_costs = diff->n_costs};
    const char *summary =
        *diff->summary != '\0' ? diff->summary : steps_text(arena, diff->base_pace, diff->pace);
    e.headline = FORMAT("%s%s%s", diff->checked ? "checked" : verdict_text(diff->verdict),
                        *summary != '\0' ? ": " : "", summary);
    split_causes(arena, &e, diff->causes, diff->n_causes, all);
    add_fact(arena, &e, "run",
             FORMAT("%s%s%s", labelled(arena, diff->run, diff->labels, diff->n_labels),
                    diff->n_bases > 0 ? ", against " : "",
                    tl_join(arena, diff->bases, diff->n_bases)));
    add_fact(arena, &e, "changed", tl_text_join(arena, e.setup.items, e.setup.count, "; "));
    add_figures(arena, &e, diff);
    if (all)
        add_detailed_facts(arena, &e, diff);
    return e;
}

struct tl_explanation tl_explain_regression(struct tl_arena *arena, const tl_regression *r,
                                            bool all)
{
    struct tl_explanation e = {.costs = r->costs, .n_costs = r->n_costs};
    const char *run = labelled(arena, r->run, r->labels, r->n_labels);
    const char *since =
        r->kind == TL_PB(REGRESSION__KIND__WITHIN_RUN)
            ? FORMAT("since %s in run %s", tl_format_instant(arena, r->start_ns), run)
            : FORMAT("%ssince run %s", r->kind == TL_PB(REGRESSION__KIND__CREEP) ? "creeping " : "",
                     run);
    e.headline = FORMAT("%s: %.2f× the %s for the same work, %s", r->job, 1 + r->cost_share,
                        tl_regression_is_of_gpu_time(r) ? "GPU time" : "time", since);
    split_causes(arena, &e, r->causes, r->n_causes, all);
    add_fact(arena, &e, "against", tl_join(arena, r->bases, r->n_bases));
    if (r->kind == TL_PB(REGRESSION__KIND__BETWEEN_RUNS) && *r->measured_run != '\0' &&
        strcmp(r->measured_run, r->run) != 0)
        add_fact(arena, &e, "measured",
                 FORMAT("in %s; %s was slower still", r->measured_run, r->run));
    if (strcmp(r->latest_run, r->run) != 0)
        add_fact(arena, &e, "still in", r->latest_run);
    add_fact(arena, &e, "changed", tl_text_join(arena, e.setup.items, e.setup.count, "; "));
    return e;
}

static bool is_of_setup(const struct tl_explanation *e, const char *cause)
{
    for (size_t i = 0; i < e->setup.count; i++)
        if (strcmp(e->setup.items[i], cause) == 0)
            return true;
    return false;
}

const char *tl_explain_kernel(struct tl_arena *arena, const struct tl_explanation *e,
                              const tl_kernel_diff *row, const char *name)
{
    static const char *const PAIRINGS[] = {"",     "build",   "content", "name and resources",
                                           "name", "operator"};
    const char *explained = "";
    for (size_t i = 0; i < e->n_costs; i++)
        if (e->costs[i]->kind == TL_PB(CAUSE__KIND__KERNEL) && e->costs[i]->cost_ns == row->cost_ns)
            explained = e->costs[i]->text;
    struct tl_strings parts = {0};
    bool partly_explained = false;
    for (size_t i = 0; i < row->n_causes; i++)
        if (strstr(explained, row->causes[i]) != NULL)
            partly_explained = true;
        else if (!is_of_setup(e, row->causes[i]))
            tl_strings_push(arena, &parts, row->causes[i]);
    if (row->paired_by > 0 && row->paired_by < TL_COUNT(PAIRINGS) &&
        strcmp(row->name, row->base_name) != 0)
        tl_strings_push(arena, &parts,
                        FORMAT("was %s, paired by %s", some_names(arena, &row->base_name, 1),
                               PAIRINGS[row->paired_by]));
    if (parts.count == 0)
        return "";
    return FORMAT("%s%s: %s", name, partly_explained ? ", also" : "",
                  tl_text_join(arena, parts.items, parts.count, "; "));
}
