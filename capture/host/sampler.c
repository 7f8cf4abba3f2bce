/* Samples go out every two seconds, with the counters of that time. */
#include "capture/host/sampler.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/controller.h"
#include "capture/host/python_counters.h"
#include "capture/host/usage.h"
#include "capture/ipc/mix.h"
#include "capture/ipc/wire.h"
#include "capture/log.h"
#include "capture/operators/totals.h"
#include "capture/policy/marks.h"
#include "capture/policy/tools.h"
#include "capture/python.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MEAN_PAUSE_NS (10 * MILLISECOND)
#define LONG_PAUSE_NS (30 * MILLISECOND) /* What a steady, launch-bound job gets on top. */
#define DENSE_NS (10 * SECOND)           /* A short run needs all the samples that it can get. */
#define PERIOD_NS (2 * SECOND)
#define WARM_UP_NS (20 * SECOND) /* For a job without steps. */
#define SAMPLE_NS_MAX SECOND     /* A longer wait means that the process was frozen. */

enum { WARM_UP_STEPS = 3, SLOTS = 3 };

struct sampler {
    pthread_t thread;
    atomic_bool stops;
    /* A ring. The sampler's thread fills the slot after those that are waiting. */
    struct tl_host_samples slots[SLOTS];
    atomic_size_t filled, sent;

    /* Only for the sampler's thread. */
    struct tl_sample_writer writer;
    struct tl_source_texts texts;
    struct tl_usage usage;
    struct tl_running_stack stacks[2]; /* This sample's and the last one's, in turn. */
    uint64_t samples, steps, began_ns, sampled_ns, dense_until_ns;
    bool was_busy;

    /* Only for the sender's thread. */
    struct tl_sample_writer stack_writer;
    struct tl_packed_samples stack;
    uint64_t stack_ns;
};

static const struct tl_gpu_probe *probe;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* Guards starting, and `layout`. */
static struct tl_python_layout layout;
static atomic_bool is_allowed, has_cuda, uses_probe, is_paused, has_stepped;
static struct sampler *_Atomic running; /* Never freed, since the thread may outlast its wait. */
static _Atomic uint64_t thread_state;
static _Atomic pid_t thread_id;
static _Thread_local pid_t own_id;

static uint64_t steady_ns(void)
{
    return tl_wire_clock_ns(CLOCK_MONOTONIC);
}

static struct tl_host_samples *open_slot(struct sampler *s)
{
    return &s->slots[s->filled % SLOTS];
}

static void begin_slot(struct sampler *s)
{
    tl_sample_writer_begin(&s->writer, &open_slot(s)->packed);
    open_slot(s)->counters = (struct tl_frame_host){.start_ns = tl_wire_clock_ns(CLOCK_REALTIME)};
    s->began_ns = steady_ns();
}

/* If the agent is too far behind, the slot is filled anew. */
static void end_slot(struct sampler *s)
{
    struct tl_host_samples *slot = open_slot(s);
    tl_usage_read(&s->usage, thread_id, &slot->counters);
    tl_python_counters_take(&slot->counters);
    slot->counters.length_ns = steady_ns() - s->began_ns;
    if (slot->packed.size_bytes > 0 && s->filled - s->sent < SLOTS - 1)
        s->filled++;
    begin_slot(s);
}

/* The stack is read first: if the driver then keeps us waiting, it is busy with that call. */
static void take_sample(struct sampler *s)
{
    const struct tl_running_stack *last = &s->stacks[s->samples++ % 2];
    struct tl_running_stack *stack = &s->stacks[s->samples % 2];
    struct tl_frame_sample sample = {.flags = tl_collection_is_running() ? TL_FRAME_COLLECTING : 0};
    tl_python_read_stack(&s->writer.reader, thread_state, stack);
    sample.gpu = (uint8_t)(uses_probe ? probe->ask() : TL_FRAME_GPU_UNKNOWN);
    uint64_t length_ns = steady_ns() - s->sampled_ns;
    s->sampled_ns += length_ns;
    sample.length_ns = (uint32_t)(length_ns < SAMPLE_NS_MAX ? length_ns : SAMPLE_NS_MAX);
    s->was_busy = sample.gpu == TL_FRAME_GPU_BUSY;
    if (s->was_busy)
        stack->depth = 0;
    if (stack->depth > 0 && stack->depth == last->depth &&
        memcmp(stack->frames, last->frames, stack->depth * sizeof *stack->frames) == 0)
        sample.flags |= TL_FRAME_REPEATS;
    tl_sample_writer_add(&s->writer, sample, stack);
}

