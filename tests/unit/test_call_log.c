/* Tests the capture library's log of NCCL calls: what it reports, and when it reports that it does
 * not know. */
#include "tests/unit/unit.h"

#include "capture/collectives/call_log.h"
#include "capture/collectives/launches.h"

static struct tl_call_log calls;

static void start(size_t groups)
{
    memset(&calls, 0, sizeof calls);
    for (size_t i = 0; i < groups; i++)
        assert_int_equal(tl_call_log_add_group(&calls, i + 1, 4, 0, NULL), i);
}

static void call(int group, enum tl_call_watch watch, enum tl_frame_stage stage)
{
    tl_call_log_begin(&calls, group, 0);
    tl_call_log_add(&calls, group, (struct tl_operation){.kind = TL_FRAME_ALL_REDUCE, .count = 8});
    tl_call_log_set_watch(&calls, calls.last_order, watch);
    tl_call_log_get(&calls, calls.last_order)->stage = (uint8_t)stage;
}

static bool is_known(void)
{
    tl_call_log_report(&calls);
    return (calls.flags & TL_FRAME_CALLS_KNOWN) != 0;
}

TEST(a_host_that_has_run_ahead_is_blocked_in_its_first_unfinished_call)
{
    start(2);
    call(1, TL_CALL_WATCHED, TL_FRAME_FINISHED);
    for (int i = 0; i < 3000; i++)
        call(0, TL_CALL_WATCHED, i < 2500 ? TL_FRAME_FINISHED : i == 2500);
    assert_true(is_known());
    assert_int_equal(calls.report.count, 3);
    assert_int_equal(calls.report.calls[0].sequence, 2501);
    assert_int_equal(calls.report.calls[0].stage, TL_FRAME_STARTED);
    assert_int_equal(calls.groups[0].counts.finished, 2500);
    assert_int_equal(calls.groups[1].counts.finished, 1);

    for (int i = 0; i < 600; i++)
        call(0, TL_CALL_WATCHED, TL_FRAME_QUEUED);
    assert_false(is_known());
}

TEST(a_call_without_events_is_known_only_once_a_later_one_of_its_group_has_finished)
{
    start(2);
    call(0, TL_CALL_UNWATCHED, TL_FRAME_QUEUED);
    call(1, TL_CALL_WATCHED, TL_FRAME_FINISHED);
    assert_false(is_known());
    call(0, TL_CALL_WATCHED, TL_FRAME_FINISHED);
    assert_true(is_known());
    assert_false(tl_call_log_is_in_doubt(&calls));
}

TEST(a_full_table_reuses_ended_groups_and_otherwise_gives_up)
{
    start(TL_FRAME_GROUPS_MAX);
    tl_call_log_end_group(&calls, 7);
    assert_int_equal(tl_call_log_add_group(&calls, 1000, 4, 0, NULL), 7);
    assert_true(is_known());
    assert_int_equal(tl_call_log_add_group(&calls, 1001, 4, 0, NULL), -1);
    assert_false(is_known());
    assert_true(calls.flags & TL_FRAME_GROUPS_LEFT_OUT);
}

TEST(sizes_that_keep_changing_are_rounded_and_say_so)
{
    uint32_t flags = 0;
    size_t count;
    for (uint64_t bytes = 1000; bytes < 10000000; bytes += 97) {
        uint16_t number = tl_collective_number(
            (struct tl_frame_collective){.operation = TL_FRAME_ALL_REDUCE, .bytes = bytes}, &flags);
        uint64_t off = flags != 0 ? bytes / 32 : 0;
        assert_in_range(tl_collectives_known(&count)[number - 1].bytes, bytes - off, bytes + off);
    }
    assert_int_equal(flags, TL_FRAME_SIZES_ROUNDED);
}

MAIN(CASE(a_host_that_has_run_ahead_is_blocked_in_its_first_unfinished_call),
     CASE(a_call_without_events_is_known_only_once_a_later_one_of_its_group_has_finished),
     CASE(a_full_table_reuses_ended_groups_and_otherwise_gives_up),
     CASE(sizes_that_keep_changing_are_rounded_and_say_so))
