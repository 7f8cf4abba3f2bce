/* capture/cupti/calls.h: notes each launch's variant, tag and operator while the job makes the CUDA
 * call, and finds the note again when CUPTI later reports the launch. This needs CUPTI's one
 * subscription. Threading: the first four functions need one caller at a time, and tl_calls_take
 * needs the queue's lock. Any thread may call the other two. */
#ifndef TL_CAPTURE_CUPTI_CALLS_H
#define TL_CAPTURE_CUPTI_CALLS_H
#include "capture/cupti/api.h"
#include "capture/ipc/frame.h"
#include "capture/operators/launch_note.h"

struct tl_call_note {
    struct tl_frame_tag tag;
    uint16_t variant, collective;
    bool is_traced; /* It was made in the current trace of operators. */
    struct tl_operator_note op;
};

/* These four may be called again without harm. */
CUptiResult tl_calls_subscribe(void);
void tl_calls_unsubscribe(void);
/* Detaches CUPTI from the process. That also ends the subscription, whoever holds it. */
void tl_calls_finalize(void);
/* Touches the pages that the callbacks write to, so that launching threads take no page faults. */
void tl_calls_prefault(void);

/* Whether a kernel was seen to launch on any stream but the default one. */
bool tl_calls_used_other_streams(void);
/* Whether any thread but the caller's was seen to launch a graph. PyTorch's autograd threads do not
 * count, since they run only while the thread that called backward() waits. */
bool tl_calls_others_launch_graphs(void);

/* Returns the note of a launch, or zeros if it has none. `node` is 0 outside a CUDA graph, and
 * `kernel` is NULL for a copy or a memset. */
struct tl_call_note tl_calls_take(uint32_t correlation, uint64_t node, uint64_t start_ns,
                                  const char *kernel);
#endif
