/* capture/host/sample_writer.h: encodes samples of the job's Python stack for the agent, in the
 * format of capture/ipc/host_frame.h.
 * Threading: one caller at a time for each writer. */
#ifndef TL_CAPTURE_HOST_SAMPLE_WRITER_H
#define TL_CAPTURE_HOST_SAMPLE_WRITER_H
#include "capture/host/python_memory.h"
#include "capture/host/source_text.h"

enum {
    TL_SAMPLE_BYTES_MAX = 128 << 10, /* The deepest stack, if all its frames are new. */
    TL_SAMPLES_BYTES_MAX = 3 * TL_SAMPLE_BYTES_MAX,
    TL_FRAMES_KNOWN_MAX = 2048,
};

struct tl_packed_samples {
    size_t size_bytes;
    uint8_t data[TL_SAMPLES_BYTES_MAX];
};

struct tl_sample_writer {
    struct tl_python_reader reader;
    struct tl_source_texts *texts; /* NULL to leave source text out. */
    struct tl_packed_samples *out;
    size_t known_count, numbered_count;
    struct tl_known_frame {
        struct tl_running_frame frame; /* Its code is 0 if the slot is free. */
        int32_t number;                /* -1 if it cannot be described. */
        uint32_t described_at;         /* In `out`. */
    } known[2 * TL_FRAMES_KNOWN_MAX];
};

/* Empties `out`, and borrows it until the next call. */
void tl_sample_writer_begin(struct tl_sample_writer *writer, struct tl_packed_samples *out);
/* The writer must not be full. It sets the sample's depth. */
void tl_sample_writer_add(struct tl_sample_writer *writer, struct tl_frame_sample sample,
                          const struct tl_running_stack *stack);
bool tl_sample_writer_is_full(const struct tl_sample_writer *writer);

#endif
