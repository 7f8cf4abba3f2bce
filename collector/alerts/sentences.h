/* collector/alerts/sentences.h: an analysis's findings as whole sentences, for someone who reads
 * them in a chat or on a pager, with no table beside them. */
#ifndef TL_COLLECTOR_ALERTS_SENTENCES_H
#define TL_COLLECTOR_ALERTS_SENTENCES_H
#include "proto/messages.h"

/* A short name of bounded length. */
const char *tl_say_kernel(struct tl_arena *arena, const char *name);
/* `ratio` gets the figure that the sentence leads with. */
const char *tl_say_regression(struct tl_arena *arena, const tl_regression *regression,
                              double *ratio);
struct tl_strings tl_say_causes(struct tl_arena *arena, const tl_regression *regression);

#endif
