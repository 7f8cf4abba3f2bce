/* capture/heap_holes.h: takes the small free gaps in the job's heap out of use.
 *
 * A tracing library that is detached frees hundreds of small blocks among the job's own. glibc then
 * hands these holes out in turn, so the job's short-lived objects are spread over many more cache
 * lines and pages than before. That slows a launch-bound job for good.
 * Threading: one caller at a time. Only the heap of the calling thread is affected. */
#ifndef TL_CAPTURE_HEAP_HOLES_H
#define TL_CAPTURE_HEAP_HOLES_H
#include <stddef.h>

/* Most holes are from the first attach, which spans the job's start-up. To go on filling them would
 * keep the job from ever using its own again, and its heap would grow. */
enum { TL_HEAP_FILLS_MAX = 4 };

/* Zero it to start. What it holds is never freed. */
struct tl_heap_holes {
    struct tl_heap_block *held;
    size_t held_bytes;
    unsigned fills;
};

/* Gives back what the last call took, and allocates the holes that there are now. If those are too
 * many, it holds nothing from then on. */
void tl_heap_holes_fill(struct tl_heap_holes *holes);

#endif
