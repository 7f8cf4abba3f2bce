/* import/event_spill.h: holds the events and blobs of imported files in an unnamed temporary file,
 * from reading until reducing. import/launch_spill.h does the same for launches.
 *
 * Ownership: the caller owns the struct and must close it. Messages are copied.
 * Threading: one caller at a time. Calls block on the disk. */
#ifndef TL_IMPORT_EVENT_SPILL_H
#define TL_IMPORT_EVENT_SPILL_H
#include "trace/reduce/reducer.h"

/* Zero it to start. The file is created by the first add. */
struct tl_event_spill {
    int fd;
    uint64_t size_bytes; /* The offset at which the next message will go. */
    enum tl_status rc;   /* The first failure, after which nothing is added. */
    struct tl_err err;
};

/* Appends an event or a blob. The caller checks `rc` afterwards. */
void tl_event_spill_add(struct tl_event_spill *spill, const ProtobufCMessage *message);
/* Gives the reducer the messages between two offsets, with `shift_ns` added to the events'
 * times. Stacks of idle time get `source`, which was not known when they were added. */
enum tl_status tl_event_spill_reduce(const struct tl_event_spill *spill, uint64_t from,
                                     uint64_t until, int64_t shift_ns, ProtobufCBinaryData source,
                                     struct tl_reducer *reducer, struct tl_err *err);
void tl_event_spill_close(struct tl_event_spill *spill);
#endif
