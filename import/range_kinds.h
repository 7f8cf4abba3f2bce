/* import/range_kinds.h: classifies a range on a trace's CPU thread, such as an operator or a call,
 * by its name: which cause of GPU idle time it points to, if any. The rules know how profilers and
 * common libraries name things, and no particular job.
 *
 * Ownership: results live in the arena that is passed in.
 * Threading: no shared state, so any thread may call. */
#ifndef TL_IMPORT_RANGE_KINDS_H
#define TL_IMPORT_RANGE_KINDS_H
#include "model/host_time.h"

enum tl_range_role {
    TL_RANGE_ANNOTATION,
    TL_RANGE_OPERATOR,
    TL_RANGE_PYTHON,   /* A call of a function or module. */
    TL_RANGE_CALL,     /* Of CUDA's or HIP's API. */
    TL_RANGE_OVERHEAD, /* What CUPTI reports of the driver's and its own work, on no thread. */
};

struct tl_range_kind {
    enum tl_range_role role;
    tl_stack_frame *frame; /* Only Python's have a file. NULL if the range says nothing. */
    tl_idle_cause cause;   /* TL_IDLE(PYTHON) if the name tells none. */
    bool is_autograd;
    bool only_waits;    /* For work that it has given the GPU. */
    bool may_plan;      /* It is planning if it takes long. */
    bool may_read_back; /* It synchronizes if its tensor is on a GPU. */
};

/* How much of the name is the same for all ranges of its kind. The rest is a number or address. */
size_t tl_range_name_length(enum tl_range_role role, const char *name);
struct tl_range_kind tl_range_kind_of(struct tl_arena *arena, enum tl_range_role role,
                                      const char *name);

#endif
