/* Each rank has one stream and a time at which it is next free. Micro-batches go forward through
 * the stages and then back, and a step ends with an all-reduce among the copies of each rank. */
#include "bench/parallel_job.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

#include "bench/workload.h"
#include "model/collectives.h"
#include "trace/reduce/reducer.h"

#define GPU_SPREAD 0.02
#define LINK_SPREAD 0.05
#define KERNEL_SIGMA 0.01
#define TRANSFER_SIGMA 0.05
#define ENDS_APART_SHARE 0.05
#define CLOCK_DRIFT_MAX 30e-6
#define LAYER_NS 40e6
#define HOST_NS 1e6 /* Before each pass. */

enum { MICRO_BATCHES = 4, LAYERS = 3 };
enum { NORM, MATMUL, ATTENTION, EXPERTS, ADAM, ALL_REDUCE, SEND_RECV, CODES };

static const struct {
    const char *name;
    double layer_share;
} KERNELS[CODES] = {
    {"vectorized_layer_norm_kernel", 0.1},
    {"nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT", 0.35},
    {"flash_fwd_kernel", 0.2},
    {"fused_moe_kernel", 0.35},
    {"multi_tensor_apply_kernel<FusedAdamMathFunctor>", 0.5},
    {"ncclDevKernel_AllReduce_Sum_bf16_RING_LL", 0},
    {"ncclDevKernel_SendRecv", 0},
};

/* The ranks first, first + stride and so on. A stride may be negative, modulo 2^32. */
struct group {
    char *description;
    uint32_t first, stride, size, code;
    uint64_t bytes;
    double transfer_ns;
};

struct rank {
    struct tl_reducer *reducer;
    double free_ns, slowness;
    uint64_t ahead_ns, launches;
    double clock_rate;
    tl_source_progress progress;
};

struct simulation {
    const struct tl_parallel_job *job;
    struct tl_arena arena;
    struct tl_codes codes;
    struct tl_map tags;
    uint64_t seed, code_ids[CODES];
    struct rank *ranks;
    uint32_t count;
    uint32_t pausing_rank, pausing_pass; /* In this step. */
};

static uint32_t stage_of(const struct tl_parallel_job *job, uint32_t rank)
{
    assert(job->tensor > 0 && job->copies > 0);
    return rank / job->tensor / job->copies;
}

static bool has_fault(const struct tl_parallel_job *job, enum tl_job_fault fault, uint32_t rank)
{
    if (job->fault != fault)
        return false;
    return fault == TL_SLOW_HALF     ? rank / job->tensor % 2 == job->rank / job->tensor % 2
           : fault == TL_HEAVY_STAGE ? stage_of(job, rank) == stage_of(job, job->rank)
                                     : rank == job->rank;
}

static double either_way(uint64_t seed, double spread)
{
    return 1 + spread * (2 * tl_random_uniform(&seed) - 1);
}

static void launch(struct simulation *s, struct rank *rank, struct tl_launch what, double time_ns)
{
    what.start_ns =
        s->job->start_ns + rank->ahead_ns + (uint64_t)(rank->free_ns * rank->clock_rate);
    what.duration_ns = (uint64_t)time_ns;
    what.grid[1] = what.grid[2] = 1;
    tl_reducer_add(rank->reducer, &what);
    tl_reducer_set_seen(rank->reducer, ++rank->launches);
    rank->free_ns += time_ns + 2e3;
}

static void compute(struct simulation *s, uint32_t number, uint32_t code, bool backward)
{
    double time_ns = (1 + backward) * LAYER_NS * KERNELS[code].layer_share *
                     s->ranks[number].slowness * exp(KERNEL_SIGMA * tl_random_normal(&s->seed));
    launch(s, &s->ranks[number],
           (struct tl_launch){.code = s->code_ids[code], .grid = {132U << backward}},
           time_ns *
               (code == EXPERTS && has_fault(s->job, TL_BUSY_EXPERT, number) ? s->job->size : 1));
}

/* As the agent gives it: only the ranks' heartbeats tell who is in the group. */
static void add_communicator(struct simulation *s, uint64_t id, struct group group,
                             tl_collective *collective)
{
    collective->communicator = id;
    collective->group = tl_communicator_text(&s->arena, id);
    collective->description = collective->ranks = "";
    for (uint32_t i = 0, at = group.first; i < group.size; i++, at += group.stride) {
        tl_communicator *own = TL_NEW(&s->arena, communicator);
        own->id = id;
        own->size = group.size;
        own->index = i;
        TL_APPEND(&s->arena, &s->ranks[at].progress, communicators, own);
        if (group.code == SEND_RECV)
            TL_APPEND(&s->arena, collective, ends, i);
    }
}

