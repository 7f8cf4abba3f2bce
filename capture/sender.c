/* The sender thread's loop. Launches refer to GPUs, codes and scopes by number, so each connection
 * gets those dictionaries first, and then whatever is added to them. */
#include "capture/sender.h"

#include <signal.h>
#include <string.h>

#include "capture/collectives/launches.h"
#include "capture/collectives/monitor.h"
#include "capture/controller.h"
#include "capture/host/sampler.h"
#include "capture/operators/table.h"
#include "capture/operators/totals.h"
#include "capture/policy/liveness.h"
#include "capture/scopes.h"

#define HEARTBEAT_OVERDUE_NS UINT64_C(2000000000)

enum {
    FINISH_SECONDS = 2,
    FRAME_LAUNCHES = 2048,
    REPORT_PART_BYTES = 128 << 10,
    OPERATOR_STRING_BYTES_MAX = 8 << 10,
};

static bool connect_and_hello(struct tl_sender *sender)
{
    sender->codes_sent = sender->scopes_sent = sender->facts_sent = sender->gpus_sent = 0;
    sender->collectives_sent = 0;
    return tl_wire_connect(&sender->wire, sender->agent) &&
           tl_wire_send(&sender->wire, TL_FRAME_HELLO, &sender->hello.head,
                        sizeof sender->hello.head, sender->hello.strings, sender->hello.size_bytes);
}

static bool send_gpu(struct tl_sender *sender, uint32_t index)
{
    uint64_t bit = index < TL_FRAME_GPUS_MAX ? UINT64_C(1) << index : 0;
    if ((bit & ~sender->gpus_sent) == 0)
        return true;
    if ((bit & sender->gpus_known) == 0)
        sender->backend->describe_gpu(index, &sender->gpus[index]);
    sender->gpus_known |= bit;
    sender->gpus_sent |= bit;
    return tl_wire_send(&sender->wire, TL_FRAME_GPU, &sender->gpus[index], sizeof *sender->gpus,
                        NULL, 0);
}

static bool send_dictionaries(struct tl_sender *sender, const struct tl_queue_view *view)
{
    bool sent = true;
    for (uint32_t index = 0; sent && index < TL_FRAME_GPUS_MAX; index++)
        if (sender->gpus_known >> index & 1)
            sent = send_gpu(sender, index);
    for (size_t i = 0; sent && i < view->count; i++)
        sent = send_gpu(sender, view->launches[i].gpu);
    size_t count;
    const struct tl_frame_collective *collectives = tl_collectives_known(&count);
    while (sent && sender->collectives_sent < count)
        sent = tl_wire_send(&sender->wire, TL_FRAME_COLLECTIVE,
                            &collectives[sender->collectives_sent++], sizeof *collectives, NULL, 0);
    while (sent && sender->codes_sent < view->code_count) {
        const struct tl_queued_code *code = &view->codes[sender->codes_sent++];
        sent = tl_wire_send(&sender->wire, TL_FRAME_CODE, &code->code, sizeof code->code,
                            code->name, strlen(code->name));
    }
    const struct tl_known_scope *scopes = tl_scopes_known(&count);
    while (sent && sender->scopes_sent < count) {
        const struct tl_known_scope *scope = &scopes[sender->scopes_sent++];
        sent = tl_wire_send(&sender->wire, TL_FRAME_SCOPE, &scope->scope, sizeof scope->scope,
                            scope->name, strlen(scope->name));
    }
    if (sent && sender->facts_sent < view->facts_bytes)
        sent = tl_wire_send(&sender->wire, TL_FRAME_FACTS, view->facts + sender->facts_sent,
                            view->facts_bytes - sender->facts_sent, NULL, 0);
    sender->facts_sent = view->facts_bytes;
    return sent;
}

static bool send_report(struct tl_sender *sender, const struct tl_queued_report *report)
{
    size_t at = 0;
    for (; report->size_bytes - at > REPORT_PART_BYTES; at += REPORT_PART_BYTES)
        if (!tl_wire_send(&sender->wire, TL_FRAME_REPORT_PART, report->data + at, REPORT_PART_BYTES,
                          NULL, 0))
            return false;
    if (!tl_wire_send(&sender->wire, TL_FRAME_REPORT, report->data + at, report->size_bytes - at,
                      NULL, 0))
        return false;
    tl_queue_release_report(sender->queue);
    return true;
}

