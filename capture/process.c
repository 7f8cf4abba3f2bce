/* Owns the sender, and hooks into the process's load, fork and exit. */
#include "capture/process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "capture/controller.h"
#include "capture/cupti/backend.h"
#include "capture/cupti/probe.h"
#include "capture/graph_nodes.h"
#include "capture/host/sampler.h"
#include "capture/log.h"
#include "capture/operators/table.h"
#include "capture/operators/totals.h"
#include "capture/scopes.h"
#include "capture/sender.h"
#include "capture/steps.h"
#include "capture/variants.h"

/* This is the only place that chooses a back end. */
static const struct tl_gpu_backend *const gpu = &tl_cupti_backend;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* Guards the next two. */
static struct tl_sender *sender;
static bool tried_sender;
static atomic_bool timing_started;

/* Registered twice. The first call does the work. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    pthread_mutex_lock(&mutex);
    struct tl_sender *ending = sender;
    sender = NULL;
    pthread_mutex_unlock(&mutex);
    if (ending == NULL)
        return;
    int saved_errno = errno;
    tl_sampler_finish();
    tl_controller_finish();
    ending->status = (uint8_t)status;
    uint64_t unsent = tl_sender_finish(ending);
    if (unsent > 0)
        tl_capture_log("%" PRIu64 " launches were not stored: no agent took them at %s", unsent,
                       ending->agent);
    errno = saved_errno;
}

/* Runs in the child of a fork. The child has no sender thread, must not keep the parent's
 * connection open, and may have inherited locks that are held. */
static void in_child(void)
{
    int saved_errno = errno;
    if (sender != NULL)
        tl_wire_close(&sender->wire);
    sender = NULL;
    tried_sender = false;
    timing_started = false;
    pthread_mutex_init(&mutex, NULL);
    tl_controller_forked();
    tl_sampler_forked();
    tl_steps_forked();
    tl_scopes_forked();
    tl_variants_forked();
    tl_graph_nodes_forked();
    tl_operator_table_forked();
    tl_operator_totals_forked();
    errno = saved_errno;
}

static uint64_t wall_ns(void)
{
    return tl_wire_clock_ns(CLOCK_REALTIME);
}

__attribute__((constructor)) static void on_load(void)
{
    tl_controller_init(gpu, wall_ns);
    tl_sampler_init(&tl_cuda_probe);
    pthread_atfork(NULL, NULL, in_child);
}

const struct tl_gpu_backend *tl_process_backend(void)
{
    return gpu;
}

/* Returns NULL, or why it failed. */
static const char *start_sender(void)
{
    const char *agent = getenv("TLENS_AGENT");
    if (agent == NULL || *agent == '\0')
        return "TLENS_AGENT is not set; start the job with `tlens run`";
    struct tl_sender *fresh = calloc(1, sizeof *fresh);
    if (fresh == NULL || (fresh->agent = strdup(agent)) == NULL ||
        (fresh->queue = tl_queue_new()) == NULL) {
        free(fresh != NULL ? fresh->agent : NULL);
        free(fresh);
        return "out of memory";
    }
    fresh->backend = gpu;
    tl_hello_init(&fresh->hello);
    tl_hello_add_settings(&fresh->hello);
    if (on_exit(at_exit, NULL) != 0 || !tl_sender_start(fresh))
        return "no thread could be started";
    sender = fresh;
    return NULL;
}

struct tl_queue *tl_process_queue(void)
{
    pthread_mutex_lock(&mutex);
    const char *why = tried_sender || tl_tracing_is_off() ? NULL : start_sender();
    tried_sender = true;
    struct tl_queue *queue = sender != NULL ? sender->queue : NULL;
    pthread_mutex_unlock(&mutex);
    if (why != NULL)
        tl_capture_log_not_timing(why);
    return queue;
}

void tl_process_start_timing(bool injected)
{
    struct tl_queue *queue = tl_process_queue();
    if (queue == NULL || atomic_exchange(&timing_started, true))
        return;
    tl_controller_start(queue, gpu->open(queue, injected));
    tl_sampler_cuda_started();
    /* Exit handlers run in reverse order, so registering again puts ours before CUPTI's. */
    on_exit(at_exit, NULL);
}
