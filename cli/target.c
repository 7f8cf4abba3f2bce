/* The runtime folder is named by a hash of the server's address or of the data folder. */
#include "cli/target.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/paths.h"
#include "net/rpc/address.h"
#include "net/rpc/client.h"
#include "proto/teams.h"

const struct tl_option *tl_target_options(struct tl_target *target)
{
    target->options[0] =
        (struct tl_option){.name = "server",
                           .argument = "ADDRESS",
                           .help = "use this collector, or the first that answers of several",
                           .variable = "TLENS_SERVER",
                           .text = &target->server};
    target->options[1] =
        (struct tl_option){.name = "data",
                           .argument = "DIR",
                           .help = "the embedded data folder (~/.local/share/tlens)",
                           .variable = "TLENS_DATA",
                           .text = &target->data};
    target->options[2] = (struct tl_option){.name = "team",
                                            .argument = "TEAM",
                                            .help = "keep to this one of your teams",
                                            .variable = TL_VARIABLE_TEAM,
                                            .text = &target->team};
    return target->options;
}

/* The inode is part of the key, so that a data folder that was deleted and recreated gets new
 * daemons. */
static enum tl_status find_data(struct tl_target *target, bool create, uint64_t *key,
                                struct tl_err *err)
{
    enum tl_status rc = target->data ? TL_OK : tl_paths_data(target->arena, &target->data, err);
    if (rc == TL_OK && create)
        rc = tl_dir_make(target->data, err);
    if (rc != TL_OK)
        return tl_err_wrap(err, rc, "the data folder (TLENS_DATA) cannot be used");
    char real[PATH_MAX];
    struct stat info;
    if (realpath(target->data, real) == NULL || stat(real, &info) != 0)
        return tl_err_errno(err, "open the data folder %s", target->data);
    target->data = tl_arena_strdup(target->arena, real);
    *key = tl_hash_text(info.st_ino, real);
    return TL_OK;
}

enum tl_status tl_target_export_team(const struct tl_target *target, struct tl_err *err)
{
    if (target->team == NULL)
        return TL_OK;
    if (tl_team_name_check(target->team, err) != TL_OK)
        return TL_INVALID;
    setenv(TL_VARIABLE_TEAM, target->team, true);
    return TL_OK;
}

enum tl_status tl_target_resolve(struct tl_target *target, struct tl_arena *arena, bool create,
                                 struct tl_err *err)
{
    const char *root;
    uint64_t key = target->server != NULL ? tl_hash_text(0, target->server) : 0;
    target->arena = arena;
    if (tl_target_export_team(target, err) != TL_OK)
        return TL_INVALID;
    const char *usual_data = getenv("TLENS_DATA");
    if (target->server != NULL && target->data != NULL &&
        (usual_data == NULL || strcmp(usual_data, target->data) != 0))
        tl_log("--data is ignored, and the collector at %s is used; for that folder, leave out "
               "--server and unset TLENS_SERVER",
               target->server);
    enum tl_status rc = target->server != NULL
                            ? tl_addresses_parse(target->server, arena, &target->addresses, err)
                            : find_data(target, create, &key, err);
    if (rc == TL_OK)
        rc = tl_paths_private(arena, &root, err);
    if (rc != TL_OK)
        return rc;
    target->home = tl_arena_printf(arena, "%s/%016" PRIx64, root, key);
    target->agent_socket = tl_arena_printf(arena, "%s/agent.sock", target->home);
    target->spool = tl_arena_printf(arena, "%s/spool", target->home);
    target->address = target->server != NULL
                          ? target->server
                          : tl_arena_printf(arena, "unix:%s/collector.sock", target->home);
    if (target->server == NULL)
        tl_strings_push(arena, &target->addresses, target->address);
    return TL_OK;
}
