/* Samples with the same stack are classified together, since only together do they show whether the
 * thread stays long in one call. */
#include "agent/host_samples.h"

#include <math.h>
#include <string.h>

#include "agent/framing.h"
#include "base/hash.h"

#define PLANNING_SHARE_MIN 0.03
#define STARVED_SHARE_MIN 0.05 /* Any busy host makes a thread wait a little. */

struct group {
    struct tl_host_stack stack;
    bool is_collecting;
    uint64_t idle_ns, samples, repeats;
    tl_idle_cause cause;
};

struct samples {
    struct tl_arena *arena;
    tl_stack_frame **frames;
    struct group **groups;
    size_t frame_count, group_count;
    struct tl_map by_key;
    struct tl_classifier classifier;
    char *text;         /* Of the latest sample. */
    struct group *last; /* That of the latest sample with a stack. */
};

static char *take_text(struct tl_cursor *in)
{
    size_t length = in->left > 0 ? strnlen((const char *)in->at, in->left) : 0;
    struct tl_cursor text = tl_cursor_take(in, length + 1);
    return in->failed ? "" : (char *)text.at;
}

static tl_stack_frame *take_frame(struct samples *s, struct tl_cursor *in)
{
    uint16_t number;
    if (!tl_frame_read(in, &number, sizeof number) || number > s->frame_count)
        return NULL;
    if (number == s->frame_count) {
        tl_stack_frame *frame = TL_NEW(s->arena, stack__frame);
        if (!tl_frame_read(in, &frame->line, sizeof frame->line))
            return NULL;
        frame->file = take_text(in);
        frame->function = take_text(in);
        TL_ARENA_PUSH(s->arena, s->frames, s->frame_count, frame);
    }
    return s->frames[number];
}

/* The stack's texts point into the payload. `frames` has room for the deepest. */
static bool take_sample(struct samples *s, struct tl_cursor *in, struct tl_frame_sample *sample,
                        tl_stack_frame **frames)
{
    if (!tl_frame_read(in, sample, sizeof *sample) || sample->depth > TL_FRAME_DEPTH_MAX)
        return false;
    for (size_t i = sample->depth; i-- > 0;)
        if ((frames[i] = take_frame(s, in)) == NULL)
            return false;
    s->text = take_text(in);
    return !in->failed;
}

static void add_to_group(struct samples *s, struct tl_frame_sample sample, tl_stack_frame **frames)
{
    bool is_collecting = (sample.flags & TL_FRAME_COLLECTING) != 0;
    /* A stack that changed as it was read is most likely near the one before it. */
    if (sample.depth == 0 && !is_collecting && s->last != NULL) {
        s->last->idle_ns += sample.length_ns;
        return;
    }
    size_t size_bytes = sample.depth * sizeof *frames;
    struct group *group = tl_map_entry(&s->by_key, tl_hash(is_collecting, frames, size_bytes),
                                       s->arena, sizeof *group);
    if (group->samples++ == 0) {
        group->stack = (struct tl_host_stack){.frames = tl_arena_copy(s->arena, frames, size_bytes),
                                              .count = sample.depth};
        group->is_collecting = is_collecting;
        if (sample.depth > 0) { /* The frame may have other callers, and so other texts. */
            tl_stack_frame **innermost = &group->stack.frames[sample.depth - 1];
            *innermost = tl_arena_copy(s->arena, *innermost, sizeof **innermost);
            (*innermost)->text = s->text;
        }
        TL_ARENA_PUSH(s->arena, s->groups, s->group_count, group);
    }
    s->last = sample.depth > 0 && !is_collecting ? group : s->last;
    group->idle_ns += sample.length_ns;
    group->repeats += (sample.flags & TL_FRAME_REPEATS) != 0;
}

static bool take_samples(struct samples *s, struct tl_cursor in, struct tl_host_time *time)
{
    tl_stack_frame *frames[TL_FRAME_DEPTH_MAX];
    for (struct tl_frame_sample sample; in.left > 0;) {
        if (!take_sample(s, &in, &sample, frames))
            return false;
        time->samples++;
        time->sampled_ns += sample.length_ns;
        time->unprobed_ns += sample.gpu == TL_FRAME_GPU_UNKNOWN ? sample.length_ns : 0;
        if (sample.gpu != TL_FRAME_GPU_BUSY)
            add_to_group(s, sample, frames);
    }
    return true;
}

static uint64_t scaled(uint64_t count, double share)
{
    return (uint64_t)llround(fmin(0x1p53, (double)count) * share);
}

static struct tl_process_time scaled_process(struct tl_frame_process_time time, double share)
{
    return (struct tl_process_time){.cpu_ns = scaled(time.cpu_ns, share),
                                    .cpu_wait_ns = scaled(time.cpu_wait_ns, share),
                                    .io_wait_ns = scaled(time.io_wait_ns, share),
                                    .major_faults = scaled(time.major_faults, share)};
}

/* Counters are cut to the time that was sampled, since a frame's samples are read in two parts. A
 * cgroup counts its throttled time once for each CPU. */
static void add_counters(const struct tl_frame_host *sent, struct tl_host_time *time)
{
    double share = fmin(1, (double)time->sampled_ns / fmax(1, (double)sent->length_ns));
    time->job = scaled_process(sent->job, share);
    time->workers = scaled_process(sent->workers, share);
    time->worker_ns = TL_MIN(sent->worker_count, UINT16_MAX) * time->sampled_ns;
    double all = 0, kept = 0;
    for (size_t i = 0; i < TL_GENERATIONS; i++) {
        time->collections[i] = scaled(sent->collections[i], share);
        all += (double)sent->collections[i];
        kept += (double)time->collections[i];
    }
    /* A single collection goes whole to one part, and so must its time. */
    time->collecting_ns = scaled(sent->collecting_ns, kept / fmax(1, all));
    time->throttled_ns = scaled(TL_MIN(sent->throttled_ns, sent->length_ns), share);
    time->allocator_retries = scaled(sent->allocator_retries, share);
}

