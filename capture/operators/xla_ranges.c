/* A job compiles many operations that it runs once. So an operation enters the table of operators
 * only when it launches in a trace, or becomes a node of a CUDA graph. */
#include "capture/operators/xla_ranges.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "capture/operators/table.h"

enum { DEPTH_MAX = 32, NAME_BYTES_MAX = 1000, LINES_BYTES_MAX = 1000, KEPT_BYTES_MAX = 16 << 20 };

struct tl_xla_operation {
    char *text, *lines;
    _Atomic uint32_t number;
};

static atomic_size_t kept_bytes;
static atomic_uint compiles; /* Under way, on all threads. */

static _Thread_local struct {
    struct tl_xla_operation *stack[DEPTH_MAX], *registered_last;
    unsigned depth, compile_depth; /* The second is 0 unless this thread compiles. */
    bool has_kernel;
} self;

static char *keep(const char *text, size_t bytes_max)
{
    size_t size_bytes = strnlen(text, bytes_max) + sizeof(struct tl_xla_operation);
    return atomic_fetch_add(&kept_bytes, size_bytes) < KEPT_BYTES_MAX ? strndup(text, bytes_max)
                                                                      : NULL;
}

/* The lines are a tree of stacks, outermost frames first, so a long one is cut at its start. */
static void keep_lines(struct tl_xla_operation *operation, const char *lines)
{
    size_t length = strlen(lines);
    const char *tail =
        length > LINES_BYTES_MAX ? strchr(lines + length - LINES_BYTES_MAX, '\n') : lines;
    operation->lines = tail != NULL ? keep(tail, LINES_BYTES_MAX) : NULL;
}

struct tl_xla_operation *tl_xla_ranges_register(const char *text)
{
    if (strncmp(text, "Thunk:#", strlen("Thunk:#")) != 0) {
        if (self.registered_last != NULL && strncmp(text, "\n- ", strlen("\n- ")) == 0) {
            keep_lines(self.registered_last, text);
            self.registered_last = NULL;
        }
        return NULL;
    }
    struct tl_xla_operation *operation = calloc(1, sizeof *operation);
    if (operation != NULL && (operation->text = keep(text, NAME_BYTES_MAX)) == NULL) {
        free(operation);
        operation = NULL;
    }
    return self.registered_last = operation;
}

static struct tl_xla_operation *current(void)
{
    return self.depth > 0 && self.depth <= DEPTH_MAX ? self.stack[self.depth - 1] : NULL;
}

void tl_xla_ranges_push(struct tl_xla_operation *operation)
{
    if (self.depth < DEPTH_MAX)
        self.stack[self.depth] = operation != NULL ? operation : current();
    self.depth++;
    self.has_kernel &= operation == NULL;
}

void tl_xla_ranges_push_text(const char *text)
{
    tl_xla_ranges_push(NULL);
    if (self.compile_depth == 0 && strncmp(text, "XlaCompile:", strlen("XlaCompile:")) == 0) {
        self.compile_depth = self.depth;
        compiles++;
    }
}

/* The autotuner launches from a pool of threads, and never under the name of an operation. */
bool tl_xla_ranges_are_autotuning(void)
{
    return compiles > 0 && current() == NULL;
}

void tl_xla_ranges_pop(void)
{
    if (self.compile_depth > 0 && self.compile_depth == self.depth) {
        self.compile_depth = 0;
        compiles--;
    }
    self.depth -= self.depth > 0;
}

static uint32_t number_of(const struct tl_xla_operation *operation)
{
    bool is_new = false;
    uint32_t call_site = 0;
    if (operation->lines != NULL)
        call_site = tl_call_site_number((uintptr_t)operation * 0x9e3779b97f4a7c15U, &is_new);
    if (is_new)
        tl_call_site_describe(call_site, operation->lines);
    return tl_operator_number(
        (struct tl_known_operator){.text = operation->text, .caller = "", .call_site = call_site});
}

struct tl_operator_note tl_xla_ranges_note_launch(bool is_kernel)
{
    struct tl_xla_operation *operation = current();
    if (operation == NULL)
        return (struct tl_operator_note){0};
    if (operation->number == 0)
        operation->number = number_of(operation);
    struct tl_operator_note note = {.number = operation->number & INT32_MAX,
                                    .is_first = is_kernel && !self.has_kernel};
    self.has_kernel |= is_kernel;
    return note;
}