/* Launches leave the queue, and join the running counts, only once their whole frame is sent. */
static bool send_launches(struct tl_sender *sender, const struct tl_queue_view *view)
{
    struct tl_wire *wire = &sender->wire;
    uint64_t seen = wire->seen, dropped = wire->dropped;
    wire->seen += view->count + (view->dropped - dropped);
    wire->dropped = view->dropped;
    if (tl_wire_send(wire, TL_FRAME_LAUNCHES, view->launches, view->count * sizeof *view->launches,
                     NULL, 0)) {
        tl_queue_release(sender->queue, view->count);
        return true;
    }
    wire->seen = seen;
    wire->dropped = dropped;
    return false;
}

static bool send_control_frame(struct tl_sender *sender, const struct tl_control_frame *frame)
{
    /* The payloads share a union, so each starts at the address of `gap`. */
    size_t size_bytes = frame->type == TL_FRAME_GAP            ? sizeof frame->gap
                        : frame->type == TL_FRAME_BURST_SAMPLE ? sizeof frame->sample
                        : frame->type == TL_FRAME_EXTRAPOLATED ? sizeof frame->extrapolated
                        : frame->type == TL_FRAME_SLOWED       ? sizeof frame->slowed
                                                               : sizeof frame->steps;
    if (!tl_wire_send(&sender->wire, frame->type, &frame->gap, size_bytes, frame->detail,
                      frame->detail != NULL ? strlen(frame->detail) : 0))
        return false;
    tl_queue_release_control_frame(sender->queue);
    return true;
}

static bool send_operator(struct tl_sender *sender, const struct tl_operator_total *total)
{
    struct tl_known_operator known = tl_operator_get(total->number);
    struct tl_frame_operator head = total->sums;
    head.phase = known.phase;
    const char *strings[] = {known.text, known.caller, tl_call_site_text(known.call_site)};
    char joined[3 * OPERATOR_STRING_BYTES_MAX], *end = joined;
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
        end = stpcpy(end, strlen(strings[i]) < OPERATOR_STRING_BYTES_MAX ? strings[i] : "") + 1;
    return tl_wire_send(&sender->wire, TL_FRAME_OPERATOR, &head, sizeof head, joined,
                        (size_t)(end - joined));
}

static bool send_operator_trace(struct tl_sender *sender, const struct tl_operator_totals *totals)
{
    for (size_t i = 0; i < totals->count; i++)
        if (!send_operator(sender, &totals->items[i]))
            return false;
    if (!tl_wire_send(&sender->wire, TL_FRAME_OPERATOR_TRACE, &totals->trace, sizeof totals->trace,
                      NULL, 0))
        return false;
    tl_operator_totals_release();
    return true;
}

static bool send_host_samples(struct tl_sender *sender)
{
    for (const struct tl_host_samples *it; (it = tl_sampler_peek()) != NULL; tl_sampler_release())
        if (!tl_wire_send(&sender->wire, TL_FRAME_HOST, &it->counters, sizeof it->counters,
                          it->packed.data, it->packed.size_bytes))
            return false;
    const struct tl_packed_samples *stack = tl_sampler_stack_if_due();
    return stack == NULL ||
           tl_wire_send(&sender->wire, TL_FRAME_STACK, stack->data, stack->size_bytes, NULL, 0);
}

static void apply(const struct tl_frame *command)
{
    if (command->type == TL_FRAME_PAUSE || command->type == TL_FRAME_RESUME) {
        tl_sampler_pause(command->type == TL_FRAME_PAUSE);
        tl_controller_pause(command->type == TL_FRAME_PAUSE);
    } else if (command->type == TL_FRAME_BURST) {
        tl_controller_request_burst(command->seen, command->dropped);
    }
}

/* Empties the queue. It sends at least one frame, even an empty one, so that a lost connection is
 * noticed. With `last`, it ends with a BYE. */
