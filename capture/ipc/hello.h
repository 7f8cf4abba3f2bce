/* capture/ipc/hello.h: builds the payload of a HELLO frame, in which a process tells the agent who
 * it is. The struct holds copies of all its strings.
 * Threading: one caller at a time for each struct. */
#ifndef TL_CAPTURE_IPC_HELLO_H
#define TL_CAPTURE_IPC_HELLO_H
#include <stdbool.h>
#include <stddef.h>

#include "capture/ipc/frame.h"

struct tl_hello {
    struct tl_frame_hello head;
    char strings[32 << 10];
    size_t size_bytes;
};

/* Makes a new source id, and notes the allowed variables, the host, the user and the command. */
void tl_hello_init(struct tl_hello *hello);
/* Adds NCCL_*, TORCH* and TRITON_*, with any value that may be a secret masked. */
void tl_hello_add_settings(struct tl_hello *hello);
/* Whether the variable is set to anything but "" and "0". */
bool tl_switch_is_set(const char *variable);
/* Whether the user has opted out of tracing with TLENS_OFF. */
bool tl_tracing_is_off(void);
/* A hash of the environment variable that names the run, and so the same in all its ranks. */
uint64_t tl_hello_run_hash(void);
/* Adds "name=value". A string that does not fit is left out. */
void tl_hello_add(struct tl_hello *hello, const char *name, const char *value);
void tl_hello_add_number(struct tl_hello *hello, const char *name, unsigned long value);

#endif
