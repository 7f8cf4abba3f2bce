#include "agent/session.h"

#include "agent/identity.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "trace/reduce/reducer.h"

_Static_assert((int)TL_FRAME_MEMSET == TL_PB(CODE__KIND__MEMSET), "kinds pass through");
_Static_assert((int)TL_FRAME_CAPTURE_FULL == TL_PB(GAP__REASON__CAPTURE_FULL), "so do reasons");

struct tl_session {
    const struct tl_session_setup *setup;
    struct tl_arena arena;
    tl_source *source;
    struct tl_codes codes;
    TL_VEC(uint64_t) code_ids; /* By their numbers on this connection. */
    struct tl_reducer *reducer;

    uint64_t dropped, heard_ns;
    uint64_t flush_at_ns;
    double raw_bytes_left; /* Fills up again over an hour. */
    uint64_t raw_counted_ns;
    bool said_bye, shedding;
};

static void emit(void *user, const tl_batch *batch)
{
    struct tl_session *session = user;
    if (batch->raw != NULL)
        session->raw_bytes_left -= (double)batch->raw->columns.len;
    tl_outbox_add(session->setup->outbox, batch);
}

enum tl_status tl_session_open(const struct tl_session_setup *setup, const struct tl_frame *frame,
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
    if (identity.ranks_will_part)
        tl_log("run %s is one rank's alone: nothing names a run for all of them. Set TLENS_RUN",
               identity.source->run);
    session->setup = setup;
    session->source = identity.source;
    session->reducer = tl_reducer_new((struct tl_reducer_setup){
        tl_id_random(), session->source, &session->codes, setup->sites_max, emit, session});
    tl_reducer_set_seen(session->reducer, frame->seen);
    session->dropped = frame->dropped;
    session->heard_ns = session->source->started_ns;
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

/* While the spool is full, the count of what is dropped waits here for the next batch that fits. */
static void flush(struct tl_session *session, bool last, tl_source_end end)
{
    struct tl_outbox_state outbox = tl_outbox_state(session->setup->outbox);
    bool full = outbox.room == TL_OUTBOX_FULL;
    if (full && tl_reducer_discard(session->reducer, TL_PB(GAP__REASON__SPOOL_FULL)) > 0 &&
        !session->shedding) {
        session->shedding = true;
        tl_log("dropping new launches of run %s, and counting them; the job is unaffected.\n"
               "  why: the spool is full%s%s\n"
               "  fix: bring the collector back. To outlast longer outages, raise --spool-max.",
               session->source->run, *outbox.trouble != '\0' ? "; " : "", outbox.trouble);
    }
    session->shedding &= full;
    uint64_t now_ns = tl_clock_steady_ns();
    session->flush_at_ns = now_ns + session->setup->flush_ns;
    if (!full || last)
        tl_reducer_flush(session->reducer,
                         has_raw_budget(session, now_ns) && outbox.room == TL_OUTBOX_ROOMY, end);
}

void tl_session_flush(struct tl_session *session, bool now)
{
    if (tl_reducer_has_news(session->reducer) &&
        (now || tl_clock_steady_ns() >= session->flush_at_ns))
        flush(session, false, TL_PB(SOURCE__END__RUNNING));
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

static bool take_code(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_frame_code code;
    if (!tl_frame_read(&payload, &code, sizeof code) || code.kind > TL_FRAME_MEMSET ||
        session->code_ids.count == TL_FRAME_CODES_MAX)
        return false;
    struct tl_buf name = {0};
    tl_buf_append(&name, payload.at, payload.left);
    TL_VEC_PUSH(&session->code_ids, tl_codes_add(&session->codes, code.kind, tl_buf_str(&name),
                                                 code.registers, code.shared_bytes));
    tl_buf_free(&name);
    return true;
}

static bool take_launches(struct tl_session *session, struct tl_cursor payload)
{
    for (struct tl_frame_launch sent; tl_frame_read(&payload, &sent, sizeof sent);) {
        if (sent.code >= session->code_ids.count)
            return false;
        struct tl_launch launch = tl_frame_launch_read(&sent, session->code_ids.items[sent.code]);
        tl_reducer_add(session->reducer, &launch);
    }
    return payload.left == 0;
}

static bool take_gap(struct tl_session *session, struct tl_cursor payload)
{
    struct tl_frame_gap sent;
    if (!tl_frame_read(&payload, &sent, sizeof sent) || sent.reason > TL_FRAME_CAPTURE_FULL ||
        TL_MAX(sent.start_ns, sent.end_ns) > TL_INSTANT_NS_MAX)
        return false;
    struct tl_buf detail = {0};
    tl_buf_append(&detail, payload.at, payload.left);
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = (tl_gap_reason)sent.reason;
    gap.detail = (char *)tl_buf_str(&detail);
    gap.start_ns = sent.start_ns;
    gap.end_ns = sent.end_ns;
    gap.count_unknown = true;
    tl_reducer_add_gap(session->reducer, &gap);
    tl_buf_free(&detail);
    return true;
}

/* What was dropped lies between the last frame of launches and this one. */
static void take_counts(struct tl_session *session, const struct tl_frame *frame)
{
    uint64_t now_ns = tl_clock_wall_ns();
    if (frame->dropped > session->dropped) {
        tl_gap gap = TL_PB(GAP__INIT);
        gap.reason = TL_PB(GAP__REASON__CAPTURE_FULL);
        gap.start_ns = TL_MIN(session->heard_ns, now_ns);
        gap.end_ns = now_ns;
        gap.launches = frame->dropped - session->dropped;
        tl_reducer_add_gap(session->reducer, &gap);
        session->dropped = frame->dropped;
    }
    session->heard_ns = now_ns;
    tl_reducer_set_seen(session->reducer, frame->seen);
}

enum tl_status tl_session_take(struct tl_session *session, const struct tl_frame *frame,
                               struct tl_cursor payload, struct tl_err *err)
{
    bool sound = true;
    if (frame->type == TL_FRAME_GPU) {
        sound = take_gpu(session, payload);
    } else if (frame->type == TL_FRAME_CODE) {
        sound = take_code(session, payload);
    } else if (frame->type == TL_FRAME_GAP) {
        sound = take_gap(session, payload);
    } else if (frame->type == TL_FRAME_LAUNCHES) {
        sound = take_launches(session, payload);
        take_counts(session, frame);
    }
    session->said_bye |= frame->type == TL_FRAME_BYE;
    if (tl_reducer_is_full(session->reducer))
        tl_session_flush(session, true);
    return sound ? TL_OK
                 : tl_err_set(err, TL_INVALID, "a frame of type %u is malformed", frame->type);
}

const tl_source *tl_session_source(const struct tl_session *session)
{
    return session->source;
}

void tl_session_close(struct tl_session *session, bool expected_back)
{
    flush(session, true,
          session->said_bye ? TL_PB(SOURCE__END__FINISHED)
          : expected_back   ? TL_PB(SOURCE__END__RUNNING)
                            : TL_PB(SOURCE__END__DISCONNECTED));
    tl_reducer_free(session->reducer);
    tl_mem_free(session->code_ids.items);
    tl_codes_free(&session->codes);
    tl_arena_free(&session->arena);
    tl_mem_free(session);
}
