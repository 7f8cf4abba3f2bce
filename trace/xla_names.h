/* trace/xla_names.h: builds Operator messages from the names that XLA gives its operations. The
 * agent and the importer both use it.
 *
 * Ownership: results live in the arena. Their texts are not yet clipped.
 * Threading: any thread, with one caller at a time for each arena. */
#ifndef TL_TRACE_XLA_NAMES_H
#define TL_TRACE_XLA_NAMES_H
#include "proto/messages.h"

/* How the NVTX range around one of XLA's operations starts. */
#define TL_XLA_OPERATION_PREFIX "Thunk:#"

/* `operation` is XLA's name, such as "gemm.1". `path` is JAX's, such as "jvp(mlp)/dot_general". */
tl_operator *tl_xla_operator(struct tl_arena *arena, const char *operation, const char *path);
/* The same for an NVTX range, such as "Thunk:#name=jvp(mlp)/dot_general,hlo_op=gemm.1#". */
tl_operator *tl_xla_range_operator(struct tl_arena *arena, const char *range);

#endif
