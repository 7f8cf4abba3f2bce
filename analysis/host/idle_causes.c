/* Each cause gets the share of the wall time that its samples had. A cause that stops the host,
 * such as the data loader, is served first, and ordinary Python and launching divide what is left.
 */
#include "analysis/host/idle_causes.h"

#include <math.h>
#include <string.h>

#include "analysis/thresholds.h"
#include "base/hash.h"
#include "base/text.h"

/* Scales one of the two sets of causes down to fit, and returns the room that is left. */
static double fit(struct tl_idle_causes *causes, bool ordinary, double room_ns)
{
    double sum_ns = 0;
    for (size_t i = 0; i < TL_IDLE_CAUSES; i++)
        sum_ns += tl_idle_cause_is_ordinary(i) == ordinary ? causes->idle_ns[i] : 0;
    for (size_t i = 0; sum_ns > room_ns && i < TL_IDLE_CAUSES; i++)
        causes->idle_ns[i] *= tl_idle_cause_is_ordinary(i) == ordinary ? room_ns / sum_ns : 1;
    return fmax(0, room_ns - sum_ns);
}

/* A share that no sample fell in is still uncertain by about one sample. */
static double error_of(double share, double samples)
{
    return samples > 0 ? sqrt((share * (1 - share) + 1 / samples) / samples) : 0;
}

struct tl_idle_causes tl_idle_causes_of(const struct tl_profile_view *view)
{
    const struct tl_host_time *host = &view->activity.host;
    struct tl_idle_causes causes = {0};
    double wall_ns = tl_profile_view_wall_ns(view), idle_ns = tl_profile_view_idle_ns(view);
    double samples = (double)host->samples, seen_ns = 0;
    if (host->sampled_ns == 0 || view->idle_unknown || wall_ns <= 0 ||
        (samples > 0 && samples < TL_THRESHOLD.host.samples_min))
        return causes;
    causes.is_known = true;
    for (size_t i = 0; i < TL_IDLE_CAUSES; i++) {
        double share = fmin(1, (double)host->idle_ns[i] / (double)host->sampled_ns);
        seen_ns += causes.idle_ns[i] = share * wall_ns;
        causes.error_ns[i] = error_of(share, samples) * wall_ns;
    }
    causes.idle_error_ns = error_of(fmin(1, seen_ns / wall_ns), samples) * wall_ns;
    /* Only the default stream is asked, so a job that works on another seems to be always idle. */
    causes.at_most = host->unprobed_ns > host->sampled_ns / 2 ||
                     seen_ns > idle_ns + TL_THRESHOLD.host.unseen_work_share * wall_ns;
    if (causes.at_most) /* Most of that time is spent waiting for a GPU that is busy. */
        causes.idle_ns[TL_IDLE(SYNCHRONIZATION)] = 0;
    double left_ns = fit(&causes, true, fit(&causes, false, idle_ns));
    /* A stream counts as busy from a launch's call, which is some time before its kernel starts. */
    double latency_ns =
        samples > 0
            ? fmin(left_ns, tl_profile_view_launches(view) * TL_THRESHOLD.host.launch_latency_ns)
            : 0;
    causes.idle_ns[TL_IDLE(LAUNCHES)] += latency_ns;
    causes.unexplained_ns = left_ns - latency_ns;
    return causes;
}

static int costliest_first(const void *a, const void *b)
{
    const tl_idle_stack *x = *(tl_idle_stack *const *)a, *y = *(tl_idle_stack *const *)b;
    int order = TL_COMPARE(y->idle_ns, x->idle_ns);
    return order != 0 ? order : TL_COMPARE(tl_message_hash(x), tl_message_hash(y));
}

struct tl_idle_stack_list tl_idle_stacks_of(struct tl_arena *arena,
                                            const struct tl_profile_view *view)
{
    struct tl_idle_stack_list stored = {0}, merged = {0};
    struct tl_map known = {0};
    if (view->idle_stacks.read != NULL && view->activity.host.sampled_ns > 0)
        stored = view->idle_stacks.read(view->idle_stacks.user, view);
    for (size_t i = 0; i < stored.count; i++) {
        tl_idle_stack bare = *stored.items[i];
        bare.idle_ns = 0;
        if ((size_t)bare.cause >= TL_IDLE_CAUSES)
            continue;
        uint64_t key = tl_message_hash(&bare);
        tl_idle_stack *sum = tl_map_get(&known, key);
        if (sum == NULL) {
            tl_map_put(&known, key, sum = tl_arena_copy(arena, &bare, sizeof bare));
            TL_ARENA_PUSH(arena, merged.items, merged.count, sum);
        }
        sum->idle_ns += stored.items[i]->idle_ns;
    }
    tl_map_free(&known);
    tl_sort(merged.items, merged.count, sizeof *merged.items, costliest_first);
    return merged;
}

