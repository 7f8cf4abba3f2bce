/* A table gives each known operator its model. Any other is modelled by its kernel's class, if that
 * is elementwise or a reduction. */
#include "analysis/operators/work.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { AXES_MAX = 3, SHAPES_SHOWN_MAX = 3, IMAGE_CHANNELS_MAX = 4 };

struct model;

struct operands {
    const struct model *model;
    const tl_operator *op;
    const tl_operator_call *call;
};

struct model {
    const char *names; /* A list for tl_text_among, without the namespace. */
    struct tl_operator_work (*work)(struct operands in);
    int first;        /* The position of the first operand that matters. */
    int at[AXES_MAX]; /* A convolution's stride, padding and dilation, or attention's axis of heads.
                       */
    double flops, passes; /* For each element of the operands, in an operator bound by memory. */
};

static const tl_argument *named(const tl_operator_call *call, const char *name)
{
    for (size_t i = 0; i < call->n_inputs; i++)
        if (strcmp(call->inputs[i]->name, name) == 0)
            return call->inputs[i];
    return NULL;
}

const tl_argument *tl_operator_input(const tl_operator_call *call, int position)
{
    char name[16];
    snprintf(name, sizeof name, "%d", position);
    return named(call, name);
}

/* NULL unless the operand has at least this many axes. */
static const tl_argument *tensor(struct operands in, int nth, size_t axes_min)
{
    const tl_argument *found = tl_operator_input(in.call, in.model->first + nth);
    return found != NULL && found->n_shape >= axes_min ? found : NULL;
}

static double elements_from(const tl_argument *input, size_t first_axis)
{
    double product = input->n_shape > 0;
    for (size_t i = first_axis; i < input->n_shape; i++)
        product *= (double)input->shape[i];
    return product;
}

static double elements_of(const tl_argument *input)
{
    return elements_from(input, 0);
}

static double last_axis(const tl_argument *input)
{
    return (double)input->shape[input->n_shape - 1];
}

static double all_elements(const tl_operator_call *call)
{
    double sum = 0;
    for (size_t i = 0; i < call->n_inputs; i++)
        sum += elements_of(call->inputs[i]);
    return sum;
}

static double largest_elements(const tl_operator_call *call)
{
    double most = 0;
    for (size_t i = 0; i < call->n_inputs; i++)
        most = fmax(most, elements_of(call->inputs[i]));
    return most;
}

static struct tl_operator_work product(double multiplications, double elements)
{
    return (struct tl_operator_work){
        .flops = 2 * multiplications, .elements = elements, .multiplies = true};
}

static struct tl_operator_work matmul(struct operands in)
{
    const tl_argument *a = tensor(in, 0, 1), *b = tensor(in, 1, 1);
    if (a == NULL || b == NULL || last_axis(a) == 0)
        return (struct tl_operator_work){0};
    double multiplications = elements_of(a) * (b->n_shape > 1 ? last_axis(b) : 1);
    return product(multiplications,
                   elements_of(a) + elements_of(b) + multiplications / last_axis(a));
}

/* One number of a setting such as "[2,2]", which may have one for all axes. -1 if it is unknown. */
static double setting(struct operands in, size_t which, size_t axis)
{
    static const char *const NAMES[] = {"stride", "padding", "dilation"};
    const tl_argument *found = named(in.call, NAMES[which]);
    found = found != NULL ? found : tl_operator_input(in.call, in.model->at[which]);
    double value = -1;
    const char *at = found != NULL ? found->value : "";
    for (size_t i = 0; i <= axis && *(at += strcspn(at, "0123456789")) != '\0'; i++) {
        char *end;
        value = strtod(at, &end);
        at = end;
    }
    return value;
}

