/* After a fatal error no launch ends, so the first that did not is the likeliest cause. */
#include "capture/fault.h"

#include <stdio.h>

#include "capture/variants.h"

void tl_fault_name_kernels(struct tl_fault *fault, struct tl_queue *queue,
                           const struct tl_launch_stats *stats)
{
    tl_queue_lock(queue);
    struct tl_frame_progress progress = stats->progress;
    tl_queue_unlock(queue);
    struct tl_queue_view view = tl_queue_peek(queue, 0);
    uint32_t last = progress.unfinished > 0 ? progress.last_queued : progress.finished;
    fault->unfinished = progress.unfinished;
    if (progress.unfinished == 0)
        tl_variants_name_last(fault->first, sizeof fault->first);
    else if (progress.running < view.code_count)
        snprintf(fault->first, sizeof fault->first, "%s", view.codes[progress.running].name);
    if (progress.unfinished + progress.finished_ns > 0 && last < view.code_count)
        snprintf(fault->last, sizeof fault->last, "%s", view.codes[last].name);
}
