/* Tests capture's overhead budget: when sampling starts, and when bursts come and how long they
 * last. */
#include "base/clock.h"
#include "capture/policy/budget.h"
#include "capture/policy/heavy_hitters.h"
#include "tests/unit/unit.h"

#define NOW_NS UINT64_C(1800000000000000000)

static uint64_t spend(struct tl_budget *budget, uint64_t at_ns, uint64_t length_ns,
                      uint64_t duration_ns, uint64_t idle_ns)
{
    for (uint64_t end_ns = at_ns + length_ns; at_ns < end_ns; at_ns += duration_ns + idle_ns)
        tl_budget_add(budget,
                      &(struct tl_frame_launch){.start_ns = at_ns, .end_ns = at_ns + duration_ns},
                      TL_FRAME_KERNEL, false);
    return at_ns;
}

TEST(sampling_starts_after_a_grace_and_ends_when_it_is_not_needed)
{
    struct tl_budget budget = {.share = TL_BUDGET_DEFAULT};
    uint64_t at_ns = spend(&budget, NOW_NS, TL_HOUR, 200000, 1500);
    at_ns = spend(&budget, at_ns, TL_SECOND, 2000, 18000);
    assert_int_equal(tl_budget_needs(&budget), TL_FRAME_NOTHING_SAMPLED);
    at_ns = spend(&budget, at_ns, 2 * TL_SECOND, 2000, 18000);
    assert_int_equal(tl_budget_needs(&budget), TL_FRAME_ALL_SAMPLED);

    uint64_t length_ns = tl_burst_length_ns(budget.share, tl_budget_cost(&budget));
    for (int burst = 0; burst < 3; burst++) {
        assert_int_equal(tl_budget_needs(&budget), TL_FRAME_ALL_SAMPLED);
        tl_budget_begin_burst(&budget);
        at_ns = spend(&budget, at_ns + TL_CYCLE_NS, length_ns, burst == 0 ? 2000 : 900000, 18000);
        assert_false(tl_budget_end_burst(&budget));
        assert_int_equal(tl_budget_needs_detaching(&budget), burst == 0);
    }
    assert_int_equal(tl_budget_needs(&budget), TL_FRAME_NOTHING_SAMPLED);
}

TEST(an_old_run_is_sampled_sooner_but_only_if_it_is_over_its_budget)
{
    struct tl_budget budget = {.share = TL_BUDGET_DEFAULT, .is_old = true};
    uint64_t at_ns = spend(&budget, NOW_NS, TL_MINUTE, 200000, 1500);
    assert_int_equal(tl_budget_needs(&budget), TL_FRAME_NOTHING_SAMPLED);
    spend(&budget, at_ns + TL_SECOND, TL_SECOND / 5, 2000, 18000);
    assert_int_equal(tl_budget_needs(&budget), TL_FRAME_ALL_SAMPLED);
    assert_float_equal(tl_budget_cost(&budget), 0.125, 0.001);
}

static enum tl_frame_sampled needs_after_an_hour(double share, uint64_t duration_ns,
                                                 uint64_t idle_ns)
{
    struct tl_budget budget = {.share = share};
    spend(&budget, NOW_NS, TL_HOUR, duration_ns, idle_ns);
    return tl_budget_needs(&budget);
}

TEST(timing_leaves_room_in_the_budget_for_the_other_costs_of_a_busy_job)
{
    /* Timing these kernels is estimated to cost 0.75 %, then 0.5 %. */
    assert_int_equal(needs_after_an_hour(0.01, 120000, 0), TL_FRAME_ALL_SAMPLED);
    assert_int_equal(needs_after_an_hour(0.01, 180000, 0), TL_FRAME_NOTHING_SAMPLED);
    /* This costs 0.8 %, and the GPU is mostly idle. */
    assert_int_equal(needs_after_an_hour(0.01, 25000, 600000), TL_FRAME_NOTHING_SAMPLED);
    /* This costs 0.09 %, which fits even the least budget. */
    assert_int_equal(needs_after_an_hour(0.002, 1000000, 0), TL_FRAME_NOTHING_SAMPLED);
}

