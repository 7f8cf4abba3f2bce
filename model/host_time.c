/* model/host_time.c: sums a host's counters, and names causes and frames. */
#include "model/host_time.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

void tl_host_time_add(struct tl_host_time *into, const struct tl_host_time *from)
{
    uint64_t sums[TL_HOST_COUNTERS], added[TL_HOST_COUNTERS];
    memcpy(sums, into, sizeof sums);
    memcpy(added, from, sizeof added);
    for (size_t i = 0; i < TL_HOST_COUNTERS; i++)
        sums[i] += added[i];
    memcpy(into, sums, sizeof sums);
}

bool tl_idle_cause_is_ordinary(size_t cause)
{
    return cause == TL_IDLE(PYTHON) || cause == TL_IDLE(LAUNCHES);
}

const char *tl_idle_cause_name(tl_idle_cause cause)
{
    static const char *const NAMES[TL_IDLE_CAUSES] = {
        [TL_IDLE(PYTHON)] = "other Python",
        [TL_IDLE(LAUNCHES)] = "launch overhead",
        [TL_IDLE(DATA_LOADER)] = "data loader",
        [TL_IDLE(SYNCHRONIZATION)] = "synchronization",
        [TL_IDLE(GARBAGE_COLLECTION)] = "garbage collection",
        [TL_IDLE(COMPILES)] = "compiling or planning",
        [TL_IDLE(IO)] = "checkpoints and other I/O",
        [TL_IDLE(ALLOCATOR)] = "allocator",
        [TL_IDLE(CPU)] = "too little CPU",
    };
    return (size_t)cause < TL_COUNT(NAMES) ? NAMES[cause] : "unknown";
}

const tl_stack_frame *tl_stack_own_frame(const tl_stack *stack, uint32_t own_frame)
{
    if (stack == NULL || stack->n_frames == 0)
        return NULL;
    return stack
        ->frames[(own_frame > 0 && own_frame <= stack->n_frames ? own_frame : stack->n_frames) - 1];
}

const char *tl_stack_frame_text(struct tl_arena *arena, const tl_stack_frame *frame)
{
    if (frame == NULL || *frame->file == '\0')
        return "";
    return tl_arena_printf(arena, "%s:%" PRIu32, tl_text_file_name(frame->file), frame->line);
}
