/* analysis/host/text.h: describes a cause of GPU idle time and its remedy in words, for
 * `tlens why`, `tlens diff` and reports of stragglers.
 *
 * Ownership: results live in the arena that is passed in.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_ANALYSIS_HOST_TEXT_H
#define TL_ANALYSIS_HOST_TEXT_H
#include "analysis/host/idle_causes.h"

struct tl_idle_text {
    const char
        *what; /* Such as "while the GPU waits for the data loader (train.py:52, 1 worker)". */
    const char *remedy; /* A sentence. */
};

struct tl_idle_text tl_idle_text_of(struct tl_arena *arena, const struct tl_host_time *host,
                                    tl_idle_cause cause, struct tl_idle_place place);

#endif
