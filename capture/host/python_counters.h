/* capture/host/python_counters.h: counts what only the job's Python can tell: its garbage
 * collections, and the figures of PyTorch's allocator.
 * Threading: any thread, with no lock. Only one may take the counts. */
#ifndef TL_CAPTURE_HOST_PYTHON_COUNTERS_H
#define TL_CAPTURE_HOST_PYTHON_COUNTERS_H
#include <stdbool.h>

#include "capture/ipc/host_frame.h"

void tl_collection_begin(void);
void tl_collection_end(uint64_t generation);
bool tl_collection_is_running(void);
/* Both are since the process began. */
void tl_allocator_note(uint64_t retries, uint64_t peak_bytes);

/* Fills in what has been counted since the last call. */
void tl_python_counters_take(struct tl_frame_host *gained);

#endif
