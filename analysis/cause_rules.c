/* Each rule compares the evidence of the two sides. A rule may know how a library names its
 * kernels, but none knows a particular job. */
#include "analysis/cause_rules.h"

#include <math.h>
#include <string.h>

#include "analysis/kernel_causes.h"
#include "analysis/thresholds.h"
#include "base/text.h"
#include "model/names.h"

#define KIND(name) TL_PB(CAUSE__KIND__##name)
#define SAY(...) tl_arena_printf(e->arena, __VA_ARGS__)

#define MULTIPLYING (TL_COST_BIT(TL_CLASS_MATMUL) | TL_COST_BIT(TL_CLASS_ATTENTION))
#define MEMORY_BOUND (TL_COST_ALL_CLASSES & ~MULTIPLYING)

double tl_cost_sum(const struct tl_cause_context *e, unsigned buckets)
{
    double sum_ns = 0;
    for (unsigned bucket = 0; bucket < TL_COST_BUCKETS; bucket++)
        sum_ns += buckets & TL_COST_BIT(bucket) ? e->buckets_ns[bucket] : 0;
    return sum_ns;
}

/* Whether the evidence is enough for the time in the buckets that the rule claims. */
static bool accounts_for(const struct tl_cause_context *e, double evidence_ns)
{
    return evidence_ns >= TL_THRESHOLD.causes.evidence_share_min * tl_cost_sum(e, e->claimed);
}

const char *tl_cause_kernel_name(const struct tl_cause_context *e, const char *name)
{
    enum { NAME_BYTES_MAX = 80 };
    struct tl_strings names = {0};
    tl_strings_push(e->arena, &names, name);
    tl_names_shorten(e->arena, &names);
    return SAY("%s%s", tl_text_clip(e->arena, names.items[0], NAME_BYTES_MAX),
               strlen(names.items[0]) > NAME_BYTES_MAX ? "..." : "");
}

static const char *counts_text(const struct tl_cause_context *e, double was, double now)
{
    double steps = fmax(1, e->c->work.steps);
    int decimals = fabs(now - was) / steps < 1 ? 2 : 0; /* Whole numbers could read "1 → 1". */
    return SAY("%.*f → %.*f%s", decimals, was / steps, decimals, now / steps,
               e->c->work.steps > 0 ? " a step" : "");
}

/* The kernel in the claimed classes whose entry in `times_ns`, times `sign`, is largest. NULL if
 * none is positive. */
static const struct tl_view_kernel *largest(const struct tl_cause_context *e,
                                            const struct tl_profile_view *side,
                                            const double *times_ns, double sign)
{
    const struct tl_view_kernel *found = NULL;
    for (size_t i = 0; i < side->n_kernels; i++) {
        const struct tl_view_kernel *kernel = side->kernels[i];
        if ((e->claimed & TL_COST_BIT(kernel->type.class)) && sign * times_ns[i] > 0 &&
            !tl_comparison_is_chosen_by_size(e->c, kernel) &&
            (found == NULL || sign * times_ns[i] > sign * times_ns[found->index]))
            found = kernel;
    }
    return found;
}

unsigned tl_cost_idle_for_launches(const struct tl_cause_context *e)
{
    double most_ns = (e->now.launches - e->was.launches) * TL_THRESHOLD.causes.idle_per_launch_ns;
    return e->buckets_ns[TL_COST_IDLE] > 0 && e->buckets_ns[TL_COST_IDLE] <= most_ns
               ? TL_COST_BIT(TL_COST_IDLE)
               : 0;
}

/* Grids grew by more than the work that the job states. */
static const char *padding(struct tl_cause_context *e)
{
    double grown = e->c->work.seen_size / e->c->work.size;
    if (grown < 1.05 || !accounts_for(e, (grown - 1) * e->c->base_compute_ns))
        return NULL;
    return SAY("from tensors that are %.2f× as large for the work that the job states. Look for "
               "more padding; batch by length, or pack the sequences.",
               grown);
}

static const char *layout(struct tl_cause_context *e)
{
    double converting_ns = e->now.conversion_ns - e->was.conversion_ns;
    bool left_channels_last = e->now.channels_last_ns < e->was.channels_last_ns / 4 &&
                              e->was.channels_last_ns > 0.05 * e->c->base_compute_ns;
    if (converting_ns < e->cost_min_ns || !(left_channels_last || accounts_for(e, converting_ns)))
        return NULL;
    return "from the memory layout: tensors are converted between NCHW and NHWC around "
           "convolutions. Keep the model and its inputs in torch.channels_last.";
}

/* Looks for matmuls in a wider type, then for matmuls that lost their tensor cores, and then for
 * other kernels in a wider type. */
