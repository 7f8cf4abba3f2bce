/* trace/reduce/reducer.c: collects launches until a flush, then sorts them, follows each stream's
 * predecessor and each GPU's busy time, and fills as many batches as they need. */
#include "trace/reduce/reducer.h"

#include <assert.h>

#include "base/text.h"
#include "trace/reduce/burst_sample.h"
#include "trace/reduce/late_ends.h"
#include "trace/reduce/slowed.h"
#include "trace/reduce/sort.h"

enum {
    LAUNCHES_FULL_MIN = 16 << 10,
    LAUNCHES_FULL_MAX = 64 << 10,
    /* Leaves room for the source, the gaps, and one more launch with two of the longest names. */
    BUILT_BYTES_MAX = TL_BATCH_BYTES_MAX - 2 * TL_NAME_BYTES_MAX - (128 << 10),
    DETAIL_BYTES_MAX = 1024,
};

struct stream {
    uint64_t key;
    struct tl_previous previous;
    uint64_t *gpu_busy_until_ns;
};

/* The steps that ended in one window. */
struct window_steps {
    uint64_t window_ns;
    struct tl_activity activity;
};

struct tl_reducer {
    struct tl_reducer_setup setup;
    struct tl_sites sites;
    struct tl_map streams, gpus;
    struct stream *last_stream;
    struct tl_arena arena;
    uint64_t number, launches_seen, last_start_ns;
    uint32_t last_gpu;

    struct tl_held held;
    size_t launches_full;           /* How many it holds before it asks for a flush. */
    TL_VEC(uint64_t) series_counts; /* Empty, or how many launches each of those stands for. */
    bool after_break;
    enum tl_sampled sampled;
    struct tl_burst_sample sample;
    struct tl_slowed slowed;
    TL_VEC(struct window_steps) window_steps;
    size_t window_steps_done; /* Where to resume after a batch has filled up. */
    tl_source_progress *progress;
    uint32_t exit_status;
    TL_VEC(tl_gap *) gaps;
    struct tl_arena gap_arena;

    tl_batch *extras; /* Events and blobs; NULL if there are none. */
    size_t extra_bytes;
    struct tl_arena extra_arena;
};

struct tl_reducer *tl_reducer_new(struct tl_reducer_setup setup)
{
    struct tl_reducer *reducer = tl_mem_calloc(1, sizeof *reducer);
    reducer->setup = setup;
    reducer->launches_full = LAUNCHES_FULL_MAX;
    reducer->sites.sites_max = setup.sites_max;
    reducer->last_start_ns = setup.source->started_ns;
    return reducer;
}

void tl_reducer_add(struct tl_reducer *reducer, const struct tl_launch *launch)
{
    struct tl_held_launch *held = tl_held_add(&reducer->held, launch);
    if (tl_launch_is_timed(launch)) {
        reducer->last_start_ns = launch->start_ns;
    } else {
        held->start_ns = reducer->last_start_ns;
        held->duration_ns = 0;
    }
}

void tl_reducer_add_series(struct tl_reducer *reducer, const struct tl_launch *first,
                           uint64_t count)
{
    assert(count > 0 && reducer->series_counts.count == reducer->held.launches.count);
    tl_reducer_add(reducer, first);
    TL_VEC_PUSH(&reducer->series_counts, count);
    if (tl_launch_is_timed(first))
        reducer->last_start_ns += (count - 1) * first->duration_ns;
}

static void emit(struct tl_reducer *reducer, tl_batch *batch)
{
    batch->format = TL_BATCH_FORMAT;
    batch->stream = (ProtobufCBinaryData){.len = TL_ID_BYTES, .data = reducer->setup.stream.bytes};
    batch->number = ++reducer->number;
    batch->source = reducer->setup.source;
    batch->launches_seen = reducer->launches_seen;
    reducer->setup.emit(reducer->setup.user, batch);
}

static void flush_extras(struct tl_reducer *reducer)
{
    if (reducer->extras != NULL)
        emit(reducer, reducer->extras);
    reducer->extras = NULL;
    reducer->extra_bytes = 0;
    tl_arena_free(&reducer->extra_arena);
}

static void *hold_extra(struct tl_reducer *reducer, const ProtobufCMessage *message)
{
    size_t size_bytes = protobuf_c_message_get_packed_size(message) + TL_VARINT_BYTES_MAX;
    if (reducer->extra_bytes + size_bytes > BUILT_BYTES_MAX)
        flush_extras(reducer);
    if (reducer->extras == NULL)
        reducer->extras = TL_NEW(&reducer->extra_arena, batch);
    reducer->extra_bytes += size_bytes;
    return tl_message_copy(&reducer->extra_arena, message);
}

