/* Builds the timeline's lanes (rows) for one source: its streams, GPUs and scopes. Only launches
 * are stored, each with the scopes that it was made in. So a scope's span runs from the first to
 * the last of the consecutive launches that have it. */
#include <inttypes.h>

#include "collector/query/timeline/lanes.h"

struct stream {
    struct tl_lane_builder launches, scopes[TL_SCOPES_MAX];
    struct tl_timeline_span open[TL_SCOPES_MAX]; /* The last launch's scopes, outermost first. */
    size_t depth;
    struct tl_lane_builder *gpu;
};

struct scope_names {
    uint32_t names[TL_SCOPES_MAX];
    size_t count, opens;
};

struct builder {
    struct tl_timeline_query *t;
    struct tl_map streams, gpus, tags, kernels;
    bool has_more_scopes;
};

static tl_lane *new_lane(struct builder *b, uint32_t gpu, uint32_t stream)
{
    tl_lane *lane = TL_NEW(b->t->query->arena, timeline_response__lane);
    lane->gpu = gpu;
    lane->stream = stream;
    lane->source = (uint32_t)b->t->chosen;
    return lane;
}

static void close_scopes(struct builder *b, struct stream *stream, size_t kept)
{
    tl_timeline_response *answer = b->t->answer;
    for (size_t i = kept; i < stream->depth && stream->launches.lane != NULL; i++) {
        struct tl_lane_builder *to = &stream->scopes[i];
        if (!tl_timeline_shows(b->t, stream->open[i]))
            continue;
        if (to->lane == NULL && answer->n_scopes < TL_TIMELINE_LANES_MAX) {
            to->lane = new_lane(b, stream->launches.lane->gpu, stream->launches.lane->stream);
            to->lane->depth = (uint32_t)i;
            TL_APPEND(b->t->query->arena, answer, scopes, to->lane);
        }
        b->has_more_scopes |= to->lane == NULL;
        if (to->lane != NULL)
            tl_timeline_add_span(b->t, to, stream->open[i]);
    }
    stream->depth = kept;
}

static const struct scope_names *scopes_of(struct builder *b, uint64_t id)
{
    struct scope_names *scopes = tl_map_get(&b->tags, id);
    if (scopes != NULL)
        return scopes;
    scopes = tl_map_entry(&b->tags, id, b->t->query->arena, sizeof *scopes);
    const tl_tag *tag = tl_reader_tag(b->t->query->reader, b->t->record->run->name, id);
    for (size_t i = 0; tag != NULL && i < TL_MIN(tag->n_scopes, TL_SCOPES_MAX); i++)
        scopes->names[scopes->count++] = tl_timeline_name(b->t, tag->scopes[i]->name);
    scopes->opens = tag != NULL ? TL_MIN(tag->opens, scopes->count) : 0;
    return scopes;
}

static void follow_scopes(struct builder *b, struct stream *stream, uint64_t tag,
                          struct tl_timeline_span launch)
{
    const struct scope_names *scopes = scopes_of(b, tag);
    size_t kept = 0;
    while (kept < TL_MIN(stream->depth, scopes->count - scopes->opens) &&
           stream->open[kept].name == scopes->names[kept])
        kept++;
    close_scopes(b, stream, kept);
    for (size_t i = 0; i < scopes->count; i++) {
        if (i >= kept)
            stream->open[i] = launch;
        stream->open[i].name = scopes->names[i];
        stream->open[i].end_ns = TL_MAX(stream->open[i].end_ns, launch.end_ns);
    }
    stream->depth = scopes->count;
}

static void count_kernel(struct builder *b, struct tl_timeline_span launch)
{
    struct tl_arena *arena = b->t->query->arena;
    tl_timeline_kernel *kernel = tl_map_get(&b->kernels, launch.name);
    if (kernel == NULL) {
        kernel = TL_NEW(arena, timeline_response__kernel);
        kernel->name = launch.name;
        tl_map_put(&b->kernels, launch.name, kernel);
        TL_APPEND(arena, b->t->answer, kernels, kernel);
    }
    uint64_t duration_ns = launch.end_ns - launch.start_ns;
    kernel->launches++;
    kernel->total_ns += duration_ns;
    if (duration_ns > kernel->longest_ns) {
        kernel->longest_ns = duration_ns;
        kernel->longest_start_ns = launch.start_ns;
    }
}

