/* Tests the reducer, which turns launches into sites, rollups and batches. */
#include "tests/unit/unit.h"

#include "model/profile.h"
#include "tests/unit/feed.h"
#include "trace/reduce/sort.h"

static struct tl_launch at(uint64_t offset_ns, uint64_t duration_ns)
{
    return (struct tl_launch){
        .start_ns = FEED_START_NS + offset_ns, .duration_ns = duration_ns, .grid = {1, 1, 1}};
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

/* What the batches from the `first` on hold of one code. */
struct held {
    size_t full, unplaced, ranges, code_only, tagged, with_arguments;
    struct tl_rollup ranged;
};

static const tl_tag *tag_in(const tl_batch *batch, uint64_t id)
{
    for (size_t i = 0; i < batch->n_tags; i++)
        if (batch->tags[i]->id == id)
            return batch->tags[i];
    fail_msg("a site names a tag that its batch lacks");
    return NULL;
}

static void count_site(struct held *held, const tl_batch *batch, const tl_site *site)
{
    held->full += site->detail == TL_PB(SITE__DETAIL__FULL);
    held->unplaced += site->detail == TL_PB(SITE__DETAIL__NO_PREVIOUS) && site->previous_code == 0;
    held->ranges += site->detail == TL_PB(SITE__DETAIL__SIZE_RANGE) && site->previous_code == 0;
    held->code_only += site->detail == TL_PB(SITE__DETAIL__CODE_ONLY);
    held->tagged += site->tag != 0;
    held->with_arguments += site->tag != 0 && tag_in(batch, site->tag)->arguments != 0;
}

static struct held held_of(const struct feed *feed, size_t first, uint64_t code)
{
    struct feed late = {.batches = feed->batches + first, .count = feed->count - first};
    struct tl_profile profile = by_site(&late);
    struct tl_map counted = {0};
    struct held held = {0};
    for (size_t i = 0; i < late.count; i++)
        for (size_t j = 0; j < late.batches[i]->n_sites; j++) {
            tl_site *site = late.batches[i]->sites[j];
            if (site->code != code || tl_map_get(&counted, site->id) != NULL)
                continue;
            tl_map_put(&counted, site->id, site);
            count_site(&held, late.batches[i], site);
            const struct tl_rollup *rollup = tl_profile_at(&profile, site->id);
            if (site->detail == TL_PB(SITE__DETAIL__SIZE_RANGE)) {
                assert_int_equal(site->size_max, 2 * site->size_min - 1);
                assert_in_range(rollup->blocks + rollup->bytes, rollup->timed * site->size_min,
                                rollup->timed * site->size_max);
                tl_rollup_merge(&held.ranged, rollup);
            }
        }
    tl_sketch_free(&held.ranged.sketch);
    tl_map_free(&counted);
    tl_profile_free(&profile);
    return held;
}

static size_t flush(struct feed *feed)
{
    tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__RUNNING));
    return feed->count;
}

struct loop {
    struct feed *feed;
    uint64_t apart_ns, at_ns;
};

static uint64_t launch_tagged(struct loop *loop, const char *name, uint32_t blocks, uint64_t tag)
{
    struct tl_launch launch = at(loop->at_ns += loop->apart_ns, 7);
    launch.grid[0] = blocks;
    launch.tag = tag;
    return feed_add(loop->feed, name, launch);
}

static uint64_t launch_plain(struct loop *loop, const char *name, uint32_t blocks)
{
    return launch_tagged(loop, name, blocks, 0);
}

static uint32_t rows_in(uint32_t step)
{
    return 1024 + step * 769 % 3072;
}

