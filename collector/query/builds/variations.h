/* collector/query/builds/variations.h: collects, for each name, the distinct values seen for it,
 * such as the values of each of a kernel's constants over its builds.
 * Names and values are copied into the arena. Threading: one caller at a time. */
#ifndef TL_COLLECTOR_QUERY_BUILDS_VARIATIONS_H
#define TL_COLLECTOR_QUERY_BUILDS_VARIATIONS_H
#include "proto/messages.h"

/* Starts zeroed. Names and values are in the order in which they came. */
struct tl_variations {
    tl_variation **items;
    size_t count;
};

void tl_variations_add(struct tl_arena *arena, struct tl_variations *all, const char *name,
                       const char *value);
#endif
