/* tlens findings */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/prose.h"
#include "cli/view/sarif.h"
#include "cli/view/table.h"
#include "cli/view/units.h"

enum { TABLE_ROWS = 50, RANKS_SHOWN_MAX = 8, EXIT_FOUND = 1, EXIT_NOT_JUDGED = 3 };

static const char *show_place(struct tl_arena *arena, const tl_finding_row *row, bool whole)
{
    const char *file = whole ? row->file : tl_text_file_name(row->file);
    return row->line > 0 ? tl_arena_printf(arena, "%s:%" PRIu32, file, row->line) : file;
}

static const char *show_count(struct tl_arena *arena, const tl_finding_row *row)
{
    return tl_arena_printf(arena, "%s%s", tl_show_count(arena, row->count),
                           row->count_is_least ? "+" : "");
}

static const char *show_ranks(struct tl_arena *arena, const tl_finding_row *row)
{
    struct tl_strings ranks = {0};
    for (size_t i = 0; i < row->n_ranks && i < RANKS_SHOWN_MAX; i++)
        tl_strings_push(arena, &ranks, tl_arena_printf(arena, "%" PRIu32, row->ranks[i]));
    if (row->n_ranks > RANKS_SHOWN_MAX)
        tl_strings_push(arena, &ranks,
                        tl_arena_printf(arena, "%zu more", row->n_ranks - ranks.count));
    return tl_join(arena, ranks.items, ranks.count);
}

static void print_table(struct tl_arena *arena, const tl_findings_response *response)
{
    struct tl_table table = {arena};
    const struct tl_table_style name = {.elastic = true};
    for (size_t i = 0; i < response->n_findings; i++) {
        const tl_finding_row *row = response->findings[i];
        tl_table_cell(&table, "ID", (struct tl_table_style){0}, tl_show_build(arena, row->id));
        tl_table_cell(&table, "KIND", (struct tl_table_style){0}, row->kind);
        tl_table_cell(&table, "KERNEL", name, row->kernel);
        tl_table_cell(&table, "WHERE", name, show_place(arena, row, false));
        tl_table_cell(&table, "COUNT", (struct tl_table_style){.right = true, .spare = 2},
                      show_count(arena, row));
        tl_table_cell(&table, "RANKS", (struct tl_table_style){.elastic = true, .spare = 4},
                      show_ranks(arena, row));
        tl_table_cell(&table, "RUN", (struct tl_table_style){.elastic = true, .spare = 1},
                      row->run);
        tl_table_cell(&table, "SINCE", (struct tl_table_style){.elastic = true, .spare = 3},
                      row->is_new ? "(new)" : row->first_run);
    }
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
}

static void print_one(struct tl_arena *arena, const tl_finding_row *row)
{
    tl_print_line("%s  %s%s%s  %s", tl_show_build(arena, row->id), row->kind,
                  *row->kernel != '\0' ? " in " : "", row->kernel, show_place(arena, row, true));
    tl_print_block(arena, row->message);
    if (*row->source_line != '\0')
        tl_print_line("  > %s", row->source_line);
    tl_print_heading("Count %s in run %s%s%s", show_count(arena, row), row->run,
                     row->n_ranks > 0 ? ", ranks " : "", show_ranks(arena, row));
    tl_print_line("In %s of job %s: first %s (%s), last %s (%s)",
                  tl_show_counted(arena, row->runs, "run", "runs"), row->job, row->first_run,
                  tl_show_instant(arena, row->first_ns), row->last_run,
                  tl_show_instant(arena, row->last_ns));
    tl_print_stack(row->stack);
}

static void keep_id(struct tl_arena *arena, tl_findings_response *response, const char *start)
{
    size_t kept = 0;
    for (size_t i = 0; i < response->n_findings; i++)
        if (tl_text_starts(tl_arena_printf(arena, "%016" PRIx64, response->findings[i]->id), start))
            response->findings[kept++] = response->findings[i];
    response->n_findings = kept;
}