static struct tl_operator_work convolution(struct operands in)
{
    const tl_argument *x = tensor(in, 0, 3), *weight = tensor(in, 1, 3);
    if (x == NULL || weight == NULL || x->n_shape != weight->n_shape)
        return (struct tl_operator_work){0};
    double positions = (double)x->shape[0];
    for (size_t axis = 0; axis + 2 < x->n_shape; axis++) {
        double stride = setting(in, 0, axis), padding = setting(in, 1, axis),
               dilation = setting(in, 2, axis), size = (double)x->shape[axis + 2];
        if (stride < 1 || dilation < 1)
            return (struct tl_operator_work){0};
        double reach = dilation * ((double)weight->shape[axis + 2] - 1) + 1;
        /* Padding that is not a number is "same". */
        positions *= padding < 0 ? size : fmax(0, floor((size + 2 * padding - reach) / stride) + 1);
    }
    return product(positions * elements_of(weight),
                   elements_of(x) + elements_of(weight) + positions * (double)weight->shape[0]);
}

static struct tl_operator_work transposed_convolution(struct operands in)
{
    const tl_argument *x = tensor(in, 0, 3), *weight = tensor(in, 1, 3);
    if (x == NULL || weight == NULL)
        return (struct tl_operator_work){0};
    return product(elements_of(x) * elements_from(weight, 1),
                   2 * elements_of(x) + elements_of(weight));
}

/* A trace does not say which gradients were asked for. Both are assumed, unless the input has
 * as few channels as an image, which needs none. */
static struct tl_operator_work convolution_backward(struct operands in)
{
    const tl_argument *gradient = tensor(in, 0, 3), *x = tensor(in, 1, 3),
                      *weight = tensor(in, 2, 3);
    if (gradient == NULL || x == NULL || weight == NULL)
        return (struct tl_operator_work){0};
    double results = x->shape[1] > IMAGE_CHANNELS_MAX ? 2 : 1;
    bool is_transposed =
        weight->shape[0] != gradient->shape[1] ||
        (weight->shape[0] == x->shape[1] && elements_from(gradient, 2) > 2 * elements_from(x, 2));
    return product(results * elements_of(is_transposed ? x : gradient) * elements_from(weight, 1),
                   results * (elements_of(gradient) + elements_of(x) + elements_of(weight)));
}

/* A causal mask is not known live, and flop_counter does not count it either. */
static struct tl_operator_work attention(struct operands in)
{
    const tl_argument *q = tensor(in, 0, 4), *k = tensor(in, 1, 4), *v = tensor(in, 2, 4);
    if (q == NULL || k == NULL || v == NULL || last_axis(q) == 0)
        return (struct tl_operator_work){0};
    bool is_backward = in.model->first > 0;
    double scores = elements_of(q) / last_axis(q) * (double)k->shape[3 - in.model->at[0]];
    return product(scores *
                       ((is_backward ? 3 : 1) * last_axis(q) + (1 + is_backward) * last_axis(v)),
                   (1 + is_backward) * (2 * elements_of(q) + elements_of(k) + elements_of(v)));
}

/* Reads its inputs, and writes as much as the largest of them. */
static struct tl_operator_work maps(struct operands in)
{
    double largest = largest_elements(in.call);
    return (struct tl_operator_work){.flops = in.model->flops * largest,
                                     .elements = all_elements(in.call) + largest};
}

static struct tl_operator_work passes_over(struct operands in)
{
    double all = all_elements(in.call);
    return (struct tl_operator_work){.flops = in.model->flops * all,
                                     .elements = in.model->passes * all};
}

/* index_select takes a list of rows, and gather has it spread over the rows' width. */
static struct tl_operator_work lookup(struct operands in)
{
    const tl_argument *table = tensor(in, 0, 1), *rows = tensor(in, 2, 1);
    if (table == NULL || rows == NULL)
        return (struct tl_operator_work){0};
    bool is_embedding = tl_text_ends(in.op->caller, "::embedding") && table->n_shape == 2;
    double written = rows->n_shape > 1 ? elements_of(rows)
                     : is_embedding    ? elements_of(rows) * last_axis(table)
                                       : 0;
    return (struct tl_operator_work){.elements = 2 * written,
                                     .tokens = is_embedding ? (double)rows->shape[0] : 0};
}