static const char *precision(struct tl_cause_context *e)
{
    static const char *const NAMES[TL_PRECISIONS] = {"",     "8 bits", "16 bits",
                                                     "TF32", "FP32",   "FP64"};
    static const char *const REMEDIES[TL_PRECISIONS] = {
        [TL_PRECISION_UNKNOWN] = "Allow TF32, or use BF16.",
        [TL_PRECISION_8_BIT] = "Check that quantization is still on.",
        [TL_PRECISION_16_BIT] = "Check the model's dtype, and autocast.",
        [TL_PRECISION_TF32] = "Allow TF32 again, through the matmul precision.",
        [TL_PRECISION_FP32] = "Look for a float64 tensor, as from NumPy."};
    enum tl_precision was = tl_main_precision(e->was.matmul_ns);
    enum tl_precision now = tl_main_precision(e->now.matmul_ns);
    bool memory_widened = tl_main_precision(e->now.other_ns) > tl_main_precision(e->was.other_ns) &&
                          tl_main_precision(e->was.other_ns) != TL_PRECISION_UNKNOWN;
    if (!memory_widened && was != TL_PRECISION_16_BIT)
        e->claimed = MULTIPLYING;
    bool lost_cores = accounts_for(e, e->now.no_tensor_cores_ns - e->was.no_tensor_cores_ns) &&
                      e->now.no_tensor_cores_ns > 2 * e->was.no_tensor_cores_ns;
    const char *cores = lost_cores && now >= TL_PRECISION_FP32 ? " without tensor cores" : "";
    if (was != TL_PRECISION_UNKNOWN && now > was)
        return SAY("from a higher precision: matmuls run in %s%s, and ran in %s. %s", NAMES[now],
                   cores, NAMES[was], REMEDIES[was]);
    if (lost_cores) {
        e->claimed = MULTIPLYING;
        return SAY("in matmuls: more of them run without tensor cores, as in FP32. %s",
                   REMEDIES[TL_PRECISION_UNKNOWN]);
    }
    e->claimed = MEMORY_BOUND;
    return memory_widened ? SAY("from a higher precision: most other kernels work on %s, and "
                                "worked on %s. Check the tensors' dtypes.",
                                NAMES[tl_main_precision(e->now.other_ns)],
                                NAMES[tl_main_precision(e->was.other_ns)])
                          : NULL;
}

static const char *back_end_of(const struct tl_cause_context *e,
                               const struct tl_view_kernel *kernel)
{
    return kernel->type.traits.attention != NULL ? kernel->type.traits.attention
                                                 : tl_cause_kernel_name(e, kernel->name);
}

static const char *attention(struct tl_cause_context *e)
{
    if (e->was.attention == NULL)
        return NULL;
    const char *was = back_end_of(e, e->was.attention);
    if (e->now.class_ns[TL_CLASS_ATTENTION] < e->was.class_ns[TL_CLASS_ATTENTION] / 2 &&
        e->now.softmax_ns > e->was.softmax_ns * 1.05)
        return SAY(
            "from unfused attention: matmuls and a softmax took the place of %s. Use "
            "scaled_dot_product_attention, with a mask and dtype that a fused back end takes.",
            was);
    e->claimed = TL_COST_BIT(TL_CLASS_ATTENTION);
    if (e->now.attention == NULL || strcmp(was, back_end_of(e, e->now.attention)) == 0)
        return NULL;
    return SAY("in attention: its back end changed from %s to %s. Check the mask, dtype and head "
               "size, or choose the back end with torch.nn.attention.sdpa_kernel.",
               was, back_end_of(e, e->now.attention));
}

static const char *unaligned(struct tl_cause_context *e)
{
    if (e->now.unaligned == NULL || e->now.unaligned_ns < 2 * e->was.unaligned_ns ||
        !accounts_for(e, (e->now.unaligned_ns - e->was.unaligned_ns) / 3))
        return NULL;
    return SAY(
        "in matmuls: they moved to kernels for unaligned sizes (align%u). Pad each size to a "
        "multiple of 8.",
        e->now.unaligned->type.traits.alignment);
}

static bool traces_recomputation(const struct tl_profile_view *view)
{
    for (size_t i = 0; i < view->operator_traces.count; i++)
        for (size_t j = 0; j < view->operator_traces.items[i]->n_operators; j++)
            if (view->operator_traces.items[i]->operators[j]->phase ==
                TL_PB(OPERATOR__PHASE__RECOMPUTE))
                return true;
    return false;
}

/* The forward pass has a third of the matmuls, so recomputing it adds about that many. More layers
 * would add backward kernels too. */
