/* The rules of `tlens why` (waste_rules.h) that find kernels that are slower than they need be, or
 * need not run. A saving is the time now, less what the same work takes at a speed that this run or
 * this GPU is known to reach. */
#include <math.h>
#include <string.h>

#include "analysis/hardware.h"
#include "analysis/operators/locate.h"
#include "analysis/thresholds.h"
#include "analysis/waste_rules.h"
#include "base/hash.h"
#include "base/text.h"

typedef bool selector(const struct tl_call_time *call, const void *user);

static struct tl_operator_group gather(const struct tl_waste_context *w, selector *selects,
                                       const void *user)
{
    struct tl_operator_group group = {0};
    for (size_t i = 0; i < w->operators.count; i++)
        if (!w->claimed[i] && selects(&w->operators.calls[i], user))
            tl_operator_group_add(w->arena, &group, &w->operators.calls[i]);
    return group;
}

static void add_and_claim(struct tl_waste_context *w, struct tl_found_waste found)
{
    if (tl_waste_add(w, found))
        for (size_t i = 0; i < found.where->count; i++)
            w->claimed[found.where->calls[i] - w->operators.calls] = true;
}

/* What the group would save if each call with known work reached `share` of the GPU's peak. */
static double saving_at(const struct tl_operator_group *group, double share)
{
    return fmax(0, group->peak_known_ns - group->peak_ns / share);
}

static struct tl_operator_groups owners_of(const struct tl_waste_context *w)
{
    return tl_operator_groups_of(w->arena, w->operators.calls, w->operators.count,
                                 TL_OPERATORS_BY_OWNER);
}

static struct tl_operator_group part_of(const struct tl_waste_context *w,
                                        const struct tl_operator_group *whole, selector *selects,
                                        const void *user)
{
    struct tl_operator_group part = {0};
    for (size_t i = 0; i < whole->count; i++)
        if (!w->claimed[whole->calls[i] - w->operators.calls] && selects(whole->calls[i], user))
            tl_operator_group_add(w->arena, &part, whole->calls[i]);
    return part;
}

static bool converts(const void *user, const tl_operator *op, const struct tl_kernel_total *kernel)
{
    (void)user, (void)op;
    return kernel->type.traits.converts_layout;
}

static bool is_channels_first_norm(const struct tl_call_time *call, const void *user)
{
    (void)user;
    return strstr(call->op->name, "batch_norm") != NULL && !call->kernel->type.traits.channels_last;
}

/* Batch norms on NCHW tensors are slow too, but count only where conversions show the layout.
 * The convolutions themselves usually gain as well. */
void tl_waste_in_layout(struct tl_waste_context *w)
{
    if (w->evidence.conversion_ns < TL_THRESHOLD.waste.share_min * tl_profile_view_gpu_ns(w->view))
        return;
    struct tl_operator_group norms = gather(w, is_channels_first_norm, NULL);
    tl_waste_add(w, (struct tl_found_waste){
                        .saving_ns = w->evidence.conversion_ns +
                                     saving_at(&norms, TL_THRESHOLD.waste.norm_share_of_peak),
                        .bound = norms.peak_ns > 0 ? TL_ESTIMATED : TL_AT_LEAST,
                        .where = tl_waste_main_launcher(w, converts),
                        .what = "in tensors that are converted between NCHW and NHWC around "
                                "convolutions",
                        .remedy = "Keep the model and its inputs in torch.channels_last."});
}

static bool is_slow_fp32(struct tl_kernel_type type, const char *name)
{
    return type.class == TL_CLASS_MATMUL && type.traits.no_tensor_cores &&
           type.traits.precision == TL_PRECISION_FP32 && strstr(name, "gemv") == NULL;
}

static bool multiplies_in_fp32(const struct tl_call_time *call, const void *user)
{
    (void)user;
    return is_slow_fp32(call->kernel->type, call->kernel->name);
}

