/* model/call_pattern.h: tells whether a rank's latest collectives, sends and receives have left the
 * order that its earlier steps kept. Sequence numbers show that two ranks disagree, but not whether
 * one left a call out or the other made one too many.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_MODEL_CALL_PATTERN_H
#define TL_MODEL_CALL_PATTERN_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TL_PATTERN_CALLS_MAX = 2048 }; /* Earlier calls are not looked at. */

/* `calls` are hashes of each call's group, kind and peers, oldest first. Sizes must stay out of the
 * hashes, as they vary with the batch. If the calls cover fewer than two steps, the answer may be
 * true without a fault, so it means something only beside the answers for the other ranks. */
bool tl_calls_break_pattern(const uint32_t *calls, size_t count);

#endif
