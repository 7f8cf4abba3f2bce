/* import/event_spill.c: each record is a struct header followed by the packed message. */
#include "import/event_spill.h"

#include <unistd.h>

#include "base/file.h"

struct header {
    uint32_t is_blob, size_bytes;
};

static enum tl_status failure(struct tl_err *err)
{
    tl_err_errno(err, "use a temporary file in %s (set TMPDIR to move it)", tl_temporary_dir());
    return TL_IO;
}

void tl_event_spill_add(struct tl_event_spill *spill, const ProtobufCMessage *message)
{
    if (spill->rc == TL_OK && spill->size_bytes == 0)
        spill->rc = tl_file_temporary(&spill->fd, &spill->err);
    if (spill->rc != TL_OK)
        return;
    struct header header = {.is_blob = message->descriptor == TL_TYPE(blob),
                            .size_bytes = (uint32_t)protobuf_c_message_get_packed_size(message)};
    struct tl_buf record = {0};
    tl_buf_append(&record, &header, sizeof header);
    tl_message_pack(message, &record);
    if (!tl_file_write_all(spill->fd, record.data, record.size))
        spill->rc = failure(&spill->err);
    spill->size_bytes += record.size;
    tl_buf_free(&record);
}

/* Reads the record at *offset and advances past it. Returns NULL on failure. */
static void *take(const struct tl_event_spill *spill, struct tl_arena *arena, uint64_t *offset)
{
    struct header header;
    if (pread(spill->fd, &header, sizeof header, (off_t)*offset) != sizeof header)
        return NULL;
    void *packed = tl_arena_alloc(arena, header.size_bytes);
    if (pread(spill->fd, packed, header.size_bytes, (off_t)(*offset + sizeof header)) !=
        header.size_bytes)
        return NULL;
    *offset += sizeof header + header.size_bytes;
    return tl_message_unpack(arena, header.is_blob ? TL_TYPE(blob) : TL_TYPE(event), packed,
                             header.size_bytes);
}

enum tl_status tl_event_spill_reduce(const struct tl_event_spill *spill, uint64_t from,
                                     uint64_t until, int64_t shift_ns, ProtobufCBinaryData source,
                                     struct tl_reducer *reducer, struct tl_err *err)
{
    enum tl_status rc = TL_OK;
    while (rc == TL_OK && from < until) {
        struct tl_arena arena = {0};
        ProtobufCMessage *message = take(spill, &arena, &from);
        if (message == NULL) {
            rc = failure(err);
        } else if (message->descriptor == TL_TYPE(blob)) {
            tl_reducer_add_blob(reducer, (tl_blob *)message);
        } else {
            tl_event *event = (tl_event *)message;
            event->start_ns +=
                event->start_ns > 0 || event->idle_stacks != NULL ? (uint64_t)shift_ns : 0;
            if (event->idle_stacks != NULL) {
                event->idle_stacks->end_ns += (uint64_t)shift_ns;
                event->idle_stacks->source = source;
            }
            tl_reducer_add_event(reducer, event);
        }
        tl_arena_free(&arena);
    }
    return rc;
}

void tl_event_spill_close(struct tl_event_spill *spill)
{
    if (spill->size_bytes > 0)
        close(spill->fd);
}
