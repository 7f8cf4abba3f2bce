/* trace/ir/python.h: reads the text of a kernel's Python function, decorators and all. */
#ifndef TL_TRACE_IR_PYTHON_H
#define TL_TRACE_IR_PYTHON_H
#include "base/arena.h"

/* From "def" on, without the indentation that it had. "" if there is no function. */
char *tl_python_function(struct tl_arena *arena, const char *text);
struct tl_strings tl_python_parameters(struct tl_arena *arena, const char *text);
#endif
