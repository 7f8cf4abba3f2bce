/* cli/view/kernel.h: all about one kernel, as `tlens show` prints it. */
#ifndef TL_CLI_VIEW_KERNEL_H
#define TL_CLI_VIEW_KERNEL_H
#include "proto/messages.h"

/* Tables are cut to `limit` rows, unless that is 0. `build` is the one to describe, or NULL. */
void tl_kernel_print(struct tl_arena *arena, const tl_show_response *shown,
                     const tl_build_detail *build, uint64_t limit);
/* "3 values: 1, 2, 3", cut if there are many. */
const char *tl_show_values(struct tl_arena *arena, const tl_variation *variation);
#endif
