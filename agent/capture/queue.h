/* agent/capture/queue.h: launches on their way from CUPTI's callbacks to the sender, and the codes
 * that they name. It has a fixed size: when it is full, launches are dropped and counted.
 * Threading: any thread may add, under the lock; one thread takes. It is never freed, since CUPTI
 * may call back until the process is gone. */
#ifndef TL_AGENT_CAPTURE_QUEUE_H
#define TL_AGENT_CAPTURE_QUEUE_H
#include <stdbool.h>
#include <stddef.h>

#include "agent/capture/frame.h"

struct tl_queue;

struct tl_queued_code {
    struct tl_frame_code code;
    char *name;
};

/* What there is to send. None of it moves or changes until tl_queue_release. */
struct tl_queue_view {
    const struct tl_frame_launch *launches;
    size_t count;
    uint64_t waiting; /* With those after them. */
    const struct tl_queued_code *codes;
    size_t code_count;
    uint64_t dropped;
};

struct tl_queued_gap {
    struct tl_frame_gap gap;
    char detail[512];
};

struct tl_queue *tl_queue_new(void); /* NULL if there is no memory. */

void tl_queue_lock(struct tl_queue *queue);
/* Fills in launch->code itself. */
void tl_queue_add(struct tl_queue *queue, struct tl_frame_launch launch, struct tl_frame_code code,
                  const char *name);
void tl_queue_add_dropped(struct tl_queue *queue, uint64_t launches);
/* One gap waits at a time; a later one lengthens it. */
void tl_queue_add_gap(struct tl_queue *queue, struct tl_frame_gap gap, const char *detail);
void tl_queue_unlock(struct tl_queue *queue); /* Wakes the taker if there is much to take. */

struct tl_queue_view tl_queue_peek(struct tl_queue *queue, size_t count_max);
void tl_queue_release(struct tl_queue *queue, size_t count);
bool tl_queue_take_gap(struct tl_queue *queue, struct tl_queued_gap *gap);
/* Returns after the timeout, or once woken. */
void tl_queue_wait(struct tl_queue *queue, int timeout_ms);
void tl_queue_wake(struct tl_queue *queue);

#endif
