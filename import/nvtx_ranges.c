/* import/nvtx_ranges.c: knows how PyTorch and XLA name their ranges. Any other range is a scope.
 *
 * Under emit_nvtx, PyTorch names operators and annotations alike, as in
 * "aten::mm, seq = 5, op_id = 12, sizes = [[8, 4], [4, 2]]". Any of those fields may be missing. */
#include "import/nvtx_ranges.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "import/cpu_events.h"
#include "trace/xla_names.h"

static const char SEQUENCE[] = ", seq = ", SIZES[] = ", sizes = ", PROGRAM[] = "hlo_module=";

/* Where PyTorch's fields start, or the name's end. */
static const char *fields_of(const char *name)
{
    static const char *const FIELDS[] = {SEQUENCE, ", op_id = ", SIZES};
    const char *first = name + strlen(name);
    for (size_t i = 0; i < TL_COUNT(FIELDS); i++) {
        const char *field = strstr(name, FIELDS[i]);
        first = field != NULL && field < first ? field : first;
    }
    return first;
}

/* An operator's namespace is in lower case, unlike that of annotations such as "FSDP::all_gather".
 */
static bool is_operator(const char *name)
{
    return (islower((unsigned char)*name) && strstr(name, "::") != NULL) ||
           tl_text_starts(name, "triton_");
}

static void add_operator(struct tl_parse_context *context, const struct tl_host_event *range,
                         const char *fields)
{
    const char *sequence = strstr(fields, SEQUENCE), *sizes = strstr(fields, SIZES);
    /* Autograd's nodes are called "MmBackward0" or "torch::autograd::CopySlices". */
    struct tl_host_operator op = {
        .is_numbered = sequence != NULL,
        .sequence = sequence != NULL ? strtoull(sequence + strlen(SEQUENCE), NULL, 10) : 0,
        .is_forward = is_operator(range->name) && strstr(range->name, "autograd::") == NULL};
    struct tl_json list = {0};
    if (sizes != NULL) {
        struct tl_scanner scanner = {.at = sizes + strlen(SIZES), .end = sizes + strlen(sizes)};
        list = tl_scan_value(&scanner, &list) ? list : (struct tl_json){0};
    }
    tl_cpu_events_add_operator(context->cpu_events, range, op, list);
}

void tl_nvtx_add_range(struct tl_parse_context *context, struct tl_host_event range)
{
    if (tl_text_starts(range.name, TL_XLA_OPERATION_PREFIX)) {
        tl_cpu_events_add_operator(context->cpu_events, &range, (struct tl_host_operator){0},
                                   (struct tl_json){0});
        return;
    }
    struct tl_arena scratch = {0};
    const char *fields = fields_of(range.name), *program = strstr(range.name, PROGRAM);
    if (*fields != '\0') {
        range.name = tl_arena_copy(&scratch, range.name, (size_t)(fields - range.name));
    } else if (program != NULL && tl_text_starts(range.name, "XlaModule:#")) {
        program += strlen(PROGRAM);
        range.name = tl_arena_copy(&scratch, program, strcspn(program, ",#"));
    }
    tl_step_marks_add(&context->marks, &range, context->launches);
    bool is_pytorchs =
        *fields != '\0' && (is_operator(range.name) || tl_text_starts(fields, SEQUENCE));
    tl_host_timeline_add(&context->timeline, is_pytorchs ? TL_RANGE_OPERATOR : TL_RANGE_ANNOTATION,
                         &range);
    if (is_pytorchs)
        add_operator(context, &range, fields);
    else if (*range.name != '\0')
        tl_cpu_events_add_annotation(context->cpu_events, &range, context->source->pid);
    tl_arena_free(&scratch);
}
