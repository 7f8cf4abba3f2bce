/* The diagnosis of hangs from flight-recorder dumps and watchdog logs. */
#include "tests/unit/unit.h"

#include "analysis/hangs/call_patterns.h"
#include "analysis/hangs/origin.h"
#include "analysis/hangs/text.h"
#include "bench/hung_job.h"
#include "import/formats.h"
#include "import/value_tree.h"
#include "model/call_pattern.h"

#define KIND(name) TL_PB(HANG__KIND__##name)
#define TEXT(...) tl_arena_printf(&unit_arena, __VA_ARGS__)

static struct tl_rank_states states;

static void keep(void *user, const tl_event *event)
{
    (void)user;
    if (event->rank_state != NULL)
        TL_ARENA_PUSH(&unit_arena, states.items, states.count,
                      tl_message_copy(&unit_arena, event->rank_state));
}

static enum tl_status import(const char *name, const char *text)
{
    struct tl_parse_context context = {.path = unit_file(name, text),
                                       .arena = &unit_arena,
                                       .sink = {.event = keep},
                                       .source = TL_NEW(&unit_arena, source)};
    return tl_import_read(&context, (struct tl_input_progress){0}, &unit_err);
}

/* Diagnoses all that was imported since the last call. */
static tl_run_status *diagnose(void)
{
    tl_run_status *status = TL_NEW(&unit_arena, run_status);
    tl_find_hang_origin(&unit_arena, states, status);
    tl_explain_hang(&unit_arena, status);
    states = (struct tl_rank_states){0};
    return status;
}

static tl_run_status *diagnose_log(const char *text)
{
    assert_ok(import("job.log", text));
    return diagnose();
}

/* The watchdog's two lines, at this many minutes past nine. */
static const char *timeout_at(int minute, int rank, const char *group, int sequence, int elements)
{
    const char *head = TEXT("[rank%d]:[E314 09:%02d:27.1 ProcessGroupNCCL.cpp:616]", rank, minute);
    return TEXT("%s [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=%d, "
                "OpType=ALLREDUCE, NumelIn=%d, NumelOut=1, Timeout(ms)=600000) ran for 600001 "
                "milliseconds before timing out.\n%s [PG ID 1 PG GUID %s Rank 0] Exception (either "
                "an error or timeout) detected by watchdog at work: %d\n%s [Rank 0] To avoid data "
                "inconsistency, we are taking the entire process down.\n",
                head, sequence, elements, head, group, sequence, head);
}

/* The ranks, one digit each, time out in all-reduce 7 of the default group. */
static const char *timeouts(const char *ranks)
{
    return *ranks == '\0' ? ""
                          : TEXT("%s%s", timeout_at(10, *ranks - '0', "0(default_pg)", 7, 1),
                                 timeouts(ranks + 1));
}

TEST(every_kind_of_fault_is_followed_back_through_three_kinds_of_group)
{
    struct tl_hung_job job = {.tensor = 4, .pipeline = 3, .data = 3, .folder = unit_path("")};
    for (job.fault = 0; job.fault < TL_HANG_FAULTS; job.fault++)
        for (uint64_t trial = 0; trial < 6; trial++) {
            tl_run_status *status;
            job.seed = unit_random(UINT32_MAX);
            job.records_starts = job.fault == TL_GPU_STOPS || trial % 2 == 0;
            if (tl_hung_job_run(&unit_arena, job, &status) != TL_NAMED)
                fail_msg("%s: %s", TL_HANG_FAULT_NAMES[job.fault], status->causes[0]);
        }
}

TEST(every_kind_of_fault_is_named_from_heartbeats_within_a_minute)
{
    struct tl_hung_job job = {.tensor = 4, .pipeline = 3, .data = 3, .is_live = true};
    for (job.fault = 0; job.fault < TL_HANG_FAULTS; job.fault++)
        for (uint64_t trial = 0; trial < 6; trial++) {
            tl_run_status *status;
            job.seed = unit_random(UINT32_MAX);
            if (tl_hung_job_run(&unit_arena, job, &status) != TL_NAMED || !status->hang->from_calls)
                fail_msg("%s: %s", TL_HANG_FAULT_NAMES[job.fault], status->causes[0]);
        }
}

