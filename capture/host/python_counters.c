/* Python runs one collection at a time, so plain atomics are enough. */
#include "capture/host/python_counters.h"

#include "capture/ipc/wire.h"

static _Atomic uint64_t began_ns, collecting_ns, collections[TL_FRAME_GENERATIONS];
static _Atomic uint64_t all_retries, taken_retries, peak_memory_bytes;

void tl_collection_begin(void)
{
    began_ns = tl_wire_clock_ns(CLOCK_MONOTONIC);
}

void tl_collection_end(uint64_t generation)
{
    uint64_t since_ns = atomic_exchange(&began_ns, 0);
    if (since_ns == 0 || generation >= TL_FRAME_GENERATIONS)
        return;
    collecting_ns += tl_wire_clock_ns(CLOCK_MONOTONIC) - since_ns;
    collections[generation]++;
}

bool tl_collection_is_running(void)
{
    return began_ns != 0;
}

void tl_allocator_note(uint64_t retries, uint64_t peak_bytes)
{
    all_retries = retries;
    if (peak_bytes > peak_memory_bytes) /* A job may reset PyTorch's own peak. */
        peak_memory_bytes = peak_bytes;
}

void tl_python_counters_take(struct tl_frame_host *gained)
{
    uint64_t retries = all_retries, taken = atomic_exchange(&taken_retries, retries);
    for (size_t i = 0; i < TL_FRAME_GENERATIONS; i++)
        gained->collections[i] = atomic_exchange(&collections[i], 0);
    gained->collecting_ns = atomic_exchange(&collecting_ns, 0);
    gained->allocator_retries = retries > taken ? retries - taken : 0;
    gained->peak_memory_bytes = peak_memory_bytes;
}
