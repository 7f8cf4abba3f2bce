/* tests/fakes/fakes.h: a fake GPU for the end-to-end tests. driver.c stands in for libcuda and
 * cupti.c for libcupti. A test's job drives both through gpu.py.
 * Threading: any thread may submit work, but only one may use the graph. */
#ifndef TL_TESTS_FAKES_FAKES_H
#define TL_TESTS_FAKES_FAKES_H
#include <stdbool.h>
#include <stdint.h>

enum fake_kind { FAKE_KERNEL, FAKE_COPY, FAKE_MEMSET };

struct fake_work {
    const char *name;
    uint64_t start_ns;                    /* 0 to follow the work before it. */
    uint64_t duration_ns, bytes, idle_ns; /* idle_ns adds to the 1 µs pause after each. */
    void *function, **parameters;         /* As for cuLaunchKernel. */
    uint32_t kind, grid, block, stream, gpu, registers;
};

/* In driver.c. Runs `work` `count` times on a simulated clock, and returns at once. Work with
 * neither a start nor a duration is reported without times. */
void fake_set_busy(bool busy); /* What a query of the default stream finds. */
void fake_submit(const struct fake_work *work, uint64_t count);
/* cupti.c sets these two, to hear of each launch and of each call of cuDriverGetVersion. */
extern void (*_Atomic fake_tracer)(const struct fake_work *work);
extern void (*_Atomic fake_on_version_call)(void);
extern _Atomic bool fake_hung; /* cuCtxSynchronize then waits. */
extern _Atomic int fake_error; /* What cuStreamQuery gives, if it is not 0. */

/* In cupti.c. Adds to CUPTI's count of dropped records, or makes reading that count fail. */
void fake_drop(uint64_t records);
void fake_break_drop_count(void);
/* While it `keeps` them, CUPTI returns no full buffers. With an old release in FAKE_CUPTI_VERSION,
 * it aborts where that release could crash or deadlock. */
void fake_keep_buffers(bool keeps);
void fake_stale_names(void);  /* From now on, every kernel's record has the name "unloaded". */
void fake_hold_flushes(void); /* From now on, no flush returns. */
/* While the GPU is hung, no work ends. Attaching or detaching CUPTI aborts the process wherever a
 * real job could deadlock: while hung, in a graph capture, or on a thread named "tlens". */
void fake_hang(bool hung);
bool fake_is_attached(void);
/* While `capturing`, work does not run but becomes the nodes of a graph. There is one graph. */
void fake_capture(bool capturing);
void fake_end_capture_as_child(void); /* As if the nodes were put in a child graph. */
void fake_replay(uint64_t times);
#endif