TEST(what_the_dumps_cannot_single_out_is_not_called_certain)
{
    static const enum tl_hang_fault FAULTS[] = {TL_GPU_STOPS, TL_WRONG_SIZE};
    struct tl_hung_job job = {.tensor = 2, .pipeline = 2, .data = 2, .folder = unit_path("")};
    for (size_t i = 0; i < 10 * TL_COUNT(FAULTS); i++) {
        tl_run_status *status;
        job.fault = FAULTS[i % TL_COUNT(FAULTS)];
        job.seed = unit_random(UINT32_MAX);
        enum tl_hang_score score = tl_hung_job_run(&unit_arena, job, &status);
        assert_in_range(score, TL_NAMED, TL_NARROWED);
        assert_true(score == TL_NAMED || !status->hang->certain);
    }
}

static const uint32_t *calls_of(const char *letters)
{
    uint32_t *calls = tl_arena_alloc(&unit_arena, strlen(letters) * sizeof *calls);
    for (size_t i = 0; letters[i] != '\0'; i++)
        calls[i] = (uint32_t)letters[i];
    return calls;
}

static bool breaks_pattern(const char *letters)
{
    return tl_calls_break_pattern(calls_of(letters), strlen(letters));
}

TEST(a_skipped_added_or_moved_call_breaks_the_pattern)
{
    assert_false(breaks_pattern(""));
    assert_false(breaks_pattern("aaaa"));
    assert_false(breaks_pattern("xyyyaabcaabcaabca"));
    assert_true(breaks_pattern("aabcaabcab"));
    assert_true(breaks_pattern("aabcaabcaaa"));
    assert_true(breaks_pattern("aabcaabcaacba"));
    /* An old break is forgotten once the pattern has held for as long again. */
    assert_false(breaks_pattern("abcabcacabcabcabcab"));
}

/* Two ranks wait for each other, each in its group's next all-reduce. A letter is a call's group.
 */
static const tl_run_status *diagnose_pair(const char *first, const char *second)
{
    for (int rank = 0; rank < 2; rank++) {
        const char *groups = rank == 0 ? first : second, *entries = "";
        int sequences[2] = {0};
        for (const char *at = groups; *at != '\0'; at++)
            entries = TEXT("%s%s{\"process_group\":[\"%c\"],\"collective_seq_id\":%d,"
                           "\"profiling_name\":\"nccl:all_reduce\",\"state\":\"%s\"}",
                           entries, at > groups ? "," : "", *at, ++sequences[*at - 'a'],
                           at[1] != '\0' ? "completed" : "scheduled");
        assert_ok(
            import(TEXT("rank_%d", rank), TEXT("{\"pg_config\":{\"a\":{\"ranks\":\"[0, 1]\"},"
                                               "\"b\":{\"ranks\":\"[0, 1]\"}},\"entries\":[%s]}",
                                               entries)));
    }
    return diagnose();
}

TEST(of_two_ranks_in_a_deadlock_the_one_that_left_its_pattern_is_likelier)
{
    const tl_run_status *skipped = diagnose_pair("aabaabaabaa", "aabaabaabab");
    assert_holds(skipped->causes[0], "rank 1 is the likely culprit: a deadlock");
    assert_holds(skipped->causes[3], "only rank 1 has left the order of its earlier calls");
    assert_holds(diagnose_pair("aabaabaabaaa", "aabaabaabaab")->causes[0], "rank 0 is the likely");
    assert_holds(diagnose_pair("aabaabaabaaaa", "aabaabaabaaab")->causes[0], "one of ranks 0, 1");
    assert_holds(diagnose_pair("aa", "ab")->causes[0], "one of ranks 0, 1");
}

static const char *first_calls(const char *letters)
{
    ProtobufCBinaryData numbers = tl_first_calls(&unit_arena, calls_of(letters), strlen(letters));
    const char *digits = "";
    for (size_t i = 0; i < numbers.len; i++)
        digits = TEXT("%s%d", digits, numbers.data[i]);
    return digits;
}

