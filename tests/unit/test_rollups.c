/* Tests rollups and their quantile sketches: accuracy, merging and the packed format. */
#include "tests/unit/unit.h"

#include <math.h>

#include "model/launch.h"
#include "model/profile.h"

static uint64_t any_duration_ns(void)
{
    return 1 + unit_random(UINT64_C(1) << unit_random(51));
}

static int by_value(const void *a, const void *b)
{
    return TL_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(every_rank_is_within_a_quarter_percent)
{
    static uint64_t durations_ns[4000] = {1, TL_DURATION_NS_MAX};
    struct tl_sketch sketch = {0};
    for (size_t i = 0; i < TL_COUNT(durations_ns); i++) {
        durations_ns[i] = i < 2 ? durations_ns[i] : any_duration_ns();
        tl_sketch_add(&sketch, durations_ns[i]);
    }
    tl_sort(durations_ns, TL_COUNT(durations_ns), sizeof *durations_ns, by_value);
    for (size_t i = 0; i < TL_COUNT(durations_ns); i++)
        assert_true(fabs((double)tl_sketch_at(&sketch, i) / (double)durations_ns[i] - 1) <= 0.0025);
    tl_sketch_free(&sketch);
}

TEST(each_bucket_has_the_bounds_that_the_format_gives_it)
{
    for (uint64_t index = 0, low = 0, high; low <= TL_DURATION_NS_MAX; index++, low = high + 1) {
        high = TL_MIN(low + 2 * (low / 400), TL_DURATION_NS_MAX);
        assert_int_equal(tl_bucket_of(low), index);
        assert_int_equal(tl_bucket_of(high), index);
    }
}

TEST(the_median_of_two_modes_lies_between_them)
{
    struct tl_rollup rollup = {0};
    tl_rollup_add(&rollup, 1000, 0);
    tl_rollup_add(&rollup, 0, 0);
    tl_rollup_add(&rollup, 9000, 0);
    assert_int_equal(tl_rollup_quantile_ns(&rollup, 0.5), 5000);
    assert_int_equal(tl_rollup_mean_ns(&rollup), 5000);
    assert_int_equal(rollup.untimed, 1);
    assert_int_equal(rollup.min_ns, 1000);
    tl_rollup_free(&rollup);
}

TEST(merged_parts_equal_the_whole_to_the_byte)
{
    struct tl_profile whole = {0}, merged = {0}, parts[7] = {0};
    struct tl_buf expected = {0}, packed = {0};
    for (int i = 0; i < 20000; i++) {
        uint64_t id = unit_random(30), duration_ns = i % 50 ? any_duration_ns() >> 12 : 0;
        tl_rollup_add(tl_profile_at(&whole, id), duration_ns, id);
        tl_rollup_add(tl_profile_at(&parts[unit_random(TL_COUNT(parts))], id), duration_ns, id);
    }
    for (size_t i = 0; i < TL_COUNT(parts); i++, packed.size = 0) {
        tl_profile_encode(&parts[i], &packed);
        assert_true(tl_profile_merge_packed(&merged, tl_cursor_of(packed.data, packed.size)));
        tl_profile_free(&parts[i]);
    }
    tl_profile_encode(&whole, &expected);
    tl_profile_encode(&merged, &packed);
    assert_int_equal(packed.size, expected.size);
    assert_memory_equal(packed.data, expected.data, packed.size);
    tl_profile_free(&whole);
    tl_profile_free(&merged);
    tl_buf_free(&expected);
    tl_buf_free(&packed);
}

TEST(the_packed_form_is_the_documented_one)
{
    /* Timed, total, least and spread; then buckets 100 and 200. */
    static const uint8_t EXPECTED[] = {4, 3, 0x90, 3, 100, 100, 100, 2, 99, 1};
    struct tl_rollup rollup = {0};
    struct tl_buf packed = {0};
    tl_rollup_add(&rollup, 100, 0);
    tl_rollup_add(&rollup, 200, 0);
    tl_rollup_add(&rollup, 100, 0);
    tl_rollup_encode(&rollup, &packed);
    assert_int_equal(packed.size, sizeof EXPECTED);
    assert_memory_equal(packed.data, EXPECTED, sizeof EXPECTED);
    for (size_t size = 0; size < sizeof EXPECTED; size++)
        assert_false(tl_rollup_decode(&rollup, tl_cursor_of(EXPECTED, size)));
    tl_rollup_free(&rollup);
    tl_buf_free(&packed);
}

TEST(counters_of_a_later_format_are_passed_over)
{
    uint64_t counters[2];
    struct tl_cursor in = tl_cursor_of("\x03\x01\x02\x03\x09", 5);
    tl_counters_decode(counters, 2, &in);
    assert_int_equal(counters[1], 2);
    assert_int_equal(tl_cursor_byte(&in), 9);
}

MAIN(CASE(each_bucket_has_the_bounds_that_the_format_gives_it),
     CASE(every_rank_is_within_a_quarter_percent), CASE(the_median_of_two_modes_lies_between_them),
     CASE(merged_parts_equal_the_whole_to_the_byte), CASE(the_packed_form_is_the_documented_one),
     CASE(counters_of_a_later_format_are_passed_over))