static bool send_waiting(struct tl_sender *sender, bool last)
{
    if (!sender->wire.connected && !connect_and_hello(sender))
        return false;
    /* Taken first, so that the codes which they name are sent before them. */
    const struct tl_operator_totals *operators = tl_operator_totals_peek();
    struct tl_frame_progress progress;
    bool has_progress = tl_controller_progress(&progress);
    if (has_progress)
        sender->progress = progress;
    struct tl_queue_view view;
    do {
        view = tl_queue_peek(sender->queue, FRAME_LAUNCHES);
        if (!send_dictionaries(sender, &view) || !send_launches(sender, &view) ||
            (view.control_frame != NULL && !send_control_frame(sender, view.control_frame)) ||
            (view.report != NULL && !send_report(sender, view.report)))
            return false;
    } while (view.count < view.waiting || view.control_frame != NULL || view.report != NULL);
    return (operators == NULL || send_operator_trace(sender, operators)) &&
           tl_collectives_send_groups(&sender->wire) && send_host_samples(sender) &&
           (!has_progress ||
            tl_wire_send(&sender->wire, TL_FRAME_PROGRESS, &progress, sizeof progress, NULL, 0)) &&
           (!last || tl_wire_send(&sender->wire, TL_FRAME_BYE, &sender->status, 1, NULL, 0));
}

/* A kernel's first launch loads it, which waits for the GPU. Behind a collective that hangs,
 * CUPTI's flush can then wait for good too, and the rank would seem to be frozen. */
static void *keep_heartbeat(void *argument)
{
    struct tl_sender *sender = argument;
    while (sender->wire.give_up_ns == 0) {
        nanosleep(&(struct timespec){.tv_sec = 1}, NULL);
        if (pthread_mutex_trylock(&sender->sending) != 0)
            continue;
        uint64_t now_ns = tl_wire_clock_ns(CLOCK_REALTIME), last_ns = sender->progress.at_ns;
        struct tl_frame_progress progress = tl_liveness_repeat(sender->progress, now_ns);
        if (sender->wire.connected && last_ns > 0 && now_ns > last_ns + HEARTBEAT_OVERDUE_NS &&
            tl_collectives_send_groups(&sender->wire) && send_host_samples(sender))
            tl_wire_send(&sender->wire, TL_FRAME_PROGRESS, &progress, sizeof progress, NULL, 0);
        pthread_mutex_unlock(&sender->sending);
    }
    return NULL;
}

static bool start_keeping_heartbeat(struct tl_sender *sender)
{
    pthread_t thread;
    return tl_collectives_have_groups() &&
           pthread_create(&thread, NULL, keep_heartbeat, sender) == 0 &&
           pthread_detach(thread) == 0;
}

static void *run(void *argument)
{
    struct tl_sender *sender = argument;
    pthread_setname_np(pthread_self(), "tlens");
    pthread_mutex_lock(&sender->sending);
    for (bool is_kept = false;;) {
        bool last = sender->wire.give_up_ns != 0, was_connected = sender->wire.connected;
        for (struct tl_frame command; tl_wire_receive(&sender->wire, &command);)
            apply(&command);
        if (!send_waiting(sender, last) && was_connected)
            send_waiting(sender, last); /* The agent may have been replaced. */
        if (last)
            break;
        is_kept = is_kept || start_keeping_heartbeat(sender);
        pthread_mutex_unlock(&sender->sending);
        tl_queue_wait(sender->queue, TL_CONTROLLER_TICK_MS);
        tl_controller_tick();
        pthread_mutex_lock(&sender->sending);
    }
    tl_wire_close(&sender->wire);
    pthread_mutex_unlock(&sender->sending);
    return NULL;
}

bool tl_sender_start(struct tl_sender *sender)
{
    pthread_mutex_init(&sender->sending, NULL);
    sender->wire.while_waiting = tl_controller_tick;
    sigset_t all, before; /* The job's signals must not land on this thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int rc = pthread_create(&sender->thread, NULL, run, sender);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return rc == 0;
}

uint64_t tl_sender_finish(struct tl_sender *sender)
{
    sender->wire.give_up_ns =
        tl_wire_clock_ns(CLOCK_MONOTONIC) + FINISH_SECONDS * UINT64_C(1000000000);
    tl_queue_wake(sender->queue);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += FINISH_SECONDS + 1;
    if (pthread_timedjoin_np(sender->thread, NULL, &until) != 0)
        return tl_queue_peek(sender->queue, 0).waiting;
    struct tl_queue_view view = tl_queue_peek(sender->queue, 0);
    return view.waiting + (view.dropped - sender->wire.dropped);
}
