/* import/idle_split.c: one pass through all ranges in order of start. Time moves on in pieces
 * within which nothing changes, and each piece has one cause. */
#include "import/idle_split.h"

#include "base/clock.h"
#include "base/hash.h"
#include "import/open_ranges.h"
#include "trace/host/stacks.h"

enum {
    /* Frameworks take tens of microseconds from one launch to the next, and several times that
     * under a profiler. A host that takes longer than this is doing something else. */
    DISPATCH_NS_MAX = 500 * 1000,
    /* A GPU takes some microseconds to start what it was given. After this, it is held up. */
    LATENCY_NS_MAX = 20 * 1000,
    FOLLOWED_MAX = 16,
    SLICES_MAX = 1024,
    EVENTS_MAX = 32,
    SUMS_MAX = 8192,
};

#define SLICE_NS_MIN (TL_SECOND / 4)
#define EVENT_NS_MIN (10 * TL_SECOND)

/* Indexes of the followed threads. The rest launch beside the main thread, or on its behalf. */
enum { ALL, MAIN, OTHERS };

struct thread {
    uint32_t number;
    uint64_t reads_until_ns; /* It is in an operator that has turned out to read from a GPU. */
    struct tl_open_ranges open;
};

struct gpu {
    struct tl_time_range watched;
    uint64_t busy_until_ns, queued_from_ns, queued_until_ns;
};

/* The idle time of one stack. Shortening a stack is too slow to do for each piece. */
struct sum {
    tl_stack stack;
    tl_idle_cause cause;
    uint64_t idle_ns;
};

struct sweep {
    const struct tl_host_timeline *timeline;
    const struct tl_sink *sink;
    struct thread threads[FOLLOWED_MAX];
    struct gpu gpus[TL_TIMELINE_GPUS_MAX], *used[TL_TIMELINE_GPUS_MAX];
    size_t n_threads, n_used;
    uint64_t now_ns, dispatch_until_ns;

    struct tl_time_range all;
    uint64_t slice_from_ns, event_from_ns;
    struct tl_idle_slice slice;
    TL_VEC(struct tl_idle_slice) slices;
    struct tl_arena sum_arena;
    struct tl_map sums_by_path;
    TL_VEC(struct sum *) sums;
    struct tl_idle_stacks_builder stacks;
};

static int costliest_first(const void *a, const void *b)
{
    return TL_COMPARE((*(struct sum *const *)b)->idle_ns, (*(struct sum *const *)a)->idle_ns);
}

/* The builder keeps only the first stacks whole. */
static void flush_sums(struct sweep *s)
{
    tl_sort(s->sums.items, s->sums.count, sizeof(struct sum *), costliest_first);
    for (size_t i = 0; i < s->sums.count; i++) {
        const struct sum *sum = s->sums.items[i];
        tl_idle_stacks_add(
            &s->stacks,
            (struct tl_host_stack){.frames = sum->stack.frames, .count = sum->stack.n_frames},
            sum->cause, sum->idle_ns);
    }
    s->sums.count = 0;
    tl_map_free(&s->sums_by_path);
    tl_arena_free(&s->sum_arena);
}

/* The stack has the frames of both threads in `shown`, of which either may be NULL. A stack
 * without frames gets one called `name`, as its time would otherwise go to the other stacks. */
