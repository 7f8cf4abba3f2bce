/* Builds the timeline's lane (row) of steps. The steps' boundaries are not stored, so they are
 * found as a diff finds them, from a kernel that runs once in each step. That kernel can be
 * anywhere in the step, so the boundaries are then moved to where a person would put them, if the
 * launches show where that is. */
#include "analysis/step_splitter.h"
#include "base/hash.h"
#include "collector/query/judge/loader.h"
#include "collector/query/timeline/lanes.h"

enum { LAUNCHES_MAX = 1 << 20, STEPS_MAX = 20000 };

struct step_reader {
    struct tl_timeline_query *t;
    struct tl_loader loader;
    struct tl_map sites;
    TL_VEC(struct tl_raw_launch) launches;
    bool after_break;
};

static const struct tl_resolved_site *site_of(struct step_reader *r, uint64_t code, uint64_t size)
{
    uint64_t id = tl_hash(code, &size, sizeof size);
    const struct tl_resolved_site *resolved = tl_map_get(&r->sites, id);
    if (resolved != NULL)
        return resolved;
    tl_site *site = TL_NEW(r->t->query->arena, site);
    site->id = id;
    site->code = code;
    site->detail = TL_PB(SITE__DETAIL__CODE_ONLY);
    if ((resolved = tl_loader_resolve(&r->loader, site)) != NULL)
        tl_map_put(&r->sites, id, (void *)resolved);
    return resolved;
}

/* Only an optimizer's kernel needs a site for each size, as its last chunk marks the step. */
static void keep_launch(void *user, const struct tl_launch *launch)
{
    struct step_reader *r = user;
    const tl_tag *tag = tl_loader_tag(&r->loader, launch->tag);
    uint64_t size = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    const struct tl_resolved_site *resolved = site_of(r, launch->code, 0);
    if (resolved != NULL && resolved->type.traits.optimizer)
        resolved = site_of(r, launch->code, size);
    if (resolved == NULL || !tl_launch_is_timed(launch) ||
        launch->start_ns < r->t->base_ns + r->t->answer->since_ns || (tag != NULL && tag->trial))
        return;
    TL_VEC_PUSH(&r->launches, ((struct tl_raw_launch){.start_ns = launch->start_ns,
                                                      .duration_ns = launch->duration_ns,
                                                      .resolved = resolved,
                                                      .size = size,
                                                      .gpu = launch->gpu,
                                                      .after_break = r->after_break}));
    r->after_break = false;
}

static bool read_chunk(void *user, const tl_launch_chunk *chunk)
{
    struct step_reader *r = user;
    tl_timeline_response *answer = r->t->answer;
    r->after_break |= chunk->after_break;
    if (chunk->end_ns <= r->t->base_ns + answer->since_ns)
        return true;
    if (r->launches.count >= LAUNCHES_MAX) {
        answer->until_ns =
            TL_MAX(chunk->start_ns, r->t->base_ns + answer->since_ns) - r->t->base_ns;
        return false;
    }
    return tl_columns_decode(tl_cursor_of(chunk->columns.data, chunk->columns.len), keep_launch, r);
}

static bool is_alike(const struct step_reader *r, size_t one, size_t other)
{
    return r->launches.items[one].resolved->code == r->launches.items[other].resolved->code;
}

/* A profiler is usually started between two steps. That is believed if, moved back to the first
 * launch, each step begins with the same kernel. The last step then ends with the trace. */
static bool align_with_trace(const struct step_reader *r, struct tl_arena *arena,
                             struct tl_step_split *split)
{
    struct tl_step_range last = split->steps[split->count - 1];
    size_t shift = split->steps[0].first;
    if (shift >= split->steps[0].end - shift)
        return false;
    for (size_t i = 0; i < split->count; i++)
        if (!is_alike(r, 0, split->steps[i].end - shift))
            return false;
    struct tl_step_split moved = {0};
    for (size_t i = 0; i < split->count; i++)
        TL_ARENA_PUSH(arena, moved.steps, moved.count,
                      ((struct tl_step_range){.first = split->steps[i].first - shift,
                                              .end = split->steps[i].end - shift,
                                              .kind = split->steps[i].kind}));
    size_t length = last.end - last.first, first = last.end - shift;
    if (first + length <= r->launches.count)
        TL_ARENA_PUSH(
            arena, moved.steps, moved.count,
            ((struct tl_step_range){.first = first, .end = first + length, .kind = last.kind}));
    *split = moved;
    return true;
}

