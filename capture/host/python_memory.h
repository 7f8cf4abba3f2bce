/* capture/host/python_memory.h: reads a Python thread's stack from another thread, without the
 * interpreter's lock, a signal or ptrace. The thread runs on meanwhile and never notices.
 * Threading: one caller at a time for each reader. */
#ifndef TL_CAPTURE_HOST_PYTHON_MEMORY_H
#define TL_CAPTURE_HOST_PYTHON_MEMORY_H
#include <stdbool.h>
#include <stddef.h>

#include "capture/ipc/host_frame.h"

/* Where this Python keeps things, as offsets in bytes. _layout.py finds them, and has the same
 * fields. */
struct tl_python_layout {
    uint64_t top;      /* In a thread's state: its innermost frame, or else what points to that. */
    int64_t top_inner; /* In the second case, where that frame is within it. Otherwise -1. */
    uint64_t code, previous, instruction;        /* In a frame. */
    uint64_t file, name, first_line, line_table; /* In a code object. */
    uint64_t bytecode; /* The same; 0 in Python 3.10, whose frames hold an instruction's index. */
    uint64_t ascii_text, other_text; /* In a string. */
    uint64_t code_type;              /* An address. */
};

enum { TL_BLOCK_BYTES = 2048, TL_LINE_TABLE_BYTES_MAX = 64 << 10 };

/* Set the first two. `fd` is /proc/self/mem. */
struct tl_python_reader {
    const struct tl_python_layout *layout;
    int fd;
    uint64_t root;     /* The outermost code of the last stack that was read. */
    uint64_t block_at; /* The address of which `block` is a copy, or 0. */
    uint8_t block[TL_BLOCK_BYTES], line_table[TL_LINE_TABLE_BYTES_MAX];
};

struct tl_running_frame {
    uint64_t code, instruction;
};

struct tl_running_stack {
    struct tl_running_frame frames[TL_FRAME_DEPTH_MAX]; /* Innermost first. */
    size_t depth;
};

struct tl_source_line {
    uint32_t line;
    char file[512], function[128]; /* In UTF-8. */
};

/* The depth is 0 if the stack could not be read. A deeper stack loses its outermost frames. */
void tl_python_read_stack(struct tl_python_reader *reader, uint64_t thread_state,
                          struct tl_running_stack *stack);
/* False for a frame of the interpreter's own, and for one that had ended as it was read. */
bool tl_python_describe(struct tl_python_reader *reader, struct tl_running_frame frame,
                        struct tl_source_line *out);

#endif
