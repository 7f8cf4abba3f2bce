/* tlens restore */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"
#include "base/paths.h"
#include "cli/backup_file.h"
#include "cli/commands/commands.h"
#include "cli/view/output.h"

struct unpacking {
    struct tl_arena *arena;
    const char *data, *staging, *db;
    int lock_fd, fd;
    tl_verify_response tally;
};

/* The folder is marked with the backup's format, which the collector then judges as any other. */
static enum tl_status prepare(struct unpacking *u, unsigned format, struct tl_err *err)
{
    enum tl_status rc = tl_dir_claim(u->data, "database", format, err);
    if (rc == TL_OK && access(u->db, F_OK) == 0)
        return tl_err_set(err, TL_INVALID,
                          "%s holds a database, which was left as it is; name a new folder with "
                          "--data, or stop its collector and move it away",
                          u->data);
    if (rc == TL_OK)
        rc = tl_lock_take(tl_arena_printf(u->arena, "%s/lock", u->data), &u->lock_fd, err);
    if (rc != TL_OK)
        return rc;
    tl_dir_remove(u->staging);
    return tl_dir_make(u->staging, err);
}

static enum tl_status unpack(void *user, const tl_backup_part *part, struct tl_err *err)
{
    struct unpacking *u = user;
    enum tl_status rc = u->lock_fd < 0 ? prepare(u, part->database_format, err) : TL_OK;
    if (rc != TL_OK)
        return rc;
    if (*part->file == '\0')
        return tl_path_sync(u->staging) && rename(u->staging, u->db) == 0 && tl_path_sync(u->data)
                   ? TL_OK
                   : tl_err_errno(err, "make %s", u->db);
    if (u->fd < 0)
        u->fd = open(tl_arena_printf(u->arena, "%s/%s", u->staging, part->file),
                     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (u->fd < 0 || !tl_file_write_all(u->fd, part->data.data, part->data.len) ||
        (part->data.len == 0 && fdatasync(u->fd) != 0))
        return tl_err_errno(err, "write %s/%s", u->staging, part->file);
    if (part->data.len == 0) {
        close(u->fd);
        u->fd = -1;
    }
    return tl_backup_tally(&u->tally, part, err);
}

static enum tl_status restore(struct unpacking *u, const char *path, struct tl_err *err)
{
    if (u->data == NULL && tl_paths_data(u->arena, &u->data, err) != TL_OK)
        return TL_IO;
    u->db = tl_arena_printf(u->arena, "%s/db", u->data);
    u->staging = tl_arena_printf(u->arena, "%s/restoring", u->data);
    enum tl_status rc = tl_backup_file_read(path, unpack, u, err);
    if (u->fd >= 0)
        close(u->fd);
    if (u->lock_fd >= 0)
        tl_dir_remove(u->staging);
    tl_lock_release(u->lock_fd);
    return rc == TL_OK ? rc : tl_err_wrap(err, rc, "nothing was restored");
}

int tl_command_restore(char **args, struct tl_arena *arena)
{
    struct unpacking u = {arena, .lock_fd = -1, .fd = -1, .tally = TL_PB(VERIFY_RESPONSE__INIT)};
    struct tl_strings paths = {0};
    bool json = false;
    const struct tl_option table[] = {{"data", "DIR",
                                       "the data folder to make (~/.local/share/tlens)",
                                       "TLENS_DATA", .text = &u.data},
                                      {"json", NULL, "print JSON", .flag = &json},
                                      {0}};
    const struct tl_options options = {
        "tlens restore",
        "[OPTIONS] FILE",
        "Makes a data folder from a backup. It never replaces a database.",
        {table},
        .operands = &paths};
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err = {"name one file that `tlens backup` wrote"};
    if (paths.count != 1 || restore(&u, paths.items[0], &err) != TL_OK)
        return tl_command_fail(&err);
    if (json)
        tl_output_json(&u.tally);
    else
        tl_log("restored %" PRIu64 " files, %" PRIu64 " bytes, to %s", u.tally.files, u.tally.bytes,
               u.data);
    return 0;
}
