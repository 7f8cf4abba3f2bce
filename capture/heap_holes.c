/* glibc serves a request from the smallest hole that fits. So once many blocks of a size come out
 * side by side, they are being cut from a large area, and no small hole of that size is left. */
#include "capture/heap_holes.h"

#include <stdint.h>

/* These are the sizes that glibc keeps a list of holes for. A block has a header before it. */
enum { SMALLEST_BYTES = 24, LARGEST_BYTES = 1032, SIZES_APART_BYTES = 16, HEADER_BYTES = 8 };
enum { SIDE_BY_SIDE = 32 };

/* The job may have put another allocator in the place of malloc. */
void *tl_glibc_malloc(size_t size_bytes) __asm__("__libc_malloc");
void tl_glibc_free(void *block) __asm__("__libc_free");

static struct block {
    struct block *next;
} * held;

size_t tl_heap_holes_fill(void)
{
    for (struct block *next; held != NULL; held = next) {
        next = held->next;
        tl_glibc_free(held);
    }
    size_t held_bytes = 0;
    for (int size = LARGEST_BYTES; size >= SMALLEST_BYTES; size -= SIZES_APART_BYTES) {
        size_t whole_bytes = (size_t)size + HEADER_BYTES;
        for (int run = 0; run < SIDE_BY_SIDE; held_bytes += whole_bytes) {
            struct block *block = held_bytes + whole_bytes <= TL_HEAP_HOLES_BYTES_MAX
                                      ? tl_glibc_malloc((size_t)size)
                                      : NULL;
            if (block == NULL)
                return held_bytes;
            run = (uintptr_t)block == (uintptr_t)held + whole_bytes ? run + 1 : 0;
            block->next = held;
            held = block;
        }
    }
    return held_bytes;
}
