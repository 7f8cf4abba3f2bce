/* import/host_event.h: one named, timed event on a CPU thread of an imported trace, in a form that
 * is the same for all file formats.
 *
 * Ownership: the name is borrowed.
 * Threading: any thread. It is a plain value. */
#ifndef TL_IMPORT_HOST_EVENT_H
#define TL_IMPORT_HOST_EVENT_H
#include <stdint.h>

#define TL_HOST_UNTIMED UINT64_MAX /* For a start or a duration that the file does not give. */

struct tl_host_event {
    const char *name;
    uint32_t thread;                /* Any number that tells the thread from the others. */
    uint64_t start_ns, duration_ns; /* As the file has them. */
};

#endif
