/* Keeps the latest PROGRESS frame as a protobuf message, and adds NVML's readings to it. */
#include "agent/heartbeat.h"

#include "agent/host_samples.h"
#include "base/clock.h"

#define RESEND_NS (2 * TL_SECOND) /* How often progress is sent while its state stays the same. */

_Static_assert((int)TL_FRAME_STAYING_OUT == TL_PB(PROGRESS__TIMING__STAYING_OUT),
               "ways of timing pass through");

static void read_gpus(struct tl_heartbeat *beat)
{
    struct tl_gpu_reading reading;
    for (struct tl_health_log *log = beat->logs; log < beat->logs + beat->log_count; log++) {
        if (!tl_nvml_latest(beat->nvml, log->health->uuid, &reading))
            continue;
        if (log->last_ns == 0)
            TL_APPEND(beat->arena, beat->progress, gpus, log->health);
        tl_health_add(beat->arena, log, &reading);
    }
}

static void take_change(struct tl_heartbeat *beat, struct tl_frame_change sent)
{
    if (sent.timed_ns == 0) {
        beat->progress->change = NULL;
        return;
    }
    if (beat->progress->change == NULL)
        beat->progress->change = TL_NEW(beat->arena, progress__change);
    tl_progress_change *change = beat->progress->change;
    change->base_since_ns = sent.base_since_ns;
    change->began_ns = sent.began_ns;
    change->timed_ns = sent.timed_ns;
    change->is_build = sent.is_build != 0;
}

bool tl_heartbeat_take(struct tl_heartbeat *beat, const struct tl_dictionary *dictionary,
                       const tl_source *source, struct tl_cursor payload)
{
    struct tl_frame_progress sent = {0};
    if (payload.left < offsetof(struct tl_frame_progress, change) ||
        !tl_frame_read(&payload, &sent, TL_MIN(payload.left, sizeof sent)) ||
        sent.timing > TL_FRAME_STAYING_OUT || !(sent.cost >= 0 && sent.cost < 1e9))
        return false;
    if (beat->progress == NULL)
        beat->progress = TL_NEW(beat->arena, progress);
    tl_source_progress *progress = beat->progress;
    beat->urgent |= progress->timing != sent.timing || progress->stopped_ns != sent.stopped_ns ||
                    progress->attached != sent.attached || progress->burst_done != sent.burst_done;
    progress->burst_done = sent.burst_done;
    take_change(beat, sent.change);
    progress->at_ns = sent.at_ns;
    progress->timing = sent.timing;
    progress->attached = sent.attached != 0;
    progress->interval_ns = sent.interval_ns;
    progress->cost = sent.cost;
    progress->stopped_ns = sent.stopped_ns;
    progress->finished_ns = sent.finished_ns;
    progress->unfinished = sent.unfinished;
    progress->finished = sent.finished_ns > 0 ? tl_dictionary_name(dictionary, sent.finished) : "";
    progress->running = sent.unfinished > 0 ? tl_dictionary_name(dictionary, sent.running) : "";
    progress->last_queued =
        sent.unfinished > 0 ? tl_dictionary_name(dictionary, sent.last_queued) : "";

    while (beat->log_count < source->n_gpus) {
        struct tl_health_log log = {.health = TL_NEW(beat->arena, health),
                                    .since_ns = source->started_ns};
        log.health->uuid = source->gpus[beat->log_count]->uuid;
        TL_ARENA_PUSH(beat->arena, beat->logs, beat->log_count, log);
    }
    read_gpus(beat);
    return true;
}

bool tl_heartbeat_take_stack(struct tl_heartbeat *beat, struct tl_cursor payload)
{
    tl_arena_free(&beat->stack_arena);
    beat->stack = NULL;
    if (beat->progress != NULL)
        beat->progress->stack = NULL;
    return tl_stack_frame_read(&beat->stack_arena, payload, &beat->stack, &beat->own_frame);
}

bool tl_heartbeat_is_due(const struct tl_heartbeat *beat)
{
    return beat->progress != NULL &&
           (beat->urgent || beat->progress->at_ns - beat->sent_ns >= RESEND_NS);
}

/* The GPUs are read again here, because an Xid error may just have killed the source, which then
 * sends no further frame. */
tl_source_progress *tl_heartbeat_for_batch(struct tl_heartbeat *beat)
{
    if (beat->progress != NULL) {
        tl_source_progress *progress = beat->progress;
        bool is_held_up =
            progress->stopped_ns > 0 || progress->unfinished > 0 || progress->calls_known;
        progress->stack = is_held_up ? beat->stack : NULL;
        progress->own_frame = is_held_up ? beat->own_frame : 0;
        read_gpus(beat);
        beat->sent_ns = beat->progress->at_ns;
    }
    beat->urgent = false;
    return beat->progress;
}

void tl_heartbeat_free(struct tl_heartbeat *beat)
{
    tl_arena_free(&beat->stack_arena);
}
