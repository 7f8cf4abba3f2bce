/* cli/view/status.h: how a run and its sources are getting on. */
#ifndef TL_CLI_VIEW_STATUS_H
#define TL_CLI_VIEW_STATUS_H
#include "proto/messages.h"

const char *tl_show_end(struct tl_arena *arena, tl_source_end end, uint32_t exit_status);
const char *tl_show_pace(struct tl_arena *arena, const tl_pace *pace); /* Or "". */
/* Past `rows_max` sources, those that are in trouble come first and the rest are cut. */
void tl_print_status(struct tl_arena *arena, const tl_run_status *run, uint64_t now_ns,
                     size_t rows_max);

#endif
