/* base/arena.h: many small allocations that end together, such as the parts of one message.
 * Threading: one caller at a time. */
#ifndef TL_BASE_ARENA_H
#define TL_BASE_ARENA_H
#include <stdbool.h>
#include <stddef.h>

#include "base/err.h"

/* Starts zeroed. */
struct tl_arena {
    struct tl_arena_block *blocks;
    size_t free_bytes; /* At the end of the first block. */
    size_t given_bytes;
};

/* Zeroed, and aligned for any type. */
__attribute__((returns_nonnull)) void *tl_arena_alloc(struct tl_arena *arena, size_t size_bytes);
/* The copy is followed by a NUL. */
__attribute__((returns_nonnull)) void *tl_arena_copy(struct tl_arena *arena, const void *data,
                                                     size_t size_bytes);
__attribute__((returns_nonnull)) char *tl_arena_strdup(struct tl_arena *arena, const char *text);
TL_PRINTF(2) char *tl_arena_printf(struct tl_arena *arena, const char *fmt, ...);
/* Returns `items` with room for one more. Only for arrays that this function grew from empty. */
__attribute__((returns_nonnull)) void *tl_arena_extend(struct tl_arena *arena, void *items,
                                                       size_t count, size_t item_bytes);
void tl_arena_free(struct tl_arena *arena); /* The arena can be used again. */

#define TL_ARENA_PUSH(arena, items, count, item) \
    do { \
        (items) = tl_arena_extend(arena, items, count, sizeof *(items)); \
        (items)[count] = (item); \
        (count)++; \
    } while (0)

/* A list of strings that an arena owns. */
struct tl_strings {
    char **items;
    size_t count;
};

void tl_strings_push(struct tl_arena *arena, struct tl_strings *list, const char *text);
/* Pushes each item of a list with commas between. */
void tl_strings_split(struct tl_arena *arena, struct tl_strings *list, const char *items);
void tl_strings_sort(struct tl_strings *list); /* Also drops repeats. */
void tl_strings_add(struct tl_arena *arena, struct tl_strings *list,
                    const char *text); /* If new. */
bool tl_strings_has(const struct tl_strings *sorted, const char *text);

#endif
