/* trace/host/classify.h: tells from a Python stack why the GPU waits. The rules know the files and
 * functions of common libraries, and no particular job.
 * Threading: one caller at a time for each classifier. */
#ifndef TL_TRACE_HOST_CLASSIFY_H
#define TL_TRACE_HOST_CLASSIFY_H
#include "base/map.h"
#include "model/host_time.h"

struct tl_host_stack {
    tl_stack_frame *
        *frames; /* Outermost first. The innermost has its line's text, if that is known. */
    size_t count;
};

/* What is known besides the stack. */
struct tl_host_evidence {
    bool is_collecting; /* Python's garbage collector was running. */
    bool is_long;       /* The thread stays in this one call for many milliseconds at a time. */
    bool saw_retries;   /* The allocator ran out of memory around that time, and freed its cache. */
    bool saw_planning;  /* Another stack of that time is one of compiling or planning. */
};

/* Remembers the frames that it has seen, since a job's stacks share most of theirs. Zero it to
 * start. It grows with each new function. */
struct tl_classifier {
    struct tl_map kinds;
    struct tl_arena arena;
};

/* Never TL_IDLE(CPU), which no stack shows. */
tl_idle_cause tl_classify_idle(struct tl_classifier *classifier, struct tl_host_stack stack,
                               struct tl_host_evidence evidence);
void tl_classifier_free(struct tl_classifier *classifier);

/* Whether a file is neither Python's own nor an installed package's. A frame without a
 * file, such as an operator, is not the user's. */
bool tl_is_users_file(const char *file);

#endif
