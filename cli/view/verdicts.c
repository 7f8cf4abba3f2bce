#include "cli/view/verdicts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/view/finding.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/prose.h"
#include "cli/view/units.h"
#include "trace/names.h"

#define VERDICT(name) TL_PB(KERNEL_DIFF__VERDICT__##name)

enum { KERNELS_SHOWN_MAX = 15, REPLACEMENTS_SHOWN_MAX = 5, NAME_COLUMNS_MAX = 64 };

static const char *const VERDICTS[] = {"not comparable", "unchanged", "regressed", "improved"};

static const char *signed_time(struct tl_arena *arena, int64_t time_ns)
{
    return tl_arena_printf(arena, "%c%s", time_ns < 0 ? '-' : '+',
                           tl_show_duration(arena, (uint64_t)llabs(time_ns)));
}

static struct tl_strings short_names(struct tl_arena *arena, tl_kernel_diff *const *rows,
                                     size_t count)
{
    struct tl_strings names = {0};
    for (size_t i = 0; i < count; i++)
        tl_strings_push(arena, &names, rows[i]->name);
    tl_names_shorten(arena, &names);
    return names;
}

static const char *finding_of(struct tl_arena *arena, const tl_kernel_diff *row)
{
    const char *cost =
        tl_arena_printf(arena, "(%s, %s of GPU time)", signed_time(arena, row->cost_ns),
                        tl_show_share(arena, fabs(row->cost_share)));
    switch (row->verdict) {
    case VERDICT(SLOWER):
        return tl_arena_printf(arena, "%.2f× slower %s", row->ratio, cost);
    case VERDICT(FASTER):
        return tl_arena_printf(arena, "%.2f× faster %s", 1 / row->ratio, cost);
    case VERDICT(NEW):
    case VERDICT(GONE):
        return tl_arena_printf(arena, "%s %s", row->verdict == VERDICT(NEW) ? "new" : "gone", cost);
    case VERDICT(SAME):
        return tl_arena_printf(arena, "same at %.2f× (%.2f× would have shown)", row->ratio,
                               row->detectable);
    default:
        return row->rated_case ? tl_arena_printf(arena, "not comparable, %.2f×", row->ratio)
                               : "not comparable: no like work";
    }
}

static const char *remarks_of(struct tl_arena *arena, const tl_kernel_diff *row)
{
    static const char *const PAIRINGS[] = {"", "build", "content", "name and resources", "name"};
    struct tl_buf text = {0};
    if (row->verdict == VERDICT(SLOWER) || row->verdict == VERDICT(FASTER))
        tl_buf_printf(&text, "  ratio %.3f to %.3f", row->ratio_low, row->ratio_high);
    if (llabs(row->launches_cost_ns) > llabs(row->cost_ns))
        tl_buf_printf(&text, "  %s through other launches",
                      signed_time(arena, row->launches_cost_ns));
    if (row->paired_by > 0 && row->paired_by < TL_COUNT(PAIRINGS) &&
        strcmp(row->name, row->base_name) != 0)
        tl_buf_printf(&text, "  was %s, by %s", row->base_name, PAIRINGS[row->paired_by]);
    tl_buf_text(&text, row->allowed && row->cost_ns > 0 ? "  allowed" : "");
    return tl_buf_finish(&text, arena);
}

static bool is_news(const tl_diff_response *diff, const tl_kernel_diff *row)
{
    static const double SHARE_MIN = 0.001;
    if (row->verdict == VERDICT(SAME) || row->verdict == VERDICT(NOT_COMPARABLE))
        return row->changed || row->unjudged || diff->account == NULL ||
               (double)llabs(row->launches_cost_ns) >
                   5 * SHARE_MIN * (double)diff->account->base_ns;
    return fabs(row->cost_share) >= SHARE_MIN;
}

static int largest_first(const void *a, const void *b)
{
    const tl_kernel_diff *x = *(tl_kernel_diff *const *)a, *y = *(tl_kernel_diff *const *)b;
    int order = TL_COMPARE(llabs(y->cost_ns + y->launches_cost_ns),
                           llabs(x->cost_ns + x->launches_cost_ns));
    return order != 0 ? order : strcmp(x->name, y->name);
}

