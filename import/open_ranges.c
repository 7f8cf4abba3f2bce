/* import/open_ranges.c: as for a live stack, the outermost range with a cause decides: a loader
 * that allocates is still the loader. */
#include "import/open_ranges.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

/* An operator that finds its plan in a cache returns in well under a millisecond. */
#define PLANNING_NS_MIN (TL_SECOND / 200)

static const struct tl_open_state OUTSIDE = {.cause = TL_IDLE(PYTHON), .first_end_ns = UINT64_MAX};

/* Operators within an operator are not shown, since they would cut its time into crumbs. */
static void derive(struct tl_open_range *range, struct tl_open_state state)
{
    const struct tl_range_kind *kind = range->kind;
    bool settles = !tl_idle_cause_is_ordinary(kind->cause);
    bool plans = kind->may_plan && range->end_ns - range->start_ns >= PLANNING_NS_MIN;
    bool is_inner =
        state.is_in_operator && (kind->role == TL_RANGE_OPERATOR || kind->role == TL_RANGE_CALL);
    range->is_shown = !state.is_settled && (settles || plans || !is_inner);
    if (range->is_shown)
        state.path = tl_hash(state.path, &kind, sizeof(const struct tl_range_kind *));
    if (!state.is_settled && (settles || state.cause == TL_IDLE(PYTHON)))
        state.cause = plans ? TL_IDLE(COMPILES) : kind->cause;
    state.only_waits |= !state.is_settled && kind->only_waits;
    state.is_settled |= settles;
    /* A compiled region or a custom function is recorded as an operator, and holds many. */
    state.is_in_operator |= kind->role == TL_RANGE_OPERATOR &&
                            (kind->is_autograd || strstr(kind->frame->function, "::") != NULL);
    state.first_end_ns = TL_MIN(state.first_end_ns, range->end_ns);
    if (kind->may_read_back)
        state.reads_until_ns = TL_MAX(state.reads_until_ns, range->end_ns);
    range->state = state;
}

const struct tl_open_state *tl_open_ranges_state(const struct tl_open_ranges *open)
{
    return open->count > 0 ? &open->items[open->count - 1].state : &OUTSIDE;
}

void tl_open_ranges_add(struct tl_open_ranges *open, const struct tl_range_kind *kind,
                        uint64_t start_ns, uint64_t end_ns)
{
    if (open->count == TL_OPEN_RANGES_MAX)
        return;
    struct tl_open_range *range = &open->items[open->count];
    *range = (struct tl_open_range){.kind = kind, .start_ns = start_ns, .end_ns = end_ns};
    derive(range, *tl_open_ranges_state(open));
    open->count++;
}

void tl_open_ranges_close(struct tl_open_ranges *open, uint64_t now_ns)
{
    size_t count = open->count;
    while (open->count > 0 && tl_open_ranges_state(open)->first_end_ns <= now_ns)
        open->count--;
    for (size_t i = open->count; i < count; i++) {
        struct tl_open_range range = open->items[i];
        if (range.end_ns > now_ns)
            tl_open_ranges_add(open, range.kind, range.start_ns, range.end_ns);
    }
}

void tl_open_ranges_frames(const struct tl_open_ranges *open, struct tl_arena *arena,
                           tl_stack *stack)
{
    for (size_t i = 0; i < open->count; i++)
        if (open->items[i].is_shown)
            TL_APPEND(arena, stack, frames, open->items[i].kind->frame);
}
