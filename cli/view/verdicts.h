/* cli/view/verdicts.h: changed kernels and their causes, as text or as Markdown. */
#ifndef TL_CLI_VIEW_VERDICTS_H
#define TL_CLI_VIEW_VERDICTS_H
#include "proto/messages.h"

/* With `all`, kernels that are the same are listed too. */
void tl_print_diff(struct tl_arena *arena, const tl_diff_response *diff, bool all);
void tl_print_diff_markdown(struct tl_arena *arena, const tl_diff_response *diff);
void tl_print_regression(struct tl_arena *arena, const tl_regression *regression);

#endif
