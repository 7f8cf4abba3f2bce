/* trace/import/kineto.h: reads the GPU work in a torch.profiler (Kineto) trace. */
#ifndef TL_TRACE_IMPORT_KINETO_H
#define TL_TRACE_IMPORT_KINETO_H
#include "base/hash.h"
#include "proto/columns.h"
#include "trace/codes.h"
#include "trace/import/trace_walk.h"

struct tl_kineto {
    /* Set by the caller. */
    struct tl_codes *codes;
    struct tl_arena *arena;
    tl_launch_fn *each; /* In file order, with starts as the file has them. */
    void *user;

    /* What the file says of itself. */
    tl_source *source;   /* Host, pid, rank, versions, and the GPUs that ran something. */
    uint64_t base_ns;    /* It may come last in the file. */
    uint64_t started_ns; /* When the profiler did, as the file has it; 0 if it does not say. */
    struct tl_id digest, head_digest; /* As in Source.File. Layout does not change them. */
    struct tl_trace_damage damage;
};

enum tl_status tl_kineto_read(struct tl_kineto *kineto, struct tl_input *input, struct tl_err *err);

#endif