static const char *recomputation(struct tl_cause_context *e)
{
    double more = e->now.matmuls / fmax(1, e->was.matmuls);
    if (more < 1.08 || more > 1.7 || e->now.backward_launches > 1.05 * e->was.backward_launches ||
        e->c->parts_ns[TL_PART_NEW] + e->c->parts_ns[TL_PART_GONE] >
            tl_cost_sum(e, TL_COST_ALL_CLASSES) / 2 ||
        tl_cost_sum(e, MULTIPLYING) < (more - 1) / 3 * e->was.class_ns[TL_CLASS_MATMUL])
        return NULL;
    const char *counts = counts_text(e, e->was.matmuls, e->now.matmuls);
    if (e->was.backward_launches > 0 || traces_recomputation(e->c->pairs.run))
        return SAY("from recomputation: forward kernels run more often (matmuls %s), and backward "
                   "ones do not. If memory allows, checkpoint fewer activations.",
                   counts);
    return SAY("from matmuls that run more often (%s), as with recomputation or more layers. If "
               "it is the first and memory allows, checkpoint fewer activations.",
               counts);
}

/* One kernel is gone, and launches grew by at least half as many as it had. */
static const char *unfused(struct tl_cause_context *e)
{
    const struct tl_view_kernel *gone = largest(e, e->c->pairs.base, e->c->gone_ns, -1);
    const struct tl_view_kernel *more = largest(e, e->c->pairs.run, e->c->added_ns, 1);
    if (gone == NULL || more == NULL || !accounts_for(e, -8 * e->c->gone_ns[gone->index]) ||
        e->now.launches - e->was.launches < gone->launches * e->c->work.passes / 2)
        return NULL;
    return SAY("from a fused operation that came apart: %s is gone, for more kernels such as %s "
               "(launches %s). %s",
               tl_cause_kernel_name(e, gone->name), tl_cause_kernel_name(e, more->name),
               counts_text(e, e->was.launches, e->now.launches),
               gone->type.traits.optimizer ? "Give the optimizer fused=True."
               : tl_text_starts(gone->name, "triton_")
                   ? "Check that torch.compile still covers it, with no graph break."
                   : "Check that the fused version is still installed and chosen.");
}

static const char *pageable(struct tl_cause_context *e)
{
    if (e->now.pageable_ns < 2 * e->was.pageable_ns ||
        !accounts_for(e, e->now.pageable_ns - e->was.pageable_ns))
        return NULL;
    return "in copies from or to pageable memory, for which the host waits too. Use pinned memory "
           "(pin_memory=True) and non_blocking=True.";
}

static const char *compiles(struct tl_cause_context *e)
{
    const char *repeats = tl_cause_of_repeats(e->arena, e->c);
    /* Without a kernel that keeps being recompiled, claim only the time that was seen in compiles.
     * With one, claim idle time too, as an imported log's compiles may have no times that match the
     * trace. */
    if (*repeats == '\0') {
        e->claimed = TL_COST_BIT(TL_COST_COMPILES);
        return "while the GPU is idle for compiles in mid-run. `tlens compiles` lists them.";
    }
    return SAY("while the GPU is idle for compiles: %s. Keep values that change out of a kernel's "
               "constants.",
               repeats);
}

/* The host reads back from the GPU about once more in a step, and at least half as often again. */
bool tl_cause_reads_back_more(const struct tl_cause_context *e)
{
    double more = e->now.read_backs - e->was.read_backs;
    return more >= fmax(0.9 * e->c->work.steps, e->was.read_backs / 2) && more > 0;
}

static const char *synchronization(struct tl_cause_context *e)
{
    if (!tl_cause_reads_back_more(e))
        return NULL;
    const char *line =
        tl_stack_frame_text(e->arena, tl_cause_place_on_host(e, TL_IDLE(SYNCHRONIZATION)).own);
    return SAY(
        "from more synchronization: the host reads results back more often (%s), and the GPU "
        "is idle after each. Look for .item(), .cpu() or a printed tensor%s%s.",
        counts_text(e, e->was.read_backs, e->now.read_backs), *line != '\0' ? " at " : "", line);
}

static const char *more_launches(struct tl_cause_context *e)
{
    double more = e->now.launches - e->was.launches;
    e->claimed |= tl_cost_idle_for_launches(e);
    bool smaller = e->c->run_compute_ns / e->now.launches <
                   0.9 * e->c->base_compute_ns / fmax(1, e->was.launches);
    if (more < 0.15 * e->was.launches || !smaller)
        return NULL;
    return SAY("from more and smaller launches (%s). Look for a loop over tensors; batch it, fuse "
               "it, or capture it in a CUDA graph.",
               counts_text(e, e->was.launches, e->now.launches));
}

