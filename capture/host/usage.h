/* capture/host/usage.h: reads the operating system's counters for the job, its data loader's
 * workers and its cgroup. A counter that this system lacks stays 0. Threading: any thread may name
 * the workers. One thread at a time may read. */
#ifndef TL_CAPTURE_HOST_USAGE_H
#define TL_CAPTURE_HOST_USAGE_H
#include <stddef.h>
#include <sys/types.h>

#include "capture/ipc/host_frame.h"

enum { TL_WORKERS_MAX = 128, TL_LAUNCHERS_MAX = 17 };

struct tl_task_usage {
    pid_t id; /* 0 for none. */
    struct tl_frame_process_time time;
};

/* The last readings. Zero it to start. */
struct tl_usage {
    struct tl_frame_process_time process;
    struct tl_task_usage
        launchers[TL_LAUNCHERS_MAX]; /* The thread that is sampled, and autograd's. */
    struct tl_task_usage workers[TL_WORKERS_MAX];
    pid_t autograd[TL_LAUNCHERS_MAX - 1];
    uint64_t worker_count, throttled_ns, readings;
};

/* All of them are counted, and the first TL_WORKERS_MAX are read. */
void tl_usage_set_workers(const pid_t *workers, size_t count);
/* Fills in what the job, its workers and its cgroup gained since the last call. */
void tl_usage_read(struct tl_usage *usage, pid_t sampled_thread, struct tl_frame_host *gained);

#endif
