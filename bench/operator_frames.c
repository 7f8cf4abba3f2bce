/* struct tl_frame_operator describes the three strings of a frame. */
#include "bench/operator_frames.h"

#include <inttypes.h>

#include "base/hash.h"
#include "proto/json/writer.h"

static void put_strings(const tl_operator *op, const tl_operator_call *call, struct tl_buf *out)
{
    tl_buf_printf(out, "%s\t[", op->name);
    for (size_t i = 0; i < call->n_inputs; i++) {
        tl_buf_text(out, i > 0 ? ", [" : "[");
        for (size_t axis = 0; axis < call->inputs[i]->n_shape; axis++)
            tl_buf_printf(out, "%s%" PRIu64, axis > 0 ? ", " : "", call->inputs[i]->shape[axis]);
        tl_buf_text(out, "]");
    }
    tl_buf_printf(out, "]%c%s%c", '\0', op->caller, '\0');
    tl_operator call_site = *op;
    call_site.n_calls = 0;
    tl_json_message(out, &call_site);
    tl_buf_byte(out, '\0');
}

static bool send_call(const struct tl_workload *workload, const struct tl_map *codes,
                      const tl_operator *op, const tl_operator_call *call, struct tl_wire *wire)
{
    struct tl_buf strings = {0};
    bool sent = true;
    put_strings(op, call, &strings);
    for (size_t i = 0; sent && i < call->n_kernels; i++) {
        const struct tl_workload_code *code = tl_map_get(codes, call->kernels[i]->name_hash);
        if (code == NULL)
            continue;
        struct tl_frame_operator head = {.calls = i == 0 ? call->count : 0,
                                         .launches = call->kernels[i]->launches,
                                         .total_ns = call->kernels[i]->total_ns,
                                         .code = (uint32_t)(code - workload->codes.items)};
        sent =
            tl_wire_send(wire, TL_FRAME_OPERATOR, &head, sizeof head, strings.data, strings.size);
    }
    tl_buf_free(&strings);
    return sent;
}

bool tl_operator_frames_send(const struct tl_workload *workload, struct tl_wire *wire,
                             uint64_t start_ns)
{
    struct tl_map codes = {0};
    bool sent = true;
    for (size_t i = 0; i < workload->codes.count; i++)
        tl_map_put(&codes, tl_hash_text(0, workload->codes.items[i].code->name),
                   &workload->codes.items[i]);
    for (size_t i = 0; i < workload->operators.count; i++)
        for (size_t j = 0; sent && j < workload->operators.items[i]->n_calls; j++)
            sent = send_call(workload, &codes, workload->operators.items[i],
                             workload->operators.items[i]->calls[j], wire);
    tl_map_free(&codes);
    struct tl_frame_operator_trace end = {.start_ns = start_ns, .end_ns = start_ns};
    return sent && (workload->operators.count == 0 ||
                    tl_wire_send(wire, TL_FRAME_OPERATOR_TRACE, &end, sizeof end, NULL, 0));
}
