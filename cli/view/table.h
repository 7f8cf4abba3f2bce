/* cli/view/table.h: text tables that fit the terminal's width. Control characters in cells are
 * replaced, so any text is safe.
 *
 * Cells are copied into the table's arena; titles are borrowed.
 * Threading: main thread only. */
#ifndef TL_CLI_VIEW_TABLE_H
#define TL_CLI_VIEW_TABLE_H
#include <stdio.h>

#include "base/arena.h"
#include "cli/view/terminal.h"

struct tl_table_style {
    bool right;   /* Align to the right, as for numbers. */
    bool shrinks; /* Cells may be shortened to fit. */
    /* For a sentence that must be read whole: when the table is too wide, each cell gets a line of
     * its own below its row. */
    bool goes_below;
    /* When the table is too wide, the column with the highest value is dropped first. 0 is never
     * dropped, and 1 only as a last resort. */
    unsigned drop_order;
};

/* Set `arena`, and zero the rest. */
struct tl_table {
    struct tl_arena *arena;
    struct tl_table_column *columns;
    size_t count;
};

/* Appends a cell to the column with this title, creating the column if it is new. Every row must
 * fill the same columns. A column whose cells are all empty is not shown. */
void tl_table_cell(struct tl_table *table, const char *title, struct tl_table_style style,
                   const char *text);
/* Drops columns and shortens cells, in place, until the table fits. */
void tl_table_print(struct tl_table *table, struct tl_terminal terminal, FILE *out);
/* Prints a Markdown table. Nothing is dropped or shortened. */
void tl_table_print_markdown(const struct tl_table *table, FILE *out);

#endif
