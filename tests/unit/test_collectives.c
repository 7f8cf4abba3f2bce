/* Stragglers and waiting in a simulated job with tensor, pipeline and data groups, and what
 * kernels' names say about collectives. */
#include "tests/unit/unit.h"

#include <math.h>

#include "bench/parallel_job.h"
#include "collector/query/query.h"
#include "model/class.h"
#include "model/collectives.h"
#include "tests/unit/clock.h"
#include "tests/unit/store.h"

enum { ODD_RANK = 11 };

static struct tl_store *store;
static struct tl_query query;

static void keep(void *user, const tl_batch *batch)
{
    struct feed *feed = user;
    TL_ARENA_PUSH(&unit_arena, feed->batches, feed->count, tl_message_copy(&unit_arena, batch));
}

/* Its 24 ranks are in three stages, and ODD_RANK is in the middle one. */
static struct tl_parallel_job job_with(enum tl_job_fault fault, double size)
{
    return (struct tl_parallel_job){.run = "run",
                                    .tensor = 2,
                                    .stages = 3,
                                    .copies = 4,
                                    .start_ns = FEED_START_NS - TL_DAY,
                                    .length_ns = 35 * TL_SECOND,
                                    .seed = 1,
                                    .is_imported = true,
                                    .fault = fault,
                                    .rank = ODD_RANK,
                                    .size = size};
}

static void start(struct tl_parallel_job job)
{
    static const struct tl_policies POLICIES;
    struct feed feed = {0};
    tl_coverage *missing;
    tl_parallel_job_run(&job, keep, &feed);
    store = unit_store_open();
    unit_store_feed(store, &feed);
    query = (struct tl_query){.reader = tl_store_read(store, &unit_arena, &missing),
                              .arena = &unit_arena,
                              .err = &unit_err,
                              .policies = &POLICIES,
                              .store = store,
                              .clock = &unit_clock};
}

static void stop(void)
{
    assert_ok(tl_reader_close(query.reader, &unit_err));
    tl_store_close(store);
}

static void *ask(tl_query_fn *handler, const void *request, void *answer)
{
    assert_ok(handler(&query, request, answer));
    return answer;
}

