/* cli/commands/commands.h: the subcommands of `tlens`. Each is defined in the file of its name and
 * listed in cli/main.c.
 *
 * The arena lasts until the process exits.
 * Threading: main thread only. */
#ifndef TL_CLI_COMMANDS_COMMANDS_H
#define TL_CLI_COMMANDS_COMMANDS_H
#include "base/log.h"
#include "base/options.h"

/* Takes the arguments after the command's name, and returns the exit code. */
typedef int tl_command_fn(char **args, struct tl_arena *arena);

tl_command_fn tl_command_import, tl_command_query, tl_command_run, tl_command_runs, tl_command_stop;
tl_command_fn tl_command_show, tl_command_compiles, tl_command_ir, tl_command_tree,
    tl_command_repro, tl_command_export;
tl_command_fn tl_command_collectives;
tl_command_fn tl_command_why, tl_command_diff, tl_command_regressions, tl_command_hosts,
    tl_command_alerts;
tl_command_fn tl_command_fleet;
tl_command_fn tl_command_sanitize, tl_command_findings, tl_command_accesses, tl_command_ui;
tl_command_fn tl_command_backup, tl_command_restore, tl_command_verify, tl_command_pin,
    tl_command_delete, tl_command_repair;
tl_command_fn tl_command_certs, tl_command_token, tl_command_teams, tl_command_audit,
    tl_command_collectors;
tl_command_fn tl_command_status, tl_command_top, tl_command_profile, tl_command_pause,
    tl_command_resume, tl_command_env, tl_command_doctor;

/* Prints the error and returns the exit code for a failure. */
static inline int tl_command_fail(const struct tl_err *err)
{
    tl_log("%s", err->msg);
    return TL_EXIT_ERROR;
}

#endif