/* Slots end near multiples of the period, so that few straddle two of the agent's windows. A job
 * without steps has no way to show that it has stalled, so all of its samples count. */
static void end_slot_if_due(struct sampler *s)
{
    struct tl_host_samples *slot = open_slot(s);
    uint64_t steps = tl_marks_of(TL_AT_STEP).count;
    if (steps != s->steps || steps == 0 || s->was_busy)
        slot->counters.progressed_bytes = slot->packed.size_bytes;
    s->steps = steps;
    if (slot->counters.start_ns % PERIOD_NS + (steady_ns() - s->began_ns) >= PERIOD_NS ||
        tl_sample_writer_is_full(&s->writer))
        end_slot(s);
}

/* Pauses vary, so that samples do not fall in step with the job's loop. */
static void pause_at_random(size_t mean_ns)
{
    uint64_t now_ns = steady_ns();
    size_t pause_ns = mean_ns / 2 + tl_mix_slot(tl_mix(0, &now_ns, sizeof now_ns), mean_ns);
    nanosleep(&(struct timespec){.tv_nsec = (long)pause_ns}, NULL);
}

/* A query of the driver can hold up a launch, which a launch-bound job does not make up for. After
 * a long pause the stack is read once more, so that a sample's stack is always compared with the
 * one from a short pause before. */
static void pause_until_next_sample(struct sampler *s)
{
    if (steady_ns() >= s->dense_until_ns && tl_controller_wants_few_samples()) {
        pause_at_random(LONG_PAUSE_NS);
        tl_python_read_stack(&s->writer.reader, thread_state, &s->stacks[s->samples % 2]);
    }
    pause_at_random(MEAN_PAUSE_NS);
}

/* The idle time of start-up, and of a trace of operators, is not that of the job's loop. */
static bool is_wanted(uint64_t warm_ns)
{
    return !is_paused && !tl_operator_totals_are_tracing() &&
           (tl_marks_of(TL_AT_STEP).count >= WARM_UP_STEPS || steady_ns() >= warm_ns);
}

static void sample_while_wanted(struct sampler *s, uint64_t warm_ns)
{
    begin_slot(s);
    end_slot(s); /* This drops what the counters gained meanwhile. */
    s->dense_until_ns = s->dense_until_ns > 0 ? s->dense_until_ns : steady_ns() + DENSE_NS;
    for (s->sampled_ns = steady_ns();
         pause_until_next_sample(s), !s->stops && is_wanted(warm_ns);) {
        take_sample(s);
        end_slot_if_due(s);
    }
    end_slot(s);
}

static void *run(void *sampler)
{
    struct sampler *s = sampler;
    pthread_setname_np(pthread_self(), "tlens-host");
    for (uint64_t warm_ns = steady_ns() + WARM_UP_NS; !s->stops; pause_at_random(MEAN_PAUSE_NS))
        if (is_wanted(warm_ns))
            sample_while_wanted(s, warm_ns);
    return NULL;
}

/* Returns NULL, or why it failed. The descriptor is never closed: by then the job may have closed
 * it and given its number to a file of its own. To read such a file does no harm. */
