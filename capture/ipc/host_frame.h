/* capture/ipc/host_frame.h: the payloads of TL_FRAME_HOST and TL_FRAME_STACK in frame.h.
 *
 * Both hold samples. A sample is a tl_frame_sample, then a uint16_t for each of its Python frames,
 * innermost first, and then the source text of the line that made the native call, with a NUL.
 * Within a payload, Python frames are numbered from 0 as they first come. A new number is followed
 * by the line, as a uint32_t, and by the file and the function, each with a NUL.
 *
 * Threading: there are only types here. */
#ifndef TL_CAPTURE_IPC_HOST_FRAME_H
#define TL_CAPTURE_IPC_HOST_FRAME_H
#include <stdint.h>

enum { TL_FRAME_DEPTH_MAX = 192, TL_FRAME_GENERATIONS = 3 };

enum tl_frame_gpu_state { TL_FRAME_GPU_UNKNOWN, TL_FRAME_GPU_IDLE, TL_FRAME_GPU_BUSY };

enum tl_frame_sample_flag {
    TL_FRAME_COLLECTING = 1, /* Python's garbage collector was running. */
    TL_FRAME_REPEATS = 2,    /* The thread was in the same call at the sample before. */
};

struct tl_frame_sample {
    uint32_t length_ns; /* The time that it stands for. */
    uint8_t gpu, flags;
    uint16_t depth; /* 0 if the GPU was busy, or the stack could not be read. */
};

/* As tl_process_time in model/host_time.h. */
struct tl_frame_process_time {
    uint64_t cpu_ns, cpu_wait_ns, io_wait_ns, major_faults;
};

/* What the counters gained in the time of the samples. */
struct tl_frame_host {
    uint64_t start_ns, length_ns;
    /* The samples up to the last end of a step, or the last that found the GPU busy. */
    uint64_t progressed_bytes;
    struct tl_frame_process_time job, workers;
    uint64_t worker_count, throttled_ns;
    uint64_t collections[TL_FRAME_GENERATIONS], collecting_ns;
    uint64_t allocator_retries;
    uint64_t peak_memory_bytes; /* Since the process began. */
};

#endif
