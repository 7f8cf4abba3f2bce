/* Each take_* function handles one type of frame, and returns false if the frame is malformed. */
#include "agent/session.h"

#include <string.h>

#include "agent/collective_frames.h"
#include "agent/dictionary.h"
#include "agent/heartbeat.h"
#include "agent/host_reducer.h"
#include "agent/identity.h"
#include "agent/last_stall.h"
#include "agent/operator_frames.h"
#include "agent/source_clock.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "model/withhold.h"
#include "trace/hook_report.h"
#include "trace/reduce/reducer.h"

#define MULTIPLE_MAX 1e4 /* A burst stands for at most this many times its own launches. */

enum { BLOBS_REMEMBERED_MAX = 1 << 18 };

_Static_assert((int)TL_FRAME_CAPTURE_FULL == TL_PB(GAP__REASON__CAPTURE_FULL),
               "reasons pass through");
_Static_assert((int)TL_FRAME_FAULT == TL_PB(GAP__REASON__FAULT), "reasons pass through");
_Static_assert((int)TL_FRAME_ALL_SAMPLED == TL_ALL_SAMPLED, "what is sampled passes through");

struct tl_session {
    const struct tl_session_setup *setup;
    struct tl_arena arena;
    tl_source *source;
    char *team;
    struct tl_dictionary dictionary;
    struct tl_buf report; /* The parts of a hook report that have come so far. */
    struct tl_operator_trace_builder operators; /* The same for a trace of operators. */
    size_t facts_bytes;
    struct tl_reducer *reducer;
    struct tl_heartbeat heartbeat;
    struct tl_host_reducer host;
    struct tl_source_groups groups;
    struct tl_last_stall stall;
    const char *groups_left_out; /* The last such gap. */
    struct tl_source_clock clock;

    uint64_t dropped; /* The source's count of dropped launches, as of its last frame of them. */
    uint64_t last_launches_ns; /* When that frame came. */
    uint64_t flush_at_ns;
    double raw_bytes_left; /* A token bucket, which refills over an hour. */
    uint64_t raw_counted_ns;
    bool rank_is_certain, withholds_source, shedding, has_unsent_reports;
    tl_source_end end; /* RUNNING until the source says BYE. */
    uint8_t exit_status;
};

static void update_clock(struct tl_session *session)
{
    int64_t jump_ns = tl_source_clock_update(&session->clock);
    if (jump_ns != 0)
        tl_log("this host's clock was set by %+.0f s; the times of run %s go on without that jump",
               (double)jump_ns / (double)TL_SECOND, session->source->run);
}

/* Converts an instant to the wall clock as it is set now. */
static uint64_t as_set_now(const struct tl_session *session, uint64_t wall_ns)
{
    const struct tl_source_clock *clock = &session->clock;
    return wall_ns != 0 ? tl_source_clock_convert(clock, wall_ns) + (uint64_t)clock->set_ns : 0;
}

static void emit(void *user, const tl_batch *reduced)
{
    struct tl_session *session = user;
    tl_batch stamped = *reduced, *batch = &stamped;
    tl_source_progress progress;
    update_clock(session);
    batch->team = session->team;
    batch->clock_set_ns = session->clock.set_ns;
    if (batch->progress != NULL) {
        progress = *batch->progress;
        progress.at_ns = as_set_now(session, progress.at_ns);
        progress.stopped_ns = as_set_now(session, progress.stopped_ns);
        progress.finished_ns = as_set_now(session, progress.finished_ns);
        batch->progress = &progress;
    }
    if (batch->raw != NULL)
        session->raw_bytes_left -= (double)batch->raw->columns.len;
    struct tl_arena arena = {0};
    tl_outbox_add(session->setup->outbox,
                  session->withholds_source ? tl_withhold(&arena, batch) : batch);
    tl_arena_free(&arena);
}