bool tl_idle_cause_lies_outside(const struct tl_profile_view *view,
                                struct tl_idle_stack_list stacks, tl_idle_cause cause)
{
    for (size_t i = 0; i < stacks.count; i++)
        if (stacks.items[i]->cause == cause)
            return false;
    return stacks.count > 0 && view->activity.host.samples > 0;
}

static uint64_t key_of(const tl_stack_frame *frame)
{
    return tl_hash_text(frame->line, tl_text_file_name(frame->file));
}

/* The stack's own frame or, with `under`, its innermost if `under` is its own. NULL otherwise. */
static const tl_stack_frame *frame_of(const tl_idle_stack *stack, const tl_stack_frame *under)
{
    const tl_stack_frame *own = tl_stack_own_frame(stack->stack, stack->own_frame);
    if (own == NULL || under == NULL)
        return own;
    return key_of(own) == key_of(under) ? tl_stack_own_frame(stack->stack, 0) : NULL;
}

/* The backward pass plans for the operators of the forward pass, whose line says what to change. */
static double weight_of(const tl_idle_stack *stack)
{
    const tl_stack_frame *innermost = tl_stack_own_frame(stack->stack, 0);
    bool plans_backward = stack->cause == TL_IDLE(COMPILES) && innermost != NULL &&
                          strstr(innermost->file, "torch/autograd/") != NULL;
    return (double)stack->idle_ns * (plans_backward ? 0.01 : 1);
}

/* Adds `weight` to the frames' shares, divided as the cause's time is. */
static void add_shares(struct tl_arena *arena, struct tl_map *shares,
                       struct tl_idle_stack_list stacks, tl_idle_cause cause,
                       const tl_stack_frame *under, double weight)
{
    double all_ns = 0;
    for (int adds = 0; adds < 2; adds++)
        for (size_t i = 0; i < stacks.count; i++) {
            const tl_stack_frame *frame = frame_of(stacks.items[i], under);
            double idle_ns = weight_of(stacks.items[i]);
            if (frame == NULL || stacks.items[i]->cause != cause || idle_ns == 0)
                continue;
            if (adds)
                *(double *)tl_map_entry(shares, key_of(frame), arena, sizeof(double)) +=
                    weight * idle_ns / all_ns;
            else
                all_ns += idle_ns;
        }
}

/* Frees the shares. Returns NULL if no frame has `share_min`. */
static const tl_stack_frame *largest(struct tl_map *shares, struct tl_idle_stack_list stacks,
                                     const tl_stack_frame *under, double share_min)
{
    const tl_stack_frame *found = NULL;
    for (size_t i = 0; i < stacks.count; i++) {
        const tl_stack_frame *frame = frame_of(stacks.items[i], under);
        const double *share = frame != NULL ? tl_map_get(shares, key_of(frame)) : NULL;
        if (share != NULL && *share > share_min) {
            share_min = *share;
            found = frame;
        }
    }
    tl_map_free(shares);
    return found;
}

struct tl_idle_place tl_idle_place_of(struct tl_arena *arena, struct tl_idle_stack_list stacks,
                                      tl_idle_cause cause, struct tl_idle_stack_list base,
                                      double base_weight)
{
    struct tl_map shares = {0};
    struct tl_idle_place place = {0};
    add_shares(arena, &shares, stacks, cause, NULL, 1);
    add_shares(arena, &shares, base, cause, NULL, -base_weight);
    place.own = largest(&shares, stacks, NULL, 0);
    if (place.own == NULL)
        return place;
    add_shares(arena, &shares, stacks, cause, place.own, 1);
    place.inner = largest(&shares, stacks, place.own, 0.5);
    if (place.inner != NULL && key_of(place.inner) == key_of(place.own))
        place.inner = NULL;
    return place;
}