TEST(first_calls_are_the_same_for_ranks_that_play_one_part_in_other_groups)
{
    assert_string_equal(first_calls("aabca"), "00120");
    assert_string_equal(first_calls("zzyxz"), "00120");
    uint32_t calls[TL_FIRST_CALLS_MAX + 1] = {0};
    assert_int_equal(tl_first_calls(&unit_arena, calls, TL_FIRST_CALLS_MAX).len,
                     TL_FIRST_CALLS_MAX);
    assert_int_equal(tl_first_calls(&unit_arena, calls, TL_COUNT(calls)).len, 0);
    for (uint32_t i = 0; i < 257; i++)
        calls[i] = i;
    assert_int_equal(tl_first_calls(&unit_arena, calls, 256).data[255], 255);
    assert_int_equal(tl_first_calls(&unit_arena, calls, 257).len, 0);
}

/* Ranks 0 and 1 are the suspects. Returns the rank that is blamed, or -1. */
static int blamed_among(const char *first, const char *second, const char *peer)
{
    const char *calls[] = {first, second, peer};
    struct tl_wait_node ranks[TL_COUNT(calls)] = {0};
    for (size_t i = 0; i < TL_COUNT(calls); i++) {
        tl_rank_state *state = TL_NEW(&unit_arena, rank_state);
        state->first_calls = tl_bytes_copy(&unit_arena, calls[i], strlen(calls[i]));
        ranks[i].state = state;
    }
    tl_hang *hang = TL_NEW(&unit_arena, hang);
    TL_APPEND(&unit_arena, hang, suspects, 0);
    TL_APPEND(&unit_arena, hang, suspects, 1);
    struct tl_wait_graph graph = {.ranks = ranks, .rank_count = TL_COUNT(ranks)};
    return tl_blame_by_call_order(&unit_arena, &graph, hang) ? (int)hang->culprits[0] : -1;
}

TEST(in_the_first_step_the_suspect_that_is_unlike_its_peers_is_likelier)
{
    assert_int_equal(blamed_among("00", "01", "0012"), 1);
    assert_int_equal(blamed_among("000", "001", "0012"), 0);
    assert_int_equal(blamed_among("000", "001", "00"), -1); /* The peer has not got as far. */
    assert_int_equal(blamed_among("00", "001", "0012"), -1);
    assert_int_equal(blamed_among("0123", "01", "012"), -1); /* The first hears from all others. */
    assert_int_equal(blamed_among("", "01", "0012"), -1);    /* One's calls are not known. */
}

TEST(a_log_blames_a_rank_for_its_silence_only_if_few_are_silent)
{
    const tl_run_status *status = diagnose_log(timeouts("3120567"));
    assert_holds(status->causes[0], "rank 4 is the likely culprit");
    assert_holds(status->causes[0], "all_reduce 7 of group 0 (default_pg), which has ranks 0-7");
    assert_string_equal(status->causes[1],
                        "rank 3 failed first: it timed out in all_reduce 7 after 600 s");
    assert_holds(diagnose_log(timeouts("123"))->causes[0], "rank 0 is the likely culprit");

    status = diagnose_log(timeouts("4567")); /* The second of two nodes. */
    assert_int_equal(status->hang->n_culprits, 0);
    assert_holds(status->causes[0], "import the dumps or logs of ranks 0-3 too");
    status = diagnose_log(timeouts("0123"));
    assert_int_equal(status->hang->kind, KIND(STALLED));
    assert_int_equal(status->hang->n_culprits, 0);
}

TEST(a_log_shows_a_mismatch_and_a_wait_behind_another)
{
    const tl_run_status *status =
        diagnose_log(TEXT("%s%s", timeouts("013"), timeout_at(10, 2, "0(default_pg)", 7, 64)));
    assert_holds(status->causes[0], "rank 2 is the culprit: a mismatch in all_reduce 7");
    assert_holds(status->causes[0], "rank 2 called all_reduce of 64 elements");

    status = diagnose_log(TEXT("%s%s", timeouts("014"), timeout_at(10, 2, "5(TP)", 90, 64)));
    assert_holds(status->causes[0], "rank 3 is the likely culprit");
    assert_string_equal(status->hang->waits[0]->text, "all_reduce 90 of group 5 (TP)");
    assert_int_equal(status->hang->waits[1]->depth, 1);
    assert_int_equal(status->hang->waits[1]->waits_for[0], 0);
}