static struct tl_operator_work unknown(struct operands in)
{
    (void)in;
    return (struct tl_operator_work){0};
}

static const struct model MODELS[] = {
    {" mm bmm mv dot _scaled_mm _int_mm ", matmul, .first = 0},
    {" addmm baddbmm addmv addmm_ baddbmm_ addmv_ _addmm_activation ", matmul, .first = 1},
    {" cudnn_convolution ", convolution, .at = {3, 2, 4}},
    {" convolution _convolution ", convolution, .at = {3, 4, 5}},
    {" miopen_convolution miopen_depthwise_convolution ", convolution, .at = {4, 3, 5}},
    {" _conv_depthwise2d conv_depthwise3d ", convolution, .at = {4, 5, 6}},
    {" cudnn_convolution_transpose miopen_convolution_transpose ", transposed_convolution,
     .first = 0},
    {" convolution_backward ", convolution_backward, .first = 0},
    {" _scaled_dot_product_flash_attention _scaled_dot_product_efficient_attention "
     "_scaled_dot_product_cudnn_attention _cudnn_attention_forward ",
     attention, .at = {1}},
    {" _scaled_dot_product_flash_attention_backward _cudnn_attention_backward "
     "_scaled_dot_product_efficient_attention_backward "
     "_scaled_dot_product_cudnn_attention_backward ",
     attention, .first = 1, .at = {1}},
    {" _flash_attention_forward _efficient_attention_forward _flash_attn_forward ", attention,
     .at = {2}},
    {" _flash_attention_backward _efficient_attention_backward _flash_attn_backward ", attention,
     .first = 1, .at = {2}},
    {" native_layer_norm native_group_norm native_batch_norm cudnn_batch_norm miopen_batch_norm "
     "_fused_rms_norm _softmax _log_softmax ",
     maps, .flops = 5},
    {" native_layer_norm_backward native_group_norm_backward native_batch_norm_backward "
     "cudnn_batch_norm_backward miopen_batch_norm_backward _fused_rms_norm_backward "
     "_softmax_backward_data _log_softmax_backward_data ",
     maps, .flops = 8},
    {" index_select gather ", lookup, .first = 0},
    {" embedding_dense_backward cat ", passes_over, .passes = 2},
    {" copy_ fill_ zero_ _foreach_copy_ _foreach_zero_ ", passes_over, .passes = 1},
    /* Adam's four lists are all read, and three of them are written. */
    {" _fused_adam_ _fused_adamw_ ", passes_over, .flops = 3, .passes = 7.0 / 4},
    {" _fused_sgd_ _fused_adagrad_ ", passes_over, .flops = 1, .passes = 5.0 / 3},
    {" _foreach_norm _foreach_max ", passes_over, .flops = 1, .passes = 1},
    /* How much these touch depends on their indexes. */
    {" index _index_put_impl_ index_add_ index_copy_ scatter_ scatter_add_ nll_loss_forward "
     "nll_loss_backward masked_select nonzero ",
     unknown, .first = 0},
};

static const struct model *model_of(const tl_operator *op, enum tl_class class)
{
    static const struct model ELEMENTWISE = {.work = maps, .flops = 1},
                              REDUCTION = {.work = passes_over, .flops = 1, .passes = 1},
                              /* Of one to three lists, the first is also written. */
        FOREACH = {.work = passes_over, .flops = 1, .passes = 1.5}, UNKNOWN = {.work = unknown};
    const char *name = strrchr(op->name, ':');
    for (size_t i = 0; name != NULL && i < TL_COUNT(MODELS); i++)
        if (tl_text_among(name + 1, MODELS[i].names))
            return &MODELS[i];
    return !tl_text_starts(op->name, "aten::")           ? &UNKNOWN
           : tl_text_starts(op->name, "aten::_foreach_") ? &FOREACH
           : class == TL_CLASS_ELEMENTWISE               ? &ELEMENTWISE
           : class == TL_CLASS_REDUCTION                 ? &REDUCTION
                                                         : &UNKNOWN;
}