enum tl_status tl_session_open(const struct tl_session_setup *setup,
                               const struct tl_socket_peer *peer, const struct tl_frame *frame,
                               struct tl_cursor payload, struct tl_session **out,
                               struct tl_err *err)
{
    struct tl_frame_hello head;
    *out = NULL;
    if (!tl_frame_read(&payload, &head, sizeof head))
        return tl_err_set(err, TL_INVALID, "its HELLO is cut short");
    struct tl_session *session = *out = tl_mem_calloc(1, sizeof *session);
    struct tl_process process =
        tl_process_read(&session->arena, head, (const char *)payload.at, payload.left);
    struct tl_identity identity = tl_identify(&session->arena, &process);
    if (identity.ranks_will_split)
        tl_log("run %s is one rank's alone: nothing names a run for all of them. Set TLENS_RUN",
               identity.source->run);
    session->team =
        tl_text_clip(&session->arena, tl_peer_team(setup->team_rules, peer, identity.asked_team),
                     TL_ATTRIBUTE_BYTES_MAX);
    if (*identity.asked_team != '\0' && strcmp(identity.asked_team, session->team) != 0)
        tl_log("run %s does not go to the team of its TLENS_TEAM: no --team-of puts user %u in it",
               identity.source->run, peer->user);
    session->setup = setup;
    session->clock = tl_source_clock_start(&TL_SYSTEM_CLOCK);
    session->source = identity.source;
    session->rank_is_certain = identity.rank_is_certain;
    session->withholds_source = identity.withholds_source;
    session->heartbeat = (struct tl_heartbeat){.arena = &session->arena, .nvml = setup->nvml};
    session->reducer = tl_reducer_new((struct tl_reducer_setup){.stream = tl_id_random(),
                                                                .source = session->source,
                                                                .codes = &session->dictionary.codes,
                                                                .sites_max = setup->sites_max,
                                                                .emit = emit,
                                                                .user = session});
    tl_reducer_set_seen(session->reducer, frame->seen);
    /* The source has reconnected, and an earlier agent may have lost its last launches. */
    if (frame->seen > 0)
        tl_reducer_break(session->reducer);
    session->dropped = frame->dropped;
    session->last_launches_ns = session->source->started_ns;
    session->raw_bytes_left = (double)setup->raw_bytes_hourly;
    session->raw_counted_ns = tl_clock_steady_ns();
    session->flush_at_ns = session->raw_counted_ns + TL_MIN(setup->flush_ns, TL_SECOND);
    return TL_OK;
}

static bool has_raw_budget(struct tl_session *session, uint64_t now_ns)
{
    double hourly = (double)session->setup->raw_bytes_hourly;
    session->raw_bytes_left +=
        hourly * (double)(now_ns - session->raw_counted_ns) / (double)TL_HOUR;
    session->raw_bytes_left = TL_MIN(session->raw_bytes_left, hourly);
    session->raw_counted_ns = now_ns;
    return session->raw_bytes_left > 0;
}

/* While the spool is full, launches are discarded and counted. The reducer keeps the count for the
 * next batch, which is emitted once there is room, or for a report, or when the source ends. */
static void flush(struct tl_session *session, bool last, tl_source_end end)
{
    struct tl_outbox_state outbox = tl_outbox_state(session->setup->outbox);
    enum tl_shedding shed = tl_outbox_shedding(session->setup->outbox, session->source);
    bool full = shed >= TL_SHED_LAUNCHES;
    if (full && tl_reducer_discard(session->reducer, TL_PB(GAP__REASON__SPOOL_FULL)) > 0 &&
        !session->shedding) {
        session->shedding = true;
        tl_log("dropping new launches of run %s, and counting them; the job is unaffected.\n"
               "  why: the spool is full%s%s\n"
               "  fix: bring the collector back. To outlast longer outages, raise --spool-max.",
               session->source->run, *outbox.last_error != '\0' ? "; " : "", outbox.last_error);
    }
    session->shedding &= full;
    uint64_t now_ns = tl_clock_steady_ns();
    session->flush_at_ns = now_ns + session->setup->flush_ns;
    if (full && !last && !session->has_unsent_reports)
        return;
    session->has_unsent_reports = false;
    tl_source_progress *progress = tl_heartbeat_for_batch(&session->heartbeat);
    tl_source_groups_put(&session->groups, progress);
    bool has_died = end == TL_PB(SOURCE__END__DISCONNECTED) || end == TL_PB(SOURCE__END__FAILED);
    progress = tl_last_stall_apply(&session->stall, progress, has_died);
    tl_reducer_set_progress(session->reducer, progress, session->exit_status);
    tl_reducer_flush(session->reducer, has_raw_budget(session, now_ns) && shed == TL_SHED_NOTHING,
                     end);
}

