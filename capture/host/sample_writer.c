/* Frames are known by their addresses. Python may free code and use its address again, so they are
 * forgotten with each payload. */
#include "capture/host/sample_writer.h"

#include <string.h>

#include "capture/ipc/mix.h"

enum { SLOTS = 2 * TL_FRAMES_KNOWN_MAX };

_Static_assert(TL_FRAME_DEPTH_MAX *(sizeof(uint16_t) + sizeof(struct tl_source_line)) + 1024 <
                   TL_SAMPLE_BYTES_MAX,
               "a sample fits");

static void put(struct tl_packed_samples *out, const void *data, size_t size_bytes)
{
    memcpy(out->data + out->size_bytes, data, size_bytes);
    out->size_bytes += size_bytes;
}

static void put_text(struct tl_packed_samples *out, const char *text)
{
    put(out, text, strlen(text) + 1);
}

void tl_sample_writer_begin(struct tl_sample_writer *writer, struct tl_packed_samples *out)
{
    if (writer->known_count > 0)
        memset(writer->known, 0, sizeof writer->known);
    writer->known_count = writer->numbered_count = out->size_bytes = 0;
    writer->out = out;
}

/* Returns NULL, and writes nothing, for a frame that cannot be described. */
static const struct tl_known_frame *put_frame(struct tl_sample_writer *writer,
                                              struct tl_running_frame frame)
{
    size_t slot = tl_mix_slot(tl_mix(0, &frame, sizeof frame), SLOTS);
    while (writer->known[slot].frame.code != 0 &&
           memcmp(&writer->known[slot].frame, &frame, sizeof frame) != 0)
        slot = (slot + 1) % SLOTS;
    struct tl_known_frame *known = &writer->known[slot];
    struct tl_source_line source;
    bool is_new = known->frame.code == 0;
    if (is_new) {
        bool is_described = tl_python_describe(&writer->reader, frame, &source);
        *known = (struct tl_known_frame){
            .frame = frame, .number = is_described ? (int32_t)writer->numbered_count++ : -1};
        writer->known_count++;
    }
    if (known->number < 0)
        return NULL;
    put(writer->out, &(uint16_t){(uint16_t)known->number}, sizeof(uint16_t));
    if (is_new) {
        known->described_at = (uint32_t)writer->out->size_bytes;
        put(writer->out, &source.line, sizeof source.line);
        put_text(writer->out, source.file);
        put_text(writer->out, source.function);
    }
    return known;
}

static const char *file_of(const struct tl_sample_writer *writer,
                           const struct tl_known_frame *known)
{
    return (const char *)writer->out->data + known->described_at + sizeof(uint32_t);
}

/* Some of a tensor's methods, such as norm(), pass through these on their way to native code. */
static bool only_passes_on(const char *file)
{
    return strstr(file, "/torch/_tensor.py") != NULL ||
           strstr(file, "/torch/functional.py") != NULL;
}

static const char *text_of(struct tl_sample_writer *writer, const struct tl_known_frame *known)
{
    uint32_t line;
    memcpy(&line, writer->out->data + known->described_at, sizeof line);
    return tl_source_text(writer->texts, file_of(writer, known), line);
}

void tl_sample_writer_add(struct tl_sample_writer *writer, struct tl_frame_sample sample,
                          const struct tl_running_stack *stack)
{
    uint8_t *head = writer->out->data + writer->out->size_bytes;
    const struct tl_known_frame *innermost = NULL;
    writer->out->size_bytes += sizeof sample;
    sample.depth = 0;
    for (size_t i = 0; sample.gpu != TL_FRAME_GPU_BUSY && i < stack->depth; i++) {
        const struct tl_known_frame *known = put_frame(writer, stack->frames[i]);
        sample.depth = (uint16_t)(sample.depth + (known != NULL));
        if (innermost == NULL && known != NULL && !only_passes_on(file_of(writer, known)))
            innermost = known;
    }
    put_text(writer->out,
             innermost != NULL && writer->texts != NULL ? text_of(writer, innermost) : "");
    memcpy(head, &sample, sizeof sample);
}

bool tl_sample_writer_is_full(const struct tl_sample_writer *writer)
{
    return writer->out->size_bytes > TL_SAMPLES_BYTES_MAX - TL_SAMPLE_BYTES_MAX ||
           writer->known_count > TL_FRAMES_KNOWN_MAX - TL_FRAME_DEPTH_MAX;
}
