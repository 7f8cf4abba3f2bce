/* capture/sender.h: the thread that sends the queue to the agent, passes on
 * the agent's pause commands, and ticks the controller. No thread of the job's waits on the agent's
 * socket. Whenever the connection is lost, the thread connects again. In a job that uses NCCL, a
 * second thread keeps up the heartbeat while the first is held in the GPU's libraries. Threading:
 * the owner calls tl_sender_start and later tl_sender_finish. In between, the struct belongs to the
 * threads. */
#ifndef TL_CAPTURE_SENDER_H
#define TL_CAPTURE_SENDER_H
#include <pthread.h>

#include "capture/gpu_backend.h"
#include "capture/ipc/hello.h"
#include "capture/ipc/wire.h"
#include "capture/queue.h"

/* The owner fills in the first group of fields and zeroes the rest. It never frees the struct,
 * since a thread that is stuck may outlive tl_sender_finish. */
struct tl_sender {
    char *agent; /* The socket's path. */
    struct tl_queue *queue;
    const struct tl_gpu_backend *backend;
    struct tl_hello hello;

    pthread_t thread;
    pthread_mutex_t sending; /* Its holder counts as the sender thread, and owns what follows. */
    struct tl_frame_progress progress; /* The last that the controller gave. */
    struct tl_wire wire;
    struct tl_frame_gpu gpus[TL_FRAME_GPUS_MAX];
    uint64_t gpus_known, gpus_sent; /* One bit for each GPU's index. */
    size_t codes_sent, collectives_sent, scopes_sent,
        facts_sent; /* On this connection. The last is in bytes. */

    uint8_t status; /* The process's exit status. Set it before tl_sender_finish. */
};

bool tl_sender_start(struct tl_sender *sender); /* False if no thread could be started. */
/* Gives the thread two seconds to send what is left. Returns how many launches were not sent. */
uint64_t tl_sender_finish(struct tl_sender *sender);

#endif