void tl_session_flush(struct tl_session *session, bool now)
{
    if ((tl_reducer_has_pending(session->reducer) || tl_heartbeat_is_due(&session->heartbeat)) &&
        (now || tl_clock_steady_ns() >= session->flush_at_ns))
        flush(session, false, TL_PB(SOURCE__END__RUNNING));
}

static void flush_soon(struct tl_session *session)
{
    session->flush_at_ns = TL_MIN(session->flush_at_ns, tl_clock_steady_ns() + TL_SECOND / 10);
}

static bool take_gpu(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_frame_gpu described;
    if (!tl_frame_read(&payload, &described, sizeof described) ||
        session->source->n_gpus == TL_FRAME_GPUS_MAX)
        return false;
    tl_gpu *gpu = TL_NEW(&session->arena, gpu);
    gpu->index = described.index;
    gpu->model = tl_text_clip(&session->arena, described.model, sizeof described.model);
    gpu->uuid = tl_text_clip(&session->arena, described.uuid, sizeof described.uuid);
    TL_APPEND(&session->arena, session->source, gpus, gpu);
    return true;
}

static bool take_launches(struct tl_session *session, struct tl_cursor payload)
{
    /* Launches are converted in groups, and only then added. Copying a struct right after writing
     * its fields one by one would stall the processor's store forwarding. */
    struct tl_launch launches[32];
    bool valid = true;
    for (size_t count = TL_COUNT(launches); count == TL_COUNT(launches);) {
        struct tl_frame_launch sent;
        for (count = 0; count < TL_COUNT(launches) && tl_frame_read(&payload, &sent, sizeof sent);
             count++) {
            sent.start_ns = tl_source_clock_advance(&session->clock, sent.start_ns);
            sent.end_ns = tl_source_clock_convert(&session->clock, sent.end_ns);
            /* A launch with no end time had not finished. The job reports those as a gap itself. */
            if (sent.end_ns > 0 && sent.end_ns <= sent.start_ns)
                tl_reducer_add_timing_fault(session->reducer, session->last_launches_ns,
                                            "records are of zero length");
            valid = tl_dictionary_read(&session->dictionary, &sent, &launches[count]);
            if (!valid)
                break;
        }
        for (size_t i = 0; i < count; i++)
            tl_reducer_add(session->reducer, &launches[i]);
    }
    return valid && payload.left == 0;
}

static bool take_facts(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_process process = tl_process_read(&session->arena, (struct tl_frame_hello){0},
                                                (const char *)payload.at, payload.left);
    tl_source_add_facts(&session->arena, session->source, &process.facts);
    if (!session->rank_is_certain)
        tl_source_take_group_rank(session->source, &process);
    session->facts_bytes += payload.left;
    return session->facts_bytes <= TL_FRAME_FACTS_BYTES_MAX;
}

static void add_left_out(void *session, const char *what)
{
    tl_reducer_add_left_out(((struct tl_session *)session)->reducer, what);
}

static void add_event(void *user, const tl_event *reported)
{
    struct tl_session *session = user;
    tl_event event = *reported;
    event.start_ns = tl_source_clock_convert(&session->clock, event.start_ns);
    tl_reducer_add_event(session->reducer, &event);
}

static void add_blob(void *session, const tl_blob *blob)
{
    tl_reducer_add_blob(((struct tl_session *)session)->reducer, blob);
}

/* Reads a complete hook report, and brings the next flush forward. Reports are not counted as
 * launches are, so one that was lost with a killed agent would leave no trace. */