/* A stream gets its lanes with its first launch in the range, if there is room. */
static void open_stream(struct builder *b, struct stream *stream, const struct tl_launch *launch)
{
    struct tl_arena *arena = b->t->query->arena;
    tl_timeline_response *answer = b->t->answer;
    stream->gpu = tl_map_entry(&b->gpus, launch->gpu, arena, sizeof *stream->gpu);
    if (answer->n_lanes == TL_TIMELINE_LANES_MAX)
        return;
    stream->launches.lane = new_lane(b, launch->gpu, launch->stream);
    TL_APPEND(arena, answer, lanes, stream->launches.lane);
    if (stream->gpu->lane == NULL) {
        stream->gpu->lane = new_lane(b, launch->gpu, 0);
        TL_APPEND(arena, answer, gpus, stream->gpu->lane);
    }
}

static void add_launch(void *user, const struct tl_launch *launch)
{
    struct builder *b = user;
    struct stream *stream = tl_map_entry(&b->streams, (uint64_t)launch->gpu << 32 | launch->stream,
                                         b->t->query->arena, sizeof *stream);
    struct tl_timeline_span span = tl_timeline_span_of(b->t, launch);
    follow_scopes(b, stream, launch->tag, span);
    if (!tl_timeline_shows(b->t, span))
        return;
    if (stream->gpu == NULL)
        open_stream(b, stream, launch);
    span.name = tl_timeline_code_name(b->t, launch->code);
    count_kernel(b, span);
    if (stream->launches.lane != NULL)
        tl_timeline_add_span(b->t, &stream->launches, span);
    if (stream->gpu->lane != NULL)
        tl_timeline_add_uncovered(b->t, stream->gpu, span);
}

static int longest_first(const void *a, const void *b)
{
    const tl_timeline_kernel *x = *(tl_timeline_kernel *const *)a,
                             *y = *(tl_timeline_kernel *const *)b;
    return x->longest_ns != y->longest_ns ? TL_COMPARE(y->longest_ns, x->longest_ns)
                                          : TL_COMPARE(x->name, y->name);
}

static void add_notes(struct builder *b, size_t streams, bool ends_early)
{
    struct tl_arena *arena = b->t->query->arena;
    tl_timeline_response *answer = b->t->answer;
    const tl_source_summary *source = b->t->sources.items[b->t->chosen];
    uint64_t kept = source->launches_raw + source->launches_raw_removed;
    if (kept < source->launches_stored)
        TL_APPEND(arena, answer, notes,
                  tl_arena_printf(arena,
                                  "Only %" PRIu64 " of this source's %" PRIu64
                                  " launches were kept "
                                  "one by one. The agent's --raw-budget sets how many are.",
                                  kept, source->launches_stored));
    if (ends_early)
        TL_APPEND(
            arena, answer, notes,
            "This range has too many launches to draw, so it ends early. Move on to see the rest.");
    if (streams > TL_TIMELINE_LANES_MAX)
        TL_APPEND(arena, answer, notes,
                  tl_arena_printf(arena, "These are the first %d of %zu streams in this range.",
                                  TL_TIMELINE_LANES_MAX, streams));
    if (b->has_more_scopes)
        TL_APPEND(arena, answer, notes,
                  tl_arena_printf(arena, "These are the first %d lanes of scopes in this range.",
                                  TL_TIMELINE_LANES_MAX));
}

void tl_timeline_add_streams(struct tl_timeline_query *t)
{
    struct builder b = {.t = t};
    tl_timeline_response *answer = t->answer;
    struct tl_timeline_read read =
        tl_timeline_read(t, t->sources.items[t->chosen], TL_TIMELINE_LAUNCHES_MAX, add_launch, &b);
    size_t streams = 0;
    for (size_t i = 0; i < b.streams.capacity; i++) {
        struct stream *stream = b.streams.slots[i].value;
        if (stream != NULL) {
            close_scopes(&b, stream, 0);
            streams += stream->gpu != NULL;
        }
    }
    add_notes(&b, streams, read.until_ns < answer->until_ns);
    answer->until_ns = read.until_ns;
    for (size_t i = 0; i < answer->n_lanes; i++)
        tl_timeline_finish_lane(t, answer->lanes[i], read);
    for (size_t i = 0; i < answer->n_gpus; i++)
        tl_timeline_finish_lane(t, answer->gpus[i], read);
    tl_sort(answer->kernels, answer->n_kernels, sizeof *answer->kernels, longest_first);
    tl_map_free(&b.streams);
    tl_map_free(&b.gpus);
    tl_map_free(&b.tags);
    tl_map_free(&b.kernels);
}
