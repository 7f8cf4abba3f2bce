/* agent/labels.h: labels as people give them, and as TLENS_LABELS carries them to a job:
 * "commit=3f2a9c1,note=a\,b", where a backslash keeps the next character. */
#ifndef TL_AGENT_LABELS_H
#define TL_AGENT_LABELS_H
#include "proto/messages.h"

struct tl_labels {
    tl_label **items;
    size_t count;
};

/* Adds "KEY=VALUE", in place of any label with that key. */
enum tl_status tl_labels_add(struct tl_arena *arena, struct tl_labels *labels, const char *pair,
                             struct tl_err *err);
/* Adds every sound label of a list, and reports the last unsound one. */
enum tl_status tl_labels_add_list(struct tl_arena *arena, struct tl_labels *labels,
                                  const char *list, struct tl_err *err);
char *tl_labels_list(struct tl_arena *arena, const struct tl_labels *labels);

#endif
