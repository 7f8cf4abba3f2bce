/* collector/query/suggest.h: picks the few known names that are nearest to a mistaken one. */
#ifndef TL_COLLECTOR_QUERY_SUGGEST_H
#define TL_COLLECTOR_QUERY_SUGGEST_H
#include "proto/messages.h"

enum { TL_SUGGESTED_MAX = 5 };

struct tl_suggestions {
    tl_suggestion **items;
    size_t count;
};

/* Adds the first few of `names`, unless there are none. */
void tl_suggest(struct tl_arena *arena, struct tl_suggestions *suggestions, const char *filter,
                struct tl_strings names);
/* The plausible ones among `known`, nearest first. Sorts `known`. */
struct tl_strings tl_near_names(struct tl_arena *arena, const char *word, struct tl_strings *known);

#endif
