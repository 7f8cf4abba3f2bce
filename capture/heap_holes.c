/* glibc serves a request from the smallest hole that fits. So once many blocks of a size come out
 * side by side, they are being cut from a large area, and no small hole of that size is left. */
#include "capture/heap_holes.h"

#include <stdbool.h>
#include <stdint.h>

/* These are the sizes that glibc keeps a list of holes for. A block has a header before it. */
enum { SMALLEST_BYTES = 24, LARGEST_BYTES = 1032, SIZES_APART_BYTES = 16, HEADER_BYTES = 8 };
enum { SIDE_BY_SIDE = 32, BLOCKS_MAX = 16384, HELD_BYTES_MAX = 8 << 20 };

/* A sanitizer replaces malloc, but not these. An allocator that does replace them lays its blocks
 * out in another way, and is given up on. */
void *tl_glibc_malloc(size_t size_bytes) __asm__("__libc_malloc");
void tl_glibc_free(void *block) __asm__("__libc_free");

struct tl_heap_block {
    struct tl_heap_block *next;
};

/* The list is whole at every moment, in case another thread forks. */
static void give_back(struct tl_heap_holes *holes)
{
    while (holes->held != NULL) {
        struct tl_heap_block *block = holes->held;
        holes->held = block->next;
        tl_glibc_free(block);
    }
    holes->held_bytes = 0;
}

static bool take_all(struct tl_heap_holes *holes)
{
    for (int size = LARGEST_BYTES, blocks = 0; size >= SMALLEST_BYTES; size -= SIZES_APART_BYTES) {
        size_t whole_bytes = (size_t)size + HEADER_BYTES;
        for (int run = 0; run < SIDE_BY_SIDE; blocks++) {
            bool fits = blocks < BLOCKS_MAX && holes->held_bytes + whole_bytes <= HELD_BYTES_MAX;
            struct tl_heap_block *block = fits ? tl_glibc_malloc((size_t)size) : NULL;
            if (block == NULL)
                return false;
            run = (uintptr_t)block == (uintptr_t)holes->held + whole_bytes ? run + 1 : 0;
            block->next = holes->held;
            holes->held = block;
            holes->held_bytes += whole_bytes;
        }
    }
    return true;
}

void tl_heap_holes_fill(struct tl_heap_holes *holes)
{
    if (holes->fills == TL_HEAP_FILLS_MAX)
        return;
    holes->fills++;
    give_back(holes);
    if (take_all(holes))
        return;
    give_back(holes);
    holes->fills = TL_HEAP_FILLS_MAX;
}