static void charge(struct sweep *s, tl_idle_cause cause, const struct thread *shown[2],
                   const char *name, uint64_t idle_ns)
{
    uint64_t parts[] = {cause, (uintptr_t)name, 0, 0};
    for (size_t i = 0; i < 2; i++)
        parts[2 + i] = shown[i] != NULL ? tl_open_ranges_state(&shown[i]->open)->path : 0;
    if (s->sums.count == SUMS_MAX)
        flush_sums(s);
    struct sum *sum =
        tl_map_entry(&s->sums_by_path, tl_hash(0, parts, sizeof parts), &s->sum_arena, sizeof *sum);
    if (sum->idle_ns == 0) {
        sum->cause = cause;
        for (size_t i = 0; i < 2; i++)
            if (shown[i] != NULL)
                tl_open_ranges_frames(&shown[i]->open, &s->sum_arena, &sum->stack);
        if (sum->stack.n_frames == 0) {
            tl_stack_frame *frame = TL_NEW(&s->sum_arena, stack__frame);
            frame->function = (char *)name;
            TL_APPEND(&s->sum_arena, &sum->stack, frames, frame);
        }
        TL_VEC_PUSH(&s->sums, sum);
    }
    sum->idle_ns += idle_ns;
    s->slice.idle_ns[cause] += idle_ns;
}

static tl_idle_cause cause_on(const struct sweep *s, const struct thread *thread)
{
    tl_idle_cause cause = tl_open_ranges_state(&thread->open)->cause;
    return tl_idle_cause_is_ordinary(cause) && s->now_ns < thread->reads_until_ns
               ? TL_IDLE(SYNCHRONIZATION)
               : cause;
}

/* How much a thread's state says. Of two that say as much, the earlier thread decides. */
static int weight_of(const struct sweep *s, const struct thread *thread)
{
    tl_idle_cause cause = cause_on(s, thread);
    if (!tl_idle_cause_is_ordinary(cause))
        return cause == TL_IDLE(GARBAGE_COLLECTION) ? 5 : thread == &s->threads[MAIN] ? 4 : 3;
    if (cause == TL_IDLE(LAUNCHES))
        return 2;
    return tl_open_ranges_state(&thread->open)->is_in_operator;
}

/* `overdue_ns` is the part of the GPUs that ran out of work a while ago. A thread that still waits
 * for them waits for something that the trace does not show. */
static void charge_host(struct sweep *s, uint64_t idle_ns, uint64_t overdue_ns)
{
    const struct thread *shown[2] = {&s->threads[MAIN], NULL}, *decider = shown[0];
    int most = weight_of(s, decider);
    for (const struct thread *thread = s->threads; thread < s->threads + s->n_threads; thread++)
        if (thread != shown[0] && thread->open.count > 0 && weight_of(s, thread) > most) {
            most = weight_of(s, thread);
            shown[1] = decider = thread;
        }
    tl_idle_cause cause = cause_on(s, decider);
    if (cause == TL_IDLE(PYTHON) && s->now_ns < s->dispatch_until_ns)
        cause = TL_IDLE(LAUNCHES);
    idle_ns -= tl_open_ranges_state(&decider->open)->only_waits ? overdue_ns : 0;
    if (idle_ns > 0)
        charge(s, cause, shown, "outside any operator", idle_ns);
}

static void stop_at(const struct sweep *s, uint64_t *until_ns, uint64_t change_ns)
{
    if (change_ns > s->now_ns && change_ns < *until_ns)
        *until_ns = change_ns;
}

/* Moves on to `until_ns`, or to the next change before that. While a GPU has work that it has not
 * begun, what the host does is not why it is idle. */