static uint64_t tag_of(struct simulation *s, uint64_t key, struct group group)
{
    uint64_t *id = tl_map_entry(&s->tags, key, &s->arena, sizeof *id);
    if (*id != 0 || (!s->job->is_imported && !s->job->has_plugin))
        return *id;
    tl_tag tag = TL_PB(TAG__INIT);
    tag.collective = TL_NEW(&s->arena, tag__collective);
    tag.collective->kind = tl_collective_kind_of(KERNELS[group.code].name);
    tag.collective->bytes = group.bytes;
    tag.collective->group = tag.collective->description = group.description;
    tag.collective->group_size = group.size;
    tag.collective->ranks = tl_arena_printf(&s->arena, "%" PRIu32 " to %" PRIu32, group.first,
                                            group.first + (group.size - 1) * group.stride);
    if (s->job->has_plugin)
        add_communicator(s, key, group, tag.collective);
    return *id = tl_codes_add_tag(&s->codes, &tag);
}

static void communicate(struct simulation *s, struct group group)
{
    uint64_t key = tl_hash_text((uint64_t)group.first << 32 | group.stride, group.description);
    double last_ns = 0, transfer_ns = group.transfer_ns *
                                      either_way(key + s->job->seed, LINK_SPREAD) *
                                      exp(TRANSFER_SIGMA * tl_random_normal(&s->seed));
    for (uint32_t i = 0, at = group.first; i < group.size; i++, at += group.stride) {
        last_ns = fmax(last_ns, s->ranks[at].free_ns);
        transfer_ns *= group.stride != 1 && has_fault(s->job, TL_SLOW_LINK, at) ? s->job->size : 1;
    }
    struct tl_launch what = {
        .code = s->code_ids[group.code], .tag = tag_of(s, key, group), .grid = {16}};
    for (uint32_t i = 0, at = group.first; group.size > 1 && i < group.size;
         i++, at += group.stride)
        launch(s, &s->ranks[at], what,
               last_ns - s->ranks[at].free_ns +
                   transfer_ns * (1 + ENDS_APART_SHARE * tl_random_uniform(&s->seed)));
}

/* One micro-batch in one tensor group, whose first rank is `first`. */
static void run_pass(struct simulation *s, uint32_t first, uint32_t pass, bool backward)
{
    const struct tl_parallel_job *job = s->job;
    double step_ns = (MICRO_BATCHES + job->stages - 1) * 3 * LAYERS * LAYER_NS;
    for (uint32_t at = first; at < first + job->tensor; at++) {
        double host_ns = HOST_NS * exp(0.3 * tl_random_normal(&s->seed));
        if (has_fault(job, TL_LATE_HOST, at))
            host_ns += (job->size - 1) * (1 + backward) * LAYERS * LAYER_NS;
        if (job->fault == TL_MOVING_PAUSES && at == s->pausing_rank && pass == s->pausing_pass)
            host_ns += (job->size - 1) * step_ns;
        s->ranks[at].free_ns += host_ns;
    }
    for (int layer = 0; layer < LAYERS + has_fault(job, TL_HEAVY_STAGE, first); layer++) {
        for (uint32_t at = first; at < first + job->tensor; at++)
            for (uint32_t code = NORM; code <= EXPERTS; code++)
                compute(s, at, code, backward);
        communicate(s, (struct group){"tensor", first, 1, job->tensor, ALL_REDUCE, 256 << 20, 2e6});
    }
}

static void run_step(struct simulation *s)
{
    const struct tl_parallel_job *job = s->job;
    uint32_t in_stage = job->tensor * job->copies;
    s->pausing_rank = (uint32_t)(tl_random_uniform(&s->seed) * s->count);
    s->pausing_pass = (uint32_t)(tl_random_uniform(&s->seed) * 2 * MICRO_BATCHES);
    for (uint32_t pass = 0; pass < 2 * MICRO_BATCHES; pass++)
        for (uint32_t nth = 0; nth < job->stages; nth++) {
            bool backward = pass >= MICRO_BATCHES;
            uint32_t first = in_stage * (backward ? job->stages - 1 - nth : nth);
            for (uint32_t at = first; at < first + in_stage; at += job->tensor)
                run_pass(s, at, pass, backward);
            for (uint32_t at = first; nth + 1 < job->stages && at < first + in_stage; at++)
                communicate(s, (struct group){"pipeline", at, backward ? -in_stage : in_stage, 2,
                                              SEND_RECV, 128 << 20, 4e6});
        }
    for (uint32_t at = 0; at < s->count; at++)
        if (at % in_stage < job->tensor)
            communicate(s, (struct group){"data", at, job->tensor, job->copies, ALL_REDUCE,
                                          2U << 30, 120e6});
    for (uint32_t at = 0; at < s->count; at++)
        compute(s, at, ADAM, false);
}

