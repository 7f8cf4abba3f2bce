/* The spool's folder holds FORMAT, lock, and a file for each batch, named by its sequence number:
 * 00000000000000000042.batch. A quarantined batch ends in .aside. A batch's file holds:
 *
 *     8 bytes  "tlspool", then the format's number
 *     8 bytes  XXH3 of the rest, big-endian
 *     the packed Batch
 *
 * Making and deleting a file costs more than writing it, so a few files of acknowledged batches
 * are kept as spares, and overwritten. They are named as unfinished files, which a start removes.
 */
#include "agent/spool.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"
#include "proto/messages.h"

#define MAGIC (UINT64_C(0x746c73706f6f6c00) | TL_SPOOL_FORMAT)
#define BATCH_SUFFIX ".batch"
#define QUARANTINE_SUFFIX ".aside"
#define SPARE_SUFFIX ".spare" TL_FILE_UNFINISHED

/* No agent counts this far, and numbers from here on could wrap around. */
#define SEQUENCE_MAX (UINT64_C(1) << 62)

enum { HEADER_BYTES = 16, SPARES_MAX = 8 };

struct tl_spool {
    char *dir;
    int lock_fd;
    uint64_t first_own; /* Earlier files may have been put here by hand, with any owner or mode. */
    uint64_t spares[SPARES_MAX]; /* Their old sequence numbers, the oldest first. */
    size_t spare_count;
    /* The first this many were renamed before the folder's last sync. A power cut could give the
     * others their old names back, and one that was half overwritten would look like a lost batch.
     */
    size_t usable_spares;
};

struct path {
    char whole[PATH_MAX];
};

static struct path path_of(const struct tl_spool *spool, uint64_t sequence, const char *suffix)
{
    struct path path;
    snprintf(path.whole, sizeof path.whole, "%s/%020" PRIu64 "%s", spool->dir, sequence, suffix);
    return path;
}

/* Returns what follows the sequence number in a file's name, or "" if the name has none. */
static const char *parse_name(const char *name, uint64_t *sequence)
{
    char *suffix;
    *sequence = strtoull(name, &suffix, 10);
    return strspn(name, "0123456789") == 20 ? suffix : "";
}

/* 0 on an error, which shows again when the file is read. */
static uint64_t size_of(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? (uint64_t)info.st_size : 0;
}

/* Lists the batches, and removes the temporary files that a crash has left. */
static enum tl_status scan_folder(struct tl_spool *spool, struct tl_arena *arena,
                                  struct tl_spool_contents *contents, struct tl_err *err)
{
    struct tl_strings names;
    enum tl_status rc = tl_dir_list(spool->dir, arena, &names, err);
    for (size_t i = 0; rc == TL_OK && i < names.count; i++) {
        uint64_t sequence;
        const char *suffix = parse_name(names.items[i], &sequence);
        const char *path = tl_arena_printf(arena, "%s/%s", spool->dir, names.items[i]);
        if (*suffix == '\0')
            continue;
        if (sequence > SEQUENCE_MAX)
            return tl_err_set(err, TL_INVALID,
                              "%s has a number that no agent gave it; move it out of the spool",
                              path);
        contents->next_sequence = TL_MAX(contents->next_sequence, sequence + 1);
        if (strcmp(suffix, BATCH_SUFFIX) == 0)
            TL_VEC_PUSH(&contents->batches,
                        ((struct tl_spooled){.sequence = sequence, .size_bytes = size_of(path)}));
        else if (strcmp(suffix, QUARANTINE_SUFFIX) == 0)
            contents->quarantined_bytes += size_of(path);
        else if (strstr(suffix, TL_FILE_UNFINISHED) != NULL)
            unlink(path);
    }
    return rc;
}

enum tl_status tl_spool_open(const char *dir, struct tl_spool **out,
                             struct tl_spool_contents *contents, struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct tl_spool *spool = tl_mem_calloc(1, sizeof *spool);
    *spool = (struct tl_spool){.dir = tl_mem_strdup(dir), .lock_fd = -1};
    *contents = (struct tl_spool_contents){.next_sequence = 1};
    enum tl_status rc = tl_dir_claim(dir, "spool", TL_SPOOL_FORMAT, err);
    if (rc == TL_OK)
        rc = tl_lock_take(tl_arena_printf(&arena, "%s/lock", dir), &spool->lock_fd, err);
    if (rc == TL_BUSY)
        tl_err_wrap(err, rc, "another agent has this spool; give each its own with --spool");
    if (rc == TL_OK)
        rc = scan_folder(spool, &arena, contents, err);
    spool->first_own = contents->next_sequence;
    tl_arena_free(&arena);
    if (rc != TL_OK)
        tl_spool_close(spool);
    *out = rc == TL_OK ? spool : NULL;
    return rc;
}