TEST(an_error_in_another_nodes_log_is_the_cause_of_the_timeouts)
{
    assert_ok(import("b.log", "[rank3]: Traceback (most recent call last):\n"
                              "[rank3]:   File \"/srv/train.py\", line 9, in step\n"
                              "[rank3]:     loss = model(batch)\n"
                              "[rank3]: torch.OutOfMemoryError: CUDA out of memory.\n"));
    const tl_run_status *status = diagnose_log(timeouts("01"));
    assert_int_equal(status->hang->kind, KIND(FAILED));
    assert_holds(status->causes[0], "rank 3 is the culprit");
    assert_string_equal(status->causes[1], "rank 3 failed first: it raised torch.OutOfMemoryError "
                                           "at train.py:9 in step: CUDA out of memory.");

    /* This one only follows from the timeouts. */
    status = diagnose_log(
        TEXT("%s[rank2]: Traceback (most recent call last):\n[rank2]: OSError\n", timeouts("013")));
    assert_int_equal(status->first_failure->rank, 0);

    status = diagnose_log("Root Cause (first observed failure):\n[0]:\n"
                          "  rank      : 5 (local_rank: 1)\n  exitcode  : -9 (pid: 7)\n");
    assert_null(status->hang);
    assert_string_equal(status->causes[0], "rank 5 failed first: it was ended by signal 9");
}

TEST(old_torn_and_restarted_logs_are_read)
{
    static const char OLD[] = "6%% 1.37it/s][E ProcessGroupNCCL.cpp:458] [Rank %d] Watchdog caught "
                              "collective operation timeout: WorkNCCL(SeqNum=96, OpType=BROADCAST, "
                              "Timeout(ms)=1800000) ran for 1800001 milliseconds\n";
    const tl_run_status *status =
        diagnose_log(TEXT("%s%s%s", TEXT(OLD, 0), TEXT(OLD, 3), TEXT(OLD, 1)));
    assert_holds(status->causes[0], "rank 2 is the likely culprit");
    assert_holds(status->causes[0], "broadcast 96");

    status = diagnose_log(TEXT("[rank1]: step 5%s", timeouts("023")));
    assert_holds(status->causes[0], "rank 1 is the likely culprit");

    status = diagnose_log(TEXT("%s%s%s%s", timeouts("012"), timeout_at(50, 0, "0", 99, 1),
                               timeout_at(50, 2, "0", 99, 1), timeout_at(50, 3, "0", 99, 1)));
    assert_holds(status->causes[0], "rank 1 is the likely culprit");
    assert_int_equal(status->hang->n_waits, 1);
}

/* A dump of a group of ranks 0 to 2. Each letter is the state of one call, or '-' to leave it out.
 * Its numbers are text, as some tools save them. */
static const char *dump(const char *name, const char *letters)
{
    const char *entries = "";
    for (int i = (int)strspn(letters, "-"); letters[i] != '\0'; i++)
        entries = TEXT("%s%s{\"process_group\": [\"0\", \"\"], \"collective_seq_id\": \"%d\", "
                       "\"profiling_name\": \"%s\", \"state\": \"%s\", \"retired\": %s}",
                       entries, *entries != '\0' ? "," : "", i + 1, name,
                       letters[i] == 'c' ? "completed" : "scheduled",
                       letters[i] == 's' ? "false" : "true");
    return TEXT("{\"entries\": [%s], \"pg_config\": {\"0\": {\"ranks\": \"[0, 1, 2]\"}}}", entries);
}

TEST(dumps_without_an_unfinished_call_show_no_hang)
{
    assert_ok(import("rank_0", dump("nccl:all_reduce", "csc")));
    assert_ok(import("rank_1", dump("nccl:all_reduce", "cc")));
    assert_ok(import("rank_2", dump("gloo:all_reduce", "rrr")));
    assert_null(diagnose()->hang);
}

TEST(a_timeout_in_the_log_counts_though_the_abort_finished_the_call)
{
    assert_ok(import("t_0.json", dump("nccl:all_reduce", "ccccccc")));
    assert_ok(import("t_1.json", dump("nccl:all_reduce", "cccccc")));
    assert_ok(import("t_2.json", dump("nccl:all_reduce", "ccccccs")));
    assert_holds(diagnose_log(timeouts("0"))->causes[0],
                 "rank 1 is the culprit: it never entered all_reduce 7");
}

