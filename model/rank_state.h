/* model/rank_state.h: helpers for ranks' collective and point-to-point calls, and for lists of
 * ranks. The readers of dumps and logs, the diagnosis of a hang and its display all use them.
 *
 * Ownership: results live in the arena that is passed in, or point into the other arguments.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_MODEL_RANK_STATE_H
#define TL_MODEL_RANK_STATE_H
#include "proto/messages.h"

enum { TL_HANG_RANKS_MAX = 1 << 17 }; /* Ranks from this one on are left out of a diagnosis. */

#define TL_DEFAULT_GROUP "0" /* PyTorch's name for the group of all ranks. */

/* Sets the call's kind from PyTorch's name for it, such as "_all_gather_base" or "ALLREDUCE". Keeps
 * `elements` only if all ranks must agree on it. */
void tl_rank_call_set_kind(struct tl_arena *arena, tl_rank_call *call, const char *name,
                           uint64_t elements);
bool tl_rank_call_is_point_to_point(const tl_rank_call *call);
bool tl_rank_call_has_peer(const tl_rank_call *call);
/* Of those that a live source lists; or NULL. Sets *group to its group, unless either is NULL. */
const tl_rank_call *tl_oldest_unfinished_call(const tl_source_progress *progress,
                                              const tl_communicator **group);

bool tl_rank_is_among(uint32_t rank, const uint32_t *ascending, size_t count);
/* As RankState.Group has its ranks. */
ProtobufCBinaryData tl_rank_list_encode(struct tl_arena *arena, const uint32_t *ranks,
                                        size_t count);
/* Formats ascending ranks as in "0-2, 7", and ends a long list with "and 12 more". */
char *tl_rank_numbers_text(struct tl_arena *arena, const uint32_t *ranks, size_t count);
/* The same after "rank" or "ranks". */
char *tl_rank_list_text(struct tl_arena *arena, const uint32_t *ranks, size_t count);

#endif