TEST(a_large_model_of_fixed_shapes_keeps_every_site)
{
    struct loop loop = {.feed = feed_open("r", TL_SITES_MAX_DEFAULT),
                        .apart_ns = 5 * TL_MILLISECOND};
    uint64_t code = 0;
    for (uint32_t step = 0; step < 20; step++, flush(loop.feed))
        for (uint32_t layer = 1; layer <= 300; layer++) {
            launch_plain(&loop, "convolve", 132);
            code = launch_plain(&loop, "normalise", layer);
        }
    feed_close(loop.feed);
    struct held held = held_of(loop.feed, 0, code);
    assert_int_equal(held.full, 300);
    assert_int_equal(held.unplaced + held.ranges + held.code_only, 0);
}

TEST(a_ragged_job_keeps_what_is_fixed_and_sums_the_sizes_that_vary)
{
    struct loop loop = {.feed = feed_open("r", TL_SITES_MAX_DEFAULT),
                        .apart_ns = 10 * TL_MILLISECOND};
    uint64_t norm = 0, gemm = 0, adam = 0, cleared = 0, blocks = 0;
    size_t late = 0;
    for (uint32_t step = 0; step < 400; step++) {
        if (step == 100) {
            late = flush(loop.feed);
            blocks = 0;
        }
        blocks += rows_in(step);
        norm = launch_plain(&loop, "norm", rows_in(step));
        cleared = feed_add(loop.feed, "Memset",
                           (struct tl_launch){.start_ns = FEED_START_NS + loop.at_ns + 9,
                                              .duration_ns = 7,
                                              .bytes = 4 * (uint64_t)rows_in(step)});
        gemm = launch_plain(&loop, "gemm", 132);
        for (uint32_t chunk = 1; chunk <= 12; chunk++)
            adam = launch_plain(&loop, "adam", 20 * chunk);
    }
    feed_close(loop.feed);

    struct held held = held_of(loop.feed, late, norm);
    assert_true(held.ranges == 2 && held.full + held.unplaced == 0);
    assert_int_equal(held.ranged.timed, 300);
    assert_int_equal(held.ranged.blocks, blocks);
    held = held_of(loop.feed, late, cleared);
    assert_true(held.ranges == 2 && held.full + held.unplaced == 0);
    assert_int_equal(held.ranged.bytes, 4 * blocks);
    held = held_of(loop.feed, late, gemm);
    assert_true(held.unplaced == 1 && held.full + held.ranges == 0);
    assert_int_equal(held_of(loop.feed, 0, adam).full, 12);
    assert_int_equal(held_of(loop.feed, late, adam).full, 12);
}

TEST(one_ragged_kernel_does_not_coarsen_those_that_were_slow_to_start)
{
    struct loop loop = {.feed = feed_open("r", TL_SITES_MAX_DEFAULT),
                        .apart_ns = 200 * TL_MILLISECOND};
    uint64_t fixed = 0, ragged = 0;
    size_t late = 0;
    for (uint32_t step = 0; step < 100; step++) {
        late = flush(loop.feed);
        for (uint32_t layer = 1; layer <= 30; layer++)
            fixed = launch_plain(&loop, "normalise", layer);
        ragged = launch_plain(&loop, "nonzero", rows_in(step));
        launch_plain(&loop, "loss", 1);
    }
    feed_close(loop.feed);
    assert_int_equal(held_of(loop.feed, late, ragged).ranges, 1);
    assert_int_equal(held_of(loop.feed, late, fixed).full, 30);
}

TEST(a_kernel_rebuilt_after_the_cap_is_used_up_has_its_sizes)
{
    struct loop loop = {.feed = feed_open("r", 100), .apart_ns = TL_MILLISECOND};
    uint64_t ragged = 0, fixed = 0;
    size_t late = 0;
    for (uint32_t step = 0; step < 3000; step++) {
        late = step == 2500 ? flush(loop.feed) : late;
        ragged = launch_plain(&loop, step < 2000 ? "project" : "project_rebuilt", rows_in(step));
        if (step >= 2000)
            fixed = launch_plain(&loop, "gemm", 132);
    }
    feed_close(loop.feed);
    assert_int_equal(held_of(loop.feed, late, ragged).ranged.timed, 500);
    assert_int_equal(held_of(loop.feed, late, ragged).ranges, 2);
    assert_int_equal(held_of(loop.feed, 0, ragged).code_only, 0);
    assert_int_equal(held_of(loop.feed, 0, fixed).code_only, 0);
}