static void read_report(struct tl_session *session)
{
    struct tl_map *sent = session->setup->blobs_sent;
    if (sent->count > BLOBS_REMEMBERED_MAX)
        tl_map_free(sent);
    struct tl_sink sink = {.event = add_event,
                           .blob = session->withholds_source ? NULL : add_blob,
                           .left_out = add_left_out,
                           .user = session,
                           .blobs_sent = sent,
                           .salt =
                               tl_hash_text(tl_hash_text(0, session->team), session->source->run)};
    struct tl_cursor in = tl_cursor_of(session->report.data, session->report.size);
    struct tl_arena arena = {0};
    struct tl_stage_files files;
    tl_gap gap = TL_PB(GAP__INIT);
    gap.detail = "a compile, a finding or a sample was left out";
    gap.start_ns = gap.end_ns = session->clock.now_ns;
    if (tl_outbox_state(session->setup->outbox).shedding == TL_SHED_EVERYTHING)
        gap.reason = TL_PB(GAP__REASON__SPOOL_FULL);
    else if (tl_hook_report_read(&arena, &in, &files, &sink))
        session->has_unsent_reports = true;
    else
        gap.reason = TL_PB(GAP__REASON__UNREADABLE);
    if (gap.reason != TL_PB(GAP__REASON__UNKNOWN))
        tl_reducer_add_gap(session->reducer, &gap);
    flush_soon(session);
    tl_arena_free(&arena);
    tl_buf_free(&session->report);
}

static bool take_gap(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_frame_gap sent;
    if (!tl_frame_read(&payload, &sent, sizeof sent) ||
        (sent.reason > TL_FRAME_CAPTURE_FULL && sent.reason != TL_FRAME_FAULT) ||
        TL_MAX(sent.start_ns, sent.end_ns) > TL_INSTANT_NS_MAX)
        return false;
    struct tl_buf detail = {0};
    tl_buf_append(&detail, payload.at, payload.left);
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = (tl_gap_reason)sent.reason;
    gap.detail = (char *)tl_buf_str(&detail);
    gap.start_ns = tl_source_clock_convert(&session->clock, sent.start_ns);
    gap.end_ns = tl_source_clock_convert(&session->clock, sent.end_ns);
    gap.count_unknown = true;
    tl_reducer_add_gap(session->reducer, &gap);
    tl_buf_free(&detail);
    if (sent.reason == TL_FRAME_NOT_CAPTURED) {
        tl_session_flush(session, true);
        tl_reducer_break(session->reducer);
    }
    return true;
}

static bool take_burst_sample(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_frame_burst_sample sent;
    if (!tl_frame_read(&payload, &sent, sizeof sent) || sent.sampled > TL_FRAME_ALL_SAMPLED)
        return false;
    tl_session_flush(session, true);
    tl_reducer_begin_burst(session->reducer, (enum tl_sampled)sent.sampled);
    return true;
}

/* A span of a minute or more is ignored. It means that the process was frozen, and so did no work
 * meanwhile. So is one in which the clock was set, because the job then misjudged its length. */
static bool take_extrapolated(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_frame_extrapolated sent;
    if (!tl_frame_read(&payload, &sent, sizeof sent) || sent.start_ns > sent.end_ns ||
        sent.end_ns > TL_INSTANT_NS_MAX || !(sent.multiple >= 0))
        return false;
    uint64_t start_ns = tl_source_clock_advance(&session->clock, sent.start_ns),
             end_ns = tl_source_clock_advance(&session->clock, sent.end_ns);
    if (end_ns - start_ns != sent.end_ns - sent.start_ns) /* The clock was set meanwhile. */
        return true;
    bool is_too_long = end_ns - start_ns >= TL_MINUTE;
    if (sent.multiple > (is_too_long ? 0 : MULTIPLE_MAX))
        tl_reducer_add_left_out(
            session->reducer,
            "estimates for over a minute at once, or for over 10,000 times a burst");
    if (!is_too_long)
        tl_reducer_add_extrapolated(session->reducer, start_ns, end_ns,
                                    TL_MIN(sent.multiple, MULTIPLE_MAX));
    return true;
}