struct chosen {
    tl_kernel_diff **rows;
    size_t count, left_out;
};

/* Without a limit: every slower kernel, and the largest of the other news. */
static struct chosen choose(struct tl_arena *arena, const tl_diff_response *diff,
                            struct tl_diff_view view)
{
    struct chosen c = {tl_arena_copy(arena, diff->kernels, diff->n_kernels * sizeof *c.rows)};
    tl_sort(c.rows, diff->n_kernels, sizeof *c.rows, largest_first);
    for (size_t i = 0; i < diff->n_kernels; i++) {
        tl_kernel_diff *row = c.rows[i];
        bool alike = row->verdict == VERDICT(SAME) || row->verdict == VERDICT(NOT_COMPARABLE);
        if (alike && !view.all && !is_news(diff, row))
            continue;
        bool fits = view.limit != TL_LIMIT_UNSET
                        ? view.limit == 0 || c.count < view.limit
                        : view.all || row->verdict == VERDICT(SLOWER) ||
                              (c.count < KERNELS_SHOWN_MAX && is_news(diff, row));
        if (fits)
            c.rows[c.count++] = row;
        else
            c.left_out++;
    }
    return c;
}

static void print_kernels(struct tl_arena *arena, tl_kernel_diff *const *rows, size_t count,
                          const char *since)
{
    struct tl_strings names = short_names(arena, rows, count);
    int width = 0;
    for (size_t i = 0; i < count; i++)
        width = TL_MAX(width, (int)TL_MIN(strlen(names.items[i]), (size_t)NAME_COLUMNS_MAX));
    for (size_t i = 0; i < count; i++) {
        tl_print_line("%-*s  %s%s", width, names.items[i], finding_of(arena, rows[i]),
                      *since != '\0' ? since : remarks_of(arena, rows[i]));
        if (rows[i]->n_causes > 0)
            tl_print_line("  %s", tl_text_join(arena, rows[i]->causes, rows[i]->n_causes, "; "));
        if (*rows[i]->ir_diff != '\0')
            tl_print_block(arena, rows[i]->ir_diff);
    }
}

static const char *labelled(struct tl_arena *arena, const char *run, tl_label *const *labels,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        run = tl_arena_printf(arena, "%s, %s %s", run, labels[i]->key, labels[i]->value);
    return run;
}

static const char *account_of(struct tl_arena *arena, const tl_account *a)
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
            tl_strings_push(arena, &shown,
                            tl_arena_printf(arena, "%s %s", parts[i].name,
                                            signed_time(arena, parts[i].time_ns)));
    return tl_arena_printf(arena, "The same work took %s, against %s%s%s.",
                           tl_show_duration(arena, a->run_ns), tl_show_duration(arena, a->base_ns),
                           shown.count > 0 ? ": " : "", tl_join(arena, shown.items, shown.count));
}

static const char *some_names(struct tl_arena *arena, char *const *all, size_t count)
{
    enum { SHOWN_MAX = 4 };
    struct tl_strings names = {0};
    for (size_t i = 0; i < TL_MIN(count, (size_t)SHOWN_MAX); i++)
        tl_strings_push(arena, &names, all[i]);
    tl_names_shorten(arena, &names);
    return tl_arena_printf(arena, "%s%s", tl_join(arena, names.items, names.count),
                           count > SHOWN_MAX ? ", ..." : "");
}