static void remove_spares(struct tl_spool *spool)
{
    for (size_t i = 0; i < spool->spare_count; i++)
        unlink(path_of(spool, spool->spares[i], SPARE_SUFFIX).whole);
    spool->spare_count = spool->usable_spares = 0;
}

enum tl_status tl_spool_write(struct tl_spool *spool, uint64_t sequence, const struct tl_buf *batch,
                              struct tl_err *err)
{
    struct tl_buf file = {0};
    tl_buf_u64(&file, MAGIC);
    tl_buf_u64(&file, tl_hash(0, batch->data, batch->size));
    tl_buf_append(&file, batch->data, batch->size);
    struct path path = path_of(spool, sequence, BATCH_SUFFIX),
                spare = path_of(spool, spool->spares[0], SPARE_SUFFIX);
    bool reuses = spool->usable_spares > 0;
    if (reuses) {
        spool->usable_spares--;
        memmove(spool->spares, spool->spares + 1, --spool->spare_count * sizeof *spool->spares);
    }
    enum tl_status rc = tl_file_publish_reusing(spool->dir, tl_text_file_name(path.whole),
                                                reuses ? tl_text_file_name(spare.whole) : NULL,
                                                tl_cursor_of(file.data, file.size), err);
    /* The spares may be what fills the disk. */
    if (rc != TL_OK && (reuses || spool->spare_count > 0)) {
        remove_spares(spool);
        rc = tl_file_publish(spool->dir, tl_text_file_name(path.whole), file.data, file.size, err);
    }
    spool->usable_spares = spool->spare_count;
    tl_buf_free(&file);
    return rc;
}

enum tl_status tl_spool_read(struct tl_spool *spool, uint64_t sequence, struct tl_buf *batch,
                             struct tl_err *err)
{
    struct path path = path_of(spool, sequence, BATCH_SUFFIX);
    enum tl_status rc = tl_file_read(path.whole, HEADER_BYTES + TL_BATCH_BYTES_MAX, batch, err);
    struct tl_cursor file = tl_cursor_of(batch->data, batch->size);
    uint64_t magic = tl_cursor_u64(&file), checksum = tl_cursor_u64(&file);
    if (rc == TL_OK &&
        (file.left == 0 || magic != MAGIC || checksum != tl_hash(0, file.at, file.left)))
        rc = tl_err_set(err, TL_CORRUPT, "%s is damaged", path.whole);
    if (rc == TL_OK)
        tl_buf_consume(batch, HEADER_BYTES);
    else
        tl_buf_free(batch);
    return rc;
}

void tl_spool_remove(struct tl_spool *spool, uint64_t sequence)
{
    struct path path = path_of(spool, sequence, BATCH_SUFFIX);
    if (spool->spare_count < SPARES_MAX && sequence >= spool->first_own &&
        rename(path.whole, path_of(spool, sequence, SPARE_SUFFIX).whole) == 0)
        spool->spares[spool->spare_count++] = sequence;
    else
        unlink(path.whole);
}

void tl_spool_quarantine(struct tl_spool *spool, uint64_t sequence)
{
    struct path from = path_of(spool, sequence, BATCH_SUFFIX),
                to = path_of(spool, sequence, QUARANTINE_SUFFIX);
    rename(from.whole, to.whole);
}

enum tl_status tl_spool_measure_quarantine(struct tl_spool *spool, uint64_t *size_bytes,
                                           struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct tl_strings names;
    uint64_t sequence;
    enum tl_status rc = tl_dir_list(spool->dir, &arena, &names, err);
    *size_bytes = 0;
    for (size_t i = 0; rc == TL_OK && i < names.count; i++)
        if (strcmp(parse_name(names.items[i], &sequence), QUARANTINE_SUFFIX) == 0)
            *size_bytes += size_of(path_of(spool, sequence, QUARANTINE_SUFFIX).whole);
    tl_arena_free(&arena);
    return rc;
}

void tl_spool_close(struct tl_spool *spool)
{
    if (spool == NULL)
        return;
    remove_spares(spool);
    tl_lock_release(spool->lock_fd);
    tl_mem_free(spool->dir);
    tl_mem_free(spool);
}

bool tl_spool_has_batches(const char *dir)
{
    struct tl_arena arena = {0};
    struct tl_strings names;
    struct tl_err ignored;
    bool found = false;
    uint64_t sequence;
    tl_dir_list(dir, &arena, &names, &ignored);
    for (size_t i = 0; i < names.count && !found; i++)
        found = strcmp(parse_name(names.items[i], &sequence), BATCH_SUFFIX) == 0;
    tl_arena_free(&arena);
    return found;
}
