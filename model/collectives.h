/* model/collectives.h: what is known of a collective from its kernel's name, and the arithmetic of
 * what a trace records about it (Tag.Collective).
 *
 * Threading: any thread. The functions are pure. Text is static, or else in the arena that is
 * passed in. */
#ifndef TL_MODEL_COLLECTIVES_H
#define TL_MODEL_COLLECTIVES_H
#include "proto/messages.h"

#define TL_COLLECTIVE(name) TL_PB(TAG__COLLECTIVE__KIND__##name)

struct tl_collective_traits {
    tl_collective_kind kind;
    const char *algorithm, *protocol; /* "" if the name has none. */
    bool is_recorded; /* NCCL gave these two. In a kernel's name, Ring is anything but Tree. */
};

struct tl_collective_traits tl_collective_traits_of(const char *kernel);
/* From a kernel's name, or PyTorch's name for the call, such as "_allgather_base". */
tl_collective_kind tl_collective_kind_of(const char *name);
const char *tl_collective_kind_text(tl_collective_kind kind); /* Such as "all-reduce". */
/* The bytes that pass over a rank's link, as nccl-tests counts them for its bus bandwidth. */
double tl_collective_bus_bytes(const tl_collective *collective, double bytes);
/* As in Tag.Collective. `ranks` are the first `count` of the group's `size`. */
char *tl_collective_ranks_text(struct tl_arena *arena, const uint32_t *ranks, size_t count,
                               size_t size);
char *tl_communicator_text(struct tl_arena *arena,
                           uint64_t id); /* It serves as the group's name. */
/* A key that is equal on all ranks of the collective's group. */
uint64_t tl_collective_group_key(const tl_collective *collective);

#endif
