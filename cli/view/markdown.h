/* cli/view/markdown.h: text for a pull request or a CI summary. */
#ifndef TL_CLI_VIEW_MARKDOWN_H
#define TL_CLI_VIEW_MARKDOWN_H
#include "base/arena.h"

/* One line, in which nothing becomes markup, a link or a mention. */
const char *tl_markdown_text(struct tl_arena *arena, const char *text);
/* A block of code, in a fence that it cannot close. `text` ends with a newline. */
const char *tl_markdown_code(struct tl_arena *arena, const char *language, const char *text);

#endif