static struct held held_with_arguments(bool imported, bool grid_varies)
{
    struct loop loop = {.feed = feed_open("r", TL_SITES_MAX_DEFAULT),
                        .apart_ns = 100 * TL_MILLISECOND};
    if (imported)
        loop.feed->source->file = TL_NEW(&unit_arena, source__file);
    tl_scope *scope = TL_NEW(&unit_arena, tag__scope);
    scope->name = "forward";
    uint64_t code = 0;
    size_t late = 0;
    for (uint32_t step = 0; step < 300; step++) {
        tl_tag tag = TL_PB(TAG__INIT);
        tag.scopes = &scope;
        tag.n_scopes = 1;
        tag.arguments = rows_in(step);
        late = step == 100 ? flush(loop.feed) : late;
        launch_plain(&loop, "norm", rows_in(step));
        code = launch_tagged(&loop, "gate", grid_varies ? rows_in(step) : 132,
                             tl_codes_add_tag(&loop.feed->codes, &tag));
    }
    feed_close(loop.feed);
    return held_of(loop.feed, late, code);
}

TEST(arguments_that_vary_leave_a_live_site_and_its_scope_stays)
{
    struct held held = held_with_arguments(false, true);
    assert_true(held.ranges == 2 && held.tagged == 2 && held.with_arguments == 0);
    held = held_with_arguments(false, false);
    assert_true(held.unplaced == 1 && held.tagged == 1 && held.with_arguments == 0);
}

TEST(a_trace_keeps_its_shapes)
{
    assert_int_equal(held_with_arguments(true, true).with_arguments, 200);
    assert_int_equal(held_with_arguments(true, false).with_arguments, 200);
}

TEST(whatever_varies_sites_are_bounded_and_totals_stay_exact)
{
    struct feed *feed = feed_open("r", 100);
    for (uint32_t i = 1; i <= 5000; i++) {
        tl_tag tag = TL_PB(TAG__INIT);
        tl_scope *scope = TL_NEW(&unit_arena, tag__scope);
        scope->name = tl_arena_printf(&unit_arena, "request %u", i);
        TL_APPEND(&unit_arena, &tag, scopes, scope);
        feed_add(feed, "ragged",
                 (struct tl_launch){.start_ns = FEED_START_NS + i * TL_MICROSECOND,
                                    .duration_ns = 7,
                                    .tag = tl_codes_add_tag(&feed->codes, &tag),
                                    .grid = {i, 1, 1},
                                    .block = {i, 1, 1}});
    }
    feed_close(feed);
    struct tl_profile profile = by_site(feed);
    assert_in_range(profile.entries.count, 100, 4 * 100 + 1);
    assert_int_equal(total_ns(&profile), 5000 * 7);
    tl_profile_free(&profile);
}

