/* import/steps.c: a host may run several steps ahead of its GPU, and its ranges then show only how
 * fast it queues work. So a step ends when both the host and the GPU are done with it, and starts
 * no earlier than the end of the step before. */
#include "import/steps.h"

#include "base/text.h"

enum {
    MARKS_MAX = 256 << 10,
    STUB_TIMES_SMALLER = 10, /* See is_stub. */
};

struct tl_step_mark {
    uint64_t start_ns, end_ns, position;                        /* Of the host's range. */
    uint64_t launches, gpu_start_ns, last_start_ns, gpu_end_ns; /* Of the launches that it made. */
    uint64_t passed_at; /* The first position that proves that the host had left the range. */
};

void tl_step_marks_add_step(struct tl_step_marks *marks, const struct tl_host_event *event,
                            uint64_t position)
{
    if (event->duration_ns == 0 || event->duration_ns > TL_DURATION_NS_MAX ||
        event->start_ns > TL_INSTANT_NS_MAX / 2)
        return;
    struct tl_step_mark mark = {.start_ns = event->start_ns,
                                .end_ns = event->start_ns + event->duration_ns,
                                .position = position,
                                .gpu_start_ns = UINT64_MAX,
                                .passed_at = UINT64_MAX};
    if (marks->steps.count < MARKS_MAX)
        TL_VEC_PUSH(&marks->steps, mark);
    else
        marks->past_limit = true;
}

void tl_step_marks_add(struct tl_step_marks *marks, const struct tl_host_event *event,
                       uint64_t position)
{
    if (tl_text_starts(event->name, "ProfilerStep#"))
        tl_step_marks_add_step(marks, event, position);
}

static uint64_t length_ns(const struct tl_step_mark *mark)
{
    return mark->end_ns - mark->start_ns;
}

static int outer_first(const void *a, const void *b)
{
    const struct tl_step_mark *x = a, *y = b;
    return x->start_ns != y->start_ns ? TL_COMPARE(x->start_ns, y->start_ns)
                                      : TL_COMPARE(y->end_ns, x->end_ns);
}

/* Several threads and categories may record the same range. Keeps the longest copy, and trims
 * neighbours that overlap only through rounding. Returns how many ranges are left. */
static size_t deduplicate(struct tl_step_mark *all, size_t count)
{
    tl_sort(all, count, sizeof *all, outer_first);
    size_t kept = TL_MIN(count, 1);
    for (size_t i = 1; i < count; i++) {
        struct tl_step_mark *last = &all[kept - 1];
        if (all[i].start_ns + length_ns(&all[i]) / 2 < last->end_ns) {
            uint64_t position = TL_MIN(last->position, all[i].position);
            if (length_ns(&all[i]) > length_ns(last))
                *last = all[i];
            last->position = position;
        } else {
            all[i].start_ns = TL_MAX(all[i].start_ns, last->end_ns);
            all[kept++] = all[i];
        }
    }
    return kept;
}

static void order(struct tl_step_marks *marks)
{
    if (marks->ordered)
        return;
    marks->steps.count = deduplicate(marks->steps.items, marks->steps.count);
    marks->ordered = true;
}

/* The number of ranges that end by `at_ns`, by binary search. */
static size_t count_ended(const struct tl_step_mark *all, size_t count, uint64_t at_ns)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].end_ns <= at_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void tl_step_marks_add_launch(struct tl_step_marks *marks, const struct tl_launch *launch,
                              uint64_t position, const struct tl_call *call)
{
    order(marks);
    struct tl_step_mark *all = marks->steps.items;
    uint64_t at_ns = call != NULL ? call->start_ns : launch->start_ns;
    size_t ended = count_ended(all, marks->steps.count, at_ns);
    if (ended > 0 && call != NULL)
        all[ended - 1].passed_at =
            TL_MIN(all[ended - 1].passed_at, TL_MAX(position, call->position));
    if (ended == marks->steps.count || at_ns < all[ended].start_ns)
        return;
    struct tl_step_mark *step = &all[ended];
    step->launches++;
    if (!tl_launch_is_timed(launch))
        return;
    step->gpu_start_ns = TL_MIN(step->gpu_start_ns, launch->start_ns);
    /* Takes the end of the launch that starts last, not the latest end, which may be a wrong
     * one. */
    if (launch->start_ns >= step->last_start_ns) {
        step->last_start_ns = launch->start_ns;
        step->gpu_end_ns = launch->start_ns + launch->duration_ns;
    }
}

