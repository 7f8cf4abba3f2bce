/* trace/ir/accesses.h: a kernel's loads and stores of global memory, from its TTGIR. */
#ifndef TL_TRACE_IR_ACCESSES_H
#define TL_TRACE_IR_ACCESSES_H
#include "proto/messages.h"

/* The stage has its lines mapped. Copies that pipelining or unrolling made are listed once. */
tl_access **tl_accesses_find(struct tl_arena *arena, const tl_stage_response *ttgir, size_t *count);
#endif