/* Sentences that follow the kernels. */
static struct tl_strings summary_of(struct tl_arena *arena, const tl_diff_response *diff,
                                    size_t left_out)
{
    struct tl_strings lines = {0};
    if (left_out > 0)
        tl_strings_push(arena, &lines,
                        tl_arena_printf(arena, "%s not listed; --limit 0 shows all.",
                                        tl_show_counted(arena, left_out, "smaller change is",
                                                        "smaller changes are")));
    for (size_t i = 0; i < TL_MIN(diff->n_replacements, (size_t)REPLACEMENTS_SHOWN_MAX); i++) {
        const tl_replacement *r = diff->replacements[i];
        tl_strings_push(
            arena, &lines,
            tl_arena_printf(arena, "%s (%s) became %zu (%s): %s%s.",
                            tl_show_counted(arena, r->n_gone, "kernel", "kernels"),
                            some_names(arena, r->gone, r->n_gone), r->n_new_,
                            some_names(arena, r->new_, r->n_new_),
                            signed_time(arena, r->cost_ns / (int64_t)TL_MAX(diff->steps, 1)),
                            diff->steps > 0 ? " a step" : ""));
    }
    const tl_kernel_diff *largest = NULL;
    size_t same = 0;
    for (size_t i = 0; i < diff->n_kernels; i++) {
        const tl_kernel_diff *row = diff->kernels[i];
        same += row->verdict == VERDICT(SAME);
        if (row->verdict == VERDICT(SAME) && (largest == NULL || row->total_ns > largest->total_ns))
            largest = row;
    }
    if (largest != NULL)
        tl_strings_push(arena, &lines,
                        tl_arena_printf(arena,
                                        "%s the same; in the largest, %.2f× would have shown. %s "
                                        "of kernel time was compared.",
                                        tl_show_counted(arena, same, "kernel is", "kernels are"),
                                        largest->detectable,
                                        tl_show_share(arena, diff->share_compared)));
    if (diff->account != NULL)
        tl_strings_push(arena, &lines, account_of(arena, diff->account));
    return lines;
}

static const char *headline_of(struct tl_arena *arena, const tl_diff_response *diff)
{
    return tl_arena_printf(arena, "%s: %s%s%s",
                           diff->checked                        ? "checked"
                           : diff->verdict < TL_COUNT(VERDICTS) ? VERDICTS[diff->verdict]
                                                                : "?",
                           labelled(arena, diff->run, diff->labels, diff->n_labels),
                           diff->n_bases > 0 ? ", against " : "",
                           tl_join(arena, diff->bases, diff->n_bases));
}

/* Or "". */
static const char *pace_of(struct tl_arena *arena, const tl_diff_response *diff)
{
    const tl_pace *was = diff->base_pace, *now = diff->pace;
    struct tl_strings parts = {0};
    if (was != NULL && now != NULL && was->step_ns > 0 && now->step_ns > 0)
        tl_strings_push(arena, &parts,
                        tl_arena_printf(arena, "step time %s → %s (%+.1f %%)",
                                        tl_show_duration(arena, was->step_ns),
                                        tl_show_duration(arena, now->step_ns),
                                        100 * ((double)now->step_ns / (double)was->step_ns - 1)));
    if (was != NULL && now != NULL && now->idle_case != 0)
        tl_strings_push(arena, &parts,
                        tl_arena_printf(arena, "GPU idle %s → %s",
                                        tl_show_share(arena, was->idle_share),
                                        tl_show_share(arena, now->idle_share)));
    return tl_text_join(arena, parts.items, parts.count, "; ");
}

static struct tl_strings findings_of(struct tl_arena *arena, const tl_diff_response *diff)
{
    struct tl_strings lines = {0};
    for (size_t i = 0; i < diff->n_findings; i++)
        tl_strings_push(arena, &lines, tl_show_finding(arena, diff->findings[i]));
    return lines;
}

void tl_print_diff(struct tl_arena *arena, const tl_diff_response *diff, struct tl_diff_view view)
{
    tl_print_line("%s", headline_of(arena, diff));
    if (*pace_of(arena, diff) != '\0')
        tl_print_line("  %s", pace_of(arena, diff));
    for (size_t i = 0; i < diff->n_causes; i++)
        tl_print_line("  %s", diff->causes[i]);
    struct chosen chosen = choose(arena, diff, view);
    if (chosen.count > 0)
        putchar('\n');
    print_kernels(arena, chosen.rows, chosen.count, "");
    struct tl_strings lines = summary_of(arena, diff, chosen.left_out);
    if (lines.count > 0)
        putchar('\n');
    for (size_t i = 0; i < lines.count; i++)
        tl_print_line("%s", lines.items[i]);
    lines = findings_of(arena, diff);
    if (lines.count > 0)
        tl_print_heading("Findings");
    for (size_t i = 0; i < lines.count; i++)
        tl_print_line("  %s", lines.items[i]);
}