/* The index after the last of the optimizer's kernels that follow closely on the one at `at`. Its
 * step also launches a few kernels that are not known as an optimizer's. */
static size_t after_optimizer(const struct step_reader *r, size_t at, size_t step_launches)
{
    enum { OTHERS_MAX = 8 };
    size_t end = at, limit = TL_MIN(r->launches.count, at + step_launches / 2);
    for (size_t i = at; i < limit && i <= end + OTHERS_MAX; i++)
        end = r->launches.items[i].resolved->type.traits.optimizer ? i + 1 : end;
    return end;
}

static void align_with_optimizer(const struct step_reader *r, struct tl_step_split split)
{
    size_t shortest = SIZE_MAX;
    for (size_t i = 0; i < split.count; i++)
        shortest = TL_MIN(shortest, split.steps[i].end - split.steps[i].first);
    for (size_t i = 0; i < split.count; i++) {
        split.steps[i].first = after_optimizer(r, split.steps[i].first, shortest);
        split.steps[i].end = after_optimizer(r, split.steps[i].end, shortest);
    }
}

/* A step lasts until the next launch starts, so that the idle time between steps belongs to one. */
static void add_step(const struct step_reader *r, struct tl_lane_builder *to,
                     struct tl_step_range step)
{
    static char *const KINDS[] = {[TL_TRAINING] = "training",
                                  [TL_EVALUATION] = "evaluation",
                                  [TL_DECODING] = "decoding",
                                  [TL_PREFILL] = "prefill"};
    const struct tl_raw_launch *first = r->launches.items + step.first,
                               *next = r->launches.items + step.end;
    uint64_t end_ns = step.end < r->launches.count && !next->after_break
                          ? next->start_ns
                          : next[-1].start_ns + next[-1].duration_ns;
    struct tl_timeline_span span = tl_timeline_span_of(
        r->t,
        &(struct tl_launch){.start_ns = first->start_ns,
                            .duration_ns = TL_MAX(end_ns, first->start_ns) - first->start_ns});
    span.name = tl_timeline_name(r->t, KINDS[step.kind]);
    tl_timeline_add_span(r->t, to, span);
    to->lane->launches[to->lane->n_launches - 1] = step.end - step.first;
}

static void add_lane(struct step_reader *r, struct tl_step_split split)
{
    struct tl_arena *arena = r->t->query->arena;
    struct tl_lane_builder to = {.lane = TL_NEW(arena, timeline_response__lane)};
    to.lane->source = (uint32_t)r->t->chosen;
    TL_APPEND(arena, r->t->answer, lanes, to.lane);
    for (size_t i = 0; i < TL_MIN(split.count, STEPS_MAX); i++)
        add_step(r, &to, split.steps[i]);
    if (split.count > STEPS_MAX)
        r->t->answer->until_ns = to.lane->ends_ns[to.lane->n_ends_ns - 1];
}

void tl_timeline_add_steps(struct tl_timeline_query *t)
{
    struct step_reader r = {.t = t, .loader = tl_loader_open(t->query, t->record)};
    struct tl_arena scratch = {0};
    const tl_source *source = t->sources.items[t->chosen]->source;
    bool is_imported = source->file != NULL, from_start = t->answer->since_ns == 0;
    t->answer->until_ns = t->answer->length_ns;
    tl_reader_launch_chunks(t->query->reader, t->record->run->name, source->id.data, read_chunk,
                            &r);
    struct tl_step_split split = {0};
    if (r.launches.count > 0)
        split = tl_split_steps(&scratch, r.launches.items, r.launches.count,
                               from_start && !is_imported);
    if (split.count > 0) {
        if (!from_start || !is_imported || !align_with_trace(&r, &scratch, &split))
            align_with_optimizer(&r, split);
        t->resolution_ns = 0;
        add_lane(&r, split);
    }
    tl_arena_free(&scratch);
    tl_mem_free(r.launches.items);
    tl_map_free(&r.sites);
    tl_loader_close(&r.loader);
}