static bool take_steps(struct tl_session *session, struct tl_cursor payload, bool found)
{
    struct tl_frame_steps sent;
    if (!tl_frame_read(&payload, &sent, offsetof(struct tl_frame_steps, work)) ||
        sent.at_ns > TL_INSTANT_NS_MAX)
        return false;
    if (!tl_frame_read(&payload, &sent.work, sizeof sent.work))
        sent.work = 0;
    struct tl_activity steps = found ? (struct tl_activity){.found_steps = sent.steps,
                                                            .found_steps_ns = sent.total_ns,
                                                            .found_tokens = sent.work}
                                     : (struct tl_activity){.steps = sent.steps,
                                                            .steps_ns = sent.total_ns,
                                                            .work = sent.work};
    if (sent.steps > 0)
        tl_reducer_add_steps(session->reducer, tl_source_clock_convert(&session->clock, sent.at_ns),
                             steps);
    return true;
}

static bool take_slowed(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_frame_slowed sent;
    if (!tl_frame_read(&payload, &sent, sizeof sent) ||
        TL_MAX(sent.start_ns, sent.end_ns) > TL_INSTANT_NS_MAX)
        return false;
    if (sent.end_ns == 0) /* The launches in hand may belong to the time before. */
        tl_session_flush(session, true);
    tl_reducer_set_slowed(session->reducer, tl_source_clock_convert(&session->clock, sent.start_ns),
                          tl_source_clock_convert(&session->clock, sent.end_ns));
    return true;
}

static bool take_operator_trace(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_frame_operator_trace sent;
    if (!tl_frame_read(&payload, &sent, sizeof sent) || sent.start_ns > TL_INSTANT_NS_MAX)
        return false;
    session->operators.is_cut |= sent.is_cut != 0;
    tl_operator_trace_emit(
        &session->operators, sent.start_ns,
        &(struct tl_sink){.event = add_event, .left_out = add_left_out, .user = session});
    session->has_unsent_reports = true;
    flush_soon(session);
    return true;
}

static void add_converted_event(void *session, const tl_event *event)
{
    tl_reducer_add_event(((struct tl_session *)session)->reducer, event);
}

static void add_host_time(void *session, uint64_t at_ns, const struct tl_host_time *time)
{
    tl_reducer_add_steps(((struct tl_session *)session)->reducer, at_ns,
                         (struct tl_activity){.host = *time});
}

static struct tl_host_output host_output_of(struct tl_session *session)
{
    return (struct tl_host_output){.source = session->source->id,
                                   .sink = {.event = add_converted_event, .user = session},
                                   .add_time = add_host_time,
                                   .clock = &session->clock};
}

static bool take_host(struct tl_session *session, struct tl_cursor payload)
{
    if (!tl_host_reducer_take(&session->host, payload, host_output_of(session)))
        return false;
    if (session->heartbeat.progress != NULL)
        session->heartbeat.progress->peak_memory_bytes = session->host.peak_memory_bytes;
    return true;
}

static bool take_progress(struct tl_session *session, struct tl_cursor payload)
{
    if (!tl_heartbeat_take(&session->heartbeat, &session->dictionary, session->source, payload))
        return false;
    const char *left_out =
        tl_source_groups_left_out(&session->groups, session->dictionary.has_nccl_kernel);
    if (left_out != NULL && left_out != session->groups_left_out)
        tl_reducer_add_left_out(session->reducer, left_out);
    session->groups_left_out = left_out;
    if (session->heartbeat.urgent)
        flush_soon(session);
    return true;
}

static bool take_report(struct tl_session *session, struct tl_cursor payload, bool whole)
{
    tl_buf_append(&session->report, payload.at, payload.left);
    if (session->report.size > TL_FRAME_REPORT_BYTES_MAX)
        return false;
    if (whole)
        read_report(session);
    return true;
}

/* Records a gap if the source has dropped launches since its previous frame of launches. */
static void take_counts(struct tl_session *session, const struct tl_frame *frame)
{
    uint64_t now_ns = session->clock.now_ns;
    if (frame->dropped > session->dropped) {
        tl_gap gap = TL_PB(GAP__INIT);
        gap.reason = TL_PB(GAP__REASON__CAPTURE_FULL);
        gap.start_ns = TL_MIN(session->last_launches_ns, now_ns);
        gap.end_ns = now_ns;
        gap.launches = frame->dropped - session->dropped;
        tl_reducer_add_gap(session->reducer, &gap);
        session->dropped = frame->dropped;
    }
    session->last_launches_ns = now_ns;
    tl_reducer_set_seen(session->reducer, frame->seen);
}

