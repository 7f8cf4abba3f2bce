/* Each operator has a call for each set of inputs. Past a limit on those, further sets share one
 * call without inputs, so their time still counts and only their work has to be inferred. */
#include "trace/operator_trace.h"

#include "base/hash.h"

enum {
    OPERATORS_MAX = 8192,
    INPUT_SETS_MAX = 128,
    INPUTS_MAX = 16,
    DIMENSIONS_MAX = 8,
    KERNELS_MAX = 1024,
};

static tl_operator *operator_of(struct tl_operator_trace_builder *b, const tl_operator *wanted,
                                uint64_t key)
{
    tl_operator *op = tl_map_get(&b->operators, key);
    if (op != NULL || b->operators.count == OPERATORS_MAX)
        return op;
    op = tl_message_copy(&b->arena, wanted);
    tl_map_put(&b->operators, key, op);
    if (b->trace == NULL)
        b->trace = TL_NEW(&b->arena, operator_trace);
    TL_APPEND(&b->arena, b->trace, operators, op);
    return op;
}

static tl_operator_call *call_of(struct tl_operator_trace_builder *b, tl_operator *op,
                                 uint64_t operator_key, struct tl_operator_launches launches)
{
    size_t count = TL_MIN(launches.n_inputs, (size_t)INPUTS_MAX);
    uint64_t key = operator_key;
    for (size_t i = 0; i < count; i++)
        key = tl_hash(key, &(uint64_t){tl_message_hash(launches.inputs[i])}, sizeof key);
    if (tl_map_get(&b->calls, key) == NULL && op->n_calls >= INPUT_SETS_MAX) {
        key = operator_key;
        count = 0;
    }
    tl_operator_call *call = tl_map_get(&b->calls, key);
    if (call != NULL)
        return call;
    call = TL_NEW(&b->arena, operator__call);
    for (size_t i = 0; i < count; i++) {
        tl_argument *input = tl_message_copy(&b->arena, launches.inputs[i]);
        input->n_shape = TL_MIN(input->n_shape, (size_t)DIMENSIONS_MAX);
        input->n_strides = 0;
        TL_APPEND(&b->arena, call, inputs, input);
    }
    tl_map_put(&b->calls, key, call);
    TL_APPEND(&b->arena, op, calls, call);
    return call;
}

static tl_operator_kernel *kernel_of(struct tl_operator_trace_builder *b, tl_operator_call *call,
                                     uint64_t name_hash)
{
    for (size_t i = 0; i < call->n_kernels; i++)
        if (call->kernels[i]->name_hash == name_hash)
            return call->kernels[i];
    if (call->n_kernels == KERNELS_MAX)
        return NULL;
    tl_operator_kernel *kernel = TL_NEW(&b->arena, operator__kernel);
    kernel->name_hash = name_hash;
    TL_APPEND(&b->arena, call, kernels, kernel);
    return kernel;
}

void tl_operator_trace_add(struct tl_operator_trace_builder *builder,
                           struct tl_operator_launches launches)
{
    uint64_t key = tl_message_hash(launches.op);
    tl_operator *op = operator_of(builder, launches.op, key);
    tl_operator_call *call = op != NULL ? call_of(builder, op, key, launches) : NULL;
    tl_operator_kernel *kernel =
        call != NULL ? kernel_of(builder, call, tl_hash_text(0, launches.kernel)) : NULL;
    builder->is_cut |= kernel == NULL;
    if (kernel == NULL)
        return;
    call->count += launches.calls;
    kernel->launches += launches.launches;
    kernel->total_ns += launches.total_ns;
}

static void emit_part(tl_operator **operators, size_t count, uint64_t start_ns,
                      const struct tl_sink *sink)
{
    tl_operator_trace part = TL_PB(OPERATOR_TRACE__INIT);
    tl_event event = TL_PB(EVENT__INIT);
    part.operators = operators;
    part.n_operators = count;
    event.start_ns = start_ns;
    event.operator_trace = &part;
    sink->event(sink->user, &event);
}

void tl_operator_trace_emit(struct tl_operator_trace_builder *builder, uint64_t start_ns,
                            const struct tl_sink *sink)
{
    const tl_operator_trace *trace = builder->trace;
    bool has_operator = false;
    for (size_t i = 0; trace != NULL && i < trace->n_operators; i++)
        has_operator |= *trace->operators[i]->name != '\0';
    for (size_t first = 0, end = 0; has_operator && first < trace->n_operators; first = end) {
        for (size_t size_bytes = 0;
             end < trace->n_operators && size_bytes < TL_EVENT_BYTES_MAX / 2;)
            size_bytes += protobuf_c_message_get_packed_size(&trace->operators[end++]->base);
        emit_part(trace->operators + first, end - first, start_ns, sink);
    }
    if (builder->is_cut)
        tl_sink_left_out(sink, "some operators of a trace, which had too many");
    tl_operator_trace_free(builder);
}

void tl_operator_trace_free(struct tl_operator_trace_builder *builder)
{
    tl_map_free(&builder->operators);
    tl_map_free(&builder->calls);
    tl_arena_free(&builder->arena);
    *builder = (struct tl_operator_trace_builder){0};
}
