/* cli/view/progress.h: a progress bar on stderr, shown only if that is a terminal. */
#ifndef TL_CLI_VIEW_PROGRESS_H
#define TL_CLI_VIEW_PROGRESS_H
#include <stdint.h>

#include "cli/view/terminal.h"

struct tl_progress {
    struct tl_terminal terminal;
    const char *doing;
    uint64_t done, total, drawn_ns; /* The last is 0 while nothing is on the screen. */
};

/* With a `total` of 0, as for a pipe, it shows only that something is going on. */
struct tl_progress tl_progress_start(const char *doing, uint64_t total);
void tl_progress_advance(struct tl_progress *progress, uint64_t amount);
void tl_progress_clear(struct tl_progress *progress); /* Before any other output. */

#endif
