/* import/launch_spill.c: an external merge sort. The file holds launches as they were added.
 * Reading sorts one piece at a time in memory, appends all sorted pieces but the last to the file,
 * and merges them. */
#include "import/launch_spill.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "trace/reduce/sort.h"

enum { PIECE_LAUNCHES = 512 << 10, BUFFER_LAUNCHES = 4096 };

struct tl_launch_spill {
    int fd;
    int error; /* The errno of the first failure. */
    uint64_t written, range_start, last_start_ns;
    size_t held;
    struct tl_launch buffer[BUFFER_LAUNCHES];
};

/* A sorted piece: the part that is still in the file, and a buffer with its next launches. */
struct piece {
    struct tl_launch_spill_range unread;
    struct tl_launch *buffer;
    size_t at, held;
};

enum tl_status tl_launch_spill_open(struct tl_launch_spill **out, struct tl_err *err)
{
    *out = NULL;
    int fd;
    if (tl_file_temporary(&fd, err) != TL_OK)
        return TL_IO;
    *out = tl_mem_calloc(1, sizeof **out);
    (*out)->fd = fd;
    return TL_OK;
}

static enum tl_status status_of(const struct tl_launch_spill *spill, struct tl_err *err)
{
    errno = spill->error;
    return errno == 0 ? TL_OK
                      : tl_err_errno(err, "use a temporary file in %s (set TMPDIR to move it)",
                                     tl_temporary_dir());
}

static void append(struct tl_launch_spill *spill, const struct tl_launch *launches, size_t count)
{
    if (spill->error == 0 && !tl_file_write_all(spill->fd, launches, count * sizeof *launches))
        spill->error = errno;
    spill->written += count;
}

/* Reads up to `count_max` launches from the front of `unread`, and advances it. Returns how
 * many. */
static size_t take(struct tl_launch_spill *spill, struct tl_launch_spill_range *unread,
                   struct tl_launch *launches, size_t count_max)
{
    size_t count = TL_MIN(unread->count, count_max), size_bytes = count * sizeof *launches;
    ssize_t got = pread(spill->fd, launches, size_bytes, (off_t)(unread->first * sizeof *launches));
    if (got != (ssize_t)size_bytes && spill->error == 0)
        spill->error = got < 0 ? errno : EIO;
    unread->first += count;
    unread->count -= count;
    return spill->error == 0 ? count : 0;
}

void tl_launch_spill_add(struct tl_launch_spill *spill, const struct tl_launch *launch)
{
    struct tl_launch *held = &spill->buffer[spill->held++];
    *held = *launch;
    if (tl_launch_is_timed(launch))
        spill->last_start_ns = launch->start_ns;
    else
        held->duration_ns = 0;
    held->start_ns = spill->last_start_ns;
    if (spill->held == BUFFER_LAUNCHES) {
        append(spill, spill->buffer, spill->held);
        spill->held = 0;
    }
}

enum tl_status tl_launch_spill_end_range(struct tl_launch_spill *spill,
                                         struct tl_launch_spill_range *range, struct tl_err *err)
{
    append(spill, spill->buffer, spill->held);
    *range = (struct tl_launch_spill_range){.first = spill->range_start,
                                            .count = spill->written - spill->range_start};
    spill->range_start = spill->written;
    spill->held = spill->last_start_ns = 0;
    return status_of(spill, err);
}

enum tl_status tl_launch_spill_rewrite(struct tl_launch_spill *spill,
                                       struct tl_launch_spill_range range,
                                       void (*change)(void *user, struct tl_launch *launch),
                                       void *user, struct tl_err *err)
{
    assert(spill->held == 0); /* The buffer is free for use here. */
    for (size_t count;
         range.count > 0 && (count = take(spill, &range, spill->buffer, BUFFER_LAUNCHES)) > 0;) {
        for (size_t i = 0; i < count; i++)
            change(user, &spill->buffer[i]);
        size_t size_bytes = count * sizeof *spill->buffer;
        if (pwrite(spill->fd, spill->buffer, size_bytes,
                   (off_t)((range.first - count) * sizeof *spill->buffer)) != (ssize_t)size_bytes)
            spill->error = errno;
    }
    return status_of(spill, err);
}

/* The last piece stays in memory, so a range that fits in one piece is not written again. */
static void sort_pieces(struct tl_launch_spill *spill, struct tl_launch_spill_range unread,
                        struct piece *pieces, size_t count)
{
    struct tl_launch *launches =
        tl_mem_calloc(TL_MIN(unread.count, PIECE_LAUNCHES), sizeof *launches);
    for (size_t i = 0; i < count; i++) {
        size_t taken = take(spill, &unread, launches, PIECE_LAUNCHES);
        tl_launches_sort(launches, taken, sizeof *launches);
        if (i + 1 == count) {
            pieces[i] = (struct piece){.buffer = launches, .held = taken};
        } else {
            pieces[i] = (struct piece){.unread = {.first = spill->written, .count = taken},
                                       .buffer = tl_mem_calloc(BUFFER_LAUNCHES, sizeof *launches)};
            append(spill, launches, taken);
        }
    }
    spill->range_start = spill->written;
}

static struct tl_launch *front_of(struct tl_launch_spill *spill, struct piece *piece)
{
    if (piece->at == piece->held && piece->unread.count > 0) {
        piece->held = take(spill, &piece->unread, piece->buffer, BUFFER_LAUNCHES);
        piece->at = 0;
    }
    return piece->at < piece->held ? &piece->buffer[piece->at] : NULL;
}

/* There are few pieces, so a linear scan is as good as a heap. */
static struct tl_launch *take_earliest(struct tl_launch_spill *spill, struct piece *pieces,
                                       size_t count)
{
    struct tl_launch *earliest = NULL;
    struct piece *owner = NULL;
    for (size_t i = 0; i < count; i++) {
        struct tl_launch *front = front_of(spill, &pieces[i]);
        if (front != NULL && (earliest == NULL || front->start_ns < earliest->start_ns)) {
            earliest = front;
            owner = &pieces[i];
        }
    }
    if (owner != NULL)
        owner->at++;
    return earliest;
}

enum tl_status tl_launch_spill_read(struct tl_launch_spill *spill,
                                    struct tl_launch_spill_range range, uint64_t skip,
                                    bool (*each)(void *user, struct tl_launch *launch), void *user,
                                    struct tl_err *err)
{
    assert(spill->held == 0 && spill->range_start == spill->written);
    skip = TL_MIN(skip, range.count);
    struct tl_launch_spill_range wanted = {.first = range.first + skip,
                                           .count = range.count - skip};
    size_t count = wanted.count / PIECE_LAUNCHES + 1;
    struct piece *pieces = tl_mem_calloc(count, sizeof *pieces);
    sort_pieces(spill, wanted, pieces, count);
    for (struct tl_launch *launch; (launch = take_earliest(spill, pieces, count)) != NULL;)
        if (spill->error != 0 || !each(user, launch))
            break;
    for (size_t i = 0; i < count; i++)
        tl_mem_free(pieces[i].buffer);
    tl_mem_free(pieces);
    return status_of(spill, err);
}

void tl_launch_spill_close(struct tl_launch_spill *spill)
{
    if (spill == NULL)
        return;
    close(spill->fd);
    tl_mem_free(spill);
}
