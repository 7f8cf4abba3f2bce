/* Tests the capture of operators: when traces come, how PyTorch's ranges are read, and that the
 * time which a trace slowed is not the job's pace. */
#include "tests/unit/unit.h"

#include "capture/operators/table.h"
#include "capture/operators/torch_ranges.h"
#include "capture/policy/operator_schedule.h"
#include "trace/reduce/slowed.h"

#define TICK_NS (TL_SECOND / 4)

static struct tl_operator_schedule schedule;
static struct tl_untraced untraced;
static uint64_t now_ns = 1800000000 * TL_SECOND;

static void start_job(void)
{
    schedule = (struct tl_operator_schedule){.share = 0.01};
    memset(&untraced, 0, sizeof untraced);
    now_ns += TL_HOUR;
}

static void run_for_a_tick(uint32_t code, const char *name)
{
    struct tl_frame_launch launch = {.start_ns = 1, .end_ns = 1 + TL_MILLISECOND, .code = code};
    for (int i = 0; i < 200; i++)
        tl_untraced_add(&untraced, &launch, name, schedule.open);
    now_ns += TICK_NS;
    tl_operator_schedule_tick(&schedule, &untraced, now_ns);
}

static bool may_begin(enum tl_safe_point point)
{
    return tl_operator_schedule_may_begin(&schedule, point, now_ns);
}

static bool ends_at_next_step(uint64_t ranges)
{
    tl_marks_add(TL_AT_STEP, now_ns);
    return tl_operator_schedule_should_end(&schedule, TL_AT_STEP, ranges, now_ns);
}

TEST(a_trace_holds_whole_steps_and_fewer_if_they_are_long)
{
    start_job();
    run_for_a_tick(0, "gemm");
    tl_marks_add(TL_AT_STEP, now_ns);
    assert_false(may_begin(TL_AT_STEP));
    tl_marks_add(TL_AT_STEP, now_ns);
    assert_false(may_begin(TL_ELSEWHERE));
    assert_true(may_begin(TL_AT_STEP));

    tl_operator_schedule_begin(&schedule, TL_AT_STEP, now_ns);
    assert_false(tl_operator_schedule_should_end(&schedule, TL_AT_SYNC, 900, now_ns + TL_SECOND));
    assert_false(ends_at_next_step(1000));
    assert_false(ends_at_next_step(2000));
    assert_true(ends_at_next_step(3000));

    tl_operator_schedule_begin(&schedule, TL_AT_STEP, now_ns);
    assert_true(tl_operator_schedule_should_end(&schedule, TL_ELSEWHERE, 500000, now_ns));
    assert_true(ends_at_next_step(20000));

    tl_operator_schedule_begin(&schedule, TL_AT_STEP, now_ns);
    now_ns += 3 * TL_SECOND;
    assert_true(ends_at_next_step(1000));
}

TEST(another_trace_comes_only_for_a_kernel_of_another_name)
{
    start_job();
    run_for_a_tick(0, "gemm");
    assert_true(may_begin(TL_ELSEWHERE));
    tl_operator_schedule_begin(&schedule, TL_ELSEWHERE, now_ns);
    run_for_a_tick(0, "gemm");
    tl_operator_schedule_end(&schedule, 1000, now_ns);
    for (uint32_t code = 0; code < 1000; code++) {
        run_for_a_tick(code, "gemm");
        assert_false(may_begin(TL_ELSEWHERE));
    }
    run_for_a_tick(1000, "sort");
    assert_true(may_begin(TL_ELSEWHERE));
}

TEST(a_job_whose_kernels_never_repeat_spends_little_on_traces)
{
    enum { RANGES = 30000, RANGE_NS = 5000 };
    start_job();
    for (uint32_t tick = 0; tick < TL_HOUR / TICK_NS; tick++) {
        run_for_a_tick(tick, "never traced");
        if (may_begin(TL_ELSEWHERE)) {
            tl_operator_schedule_begin(&schedule, TL_ELSEWHERE, now_ns);
            tl_operator_schedule_end(&schedule, RANGES, now_ns);
        }
    }
    assert_in_range((uint64_t)schedule.traces * RANGES * RANGE_NS, TL_SECOND, TL_HOUR / 1000);
}

