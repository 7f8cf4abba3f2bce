/* trace/reduce/held.h: holds a source's launches until they are reduced. A launch's form, which is
 * all but its times, repeats from step to step and is stored once. That takes a third of the
 * memory, and lets later passes tell forms and streams apart by number.
 *
 * Ownership: the caller frees it. It owns the forms until it is cleared.
 * Threading: one caller at a time. */
#ifndef TL_TRACE_REDUCE_HELD_H
#define TL_TRACE_REDUCE_HELD_H
#include "base/map.h"
#include "base/mem.h"
#include "model/launch.h"

struct tl_form {
    struct tl_launch launch; /* Its times are those last given to tl_held_launch_whole. */
    uint64_t hash;
    uint32_t number, stream_number; /* Both count from 0, in order of first appearance. */
    size_t last_place;              /* Where its latest launch was added. */
};

struct tl_held_launch {
    uint64_t start_ns, duration_ns;
    struct tl_form *form;
};

/* Zero it to start. */
struct tl_held {
    TL_VEC(struct tl_held_launch) launches;
    struct tl_map forms, streams; /* Their counts bound the numbers in a form. */
    size_t repeated_place;        /* The launch that the next is expected to repeat. */
    struct tl_arena arena;
};

/* Returns the launch as it is held, until the next call. */
struct tl_held_launch *tl_held_add(struct tl_held *held, const struct tl_launch *launch);
void tl_held_clear(struct tl_held *held);
void tl_held_free(struct tl_held *held);

/* The result is valid until the next call for a launch of the same form. */
static inline const struct tl_launch *tl_held_launch_whole(const struct tl_held_launch *held)
{
    held->form->launch.start_ns = held->start_ns;
    held->form->launch.duration_ns = held->duration_ns;
    return &held->form->launch;
}

#endif
