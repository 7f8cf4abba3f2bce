#include "trace/reduce/order.h"

#include <string.h>

#include "base/mem.h"

struct scratch {
    struct tl_launch *items;
    size_t capacity;
};

/* Merges two sorted neighbours, moving only the part where they overlap. */
static void merge(struct tl_launch *first, struct tl_launch *middle, const struct tl_launch *end,
                  struct scratch *scratch)
{
    struct tl_launch *out = middle;
    while (out > first && out[-1].start_ns > middle->start_ns)
        out--;
    size_t count = (size_t)(middle - out);
    if (count == 0)
        return;
    scratch->items = tl_mem_grow(scratch->items, &scratch->capacity, count, sizeof *out);
    memcpy(scratch->items, out, count * sizeof *out);
    for (const struct tl_launch *left = scratch->items; left < scratch->items + count;)
        *out++ = middle < end && middle->start_ns < left->start_ns ? *middle++ : *left++;
}

void tl_launches_order(struct tl_launch *launches, size_t count)
{
    size_t ordered = 1;
    while (ordered < count && launches[ordered - 1].start_ns <= launches[ordered].start_ns)
        ordered++;
    if (ordered >= count)
        return;
    struct scratch scratch = {0};
    for (size_t width = 1; width < count; width *= 2)
        for (size_t at = 0; at + width < count; at += 2 * width)
            merge(launches + at, launches + at + width, launches + TL_MIN(at + 2 * width, count),
                  &scratch);
    tl_mem_free(scratch.items);
}
