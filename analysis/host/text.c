/* Each cause has fixed words, and the counters add what bears on its remedy. */
#include "analysis/host/text.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define SAY(...) tl_arena_printf(arena, __VA_ARGS__)

static const struct tl_idle_text TEXTS[TL_IDLE_CAUSES] = {
    [TL_IDLE(PYTHON)] = {"for Python that launches nothing",
                         "Do less there, or do it in another process."},
    [TL_IDLE(LAUNCHES)] = {"for launches, which the host makes more slowly than they run",
                           "Capture them in a CUDA graph, fuse them, or use larger batches."},
    [TL_IDLE(DATA_LOADER)] = {"for the data loader",
                              "Raise num_workers, or make loading a sample cheaper."},
    [TL_IDLE(SYNCHRONIZATION)] = {"for the host to read results back",
                                  "Read many values at once, or less often."},
    [TL_IDLE(GARBAGE_COLLECTION)] = {"for Python's garbage collector",
                                     "Call gc.freeze() after start-up, or collect less often."},
    [TL_IDLE(
        COMPILES)] = {"for kernels to be compiled or planned",
                      "That is done anew for each new shape. Pad to a few sizes, or use a back "
                      "end that needs no plan."},
    [TL_IDLE(IO)] = {"for checkpoints or other I/O", "Do it less often, or in the background."},
    [TL_IDLE(ALLOCATOR)] = {"for the allocator to free and allocate memory",
                            "Leave empty_cache() out of the loop, use less memory, or set "
                            "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    [TL_IDLE(CPU)] = {"for a host that has too little CPU",
                      "Give the job more CPUs, or run less beside it."},
};

static const char ATTENTION_REMEDY[] =
    "cuDNN's attention plans anew for each length. Pad to a few lengths, or call "
    "torch.backends.cuda.enable_cudnn_sdp(False).";

static const char *detail_of(struct tl_arena *arena, const struct tl_host_time *host,
                             tl_idle_cause cause)
{
    double sampled_ns = fmax(1, (double)host->sampled_ns), seconds = sampled_ns / 1e9;
    double workers = round((double)host->worker_ns / sampled_ns);
    double throttled = (double)host->throttled_ns / sampled_ns;
    if (cause == TL_IDLE(DATA_LOADER) && workers > 0)
        return SAY("%.0f worker%s", workers, workers > 1 ? "s" : "");
    if (cause == TL_IDLE(GARBAGE_COLLECTION) && host->collections[TL_GENERATIONS - 1] > 0)
        return SAY("%.0f full collections a minute",
                   ceil(60 * (double)host->collections[TL_GENERATIONS - 1] / seconds));
    if (cause == TL_IDLE(ALLOCATOR) && host->allocator_retries > 0)
        return SAY("%.0f retries a minute", ceil(60 * (double)host->allocator_retries / seconds));
    if (cause == TL_IDLE(CPU) && throttled >= 0.01)
        return SAY("throttled by its CPU limit %.0f %% of the time", 100 * throttled);
    return "";
}

struct tl_idle_text tl_idle_text_of(struct tl_arena *arena, const struct tl_host_time *host,
                                    tl_idle_cause cause, struct tl_idle_place place)
{
    /* For the other causes, the innermost line is always the same one of a library's. */
    bool inner_matters = cause == TL_IDLE(COMPILES) || cause == TL_IDLE(PYTHON) ||
                         cause == TL_IDLE(SYNCHRONIZATION) || cause == TL_IDLE(IO);
    const char *own = tl_stack_frame_text(arena, place.own),
               *detail = detail_of(arena, host, cause);
    const char *inner = tl_stack_frame_text(arena, inner_matters ? place.inner : NULL);
    struct tl_strings facts = {0};
    if (*own != '\0')
        tl_strings_push(arena, &facts,
                        *inner != '\0' ? SAY("%s, in %s at %s", own, place.inner->function, inner)
                                       : own);
    if (*detail != '\0')
        tl_strings_push(arena, &facts, detail);
    bool plans_attention = cause == TL_IDLE(COMPILES) && place.inner != NULL &&
                           strstr(place.inner->function, "attention") != NULL;
    return (struct tl_idle_text){
        .what =
            SAY("while the GPU waits %s%s%s%s", TEXTS[cause].what, facts.count > 0 ? " (" : "",
                tl_text_join(arena, facts.items, facts.count, ", "), facts.count > 0 ? ")" : ""),
        .remedy = plans_attention ? ATTENTION_REMEDY : TEXTS[cause].remedy};
}