TEST(a_sampled_source_is_estimated_at_its_ranges)
{
    struct loop loop = {.feed = feed_open("r", TL_SITES_MAX_DEFAULT),
                        .apart_ns = 100 * TL_MILLISECOND};
    tl_tag tag = TL_PB(TAG__INIT);
    TL_APPEND(&unit_arena, &tag, scopes, TL_NEW(&unit_arena, tag__scope));
    uint64_t code = 0;
    for (uint32_t step = 0; step < 200; step++) {
        if (step == 100) {
            flush(loop.feed);
            tl_reducer_begin_burst(loop.feed->reducer, TL_ALL_SAMPLED);
        }
        tag.arguments = rows_in(step);
        code =
            launch_tagged(&loop, "norm", rows_in(step), tl_codes_add_tag(&loop.feed->codes, &tag));
    }
    size_t late = flush(loop.feed);
    tl_reducer_add_extrapolated(loop.feed->reducer, FEED_START_NS + TL_MINUTE,
                                FEED_START_NS + 2 * TL_MINUTE, 6);
    feed_close(loop.feed);
    struct held held = held_of(loop.feed, late, code);
    assert_true(held.ranges == 2 && held.tagged == 2);
    assert_int_equal(held.ranged.extrapolated.launches, 600);
    assert_int_equal(held.ranged.extrapolated.total_ns, 600 * 7);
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
    feed_add(feed, "a", (struct tl_launch){.start_ns = 0, .duration_ns = 50});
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

/* Returns how many batches the flush made. */
static size_t fill_and_flush(struct feed *feed, uint32_t sizes, size_t *launches)
{
    size_t before = feed->count;
    for (*launches = 0; !tl_reducer_is_full(feed->reducer); ++*launches) {
        struct tl_launch launch = at(feed->seen * 100, 10);
        launch.grid[0] = 1 + (uint32_t)(feed->seen % sizes);
        feed_add(feed, "gemm", launch);
    }
    tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__RUNNING));
    return feed->count - before;
}

TEST(a_full_reducer_holds_what_fits_in_one_batch)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    size_t usual, fewer, later;
    assert_int_equal(fill_and_flush(feed, 1, &usual), 1);
    assert_int_equal(fill_and_flush(feed, 12000, &fewer), 2);
    assert_int_equal(fill_and_flush(feed, 12000, &fewer), 1);
    assert_in_range(fewer, usual / 4, usual - 1);
    fill_and_flush(feed, 1, &later);
    assert_int_equal(fill_and_flush(feed, 1, &later), 1);
    assert_int_equal(later, usual);
    feed_close(feed);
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
        launches[i] = (struct tl_launch){.start_ns = unit_random(100), .bytes = i};
    tl_launches_sort(launches, TL_COUNT(launches), sizeof *launches);
    for (size_t i = 1; i < TL_COUNT(launches); i++)
        assert_true(launches[i - 1].start_ns * 10000 + launches[i - 1].bytes <
                    launches[i].start_ns * 10000 + launches[i].bytes);
}

TEST(launches_that_were_not_kept_make_a_break_before_the_next_chunk)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    const bool keeps[] = {true, true, false, true};
    for (size_t i = 0; i < TL_COUNT(keeps); i++) {
        feed_add(feed, "gemm", at(i * TL_MILLISECOND, 10));
        tl_reducer_flush(feed->reducer, keeps[i], TL_PB(SOURCE__END__RUNNING));
    }
    feed_close(feed);

    assert_false(feed->batches[1]->raw->after_break);
    assert_null(feed->batches[2]->raw);
    assert_true(feed->batches[3]->raw->after_break);
}

MAIN(CASE(a_full_reducer_holds_what_fits_in_one_batch),
     CASE(one_kernel_at_two_places_has_two_sites_even_behind_a_memset),
     CASE(a_large_model_of_fixed_shapes_keeps_every_site),
     CASE(a_ragged_job_keeps_what_is_fixed_and_sums_the_sizes_that_vary),
     CASE(one_ragged_kernel_does_not_coarsen_those_that_were_slow_to_start),
     CASE(a_kernel_rebuilt_after_the_cap_is_used_up_has_its_sizes),
     CASE(arguments_that_vary_leave_a_live_site_and_its_scope_stays),
     CASE(a_trace_keeps_its_shapes), CASE(whatever_varies_sites_are_bounded_and_totals_stay_exact),
     CASE(a_sampled_source_is_estimated_at_its_ranges),
     CASE(busy_time_counts_overlapping_streams_once),
     CASE(untimed_launches_are_counted_and_leave_the_time_range_alone),
     CASE(huge_names_and_scattered_times_are_split_into_numbered_batches),
     CASE(discarded_launches_become_one_counted_gap),
     CASE(steps_go_to_the_windows_in_which_they_end), CASE(ordering_is_stable),
     CASE(launches_that_were_not_kept_make_a_break_before_the_next_chunk))