void tl_reducer_add_event(struct tl_reducer *reducer, const tl_event *event)
{
    if (protobuf_c_message_get_packed_size(&event->base) <= TL_EVENT_BYTES_MAX) {
        tl_event *held = hold_extra(reducer, &event->base);
        TL_APPEND(&reducer->extra_arena, reducer->extras, events, held);
        return;
    }
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = TL_PB(GAP__REASON__UNREADABLE);
    gap.detail = "a compile's description was too long to keep";
    tl_reducer_add_gap(reducer, &gap);
}

void tl_reducer_add_blob(struct tl_reducer *reducer, const tl_blob *blob)
{
    tl_blob *held = hold_extra(reducer, &blob->base);
    TL_APPEND(&reducer->extra_arena, reducer->extras, blobs, held);
}

void tl_reducer_add_gap(struct tl_reducer *reducer, const tl_gap *gap)
{
    for (size_t i = 0; i < reducer->gaps.count; i++) {
        tl_gap *joined = reducer->gaps.items[i];
        /* A gap without times would make the other one start in 1970. */
        if (joined->reason == gap->reason && (joined->start_ns == 0) == (gap->start_ns == 0)) {
            joined->start_ns = TL_MIN(joined->start_ns, gap->start_ns);
            joined->end_ns = TL_MAX(joined->end_ns, gap->end_ns);
            joined->launches += gap->launches;
            joined->count_unknown |= gap->count_unknown;
            return;
        }
    }
    tl_gap *copy = tl_arena_copy(&reducer->gap_arena, gap, sizeof *gap);
    copy->detail = tl_text_clip(&reducer->gap_arena, gap->detail, DETAIL_BYTES_MAX);
    TL_VEC_PUSH(&reducer->gaps, copy);
}

void tl_reducer_add_timing_fault(struct tl_reducer *reducer, uint64_t at_ns, const char *detail)
{
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = TL_PB(GAP__REASON__FAULT);
    gap.detail = (char *)detail;
    gap.start_ns = gap.end_ns = at_ns;
    tl_reducer_add_gap(reducer, &gap);
}

void tl_reducer_add_left_out(struct tl_reducer *reducer, const char *what)
{
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = TL_PB(GAP__REASON__PAST_LIMIT);
    gap.detail = (char *)what;
    tl_reducer_add_gap(reducer, &gap);
}

void tl_reducer_set_seen(struct tl_reducer *reducer, uint64_t launches_seen)
{
    reducer->launches_seen = launches_seen;
}

void tl_reducer_add_steps(struct tl_reducer *reducer, uint64_t at_ns, struct tl_activity steps)
{
    size_t count = reducer->window_steps.count;
    if (count > 0 && reducer->window_steps.items[count - 1].window_ns == tl_window_of(at_ns))
        tl_activity_add(&reducer->window_steps.items[count - 1].activity, steps);
    else
        TL_VEC_PUSH(&reducer->window_steps,
                    ((struct window_steps){.window_ns = tl_window_of(at_ns), .activity = steps}));
}

void tl_reducer_set_progress(struct tl_reducer *reducer, tl_source_progress *progress,
                             uint32_t exit_status)
{
    reducer->progress = progress;
    reducer->exit_status = exit_status;
}

bool tl_reducer_is_full(const struct tl_reducer *reducer)
{
    return reducer->held.launches.count >= reducer->launches_full;
}

bool tl_reducer_has_pending(const struct tl_reducer *reducer)
{
    return reducer->held.launches.count > 0 || reducer->gaps.count > 0 || reducer->extras != NULL ||
           reducer->sample.slices.count > 0 || reducer->window_steps.count > 0 ||
           reducer->number == 0;
}

static struct stream *stream_of(struct tl_reducer *reducer, const struct tl_launch *launch)
{
    uint64_t key = (uint64_t)launch->gpu << 32 | launch->stream;
    if (reducer->last_stream != NULL && reducer->last_stream->key == key)
        return reducer->last_stream;
    struct stream *stream = tl_map_entry(&reducer->streams, key, &reducer->arena, sizeof *stream);
    stream->key = key;
    reducer->last_stream = stream;
    reducer->last_gpu = launch->gpu;
    if (stream->gpu_busy_until_ns == NULL)
        stream->gpu_busy_until_ns =
            tl_map_entry(&reducer->gpus, launch->gpu, &reducer->arena, sizeof(uint64_t));
    return stream;
}

