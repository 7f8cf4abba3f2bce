/* base/log.h: messages on stderr, behind the program's name. Control characters in them, newlines
 * apart, are made visible, so a message may quote anyone's text.
 * Threading: tl_log_open before any thread starts; tl_log from any. */
#ifndef TL_BASE_LOG_H
#define TL_BASE_LOG_H
#include <stdbool.h>

#include "base/err.h"

void tl_log_open(const char *program, bool with_time); /* Borrows `program` for good. */
void tl_log_as_json(void); /* One object a line from now on. Also before any thread starts. */
TL_PRINTF(1) void tl_log(const char *fmt, ...);

#endif