/* The peak of an FP32 call is that of TF32. Without shapes, only the usual speed-up is known. */
void tl_waste_in_precision(struct tl_waste_context *w)
{
    struct tl_operator_group calls = gather(w, multiplies_in_fp32, NULL);
    double unknown_ns = -calls.peak_known_ns;
    for (size_t i = 0; i < w->view->n_kernels; i++)
        if (is_slow_fp32(w->view->kernels[i]->type, w->view->kernels[i]->name))
            unknown_ns += w->view->kernels[i]->total_ns;
    add_and_claim(w, (struct tl_found_waste){
                         .saving_ns = saving_at(&calls, TL_THRESHOLD.waste.matmul_share_of_peak) +
                                      fmax(0, unknown_ns) * (1 - 1 / TL_THRESHOLD.waste.tf32_ratio),
                         .where = &calls,
                         .what = "in FP32 matmuls that run without tensor cores",
                         .remedy = "If the accuracy allows, use TF32 through the matmul precision, "
                                   "or BF16."});
}

static uint64_t last_two_axes(const tl_argument *input)
{
    return input->n_shape < 3
               ? 0
               : tl_hash(0, input->shape + input->n_shape - 2, 2 * sizeof *input->shape);
}

static bool is_batched_matmul(const struct tl_call_time *call, const void *user)
{
    (void)user;
    return tl_text_among(call->op->name, " aten::bmm aten::baddbmm ");
}

static bool works_on_scores(const struct tl_call_time *call, const void *scores)
{
    bool found = is_batched_matmul(call, NULL);
    for (size_t i = 0; i < call->call->n_inputs; i++)
        found |= tl_map_get(scores, last_two_axes(call->call->inputs[i])) != NULL;
    return found;
}

/* Attention by hand is a softmax over a stack of matrices, in a module with batched matmuls. A
 * fused kernel does those matmuls too, and never writes the scores. */
void tl_waste_in_attention(struct tl_waste_context *w)
{
    struct tl_operator_groups owners = owners_of(w);
    for (size_t i = 0; i < owners.count; i++) {
        const struct tl_operator_group *owner = owners.items[i];
        struct tl_map scores = {0};
        for (size_t j = 0; j < owner->count; j++) {
            const tl_argument *input = tl_operator_input(owner->calls[j]->call, 0);
            if (strcmp(owner->calls[j]->op->name, "aten::_softmax") == 0 && input != NULL &&
                input->n_shape >= 3)
                tl_map_put(&scores, last_two_axes(input), &scores);
        }
        struct tl_operator_group products = part_of(w, owner, is_batched_matmul, NULL),
                                 all = part_of(w, owner, works_on_scores, &scores);
        double peak = tl_hardware_peaks(tl_hardware_model_of(w->view->run), 16).flops_per_s;
        double fused_ns =
            peak > 0 ? 1e9 * products.flops / peak / TL_THRESHOLD.waste.attention_share_of_peak : 0;
        if (scores.count > 0 && products.count > 0)
            add_and_claim(
                w, (struct tl_found_waste){
                       .saving_ns = all.total_ns - fmax(fused_ns, products.total_ns),
                       .where = &all,
                       .what = "in attention that is made of matmuls and a softmax",
                       .remedy = "Use scaled_dot_product_attention, with a mask and dtype that a "
                                 "fused back end takes."});
        tl_map_free(&scores);
    }
}

static bool is_unaligned(const struct tl_call_time *call, const void *user)
{
    (void)user;
    return call->kernel->type.class == TL_CLASS_MATMUL && call->kernel->type.traits.alignment > 0;
}

static bool is_aligned(const struct tl_call_time *call, const void *user)
{
    return call->kernel->type.class == TL_CLASS_MATMUL && !is_unaligned(call, user) &&
           !call->kernel->type.traits.no_tensor_cores;
}

/* What the calls would take if they were aligned, or 0 if that is not known. The run's other
 * matmuls show it, if there are enough of them. */
static double time_if_aligned_ns(const struct tl_waste_context *w,
                                 const struct tl_operator_group *calls,
                                 const struct tl_operator_group *aligned)
{
    if (aligned->flops_ns < w->evidence.class_ns[TL_CLASS_MATMUL] / 10 || aligned->flops == 0)
        return calls->peak_ns / TL_THRESHOLD.waste.matmul_share_of_peak;
    return aligned->peak_ns > 0 ? calls->peak_ns * aligned->peak_known_ns / aligned->peak_ns
                                : calls->flops * aligned->flops_ns / aligned->flops;
}

