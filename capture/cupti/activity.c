/* CUPTI allows one subscriber, which is how tools find out about each other. So we subscribe before
 * each change, to make sure that no other tool is using CUPTI. */
#include "capture/cupti/activity.h"

#include <stdatomic.h>

#include "capture/cupti/buffers.h"
#include "capture/cupti/calls.h"
#include "capture/heap_holes.h"

static const struct {
    CUpti_ActivityKind kind;
    enum tl_level from;
} KINDS[] = {{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, TL_WITHOUT_MEMSETS},
             {CUPTI_ACTIVITY_KIND_MEMCPY, TL_WITHOUT_MEMSETS},
             {CUPTI_ACTIVITY_KIND_MEMCPY2, TL_WITHOUT_MEMSETS},
             {CUPTI_ACTIVITY_KIND_MEMSET, TL_EVERYTHING}};

static enum tl_level current;
static unsigned attach_count;
static atomic_bool follows_calls;
static struct tl_heap_holes heap_holes;

enum tl_level tl_activity_level(void)
{
    return current;
}

unsigned tl_activity_attach_count(void)
{
    return attach_count;
}

static CUptiResult claim(void)
{
    CUptiResult rc = tl_calls_subscribe();
    if (rc != CUPTI_SUCCESS)
        current = TL_DETACHED;
    return rc;
}

/* We stay subscribed only while following calls. Otherwise a profiler that starts without warning
 * can take CUPTI from us, where it would see nothing if we held on. */
static void release_claim(void)
{
    if (!follows_calls || current < TL_FOLLOWING)
        tl_calls_unsubscribe();
}

static CUptiResult set_kinds(enum tl_level level)
{
    CUptiResult rc = current < TL_WITHOUT_MEMSETS && level >= TL_WITHOUT_MEMSETS
                         ? tl_buffers_register()
                         : CUPTI_SUCCESS;
    for (size_t i = 0; rc == CUPTI_SUCCESS && i < sizeof KINDS / sizeof *KINDS; i++)
        if (current < KINDS[i].from && level >= KINDS[i].from)
            rc = tl_cupti.cuptiActivityEnable(KINDS[i].kind);
        else if (current >= KINDS[i].from && level < KINDS[i].from)
            tl_cupti.cuptiActivityDisable(KINDS[i].kind);
    current = level;
    return rc;
}

CUptiResult tl_activity_move_to(enum tl_level level)
{
    if (level == current && (level < TL_FOLLOWING || !follows_calls))
        return CUPTI_SUCCESS;
    CUptiResult rc = claim();
    if (rc != CUPTI_SUCCESS)
        return rc;
    bool attaches = current == TL_DETACHED;
    attach_count += attaches;
    rc = set_kinds(level);
    if (attaches) /* Resets the count, since records that another tool dropped are not ours. */
        tl_cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &(size_t){0});
    if (rc != CUPTI_SUCCESS) {
        set_kinds(TL_DETACHED);
    } else if (level == TL_DETACHED) {
        tl_buffers_flush(true);
        tl_calls_finalize();
        tl_heap_holes_fill(&heap_holes);
    }
    release_claim();
    return rc;
}

/* Subscribes only when it must, since even a brief subscription can make another tool's start
 * fail. */
CUptiResult tl_activity_collect(bool everything)
{
    if (current == TL_DETACHED || (current < TL_WITHOUT_MEMSETS && !tl_buffers_outstanding(0)))
        return CUPTI_SUCCESS;
    if (!everything)
        tl_buffers_flush(false);
    if (!everything && !tl_buffers_outstanding(TL_BUFFER_OVERDUE_NS))
        return CUPTI_SUCCESS;
    CUptiResult rc = claim();
    if (rc == CUPTI_SUCCESS && everything)
        tl_buffers_flush(true);
    else if (rc == CUPTI_SUCCESS)
        tl_buffers_read_overdue();
    release_claim();
    return rc;
}

CUptiResult tl_activity_release(void)
{
    CUptiResult rc = tl_activity_collect(true);
    current = TL_DETACHED;
    return rc;
}

void tl_activity_follow_calls(void)
{
    follows_calls = true;
}

bool tl_activity_follows_calls(void)
{
    return follows_calls;
}
