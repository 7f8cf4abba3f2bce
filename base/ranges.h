/* base/ranges.h: a set of integers kept as sorted ranges, small while they are mostly adjacent.
 * Encoded as two varints for each range: its first number, and how many more follow it. */
#ifndef TL_BASE_RANGES_H
#define TL_BASE_RANGES_H
#include "base/buf.h"

struct tl_range {
    uint64_t first, last;
};

/* Starts zeroed. */
struct tl_ranges {
    struct tl_range *items;
    size_t count, capacity;
};

bool tl_ranges_add(struct tl_ranges *set, uint64_t number); /* False if it was there. */
void tl_ranges_unite(struct tl_ranges *set, const struct tl_ranges *more);
bool tl_ranges_has(const struct tl_ranges *set, uint64_t number);
uint64_t tl_ranges_size(const struct tl_ranges *set);
void tl_ranges_encode(const struct tl_ranges *set, struct tl_buf *out);
bool tl_ranges_decode(struct tl_ranges *set, struct tl_cursor in); /* Into an empty set. */
void tl_ranges_free(struct tl_ranges *set);

#endif
