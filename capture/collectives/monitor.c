/* A job that keeps making calls is not hung, so the GPU is not asked at all in a healthy loop. The
 * asking is done by a thread of its own, because a hung job may hold the driver's locks for good,
 * and the sender must go on. */
#include "capture/collectives/monitor.h"

#include <pthread.h>
#include <stdlib.h>

#include "capture/collectives/stream_events.h"

/* Half of the time after which a job counts as stopped, so that the answer is there by then. */
#define QUIET_NS UINT64_C(5000000000)
#define ASK_EVERY_NS UINT64_C(1000000000)

enum { EXIT_WAIT_MS = 100 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct tl_call_log call_log;
static atomic_bool is_asking, is_exiting;

/* The driver is about to be shut down. */
static void at_exit(void)
{
    is_exiting = true;
    for (int waited_ms = 0; is_asking && waited_ms < EXIT_WAIT_MS; waited_ms++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* NCCL's groups do not survive a fork. Their calls are not cleared, which would copy their pages.
 */
static void in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
    is_asking = false;
    call_log.is_incomplete |= call_log.group_count > 0;
    call_log.group_count = 0;
}

struct tl_call_log *tl_collectives_lock(void)
{
    static bool is_registered;
    pthread_mutex_lock(&mutex);
    if (!is_registered) {
        is_registered = true;
        call_log.is_incomplete |= atexit(at_exit) != 0;
    }
    return &call_log;
}

void tl_collectives_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(NULL, NULL, in_child);
}

struct question {
    uint64_t order;
    uint8_t watch, stage;
};

static size_t list_questions(struct question *questions)
{
    size_t count = 0;
    for (uint64_t order = tl_call_log_first_order(&call_log); order <= call_log.last_order;
         order++) {
        const struct tl_logged_call *call = tl_call_log_get(&call_log, order);
        /* Once a group has ended, its context may be gone too. */
        if (call->watch >= TL_CALL_END_WATCHED && call->stage != TL_FRAME_FINISHED &&
            !call_log.groups[call->group].has_ended)
            questions[count++] = (struct question){.order = order, .watch = call->watch};
    }
    return count;
}

static void *ask_gpu(void *unused)
{
    struct question questions[TL_LOGGED_CALLS];
    pthread_mutex_lock(&mutex);
    uint64_t changes = call_log.changes;
    size_t count = list_questions(questions);
    pthread_mutex_unlock(&mutex);
    bool is_answered = !is_exiting && tl_stream_events_prepare_thread();
    for (struct question *it = questions; is_answered && it < questions + count; it++)
        is_answered = !is_exiting && tl_stream_events_ask(it->order, it->watch, &it->stage);
    pthread_mutex_lock(&mutex);
    if (is_answered && call_log.changes == changes && tl_call_log_is_in_doubt(&call_log)) {
        for (const struct question *it = questions; it < questions + count; it++)
            tl_call_log_get(&call_log, it->order)->stage = it->stage;
        tl_call_log_report(&call_log);
    }
    pthread_mutex_unlock(&mutex);
    is_asking = false;
    return unused;
}

static bool is_time_to_ask(void)
{
    static uint64_t changes_seen, ask_at_ns;
    uint64_t now_ns = tl_wire_clock_ns(CLOCK_MONOTONIC);
    if (call_log.changes != changes_seen || ask_at_ns == 0)
        ask_at_ns = now_ns + QUIET_NS;
    changes_seen = call_log.changes;
    if (now_ns < ask_at_ns || !tl_call_log_is_in_doubt(&call_log))
        return false;
    ask_at_ns = now_ns + ASK_EVERY_NS;
    return true;
}

/* The new thread inherits the sender's mask, which blocks every signal. */
static void start_asking(void)
{
    pthread_t thread;
    if (atomic_exchange(&is_asking, true))
        return;
    if (pthread_create(&thread, NULL, ask_gpu, NULL) == 0)
        pthread_detach(thread);
    else
        is_asking = false;
}

bool tl_collectives_have_groups(void)
{
    pthread_mutex_lock(&mutex);
    bool has_any = call_log.group_count > 0;
    pthread_mutex_unlock(&mutex);
    return has_any;
}

bool tl_collectives_send_groups(struct tl_wire *wire)
{
    static char payload[TL_CALL_LOG_FRAME_BYTES_MAX];
    pthread_mutex_lock(&mutex);
    size_t size_bytes = call_log.group_count > 0 ? tl_call_log_pack(&call_log, payload) : 0;
    bool asks = size_bytes > 0 && is_time_to_ask();
    pthread_mutex_unlock(&mutex);
    if (asks)
        start_asking();
    return size_bytes == 0 || tl_wire_send(wire, TL_FRAME_GROUPS, payload, size_bytes, NULL, 0);
}
