/* `tlens repair`: saves what can be read of a damaged database. It stops the embedded collector,
 * and becomes `tlens-collector --repair`, as only that program links RocksDB. */
#include <stdlib.h>
#include <unistd.h>

#include "base/paths.h"
#include "cli/commands/commands.h"
#include "cli/embedded.h"

/* Returns only on failure. */
static void repair(struct tl_target *target, bool json, struct tl_arena *arena, struct tl_err *err)
{
    const char *program, *server = getenv("TLENS_SERVER");
    if (target->data == NULL && server != NULL && *server != '\0') {
        tl_err_set(
            err, TL_INVALID,
            "a repair works on a folder, and not on the collector in TLENS_SERVER; stop that "
            "collector, and run `tlens repair --data DIR` on its machine");
        return;
    }
    if (tl_target_resolve(target, arena, false, err) != TL_OK ||
        tl_paths_installed(arena, "tlens-collector", &program, err) != TL_OK)
        return;
    enum tl_status rc = tl_embedded_stop(target, TL_EMBEDDED_COLLECTOR, err);
    if (rc != TL_OK && rc != TL_NOT_FOUND)
        return;
    const char *argv[] = {program, "--repair", "--data", target->data, json ? "--json" : NULL,
                          NULL};
    execv(program, (char *const *)argv);
    tl_err_errno(err, "start %s", program);
}

int tl_command_repair(char **args, struct tl_arena *arena)
{
    struct tl_target target = {0};
    bool json = false;
    const struct tl_option table[] = {{"data", "DIR", "the data folder (~/.local/share/tlens)",
                                       "TLENS_DATA", .text = &target.data},
                                      {"json", NULL, "print JSON", .flag = &json},
                                      {0}};
    const struct tl_options options = {
        .program = "tlens repair",
        .usage = "[OPTIONS]",
        .about = "Saves all that can be read of a damaged database, says what was lost, and keeps "
                 "the damaged one.",
        .tables = {table},
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    repair(&target, json, arena, &err);
    return tl_command_fail(&err);
}
