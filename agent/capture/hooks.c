/* libtlens_capture.so, as the Python hooks call it. A change here needs a new HOOKS_VERSION, and
 * the same change in agent/python/tlens/_capture.py. */
#include "agent/capture/activity.h"
#include "agent/capture/api.h"
#include "agent/capture/process.h"
#include "agent/capture/scopes.h"
#include "agent/capture/variants.h"

enum { HOOKS_VERSION = 1 };

#define EXPORTED(declaration) \
    TL_EXPORT declaration; \
    declaration

/* The hooks must then call tlens_yield before the job starts a profiler of its own. */
EXPORTED(bool tlens_attach(int version))
{
    if (version == HOOKS_VERSION)
        tl_activity_follow_calls();
    return version == HOOKS_VERSION;
}

/* Returns the path of the CUPTI that was in use, or NULL. */
EXPORTED(const char *tlens_yield(void))
{
    tl_activity_yield();
    return tl_cupti_path();
}

EXPORTED(void tlens_fact(const char *name, const char *value))
{
    struct tl_queue *queue = tl_process_queue();
    if (queue != NULL)
        tl_queue_add_fact(queue, name, value);
}

EXPORTED(void tlens_report(const void *report, size_t size_bytes, int wait_ms))
{
    struct tl_queue *queue = tl_process_queue();
    if (queue != NULL)
        tl_queue_add_report(queue, report, size_bytes, wait_ms);
}

EXPORTED(void tlens_bind(const void *function, const char *name, uint64_t triton_hash,
                         const char *widths))
{
    tl_variants_bind(function, name, triton_hash, widths);
}

EXPORTED(bool tlens_take_fresh(struct tl_variant *variant))
{
    return tl_variants_take_fresh(variant);
}

EXPORTED(unsigned tlens_count_variants(void))
{
    return tl_variants_count();
}

EXPORTED(void tlens_push(uintptr_t owner, const char *name, uint64_t flops, uint64_t flop_bits,
                         uint64_t bytes))
{
    tl_scopes_push(owner, name, (struct tl_frame_work){flops, flop_bits, bytes});
}

EXPORTED(void tlens_pop(uintptr_t owner))
{
    tl_scopes_pop(owner);
}

EXPORTED(void tlens_add_trial(int depth))
{
    tl_scopes_add_trial(depth);
}