TEST(a_job_just_over_what_timing_may_cost_stays_sampled)
{
    struct tl_budget budget = {.share = TL_BUDGET_DEFAULT, .sampled = TL_FRAME_ALL_SAMPLED};
    for (uint64_t burst = 0; burst < 4; burst++) {
        tl_budget_begin_burst(&budget);
        spend(&budget, NOW_NS + burst * TL_CYCLE_NS, TL_SECOND, 140000, 0);
        tl_budget_end_burst(&budget);
        assert_int_equal(tl_budget_needs(&budget), TL_FRAME_ALL_SAMPLED);
    }
}

TEST(the_memsets_of_a_graph_are_sampled_like_any_others)
{
    struct tl_budget budget = {.share = TL_BUDGET_DEFAULT};
    for (uint64_t at_ns = NOW_NS; at_ns < NOW_NS + TL_MINUTE; at_ns += 251000) {
        struct tl_frame_launch clear = {.start_ns = at_ns, .end_ns = at_ns + 1000};
        struct tl_frame_launch kernel = {.start_ns = at_ns + 1000, .end_ns = at_ns + 251000};
        tl_budget_add(&budget, &clear, TL_FRAME_MEMSET, true);
        tl_budget_add(&budget, &kernel, TL_FRAME_KERNEL, true);
    }
    assert_int_equal(tl_budget_needs(&budget), TL_FRAME_MEMSETS_SAMPLED);
}

TEST(a_launch_bound_job_is_seen_as_one_on_a_shared_gpu)
{
    for (uint64_t duration_ns = 8000; duration_ns <= 800000; duration_ns *= 100) {
        struct tl_budget budget = {.share = TL_BUDGET_DEFAULT};
        for (uint64_t slice = 0; slice < 1000; slice++)
            spend(&budget, NOW_NS + slice * 100 * duration_ns, 20 * duration_ns, duration_ns, 0);
        bool is_launch_bound = duration_ns == 8000;
        assert_int_equal(tl_budget_needs_detaching(&budget), is_launch_bound);
        assert_int_equal(tl_budget_cost(&budget) > 0.1, is_launch_bound);
    }
}

/* Each step's 300 launches run back to back, and the GPU then waits or works for others. */
static bool detaches(uint64_t duration_ns, uint64_t wait_ns)
{
    struct tl_budget budget = {.share = TL_BUDGET_DEFAULT};
    for (uint64_t step = 0, at_ns = NOW_NS; step < 30; step++, at_ns += wait_ns)
        at_ns = spend(&budget, at_ns, 300 * duration_ns, duration_ns, 0);
    return tl_budget_needs_detaching(&budget);
}

TEST(short_kernels_with_long_waits_are_taken_to_be_launch_bound)
{
    assert_true(detaches(7000, 10 * TL_MILLISECOND));
    assert_true(detaches(7000, 100 * TL_MILLISECOND));
    assert_false(detaches(7000, TL_MILLISECOND / 2));
    assert_false(detaches(40000, 10 * TL_MILLISECOND)); /* This one waits for its data loader. */
}

TEST(a_long_burst_is_not_done_in_every_cycle)
{
    struct tl_budget budget = {.share = TL_BUDGET_DEFAULT, .sampled = TL_FRAME_ALL_SAMPLED};
    spend(&budget, NOW_NS, 2 * TL_SECOND, 2000, 18000);
    assert_true(tl_budget_end_burst(&budget));
}

TEST(bursts_come_within_a_minute_and_fall_anywhere_in_a_step)
{
    enum { PHASES = 10, STRETCHES = 2000 };
    unsigned in_phase[PHASES] = {0};
    for (uint64_t i = 0, at_ns = NOW_NS, next_ns; i < STRETCHES; i++, at_ns = next_ns) {
        next_ns = tl_burst_start_ns(7, at_ns, 2);
        assert_in_range(next_ns - at_ns, 1, 50 * TL_SECOND);
        assert_int_equal(tl_burst_start_ns(7, next_ns - 1, 1), next_ns); /* Ranks still meet. */
        assert_int_not_equal(tl_burst_start_ns(8, next_ns - 1, 2), next_ns);
        in_phase[next_ns % TL_SECOND * PHASES / TL_SECOND]++;
    }
    for (size_t i = 0; i < PHASES; i++)
        assert_in_range(in_phase[i], 150, 250);
}

