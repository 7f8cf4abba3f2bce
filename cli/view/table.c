/* Fits a table to a width by first dropping optional columns, and then shortening long cells in a
 * way that keeps different cells distinguishable. */
#include "cli/view/table.h"

#include <assert.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/view/markdown.h"

enum { GUTTER = 2, SHRUNK_WIDTH_READABLE = 36, SHRUNK_WIDTH_TIGHT = 16, SHRUNK_WIDTH_MIN = 8 };

struct tl_table_column {
    const char *title;
    struct tl_table_style style;
    struct tl_strings cells;
    size_t width; /* 0 if the column is not shown. */
};

void tl_table_cell(struct tl_table *table, const char *title, struct tl_table_style style,
                   const char *text)
{
    size_t at = 0;
    while (at < table->count && strcmp(table->columns[at].title, title) != 0)
        at++;
    if (at == table->count)
        TL_ARENA_PUSH(table->arena, table->columns, table->count,
                      ((struct tl_table_column){.title = title, .style = style}));
    struct tl_table_column *column = &table->columns[at];
    tl_strings_push(table->arena, &column->cells, text);
    text = tl_utf8_make_printable(column->cells.items[column->cells.count - 1], "");
    if (*text != '\0')
        column->width = TL_MAX(column->width, TL_MAX(tl_terminal_width(text), strlen(title)));
}

/* The table's width if no shrinkable column were wider than `shrunk_width`. */
static size_t width_with(const struct tl_table *table, size_t shrunk_width)
{
    size_t width = 0;
    for (const struct tl_table_column *c = table->columns; c < table->columns + table->count; c++)
        if (c->width > 0)
            width += GUTTER + (c->style.shrinks ? TL_MIN(c->width, shrunk_width) : c->width);
    return width - TL_MIN(width, GUTTER);
}

/* Drops optional columns until the shrinkable ones have a readable width, and then gives those all
 * the room that is left. */
static void fit(struct tl_table *table, size_t width)
{
    struct tl_table_column *end = table->columns + table->count;
    while (width_with(table, SHRUNK_WIDTH_READABLE) > width) {
        struct tl_table_column *victim = NULL;
        for (struct tl_table_column *c = table->columns; c < end; c++)
            if (c->width > 0 &&
                c->style.drop_order > (victim != NULL ? victim->style.drop_order : 0))
                victim = c;
        if (victim == NULL ||
            (victim->style.drop_order == 1 && width_with(table, SHRUNK_WIDTH_TIGHT) <= width))
            break;
        victim->width = 0;
    }
    size_t shrunk_width = width_with(table, SIZE_MAX);
    while (shrunk_width > SHRUNK_WIDTH_MIN && width_with(table, shrunk_width) > width)
        shrunk_width--;
    for (struct tl_table_column *c = table->columns; c < end; c++)
        if (c->style.shrinks)
            c->width = TL_MIN(c->width, shrunk_width);
}

/* Cuts `text` to `width` columns. Keeps `head_width` columns of its start, then an ellipsis, and
 * then its tail. If byte offset `resume` lies before that tail, continues from `resume` instead. */
static char *shortened(struct tl_arena *arena, char *text, size_t width, size_t head_width,
                       size_t resume)
{
    size_t whole = tl_terminal_width(text), rest_width = width - head_width - 1;
    if (whole <= width)
        return text;
    const char *dots = tl_terminal_glyph("…", "~");
    size_t head = tl_terminal_fit(text, head_width);
    const char *rest =
        text + TL_MAX(head, TL_MIN(resume, tl_terminal_fit(text, whole - rest_width)));
    if (tl_terminal_width(rest) <= rest_width)
        return tl_arena_printf(arena, "%.*s%s%s", (int)head, text, dots, rest);
    return tl_arena_printf(arena, "%.*s%s%.*s%s", (int)head, text, dots,
                           (int)tl_terminal_fit(rest, rest_width - 1), rest, dots);
}