static void reduce(struct tl_reducer *reducer, struct tl_builder *builder,
                   const struct tl_held_launch *held)
{
    const struct tl_launch *launch = tl_held_launch_whole(held);
    struct stream *stream = stream_of(reducer, launch);
    struct tl_busy_time activity = tl_activity_advance(stream->gpu_busy_until_ns, launch);
    bool is_slowed = tl_slowed_correct(&reducer->slowed, launch, &activity);
    const struct tl_site_assignment *assignment =
        tl_builder_add(builder, held, &stream->previous, activity);
    if (is_slowed)
        tl_builder_mark_slowed(builder);
    if (assignment->is_trial)
        return;
    const tl_code *code = assignment->code;
    tl_previous_update(&stream->previous, launch, code);
    if (is_slowed)
        return;
    if (reducer->sampled == TL_ALL_SAMPLED)
        tl_burst_sample_add(&reducer->sample, assignment->site, launch, &activity);
    else if (reducer->sampled == TL_MEMSETS_SAMPLED && code->kind == TL_PB(CODE__KIND__MEMSET))
        tl_burst_sample_add(&reducer->sample, assignment->site, launch, NULL);
}

/* Reduces the launches of a series after the first. They share a site, because each follows a
 * launch like itself. */
static void reduce_rest(struct tl_reducer *reducer, struct tl_builder *builder,
                        const struct tl_held_launch *first, uint64_t count)
{
    struct tl_launch whole = *tl_held_launch_whole(first);
    struct stream *stream = stream_of(reducer, &whole);
    whole.duration_ns *= count;
    tl_builder_add_rest(builder, first, count - 1, &stream->previous,
                        tl_activity_advance(stream->gpu_busy_until_ns, &whole));
}

void tl_reducer_break(struct tl_reducer *reducer)
{
    reducer->after_break = true;
    reducer->last_stream = NULL;
    tl_map_free(&reducer->streams);
    tl_map_free(&reducer->gpus);
    tl_arena_free(&reducer->arena);
}

void tl_reducer_begin_burst(struct tl_reducer *reducer, enum tl_sampled sampled)
{
    /* The time since the last burst must not count as idle. Predecessors stay valid, because only
     * whole steps lie between bursts. */
    if (reducer->sampled == TL_ALL_SAMPLED) {
        reducer->after_break = true;
        for (size_t i = 0; i < reducer->gpus.capacity; i++)
            if (reducer->gpus.slots[i].value != NULL)
                *(uint64_t *)reducer->gpus.slots[i].value = 0;
    }
    reducer->sampled = sampled;
    tl_burst_sample_free(&reducer->sample);
}

void tl_reducer_set_slowed(struct tl_reducer *reducer, uint64_t start_ns, uint64_t end_ns)
{
    tl_slowed_set(&reducer->slowed, start_ns, end_ns);
}

void tl_reducer_add_extrapolated(struct tl_reducer *reducer, uint64_t start_ns, uint64_t end_ns,
                                 double multiple)
{
    if (reducer->sampled != TL_NOTHING_SAMPLED) {
        tl_burst_sample_repeat(&reducer->sample, start_ns, end_ns, multiple);
        return;
    }
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = TL_PB(GAP__REASON__NOT_CAPTURED);
    gap.detail = "an agent lost the burst that sampled launches were to be estimated from, and "
                 "up to a flush interval before this";
    gap.start_ns = start_ns;
    gap.end_ns = end_ns;
    gap.count_unknown = true;
    tl_reducer_add_gap(reducer, &gap);
}

/* Adds steps until the batch is full. Returns true when all are added. */
static bool add_steps(struct tl_reducer *reducer, struct tl_builder *builder)
{
    const tl_source *source = reducer->setup.source;
    uint32_t gpu = source->n_gpus > 0 ? source->gpus[0]->index : reducer->last_gpu;
    for (; reducer->window_steps_done < reducer->window_steps.count; reducer->window_steps_done++) {
        if (tl_builder_size_max(builder) >= BUILT_BYTES_MAX)
            return false;
        const struct window_steps *window_steps =
            &reducer->window_steps.items[reducer->window_steps_done];
        tl_builder_add_activity(builder, window_steps->window_ns, gpu, window_steps->activity);
    }
    reducer->window_steps.count = reducer->window_steps_done = 0;
    return true;
}

/* Each batch repeats the names and sites that it uses, so a flush should fill one batch and not
 * spill into a second. `taken` launches went into the first, which then had `size_bytes`. */
