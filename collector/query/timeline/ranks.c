/* Builds the timeline's lanes (rows) that show a run's sources side by side, by their stored
 * clocks. Each lane shows when its GPU ran anything, on whichever stream. */
#include "collector/query/timeline/lanes.h"

enum { ALL_LAUNCHES_MAX = 4 * TL_TIMELINE_LAUNCHES_MAX };

struct builder {
    struct tl_timeline_query *t;
    size_t source;
    struct tl_map gpus;
    bool has_more_gpus;
};

static struct tl_lane_builder *lane_of(struct builder *b, uint32_t gpu)
{
    struct tl_arena *arena = b->t->query->arena;
    struct tl_lane_builder *to = tl_map_entry(&b->gpus, gpu, arena, sizeof *to);
    if (to->lane == NULL && b->gpus.count <= TL_TIMELINE_LANES_MAX) {
        to->lane = TL_NEW(arena, timeline_response__lane);
        to->lane->gpu = gpu;
        to->lane->source = (uint32_t)b->source;
        to->lane->source_start_ns =
            (int64_t)(b->t->sources.items[b->source]->start_ns - b->t->base_ns);
        TL_APPEND(arena, b->t->answer, lanes, to->lane);
    }
    b->has_more_gpus |= to->lane == NULL;
    return to;
}

static void add_launch(void *user, const struct tl_launch *launch)
{
    struct builder *b = user;
    struct tl_lane_builder *to = lane_of(b, launch->gpu);
    struct tl_timeline_span span = tl_timeline_span_of(b->t, launch);
    if (to->lane == NULL || !tl_timeline_shows(b->t, span))
        return;
    span.name = tl_timeline_code_name(b->t, launch->code);
    tl_timeline_add_uncovered(b->t, to, span);
}

/* Returns whether all of the range was read. */
static bool add_source(struct builder *b, uint64_t launches_max)
{
    struct tl_timeline_query *t = b->t;
    const tl_source_summary *source = t->sources.items[b->source];
    size_t first = t->answer->n_lanes;
    struct tl_timeline_read read = tl_timeline_read(t, source, launches_max, add_launch, b);
    if (b->gpus.count == 0)
        lane_of(b, source->source->n_gpus > 0 ? source->source->gpus[0]->index : 0);
    for (size_t i = first; i < t->answer->n_lanes; i++)
        tl_timeline_finish_lane(t, t->answer->lanes[i], read);
    tl_map_free(&b->gpus);
    return read.until_ns == t->answer->until_ns;
}

void tl_timeline_add_ranks(struct tl_timeline_query *t)
{
    struct tl_arena *arena = t->query->arena;
    struct builder b = {.t = t};
    size_t count = TL_MIN(t->sources.count, TL_TIMELINE_LANES_MAX);
    size_t first = TL_MIN(t->chosen - TL_MIN(t->chosen, count / 2), t->sources.count - count);
    bool is_whole = true;
    for (b.source = first; b.source < first + count && t->answer->n_lanes < TL_TIMELINE_LANES_MAX;
         b.source++)
        is_whole &= add_source(&b, TL_MIN(ALL_LAUNCHES_MAX / count, TL_TIMELINE_LAUNCHES_MAX));
    if (!is_whole)
        TL_APPEND(arena, t->answer, notes,
                  "The ranks have too many launches to draw, so their lanes end early. Zoom in.");
    if (b.source - first < t->sources.count || b.has_more_gpus)
        TL_APPEND(arena, t->answer, notes,
                  tl_arena_printf(arena,
                                  "These are %zu GPUs, of %zu of the %zu sources. Choose another "
                                  "source to see those around it.",
                                  t->answer->n_lanes, b.source - first, t->sources.count));
}
