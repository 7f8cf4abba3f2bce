/* The all-reduces run on a stream of their own. */
#include "bench/all_reduces.h"

#include <math.h>

enum { LAUNCHES_APART = 200, BYTES = 25 << 20, DURATION_NS = 150000, STREAM = 100 };

void tl_all_reduces_add(struct tl_workload *workload, uint32_t ranks)
{
    workload->collective = (struct tl_frame_collective){.communicator = 1,
                                                        .bytes = BYTES,
                                                        .operation = TL_FRAME_ALL_REDUCE,
                                                        .group_size = ranks,
                                                        .dtype = "BFloat16",
                                                        .algorithm = "RING",
                                                        .protocol = "SIMPLE"};
    tl_code code = TL_PB(CODE__INIT);
    code.name = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)";
    struct tl_workload_launch all_reduce = {
        .frame = tl_workload_template(
            workload, tl_codes_get(&workload->known, tl_codes_add(&workload->known, &code)), 0,
            &(struct tl_launch){.grid = {24, 1, 1}, .block = {640, 1, 1}, .stream = STREAM}),
        .duration = {.mean = log(DURATION_NS), .spread = 0.2},
        .pause = {.mean = 1, .spread = 0.1}};
    workload->codes.items[all_reduce.frame.code].is_collective = true;

    struct tl_workload_launch *recorded = workload->launches.items;
    workload->launches.items = NULL;
    workload->launches.count = workload->launches.capacity = 0;
    for (size_t i = 0; i < workload->steps.count; i++) {
        struct tl_workload_step *step = &workload->steps.items[i];
        size_t first = workload->launches.count;
        for (size_t at = step->first; at < step->end; at++) {
            if (at > step->first && (at - step->first) % LAUNCHES_APART == 0)
                TL_VEC_PUSH(&workload->launches, all_reduce);
            TL_VEC_PUSH(&workload->launches, recorded[at]);
        }
        *step = (struct tl_workload_step){.first = first, .end = workload->launches.count};
    }
    tl_mem_free(recorded);
}

bool tl_all_reduces_send_progress(const struct tl_workload *workload, struct tl_wire *wire,
                                  uint32_t rank, uint64_t launches, uint64_t at_ns)
{
    uint64_t calls = launches / LAUNCHES_APART;
    struct tl_frame_groups head = {.flags = TL_FRAME_CALLS_KNOWN, .groups = 1};
    struct tl_frame_group group = {.id = workload->collective.communicator,
                                   .collectives = calls,
                                   .bytes = calls * BYTES,
                                   .finished = calls,
                                   .size = workload->collective.group_size,
                                   .index = rank};
    struct tl_frame_progress progress = {.at_ns = at_ns, .attached = 1};
    return tl_wire_send(wire, TL_FRAME_GROUPS, &head, sizeof head, &group, sizeof group) &&
           tl_wire_send(wire, TL_FRAME_PROGRESS, &progress, sizeof progress, NULL, 0);
}
