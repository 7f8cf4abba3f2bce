/* libtlens_capture.so. The CUDA driver loads it when CUDA_INJECTION64_PATH names it, and calls
 * InitializeInjection from inside cuInit.
 *
 * The job matters more than its trace: whatever fails, this says so in one line and lets the job
 * run. It never exits, aborts, or waits for the agent on one of the job's threads before exit. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/capture/activity.h"
#include "agent/capture/driver.h"
#include "agent/capture/sender.h"

__attribute__((visibility("default"))) int InitializeInjection(void);

static struct tl_sender *sender; /* NULL before the start, and in the child of a fork. */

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

static void at_exit(void)
{
    if (sender == NULL)
        return;
    int saved_errno = errno;
    if (!tl_activity_finish())
        say("nothing was timed once the job had started a profiler of its own");
    uint64_t unsent = tl_sender_finish(sender);
    if (unsent > 0)
        say("%" PRIu64 " launches were not stored: no agent took them at %s", unsent,
            sender->agent);
    errno = saved_errno;
}

/* The child has no thread of ours, and must not keep the parent's connection open. */
static void in_child(void)
{
    int saved_errno = errno;
    if (sender != NULL)
        tl_wire_close(&sender->wire);
    sender = NULL;
    tl_activity_forget();
    errno = saved_errno;
}

static void begin_capture(struct tl_sender *new_sender)
{
    char text[400];
    unsigned cupti_version;
    struct tl_hello *hello = &new_sender->hello;
    tl_hello_init(hello);
    tl_driver_release(text, sizeof text);
    tl_hello_add(hello, TL_HELLO_VERSION "driver", text);
    tl_hello_add_number(hello, TL_HELLO_VERSION "cuda_driver", (unsigned)tl_driver_cuda_version());
    if (tl_activity_start(new_sender->queue, &cupti_version, text, sizeof text)) {
        tl_hello_add_number(hello, TL_HELLO_VERSION "cupti", cupti_version);
        return;
    }
    say("nothing will be timed: %s", text);
    tl_queue_lock(new_sender->queue);
    tl_queue_add_gap(new_sender->queue, (struct tl_frame_gap){TL_FRAME_NOT_CAPTURED}, text);
    tl_queue_unlock(new_sender->queue);
}

static void start(const char *agent)
{
    static bool hooked; /* A child inherits both hooks. */
    struct tl_sender *new_sender = calloc(1, sizeof *new_sender);
    if (new_sender == NULL || (new_sender->agent = strdup(agent)) == NULL ||
        (new_sender->queue = tl_queue_new()) == NULL) {
        say("nothing will be timed: out of memory");
        free(new_sender != NULL ? new_sender->agent : NULL);
        free(new_sender);
        return;
    }
    begin_capture(new_sender);
    /* After CUPTI has started, so that this runs before its own exit handlers. */
    hooked = hooked || (atexit(at_exit) == 0 && pthread_atfork(NULL, NULL, in_child) == 0);
    if (hooked && tl_sender_start(new_sender))
        sender = new_sender;
    else
        say("nothing will be timed: no thread could be started");
}

int InitializeInjection(void)
{
    int saved_errno = errno;
    const char *agent = getenv("TLENS_AGENT");
    if (agent == NULL || *agent == '\0')
        say("nothing will be timed: TLENS_AGENT is not set; start the job with `tlens run`");
    else if (sender == NULL)
        start(agent);
    errno = saved_errno;
    return 1;
}
