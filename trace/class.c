#include "trace/class.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"

enum { EXAMINED_BYTES = 512 };

static const char *const NAMES[TL_CLASSES] = {
    "matmul", "attention", "collective", "elementwise", "reduction", "copy", "other",
};

/* The first rule with a word in the name decides. A word with a '.' at one end must not have a
 * letter next to it there. */
static const struct {
    enum tl_class class;
    const char *words;
} RULES[] = {
    /* Inductor lists fused operations in a name, but says first what sort of loop it made. */
    {TL_CLASS_ELEMENTWISE, "triton_poi_ triton_for_"},
    {TL_CLASS_REDUCTION, "triton_red_ triton_per_ triton_spl_"},
    {TL_CLASS_COLLECTIVE, "nccl rccl msccl nvshmem .allreduce .all_reduce allgather all_gather "
                          "reducescatter reduce_scatter alltoall all_to_all cross_device_reduce"},
    {TL_CLASS_ATTENTION, "flash fmha sdpa attention attn .mha. .mla. compute_dot_do_o convert_dq"},
    {TL_CLASS_MATMUL, "gemm gemv matmul nvjet xmma .cijk_ .mm. .bmm. .addmm. triton_tem_ cublas "
                      "splitkreduce scudnn convolve .conv. .wgrad .dgrad .fprop winograd marlin"},
    {TL_CLASS_COPY, "copy memcpy memset transpose nchwtonhwc nhwctonchw"},
    {TL_CLASS_ELEMENTWISE, "elementwise multi_tensor_apply"},
    {TL_CLASS_REDUCTION, "reduce reduction softmax layernorm layer_norm rmsnorm rms_norm batchnorm "
                         "batch_norm groupnorm group_norm moments gammabeta devicescan cumsum "
                         "nll_loss cross_entropy _pool. pooling argmax .sum. .mean. .norm."},
    {TL_CLASS_ELEMENTWISE, "pointwise dropout silu gelu relu swiglu sigmoid rotary .rope. .add. "
                           ".mul. .fill. .cast. adam"},
};

static bool holds(const char *name, const char *word, size_t length)
{
    bool starts = word[0] == '.', ends = word[length - 1] == '.';
    word += starts;
    length -= (size_t)starts + ends;
    for (const char *at = name; (at = memmem(at, strlen(at), word, length)) != NULL; at++)
        if (!(starts && at > name && isalpha((unsigned char)at[-1])) &&
            !(ends && isalpha((unsigned char)at[length])))
            return true;
    return false;
}

/* Leaves out the parameter list, whose types say little about the work. */
static void lower_head(const char *kernel, char *head)
{
    size_t length = 0;
    for (int depth = 0; kernel[length] != '\0' && length < EXAMINED_BYTES; length++) {
        depth += (kernel[length] == '<') - (kernel[length] == '>');
        if (depth == 0 && kernel[length] == '(' && strncmp(kernel + length, "(anonymous", 10) != 0)
            break;
        head[length] = (char)tolower((unsigned char)kernel[length]);
    }
    head[length] = '\0';
}

static enum tl_class by_first_rules(const char *kernel, size_t count)
{
    char head[EXAMINED_BYTES + 1];
    lower_head(kernel, head);
    for (size_t i = 0; i < count; i++)
        for (const char *word = RULES[i].words; *word != '\0'; word += strspn(word, " ")) {
            size_t length = strcspn(word, " ");
            if (holds(head, word, length))
                return RULES[i].class;
            word += length;
        }
    return TL_CLASS_OTHER;
}

enum tl_class tl_class_of(const char *kernel)
{
    return by_first_rules(kernel, TL_COUNT(RULES));
}

bool tl_is_collective(const char *kernel)
{
    size_t last = 0;
    while (RULES[last].class != TL_CLASS_COLLECTIVE)
        last++;
    return by_first_rules(kernel, last + 1) == TL_CLASS_COLLECTIVE;
}

const char *tl_class_name(enum tl_class class)
{
    return NAMES[class];
}

enum tl_status tl_class_parse(const char *name, enum tl_class *class, struct tl_err *err)
{
    for (*class = 0; *class < TL_CLASSES; ++*class)
        if (strcasecmp(name, NAMES[*class]) == 0)
            return TL_OK;
    return tl_err_set(err, TL_INVALID,
                      "'%s' is not a class; use matmul, attention, collective, elementwise, "
                      "reduction, copy or other",
                      name);
}
