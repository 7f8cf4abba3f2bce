/* cli/view/terminal.h: what the place that output goes to can show. */
#ifndef TL_CLI_VIEW_TERMINAL_H
#define TL_CLI_VIEW_TERMINAL_H
#include <stdbool.h>
#include <stddef.h>

struct tl_terminal {
    size_t width; /* COLUMNS, else the terminal's; SIZE_MAX in a pipe. */
    bool live;    /* A terminal that can redraw a line. */
    bool colour;  /* Live, and NO_COLOR is not set. */
};

struct tl_terminal tl_terminal_of(int fd);
/* `unicode` unless the locale names another encoding. */
const char *tl_terminal_glyph(const char *unicode, const char *ascii);

/* For UTF-8 text: the columns that it takes, and the bytes of its longest start that fits. */
size_t tl_terminal_width(const char *text);
size_t tl_terminal_fit(const char *text, size_t width);

#endif