#define ASK(name) \
    ask(tl_query_##name, TL_NEW(&unit_arena, name##_request), TL_NEW(&unit_arena, name##_response))

static void ignore(void *user, const tl_batch *batch)
{
    (void)user, (void)batch;
}

/* Against the same job without its fault, to within half of what the fault costs. */
static void assert_step_without(struct tl_parallel_job job, const tl_straggler *found)
{
    job.fault = TL_NO_FAULT;
    double usual_ns = tl_parallel_job_run(&job, ignore, NULL);
    assert_true(fabs((double)found->step_without_ns - usual_ns) <
                ((double)found->step_ns - usual_ns) / 2);
}

/* Also checks the step without the straggler, and how many GPUs `hosts` holds it against. */
static void assert_named(struct tl_parallel_job job, const char *cause, uint64_t straggled)
{
    start(job);
    const tl_regressions_response *found = ASK(regressions);
    if (!tl_parallel_job_is_named(&job, found->stragglers, found->n_stragglers))
        fail_msg("%zu stragglers: %s", found->n_stragglers,
                 found->n_stragglers > 0 ? found->stragglers[0]->cause : "");
    const tl_straggler *first = found->stragglers[0];
    assert_holds(first->cause, cause);
    if (job.fault == TL_SLOW_LINK) /* A pipeline may hide any part of it. */
        assert_int_equal(first->step_without_ns, 0);
    else
        assert_step_without(job, first);
    const tl_hosts_response *hosts = ASK(hosts);
    for (size_t i = 0; i < hosts->n_gpus; i++) {
        straggled -= hosts->gpus[i]->straggled;
        assert_true(hosts->gpus[i]->straggled > 0 || hosts->gpus[i]->ratio < 1.04);
    }
    assert_int_equal(straggled, 0);
    stop();
}

TEST(a_slow_gpu_is_named_and_not_its_groups)
{
    assert_named(job_with(TL_SLOW_GPU, 1.3), "its kernels take 1.", 1);
}

TEST(half_of_the_ranks_are_named)
{
    assert_named(job_with(TL_SLOW_HALF, 1.2), "its kernels take 1.", 12);
}

TEST(a_slow_link_is_traced_to_the_rank_in_several_slow_groups)
{
    assert_named(job_with(TL_SLOW_LINK, 3), "its link is slow", 1);
}

TEST(a_late_host_does_not_count_against_its_machine)
{
    assert_named(job_with(TL_LATE_HOST, 1.4), "its host launches late", 0);
}

TEST(a_busy_expert_is_more_work)
{
    assert_named(job_with(TL_BUSY_EXPERT, 1.8), "fused_moe_kernel takes 1.", 0);
}

TEST(a_heavy_stage_is_more_work)
{
    assert_named(job_with(TL_HEAVY_STAGE, 1), "× as often", 0);
}

TEST(pauses_that_move_blame_no_rank)
{
    assert_named(job_with(TL_MOVING_PAUSES, 1.3), "hosts pause in turn", 0);
}

/* Most ranks then hear of a pause only at the end of the step. */
TEST(pauses_are_found_among_many_copies_of_a_pipeline)
{
    struct tl_parallel_job job = job_with(TL_MOVING_PAUSES, 1.12);
    job.copies = 32;
    assert_named(job, "hosts pause in turn", 0);
}

TEST(a_live_jobs_groups_are_put_together_from_its_heartbeats)
{
    struct tl_parallel_job job = job_with(TL_SLOW_LINK, 3);
    job.is_imported = false;
    job.has_plugin = true;
    assert_named(job, "its link is slow: it is the only rank in several slow groups", 1);
}

TEST(pauses_are_found_from_names_alone_if_all_ranks_are_one_group)
{
    struct tl_parallel_job job = job_with(TL_MOVING_PAUSES, 1.3);
    job.tensor = job.stages = 1;
    job.rank = 0;
    job.is_imported = false;
    assert_named(job, "hosts pause in turn", 0);
}

TEST(a_slow_link_in_one_group_is_held_against_no_rank)
{
    struct tl_parallel_job job = job_with(TL_SLOW_LINK, 3);
    job.stages = 1;
    job.rank = 3;
    start(job);
    const tl_regressions_response *found = ASK(regressions);
    assert_int_equal(found->n_stragglers, 1);
    assert_int_equal(found->stragglers[0]->ranked_case, 0);
    assert_step_without(job, found->stragglers[0]);
    assert_int_equal(found->stragglers[0]->n_ranks, 4);
    assert_memory_equal(found->stragglers[0]->ranks, ((uint32_t[]){1, 3, 5, 7}),
                        4 * sizeof(uint32_t));
    const tl_hosts_response *hosts = ASK(hosts);
    assert_int_equal(hosts->n_gpus, 8);
    for (size_t i = 0; i < hosts->n_gpus; i++)
        assert_int_equal(hosts->gpus[i]->straggled, 0);
    stop();
}

TEST(an_even_job_is_quiet_and_its_transfers_are_measured)
{
    start(job_with(TL_NO_FAULT, 1));
    assert_int_equal(((tl_regressions_response *)ASK(regressions))->n_stragglers, 0);
    const tl_collectives_response *found = ASK(collectives);
    assert_int_equal(found->n_collectives, 12 + 6 + 2 * 16);
    for (size_t i = 0; i < found->n_collectives; i++) {
        const tl_collective_row *row = found->collectives[i];
        double planted_ns = *row->group == 't' ? 2e6 : *row->group == 'p' ? 4e6 : 120e6;
        assert_int_equal(row->split, TL_PB(COLLECTIVE_ROW__SPLIT__MATCHED));
        assert_true(fabs((double)row->transfer_ns / planted_ns - 1) < 0.1);
    }
    stop();
}

/* Its tensor group's other rank is as late as it is for the pipeline and data groups. */
TEST(waiting_is_followed_back_through_the_groups)
{
    start(job_with(TL_LATE_HOST, 1.6));
    const tl_collectives_response *found = ASK(collectives);
    const tl_rank_waits *odd = found->ranks[ODD_RANK];
    assert_true(odd->by_host_ns > found->matched_ns / 8);
    assert_true(found->ranks[ODD_RANK - 1]->caused_ns < odd->caused_ns / 8);
    stop();
}

TEST(unrecorded_groups_are_not_taken_for_one)
{
    struct tl_parallel_job job = job_with(TL_SLOW_GPU, 1.3);
    job.is_imported = false;
    start(job);
    const tl_collectives_response *found = ASK(collectives);
    assert_int_equal(found->n_ranks, 0);
    assert_holds(found->notes[0], "could not be matched");
    stop();
}

static void assert_quiet_without_groups(enum tl_job_fault fault)
{
    struct tl_parallel_job job = job_with(fault, 1.4);
    job.is_imported = false;
    job.stages = 4;
    job.copies = 16;
    start(job);
    assert_int_equal(((tl_regressions_response *)ASK(regressions))->n_stragglers, 0);
    stop();
}

TEST(without_recorded_groups_a_pipelines_waiting_is_no_slow_link)
{
    assert_quiet_without_groups(TL_NO_FAULT);
}

TEST(without_recorded_groups_pauses_in_a_pipeline_are_no_slow_link)
{
    assert_quiet_without_groups(TL_MOVING_PAUSES);
}

TEST(without_recorded_groups_a_slow_link_is_traced_by_its_sends)
{
    struct tl_parallel_job job = job_with(TL_SLOW_LINK, 3);
    job.is_imported = false;
    assert_named(job, "its quickest collectives take", 1);
}

TEST(without_recorded_groups_or_sends_a_slow_link_is_held_against_no_rank)
{
    struct tl_parallel_job job = job_with(TL_SLOW_LINK, 3);
    job.is_imported = false;
    job.stages = 1;
    job.tensor = 8;
    start(job);
    const tl_regressions_response *found = ASK(regressions);
    assert_int_equal(found->n_stragglers, 1);
    assert_int_equal(found->stragglers[0]->ranked_case, 0);
    assert_int_equal(found->stragglers[0]->n_ranks, 4);
    assert_memory_equal(found->stragglers[0]->ranks, ((uint32_t[]){3, 11, 19, 27}),
                        4 * sizeof(uint32_t));
    stop();
}

TEST(names_tell_the_kind_algorithm_and_protocol)
{
    static const char *const NAMES[][2] = {
        {"ncclDevKernel_AllReduce_Sum_bf16_TREE_LL(ncclDevKernelArgsStorage<4096ul>)",
         "all-reduce Tree "},
        {"ncclKernel_ReduceScatter_RING_LL128_Sum_float(ncclDevComm*)",
         "reduce-scatter Ring LL128"},
        {"ncclDevKernel_AllReduce_Sum_f32_NVLS_TREE_SIMPLE", "all-reduce NVLSTree Simple"},
        {"ncclDevKernel_Reduce_Sum_f32_RING_LL", "reduce Ring "},
        {"ncclDevKernel_AllGather_RING_LL", "all-gather Ring "},
        {"ncclDevKernel_SendRecv(ncclDevComm*, unsigned long, ncclWork*)", "send/receive  "},
        {"void rcclGenericKernel<2, false>(ncclDevKernelArgsStorage<4096ul>)", "collective  "},
        {"void deep_ep::intranode::dispatch<8, 768, 8192>(int4*, float*)", "all-to-all  "},
        {"void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*)",
         "all-reduce  "},
        {"void nvshmemi_proxy_rma_entrypoint<(threadgroup_t)0>(void*)", "collective  "},
        {"c10d::symmetric_memory::barrier_kernel(unsigned int**, int)", "barrier  "},
    };
    for (size_t i = 0; i < TL_COUNT(NAMES); i++) {
        struct tl_collective_traits traits = tl_collective_traits_of(NAMES[i][0]);
        assert_true(tl_is_collective(NAMES[i][0]));
        assert_string_equal(tl_arena_printf(&unit_arena, "%s %s %s",
                                            tl_collective_kind_text(traits.kind), traits.algorithm,
                                            traits.protocol),
                            NAMES[i][1]);
    }
}

MAIN(CASE(a_slow_gpu_is_named_and_not_its_groups), CASE(half_of_the_ranks_are_named),
     CASE(a_slow_link_is_traced_to_the_rank_in_several_slow_groups),
     CASE(a_late_host_does_not_count_against_its_machine), CASE(a_busy_expert_is_more_work),
     CASE(a_heavy_stage_is_more_work), CASE(pauses_that_move_blame_no_rank),
     CASE(a_live_jobs_groups_are_put_together_from_its_heartbeats),
     CASE(pauses_are_found_from_names_alone_if_all_ranks_are_one_group),
     CASE(a_slow_link_in_one_group_is_held_against_no_rank),
     CASE(an_even_job_is_quiet_and_its_transfers_are_measured),
     CASE(waiting_is_followed_back_through_the_groups),
     CASE(unrecorded_groups_are_not_taken_for_one),
     CASE(without_recorded_groups_a_pipelines_waiting_is_no_slow_link),
     CASE(without_recorded_groups_a_slow_link_is_traced_by_its_sends),
     CASE(without_recorded_groups_or_sends_a_slow_link_is_held_against_no_rank),
     CASE(pauses_are_found_among_many_copies_of_a_pipeline),
     CASE(without_recorded_groups_pauses_in_a_pipeline_are_no_slow_link),
     CASE(names_tell_the_kind_algorithm_and_protocol))