/* After a GPU error, a rank's watchdog no longer sees its calls finish. */
TEST(a_rank_that_is_behind_in_dumps_of_unfinished_calls_is_blamed)
{
    assert_ok(import("rank_0", dump("nccl:all_reduce", "------ss")));
    assert_ok(import("rank_1", dump("nccl:all_reduce", "---sss")));
    assert_ok(import("rank_2", dump("nccl:all_reduce", "------ss")));
    const tl_run_status *status = diagnose();
    assert_int_equal(status->hang->kind, KIND(STALLED));
    assert_holds(status->causes[0],
                 "rank 1 is the likely culprit, as it alone is still in all_reduce 4");
}

TEST(a_dump_must_be_named_after_a_rank_of_its_groups)
{
    assert_int_equal(import("dump.json", dump("nccl:all_reduce", "c")), TL_INVALID);
    assert_holds(unit_err.msg, "name it as in rank_3");
    assert_int_equal(import("dump_7", dump("nccl:all_reduce", "c")), TL_INVALID);
    assert_holds(unit_err.msg, "not that of rank 7");
    assert_ok(import("job88_rank2_try1.json", dump("nccl:all_reduce", "c")));
    assert_int_equal(states.items[0]->rank, 2);
    diagnose();
}

TEST(a_pickle_is_read_only_as_far_as_it_is_plain_data)
{
    /* {"a": [300, -1, "a"]}, with the last string from the memo. */
    static const char PICKLE[] = "\x80\x04}\x8c\x01\x61\x94](M\x2c\x01J\xff\xff\xff\xffh\x00\x65s.";
    const struct tl_tree *tree;
    for (size_t size = 0; size < sizeof PICKLE - 1; size++) {
        assert_int_equal(
            tl_tree_from_pickle(&unit_arena, tl_cursor_of(PICKLE, size), &tree, &unit_err),
            TL_INVALID);
        assert_holds(unit_err.msg, "cut off");
    }
    assert_ok(
        tl_tree_from_pickle(&unit_arena, tl_cursor_of(PICKLE, sizeof PICKLE), &tree, &unit_err));
    tree = tl_tree_get(tree, "a");
    assert_int_equal(tl_tree_number(tl_tree_at(tree, 0)), 300);
    assert_int_equal(tl_tree_at(tree, 1)->type, TL_TREE_OTHER);
    assert_string_equal(tl_tree_text(tl_tree_at(tree, 2)), "a");

    assert_int_equal(import("rank_0", "\x80\x02\x63os\ngetcwd\n)R."), TL_INVALID);
    assert_holds(unit_err.msg, "a pickle with code or objects");
    assert_int_equal(import("rank_0", "\x80\x02]."), TL_INVALID);
    assert_holds(unit_err.msg, "not a dump");
}

MAIN(CASE(every_kind_of_fault_is_followed_back_through_three_kinds_of_group),
     CASE(every_kind_of_fault_is_named_from_heartbeats_within_a_minute),
     CASE(what_the_dumps_cannot_single_out_is_not_called_certain),
     CASE(a_skipped_added_or_moved_call_breaks_the_pattern),
     CASE(of_two_ranks_in_a_deadlock_the_one_that_left_its_pattern_is_likelier),
     CASE(first_calls_are_the_same_for_ranks_that_play_one_part_in_other_groups),
     CASE(in_the_first_step_the_suspect_that_is_unlike_its_peers_is_likelier),
     CASE(a_log_blames_a_rank_for_its_silence_only_if_few_are_silent),
     CASE(a_log_shows_a_mismatch_and_a_wait_behind_another),
     CASE(an_error_in_another_nodes_log_is_the_cause_of_the_timeouts),
     CASE(old_torn_and_restarted_logs_are_read),
     CASE(dumps_without_an_unfinished_call_show_no_hang),
     CASE(a_timeout_in_the_log_counts_though_the_abort_finished_the_call),
     CASE(a_rank_that_is_behind_in_dumps_of_unfinished_calls_is_blamed),
     CASE(a_dump_must_be_named_after_a_rank_of_its_groups),
     CASE(a_pickle_is_read_only_as_far_as_it_is_plain_data))
