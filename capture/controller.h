/* capture/controller.h: applies the timing policy (policy/timing.h) to the GPU back end
 * (gpu_backend.h), and records a gap for each time in which nothing could be timed.
 *
 * Attaching or detaching the tracing library waits for the GPU and meanwhile blocks every launch,
 * which could deadlock a job at the wrong moment. So it is done only on the job's own threads, at
 * safe points that the Python hooks offer. A job that offers none stays attached.
 *
 * There is one controller in a process. Strings that are passed to it must never be freed.
 * Threading: any thread. The controller's lock comes before the queue's. Apart from
 * tl_controller_start, no function waits over two seconds at a time for the controller's lock. */
#ifndef TL_CAPTURE_CONTROLLER_H
#define TL_CAPTURE_CONTROLLER_H
#include "capture/fault.h"
#include "capture/gpu_backend.h"
#include "capture/policy/marks.h"
#include "capture/queue.h"

enum { TL_CONTROLLER_TICK_MS = 250 };

/* The life of the process. */

/* Call it before any other function. Borrows `backend` for good. */
void tl_controller_init(const struct tl_gpu_backend *backend, uint64_t (*wall_clock_ns)(void));
/* Call it as CUDA starts. Borrows `queue` for good. Given a reason to be `disabled`, the controller
 * records that as a gap and never attaches. */
void tl_controller_start(struct tl_queue *queue, const char *disabled);
/* Call it at exit. Queues the last launches and estimates, and stops timing. */
void tl_controller_finish(void);
void tl_controller_forked(void); /* Call it in the child of a fork. */

/* For the sender thread. */

/* Flushes, and does whatever needs no safe point. Call it every TL_CONTROLLER_TICK_MS; further
 * calls in between do nothing. */
void tl_controller_tick(void);
/* False if timing has not started, or another thread holds the controller's lock. */
bool tl_controller_progress(struct tl_frame_progress *progress);
void tl_controller_pause(bool paused);
/* Times at least `steps` steps and traces operators, as soon as it can. Progress then has `id`. */
void tl_controller_request_burst(uint64_t id, uint64_t steps);

/* For the job's threads. */

/* From now on, launches get their variants and tags. */
void tl_controller_follow_calls(void);
/* Leaves the tracing library to one of the job's own profilers, until the matching take-back. Pairs
 * may nest. `reason` describes the gap. `reset` says that the profiler left its state behind.
 * A call that cannot get the lock returns, and the next thread that can finishes its work. */
void tl_controller_hand_over(const char *reason);
void tl_controller_take_back(bool reset);
/* Call it before and after a graph capture, during which nothing may wait for the GPU. */
void tl_controller_graph_capture(bool begins);
void tl_controller_note_build(void); /* The job has loaded one. It takes no lock. */
/* Counts a TL_AT_STEP or TL_AT_SYNC, and returns whether to offer it. It takes no lock. */
bool tl_controller_mark(enum tl_safe_point mark);
/* Lets the controller attach, detach, or begin or end a burst on this thread, which may wait for
 * the GPU. Returns true if launch calls are followed now and were not before. */
bool tl_controller_offer(enum tl_safe_point point);
/* In how many milliseconds an offer of TL_AT_REST would be of use. -1 if that is over a second
 * away, or the job has marks, or it uses other streams than the default one. It takes no lock. */
int tl_controller_rest_wanted_ms(void);

/* Traces of operators, which the hooks begin and end. None is due until they say that they will. */
void tl_controller_allow_operators(void);
/* Whether a trace is due or under way, so that the hooks should try the next two at safe points. It
 * takes no lock. */
bool tl_controller_operators_want_poll(void);
/* Whether `tlens profile` waits for a trace, which any rank should then make. It takes no lock. */
bool tl_controller_operators_are_requested(void);
/* Begins a trace if it is time. If it `slows` the job, its time never counts as the job's pace. */
bool tl_controller_begin_operators(enum tl_safe_point point, bool slows);
bool tl_controller_should_end_operators(enum tl_safe_point point);
void tl_controller_end_operators(void);

bool tl_controller_in_burst(void); /* It takes no lock, and nor does the next. */
/* Whether the job is launch-bound and steady, so that its host should be sampled less often. */
bool tl_controller_wants_few_samples(void);
/* Call it as the job ends. Returns whether there was a fatal GPU error: either `job_saw_error`, or
 * the driver reports one. `fault` gets as much as could be found out. */
bool tl_controller_fault(struct tl_fault *fault, bool job_saw_error);

#endif
