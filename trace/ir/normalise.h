/* trace/ir/normalise.h: any stage's text, without what moving or renaming a kernel changes. */
#ifndef TL_TRACE_IR_NORMALISE_H
#define TL_TRACE_IR_NORMALISE_H
#include "base/arena.h"

/* Leaves out locations, comments, empty lines and the kernel's name. In MLIR, values are numbered
 * as they come. */
char *tl_ir_normalise(struct tl_arena *arena, const char *stage, const char *text,
                      const char *kernel);

#endif
