/* capture/operators/xla_ranges.h: knows which XLA operation each thread is running, for JAX.
 *
 * XLA opens a range around each, in an NVTX domain of its own, whether or not anyone is tracing. It
 * registers the range's name once, when it compiles, and then the operation's source lines.
 * Threading: any thread. Each has its own stack of ranges. */
#ifndef TL_CAPTURE_OPERATORS_XLA_RANGES_H
#define TL_CAPTURE_OPERATORS_XLA_RANGES_H
#include "capture/operators/launch_note.h"

struct tl_xla_operation;

/* For every string that XLA registers. Returns NULL unless it names an operation and there is room.
 * The result is never freed. */
struct tl_xla_operation *tl_xla_ranges_register(const char *text);
void tl_xla_ranges_push(struct tl_xla_operation *operation); /* NULL for any other range. */
void tl_xla_ranges_push_text(const char *text); /* For a range whose name is not registered. */
/* Whether a kernel that this thread launches now is a trial of a compile. */
bool tl_xla_ranges_are_autotuning(void);
void tl_xla_ranges_pop(void);
/* The operation of a launch that this thread is making. Call it once for each launch. */
struct tl_operator_note tl_xla_ranges_note_launch(bool is_kernel);

#endif
