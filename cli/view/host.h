/* cli/view/host.h: prints what a job's host did: the causes of idle time, counters and stacks.
 * Threading: one thread. */
#ifndef TL_CLI_VIEW_HOST_H
#define TL_CLI_VIEW_HOST_H
#include "proto/messages.h"

/* Such as "data loader (train.py:52)". */
const char *tl_format_idle_cause(struct tl_arena *arena, const tl_idle_row *cause);
/* A table of the causes, then the counters and the costliest stacks. */
void tl_print_host(struct tl_arena *arena, const tl_host_report *host);
/* One frame on a line, innermost last. */
void tl_print_frames(const tl_stack *stack);

#endif
