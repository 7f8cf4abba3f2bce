/* capture/collectives/operations.h: parses NCCL's names for operations, data types, algorithms and
 * protocols, and adds up the counts and sizes of the operations in one call or one kernel. All text
 * that is returned is static.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_CAPTURE_COLLECTIVES_OPERATIONS_H
#define TL_CAPTURE_COLLECTIVES_OPERATIONS_H
#include <stdbool.h>

#include "capture/ipc/frame.h"

enum { TL_DTYPES = 13 };

struct tl_operation {
    uint64_t count; /* As NCCL's functions take it. */
    uint32_t peer;  /* For a send or a receive. */
    uint8_t kind;   /* An enum tl_frame_operation. */
    uint8_t dtype;  /* Below TL_DTYPES, and 0 if unknown. */
};

/* Starts zeroed. Its kind and dtype are those of its first collective, if it has any. */
struct tl_operation_sum {
    uint64_t input_elements, bytes; /* Of its collectives. */
    uint64_t sent_bytes, received_bytes;
    uint32_t collectives, sends, receives;
    uint32_t peer; /* Of its last transfer. */
    uint8_t kind, dtype;
    bool sends_to_self;
};

/* These four accept NULL. */
uint8_t tl_operation_kind_of(const char *function);
uint8_t tl_dtype_of(const char *nccl_name);
const char *tl_algorithm_name(const char *nccl_name); /* "" if unknown. */
const char *tl_protocol_name(const char *nccl_name);

const char *tl_dtype_name(uint8_t dtype); /* As PyTorch has it, or "". */
unsigned tl_dtype_bytes(uint8_t dtype);
bool tl_operation_is_transfer(uint8_t kind);

void tl_operation_sum_add(struct tl_operation_sum *sum, const struct tl_frame_group *group,
                          struct tl_operation operation);
/* Describes a kernel that carries these operations, without its algorithm and protocol. */
struct tl_frame_collective tl_operation_sum_describe(const struct tl_operation_sum *sum,
                                                     const struct tl_frame_group *group);

#endif
