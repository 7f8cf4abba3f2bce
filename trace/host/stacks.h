/* trace/host/stacks.h: sums the GPU's idle time by the launching thread's call stack, and makes an
 * event of bounded size from it. The agent and the importer both use it.
 *
 * Ownership: zero a builder to start. It copies what is added, and is empty after an emit or a
 * free. Threading: one caller at a time for each builder. */
#ifndef TL_TRACE_HOST_STACKS_H
#define TL_TRACE_HOST_STACKS_H
#include "base/map.h"
#include "trace/builds.h"
#include "trace/host/classify.h"

struct tl_idle_stacks_builder {
    struct tl_arena arena;
    struct tl_map by_key;
    struct tl_idle_stack_list stacks;
};

/* Returns a copy with at most 16 frames and no source text, and sets `own_frame` as in IdleStack.
 */
tl_stack *tl_stack_shorten(struct tl_arena *arena, struct tl_host_stack stack, uint32_t *own_frame);

void tl_idle_stacks_add(struct tl_idle_stacks_builder *builder, struct tl_host_stack stack,
                        tl_idle_cause cause, uint64_t idle_ns);
/* Adds all of one builder to another, and leaves it empty. */
void tl_idle_stacks_move(struct tl_idle_stacks_builder *into, struct tl_idle_stacks_builder *from);
/* Emits nothing if no stack is worth keeping. `source` is the source's id. */
void tl_idle_stacks_emit(struct tl_idle_stacks_builder *builder, ProtobufCBinaryData source,
                         uint64_t start_ns, uint64_t end_ns, const struct tl_sink *sink);
void tl_idle_stacks_free(struct tl_idle_stacks_builder *builder);

#endif
