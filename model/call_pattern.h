/* model/call_pattern.h: tells whether a rank's collectives, sends and receives have left the order
 * that its earlier steps kept, or that other ranks keep. Sequence numbers show that two ranks
 * disagree, but not whether one left a call out or the other made one too many.
 * Ownership: results live in the arena that is passed in.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_MODEL_CALL_PATTERN_H
#define TL_MODEL_CALL_PATTERN_H
#include "proto/messages.h"

enum {
    TL_PATTERN_CALLS_MAX = 2048, /* Earlier calls are not looked at. */
    TL_FIRST_CALLS_MAX = 1000, /* Fewer than a live rank keeps, so that they begin at its first. */
};

/* `calls` are hashes of each call's group, kind and peers, oldest first. Sizes must stay out of the
 * hashes, as they vary with the batch. If the calls cover fewer than two steps, the answer may be
 * true without a fault, so it means something only beside the answers for the other ranks. */
bool tl_calls_break_pattern(const uint32_t *calls, size_t count);
/* The calls in a form that compares across ranks, whose groups and peers differ: a byte for each,
 * which numbers the distinct hashes as they first appear. Empty for more than TL_FIRST_CALLS_MAX
 * calls, or more than 256 distinct ones. */
ProtobufCBinaryData tl_first_calls(struct tl_arena *arena, const uint32_t *calls, size_t count);

#endif
