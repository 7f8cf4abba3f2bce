/* capture/heap_holes.h: takes the small free gaps in the job's heap out of use.
 *
 * A tracing library that is detached frees hundreds of small blocks among the job's own. glibc then
 * hands these holes out in turn, so the job's short-lived objects are spread over many more cache
 * lines and pages than before. That slows a launch-bound job for good.
 * Threading: one caller at a time. Only the heap of the calling thread is affected. */
#ifndef TL_CAPTURE_HEAP_HOLES_H
#define TL_CAPTURE_HEAP_HOLES_H
#include <stddef.h>

#define TL_HEAP_HOLES_BYTES_MAX ((size_t)8 << 20)

/* Gives back what the last call took, and allocates the holes that there are now. Returns how many
 * bytes it holds. */
size_t tl_heap_holes_fill(void);

#endif
