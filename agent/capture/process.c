#include "agent/capture/process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/capture/activity.h"
#include "agent/capture/driver.h"
#include "agent/capture/scopes.h"
#include "agent/capture/sender.h"
#include "agent/capture/variants.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct tl_sender *sender;
static bool tried, timing;

/* The other ranks of a node would only say the same. */
__attribute__((format(printf, 1, 2))) static void say(const char *fmt, ...)
{
    const char *local_rank = getenv("LOCAL_RANK");
    if (local_rank != NULL && strcmp(local_rank, "0") != 0)
        return;
    char line[768];
    va_list args;
    va_start(args, fmt);
    vsnprintf(line, sizeof line, fmt, args);
    va_end(args);
    dprintf(STDERR_FILENO, "tlens: %s\n", line);
}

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
    if (!tl_activity_finish())
        say("nothing was timed once the job had started a profiler of its own");
    ending->status = (uint8_t)status;
    uint64_t unsent = tl_sender_finish(ending);
    if (unsent > 0)
        say("%" PRIu64 " launches were not stored: no agent took them at %s", unsent,
            ending->agent);
    errno = saved_errno;
}

/* The child has no thread of ours, and must not keep the parent's connection open. */
static void in_child(void)
{
    int saved_errno = errno;
    if (sender != NULL)
        tl_wire_close(&sender->wire);
    sender = NULL;
    tried = timing = false;
    pthread_mutex_init(&mutex, NULL);
    tl_activity_forked();
    tl_scopes_forked();
    tl_variants_forked();
    errno = saved_errno;
}

__attribute__((constructor)) static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, in_child);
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
    const char *why = tried ? NULL : start_sender();
    tried = true;
    struct tl_queue *queue = sender != NULL ? sender->queue : NULL;
    pthread_mutex_unlock(&mutex);
    if (why != NULL)
        say("nothing will be timed: %s", why);
    return queue;
}

static void add_version(struct tl_queue *queue, const char *name, unsigned version)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%u", version);
    tl_queue_add_fact(queue, name, digits);
}

void tl_process_start_timing(void)
{
    struct tl_queue *queue = tl_process_queue();
    if (queue == NULL || timing)
        return;
    timing = true;
    char text[400];
    unsigned cupti_version;
    tl_driver_release(text, sizeof text);
    tl_queue_add_fact(queue, TL_FACT_VERSION "driver", text);
    add_version(queue, TL_FACT_CUDA, (unsigned)tl_driver_cuda_version());
    if (tl_activity_start(queue, &cupti_version, text, sizeof text)) {
        add_version(queue, TL_FACT_VERSION "cupti", cupti_version);
        on_exit(at_exit, NULL); /* Again, so as to run before CUPTI's own exit handlers. */
        return;
    }
    say("nothing will be timed: %s", text);
    tl_queue_lock(queue);
    tl_queue_add_gap(queue, (struct tl_frame_gap){TL_FRAME_NOT_CAPTURED}, text);
    tl_queue_unlock(queue);
}
