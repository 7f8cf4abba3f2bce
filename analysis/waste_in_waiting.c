/* The rules of `tlens why` (waste_rules.h) that find time lost in copies, or while the GPU waits.
 * Without samples of the host, only kernels hint at what the host was doing, so the savings are
 * given as bounds and not as estimates. */
#include <math.h>
#include <string.h>

#include "analysis/hardware.h"
#include "analysis/host/text.h"
#include "analysis/thresholds.h"
#include "analysis/waste_rules.h"
#include "model/causes.h"

#define SAY(...) tl_arena_printf(w->arena, __VA_ARGS__)

static void claim_idle(struct tl_waste_context *w, double most_ns, struct tl_found_waste found)
{
    found.saving_ns = fmin(w->idle_ns, most_ns);
    found.bound = TL_AT_MOST;
    if (tl_waste_add(w, found))
        w->idle_ns -= found.saving_ns;
}

static const char *count_text(const struct tl_waste_context *w, double count)
{
    return w->steps > 0 ? SAY("%.0f a step", count / w->steps) : SAY("%.0f in all", count);
}

static bool is_pageable(const void *user, const tl_operator *op,
                        const struct tl_kernel_total *kernel)
{
    (void)user, (void)op;
    return kernel->is_copy && strstr(kernel->name, "Pageable") != NULL;
}

void tl_waste_in_pageable(struct tl_waste_context *w)
{
    double saving_ns = 0,
           bytes_per_s = tl_hardware_host_bytes_per_s(tl_hardware_model_of(w->view->run));
    for (size_t i = 0; i < w->view->n_sites; i++) {
        const struct tl_view_site *site = w->view->sites[i];
        double bytes = site->size[TL_BY_GRID];
        if (site->kernel->role == TL_ROLE_COPY && strstr(site->kernel->name, "Pageable") != NULL &&
            bytes >= TL_THRESHOLD.waste.large_copy_bytes)
            saving_ns +=
                fmax(0, site->times.total_ns - 1e9 * site->times.launches * bytes / bytes_per_s);
    }
    /* The host waits for such a copy too, so the GPU may also idle less. */
    bool is_host_bound =
        tl_profile_view_idle_ns(w->view) >
        TL_THRESHOLD.verdict.host_bound_idle_share * tl_profile_view_wall_ns(w->view);
    if (saving_ns > 0)
        tl_waste_add(w,
                     (struct tl_found_waste){
                         .saving_ns = saving_ns,
                         .bound = is_host_bound ? TL_AT_LEAST : TL_ESTIMATED,
                         .frees_host = true,
                         .where = tl_waste_main_launcher(w, is_pageable),
                         .what = "in copies from or to pageable memory",
                         .remedy = "Use pinned memory (pin_memory=True) and non_blocking=True."});
}

/* A cause with only a few samples is left out, since its size is not known. */
void tl_waste_on_host(struct tl_waste_context *w)
{
    tl_idle_cause cause = tl_idle_cause_of_kind(w->kind);
    if (w->host.idle_ns[cause] <= TL_THRESHOLD.host.errors_min * w->host.error_ns[cause] ||
        tl_idle_cause_lies_outside(w->view, w->stacks, cause))
        return;
    struct tl_idle_place place =
        tl_idle_place_of(w->arena, w->stacks, cause, (struct tl_idle_stack_list){0}, 0);
    struct tl_idle_text text = tl_idle_text_of(w->arena, &w->view->activity.host, cause, place);
    bool is_bound = w->host.at_most || tl_idle_cause_is_ordinary(cause);
    struct tl_found_waste found = {.saving_ns = fmin(w->idle_ns, w->host.idle_ns[cause]),
                                   .bound = is_bound ? TL_AT_MOST : TL_ESTIMATED,
                                   .frees_host = true,
                                   .line = place.own,
                                   .what = text.what,
                                   .remedy = text.remedy};
    if (tl_waste_add(w, found))
        w->idle_ns -= found.saving_ns;
}

void tl_waste_in_compiles(struct tl_waste_context *w)
{
    if (w->host.is_known)
        return;
    claim_idle(w, w->view->stall_ns,
               (struct tl_found_waste){
                   .what = "while the GPU is idle for compiles in mid-run",
                   .remedy = "`tlens compiles` lists them. Keep values that change out of a "
                             "kernel's constants."});
}

static bool reads_back(const void *user, const tl_operator *op,
                       const struct tl_kernel_total *kernel)
{
    (void)user, (void)op;
    return kernel->is_copy && strstr(kernel->name, "DtoH") != NULL;
}

void tl_waste_in_synchronization(struct tl_waste_context *w)
{
    if (w->host.is_known || w->steps == 0 ||
        w->evidence.read_backs < TL_THRESHOLD.waste.read_backs_min * w->steps)
        return;
    claim_idle(w, w->evidence.read_backs * TL_THRESHOLD.waste.idle_per_read_back_ns,
               (struct tl_found_waste){
                   .where = tl_waste_main_launcher(w, reads_back),
                   .what = SAY("while the GPU is idle after the host reads results back (%s)",
                               count_text(w, w->evidence.read_backs)),
                   .remedy = "Look for .item(), .cpu() or a printed tensor. Read many values at "
                             "once, or less often."});
}

/* Launching explains idle time only if it can explain all of the wall time. */
void tl_waste_in_launches(struct tl_waste_context *w)
{
    double launching_ns = w->evidence.launches * TL_THRESHOLD.waste.host_per_launch_ns;
    if (w->host.is_known || tl_profile_view_wall_ns(w->view) > launching_ns)
        return;
    claim_idle(w, w->idle_ns,
               (struct tl_found_waste){
                   .what = SAY("while the GPU is idle between launches (%s), which are too short "
                               "for the host to keep up",
                               count_text(w, w->evidence.launches)),
                   .remedy = "Capture them in a CUDA graph, fuse them, or use larger batches."});
}

void tl_waste_in_idle(struct tl_waste_context *w)
{
    if (w->host.is_known && !w->host.at_most)
        claim_idle(w, w->host.unexplained_ns - TL_THRESHOLD.host.errors_min * w->host.idle_error_ns,
                   (struct tl_found_waste){
                       .what = "while the GPU is idle, although the host has given it work",
                       .remedy = "Look for another process on the GPU, a stream that waits for an "
                                 "event, or kernels that a trace lacks."});
    else
        claim_idle(w, w->idle_ns,
                   (struct tl_found_waste){
                       .what = "while the GPU is idle, for a reason that its kernels do not show",
                       .remedy = "Look at the data loader, garbage collection and logging."});
}

void tl_waste_in_communication(struct tl_waste_context *w)
{
    tl_waste_add(w, (struct tl_found_waste){
                        .saving_ns = tl_profile_view_exposed_ns(w->view),
                        .bound = TL_AT_MOST,
                        .what = "in communication that nothing overlaps",
                        .remedy = "`tlens regressions` says whether a rank is late. If none is, "
                                  "overlap it with compute."});
}
