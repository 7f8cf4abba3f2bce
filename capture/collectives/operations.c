/* Sizes are those that torch.profiler records, so that live and imported runs can be compared. */
#include "capture/collectives/operations.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char *const FUNCTIONS[] = {[TL_FRAME_ALL_REDUCE] = "AllReduce",
                                        [TL_FRAME_ALL_GATHER] = "AllGather",
                                        [TL_FRAME_REDUCE_SCATTER] = "ReduceScatter",
                                        [TL_FRAME_BROADCAST] = "Broadcast",
                                        [TL_FRAME_REDUCE] = "Reduce",
                                        [TL_FRAME_SEND] = "Send",
                                        [TL_FRAME_RECEIVE] = "Recv"};

static const struct {
    const char *nccl_name, *name;
    unsigned bytes;
} DTYPES[TL_DTYPES] = {
    {.nccl_name = "", .name = ""},
    {.nccl_name = "ncclBfloat16", .name = "BFloat16", .bytes = 2},
    {.nccl_name = "ncclFloat32", .name = "Float", .bytes = 4},
    {.nccl_name = "ncclInt8", .name = "Char", .bytes = 1},
    {.nccl_name = "ncclFloat16", .name = "Half", .bytes = 2},
    {.nccl_name = "ncclInt64", .name = "Long", .bytes = 8},
    {.nccl_name = "ncclInt32", .name = "Int", .bytes = 4},
    {.nccl_name = "ncclUint8", .name = "Byte", .bytes = 1},
    {.nccl_name = "ncclFloat64", .name = "Double", .bytes = 8},
    {.nccl_name = "ncclUint32", .name = "UInt32", .bytes = 4},
    {.nccl_name = "ncclUint64", .name = "UInt64", .bytes = 8},
    {.nccl_name = "ncclFloat8e4m3", .name = "Float8_e4m3fn", .bytes = 1},
    {.nccl_name = "ncclFloat8e5m2", .name = "Float8_e5m2", .bytes = 1},
};

uint8_t tl_operation_kind_of(const char *function)
{
    for (size_t i = 1; function != NULL && i < COUNT(FUNCTIONS); i++)
        if (FUNCTIONS[i] != NULL && strcmp(function, FUNCTIONS[i]) == 0)
            return (uint8_t)i;
    return TL_FRAME_NO_OPERATION;
}

uint8_t tl_dtype_of(const char *nccl_name)
{
    /* It is the one type that NCCL's table of names lacks. */
    if (nccl_name != NULL && strcmp(nccl_name, "Unknown") == 0)
        nccl_name = "ncclUint8";
    for (size_t i = 1; nccl_name != NULL && i < TL_DTYPES; i++)
        if (strcmp(nccl_name, DTYPES[i].nccl_name) == 0)
            return (uint8_t)i;
    return 0;
}

static const char *translate(const char *word, const char *const (*words)[2], size_t count)
{
    for (size_t i = 0; word != NULL && i < count; i++)
        if (strcmp(word, words[i][0]) == 0)
            return words[i][1];
    return "";
}

const char *tl_algorithm_name(const char *nccl_name)
{
    static const char *const WORDS[][2] = {{"RING", "Ring"},
                                           {"TREE", "Tree"},
                                           {"NVLS", "NVLS"},
                                           {"NVLS_TREE", "NVLSTree"},
                                           {"PAT", "PAT"},
                                           {"COLLNET_DIRECT", "CollnetDirect"},
                                           {"COLLNET_CHAIN", "CollnetChain"}};
    return translate(nccl_name, WORDS, COUNT(WORDS));
}

const char *tl_protocol_name(const char *nccl_name)
{
    static const char *const WORDS[][2] = {{"SIMPLE", "Simple"}, {"LL", "LL"}, {"LL128", "LL128"}};
    return translate(nccl_name, WORDS, COUNT(WORDS));
}

const char *tl_dtype_name(uint8_t dtype)
{
    return DTYPES[dtype].name;
}

unsigned tl_dtype_bytes(uint8_t dtype)
{
    return DTYPES[dtype].bytes;
}

bool tl_operation_is_transfer(uint8_t kind)
{
    return kind == TL_FRAME_SEND || kind == TL_FRAME_RECEIVE || kind == TL_FRAME_TRANSFERS;
}

static void add_collective(struct tl_operation_sum *sum, uint32_t size, struct tl_operation added)
{
    if (sum->collectives++ == 0) {
        sum->kind = added.kind;
        sum->dtype = added.dtype;
    }
    bool is_per_rank = added.kind == TL_FRAME_ALL_GATHER || added.kind == TL_FRAME_REDUCE_SCATTER;
    sum->input_elements += added.count * (added.kind == TL_FRAME_REDUCE_SCATTER ? size : 1);
    sum->bytes += added.count * tl_dtype_bytes(added.dtype) * (is_per_rank ? size : 1);
}

/* NCCL makes an all-to-all of a send to each rank and a receive from each, the caller included. */
void tl_operation_sum_add(struct tl_operation_sum *sum, const struct tl_frame_group *group,
                          struct tl_operation operation)
{
    if (!tl_operation_is_transfer(operation.kind)) {
        add_collective(sum, group->size, operation);
        return;
    }
    bool receives = operation.kind == TL_FRAME_RECEIVE;
    *(receives ? &sum->receives : &sum->sends) += 1;
    *(receives ? &sum->received_bytes : &sum->sent_bytes) +=
        operation.count * tl_dtype_bytes(operation.dtype);
    sum->sends_to_self |= operation.kind == TL_FRAME_SEND && operation.peer == group->index;
    sum->peer = operation.peer;
    if (sum->collectives > 0)
        return;
    bool is_all = sum->sends_to_self && sum->sends == group->size && sum->receives == group->size;
    sum->kind = is_all                            ? TL_FRAME_ALL_TO_ALL
                : sum->sends + sum->receives == 1 ? operation.kind
                                                  : TL_FRAME_TRANSFERS;
    sum->dtype = operation.dtype;
}

struct tl_frame_collective tl_operation_sum_describe(const struct tl_operation_sum *sum,
                                                     const struct tl_frame_group *group)
{
    uint64_t moved_bytes =
        sum->sent_bytes > sum->received_bytes ? sum->sent_bytes : sum->received_bytes;
    struct tl_frame_collective described = {.communicator = group->id,
                                            .bytes =
                                                sum->collectives > 0 ? sum->bytes : moved_bytes,
                                            .operation = sum->kind,
                                            .group_size = group->size};
    if (sum->kind == TL_FRAME_SEND || sum->kind == TL_FRAME_RECEIVE) {
        described.from = sum->kind == TL_FRAME_SEND ? group->index : sum->peer;
        described.to = sum->kind == TL_FRAME_SEND ? sum->peer : group->index;
    }
    strncpy(described.dtype, tl_dtype_name(sum->dtype), sizeof described.dtype - 1);
    return described;
}