struct dtype {
    const char *recorded, *name; /* PyTorch's name, and the one that is shown. */
    double bytes;
};

static const struct dtype DTYPES[] = {
    {"bfloat16", "bf16", 2}, {"float16", "fp16", 2}, {"16-bit", "16-bit", 2},
    {"float32", "fp32", 4},  {"float64", "fp64", 8}, {"float8", "8-bit", 1},
    {"int8", "8-bit", 1},    {"uint8", "8-bit", 1},  {"int64", "int64", 8},
    {"int32", "int32", 4},   {"bool", "bool", 1},    {"", "", 0},
};

static const char *dtype_of_kernel(const char *kernel, struct tl_kernel_type type)
{
    bool is_bfloat = strcasestr(kernel, "bf16") != NULL || strcasestr(kernel, "bfloat") != NULL ||
                     (tl_text_starts(kernel, "nvjet") && strstr(kernel, "_ts") != NULL);
    /* The kernels that cuDNN generates say "f16" for either type. */
    const char *half = is_bfloat                                   ? "bfloat16"
                       : tl_text_starts(kernel, "cudnn_generated") ? "16-bit"
                                                                   : "float16";
    const char *const names[TL_PRECISIONS] = {"", "float8", half, "float32", "float32", "float64"};
    return names[type.traits.precision];
}

static const struct dtype *dtype_of(const tl_operator_call *call, const char *kernel,
                                    struct tl_kernel_type type)
{
    const char *recorded = "";
    for (size_t i = 0; i < call->n_inputs && *recorded == '\0'; i++)
        recorded = call->inputs[i]->dtype;
    recorded = *recorded != '\0' ? recorded : dtype_of_kernel(kernel, type);
    const struct dtype *dtype = DTYPES;
    while (!tl_text_starts(recorded, dtype->recorded))
        dtype++;
    return dtype;
}

/* A cast, or an operation on two dtypes, is nearly always between 16 and 32 bits. */
static bool mixes_dtypes(const char *kernel)
{
    return strstr(kernel, "float16_copy_kernel") != NULL || strstr(kernel, "WithCast") != NULL ||
           strstr(kernel, "gpu_kernel_impl<") != NULL;
}

struct tl_operator_work tl_operator_work_of(const tl_operator *op, const tl_operator_call *call,
                                            const char *kernel, struct tl_kernel_type type)
{
    const struct model *model = model_of(op, type.class);
    struct tl_operator_work work =
        model->work((struct operands){.model = model, .op = op, .call = call});
    double bytes = dtype_of(call, kernel, type)->bytes;
    work.bytes = work.elements * (mixes_dtypes(kernel) ? 3 : bytes);
    work.flop_bits = (unsigned)(8 * bytes);
    return work;
}

char *tl_operator_shape_text(struct tl_arena *arena, const tl_operator *op,
                             const tl_operator_call *call, const char *kernel,
                             struct tl_kernel_type type)
{
    const struct model *model = model_of(op, type.class);
    bool is_matmul = model->work == matmul;
    struct tl_buf text = {0};
    size_t shown = 0;
    for (size_t i = 0; i < call->n_inputs && shown < (is_matmul ? 2 : SHAPES_SHOWN_MAX); i++) {
        const tl_argument *input = call->inputs[i];
        if (input->n_shape == 0 || (is_matmul && strtol(input->name, NULL, 10) < model->first))
            continue;
        const char *dtype = mixes_dtypes(kernel) ? "" : dtype_of(call, kernel, type)->name;
        if (shown++ == 0)
            tl_buf_printf(&text, "%s%s", dtype, *dtype != '\0' ? " " : "");
        else
            tl_buf_text(&text, is_matmul ? " × " : ", ");
        for (size_t axis = 0; axis < input->n_shape; axis++)
            tl_buf_printf(&text, "%s%" PRIu64, axis == 0 ? "[" : ", ", input->shape[axis]);
        tl_buf_text(&text, "]");
    }
    return tl_buf_finish(&text, arena);
}