static struct tl_known_operator launch(bool is_first)
{
    struct tl_operator_note note = tl_torch_ranges_note_launch(true);
    assert_int_equal(note.is_first, is_first);
    return tl_operator_get(note.number);
}

TEST(a_launch_has_its_innermost_operator_and_the_jobs_own_ranges_stay_scopes)
{
    assert_false(tl_torch_ranges_push("aten::mm, op_id = 1, sizes = [[1]]"));
    assert_false(tl_torch_ranges_pop());
    tl_torch_ranges_follow(true);
    assert_true(tl_torch_ranges_push("Torch-Compiled Region: 0/0, op_id = 2"));
    assert_string_equal(launch(false).text, "");
    assert_true(
        tl_torch_ranges_push("aten::linear, seq = 4, op_id = 3, sizes = [[8, 4], [2, 4], []]"));
    assert_true(tl_torch_ranges_push(
        "aten::mm, seq = 5, op_id = 4, sizes = [[8, 4], [4, 2]], input_op_ids = [(0,-1), (3,0)]"));
    assert_false(tl_torch_ranges_push("the job's"));
    assert_string_equal(launch(true).text, "aten::mm\t[[8, 4], [4, 2]]");
    assert_string_equal(launch(false).caller, "aten::linear");
    assert_false(tl_torch_ranges_pop());
    for (int i = 0; i < 3; i++)
        assert_true(tl_torch_ranges_pop());

    tl_torch_ranges_push("autograd::engine::evaluate_function: MmBackward0, op_id = 5");
    tl_torch_ranges_push("MmBackward0, seq = 5, op_id = 6, sizes = [[8, 2]]");
    tl_torch_ranges_push("aten::mm, op_id = 7, sizes = [[8, 2], [2, 4]]");
    assert_int_equal(launch(true).phase, TL_FRAME_BACKWARD);
    assert_string_equal(launch(false).caller, "MmBackward0");
    for (int i = 0; i < 3; i++)
        tl_torch_ranges_pop();
    assert_false(tl_torch_ranges_are_open());
    tl_torch_ranges_follow(false);
}

TEST(a_long_list_of_tensors_is_summed_and_deep_ranges_still_balance)
{
    const char *sizes = "[]";
    for (int i = 0; i < 200; i++)
        sizes = tl_arena_printf(&unit_arena, "[30, 10], [7], %s", sizes);
    tl_torch_ranges_follow(true);
    for (int i = 0; i < 300; i++) {
        tl_torch_ranges_push(
            tl_arena_printf(&unit_arena, "aten::_fused_adam_, op_id = 1, sizes = [%s]", sizes));
        if (i == 0)
            assert_string_equal(launch(true).text, "aten::_fused_adam_\t[[61400]]");
    }
    for (int i = 0; i < 300; i++)
        assert_true(tl_torch_ranges_pop());
    assert_false(tl_torch_ranges_pop());
    tl_torch_ranges_follow(false);
}

TEST(a_slowed_time_counts_at_the_pace_before_it)
{
    struct tl_slowed slowed = {0};
    struct tl_launch launch = {.start_ns = TL_HOUR, .duration_ns = 3000};
    uint64_t busy_until_ns = 0, observed_ns = 0, slowed_launches = 0;
    tl_slowed_set(&slowed, TL_HOUR + 1000 * 4000, TL_HOUR + 1000 * 4000 + 500 * 9000);
    for (int i = 0; i < 3000; i++) {
        struct tl_busy_time activity = tl_activity_advance(&busy_until_ns, &launch);
        slowed_launches += tl_slowed_correct(&slowed, &launch, &activity);
        observed_ns += activity.observed_ns;
        launch.start_ns += i >= 1000 && i < 1500 ? 9000 : 4000;
    }
    assert_int_equal(slowed_launches, 501);
    assert_in_range(observed_ns, 2999 * 4000, 3000 * 4000);
}

MAIN(CASE(a_trace_holds_whole_steps_and_fewer_if_they_are_long),
     CASE(another_trace_comes_only_for_a_kernel_of_another_name),
     CASE(a_job_whose_kernels_never_repeat_spends_little_on_traces),
     CASE(a_launch_has_its_innermost_operator_and_the_jobs_own_ranges_stay_scopes),
     CASE(a_long_list_of_tensors_is_summed_and_deep_ranges_still_balance),
     CASE(a_slowed_time_counts_at_the_pace_before_it))
