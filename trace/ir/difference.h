/* trace/ir/difference.h: two normalised texts as a unified diff. */
#ifndef TL_TRACE_IR_DIFFERENCE_H
#define TL_TRACE_IR_DIFFERENCE_H
#include "base/arena.h"

/* Lines that differ only in the numbers of values and registers count as the same, since one new
 * value renumbers all that follow. "" if no line differs. */
char *tl_ir_difference(struct tl_arena *arena, const char *before, const char *after);

#endif
