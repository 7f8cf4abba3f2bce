/* `tlens import`: stores trace files as a run. This file parses the options, and cli/importer.h
 * does the work. */
#include "cli/commands/commands.h"
#include "cli/importer.h"
#include "model/withhold.h"

int tl_command_import(char **args, struct tl_arena *arena)
{
    struct tl_import_setup setup = {0};
    const struct tl_option table[] = {
        {"shift-to-now", NULL, "move the times so that the last launch ends now",
         .flag = &setup.shift_to_now},
        {"reuse-run", NULL, "without --run, add to the run that already has some of these files",
         .flag = &setup.reuses_run},
        tl_withhold_option(&setup.withholds_source),
        {"json", NULL, "print JSON", .flag = &setup.json},
        {0},
    };
    const struct tl_options options = {
        .program = "tlens import",
        .usage = "[OPTIONS] PATH...",
        .about = "Stores files or folders as one run: the traces of torch.profiler, JAX and\n"
                 "rocprofv3, Nsight Systems' SQLite exports, Proton profiles, TritonParse logs,\n"
                 "Triton caches, TileLens's .tvz, compute-sanitizer's output, jobs' logs,\n"
                 "flight-recorder dumps and archives of `tlens export`; plain, gzip or zstd.",
        .tables = {tl_name_options(&setup.names), table, tl_target_options(&setup.target)},
        .operands = &setup.paths,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    bool all_used = false;
    enum tl_status rc = tl_name_options_resolve(&setup.names, arena, &err);
    if (rc == TL_OK && setup.paths.count == 0)
        rc = tl_err_set(&err, TL_INVALID,
                        "name a trace or a folder of traces, as in `tlens import trace.json.gz`");
    if (rc == TL_OK)
        rc = tl_import(&setup, arena, &all_used, &err);
    return rc != TL_OK ? tl_command_fail(&err) : all_used ? 0 : TL_EXIT_ERROR;
}
