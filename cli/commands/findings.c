/* `tlens findings`: lists sanitizer reports, GPU faults and advice, shows one of them in full, or
 * mutes one. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/view/finding.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/print.h"
#include "cli/view/sarif.h"
#include "cli/view/units.h"
#include "proto/teams.h"

enum { TABLE_ROWS = 50 };

struct findings_command {
    struct tl_arena *arena;
    struct tl_target target;
    struct tl_output output;
    struct tl_strings operands;
    const char *reason;
    bool check, sarif, github;
    tl_findings_request request;
    tl_findings_response *response;
};

static enum tl_status parse_operands(struct findings_command *cmd, struct tl_err *err)
{
    const char *first = cmd->operands.count > 0 ? cmd->operands.items[0] : "";
    if (cmd->operands.count > 2 ||
        (cmd->operands.count == 2) != tl_text_among(first, " mute unmute "))
        return tl_err_set(err, TL_INVALID, "name one finding, as ID, `mute ID` or `unmute ID`");
    if ((strcmp(first, "mute") == 0) != (*cmd->reason != '\0'))
        return tl_err_set(err, TL_INVALID, "a mute has a reason: `mute ID --reason TEXT`");
    if (cmd->sarif && (cmd->output.json || cmd->output.csv))
        return tl_err_set(err, TL_INVALID, "choose one of --sarif, --json and --csv");
    if (cmd->operands.count > 0) {
        cmd->request.id = cmd->operands.items[cmd->operands.count - 1];
        cmd->request.all = true;
    }
    return TL_OK;
}

/* Fails unless the id prefix matched exactly one finding. */
static enum tl_status require_one(const struct findings_command *cmd, struct tl_err *err)
{
    const tl_findings_response *found = cmd->response;
    if (found->n_findings == 0)
        return tl_err_set(err, TL_INVALID,
                          "no finding's id starts with '%s'; `tlens findings --all` lists them",
                          cmd->request.id);
    for (size_t i = 1; i < found->n_findings; i++)
        if (found->findings[i]->id != found->findings[0]->id)
            return tl_err_set(err, TL_INVALID, "several findings' ids start with '%s'; give more",
                              cmd->request.id);
    return TL_OK;
}

/* Mutes the finding or, if no reason was given, unmutes it. */
static enum tl_status mute(struct findings_command *cmd, struct tl_err *err)
{
    tl_finding_row *row = cmd->response->findings[0];
    tl_mute_request request = TL_PB(MUTE_REQUEST__INIT);
    request.lift = *cmd->reason == '\0';
    request.mute = TL_NEW(cmd->arena, mute);
    request.mute->id = request.lift && row->mute != NULL ? row->mute->id : row->id;
    request.mute->team = (char *)tl_run_team(row->run, "");
    request.mute->tensor_name = row->tensor_name;
    request.mute->reason = tl_text_clip(cmd->arena, cmd->reason, SIZE_MAX);
    request.mute->user = tl_text_clip(cmd->arena, getenv("USER") ? getenv("USER") : "", SIZE_MAX);
    enum tl_status rc = tl_remote_call_once(&cmd->target, TL_METHOD_MUTE, &request, TL_TYPE(mute),
                                            cmd->arena, &row->mute, err);
    if (rc != TL_OK)
        return rc;
    row->mute = request.lift ? NULL : row->mute;
    if (cmd->output.json)
        tl_output_json(row);
    else
        tl_print_line("%s", tl_format_finding(cmd->arena, row));
    return TL_OK;
}

