/* trace/reduce/sort.c: a natural merge sort. */
#include "trace/reduce/sort.h"

#include <assert.h>
#include <string.h>

#include "base/buf.h"

static uint64_t start_of(const uint8_t *launch)
{
    uint64_t start_ns;
    memcpy(&start_ns, launch, sizeof start_ns);
    return start_ns;
}

/* Merges two adjacent sorted runs, moving only the part where they overlap. */
static void merge(const uint8_t *first, uint8_t *middle, const uint8_t *end, size_t item_bytes,
                  struct tl_buf *scratch)
{
    uint8_t *out = middle;
    while (out > first && start_of(out - item_bytes) > start_of(middle))
        out -= item_bytes;
    if (out == middle)
        return;
    scratch->size = 0;
    tl_buf_append(scratch, out, (size_t)(middle - out));
    for (uint8_t *left = scratch->data; left < scratch->data + scratch->size; out += item_bytes) {
        uint8_t **earlier = middle < end && start_of(middle) < start_of(left) ? &middle : &left;
        memcpy(out, *earlier, item_bytes);
        *earlier += item_bytes;
    }
}

/* Pushes each ascending run on a stack. After the nth run, it merges once for each trailing zero
 * bit of n, which keeps the merges balanced and the stack at most 65 deep. */
void tl_launches_sort(void *launches, size_t count, size_t item_bytes)
{
    struct tl_buf scratch = {0};
    uint8_t *all = launches;
    size_t starts[65], depth = 0, end = count * item_bytes;
    for (size_t at = 0, runs = 1; at < end; runs++) {
        starts[depth++] = at;
        for (at += item_bytes; at < end && start_of(all + at - item_bytes) <= start_of(all + at);)
            at += item_bytes;
        for (size_t carry = runs; depth > 1 && (carry % 2 == 0 || at == end); carry /= 2, depth--)
            merge(all + starts[depth - 2], all + starts[depth - 1], all + at, item_bytes, &scratch);
    }
    assert(depth <= 1); /* All runs have been merged into one. */
    tl_buf_free(&scratch);
}