void tl_waste_in_alignment(struct tl_waste_context *w)
{
    struct tl_operator_group aligned = gather(w, is_aligned, NULL);
    struct tl_operator_groups owners = owners_of(w);
    double unrated_ns = w->evidence.unaligned_ns;
    for (size_t i = 0; i < owners.count; i++) {
        struct tl_operator_group calls = part_of(w, owners.items[i], is_unaligned, NULL);
        double aligned_ns = time_if_aligned_ns(w, &calls, &aligned);
        if (aligned_ns == 0)
            continue;
        const char *odd = tl_odd_size_text(w->arena, &calls);
        unrated_ns -= calls.total_ns;
        add_and_claim(w, (struct tl_found_waste){
                             .saving_ns = calls.flops_ns - aligned_ns,
                             .where = &calls,
                             .what = "in matmuls whose sizes keep them from the fast kernels",
                             .remedy = *odd != '\0' ? odd : "Pad each size to a multiple of 8."});
    }
    struct tl_operator_group rest = gather(w, is_unaligned, NULL);
    tl_waste_add(w, (struct tl_found_waste){.saving_ns = unrated_ns,
                                            .bound = TL_AT_MOST,
                                            .where = &rest,
                                            .what = "in matmul kernels for unaligned sizes",
                                            .remedy = "Pad each size to a multiple of 8."});
}

static bool is_recomputed(const struct tl_call_time *call, const void *user)
{
    (void)user;
    return call->op->phase == TL_PB(OPERATOR__PHASE__RECOMPUTE);
}

void tl_waste_in_recomputation(struct tl_waste_context *w)
{
    struct tl_operator_group calls = gather(w, is_recomputed, NULL);
    add_and_claim(
        w, (struct tl_found_waste){.saving_ns = calls.total_ns,
                                   .where = &calls,
                                   .what = "in forward operators that the backward pass runs again",
                                   .remedy = "If memory allows, checkpoint fewer activations."});
}

static bool can_be_fused(const struct tl_call_time *call, const void *user)
{
    (void)user;
    return call->work.elements > 0 && !call->work.multiplies && !call->kernel->is_copy;
}

/* Fused, each phase would still take at least as long as its costliest operator does now. */
static double fusable_ns(const struct tl_waste_context *w, const struct tl_operator_group *calls,
                         size_t *operators)
{
    struct tl_map times = {0};
    double longest_ns[TL_PB(OPERATOR__PHASE__OPTIMIZER) + 1] = {0}, left_ns = 0;
    for (size_t i = 0; i < calls->count; i++) {
        const tl_operator *op = calls->calls[i]->op;
        size_t phase = TL_MIN((size_t)op->phase, TL_COUNT(longest_ns) - 1);
        double *time_ns =
            tl_map_entry(&times, tl_hash_text(phase, op->name), w->arena, sizeof *time_ns);
        *time_ns += calls->calls[i]->total_ns;
        longest_ns[phase] = fmax(longest_ns[phase], *time_ns);
    }
    *operators = times.count;
    tl_map_free(&times);
    for (size_t phase = 0; phase < TL_COUNT(longest_ns); phase++) {
        left_ns += longest_ns[phase];
        *operators -= longest_ns[phase] > 0;
    }
    return calls->total_ns - left_ns;
}

void tl_waste_in_unfused(struct tl_waste_context *w)
{
    struct tl_operator_groups owners = owners_of(w);
    for (size_t i = 0; i < owners.count; i++) {
        struct tl_operator_group calls = part_of(w, owners.items[i], can_be_fused, NULL);
        size_t spare;
        double saving_ns = fusable_ns(w, &calls, &spare);
        if (calls.costliest == NULL || spare < TL_THRESHOLD.waste.fusable_operators_min)
            continue;
        const tl_operator *main = calls.costliest->op;
        bool is_optimizer = main->phase == TL_PB(OPERATOR__PHASE__OPTIMIZER);
        if (tl_text_starts(main->name, "aten::_fused_") || (*main->module == '\0' && !is_optimizer))
            continue;
        add_and_claim(w, (struct tl_found_waste){
                             .saving_ns = saving_ns,
                             .bound = TL_AT_MOST,
                             .where = &calls,
                             .what = "in small operators that each read and write whole tensors",
                             .remedy = is_optimizer ? "Give the optimizer fused=True."
                                                    : "Fuse them, as torch.compile does."});
    }
}