static const char *start(void)
{
    int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    struct sampler *s = fd >= 0 ? calloc(1, sizeof *s) : NULL;
    if (s == NULL)
        return fd < 0 ? "/proc/self/mem cannot be opened" : "out of memory";
    s->writer.reader.layout = s->stack_writer.reader.layout = &layout;
    s->writer.reader.fd = s->stack_writer.reader.fd = fd;
    s->writer.texts = &s->texts;
    sigset_t all, before; /* The job's signals must not land on this thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int rc = pthread_create(&s->thread, NULL, run, s);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (rc == 0) {
        running = s;
        return NULL;
    }
    free(s);
    return "no thread could be started";
}

static void start_once_both_are_set(atomic_bool *condition, const struct tl_python_layout *found)
{
    pthread_mutex_lock(&mutex);
    bool is_new = !atomic_exchange(condition, true);
    if (is_new && found != NULL)
        layout = *found;
    const char *why = is_new && is_allowed && has_cuda ? start() : NULL;
    pthread_mutex_unlock(&mutex);
    if (why != NULL)
        tl_capture_log("the causes of idle time will be missing, and the job is unaffected: %s",
                       why);
}

static void follow(void)
{
    own_id = own_id != 0 ? own_id : gettid();
    thread_id = own_id;
    thread_state = (uintptr_t)tl_py.PyGILState_GetThisThreadState();
    if (uses_probe && has_cuda)
        probe->follow_this_thread();
}

void tl_sampler_init(const struct tl_gpu_probe *gpu_probe)
{
    probe = gpu_probe;
}

void tl_sampler_allow(const struct tl_python_layout *found)
{
    follow();
    start_once_both_are_set(&is_allowed, found);
}

void tl_sampler_cuda_started(void)
{
    start_once_both_are_set(&has_cuda, NULL);
}

void tl_sampler_finish(void)
{
    struct sampler *s = running;
    if (s == NULL || atomic_exchange(&s->stops, true))
        return;
    uint64_t until_ns = tl_wire_clock_ns(CLOCK_REALTIME) + SECOND / 4;
    pthread_timedjoin_np(s->thread, NULL,
                         &(struct timespec){.tv_sec = (time_t)(until_ns / SECOND),
                                            .tv_nsec = (long)(until_ns % SECOND)});
}

/* The thread that forked is the child's only one. */
void tl_sampler_forked(void)
{
    pthread_mutex_init(&mutex, NULL);
    running = NULL;
    has_cuda = is_paused = has_stepped = false;
    own_id = 0;
    tl_usage_set_workers(NULL, 0);
}

/* NVIDIA's tools would show our calls among the job's. */
void tl_sampler_use_probe(void)
{
    uses_probe = tl_tool_around() == NULL;
}

void tl_sampler_suspend_probe(bool suspends)
{
    probe->suspend(suspends);
}

void tl_sampler_pause(bool paused)
{
    is_paused = paused;
}

void tl_sampler_follow_this_thread(void)
{
    if (!is_allowed)
        return;
    has_stepped = true;
    follow();
}

/* A thread that is stuck ends no steps either, and its stack is the one that matters then. */
void tl_sampler_offer_main_thread(void)
{
    if (is_allowed && (!has_stepped || tgkill(getpid(), thread_id, 0) != 0))
        follow();
}

const struct tl_host_samples *tl_sampler_peek(void)
{
    struct sampler *s = running;
    return s != NULL && s->sent != s->filled ? &s->slots[s->sent % SLOTS] : NULL;
}

void tl_sampler_release(void)
{
    running->sent++;
}

const struct tl_packed_samples *tl_sampler_stack_if_due(void)
{
    struct sampler *s = running;
    if (s == NULL || s->stops || is_paused || steady_ns() < s->stack_ns + PERIOD_NS)
        return NULL;
    struct tl_running_stack stack;
    s->stack_ns = steady_ns();
    tl_python_read_stack(&s->stack_writer.reader, thread_state, &stack);
    tl_sample_writer_begin(&s->stack_writer, &s->stack);
    tl_sample_writer_add(&s->stack_writer, (struct tl_frame_sample){0}, &stack);
    return &s->stack;
}
