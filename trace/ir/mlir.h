/* trace/ir/mlir.h: reads the text of Triton's MLIR stages: source, TTIR and TTGIR. */
#ifndef TL_TRACE_IR_MLIR_H
#define TL_TRACE_IR_MLIR_H
#include "proto/messages.h"

/* The text without locations or the kernel's name, and with values numbered as they come. It stays
 * the same when a kernel is moved, commented or renamed. */
char *tl_mlir_normalise(struct tl_arena *arena, const char *text, const char *kernel);

/* The parameters of the public function, which leave out constants. Before Triton 3.5 their names
 * are arg0, arg1 and so on. */
tl_parameter **tl_mlir_parameters(struct tl_arena *arena, const char *text, size_t *count);

/* Past the bracket that closes the one at `open`, or at the end of the line. */
const char *tl_mlir_after_brackets(const char *open);
size_t tl_mlir_name_length(const char *at);
#endif
