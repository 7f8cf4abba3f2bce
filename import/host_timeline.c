/* import/host_timeline.c: each name is classified once, and its ranges hold only its number. */
#include "import/host_timeline.h"

#include "base/hash.h"

enum { THREADS_MAX = 1 << 16 };

struct numbered_kind {
    struct tl_range_kind kind;
    uint32_t number;
};

static const struct numbered_kind *kind_of(struct tl_host_timeline *timeline,
                                           enum tl_range_role role, const char *name)
{
    uint64_t key = tl_hash(role, name, tl_range_name_length(role, name));
    struct numbered_kind *known = tl_map_get(&timeline->kinds_by_name, key);
    if (known != NULL || timeline->kinds.count == TL_TIMELINE_KINDS_MAX)
        return known;
    known = tl_map_entry(&timeline->kinds_by_name, key, &timeline->arena, sizeof *known);
    known->kind = tl_range_kind_of(&timeline->arena, role, name);
    known->number = TL_FIRST_KIND + (uint32_t)timeline->kinds.count;
    TL_VEC_PUSH(&timeline->kinds, &known->kind);
    return known;
}

static struct tl_timeline_thread *thread_of(struct tl_host_timeline *timeline, uint32_t id)
{
    struct tl_timeline_thread *thread = tl_map_get(&timeline->threads_by_id, id);
    if (thread != NULL || timeline->threads.count == THREADS_MAX)
        return thread;
    thread = tl_map_entry(&timeline->threads_by_id, id, &timeline->arena, sizeof *thread);
    TL_VEC_PUSH(&timeline->threads, thread);
    thread->number = (uint32_t)timeline->threads.count;
    return thread;
}

void tl_host_timeline_add(struct tl_host_timeline *timeline, enum tl_range_role role,
                          const struct tl_host_event *event)
{
    if (event->start_ns > TL_INSTANT_NS_MAX || event->duration_ns == 0 ||
        event->duration_ns > TL_DURATION_NS_MAX)
        return;
    const struct numbered_kind *known = kind_of(timeline, role, event->name);
    struct tl_timeline_thread *thread = thread_of(timeline, event->thread);
    timeline->past_limit |= known == NULL || thread == NULL;
    if (known == NULL || thread == NULL || known->kind.frame == NULL)
        return;
    tl_idle_cause cause = known->kind.cause;
    thread->is_autograd |= known->kind.is_autograd;
    thread->described += role == TL_RANGE_OPERATOR || role == TL_RANGE_PYTHON ||
                         (role == TL_RANGE_ANNOTATION && cause == TL_IDLE(DATA_LOADER));
    bool holds_all = role == TL_RANGE_OVERHEAD || cause == TL_IDLE(GARBAGE_COLLECTION);
    tl_range_spill_add(&timeline->ranges, (struct tl_spilled_range){
                                              .start_ns = event->start_ns,
                                              .end_ns = event->start_ns + event->duration_ns,
                                              .place = holds_all ? TL_ALL_THREADS : thread->number,
                                              .what = known->number});
}

void tl_host_timeline_add_launch(struct tl_host_timeline *timeline, const struct tl_launch *launch,
                                 const struct tl_call *call)
{
    if (timeline->kinds.count == 0 || !tl_launch_is_timed(launch))
        return;
    timeline->past_limit |= launch->gpu >= TL_TIMELINE_GPUS_MAX;
    if (launch->gpu >= TL_TIMELINE_GPUS_MAX)
        return;
    struct tl_spilled_range busy = {.start_ns = launch->start_ns,
                                    .end_ns = launch->start_ns + launch->duration_ns,
                                    .place = launch->gpu,
                                    .what = TL_GPU_BUSY};
    struct tl_time_range *all = &timeline->gpus[launch->gpu];
    all->start_ns = all->end_ns > 0 ? TL_MIN(all->start_ns, busy.start_ns) : busy.start_ns;
    all->end_ns = TL_MAX(all->end_ns, busy.end_ns);
    tl_range_spill_add(&timeline->ranges, busy);
    uint64_t given_ns = launch->start_ns;
    if (call != NULL && call->start_ns < given_ns)
        given_ns = call->start_ns + TL_MIN(call->duration_ns, given_ns - call->start_ns);
    tl_range_spill_add(&timeline->ranges, (struct tl_spilled_range){.start_ns = given_ns,
                                                                    .end_ns = launch->start_ns,
                                                                    .place = launch->gpu,
                                                                    .what = TL_GPU_QUEUED});
    struct tl_timeline_thread *thread =
        call != NULL ? tl_map_get(&timeline->threads_by_id, call->thread) : NULL;
    if (thread != NULL)
        thread->launches++;
}

/* Autograd's threads launch the most, but only on behalf of another. Some profilers number the
 * threads of calls and of operators differently, so that no described thread has launches. */
static bool is_likelier_main(const struct tl_timeline_thread *x, const struct tl_timeline_thread *y)
{
    if ((x->launches > 0) != (y->launches > 0))
        return x->launches > 0;
    if (x->is_autograd != y->is_autograd)
        return y->is_autograd;
    return x->launches != y->launches ? x->launches > y->launches : x->described > y->described;
}

const struct tl_timeline_thread *tl_host_timeline_main(const struct tl_host_timeline *timeline)
{
    const struct tl_timeline_thread *found = NULL;
    for (size_t i = 0; i < timeline->threads.count; i++) {
        const struct tl_timeline_thread *thread = timeline->threads.items[i];
        if (thread->described > 0 && (found == NULL || is_likelier_main(thread, found)))
            found = thread;
    }
    return found;
}

void tl_host_timeline_free(struct tl_host_timeline *timeline)
{
    tl_range_spill_close(&timeline->ranges);
    tl_mem_free(timeline->kinds.items);
    tl_mem_free(timeline->threads.items);
    tl_map_free(&timeline->kinds_by_name);
    tl_map_free(&timeline->threads_by_id);
    tl_arena_free(&timeline->arena);
}