static const char *other_launches(struct tl_cause_context *e)
{
    const struct tl_view_kernel *kernel = largest(e, e->c->pairs.run, e->c->added_ns, 1);
    if (kernel == NULL || kernel->type.traits.chosen_by_size ||
        !accounts_for(e, e->c->added_ns[kernel->index]))
        return NULL;
    const struct tl_view_kernel *was = e->c->pairs.of_run[kernel->index].other;
    if (was == NULL)
        return SAY("in new kernels, the largest being %s. Look for an operation that was added.",
                   tl_cause_kernel_name(e, kernel->name));
    if (tl_launched_as_often(&e->c->pairs, e->c->work.passes, kernel))
        return NULL;
    return SAY("in kernels that run more often, such as %s (%s). Look for an operation that was "
               "added.",
               tl_cause_kernel_name(e, kernel->name),
               counts_text(e, was->launches * e->c->work.passes, kernel->launches));
}

static const char *busier_host(struct tl_cause_context *e)
{
    if (!e->waiting_proven || e->now.launches < 1.1 * e->was.launches)
        return NULL;
    return SAY(
        "in idle GPU time, while the host makes more launches (%s) and does what leads to them.",
        counts_text(e, e->was.launches, e->now.launches));
}

#define ON_HOST(name) \
    { \
        KIND(name), TL_COST_BIT(TL_COST_IDLE), tl_cause_on_host, tl_waste_on_host \
    }

const struct tl_cause_rule TL_CAUSE_RULES[] = {
    {KIND(SIZES), TL_COST_ALL_CLASSES, padding, NULL},
    {KIND(LAYOUT), TL_COST_ALL_CLASSES, layout, tl_waste_in_layout},
    {KIND(PRECISION), TL_COST_ALL_CLASSES, precision, tl_waste_in_precision},
    {KIND(ATTENTION), TL_COST_ALL_CLASSES, attention, tl_waste_in_attention},
    {KIND(UNALIGNED), TL_COST_BIT(TL_CLASS_MATMUL), unaligned, tl_waste_in_alignment},
    {KIND(RECOMPUTATION), TL_COST_ALL_CLASSES, recomputation, tl_waste_in_recomputation},
    {KIND(UNFUSED), TL_COST_ALL_CLASSES, unfused, tl_waste_in_unfused},
    {KIND(PAGEABLE), TL_COST_BIT(TL_COST_COPIES) | TL_COST_BIT(TL_COST_IDLE), pageable,
     tl_waste_in_pageable},
    ON_HOST(DATA_LOADER),
    ON_HOST(GARBAGE_COLLECTION),
    ON_HOST(IO),
    ON_HOST(ALLOCATOR),
    ON_HOST(CPU),
    ON_HOST(COMPILES),
    {KIND(COMPILES), TL_COST_BIT(TL_COST_COMPILES) | TL_COST_BIT(TL_COST_IDLE), compiles,
     tl_waste_in_compiles},
    {KIND(SYNCHRONIZATION), TL_COST_BIT(TL_COST_COPIES) | TL_COST_BIT(TL_COST_IDLE),
     synchronization, tl_waste_in_synchronization},
    ON_HOST(SYNCHRONIZATION),
    ON_HOST(PYTHON),
    {KIND(MORE_LAUNCHES), TL_COST_ALL_CLASSES, more_launches, NULL},
    {KIND(NEW_KERNELS), TL_COST_ALL_CLASSES, other_launches, NULL},
    {KIND(IDLE), TL_COST_BIT(TL_COST_IDLE), busier_host, NULL},
    ON_HOST(LAUNCH_OVERHEAD),
    {KIND(LAUNCH_OVERHEAD), 0, NULL, tl_waste_in_launches},
    {KIND(IDLE), 0, NULL, tl_waste_in_idle},
    {KIND(ALGORITHM), TL_COST_BIT(TL_COST_COMMUNICATION), tl_cause_in_algorithm, NULL},
    {KIND(SLOWER_TRANSFER), TL_COST_BIT(TL_COST_COMMUNICATION), tl_cause_in_transfer, NULL},
    {KIND(MORE_BYTES), TL_COST_BIT(TL_COST_COMMUNICATION), tl_cause_in_bytes, NULL},
    {KIND(LOST_OVERLAP), TL_COST_BIT(TL_COST_COMMUNICATION), tl_cause_in_overlap, NULL},
    {KIND(COMMUNICATION), 0, NULL, tl_waste_in_communication},
    {0},
};