/* Without the kernel's count of waiting for a CPU, throttling is the only sign of it. */
static double starved_ns(const struct tl_host_time *time)
{
    double wait_ns =
        (double)(time->job.cpu_wait_ns > 0 ? time->job.cpu_wait_ns : time->throttled_ns);
    return wait_ns >= STARVED_SHARE_MIN * (double)time->sampled_ns ? wait_ns : 0;
}

/* A thread that waits for a CPU also stays long in one call, so there that is no evidence. */
static void classify(struct samples *s, const struct tl_host_time *time)
{
    struct tl_host_evidence evidence = {.saw_retries = time->allocator_retries > 0};
    for (int pass = 0; pass < 1 + evidence.saw_planning; pass++) {
        double planning_ns = 0;
        for (size_t i = 0; i < s->group_count; i++) {
            struct group *group = s->groups[i];
            evidence.is_collecting = group->is_collecting;
            evidence.is_long = group->repeats >= 2 && 3 * group->repeats >= group->samples &&
                               starved_ns(time) == 0;
            group->cause = tl_classify_idle(&s->classifier, group->stack, evidence);
            planning_ns += group->cause == TL_IDLE(COMPILES) ? (double)group->idle_ns : 0;
        }
        evidence.saw_planning = planning_ns >= PLANNING_SHARE_MIN * (double)time->sampled_ns;
    }
}

/* Whether the thread needs a CPU to get on. A synchronize spins. */
static bool needs_cpu(tl_idle_cause cause)
{
    return tl_idle_cause_is_ordinary(cause) || cause == TL_IDLE(SYNCHRONIZATION);
}

/* The part of each cause's idle time that a lack of CPUs accounts for. The thread's waiting is
 * taken to be spread evenly over the time in which it did not sleep for the loader. For the loader,
 * it is the part of their time that its workers spent waiting. */
static void find_starved_shares(const struct samples *s, const struct tl_host_time *time,
                                double *shares)
{
    double awake_ns = (double)time->sampled_ns, wait_ns = (double)time->workers.cpu_wait_ns;
    for (size_t i = 0; time->worker_ns > 0 && i < s->group_count; i++)
        awake_ns -= s->groups[i]->cause == TL_IDLE(DATA_LOADER) ? (double)s->groups[i]->idle_ns : 0;
    for (size_t cause = 0; cause < TL_IDLE_CAUSES; cause++)
        shares[cause] =
            needs_cpu((tl_idle_cause)cause) ? fmin(1, starved_ns(time) / fmax(1, awake_ns)) : 0;
    double share = time->worker_ns > 0 ? wait_ns / (double)time->worker_ns
                                       : starved_ns(time) / (double)time->sampled_ns;
    shares[TL_IDLE(DATA_LOADER)] = share >= STARVED_SHARE_MIN ? fmin(1, share) : 0;
}

static void add_idle(const struct samples *s, struct tl_host_span *span)
{
    double starved_shares[TL_IDLE_CAUSES];
    find_starved_shares(s, &span->time, starved_shares);
    for (size_t i = 0; i < s->group_count; i++) {
        const struct group *group = s->groups[i];
        uint64_t moved_ns = scaled(group->idle_ns, starved_shares[group->cause]);
        span->time.idle_ns[group->cause] += group->idle_ns - moved_ns;
        span->time.idle_ns[TL_IDLE(CPU)] += moved_ns;
        tl_idle_stacks_add(&span->stacks, group->stack, group->cause, group->idle_ns - moved_ns);
        tl_idle_stacks_add(&span->stacks, group->stack, TL_IDLE(CPU), moved_ns);
    }
}

static bool read_span(struct samples *s, const struct tl_frame_host *head, struct tl_cursor in,
                      struct tl_host_span *span)
{
    bool valid = !in.failed && take_samples(s, in, &span->time);
    span->end_ns = span->start_ns + span->time.sampled_ns;
    if (valid && span->time.sampled_ns > 0) {
        add_counters(head, &span->time);
        classify(s, &span->time);
        add_idle(s, span);
    }
    tl_map_free(&s->by_key);
    s->groups = NULL;
    s->group_count = 0;
    s->last = NULL;
    return valid;
}

bool tl_host_samples_read(const struct tl_frame_host *head, struct tl_cursor samples,
                          struct tl_host_span spans[2])
{
    struct tl_arena arena = {0};
    struct samples s = {.arena = &arena};
    spans[0].start_ns = head->start_ns;
    bool valid = read_span(&s, head, tl_cursor_take(&samples, head->progressed_bytes), &spans[0]);
    spans[1].start_ns = spans[0].end_ns;
    valid = valid && read_span(&s, head, samples, &spans[1]);
    tl_classifier_free(&s.classifier);
    tl_arena_free(&arena);
    return valid;
}

bool tl_stack_frame_read(struct tl_arena *arena, struct tl_cursor payload, tl_stack **stack,
                         uint32_t *own_frame)
{
    struct samples s = {.arena = arena};
    struct tl_frame_sample sample;
    tl_stack_frame *frames[TL_FRAME_DEPTH_MAX];
    if (!take_sample(&s, &payload, &sample, frames))
        return false;
    *own_frame = 0;
    *stack = sample.depth > 0
                 ? tl_stack_shorten(arena,
                                    (struct tl_host_stack){.frames = frames, .count = sample.depth},
                                    own_frame)
                 : NULL;
    return true;
}
