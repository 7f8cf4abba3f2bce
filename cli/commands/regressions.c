/* `tlens regressions`: lists slowdowns that persist, between runs or within one, and ranks that lag
 * behind the others. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/quantity.h"
#include "cli/commands/commands.h"
#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/print.h"
#include "cli/view/table.h"
#include "cli/view/units.h"
#include "cli/view/verdicts.h"

static void print_text(struct tl_arena *arena, const tl_regressions_response *found, bool all)
{
    for (size_t i = 0; i < found->n_regressions; i++) {
        if (i > 0)
            putchar('\n');
        tl_print_regression(arena, found->regressions[i],
                            (struct tl_diff_view){.all = all, .limit = TL_LIMIT_UNSET});
    }
    struct tl_table table = {.arena = arena};
    for (size_t i = 0; i < found->n_stragglers; i++) {
        const tl_straggler *s = found->stragglers[i];
        tl_table_cell(&table, "RUN", (struct tl_table_style){.shrinks = true}, s->run);
        tl_table_cell(&table, "RANK", (struct tl_table_style){.right = true},
                      s->ranked_case ? tl_arena_printf(arena, "%" PRIu32, s->rank) : "");
        tl_table_cell(&table, "HOST", (struct tl_table_style){.shrinks = true}, s->host);
        tl_table_cell(&table, "GPU", (struct tl_table_style){.drop_order = 2}, s->gpu);
        tl_table_cell(
            &table, "STEP WITHOUT IT", (struct tl_table_style){.right = true, .drop_order = 1},
            s->step_ns > 0
                ? tl_arena_printf(arena, "%s of %s", tl_format_duration(arena, s->step_without_ns),
                                  tl_format_duration(arena, s->step_ns))
                : "");
        tl_table_cell(&table, "WHY", (struct tl_table_style){.goes_below = true}, s->cause);
    }
    if (found->n_stragglers > 0) {
        tl_print_heading("Stragglers");
        tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
    }
    if (found->n_regressions + found->n_stragglers == 0 && found->coverage->runs > 0)
        tl_print_line("No regression or straggler in %s.",
                      tl_format_plural(arena, found->coverage->runs, "run", "runs"));
}

int tl_command_regressions(char **args, struct tl_arena *arena)
{
    struct tl_target target = {0};
    struct tl_filter_options filter = {0};
    struct tl_output output = {0};
    const char *threshold = NULL;
    bool all = false;
    const struct tl_option table[] = {
        {"threshold", "PERCENT", "the least slowdown that counts (2%)", .text = &threshold},
        {"all", NULL, "list every cause and kernel", .flag = &all},
        {0}};
    const struct tl_options options = {
        .program = "tlens regressions",
        .usage = "[OPTIONS]",
        .about = "Finds what got slower and still is, from run to run and within runs, "
                 "and ranks that lag.",
        .tables = {table, tl_filter_options(&filter), tl_output_options(&output),
                   tl_target_options(&target)},
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    tl_regressions_request request = TL_PB(REGRESSIONS_REQUEST__INIT);
    tl_regressions_response *found;
    if (tl_output_resolve(&output, 0, &err) != TL_OK ||
        (threshold != NULL && tl_parse_percent(threshold, &request.threshold, &err) != TL_OK) ||
        tl_filter_make(&filter, arena, &request.filter, &err) != TL_OK ||
        tl_remote_call_once(&target, TL_METHOD_REGRESSIONS, &request, TL_TYPE(regressions_response),
                            arena, &found, &err) != TL_OK)
        return tl_command_fail(&err);
    size_t matched = found->n_regressions;
    if (output.limit > 0)
        found->n_regressions = TL_MIN(found->n_regressions, output.limit);
    if (output.json)
        tl_output_json(found);
    else if (output.csv)
        tl_output_csv(arena, "job,kind,run,start_ns,latest_run,cost_share", found->regressions,
                      found->n_regressions);
    else
        print_text(arena, found, all);
    if (found->coverage->runs == 0)
        tl_note_nothing(arena, "run", request.filter, NULL, found->suggestions,
                        found->n_suggestions);
    tl_note_cut(arena, found->n_regressions, matched);
    for (size_t i = 0; !output.json && i < found->n_notes; i++)
        tl_note("Note: %s.", found->notes[i]);
    for (size_t i = 0; !output.json && i < found->n_straggler_notes; i++)
        tl_note("Note: %s.", found->straggler_notes[i]);
    if (!output.json)
        tl_note_gaps(arena, found->coverage);
    return 0;
}
