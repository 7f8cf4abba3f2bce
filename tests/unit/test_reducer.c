#include "tests/unit/unit.h"

#include "proto/profile.h"
#include "tests/unit/feed.h"
#include "trace/reduce/order.h"

static struct tl_launch at(uint64_t offset_ns, uint64_t duration_ns)
{
    return (struct tl_launch){FEED_START_NS + offset_ns, duration_ns, .grid = {1, 1, 1}};
}

static struct tl_profile by_site(const struct feed *feed)
{
    struct tl_profile profile = {0};
    for (size_t i = 0; i < feed->count; i++)
        for (size_t j = 0; j < feed->batches[i]->n_windows; j++) {
            ProtobufCBinaryData rollups = feed->batches[i]->windows[j]->rollups;
            assert_true(tl_profile_merge_packed(&profile, tl_cursor_of(rollups.data, rollups.len)));
        }
    return profile;
}

static uint64_t total_ns(const struct tl_profile *profile)
{
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < profile->entries.count; i++)
        sum_ns += profile->entries.items[i]->rollup.total_ns;
    return sum_ns;
}

TEST(one_kernel_at_two_places_has_two_sites_even_behind_a_memset)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    uint64_t gemm = 0, norm = 0;
    for (uint64_t step_ns = 0; step_ns < 10 * TL_MILLISECOND; step_ns += TL_MILLISECOND) {
        norm = feed_add(feed, "norm", at(step_ns, 10));
        feed_add(feed, "Memset", at(step_ns + 100, 10));
        gemm = feed_add(feed, "gemm", at(step_ns + 200, 300));
        feed_add(feed, "gelu", at(step_ns + 600, 10));
        feed_add(feed, "Memset", at(step_ns + 700, 10));
        feed_add(feed, "gemm", at(step_ns + 800, 900));
    }
    feed_close(feed);

    struct tl_profile profile = by_site(feed);
    size_t sites = 0;
    for (size_t i = 0; i < feed->batches[0]->n_sites; i++) {
        const tl_site *site = feed->batches[0]->sites[i];
        if (site->code != gemm)
            continue;
        sites++;
        assert_int_equal(tl_profile_at(&profile, site->id)->total_ns,
                         site->previous_code == norm ? 3000 : 9000);
    }
    assert_int_equal(sites, 2);
    tl_profile_free(&profile);
}

TEST(past_the_cap_sites_coarsen_and_totals_stay_exact)
{
    struct feed *feed = feed_open("r", 100);
    for (uint32_t i = 1; i <= 5000; i++) {
        struct tl_launch launch = at(i * TL_MICROSECOND, 7);
        launch.grid[0] = i;
        feed_add(feed, "ragged", launch);
    }
    feed_close(feed);
    struct tl_profile profile = by_site(feed);
    assert_int_equal(profile.entries.count, 100 + 50 + 1);
    assert_int_equal(total_ns(&profile), 5000 * 7);
    tl_profile_free(&profile);
}

TEST(busy_time_counts_overlapping_streams_once)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    struct tl_launch beside = at(50, 100);
    beside.stream = 9;
    feed_add(feed, "a", at(0, 100));
    feed_add(feed, "a", at(400, 100));
    feed_add(feed, "b", beside);
    feed_close(feed);
    struct tl_profile profile = by_site(feed);
    assert_int_equal(profile.activity.busy_ns, 250);
    assert_int_equal(profile.activity.observed_ns, 500);
    tl_profile_free(&profile);
}

TEST(untimed_launches_are_counted_and_leave_the_time_range_alone)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    feed_add(feed, "a", (struct tl_launch){0, 50});
    feed_add(feed, "a", at(TL_HOUR, 100));
    feed_add(feed, "a", at(TL_DAY, 0));
    feed_add(feed, "a", at(TL_DAY, UINT64_MAX - 5));
    feed_close(feed);
    struct tl_profile profile = by_site(feed);
    assert_int_equal(total_ns(&profile), 100);
    assert_int_equal(feed->batches[0]->raw->launches, 4);
    assert_int_equal(feed->batches[0]->start_ns, FEED_START_NS + TL_HOUR);
    assert_int_equal(feed->batches[0]->end_ns, FEED_START_NS + TL_HOUR + 100);
    tl_profile_free(&profile);
}

