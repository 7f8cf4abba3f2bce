/* cli/view/verdicts.h: changed kernels and their causes, as text or as Markdown. */
#ifndef TL_CLI_VIEW_VERDICTS_H
#define TL_CLI_VIEW_VERDICTS_H
#include "proto/messages.h"

struct tl_diff_view {
    bool all;       /* Kernels that are the same are listed too. */
    uint64_t limit; /* As in struct tl_output. */
};

void tl_print_diff(struct tl_arena *arena, const tl_diff_response *diff, struct tl_diff_view view);
void tl_print_diff_markdown(struct tl_arena *arena, const tl_diff_response *diff,
                            struct tl_diff_view view);
void tl_print_regression(struct tl_arena *arena, const tl_regression *regression);

#endif