static void note_checks(struct tl_arena *arena, const tl_findings_request *request,
                        const tl_findings_response *response)
{
    uint64_t runs = response->coverage->runs;
    uint64_t unchecked = runs - response->runs_checked - response->runs_cut_short;
    if (response->n_findings == 0)
        tl_note_nothing(arena, "finding", request->filter, response->coverage,
                        response->suggestions, response->n_suggestions);
    if (response->n_findings == 0 && unchecked > 0)
        tl_note("Not checked: %s had no sanitizer.",
                tl_show_counted(arena, unchecked, "run", "runs"));
    if (response->runs_cut_short > 0)
        tl_note("Incomplete: in %s the sanitizer did not get to its end, so there may be more.",
                tl_show_counted(arena, response->runs_cut_short, "run", "runs"));
    if (response->unprinted > 0)
        tl_note("%s only counted; compute-sanitizer --print-limit 0 prints all.",
                tl_show_counted(arena, response->unprinted, "more error was", "more errors were"));
}

int tl_command_findings(char **args, struct tl_arena *arena)
{
    struct tl_target target = {0};
    struct tl_filter_options filter = {0};
    struct tl_output output = {0};
    struct tl_strings ids = {0};
    const char *kernel = "", *kind = "";
    bool check = false, sarif = false;
    const struct tl_option table[] = {
        {"kernel", "TEXT", "only kernels with this in their name", .text = &kernel},
        {"kind", "KIND", "only this kind, such as out_of_bounds or race", .text = &kind},
        {"check", NULL, "exit 1 for a finding, and 3 unless a sanitizer checked each run",
         .flag = &check},
        {"sarif", NULL, "print SARIF 2.1", .flag = &sarif},
        {0}};
    const struct tl_options options = {
        "tlens findings",
        "[OPTIONS] [ID]",
        "Lists sanitizers' reports, GPU faults and failed compiles, or shows one.",
        {table, tl_filter_options(&filter), tl_output_options(&output), tl_target_options(&target)},
        .operands = &ids};
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    tl_findings_request request = TL_PB(FINDINGS_REQUEST__INIT);
    tl_findings_response *response;
    request.kernel = (char *)kernel;
    request.kind = (char *)kind;
    if (ids.count > 1 || (sarif && (output.json || output.csv))) {
        tl_err_set(&err, TL_INVALID,
                   ids.count > 1 ? "name at most one finding"
                                 : "choose one of --sarif, --json and --csv");
        return tl_command_fail(&err);
    }
    if (tl_output_settle(&output, sarif ? 0 : TABLE_ROWS, &err) != TL_OK ||
        tl_filter_make(&filter, arena, &request.filter, &err) != TL_OK ||
        tl_remote_ask(&target, TL_METHOD_FINDINGS, &request, TL_TYPE(findings_response), arena,
                      &response, &err) != TL_OK)
        return tl_command_fail(&err);
    if (ids.count > 0)
        keep_id(arena, response, ids.items[0]);
    size_t matched = response->n_findings;
    response->n_findings = output.limit > 0 ? TL_MIN(matched, output.limit) : matched;
    /* Which kernels a sanitizer saw is not known, so one that was asked for is never clean. */
    bool checked =
        response->coverage->runs > 0 && response->runs_checked == response->coverage->runs;
    bool clean = checked && *kernel == '\0' && *kind == '\0' && ids.count == 0;

    char folder[PATH_MAX];
    if (output.json)
        tl_output_json(response);
    else if (sarif)
        tl_print_sarif(arena, response, getcwd(folder, sizeof folder) ? folder : "/", checked);
    else if (output.csv)
        tl_output_csv(
            arena,
            "id,kind,kernel,file,line,count,operation,message,ranks,job,run,first_run,is_new",
            response->findings, response->n_findings);
    else if (matched == 1 && ids.count > 0)
        print_one(arena, response->findings[0]);
    else
        print_table(arena, response);
    if (!output.json) {
        tl_note_cut(arena, response->n_findings, matched);
        note_checks(arena, &request, response);
    }
    return !check ? 0 : matched > 0 ? EXIT_FOUND : clean ? 0 : EXIT_NOT_JUDGED;
}