static bool take(struct tl_session *session, const struct tl_frame *frame, struct tl_cursor payload)
{
    switch (frame->type) {
    case TL_FRAME_GPU:
        return take_gpu(session, payload);
    case TL_FRAME_CODE:
        return tl_dictionary_take_code(&session->dictionary, payload);
    case TL_FRAME_SCOPE:
        return tl_dictionary_take_scope(&session->dictionary, payload);
    case TL_FRAME_COLLECTIVE:
        return tl_dictionary_take_collective(&session->dictionary, payload);
    case TL_FRAME_GROUPS:
        return tl_source_groups_take(&session->groups, payload);
    case TL_FRAME_FACTS:
        return take_facts(session, payload);
    case TL_FRAME_REPORT_PART:
    case TL_FRAME_REPORT:
        return take_report(session, payload, frame->type == TL_FRAME_REPORT);
    case TL_FRAME_GAP:
        return take_gap(session, payload);
    case TL_FRAME_BURST_SAMPLE:
        return take_burst_sample(session, payload);
    case TL_FRAME_EXTRAPOLATED:
        return take_extrapolated(session, payload);
    case TL_FRAME_STEPS:
    case TL_FRAME_FOUND_STEPS:
        return take_steps(session, payload, frame->type == TL_FRAME_FOUND_STEPS);
    case TL_FRAME_PROGRESS:
        return take_progress(session, payload);
    case TL_FRAME_HOST:
        return take_host(session, payload);
    case TL_FRAME_STACK:
        return tl_heartbeat_take_stack(&session->heartbeat, payload);
    case TL_FRAME_SLOWED:
        return take_slowed(session, payload);
    case TL_FRAME_OPERATOR:
        return tl_operator_frame_read(&session->operators, &session->dictionary, payload);
    case TL_FRAME_OPERATOR_TRACE:
        return take_operator_trace(session, payload);
    case TL_FRAME_LAUNCHES:
        take_counts(session, frame);
        return take_launches(session, payload);
    case TL_FRAME_BYE:
        session->exit_status = tl_cursor_byte(&payload);
        session->end =
            session->exit_status != 0 ? TL_PB(SOURCE__END__FAILED) : TL_PB(SOURCE__END__FINISHED);
        return true;
    default:
        return true;
    }
}

enum tl_status tl_session_take(struct tl_session *session, const struct tl_frame *frame,
                               struct tl_cursor payload, struct tl_err *err)
{
    update_clock(session);
    bool valid = take(session, frame, payload);
    if (tl_reducer_is_full(session->reducer))
        tl_session_flush(session, true);
    return valid ? TL_OK
                 : tl_err_set(err, TL_INVALID, "a frame of type %u is malformed", frame->type);
}

const char *tl_session_team(const struct tl_session *session)
{
    return session->team;
}

const tl_source *tl_session_source(const struct tl_session *session)
{
    return session->source;
}

void tl_session_close(struct tl_session *session, bool expected_back)
{
    tl_host_reducer_finish(&session->host, host_output_of(session));
    flush(session, true,
          session->end != TL_PB(SOURCE__END__RUNNING) || expected_back
              ? session->end
              : TL_PB(SOURCE__END__DISCONNECTED));
    /* The run may be deleted and made again after this, and would then need its blobs again. */
    tl_map_free(session->setup->blobs_sent);
    tl_reducer_free(session->reducer);
    tl_heartbeat_free(&session->heartbeat);
    tl_dictionary_free(&session->dictionary);
    tl_buf_free(&session->report);
    tl_operator_trace_free(&session->operators);
    tl_arena_free(&session->groups.arena);
    tl_arena_free(&session->stall.arena);
    tl_arena_free(&session->arena);
    tl_mem_free(session);
}