static void adjust_launches_full(struct tl_reducer *reducer, size_t taken, size_t size_bytes)
{
    size_t fitting = taken * (BUILT_BYTES_MAX / 8 * 7) / TL_MAX(size_bytes, 1);
    if (taken < reducer->held.launches.count || fitting > reducer->launches_full)
        reducer->launches_full = TL_MIN(TL_MAX(fitting, LAUNCHES_FULL_MIN), LAUNCHES_FULL_MAX);
}

void tl_reducer_flush(struct tl_reducer *reducer, bool keep_raw, tl_source_end end)
{
    size_t count = reducer->held.launches.count, done = 0;
    reducer->sites.keeps_arguments = reducer->setup.source->file != NULL;
    flush_extras(reducer);
    const uint64_t *series = reducer->series_counts.count > 0 ? reducer->series_counts.items : NULL;
    assert(series == NULL || (reducer->series_counts.count == count && !keep_raw));
    if (series == NULL)
        tl_launches_sort(reducer->held.launches.items, count, sizeof(struct tl_held_launch));
    const struct tl_held_launch *late = tl_launches_clear_late_ends(&reducer->held);
    if (late != NULL)
        tl_reducer_add_timing_fault(reducer, late->start_ns,
                                    "records are stretched over their successors on the stream");
    for (bool first = true, last = false; !last; first = false) {
        struct tl_builder *builder =
            tl_builder_new(reducer->setup.codes, &reducer->sites, keep_raw);
        for (; done < count && tl_builder_size_max(builder) < BUILT_BYTES_MAX; done++) {
            const struct tl_held_launch *launch = &reducer->held.launches.items[done];
            assert(done == 0 || launch[-1].start_ns <= launch->start_ns);
            reduce(reducer, builder, launch);
            if (series != NULL && series[done] > 1)
                reduce_rest(reducer, builder, launch, series[done]);
        }
        /* An import of totals is resumed by its batches' numbers, so those must stay. */
        if (first && series == NULL)
            adjust_launches_full(reducer, done, tl_builder_size_max(builder));
        last = done == count &&
               tl_burst_sample_estimate(&reducer->sample, builder, BUILT_BYTES_MAX) &&
               add_steps(reducer, builder);
        tl_batch *batch = tl_builder_finish(builder);
        if (batch->raw != NULL) {
            batch->raw->after_break = reducer->after_break;
            reducer->after_break = false;
        }
        /* Otherwise the time of launches that were not kept would look idle in a timeline. */
        reducer->after_break |= !keep_raw && count > 0;
        if (last) {
            batch->gaps = reducer->gaps.items;
            batch->n_gaps = reducer->gaps.count;
            batch->end = end;
            batch->progress = reducer->progress;
            batch->exit_status = reducer->exit_status;
        }
        emit(reducer, batch);
        tl_builder_free(builder);
    }
    assert(done == count);
    assert(reducer->sample.slices.count == 0 && reducer->window_steps.count == 0);
    tl_held_clear(&reducer->held);
    reducer->series_counts.count = reducer->gaps.count = 0;
    reducer->progress = NULL;
    tl_arena_free(&reducer->gap_arena);
}

size_t tl_reducer_discard(struct tl_reducer *reducer, tl_gap_reason reason)
{
    tl_gap gap = TL_PB(GAP__INIT);
    assert(reducer->series_counts.count == 0);
    gap.reason = reason;
    gap.launches = reducer->held.launches.count;
    gap.start_ns = UINT64_MAX;
    for (size_t i = 0; i < gap.launches; i++) {
        const struct tl_held_launch *launch = &reducer->held.launches.items[i];
        gap.start_ns = TL_MIN(gap.start_ns, launch->start_ns);
        gap.end_ns = TL_MAX(gap.end_ns, launch->start_ns + launch->duration_ns);
    }
    if (gap.launches > 0) {
        tl_reducer_add_gap(reducer, &gap);
        tl_reducer_break(reducer);
    }
    tl_reducer_begin_burst(reducer, TL_NOTHING_SAMPLED);
    tl_held_clear(&reducer->held);
    return gap.launches;
}

void tl_reducer_free(struct tl_reducer *reducer)
{
    if (reducer == NULL)
        return;
    tl_reducer_break(reducer);
    tl_burst_sample_free(&reducer->sample);
    tl_sites_free(&reducer->sites);
    tl_held_free(&reducer->held);
    tl_mem_free(reducer->series_counts.items);
    tl_mem_free(reducer->window_steps.items);
    tl_mem_free(reducer->gaps.items);
    tl_arena_free(&reducer->extra_arena);
    tl_arena_free(&reducer->gap_arena);
    tl_mem_free(reducer);
}
