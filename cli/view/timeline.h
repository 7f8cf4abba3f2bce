/* cli/view/timeline.h: raw launches in Chrome's trace format, as torch.profiler writes it and
 * Perfetto reads it. A source is a process there, and a GPU's stream a thread. */
#ifndef TL_CLI_VIEW_TIMELINE_H
#define TL_CLI_VIEW_TIMELINE_H
#include "base/map.h"
#include "proto/messages.h"

/* Starts zeroed, apart from the first four. */
struct tl_timeline {
    struct tl_arena *arena;
    const tl_run *run; /* With the sources that are wanted. */
    const tl_filter *filter;
    struct tl_buf *out;
    uint64_t base_ns, launches;
    size_t process;
    struct tl_map codes, tags, threads;
};

void tl_timeline_start(struct tl_timeline *timeline);
/* Keeps the codes and tags of the first page. */
void tl_timeline_learn(struct tl_timeline *timeline, const tl_launches_response *page);
bool tl_timeline_add(struct tl_timeline *timeline,
                     const tl_launches_part *part); /* False if it is damaged. */
void tl_timeline_end(struct tl_timeline *timeline);
#endif
