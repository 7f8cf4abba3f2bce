/* Reads the records of kernels, copies and memsets. Each release of CUPTI 12 and 13 only adds
 * fields at the ends of these records, so the oldest layouts serve for all. */
#include "capture/cupti/records.h"

#include <stdio.h>

#include "capture/cupti/calls.h"
#include "capture/operators/totals.h"
#include "capture/variants.h"

enum { COPY_NAME_BYTES = 64 };

struct described {
    struct tl_frame_launch launch;
    struct tl_frame_code code;
    struct tl_call_note note;
    const char *name;
    bool in_graph;
    char made_name[COPY_NAME_BYTES];
};

/* Copies and memsets are named as torch.profiler names them. */
static const char *memory_name(unsigned kind)
{
    static const char *const NAMES[] = {"Unknown", "Pageable", "Pinned",        "Device",
                                        "Array",   "Managed",  "Device Static", "Managed Static"};
    return NAMES[kind < sizeof NAMES / sizeof *NAMES ? kind : 0];
}

static const char *direction_name(unsigned kind)
{
    static const char *const NAMES[] = {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                        "AtoD",    "DtoA", "DtoD", "HtoH", "PtoP"};
    return NAMES[kind < sizeof NAMES / sizeof *NAMES ? kind : 0];
}

#define LAUNCH_OF(record) \
    .start_ns = (record)->start, .end_ns = (record)->end, .stream = (record)->streamId, \
    .gpu = (record)->deviceId

static void describe_kernel(const CUpti_ActivityKernel9 *kernel, struct described *out)
{
    struct tl_call_note note = out->note =
        tl_calls_take(kernel->correlationId, kernel->graphNodeId, kernel->start, kernel->name);
    struct tl_variant variant = tl_variants_get(note.variant);
    out->launch = (struct tl_frame_launch){
        LAUNCH_OF(kernel),
        .grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
        .block = {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ},
    };
    out->code = (struct tl_frame_code){.kind = TL_FRAME_KERNEL,
                                       .registers = kernel->registersPerThread,
                                       .shared_bytes = (uint32_t)kernel->staticSharedMemory +
                                                       (uint32_t)kernel->dynamicSharedMemory,
                                       .collective = note.collective,
                                       .triton_hash = variant.triton_hash,
                                       .arguments = variant.arguments};
    out->in_graph = kernel->graphNodeId != 0;
    /* From 13.0 until 13.4 Update 1, a record can have the name of an unloaded kernel whose handle
     * was reused. A variant's name was checked in the launch call, where CUPTI has it right. */
    out->name = note.variant != 0 && !out->in_graph ? tl_variants_name(note.variant)
                : kernel->name != NULL              ? kernel->name
                                                    : "";
}

/* Also reads a copy between two GPUs, whose record starts with the same fields. */
static void describe_copy(const CUpti_ActivityMemcpy5 *copy, uint32_t correlation, uint64_t node,
                          struct described *out)
{
    _Static_assert(offsetof(CUpti_ActivityMemcpy5, streamId) ==
                       offsetof(CUpti_ActivityMemcpyPtoP4, streamId),
                   "the two kinds of copy are read alike");
    out->launch = (struct tl_frame_launch){LAUNCH_OF(copy), .bytes = copy->bytes};
    out->note = tl_calls_take(correlation, node, copy->start, NULL);
    out->code.kind = TL_FRAME_COPY;
    snprintf(out->made_name, sizeof out->made_name, "Memcpy %s (%s -> %s)",
             direction_name(copy->copyKind), memory_name(copy->srcKind),
             memory_name(copy->dstKind));
}

static void describe_memset(const CUpti_ActivityMemset4 *set, struct described *out)
{
    out->launch = (struct tl_frame_launch){LAUNCH_OF(set), .bytes = set->bytes};
    out->note = tl_calls_take(set->correlationId, set->graphNodeId, set->start, NULL);
    out->code.kind = TL_FRAME_MEMSET;
    snprintf(out->made_name, sizeof out->made_name, "Memset (%s)", memory_name(set->memoryKind));
}

bool tl_record_has_ended(const CUpti_Activity *record)
{
    const void *any = record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        return ((const CUpti_ActivityKernel9 *)any)->end != 0;
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        return ((const CUpti_ActivityMemset4 *)any)->end != 0;
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY || record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        return ((const CUpti_ActivityMemcpy5 *)any)->end != 0;
    return record->kind != CUPTI_ACTIVITY_KIND_INVALID;
}

void tl_record_add(struct tl_queue *queue, struct tl_launch_stats *stats,
                   const CUpti_Activity *record, bool forced)
{
    const void *any = record;
    struct described seen = {.name = seen.made_name};
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        describe_kernel(any, &seen);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        describe_copy(any, ((const CUpti_ActivityMemcpy5 *)any)->correlationId,
                      ((const CUpti_ActivityMemcpy5 *)any)->graphNodeId, &seen);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        describe_copy(any, ((const CUpti_ActivityMemcpyPtoP4 *)any)->correlationId, 0, &seen);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        describe_memset(any, &seen);
    else
        return;
    seen.launch.tag = seen.note.tag;
    seen.launch.code = tl_queue_add(queue, seen.launch, seen.code, seen.name);
    tl_launch_stats_add(stats, &seen.launch,
                        (struct tl_launch_facts){.kind = seen.code.kind,
                                                 .name = seen.name,
                                                 .in_graph = seen.in_graph,
                                                 .is_traced = seen.note.is_traced,
                                                 .forced = forced});
    if (seen.note.is_traced && seen.launch.end_ns > seen.launch.start_ns &&
        seen.launch.start_ns > 0)
        tl_operator_totals_add(seen.note.op, &seen.launch);
}
