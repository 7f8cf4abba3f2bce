/* import/steps.h: finds the training steps that a trace marks.
 *
 * The `position` of an event is the number of launches before it in the file. A cut-off copy with N
 * launches has every event whose position is under N, which tells a later import what an earlier
 * one stored. Instants are as the file has them. Marks beyond a fixed limit are ignored.
 *
 * Ownership: the caller frees the marks. The finished steps live in the arena.
 * Threading: one caller at a time. */
#ifndef TL_IMPORT_STEPS_H
#define TL_IMPORT_STEPS_H
#include "base/arena.h"
#include "base/mem.h"
#include "import/host_event.h"
#include "model/launch.h"

/* The CUDA call that made a launch. */
struct tl_call {
    uint32_t correlation, thread;
    uint64_t start_ns, duration_ns, position; /* The duration is 0 if unknown. */
};

/* The host's ranges for steps. Zero it to start. */
struct tl_step_marks {
    TL_VEC(struct tl_step_mark) steps;
    bool ordered;
    bool past_limit; /* Some ranges did not fit. */
};

struct tl_step {
    uint64_t end_ns, duration_ns;
    /* The position from which the step is known to be over, or UINT64_MAX for the end of the
     * file. */
    uint64_t position;
};

struct tl_steps {
    struct tl_step *items;
    size_t count;
};

/* Takes any range of the host's, and ignores it unless PyTorch named it a step. */
void tl_step_marks_add(struct tl_step_marks *marks, const struct tl_host_event *event,
                       uint64_t position);
/* For a range that the format itself calls a step, whatever its name. */
void tl_step_marks_add_step(struct tl_step_marks *marks, const struct tl_host_event *event,
                            uint64_t position);
/* Call for each launch, after the last range was added. `call` is NULL if the file lacks it. */
void tl_step_marks_add_launch(struct tl_step_marks *marks, const struct tl_launch *launch,
                              uint64_t position, const struct tl_call *call);
/* Returns the steps in order of time; for a cut-off file, only those that are known to be over.
 * `launches` is the file's total. Call once. */
struct tl_steps tl_step_marks_finish(struct tl_step_marks *marks, struct tl_arena *arena,
                                     bool cut_off, uint64_t launches);
void tl_step_marks_free(struct tl_step_marks *marks);

#endif
