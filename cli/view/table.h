/* cli/view/table.h: text in columns that fit the terminal. Any text is safe to put in a cell. */
#ifndef TL_CLI_VIEW_TABLE_H
#define TL_CLI_VIEW_TABLE_H
#include <stdio.h>

#include "base/arena.h"
#include "cli/view/terminal.h"

struct tl_table_style {
    bool right;   /* As for figures. */
    bool elastic; /* Its cells may be shortened, in a way that keeps them apart. */
    unsigned
        spare; /* If above 0, it may be left out; the highest goes first, and 1 only if it must. */
};

/* Starts zeroed, apart from the arena. */
struct tl_table {
    struct tl_arena *arena;
    struct tl_table_column *columns;
    size_t count;
};

/* Adds a cell to the column with this title, which is made if it is new. Every row must fill the
 * same columns. A column with nothing in any cell is not shown. */
void tl_table_cell(struct tl_table *table, const char *title, struct tl_table_style style,
                   const char *text);
void tl_table_print(struct tl_table *table, struct tl_terminal terminal, FILE *out);
void tl_table_print_markdown(const struct tl_table *table, FILE *out); /* Nothing is cut. */

#endif
