/* import/range_spill.c: the file is a row of sorted pieces of one size, which reading merges. */
#include "import/range_spill.h"

#include <unistd.h>

#include "base/file.h"

enum { PIECE_RANGES = 128 << 10, BUFFER_RANGES = 512 };

struct piece {
    struct tl_spilled_range *buffer;
    const struct tl_spilled_range *at, *end;
    uint64_t unread_from, unread_until; /* Indexes in the file. */
};

static int in_order(const void *a, const void *b)
{
    const struct tl_spilled_range *x = a, *y = b;
    if (x->start_ns != y->start_ns)
        return TL_COMPARE(x->start_ns, y->start_ns);
    if (x->end_ns != y->end_ns)
        return TL_COMPARE(y->end_ns, x->end_ns);
    return x->what != y->what ? TL_COMPARE(x->what, y->what) : TL_COMPARE(x->place, y->place);
}

static void fail(struct tl_range_spill *spill)
{
    tl_err_errno(&spill->err, "use a temporary file in %s (set TMPDIR to move it)",
                 tl_temporary_dir());
    spill->rc = TL_IO;
}

static void sort_held(struct tl_range_spill *spill)
{
    tl_sort(spill->held.items, spill->held.count, sizeof *spill->held.items, in_order);
}

void tl_range_spill_add(struct tl_range_spill *spill, struct tl_spilled_range range)
{
    if (spill->rc != TL_OK)
        return;
    TL_VEC_PUSH(&spill->held, range);
    if (spill->held.count < PIECE_RANGES)
        return;
    if (spill->pieces == 0 && (spill->rc = tl_file_temporary(&spill->fd, &spill->err)) != TL_OK)
        return;
    spill->pieces++;
    sort_held(spill);
    if (!tl_file_write_all(spill->fd, spill->held.items, PIECE_RANGES * sizeof range))
        fail(spill);
    spill->held.count = 0;
}

/* Returns false if the piece has nothing left. */
static bool fill(struct tl_range_spill *spill, struct piece *piece)
{
    if (piece->at != piece->end || piece->unread_from == piece->unread_until)
        return piece->at != piece->end;
    size_t size_bytes = BUFFER_RANGES * sizeof *piece->buffer;
    if (pread(spill->fd, piece->buffer, size_bytes,
              (off_t)(piece->unread_from * sizeof *piece->buffer)) != (ssize_t)size_bytes) {
        fail(spill);
        return false;
    }
    piece->unread_from += BUFFER_RANGES;
    piece->at = piece->buffer;
    piece->end = piece->buffer + BUFFER_RANGES;
    return true;
}

/* Moves the first piece to its place among the others, which are in order of their next range. Few
 * pieces overlap in time, so it does not go far. */
static void sink(struct piece *pieces, size_t count)
{
    for (size_t i = 1; i < count && in_order(pieces[i].at, pieces[i - 1].at) < 0; i++) {
        struct piece later = pieces[i - 1];
        pieces[i - 1] = pieces[i];
        pieces[i] = later;
    }
}

enum tl_status tl_range_spill_read(struct tl_range_spill *spill,
                                   void (*each)(void *user, const struct tl_spilled_range *range),
                                   void *user, struct tl_err *err)
{
    size_t count = spill->pieces + 1, first = count;
    struct piece *pieces = tl_mem_calloc(count, sizeof *pieces);
    struct tl_spilled_range *buffers = tl_mem_calloc(count * BUFFER_RANGES, sizeof *buffers);
    sort_held(spill);
    if (spill->held.count > 0)
        pieces[--first] =
            (struct piece){.at = spill->held.items, .end = spill->held.items + spill->held.count};
    for (size_t i = spill->pieces; spill->rc == TL_OK && i-- > 0;) {
        pieces[--first] = (struct piece){.buffer = buffers + i * BUFFER_RANGES,
                                         .unread_from = i * PIECE_RANGES,
                                         .unread_until = (i + 1) * PIECE_RANGES};
        if (fill(spill, &pieces[first]))
            sink(pieces + first, count - first);
    }
    while (spill->rc == TL_OK && first < count) {
        each(user, pieces[first].at++);
        if (fill(spill, &pieces[first]))
            sink(pieces + first, count - first);
        else
            first++;
    }
    tl_mem_free(buffers);
    tl_mem_free(pieces);
    if (spill->rc != TL_OK)
        *err = spill->err;
    return spill->rc;
}

void tl_range_spill_close(struct tl_range_spill *spill)
{
    if (spill->pieces > 0)
        close(spill->fd);
    tl_mem_free(spill->held.items);
}