TEST(huge_names_and_scattered_times_are_split_into_numbered_batches)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    uint64_t sum_ns = 0;
    for (uint64_t i = 0; i < 40000; i++) {
        struct tl_launch launch = at(i * TL_MINUTE, 1 + unit_random(TL_SECOND));
        sum_ns += launch.duration_ns;
        feed_add(feed, i % 400 ? "k" : tl_arena_printf(&unit_arena, "%d%40000s", (int)i, ""),
                 launch);
    }
    feed_close(feed); /* It checks each batch's size. */
    assert_true(feed->count > 3);
    for (size_t i = 0; i < feed->count; i++) {
        assert_int_equal(feed->batches[i]->number, i + 1);
        assert_int_equal(feed->batches[i]->end == TL_PB(SOURCE__END__FINISHED),
                         i + 1 == feed->count);
    }
    struct tl_profile profile = by_site(feed);
    assert_int_equal(total_ns(&profile), sum_ns);
    tl_profile_free(&profile);
}

TEST(discarded_launches_become_one_counted_gap)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    for (uint64_t i = 0; i < 3; i++) {
        feed_add(feed, "a", at(i * 100, 10));
        assert_int_equal(tl_reducer_discard(feed->reducer, TL_PB(GAP__REASON__SPOOL_FULL)), 1);
    }
    feed_close(feed);
    assert_int_equal(feed->batches[0]->n_gaps, 1);
    assert_int_equal(feed->batches[0]->gaps[0]->launches, 3);
    assert_int_equal(feed->batches[0]->gaps[0]->end_ns, FEED_START_NS + 210);
}

TEST(steps_go_to_the_windows_in_which_they_end)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    for (uint64_t second = 4; second <= 12; second += 4)
        tl_reducer_add_steps(feed->reducer, FEED_START_NS + second * TL_SECOND,
                             (struct tl_activity){.steps = 1, .work = second});
    feed_close(feed);
    assert_int_equal(feed->batches[0]->n_windows, 2);
    for (size_t i = 0; i < 2; i++) {
        const tl_window *window = feed->batches[0]->windows[i];
        struct tl_cursor packed = tl_cursor_of(window->rollups.data, window->rollups.len);
        struct tl_activity activity = tl_profile_read_activity(&packed);
        assert_int_equal(window->start_ns, FEED_START_NS + i * TL_WINDOW_NS);
        assert_int_equal(activity.steps, 2 - i);
        assert_int_equal(activity.work, 12);
    }
}

TEST(ordering_is_stable)
{
    static struct tl_launch launches[1001];
    for (size_t i = 0; i < TL_COUNT(launches); i++)
        launches[i] = (struct tl_launch){unit_random(100), .bytes = i};
    tl_launches_order(launches, TL_COUNT(launches));
    for (size_t i = 1; i < TL_COUNT(launches); i++)
        assert_true(launches[i - 1].start_ns * 10000 + launches[i - 1].bytes <
                    launches[i].start_ns * 10000 + launches[i].bytes);
}

MAIN(CASE(one_kernel_at_two_places_has_two_sites_even_behind_a_memset),
     CASE(past_the_cap_sites_coarsen_and_totals_stay_exact),
     CASE(busy_time_counts_overlapping_streams_once),
     CASE(untimed_launches_are_counted_and_leave_the_time_range_alone),
     CASE(huge_names_and_scattered_times_are_split_into_numbered_batches),
     CASE(discarded_launches_become_one_counted_gap),
     CASE(steps_go_to_the_windows_in_which_they_end), CASE(ordering_is_stable))
