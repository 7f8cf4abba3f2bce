/* All stacks have the same outer frames, as those of a model's layers do. */
#include "bench/host_frames.h"

#include "base/buf.h"
#include "bench/workload.h"
#include "capture/ipc/host_frame.h"

#define LIBRARY "/opt/venv/lib/python3.12/site-packages/"

enum { SAMPLES = 200, OUTER_FRAMES = 30, LINES = 40 };

struct payload {
    struct tl_buf samples;
    uint16_t numbers[OUTER_FRAMES + LINES]; /* Each frame's, plus one; 0 until it has come. */
    uint16_t count;
};

static void put_text(struct payload *out, const char *text)
{
    tl_buf_append(&out->samples, text, strlen(text) + 1);
}

/* Frame 0 is the outermost, and the only one in the user's own file. */
static void put_frame(struct payload *out, uint32_t frame)
{
    bool is_new = out->numbers[frame] == 0;
    if (is_new)
        out->numbers[frame] = ++out->count;
    tl_buf_append(&out->samples, &(uint16_t){(uint16_t)(out->numbers[frame] - 1)},
                  sizeof(uint16_t));
    if (!is_new)
        return;
    tl_buf_append(&out->samples, &(uint32_t){100 + frame}, sizeof(uint32_t));
    put_text(out, frame == 0             ? "/job/finetune.py"
                  : frame < OUTER_FRAMES ? LIBRARY "torch/nn/modules/module.py"
                                         : LIBRARY "transformers/models/llama/modeling_llama.py");
    put_text(out, "forward");
}

bool tl_host_frame_send(struct tl_wire *wire, uint64_t start_ns)
{
    struct payload out = {0};
    uint64_t seed = start_ns;
    for (int i = 0; i < SAMPLES; i++) {
        bool is_idle = tl_random_uniform(&seed) < 0.5;
        struct tl_frame_sample sample = {.length_ns = TL_HOST_FRAME_NS / SAMPLES,
                                         .gpu = is_idle ? TL_FRAME_GPU_IDLE : TL_FRAME_GPU_BUSY,
                                         .depth = is_idle ? OUTER_FRAMES + 1 : 0};
        tl_buf_append(&out.samples, &sample, sizeof sample);
        if (is_idle)
            put_frame(&out,
                      OUTER_FRAMES + (uint32_t)((LINES - 1) * tl_random_uniform(&seed) + 0.5));
        for (uint32_t frame = OUTER_FRAMES; is_idle && frame-- > 0;)
            put_frame(&out, frame);
        put_text(&out, is_idle ? "hidden_states = residual + hidden_states" : "");
    }
    struct tl_frame_host head = {.start_ns = start_ns,
                                 .length_ns = TL_HOST_FRAME_NS,
                                 .progressed_bytes = out.samples.size,
                                 .job.cpu_ns = TL_HOST_FRAME_NS};
    bool sent =
        tl_wire_send(wire, TL_FRAME_HOST, &head, sizeof head, out.samples.data, out.samples.size);
    tl_buf_free(&out.samples);
    return sent;
}
