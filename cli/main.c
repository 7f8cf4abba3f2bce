/* The entry point of `tlens`: finds the subcommand and runs it. */
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/options.h"
#include "base/text.h"
#include "cli/commands/commands.h"

static const struct {
    const char *name, *summary;
    tl_command_fn *run;
} COMMANDS[] = {
    {"run", "run a job and time its GPU work", tl_command_run},
    {"import", "store traces, profiles, logs or caches as a run", tl_command_import},
    {"ui", "open the web page", tl_command_ui},
    {"runs", "list runs", tl_command_runs},
    {"status", "show which ranks of live runs have stopped, and in what", tl_command_status},
    {"top", "watch a live run", tl_command_top},
    {"why", "say what a run loses, where, and what a fix would save", tl_command_why},
    {"query", "show where GPU time went", tl_command_query},
    {"diff", "say what is slower in a run than in others, and why", tl_command_diff},
    {"regressions", "find what got slower, since when, and ranks that lag", tl_command_regressions},
    {"collectives", "show collectives' bandwidth, and who waits for whom", tl_command_collectives},
    {"hosts", "rank GPUs and hosts against their peers", tl_command_hosts},
    {"fleet", "sum GPU-hours and waste over all jobs, or judge an upgrade", tl_command_fleet},
    {"sanitize", "check a command's kernels for bad accesses, races or waste", tl_command_sanitize},
    {"findings", "list or mute sanitizers' reports, GPU faults and advice", tl_command_findings},
    {"accesses", "show what a traced launch loaded and stored", tl_command_accesses},
    {"alerts", "list, mute or accept what the collector has found", tl_command_alerts},
    {"tree", "show GPU time by scope or module", tl_command_tree},
    {"show", "show one kernel: builds, sites, arguments, autotuning", tl_command_show},
    {"compiles", "list compiles, failures and repeats", tl_command_compiles},
    {"ir", "print a kernel's IR, or compile a script with no GPU", tl_command_ir},
    {"repro", "write a script that rebuilds and times a kernel", tl_command_repro},
    {"export", "write a run for Perfetto, or as an archive", tl_command_export},
    {"profile", "time a live run now", tl_command_profile},
    {"pause", "stop timing a live run", tl_command_pause},
    {"resume", "resume timing a paused run", tl_command_resume},
    {"env", "print the variables that do what `run` does", tl_command_env},
    {"doctor", "check what capture needs on this machine", tl_command_doctor},
    {"pin", "keep a run from being removed", tl_command_pin},
    {"delete", "remove a run", tl_command_delete},
    {"backup", "write all that is stored to one file", tl_command_backup},
    {"restore", "make a data folder from a backup", tl_command_restore},
    {"verify", "check a backup or the database for damage", tl_command_verify},
    {"repair", "save what can be read of a damaged database", tl_command_repair},
    {"certs", "make certificates for a cluster", tl_command_certs},
    {"token", "add, list or revoke a collector's tokens", tl_command_token},
    {"teams", "list your teams, your roles and their quotas", tl_command_teams},
    {"audit", "list who changed what", tl_command_audit},
    {"collectors", "list a cluster's collectors and their partitions", tl_command_collectors},
    {"stop", "end the embedded agent and collector", tl_command_stop},
};

static void print_help(FILE *out)
{
    fputs(
        "usage: tlens COMMAND [OPTIONS]\n\nTraces GPU kernels and says where their time goes.\n\n",
        out);
    for (size_t i = 0; i < TL_COUNT(COMMANDS); i++)
        fprintf(out, "  %-12s %s\n", COMMANDS[i].name, COMMANDS[i].summary);
    fputs("\n`tlens COMMAND --help` lists a command's options.\n", out);
}

/* Shared options may come before the subcommand, as in `tlens --server HOST:PORT runs`. This moves
 * the subcommand in front of them. */
static void bring_command_forward(char **args)
{
    size_t at = 0;
    while (args[at] != NULL && args[at + 1] != NULL && tl_text_starts(args[at], "--"))
        at += tl_text_among(args[at], " --server --data --team ") ? 2 : 1;
    char *command = args[at];
    if (command != NULL) {
        memmove(args + 1, args, at * sizeof *args);
        args[0] = command;
    }
}

static int dispatch(char **args, struct tl_arena *arena)
{
    bring_command_forward(args);
    if (args[0] == NULL) {
        print_help(stderr);
        return TL_EXIT_ERROR;
    }
    if (strcmp(args[0], "help") == 0 && args[1] != NULL)
        return dispatch((char *[]){args[1], "--help", NULL}, arena);
    if (strcmp(args[0], "help") == 0 || strcmp(args[0], "--help") == 0 ||
        strcmp(args[0], "-h") == 0) {
        print_help(stdout);
        return 0;
    }
    if (strcmp(args[0], "--version") == 0) {
        puts("tlens " TL_RELEASE);
        return 0;
    }
    struct tl_nearest nearest = {.word = args[0]};
    for (size_t i = 0; i < TL_COUNT(COMMANDS); i++) {
        if (strcmp(args[0], COMMANDS[i].name) == 0)
            return COMMANDS[i].run(args + 1, arena);
        tl_nearest_offer(&nearest, COMMANDS[i].name);
    }
    if (nearest.best != NULL)
        tl_log("'%s' is not a command; did you mean `tlens %s`?", args[0], nearest.best);
    else
        tl_log("'%s' is not a command; see `tlens --help`", args[0]);
    return TL_EXIT_ERROR;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct tl_arena arena = {0};
    int exit_code = dispatch(argv + 1, &arena);
    tl_arena_free(&arena);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        struct tl_err err;
        tl_err_errno(&err, "write the results");
        return tl_command_fail(&err);
    }
    return exit_code;
}