static void pass_piece(struct sweep *s, uint64_t until_ns)
{
    uint64_t watched = 0, starved = 0, overdue = 0, starting = 0;
    for (size_t i = 0; i < s->n_used; i++) {
        const struct gpu *gpu = s->used[i];
        stop_at(s, &until_ns, gpu->watched.start_ns);
        stop_at(s, &until_ns, gpu->watched.end_ns);
        if (s->now_ns < gpu->watched.start_ns || s->now_ns >= gpu->watched.end_ns)
            continue;
        watched++;
        uint64_t late_ns = TL_MAX(gpu->busy_until_ns, gpu->queued_from_ns) + LATENCY_NS_MAX;
        if (s->now_ns < gpu->busy_until_ns) {
            stop_at(s, &until_ns, gpu->busy_until_ns);
        } else if (s->now_ns < gpu->queued_until_ns) {
            stop_at(s, &until_ns, late_ns);
            starting += s->now_ns < late_ns;
        } else {
            stop_at(s, &until_ns, gpu->busy_until_ns + DISPATCH_NS_MAX);
            starved++;
            overdue += s->now_ns >= gpu->busy_until_ns + DISPATCH_NS_MAX;
        }
    }
    for (struct thread *thread = s->threads; thread < s->threads + s->n_threads; thread++)
        stop_at(s, &until_ns, tl_open_ranges_state(&thread->open)->first_end_ns);
    stop_at(s, &until_ns, s->dispatch_until_ns);
    uint64_t length_ns = until_ns - s->now_ns;
    s->slice.watched_ns += watched * length_ns;
    if (starved > 0)
        charge_host(s, starved * length_ns, overdue * length_ns);
    if (starting > 0)
        charge(s, TL_IDLE(LAUNCHES), (const struct thread *[2]){0}, "the GPU starts a launch",
               starting * length_ns);
    /* The host could not launch while it waited, so the time for that begins anew. */
    if (cause_on(s, &s->threads[MAIN]) == TL_IDLE(SYNCHRONIZATION))
        s->dispatch_until_ns = until_ns + DISPATCH_NS_MAX;
    s->now_ns = until_ns;
    for (struct thread *thread = s->threads; thread < s->threads + s->n_threads; thread++)
        tl_open_ranges_close(&thread->open, s->now_ns);
}

static void pass_until(struct sweep *s, uint64_t until_ns)
{
    while (s->now_ns < until_ns)
        pass_piece(s, until_ns);
}

static void end_slice(struct sweep *s)
{
    s->slice.end_ns = s->slice_from_ns = TL_MIN(s->now_ns, s->all.end_ns);
    if (s->slice.watched_ns > 0)
        TL_VEC_PUSH(&s->slices, s->slice);
    s->slice = (struct tl_idle_slice){0};
}

static void end_event(struct sweep *s)
{
    flush_sums(s);
    tl_idle_stacks_emit(&s->stacks, (ProtobufCBinaryData){0}, s->event_from_ns, s->slice_from_ns,
                        s->sink);
    s->event_from_ns = s->slice_from_ns;
}

/* Slices end where a launch starts, since a window counts the idle time before its launches. */
static void add_busy(struct sweep *s, const struct tl_spilled_range *range)
{
    struct gpu *gpu = &s->gpus[range->place];
    uint64_t all_ns = s->all.end_ns - s->all.start_ns;
    gpu->busy_until_ns = TL_MAX(gpu->busy_until_ns, range->end_ns);
    if (s->now_ns < s->slice_from_ns + TL_MAX(SLICE_NS_MIN, all_ns / SLICES_MAX))
        return;
    end_slice(s);
    if (s->slice_from_ns >= s->event_from_ns + TL_MAX(EVENT_NS_MIN, all_ns / EVENTS_MAX))
        end_event(s);
}

static void add_queued(struct sweep *s, const struct tl_spilled_range *range)
{
    struct gpu *gpu = &s->gpus[range->place];
    if (gpu->queued_until_ns <= range->start_ns)
        gpu->queued_from_ns = range->start_ns;
    gpu->queued_until_ns = TL_MAX(gpu->queued_until_ns, range->end_ns);
    s->dispatch_until_ns = range->start_ns + DISPATCH_NS_MAX;
}

static void add_host_range(struct sweep *s, const struct tl_spilled_range *range)
{
    const struct tl_range_kind *kind = s->timeline->kinds.items[range->what - TL_FIRST_KIND];
    for (struct thread *thread = s->threads; thread < s->threads + s->n_threads; thread++) {
        if (thread->number != range->place)
            continue;
        if (kind->role == TL_RANGE_CALL && tl_open_ranges_state(&thread->open)->reads_until_ns > 0)
            thread->reads_until_ns = tl_open_ranges_state(&thread->open)->reads_until_ns;
        tl_open_ranges_add(&thread->open, kind, range->start_ns, range->end_ns);
    }
}

