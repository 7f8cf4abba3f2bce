/* A file is a hash of the rest, in eight bytes, and then a packed RunUsage. It is not synced: the
 * hash shows what a power cut has spoilt. */
#include "collector/query/fleet/usage_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

/* Raise it to have all files made again within a release. Each new release does that by itself, so
 * that its rules apply to old runs too. */
enum { FORMAT = 2, FILE_BYTES_MAX = 1 << 30 };

static char *name_of(struct tl_arena *arena, const char *run, const char *team, bool with_source)
{
    return tl_arena_printf(arena, "%s@%s%s", tl_run_bare_name(arena, run), team,
                           with_source ? "" : ".withheld");
}

char *tl_usage_file_name(struct tl_query *query, const tl_run *run)
{
    const char *team = tl_team_or_default(run->team);
    return name_of(query->arena, run->name, team, tl_team_set_has(&query->view->with_source, team));
}

static char *path_of(struct tl_query *query, const char *name)
{
    return tl_arena_printf(query->arena, "%s/%s", query->usage_dir, name);
}

static uint64_t identity_of(const char *name, const tl_run_record *record)
{
    return tl_hash_text(tl_hash_text(record->started_ns + FORMAT, TL_RELEASE), name);
}

static uint64_t content_of(const tl_run_record *record)
{
    const tl_run *run = record->run;
    uint64_t counts[] = {record->last_arrived_ns,  record->sources,       record->sources_running,
                         record->sources_cut_off,  record->launches_seen, record->launches_stored,
                         record->windows_until_ns, run->total_ns,         run->observed_ns,
                         run->unseen_ns,           run->compiles};
    return tl_hash(0, counts, sizeof counts);
}

tl_run_usage *tl_usage_load(struct tl_query *query, const tl_run_record *record)
{
    if (query->usage_dir == NULL)
        return NULL;
    const char *name = tl_usage_file_name(query, record->run);
    struct tl_buf file = {0};
    struct tl_err ignored;
    tl_run_usage *usage = NULL;
    if (tl_file_read(path_of(query, name), FILE_BYTES_MAX, &file, &ignored) == TL_OK) {
        struct tl_cursor packed = tl_cursor_of(file.data, file.size);
        uint64_t hash = tl_cursor_u64(&packed);
        if (!packed.failed && hash == tl_hash(0, packed.at, packed.left))
            usage = tl_message_unpack(query->arena, TL_TYPE(run_usage), packed.at, packed.left);
    }
    tl_buf_free(&file);
    return usage != NULL && usage->identity == identity_of(name, record) ? usage : NULL;
}

bool tl_usage_is_current(const tl_run_usage *usage, const tl_run_record *record)
{
    return usage != NULL && usage->content == content_of(record);
}

/* Two queries may save the same run at once, so each writes a temporary file of its own. */
static void save(struct tl_query *query, const char *name, const tl_run_usage *usage)
{
    struct tl_err ignored;
    char *temporary = path_of(query, "new-XXXXXX");
    int fd = tl_dir_make(query->usage_dir, &ignored) == TL_OK ? mkostemp(temporary, O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    struct tl_buf packed = {0}, head = {0};
    tl_message_pack(usage, &packed);
    tl_buf_u64(&head, tl_hash(0, packed.data, packed.size));
    bool is_written = tl_file_write_all(fd, head.data, head.size) &&
                      tl_file_write_all(fd, packed.data, packed.size);
    if (close(fd) != 0 || !is_written || rename(temporary, path_of(query, name)) != 0)
        unlink(temporary);
    tl_buf_free(&head);
    tl_buf_free(&packed);
}

tl_run_usage *tl_usage_renew(struct tl_query *query, tl_run_record *record)
{
    const char *name = tl_usage_file_name(query, record->run);
    tl_run_usage *usage = tl_run_usage_make(query, record);
    usage->identity = identity_of(name, record);
    usage->content = content_of(record);
    usage->made_ns = query->clock->wall_ns(query->clock);
    if (query->usage_dir != NULL && !tl_reader_has_failed(query->reader))
        save(query, name, usage);
    return usage;
}

void tl_usage_forget(struct tl_query *query, const char *run)
{
    const char *team = tl_run_team(run, query->view->home);
    for (int with_source = 0; query->usage_dir != NULL && with_source < 2; with_source++)
        unlink(path_of(query, name_of(query->arena, run, team, with_source)));
}
