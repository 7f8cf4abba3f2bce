/* capture/host/source_text.h: reads lines of the job's Python files. A native call such as item()
 * has no frame, and only its line's text tells what it is. The text goes no further than the agent.
 * Threading: one caller at a time for each cache. */
#ifndef TL_CAPTURE_HOST_SOURCE_TEXT_H
#define TL_CAPTURE_HOST_SOURCE_TEXT_H
#include <stdint.h>

enum { TL_SOURCE_TEXTS_MAX = 2048 };

/* A cache. Zero it to start. */
struct tl_source_texts {
    struct tl_source_text {
        uint64_t key;
        char text[184];
    } slots[TL_SOURCE_TEXTS_MAX];
};

/* The start of a line, without its indent or comment, or "". It lasts until the next call. */
const char *tl_source_text(struct tl_source_texts *texts, const char *file, uint32_t line);

#endif
