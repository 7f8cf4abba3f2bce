/* trace/ir/accesses.h: a kernel's loads and stores of global memory, from its TTGIR. */
#ifndef TL_TRACE_IR_ACCESSES_H
#define TL_TRACE_IR_ACCESSES_H
#include "proto/messages.h"

/* The stage has its lines mapped. Copies that pipelining or unrolling made are listed once.
 * A layout only allows a width, so that is read from the PTX or AMDGCN where there is any. */
tl_access **tl_accesses_find(struct tl_arena *arena, const tl_stage_response *ttgir,
                             const char *assembly, size_t *count);
#endif