static tl_source *source_of(struct simulation *s, uint32_t number)
{
    tl_source *source = TL_NEW(&s->arena, source);
    struct tl_id id = tl_id_random();
    source->id = tl_bytes_copy(&s->arena, &id, sizeof id);
    source->run = source->job = (char *)s->job->run;
    source->host = tl_arena_printf(&s->arena, "node-%" PRIu32, number / s->job->tensor);
    source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
    source->rank = number;
    source->world_size = s->count;
    source->started_ns = s->job->start_ns;
    tl_gpu *gpu = TL_NEW(&s->arena, gpu);
    gpu->uuid = tl_arena_printf(&s->arena, "GPU-%" PRIu32, number);
    TL_APPEND(&s->arena, source, gpus, gpu);
    if (s->job->is_imported) {
        source->file = TL_NEW(&s->arena, source__file);
        source->file->digest = source->file->head_digest = source->id;
    }
    return source;
}

double tl_parallel_job_run(const struct tl_parallel_job *job,
                           void (*emit)(void *user, const tl_batch *batch), void *user)
{
    struct simulation s = {
        .job = job, .seed = job->seed << 32, .count = job->tensor * job->stages * job->copies};
    for (size_t i = 0; i < CODES; i++) {
        tl_code code = TL_PB(CODE__INIT);
        code.name = (char *)KERNELS[i].name;
        s.code_ids[i] = tl_codes_add(&s.codes, &code);
    }
    s.ranks = tl_arena_alloc(&s.arena, s.count * sizeof *s.ranks);
    for (uint32_t i = 0; i < s.count; i++) {
        uint64_t host = tl_hash_text(job->seed << 32 | i / job->tensor, "host");
        bool is_slow = has_fault(job, TL_SLOW_GPU, i) || has_fault(job, TL_SLOW_HALF, i);
        s.ranks[i] = (struct rank){
            .reducer = tl_reducer_new((struct tl_reducer_setup){.stream = tl_id_random(),
                                                                .source = source_of(&s, i),
                                                                .codes = &s.codes,
                                                                .sites_max = TL_SITES_MAX_DEFAULT,
                                                                .emit = emit,
                                                                .user = user}),
            .slowness = either_way(s.seed++, GPU_SPREAD) * (is_slow ? job->size : 1),
            .ahead_ns = host % (job->is_imported ? 3 * TL_HOUR : 100 * TL_MILLISECOND),
            .progress = TL_PB(PROGRESS__INIT),
            .clock_rate = either_way(host, CLOCK_DRIFT_MAX)};
    }
    double steps = 0;
    for (; s.ranks[0].free_ns < (double)job->length_ns; steps++)
        run_step(&s);
    double step_ns = s.ranks[0].free_ns / steps;
    for (uint32_t i = 0; i < s.count; i++) {
        if (job->has_plugin)
            tl_reducer_set_progress(s.ranks[i].reducer, &s.ranks[i].progress, 0);
        tl_reducer_flush(s.ranks[i].reducer, true, TL_PB(SOURCE__END__FINISHED));
        tl_reducer_free(s.ranks[i].reducer);
    }
    tl_map_free(&s.tags);
    tl_codes_free(&s.codes);
    tl_arena_free(&s.arena);
    return step_ns;
}

bool tl_parallel_job_is_named(const struct tl_parallel_job *job, tl_straggler *const *found,
                              size_t count)
{
    static const tl_straggler_kind KINDS[TL_JOB_FAULTS] = {
        [TL_SLOW_GPU] = TL_PB(STRAGGLER__KIND__SLOW_KERNELS),
        [TL_SLOW_HALF] = TL_PB(STRAGGLER__KIND__SLOW_KERNELS),
        [TL_SLOW_LINK] = TL_PB(STRAGGLER__KIND__SLOW_COLLECTIVES),
        [TL_LATE_HOST] = TL_PB(STRAGGLER__KIND__LATE_LAUNCHES),
        [TL_BUSY_EXPERT] = TL_PB(STRAGGLER__KIND__MORE_WORK),
        [TL_HEAVY_STAGE] = TL_PB(STRAGGLER__KIND__MORE_WORK),
        [TL_MOVING_PAUSES] = TL_PB(STRAGGLER__KIND__MOVING_PAUSES)};
    size_t faulty = 0;
    for (uint32_t rank = 0; rank < job->tensor * job->stages * job->copies; rank++)
        faulty += job->fault != TL_NO_FAULT && has_fault(job, job->fault, rank);
    for (size_t i = 0; i < count; i++)
        if (found[i]->kind != KINDS[job->fault] ||
            (job->fault != TL_MOVING_PAUSES &&
             (found[i]->ranked_case == 0 || !has_fault(job, job->fault, found[i]->rank))))
            return false;
    return count == faulty;
}