/* The profiler opens a range when it starts and at each step(), so the first or the last range may
 * hold only what lies outside the loop. Such a stub is far smaller than its neighbour. */
static bool is_stub(const struct tl_step_mark *mark, const struct tl_step_mark *beside)
{
    return mark->launches + beside->launches > 0
               ? mark->launches * STUB_TIMES_SMALLER < beside->launches
               : length_ns(mark) * STUB_TIMES_SMALLER < length_ns(beside);
}

/* The trace does not show how far behind the GPU was at the start. The first step took at least as
 * long as the host's range, and at most the time until its end. Within those bounds, it is taken to
 * last as long as the mean of the other steps. */
static uint64_t first_duration_ns(const struct tl_step_mark *mark, struct tl_steps steps)
{
    uint64_t typical_ns = 0, end_ns = steps.items[0].end_ns;
    for (size_t i = 1; i < steps.count; i++)
        typical_ns += steps.items[i].duration_ns;
    typical_ns = steps.count > 1 ? typical_ns / (steps.count - 1)
                                 : mark->gpu_end_ns - TL_MIN(mark->gpu_start_ns, mark->gpu_end_ns);
    return TL_MIN(TL_MAX(typical_ns, length_ns(mark)), end_ns - mark->start_ns);
}

/* Sets each step's end and position. It goes backwards, because a step is over once any later step
 * is. */
static void find_ends(const struct tl_step_mark *all, struct tl_steps steps)
{
    uint64_t passed_at = UINT64_MAX, end_ns = UINT64_MAX;
    for (size_t i = steps.count; i-- > 0;) {
        passed_at = TL_MIN(passed_at, all[i].passed_at);
        if (all[i].gpu_end_ns > 0)
            end_ns = TL_MIN(end_ns, TL_MAX(all[i].end_ns, all[i].gpu_end_ns));
        steps.items[i].end_ns = all[i].gpu_end_ns > 0 ? end_ns : all[i].end_ns;
        steps.items[i].position = TL_MAX(passed_at, all[i].position);
    }
}

struct tl_steps tl_step_marks_finish(struct tl_step_marks *marks, struct tl_arena *arena,
                                     bool cut_off, uint64_t launches)
{
    order(marks);
    const struct tl_step_mark *all = marks->steps.items;
    size_t count = marks->steps.count;
    if (count == 0)
        return (struct tl_steps){0};
    if (count > 1 && is_stub(&all[0], &all[1]))
        all++, count--;
    struct tl_steps steps = {.items = tl_arena_alloc(arena, count * sizeof *steps.items),
                             .count = count};
    find_ends(all, steps);
    if (!cut_off && count > 1 && is_stub(&all[count - 1], &all[count - 2]))
        steps.count--;
    while (cut_off && steps.count > 0 && steps.items[steps.count - 1].position >= launches)
        steps.count--;

    for (size_t i = 0; i < steps.count; i++) {
        struct tl_step *step = &steps.items[i];
        uint64_t start_ns = TL_MAX(all[i].start_ns, i > 0 ? step[-1].end_ns : 0);
        step->end_ns = TL_MAX(step->end_ns, start_ns);
        step->duration_ns = step->end_ns - start_ns;
    }
    if (steps.count > 0)
        steps.items[0].duration_ns = first_duration_ns(all, steps);
    return steps;
}

void tl_step_marks_free(struct tl_step_marks *marks)
{
    tl_mem_free(marks->steps.items);
}
