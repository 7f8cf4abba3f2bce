/* A file is a hash, in eight bytes, and then a zstd frame. The hash covers the frame, the file's
 * name, its run's start and the release. A file is not synced: the hash shows what a power cut has
 * spoilt. */
#include "collector/query/run_cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "base/hash.h"

/* Raise it within a release when the files' layout, or the analysis behind them, changes. Each new
 * release has them made again by itself, so that its rules apply to old runs too. */
enum { FORMAT = 4, FILE_BYTES_MAX = 1 << 30, ZSTD_LEVEL = 1 };

static char *name_of(struct tl_arena *arena, const char *run, const char *team, bool with_source)
{
    return tl_arena_printf(arena, "%s@%s%s", tl_run_bare_name(arena, run), team,
                           with_source ? "" : ".withheld");
}

char *tl_run_cache_name(struct tl_query *query, const tl_run *run)
{
    const char *team = tl_team_or_default(run->team);
    return name_of(query->arena, run->name, team, tl_team_set_has(&query->view->with_source, team));
}

char *tl_run_cache_main_name(struct tl_arena *arena, const char *file)
{
    return tl_arena_printf(arena, "%.*s", (int)strcspn(file, "+"), file);
}

uint64_t tl_run_cache_content(const tl_run_record *record)
{
    const tl_run *run = record->run;
    uint64_t counts[] = {record->last_arrived_ns,  record->sources,       record->sources_running,
                         record->sources_cut_off,  record->launches_seen, record->launches_stored,
                         record->windows_until_ns, run->total_ns,         run->observed_ns,
                         run->unseen_ns,           run->compiles};
    return tl_hash(0, counts, sizeof counts);
}

static char *file_of(struct tl_query *query, const tl_run_record *record, const char *part)
{
    char *name = tl_run_cache_name(query, record->run);
    return part != NULL ? tl_arena_printf(query->arena, "%s+%s", name, part) : name;
}

static char *path_of(struct tl_query *query, const char *name)
{
    return tl_arena_printf(query->arena, "%s/%s", query->cache_dir, name);
}

static uint64_t hash_of(const char *name, const tl_run_record *record, struct tl_cursor frame)
{
    return tl_hash(tl_hash_text(tl_hash_text(record->started_ns + FORMAT, TL_RELEASE), name),
                   frame.at, frame.left);
}

static bool decompress(struct tl_cursor frame, struct tl_buf *out)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.at, frame.left);
    if (size > FILE_BYTES_MAX ||
        ZSTD_decompress(tl_buf_reserve(out, size), size, frame.at, frame.left) != size)
        return false;
    out->size += size;
    return true;
}

bool tl_run_cache_read(struct tl_query *query, const tl_run_record *record, const char *part,
                       struct tl_buf *content)
{
    if (query->cache_dir == NULL)
        return false;
    const char *name = file_of(query, record, part);
    struct tl_buf file = {0};
    struct tl_err ignored;
    bool is_read = tl_file_read(path_of(query, name), FILE_BYTES_MAX, &file, &ignored) == TL_OK;
    struct tl_cursor frame = tl_cursor_of(file.data, file.size);
    uint64_t hash = tl_cursor_u64(&frame);
    is_read = is_read && !frame.failed && hash == hash_of(name, record, frame) &&
              decompress(frame, content);
    tl_buf_free(&file);
    return is_read;
}

/* Two queries may write the same file at once, so each writes a temporary file of its own. */
void tl_run_cache_write(struct tl_query *query, const tl_run_record *record, const char *part,
                        const struct tl_buf *content)
{
    struct tl_err ignored;
    if (query->cache_dir == NULL || tl_reader_has_failed(query->reader) ||
        tl_dir_make(query->cache_dir, &ignored) != TL_OK)
        return;
    char *temporary = path_of(query, "new-XXXXXX");
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return;
    const char *name = file_of(query, record, part);
    struct tl_buf head = {0}, frame = {0};
    size_t room = ZSTD_compressBound(content->size);
    frame.size =
        ZSTD_compress(tl_buf_reserve(&frame, room), room, content->data, content->size, ZSTD_LEVEL);
    frame.size = ZSTD_isError(frame.size) ? 0 : frame.size; /* Such a file reads as damaged. */
    tl_buf_u64(&head, hash_of(name, record, tl_cursor_of(frame.data, frame.size)));
    bool is_written = tl_file_write_all(fd, head.data, head.size) &&
                      tl_file_write_all(fd, frame.data, frame.size);
    if (close(fd) != 0 || !is_written || rename(temporary, path_of(query, name)) != 0)
        unlink(temporary);
    tl_buf_free(&head);
    tl_buf_free(&frame);
}

void tl_run_cache_forget(struct tl_query *query, const char *run)
{
    struct tl_strings files = {0};
    struct tl_err ignored;
    if (query->cache_dir != NULL)
        tl_dir_list(query->cache_dir, query->arena, &files, &ignored);
    const char *team = tl_run_team(run, query->view->home);
    const char *names[] = {name_of(query->arena, run, team, true),
                           name_of(query->arena, run, team, false)};
    for (size_t i = 0; i < files.count; i++) {
        const char *name = tl_run_cache_main_name(query->arena, files.items[i]);
        if (strcmp(name, names[0]) == 0 || strcmp(name, names[1]) == 0)
            unlink(path_of(query, files.items[i]));
    }
}