/* So that no name becomes markup, a link or a mention. */
static const char *escaped(struct tl_arena *arena, const char *text)
{
    struct tl_buf out = {0};
    for (const char *at = tl_text_defuse(tl_arena_strdup(arena, text), ""); *at != '\0'; at++) {
        if (strchr("\\`*_[]<>|~&#!$", *at) != NULL)
            tl_buf_byte(&out, '\\');
        tl_buf_byte(&out, (uint8_t)*at);
        if (*at == '@' || (*at == ':' && at[1] == '/'))
            tl_buf_text(&out, "&#8203;");
    }
    return tl_buf_finish(&out, arena);
}

void tl_print_diff_markdown(struct tl_arena *arena, const tl_diff_response *diff,
                            struct tl_diff_view view)
{
    printf("### %s\n\n", escaped(arena, headline_of(arena, diff)));
    if (*pace_of(arena, diff) != '\0')
        printf("%s\n\n", pace_of(arena, diff));
    for (size_t i = 0; i < diff->n_causes; i++)
        printf("- %s\n%s", escaped(arena, diff->causes[i]), i + 1 == diff->n_causes ? "\n" : "");
    struct chosen chosen = choose(arena, diff, view);
    tl_kernel_diff **rows = chosen.rows;
    size_t count = chosen.count;
    struct tl_strings names = short_names(arena, rows, count);
    struct tl_strings lines = summary_of(arena, diff, chosen.left_out);
    if (count > 0)
        puts("| Kernel | Change | Cause |\n|---|---|---|");
    for (size_t i = 0; i < count; i++)
        printf("| %s | %s%s | %s |\n%s", escaped(arena, names.items[i]),
               escaped(arena, finding_of(arena, rows[i])),
               escaped(arena, remarks_of(arena, rows[i])),
               escaped(arena, tl_text_join(arena, rows[i]->causes, rows[i]->n_causes, "; ")),
               i + 1 == count ? "\n" : "");
    for (size_t i = 0; i < lines.count; i++)
        printf("%s\n\n", escaped(arena, lines.items[i]));
    lines = findings_of(arena, diff);
    for (size_t i = 0; i < lines.count; i++)
        printf("%s- %s\n%s", i == 0 ? "Findings:\n\n" : "", escaped(arena, lines.items[i]),
               i + 1 == lines.count ? "\n" : "");
    for (size_t i = 0; i < count; i++) {
        size_t ticks = 3;
        for (const char *at = rows[i]->ir_diff; *at != '\0'; at++)
            ticks = TL_MAX(ticks, strspn(at, "`") + 1);
        char *fence = memset(tl_arena_alloc(arena, ticks + 1), '`', ticks);
        if (*rows[i]->ir_diff != '\0')
            printf("%s\n\n%sdiff\n%s%s\n\n", escaped(arena, names.items[i]), fence,
                   tl_text_defuse(tl_arena_strdup(arena, rows[i]->ir_diff), "\n\t"), fence);
    }
}

void tl_print_regression(struct tl_arena *arena, const tl_regression *r)
{
    const char *run = labelled(arena, r->run, r->labels, r->n_labels);
    const char *since =
        r->kind == TL_PB(REGRESSION__KIND__WITHIN_RUN)
            ? tl_arena_printf(arena, "  since %s in run %s", tl_show_instant(arena, r->start_ns),
                              run)
            : tl_arena_printf(arena, "  %ssince run %s",
                              r->kind == TL_PB(REGRESSION__KIND__CREEP) ? "creeping " : "", run);
    tl_print_heading("%s: %s slower%s%s", r->job, tl_show_share(arena, r->cost_share),
                     r->n_bases > 0 ? " than " : "", tl_join(arena, r->bases, r->n_bases));
    if (r->n_causes > 0)
        tl_print_line("%s%s", tl_text_join(arena, r->causes, r->n_causes, "; "),
                      r->n_kernels == 0 ? since : "");
    print_kernels(arena, r->kernels, TL_MIN(r->n_kernels, (size_t)KERNELS_SHOWN_MAX), since);
    if (r->n_kernels > KERNELS_SHOWN_MAX)
        tl_print_line("and %zu more kernels", r->n_kernels - KERNELS_SHOWN_MAX);
}