TEST(a_month_takes_few_attachings)
{
    unsigned attachings = 0;
    for (uint64_t at_ns = 0; at_ns < 30 * TL_DAY; attachings++) {
        uint64_t cycles = tl_cycles_between(attachings);
        assert_true(cycles <= 2 || at_ns >= 40 * TL_MINUTE);
        at_ns += cycles * TL_CYCLE_NS;
    }
    assert_in_range(attachings, 200, 260);
}

static void launch(struct tl_heavy_hitters *heavy, uint32_t code, uint64_t at_ns,
                   uint64_t duration_ns)
{
    tl_heavy_hitters_add(
        heavy,
        &(struct tl_frame_launch){
            .start_ns = at_ns, .end_ns = at_ns + duration_ns, .code = code, .stream = code},
        TL_FRAME_KERNEL);
}

TEST(a_burst_waits_for_a_heavy_site_that_is_rare_but_only_once_in_vain)
{
    static struct tl_heavy_hitters heavy;
    for (uint64_t ms = 0; ms < 12000; ms++) {
        launch(&heavy, 1, NOW_NS + ms * TL_MILLISECOND, 10000);
        if (ms % 2000 == 0)
            launch(&heavy, 2, NOW_NS + ms * TL_MILLISECOND, 500000);
        if (ms % 3000 == 0)
            launch(&heavy, 3, NOW_NS + ms * TL_MILLISECOND, 10000);
    }
    tl_heavy_hitters_begin_burst(&heavy, NOW_NS + 20 * TL_SECOND);
    assert_int_equal(tl_heavy_hitters_timeout_ns(&heavy), 0);
    tl_heavy_hitters_begin_burst(&heavy, NOW_NS + 40 * TL_SECOND);
    assert_int_equal(tl_heavy_hitters_timeout_ns(&heavy), 2400 * TL_MILLISECOND);
    launch(&heavy, 2, NOW_NS + 41 * TL_SECOND, 500000);
    assert_true(tl_heavy_hitters_timeout_ns(&heavy) < 2 * TL_MILLISECOND);

    tl_heavy_hitters_begin_burst(&heavy, NOW_NS + 80 * TL_SECOND);
    assert_int_equal(tl_heavy_hitters_timeout_ns(&heavy), 2400 * TL_MILLISECOND);
    tl_heavy_hitters_begin_burst(&heavy, NOW_NS + 100 * TL_SECOND);
    assert_int_equal(tl_heavy_hitters_timeout_ns(&heavy), 0);
}

TEST(budgets_are_percentages)
{
    double share = 0;
    assert_true(tl_budget_parse("2.5%", &share) && share == 0.025);
    assert_true(tl_budget_parse("100", &share) && share == 1);
    for (const char *const *bad =
             (const char *[]){"", "%", "0.1", "101", "1,5", "1.2.3", "-1", NULL};
         *bad != NULL; bad++)
        assert_false(tl_budget_parse(*bad, &share));
}

MAIN(CASE(sampling_starts_after_a_grace_and_ends_when_it_is_not_needed),
     CASE(an_old_run_is_sampled_sooner_but_only_if_it_is_over_its_budget),
     CASE(timing_leaves_room_in_the_budget_for_the_other_costs_of_a_busy_job),
     CASE(a_job_just_over_what_timing_may_cost_stays_sampled),
     CASE(the_memsets_of_a_graph_are_sampled_like_any_others),
     CASE(a_launch_bound_job_is_seen_as_one_on_a_shared_gpu),
     CASE(short_kernels_with_long_waits_are_taken_to_be_launch_bound),
     CASE(a_long_burst_is_not_done_in_every_cycle),
     CASE(bursts_come_within_a_minute_and_fall_anywhere_in_a_step),
     CASE(a_month_takes_few_attachings),
     CASE(a_burst_waits_for_a_heavy_site_that_is_rare_but_only_once_in_vain),
     CASE(budgets_are_percentages))