static void take_range(void *user, const struct tl_spilled_range *range)
{
    struct sweep *s = user;
    pass_until(s, range->start_ns);
    if (range->what == TL_GPU_BUSY)
        add_busy(s, range);
    else if (range->what == TL_GPU_QUEUED)
        add_queued(s, range);
    else
        add_host_range(s, range);
}

/* A thread that makes only a few launches, such as one that uploads the next batch, may wait
 * without holding up the GPU. */
static void follow_threads(struct sweep *s, const struct tl_timeline_thread *main_thread)
{
    s->threads[ALL].number = TL_ALL_THREADS;
    s->threads[MAIN].number = main_thread->number;
    s->n_threads = OTHERS;
    for (size_t i = 0; i < s->timeline->threads.count && s->n_threads < FOLLOWED_MAX; i++) {
        const struct tl_timeline_thread *thread = s->timeline->threads.items[i];
        if (thread != main_thread &&
            (thread->is_autograd || thread->launches > main_thread->launches / 4))
            s->threads[s->n_threads++].number = thread->number;
    }
}

/* A GPU is watched from its first launch to its last or, if they take longer, for the steps. That
 * is the wall time that queries use. */
static void watch_gpus(struct sweep *s, struct tl_steps steps)
{
    struct tl_time_range stepping = {0};
    if (steps.count > 0)
        stepping =
            (struct tl_time_range){.start_ns = steps.items[0].end_ns - steps.items[0].duration_ns,
                                   .end_ns = steps.items[steps.count - 1].end_ns};
    s->all.start_ns = UINT64_MAX;
    for (size_t i = 0; i < TL_TIMELINE_GPUS_MAX; i++) {
        struct tl_time_range own = s->timeline->gpus[i];
        if (own.end_ns == 0)
            continue;
        bool by_steps = stepping.end_ns - stepping.start_ns > own.end_ns - own.start_ns;
        own = s->gpus[i].watched = by_steps ? stepping : own;
        s->used[s->n_used++] = &s->gpus[i];
        s->all.start_ns = TL_MIN(s->all.start_ns, own.start_ns);
        s->all.end_ns = TL_MAX(s->all.end_ns, own.end_ns);
    }
    s->slice_from_ns = s->event_from_ns = s->all.start_ns;
}

enum tl_status tl_idle_split(struct tl_host_timeline *timeline, struct tl_steps steps,
                             const struct tl_sink *sink, struct tl_arena *arena,
                             struct tl_idle_slices *slices, struct tl_err *err)
{
    *slices = (struct tl_idle_slices){0};
    const struct tl_timeline_thread *main_thread = tl_host_timeline_main(timeline);
    if (main_thread == NULL)
        return TL_OK;
    /* What did not fit might be the cause, and its time would go to another. */
    if (timeline->past_limit) {
        tl_sink_left_out(sink, "the causes of idle time, as there are over 65,536 names of ranges "
                               "or threads, or over 64 GPUs");
        return TL_OK;
    }
    struct sweep *s = tl_mem_calloc(1, sizeof *s);
    s->timeline = timeline;
    s->sink = sink;
    follow_threads(s, main_thread);
    watch_gpus(s, steps);
    enum tl_status rc = TL_OK;
    if (s->n_used > 0) {
        rc = tl_range_spill_read(&timeline->ranges, take_range, s, err);
        pass_until(s, s->all.end_ns);
        end_slice(s);
        end_event(s);
    }
    if (s->slices.count > 0)
        *slices = (struct tl_idle_slices){
            .items = tl_arena_copy(arena, s->slices.items, s->slices.count * sizeof s->slice),
            .count = s->slices.count};
    tl_mem_free(s->slices.items);
    tl_mem_free(s->sums.items);
    tl_mem_free(s);
    return rc;
}
