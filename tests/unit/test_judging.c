/* Tests the building blocks of a diff: change points, significance and percentages. */
#include <math.h>

#include "analysis/change_points.h"
#include "analysis/statistics.h"
#include "base/quantity.h"
#include "tests/unit/unit.h"

enum { READINGS = 16, TRIALS = 500 };

/* Noise is even between -1 and 1 %. */
static size_t changes_in(double step, double slope, struct tl_change *latest)
{
    struct tl_sample samples[READINGS] = {0};
    for (size_t i = 0; i < READINGS; i++) {
        samples[i].at = i;
        samples[i].value =
            (i >= 10 ? step : 0) + slope * (double)i + ((double)unit_random(2001) - 1000) / 1e5;
    }
    struct tl_series series = {.samples = samples,
                               .count = READINGS,
                               .variance = {0.012 * 0.012, 0.006 * 0.006},
                               .rise_min = 0.02,
                               .tests = 10,
                               .length_min = 1};
    size_t count;
    const struct tl_change *changes = tl_find_changes(&unit_arena, &series, &count);
    if (count > 0)
        *latest = changes[0];
    return count;
}

TEST(steps_and_creeps_are_found_and_noise_is_not)
{
    struct tl_change change = {0};
    for (size_t trial = 0; trial < TRIALS; trial++) {
        assert_int_equal(changes_in(0, 0, &change), 0);
        assert_int_equal(changes_in(-0.1, 0, &change), 0);
        assert_int_equal(changes_in(0.1, 0, &change), 1);
        assert_true(change.at == 10 && !change.creep && fabs(change.rise - 0.1) < 0.02);
        assert_true(changes_in(0, 0.005, &change) > 0);
    }
}

static size_t changes_within_run(const double *values, size_t count, const double *slacks)
{
    struct tl_sample samples[READINGS] = {0};
    for (size_t i = 0; i < count; i++)
        samples[i] =
            (struct tl_sample){.at = i, .value = values[i], .slack = slacks ? slacks[i] : 0};
    struct tl_series series = {.samples = samples,
                               .count = count,
                               .variance = {0.012 * 0.012, 0.006 * 0.006},
                               .rise_min = 0.02,
                               .tests = 10,
                               .length_min = 3};
    tl_find_changes(&unit_arena, &series, &count);
    return count;
}

TEST(a_short_level_counts_only_if_all_its_parts_are_clear_of_the_other)
{
    assert_int_equal(changes_within_run((double[]){0, 0, 0, 0, 0.3, 0.3, 0.3}, 7, NULL), 1);
    assert_int_equal(changes_within_run((double[]){0, 0, 0, 0.14, 0.3, 0.3, 0.3}, 7, NULL), 1);
    assert_int_equal(changes_within_run((double[]){0, 0, 0, 0, 0.3, 0.3, 0}, 7, NULL), 0);
    assert_int_equal(changes_within_run((double[]){0, 0.3, 0, 0, 0.3, 0.3, 0.3}, 7, NULL), 0);
}

TEST(parts_of_which_only_bounds_are_known_do_not_make_a_level)
{
    const double values[] = {0, 0, 0, 0, 0.3, 0.3, 0.3};
    assert_int_equal(changes_within_run(values, 7, (double[]){0, 0, 0, 0, 0.25, 0.25, 0}), 0);
    assert_int_equal(changes_within_run(values, 7, (double[]){0, 0, 0, 0, 0.25, 0.1, 0}), 1);
}

TEST(more_tests_need_more_proof)
{
    assert_float_equal(tl_critical_value(1), 2.576, 0.002);
    assert_float_equal(tl_critical_value(100), 3.891, 0.002);
}

TEST(a_percentage_is_never_guessed)
{
    double fraction;
    assert_ok(tl_parse_percent("0.5 %", &fraction, &unit_err));
    assert_float_equal(fraction, 0.005, 1e-9);
    assert_ok(tl_parse_percent("5", &fraction, &unit_err));
    assert_float_equal(fraction, 0.05, 1e-9);
    const char *const bad[] = {"0.05", "", "-1%", "nan", "2,5%", "5x"};
    for (size_t i = 0; i < TL_COUNT(bad); i++)
        assert_int_equal(tl_parse_percent(bad[i], &fraction, &unit_err), TL_INVALID);
}

MAIN(CASE(steps_and_creeps_are_found_and_noise_is_not),
     CASE(a_short_level_counts_only_if_all_its_parts_are_clear_of_the_other),
     CASE(parts_of_which_only_bounds_are_known_do_not_make_a_level),
     CASE(more_tests_need_more_proof), CASE(a_percentage_is_never_guessed))