static void print_notes(const struct findings_command *cmd, size_t shown)
{
    const tl_findings_response *found = cmd->response;
    tl_note_cut(cmd->arena, shown, found->n_findings);
    if (found->n_findings + found->fixed + found->muted == 0)
        tl_note_nothing(cmd->arena, "finding", cmd->request.filter, found->coverage,
                        found->suggestions, found->n_suggestions);
    if (!cmd->request.all && found->fixed + found->muted > 0)
        tl_note("Left out: %s fixed and %s muted, which --all lists.",
                tl_format_count(cmd->arena, found->fixed),
                tl_format_count(cmd->arena, found->muted));
    if (cmd->operands.count == 0)
        tl_note_checks(cmd->arena, found);
    if (cmd->check && !found->checked)
        tl_note("Not checked: no sanitizer got through all of the latest run of each job.");
    tl_note_missing_partitions(cmd->arena, found->coverage);
}

static void print(const struct findings_command *cmd)
{
    tl_findings_response shown = *cmd->response;
    char folder[PATH_MAX];
    if (cmd->output.limit > 0)
        shown.n_findings = TL_MIN(shown.n_findings, cmd->output.limit);
    if (cmd->output.json)
        tl_output_json(&shown);
    else if (cmd->sarif)
        tl_print_sarif(cmd->arena, &shown, getcwd(folder, sizeof folder) ? folder : "/",
                       cmd->github);
    else if (cmd->output.csv)
        tl_output_csv(
            cmd->arena,
            "id,state,kind,kernel,file,line,count,operation,message,ranks,job,run,first_run",
            shown.findings, shown.n_findings);
    else if (cmd->operands.count > 0)
        tl_print_finding(cmd->arena, shown.findings[0]);
    else
        tl_print_findings(cmd->arena, &shown);
    if (cmd->output.json)
        tl_note_cut(cmd->arena, shown.n_findings, cmd->response->n_findings);
    else
        print_notes(cmd, shown.n_findings);
}

int tl_command_findings(char **args, struct tl_arena *arena)
{
    struct findings_command cmd = {
        .arena = arena, .reason = "", .request = TL_PB(FINDINGS_REQUEST__INIT)};
    struct tl_filter_options filter = {0};
    const char *kernel = "", *kind = "";
    bool all = false;
    const struct tl_option table[] = {
        {"kernel", "TEXT", "only kernels with this in their name", .text = &kernel},
        {"kind", "KIND", "only this kind, such as out_of_bounds or race", .text = &kind},
        {"all", NULL, "also those that are fixed or muted", .flag = &all},
        {"check", NULL, "exit 1 for a finding, and 3 unless the latest run was checked",
         .flag = &cmd.check},
        {"sarif", NULL, "print SARIF 2.1", .flag = &cmd.sarif},
        {"github", NULL, "print SARIF for GitHub's code scanning", .flag = &cmd.github},
        {"reason", "TEXT", "why it is muted", .text = &cmd.reason},
        {0}};
    const struct tl_options options = {
        .program = "tlens findings",
        .usage = "[OPTIONS] [[mute|unmute] ID]",
        .about = "Lists sanitizers' reports, GPU faults and advice; shows one, or mutes it.",
        .tables = {table, tl_filter_options(&filter), tl_output_options(&cmd.output),
                   tl_target_options(&cmd.target)},
        .operands = &cmd.operands,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    cmd.request.kernel = (char *)kernel;
    cmd.request.kind = (char *)kind;
    cmd.sarif |= cmd.github;
    cmd.request.all = all || cmd.sarif;
    if (parse_operands(&cmd, &err) != TL_OK ||
        tl_output_resolve(&cmd.output, cmd.sarif ? 0 : TABLE_ROWS, &err) != TL_OK ||
        tl_filter_make(&filter, arena, &cmd.request.filter, &err) != TL_OK ||
        tl_remote_call_once(&cmd.target, TL_METHOD_FINDINGS, &cmd.request,
                            TL_TYPE(findings_response), arena, &cmd.response, &err) != TL_OK ||
        (cmd.operands.count > 0 && require_one(&cmd, &err) != TL_OK))
        return tl_command_fail(&err);
    if (cmd.operands.count == 2)
        return mute(&cmd, &err) == TL_OK ? 0 : tl_command_fail(&err);
    print(&cmd);
    return cmd.check ? tl_findings_exit_code(cmd.response) : 0;
}
