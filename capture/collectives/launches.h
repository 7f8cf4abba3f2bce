/* capture/collectives/launches.h: records which collective each launch of an NCCL kernel performs.
 * A job repeats the same few collectives, so each distinct one gets a number, from 1, and is sent
 * to the agent once.
 * Threading: any thread, except where noted. */
#ifndef TL_CAPTURE_COLLECTIVES_LAUNCHES_H
#define TL_CAPTURE_COLLECTIVES_LAUNCHES_H
#include <stdbool.h>
#include <stddef.h>

#include "capture/ipc/frame.h"

/* For the back end. It tells of each of NCCL's kernels from inside the call that launches it, and
 * gets a number if the kernel is becoming the node of a graph, or else 0. */
uint16_t tl_collective_launch_begins(uint32_t correlation, void *stream);
uint16_t tl_collective_of_launch(uint32_t correlation); /* 0 for none. */

/* For the plugin. These three are about the calling thread's launches. */
void tl_collective_expect_node(uint16_t number); /* Until it is called with 0. */
/* Returns whether the back end has told of a launch since the last call, and its stream. */
bool tl_collective_take_launch(void **stream);
void tl_collective_tie_launch(uint16_t number); /* To the launch that was just taken. */

/* Returns 0 if there is no room, and adds to *flags what was left out. One caller at a time. */
uint16_t tl_collective_number(struct tl_frame_collective collective, uint32_t *flags);
/* They are only ever added to, and never freed. */
const struct tl_frame_collective *tl_collectives_known(size_t *count);

#endif
