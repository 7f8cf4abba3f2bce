/* cli/view/rows.h: the rows of a query, as a table or as CSV. */
#ifndef TL_CLI_VIEW_ROWS_H
#define TL_CLI_VIEW_ROWS_H
#include "proto/messages.h"

struct tl_rows_view {
    const tl_kernels_request *request;
    tl_row **rows;
    size_t count;
    bool are_copies;
    bool one_kernel; /* Whose name and build have been given already. */
};

void tl_rows_print_table(struct tl_arena *arena, const struct tl_rows_view *view);
void tl_rows_print_csv(struct tl_arena *arena, const struct tl_rows_view *view);

#endif
