/* capture/collectives/nccl_abi.h: what tlens needs of NCCL's interface for profiler plugins, so
 * that building needs none of NCCL's headers. Version 4 is that of NCCL 2.27, and version 5 that of
 * 2.28. Later releases still take version 5.
 * Threading: there are only types here. */
#ifndef TL_CAPTURE_COLLECTIVES_NCCL_ABI_H
#define TL_CAPTURE_COLLECTIVES_NCCL_ABI_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum tl_nccl_event_type {
    /* These follow a kernel's launch. They come from its thread or, if CUDA graphs or
     * CUDA_LAUNCH_BLOCKING are in use, perhaps from a callback in which CUDA may not be called. */
    TL_NCCL_KERNEL_WORK = 1 << 0, /* It encloses the next two. */
    TL_NCCL_COLLECTIVE = 1 << 1,
    TL_NCCL_TRANSFER = 1 << 2,
    /* Only version 5 has these. The first three come from within the job's own call. */
    TL_NCCL_API_BATCH = 1 << 8, /* It encloses the rest. */
    TL_NCCL_API_COLLECTIVE = 1 << 9,
    TL_NCCL_API_TRANSFER = 1 << 10,
    TL_NCCL_LAUNCH = 1 << 11,
};

struct tl_nccl_event {
    union { /* The padding after the narrow form holds anything. */
        uint8_t type_v4;
        uint64_t type_v5;
    };
    void *parent; /* In version 5, a collective's or a transfer's is the handle of its API event. */
    int rank;
    union {
        struct {
            uint64_t nth_of_kind; /* From 0. It stands still for those in CUDA graphs. */
            const char *function;
            const void *buffers[2];
            size_t count; /* In bytes for an all-gather or a broadcast. */
            int root;
            const char *dtype;
            uint8_t channels, warps;
            const char *algorithm, *protocol;
        } collective;
        struct {
            const char *function;
            const void *buffer;
            const char *dtype;
            size_t count;
            int peer;
        } transfer;
        struct {
            const char *function;
            size_t count;
            const char *dtype;
            int root;
            void *stream;
            bool is_captured;
        } api_collective;
        struct {
            const char *function;
            size_t count;
            const char *dtype;
            void *stream;
            bool is_captured;
        } api_transfer;
        void *launch_stream;
    };
};

/* Every function returns 0 for success. */
struct tl_nccl_plugin {
    const char *name;
    union {
        int (*init_v4)(void **context, int *wanted, const char *name, uint64_t id, int nodes,
                       int size, int index, void (*log)(void));
        int (*init_v5)(void **context, uint64_t id, int *wanted, const char *name, int nodes,
                       int size, int index, void (*log)(void));
    };
    int (*start)(void *context, void **handle, const struct tl_nccl_event *event);
    int (*stop)(void *handle); /* It is not called for a handle that is NULL. */
    int (*note_state)(void *handle, int state, const void *details);
    int (*finalize)(void *context);
};

#endif
