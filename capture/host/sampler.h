/* capture/host/sampler.h: a thread that notes, up to a hundred times a second, where the thread
 * that launches is and whether its GPU has work. It needs no tracing library, so it runs between
 * bursts too.
 *
 * It starts once the hooks have allowed it and CUDA has started, in either order.
 * Threading: as each group says. */
#ifndef TL_CAPTURE_HOST_SAMPLER_H
#define TL_CAPTURE_HOST_SAMPLER_H
#include "capture/gpu_probe.h"
#include "capture/host/sample_writer.h"

struct tl_host_samples {
    struct tl_frame_host counters;
    struct tl_packed_samples packed;
};

/* The life of the process. */

void tl_sampler_init(const struct tl_gpu_probe *probe); /* Call it first. Borrows it for good. */
/* Call it on a Python thread, which is the first to be sampled. The layout is copied. */
void tl_sampler_allow(const struct tl_python_layout *found);
void tl_sampler_cuda_started(void);
/* Call it at exit, before the sender's last turn. */
void tl_sampler_finish(void);
void tl_sampler_forked(void); /* Call it in the child of a fork. */

/* Any thread. */

/* The job works on its GPU's default stream, so that is worth asking. */
void tl_sampler_use_probe(void);
void tl_sampler_suspend_probe(bool suspends); /* As in gpu_probe.h. */
void tl_sampler_pause(bool paused);
/* Call it on a Python thread that has ended a step. It is the one to sample from now on. */
void tl_sampler_follow_this_thread(void);
/* The same on the main thread, which takes over only if no living thread has ended a step. */
void tl_sampler_offer_main_thread(void);

/* For the sender thread. */

/* The oldest samples that are waiting, or NULL. They are valid until the release. */
const struct tl_host_samples *tl_sampler_peek(void);
void tl_sampler_release(void);
/* The stack as it is now, as one sample, or NULL if that was given within the last second or two.
 * It is read here, because the sampler's own thread may be stuck in the driver along with the job.
 */
const struct tl_packed_samples *tl_sampler_stack_if_due(void);

#endif