/* Returns an offset slightly before the first differing byte, on a UTF-8 character boundary. */
static size_t near_difference(const char *a, const char *b)
{
    size_t at = 0;
    while (a[at] != '\0' && a[at] == b[at])
        at++;
    at -= TL_MIN(at, 2);
    while (at > 0 && (a[at] & 0xc0) == 0x80)
        at--;
    return at;
}

/* Cuts the middle out of long cells. If two different cells would then look the same, keeps the
 * part where they differ instead. */
static void shorten(struct tl_arena *arena, struct tl_table_column *column)
{
    char **whole = tl_arena_copy(arena, column->cells.items, column->cells.count * sizeof *whole);
    char **cells = column->cells.items;
    struct tl_map first_with_text = {0};
    for (size_t i = 0; i < column->cells.count; i++) {
        cells[i] = shortened(arena, whole[i], column->width, column->width / 2, SIZE_MAX);
        char **twin = tl_map_get(&first_with_text, tl_hash_text(0, cells[i]));
        if (twin == NULL) {
            tl_map_put(&first_with_text, tl_hash_text(0, cells[i]), &whole[i]);
        } else if (strcmp(*twin, whole[i]) != 0) {
            size_t resume = near_difference(*twin, whole[i]), head_width = column->width / 3;
            cells[i] = shortened(arena, whole[i], column->width, head_width, resume);
            cells[twin - whole] = shortened(arena, *twin, column->width, head_width, resume);
        }
    }
    tl_map_free(&first_with_text);
}

/* Row 0 is the titles. */
static void print_row(const struct tl_table *table, size_t row, FILE *out)
{
    size_t spaces = 0; /* Held back until text follows, so that no line has trailing spaces. */
    for (const struct tl_table_column *c = table->columns; c < table->columns + table->count; c++) {
        if (c->width == 0)
            continue;
        assert(row <= c->cells.count);
        const char *text = row == 0 ? c->title : c->cells.items[row - 1];
        size_t padding = c->width - TL_MIN(tl_terminal_width(text), c->width);
        spaces += c->style.right ? padding : 0;
        if (*text != '\0') {
            fprintf(out, "%*s%s", (int)spaces, "", text);
            spaces = 0;
        }
        spaces += (c->style.right ? 0 : padding) + GUTTER;
    }
}

/* Takes out the column that goes below its rows if the table is too wide. NULL if there is none. */
static const struct tl_table_column *move_below(struct tl_table *table, size_t width)
{
    for (struct tl_table_column *c = table->columns; c < table->columns + table->count; c++)
        if (c->style.goes_below && width_with(table, SIZE_MAX) > width) {
            c->width = 0;
            return c;
        }
    return NULL;
}

void tl_table_print(struct tl_table *table, struct tl_terminal terminal, FILE *out)
{
    if (table->count == 0)
        return;
    const struct tl_table_column *below = move_below(table, terminal.width);
    fit(table, terminal.width);
    for (size_t i = 0; i < table->count; i++)
        if (table->columns[i].style.shrinks && table->columns[i].width > 0)
            shorten(table->arena, &table->columns[i]);
    for (size_t row = 0; row <= table->columns[0].cells.count; row++) {
        bool bold = terminal.colour && row == 0;
        fputs(bold ? "\033[1m" : "", out);
        print_row(table, row, out);
        fputs(bold ? "\033[0m\n" : "\n", out);
        if (below != NULL && row > 0 && *below->cells.items[row - 1] != '\0')
            fprintf(out, "  %s\n", below->cells.items[row - 1]);
    }
}

void tl_table_print_markdown(const struct tl_table *table, FILE *out)
{
    enum { TITLES, RULE, CELLS };
    if (table->count == 0)
        return;
    const struct tl_table_column *end = table->columns + table->count;
    for (size_t row = 0; row < CELLS + table->columns[0].cells.count; row++) {
        for (const struct tl_table_column *c = table->columns; c < end; c++) {
            const char *text = row == TITLES ? c->title
                               : row == RULE ? (c->style.right ? "--:" : "---")
                                             : c->cells.items[row - CELLS];
            if (c->width > 0)
                fprintf(out, "| %s ", tl_markdown_text(table->arena, text));
        }
        fputs("|\n", out);
    }
}
